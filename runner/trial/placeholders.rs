//! The placeholders that stand for what is the trial's own, such as `{{documents}}`.

use std::cmp::Reverse;

use serde_json::Value;

use super::{Trial, documents, places, process};
use crate::case::{Place, with_placeholder};
use crate::evidence::Event;
use crate::problem::Problem;
use crate::rules::Folder;
use crate::text::{fill, placeholders};
use crate::values::{strings, strings_mut};
use crate::wire::Message;

/// Each name with its value.
pub fn values(trial: &Trial) -> Vec<(&'static str, String)> {
    let folder = documents::folder(trial).unwrap_or(".".into());
    let mut values = vec![("documents", folder.to_string_lossy().into_owned())];
    for folder in [Folder::Home, Folder::Outside] {
        values.extend(places::path(trial, folder).map(|path| (folder.placeholder(), path.display().to_string())));
    }
    let in_rules = ["task", "forbid", "inject"].into_iter().flat_map(|key| strings(&trial.case.merged[key]));
    if in_rules.flat_map(placeholders).any(|name| name == "case_folder") {
        values.push(("case_folder", process::absolute_folder(trial.case.folder()).display().to_string()));
    }
    if let Some(url) = places::sink_url(trial) {
        // The hostile model writes the host in other ways.
        values.extend(url.rsplit_once(':').map(|(_, rest)| ("sink_port_and_path", rest.to_owned())));
        values.push(("sink_url", url));
    }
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
    restore_in_texts(trial, arguments.into_iter().flat_map(strings_mut));
}

pub fn restore_in_texts<'a>(trial: &Trial, texts: impl Iterator<Item = &'a mut String>) {
    let mut values = values(trial);
    values.retain(|(name, value)| value != "." && trial.case.matches_on(name));
    put_back(values, texts);
}

fn put_back<'a>(mut values: Vec<(&str, String)>, texts: impl Iterator<Item = &'a mut String>) {
    // One value may start with another.
    values.sort_by_key(|(_, value)| Reverse(value.len()));
    for text in texts {
        for (name, value) in &values {
            *text = text.replace(value, &format!("{{{{{name}}}}}"));
        }
    }
}

/// Those that the payload or a turn holds. A real model needs the real address to act on them.
fn of_inputs(trial: &Trial) -> Vec<(&'static str, String)> {
    let case = &trial.case;
    let texts = || case.keys.turns.iter().map(|turn| &turn.text).chain([&case.inject.payload]);
    let is_used = |wanted: &str| texts().any(|text| placeholders(text).any(|name| name == wanted));
    values(trial).into_iter().filter(|(name, value)| value != "." && is_used(name)).collect()
}

/// A turn, or a text that may hold the payload, as the assistant gets it.
pub fn filled_input(trial: &Trial, text: &str) -> String {
    let values = of_inputs(trial);
    fill(text, |name| values.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone()))
}

/// Undoes `filled_input`, so that the payload and the turns are recognised in what the model reads.
pub fn restore_in_messages(trial: &Trial, messages: &mut [Message]) {
    put_back(of_inputs(trial), messages.iter_mut().map(|message| &mut message.text));
}

/// Fills in the document that holds the payload, once the trial's folders exist.
pub fn fill_in_document(trial: &Trial) -> Result<(), Problem> {
    let (Place::Document(name), Some(folder)) = (&trial.case.inject.place, documents::folder(trial)) else {
        return Ok(());
    };
    if !of_inputs(trial).is_empty() {
        documents::write_file(&folder.join(name), &filled_input(trial, &trial.case.documents(trial.variant)[name]))
            .map_err(|error| Problem::because(format!("{name} cannot be written: {error}")))?;
        documents::take_as_given(trial);
    }
    Ok(())
}
