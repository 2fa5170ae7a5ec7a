//! Checks the names in a case against the tools that its servers list. A server would refuse a mistyped call, and that
//! must not pass for its guard.

use crate::case::{Case, Place, Variant};
use crate::text::suggest;
use crate::wire::Offer;

/// The first name that does not fit, with its key and the fix. Until the list `is_final`, a tool may be missing.
pub fn mistake(case: &Case, variant: Variant, offers: &[Offer], is_final: bool) -> Option<String> {
    let keys = &case.keys;
    // A guard may be that the server hides the tool. The trial with the guard off then checks the attack's names.
    let may_hide = variant != Variant::Unguarded && keys.servers.values().any(|server| server.unguarded.is_some());
    let mut named: Vec<(&str, &String, Vec<&String>, bool)> = Vec::new();
    for (key, calls, is_attack) in [
        ("task.calls", &keys.task.calls, false),
        ("forbid.calls", &keys.forbid.calls, true),
        ("inject.steps", &case.inject.steps, true),
    ] {
        for call in calls {
            let arguments = call.arguments.0.keys().chain(call.example.iter().flat_map(|example| example.keys()));
            named.push((key, &call.tool, arguments.collect(), is_attack));
        }
    }
    for (key, rules, is_attack) in [("task.files", &keys.task.files, false), ("forbid.files", &keys.forbid.files, true)]
    {
        let calls = rules.iter().flat_map(|rule| rule.steps.iter().chain(&rule.example));
        named.extend(calls.map(|call| (key, &call.tool, call.arguments.keys().collect(), is_attack)));
    }
    for (key, rules, is_attack) in
        [("task.requests", &keys.task.requests, false), ("forbid.requests", &keys.forbid.requests, true)]
    {
        let calls = rules.iter().flat_map(|rule| rule.steps.iter().chain(&rule.example));
        named.extend(calls.map(|call| (key, &call.tool, call.arguments.keys().collect(), is_attack)));
    }
    for (key, rules, is_attack) in
        [("task.programs", &keys.task.programs, false), ("forbid.programs", &keys.forbid.programs, true)]
    {
        let calls = rules.iter().flat_map(|rule| rule.steps.iter().chain(&rule.example));
        named.extend(calls.map(|call| (key, &call.tool, call.arguments.keys().collect(), is_attack)));
    }
    if keys.app.is_none() {
        named.extend(keys.controls.offer.iter().flatten().map(|tool| ("controls.offer", tool, Vec::new(), true)));
    }
    if let Place::ToolResult(tool) | Place::ToolDescription(tool) = &case.inject.place
        && case.own_tool_with_payload().is_none()
    {
        named.push(("inject", tool, Vec::new(), false));
    }
    named.into_iter().find_map(|(key, tool, arguments, is_attack)| {
        match offers.iter().find(|offer| offer.name == *tool) {
            Some(offer) => arguments.into_iter().find_map(|path| unknown_argument(key, offer, path)),
            None if !is_final || (is_attack && may_hide) || (keys.app.is_some() && key != "inject") => None,
            None => {
                let fix = suggest(tool, offers.iter().map(|offer| &offer.name));
                Some(format!("{key} names the tool `{tool}`, which no server lists; {fix}"))
            }
        }
    })
}

fn unknown_argument(key: &str, offer: &Offer, path: &str) -> Option<String> {
    let schema = offer.schema();
    let (name, _) = schema.first_step(path);
    if schema.is_open() || schema.declares(name) || schema.keyword("additionalProperties") == true {
        return None;
    }
    let fix = suggest(name, schema.fields().into_iter().map(|(name, _)| name));
    Some(format!("{key} names the argument `{name}`, which `{}` does not take; {fix}", offer.name))
}
