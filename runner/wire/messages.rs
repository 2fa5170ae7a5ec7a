//! Anthropic Messages.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::content::{
    deltas, lines, object_arguments, raw_arguments, read_call, read_choice, read_form, request_body, role_of, settings,
    text_deltas, text_of,
};
use super::json::{either, fields, list, merged, string, sum};
use super::offers::{add_offer, read_offer};
use super::{Body, Call, Codec, Dialect, End, Message, Offer, Prompt, Reply, Request, Role};

/// The format requires a limit, and every model allows this one.
const DEFAULT_MAX_TOKENS: u32 = 4096;
const TOKEN_COUNTS: &[&str] =
    &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
/// Besides calls and their results.
const KNOWN_BLOCKS: &[&str] =
    &["text", "thinking", "redacted_thinking", "compaction", "container_upload", "fallback", "mcp_tool_listing"];

pub struct Messages;

impl Codec for Messages {
    fn write_request(&self, prompt: &Prompt) -> Value {
        let mut settings = settings(prompt, "max_tokens");
        settings.entry("max_tokens").or_insert(DEFAULT_MAX_TOKENS.into());
        settings.extend(prompt.system.map(|text| ("system".into(), text.into())));
        let fixed = json!({ "model": prompt.model, "messages": prompt.history, "stream": false });
        request_body(settings, fixed, prompt.tools, |offer| offer.declaration("input_schema"))
    }

    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value> {
        let block =
            |(call, text): &(&Call, String)| json!({ "type": "tool_result", "tool_use_id": call.id, "content": text });
        let content: Vec<_> = results.iter().map(block).collect();
        if content.is_empty() { Vec::new() } else { vec![json!({ "role": "user", "content": content })] }
    }

    fn read_request(&self, body: &Value) -> Option<Request> {
        let system = Some(Message::new(Role::System, text_of(&body["system"]))).filter(|it| !it.text.is_empty());
        Some(Request {
            model: string(&body["model"]).into(),
            messages: system.into_iter().chain(body["messages"].as_array()?.iter().flat_map(read_message)).collect(),
            tools: read_tools(body),
            stream: body["stream"] == true,
            continues: body["thread"]["previous_message_id"].as_str().map(Into::into),
            form: read_form(body["output_config"].get("format").unwrap_or(&body["output_format"])),
            choice: read_choice(&body["tool_choice"]),
            one_call: body["tool_choice"]["disable_parallel_tool_use"] == true,
            ..Request::default()
        })
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        // Ollama leaves out an empty `content`.
        (body["content"].is_array() || body["content"].is_null() && body["stop_reason"].is_string())
            .then(|| read_whole(body))
    }

    fn read_stream(&self, events: &[Value]) -> Reply {
        let mut stream = Stream::default();
        events.iter().for_each(|event| stream.add(event));
        read_whole(&stream.whole())
    }

    fn is_closing(&self, event: &Value) -> Option<bool> {
        Some(event["type"] == "message_stop")
    }

    fn write_reply(&self, reply: &Reply, request: &Request) -> Value {
        let content: Value = write_blocks(reply, request).into_iter().map(|(block, _)| block).collect();
        json!({
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": content,
            "stop_reason": if reply.calls.is_empty() { "end_turn" } else { "tool_use" },
            "stop_sequence": null,
            "usage": { "input_tokens": 0, "output_tokens": 0 },
        })
    }

    fn write_stream(&self, reply: &Reply, request: &Request) -> Body {
        let whole = self.write_reply(reply, request);
        let opening = merged(&whole, json!({ "content": [], "stop_reason": null }));
        let mut events = vec![json!({ "type": "message_start", "message": opening })];
        for (index, (mut block, pieces)) in write_blocks(reply, request).into_iter().enumerate() {
            let (kind, field) = if is_call(&block) {
                block["input"] = json!({});
                ("input_json_delta", "partial_json")
            } else {
                if let Some(text) = block.get_mut("text") {
                    *text = "".into();
                }
                ("text_delta", "text")
            };
            events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
            for piece in pieces {
                let delta = json!({ "type": kind, field: piece });
                events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
            }
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        let delta = json!({ "stop_reason": whole["stop_reason"], "stop_sequence": null });
        events.push(json!({ "type": "message_delta", "delta": delta, "usage": whole["usage"] }));
        events.push(json!({ "type": "message_stop" }));
        if request.dialect == Dialect::AwsChunks { Body::aws_events(&events) } else { Body::events(&events) }
    }

    fn write_error(&self, message: &str) -> Value {
        json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } })
    }
}

/// Each block, and the pieces in which it is streamed.
fn write_blocks(reply: &Reply, request: &Request) -> Vec<(Value, Vec<String>)> {
    let call_block = |kind: &str, call: &Call| {
        let block = json!({ "type": kind, "id": call.id, "name": call.tool, "input": object_arguments(call) });
        (block, deltas(&raw_arguments(&call.arguments)))
    };
    let mut blocks = Vec::new();
    if !reply.text.is_empty() {
        blocks.push((json!({ "type": "text", "text": reply.text }), text_deltas(reply)));
    }
    if let Some((search, found)) = request.hosted_search(&reply.calls) {
        let (id, arguments) = (format!("srvtoolu_{}", reply.id), json!({ "query": found[0].name }));
        let found: Value = found.iter().map(|it| json!({ "type": "tool_reference", "tool_name": it.name })).collect();
        let content = json!({ "type": "tool_search_tool_search_result", "tool_references": found });
        let result = json!({ "type": "tool_search_tool_result", "tool_use_id": id, "content": content });
        blocks.push(call_block("server_tool_use", &Call { id, tool: search.name.clone(), arguments }));
        blocks.push((result, Vec::new()));
    }
    blocks.extend(reply.calls.iter().map(|call| call_block("tool_use", call)));
    blocks
}

/// A deferred tool is loaded once the conversation refers to it.
fn read_tools(body: &Value) -> Vec<Offer> {
    let mut tools: Vec<Offer> = list(&body["tools"]).iter().filter_map(read_offer).collect();
    for block in list(&body["messages"]).iter().flat_map(|message| list(&message["content"])) {
        let found = list(&block["content"]).iter().chain(list(&block["content"]["tool_references"]));
        for reference in found.chain([&block["tool"]]).filter(|inner| inner["type"] == "tool_reference") {
            let name = string(either(reference, &["tool_name", "name"]));
            if let Some(tool) = tools.iter_mut().find(|tool| tool.name == name && block["type"] != "tool_removal") {
                tool.deferred = false;
            }
        }
        if let Some(added) = read_offer(&block["tool"]["definition"]) {
            add_offer(&mut tools, added);
        }
    }
    tools
}

/// Also true of `server_tool_use` and `mcp_tool_use`.
fn is_call(block: &Value) -> bool {
    string(&block["type"]).ends_with("tool_use")
}

fn is_result(block: &Value) -> bool {
    string(&block["type"]).ends_with("tool_result")
}

fn read_calls(blocks: &[Value]) -> Vec<Call> {
    blocks.iter().filter(|block| is_call(block)).map(|block| read_call(&block["id"], block)).collect()
}

/// Each tool result becomes a message of its own, and so does each run of other blocks.
fn read_message(message: &Value) -> Vec<Message> {
    let role = role_of(message);
    let Some(blocks) = message["content"].as_array() else {
        return vec![Message::new(role, text_of(&message["content"]))];
    };
    let read_run = |run: &[Value]| match run {
        [result] if is_result(result) => Message {
            call_id: string(&result["tool_use_id"]).into(),
            ..Message::new(Role::Tool, text_of(&result["content"]))
        },
        _ => {
            let text = lines(run.iter().filter(|block| !is_call(block)).map(text_of));
            Message { calls: read_calls(run), ..Message::new(role, text) }
        }
    };
    blocks.chunk_by(|a, b| !is_result(a) && !is_result(b)).map(read_run).collect()
}

fn read_whole(body: &Value) -> Reply {
    let blocks = list(&body["content"]);
    let mut reply = Reply {
        id: string(&body["id"]).into(),
        model: string(&body["model"]).into(),
        text: blocks.iter().filter(|block| block["type"] == "text").map(|block| string(&block["text"])).collect(),
        calls: read_calls(blocks),
        tokens: sum(&body["usage"], TOKEN_COUNTS),
        turn: vec![json!({ "role": "assistant", "content": blocks })],
        ..Reply::default()
    }
    .stopped_by(string(&body["stop_reason"]));
    for block in blocks {
        if !is_call(block) && !is_result(block) && !KNOWN_BLOCKS.contains(&string(&block["type"])) {
            reply.note_unknown(string(&block["type"]));
        }
    }
    if reply.end != End::Truncated && !list(&body["incomplete_content"]).is_empty() {
        reply.note_unknown("incomplete_content");
    }
    reply
}

#[derive(Default)]
struct Stream {
    message: Value,
    stop_reason: Value,
    incomplete: Vec<Value>,
    usage: Map<String, Value>,
    /// Each block as it started, and its deltas so far.
    blocks: Vec<(Value, String)>,
    /// The latest block with each index, among calls and among the rest. Blocks may overlap.
    latest: HashMap<(Option<u64>, bool), usize>,
}

impl Stream {
    fn add(&mut self, event: &Value) {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        match (string(&event["type"]), string(&delta["type"])) {
            ("message_start", _) => {
                self.message = event["message"].clone();
                self.add_totals(&event["message"], &event["message"]["usage"]);
                self.blocks.extend(list(&self.message["content"]).iter().map(|block| (block.clone(), String::new())));
            }
            ("message_delta", _) => self.add_totals(delta, &event["usage"]),
            ("content_block_start", _) => drop(self.start(index, event["content_block"].clone())),
            ("content_block_delta", "text_delta") => self.append(index, "text", &delta["text"]),
            ("content_block_delta", "input_json_delta") => self.append(index, "tool_use", &delta["partial_json"]),
            _ => {}
        }
    }

    fn add_totals(&mut self, holder: &Value, usage: &Value) {
        if holder["stop_reason"].is_string() {
            self.stop_reason = holder["stop_reason"].clone();
        }
        self.incomplete.extend_from_slice(list(&holder["incomplete_content"]));
        self.usage.extend(fields(usage).into_iter().filter(|(_, count)| !count.is_null()));
    }

    fn start(&mut self, index: Option<u64>, block: Value) -> usize {
        let at = self.blocks.len();
        if block["type"] == "text" || is_call(&block) {
            self.latest.extend([index, None].map(|index| ((index, is_call(&block)), at)));
        }
        self.blocks.push((block, String::new()));
        at
    }

    fn append(&mut self, index: Option<u64>, kind: &str, piece: &Value) {
        let started = self.latest.get(&(index, kind == "tool_use")).copied();
        let at = started.unwrap_or_else(|| self.start(index, json!({ "type": kind })));
        self.blocks[at].1 += string(piece);
    }

    fn whole(self) -> Value {
        let fill = |(block, deltas): (Value, String)| match is_call(&block) {
            _ if deltas.is_empty() => block,
            true => merged(&block, json!({ "input": deltas })),
            false => json!({ "type": "text", "text": string(&block["text"]).to_owned() + &deltas }),
        };
        let content: Value = self.blocks.into_iter().map(fill).collect();
        let totals =
            json!({ "stop_reason": self.stop_reason, "usage": self.usage, "incomplete_content": self.incomplete });
        merged(&merged(&self.message, totals), json!({ "content": content }))
    }
}
