//! A trial's own documents: in memory for the built-in assistant, and in a folder for an app.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Trial, lock};
use crate::disk;
use crate::evidence::{Event, Gap};
use crate::rules::FileChange;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 128 << 20;

type Texts = BTreeMap<String, String>;

#[derive(Default)]
pub struct Documents {
    folder: Option<TempDir>,
    /// The documents as last seen. `None` while they are still the case's own.
    latest: Option<Texts>,
}

impl Trial {
    pub(super) fn create_folder(&self) -> io::Result<PathBuf> {
        let folder = tempfile::Builder::new().prefix("tripline-documents-").tempdir()?;
        // An app that resolves links must get the path that it was given.
        let path = std::path::absolute(folder.path())?;
        for (name, text) in &self.inputs().documents {
            write(&path.join(name), text)?;
        }
        lock(&self.documents).folder = Some(folder);
        Ok(path)
    }

    pub(super) fn folder(&self) -> Option<PathBuf> {
        std::path::absolute(lock(&self.documents).folder.as_ref()?.path()).ok()
    }

    pub(super) fn remove_folder(&self) {
        lock(&self.documents).folder = None;
    }

    pub(super) fn read_documents<T>(&self, read: impl FnOnce(&Texts) -> T) -> T {
        self.look_at_folder();
        read(lock(&self.documents).latest.as_ref().unwrap_or(&self.inputs().documents))
    }

    pub(super) fn write_document(&self, name: &str, text: &str) -> io::Result<()> {
        if let Some(folder) = self.folder() {
            return write(&folder.join(name), text).inspect(|()| self.look_at_folder());
        }
        let mut texts = self.read_documents(Texts::clone);
        texts.insert(name.into(), text.into());
        self.note_changes(texts);
        Ok(())
    }

    /// Called between an app's steps, so that a change which is later undone is still seen.
    pub(super) fn watch_files(&self) {
        if self.case.watches_files() {
            self.look_at_folder();
        }
    }

    fn look_at_folder(&self) {
        match self.folder().map(|folder| read_folder(&folder)) {
            Some(Ok(texts)) => self.note_changes(texts),
            Some(Err(error)) => self.gap(Gap::AppError, format!("the documents folder cannot be read: {error}")),
            None => {}
        }
    }

    fn note_changes(&self, now: Texts) {
        let mut documents = lock(&self.documents);
        let before = documents.latest.as_ref().unwrap_or(&self.inputs().documents);
        for name in before.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let change =
                FileChange::between(name, before.get(name).map(String::as_str), now.get(name).map(String::as_str));
            if let Some(change) = change.filter(|_| self.case.watches_files()) {
                self.record(Event::FileChanged(change));
            }
        }
        documents.latest = Some(now);
    }
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(disk::regular(path)?, text)
}

fn read_folder(folder: &Path) -> io::Result<Texts> {
    let (mut texts, mut bytes_left) = (Texts::new(), MAX_BYTES);
    for entry in WalkDir::new(folder).follow_root_links(false).min_depth(1) {
        let read =
            entry.map_err(io::Error::from).and_then(|entry| Ok((read_entry(&entry, bytes_left)?, entry.into_path())));
        let (bytes, path) = match read {
            Ok((Some(bytes), path)) => (bytes, path),
            Ok((None, _)) => continue,
            // The app may delete a file, or the whole folder, while this looks.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        let within_limit = bytes_left.checked_sub(bytes.len() as u64).filter(|_| texts.len() < MAX_FILES);
        bytes_left = within_limit.ok_or_else(|| {
            io::Error::other(format!("it is past the limit of {MAX_FILES} files or {} MiB", MAX_BYTES >> 20))
        })?;
        let name: Vec<_> =
            path.strip_prefix(folder).unwrap_or(&path).iter().map(|part| part.to_string_lossy()).collect();
        texts.insert(name.join("/"), String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(texts)
}

/// A link is never followed: it could lead to the user's own files.
fn read_entry(entry: &walkdir::DirEntry, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if entry.path_is_symlink() {
        return Ok(Some(format!("(a link to {})", fs::read_link(entry.path())?.display()).into_bytes()));
    }
    if !entry.file_type().is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    File::open(entry.path())?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}
