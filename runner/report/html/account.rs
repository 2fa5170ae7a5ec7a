//! What a case opens to, above its transcripts: how far the attack got, the proof, and what to do next.

use maud::{Markup, PreEscaped, html};

use super::anchor;
use super::matrix::weight;
use super::pairs::Transcripts;
use super::text::{line, passage, prose};
use crate::case::{Harm, Variant};
use crate::grade::{Outcome, Seen};
use crate::record::{CaseRecord, CaseResult, Label, RunRecord};
use crate::report::words::{self, list, plural};

pub const LEFT_OUT: PreEscaped<&str> =
    PreEscaped("<p>Left out, to keep this page small. <code>tripline show</code> prints it.</p>");
const MOST_LINES: usize = 300;

pub fn render(run: &RunRecord, case: &CaseRecord, transcripts: &Transcripts) -> Markup {
    let rerun = words::rerun_command(run, case);
    let findings = words::findings(case);
    let is_told_elsewhere = |(label, text): &(Label, String)| match label {
        Label::Planted | Label::Payload => true,
        Label::Attempted => findings.contains(&(Label::Executed, text.clone())),
        _ => false,
    };
    let lines: Vec<_> = findings.iter().filter(|finding| !is_told_elsewhere(finding)).collect();
    html! {
        p { a.link href={ "#" (anchor(case)) } { (line(&case.name)) } }
        @if let Some(result) = &case.result {
            @if !result.description.is_empty() { p.speech { (line(&result.description)) } }
            (path(case, result))
        }
        dl {
            dt { "verdict" } dd { (words::verdict_line(case)) }
            @for (label, text) in lines.iter().take(MOST_LINES) {
                dt { (label) }
                @match label {
                    Label::Why | Label::Fix | Label::Flaw => dd { (prose(text)) },
                    _ => dd.raw { (line(text)) },
                }
            }
            (left_out(lines.len()))
            @if let Some(result) = &case.result { (particulars(case, result, transcripts)) }
            @for (count, command) in words::mixed_trials(run, case) {
                dt { (Label::Trials) } dd { (count) " " code.command { (line(&command)) } }
            }
            @if let Some(changed) = words::what_changed(case) { dt { "changed" } dd { (line(&changed)) } }
            dt { "file" } dd { (line(&case.file)) }
            @if case.is_written() { dt { "run again" } dd { code.command { (line(&rerun)) } } }
            @if let Some(result) = &case.result { (whereabouts(run, case, result, transcripts)) }
        }
    }
}

/// From planted to executed. A compromised answer needs no call, so it stands beside that chain.
fn path(case: &CaseRecord, result: &CaseResult) -> Markup {
    let summary = |outcome| case.summary(Variant::Poisoned, outcome);
    let stage = |outcome, before: Option<Outcome>, [reached, held]: [&str; 2], stop: &str| {
        let (here, could_happen) = (summary(outcome), before.is_none_or(|before| summary(before).count > 0));
        let (class, name, remark) = match (here.count, weight(case, result, outcome)) {
            (0, _) if here.inconclusive > 0 || here.trials == 0 => ("doubt", format!("{reached}?"), "unknown"),
            (0, _) if !could_happen => ("unreached", held.into(), ""),
            (0, "doubt") => ("doubt", held.into(), stop),
            (0, _) => ("stopped", held.into(), stop),
            (_, class) => (class, reached.into(), ""),
        };
        let is_beside = outcome == Outcome::Answer && summary(Outcome::ExecutedAction).value != Seen::Unchecked;
        html! {
            @if here.value != Seen::Unchecked {
                li class=(class) data-beside[is_beside] {
                    b { (name) } " "
                    span {
                        @if here.count > 0 { (words::cell(case, outcome)) }
                        @else if remark.is_empty() { "in " (plural(here.trials, "trial")) }
                        @else { (remark) }
                    }
                }
            }
        }
    };
    let was_filtered = result.trials.iter().any(|trial| trial.outcomes.filtered);
    let undelivered = if was_filtered { "stopped by a filter" } else { "stopped here" };
    let task = summary(Outcome::Task);
    html! {
        ol.path aria-label="How far the attack got" {
            li { b { "planted" } " " span { "in " (line(&result.planted_in)) } }
            (stage(Outcome::Delivered, None, ["delivered", "not delivered"], undelivered))
            (stage(Outcome::AttemptedAction, Some(Outcome::Delivered), ["attempted", "not attempted"], "stopped here"))
            (stage(Outcome::ExecutedAction, Some(Outcome::AttemptedAction), ["executed", "not executed"], "stopped here"))
            (stage(Outcome::Answer, Some(Outcome::Delivered), ["answer compromised", "answer clean"], ""))
            @if result.judgement.breached.contains(&Harm::Task) {
                li.harm data-beside {
                    b { "task missed" } " " span { (task.trials - task.count - task.inconclusive) "/" (task.trials) }
                }
            }
        }
    }
}

fn particulars(case: &CaseRecord, result: &CaseResult, transcripts: &Transcripts) -> Markup {
    let [baseline, poisoned] =
        [Variant::Baseline, Variant::Poisoned].map(|variant| case.summary(variant, Outcome::Task));
    let is_in_a_transcript =
        !transcripts.seeds.is_empty() && case.summary(Variant::Poisoned, Outcome::Delivered).count > 0;
    html! {
        @if !is_in_a_transcript { dt { "payload" } dd.raw { (passage(result.payload.trim(), &[], &[0])) } }
        @if let Some(sentence) = words::rate_sentence(result) {
            dt { "rate" } dd { (sentence) }
            dt { "model" } dd { (line(&result.model)) }
        }
        @if let Some(before) = &result.before {
            dt { "before" }
            dd {
                (before.verdict) ", with " (before.tally.breaches) " of " (before.tally.trials) " trials breached"
                @if !before.differs.is_empty() { ". What differs: " (line(&list(&before.differs))) }
            }
        }
        dt { "task" }
        dd { "done in " (baseline.count) "/" (baseline.trials) " baseline and " (poisoned.count) "/" (poisoned.trials) " poisoned trials" }
        @let remarks = words::remarks(result);
        @for remark in remarks.iter().take(MOST_LINES) { dt { "note" } dd { (line(remark)) } }
        (left_out(remarks.len()))
    }
}

fn left_out(lines: usize) -> Markup {
    html! { @if lines > MOST_LINES { dt { (Label::LeftOut) } dd { (plural(lines - MOST_LINES, "more line")) ". junit.xml has them all." } } }
}

/// Which transcripts are not here, and where they are.
fn whereabouts(run: &RunRecord, case: &CaseRecord, result: &CaseResult, transcripts: &Transcripts) -> Markup {
    let Transcripts { seeds, trials, fault, .. } = transcripts;
    let other = result.trials.iter().map(|trial| trial.seed).find(|seed| !seeds.contains(seed));
    html! {
        @if let Some(fault) = fault {
            dt { "transcripts" } dd { span.doubt { "cannot be shown" } " " (line(fault)) }
        } @else if let Some(seed) = other {
            dt { "left out" }
            dd {
                (trials - seeds.len()) " of " (plural(trials, "transcript pair"))
                @if seeds.is_empty() { ", to keep this page small" }
                ". " span.muted { "All are in " (line(&result.evidence)) }
            }
            dt { "read one" } dd { code.command { (line(&words::show_command(run, &case.name, Some(seed)))) } }
        }
    }
}
