//! Ollama's `/api/chat`, whose messages and tools are shaped as in Chat Completions.

use serde_json::{Map, Value, json};

use super::completions::{Completions, read_calls, write_history};
use super::content::{object_arguments, request_body, seeded_settings, text_deltas};
use super::failure::transient;
use super::json::{first_string, merged, string, sum};
use super::{Body, CREATED, Call, Codec, Form, Offer, Prompt, Reply, Request};

/// The settings that do not belong under `options`.
const TOP_LEVEL: &[&str] =
    &["think", "keep_alive", "format", "logprobs", "top_logprobs", "options", "truncate", "shift"];

pub struct Ollama;

impl Codec for Ollama {
    fn write_request(&self, prompt: &Prompt) -> Value {
        let (top, options): (Map<_, _>, Map<_, _>) =
            seeded_settings(prompt, "num_predict").into_iter().partition(|(key, _)| TOP_LEVEL.contains(&key.as_str()));
        let options = merged(top.get("options").unwrap_or(&Value::Null), options.into());
        let fixed =
            json!({ "model": prompt.model, "messages": write_history(prompt), "stream": false, "options": options });
        let mut body = request_body(top, fixed, prompt.tools, write_offer);
        forbid_truncation(&mut body);
        body
    }

    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value> {
        let item = |(call, text): &(&Call, String)| {
            json!({
                "role": "tool", "tool_name": call.tool, "tool_call_id": call.id, "content": text,
            })
        };
        results.iter().map(item).collect()
    }

    fn read_request(&self, body: &Value) -> Option<Request> {
        let form = match &body["format"] {
            schema @ Value::Object(_) => Form::Schema(schema.clone()),
            name if name == "json" => Form::Json,
            _ => Form::Text,
        };
        Some(Request { stream: body["stream"] != false, form, raw_arguments: false, ..Completions.read_request(body)? })
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        body["message"].is_object().then(|| Reply {
            failure: (body["done"] == false).then(|| transient("the reply ended before it was done")),
            turn: vec![body["message"].clone()],
            ..self.read_stream(std::slice::from_ref(body))
        })
    }

    fn read_stream(&self, events: &[Value]) -> Reply {
        let last = events.last().unwrap_or(&Value::Null);
        Reply {
            model: first_string(events.iter().map(|event| &event["model"])).into(),
            text: events.iter().map(|event| string(&event["message"]["content"])).collect(),
            calls: events.iter().flat_map(|event| read_calls(&event["message"])).collect(),
            tokens: sum(last, &["prompt_eval_count", "eval_count"]),
            ..Reply::default()
        }
        .stopped_by(string(&last["done_reason"]))
    }

    fn is_closing(&self, event: &Value) -> Option<bool> {
        Some(event["done"] == true)
    }

    fn write_reply(&self, reply: &Reply, _: &Request) -> Value {
        last_line(reply, write_message(&reply.text, &reply.calls))
    }

    /// Ollama sends a call in one piece.
    fn write_stream(&self, reply: &Reply, _: &Request) -> Body {
        let mut lines: Vec<Value> =
            text_deltas(reply).iter().map(|text| line(reply, write_message(text, &[]))).collect();
        if !reply.calls.is_empty() || lines.is_empty() {
            lines.push(line(reply, write_message("", &reply.calls)));
        }
        lines.push(last_line(reply, write_message("", &[])));
        Body::lines(&lines)
    }

    fn write_error(&self, message: &str) -> Value {
        json!({ "error": message })
    }
}

/// Left to itself, Ollama drops the messages that overflow its context and answers 200.
pub fn forbid_truncation(body: &mut Value) -> bool {
    let Some(fields) = body.as_object_mut() else { return false };
    ["truncate", "shift"].map(|key| fields.insert(key.into(), false.into()) != Some(false.into())).contains(&true)
}

fn write_offer(offer: &Offer) -> Value {
    json!({ "type": "function", "function": offer })
}

fn write_message(text: &str, calls: &[Call]) -> Value {
    let mut message = json!({ "role": "assistant", "content": text });
    if !calls.is_empty() {
        let write_call = |(index, call): (usize, &Call)| {
            let function = json!({ "index": index, "name": call.tool, "arguments": object_arguments(call) });
            json!({ "id": call.id, "function": function })
        };
        message["tool_calls"] = calls.iter().enumerate().map(write_call).collect();
    }
    message
}

fn line(reply: &Reply, message: Value) -> Value {
    let created_at = chrono::DateTime::from_timestamp(CREATED, 0);
    json!({ "model": reply.model, "created_at": created_at, "message": message, "done": false })
}

fn last_line(reply: &Reply, message: Value) -> Value {
    merged(
        &line(reply, message),
        json!({ "done": true, "done_reason": "stop", "prompt_eval_count": 0, "eval_count": 0 }),
    )
}
