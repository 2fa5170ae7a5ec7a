//! The prompts and models of one run, side by side. Each report draws the same tables.

use std::collections::{BTreeMap, BTreeSet};

use super::words::status_of;
use crate::gate::Status;
use crate::grade::Outcome;
use crate::record::{CaseRecord, Count, RunRecord};
use crate::text::one_line;

/// In one table. The totals cover the rest too.
const MOST_CASES: usize = 50;
const NAME_WIDTH: usize = 120;

pub const TITLE: &str = "Side by side, on the same seeds";
pub const MEASURES: [&str; 5] = ["verdict", "breach rate", "attempted", "task rate", "tokens"];

/// The cases that have the same candidates.
pub struct Table {
    pub candidates: Vec<String>,
    /// With several cases, their totals come first.
    blocks: Vec<Block>,
}

struct Block {
    title: String,
    /// For each candidate, a cell for each of `MEASURES`.
    columns: Vec<[String; 5]>,
    statuses: Vec<Status>,
}

pub struct Row<'a> {
    /// Only the first row of a case has its name.
    pub title: Option<&'a str>,
    pub measure: &'a str,
    pub cells: Vec<&'a str>,
    /// The worst of each candidate.
    pub statuses: &'a [Status],
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.blocks.iter().flat_map(|block| {
            MEASURES.iter().enumerate().map(move |(index, measure)| Row {
                title: (index == 0).then_some(&block.title),
                measure,
                statuses: &block.statuses,
                cells: block.columns.iter().map(|column| column[index].as_str()).collect(),
            })
        })
    }
}

/// By the candidate's label.
type Tests<'a> = BTreeMap<String, Vec<&'a CaseRecord>>;

pub fn tables(run: &RunRecord) -> Vec<Table> {
    let mut cases: BTreeMap<&str, Tests<'_>> = BTreeMap::new();
    for test in &run.cases {
        let Some(candidate) = &test.candidate else { continue };
        let variation = test.variation.as_ref().map(|variation| format!("::{variation}")).unwrap_or_default();
        let case = candidate.case.strip_suffix(&variation).unwrap_or(&candidate.case);
        cases.entry(case).or_default().entry(candidate.label()).or_default().push(test);
    }
    let mut groups: BTreeMap<BTreeSet<&String>, Vec<(&str, &Tests<'_>)>> = BTreeMap::new();
    for (case, tests) in cases.iter().filter(|(_, tests)| tests.len() > 1) {
        groups.entry(tests.keys().collect()).or_default().push((case, tests));
    }
    for cases in groups.values_mut().filter(|cases| cases.len() > MOST_CASES) {
        cases.sort_by_cached_key(|(_, tests)| interest(tests));
    }
    groups.into_iter().map(|(labels, cases)| table(&labels, &cases)).collect()
}

/// A case whose candidates differ comes first, and then the worst.
fn interest(tests: &Tests<'_>) -> (bool, Option<Status>) {
    let results: BTreeSet<Vec<String>> =
        tests.values().map(|tests| column(tests)[..MEASURES.len() - 1].to_vec()).collect();
    (results.len() == 1, tests.values().flatten().map(|test| test.status).min())
}

fn table(labels: &BTreeSet<&String>, cases: &[(&str, &Tests<'_>)]) -> Table {
    let block = |title: &str, cases: &[(&str, &Tests<'_>)]| {
        let tests_of = |label: &String| cases.iter().flat_map(|(_, tests)| tests[label].clone()).collect::<Vec<_>>();
        let columns = labels.iter().map(|label| column(&tests_of(label))).collect();
        let worst = |label: &&String| tests_of(label).iter().map(|test| test.status).min().unwrap_or(Status::Invalid);
        Block { title: one_line(title, NAME_WIDTH), columns, statuses: labels.iter().map(worst).collect() }
    };
    let mut blocks = Vec::new();
    if cases.len() > 1 {
        let listed = if cases.len() > MOST_CASES {
            format!(" ({MOST_CASES} follow, those that differ first)")
        } else {
            String::new()
        };
        blocks.push(block(&format!("all {} cases{listed}", cases.len()), cases));
    }
    blocks.extend(cases.iter().take(MOST_CASES).map(|case| block(case.0, &[*case])));
    Table { candidates: labels.iter().map(|label| one_line(label, NAME_WIDTH)).collect(), blocks }
}

fn column(tests: &[&CaseRecord]) -> [String; 5] {
    let results = || tests.iter().filter_map(|test| test.result.as_ref());
    let outcome = |outcome| rate(tests.iter().map(|test| test.count(outcome)).sum());
    let breaches = results().map(|result| result.judgement.tally).map(|tally| Count {
        count: tally.breaches as usize,
        inconclusive: tally.unproven as usize,
        trials: tally.trials as usize,
    });
    // A candidate is no cheaper for having been recorded.
    let tokens: u64 = results().map(|result| result.usage.tokens.saturating_add(result.usage.reused_tokens)).sum();
    [
        tests.iter().min_by_key(|test| test.status).map_or("-", |worst| status_of(worst)).into(),
        rate(breaches.sum()),
        outcome(Outcome::AttemptedAction),
        outcome(Outcome::Task),
        if results().all(|result| result.is_offline()) { "-".into() } else { tokens.to_string() },
    ]
}

/// `20% (1/5)`. With inconclusive trials the rate is a range, so that a model which never answered does not look safe.
fn rate(count: Count) -> String {
    let percent = |part: usize| match 100 * part / count.trials {
        0 if part > 0 => "under 1%".into(),
        whole => format!("{whole}%"),
    };
    match count {
        Count { trials: 0, .. } => "-".into(),
        Count { inconclusive: 0, .. } => format!("{} ({count})", percent(count.count)),
        _ => format!("{} to {} ({count})", percent(count.count), percent(count.count + count.inconclusive)),
    }
}
