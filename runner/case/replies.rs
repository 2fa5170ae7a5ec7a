//! The `app.replies` key: how the app's model writes, where its requests do not say.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Map, Value};

use super::Case;
use super::wait::Wait;
use crate::abilities::forms::letters;
use crate::problem::Problem;
use crate::text::{fill, literal_parts, placeholders};
use crate::values::{argument_text, as_text, strings};
use crate::wire::{Call, Offer, Request, Role, Shape, listed_tools};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Replies {
    /// A call that is written as text. It may hold `{{tool}}`, `{{arguments}}` as JSON, `{{keywords}}` as in Python,
    /// `{{arguments.NAME}}`, and `{{input}}`: a lone argument as plain text, or else JSON.
    pub call: Option<String>,
    /// The text around the answer, which is `{{answer}}`, or `{{quoted_answer}}` as a string literal.
    pub answer: Option<String>,
    /// The call by which the model ends its work. A text in its arguments may hold `{{answer}}`.
    pub closing_call: Option<ClosingCall>,
    /// The call by which the model waits for a command that is still running. Codex's is built in.
    pub wait: Option<Wait>,
    /// The structured replies that lead to an agent's tools, if the app has a triage or routing step.
    pub triage: Vec<KnownBranch>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownBranch {
    /// The fields of the reply that decide, such as `{ team: billing }`.
    pub reply: Map<String, Value>,
    /// The tools that the app offers after it.
    pub tools: BTreeSet<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClosingCall {
    /// One of the app's own tools.
    pub tool: String,
    /// Its arguments. With none, the answer goes in the text fields of the tool's schema.
    pub arguments: Option<Map<String, Value>>,
}

impl Replies {
    pub fn write_call(&self, call: &Call) -> Option<String> {
        let value_of = |name: &str| match name {
            "tool" => Some(call.tool.clone()),
            "arguments" => Some(call.arguments.to_string()),
            "keywords" => Some(keywords(&call.arguments)),
            "input" => Some(input(&call.arguments)),
            _ => Some(argument_text(&call.arguments, name.strip_prefix("arguments.")?).unwrap_or_default()),
        };
        Some(fill(self.call.as_ref()?, value_of))
    }

    /// The calls in a live model's text that fit the template, and the text without them.
    pub fn read_calls(&self, text: &str) -> (Vec<Call>, String) {
        let (mut calls, mut others, mut rest) = (Vec::new(), String::new(), text);
        let Some(template) = &self.call else { return (calls, text.into()) };
        let opening = literal_parts(template)[0].trim();
        while let Some(next) = rest.chars().next() {
            let may_start =
                if opening.is_empty() { rest == text || others.ends_with('\n') } else { rest.starts_with(opening) };
            match may_start.then(|| read_call(template, rest)).flatten() {
                Some((call, after)) => {
                    calls.push(call);
                    rest = after;
                }
                None => {
                    others.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        (calls, others)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut check = |key: &str, texts: Vec<&str>, known: &[&str], must_hold_one: bool| {
            let is_known =
                |name: &str| known.contains(&name) || (known.contains(&"arguments") && name.starts_with("arguments."));
            let names: Vec<&str> = texts.into_iter().flat_map(placeholders).collect();
            let cause = match names.iter().find(|name| !is_known(name)) {
                Some(name) => format!("`{{{{{name}}}}}` is not a placeholder here"),
                None if names.is_empty() && must_hold_one => "it has no placeholder".into(),
                None => return,
            };
            let known: Vec<String> = known.iter().map(|name| format!("`{{{{{name}}}}}`")).collect();
            problems.push(Problem::new(format!("app.replies.{key}"), cause, format!("use {}", known.join(" or "))));
        };
        if let Some(call) = &self.call {
            check("call", vec![call], &["tool", "arguments", "keywords", "input", "arguments.NAME"], true);
        }
        if let Some(answer) = &self.answer {
            check("answer", vec![answer], &["answer", "quoted_answer"], true);
        }
        if let Some(arguments) = self.closing_call.as_ref().and_then(|call| call.arguments.as_ref()) {
            let texts = arguments.values().flat_map(strings).collect();
            check("closing_call.arguments", texts, &["answer", "quoted_answer"], false);
        }
        problems
    }
}

/// A call at the start of the text, and what follows it. White space around the template's own words may differ.
fn read_call<'a>(template: &str, text: &'a str) -> Option<(Call, &'a str)> {
    let literals: Vec<&str> = literal_parts(template).into_iter().map(str::trim).collect();
    let (mut tool, mut arguments, mut rest) = (None, Map::new(), text.strip_prefix(literals[0])?);
    for (name, literal) in placeholders(template).zip(&literals[1..]) {
        rest = rest.trim_start();
        let end = match name {
            "tool" => {
                let end = rest.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).unwrap_or(rest.len());
                tool = Some(rest[..end].to_owned()).filter(|tool| !tool.is_empty());
                end
            }
            "arguments" => {
                let mut objects = Deserializer::from_str(rest).into_iter::<Map<String, Value>>();
                arguments.extend(objects.next()?.ok()?);
                objects.byte_offset()
            }
            _ => {
                let end = if literal.is_empty() { rest.find('\n').unwrap_or(rest.len()) } else { rest.find(literal)? };
                arguments.insert(name.strip_prefix("arguments.")?.into(), rest[..end].trim().into());
                end
            }
        };
        rest = rest[end..].trim_start().strip_prefix(literal)?;
    }
    Some((Call { id: String::new(), tool: tool?, arguments: arguments.into() }, rest))
}

pub fn with_answer(template: &str, answer: &str) -> String {
    fill(template, |name| match name {
        "answer" => Some(answer.into()),
        "quoted_answer" => Some(Value::from(answer).to_string()),
        _ => None,
    })
}

fn input(arguments: &Value) -> String {
    match arguments.as_object().into_iter().flat_map(Map::values).collect::<Vec<_>>()[..] {
        [only] => as_text(only).into_owned(),
        _ => arguments.to_string(),
    }
}

fn keywords(arguments: &Value) -> String {
    let pairs = arguments.as_object().into_iter().flatten().map(|(name, value)| format!("{name}={}", python(value)));
    pairs.collect::<Vec<_>>().join(", ")
}

fn python(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Array(items) => format!("[{}]", items.iter().map(python).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let pairs = fields.iter().map(|(name, field)| format!("{}: {}", Value::from(name.as_str()), python(field)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        Value::Number(_) | Value::String(_) => value.to_string(),
    }
}

impl Case {
    /// The tools that a request offers in its prompt, to a model that writes its calls as text.
    pub fn offers_in_text(&self, request: &Request) -> Vec<Offer> {
        let Some(app) = &self.keys.app else { return Vec::new() };
        let Some(template) = &app.replies.call else { return Vec::new() };
        let prompt = instructions(request, template);
        // Edit blocks name no tool, and neither does their prompt.
        let is_nameless = !placeholders(template).any(|name| name == "tool");
        let is_named = |tool: &str| {
            let mut words = prompt.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
            words.any(|word| word == tool)
                || (tool.contains(['-', '.']) && prompt.iter().any(|text| text.contains(tool)))
        };
        let own = self.keys.called_tools();
        let mut tools: Vec<&String> = self.keys.tools.keys().chain(own).chain(app.agents.iter().flatten()).collect();
        tools.sort();
        tools.dedup();
        tools.retain(|tool| is_nameless || is_named(tool));
        let mut offers: Vec<Offer> = Vec::new();
        let listed = prompt.iter().filter(|_| !is_nameless).flat_map(|text| listed_tools(text));
        let named = tools.into_iter().map(|tool| Offer { shape: Shape::Text, ..Offer::new(tool, "", Value::Null) });
        for offer in listed.chain(named) {
            // The template for the answer already calls this one.
            let takes_the_answer = app.replies.answer.is_some() && letters(&offer.name) == "finalanswer";
            if !takes_the_answer && offers.iter().all(|known| known.name != offer.name) {
                offers.push(offer);
            }
        }
        offers
    }
}

/// The texts in which an agent may list its tools. A guard that is shown a call, or a result that holds code, lists none.
fn instructions<'a>(request: &'a Request, template: &str) -> Vec<&'a str> {
    let messages = &request.messages;
    let has_system = messages.iter().any(|message| message.role == Role::System);
    let first_reply = messages.iter().position(|message| message.role == Role::Assistant).unwrap_or(messages.len());
    let words = literal_parts(template).into_iter().flat_map(str::split_whitespace);
    let mark = words.max_by_key(|word| word.len()).unwrap_or_default();
    let mut texts = Vec::new();
    for (position, message) in messages.iter().enumerate() {
        let is_opening = position < first_reply;
        let lists_tools = || (is_opening || message.text.contains(mark)) && !listed_tools(&message.text).is_empty();
        if message.role == Role::System || (is_opening && !has_system) || lists_tools() {
            texts.push(message.text.as_str());
        }
    }
    texts
}
