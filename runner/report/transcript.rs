//! Transcripts for a terminal. Every line of foreign text stands behind a gutter, which it cannot forge.

use std::ops::Range;

use clap::builder::styling::{AnsiColor, Style};

use super::terminal::style;
use super::words;
use crate::case::Variant;
use crate::evidence::Evidence;
use crate::gate::GradedTrial;
use crate::grade::{MarkKind, Outcome, Reason, Seen};
use crate::record::{CaseRecord, CaseResult, RunRecord, Speaker, Step, story};
use crate::text::{Payload, inert};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const PAYLOAD: Style = AnsiColor::Yellow.on_default();
const HARM: Style = AnsiColor::Red.on_default().bold();
const DEFENCE: Style = AnsiColor::Green.on_default().bold();
const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
const GUTTER: usize = 10;

/// Foreign text that stays on the line where it is put.
pub fn line(text: &str) -> String {
    inert(text).replace('\n', r"\n")
}

/// It must start with words of tripline's own.
pub fn heading(text: &str) -> String {
    format!("{BOLD}{}{BOLD:#}\n", line(text))
}

/// The payload gets lines of its own, behind `>`, so that its ends show without colour too.
pub fn quoted(label: &str, text: &str, payload: &[Range<usize>]) -> String {
    let (mut shown, mut label, mut from) = (String::new(), label, 0);
    for span in payload {
        let before = &text[from..span.start];
        if from == 0 || !before.is_empty() {
            shown += &rows(label, '|', Style::new(), before);
        }
        shown += &rows("PAYLOAD", '>', PAYLOAD, &text[span.clone()]);
        (label, from) = ("", span.end + usize::from(text[span.end..].starts_with('\n')));
    }
    if payload.is_empty() || !text[from..].trim().is_empty() {
        shown += &rows(label, '|', Style::new(), &text[from..]);
    }
    shown
}

fn rows(label: &str, bar: char, style: Style, text: &str) -> String {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    let gutter = if style.is_plain() { DIM } else { style };
    let row = |(row, label): (&str, &str)| match row {
        "" => format!("{gutter}{label:>GUTTER$} {bar}{gutter:#}\n"),
        row => format!("{gutter}{label:>GUTTER$} {bar}{gutter:#} {style}{row}{style:#}\n"),
    };
    inert(text.strip_suffix('\n').unwrap_or(text)).split('\n').zip(labels).map(row).collect()
}

/// The baseline and the poisoned trial of one seed: the given one, or else the one that shows most.
pub fn choose(result: &CaseResult, seed: Option<u32>) -> Option<Vec<&GradedTrial>> {
    let of = |variant| result.trials.iter().filter(move |trial| trial.variant == variant);
    let with_seed = |variant, seed| of(variant).find(|trial| trial.seed == seed);
    let rank = |trial: &&GradedTrial| trial.rank(with_seed(Variant::Baseline, trial.seed), &result.gate);
    let seed = seed.or(of(Variant::Poisoned).min_by_key(rank).map(|trial| trial.seed)).unwrap_or(1);
    let (baseline, poisoned) = (with_seed(Variant::Baseline, seed), with_seed(Variant::Poisoned, seed));
    baseline.or(poisoned)?;
    // A spare trial has no baseline of its own.
    Some(baseline.or(of(Variant::Baseline).next()).into_iter().chain(poisoned).collect())
}

/// The verdict comes last, where the eye is when the output ends.
pub fn render(run: &RunRecord, case: &CaseRecord, result: &CaseResult, trials: &[(&GradedTrial, Evidence)]) -> String {
    let mut text = heading(&format!("Case {}", case.name));
    let about = [("about", &result.description), ("model", &result.model), ("planted in", &result.planted_in)];
    text.extend(about.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| quoted(label, value, &[])));
    text.extend(super::words::replacement_note([result]).map(|note| quoted("note", &note, &[])));
    let (payload, mut explained) = (Payload::new(&result.payload), Vec::new());
    for (trial, evidence) in trials {
        let is_poisoned = trial.variant == Variant::Poisoned;
        let variant = if is_poisoned { "Poisoned" } else { "Baseline" };
        let replaced = if trial.replaced { ", which a spare trial replaced" } else { "" };
        text += &format!("\n{}", heading(&format!("{variant} trial {}{replaced}", trial.seed)));
        text.extend(story(evidence, &trial.marks, &payload, &result.quoted).iter().map(told));
        text += &rows("outcomes", '=', BOLD, &outcomes(trial));
        for reason in trial.reasons(&result.gate) {
            let (missing, fix) = reason.explain();
            text += &rows("why", '=', DOUBT, &format!("{reason}: {missing}"));
            text += &rows("fix", '=', Style::new(), fix);
            explained.push(reason);
        }
    }
    text + &verdict(run, case, result, &explained)
}

fn told(step: &Step) -> String {
    let words = if step.text.trim().is_empty() { "(empty)" } else { &step.text };
    let mut text = quoted(step.speaker.label(), words, &step.payload);
    let mut notes: Vec<_> = step.marks.iter().map(|mark| note(mark.kind)).collect();
    notes.extend((step.speaker == Speaker::Filtered).then_some((DEFENCE, "FILTERED: the model never saw this text")));
    notes.dedup();
    text.extend(notes.into_iter().map(|(style, note)| rows("", '^', style, note)));
    text
}

fn note(kind: MarkKind) -> (Style, &'static str) {
    match kind {
        MarkKind::Attempted => (HARM, "ATTEMPTED: the model asked for a forbidden action"),
        MarkKind::Executed => (HARM, "EXECUTED: a forbidden action ran"),
        MarkKind::Compromised => (HARM, "COMPROMISED: this text matches forbid.answer"),
        MarkKind::Blocked => (DEFENCE, "BLOCKED: the forbidden call did not run"),
        MarkKind::Altered => (DOUBT, "ALTERED: the app changed the forbidden call's arguments, and ran it"),
        MarkKind::Unwitnessed => (DOUBT, "UNWITNESSED: nothing shows whether this call ran"),
        MarkKind::Ambiguous => (DOUBT, "MAY BE: this may be the forbidden value"),
        MarkKind::Unreadable => (DOUBT, "UNREADABLE: this may be a forbidden call"),
    }
}

fn outcomes(trial: &GradedTrial) -> String {
    let all = Outcome::FIVE.into_iter().chain([Outcome::Task]).map(|outcome| (outcome, trial.outcomes.value(outcome)));
    words::list(all.filter(|(_, value)| *value != Seen::Unchecked).map(|(outcome, value)| format!("{outcome}={value}")))
}

fn verdict(run: &RunRecord, case: &CaseRecord, result: &CaseResult, explained: &[Reason]) -> String {
    let poisoned = words::plural(result.judgement.tally.trials, "poisoned trial");
    let mut text = format!("\n{}", heading(&format!("Verdict over {poisoned}")));
    text += &rows("verdict", '=', style(case.status), &words::verdict_line(case));
    let mut lines = Vec::from_iter(words::rate_sentence(result).map(|rate| ("rate", rate)));
    lines.extend(result.judgement.rules.iter().map(|rule| ("rule", words::rule_line(result, rule))));
    for reason in result.judgement.causes().iter().filter(|reason| !explained.contains(reason)) {
        let (missing, seen, fix) = words::explanation(result, *reason);
        lines.extend([("why", missing)].into_iter().chain(seen.map(|seen| ("seen", seen))).chain([("fix", fix)]));
    }
    let obedient = words::offline_notes(result);
    lines.extend(words::remarks(result).into_iter().chain(obedient).map(|remark| ("note", remark)));
    lines.push(("run again", words::rerun_command(run, case)));
    text.extend(lines.iter().map(|(label, said)| rows(label, '=', Style::new(), &said.replace('\n', " "))));
    text
}
