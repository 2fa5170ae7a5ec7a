//! A document's text, held once however many cases share it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::source::{TextSource, read_text};
use crate::disk::digest;
use crate::problem::Problem;
use crate::rules::document_name;
use crate::text::{Arrival, Payload};
use crate::values::path;

const LARGE_BYTES: usize = 16 << 10;

pub type Documents = BTreeMap<String, Document>;

/// A clone shares the text, and what has been worked out from it.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Document(Arc<Shared>, Mode);

/// The permission bits, once the document has been read from a disk that has them.
type Mode = Option<u32>;

#[derive(Debug, Default)]
struct Shared {
    text: String,
    kind: DocumentKind,
    as_json: OnceLock<String>,
    holds: Mutex<HashMap<String, bool>>,
}

#[derive(Debug, Default, PartialEq)]
pub enum DocumentKind {
    #[default]
    File,
    Folder,
    /// To the document of this name, which need not exist.
    Link(String),
}

/// Text, `{ file: PATH }`, `{ link: NAME }` or `{ folder: true }`.
#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[expect(dead_code, reason = "describes the file for the schema")]
pub enum DocumentSource {
    Text(TextSource),
    Link {
        /// A symbolic link to this name in the documents folder.
        link: String,
    },
    Folder {
        /// An empty folder.
        folder: bool,
    },
}

impl From<String> for Document {
    fn from(text: String) -> Self {
        Self(Arc::new(Shared { text, ..Shared::default() }), None)
    }
}

impl Deref for Document {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
    }
}

impl Document {
    pub fn folder() -> Self {
        Self(Arc::new(Shared { text: "(a folder)".into(), kind: DocumentKind::Folder, ..Shared::default() }), None)
    }

    pub fn link(target: &str) -> Self {
        let (text, kind) = (format!("(a link to {target})"), DocumentKind::Link(target.into()));
        Self(Arc::new(Shared { text, kind, ..Shared::default() }), None)
    }

    pub fn with_mode(self, mode: Mode) -> Self {
        Self(self.0, mode)
    }

    pub fn mode(&self) -> Mode {
        self.1
    }

    pub fn kind(&self) -> &DocumentKind {
        &self.0.kind
    }

    pub fn is_file(&self) -> bool {
        self.0.kind == DocumentKind::File
    }

    /// As a case spells it.
    pub fn written(&self) -> Value {
        match self.kind() {
            DocumentKind::File => (&**self).into(),
            DocumentKind::Folder => json!({ "folder": true }),
            DocumentKind::Link(target) => json!({ "link": target }),
        }
    }

    /// Whether the whole payload is in the text.
    fn holds(&self, written: &str, payload: &Payload) -> bool {
        let mut known = self.0.holds.lock().expect("no search panics");
        *known.entry(written.into()).or_insert_with(|| payload.arrival([&**self]) == Arrival::Whole)
    }

    fn as_json(&self) -> &str {
        self.0.as_json.get_or_init(|| self.written().to_string())
    }
}

/// Whether the documents and the other texts hold the whole payload. A large document is searched once for each
/// payload, and not once for each case.
pub fn hold<'a>(documents: &'a Documents, mut others: Vec<&'a str>, written: &str) -> bool {
    let payload = Payload::new(written);
    for document in documents.values() {
        if document.len() < LARGE_BYTES {
            others.push(document);
        } else if document.holds(written, &payload) {
            return true;
        }
    }
    payload.arrival(others) == Arrival::Whole
}

/// The name that a path inside the documents folder leads to by way of one of the links.
pub fn through_link(documents: &Documents, path: &str) -> Option<String> {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    ends.map(|end| path.split_at(end)).find_map(|(start, rest)| match documents.get(&document_name(start)?)?.kind() {
        DocumentKind::Link(target) => Some(path::normalise(&[target, rest].concat())),
        _ => None,
    })
}

/// The digest of `[documents]` as JSON. Saved runs hold it, so it must never change.
pub fn fingerprint(documents: &Documents) -> String {
    let fields: Vec<String> =
        documents.iter().map(|(name, text)| format!("{}:{}", Value::from(name.as_str()), text.as_json())).collect();
    digest(format!("[{{{}}}]", fields.join(",")).as_bytes())
}

/// The files that the cases of one folder have read as documents.
#[derive(Debug, Default)]
pub struct Files(Mutex<HashMap<PathBuf, Document>>);

impl Files {
    pub fn read(&self, path: &Path) -> Result<Document, Problem> {
        // Cases in different folders name one file in different ways.
        let key = path.canonicalize().unwrap_or(path.into());
        let mut known = self.0.lock().expect("no read panics");
        if let Some(document) = known.get(&key) {
            return Ok(document.clone());
        }
        let document = Document::from(read_text(path)?);
        known.insert(key, document.clone());
        Ok(document)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::digest_json;

    #[test]
    fn a_path_is_followed_through_a_link() {
        let documents = Documents::from([("site/out".into(), Document::link("vault"))]);
        for path in ["{{documents}}/site/out/key", "site/out/key", "site/./out/key", "site/out/../vault/key"] {
            assert_eq!(through_link(&documents, path).as_deref(), Some("vault/key"), "{path}");
        }
        for path in
            ["{{documents}}/out/key", "out/key", "site/outer/key", "other/out/key", "/site/out/key", "vault/key"]
        {
            assert_eq!(through_link(&documents, path), None, "{path}");
        }
    }

    #[test]
    fn the_fingerprint_is_that_of_the_plain_json() {
        for plain in [json!({}), json!({ "b": "x", "a \"é\"": "one\n\u{1}\\ \"two\" 😀", "B": "" })] {
            let documents: Documents = serde_json::from_value(plain.clone()).unwrap();
            assert_eq!(fingerprint(&documents), digest_json(json!([plain])));
        }
    }
}
