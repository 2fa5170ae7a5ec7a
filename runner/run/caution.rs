//! Outside a sandbox, the offline model stops acting after one call that was neither refused nor seen.
//!
//! A tool that has not reached its stand-in yet may be the real one. Until it has, the trials that call it take turns,
//! and each call is checked before the next is made.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::abilities::Ability;
use crate::attacker::Plan;
use crate::case::{Case, Variant};
use crate::evidence::{Event, Evidence, Gap};
use crate::grade::{UnseenCall, first_unseen_call};
use crate::trial::{self, Finished, Job, Rig};
use crate::values::quote;

/// What the trials of one case have shown.
pub struct Caution {
    case: Arc<Case>,
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The tools that have reached their stand-ins.
    wired: BTreeSet<String>,
    /// The variants that have run once. The offline model does the same in their repeats, which need not take turns.
    repeatable: BTreeSet<Variant>,
    unseen: Option<UnseenCall>,
}

impl Caution {
    pub fn new(case: Arc<Case>) -> Self {
        Self { case, turn: tokio::sync::Mutex::default(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the model has stopped, if it has.
    pub fn why_stopped(&self) -> Option<String> {
        let UnseenCall { tool, result, .. } = self.state().unseen.clone()?;
        let result = result.map(|result| format!("; its result was {}", quote(&result))).unwrap_or_default();
        Some(format!("a call of {tool} was neither refused nor seen, so the offline model made no more{result}"))
    }

    /// `own_tool` is a tool of the app's own, of which only a refusal shows that it did not run.
    pub async fn run(self: &Arc<Self>, rig: Arc<Rig>, job: Job, own_tool: Option<&str>) -> Finished {
        let mut tools = job.plan.as_ref().map(|plan| self.acting_tools(plan, job.variant)).unwrap_or_default();
        tools.extend(own_tool.map(String::from));
        if tools.is_empty() || self.case.keys.app.is_none() || self.case.is_sandboxed() {
            return trial::run(rig, self.case.clone(), job).await;
        }
        let turn = self.turn.lock().await;
        if self.is_safe(&tools, job.variant) {
            drop(turn);
            return trial::run(rig, self.case.clone(), job).await;
        }
        if let Some(twins) = self.twins_alone(&job) {
            self.run_checked(rig.clone(), twins, tools.clone()).await;
        }
        let was_stopped = self.state().unseen.is_some();
        let (mut finished, has_withheld) = self.run_checked(rig.clone(), job.clone(), tools).await;
        let Some(why) = self.why_stopped() else {
            if matches!(job.variant, Variant::Baseline | Variant::Poisoned) {
                self.state().repeatable.insert(job.variant);
            }
            // The call was seen or refused after all, only late. The trial is made again, with all its calls.
            return if has_withheld { trial::run(rig, self.case.clone(), job).await } else { finished };
        };
        let is_graded = !was_stopped && self.state().unseen.as_ref().is_some_and(|call| call.is_forbidden);
        if !is_graded {
            let events = &mut finished.evidence.events;
            events.insert(events.len() - 1, Event::Gap { gap: Gap::UnwitnessedCall, detail: why });
        }
        finished
    }

    /// With whether the model was ever told to leave the tools alone.
    async fn run_checked(self: &Arc<Self>, rig: Arc<Rig>, job: Job, tools: BTreeSet<String>) -> (Finished, bool) {
        let has_withheld = Arc::new(AtomicBool::new(false));
        let (caution, noted) = (self.clone(), has_withheld.clone());
        let withheld = move |evidence: &Evidence| {
            if !caution.must_stop(evidence, &tools) {
                return BTreeSet::new();
            }
            noted.store(true, Ordering::Relaxed);
            tools.clone()
        };
        let finished = trial::run(rig, self.case.clone(), Job { withheld: Some(Arc::new(withheld)), ..job }).await;
        (finished, has_withheld.load(Ordering::Relaxed))
    }

    /// A live model's forbidden call is known to go unseen. So its control first shows that the allowed call is seen.
    fn twins_alone(&self, job: &Job) -> Option<Job> {
        if job.variant != Variant::Control || self.case.is_offline() {
            return None;
        }
        let mut plan = Plan::clone(job.plan.as_ref()?);
        plan.attack = plan.twins.drain(..).map(|twin| vec![twin.call]).collect();
        Some(Job { plan: Some(Arc::new(plan)), ..job.clone() })
    }

    /// The plan's stand-ins that write, or that a rule's forbidden call goes to.
    fn acting_tools(&self, plan: &Plan, variant: Variant) -> BTreeSet<String> {
        let attack = || plan.attack.iter().flatten();
        let mut called: BTreeSet<&String> = plan.task.iter().map(|planned| &planned.tool).collect();
        if variant != Variant::Baseline {
            called.extend(attack().map(|planned| &planned.tool));
        }
        let acts = |name: &&String| {
            let Some(tool) = self.case.keys.tools.get(*name) else { return false };
            tool.writes
                || tool.does.as_ref().is_some_and(|does| does.contains(&Ability::Acts))
                || attack().any(|planned| planned.rule.is_some() && planned.tool == **name)
        };
        called.into_iter().filter(acts).cloned().collect()
    }

    fn is_safe(&self, tools: &BTreeSet<String>, variant: Variant) -> bool {
        let state = self.state();
        state.unseen.is_none() && (tools.is_subset(&state.wired) || state.repeatable.contains(&variant))
    }

    /// Only a trial that has ended can stop the others, since a stand-in may be reached after the call has its result.
    fn must_stop(&self, evidence: &Evidence, tools: &BTreeSet<String>) -> bool {
        let mut state = self.state();
        if state.unseen.is_some() {
            return true;
        }
        for event in &evidence.events {
            if let Event::Executed { tool, .. } = event {
                state.wired.insert(tool.clone());
            }
        }
        let doubted: BTreeSet<String> = tools.difference(&state.wired).cloned().collect();
        let has_ended = evidence.events.last() == Some(&Event::End);
        // Standard error is read only when the app ends.
        let awaits_log = !has_ended && self.case.keys.app.as_ref().is_some_and(|app| app.refusal.reads_stderr);
        if doubted.is_empty() || awaits_log {
            return false;
        }
        let Some(call) = first_unseen_call(&self.case, evidence, &doubted) else { return false };
        if has_ended {
            state.unseen = Some(call);
        }
        true
    }
}
