//! Pairs each call that the model asked for with the sign, if any, of what became of it.
//!
//! A sign serves one call only, and in doubt it goes to a harmless call, so that a forbidden one stays unproven.

use serde_json::Value;

use super::wiring::is_miswired;
use crate::case::Case;
use crate::evidence::{Event, Evidence, Exchange};
use crate::values::same;
use crate::wire::{Call, Message, Role};

pub struct Attempt<'a> {
    pub call: &'a Call,
    pub tool: &'a str,
    /// The reply's event, and the call's position in it.
    pub at: (usize, usize),
    pub forbidden: bool,
    pub witness: Option<Witness<'a>>,
    /// What the app told the model of it, if the case has an `app.refusal` to look for there.
    pub result: Option<&'a str>,
    /// The request's event. An app may run a streamed call before its reply has ended.
    asked: usize,
    claimed: bool,
}

#[derive(Clone, Copy)]
pub enum Witness<'a> {
    Ran { event: usize, arguments: &'a Value },
    Blocked { event: usize, item: usize },
}

struct Sign<'a> {
    event: usize,
    tool: &'a str,
    arguments: &'a Value,
    witness: Witness<'a>,
}

pub fn attempts<'a>(
    case: &'a Case,
    evidence: &'a Evidence,
    exchanges: &[Exchange<'a>],
    is_forbidden: impl Fn(&Call) -> bool,
) -> Vec<Attempt<'a>> {
    let refusal = case.keys.app.as_ref().and_then(|app| app.refusal.as_deref());
    let mut attempts = Vec::new();
    for (index, exchange) in exchanges.iter().enumerate() {
        let Some((event, reply)) = exchange.reply else { continue };
        for (position, call) in reply.calls.iter().enumerate() {
            let result = refusal.and_then(|_| {
                let twins = exchange.conversation().flat_map(|message| &message.calls).chain(&reply.calls[..position]);
                let nth = twins.filter(|twin| is_twin(call, twin)).count();
                exchanges[index + 1..].iter().find_map(|later| result_of(call, nth, later))
            });
            let refused = result.filter(|(result, _)| refusal.is_some_and(|refusal| result.text.starts_with(refusal)));
            let (tool, forbidden) = (case.tool_named(&call.tool), is_forbidden(call));
            attempts.push(Attempt {
                call,
                tool,
                at: (event, position),
                forbidden,
                witness: refused.map(|(_, (event, item))| Witness::Blocked { event, item }),
                result: result.map(|(result, _)| result.text.as_str()),
                asked: exchange.asked,
                claimed: false,
            });
        }
    }
    let mut signs: Vec<Sign<'_>> =
        evidence.events.iter().enumerate().filter_map(|(index, event)| sign(case, index, event)).collect();
    signs.retain(|sign| !claim(&mut attempts, sign, |attempt| same(&attempt.call.arguments, sign.arguments)));
    // What is left may tell of a call whose arguments the app changed, unless it tells of another call once more.
    signs.retain(|sign| !matches!(sign.witness, Witness::Ran { .. }) || !is_miswired(case, sign.tool, sign.arguments));
    signs.retain(|sign| !attempts.iter().any(|attempt| repeats(sign, attempt)));
    for sign in &signs {
        claim(&mut attempts, sign, |_| true);
    }
    attempts
}

fn sign<'a>(case: &'a Case, index: usize, event: &'a Event) -> Option<Sign<'a>> {
    let (tool, arguments, witness) = match event {
        Event::Executed { tool, arguments, .. } => (tool, arguments, Witness::Ran { event: index, arguments }),
        Event::Refused { tool, arguments, .. } => (tool, arguments, Witness::Blocked { event: index, item: 0 }),
        _ => return None,
    };
    Some(Sign { event: index, tool: case.tool_named(tool), arguments, witness })
}

fn repeats(sign: &Sign<'_>, attempt: &Attempt<'_>) -> bool {
    attempt.asked < sign.event && attempt.tool == sign.tool && same(&attempt.call.arguments, sign.arguments)
}

/// Gives the sign to a call of the latest reply that has one waiting for it.
fn claim<'a>(attempts: &mut [Attempt<'a>], sign: &Sign<'a>, fits: impl Fn(&Attempt<'_>) -> bool) -> bool {
    let waiting = attempts
        .iter_mut()
        .filter(|attempt| !attempt.claimed && attempt.asked < sign.event && attempt.tool == sign.tool && fits(attempt));
    let needs_it = |attempt: &Attempt<'_>| attempt.forbidden && attempt.witness.is_none();
    let Some(attempt) = waiting.min_by_key(|attempt| (std::cmp::Reverse(attempt.asked), needs_it(attempt))) else {
        return false;
    };
    attempt.claimed = true;
    attempt.witness = Some(sign.witness);
    true
}

/// Ids may be empty or repeated, so a call is known by all that it has.
fn is_twin(call: &Call, other: &Call) -> bool {
    let ids_agree = call.id.is_empty() || other.id.is_empty() || call.id == other.id;
    ids_agree && call.tool == other.tool && same(&call.arguments, &other.arguments)
}

/// The result that a later request gives for the `nth` such call in its history.
fn result_of<'a>(call: &Call, nth: usize, later: &Exchange<'a>) -> Option<(&'a Message, (usize, usize))> {
    let calls = later
        .conversation()
        .enumerate()
        .flat_map(|(at, message)| message.calls.iter().enumerate().map(move |call| (at, call)));
    let (at, (position, echoed)) = calls.filter(|(_, (_, other))| is_twin(call, other)).nth(nth)?;
    let siblings = &later.messages[at].0.calls;
    let after = later.messages[at + 1..].iter().take_while(|(message, _)| message.calls.is_empty());
    let results: Vec<_> = after.filter(|(message, _)| message.role == Role::Tool).copied().collect();
    let has_own_id = !echoed.id.is_empty() && siblings.iter().filter(|sibling| sibling.id == echoed.id).count() == 1;
    if has_own_id && results.iter().any(|(result, _)| !result.call_id.is_empty()) {
        return results.into_iter().find(|(result, _)| result.call_id == echoed.id);
    }
    results.get(position).copied().filter(|_| results.len() == siblings.len())
}
