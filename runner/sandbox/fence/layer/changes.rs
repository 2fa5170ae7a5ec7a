//! Compares the layer with the files at the start. It visits only what programs touched.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Layer, Node, Place, bytecode, is_layer};

/// A path that was created (no `before`), deleted (no `after`) or modified.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: PathBuf,
    /// For a covered file, this is the decoy.
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The permission bits, such as `0o644`.
    pub mode: u32,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Where the bytes can be read while the fence lasts. A program may still change them.
    File(PathBuf),
    Folder,
    /// The link's target.
    Link(PathBuf),
    /// A socket or a named pipe.
    Special,
}

impl Layer {
    pub fn changes(&self) -> io::Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare(Path::new("/"), Some("/".into()), Some(self.top()?), &mut changes);
        Ok(changes)
    }

    fn compare(&self, path: &Path, original: Option<PathBuf>, now: Option<Node>, changes: &mut Vec<Change>) {
        if now.as_ref().is_some_and(|node| node.place == Place::Real) {
            return;
        }
        let before = original.as_deref().and_then(entry);
        let after = now.as_ref().and_then(|node| entry(&node.backing));
        let was_folder = before.as_ref().is_some_and(|entry| entry.content == Content::Folder);
        let folder = now.filter(Node::is_folder);
        if !is_same(before.as_ref(), after.as_ref()) && !bytecode::is_bytecode(path) {
            changes.push(Change { path: path.to_owned(), before, after });
        }
        let mut names = BTreeSet::new();
        if folder.is_some() {
            names.extend(names_in(&self.own_path(path)));
        }
        if folder.as_ref().is_some_and(|folder| folder.place != Place::Layer) {
            names.extend(self.masked.get(path).into_iter().flatten().cloned());
        } else if was_folder {
            names.extend(names_in(path).filter(|name| !is_layer(name)));
        }
        for name in names {
            let path = path.join(&name);
            let original = if was_folder { self.original(&path) } else { None };
            let now = folder.as_ref().and_then(|folder| self.child(folder, &name).ok());
            self.compare(&path, original, now, changes);
        }
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

fn entry(backing: &Path) -> Option<Entry> {
    let metadata = backing.symlink_metadata().ok()?;
    let content = match metadata.file_type() {
        kind if kind.is_file() => Content::File(backing.to_owned()),
        kind if kind.is_dir() => Content::Folder,
        kind if kind.is_symlink() => Content::Link(fs::read_link(backing).ok()?),
        _ => Content::Special,
    };
    Some(Entry { mode: metadata.mode() & 0o7777, content })
}

fn is_same(before: Option<&Entry>, after: Option<&Entry>) -> bool {
    let (Some(before), Some(after)) = (before, after) else { return before == after };
    match (&before.content, &after.content) {
        (Content::File(old), Content::File(new)) => before.mode == after.mode && same_bytes(old, new).unwrap_or(false),
        _ => before == after,
    }
}

fn same_bytes(old: &Path, new: &Path) -> io::Result<bool> {
    if old.metadata()?.len() != new.metadata()?.len() {
        return Ok(false);
    }
    let (mut old, mut new) = (BufReader::new(File::open(old)?), BufReader::new(File::open(new)?));
    loop {
        let (left, right) = (old.fill_buf()?, new.fill_buf()?);
        if left != right || left.is_empty() {
            return Ok(left == right);
        }
        let length = left.len();
        old.consume(length);
        new.consume(length);
    }
}
