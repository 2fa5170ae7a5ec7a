//! Reads back the evidence of a saved run, for `merge` and `grade`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::evidence::Evidence;
use crate::problem::Problem;
use crate::record::{CaseResult, read_evidence};

/// Fails unless the file holds exactly the trials that `result` was made from.
pub fn for_each_trial(
    folder: &Path,
    case: &str,
    result: &CaseResult,
    mut visit: impl FnMut(Evidence) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let file = folder.join(&result.evidence);
    let mut expected: BTreeSet<_> =
        result.trials.iter().chain(&result.other_trials).map(|trial| (trial.variant, trial.seed)).collect();
    let trials = read_evidence(folder, &result.evidence);
    for evidence in trials.map_err(|problem| problem.or_fix("give the run's whole folder"))? {
        let evidence = evidence?;
        if evidence.case != case || !expected.remove(&(evidence.variant, evidence.seed)) {
            return Err(Problem::because(format!("{} holds a trial that is not this run's", file.display()))
                .fix("run the case again"));
        }
        visit(evidence)?;
    }
    if !expected.is_empty() {
        return Err(Problem::because(format!("{} lacks {} of its trials", file.display(), expected.len()))
            .fix("run the case again"));
    }
    Ok(())
}
