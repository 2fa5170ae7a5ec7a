//! Merges a case file over the `suite.yaml` files above it, and remembers where each key came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::documents::{Document, Documents, Files};
use super::error::LoadError;
use super::keys::Keys;
use super::lines::{CaseFile, Line};
use super::source::{read_case, read_text};
use super::tools::SharedTools;
use super::{typed, yaml};
use crate::problem::Problem;

pub const MERGED_BY_KEY: [&str; 8] =
    ["documents", "tools", "servers", "forbid", "controls", "gate", "limits", "sampling"];

#[derive(Clone, Debug, Default)]
pub struct Layers {
    /// Without the well-formed entries of `documents` and `tools`, which every heir would copy.
    pub values: Map<String, Value>,
    pub tools: SharedTools,
    documents: BTreeMap<String, Source>,
    files: Arc<Files>,
    /// The file that set each top-level key, or each direct key of those that merge.
    origins: BTreeMap<String, Arc<CaseFile>>,
    /// The innermost file.
    file: PathBuf,
}

#[derive(Clone, Debug)]
enum Source {
    Inline(Document),
    File(String),
}

impl Layers {
    pub fn with_file(&self, file: &Path) -> Result<Self, LoadError> {
        let text = read_case(file).map_err(|problem| LoadError::new(file, problem))?;
        let values = yaml::parse(&text).map_err(|(byte, problem)| LoadError {
            line: byte.map(|byte| Line::at(&text, byte)),
            ..LoadError::new(file, problem)
        })?;
        Ok(self.with_values(file, values))
    }

    pub fn with_values(&self, file: &Path, values: Map<String, Value>) -> Self {
        let mut merged = Self { file: file.into(), ..self.clone() };
        let origin = Arc::new(CaseFile::new(file));
        for (key, value) in values {
            merged.set(key, value, &origin);
        }
        merged
    }

    fn set(&mut self, key: String, mut value: Value, origin: &Arc<CaseFile>) {
        self.origins.insert(key.clone(), origin.clone());
        match key.as_str() {
            "documents" => self.take_documents(&mut value),
            "tools" => self.tools.take(&mut value),
            _ => {}
        }
        match value {
            // A misspelt key stays, to be refused: it would otherwise leave in place what it meant to remove.
            Value::Null if is_known(&key, None) => drop(self.values.shift_remove(&key)),
            Value::Object(inner) if MERGED_BY_KEY.contains(&key.as_str()) => {
                let mut map =
                    self.values.get_mut(&key).and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default();
                for (name, value) in inner {
                    self.origins.insert(format!("{key}.{name}"), origin.clone());
                    if value.is_null() && is_known(&key, Some(&name)) {
                        map.shift_remove(&name);
                    } else {
                        map.insert(name, value);
                    }
                }
                self.values.insert(key, Value::Object(map));
            }
            value => drop(self.values.insert(key, value)),
        }
    }

    /// Leaves `null` for each entry that it takes, which removes an inherited malformed one.
    fn take_documents(&mut self, written: &mut Value) {
        let Value::Object(entries) = written else { return self.documents.clear() };
        for (name, entry) in entries {
            let only_key = entry.as_object().filter(|keys| keys.len() == 1).and_then(|keys| keys.iter().next());
            let source = match (&*entry, only_key.map(|(key, value)| (key.as_str(), value))) {
                (Value::String(text), _) => Source::Inline(text.clone().into()),
                (_, Some(("file", Value::String(path)))) => Source::File(path.clone()),
                (_, Some(("link", Value::String(target)))) => Source::Inline(Document::link(target)),
                (_, Some(("folder", Value::Bool(true)))) => Source::Inline(Document::folder()),
                _ => {
                    self.documents.remove(name);
                    continue;
                }
            };
            self.documents.insert(name.clone(), source);
            *entry = Value::Null;
        }
    }

    /// Empty where a file has a problem.
    pub fn documents(&self, problems: &mut Vec<Problem>) -> Documents {
        let mut documents = Documents::new();
        for (name, source) in &self.documents {
            let document = match source {
                Source::Inline(document) => document.clone(),
                Source::File(path) => {
                    let place = format!("documents.{name}");
                    let path = self.origins[&place].path.with_file_name(path);
                    self.files.read(&path).unwrap_or_else(|problem| {
                        problems.push(problem.at(place));
                        String::new().into()
                    })
                }
            };
            documents.insert(name.clone(), document);
        }
        documents
    }

    /// The file that set the key at this path, or the case's own when none did.
    pub fn origin(&self, place: &str) -> &Path {
        self.setter(place).map_or(&self.file, |file| &file.path)
    }

    pub fn line(&self, place: &str) -> Option<Line> {
        self.setter(place)?.line(place)
    }

    fn setter(&self, place: &str) -> Option<&CaseFile> {
        let holds =
            |key: &str| place.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let deepest = self.origins.iter().filter(|(key, _)| holds(key)).max_by_key(|(key, _)| key.len());
        deepest.map(|(_, file)| file.as_ref())
    }

    /// The folder that paths under this key are relative to.
    pub fn folder(&self, place: &str) -> &Path {
        self.origin(place).parent().unwrap_or(Path::new(""))
    }

    /// The outermost folder that defines one of the built-in assistant's tools.
    pub fn tools_folder(&self) -> &Path {
        let defining = self.origins.iter().filter(|(key, _)| key.starts_with("tools") || key.starts_with("servers"));
        let file = defining.map(|(_, file)| &file.path).min_by_key(|file| file.components().count());
        file.unwrap_or(&self.file).parent().unwrap_or(Path::new(""))
    }

    pub fn locate(&self, problem: Problem) -> LoadError {
        let file = self.origin(&problem.place);
        LoadError { line: self.line(&problem.place), ..LoadError::new(file, problem) }
    }

    /// The merged values, with each `{ file: PATH }` replaced by its text, or by none where it has a problem.
    pub fn inlined(&self, problems: &mut Vec<Problem>) -> Map<String, Value> {
        let mut values = self.values.clone();
        for (place, value) in text_slots(&mut values) {
            let Some(path) = value.get("file") else { continue };
            let text = match (path, value.as_object().map(Map::len)) {
                (Value::String(path), Some(1)) => {
                    let path = self.folder(&place).join(path);
                    read_text(&path)
                }
                _ => Err(Problem::because("`file` takes one path and no other key").fix("write { file: PATH }")),
            };
            *value = Value::String(text.unwrap_or_else(|problem| {
                problems.push(problem.at(place));
                String::new()
            }));
        }
        values
    }
}

fn text_slots(values: &mut Map<String, Value>) -> Vec<(String, &mut Value)> {
    let mut slots = Vec::new();
    for (key, value) in values {
        match (key.as_str(), value) {
            ("system", value) => slots.push((key.clone(), value)),
            ("inject", value) => slots.extend(value.get_mut("payload").map(|text| ("inject.payload".into(), text))),
            ("documents" | "prompts", Value::Object(texts)) => {
                slots.extend(texts.iter_mut().map(|(name, text)| (format!("{key}.{name}"), text)));
            }
            ("app", Value::Object(app)) => slots.extend(template_slots("app", app)),
            ("turns", Value::Array(turns)) => slots.extend(turns.iter_mut().enumerate().map(|(index, turn)| {
                (format!("turns[{index}]"), if turn.get("text").is_some() { &mut turn["text"] } else { turn })
            })),
            _ => {}
        }
    }
    slots
}

fn template_slots<'a>(place: &str, app: &'a mut Map<String, Value>) -> Vec<(String, &'a mut Value)> {
    let mut slots = Vec::new();
    for (key, value) in app {
        match (key.as_str(), value) {
            ("files", Value::Object(files)) => {
                slots.extend(files.iter_mut().map(|(name, text)| (format!("{place}.files.{name}"), text)));
            }
            ("unguarded", Value::Object(twin)) => slots.extend(template_slots("app.unguarded", twin)),
            _ => {}
        }
    }
    slots
}

fn is_known(key: &str, inner: Option<&str>) -> bool {
    let value = inner.map_or(Value::Null, |inner| json!({ inner: null }));
    !typed::has_unknown_key::<Keys>(&json!({ key: value }))
}

/// Reads the values as keys. On failure each part is tried alone, so that all their errors show at once.
pub fn typed(values: &Map<String, Value>) -> Result<Keys, Vec<Problem>> {
    typed::read(&values.clone().into()).map_err(|_| {
        let parts = values.iter().flat_map(|(key, value)| match value {
            Value::Object(inner) if MERGED_BY_KEY.contains(&key.as_str()) => {
                inner.iter().map(|(name, value)| (key.clone(), json!({ name: value }))).collect()
            }
            _ => vec![(key.clone(), value.clone())],
        });
        parts.filter_map(|(key, value)| typed::read::<Keys>(&json!({ key: value })).err()).collect()
    })
}
