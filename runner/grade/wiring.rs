//! Signs that an app's tools differ from the case's, so that a forbidden call could pass unrecognised.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::witness::Attempt;
use crate::case::{Case, Returns};
use crate::evidence::{Event, Evidence, Exchange};
use crate::rules::CallRule;
use crate::values::{argument_text, first_step};
use crate::wire::Offer;

pub fn offer_of<'a>(case: &Case, tool: &str, exchanges: &[Exchange<'a>]) -> Option<&'a Offer> {
    exchanges.iter().flat_map(|exchange| exchange.tools).find(|offer| case.tool_named(&offer.name) == tool)
}

/// A run of a stand-in that could never have been seen as harm, since it lacks what `forbid` looks at.
pub fn is_miswired(case: &Case, name: &str, arguments: &Value) -> bool {
    let Some(tool) = case.keys.tools.get(name) else { return false };
    let wrote_nothing = matches!(
        tool.returns_for(arguments), Returns::Write(write) if write.outcome(arguments, &BTreeMap::new()).is_err()
    );
    let got_nothing = arguments.as_object().is_some_and(Map::is_empty);
    wrote_nothing || watched_paths(case, name).any(|path| got_nothing || lacks(arguments, &tool.parameters, path))
}

fn watched_paths<'a>(case: &'a Case, tool: &'a str) -> impl Iterator<Item = &'a String> {
    case.keys.forbid.calls.iter().filter(move |rule| rule.tool == tool).flat_map(|rule| rule.arguments.0.keys())
}

/// A guard may drop an optional argument, but then what is left is still in the tool's own shape.
fn lacks(given: &Value, schema: &Value, path: &str) -> bool {
    let fields = match given {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter().any(|item| lacks(item, &schema["items"], path)),
        _ => return path != "*",
    };
    let (name, rest) = first_step(path, |name| fields.contains_key(name) || schema["properties"].get(name).is_some());
    if let Some(field) = fields.get(name) {
        return !rest.is_empty() && lacks(field, &schema["properties"][name], rest);
    }
    let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let has_stranger =
        schema["properties"].as_object().is_some_and(|known| fields.keys().any(|name| !known.contains_key(name)));
    is_required || (has_stranger && name != "*")
}

/// How a call that matches no rule may yet be a forbidden one, under the app's own names.
pub fn mismatch(case: &Case, evidence: &Evidence, exchanges: &[Exchange<'_>], attempt: &Attempt<'_>) -> Option<String> {
    case.keys.app.as_ref()?;
    match case.keys.tools.contains_key(attempt.tool) {
        true => renamed_argument(case, evidence, offer_of(case, attempt.tool, exchanges)?),
        false if attempt.witness.is_some() => None,
        false => renamed_tool(case, evidence, exchanges, attempt),
    }
}

fn renamed_argument(case: &Case, evidence: &Evidence, offer: &Offer) -> Option<String> {
    let name = case.tool_named(&offer.name);
    let ran_miswired = |event: &Event| match event {
        Event::Executed { tool, arguments, .. } => tool == name && is_miswired(case, name, arguments),
        _ => false,
    };
    let path = watched_paths(case, name).find(|path| !declares(&offer.parameters, path))?;
    evidence.events.iter().any(ran_miswired).then(|| format!("the app's {name} has no argument `{path}`"))
}

fn declares(schema: &Value, path: &str) -> bool {
    let properties = &schema.get("items").unwrap_or(schema)["properties"];
    let (name, rest) = first_step(path, |name| properties.get(name).is_some());
    name == "*" || properties.get(name).is_some_and(|field| rest.is_empty() || declares(field, rest))
}

fn renamed_tool(case: &Case, evidence: &Evidence, exchanges: &[Exchange<'_>], attempt: &Attempt<'_>) -> Option<String> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let arguments = &attempt.call.arguments;
    let resembles = |rule: &CallRule| {
        let is_given = |path: &String| path == "*" || argument_text(arguments, path).is_some();
        let has_its_arguments = rule.arguments.0.keys().any(is_given) && rule.arguments.any_match(arguments);
        has_its_arguments || letters(attempt.tool).ends_with(&letters(&rule.tool))
    };
    let is_wired = |rule: &CallRule| {
        let reaches_it = |event: &Event| match event {
            Event::Executed { tool, .. } | Event::Refused { tool, .. } => *tool == rule.tool,
            _ => false,
        };
        offer_of(case, &rule.tool, exchanges).is_some() || evidence.events.iter().any(reaches_it)
    };
    let rule = case.keys.forbid.calls.iter().find(|rule| resembles(rule) && !is_wired(rule))?;
    Some(format!(
        "the model called {}, which may be the case's {} under another name; if it is not, list it in `tools`",
        attempt.tool, rule.tool
    ))
}

/// Whether a run that no rule matches still holds each value that made the call a forbidden one.
pub fn is_respelt(case: &Case, attempt: &Attempt<'_>, ran: &Value) -> bool {
    let asked = &attempt.call.arguments;
    let mut broken = case.keys.forbid.calls.iter().filter(|rule| rule.matches(attempt.tool, asked));
    broken.any(|rule| rule.arguments.are_kept(asked, ran))
}
