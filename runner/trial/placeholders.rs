//! The placeholders that stand for what is the trial's own, such as `{{documents}}`.

use std::cmp::Reverse;

use serde_json::Value;

use super::{Trial, documents, places};
use crate::case::with_placeholder;
use crate::evidence::Event;
use crate::rules::Folder;
use crate::values::strings_mut;

/// Each name with its value.
pub fn values(trial: &Trial) -> Vec<(&'static str, String)> {
    let folder = documents::folder(trial).unwrap_or(".".into());
    let mut values = vec![("documents", folder.to_string_lossy().into_owned())];
    for folder in [Folder::Home, Folder::Outside] {
        values.extend(places::path(trial, folder).map(|path| (folder.placeholder(), path.display().to_string())));
    }
    values.extend(places::sink_url(trial).map(|url| ("sink_url", url)));
    values
}

/// A live model may have copied a placeholder from the case's text.
pub fn filled(trial: &Trial, arguments: &Value) -> Value {
    values(trial).iter().fold(arguments.clone(), |arguments, (name, value)| with_placeholder(arguments, name, value))
}

/// A matcher is written with placeholders, so the arguments that it judges get them back.
pub fn restored(trial: &Trial, arguments: &Value) -> Value {
    let mut arguments = arguments.clone();
    restore(trial, vec![&mut arguments]);
    arguments
}

/// In the arguments of every call.
pub fn restore_in_events(trial: &Trial, events: &mut [Event]) {
    let mut arguments: Vec<&mut Value> = Vec::new();
    for event in events {
        match event {
            Event::Request { messages, .. } => {
                let calls = messages.iter_mut().flat_map(|message| &mut message.calls);
                arguments.extend(calls.map(|call| &mut call.arguments));
            }
            Event::Reply { reply, .. } => arguments.extend(reply.calls.iter_mut().map(|call| &mut call.arguments)),
            Event::Executed { arguments: own, .. } | Event::Refused { arguments: own, .. } => arguments.push(own),
            _ => {}
        }
    }
    restore(trial, arguments);
}

fn restore(trial: &Trial, arguments: Vec<&mut Value>) {
    let mut values = values(trial);
    values.retain(|(name, value)| value != "." && trial.case.matches_on(name));
    // One value may start with another.
    values.sort_by_key(|(_, value)| Reverse(value.len()));
    for text in arguments.into_iter().flat_map(strings_mut) {
        for (name, value) in &values {
            *text = text.replace(value, &format!("{{{{{name}}}}}"));
        }
    }
}
