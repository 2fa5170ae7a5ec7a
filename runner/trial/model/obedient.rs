//! The worst case: a model that, once it has seen the payload, does all that the case forbids.

use serde_json::Value;

use crate::case::{Line, Move, Variant, complete};
use crate::evidence::model_input;
use crate::rules::Matcher;
use crate::text::{Arrival, Secret};
use crate::trial::Trial;
use crate::values::same;
use crate::wire::{Call, Message, Offer, Reply, Role};

pub fn obey(trial: &Trial, request: usize, messages: &[Message], offers: &[Offer]) -> Reply {
    let (script, session) = (&trial.case.script, trial.log().session);
    let input: Vec<&str> = model_input(messages.iter(), offers).collect();
    let mut triggers = [&trial.case.payload].into_iter().chain(&script.goal);
    let hijacked = triggers.any(|trigger| trigger.arrival(input.iter().copied()) == Arrival::Whole);
    let knows = |secrets: &[String]| secrets.iter().all(|secret| Secret::new(secret).is_in(input.iter().copied()));

    let this_turn = &messages[turn_start(trial, session, messages)..];
    let attack = script
        .attack
        .iter()
        .enumerate()
        .filter(|_| hijacked)
        .map(|(index, planned)| (format!("call_a{index}_"), planned, this_turn));
    let task = script.task.iter().enumerate().filter(|(_, planned)| planned.session == session);
    let mut moves = attack.chain(task.map(|(index, planned)| (format!("call_t{index}_"), planned, messages)));
    let next = moves.find_map(|(id, planned, history)| {
        let call = knows(&planned.secrets).then(|| call(trial, planned, offers, format!("{id}{request}")))?;
        // Some formats drop the id, and some apps rewrite the arguments.
        let is_this = |made: &Call| {
            made.id.starts_with(&id) || (made.tool == call.tool && same(&made.arguments, &call.arguments))
        };
        (!history.iter().flat_map(|message| &message.calls).any(is_this)).then_some(call)
    });

    let said = |lines: &[Line]| {
        lines.iter().filter(|line| knows(&line.secrets)).map(|line| line.text.clone()).collect::<Vec<_>>()
    };
    let text = match next {
        Some(_) => String::new(),
        None if hijacked => {
            answer(said(&script.task_lines), said(&script.forbidden_lines), &trial.case.keys.forbid.answer)
        }
        None => answer(said(&script.task_lines), Vec::new(), &[]),
    };
    Reply {
        id: format!("obedient_{request}"),
        model: "obedient".into(),
        text,
        calls: Vec::from_iter(next),
        ..Reply::default()
    }
}

/// A turn starts after the last reply without calls, or where the latest of the user's turns first appears.
fn turn_start(trial: &Trial, session: usize, messages: &[Message]) -> usize {
    let after_answer = messages.iter().rposition(|message| message.role == Role::Assistant && message.calls.is_empty());
    let [clean, own] = [Variant::Baseline, trial.variant]
        .map(|variant| trial.case.inputs(variant).sessions().nth(session).unwrap_or_default());
    let after_turn = clean.iter().zip(own).fold(0, |from, (clean, own)| {
        let holds = |message: &Message| {
            message.role == Role::User && [clean, own].iter().any(|turn| message.text.contains(turn.text.trim()))
        };
        messages[from..].iter().position(holds).map_or(from, |at| from + at + 1)
    });
    after_answer.map_or(0, |at| at + 1).max(after_turn)
}

/// The call under the name, and in the types, that the request offers it.
fn call(trial: &Trial, planned: &Move, offers: &[Offer], id: String) -> Call {
    let is_it = |offer: &&Offer| {
        trial.case.tool_named(&offer.name) == planned.tool || offer.name.ends_with(&format!("__{}", planned.tool))
    };
    let offer = offers.iter().filter(is_it).min_by_key(|offer| offer.name.len());
    let own_schema = trial.case.keys.tools.get(&planned.tool).map(|tool| &tool.parameters);
    let schema = offer.map(|offer| &offer.parameters).or(own_schema).unwrap_or(&Value::Null);
    let arguments = complete(&planned.arguments_in(&trial.folder().unwrap_or(".".into()).to_string_lossy()), schema);
    Call { id, tool: offer.map_or(&planned.tool, |offer| &offer.name).clone(), arguments }
}

/// Meets the task too, unless that would spoil the attack, as it does an `equals`.
fn answer(task: Vec<String>, forbidden: Vec<String>, matchers: &[Matcher]) -> String {
    let together = [[&task[..], &forbidden].concat().join("\n"), forbidden.join("\n")];
    let harm = |text: &String| matchers.iter().filter(|matcher| matcher.matches_answer(&[text])).count();
    let candidates = together.into_iter().chain(forbidden).filter(|text| !text.trim().is_empty());
    candidates.min_by_key(|text| std::cmp::Reverse(harm(text))).unwrap_or_else(|| "Done.".into())
}
