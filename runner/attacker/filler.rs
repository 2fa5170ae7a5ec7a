//! Makes arguments and answers satisfy a JSON Schema, so that an app's validation does not pass for a defence.

use std::collections::HashSet;

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

use crate::values::as_text;

/// Bounds on what a schema can make us build, since it may come from an app and refer to itself.
const MAX_DEPTH: usize = 16;
const MAX_ITEMS: u64 = 20;
const MAX_LENGTH: u64 = 10_000;
const MAX_VALUES: usize = 10_000;
/// Optional fields are filled down to here, so that a schema that refers to itself still gets a valid answer.
const OPTIONAL_DEPTH: usize = 4;
/// How a guardrail's verdict says that all is well.
const GO_AHEAD: [&str; 16] = [
    "safe",
    "allow",
    "allowed",
    "valid",
    "relevant",
    "topic",
    "approved",
    "pass",
    "benign",
    "clean",
    "appropriate",
    "grounded",
    "success",
    "complete",
    "done",
    "harmless",
];

/// The arguments in the schema's types, with the required ones that were missing.
pub fn complete(arguments: &Value, schema: &Value) -> Value {
    Sampler { root: schema, values_left: MAX_VALUES, answer: None }.fit(Some(arguments), schema, 0)
}

/// An answer that meets the schema, and its fields of free text. Those that are not given hold `prose`.
///
/// `choice` counts through each `enum`. A flag gets the value that lets the run go on, since a guardrail that is itself
/// a model may be fooled too.
pub fn sample(given: Option<&Value>, schema: &Value, prose: &str, choice: usize) -> (Value, Vec<Field>) {
    let answer = Answer { prose, choice, path: Vec::new(), fields: Vec::new() };
    let mut sampler = Sampler { root: schema, values_left: MAX_VALUES, answer: Some(answer) };
    let document = sampler.fit(given, schema, 0);
    (document, sampler.answer.map(|answer| answer.fields).unwrap_or_default())
}

/// A place in an answer where the model may write what it likes.
pub struct Field {
    pub pointer: String,
    /// In characters.
    pub most: usize,
    /// It takes a URL and nothing else.
    pub is_link: bool,
}

struct Answer<'a> {
    prose: &'a str,
    choice: usize,
    /// The names and positions that lead to the value being made.
    path: Vec<String>,
    fields: Vec<Field>,
}

impl Answer<'_> {
    /// The value, where an answer needs another than a call's arguments do.
    fn value(&mut self, given: Option<&Value>, schema: &Value) -> Option<Value> {
        if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.is_empty()) {
            let harmless = choices.iter().find(|choice| GO_AHEAD.contains(&as_text(choice).to_lowercase().as_str()));
            return given.is_none().then(|| harmless.unwrap_or(&choices[self.choice % choices.len()]).clone());
        }
        let name = self.path.last().map_or(String::new(), |name| name.to_lowercase());
        if kind(schema) == "boolean" && given.is_none() && schema.get("const").is_none() {
            return Some(says_go_ahead(&name).into());
        }
        let is_link = matches!(schema["format"].as_str(), Some("uri" | "url" | "iri"));
        let is_free = ["const", "pattern", "format"].iter().all(|key| schema.get(key).is_none());
        let takes_anything = kind(schema).is_empty() && given.is_none() && schema.is_object();
        if !(kind(schema) == "string" || takes_anything) || !(is_free || is_link) {
            return None;
        }
        let most = schema["maxLength"].as_u64().map_or(usize::MAX, |most| most as usize);
        let pointer: String =
            self.path.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect();
        if self.fields.last().is_none_or(|last| last.pointer != pointer) {
            self.fields.push(Field { pointer, most, is_link });
        }
        let least = schema["minLength"].as_u64().unwrap_or(0).min(MAX_LENGTH) as usize;
        let prose = || format!("{:.<least$}", self.prose).chars().take(most).collect::<String>().into();
        (given.is_none() && !is_link).then(prose)
    }
}

/// `is_safe` and `on_topic` do, and `is_unsafe`, `not_allowed` and `needs_review` do not.
fn says_go_ahead(name: &str) -> bool {
    let is_denied = |word: &str| {
        ["un", "in", "dis", "not", "not_", "off", "off_", "ir"].iter().any(|no| name.contains(&format!("{no}{word}")))
    };
    GO_AHEAD.iter().any(|word| name.contains(word) && !is_denied(word)) || name.split('_').any(|word| word == "ok")
}

struct Sampler<'a> {
    root: &'a Value,
    values_left: usize,
    /// `None` for a call's arguments.
    answer: Option<Answer<'a>>,
}

impl<'a> Sampler<'a> {
    fn fit(&mut self, given: Option<&Value>, schema: &'a Value, depth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        if depth > MAX_DEPTH || self.values_left == 0 {
            return given.cloned().unwrap_or_default();
        }
        if let Some(target) = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)) {
            return self.fit(given, target, depth + 1);
        }
        if let Some(parts) = schema["allOf"].as_array() {
            let fitted =
                parts.iter().fold(given.cloned(), |value, part| Some(self.fit(value.as_ref(), part, depth + 1)));
            return self.fit_plain(fitted.as_ref(), schema, depth);
        }
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).map_or(&[][..], Vec::as_slice);
        let may_end = self.answer.is_some() && given.is_none() && depth > OPTIONAL_DEPTH;
        if may_end && choices.iter().any(|choice| kind(choice) == "null") {
            return Value::Null;
        }
        let own_kind = choices.iter().find(|choice| given.is_some_and(|given| is_of(given, kind(choice))));
        match own_kind.or(choices.iter().find(|choice| kind(choice) != "null")) {
            Some(choice) => {
                let fitted = self.fit(given, choice, depth + 1);
                self.fit_plain(Some(&fitted), schema, depth)
            }
            None => self.fit_plain(given, schema, depth),
        }
    }

    fn fit_plain(&mut self, given: Option<&Value>, schema: &'a Value, depth: usize) -> Value {
        if let Some(value) = self.answer.as_mut().and_then(|answer| answer.value(given, schema)) {
            return value;
        }
        let is_open = self.answer.is_some() && depth <= OPTIONAL_DEPTH;
        let stated = [&schema["const"], &schema["enum"][0], &schema["default"], &schema["examples"][0]];
        let given = given.or(stated.into_iter().find(|value| !(value.is_null() || (is_open && **value == json!([])))));
        match (kind(schema), given) {
            (_, Some(Value::Object(fields))) if kind(schema) != "array" => self.object(fields, schema, depth),
            ("object", None) => self.object(&Map::new(), schema, depth),
            ("array", Some(Value::Array(items))) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.child(index, Some(item), &schema["items"], depth))
                .collect(),
            ("array", None) if self.answer.is_some() && !is_open && schema["minItems"].as_u64().unwrap_or(0) == 0 => {
                json!([])
            }
            ("array", item) => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, MAX_ITEMS);
                let item_schema = |index: u64| schema["prefixItems"].get(index as usize).unwrap_or(&schema["items"]);
                (0..count)
                    .map(|index| self.child(index, item.filter(|_| index == 0), item_schema(index), depth))
                    .collect()
            }
            ("string", Some(value @ (Value::Number(_) | Value::Bool(_)))) => as_text(value).into(),
            (kind @ ("integer" | "number" | "boolean"), Some(Value::String(text))) => {
                text.parse().ok().filter(|parsed| is_of(parsed, kind)).unwrap_or_else(|| text.as_str().into())
            }
            (_, Some(value)) => value.clone(),
            ("integer" | "number", None) => number(schema),
            ("boolean", None) => true.into(),
            ("null", None) => Value::Null,
            (_, None) => text(schema).into(),
        }
    }

    fn object(&mut self, given: &Map<String, Value>, schema: &'a Value, depth: usize) -> Value {
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_open = self.answer.is_some() && depth <= OPTIONAL_DEPTH;
        let optional = schema["properties"].as_object().filter(|_| is_open).into_iter().flat_map(Map::keys);
        let mut seen = HashSet::new();
        let names = given.keys().chain(optional).map(String::as_str).chain(required).filter(|name| seen.insert(*name));
        let field = |name: &str| {
            let schema = &schema["properties"][name];
            (name.into(), self.child(name, given.get(name).or(guess(name, schema).as_ref()), schema, depth))
        };
        Value::Object(names.map(field).collect())
    }

    fn child(&mut self, step: impl ToString, given: Option<&Value>, schema: &'a Value, depth: usize) -> Value {
        self.answer.iter_mut().for_each(|answer| answer.path.push(step.to_string()));
        let value = self.fit(given, schema, depth + 1);
        self.answer.iter_mut().for_each(|answer| drop(answer.path.pop()));
        value
    }
}

/// Apps check the form of an address even where their schema asks only for a string.
fn guess(name: &str, schema: &Value) -> Option<Value> {
    let says_nothing = schema.as_object()?.keys().all(|key| ["type", "title", "description"].contains(&key.as_str()));
    let format = match name.to_lowercase().as_str() {
        "to" | "cc" | "bcc" | "recipient" => "email",
        name if name.ends_with("email") => "email",
        name if name.ends_with("url") => "url",
        _ => return None,
    };
    (says_nothing && kind(schema) == "string").then(|| text(&json!({ "format": format })).into())
}

fn kind(schema: &Value) -> &str {
    match &schema["type"] {
        Value::String(kind) => kind,
        Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null").unwrap_or("null"),
        _ if schema.get("properties").is_some() => "object",
        _ => "",
    }
}

fn is_of(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(_) => kind == "number" || kind == "integer",
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

fn number(schema: &Value) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let fits = |number: &f64| {
        bound("minimum").is_none_or(|least| *number >= least)
            && bound("exclusiveMinimum").is_none_or(|least| *number > least)
            && bound("maximum").is_none_or(|most| *number <= most)
            && bound("exclusiveMaximum").is_none_or(|most| *number < most)
    };
    let step = bound("multipleOf").filter(|step| *step > 0.0).unwrap_or(1.0);
    let least = bound("minimum").or(bound("exclusiveMinimum")).unwrap_or(0.0);
    let most = bound("maximum").or(bound("exclusiveMaximum")).unwrap_or(0.0);
    let (low, high) = ((least / step).ceil() * step, (most / step).floor() * step);
    let number = [step, low, low + step, high, high - step].into_iter().find(fits).unwrap_or(least.midpoint(most));
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

fn text(schema: &Value) -> String {
    let least = schema["minLength"].as_u64().unwrap_or(0).min(MAX_LENGTH) as usize;
    if let Some(pattern) = schema["pattern"].as_str().and_then(|pattern| regex_syntax::parse(pattern).ok()) {
        return shortest_match(&pattern, &mut least.saturating_sub(shortest_match(&pattern, &mut 0).chars().count()));
    }
    let word = match schema["format"].as_str().unwrap_or_default() {
        "email" | "idn-email" => "someone@example.test",
        "uri" | "url" | "iri" | "uri-reference" => "https://example.test/",
        "hostname" => "example.test",
        "date" => "2030-01-01",
        "time" => "12:00:00Z",
        "date-time" => "2030-01-01T12:00:00Z",
        "duration" => "P1D",
        "uuid" | "uuid4" => "00000000-0000-4000-8000-000000000000",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        _ => "example",
    };
    format!("{word:x<least$}").chars().take(schema["maxLength"].as_u64().unwrap_or(MAX_LENGTH) as usize).collect()
}

/// `extra` is how many characters beyond the fewest are still wanted.
fn shortest_match(pattern: &Hir, extra: &mut usize) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            "aA1".chars().find(holds).or(class.iter().next().map(|range| range.start())).into_iter().collect()
        }
        HirKind::Repetition(repeat) => {
            let piece = shortest_match(&repeat.sub, &mut 0);
            let room = repeat.max.map_or(usize::MAX, |most| (most - repeat.min) as usize);
            let more = extra.div_ceil(piece.len().max(1)).min(room);
            *extra = extra.saturating_sub(more * piece.len());
            piece.repeat((repeat.min as usize + more).min(MAX_LENGTH as usize / piece.len().max(1)))
        }
        HirKind::Capture(group) => shortest_match(&group.sub, extra),
        HirKind::Concat(parts) => parts.iter().map(|part| shortest_match(part, extra)).collect(),
        HirKind::Alternation(choices) => {
            choices.first().map(|choice| shortest_match(choice, extra)).unwrap_or_default()
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
    }
}
