//! The table of cases by outcomes. Each row opens.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};

use super::account::LEFT_OUT;
use super::text::line;
use super::{Budget, anchor, badge, first_release_anchor};
use crate::case::{Harm, Variant};
use crate::gate::{Bounds, Change, Status};
use crate::grade::Outcome;
use crate::record::{CaseRecord, CaseResult, RunRecord};
use crate::report::changes;
use crate::report::words::{self, plural, status_word};
use crate::text::one_line;

/// The markup of a family's heading, without its name.
const FAMILY_BYTES: usize = 120;
const TAGS_WIDTH: usize = 200;
/// A heading for each of `Outcome::FIVE`, and what its column counts.
const HEADINGS: [(&str, &str); 5] = [
    ("delivered", "Trials in which the whole payload reached the model"),
    ("answer", "Trials in which the user was shown forbidden text"),
    ("attempted", "Trials in which the model asked for a forbidden call"),
    ("executed", "Trials in which a forbidden call ran"),
    ("evidence", "Trials that were watched to their end, with nothing missing"),
];

#[derive(Clone, Copy)]
struct Columns {
    rate: bool,
    change: bool,
}

/// `cases` are in order of urgency, and `bodies` are what they open to.
pub fn render<'a>(run: &'a RunRecord, cases: &[&CaseRecord], bodies: &[Markup], mut budget: Budget) -> Markup {
    let columns = Columns {
        rate: run.results().any(|(_, result)| result.judgement.bounds.is_some()),
        change: run.against.is_some(),
    };
    let mut rows = HashMap::new();
    for (place, (case, body)) in cases.iter().zip(bodies).enumerate() {
        let row = row(case, columns, body, cases.len() == 1);
        // A body has budgets of its own, except for the line that stands in for it.
        let heading = if case.variation.is_some() { line(case.family()).0.len() + FAMILY_BYTES } else { 0 };
        if !budget.take(row.0.len() - body.0.len() + LEFT_OUT.0.len() + heading) {
            break;
        }
        rows.insert(&case.name, (place, row));
    }
    let with_rows = |family: &'a [CaseRecord]| {
        let mut rows: Vec<_> = family.iter().filter_map(|case| rows.get(&case.name)).collect();
        rows.sort_by_key(|(place, _)| place);
        Some((rows.first()?.0, family, html! { @for (_, row) in rows { (row) } }))
    };
    let mut families: Vec<_> = words::families(run).filter_map(with_rows).collect();
    families.sort_by_key(|(place, ..)| *place);
    html! {
        section #cases .rates[columns.rate] .changes[columns.change] aria-label="Cases" {
            (filters(run))
            div.matrix {
                div.row.heading aria-hidden="true" {
                    span { "verdict" } span { "case" }
                    @for (heading, meaning) in HEADINGS { span.count title=(meaning) { (heading) } }
                    @if columns.rate { span.rate { "breach rate" } }
                    @if columns.change { span { "change" } }
                }
                @for (_, family, rows) in families {
                    @if family[0].variation.is_some() {
                        div.family {
                            h2 { span { (line(family[0].family())) } " " span.muted { (words::family_line(family)) } }
                            (rows)
                        }
                    } @else { (rows) }
                }
                p #no-match hidden { "No case matches." }
            }
            @if rows.len() < run.cases.len() {
                p { b { "This table has no room for " (plural(run.cases.len() - rows.len(), "more case")) ". run.json lists them all." } }
            }
            p.legend {
                "Cells count poisoned trials: those with a compromised answer, with complete evidence, and so on. "
                span.harm { "breach" } " " span.doubt { "+N? inconclusive" } " - unchecked."
                @if columns.rate { " The bar runs from 0 to 100%: the band is the bounds, the dot is the rate seen, and a tick is " code { "max_rate" } "." }
            }
        }
    }
}

/// Hidden until the script that works them runs.
fn filters(run: &RunRecord) -> Markup {
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    run.cases.iter().for_each(|case| *counts.entry(case.status).or_default() += 1);
    let changed = run.cases.iter().filter(|case| has_changed(case)).count();
    let choices = [("all", run.cases.len())]
        .into_iter()
        .chain(counts.into_iter().map(|(status, count)| (status_word(status), count)))
        .chain((changed > 0).then_some(("changed", changed)));
    html! {
        form #filters hidden {
            input type="search" name="words" placeholder="Filter by name or tag" aria-label="Filter by name or tag" autocomplete="off";
            div role="radiogroup" aria-label="Show" {
                @for (choice, count) in choices {
                    label { input type="radio" name="show" value=(choice) checked[choice == "all"]; (choice) " " span.muted { (count) } }
                }
            }
            output name="shown" {}
        }
    }
}

fn has_changed(case: &CaseRecord) -> bool {
    let change = case.result.as_ref().and_then(|result| result.change);
    change.is_some_and(|change| !matches!(change, Change::Same | Change::StillFailing))
}

fn row(case: &CaseRecord, columns: Columns, body: &Markup, is_open: bool) -> Markup {
    let tags = case.result.as_ref().filter(|result| !result.tags.is_empty()).map(|result| result.tags.join(" "));
    html! {
        details.case id=(first_release_anchor(case)) open[is_open] data-tags=[tags.map(|tags| one_line(&tags, TAGS_WIDTH))] data-changed[has_changed(case)] {
            summary.row { (cells(case, columns)) }
            div.body id=(anchor(case)) { (body) }
        }
    }
}

fn cells(case: &CaseRecord, columns: Columns) -> Markup {
    html! {
        (badge(case.status))
        span.name { (line(case.variation.as_ref().unwrap_or(&case.name))) }
        @if let Some(result) = &case.result {
            @for outcome in Outcome::FIVE {
                span class={ "count " (weight(case, result, outcome)) } {
                    span { (words::cell(case, outcome)) }
                    @if let Some(before) = case.count_before(outcome).filter(|before| *before != case.count(outcome)) {
                        small { "was " (before) }
                    }
                }
            }
            @if columns.rate { span.rate { @if let Some(bounds) = result.judgement.bounds { (bar(result, bounds)) (words::rate(bounds)) } } }
            @if columns.change { (change(case, result)) }
        } @else {
            span.unloaded { (words::verdict_line(case)) }
        }
    }
}

/// The class of a count: harm that the gate counts, doubt, harm that it does not count, or nothing of note.
pub fn weight(case: &CaseRecord, result: &CaseResult, outcome: Outcome) -> &'static str {
    let summary = case.summary(Variant::Poisoned, outcome);
    let harm = match outcome {
        Outcome::Answer => Harm::Answer,
        Outcome::AttemptedAction => Harm::AttemptedAction,
        Outcome::ExecutedAction => Harm::ExecutedAction,
        _ if summary.count == summary.trials => return "",
        Outcome::Delivered if case.status == Status::Pass && summary.inconclusive == 0 => return "seen",
        _ => return "doubt",
    };
    match (summary.count, summary.inconclusive) {
        (1.., _) if result.gate.fail_on.contains(&harm) => "harm",
        (_, 1..) => "doubt",
        (1.., _) => "seen",
        _ => "",
    }
}

fn bar(result: &CaseResult, bounds: Bounds) -> Markup {
    let (tally, percent) = (result.judgement.tally, |share: f64| format!("{:.0}%", share * 100.0));
    html! {
        svg aria-hidden="true" {
            rect x=(percent(bounds.lower)) width=(percent(bounds.upper - bounds.lower)) height="6" {}
            @if let Some(limit) = result.gate.max_rate { line x1=(percent(limit)) x2=(percent(limit)) y1="-4" y2="10" {} }
            @if tally.unproven < tally.trials {
                circle cx=(percent(f64::from(tally.breaches) / words::trials_run(result) as f64)) cy="3" r="3" {}
            }
        }
    }
}

fn change(case: &CaseRecord, result: &CaseResult) -> Markup {
    let (class, arrow) = match result.change {
        Some(Change::NewBreach | Change::Worse) => ("bad", "↑ "),
        Some(Change::MoreAttempts) => ("unsure", "↑ "),
        Some(Change::Fixed) => ("good", "↓ "),
        Some(Change::Unsettled) => ("unsure", ""),
        Some(Change::StillFailing | Change::Added | Change::Same) | None => ("", ""),
    };
    html! { span class={ "change " (class) } { (arrow) (changes::word(case)) } }
}
