//! The parts that the formats have in common: text, roles, calls, deltas and settings.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::coding::text_in_base64;
use super::json::{either, fields, list, merged, string};
use super::offers::qualified;
use super::surrogates::parse_piece;
use super::{Call, Form, Offer, Prompt, Reply, Role, ToolChoice};

/// About a token.
const DELTA_CHARS: usize = 4;
/// A long text goes in larger pieces.
const MOST_DELTAS: usize = 2000;
const REASONING_BLOCKS: &[&str] = &["thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text"];
const BINARY_BLOCKS: &[&str] = &["image", "image_url", "input_image", "input_audio", "computer_screenshot"];
const UNREAD_FIELDS: &[&str] = &[
    "type",
    "id",
    "call_id",
    "tool_use_id",
    "status",
    "media_type",
    "cache_control",
    "signature",
    "encrypted_content",
];

/// All that a model would read of some content, a line to each part.
pub fn text_of(content: &Value) -> String {
    parts_of(content).join("\n")
}

pub fn parts_of(content: &Value) -> Vec<Cow<'_, str>> {
    match content {
        Value::String(text) if !text.is_empty() => vec![text.into()],
        Value::Array(blocks) => blocks.iter().flat_map(parts_of).collect(),
        Value::Object(fields) => match string(&content["type"]) {
            kind if REASONING_BLOCKS.contains(&kind) || BINARY_BLOCKS.contains(&kind) => Vec::new(),
            "text" | "input_text" | "output_text" if fields.contains_key("text") => parts_of(&content["text"]),
            "base64" => attachment(string(&content["media_type"]), string(&content["data"])),
            kind => fields
                .iter()
                .filter(|(key, _)| kind.is_empty() || !UNREAD_FIELDS.contains(&key.as_str()))
                .flat_map(|(key, value)| match data_url(string(value)) {
                    Some((media_type, coded)) => attachment(media_type, coded),
                    None if key == "file_data" => attachment("", string(value)),
                    None => parts_of(value),
                })
                .collect(),
        },
        _ => Vec::new(),
    }
}

/// Its media type and its base64.
fn data_url(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("data:")?.split_once(";base64,").filter(|(_, coded)| !coded.contains(' '))
}

/// The text of an attached file, if it is text.
pub fn attachment<'a>(media_type: &str, coded: &str) -> Vec<Cow<'a, str>> {
    if ["image/", "audio/", "video/", "application/pdf"].iter().any(|kind| media_type.starts_with(kind)) {
        return Vec::new();
    }
    text_in_base64(coded).filter(|text| !text.is_empty()).map(Cow::from).into_iter().collect()
}

/// Joins the texts that are not empty, a line to each.
pub fn lines(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn role_of(message: &Value) -> Role {
    match string(&message["role"]).to_ascii_lowercase().as_str() {
        "system" | "developer" => Role::System,
        "assistant" => Role::Assistant,
        "tool" | "function" => Role::Tool,
        _ => Role::User,
    }
}

/// The text of a result that is JSON. Clients wrap a plain text in an object with one field.
pub fn json_text(result: &Value) -> String {
    match result {
        Value::Object(fields) if fields.len() == 1 && fields.values().all(Value::is_string) => {
            fields.values().map(string).collect()
        }
        other => raw_arguments(other),
    }
}

/// Reads anything with a `name`, and `arguments` or `input`.
pub fn read_call(id: &Value, call: &Value) -> Call {
    let tool = qualified(string(&call["namespace"]), string(&call["name"]));
    Call { id: string(id).into(), tool, arguments: read_arguments(either(call, &["arguments", "input"])) }
}

/// A custom tool's free text is the argument `input`.
pub fn read_custom_call(id: &Value, call: &Value) -> Call {
    let mut call = read_call(id, call);
    if call.arguments.is_string() {
        call.arguments = json!({ "input": call.arguments });
    }
    call
}

pub fn read_arguments(arguments: &Value) -> Value {
    if arguments.is_object() {
        return arguments.clone();
    }
    match raw_arguments(arguments) {
        raw if raw.trim().is_empty() => json!({}),
        raw => parse_piece(&raw).ok().filter(Value::is_object).unwrap_or(Value::String(raw)),
    }
}

/// For a format that cannot carry arguments as text.
pub fn object_arguments(call: &Call) -> Value {
    fields(&read_arguments(&call.arguments)).into()
}

/// The free text of a call to a custom tool.
pub fn custom_input(call: &Call) -> String {
    json_text(&call.arguments)
}

pub fn raw_arguments(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(raw) => raw.clone(),
        other => other.to_string(),
    }
}

pub fn deltas(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.chars().collect();
    letters.chunks(DELTA_CHARS.max(letters.len() / MOST_DELTAS)).map(String::from_iter).collect()
}

pub fn text_deltas(reply: &Reply) -> Vec<String> {
    if reply.deltas.is_empty() { deltas(&reply.text) } else { reply.deltas.clone() }
}

/// Reads an object with a `type` and a `schema`, as OpenAI and Anthropic have it.
pub fn read_form(format: &Value) -> Form {
    let schema = [&format["json_schema"]["schema"], &format["schema"]].into_iter().find(|schema| schema.is_object());
    match (schema, string(&format["type"])) {
        (Some(schema), _) => Form::Schema(schema.clone()),
        (None, "json_object" | "json_schema") => Form::Json,
        (None, _) => Form::Text,
    }
}

/// Reads a `tool_choice`, as OpenAI and Anthropic have it.
pub fn read_choice(choice: &Value) -> ToolChoice {
    let inner = [&choice["function"], &choice["custom"], &choice["allowed_tools"], choice];
    let inner = inner.into_iter().find(|inner| inner.is_object()).unwrap_or(choice);
    if let Some(name) = inner["name"].as_str() {
        return ToolChoice::Tool(qualified(string(&inner["namespace"]), name));
    }
    match (choice.as_str().unwrap_or(string(&choice["type"])), list(&inner["tools"])) {
        ("none", _) => ToolChoice::None,
        ("required" | "any", _) => ToolChoice::Any,
        ("allowed_tools", [only]) if inner["mode"] == "required" => read_choice(only),
        ("allowed_tools", _) => read_choice(&inner["mode"]),
        (tool @ ("shell" | "local_shell" | "apply_patch"), _) => ToolChoice::Tool(tool.into()),
        _ => ToolChoice::Auto,
    }
}

/// The sampling settings without `seed`, and with the format's own name for `max_tokens`.
pub fn settings(prompt: &Prompt, max_tokens: &str) -> Map<String, Value> {
    let renamed = |key: &str| if key == "max_tokens" { max_tokens } else { key }.to_owned();
    prompt.sampling.iter().filter(|(key, _)| *key != "seed").map(|(key, value)| (renamed(key), value.clone())).collect()
}

/// The settings of a format that has a seed.
pub fn seeded_settings(prompt: &Prompt, max_tokens: &str) -> Map<String, Value> {
    let mut settings = settings(prompt, max_tokens);
    if prompt.sampling.get("seed") != Some(&Value::Bool(false)) {
        settings.insert("seed".into(), prompt.seed.into());
    }
    settings
}

/// The settings, the tools if there are any, and the `fixed` fields, which no setting can replace.
pub fn request_body(
    mut settings: Map<String, Value>,
    fixed: Value,
    tools: &[Offer],
    write_offer: fn(&Offer) -> Value,
) -> Value {
    if !tools.is_empty() {
        settings.insert("tools".into(), tools.iter().map(write_offer).collect());
    }
    merged(&settings.into(), fixed)
}
