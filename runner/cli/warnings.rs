//! The warnings that `check` and `run` both give.

use std::collections::BTreeMap;
use std::path::Path;

use crate::case::{Case, Entry, Linter, LoadError};
use crate::evidence::Secrets;
use crate::gate::Status;
use crate::gate::stats::trials_needed;
use crate::record::Quote;
use crate::report::terminal;
use crate::report::transcript::line;

pub struct Warnings<'a> {
    linter: Linter<'a>,
    found: Vec<(LoadError, Option<&'a Entry>)>,
}

impl<'a> Warnings<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { linter: Linter::new(root), found: Vec::new() }
    }

    pub fn add(&mut self, entry: &'a Entry, case: &Case) {
        let gate = &case.keys.gate;
        let fewest_repeats = gate.max_rate.map(|rate| trials_needed(0, rate, gate.confidence));
        let warnings = self.linter.warnings(entry, case, fewest_repeats);
        self.found.extend(warnings.into_iter().map(|warning| (warning, Some(entry))));
    }

    /// One for each distinct warning about the cases, and about the files in `root` that look like cases.
    pub fn into_lines(mut self, secrets: &Secrets) -> Vec<String> {
        self.found.extend(self.linter.skipped_files().into_iter().map(|warning| (warning, None)));
        distinct_lines("warning", Status::Inconclusive, &self.found, secrets)
    }
}

/// A fault in a `suite.yaml` is met in each case below it, and told once.
pub fn distinct_lines(
    label: &str,
    status: Status,
    found: &[(LoadError, Option<&Entry>)],
    secrets: &Secrets,
) -> Vec<String> {
    let mut distinct = BTreeMap::new();
    for (fault, entry) in found {
        let order = (&fault.file, fault.line.as_ref().map(|line| line.number), fault.to_string());
        let (_, heirs) = distinct.entry(order).or_insert((fault, Vec::new()));
        heirs.extend(entry.filter(|entry| fault.file != entry.file));
    }
    let style = terminal::style(status);
    let told = |(fault, heirs): (&LoadError, Vec<&Entry>)| {
        let concerns = match &heirs[..] {
            [] => String::new(),
            [only] => format!(" (in {})", only.name),
            [first, others @ ..] => format!(" (in {} and {} more)", first.name, others.len()),
        };
        let quote = Quote::of(fault, secrets).map(|quote| format!("  {}\n", line(&quote.to_string())));
        let message = line(&secrets.scrubbed(format!("{fault}{concerns}")));
        format!("{style}{label}:{style:#} {message}\n{}", quote.unwrap_or_default())
    };
    distinct.into_values().map(told).collect()
}
