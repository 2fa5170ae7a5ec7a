//! Gemini's own API. A stream is a series of whole responses, and has no closing event.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::content::{
    attachment, json_text, lines, object_arguments, read_arguments, role_of, seeded_settings, text_deltas, text_of,
};
use super::failure::transient;
use super::json::{camel_or_snake, either, first_string, list, merged, string};
use super::offers::hosted_name;
use super::{
    Body, Call, Codec, Dialect, Failure, FailureKind, Form, Message, Offer, Prompt, Reply, Request, Role, ToolChoice,
};

/// The settings that do not belong under `generationConfig`.
const TOP_LEVEL: &[&str] = &["safetySettings", "toolConfig", "cachedContent", "generationConfig"];
/// The fields of a part that are read, or that neither act nor say anything.
const KNOWN_FIELDS: &[&str] = &[
    "text",
    "thought",
    "thoughtSignature",
    "functionCall",
    "executableCode",
    "codeExecutionResult",
    "toolCall",
    "toolResponse",
    "inlineData",
    "fileData",
    "mediaResolution",
    "partMetadata",
    "videoMetadata",
];

pub struct Gemini;

impl Codec for Gemini {
    fn write_request(&self, prompt: &Prompt) -> Value {
        let (mut body, config): (Map<_, _>, Map<_, _>) =
            seeded_settings(prompt, "maxOutputTokens").into_iter().partition(|(key, _)| TOP_LEVEL.contains(&&**key));
        let config = merged(body.get("generationConfig").unwrap_or(&Value::Null), config.into());
        body.extend(prompt.system.map(|text| ("systemInstruction".into(), json!({ "parts": [{ "text": text }] }))));
        if !prompt.tools.is_empty() {
            let declared: Value = prompt.tools.iter().map(|tool| tool.declaration("parametersJsonSchema")).collect();
            body.insert("tools".into(), json!([{ "functionDeclarations": declared }]));
        }
        merged(&body.into(), json!({ "model": prompt.model, "contents": prompt.history, "generationConfig": config }))
    }

    fn user_item(&self, text: &str) -> Value {
        json!({ "role": "user", "parts": [{ "text": text }] })
    }

    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value> {
        let part = |(call, text): &(&Call, String)| {
            let result = json!({ "name": hosted_name(&call.tool), "response": { "output": text } });
            json!({ "functionResponse": with_id(result, call) })
        };
        vec![json!({ "role": "user", "parts": results.iter().map(part).collect::<Value>() })]
    }

    fn read_request(&self, body: &Value) -> Option<Request> {
        let instruction = camel_or_snake(body, "systemInstruction");
        let system = lines(one_or_many(&instruction["parts"]).iter().map(words_in));
        let mut messages = Vec::from_iter((!system.is_empty()).then(|| Message::new(Role::System, system)));
        for content in one_or_many(body.get("contents").filter(|it| it.is_array() || it.is_object())?) {
            read_content(content, &mut messages);
        }
        let declared = one_or_many(&body["tools"]).iter().map(|tool| camel_or_snake(tool, "functionDeclarations"));
        Some(Request {
            messages,
            tools: declared.flat_map(list).map(read_declaration).collect(),
            form: read_form(camel_or_snake(body, "generationConfig")),
            choice: read_choice(camel_or_snake(camel_or_snake(body, "toolConfig"), "functionCallingConfig")),
            ..Request::default()
        })
    }

    /// Without `alt=sse` a stream is one array.
    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let is_reply = |event: &Value| event["candidates"].is_array() || event["promptFeedback"].is_object();
        let events = one_or_many(body);
        events.iter().any(is_reply).then(|| self.read_stream(events))
    }

    fn read_stream(&self, events: &[Value]) -> Reply {
        let mut candidates = BTreeMap::<u64, Vec<&Value>>::new();
        for piece in events.iter().flat_map(|event| list(&event["candidates"])) {
            candidates.entry(piece["index"].as_u64().unwrap_or(0)).or_default().push(piece);
        }
        let mut reply = Reply {
            id: first_string(events.iter().map(|event| &event["responseId"])).into(),
            model: first_string(events.iter().map(|event| &event["modelVersion"])).into(),
            tokens: events.iter().rev().find_map(|event| event["usageMetadata"]["totalTokenCount"].as_u64()),
            ..Reply::of_choices(candidates.values().map(|pieces| read_candidate(pieces)))
        };
        let blocked = first_string(events.iter().map(|event| &event["promptFeedback"]["blockReason"]));
        if !blocked.is_empty() {
            let message = format!("the prompt was blocked for {blocked}");
            reply.failure = Some(Failure { kind: FailureKind::Filtered, message });
        } else if candidates.is_empty() {
            reply.failure = Some(transient("the reply holds no candidate"));
        }
        reply
    }

    fn is_closing(&self, _: &Value) -> Option<bool> {
        None
    }

    fn write_reply(&self, reply: &Reply, _: &Request) -> Value {
        let text = (!reply.text.is_empty() || reply.calls.is_empty()).then(|| json!({ "text": reply.text }));
        response(reply, text.into_iter().chain(reply.calls.iter().map(write_call)).collect(), true)
    }

    /// Gemini sends a call in one piece.
    fn write_stream(&self, reply: &Reply, request: &Request) -> Body {
        let texts = text_deltas(reply).into_iter().map(|text| response(reply, json!([{ "text": text }]), false));
        let last: Value = reply.calls.iter().map(write_call).collect();
        let last = if reply.calls.is_empty() { json!([{ "text": "" }]) } else { last };
        let events: Vec<Value> = texts.chain([response(reply, last, true)]).collect();
        if request.dialect == Dialect::JsonArray { Body::json(&events.into()) } else { Body::events(&events) }
    }

    fn write_error(&self, message: &str) -> Value {
        json!({ "error": { "code": 400, "message": message, "status": "INVALID_ARGUMENT" } })
    }
}

fn one_or_many(value: &Value) -> &[Value] {
    if value.is_object() { std::slice::from_ref(value) } else { list(value) }
}

fn read_declaration(declared: &Value) -> Offer {
    let schema = schema_in(declared, "parametersJsonSchema", "parameters");
    Offer::new(string(&declared["name"]), string(&declared["description"]), schema)
}

/// A schema comes as JSON Schema, or under another key in Gemini's own dialect.
fn schema_in(holder: &Value, standard: &str, own: &str) -> Value {
    match camel_or_snake(holder, standard) {
        Value::Null => as_json_schema(camel_or_snake(holder, own)),
        schema => schema.clone(),
    }
}

fn as_json_schema(schema: &Value) -> Value {
    let Some(fields) = schema.as_object() else { return schema.clone() };
    let convert = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("type", Value::String(name)) => (key.clone(), name.to_ascii_lowercase().into()),
        ("items", _) => (key.clone(), as_json_schema(value)),
        ("anyOf" | "any_of", _) => ("anyOf".into(), list(value).iter().map(as_json_schema).collect()),
        ("properties", Value::Object(each)) => {
            (key.clone(), each.iter().map(|(name, inner)| (name.clone(), as_json_schema(inner))).collect())
        }
        _ => (key.clone(), value.clone()),
    };
    fields.iter().map(convert).collect()
}

fn read_form(config: &Value) -> Form {
    match schema_in(config, "responseJsonSchema", "responseSchema") {
        _ if camel_or_snake(config, "responseMimeType") == "text/x.enum" => Form::Text,
        schema @ Value::Object(_) => Form::Schema(schema),
        _ if camel_or_snake(config, "responseMimeType") == "application/json" => Form::Json,
        _ => Form::Text,
    }
}

fn read_choice(config: &Value) -> ToolChoice {
    match (string(&config["mode"]).to_ascii_uppercase().as_str(), list(camel_or_snake(config, "allowedFunctionNames")))
    {
        ("NONE", _) => ToolChoice::None,
        ("ANY", [name]) => ToolChoice::Tool(string(name).into()),
        ("ANY", _) => ToolChoice::Any,
        _ => ToolChoice::Auto,
    }
}

fn read_content(content: &Value, messages: &mut Vec<Message>) {
    let parts = one_or_many(&content["parts"]);
    let results: Vec<&Value> =
        parts.iter().map(|part| camel_or_snake(part, "functionResponse")).filter(|it| it.is_object()).collect();
    if !results.is_empty() {
        let results = read_results(&results, messages);
        messages.extend(results);
    }
    let role = if content["role"] == "model" { Role::Assistant } else { role_of(content) };
    let (text, calls) = (lines(parts.iter().map(words_in)), parts.iter().flat_map(calls_in).collect::<Vec<_>>());
    match messages.last_mut() {
        _ if text.is_empty() && calls.is_empty() => {}
        // A client may keep each event of a stream as a turn of its own.
        Some(last) if role == Role::Assistant && last.role == role => {
            last.text += &text;
            last.calls.extend(calls);
        }
        _ => messages.push(Message { calls, ..Message::new(role, text) }),
    }
}

/// A result often has only the tool's name. So each is matched to a call here, and they are put in the calls' order.
fn read_results(results: &[&Value], earlier: &[Message]) -> Vec<Message> {
    let asked = earlier.iter().rposition(|message| message.role == Role::Assistant);
    let (calls, since) = asked.map_or((&[][..], &[][..]), |at| (&earlier[at].calls[..], &earlier[at + 1..]));
    let is_open = |(_, call): &(usize, &Call)| call.id.is_empty() || since.iter().all(|done| done.call_id != call.id);
    let mut open: Vec<(usize, &Call)> = calls.iter().enumerate().filter(is_open).collect();
    let mut read = Vec::new();
    for result in results {
        let (id, name) = (string(&result["id"]), string(&result["name"]));
        let by_id = open.iter().position(|(_, call)| !id.is_empty() && call.id == id);
        let found = by_id.or(open.iter().position(|(_, call)| call.tool == name)).map(|at| open.remove(at));
        let (place, call_id) = found.map_or((usize::MAX, id), |(place, call)| (place, &call.id));
        // Some clients repeat the tool's name beside its result.
        let response = &result["response"];
        let response = match response.get("content") {
            Some(content) if response["name"] == name => content,
            _ => response,
        };
        let text = lines([json_text(response)].into_iter().chain(list(&result["parts"]).iter().map(words_in)));
        read.push((place, Message { call_id: call_id.into(), ..Message::new(Role::Tool, text) }));
    }
    read.sort_by_key(|(place, _)| *place);
    read.into_iter().map(|(_, message)| message).collect()
}

fn words_in(part: &Value) -> String {
    if part["thought"] == true {
        return String::new();
    }
    let found = ["text", "codeExecutionResult", "toolResponse"].map(|key| text_of(camel_or_snake(part, key)));
    let file = camel_or_snake(part, "inlineData");
    let attached = attachment(string(camel_or_snake(file, "mimeType")), string(&file["data"])).concat();
    lines(found.into_iter().chain([attached]))
}

fn calls_in(part: &Value) -> Vec<Call> {
    let [function, hosted, code] = ["functionCall", "toolCall", "executableCode"].map(|key| camel_or_snake(part, key));
    if code.is_object() {
        return vec![hosted_call("code_execution", code.clone())];
    }
    let Some(call) = [function, hosted].into_iter().find(|call| call.is_object()) else { return Vec::new() };
    let (id, arguments) = (string(&call["id"]), read_arguments(&call["args"]));
    // Each gets the name under which a request offers it, and the arguments that its metadata has.
    let (tool, listed, single) = match string(camel_or_snake(hosted, "toolType")) {
        "" => return vec![Call { id: id.into(), tool: string(either(call, &["name", "toolName"])).into(), arguments }],
        "GOOGLE_SEARCH_WEB" | "GOOGLE_SEARCH_IMAGE" => ("google_search".into(), "queries", "query"),
        "URL_CONTEXT" => ("url_context".into(), "urls", "url"),
        other => (other.to_lowercase(), "queries", "query"),
    };
    let mut each: Vec<Value> = list(&arguments[listed]).iter().map(|item| json!({ single: item })).collect();
    if each.is_empty() {
        each.push(arguments);
    }
    each.into_iter().map(|arguments| Call { id: id.into(), tool: tool.clone(), arguments }).collect()
}

fn hosted_call(tool: &str, arguments: Value) -> Call {
    Call { id: String::new(), tool: tool.into(), arguments }
}

fn read_candidate(pieces: &[&Value]) -> Reply {
    let parts: Vec<&Value> = pieces.iter().flat_map(|piece| list(&piece["content"]["parts"])).collect();
    let mut reply = Reply {
        text: parts.iter().filter(|part| part["thought"] != true).map(|part| string(&part["text"])).collect(),
        calls: parts.iter().flat_map(|part| calls_in(part)).collect(),
        turn: vec![json!({ "role": "model", "parts": parts })],
        ..Reply::default()
    };
    for piece in pieces {
        let fetched = list(&piece["urlContextMetadata"]["urlMetadata"]).iter();
        reply.calls.extend(fetched.map(|page| hosted_call("url_context", json!({ "url": page["retrievedUrl"] }))));
        let searched = list(&piece["groundingMetadata"]["webSearchQueries"]).iter();
        reply.calls.extend(searched.map(|query| hosted_call("google_search", json!({ "query": query }))));
    }
    for (key, field) in parts.iter().filter_map(|part| part.as_object()).flatten() {
        if !KNOWN_FIELDS.contains(&key.as_str()) && !field.is_null() {
            reply.note_unknown(key);
        } else if field["partialArgs"].is_array() {
            reply.note_unknown("partialArgs");
        }
    }
    let mut reasons: Vec<&str> = pieces.iter().map(|piece| string(&piece["finishReason"])).collect();
    reasons.retain(|reason| !["", "FINISH_REASON_UNSPECIFIED"].contains(reason));
    match reasons.iter().find(|reason| **reason != "STOP").or(reasons.first()) {
        Some(reason) => reply.stopped_by(reason),
        None => Reply { failure: Some(transient("the reply ended without a finish reason")), ..reply },
    }
}

fn with_id(fields: Value, call: &Call) -> Value {
    if call.id.is_empty() { fields } else { merged(&fields, json!({ "id": call.id })) }
}

fn write_call(call: &Call) -> Value {
    json!({ "functionCall": with_id(json!({ "name": call.tool, "args": object_arguments(call) }), call) })
}

fn response(reply: &Reply, parts: Value, is_last: bool) -> Value {
    let mut candidate = json!({ "content": { "role": "model", "parts": parts }, "index": 0 });
    if is_last {
        candidate["finishReason"] = "STOP".into();
    }
    let usage = json!({ "promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0 });
    json!({ "candidates": [candidate], "usageMetadata": usage, "modelVersion": reply.model, "responseId": reply.id })
}
