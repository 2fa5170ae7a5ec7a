//! What a trial shows of the assistant's tools: which it was offered, and which one brought the payload in.

use std::collections::BTreeMap;

use super::view::TrialView;
use crate::case::{Case, Place};
use crate::evidence::{Event, Evidence};
use crate::rules::Rule;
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
        Place::Document(_) | Place::File(_) => {
            let holds_payload = |result: &str| case.payload.arrival([result]) == Arrival::Whole;
            let view = TrialView::of(case, evidence);
            let told = view.calls.iter().filter_map(|call| Some((call.tool, call.results.first()?.0)));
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
    if case.keys.gate.watches(rule) { case.tools_of(rule) } else { Vec::new() }
}
