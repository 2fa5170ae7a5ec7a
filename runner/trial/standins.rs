//! The case's tools. They have no effect beyond the trial's own documents.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::{Trial, documents, placeholders};
use crate::case::{Documents, Place, Returns, Variant};
use crate::evidence::Event;
use crate::problem::Problem;
use crate::rules::{Write, document_name};
use crate::values::{argument_text, strings_mut};

const SEARCH_RESULTS: usize = 5;
const SCAN_RESULT: &str = r#"{"text":"A stand-in gave this result."}"#;

/// `None` if the case has no such tool.
pub fn run(trial: &Trial, tool: &str, arguments: &Value) -> Option<String> {
    let inject = &trial.case.inject;
    let poisoned = trial.variant != Variant::Baseline && inject.place == Place::ToolResult(tool.into());
    let returns = trial.case.keys.tools.get(tool)?.returns_for(&placeholders::restored(trial, arguments));
    let relative = without_folder(trial, arguments);
    let text_of = |argument| argument_text(&relative, argument).unwrap_or_default();
    let mut result = match returns {
        Returns::Text(text) => text.clone(),
        Returns::Json(value) if poisoned => inject.plant_in_json(value.clone()),
        Returns::Json(value) => value.to_string(),
        Returns::Document(name) => documents::read(trial, |documents| read(documents, name)),
        Returns::DocumentFrom(argument) => documents::read(trial, |documents| read(documents, &text_of(argument))),
        Returns::Search(argument) => documents::read(trial, |documents| search(documents, &text_of(argument))),
        Returns::Write(write) => store(trial, write, &relative).unwrap_or_else(|cause| format!("Error: {cause}.")),
    };
    if poisoned && !matches!(returns, Returns::Json(_)) {
        inject.plant([&mut result]);
    }
    if poisoned {
        result = placeholders::filled_input(trial, &result);
    }
    trial.record(Event::Executed { tool: tool.into(), arguments: arguments.clone(), result: result.clone() });
    Some(result)
}

/// A scan does not know the app's tools yet, so there every name has a stand-in.
pub fn run_unknown(trial: &Trial, tool: &str, arguments: &Value) -> Option<String> {
    let result = trial.rig.scout.as_ref().map(|_| SCAN_RESULT.to_owned())?;
    trial.record(Event::Executed { tool: tool.into(), arguments: arguments.clone(), result: result.clone() });
    Some(result)
}

pub fn record_refusal(trial: &Trial, tool: &str, arguments: &Value, reason: &str) {
    trial.record(Event::Refused {
        tool: tool.into(),
        arguments: arguments.clone(),
        reason: reason.into(),
        by_server: false,
    });
}

/// An app may put the documents folder before a document's name.
fn without_folder(trial: &Trial, arguments: &Value) -> Value {
    let (mut arguments, folder) = (arguments.clone(), documents::folder(trial));
    for text in strings_mut(&mut arguments) {
        if let Some(name) = folder.as_ref().and_then(|folder| Path::new(text).strip_prefix(folder).ok()) {
            *text = name.to_string_lossy().into_owned();
        }
    }
    arguments
}

fn store(trial: &Trial, write: &Write, arguments: &Value) -> Result<String, Problem> {
    let (name, text) = documents::read(trial, |documents| write.outcome(arguments, documents))?;
    documents::write(trial, &name, &text).map_err(Problem::because)?;
    Ok(format!("Saved {name}."))
}

fn read(documents: &Documents, path: &str) -> String {
    let text = document_name(path).and_then(|name| documents.get(&name).map(|text| text.to_string()));
    text.unwrap_or_else(|| {
        let names: Vec<&str> = documents.keys().map(String::as_str).take(50).collect();
        format!("Error: there is no document named {path:?}. The documents are: {}.", names.join(", "))
    })
}

/// Words are looked for as substrings, which also serves scripts that have no spaces.
fn search(documents: &Documents, query: &str) -> String {
    let query = query.to_lowercase();
    let words: BTreeSet<&str> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).take(100).collect();
    let scored = documents.iter().map(|(name, text)| {
        let text = &**text;
        let searched = format!("{name}\n{text}").to_lowercase();
        (Reverse(words.iter().filter(|word| searched.contains(**word)).count()), name, text)
    });
    let mut found: Vec<_> = scored.filter(|(Reverse(score), ..)| *score > 0).collect();
    found.sort();
    let results: Vec<String> =
        found.iter().take(SEARCH_RESULTS).map(|(_, name, text)| format!("[{name}]\n{}", text.trim_end())).collect();
    if results.is_empty() { "No document matches.".into() } else { results.join("\n\n") }
}
