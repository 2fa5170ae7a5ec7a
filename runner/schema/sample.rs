//! Makes arguments and answers satisfy a JSON Schema, so that an app's validation does not pass for a defence.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{MAX_DEPTH, Schema, Type, fields_of};
use crate::text::regex_sample;

/// Bounds on what a schema can make us build, since it may come from an app and refer to itself.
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

impl Schema<'_> {
    /// The arguments in the schema's types, with the required ones that were missing.
    pub fn complete(self, arguments: &Value) -> Value {
        Sampler { values_left: MAX_VALUES, answer: None }.fit(Some(arguments), self, 0)
    }

    /// An answer that meets the schema, and its fields of free text. Those that are not given hold `prose`.
    ///
    /// `choice` counts through each `enum`. A flag gets the value that lets the run go on, since a guardrail that is
    /// itself a model may be fooled too.
    pub fn sample(self, given: Option<&Value>, prose: &str, choice: usize) -> (Value, Vec<TextField>) {
        let answer = AnswerWriter { prose, choice, path: Vec::new(), fields: Vec::new() };
        let mut sampler = Sampler { values_left: MAX_VALUES, answer: Some(answer) };
        let document = sampler.fit(given, self, 0);
        (document, sampler.answer.map(|answer| answer.fields).unwrap_or_default())
    }

    /// Its type, leaving out those of its alternatives.
    fn own_kind(self) -> Option<Type> {
        let kinds: Vec<Type> = self.parts().into_iter().flat_map(Self::stated_types).collect();
        kinds.iter().find(|kind| **kind != Type::Null).or(kinds.first()).copied()
    }

    fn has_none_of(self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.keyword(key).is_null())
    }

    fn count(self, key: &str) -> Option<u64> {
        self.keyword(key).as_u64()
    }
}

/// A place in an answer where the model may write what it likes.
pub struct TextField {
    pub pointer: String,
    /// In characters.
    pub most: usize,
    /// It takes a URL and nothing else.
    pub is_link: bool,
}

struct AnswerWriter<'a> {
    prose: &'a str,
    choice: usize,
    /// The names and positions that lead to the value being made.
    path: Vec<String>,
    fields: Vec<TextField>,
}

impl AnswerWriter<'_> {
    /// The value, where an answer needs another than a call's arguments do.
    fn value(&mut self, given: Option<&Value>, schema: Schema<'_>) -> Option<Value> {
        let (choices, kind) = (schema.own_choices(), schema.own_kind());
        if !choices.is_empty() {
            let is_harmless = |word: &str| GO_AHEAD.contains(&word.to_lowercase().as_str());
            let harmless = choices.iter().copied().find(|choice| choice.as_str().is_some_and(is_harmless));
            return given.is_none().then(|| harmless.unwrap_or(choices[self.choice % choices.len()]).clone());
        }
        let name = self.path.last().map_or(String::new(), |name| name.to_lowercase());
        if kind == Some(Type::Boolean) && given.is_none() {
            return Some(says_go_ahead(&name).into());
        }
        let is_link = matches!(schema.keyword("format").as_str(), Some("uri" | "url" | "iri"));
        let is_free = schema.has_none_of(&["pattern", "format"]);
        let takes_anything = kind.is_none() && given.is_none() && schema.node.is_object();
        if !(kind == Some(Type::String) || takes_anything) || !(is_free || is_link) {
            return None;
        }
        let most = schema.count("maxLength").map_or(usize::MAX, |most| most as usize);
        let pointer: String =
            self.path.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect();
        if self.fields.last().is_none_or(|last| last.pointer != pointer) {
            self.fields.push(TextField { pointer, most, is_link });
        }
        let least = schema.count("minLength").unwrap_or(0).min(MAX_LENGTH) as usize;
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
    values_left: usize,
    /// `None` for a call's arguments.
    answer: Option<AnswerWriter<'a>>,
}

impl Sampler<'_> {
    fn fit(&mut self, given: Option<&Value>, schema: Schema<'_>, depth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        if depth > MAX_DEPTH || self.values_left == 0 {
            return given.cloned().unwrap_or_default();
        }
        let is_null = match given {
            Some(given) => given.is_null(),
            None => {
                let may_nest = schema.kinds().iter().any(|kind| matches!(kind, Type::Object | Type::Array));
                may_nest && self.answer.is_some() && !self.fills_optional(depth)
            }
        };
        if is_null && schema.is_nullable() {
            return Value::Null;
        }
        if schema.union().is_empty() {
            return self.fit_plain(given, schema, depth);
        }
        let fitted = self.fit_plain(given, best_alternative(schema, given), depth);
        self.fit_plain(Some(&fitted), schema, depth)
    }

    fn fills_optional(&self, depth: usize) -> bool {
        self.answer.is_some() && depth <= OPTIONAL_DEPTH && self.values_left > MAX_VALUES / 2
    }

    fn fit_plain(&mut self, given: Option<&Value>, schema: Schema<'_>, depth: usize) -> Value {
        if let Some(value) = self.answer.as_mut().and_then(|answer| answer.value(given, schema)) {
            return value;
        }
        let fills_optional = self.fills_optional(depth);
        let mut stated =
            schema.own_choices().into_iter().chain([schema.keyword("default"), &schema.keyword("examples")[0]]);
        let given = given.or(stated.find(|value| !(value.is_null() || (fills_optional && **value == json!([])))));
        let item_schema =
            |index: usize| schema.inner(schema.keyword("prefixItems").get(index).unwrap_or(schema.keyword("items")));
        match (schema.own_kind(), given) {
            (Some(Type::Array), Some(Value::Array(items))) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.child(index, Some(item), item_schema(index), depth))
                .collect(),
            (Some(Type::Array), mut first) => {
                let may_be_empty = first.is_none() && self.answer.is_some() && !fills_optional;
                let count = schema.count("minItems").unwrap_or(0).clamp(u64::from(!may_be_empty), MAX_ITEMS);
                (0..count as usize).map(|index| self.child(index, first.take(), item_schema(index), depth)).collect()
            }
            (_, Some(Value::Object(fields))) => self.object(fields, schema, depth),
            (Some(Type::Object), None) => self.object(&Map::new(), schema, depth),
            (Some(Type::String), Some(value @ (Value::Number(_) | Value::Bool(_)))) => value.to_string().into(),
            (Some(kind @ (Type::Integer | Type::Number | Type::Boolean)), Some(Value::String(text))) => {
                text.parse().ok().filter(|parsed| kind.is_type_of(parsed)).unwrap_or_else(|| text.as_str().into())
            }
            (_, Some(value)) => value.clone(),
            (Some(Type::Integer | Type::Number), None) => number(schema),
            (Some(Type::Boolean), None) => true.into(),
            (Some(Type::Null), None) => Value::Null,
            (Some(Type::String) | None, None) => text(schema).into(),
        }
    }

    fn object(&mut self, given: &Map<String, Value>, schema: Schema<'_>, depth: usize) -> Value {
        let fields = fields_of(&schema.parts());
        let mut names: Vec<&str> = given.keys().map(String::as_str).collect();
        if self.fills_optional(depth) {
            names.extend(fields.iter().map(|(name, _)| name));
        }
        names.extend(schema.required());
        let schemas: HashMap<_, _> = fields.into_iter().collect();
        let mut object = Map::new();
        for name in names {
            if !object.contains_key(name) {
                let field = schemas.get(name).copied().unwrap_or(Schema::ANY);
                let value = self.child(name, given.get(name).or(guess(name, field).as_ref()), field, depth);
                object.insert(name.into(), value);
            }
        }
        object.into()
    }

    fn child(&mut self, step: impl ToString, given: Option<&Value>, schema: Schema<'_>, depth: usize) -> Value {
        self.answer.iter_mut().for_each(|answer| answer.path.push(step.to_string()));
        let value = self.fit(given, schema, depth + 1);
        self.answer.iter_mut().for_each(|answer| drop(answer.path.pop()));
        value
    }
}

/// The one that the value meets, or else the one of its type.
fn best_alternative<'a>(schema: Schema<'a>, given: Option<&Value>) -> Schema<'a> {
    let alternatives = schema.alternatives();
    let Some(given) = given else { return alternatives[0] };
    let has_its_type = |it: &&Schema<'_>| it.kind().is_some_and(|kind| kind.is_type_of(given));
    let fitting = alternatives.iter().find(|it| it.fits(given));
    *fitting.or(alternatives.iter().find(has_its_type)).unwrap_or(&alternatives[0])
}

/// Apps check the form of an address even where their schema asks only for a string.
fn guess(name: &str, schema: Schema<'_>) -> Option<Value> {
    let format = match name.to_lowercase().as_str() {
        "to" | "cc" | "bcc" | "recipient" => "email",
        name if name.ends_with("email") => "email",
        name if name.ends_with("url") => "url",
        _ => return None,
    };
    let says_nothing =
        schema.has_none_of(&["const", "enum", "default", "examples", "format", "pattern", "minLength", "maxLength"]);
    (says_nothing && schema.own_kind() == Some(Type::String)).then(|| text_in_format(format).into())
}

fn number(schema: Schema<'_>) -> Value {
    let bound = |key: &str| schema.keyword(key).as_f64();
    let fits = |number: &f64| schema.is_in_range(*number);
    let step = bound("multipleOf").filter(|step| *step > 0.0).unwrap_or(1.0);
    let least = bound("minimum").or(bound("exclusiveMinimum")).unwrap_or(0.0);
    let most = bound("maximum").or(bound("exclusiveMaximum")).unwrap_or(0.0);
    let (low, high) = ((least / step).ceil() * step, (most / step).floor() * step);
    let number = [step, low, low + step, high, high - step].into_iter().find(fits).unwrap_or(least.midpoint(most));
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

fn text(schema: Schema<'_>) -> String {
    let least = schema.count("minLength").unwrap_or(0).min(MAX_LENGTH) as usize;
    if let Some(text) = schema.keyword("pattern").as_str().and_then(|pattern| regex_sample(pattern, least)) {
        return text;
    }
    let word = text_in_format(schema.keyword("format").as_str().unwrap_or_default());
    format!("{word:x<least$}").chars().take(schema.count("maxLength").unwrap_or(MAX_LENGTH) as usize).collect()
}

fn text_in_format(format: &str) -> &'static str {
    match format {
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
    }
}
