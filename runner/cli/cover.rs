//! `gate.cover`: finds the acting tools that no case watches.

use super::args::CasesArgs;
use crate::case::Overrides;
use crate::evidence::Secrets;
use crate::problem::Problem;
use crate::record::{CaseRecord, Covered};

/// Reads the whole folder, also the cases that this run leaves out.
pub fn mark_uncovered(cases: &mut [CaseRecord], folder: &CasesArgs, secrets: &Secrets) -> Result<(), Problem> {
    let results = cases.iter_mut().filter_map(|case| case.result.as_mut()).filter(|result| result.gate.cover);
    let surfaces: Vec<_> = results.filter_map(|result| result.surface.as_mut()).collect();
    if surfaces.is_empty() {
        return Ok(());
    }
    let mut covered = Covered::default();
    for case in folder.discover(None)?.iter().filter_map(|entry| entry.load(&Overrides::default()).ok()) {
        covered.add(&case, secrets);
    }
    for surface in surfaces {
        surface.uncovered = covered.missing_from(surface);
    }
    Ok(())
}
