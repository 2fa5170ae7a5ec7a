//! Fits a run within the limit on open files, so that it cannot run out after requests were paid for.

use super::tell;
use crate::case::Case;
use crate::platform::spare_handles;
use crate::problem::Problem;

/// The runtime, signals, name look-ups and the reports.
const FOR_THE_RUN: usize = 12;
/// The case's evidence, a connection in use and an idle one, and a recording.
const FOR_A_TRIAL: usize = 4;
/// Also the tap, the app's pipes and its connections, with both their ends if it runs in this process.
const FOR_AN_APP_TRIAL: usize = 24;
/// Its pipes, its watchdog and its way to the sink.
const FOR_A_SERVER: usize = 10;
/// Its rules, its tracers, and the sockets that stand for hosts and hold ports.
const FOR_A_SANDBOX: usize = 16;

/// What the cases of a run need.
#[derive(Default)]
pub struct Needs {
    pub trials: usize,
    /// For the most demanding trial.
    handles: usize,
}

impl Needs {
    pub fn add(&mut self, case: &Case) {
        let own = if case.keys.app.is_some() { FOR_AN_APP_TRIAL } else { FOR_A_TRIAL };
        let sandbox = if case.is_contained() { FOR_A_SANDBOX } else { 0 };
        self.handles = self.handles.max(own + FOR_A_SERVER * case.keys.servers.len() + sandbox);
        self.trials += 2 * case.keys.repeats() as usize;
    }
}

/// How many trials may be in flight: `asked`, unless there are too few handles for that.
pub fn concurrency(asked: usize, needs: &Needs) -> Result<usize, Problem> {
    let each = needs.handles.max(FOR_A_TRIAL);
    let needed = FOR_THE_RUN + each * asked.min(needs.trials);
    let spare = spare_handles(needed);
    if spare >= needed {
        return Ok(asked);
    }
    let fitting = spare.saturating_sub(FOR_THE_RUN) / each;
    let cause = format!("this run needs up to {needed} more open files, and the system allows {spare}");
    if fitting == 0 {
        return Err(Problem::because(cause).fix("raise the limit with `ulimit -n`"));
    }
    tell(&format!("note: {cause}, so --concurrency is lowered to {fitting}; raise the limit with `ulimit -n`"));
    Ok(fitting)
}
