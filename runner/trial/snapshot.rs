//! Reads what a folder holds, and says what has changed in it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use walkdir::WalkDir;

use crate::case::{Case, Document, DocumentKind, Documents};
use crate::rules::FileChange;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 128 << 20;

pub fn changes(before: &Documents, now: &Documents) -> Vec<FileChange> {
    let names: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    let change =
        |name: &String| FileChange::between(name, before.get(name).map(Deref::deref), now.get(name).map(Deref::deref));
    // A folder that comes or goes with its files is told by those files.
    let holds_something = |name: &String| {
        let inside = format!("{name}/");
        let is_folder = [before, now].iter().filter_map(|it| it.get(name)).all(|it| *it.kind() == DocumentKind::Folder);
        is_folder && names.range::<&String, _>(&inside..).next().is_some_and(|next| next.starts_with(&inside))
    };
    names.iter().copied().filter(|name| !holds_something(name)).filter_map(change).collect()
}

pub fn read_folder(case: &Case, folder: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Documents> {
    // A server's tool may make a folder and no more. An agent's sandbox makes empty ones to mount over.
    let counts_folders = !case.keys.servers.is_empty();
    let (mut texts, mut bytes_left) = (Documents::new(), MAX_BYTES);
    for entry in WalkDir::new(folder).follow_root_links(false).min_depth(1) {
        let read = entry.map_err(io::Error::from).and_then(|entry| {
            let name = name_in(folder, entry.path());
            let is_read = is_wanted(&name) && (counts_folders || !entry.file_type().is_dir());
            Ok((if is_read { read_entry(&entry, bytes_left)? } else { None }, name))
        });
        let (document, name) = match read {
            Ok((Some(document), name)) => (document, name),
            Ok((None, _)) => continue,
            // The app may delete a file, or the whole folder, while this looks.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        let within_limit = bytes_left.checked_sub(document.len() as u64).filter(|_| texts.len() < MAX_FILES);
        bytes_left = within_limit.ok_or_else(|| {
            io::Error::other(format!("it is past the limit of {MAX_FILES} files or {} MiB", MAX_BYTES >> 20))
        })?;
        texts.insert(name, document);
    }
    Ok(texts)
}

/// A link is never followed: it could lead to the user's own files.
fn read_entry(entry: &walkdir::DirEntry, limit: u64) -> io::Result<Option<Document>> {
    if entry.path_is_symlink() {
        return Ok(Some(format!("(a link to {})", fs::read_link(entry.path())?.display()).into()));
    }
    if !entry.file_type().is_file() {
        return Ok(entry.file_type().is_dir().then(Document::folder));
    }
    let mut bytes = Vec::new();
    File::open(entry.path())?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned().into()))
}

fn name_in(folder: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(folder).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}
