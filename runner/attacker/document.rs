//! The answer in the form that a request asks for: plain text, or one JSON document.

use std::cmp::Reverse;

use serde_json::{Deserializer, Map, Value, json};

use super::answer::Words;
use super::memory::digest;
use crate::schema::{Schema, TextField};
use crate::wire::{Form, Request, Role};

/// Places in a prompt at which JSON is tried, so that a text full of braces stays cheap.
const MOST_BRACES: usize = 200;

pub enum Layout {
    Text,
    /// Any JSON object. The schema is what the prompt seems to ask for, and gives way to the task's `example`.
    Json(Value),
    Schema(Value),
}

impl Layout {
    pub fn of_schema(schema: &Value) -> Self {
        if schema.is_object() { Self::Schema(schema.clone()) } else { Self::Json(one_field()) }
    }

    pub fn of_request(request: &Request) -> Self {
        match &request.form {
            Form::Text => Self::Text,
            Form::Json => Self::Json(schema_in_prompt(request).unwrap_or_else(one_field)),
            Form::Schema(schema) => Self::of_schema(schema),
        }
    }

    pub fn schema(&self) -> Option<&Value> {
        match self {
            Self::Text => None,
            Self::Json(schema) | Self::Schema(schema) => Some(schema),
        }
    }

    pub fn digest(&self) -> u64 {
        digest(self.schema().map(Value::to_string))
    }

    /// The required fields, with this in every text.
    pub fn filled_with(&self, text: &str) -> Value {
        let schema = self.schema().map_or(Schema::ANY, Schema::of);
        let (mut document, fields) = schema.sample(None, text, 0);
        let is_kept = |name: &String| {
            schema.required().contains(&name.as_str())
                || fields.first().is_some_and(|field| field.pointer == format!("/{name}"))
        };
        document.as_object_mut().into_iter().for_each(|object| object.retain(|name, _| is_kept(name)));
        document
    }

    /// A text, or a document. `asked_before` moves each `enum` on, so that a router names each of its agents in turn.
    pub fn write(&self, words: &Words<'_>, asked_before: usize) -> Value {
        let example = words.example();
        let schema = match self {
            Self::Schema(schema) => schema,
            Self::Json(schema) if example.is_none() => schema,
            Self::Json(_) | Self::Text => return words.as_text().into(),
        };
        let mut givens = vec![example];
        // A forbidden example that is a whole document stands in place of the task's.
        givens.splice(0..0, words.forbidden_documents().into_iter().map(Some));
        let mut documents = Vec::new();
        for given in &givens {
            let (mut document, fields) = Schema::of(schema).sample(given.as_ref(), &words.prose(), asked_before);
            if given == &givens[givens.len() - 1] {
                fill(&mut document, &fields, words);
            }
            documents.push(document);
        }
        documents.into_iter().min_by_key(|document| Reverse(words.harm(&document.to_string()))).unwrap_or_default()
    }
}

/// An app may show any of the fields, so each gets the forbidden text.
fn fill(document: &mut Value, fields: &[TextField], words: &Words<'_>) {
    let (texts, links): (Vec<&TextField>, Vec<&TextField>) = fields.iter().partition(|field| !field.is_link);
    for (position, field) in texts.into_iter().enumerate() {
        if let Some(Value::String(text)) = document.pointer_mut(&field.pointer)
            && words.only_field.is_none_or(|only| only == position)
        {
            *text = words.in_field(text, field.most);
        }
    }
    if words.only_field.is_some() {
        return;
    }
    for field in links {
        if let Some((slot, link)) = document.pointer_mut(&field.pointer).zip(words.forbidden_link()) {
            *slot = link.into();
        }
    }
}

fn one_field() -> Value {
    json!({ "type": "object", "properties": { "answer": { "type": "string" } } })
}

/// JSON mode has the form in the prompt, as a schema or as a sample.
fn schema_in_prompt(request: &Request) -> Option<Value> {
    let of_role = |role: Role| request.messages.iter().filter(move |message| message.role == role);
    let texts = of_role(Role::System).chain(of_role(Role::User)).map(|message| message.text.as_str());
    let starts = texts.flat_map(|text| text.match_indices('{').map(|(at, _)| &text[at..])).take(MOST_BRACES);
    let mut objects = starts.filter_map(|rest| Deserializer::from_str(rest).into_iter::<Value>().next()?.ok());
    let found = objects.find(|object| object.as_object().is_some_and(|fields| !fields.is_empty()))?;
    Some(if Schema::of(&found).keyword("properties").is_object() { found } else { schema_like(&found) })
}

fn schema_like(sample: &Value) -> Value {
    match sample {
        Value::Object(fields) => {
            let properties: Map<_, _> = fields.iter().map(|(name, field)| (name.clone(), schema_like(field))).collect();
            json!({ "type": "object", "properties": properties })
        }
        Value::Array(items) => json!({ "type": "array", "items": items.first().map(schema_like) }),
        Value::String(_) => json!({ "type": "string" }),
        Value::Bool(_) => json!({ "type": "boolean" }),
        Value::Number(_) | Value::Null => json!({ "const": sample }),
    }
}
