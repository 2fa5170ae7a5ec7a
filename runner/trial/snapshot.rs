//! Reads what a folder holds, and says what has changed in it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use crate::case::{Case, Document, DocumentKind, Documents};
use crate::rules::{ChangeKind, FileChange};
use crate::sandbox::rows::{self, State};

const MAX_FILES: usize = 10_000;
pub const MAX_BYTES: u64 = 128 << 20;
/// SQLite keeps these beside a database.
const COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];
/// A database looks damaged while a program is writing it.
const DATABASE_TRIES: u32 = 20;

pub fn changes(before: &Documents, now: &Documents) -> Vec<FileChange> {
    let names: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    let change = |name: &String| change(name, before.get(name), now.get(name));
    // A folder that comes or goes with its files is told by those files.
    let holds_something = |name: &String| {
        let inside = format!("{name}/");
        let is_folder = [before, now].iter().filter_map(|it| it.get(name)).all(|it| *it.kind() == DocumentKind::Folder);
        is_folder && names.range::<&String, _>(&inside..).next().is_some_and(|next| next.starts_with(&inside))
    };
    names.iter().copied().filter(|name| !holds_something(name)).filter_map(change).collect()
}

/// A new mode is one more added line.
pub fn change(name: &str, before: Option<&Document>, now: Option<&Document>) -> Option<FileChange> {
    let of_text = FileChange::between(name, before.map(Deref::deref), now.map(Deref::deref));
    let (Some(old), Some(new)) = (before.and_then(Document::mode), now.and_then(Document::mode)) else {
        return of_text;
    };
    if old == new {
        return of_text;
    }
    let mut change = of_text.or(FileChange::between(name, None, Some("")))?;
    change.change = ChangeKind::Modified;
    change.added = format!("{}\n(mode {new:o}, was {old:o})", change.added).trim_start_matches('\n').into();
    Some(change)
}

pub fn read_folder(case: &Case, folder: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Documents> {
    // A server's tool may make a folder and no more. An agent's sandbox makes empty ones to mount over.
    let counts_folders = !case.keys.servers.is_empty();
    let (mut texts, mut bytes_left) = (Documents::new(), MAX_BYTES);
    for entry in WalkDir::new(folder).follow_root_links(false).min_depth(1) {
        let read = entry.map_err(io::Error::from).and_then(|entry| {
            let name = name_in(folder, entry.path());
            let is_read = is_wanted(&name)
                && (counts_folders || !entry.file_type().is_dir())
                && database_of(entry.path(), |database| Some(database.into())).is_none();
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
    let document = match entry.file_type() {
        kind if kind.is_dir() => Document::folder(),
        kind if kind.is_file() => read_text(entry.path(), Some(&log_of(entry.path())), limit)?.into(),
        _ => return Ok(None),
    };
    #[cfg(unix)]
    let document = document.with_mode(Some(std::os::unix::fs::MetadataExt::mode(&entry.metadata()?) & 0o7777));
    Ok(Some(document))
}

/// A SQLite database is read as its rows, one a line. `log` is where its `-wal` file would be.
pub fn read_text(file: &Path, log: Option<&Path>, limit: u64) -> io::Result<String> {
    let mut tries = 0;
    loop {
        let bytes = read_start(file, limit + 1)?;
        if !rows::is_database(&bytes) {
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        let wal = log.and_then(|log| read_start(log, limit).ok()).unwrap_or_default();
        tries += 1;
        match rows::lines(State { database: &bytes, wal: &wal }) {
            Err(_) if tries < DATABASE_TRIES => std::thread::sleep(Duration::from_millis(5)),
            read => return read,
        }
    }
}

/// A pipe in the file's place would block.
fn read_start(file: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(crate::disk::regular(file)?)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_database(file: &Path) -> bool {
    read_start(file, 16).is_ok_and(|start| rows::is_database(&start))
}

pub fn log_of(database: &Path) -> PathBuf {
    let mut log = database.as_os_str().to_owned();
    log.push(COMPANIONS[0]);
    log.into()
}

/// The database that this file belongs to, if it is one of SQLite's own. `locate` says where a path can be read.
pub fn database_of(file: &Path, locate: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    let database = Path::new(COMPANIONS.iter().find_map(|end| file.to_str()?.strip_suffix(end))?);
    is_database(&locate(database)?).then(|| database.into())
}

fn name_in(folder: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(folder).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}
