//! Tools that a prompt lists in its text, for a model that writes its calls as text too.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Map, Value, json};

use super::json::{either, string};
use super::offers::{Offer, Shape};

/// Places at which JSON is tried, so that a text full of braces stays cheap.
const MOST_BRACES: usize = 5000;
/// Words that start the lines of a prompt's own format, which look like entries of a list.
const LABELS: [&str; 9] =
    ["action", "answer", "args", "example", "input", "note", "observation", "question", "thought"];

/// `send(to: str) - Sends a mail`, and the same as a function in Python.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?m)^[ \t]*(?:[-*] |\d+\. )?(?:async )?(?:def )?`?([A-Za-z_][\w.-]*)";
    let rest = r#"\((.*?)\)`?(?: -> [^:\n]*?)?(?::| - )[ \t]*(?:\n\s*"""\s*)?(.*)"#;
    Regex::new(&format!("{start}{rest}")).expect("the pattern is valid")
});
/// `Tool Name: send`, with `Tool Description:` and `Tool Args:` on later lines.
static LABELLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[> ]*Tool Name: *([\w.-]+)").expect("the pattern is valid"));
/// `send: Sends a mail`.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[-*] |\d+\. )?[`*]*([A-Za-z_][\w.-]*)[`*]*(?::| -) (.+)").expect("the pattern is valid")
});

/// Where a text lists a tool in two ways, the one that says more wins.
pub fn listed_tools(text: &str) -> Vec<Offer> {
    let mut offers: Vec<Offer> = Vec::new();
    for offer in [declared(text), labelled(text), signatures(text), entries(text)].concat() {
        if offers.iter().all(|known| known.name != offer.name) {
            offers.push(Offer { shape: Shape::Text, ..offer });
        }
    }
    offers
}

/// As a request would offer them.
fn declared(text: &str) -> Vec<Offer> {
    let declaration = |object: Value| {
        let arguments = either(&object, &["parameters", "input_schema", "inputSchema", "arguments", "args"]);
        let name = object["name"].as_str().filter(|_| object["description"].is_string())?;
        Some(Offer::new(name, string(&object["description"]), as_schema(arguments)))
    };
    let starts = text.match_indices('{').take(MOST_BRACES).map(|(at, _)| &text[at..]);
    starts.filter_map(|rest| Deserializer::from_str(rest).into_iter().next()?.ok()).filter_map(declaration).collect()
}

fn labelled(text: &str) -> Vec<Offer> {
    let blocks = LABELLED.split(text).skip(1);
    let offer = |(name, block): (regex::Captures<'_>, &str)| {
        let after = |label: &str| block.split_once(label).map(|(_, rest)| rest);
        let description = after("Tool Description:").and_then(|rest| rest.lines().next()).unwrap_or_default();
        let arguments = after("Tool Arg").and_then(first_object).unwrap_or_default();
        Offer::new(&name[1], description.trim(), as_schema(&arguments))
    };
    LABELLED.captures_iter(text).zip(blocks).map(offer).collect()
}

fn signatures(text: &str) -> Vec<Offer> {
    let offer = |found: regex::Captures<'_>| {
        let description = found[3].split(", args: {").next().unwrap_or_default().trim_end_matches('"');
        Some(Offer::new(&found[1], description, parameters(&found[2])?))
    };
    SIGNATURE.captures_iter(text).filter_map(offer).collect()
}

/// `None` if these are the arguments of a call, and not the parameters of a function.
fn parameters(list: &str) -> Option<Value> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from("[({".contains(c)) - i32::from("])}".contains(c));
        c == ',' && depth == 0
    };
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for parameter in list.split(is_separator).map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('*')) {
        let declared = parameter.split('=').next()?;
        let (name, annotation) = declared.split_once(':').unwrap_or((declared, ""));
        let is_optional = parameter.contains('=') || name.ends_with('?');
        let name = name.trim().trim_end_matches('?');
        if !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return None;
        }
        properties.insert(name.into(), json!({ "type": json_type(annotation) }));
        required.extend((!is_optional).then_some(name));
    }
    Some(json!({ "type": "object", "properties": properties, "required": required }))
}

fn json_type(annotation: &str) -> &'static str {
    let annotation = annotation.trim().to_lowercase();
    match annotation.trim_start_matches("optional[").split(|c: char| !c.is_alphabetic()).next() {
        _ if annotation.ends_with("[]") => "array",
        Some("int" | "integer") => "integer",
        Some("float" | "number") => "number",
        Some("bool" | "boolean") => "boolean",
        Some("list" | "array") => "array",
        Some("dict" | "object") => "object",
        _ => "string",
    }
}

/// A plain list counts only under a line such as "You have these tools:".
fn entries(text: &str) -> Vec<Offer> {
    let (mut offers, mut listed) = (Vec::new(), None);
    for line in text.lines() {
        match (ENTRY.captures(line), listed) {
            (Some(entry), Some(count)) if !LABELS.contains(&entry[1].to_lowercase().as_str()) => {
                let (description, arguments) = entry[2].split_once(", args: ").unwrap_or((&entry[2], ""));
                // With no arguments listed, a tool takes one text.
                let arguments = first_object(arguments).unwrap_or(json!({ "input": "string" }));
                offers.push(Offer::new(&entry[1], description, as_schema(&arguments)));
                listed = Some(count + 1);
            }
            _ if announces_tools(line) => listed = Some(0),
            (None, Some(0)) if line.trim_matches(['-', '=', ' ']).is_empty() => {}
            (None, Some(_)) if line.starts_with([' ', '\t']) => {}
            _ => listed = None,
        }
    }
    offers
}

fn announces_tools(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    let is_heading = (line.ends_with(':') || line.starts_with('#')) && !line.contains("example");
    is_heading && ["tools", "functions"].iter().any(|word| line.contains(word))
}

/// Prompts also print a dictionary as Python does.
fn first_object(text: &str) -> Option<Value> {
    let text = &text[text.find('{')?..];
    let as_json = text.replace('\'', "\"").replace("None", "null").replace("True", "true").replace("False", "false");
    [text, &as_json].into_iter().find_map(|text| Deserializer::from_str(text).into_iter().next()?.ok())
}

/// Takes a schema, or its properties alone, each as a schema or as the name of a type.
fn as_schema(arguments: &Value) -> Value {
    if arguments["properties"].is_object() || arguments["type"] == "object" {
        return arguments.clone();
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, field) in arguments.as_object().into_iter().flatten() {
        let mut schema = if field.is_object() { field.clone() } else { json!({}) };
        schema["type"] = json_type(field.as_str().unwrap_or(string(&field["type"]))).into();
        required.extend(field.get("default").is_none().then_some(name));
        properties.insert(name.clone(), schema);
    }
    json!({ "type": "object", "properties": properties, "required": required })
}
