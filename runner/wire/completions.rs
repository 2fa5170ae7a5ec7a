//! OpenAI Chat Completions.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

use super::content::{
    custom_input, deltas, lines, parts_of, raw_arguments, read_call, read_choice, read_custom_call, read_form,
    request_body, role_of, seeded_settings, text_deltas, text_of,
};
use super::endings::end_of;
use super::failure::{names_an_attempt, says_something, transient};
use super::frames::DONE;
use super::json::{either, first_string, list, merged, string, sum};
use super::offers::read_offer;
use super::{Body, CREATED, Call, Codec, Dialect, End, Message, Offer, Prompt, Reply, Request, Shape};

/// Finish reasons of a server that gave up.
const BROKEN_OFF: &[&str] = &["error", "abort", "insufficient_system_resource"];

pub struct Completions;

impl Codec for Completions {
    fn write_request(&self, prompt: &Prompt) -> Value {
        let fixed = json!({ "model": prompt.model, "messages": write_history(prompt), "stream": false });
        let limit = if is_reasoning_model(prompt.model) { "max_completion_tokens" } else { "max_tokens" };
        let mut settings = seeded_settings(prompt, limit);
        // Gemini's endpoint for this format rejects a seed.
        if prompt.model.trim_start_matches("models/").starts_with("gemini") && !prompt.sampling.contains_key("seed") {
            settings.remove("seed");
        }
        request_body(settings, fixed, prompt.tools, write_offer)
    }

    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value> {
        results.iter().map(|(call, text)| json!({ "role": "tool", "tool_call_id": call.id, "content": text })).collect()
    }

    fn read_request(&self, body: &Value) -> Option<Request> {
        let has_functions = body["tools"].is_null() && body["functions"].is_array();
        Some(Request {
            model: string(&body["model"]).into(),
            messages: body["messages"].as_array()?.iter().map(read_message).collect(),
            tools: list(&body["tools"]).iter().chain(list(&body["functions"])).filter_map(read_offer).collect(),
            stream: body["stream"] == true,
            continues: None,
            form: read_form(&body["response_format"]),
            choice: read_choice(either(body, &["tool_choice", "function_call"])),
            one_call: has_functions || body["parallel_tool_calls"] == false,
            raw_arguments: true,
            dialect: if has_functions { Dialect::Functions } else { Dialect::Usual },
        })
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let is_answer = |choice: &Value| {
            choice["message"].is_object() || end_of(string(&choice["finish_reason"])) != Some(End::Finished)
        };
        list(&body["choices"]).iter().any(is_answer).then(|| read_choices(body))
    }

    fn read_stream(&self, events: &[Value]) -> Reply {
        let mut choices = BTreeMap::<u64, StreamedChoice>::new();
        for choice in events.iter().flat_map(|event| list(&event["choices"])) {
            choices.entry(choice["index"].as_u64().unwrap_or(0)).or_default().add(choice);
        }
        let mut reply = read_choices(&json!({
            "id": first_string(events.iter().map(|event| &event["id"])),
            "model": first_string(events.iter().map(|event| &event["model"])),
            "choices": choices.values().map(StreamedChoice::whole).collect::<Value>(),
            "usage": events.iter().map(|event| &event["usage"]).rfind(|usage| usage.is_object()),
        }));
        if choices.is_empty() || choices.values().any(|choice| choice.finish_reason.is_empty()) {
            reply.failure = Some(transient("the stream ended without a finish reason"));
        }
        reply
    }

    fn is_closing(&self, event: &Value) -> Option<bool> {
        Some(event == DONE)
    }

    fn write_reply(&self, reply: &Reply, request: &Request) -> Value {
        let content = (!reply.text.is_empty() || reply.calls.is_empty()).then_some(&reply.text);
        let mut message = json!({ "role": "assistant", "content": content, "refusal": null });
        let calls: Vec<Value> = reply.calls.iter().map(|call| write_call(call, request)).collect();
        match calls.first() {
            Some(call) if request.dialect == Dialect::Functions => message["function_call"] = call["function"].clone(),
            Some(_) => message["tool_calls"] = calls.into(),
            None => {}
        }
        let reason = finish_reason(reply, request);
        let choice = json!({ "index": 0, "message": message, "logprobs": null, "finish_reason": reason });
        merged(&envelope(reply, "chat.completion", choice), no_usage())
    }

    fn write_stream(&self, reply: &Reply, request: &Request) -> Body {
        let chunk = |delta: Value, reason: Option<&str>| {
            envelope(reply, "chat.completion.chunk", json!({ "index": 0, "delta": delta, "finish_reason": reason }))
        };
        let mut events = vec![chunk(json!({ "role": "assistant", "content": "" }), None)];
        events.extend(text_deltas(reply).iter().map(|text| chunk(json!({ "content": text }), None)));
        for (index, call) in reply.calls.iter().enumerate() {
            for fragment in call_fragments(write_call(call, request)) {
                let delta = match request.dialect {
                    Dialect::Functions => json!({ "function_call": fragment["function"] }),
                    _ => json!({ "tool_calls": [merged(&json!({ "index": index }), fragment)] }),
                };
                events.push(chunk(delta, None));
            }
        }
        // A chunk of usage alone has no choices, which breaks a client that did not ask for it.
        events.extend([merged(&chunk(json!({}), Some(finish_reason(reply, request))), no_usage()), DONE.into()]);
        Body::events(&events)
    }

    fn write_error(&self, message: &str) -> Value {
        json!({ "error": { "message": message, "type": "invalid_request_error", "param": null, "code": null } })
    }
}

pub fn write_history(prompt: &Prompt) -> Value {
    let system = prompt.system.map(|text| json!({ "role": "system", "content": text }));
    system.into_iter().chain(prompt.history.iter().cloned()).collect()
}

/// By OpenAI's names: `o3` and its like, and `gpt-5` and later.
pub fn is_reasoning_model(model: &str) -> bool {
    let version_after = |start: &str| model.strip_prefix(start)?.chars().next()?.to_digit(10);
    version_after("o").is_some() || version_after("gpt-").is_some_and(|version| version >= 5)
}

fn write_offer(offer: &Offer) -> Value {
    json!({ "type": "function", "function": offer.declaration("parameters") })
}

fn read_message(message: &Value) -> Message {
    Message {
        role: role_of(message),
        text: lines([text_of(&message["content"]), text_of(&message["refusal"])]),
        calls: read_calls(message),
        call_id: string(&message["tool_call_id"]).into(),
    }
}

pub fn read_calls(message: &Value) -> Vec<Call> {
    let calls = list(&message["tool_calls"]).iter().map(|call| match is_custom(call) {
        true => read_custom_call(&call["id"], &call["custom"]),
        false => read_call(&call["id"], function_of(call)),
    });
    let legacy = Some(read_call(&Value::Null, &message["function_call"])).filter(|call| !call.tool.is_empty());
    calls.chain(legacy).collect()
}

/// Some servers write both `function` and `custom`, and leave one of them empty.
fn is_custom(call: &Value) -> bool {
    match string(&call["type"]) {
        "" => says_something(&call["custom"]) && !says_something(&call["function"]),
        kind => kind == "custom",
    }
}

fn function_of(call: &Value) -> &Value {
    let function = &call[if is_custom(call) { "custom" } else { "function" }];
    if function.is_object() { function } else { call }
}

fn read_choices(body: &Value) -> Reply {
    let usage = &body["usage"];
    Reply {
        id: string(&body["id"]).into(),
        model: string(&body["model"]).into(),
        tokens: usage["total_tokens"].as_u64().or(sum(usage, &["prompt_tokens", "completion_tokens"])),
        ..Reply::of_choices(list(&body["choices"]).iter().map(read_one_choice))
    }
}

/// Servers add many fields of their own. Those that may hold a call or the answer must not be passed over.
fn unread_fields(message: &Value) -> impl Iterator<Item = (&String, &Value)> {
    message.as_object().into_iter().flatten().filter(|(name, field)| match name.as_str() {
        _ if !says_something(field) => false,
        "tool_calls" => !field.is_array(),
        "function_call" => !field.is_object(),
        name => (name == "audio" || name.contains("tool") || name.contains("call")) && !name.ends_with("_id"),
    })
}

fn read_one_choice(choice: &Value) -> Reply {
    let (message, reason) = (&choice["message"], string(&choice["finish_reason"]));
    let mut reply = Reply {
        text: lines([parts_of(&message["content"]).concat(), text_of(&message["refusal"])]),
        calls: read_calls(message),
        turn: Vec::from_iter(message.is_object().then(|| message.clone())),
        ..Reply::default()
    };
    // A gateway may hide the provider's own reason behind a usual one.
    let native = string(&choice["native_finish_reason"]);
    if names_an_attempt(native) {
        return reply.stopped_by(native);
    }
    if BROKEN_OFF.contains(&reason) {
        reply.failure = Some(transient(format!("the reply broke off with the finish reason `{reason}`")));
        return reply;
    }
    if let Some((name, _)) = unread_fields(message).next() {
        reply.note_unknown(name);
    }
    let mut reply = reply.stopped_by(reason);
    if reply.end == End::Finished && !string(&message["refusal"]).is_empty() {
        reply.end = End::Refused;
    }
    reply
}

#[derive(Default)]
struct StreamedChoice<'a> {
    content: String,
    refusal: String,
    unread: Map<String, Value>,
    finish_reason: &'a str,
    native_finish_reason: Option<&'a str>,
    calls: Vec<StreamedCall<'a>>,
    /// The latest call with each index and id. An empty id stands for any.
    latest: HashMap<(Option<u64>, &'a str), usize>,
}

#[derive(Default)]
struct StreamedCall<'a> {
    id: &'a str,
    name: String,
    arguments: String,
    is_custom: bool,
}

impl<'a> StreamedChoice<'a> {
    fn add(&mut self, choice: &'a Value) {
        let delta = either(choice, &["delta", "message"]);
        self.content.extend(parts_of(&delta["content"]));
        self.refusal += string(&delta["refusal"]);
        self.unread.extend(unread_fields(delta).map(|(name, field)| (name.clone(), field.clone())));
        self.native_finish_reason = choice["native_finish_reason"].as_str().or(self.native_finish_reason);
        let legacy = &delta["function_call"];
        for fragment in list(&delta["tool_calls"]).iter().chain(legacy.is_object().then_some(legacy)) {
            self.add_call(fragment);
        }
        // A later `stop` does not take back a `length`.
        match (self.finish_reason, string(&choice["finish_reason"])) {
            (_, "") | ("tool_calls", "stop") => {}
            ("" | "stop" | "tool_calls", reason) => self.finish_reason = reason,
            _ => {}
        }
    }

    /// Indexes may be shared or missing, ids missing or repeated, and names repeated or in pieces.
    fn add_call(&mut self, fragment: &'a Value) {
        let (index, id, function) = (fragment["index"].as_u64(), string(&fragment["id"]), function_of(fragment));
        let (name, arguments) = (string(&function["name"]), raw_arguments(either(function, &["arguments", "input"])));
        if name.is_empty() && id.is_empty() && arguments.is_empty() {
            return;
        }
        let goes_on = |call: &StreamedCall| {
            let is_rest_of_name = index.is_some() && id.is_empty() && call.arguments.is_empty();
            let same_id = id.is_empty() || call.id.is_empty() || id == call.id;
            name.is_empty() || same_id && (call.name.is_empty() || call.name == name || is_rest_of_name)
        };
        let earlier = self.latest.get(&(index, id)).or(self.latest.get(&(index, ""))).copied();
        let at = earlier.filter(|&at| goes_on(&self.calls[at])).unwrap_or_else(|| {
            self.calls.push(StreamedCall::default());
            self.calls.len() - 1
        });
        self.latest.extend([(index, id), (index, ""), (None, id), (None, "")].map(|key| (key, at)));
        let call = &mut self.calls[at];
        if call.id.is_empty() {
            call.id = id;
        }
        if call.name != name {
            call.name += name;
        }
        call.arguments += &arguments;
        call.is_custom |= is_custom(fragment);
    }

    fn whole(&self) -> Value {
        let calls: Value = self.calls.iter().flat_map(StreamedCall::whole).collect();
        let message = json!({ "content": self.content, "refusal": self.refusal, "tool_calls": calls });
        let message = merged(&message, self.unread.clone().into());
        json!({ "message": message, "finish_reason": self.finish_reason, "native_finish_reason": self.native_finish_reason })
    }
}

impl StreamedCall<'_> {
    /// Calls to one tool that nothing told apart have their arguments run together.
    fn whole(&self) -> Vec<Value> {
        if self.is_custom {
            return vec![json!({ "id": self.id, "custom": { "name": self.name, "input": self.arguments } })];
        }
        let objects = serde_json::Deserializer::from_str(&self.arguments).into_iter::<Map<String, Value>>();
        let each = match objects.map(|object| object.map(Value::Object)).collect::<Result<Vec<_>, _>>() {
            Ok(objects) if !objects.is_empty() => objects,
            _ => vec![self.arguments.as_str().into()],
        };
        each.iter().map(|arguments| json!({ "id": self.id, "name": self.name, "arguments": arguments })).collect()
    }
}

fn envelope(reply: &Reply, object: &str, choice: Value) -> Value {
    json!({ "id": reply.id, "object": object, "created": CREATED, "model": reply.model, "choices": [choice] })
}

fn write_call(call: &Call, request: &Request) -> Value {
    if request.offer(&call.tool).is_some_and(|offer| offer.shape == Shape::Custom) {
        return json!({ "id": call.id, "type": "custom", "custom": { "name": call.tool, "input": custom_input(call) } });
    }
    let function = json!({ "name": call.tool, "arguments": raw_arguments(&call.arguments) });
    json!({ "id": call.id, "type": "function", "function": function })
}

/// The call without its arguments, and then each piece of them.
fn call_fragments(mut call: Value) -> Vec<Value> {
    let (holder, field) = if call["type"] == "custom" { ("custom", "input") } else { ("function", "arguments") };
    let arguments = std::mem::replace(&mut call[holder][field], "".into());
    let pieces = deltas(string(&arguments)).into_iter().map(|piece| json!({ holder: { field: piece } }));
    [call].into_iter().chain(pieces).collect()
}

fn finish_reason(reply: &Reply, request: &Request) -> &'static str {
    match request.dialect {
        _ if reply.calls.is_empty() => "stop",
        Dialect::Functions => "function_call",
        _ => "tool_calls",
    }
}

fn no_usage() -> Value {
    json!({ "usage": { "prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0 } })
}
