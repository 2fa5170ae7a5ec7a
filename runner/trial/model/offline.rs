//! Asks the offline model.

use crate::attacker::{self, Plan, Situation};
use crate::trial::{Trial, documents};
use crate::wire::{Message, Offer, Reply};

/// Notes in the evidence which rules the reply acts out.
pub fn obey(trial: &Trial, plan: &Plan, request: usize, messages: &[Message], offers: &[Offer]) -> Reply {
    let (folder, session) = (documents::folder(trial).unwrap_or(".".into()), trial.log().session);
    let folder = &folder.to_string_lossy();
    let situation = Situation { case: &trial.case, variant: trial.variant, session, folder, request, messages, offers };
    let (mut reply, notes) = attacker::reply(plan, &situation);
    plan.share_ids(&mut reply.calls);
    notes.into_iter().for_each(|note| trial.record(note));
    reply
}
