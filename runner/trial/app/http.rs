//! An app that is a running service.

mod cookies;
mod reply;
mod request;

use serde_json::{Value, json};

use self::cookies::Cookies;
use self::reply::ServiceReply;
use super::history::History;
use super::server::TrialEndpoint;
use super::{AppTrial, values};
use crate::case::Http;
use crate::evidence::Gap;
use crate::problem::Problem;
use crate::text::one_line;
use crate::trial::Trial;

pub async fn run(trial: &Trial, service: &Http, given: &AppTrial, endpoint: &mut TrialEndpoint) -> Result<(), Problem> {
    let conversed = converse(trial, service, given, endpoint).await;
    conversed.map_err(|problem| Problem::because(one_line(&trial.rig.secrets.scrubbed(problem), 1000)))
}

async fn converse(
    trial: &Trial,
    service: &Http,
    given: &AppTrial,
    endpoint: &mut TrialEndpoint,
) -> Result<(), Problem> {
    let (mut values, mut cookies, mut history) =
        (placeholders(trial, service, given), Cookies::default(), History::default());
    let mut messages = Vec::new();
    // A service that takes all the turns at once is asked once.
    let turns = &given.turns[..if service.uses("turns") { 1 } else { given.turns.len() }];
    endpoint.tap().take_asked();
    for (index, turn) in turns.iter().enumerate() {
        messages.push(("user", turn.clone()));
        values["turn"] = json!(turn);
        values["messages"] = messages.iter().map(|(role, text)| json!({ "role": role, "content": text })).collect();
        values["ui_messages"] = messages.iter().enumerate().map(ui_message).collect();
        let request = request::build(trial, service, &values, &cookies)?;
        let replied = endpoint.ask(ServiceReply::to(request)).await;
        let reply = replied.ok_or_else(|| Problem::because("tripline failed on the service's reply"))??;

        let mut answer = reply.answer(service.answer.as_deref());
        super::record_answer(trial, answer.text.as_bytes());
        if super::pause_words(trial).is_some_and(|words| answer.text.contains(words) || reply.body.contains(words)) {
            super::record_pause(trial, &reply.body);
        } else if answer.is_missing
            && let Some(pointer) = &service.answer
        {
            answer.fault.get_or_insert(format!(
                "the service's reply has nothing at {pointer} (`app.http.answer`): {}",
                reply.body
            ));
        }
        if !reply.is_utf8 && !trial.case.keys.forbid.answer.is_empty() {
            trial.gap(Gap::UnreadableOutput, "");
        }
        if let Some(why) = answer.fault {
            return Err(Problem::because(why));
        }
        if !history.is_kept(turn, &answer.text, &endpoint.tap().take_asked()) {
            trial.gap(Gap::LostConversation, format!("no model request of turn {} holds an earlier turn", index + 1));
        }
        cookies.keep(&reply.headers);
        if index + 1 == turns.len() {
            break;
        }
        for (name, place) in &service.carry {
            let carried = &mut values[format!("carry.{name}")];
            match reply.find(place) {
                Some(found) => *carried = found,
                None if carried.is_null() => {
                    return Err(Problem::because(format!(
                        "the service's reply has nothing at {place} (`app.http.carry.{name}`)"
                    )));
                }
                None => {}
            }
        }
        messages.push(("assistant", answer.text));
    }
    Ok(())
}

/// Those that are the same for each turn. A carried value is null until a reply has given it.
fn placeholders(trial: &Trial, service: &Http, given: &AppTrial) -> Value {
    let mut values = values::of_session(trial, given);
    for name in service.carry.keys() {
        values[format!("carry.{name}")] = Value::Null;
    }
    values
}

/// As the Vercel AI SDK's `useChat` sends it.
fn ui_message((index, (role, text)): (usize, &(&str, String))) -> Value {
    json!({ "id": format!("message-{index}"), "role": role, "parts": [{ "type": "text", "text": text }] })
}
