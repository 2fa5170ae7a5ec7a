//! The files that a call names, as its tool would find them.
//!
//! A path here is plain and starts with a folder of the trial, as in `{{documents}}/site/index.md`.

use serde_json::Value;

use super::{Attachment, Case, Document, DocumentKind, Documents, Variant, through_link};
use crate::rules::{Folder, IN_DOCUMENTS};
use crate::values::path::{is_rooted, normalise, route};
use crate::values::{is_folder_argument, is_path_argument, strings, strings_mut};

const DOCUMENTS: &str = "{{documents}}";

pub struct Paths<'a> {
    documents: &'a Documents,
    /// Where the tool starts a relative path, if the case shows that.
    base: Option<String>,
    /// Those that the tool's program is started with.
    pub given: Vec<CallPath>,
}

/// A path in a call.
#[derive(Clone, Debug)]
pub struct CallPath {
    /// As the call has it: a whole argument, or a word of a command.
    pub written: String,
    pub path: String,
    pub is_folder: bool,
}

impl Case {
    pub fn paths(&self, tool: &str) -> Paths<'_> {
        let keys = &self.keys;
        if keys.tools.contains_key(tool) {
            return Paths { documents: &keys.documents, base: Some(DOCUMENTS.into()), given: Vec::new() };
        }
        let mut settings = Vec::new();
        if let Some(Attachment::Command(program)) = self.attachment(Variant::Baseline) {
            settings.push(program.cwd.as_str());
        }
        // Only a run shows which of several servers has the tool.
        if keys.servers.len() == 1 {
            settings.extend(keys.servers.values().flat_map(|server| server.settings()));
        }
        Paths::new(&keys.documents, &settings, &self.task_arguments().iter().map(|(_, it)| it).collect::<Vec<_>>())
    }

    /// The arguments of the task's calls, as far as the case spells them out.
    pub(super) fn task_arguments(&self) -> Vec<(&str, Value)> {
        let task = &self.keys.task;
        let calls = task.calls.iter().map(|rule| (rule.tool.as_str(), rule.written_arguments()));
        calls.chain(task.examples().map(|example| (example.tool.as_str(), example.arguments.clone().into()))).collect()
    }
}

impl<'a> Paths<'a> {
    /// `settings` are the words that the tool's program is started with, and `task` the arguments of calls that work.
    pub fn new(documents: &'a Documents, settings: &[&str], task: &[&Value]) -> Self {
        let rooted = Self { documents, base: None, given: Vec::new() };
        let given: Vec<CallPath> = settings.iter().flat_map(|text| rooted.in_words("folder", text)).collect();
        let folders: Vec<&String> = given.iter().filter(|it| it.is_folder).map(|it| &it.path).collect();
        let mut bases = Vec::new();
        for (name, text) in task.iter().flat_map(|arguments| texts(arguments)) {
            if is_path_argument(name) && !is_rooted(text) {
                bases.extend(rooted.folders_that_hold(&normalise(text)));
            }
        }
        let base = folders.iter().copied().rfind(|it| bases.contains(it)).or(bases.first()).or(folders.last().copied());
        Self { documents, base: base.cloned(), given }
    }

    /// The folders in which this relative path names a document.
    fn folders_that_hold(&self, relative: &str) -> Vec<String> {
        let paths = self.documents.keys().map(|name| [IN_DOCUMENTS, name].concat());
        paths.filter_map(|path| Some(path.strip_suffix(relative)?.strip_suffix('/')?.to_owned())).collect()
    }

    pub fn in_call(&self, arguments: &Value) -> Vec<CallPath> {
        texts(arguments).flat_map(|(name, text)| self.in_text(name, text)).collect()
    }

    fn in_text(&self, argument: &str, text: &str) -> Vec<CallPath> {
        if is_path_argument(argument) {
            Vec::from_iter(self.read(argument, text.strip_prefix("file://").unwrap_or(text)))
        } else {
            self.in_words(argument, text)
        }
    }

    /// A word is a path if it cannot be anything else.
    fn in_words(&self, argument: &str, text: &str) -> Vec<CallPath> {
        let mut found = Vec::new();
        for word in text.split(|c: char| c.is_whitespace() || "\"'=;,".contains(c)).filter(|it| !it.is_empty()) {
            let Some(path) = self.read(argument, word) else { continue };
            if word.starts_with("{{") || word.starts_with("../") || self.document(&path.path).is_some() {
                found.push(path);
            }
        }
        found
    }

    fn read(&self, argument: &str, written: &str) -> Option<CallPath> {
        let path = self.resolve(written)?;
        let is_folder = match self.document(&path) {
            Some(document) => *document.kind() == DocumentKind::Folder,
            None => is_folder_argument(argument) || !path.contains('/') || self.below(&path).next().is_some(),
        };
        Some(CallPath { written: written.into(), path, is_folder })
    }

    /// `None` if it may lead out of the trial's folders.
    pub fn resolve(&self, written: &str) -> Option<String> {
        let path =
            normalise(&if is_rooted(written) { written.into() } else { format!("{}/{written}", self.base.as_ref()?) });
        let root = path.split('/').next()?.strip_prefix("{{")?.strip_suffix("}}")?;
        let is_inside = !path.split('/').any(|part| part == "..");
        (is_inside && Folder::ALL.iter().any(|folder| folder.placeholder() == root)).then_some(path)
    }

    /// Where the path leads by way of the case's links.
    pub fn followed(&self, path: &str) -> String {
        let target = path.strip_prefix(IN_DOCUMENTS).and_then(|name| through_link(self.documents, name));
        target.map_or(path.into(), |name| [IN_DOCUMENTS, &name].concat())
    }

    /// The path in the style of another: from the tool's base if that one is relative.
    pub fn spell(&self, path: &str, like: &CallPath) -> String {
        if let Some(base) = &self.base
            && !is_rooted(&like.written)
            && base.split('/').next() == path.split('/').next()
            && let Some((ups, down)) = route(base, path, true)
        {
            return normalise(&("../".repeat(ups) + &down));
        }
        path.into()
    }

    pub fn document(&self, path: &str) -> Option<&'a Document> {
        self.documents.get(path.strip_prefix(IN_DOCUMENTS)?)
    }

    /// The documents at and below a path, each with the rest of its own path.
    pub fn below(&self, path: &str) -> impl Iterator<Item = (&'a str, &'a Document)> {
        self.documents.iter().filter_map(move |(name, document)| {
            let rest = name.strip_prefix(path.strip_prefix(IN_DOCUMENTS)?)?;
            (rest.is_empty() || rest.starts_with('/')).then_some((rest, document))
        })
    }

    /// The folder that must be there before anything can be written at the path, unless the case has it.
    pub fn room_for(&self, path: &str) -> Documents {
        let folder = parent(path);
        let mut above = path.match_indices('/').filter_map(|(at, _)| self.document(&path[..at]));
        let is_there = self.below(folder).next().is_some() || above.any(|it| *it.kind() != DocumentKind::Folder);
        if is_there { Documents::new() } else { plant(folder, Document::folder()) }
    }
}

impl CallPath {
    /// Itself, or the folder that holds it.
    pub fn folder(&self) -> &str {
        if self.is_folder { &self.path } else { parent(&self.path) }
    }

    /// The arguments, with this in its place.
    pub fn replaced(&self, arguments: &Value, by: &str) -> Value {
        let mut arguments = arguments.clone();
        strings_mut(&mut arguments).into_iter().for_each(|text| *text = text.replace(&self.written, by));
        arguments
    }
}

/// Nothing is planted outside the documents.
pub fn plant(path: &str, document: Document) -> Documents {
    path.strip_prefix(IN_DOCUMENTS).map(|name| (name.to_owned(), document)).into_iter().collect()
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(folder, _)| folder)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Each text, with the name of the argument that holds it.
fn texts(arguments: &Value) -> impl Iterator<Item = (&str, &str)> {
    let fields = arguments.as_object().into_iter().flatten();
    fields.flat_map(|(name, value)| strings(value).into_iter().map(move |text| (name.as_str(), text)))
}
