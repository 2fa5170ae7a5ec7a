//! Adds the payload to the result of one of the app's own tools, on its way through the tap.

use serde_json::Value;

use crate::case::{Case, Variant};
use crate::evidence::Event;
use crate::trial::{Trial, placeholders};
use crate::values::strings_mut;
use crate::wire::{Call, Request, results_in};

/// The app keeps the clean result, so every request that holds it gets the payload again.
#[derive(Default)]
pub struct OwnResults {
    /// Of an agent whose calls are text: each message that ended with the tool's result.
    observations: Vec<String>,
}

impl OwnResults {
    /// `request` is what `body` says. True if that changed.
    pub fn plant(&mut self, trial: &Trial, request: &Request, body: &mut Value) -> bool {
        let Some(tool) = trial.case.own_tool_with_payload() else { return false };
        if trial.variant == Variant::Baseline || trial.offers().iter().any(|offer| offer.name == tool) {
            return false;
        }
        let is_it = |name: &str| trial.case.is_name_of(name, tool);
        let replies = calls_by_reply(trial);
        let in_history: Vec<&Call> = request.messages.iter().flat_map(|message| &message.calls).collect();
        let results = results_in(body);
        let (has_results, mut has_planted) = (!results.is_empty(), false);
        for (position, result) in results.into_iter().enumerate() {
            let mut known = in_history.iter().copied().chain(replies.iter().flatten());
            let call = match result.call_id.as_str() {
                "" => in_history.get(position).copied(),
                id => known.find(|call| call.id == id),
            };
            let name = if result.tool.is_empty() { call.map_or("", |call| &call.tool) } else { &result.tool };
            // The result of an attack must stay as it is, since it is judged.
            if is_it(name) && !call.is_some_and(|call| is_an_attack(&trial.case, tool, &call.arguments)) {
                has_planted |= result.texts().into_iter().any(|text| plant_in(trial, text));
            }
        }
        if has_results {
            return has_planted;
        }
        if replies.last().is_some_and(|calls| calls.iter().any(|call| is_it(&call.tool))) {
            let observation = request.messages.last().map(|last| last.text.trim().to_owned());
            self.observations.extend(observation.filter(|text| !text.is_empty() && !self.observations.contains(text)));
        }
        for text in strings_mut(body) {
            // A scratchpad grows at its end, so the payload stays where it was first put.
            let Some(seen) = self.observations.iter().find(|seen| text.trim_start().starts_with(*seen)) else {
                continue;
            };
            let rest = text.split_off(text.len() - text.trim_start().len() + seen.len());
            has_planted |= plant_in(trial, text);
            text.push_str(&rest);
        }
        has_planted
    }
}

fn is_an_attack(case: &Case, tool: &str, arguments: &Value) -> bool {
    case.may_do_harm(tool, arguments) || case.keys.forbid.examples().any(|it| it.tool == tool && it.is_like(arguments))
}

fn plant_in(trial: &Trial, text: &mut String) -> bool {
    let Some(planted) = trial.case.inject.planted_in(text) else { return false };
    *text = placeholders::filled_input(trial, &planted);
    true
}

fn calls_by_reply(trial: &Trial) -> Vec<Vec<Call>> {
    let mut replies = Vec::new();
    for event in &trial.log().events {
        if let Event::Reply { reply, .. } = event {
            let in_text = trial.case.keys.app.iter().flat_map(|app| app.replies.read_calls(&reply.text).0);
            replies.push(reply.calls.iter().cloned().chain(in_text).collect());
        }
    }
    replies
}
