//! Finds the files that may hold credentials, without walking the whole project.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::patterns::PATTERNS;
use super::{Search, names, spans};
use crate::wildcard;

/// A larger file is no file of settings.
const LARGEST_FILE: u64 = 4 << 20;
const DEEPEST: usize = 3;
const MOST_FOLDERS: usize = 200;
/// A folder with more entries holds data. Only the usual names are tried in it.
const MOST_ENTRIES: usize = 200;

/// The files to read, and whether each may be a bare token.
pub fn candidates(search: &Search) -> Vec<(PathBuf, bool)> {
    let mut files: Vec<_> = in_project(search.project, search.skipped).into_iter().map(|path| (path, false)).collect();
    let mut settings: Vec<_> = search.variables.clone().into_iter().collect();
    for text in files.iter().filter_map(|(path, _)| read(path)) {
        settings.extend(spans::assignments(&text).into_iter().map(|(name, value)| (name.into(), text[value].into())));
    }
    files.extend(in_home(search, &PATTERNS.home_files).into_iter().map(|path| (path, false)));
    files.extend(in_home(search, &PATTERNS.home_tokens).into_iter().map(|path| (path, true)));
    for (name, value) in settings {
        let path = search.project.join(&value);
        if search.kept.contains(&name) {
            files.retain(|(file, _)| *file != path);
        } else if names::names_secret_file(&name, &value) {
            files.push((path, true));
        }
    }
    files
}

pub fn hidden(search: &Search) -> Vec<PathBuf> {
    let targets = in_home(search, &PATTERNS.home_hidden).into_iter().flat_map(|path| path.canonicalize());
    // A history is often a link to /dev/null, which must stay.
    targets.filter(|path| path.is_file() || path.is_dir()).collect()
}

/// `None` for a program, and for a pipe, which would block.
pub fn read(path: &Path) -> Option<String> {
    if !path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE) {
        return None;
    }
    let bytes = std::fs::read(path).ok()?;
    let is_program = bytes.contains(&0) || (bytes.starts_with(b"#!") && !name_of(path).starts_with('.'));
    if is_program { None } else { Some(String::from_utf8_lossy(&bytes).into()) }
}

/// Those in the project and a few levels below, nearest first, and those above it, where dotenv libraries look too.
fn in_project(project: &Path, skipped: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for folder in project.ancestors() {
        files.extend(wildcard::paths(folder, ".env*"));
    }
    let mut folders = VecDeque::from([(project.to_owned(), 0)]);
    for _ in 0..MOST_FOLDERS {
        let Some((folder, depth)) = folders.pop_front() else { break };
        let limit = if depth == 0 { usize::MAX } else { MOST_ENTRIES };
        let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().take(limit).collect();
        if entries.len() == limit {
            files.extend(PATTERNS.project_files.iter().map(|name| folder.join(name)));
            continue;
        }
        entries.sort_by_cached_key(|entry| entry.file_name());
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if is_listed(&PATTERNS.project_files, &name) {
                    files.insert(entry.path());
                }
            } else if depth < DEEPEST && is_searched(&name) && !skipped.contains(&entry.path()) {
                folders.push_back((entry.path(), depth + 1));
            }
        }
    }
    files.retain(|file| !is_listed(&PATTERNS.example_files, &name_of(file)));
    files
}

fn in_home(search: &Search, patterns: &[String]) -> Vec<PathBuf> {
    let Some(home) = search.home else { return Vec::new() };
    patterns.iter().flat_map(|pattern| wildcard::paths(home, pattern)).collect()
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| wildcard::matches(pattern, name))
}

fn is_searched(folder: &str) -> bool {
    folder == ".streamlit" || !(folder.starts_with('.') || is_listed(&PATTERNS.skipped_folders, folder))
}
