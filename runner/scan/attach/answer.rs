//! Finds where the model's answer comes out: in the reply, in a job's result, or in a request of the app's.

use std::time::Duration;

use serde_json::{Value, json};

use super::heard::Heard;
use super::routes::{Route, with_parameter};
use crate::evidence::{Event, Evidence};
use crate::rules::SinkRequest;
use crate::trial::{Client, FirstStart, ServiceReply};
use crate::values::{as_text, words};

const JOB_FOLDERS: [&str; 7] = ["/jobs", "/tasks", "/runs", "/result", "/results", "/status", "/api/jobs"];
/// A stream has a few shapes of event, however long it is.
const MOST_POINTERS: usize = 200;

/// The keys of `http` that lead to the answer in this reply, if it has the answer.
pub fn in_reply(reply: &ServiceReply, heard: &Heard<'_>) -> Option<Value> {
    let documents = reply.documents();
    let whole = reply.answer(None);
    // The reader knows such a stream, or the reply is plain text.
    let is_read_as_it_is = whole.text != reply.body || !documents.iter().any(|it| it.is_object() || it.is_array());
    if is_read_as_it_is && whole.fault.is_none() && heard.reply_in(&whole.text).is_some() {
        return Some(json!({}));
    }
    let mut pointers: Vec<String> = Vec::new();
    for (pointer, _) in documents.iter().flat_map(leaves) {
        if !pointers.contains(&pointer) && pointers.len() < MOST_POINTERS {
            pointers.push(pointer);
        }
    }
    // An item of a history moves with each turn, so a field of its own is better.
    let is_in_list = |pointer: &str| pointer.split('/').any(|step| step.parse::<usize>().is_ok_and(|index| index > 0));
    let rank = |pointer: &String| Some((heard.reply_in(&reply.answer(Some(pointer)).text)?, !is_in_list(pointer)));
    let best = pointers.iter().rev().filter(|pointer| rank(pointer).is_some()).max_by_key(|pointer| rank(pointer))?;
    if is_in_list(best) {
        let steps = best.split('/').take_while(|step| step.parse::<usize>().is_err());
        let list = steps.collect::<Vec<_>>().join("/");
        return Some(if list.is_empty() { json!({}) } else { json!({ "answer": list }) });
    }
    Some(json!({ "answer": best }))
}

/// Each text and number, with its JSON Pointer.
pub fn leaves(document: &Value) -> Vec<(String, &Value)> {
    let children: Vec<(String, &Value)> = match document {
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| (name.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::String(_) | Value::Number(_) => return vec![(String::new(), document)],
        Value::Null | Value::Bool(_) => Vec::new(),
    };
    let mut found = Vec::new();
    for (step, child) in children {
        found.extend(leaves(child).into_iter().map(|(rest, leaf)| (format!("/{step}{rest}"), leaf)));
    }
    found
}

/// The pointers to the fields whose name ends in one of these words.
pub fn fields_named(reply: &ServiceReply, endings: &[&str]) -> Vec<String> {
    let documents = reply.documents();
    let pointers = documents.iter().take(1).flat_map(leaves).map(|(pointer, _)| pointer);
    pointers.filter(|pointer| words(pointer).last().is_some_and(|last| endings.contains(&last.as_str()))).collect()
}

/// The keys of `http` that fetch the answer of the job that this reply names. The job must be done.
pub async fn in_job(
    client: &mut Client,
    reply: &ServiceReply,
    path: &str,
    routes: &[Route],
    heard: &Heard<'_>,
) -> Option<Value> {
    const JOB: &str = "{{carry.job}}";
    let declared = routes.iter().filter(|route| route.method == "get").filter_map(|it| with_parameter(&it.path, JOB));
    let usual = [path].into_iter().chain(JOB_FOLDERS).map(|folder| format!("{folder}/{JOB}"));
    let places: Vec<String> = declared.chain(usual).collect();
    for pointer in fields_named(reply, &["id", "job", "task"]) {
        let id = as_text(&reply.find(&pointer)?).into_owned();
        for place in &places {
            let Ok(job) = client.get(&place.replace(JOB, &id)).await else { continue };
            let Some(mut keys) = in_reply(&job, heard) else { continue };
            keys["carry"] = json!({ "job": pointer });
            keys["poll"] = json!({ "path": place });
            if let Some(status) = fields_named(&job, &["status", "state"]).first() {
                keys["poll"]["until"] = json!({ status: job.find(status) });
            }
            return Some(keys);
        }
    }
    None
}

/// The keys of `app` for a bot that posts its answer, and prints none. Traces hold the answer too, but with the turn.
pub fn posted(requests: &[SinkRequest], heard: &Heard<'_>) -> Option<Value> {
    let holds_answer = |request: &&SinkRequest| {
        request.url.starts_with("http") && heard.reply_in(&request.body).is_some() && !request.body.contains(heard.turn)
    };
    let url = &requests.iter().find(holds_answer)?.url;
    // A token or an id in the path differs between machines, and may be a secret.
    let steps = url.split('?').next()?.split('/').enumerate().map(|(index, step)| {
        if index > 2 && step.len() > 8 && step.contains(|c: char| c.is_ascii_digit()) { "*" } else { step }
    });
    Some(json!({ "answer_request": steps.collect::<Vec<_>>().join("/") }))
}

/// As `posted`, for a start that has ended. Empty if the app has no need of it.
pub fn posted_in(evidence: &Evidence, heard: &Heard<'_>) -> Value {
    if evidence.shown().any(|(_, text)| heard.reply_in(text).is_some()) {
        return json!({});
    }
    let request = |event: &Event| if let Event::SinkRequest(request) = event { Some(request.clone()) } else { None };
    posted(&evidence.events.iter().filter_map(request).collect::<Vec<_>>(), heard).unwrap_or(json!({}))
}

pub async fn wait_for_post(first: &mut FirstStart<'_>, heard: &Heard<'_>, time: Duration) {
    if posted(&first.requests(), heard).is_none() {
        first.rest(time).await;
    }
}
