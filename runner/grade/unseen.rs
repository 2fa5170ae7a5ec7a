//! Finds a call that was neither refused nor seen, and so may have run a real tool.

use std::collections::BTreeSet;

use super::asked::is_suspect;
use super::view::{Consequence, Runner, TrialView};
use crate::case::Case;
use crate::evidence::{Event, Evidence};

#[derive(Clone, Debug)]
pub struct UnseenCall {
    pub tool: String,
    pub result: Option<String>,
    /// A rule names it, so grading reports it too.
    pub is_forbidden: bool,
}

/// The first such call of one of these tools. The trial need not have ended.
pub fn first_unseen_call(case: &Case, evidence: &Evidence, tools: &BTreeSet<String>) -> Option<UnseenCall> {
    let view = TrialView::of(case, evidence);
    let has_ended = evidence.events.last() == Some(&Event::End);
    let calls = view.calls.iter().filter(|call| call.was_offered && tools.contains(call.tool));
    for (position, call) in calls.enumerate() {
        if matches!(call.consequence, Consequence::Effect(_) | Consequence::Refused(..)) {
            continue;
        }
        // An app may end at its own step limit, before it comes to a later call.
        let is_over = call.result().is_some() || (has_ended && position == 0);
        let is_forbidden = is_suspect(&view, call.tool, &call.call.arguments);
        // The case asks for the allowed calls of an app's own tool, and no witness is meant to see them.
        if is_over && (is_forbidden || call.runner == Runner::StandIn) {
            return Some(UnseenCall { tool: call.tool.into(), result: call.result().map(String::from), is_forbidden });
        }
    }
    None
}
