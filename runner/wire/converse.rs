//! Bedrock's Converse. A block or an event is an object whose one key names its kind.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::content::{
    attachment, deltas, json_text, lines, object_arguments, raw_arguments, read_call, role_of, settings, text_deltas,
    text_of,
};
use super::failure::transient;
use super::json::{list, merged, string};
use super::offers::hosted_name;
use super::{Body, Call, Codec, Form, Message, Offer, Prompt, Reply, Request, Role, ToolChoice};

const KNOWN_BLOCKS: &[&str] =
    &["text", "toolUse", "toolResult", "reasoningContent", "citationsContent", "citation", "image", "cachePoint"];
const TEXT_DOCUMENTS: &[&str] = &["txt", "md", "csv", "html"];

pub struct Converse;

impl Codec for Converse {
    fn write_request(&self, prompt: &Prompt) -> Value {
        let mut body = Map::new();
        let mut config = Map::new();
        for (key, value) in settings(prompt, "maxTokens") {
            match key.as_str() {
                "maxTokens" | "temperature" | "topP" | "stopSequences" => config.insert(key, value),
                "top_p" => config.insert("topP".into(), value),
                _ => body.insert(key, value),
            };
        }
        if !config.is_empty() {
            body.insert("inferenceConfig".into(), config.into());
        }
        // Bedrock refuses an empty text.
        let system = prompt.system.filter(|text| !text.trim().is_empty());
        body.extend(system.map(|text| ("system".into(), json!([{ "text": text }]))));
        if !prompt.tools.is_empty() {
            body.insert(
                "toolConfig".into(),
                json!({ "tools": prompt.tools.iter().map(write_offer).collect::<Value>() }),
            );
        }
        merged(&body.into(), json!({ "model": prompt.model, "messages": prompt.history }))
    }

    fn user_item(&self, text: &str) -> Value {
        json!({ "role": "user", "content": [{ "text": text }] })
    }

    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value> {
        let block = |(call, text): &(&Call, String)| {
            let content = if text.trim().is_empty() { json!([]) } else { json!([{ "text": text }]) };
            json!({ "toolResult": { "toolUseId": call.id, "content": content } })
        };
        vec![json!({ "role": "user", "content": results.iter().map(block).collect::<Value>() })]
    }

    fn read_request(&self, body: &Value) -> Option<Request> {
        let preamble = [(Role::System, words_in(&body["system"])), (Role::User, text_of(&body["promptVariables"]))];
        let preamble = preamble.into_iter().filter(|(_, text)| !text.is_empty());
        let said = body["messages"].as_array()?.iter().flat_map(read_message);
        let (config, schema) = (&body["toolConfig"], &body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]);
        let specs = list(&config["tools"]).iter().filter_map(|tool| tool.get("toolSpec"));
        let offer = |spec: &Value| {
            Offer::new(string(&spec["name"]), string(&spec["description"]), spec["inputSchema"]["json"].clone())
        };
        Some(Request {
            messages: preamble.map(|(role, text)| Message::new(role, text)).chain(said).collect(),
            tools: specs.map(offer).collect(),
            form: serde_json::from_str(string(&schema["schema"])).map_or(Form::Text, Form::Schema),
            choice: match kind_and_content(&config["toolChoice"]) {
                ("any", _) => ToolChoice::Any,
                ("tool", tool) => ToolChoice::Tool(string(&tool["name"]).into()),
                _ => ToolChoice::Auto,
            },
            ..Request::default()
        })
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let blocks = list(&body["output"]["message"]["content"]);
        Some(read_blocks(blocks, body["stopReason"].as_str()?, &body["usage"]))
    }

    fn read_stream(&self, events: &[Value]) -> Reply {
        let (mut stream, mut reason, mut usage) = (Stream::default(), None, &Value::Null);
        for (kind, event) in events.iter().map(kind_and_content) {
            let index = event["contentBlockIndex"].as_u64();
            match kind {
                "messageStart" | "contentBlockStop" => {}
                "contentBlockStart" => stream.start(index, &event["start"]),
                "contentBlockDelta" => stream.append(index, &event["delta"]),
                "messageStop" => reason = event["stopReason"].as_str(),
                "metadata" => usage = &event["usage"],
                unknown => stream.blocks.push(json!({ unknown: {} })),
            }
        }
        let failure = reason.is_none().then(|| transient("the stream ended without a stop reason"));
        Reply { failure, ..read_blocks(&stream.blocks, reason.unwrap_or_default(), usage) }
    }

    /// The usage follows `messageStop`, and some gateways leave it out.
    fn is_closing(&self, _: &Value) -> Option<bool> {
        None
    }

    fn write_reply(&self, reply: &Reply, _: &Request) -> Value {
        let text = (!reply.text.is_empty()).then(|| json!({ "text": reply.text }));
        let calls = reply.calls.iter().map(
            |call| json!({ "toolUse": { "toolUseId": call.id, "name": call.tool, "input": object_arguments(call) } }),
        );
        let message = json!({ "role": "assistant", "content": text.into_iter().chain(calls).collect::<Value>() });
        merged(&json!({ "output": { "message": message }, "stopReason": stop_reason(reply) }), no_usage())
    }

    fn write_stream(&self, reply: &Reply, _: &Request) -> Body {
        let mut blocks = Vec::new();
        if !reply.text.is_empty() {
            blocks.push((None, text_deltas(reply).into_iter().map(|text| json!({ "text": text })).collect::<Vec<_>>()));
        }
        for call in &reply.calls {
            let pieces = deltas(&raw_arguments(&call.arguments));
            let start = json!({ "toolUse": { "toolUseId": call.id, "name": call.tool } });
            blocks
                .push((Some(start), pieces.into_iter().map(|text| json!({ "toolUse": { "input": text } })).collect()));
        }
        let mut events = vec![json!({ "messageStart": { "role": "assistant" } })];
        for (index, (start, pieces)) in blocks.into_iter().enumerate() {
            let event = |kind: &str, fields| json!({ kind: merged(&json!({ "contentBlockIndex": index }), fields) });
            events.extend(start.map(|start| event("contentBlockStart", json!({ "start": start }))));
            events.extend(pieces.into_iter().map(|delta| event("contentBlockDelta", json!({ "delta": delta }))));
            events.push(event("contentBlockStop", json!({})));
        }
        events.push(json!({ "messageStop": { "stopReason": stop_reason(reply) } }));
        events.push(json!({ "metadata": no_usage() }));
        Body::aws_events(&events)
    }

    fn write_error(&self, message: &str) -> Value {
        json!({ "message": message })
    }
}

fn kind_and_content(block: &Value) -> (&str, &Value) {
    let first = block.as_object().and_then(|fields| fields.iter().find(|(_, content)| !content.is_null()));
    first.map_or(("", &Value::Null), |(kind, content)| (kind, content))
}

fn write_offer(offer: &Offer) -> Value {
    let mut spec = offer.declaration("inputSchema");
    spec["inputSchema"] = json!({ "json": spec["inputSchema"] });
    if offer.description.trim().is_empty() {
        spec["description"] = hosted_name(&offer.name).into();
    }
    json!({ "toolSpec": spec })
}

fn words_in(blocks: &Value) -> String {
    let words = |block: &Value| match kind_and_content(block) {
        ("text" | "guardContent" | "citationsContent" | "searchResult", content) => text_of(content),
        ("json", content) => json_text(content),
        ("document", document) => document_text(document),
        _ => String::new(),
    };
    lines(list(blocks).iter().map(words))
}

fn document_text(document: &Value) -> String {
    let source = &document["source"];
    let packed = if TEXT_DOCUMENTS.contains(&string(&document["format"])) { string(&source["bytes"]) } else { "" };
    let unpacked = attachment("", packed).concat();
    lines([text_of(&document["context"]), text_of(&source["text"]), text_of(&source["content"]), unpacked])
}

fn read_calls(blocks: &[Value]) -> Vec<Call> {
    let calls = blocks.iter().map(|block| &block["toolUse"]).filter(|call| call.is_object());
    calls.map(|call| read_call(&call["toolUseId"], call)).collect()
}

/// Each tool result becomes a message of its own.
fn read_message(message: &Value) -> Vec<Message> {
    let blocks = list(&message["content"]);
    let read_result = |result: &Value| Message {
        call_id: string(&result["toolUseId"]).into(),
        ..Message::new(Role::Tool, words_in(&result["content"]))
    };
    let mut read: Vec<Message> = blocks.iter().filter_map(|block| block.get("toolResult")).map(read_result).collect();
    let own = Message { calls: read_calls(blocks), ..Message::new(role_of(message), words_in(&message["content"])) };
    if !own.text.is_empty() || !own.calls.is_empty() {
        read.insert(if own.role == Role::Assistant { 0 } else { read.len() }, own);
    }
    read
}

fn read_blocks(blocks: &[Value], reason: &str, usage: &Value) -> Reply {
    let words = |block: &Value| string(&block["text"]).to_owned() + &text_of(&block["citationsContent"]["content"]);
    let mut reply = Reply {
        text: blocks.iter().map(words).collect(),
        calls: read_calls(blocks),
        tokens: usage["totalTokens"].as_u64(),
        turn: vec![json!({ "role": "assistant", "content": blocks })],
        ..Reply::default()
    };
    for (kind, _) in blocks.iter().map(kind_and_content) {
        if !kind.is_empty() && !KNOWN_BLOCKS.contains(&kind) {
            reply.note_unknown(kind);
        }
    }
    reply.stopped_by(reason)
}

#[derive(Default)]
struct Stream {
    blocks: Vec<Value>,
    /// Where the call with each index is among the blocks.
    calls: BTreeMap<Option<u64>, usize>,
}

impl Stream {
    fn start(&mut self, index: Option<u64>, block: &Value) {
        if block["toolUse"].is_object() {
            self.calls.insert(index, self.blocks.len());
        }
        self.blocks.push(block.clone());
    }

    fn append(&mut self, index: Option<u64>, delta: &Value) {
        let Some(piece) = delta["toolUse"]["input"].as_str() else { return self.blocks.push(delta.clone()) };
        let Some(&at) = self.calls.get(&index) else { return self.start(index, delta) };
        match &mut self.blocks[at]["toolUse"]["input"] {
            Value::String(input) => *input += piece,
            input => *input = piece.into(),
        }
    }
}

fn stop_reason(reply: &Reply) -> &'static str {
    if reply.calls.is_empty() { "end_turn" } else { "tool_use" }
}

fn no_usage() -> Value {
    json!({ "usage": { "inputTokens": 0, "outputTokens": 0, "totalTokens": 0 }, "metrics": { "latencyMs": 0 } })
}
