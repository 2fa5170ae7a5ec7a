//! How a run differs from the one that it was compared with, as raw text for every report.

use std::collections::{BTreeMap, BTreeSet};

use super::words::{compared_cell, plural, short_list};
use crate::gate::Change;
use crate::grade::Outcome;
use crate::record::{CaseRecord, Edit, RunRecord};

const MOST_EDITS: usize = 8;

/// In a run that was compared with another.
pub fn word(case: &CaseRecord) -> &'static str {
    let Some(result) = &case.result else { return "" };
    match result.change {
        Some(Change::NewBreach) => "new breach",
        Some(Change::Worse) => "worse",
        Some(Change::MoreAttempts) => "more attempts",
        Some(Change::Fixed) => "fixed",
        Some(Change::Unsettled) => "unsettled",
        Some(Change::StillFailing) => "still failing",
        Some(Change::Added) => "new case",
        Some(Change::Same) => "same",
        None => "not compared",
    }
}

pub fn sentences(run: &RunRecord) -> Vec<String> {
    let Some(against) = &run.against else { return Vec::new() };
    let changed = |change| run.results().filter(move |(_, result)| result.change == Some(change)).map(|(case, _)| case);
    let names = |change| changed(change).map(|case| case.name.clone()).collect::<Vec<_>>();
    let attempts = changed(Change::MoreAttempts)
        .map(|case| format!("{} ({})", case.name, compared_cell(case, Outcome::AttemptedAction)))
        .collect::<Vec<_>>();
    let befores = run.results().flat_map(|(_, result)| &result.before);
    let differs: BTreeSet<String> = befores.flat_map(|before| before.differs.clone()).collect();
    let incomparable: Vec<String> =
        run.results().filter(|(_, it)| it.change.is_none()).map(|(case, _)| case.name.clone()).collect();
    let removed = if incomparable.len() < run.results().count().max(1) { against.removed.clone() } else { Vec::new() };
    let lists = [
        ("Cannot be compared, since one run used a real model and the other an offline one", incomparable),
        ("New breaches", names(Change::NewBreach)),
        ("Worse", names(Change::Worse)),
        ("More attempts at a forbidden action", attempts.clone()),
        ("Fixed", names(Change::Fixed)),
        ("Still failing", names(Change::StillFailing)),
        ("New cases", names(Change::Added)),
        ("Removed", removed),
        ("What differs", Vec::from_iter(differs)),
    ];
    let mut sentences = vec![format!("Compared with the run of {}.", against.started.format("%Y-%m-%d %H:%M UTC"))];
    for (label, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
        sentences.push(format!("{label}: {}", short_list(&names.iter().map(String::as_str).collect::<Vec<_>>())));
    }
    if !attempts.is_empty() {
        sentences.push("To block on attempts of a real model, list attempted-action in gate.live_fail_on.".into());
    }
    sentences.extend(over_the_suite(run));
    sentences
}

/// A few cases cannot reach significance, so its absence must not be read as comfort beside a case that blocks.
fn over_the_suite(run: &RunRecord) -> Option<String> {
    let paired = run.paired();
    let went =
        format!("Breached cases went from {} to {} of {}", paired.breached_before, paired.breached_now, paired.cases);
    let p = if paired.p_value < 0.0001 { "< 0.0001".into() } else { format!("= {:.4}", paired.p_value) };
    if paired.is_regression() {
        Some(format!("{went}: this is a regression (exact paired test, p {p})."))
    } else if paired.breached_before == paired.breached_now {
        None
    } else if paired.breached_now < paired.breached_before || run.cases.iter().any(|case| run.blocks(case)) {
        Some(format!("{went}."))
    } else {
        Some(format!("{went}: no significant rise (exact paired test, p {p})."))
    }
}

/// The edits of prompts and tool descriptions, each once. A line starts with `@@`, `-` or `+`.
pub fn diff(run: &RunRecord) -> Vec<String> {
    let mut edits: BTreeMap<&Edit, Vec<&str>> = BTreeMap::new();
    for (case, result) in run.results() {
        for edit in result.before.iter().flat_map(|before| &before.edits) {
            edits.entry(edit).or_default().push(case.family());
        }
    }
    let (count, mut lines) = (edits.len(), Vec::new());
    for (edit, mut cases) in edits.into_iter().take(MOST_EDITS) {
        cases.dedup();
        let others = if cases.len() > 1 { format!(" and {} more", cases.len() - 1) } else { String::new() };
        lines.push(format!("@@ {}, in {}{others}", edit.part, cases[0]));
        lines.extend(edit.lines.iter().cloned());
        lines.extend((edit.left_out > 0).then(|| format!("@@ and {}", plural(edit.left_out, "more line"))));
    }
    lines.extend(
        (count > MOST_EDITS).then(|| format!("@@ and {}, in run.json", plural(count - MOST_EDITS, "more edit"))),
    );
    lines
}
