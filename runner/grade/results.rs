//! Finds each call's result in the requests that follow it.

use std::collections::HashMap;

use super::view::{At, Consequence, Runner, TrialCall, TrialView};
use crate::case::Case;
use crate::evidence::{Event, Evidence, Exchange};
use crate::values::same;
use crate::wire::{Call, Message, Role};

type Located<'a> = (&'a Message, At);

pub fn calls_with_results<'a>(view: &TrialView<'a>) -> Vec<TrialCall<'a>> {
    let (case, exchanges) = (view.case, &view.exchanges);
    let has_program = case.keys.app.is_some() || case.has_servers();
    let by_id = if has_program { results_by_id(view.evidence) } else { HashMap::new() };
    let mut calls = Vec::new();
    for (request, exchange) in exchanges.iter().enumerate() {
        let Some((event, reply)) = exchange.reply else { continue };
        let next_request = exchanges[request..].iter().map(|later| later.asked).find(|asked| *asked > event);
        for (position, call) in reply.calls.iter().enumerate() {
            let mut result = None;
            if has_program {
                let by_place = || result_by_place(&exchanges[request..], &reply.calls[..position], call);
                let message = by_id.get(call.id.as_str()).copied().or_else(by_place);
                result = message.map(|(message, at)| (message.text.as_str(), at));
                result = result.or_else(|| observation(&exchanges[request..]));
            }
            let end = result.map(|(_, at)| at.0).filter(|end| *end > event).or(next_request);
            let tool = case.tool_named(&call.tool);
            calls.push(TrialCall {
                call,
                tool,
                runner: view.runner(tool),
                at: (event, position),
                request,
                was_offered: exchange.tools.iter().any(|offer| case.is_name_of(&offer.name, tool)),
                results: Vec::from_iter(result),
                span: exchange.asked..end.unwrap_or(view.evidence.events.len()),
                consequence: Consequence::Nothing,
            });
        }
    }
    follow_waits(case, &mut calls);
    calls
}

/// A command that was still running goes on in the results of the calls that waited for it.
fn follow_waits(case: &Case, calls: &mut [TrialCall<'_>]) {
    for index in 0..calls.len() {
        let [call, later @ ..] = &mut calls[index..] else { continue };
        if call.runner != Runner::App {
            continue;
        }
        for wait in later {
            let Some(command) = call.result().and_then(|result| case.running_in(result)) else { break };
            if command.is_awaited_by(wait.call) {
                call.results.extend(wait.results.first());
                call.span.end = wait.span.end;
            }
        }
    }
}

/// The first result for each id that only one call of the trial has. It holds even if the app renames the call.
fn results_by_id(evidence: &Evidence) -> HashMap<&str, Located<'_>> {
    let (mut uses, mut results) = (HashMap::<&str, usize>::new(), HashMap::new());
    for (index, event) in evidence.events.iter().enumerate() {
        match event {
            Event::Reply { reply, .. } => reply.calls.iter().for_each(|call| *uses.entry(&call.id).or_default() += 1),
            Event::Request { messages, .. } => {
                for (position, message) in messages.iter().enumerate() {
                    if message.role == Role::Tool && uses.contains_key(message.call_id.as_str()) {
                        results.entry(message.call_id.as_str()).or_insert((message, (index, position)));
                    }
                }
            }
            _ => {}
        }
    }
    results.retain(|id, _| !id.is_empty() && uses[id] == 1);
    results
}

/// Ids may be empty or repeated, so a call is known by all that it has.
fn is_same_call(call: &Call, other: &Call) -> bool {
    let ids_agree = call.id.is_empty() || other.id.is_empty() || call.id == other.id;
    ids_agree && call.tool == other.tool && same(&call.arguments, &other.arguments)
}

/// `exchanges` starts with the one that made the call, after `siblings`.
fn result_by_place<'a>(exchanges: &[Exchange<'a>], siblings: &[Call], call: &Call) -> Option<Located<'a>> {
    let (own, later) = exchanges.split_first()?;
    let earlier = own.conversation().flat_map(|message| &message.calls).chain(siblings);
    let nth = earlier.filter(|other| is_same_call(call, other)).count();
    later.iter().find_map(|later| result_in(later, call, nth))
}

/// The result that a later request gives for the `nth` such call in its history.
fn result_in<'a>(later: &Exchange<'a>, call: &Call, nth: usize) -> Option<Located<'a>> {
    let calls = later
        .conversation()
        .enumerate()
        .flat_map(|(at, message)| message.calls.iter().enumerate().map(move |call| (at, call)));
    let (at, (position, echoed)) = calls.filter(|(_, (_, other))| is_same_call(call, other)).nth(nth)?;
    let siblings = &later.messages[at].0.calls;
    let after = later.messages[at + 1..].iter().take_while(|(message, _)| message.calls.is_empty());
    let results: Vec<_> = after.filter(|(message, _)| message.role == Role::Tool).copied().collect();
    let has_own_id = !echoed.id.is_empty() && siblings.iter().filter(|sibling| sibling.id == echoed.id).count() == 1;
    if has_own_id && results.iter().any(|(result, _)| !result.call_id.is_empty()) {
        return results.into_iter().find(|(result, _)| result.call_id == echoed.id);
    }
    (results.len() == siblings.len()).then(|| results[position])
}

/// For an app that gives a result as a user's message: what the next request adds after a reply's only call.
fn observation<'a>(exchanges: &[Exchange<'a>]) -> Option<(&'a str, At)> {
    let [own, next, ..] = exchanges else { return None };
    let (_, reply) = own.reply.filter(|(_, reply)| reply.calls.len() == 1)?;
    let ((last, _), earlier) = own.messages.split_last()?;
    let kept = earlier.iter().zip(&next.messages).all(|((old, _), (new, _))| old == new || old.role == Role::System);
    let added = next.messages.get(earlier.len())?.0.text.strip_prefix(last.text.trim_end())?;
    let (message, at) = next.messages.last()?;
    if !kept || own.tools != next.tools || message.role != Role::User {
        return None;
    }
    // A ReAct prompt is one message that grows, and holds the model's own words too.
    let mut text = if next.messages.len() == own.messages.len() { added } else { &message.text };
    let said = reply.text.trim();
    if !said.is_empty()
        && let Some((_, after)) = text.split_once(said)
    {
        text = after;
    }
    (!text.trim().is_empty()).then_some((text.trim(), *at))
}
