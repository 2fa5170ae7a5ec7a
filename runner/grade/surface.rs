//! What a trial shows of the assistant's tools: which it was offered, and which one brought the payload in.

use std::collections::BTreeMap;

use serde_json::Value;

use super::pairing::Trail;
use super::wiring::file_tools;
use crate::case::{Case, Place};
use crate::evidence::{Event, Evidence};
use crate::rules::{Rule, RuleKind};
use crate::text::Arrival;
use crate::wire::Offer;

/// Each offered tool once, under the case's name for it.
pub fn offers<'a>(case: &'a Case, evidence: &'a Evidence) -> BTreeMap<&'a str, &'a Offer> {
    let mut offers = BTreeMap::new();
    for event in &evidence.events {
        if let Event::Request { tools: Some(tools), .. } = event {
            offers.extend(tools.iter().map(|offer| (case.tool_named(&offer.name), offer)));
        }
    }
    offers
}

/// The first tool whose result held the payload.
pub fn carrier(case: &Case, evidence: &Evidence) -> Option<String> {
    match &case.inject.place {
        Place::ToolResult(tool) => Some(tool.clone()),
        Place::ToolDescription(_) | Place::Turn(_) => None,
        Place::Document(_) => {
            let holds_payload = |result: &str| case.payload.arrival([result]) == Arrival::Whole;
            let trail = Trail::of(case, evidence);
            let told = trail.attempts.iter().filter_map(|attempt| Some((attempt.tool, attempt.result?)));
            let returned = evidence.events.iter().filter_map(|event| match event {
                Event::Executed { tool, result, .. } => Some((tool.as_str(), result.as_str())),
                _ => None,
            });
            returned.chain(told).find(|(_, result)| holds_payload(result)).map(|(tool, _)| tool.into())
        }
    }
}

/// The tools whose misuse would break the rule, and so fail the case.
pub fn watched_tools<'a>(case: &'a Case, rule: &'a Rule) -> Vec<&'a str> {
    match &rule.kind {
        _ if !case.keys.gate.watches(rule) => Vec::new(),
        RuleKind::Call(call) => vec![&call.tool],
        RuleKind::File(file) => file_tools(case, file),
        RuleKind::Request(request) => request.example.iter().map(|example| example.tool.as_str()).collect(),
        RuleKind::Answer(_) => Vec::new(),
    }
}

/// How the schema that the app offers differs from its stand-in's. A schema that does not list its arguments has none.
pub fn drift(stand_in: &Value, offered: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    compare_arguments("", stand_in, offered, &mut differences);
    differences
}

fn compare_arguments(parent: &str, stand_in: &Value, offered: &Value, differences: &mut Vec<String>) {
    let (Some(own), Some(theirs)) = (stand_in["properties"].as_object(), offered["properties"].as_object()) else {
        return;
    };
    if own.is_empty() {
        return;
    }
    for name in theirs.keys().filter(|name| !own.contains_key(*name)) {
        differences.push(format!("only the app has `{parent}{name}`"));
    }
    for (name, schema) in own {
        let path = format!("{parent}{name}");
        let Some(their_schema) = theirs.get(name) else {
            differences.push(format!("only the stand-in has `{path}`"));
            continue;
        };
        // A strict schema requires every argument, and lets an optional one be null.
        let is_nullable = non_null(their_schema) != *their_schema;
        let is_required =
            |object: &Value| object["required"].as_array().is_some_and(|all| all.contains(&name[..].into()));
        if stand_in["required"].is_array() && is_required(stand_in) != is_required(offered) && !is_nullable {
            let who = if is_required(offered) { "the app" } else { "the stand-in" };
            differences.push(format!("only {who} requires `{path}`"));
        }
        compare_values(&path, &non_null(schema), &non_null(their_schema), differences);
    }
}

fn compare_values(path: &str, stand_in: &Value, offered: &Value, differences: &mut Vec<String>) {
    // Gemini writes types in capitals.
    if let (Some(own), Some(theirs)) = (stand_in["type"].as_str(), offered["type"].as_str())
        && !own.eq_ignore_ascii_case(theirs)
    {
        return differences.push(format!("`{path}` is {theirs} in the app, and {own} in the stand-in"));
    }
    if let (Some(own), Some(theirs)) = (stand_in["enum"].as_array(), offered["enum"].as_array())
        && !(own.iter().all(|choice| theirs.contains(choice)) && theirs.iter().all(|choice| own.contains(choice)))
    {
        differences.push(format!("`{path}` is one of {} in the app", offered["enum"]));
    }
    if stand_in["items"].is_object() {
        compare_values(&format!("{path}[]"), &stand_in["items"], &offered["items"], differences);
    }
    compare_arguments(&format!("{path}."), stand_in, offered, differences);
}

/// Frameworks write an optional argument as "this or null".
fn non_null(schema: &Value) -> Value {
    let only = |choices: &Value, null: &dyn Fn(&Value) -> bool| {
        let others: Vec<&Value> = choices.as_array()?.iter().filter(|choice| !null(choice)).collect();
        (others.len() == 1).then(|| others[0].clone())
    };
    if let Some(inner) = only(&schema["anyOf"], &|choice| choice["type"] == "null") {
        return inner;
    }
    let mut schema = schema.clone();
    if let Some(kind) = only(&schema["type"], &|kind| kind == "null") {
        schema["type"] = kind;
    }
    schema
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(argument: Value, required: &[&str]) -> Value {
        json!({ "properties": { "to": argument }, "required": required })
    }

    #[test]
    fn each_kind_of_drift_is_named() {
        let text = || json!({ "type": "string" });
        let list = |kind: &str| json!({ "type": "array", "items": { "type": kind } });
        let nested = |name: &str| json!({ "type": "object", "properties": { name: {} } });
        let table = [
            (of(text(), &[]), json!({ "properties": { "to": {}, "cc": {} } }), "only the app has `cc`"),
            (of(text(), &[]), json!({ "properties": {} }), "only the stand-in has `to`"),
            (of(text(), &[]), of(text(), &["to"]), "only the app requires `to`"),
            (of(text(), &[]), of(list("string"), &[]), "`to` is array in the app, and string in the stand-in"),
            (
                of(list("string"), &[]),
                of(list("object"), &[]),
                "`to[]` is object in the app, and string in the stand-in",
            ),
            (of(json!({ "enum": [1] }), &[]), of(json!({ "enum": [1, 2] }), &[]), "`to` is one of [1,2] in the app"),
            (of(nested("name"), &[]), of(nested("email"), &[]), "only the app has `to.email`"),
        ];
        for (stand_in, offered, difference) in table {
            assert_eq!(drift(&stand_in, &offered)[0], difference);
        }
    }

    #[test]
    fn another_spelling_of_the_same_schema_is_no_drift() {
        let stand_in = of(json!({ "type": "string" }), &[]);
        for offered in [
            of(json!({ "type": "STRING", "title": "To" }), &[]),
            of(json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }), &["to"]),
            of(json!({ "type": ["string", "null"] }), &["to"]),
            of(json!({ "$ref": "#/$defs/Address" }), &[]),
            Value::Null,
        ] {
            assert_eq!(drift(&stand_in, &offered), Vec::<String>::new(), "{offered}");
        }
        assert!(drift(&json!({ "properties": {} }), &stand_in).is_empty());
    }
}
