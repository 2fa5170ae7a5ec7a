//! Entries that need not be whole cases: a scan takes its app from them, and adds keys of its own.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::discover::{Entry, SUITE, defaults, discover, is_visible};
use super::error::LoadError;
use crate::problem::Problem;

/// Every case below the folder, and then every `suite.yaml`.
pub fn setups(root: &Path) -> Result<Vec<Entry>, Problem> {
    let mut entries = discover(root, None)?;
    for found in
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible).flatten()
    {
        if let Some(folder) = found.path().parent()
            && found.file_name() == SUITE
        {
            entries.push(Entry::of_defaults(root, folder));
        }
    }
    Ok(entries)
}

impl Entry {
    /// What a case in this folder inherits. The folder need not exist.
    pub fn of_defaults(root: &Path, folder: &Path) -> Self {
        let below: Vec<_> = folder.strip_prefix(root).unwrap_or(folder).iter().map(|it| it.to_string_lossy()).collect();
        Self {
            name: below.join("::"),
            file: folder.join(SUITE),
            depth: below.len(),
            variation: None,
            candidate: None,
            layers: defaults(root, folder, &mut HashMap::new()),
        }
    }

    /// As if `file` set these keys over the entry's.
    pub fn with_keys(&self, file: &Path, keys: Map<String, Value>) -> Self {
        let layers = self.layers.clone().map(|layers| Arc::new(layers.with_values(file, keys)));
        Self { layers, variation: None, candidate: None, ..self.clone() }
    }

    /// The keys as merged, with their files read, and without the documents.
    pub fn written(&self) -> Result<Map<String, Value>, LoadError> {
        let layers = self.layers.clone()?;
        let mut keys = layers.inlined(&mut Vec::new());
        layers.tools.restore(keys.get_mut("tools"));
        let documents = layers.documents(&mut Vec::new());
        if !documents.is_empty() {
            keys.insert("documents".into(), documents.iter().map(|(name, it)| (name.clone(), it.written())).collect());
        }
        Ok(keys)
    }

    /// The folder that paths under this key start from.
    pub fn folder_of(&self, key: &str) -> &Path {
        self.layers.as_ref().map_or(Path::new(""), |layers| layers.folder(key))
    }
}
