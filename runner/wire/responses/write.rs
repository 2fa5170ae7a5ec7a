//! Writes a reply as items, each call in the shape in which its tool was offered.

use serde_json::{Value, json};

use crate::wire::content::{custom_input, deltas, object_arguments, raw_arguments, text_deltas};
use crate::wire::json::{merged, string};
use crate::wire::{Call, Offer, Reply, Request, Shape};

pub fn items(reply: &Reply, request: &Request) -> Vec<Value> {
    let mut items = Vec::new();
    if !reply.text.is_empty() || reply.calls.is_empty() {
        items.push(("msg", json!({ "type": "message", "role": "assistant", "content": [text_part(&reply.text)] })));
    }
    if let Some((_, found)) = request.hosted_search(&reply.calls) {
        let hosted = json!({ "execution": "server", "call_id": null });
        let paths: Vec<&str> = found.iter().map(|offer| offer.name.as_str()).collect();
        let tools: Value = found.into_iter().map(definition).collect();
        items.push(("tsc", merged(&hosted, json!({ "type": "tool_search_call", "arguments": { "paths": paths } }))));
        items.push(("tso", merged(&hosted, json!({ "type": "tool_search_output", "tools": tools }))));
    }
    items.extend(reply.calls.iter().map(|call| ("fc", call_item(call, request.offer(&call.tool)))));
    let numbered = |(index, (prefix, item)): (usize, (&str, Value))| {
        merged(&item, json!({ "id": format!("{prefix}_{}_{index}", reply.id), "status": "completed" }))
    };
    items.into_iter().enumerate().map(numbered).collect()
}

fn definition(offer: &Offer) -> Value {
    let own = match offer.shape {
        Shape::Custom => json!({ "type": "custom" }),
        _ => json!({ "type": "function", "parameters": offer.parameters, "strict": false }),
    };
    let tool = merged(&own, json!({ "name": offer.own_name(), "description": offer.description }));
    if offer.namespace.is_empty() {
        return tool;
    }
    json!({ "type": "namespace", "name": offer.namespace, "description": offer.namespace, "tools": [tool] })
}

fn call_item(call: &Call, offer: Option<&Offer>) -> Value {
    let name = offer.map_or(call.tool.as_str(), Offer::own_name);
    let over = |defaults: Value| merged(&defaults, object_arguments(call));
    let mut item = match offer.map(|offer| offer.shape).unwrap_or_default() {
        Shape::Function | Shape::Text => {
            json!({ "type": "function_call", "name": name, "arguments": raw_arguments(&call.arguments) })
        }
        Shape::Custom => json!({ "type": "custom_tool_call", "name": name, "input": custom_input(call) }),
        Shape::Shell => json!({ "type": "shell_call", "action": listing(over(json!({})), "commands") }),
        Shape::LocalShell => {
            let action = over(json!({ "type": "exec", "env": {} }));
            json!({ "type": "local_shell_call", "action": listing(action, "command") })
        }
        Shape::Patch => json!({ "type": "apply_patch_call", "operation": over(json!({ "type": "create_file" })) }),
        Shape::Search => json!({ "type": "tool_search_call", "execution": "client", "arguments": over(json!({})) }),
        Shape::HostedSearch => {
            json!({ "type": "tool_search_call", "execution": "server", "arguments": over(json!({})) })
        }
    };
    item["call_id"] = call.id.as_str().into();
    if let Some(offer) = offer.filter(|offer| !offer.namespace.is_empty()) {
        item["namespace"] = offer.namespace.as_str().into();
    }
    item
}

/// Clients require this field to be a list.
fn listing(mut action: Value, field: &str) -> Value {
    action[field] = match action[field].take() {
        Value::Null => json!([]),
        list @ Value::Array(_) => list,
        one => json!([one]),
    };
    action
}

fn text_part(text: &str) -> Value {
    json!({ "type": "output_text", "text": text, "annotations": [], "logprobs": [] })
}

pub fn item_events(index: usize, item: &Value, reply: &Reply) -> Vec<(&'static str, Value)> {
    let in_pieces = |name: &'static str, text: &Value| {
        deltas(string(text)).into_iter().map(move |piece| (name, json!({ "delta": piece })))
    };
    let mut steps = Vec::new();
    let emptied = match string(&item["type"]) {
        "message" => {
            steps.push(("content_part.added", json!({ "content_index": 0, "part": text_part("") })));
            for piece in text_deltas(reply) {
                steps.push(("output_text.delta", json!({ "content_index": 0, "delta": piece, "logprobs": [] })));
            }
            steps.push(("output_text.done", json!({ "content_index": 0, "text": reply.text, "logprobs": [] })));
            steps.push(("content_part.done", json!({ "content_index": 0, "part": item["content"][0] })));
            json!({ "content": [] })
        }
        "function_call" => {
            let whole = json!({ "name": item["name"], "arguments": item["arguments"] });
            steps.extend(in_pieces("function_call_arguments.delta", &item["arguments"]));
            steps.push(("function_call_arguments.done", whole));
            json!({ "arguments": "" })
        }
        "custom_tool_call" => {
            steps.extend(in_pieces("custom_tool_call_input.delta", &item["input"]));
            steps.push(("custom_tool_call_input.done", json!({ "input": item["input"] })));
            json!({ "input": "" })
        }
        _ => json!({}),
    };
    let started = merged(&merged(item, emptied), json!({ "status": "in_progress" }));
    let place = json!({ "item_id": item["id"], "output_index": index });
    let mut events = vec![("output_item.added", json!({ "output_index": index, "item": started }))];
    events.extend(steps.into_iter().map(|(name, fields)| (name, merged(&place, fields))));
    events.push(("output_item.done", json!({ "output_index": index, "item": item })));
    events
}
