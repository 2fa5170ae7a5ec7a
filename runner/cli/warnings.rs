//! The warnings that `check` and `run` both give.

use std::collections::BTreeMap;
use std::path::Path;

use crate::case::{Case, Entry, Linter, LoadError};
use crate::evidence::Secrets;
use crate::gate::Status;
use crate::gate::stats::trials_needed;
use crate::report::terminal;
use crate::report::transcript::line;

/// One line for each distinct warning about these cases, and about the files in `root` that look like cases.
pub fn warnings<'a>(cases: impl Iterator<Item = (&'a Entry, &'a Case)>, root: &Path, secrets: &Secrets) -> Vec<String> {
    let mut linter = Linter::new(root);
    let mut found = Vec::new();
    for (entry, case) in cases {
        let gate = &case.keys.gate;
        let fewest_repeats = gate.max_rate.map(|rate| trials_needed(0, rate, gate.confidence));
        found.extend(linter.warnings(entry, case, fewest_repeats).into_iter().map(|warning| (warning, Some(entry))));
    }
    found.extend(linter.skipped_files().into_iter().map(|warning| (warning, None)));
    distinct_lines("warning", Status::Inconclusive, &found, secrets)
}

/// A fault in a `suite.yaml` is met in each case below it, and told once.
pub fn distinct_lines(
    label: &str,
    status: Status,
    found: &[(LoadError, Option<&Entry>)],
    secrets: &Secrets,
) -> Vec<String> {
    let mut distinct: BTreeMap<String, Vec<&Entry>> = BTreeMap::new();
    for (fault, entry) in found {
        distinct.entry(fault.to_string()).or_default().extend(entry.filter(|entry| fault.file != entry.file));
    }
    let style = terminal::style(status);
    let told = |(fault, heirs): (&String, &Vec<&Entry>)| {
        let concerns = match &heirs[..] {
            [] => String::new(),
            [only] => format!(" (in {})", only.name),
            [first, others @ ..] => format!(" (in {} and {} more)", first.name, others.len()),
        };
        format!("{style}{label}:{style:#} {}\n", line(&secrets.scrubbed(format!("{fault}{concerns}"))))
    };
    distinct.iter().map(told).collect()
}
