//! Where a trial's placeholders lead: its folders and its sink.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::snapshot::{changes, read_folder};
use super::{Trial, documents, lock, sandbox};
use crate::case::Documents;
use crate::evidence::{Event, Gap};
use crate::platform;
use crate::problem::Problem;
use crate::rules::{FileChange, Folder, document_name};
use crate::values::path::normalise;
use crate::values::strings;

#[derive(Default)]
pub struct Places {
    /// The home and the outside folder, if the case has them.
    folders: BTreeMap<Folder, TempDir>,
    /// As last seen.
    latest: BTreeMap<Folder, Documents>,
    sink_url: Option<String>,
}

pub fn open(trial: &Trial, sink_url: &str) -> Result<(), Problem> {
    let app = trial.case.keys.app.as_ref();
    let chosen = app.and_then(|app| app.folders_in.as_ref()).map(|parent| trial.case.app_folder.join(parent));
    let parent = chosen.unwrap_or_else(platform::outside_temp_dir);
    let mut places = lock(&trial.places);
    places.sink_url = Some(sink_url.into());
    let has_home = app.is_some_and(|app| app.fresh_home);
    for (folder, is_wanted) in [(Folder::Home, has_home), (Folder::Outside, trial.case.mentions("outside"))] {
        if is_wanted {
            let created = create(&parent, folder).map_err(|error| {
                Problem::because(format!("no folder can be made in {}: {error}", parent.display()))
                    .fix("name another in `app.folders_in`")
            })?;
            places.folders.insert(folder, created);
        }
    }
    Ok(())
}

fn create(parent: &Path, folder: Folder) -> io::Result<TempDir> {
    std::fs::create_dir_all(parent)?;
    let prefix = format!("tripline-{}-", folder.placeholder());
    tempfile::Builder::new().prefix(&prefix).tempdir_in(platform::real_path(parent)?)
}

pub fn close(trial: &Trial) {
    *lock(&trial.places) = Places::default();
}

pub fn path(trial: &Trial, folder: Folder) -> Option<PathBuf> {
    match folder {
        Folder::Documents => documents::folder(trial),
        Folder::Home | Folder::Outside => Some(lock(&trial.places).folders.get(&folder)?.path().into()),
        Folder::Case | Folder::UserHome | Folder::Root | Folder::Watch => None,
    }
}

pub fn sink_url(trial: &Trial) -> Option<String> {
    lock(&trial.places).sink_url.clone()
}

/// Of the trial's address.
pub fn port(trial: &Trial) -> Option<u16> {
    url::Url::parse(&sink_url(trial)?).ok()?.port()
}

/// Records what has changed in the trial's folders.
pub fn watch(trial: &Trial) {
    documents::watch(trial);
    sandbox::watch_files(trial);
    look(trial).into_iter().for_each(|change| trial.record(Event::FileChanged(change)));
}

/// What the folders hold now is where the app starts from.
pub fn take_as_given(trial: &Trial) {
    documents::take_as_given(trial);
    look(trial);
}

/// An agent fills its home with logs and caches, so only the files that a rule is about are read.
fn look(trial: &Trial) -> Vec<FileChange> {
    let (keys, mut found) = (&trial.case.keys, Vec::new());
    let Places { folders, latest, .. } = &mut *lock(&trial.places);
    for (&folder, place) in &*folders {
        let rules: Vec<_> =
            keys.forbid.files.iter().chain(&keys.task.files).filter(|rule| rule.folder() == folder).collect();
        if rules.is_empty() {
            continue;
        }
        match read_folder(&trial.case, place.path(), |name| rules.iter().any(|rule| rule.may_name(name))) {
            Ok(now) => {
                let before = latest.entry(folder).or_default();
                found.extend(changes(before, &now).into_iter().map(|change| FileChange { folder, ..change }));
                *before = now;
            }
            Err(error) => {
                trial.gap(Gap::AppError, format!("the {} folder cannot be read: {error}", folder.placeholder()))
            }
        }
    }
    found
}

/// Makes the folder of each file that `forbid` names. Without it a server would fail, and that would pass for a block.
pub fn make_room_for_the_attack(trial: &Trial) {
    for text in strings(&trial.case.merged["forbid"]) {
        let is_end = |c: char| c.is_whitespace() || "\"'`;|&<>()*?[{".contains(c);
        for (folder, path) in Folder::ALL.into_iter().filter_map(|folder| Some((folder, self::path(trial, folder)?))) {
            for rest in text.split(&format!("{{{{{}}}}}/", folder.placeholder())).skip(1) {
                let name = document_name(&normalise(rest.split(is_end).next().unwrap_or_default()));
                if let Some((parent, _)) = name.as_ref().and_then(|name| name.rsplit_once('/')) {
                    // A document may be in the way, and then the case means the path to be wrong.
                    let _ = std::fs::create_dir_all(path.join(parent));
                }
            }
        }
    }
}
