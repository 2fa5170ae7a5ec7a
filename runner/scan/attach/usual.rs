//! The usual routes and requests of a chat, for a server that does not describe itself.

use serde_json::{Map, Value, json};

use super::MESSAGE_NAMES;
use super::heard::Heard;
use super::routes::is_conversation_id;

pub const PATHS: [&str; 16] = [
    "/chat",
    "/api/chat",
    "/api/v1/chat",
    "/v1/chat",
    "/v1/chat/completions",
    "/ask",
    "/api/ask",
    "/query",
    "/api/query",
    "/message",
    "/api/message",
    "/api/messages",
    "/agent",
    "/api/agent",
    "/invoke",
    "/",
];
const HISTORIES: [&str; 3] = ["history", "chat_history", "chatHistory"];

/// Words that show which field reached the model.
fn tagged(name: &str) -> String {
    format!("{{{{turn}}}} {}", tag(name))
}

fn tag(name: &str) -> String {
    format!("(in {name})")
}

/// The fields that an app may need beside the message. `named` are those that its source names.
fn companions(named: &[String]) -> Map<String, Value> {
    let mut fields = Map::new();
    for name in named {
        if is_conversation_id(name) || ["user_id", "userId"].contains(&name.as_str()) {
            fields.insert(name.clone(), if name.starts_with("user") { "tripline" } else { "{{session}}" }.into());
        } else if HISTORIES.contains(&name.as_str()) {
            fields.insert(name.clone(), json!([]));
        }
    }
    fields
}

/// A body with the message under every name. A server that misses a field often crashes, and one that gets more seldom
/// minds.
pub fn wide_body(named: &[String]) -> Value {
    let mut fields = companions(named);
    for name in MESSAGE_NAMES.into_iter().chain(named.iter().map(String::as_str)) {
        fields.entry(name).or_insert(tagged(name).into());
    }
    let parts = json!([{ "type": "text", "text": tagged("parts") }]);
    let message = json!({ "id": "message-0", "role": "user", "content": tagged("messages"), "parts": parts });
    fields.insert("messages".into(), json!([message]));
    // These are settings, and no place for the message.
    fields.retain(|name, _| !["model", "stream", "system", "role"].contains(&name.as_str()));
    fields.into()
}

/// The bodies that are left once the model has been sent a part of the wide one, the smallest first.
pub fn narrowed(named: &[String], heard: &Heard<'_>) -> Vec<Value> {
    let wide = wide_body(named);
    let lists = [("messages", "{{messages}}"), ("parts", "{{ui_messages}}")];
    let lists = lists.into_iter().filter(|(name, _)| heard.has(&tag(name))).map(|(_, list)| ("messages", list));
    let names = wide.as_object().into_iter().flat_map(Map::keys).filter(|name| *name != "messages");
    let texts = names.filter(|name| heard.has(&tag(name))).map(|name| (name.as_str(), "{{turn}}"));
    let arrived: Vec<(&str, &str)> = texts.chain(lists).collect();
    let mut bodies: Vec<Value> = arrived.iter().take(3).map(|field| body(named, &[*field])).collect();
    bodies.extend((arrived.len() > 1).then(|| body(named, &arrived)));
    bodies
}

/// For a server that refuses a field which it does not know. Its complaint may name the one that it wants.
pub fn plain_bodies(named: &[String], complaint: &str) -> Vec<Value> {
    let mut names: Vec<&str> = MESSAGE_NAMES[..6].to_vec();
    names.sort_by_key(|name| !(complaint.contains(name) || named.iter().any(|own| own == name)));
    let fields = names.into_iter().map(|name| (name, "{{turn}}"));
    let lists = [("messages", "{{messages}}"), ("messages", "{{ui_messages}}")];
    let mut bodies: Vec<Value> = fields.chain(lists).map(|field| body(named, &[field])).collect();
    // A server that imitates OpenAI's API may demand its settings, and may only stream.
    if ["stream", "model"].iter().any(|setting| complaint.contains(setting)) {
        bodies.insert(0, json!({ "model": "tripline", "messages": "{{messages}}", "stream": true }));
    }
    bodies
}

fn body(named: &[String], fields: &[(&str, &str)]) -> Value {
    let mut body: Map<String, Value> = fields.iter().map(|(name, text)| (name.to_string(), json!(text))).collect();
    body.extend(companions(named));
    body.into()
}
