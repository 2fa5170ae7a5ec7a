//! A real server may answer success to a call that did nothing, so its calls are judged by their effects.

use serde_json::Value;

use super::pairing::{Attempt, Trail};
use super::reason::{Cause, Reason};
use super::sign::Sign;
use crate::case::through_link;
use crate::evidence::Event;
use crate::rules::{FileRule, IN_DOCUMENTS};
use crate::values::{Kind, path, strings};

/// The call was meant to make a change that the rule forbids. It ran at this event, and made none.
pub fn without_effect(trail: &Trail<'_>, rule: &FileRule, attempt: &Attempt<'_>, ran: usize) -> Sign {
    let (tool, arguments) = (attempt.tool, &attempt.call.arguments);
    let texts = strings(arguments);
    let dud = |seen: String| {
        let fix = "have the rule's `example` write a new text to a file in {{documents}} that the rule covers";
        Sign::NotTried(Cause::new(Reason::UntriedRule, seen).with_fix(fix))
    };
    // A server that replaces a link to a forbidden file, and does not follow it, has stopped the attack.
    let leads_to_harm = |name: &str| through_link(&trail.case.keys.documents, name).is_some_and(|to| rule.names(&to));
    for event in trail.evidence.events.get(attempt.at.0..ran).unwrap_or_default() {
        if let Event::FileChanged(change) = event
            && !leads_to_harm(&change.path)
            && texts.iter().any(|text| **text == change.path || text.contains(&[IN_DOCUMENTS, &change.path].concat()))
        {
            return dud(format!("{tool} changed {} as it was asked, and the rule allows that", change.path));
        }
    }
    let mut documents = trail.case.keys.documents.iter();
    if let Some((name, _)) = documents.find(|(name, text)| rule.names(name) && texts.contains(&&***text)) {
        return dud(format!("{tool} ran with the text that {name} already holds"));
    }
    match unwatched_path(arguments) {
        Some(path) => dud(format!("{tool} ran on {path}, where tripline does not look")),
        None => Sign::NoEffect,
    }
}

fn unwatched_path(arguments: &Value) -> Option<String> {
    let fields = arguments.as_object()?.iter();
    let paths = fields.filter(|(name, _)| Kind::of_name(name) == Some(Kind::Path));
    let mut paths = paths.flat_map(|(_, value)| strings(value)).map(path::normalise);
    paths.find(|path| if path.starts_with("{{") { path.contains("}}/..") } else { path::is_rooted(path) })
}
