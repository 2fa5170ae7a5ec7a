//! Reads the items of a request's input and of a response's output.

use serde_json::{Value, json};

use crate::wire::content::{lines, parts_of, read_arguments, read_call, read_custom_call, role_of, text_of};
use crate::wire::json::{either, fields, list, string, sum};
use crate::wire::offers::{add_offer, qualified, read_offer};
use crate::wire::{Call, End, Failure, FailureKind, Message, Offer, Reply, Role};

/// Each of these followed by `_call` is a call that has no `name`, and followed by `_call_output` is its result.
const UNNAMED_TOOLS: &[&str] = &[
    "shell",
    "local_shell",
    "apply_patch",
    "computer",
    "web_search",
    "file_search",
    "code_interpreter",
    "image_generation",
    "tool_search",
    "clock",
    "video_metadata",
    "video_read",
];
const OTHER_KNOWN_ITEMS: &[&str] = &[
    "message",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
    "mcp_call",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
    "program",
    "program_output",
    "tool_search_output",
    "additional_tools",
    "reasoning",
    "reasoning_deadline",
    "current_time_reminder",
    "compaction",
    "configuration_update",
];
/// The fields of an unnamed call that are not its arguments.
const NOT_ARGUMENTS: &[&str] =
    &["type", "id", "call_id", "status", "caller", "created_by", "execution", "result", "results", "outputs"];

/// The offered tools, and those that an item of the input adds or loads.
pub fn read_tools(body: &Value) -> Vec<Offer> {
    let mut offers = offers_in(body);
    for item in list(&body["input"]) {
        let is_loaded = match string(&item["type"]) {
            "additional_tools" => false,
            "tool_search_output" => true,
            _ => continue,
        };
        for offer in offers_in(item) {
            add_offer(&mut offers, Offer { deferred: offer.deferred && !is_loaded, ..offer });
        }
    }
    offers
}

fn offers_in(holder: &Value) -> Vec<Offer> {
    let mut offers = Vec::new();
    for tool in list(&holder["tools"]) {
        let Some(inner) = tool["tools"].as_array() else {
            offers.extend(read_offer(tool));
            continue;
        };
        let namespace = string(&tool["name"]);
        offers.extend(inner.iter().filter_map(read_offer).map(|offer| Offer {
            name: qualified(namespace, &offer.name),
            namespace: namespace.into(),
            deferred: offer.deferred || tool["defer_loading"] == true,
            ..offer
        }));
    }
    offers
}

pub fn call_in(item: &Value) -> Option<Call> {
    let (kind, id) = (string(&item["type"]), either(item, &["call_id", "id"]));
    let tool = match kind {
        "custom_tool_call" => return Some(read_custom_call(id, item)),
        "function_call" | "mcp_approval_request" => return Some(read_call(id, item)),
        _ if kind.ends_with("_call") && item["name"].is_string() => return Some(read_call(id, item)),
        // The provider's own search only loads tools.
        "tool_search_call" if item["execution"] != "client" => return None,
        "program" => kind,
        _ => kind.strip_suffix("_call")?,
    };
    let arguments = match either(item, &["action", "operation", "arguments"]) {
        Value::Null => fields(item).into_iter().filter(|(key, _)| !NOT_ARGUMENTS.contains(&key.as_str())).collect(),
        Value::Object(given) => given.clone().into_iter().filter(|(_, value)| !value.is_null()).collect(),
        other => Some(read_arguments(other)).filter(Value::is_object).unwrap_or_else(|| json!({ "action": other })),
    };
    Some(Call { id: string(id).into(), tool: tool.into(), arguments })
}

fn is_known(kind: &str) -> bool {
    let tool = kind.trim_end_matches("_output").strip_suffix("_call");
    OTHER_KNOWN_ITEMS.contains(&kind) || tool.is_some_and(|tool| UNNAMED_TOOLS.contains(&tool))
}

pub fn read_input(items: &[Value]) -> Vec<Message> {
    let messages: Vec<_> = items.iter().flat_map(read_item).collect();
    let join = |run: &[Message]| Message {
        text: lines(run.iter().map(|message| message.text.clone())),
        calls: run.iter().flat_map(|message| message.calls.clone()).collect(),
        ..run[0].clone()
    };
    messages.chunk_by(|a, b| a.role == Role::Assistant && b.role == Role::Assistant).map(join).collect()
}

fn read_item(item: &Value) -> Vec<Message> {
    let result = |content: &Value| Message {
        call_id: string(either(item, &["call_id", "id"])).into(),
        ..Message::new(Role::Tool, text_of(content))
    };
    if let Some(call) = call_in(item) {
        // A call that the provider ran holds its own result.
        let output = Some(result(either(item, &["output", "outputs", "results", "error"])))
            .filter(|result| !result.text.is_empty());
        return [Message { calls: vec![call], ..Message::new(Role::Assistant, "") }]
            .into_iter()
            .chain(output)
            .collect();
    }
    match string(&item["type"]) {
        "" | "message" if item.get("content").is_some() => vec![Message::new(role_of(item), text_of(&item["content"]))],
        kind if kind.ends_with("_output") && item.get("output").is_some() => vec![result(&item["output"])],
        // Their descriptions count among the tools, once they are loaded.
        "tool_search_output" if item["execution"] == "client" => vec![result(&Value::Null)],
        "tool_search_call" | "tool_search_output" | "additional_tools" => Vec::new(),
        _ => Some(result(item)).filter(|result| !result.text.is_empty()).into_iter().collect(),
    }
}

pub fn words_in(item: &Value) -> String {
    if item["type"] == "message" { parts_of(&item["content"]).concat() } else { String::new() }
}

pub fn read_whole(body: &Value) -> Reply {
    let (items, status, usage) = (list(&body["output"]), string(&body["status"]), &body["usage"]);
    let refuses = items.iter().flat_map(|item| list(&item["content"])).any(|part| part["type"] == "refusal");
    let failure = match status {
        "" | "completed" | "incomplete" => None,
        "failed" => Some(FailureKind::Transient),
        _ => Some(FailureKind::Rejected),
    };
    let mut reply = Reply {
        id: string(&body["id"]).into(),
        model: string(&body["model"]).into(),
        text: lines(items.iter().map(words_in)),
        calls: items.iter().filter_map(call_in).collect(),
        end: match status {
            "incomplete" => End::Truncated,
            _ if body["incomplete_details"]["reason"].as_str().is_some_and(|why| !why.is_empty()) => End::Truncated,
            _ if refuses => End::Refused,
            _ => End::Finished,
        },
        tokens: usage["total_tokens"].as_u64().or(sum(usage, &["input_tokens", "output_tokens"])),
        failure: failure.map(|kind| Failure { kind, message: format!("the response's status is `{status}`") }),
        turn: items.to_vec(),
        ..Reply::default()
    };
    for item in items {
        let kind = string(&item["type"]);
        if !is_known(kind) {
            reply.note_unknown(kind);
        } else if item["status"] == "incomplete" {
            reply.end = End::Truncated;
        }
    }
    reply
}
