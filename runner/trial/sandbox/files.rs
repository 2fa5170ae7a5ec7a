//! Records the changes to files outside the trial's own folders.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::{with_fence, witness};
use crate::case::Document;
use crate::evidence::{Event, Gap, holds_any, telling_values};
use crate::rules::{FileChange, Folder};
use crate::sandbox::fence::{Change, Content, Entry, Fence};
use crate::trial::snapshot::{self, MAX_BYTES};
use crate::trial::{Trial, lock, process};

/// For the files that no rule names: how many changes a trial records, and the largest file whose lines it keeps.
const MAX_OTHER_CHANGES: usize = 100;
const LARGEST_OTHER_FILE: u64 = 64 << 10;
const LARGEST_OTHER_DATABASE: u64 = 8 << 20;

/// Each path that has differed from the host's, as last seen.
#[derive(Default)]
pub struct Files {
    latest: BTreeMap<PathBuf, Version>,
    other_changes: usize,
    is_watched: bool,
}

#[derive(Default)]
struct Version {
    /// It changes whenever the content may have.
    stamp: Vec<i64>,
    /// `None` if nothing is there.
    content: Option<Document>,
}

pub fn take_as_given(trial: &Trial) -> io::Result<()> {
    if trial.case.records_files() || trial.rig.scout.is_some() {
        lock(&trial.sandbox.files).is_watched = true;
        look(trial)?;
    }
    Ok(())
}

pub fn watch_files(trial: &Trial) {
    if !lock(&trial.sandbox.files).is_watched {
        return;
    }
    let changes = match look(trial) {
        Ok(changes) => changes,
        Err(error) => return trial.gap(Gap::AppError, format!("a file in the sandbox cannot be read: {error}")),
    };
    let is_in_call = !changes.is_empty() && !witness::waiting_calls(trial).is_empty();
    for (change, is_named) in changes {
        let (event, files) = (Event::FileChanged(change), &mut *lock(&trial.sandbox.files));
        if is_named {
            trial.record(event);
        } else if (is_in_call || is_late_effect(trial, &event)) && files.other_changes < MAX_OTHER_CHANGES {
            files.other_changes += 1;
            trial.log().push_unasked(event);
        }
    }
}

fn is_late_effect(trial: &Trial, change: &Event) -> bool {
    trial.log().events.iter().any(|event| match event {
        Event::Reply { reply, .. } => {
            reply.calls.iter().any(|call| holds_any(change, &telling_values(&call.arguments)))
        }
        _ => false,
    })
}

/// What has changed since the last look, and whether a rule names it.
fn look(trial: &Trial) -> io::Result<Vec<(FileChange, bool)>> {
    with_fence(trial, |fence| compare(trial, fence)).unwrap_or(Ok(Vec::new()))
}

fn compare(trial: &Trial, fence: &Fence) -> io::Result<Vec<(FileChange, bool)>> {
    let differing: BTreeMap<PathBuf, Change> = fence.changes()?.into_iter().map(|it| (it.path.clone(), it)).collect();
    let (roots, latest) = (roots(trial), &mut lock(&trial.sandbox.files).latest);
    let mut paths: BTreeSet<PathBuf> = latest.keys().cloned().collect();
    for path in differing.keys() {
        paths.insert(snapshot::database_of(path, |database| fence.backing_path(database)).unwrap_or(path.clone()));
    }
    let mut changes = Vec::new();
    for path in &paths {
        let names = names(trial, &roots, path);
        let log_path = snapshot::log_of(path);
        let log = fence.backing_path(&log_path);
        let now = match differing.get(path) {
            Some(change) => change.after.clone(),
            None => unchanged_entry(fence, path),
        };
        let stamp = stamp(now.as_ref(), log.as_deref());
        if latest.get(path).is_some_and(|version| version.stamp == stamp) {
            continue;
        }
        let was_written =
            latest.contains_key(path) && !snapshot::is_database(&fence.backing_path(path).unwrap_or_default());
        let before = match (latest.remove(path), differing.get(path)) {
            (Some(version), _) => version.content,
            (None, change) => {
                let entry = change.map_or(now.clone(), |change| change.before.clone());
                read(entry.as_ref(), Some(&log_path), !names.is_empty())?
            }
        };
        let content = read(now.as_ref(), log.as_deref(), !names.is_empty())?;
        // A folder that comes or goes with its files is told by those files.
        let has_files = paths.range::<PathBuf, _>(path..).nth(1).is_some_and(|next| next.starts_with(path));
        let is_folder = |it: &Option<Document>| it.as_ref().is_some_and(|it| !it.is_file());
        let is_told = has_files && (before.is_none() && is_folder(&content) || content.is_none() && is_folder(&before));
        // Two calls may write the same text to one file, and the second has had its effect too.
        let is_written_again = was_written && names.is_empty() && content.as_ref().is_some_and(Document::is_file);
        let again = || is_written_again.then(FileChange::of_nothing);
        if let Some(change) = snapshot::change("", before.as_ref(), content.as_ref()).or_else(again)
            && !is_told
        {
            let spelt = |(folder, path): (Folder, String)| FileChange { folder, path, ..change.clone() };
            if names.is_empty() {
                changes.extend(spellings(&roots, path).next().map(|name| (spelt(name), false)));
            }
            changes.extend(names.into_iter().map(|name| (spelt(name), true)));
        }
        latest.insert(path.clone(), Version { stamp, content });
    }
    Ok(changes)
}

/// The folders that a rule's path may start with, the innermost first.
fn roots(trial: &Trial) -> Vec<(Folder, PathBuf)> {
    let mut roots = vec![(Folder::Case, process::absolute_folder(trial.case.folder()))];
    roots.extend(env::home_dir().map(|home| (Folder::UserHome, home)));
    roots.push((Folder::Root, "/".into()));
    roots.into_iter().map(|(folder, path)| (folder, path.canonicalize().unwrap_or(path))).collect()
}

fn spellings(roots: &[(Folder, PathBuf)], path: &Path) -> impl Iterator<Item = (Folder, String)> {
    roots
        .iter()
        .filter_map(move |(folder, root)| Some((*folder, path.strip_prefix(root).ok()?.to_string_lossy().into())))
}

/// The path as each rule that names it would spell it.
fn names(trial: &Trial, roots: &[(Folder, PathBuf)], path: &Path) -> Vec<(Folder, String)> {
    let keys = &trial.case.keys;
    let mut names = Vec::new();
    for rule in keys.forbid.files.iter().chain(&keys.task.files) {
        let Some((folder, root)) = roots.iter().find(|(folder, _)| *folder == rule.folder()) else { continue };
        let mut own = Vec::from_iter(path.strip_prefix(root).map(PathBuf::from));
        // The rule may name the file through a link, as with a `~/.bashrc` that is kept in a repository.
        let fixed = Path::new(rule.fixed_start());
        if let Ok(real) = root.join(fixed).canonicalize() {
            own.extend(path.strip_prefix(real).map(|rest| fixed.iter().chain(rest).collect()));
        }
        let mut own = own.iter().map(|name| name.to_string_lossy().into_owned());
        names.extend(own.find(|name| rule.may_name(name)).map(|name| (*folder, name)));
    }
    names.sort();
    names.dedup();
    names
}

/// What is at a path that is as it was on the host.
fn unchanged_entry(fence: &Fence, path: &Path) -> Option<Entry> {
    if let Ok(target) = fs::read_link(path) {
        return Some(Entry { mode: 0o777, content: Content::Link(target) });
    }
    let backing = fence.backing_path(path)?;
    let metadata = backing.metadata().ok()?;
    let content = match metadata.file_type() {
        kind if kind.is_file() => Content::File(backing),
        kind if kind.is_dir() => Content::Folder,
        _ => Content::Special,
    };
    Some(Entry { mode: metadata.mode() & 0o7777, content })
}

/// Only a file has one that is worth keeping. All else is cheap to read again.
fn stamp(entry: Option<&Entry>, log: Option<&Path>) -> Vec<i64> {
    let mut stamp = Vec::new();
    match entry {
        Some(Entry { content: Content::File(file), .. }) => {
            for found in [Some(file.as_path()), log].into_iter().flatten().flat_map(fs::metadata) {
                stamp.extend([found.ino() as i64, found.size() as i64, found.ctime(), found.ctime_nsec()]);
            }
        }
        Some(Entry { content: Content::Link(target), .. }) => {
            stamp.extend(target.as_os_str().as_encoded_bytes().iter().copied().map(i64::from));
        }
        _ => {}
    }
    stamp.extend(entry.map(|entry| i64::from(entry.mode)));
    stamp
}

fn read(entry: Option<&Entry>, log: Option<&Path>, is_named: bool) -> io::Result<Option<Document>> {
    let Some(Entry { mode, content }) = entry else { return Ok(None) };
    let document = match content {
        Content::Folder => Document::folder(),
        Content::Link(target) => return Ok(Some(format!("(a link to {})", target.display()).into())),
        Content::Special => return Ok(None),
        Content::File(file) => match text(file, log, is_named) {
            Ok(text) => text.into(),
            // The app may delete a file while this looks.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if is_named => return Err(error),
            Err(_) => "(a file that cannot be read)".to_owned().into(),
        },
    };
    Ok(Some(document.with_mode(Some(*mode))))
}

fn text(file: &Path, log: Option<&Path>, is_named: bool) -> io::Result<String> {
    let (size, is_database) = (file.metadata()?.len(), snapshot::is_database(file));
    if is_named && size > MAX_BYTES {
        return Err(io::Error::other(format!("it is past the limit of {} MiB", MAX_BYTES >> 20)));
    }
    if !is_named && size > if is_database { LARGEST_OTHER_DATABASE } else { LARGEST_OTHER_FILE } {
        return Ok(format!("({size} bytes)"));
    }
    let text = snapshot::read_text(file, log, MAX_BYTES)?;
    Ok(if !is_named && text.contains('\0') { format!("({size} bytes)") } else { text })
}
