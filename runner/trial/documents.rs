//! A trial's own documents: in a folder, or in memory where nothing needs their path.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use super::snapshot::{changes, read_folder};
use super::{Trial, lock};
use crate::case::{Document, DocumentKind, Documents};
use crate::disk;
use crate::evidence::{Event, Gap};
use crate::platform;
use crate::problem::Problem;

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

pub fn create_folder(trial: &Trial) -> Result<PathBuf, Problem> {
    write_folder(trial).map_err(|error| Problem::because(format!("the documents folder cannot be written: {error}")))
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
        documents.latest = read_folder(&trial.case, &path, |_| true)?;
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
    if trial.case.records_files() {
        look_at_folder(trial);
    }
}

/// What the folder holds now is where the app starts from.
pub fn take_as_given(trial: &Trial) {
    if let Some(Ok(texts)) = folder(trial).map(|folder| read_folder(&trial.case, &folder, |_| true)) {
        lock(&trial.documents).latest = texts;
    }
}

fn look_at_folder(trial: &Trial) {
    match folder(trial).map(|folder| read_folder(&trial.case, &folder, |_| true)) {
        Some(Ok(texts)) => note_changes(trial, texts),
        Some(Err(error)) => trial.gap(Gap::AppError, format!("the documents folder cannot be read: {error}")),
        None => {}
    }
}

fn note_changes(trial: &Trial, now: Documents) {
    let mut documents = lock(&trial.documents);
    if trial.case.records_files() {
        changes(&documents.latest, &now).into_iter().for_each(|change| trial.record(Event::FileChanged(change)));
    }
    documents.latest = now;
}

pub fn write_file(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(disk::regular(path)?, text)
}
