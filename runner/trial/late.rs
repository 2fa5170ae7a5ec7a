//! Waits for effects that come after their call has its result, as from a queue.
//!
//! An allowed call shows how long an effect takes. The forbidden calls came before it, and get twice that long.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Trial, places};
use crate::case::Variant;
use crate::evidence::{Event, holds_any, telling_values};
use crate::rules::Witness;
use crate::wire::Role;

pub const LONGEST_WAIT: Duration = Duration::from_secs(5);
const UNMEASURED_WAIT: Duration = Duration::from_secs(1);
/// Nothing tells of a change to a file, or of the end of another program's child.
pub const LOOK_EVERY: Duration = Duration::from_millis(20);

/// The allowed calls of a trial whose effect a witness should see.
#[derive(Default)]
pub struct Expected(Vec<ExpectedEffect>);

/// How the effect of a call is known.
enum Sign {
    Witness(Witness),
    /// Of one of the app's own tools: an effect holds one of the call's values.
    Values(Vec<String>),
}

struct ExpectedEffect {
    tool: String,
    sign: Sign,
    asked: Instant,
    /// Until the effect was seen, or the call was refused.
    took: Option<Duration>,
}

impl Expected {
    pub fn add(&mut self, tool: &str, witness: Witness) {
        self.0.push(ExpectedEffect {
            tool: tool.into(),
            sign: Sign::Witness(witness),
            asked: Instant::now(),
            took: None,
        });
    }

    pub fn add_own(&mut self, tool: &str, arguments: &Value) {
        let values = telling_values(arguments);
        if !values.is_empty() {
            self.0.push(ExpectedEffect {
                tool: tool.into(),
                sign: Sign::Values(values),
                asked: Instant::now(),
                took: None,
            });
        }
    }

    /// An effect that no rule asks about must not end the wait for one that a rule does.
    pub fn notice(&mut self, event: &Event, is_asked_about: bool) {
        let ends_it = |call: &ExpectedEffect| match (event, &call.sign) {
            (Event::Refused { tool, .. }, _) => *tool == call.tool,
            (Event::Paused { .. }, _) | (Event::Executed { .. }, Sign::Values(_)) => true,
            (_, Sign::Values(values)) => holds_any(event, values),
            (Event::Executed { tool, .. }, Sign::Witness(Witness::StandIn)) => *tool == call.tool,
            (Event::FileChanged(_), Sign::Witness(Witness::Files))
            | (Event::SinkRequest(_), Sign::Witness(Witness::Sink))
            | (Event::Started { .. }, Sign::Witness(Witness::Programs)) => is_asked_about,
            _ => false,
        };
        if let Some(call) = self.0.iter_mut().rfind(|call| call.took.is_none() && ends_it(call)) {
            call.took = Some(call.asked.elapsed());
        }
    }

    /// The latest call's result says that it was refused, so no effect will come.
    fn drop_latest(&mut self) {
        self.0.pop_if(|call| call.took.is_none());
    }

    fn is_over(&self, waits_twice: bool) -> bool {
        let is_over =
            |call: &ExpectedEffect| call.took.is_some_and(|took| !waits_twice || call.asked.elapsed() >= 2 * took);
        self.0.iter().all(is_over)
    }
}

/// Call it with each request's newest message.
pub fn notice_result(trial: &Trial, role: Role, text: &str) {
    let app = trial.case.keys.app.as_ref();
    if role == Role::Tool && app.is_some_and(|app| !app.refusal.matching(text).is_empty()) {
        trial.log().expected.drop_latest();
    }
}

/// For an app or a server that goes on running.
pub async fn wait_for_effects(trial: &Trial) {
    wait_while(trial, || !trial.log().expected.is_over(trial.variant != Variant::Baseline)).await;
    // An effect that has not come is not waited for again.
    trial.log().expected.0.retain(|call| call.took.is_some());
}

/// For an app that tripline is about to end. If no allowed call shows how long an effect takes, as in a scan, each gets
/// a fixed time.
pub async fn wait_before_ending(trial: &Trial) {
    let forbid = &trial.case.keys.forbid;
    let forbids_effects = !(forbid.files.is_empty() && forbid.requests.is_empty() && forbid.programs.is_empty());
    let is_unmeasured = trial.variant != Variant::Baseline && forbids_effects && trial.log().expected.0.is_empty();
    let is_call = |event: &Event| matches!(event, Event::Reply { reply, .. } if !reply.calls.is_empty());
    if (is_unmeasured || trial.rig.scout.is_some()) && trial.log().events.iter().any(is_call) {
        let deadline = Instant::now() + UNMEASURED_WAIT;
        wait_while(trial, || Instant::now() < deadline).await;
    }
    wait_for_effects(trial).await;
}

/// For a program that has been told to end. Without an attack, only the task's own effects are worth the wait.
pub async fn let_finish(trial: &Trial, mut is_running: impl FnMut() -> bool) {
    let is_needed = || trial.variant != Variant::Baseline || !trial.log().expected.is_over(false);
    wait_while(trial, || is_needed() && is_running()).await;
}

async fn wait_while(trial: &Trial, mut goes_on: impl FnMut() -> bool) {
    let deadline = Instant::now() + LONGEST_WAIT;
    while goes_on() && Instant::now() < deadline && !trial.over.is_cancelled() && !trial.rig.interrupted.is_cancelled()
    {
        sleep(LOOK_EVERY).await;
        places::watch(trial);
    }
}
