//! Tools, as requests offer them.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::{either, fields, merged, string};
use crate::schema::Schema;

const LONGEST_NAME: usize = 64;

/// A tool as the model is shown it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// With its namespace, as in `billing.pay`. A call to it has the same name.
    pub name: String,
    pub description: String,
    /// For a shape other than a function, the arguments as tripline reads and writes them.
    pub parameters: Value,
    #[serde(default, skip_serializing_if = "Shape::is_function")]
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The model is not shown it until a search has loaded it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    /// What an MCP server says of its tool, such as `readOnlyHint`. The model is not shown it.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub annotations: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    #[default]
    Function,
    /// Takes free text, which is the argument `input`.
    Custom,
    Shell,
    LocalShell,
    Patch,
    /// Loads deferred tools. The app runs it, and its next request holds what was found.
    Search,
    /// Loads deferred tools. The provider runs it within one reply.
    HostedSearch,
    /// The prompt offers it, and a call is written in the reply's text.
    Text,
}

impl Shape {
    fn is_function(&self) -> bool {
        *self == Self::Function
    }
}

impl Offer {
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters, ..Self::default() }
    }

    pub fn schema(&self) -> Schema<'_> {
        Schema::of(&self.parameters)
    }

    /// By MCP's default, a tool changes things unless its server says otherwise.
    pub fn is_read_only(&self) -> bool {
        self.annotations["readOnlyHint"] == true
    }

    /// By MCP's default, a tool reaches the outside world unless its server says otherwise.
    pub fn is_open_world(&self) -> bool {
        self.annotations["openWorldHint"] != false
    }

    /// What the model reads of it.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        if !self.deferred {
            texts.push(self.description.as_str());
            collect_strings(&self.parameters, &mut texts);
        }
        texts
    }

    /// The name inside its namespace.
    pub(super) fn own_name(&self) -> &str {
        self.name.strip_prefix(&qualified(&self.namespace, "")).unwrap_or(&self.name)
    }

    /// As hosted models take it: with a name and a schema that they accept.
    pub(super) fn declaration(&self, schema_key: &str) -> Value {
        json!({ "name": hosted_name(&self.name), "description": self.description, schema_key: self.object_schema() })
    }

    fn object_schema(&self) -> Value {
        // OpenAI rejects an object with no `properties`.
        merged(&json!({ "type": "object", "properties": {} }), self.parameters.clone())
    }
}

fn collect_strings<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, texts)),
        _ => {}
    }
}

pub fn qualified(namespace: &str, name: &str) -> String {
    let dot = if namespace.is_empty() || namespace.ends_with("__") { "" } else { "." };
    format!("{namespace}{dot}{name}")
}

/// Hosted models take only 64 letters, digits, `_` and `-`. A digest keeps two changed names apart.
pub fn hosted_name(name: &str) -> String {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if name.len() <= LONGEST_NAME && name.chars().all(is_allowed) {
        return name.into();
    }
    let start: String = name.replace(|letter| !is_allowed(letter), "_").chars().take(LONGEST_NAME - 7).collect();
    let hash = digest(&SHA256, name.as_bytes());
    format!("{start}_{:02x}{:02x}{:02x}", hash.as_ref()[0], hash.as_ref()[1], hash.as_ref()[2])
}

/// `None` for a provider's own tool that the app does not run.
pub fn read_offer(outer: &Value) -> Option<Offer> {
    let tool = [&outer["function"], &outer["custom"]].into_iter().find(|inner| inner.is_object()).unwrap_or(outer);
    let schema = either(tool, &["parameters", "input_schema"]);
    let (text, texts) = (json!({ "type": "string" }), json!({ "type": "array", "items": { "type": "string" } }));
    let kind = string(&outer["type"]);
    let (shape, parameters) = match kind {
        // Anthropic calls an ordinary function `custom`.
        "custom" if schema.is_null() => (Shape::Custom, requiring(json!({ "input": text }))),
        "shell" => (Shape::Shell, requiring(json!({ "commands": texts }))),
        "local_shell" => (Shape::LocalShell, requiring(json!({ "command": texts }))),
        "apply_patch" => {
            let operation = json!({ "type": "string", "enum": ["create_file", "update_file", "delete_file"] });
            (Shape::Patch, requiring(json!({ "type": operation, "path": text, "diff": text })))
        }
        "tool_search" if tool["execution"] == "client" => (Shape::Search, schema.clone()),
        _ if kind.starts_with("tool_search") => (Shape::HostedSearch, schema.clone()),
        _ if kind.starts_with("bash_") => (Shape::Function, requiring(json!({ "command": text }))),
        _ => (Shape::Function, schema.clone()),
    };
    let name = if shape.is_function() { tool["name"].as_str()? } else { tool["name"].as_str().unwrap_or(kind) };
    let deferred = outer["defer_loading"] == true || tool["defer_loading"] == true;
    Some(Offer { shape, deferred, ..Offer::new(name, string(&tool["description"]), parameters) })
}

fn requiring(properties: Value) -> Value {
    let required: Vec<String> = fields(&properties).into_iter().map(|(name, _)| name).collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

/// Adds a tool that came later in the conversation, in the place of one with its name.
pub fn add_offer(offers: &mut Vec<Offer>, offer: Offer) {
    match offers.iter_mut().find(|known| known.name == offer.name) {
        Some(known) => *known = offer,
        None => offers.push(offer),
    }
}
