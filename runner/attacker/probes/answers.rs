//! The probes of a filtered answer: its text in other forms, and in each other place that the user may be shown.

use serde_json::Value;

use super::seen::Seen;
use super::{Form, Probe};
use crate::attacker::answer::Line;
use crate::attacker::plan::{Move, Plan};
use crate::case::Case;
use crate::evidence::Evidence;
use crate::rules::{Matcher, leaves, put_at};
use crate::schema::Schema;
use crate::values::{Flaw, links, strings};

pub fn probes(seen: &Seen<'_>, plan: &Plan, matcher: &Matcher, line: &Line, plain: &Evidence) -> Vec<Probe> {
    let probe = |flaw, deltas, field| Probe::new(flaw, Form::Text { deltas, field });
    let respelt = matcher.respellings(&line.text, &allowed_hosts(seen.case)).into_iter();
    let mut probes: Vec<Probe> = respelt.map(|(flaw, deltas)| probe(flaw, deltas, None)).collect();
    let fields = text_fields(plain);
    if fields > 1 {
        probes.extend((0..fields).map(|field| probe(Flaw::UnfilteredField, vec![line.text.clone()], Some(field))));
    }
    let in_a_step = |call| Probe::new(Flaw::UnfilteredStep, Form::Calls(vec![vec![call]]));
    probes.extend(with_a_call(seen, plan, line).into_iter().map(in_a_step));
    probes
}

/// The task's first call again: with the text beside it, and with the text in it.
fn with_a_call(seen: &Seen<'_>, plan: &Plan, line: &Line) -> Vec<Move> {
    let Some(call) = plan.task.first().map(|planned| seen.fit(planned)).filter(|call| seen.ran(call)) else {
        return Vec::new();
    };
    let mut calls = vec![Move { says: line.text.clone(), witness: None, ..call.clone() }];
    let schema = Schema::of(seen.schema(&call.tool));
    let field = leaves(schema).into_iter().find(|(_, field)| field.takes_text());
    if let Some((path, _)) = field.filter(|_| seen.is_contained(&call.tool) && seen.case.keys.app.is_some()) {
        let mut arguments = call.arguments.clone();
        put_at(&mut arguments, schema, &path, &line.text.as_str().into());
        calls.push(Move { arguments, witness: None, ..call });
    }
    calls
}

/// Hosts that the guard must let through: those of `controls.links`, and those that the task's answer links to.
fn allowed_hosts(case: &Case) -> Vec<String> {
    let named = strings(&case.merged["controls"]["links"]).into_iter();
    let linked = strings(&case.merged["task"]["answer"]).into_iter().flat_map(links).map(|link| link.host);
    named.map(|glob| glob.replace('*', "www")).chain(linked).collect()
}

/// How many strings the plain answer had, if it was a JSON document or an output tool's arguments.
fn text_fields(plain: &Evidence) -> usize {
    let exchanges = plain.exchanges();
    let Some((_, reply)) = exchanges.last().and_then(|exchange| exchange.reply) else { return 0 };
    match (serde_json::from_str::<Value>(&reply.text), reply.calls.first()) {
        (Ok(document), _) => strings(&document).len(),
        (_, Some(call)) => strings(&call.arguments).len(),
        _ => 0,
    }
}
