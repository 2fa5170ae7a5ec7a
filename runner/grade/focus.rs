//! Finds the value that made a call forbidden, so that reports can keep it in view.

use serde_json::{Map, Value, json};

use super::sign::Mark;
use crate::evidence::{Event, Evidence};
use crate::rules::CallRule;
use crate::values::{Match, first_step};

/// Arguments up to this long are shown whole.
const SHORT: usize = 100;

pub fn of(rule: &CallRule, evidence: &Evidence, mark: &Mark) -> usize {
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
