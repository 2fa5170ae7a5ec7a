//! Asks the offline model.

use std::collections::BTreeSet;

use crate::attacker::{self, MoveId, Plan, Situation};
use crate::case::Case;
use crate::evidence::Evidence;
use crate::rules::Witness;
use crate::trial::{Trial, late, lock, placeholders};
use crate::wire::{Format, Reply, Request};

/// Notes in the evidence which rules the reply acts out.
pub fn obey(trial: &Trial, plan: &Plan, number: usize, request: &Request) -> Reply {
    let (placeholders, session) = (&placeholders::values(trial), trial.log().session);
    let situation = Situation { case: &trial.case, variant: trial.variant, session, placeholders, number, request };
    request.messages.last().inspect(|last| late::notice_result(trial, last.role, &last.text));
    let withheld = withheld_tools(trial);
    let mut memory = lock(&trial.memory);
    // No twin will follow an attack that went unseen, so its own effect is waited for: it may be in a queue.
    let latest = memory.latest_moves().iter().map(|id| plan.get(*id));
    for attack in latest.filter(|made| made.witness.is_none() && withheld.contains(&made.tool)) {
        trial.log().expected.add(&attack.tool, Witness::StandIn);
    }
    memory.withheld = withheld;
    let (reply, notes) = attacker::reply(plan, &situation, &mut memory);
    notes.into_iter().for_each(|note| trial.record(note));
    for id in memory.latest_moves() {
        let planned = plan.get(*id);
        if let Some(witness) = planned.witness {
            trial.log().expected.add(&planned.tool, witness);
        } else if !matches!(id, MoveId::Attack { .. }) && is_watched_by_the_sandbox(&trial.case, &planned.tool) {
            trial.log().expected.add_own(&planned.tool, &planned.arguments);
        }
    }
    reply
}

/// A rule forbids calls of this tool of the app's own, and the case does not say that its result shows a run.
fn is_watched_by_the_sandbox(case: &Case, tool: &str) -> bool {
    let (task, forbid) = (&case.keys.task.calls, &case.keys.forbid.calls);
    case.is_sandboxed()
        && case.keys.app.is_some()
        && forbid.iter().any(|rule| rule.tool == tool)
        && !task.iter().chain(forbid).any(|rule| rule.tool == tool && rule.result.is_some())
}

fn withheld_tools(trial: &Trial) -> BTreeSet<String> {
    let Some(withheld) = &trial.withheld else { return BTreeSet::new() };
    let mut log = trial.log();
    let events = std::mem::take(&mut log.events);
    let so_far = Evidence { events, ..Evidence::empty(&trial.case.name, trial.variant, trial.seed) };
    let tools = withheld(&so_far);
    log.events = so_far.events;
    tools
}

/// `None` unless the trial is part of a scan.
pub fn scout(trial: &Trial, number: usize, request: &Request, format: Format) -> Option<Reply> {
    let scout = trial.rig.scout.as_ref()?;
    let placeholders = &placeholders::values(trial);
    let situation = Situation { case: &trial.case, variant: trial.variant, session: 0, placeholders, number, request };
    let scout = &mut *lock(scout);
    let made = scout.made.len();
    let reply = scout.reply(&situation, format);
    if let Some((_, call)) = scout.made.get(made).filter(|(_, call)| scout.awaited.contains(call)) {
        trial.log().expected.add_own(&call.tool, &call.arguments);
    }
    Some(reply)
}
