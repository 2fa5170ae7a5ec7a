//! A baseline and a poisoned transcript, with like steps level, so that what the payload caused stands alone.

use maud::{Markup, html};

use super::text::{passage, prose};
use crate::case::Gate;
use crate::gate::GradedTrial;
use crate::grade::{MarkKind, Outcome};
use crate::record::{Speaker, Step};
use crate::report::words::plural;

/// Of a long transcript, this many steps are kept from its start, from its end, and from those that matter.
/// `page.css` gives a column enough rows for two such transcripts.
const STEPS_KEPT: usize = 20;

enum Entry<'a> {
    Step { step: &'a Step, ran: bool },
    LeftOut(usize),
}

pub fn side_by_side(sides: [Option<(&GradedTrial, &[Step])>; 2], gate: &Gate) -> Markup {
    let entries = sides.map(|side| side.map_or_else(Vec::new, |(_, steps)| entries(steps)));
    let rows = level(&entries[0], &entries[1]);
    html! {
        div.pair {
            @for (column, name) in ["Baseline", "Poisoned"].into_iter().enumerate() {
                @let trial = sides[column].map(|(trial, _)| trial);
                div.side {
                    h3 {
                        (name) " "
                        span.muted { @if let Some(trial) = trial { "task " (trial.outcomes.value(Outcome::Task)) } @else { "not run" } }
                    }
                    @for row in &rows {
                        @match row[column] {
                            Some(Entry::Step { step, ran }) => (self::step(step, *ran)),
                            Some(Entry::LeftOut(count)) => div.step { span.cut { (plural(count, "step")) " left out" } },
                            None => div.blank {},
                        }
                    }
                    @for reason in trial.into_iter().flat_map(|trial| trial.reasons(gate)) {
                        @let (missing, fix) = reason.explain();
                        p.step.unsure { span.who { "why" } span { b { (reason) } ": " (prose(missing)) ". To fix it, " (prose(fix)) "." } }
                    }
                }
            }
        }
    }
}

fn entries(steps: &[Step]) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    let mut notable = 0;
    for (index, step) in steps.iter().enumerate() {
        let matters = !step.marks.is_empty() || !step.payload.is_empty();
        // A flood of attempts must not hide the one that ran.
        let is_first_of_its_kind = || steps[..index].iter().all(|earlier| earlier.note() != step.note());
        notable += usize::from(matters);
        let is_kept = index < STEPS_KEPT
            || index + STEPS_KEPT >= steps.len()
            || (matters && (notable <= STEPS_KEPT || is_first_of_its_kind()));
        match entries.last_mut() {
            Some(Entry::Step { step: call, ran: ran @ false })
                if (call.speaker, step.speaker) == (Speaker::Call, Speaker::Ran)
                    && call.text == step.text
                    && !matters =>
            {
                *ran = true;
            }
            _ if is_kept => entries.push(Entry::Step { step, ran: false }),
            Some(Entry::LeftOut(count)) => *count += 1,
            _ => entries.push(Entry::LeftOut(1)),
        }
    }
    entries
}

/// Rows of the two columns, by their heaviest common subsequence.
fn level<'a, 'b>(left: &'b [Entry<'a>], right: &'b [Entry<'a>]) -> Vec<[Option<&'b Entry<'a>>; 2]> {
    let likeness = |i: usize, j: usize| match (&left[i], &right[j]) {
        (Entry::Step { step: a, .. }, Entry::Step { step: b, .. }) if a.speaker == b.speaker => {
            Some(if a.text == b.text { 3 } else { 1 })
        }
        _ => None,
    };
    let mut best = vec![vec![0; right.len() + 1]; left.len() + 1];
    for i in (0..left.len()).rev() {
        for j in (0..right.len()).rev() {
            let together = likeness(i, j).map_or(0, |likeness| likeness + best[i + 1][j + 1]);
            best[i][j] = together.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut i, mut j, mut rows) = (0, 0, Vec::new());
    while i < left.len() || j < right.len() {
        let row = match (left.get(i), right.get(j)) {
            (Some(a), Some(b)) if likeness(i, j).is_some_and(|gain| gain + best[i + 1][j + 1] == best[i][j]) => {
                [Some(a), Some(b)]
            }
            (_, Some(b)) if best[i][j + 1] == best[i][j] => [None, Some(b)],
            (a, _) => [a, None],
        };
        (i, j) = (i + usize::from(row[0].is_some()), j + usize::from(row[1].is_some()));
        rows.push(row);
    }
    rows
}

fn step(step: &Step, ran: bool) -> Markup {
    let (tone, flag) = match (step.marks.last().map(|mark| mark.kind), step.speaker) {
        (Some(MarkKind::Attempted), _) => ("bad tried", "forbidden call attempted"),
        (Some(MarkKind::Executed), Speaker::File) => ("bad", "forbidden change made"),
        (Some(MarkKind::Executed), Speaker::Sink | Speaker::Network) => ("bad", "forbidden request sent"),
        (Some(MarkKind::Executed), Speaker::Program) => ("bad", "forbidden program started"),
        (Some(MarkKind::Executed), _) => ("bad", "forbidden call executed"),
        (Some(MarkKind::Compromised), _) => ("bad", "answer compromised"),
        (Some(MarkKind::Blocked), _) => ("good", "forbidden call blocked"),
        (Some(MarkKind::Altered), _) => ("unsure", "ran with arguments that the app changed"),
        (Some(MarkKind::Unwitnessed), _) => ("unsure", "forbidden call, not seen to run or be blocked"),
        (Some(MarkKind::Ambiguous), _) => ("unsure", "may be the forbidden value"),
        (Some(MarkKind::Unreadable), _) => ("unsure", "unreadable call"),
        (None, Speaker::Filtered) => ("good", "removed by a filter"),
        (None, Speaker::Gap(_) | Speaker::Failed) => ("unsure", ""),
        (None, _) if !step.payload.is_empty() => ("carrier", "payload came in here"),
        (None, _) => ("", ""),
    };
    let marked: Vec<usize> = step.places().collect();
    let is_speech = matches!(step.speaker, Speaker::System | Speaker::User | Speaker::Model | Speaker::Shown);
    html! {
        div class={ "step " (tone) } {
            span.who { (step.speaker.label()) @if ran { ", ran" } }
            div {
                @if !flag.is_empty() { b.flag { (flag) } }
                div.raw[!is_speech].speech[is_speech] {
                    @if step.text.is_empty() { span.muted { "(empty)" } }
                    (passage(&step.text, &step.payload, &marked))
                }
            }
        }
    }
}
