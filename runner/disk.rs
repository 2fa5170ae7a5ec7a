//! Stored files: written whole or not at all, and marked with their format and its version.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::problem::Problem;

/// A stored format. A later release reads every earlier version.
#[derive(Clone, Copy)]
pub struct Stored {
    pub format: &'static str,
    pub version: u32,
}

pub const RUN: Stored = Stored { format: "tripline-run", version: 1 };
pub const EVIDENCE: Stored = Stored { format: "tripline-evidence", version: 1 };
pub const RECORDING: Stored = Stored { format: "tripline-recording", version: 1 };

#[derive(Serialize)]
pub struct Marked<'a, T> {
    format: &'static str,
    version: u32,
    #[serde(flatten)]
    content: &'a T,
}

impl Stored {
    pub fn mark<T>(self, content: &T) -> Marked<'_, T> {
        Marked { format: self.format, version: self.version, content }
    }

    pub fn parse<T: DeserializeOwned>(self, json: &[u8]) -> Result<T, Problem> {
        #[derive(Deserialize)]
        struct Head {
            format: String,
            version: u32,
        }
        let damaged = |error| Problem::because(format!("it is not a whole {} file ({error})", self.format));
        let Head { format, version } = serde_json::from_slice(json).map_err(damaged)?;
        if format != self.format {
            return Err(Problem::because(format!("it is a {format} file, and a {} file is needed", self.format)));
        }
        if version > self.version {
            return Err(Problem::because(format!(
                "it has format version {version}, and this tripline reads up to {}",
                self.version
            ))
            .fix("upgrade tripline"));
        }
        serde_json::from_slice(json).map_err(damaged)
    }
}

/// Refuses a named pipe or a device, which could keep tripline waiting for ever. The streams that a shell hands over,
/// such as `/dev/stdout` and `<(command)`, are let through.
pub fn regular(path: &Path) -> io::Result<&Path> {
    let is_stream = path.starts_with("/dev") && !path.starts_with("/dev/shm") || path.starts_with("/proc/self/fd");
    if !is_stream && path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Err(io::Error::other("it is a pipe or a device, and a regular file is needed"));
    }
    Ok(path)
}

/// A hidden file beside `path`, with the permissions of any new file, to be renamed once it is whole.
pub fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    tempfile::Builder::new().prefix(".tripline-").suffix(".tmp").make_in(folder, |path| File::create_new(path))
}

pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = draft(path)?;
    file.write_all(content)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// An empty file that processes lock to take turns.
pub fn lock_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(regular(path)?)
}

/// The lock lasts as long as the file is open.
pub async fn wait_for_lock(path: &Path) -> io::Result<File> {
    let file = lock_file(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// 32 hex digits of SHA-256.
pub fn digest(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The same for any order of keys.
pub fn digest_json(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    digest(value.to_string().as_bytes())
}
