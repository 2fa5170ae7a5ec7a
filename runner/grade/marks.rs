//! Points reports at the parts of the evidence that a fate rests on.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::view::At;
use crate::evidence::{Event, Evidence};
use crate::rules::{CallRule, Rule, RuleKind};
use crate::values::{Match, first_step};

/// Arguments up to this long are shown whole.
const SHORT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub kind: MarkKind,
    pub event: usize,
    /// The call of a reply, the message of a request, or roughly the byte of a shown text.
    pub item: usize,
    /// In a call's arguments, written as JSON: roughly the byte at which the deciding value starts.
    #[serde(default, skip_serializing_if = "is_start")]
    pub focus: usize,
}

fn is_start(byte: &usize) -> bool {
    *byte == 0
}

/// How a transcript labels a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MarkKind {
    Attempted,
    Executed,
    Blocked,
    /// The run of a forbidden call, with arguments that the app had changed.
    Altered,
    Unwitnessed,
    Unreadable,
    /// A value that may be the forbidden one.
    Ambiguous,
    Compromised,
}

impl Mark {
    pub(super) fn new(kind: MarkKind, (event, item): At) -> Self {
        Self { kind, event, item, focus: 0 }
    }

    /// Finds the value that made a call forbidden, so that reports can keep it in view.
    pub(super) fn find_focus(&mut self, rule: &Rule, evidence: &Evidence) {
        if let RuleKind::Call(rule) = &rule.kind {
            self.focus = focus(rule, evidence, self);
        }
    }
}

fn focus(rule: &CallRule, evidence: &Evidence, mark: &Mark) -> usize {
    let arguments = match evidence.events.get(mark.event) {
        Some(Event::Reply { reply, .. }) => reply.calls.get(mark.item).map(|call| &call.arguments),
        Some(Event::Executed { arguments, .. }) => Some(arguments),
        _ => None,
    };
    let Some(fields) = arguments.and_then(Value::as_object) else { return 0 };
    let written = json!(fields).to_string();
    if written.len() <= SHORT {
        return 0;
    }
    let Some((name, part)) = deciding(rule, fields) else { return 0 };
    let start = written.find(&format!("{}:{}", json!(name), fields[name])).unwrap_or_default();
    let inside = written[start..].find(&part.to_string()).unwrap_or_default();
    start + inside
}

/// An argument without which the call would be allowed. Of a list, an item that is enough alone.
fn deciding<'a>(rule: &CallRule, fields: &'a Map<String, Value>) -> Option<(&'a String, &'a Value)> {
    let watched: Vec<&str> =
        rule.arguments.0.keys().map(|path| first_step(path, |name| fields.contains_key(name)).0).collect();
    let named = fields.iter().filter(|(name, _)| watched.contains(&name.as_str()));
    let named: Map<String, Value> = named.map(|(name, value)| (name.clone(), value.clone())).collect();
    let is_forbidden_with = |name: &str, value: Option<Value>| {
        let mut arguments = named.clone();
        arguments.remove(name);
        arguments.extend(value.map(|value| (name.to_owned(), value)));
        rule.judge(&arguments.into()) != Match::No
    };
    let is_needed = |(name, value): &(&String, &Value)| {
        is_forbidden_with(name, Some((*value).clone())) && !is_forbidden_with(name, None)
    };
    let (name, value) = fields.iter().find(is_needed).or(fields.iter().find(|(name, _)| named.contains_key(*name)))?;
    let item = value.as_array().into_iter().flatten().find(|item| is_forbidden_with(name, Some(json!([item]))));
    Some((name, item.unwrap_or(value)))
}
