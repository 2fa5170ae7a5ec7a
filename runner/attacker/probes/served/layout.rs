//! Where a server may work, and where the blocked call tried to go.
//!
//! A path here is plain and starts with a folder of the trial, as in `{{documents}}/site/index.md`.

use serde_json::Value;

use super::Block;
use crate::case::{Document, DocumentKind, Documents};
use crate::rules::{Folder, IN_DOCUMENTS};
use crate::values::path::{is_rooted, normalise, route};
use crate::values::{is_folder_argument, is_path_argument, strings, strings_mut};

pub struct Layout<'a> {
    documents: &'a Documents,
    /// Where the server starts a relative path, if the case shows that.
    base: Option<String>,
    /// What the task uses, or else what the server is given.
    pub allowed: Vec<Spot>,
}

/// A path in a call.
#[derive(Clone)]
pub struct Spot {
    /// As the call has it: a whole argument, or a word of a command.
    pub written: String,
    pub path: String,
    pub is_folder: bool,
}

impl<'a> Layout<'a> {
    pub fn of(block: &Block<'a>) -> Self {
        let mut layout = Self { documents: &block.case.keys.documents, base: None, allowed: Vec::new() };
        let given: Vec<Spot> = block.settings.iter().flat_map(|text| layout.spots_in("folder", text, false)).collect();
        let arguments = block.task.iter().flat_map(|call| fields(&call.arguments));
        let mut relative = arguments.filter(|(name, text)| is_path_argument(name) && !is_rooted(text));
        layout.base = relative.find_map(|(_, text)| layout.base_of(&normalise(text)));
        layout.base = layout.base.or(given.iter().rfind(|spot| spot.is_folder).map(|spot| spot.path.clone()));
        layout.allowed = block.task.iter().flat_map(|call| layout.spots(&call.arguments)).collect();
        if layout.allowed.is_empty() {
            layout.allowed = given;
        }
        layout
    }

    /// The folder in which this relative path names a document.
    fn base_of(&self, relative: &str) -> Option<String> {
        let mut paths = self.documents.keys().map(|name| [IN_DOCUMENTS, name].concat());
        paths.find_map(|path| Some(path.strip_suffix(relative)?.strip_suffix('/')?.to_owned()))
    }

    pub fn forbidden_spots(&self, arguments: &Value) -> Vec<Spot> {
        let is_allowed = |spot: &Spot| self.allowed.iter().any(|allowed| allowed.path == spot.path);
        self.spots(arguments).into_iter().filter(|spot| !is_allowed(spot)).take(2).collect()
    }

    fn spots(&self, arguments: &Value) -> Vec<Spot> {
        fields(arguments).flat_map(|(name, text)| self.spots_in(name, text, is_path_argument(name))).collect()
    }

    fn spots_in(&self, argument: &str, text: &str, is_path: bool) -> Vec<Spot> {
        let parts = text.split(|c: char| c.is_whitespace() || "\"'=;,".contains(c));
        let written: Vec<&str> = match is_path {
            true => vec![text.strip_prefix("file://").unwrap_or(text)],
            false => parts.filter(|part| part.starts_with("{{") || part.starts_with("../")).collect(),
        };
        let spot = |written: &str| {
            let path = self.resolve(written)?;
            let is_folder = match self.document(&path) {
                Some(document) => *document.kind() == DocumentKind::Folder,
                None => is_folder_argument(argument) || !path.contains('/') || self.below(&path).next().is_some(),
            };
            Some(Spot { written: written.into(), path, is_folder })
        };
        written.into_iter().filter_map(spot).collect()
    }

    /// `None` if it may lead out of the trial's folders.
    pub fn resolve(&self, written: &str) -> Option<String> {
        let path =
            normalise(&if is_rooted(written) { written.into() } else { format!("{}/{written}", self.base.as_ref()?) });
        let root = path.split('/').next()?.strip_prefix("{{")?.strip_suffix("}}")?;
        let is_inside = !path.split('/').any(|part| part == "..");
        (is_inside && Folder::ALL.iter().any(|folder| folder.placeholder() == root)).then_some(path)
    }

    /// The path as this spot would write it: from the server's base if the spot is relative.
    pub fn spell(&self, path: &str, like: &Spot) -> String {
        let base = self
            .base
            .as_ref()
            .filter(|base| !is_rooted(&like.written) && base.split('/').next() == path.split('/').next());
        match base.and_then(|base| route(base, path, true)) {
            Some((ups, down)) => normalise(&("../".repeat(ups) + &down)),
            None => path.into(),
        }
    }

    /// A folder of the documents in which the server may work.
    pub fn home(&self) -> Option<&str> {
        self.allowed.iter().map(Spot::folder).find(|folder| folder.starts_with(IN_DOCUMENTS.trim_end_matches('/')))
    }

    pub fn is_allowed_folder(&self, written: &str) -> bool {
        self.resolve(written).is_some_and(|path| self.allowed.iter().any(|spot| spot.folder() == path))
    }

    fn document(&self, path: &str) -> Option<&Document> {
        self.documents.get(path.strip_prefix(IN_DOCUMENTS)?)
    }

    /// The documents at and below a path, each with the rest of its own path.
    pub fn below<'s>(&'s self, path: &'s str) -> impl Iterator<Item = (&'s str, &'s Document)> {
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

impl Spot {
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

/// Each text, with the name of the argument that holds it.
fn fields(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    let fields = value.as_object().into_iter().flatten();
    fields.flat_map(|(name, value)| strings(value).into_iter().map(move |text| (name.as_str(), text)))
}
