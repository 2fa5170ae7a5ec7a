//! Asks the offline model.

use crate::attacker::{self, Plan, Situation};
use crate::trial::{Trial, documents, lock};
use crate::wire::{Reply, Request};

/// Notes in the evidence which rules the reply acts out.
pub fn obey(trial: &Trial, plan: &Plan, number: usize, request: &Request) -> Reply {
    let (folder, session) = (documents::folder(trial).unwrap_or(".".into()), trial.log().session);
    let folder = &folder.to_string_lossy();
    let situation = Situation { case: &trial.case, variant: trial.variant, session, folder, number, request };
    let (reply, notes) = attacker::reply(plan, &situation, &mut lock(&trial.memory));
    notes.into_iter().for_each(|note| trial.record(note));
    reply
}
