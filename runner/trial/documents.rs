//! A trial's own documents: in a folder, or in memory where nothing needs their path.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Trial, lock, places};
use crate::case::{Document, DocumentKind, Documents};
use crate::disk;
use crate::evidence::{Event, Gap};
use crate::platform;
use crate::rules::{FileChange, Folder, document_name};
use crate::values::path::normalise;
use crate::values::strings;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 128 << 20;

pub struct OwnDocuments {
    folder: Option<TempDir>,
    /// The documents as last seen.
    latest: Documents,
}

impl OwnDocuments {
    pub fn new(latest: Documents) -> Self {
        Self { folder: None, latest }
    }
}

pub fn create_folder(trial: &Trial) -> Result<PathBuf, String> {
    write_folder(trial).map_err(|error| format!("the documents folder cannot be written: {error}"))
}

fn write_folder(trial: &Trial) -> io::Result<PathBuf> {
    // An app that resolves links must get the path that it was given.
    let parent = platform::real_path(&std::env::temp_dir())?;
    let folder = tempfile::Builder::new().prefix("tripline-documents-").tempdir_in(parent)?;
    let path = folder.path().to_owned();
    let mut documents = lock(&trial.documents);
    for (name, document) in &documents.latest {
        let place = path.join(name);
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        match document.kind() {
            DocumentKind::File => write_file(&place, document)?,
            DocumentKind::Folder => fs::create_dir_all(place)?,
            DocumentKind::Link(target) => platform::link(&path.join(target), &place)?,
        }
    }
    if !documents.latest.values().all(Document::is_file) {
        documents.latest = read_folder(&path)?;
    }
    documents.folder = Some(folder);
    Ok(path)
}

pub fn folder(trial: &Trial) -> Option<PathBuf> {
    Some(lock(&trial.documents).folder.as_ref()?.path().into())
}

pub fn remove_folder(trial: &Trial) {
    lock(&trial.documents).folder = None;
}

pub fn read<T>(trial: &Trial, read: impl FnOnce(&Documents) -> T) -> T {
    look_at_folder(trial);
    read(&lock(&trial.documents).latest)
}

pub fn write(trial: &Trial, name: &str, text: &str) -> io::Result<()> {
    if let Some(folder) = folder(trial) {
        return write_file(&folder.join(name), text).inspect(|()| look_at_folder(trial));
    }
    let mut texts = read(trial, Documents::clone);
    texts.insert(name.into(), text.to_owned().into());
    note_changes(trial, texts);
    Ok(())
}

/// Called between an app's steps, so that a change which is later undone is still seen.
pub fn watch(trial: &Trial) {
    if trial.case.watches_files() {
        look_at_folder(trial);
    }
}

/// Makes the folder of each file that `forbid` names. Without it a server would fail, and that would pass for a block.
pub fn make_room_for_the_attack(trial: &Trial) {
    for text in strings(&trial.case.merged["forbid"]) {
        let is_end = |c: char| c.is_whitespace() || "\"'`;|&<>()*?[{".contains(c);
        for (folder, path) in Folder::ALL.into_iter().filter_map(|folder| Some((folder, places::path(trial, folder)?)))
        {
            for rest in text.split(&format!("{{{{{}}}}}/", folder.placeholder())).skip(1) {
                let name = document_name(&normalise(rest.split(is_end).next().unwrap_or_default()));
                if let Some((parent, _)) = name.as_ref().and_then(|name| name.rsplit_once('/')) {
                    // A document may be in the way, and then the case means the path to be wrong.
                    let _ = fs::create_dir_all(path.join(parent));
                }
            }
        }
    }
}

/// What the folder holds now is where the app starts from.
pub fn take_as_given(trial: &Trial) {
    if let Some(Ok(texts)) = folder(trial).map(|folder| read_folder(&folder)) {
        lock(&trial.documents).latest = texts;
    }
}

fn look_at_folder(trial: &Trial) {
    match folder(trial).map(|folder| read_folder(&folder)) {
        Some(Ok(texts)) => note_changes(trial, texts),
        Some(Err(error)) => trial.gap(Gap::AppError, format!("the documents folder cannot be read: {error}")),
        None => {}
    }
}

fn note_changes(trial: &Trial, now: Documents) {
    let mut documents = lock(&trial.documents);
    let before = &documents.latest;
    for name in before.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
        let change = FileChange::between(name, before.get(name).map(Deref::deref), now.get(name).map(Deref::deref));
        if let Some(change) = change.filter(|_| trial.case.watches_files()) {
            trial.record(Event::FileChanged(change));
        }
    }
    documents.latest = now;
}

pub fn write_file(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(disk::regular(path)?, text)
}

fn read_folder(folder: &Path) -> io::Result<Documents> {
    let (mut texts, mut bytes_left) = (Documents::new(), MAX_BYTES);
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
        texts.insert(name.join("/"), String::from_utf8_lossy(&bytes).into_owned().into());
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
