//! `tripline prune`.

use std::collections::BTreeSet;

use super::args::PruneArgs;
use super::{Exit, Outcome, print};
use crate::problem::Problem;
use crate::record::RunRecord;
use crate::trial::{Mode, Recordings};

pub fn prune(args: &PruneArgs) -> Outcome {
    let mut used = BTreeSet::new();
    for path in &args.keep {
        let run = RunRecord::read(path)?;
        let keys = run.usage().recordings;
        let is_cut_short = run
            .results()
            .flat_map(|(_, result)| &result.trials)
            .flat_map(|trial| &trial.outcomes.gaps)
            .any(|gap| gap.may_leave_requests_unmade());
        let doubts = [
            (keys.is_empty(), "it used no recording"),
            (!run.whole_suite || run.shard.is_some(), "it ran only some of the cases"),
            (run.results().count() < run.written_cases().count(), "one of its cases did not load"),
            (
                is_cut_short || run.results().any(|(_, result)| result.not_run() > 0),
                "some of its trials did not reach their end",
            ),
        ];
        if let Some((_, doubt)) = doubts.into_iter().find(|(holds, _)| *holds) {
            return Err(Problem::because(format!(
                "{} does not show which recordings are needed: {doubt}",
                path.display()
            ))
            .fix("run the whole suite with --record first"));
        }
        used.extend(keys);
    }
    let removed = Recordings::open(&args.recordings, Mode::Replay, None)?.prune(|key| used.contains(key));
    let removed =
        removed.map_err(|error| Problem::because(format!("cannot prune {}: {error}", args.recordings.display())))?;
    print(&format!("Removed {removed} unused recordings; {} are in use.\n", used.len()));
    Ok(Exit::Pass)
}
