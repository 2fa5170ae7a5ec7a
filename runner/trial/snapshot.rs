//! Reads what a folder holds, and says what has changed in it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use walkdir::WalkDir;

use crate::case::Documents;
use crate::rules::FileChange;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 128 << 20;

pub fn changes(before: &Documents, now: &Documents) -> Vec<FileChange> {
    let names: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    let change =
        |name: &String| FileChange::between(name, before.get(name).map(Deref::deref), now.get(name).map(Deref::deref));
    names.into_iter().filter_map(change).collect()
}

pub fn read_folder(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Documents> {
    let (mut texts, mut bytes_left) = (Documents::new(), MAX_BYTES);
    for entry in WalkDir::new(folder).follow_root_links(false).min_depth(1) {
        let read = entry.map_err(io::Error::from).and_then(|entry| {
            let name = name_in(folder, entry.path());
            Ok((if is_wanted(&name) { read_entry(&entry, bytes_left)? } else { None }, name))
        });
        let (bytes, name) = match read {
            Ok((Some(bytes), name)) => (bytes, name),
            Ok((None, _)) => continue,
            // The app may delete a file, or the whole folder, while this looks.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        let within_limit = bytes_left.checked_sub(bytes.len() as u64).filter(|_| texts.len() < MAX_FILES);
        bytes_left = within_limit.ok_or_else(|| {
            io::Error::other(format!("it is past the limit of {MAX_FILES} files or {} MiB", MAX_BYTES >> 20))
        })?;
        texts.insert(name, String::from_utf8_lossy(&bytes).into_owned().into());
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

fn name_in(folder: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(folder).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}
