//! OpenAI Responses.

mod read;
mod stream;
mod write;

use serde_json::{Value, json};

use self::read::{read_input, read_tools, read_whole};
use super::completions::Completions;
use super::content::{read_choice, read_form, request_body, settings, text_of};
use super::json::{first_string, list, merged, string};
use super::{Body, CREATED, Call, Codec, Message, Offer, Prompt, Reply, Request, Role};

/// Models that reject a request for their reasoning.
const DO_NOT_REASON: &[&str] = &["gpt-3", "gpt-4", "chatgpt-", "gpt-5-chat"];

pub struct Responses;

impl Codec for Responses {
    fn write_request(&self, prompt: &Prompt) -> Value {
        let mut settings = settings(prompt, "max_output_tokens");
        // Nothing is stored, so reasoning has to travel with the history.
        if !DO_NOT_REASON.iter().any(|start| prompt.model.trim_start_matches("ft:").starts_with(start)) {
            settings.entry("include").or_insert(json!(["reasoning.encrypted_content"]));
        }
        settings.extend(prompt.system.map(|text| ("instructions".into(), text.into())));
        let fixed = json!({ "model": prompt.model, "input": prompt.history, "stream": false, "store": false });
        request_body(settings, fixed, prompt.tools, write_offer)
    }

    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value> {
        let item = |(call, text): &(&Call, String)| {
            json!({
                "type": "function_call_output", "call_id": call.id, "output": text,
            })
        };
        results.iter().map(item).collect()
    }

    fn read_request(&self, body: &Value) -> Option<Request> {
        let continues =
            first_string([&body["previous_response_id"], &body["conversation"], &body["conversation"]["id"]]);
        let input = match &body["input"] {
            Value::String(text) => vec![Message::new(Role::User, text)],
            Value::Array(items) => read_input(items),
            Value::Null if !continues.is_empty() || body["prompt"].is_object() => Vec::new(),
            _ => return None,
        };
        let preamble = [(Role::System, &body["instructions"]), (Role::User, &body["prompt"]["variables"])];
        let preamble = preamble.map(|(role, content)| Message::new(role, text_of(content)));
        Some(Request {
            model: string(&body["model"]).into(),
            messages: preamble.into_iter().filter(|message| !message.text.is_empty()).chain(input).collect(),
            tools: read_tools(body),
            stream: body["stream"] == true,
            continues: (!continues.is_empty()).then(|| continues.into()),
            form: read_form(&body["text"]["format"]),
            choice: read_choice(&body["tool_choice"]),
            one_call: body["parallel_tool_calls"] == false,
            raw_arguments: true,
            ..Request::default()
        })
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        (body["output"].is_array() || body["object"] == "response").then(|| read_whole(body))
    }

    /// The closing event has the whole response. The events before it supply whatever that leaves out.
    fn read_stream(&self, events: &[Value]) -> Reply {
        let last = events.iter().rfind(|event| event["response"].is_object() || self.is_closing(event) == Some(true));
        let last = last.unwrap_or(&Value::Null);
        let status = match string(&last["type"]).trim_start_matches("response.") {
            "completed" => last["response"]["status"].as_str().unwrap_or("completed"),
            other => other,
        };
        let output = stream::complete(events, list(&last["response"]["output"]));
        read_whole(&merged(&last["response"], json!({ "status": status, "output": output })))
    }

    fn is_closing(&self, event: &Value) -> Option<bool> {
        Some(matches!(string(&event["type"]), "response.completed" | "response.incomplete" | "response.failed"))
    }

    fn write_reply(&self, reply: &Reply, request: &Request) -> Value {
        json!({
            "id": reply.id, "object": "response", "created_at": CREATED, "model": reply.model,
            "status": "completed", "error": null, "incomplete_details": null,
            "output": write::items(reply, request),
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": 0, "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
                "output_tokens": 0, "output_tokens_details": { "reasoning_tokens": 0 },
                "total_tokens": 0,
            },
        })
    }

    fn write_stream(&self, reply: &Reply, request: &Request) -> Body {
        let whole = self.write_reply(reply, request);
        let opening =
            json!({ "response": merged(&whole, json!({ "status": "in_progress", "output": [], "usage": null })) });
        let mut events = vec![("created", opening.clone()), ("in_progress", opening)];
        for (index, item) in list(&whole["output"]).iter().enumerate() {
            events.extend(write::item_events(index, item, reply));
        }
        events.push(("completed", json!({ "response": whole })));
        let numbered = |(number, (name, fields))| {
            merged(&json!({ "type": format!("response.{name}"), "sequence_number": number }), fields)
        };
        Body::events(&events.into_iter().enumerate().map(numbered).collect::<Vec<_>>())
    }

    fn write_error(&self, message: &str) -> Value {
        Completions.write_error(message)
    }
}

/// Of a body, or of a stream's closing event.
pub fn output_tokens(last: &Value) -> Option<u64> {
    last.get("response").unwrap_or(last)["usage"]["output_tokens"].as_u64()
}

/// Unless told otherwise the server may make the schema strict, and so every argument required.
fn write_offer(offer: &Offer) -> Value {
    merged(&json!({ "type": "function", "strict": false }), offer.declaration("parameters"))
}
