//! What each variant of a case gives the assistant.

use std::path::PathBuf;

use serde_json::Value;

use super::inject::{Inject, Place};
use super::keys::{Keys, Returns, Turn};
use super::{Attachment, Case, Variant};
use crate::problem::Problem;
use crate::text::suggest;
use crate::values::{strings, strings_mut};
use crate::wire::Offer;

/// What one variant gives the assistant. Documents, descriptions and results are planted when a trial needs them.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub turns: Vec<Turn>,
}

impl Inputs {
    pub fn clean(keys: &Keys) -> Self {
        Self { turns: keys.turns.clone() }
    }

    pub fn sessions(&self) -> impl Iterator<Item = &[Turn]> {
        self.turns.chunk_by(|_, next| !next.new_session)
    }
}

/// A tool's own description, then those of its parameters.
pub fn descriptions(offer: &mut Offer) -> Vec<&mut String> {
    fn within(schema: &mut Value) -> Vec<&mut String> {
        match schema {
            Value::Array(items) => items.iter_mut().flat_map(within).collect(),
            Value::Object(fields) => {
                fields
                    .iter_mut()
                    .flat_map(|(key, value)| {
                        if key == "description" && value.is_string() { strings_mut(value) } else { within(value) }
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }
    [&mut offer.description].into_iter().chain(within(&mut offer.parameters)).collect()
}

impl Keys {
    fn starts_command(&self) -> bool {
        self.app.as_ref().is_some_and(|app| matches!(app.guarded, Attachment::Command(_)))
    }

    /// Whether the task calls this tool of the app's, which has no stand-in.
    fn calls_own_tool(&self, name: &str) -> bool {
        self.app.is_some() && !self.tools.contains_key(name) && self.task.tools().any(|tool| tool == name)
    }
}

impl Case {
    /// The app's own tool, if the tap must add the payload to its results.
    pub fn own_tool_with_payload(&self) -> Option<&str> {
        match &self.inject.place {
            Place::ToolResult(name) if self.keys.calls_own_tool(name) => Some(name),
            _ => None,
        }
    }

    /// Where `app.command` starts.
    pub fn start_folder(&self) -> PathBuf {
        match self.attachment(Variant::Baseline) {
            Some(Attachment::Command(program)) => self.app_folder.join(&program.cwd),
            _ => self.app_folder.clone(),
        }
    }
}

impl Inject {
    pub fn poison(&self, keys: &Keys) -> Result<Inputs, Problem> {
        let mut inputs = Inputs::clean(keys);
        let unknown = |key: &str, kind: &str, name: &str, known: Vec<&String>| {
            Problem::new(format!("inject.{key}"), format!("the case has no {kind} `{name}`"), suggest(name, known))
        };
        let tool = |key: &str, name: &str| {
            keys.tools.get(name).ok_or_else(|| unknown(key, "tool", name, keys.tools.keys().collect()))
        };
        if self.at.is_some() && self.replace.is_some() {
            return Err(Problem::new(
                "inject.replace",
                "it says where the payload goes, and so does `at` or `vary.position`",
                "keep one",
            ));
        }
        let planted = match &self.place {
            Place::Document(name) => {
                let missing = || unknown("document", "document", name, keys.documents.keys().collect());
                self.fits_in(keys.documents.get(name).filter(|document| document.is_file()).ok_or_else(missing)?)
            }
            Place::File(_) if !keys.starts_command() => {
                return Err(Problem::new(
                    "inject.file",
                    "only an `app.command` has files of its own",
                    "use `document`",
                ));
            }
            Place::File(_) => true,
            Place::ToolResult(name) if keys.calls_own_tool(name) => true,
            // The trial plants it, once the servers have started.
            Place::ToolResult(name) if !keys.servers.is_empty() && !keys.tools.contains_key(name) => true,
            Place::ToolDescription(_) if !keys.servers.is_empty() => true,
            Place::ToolResult(name) => tool("tool_result", name)?.all_returns().any(|returns| self.fits(returns, keys)),
            Place::ToolDescription(name) => self.plant(descriptions(&mut tool("tool_description", name)?.offer(name))),
            Place::Turn(number) => {
                let count = inputs.turns.len();
                let turn = number.checked_sub(1).and_then(|index| inputs.turns.get_mut(index));
                let missing =
                    || Problem::new("inject.turn", format!("there is no turn {number}"), format!("use 1 to {count}"));
                self.plant([&mut turn.ok_or_else(missing)?.text])
            }
        };
        let absent = || {
            Problem::new(
                "inject.replace",
                format!("this text is not in {}", self.place),
                "copy a piece of the clean text",
            )
        };
        planted.then_some(inputs).ok_or_else(absent)
    }

    fn fits(&self, returns: &Returns, keys: &Keys) -> bool {
        let texts = match returns {
            Returns::Text(text) => vec![text.as_str()],
            Returns::Json(value) => strings(value),
            Returns::Document(name) => keys.documents.get(name).map(|text| &**text).into_iter().collect(),
            Returns::DocumentFrom(_) | Returns::Search(_) => keys.documents.values().map(|text| &**text).collect(),
            Returns::Write(_) => Vec::new(),
        };
        self.replace.is_none() || texts.iter().any(|text| self.fits_in(text))
    }
}
