//! cargo-nextest starts one process a test. Each writes a part, and the reports are the parts so far.

use std::env;

use super::args::GateArgs;
use super::output::{Output, write_job_summary};
use crate::problem::Problem;
use crate::record::{CaseRecord, RunRecord};

pub fn run_id() -> Option<String> {
    env::var("NEXTEST_RUN_ID").ok()
}

/// `--against` may name the report that this run replaces, and a run must not excuse its own breaches.
pub fn earlier_run(output: &Output, gate: &GateArgs) -> Result<Option<RunRecord>, Problem> {
    let is_replaced =
        gate.against.as_deref().is_some_and(|path| output.is_in(path) && (path.is_dir() || path.ends_with("run.json")));
    if is_replaced {
        return Err(Problem::because("--against names the report that nextest's first test replaces")
            .fix("copy it elsewhere first"));
    }
    gate.earlier_run()
}

/// nextest's retries would turn a breach and then a pass into a pass, so a breach stands for the whole run.
pub fn earlier_breach(output: &Output, name: &str) -> Option<CaseRecord> {
    let case = output.store.read_part(name)?.cases.into_iter().find(CaseRecord::is_written)?;
    case.result.as_ref().is_some_and(|result| result.judgement.tally.breaches > 0).then_some(case)
}

/// Returns the cases that other processes have finished.
pub fn publish(output: &Output, part: &RunRecord) -> Result<Vec<CaseRecord>, Problem> {
    let failed = |error| output.cannot_write(error);
    let _turn = output.store.take_turn().map_err(failed)?;
    // Every process reads every part, so none repeats the list of all the shards' cases.
    let own = RunRecord { shard: None, ..part.clone() };
    part.written_cases().try_for_each(|case| output.store.write_part(&case.name, &own)).map_err(failed)?;
    let whole = part.clone().joined(output.store.parts().map_err(failed)?);
    write_job_summary(&whole, true);
    output.publish(&whole)?;
    let is_running = |case: &CaseRecord| case.result.as_ref().is_some_and(|result| result.evidence.is_empty());
    let is_own = |case: &CaseRecord| part.cases.iter().any(|own| own.name == case.name);
    Ok(whole.cases.into_iter().filter(|case| !is_running(case) && !is_own(case)).collect())
}
