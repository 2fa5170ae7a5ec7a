//! Keeps Python's bytecode from one layer to the next. Python itself checks that it fits the source.
//!
//! `PYTHONPYCACHEPREFIX` would not do, since Python then ignores all the bytecode that is installed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::{Layer, beneath};

const FOLDER: &str = "__pycache__";

pub fn is_bytecode(path: &Path) -> bool {
    path.ends_with(FOLDER) || source(path).is_some()
}

/// `a/b.py` for `a/__pycache__/b.cpython-312.pyc`.
fn source(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?.strip_suffix(".pyc")?;
    let folder = path.parent().filter(|folder| folder.ends_with(FOLDER))?;
    Some(folder.with_file_name(format!("{}.py", name.split('.').next()?)))
}

impl Layer {
    /// What an earlier layer compiled for this path.
    pub fn cached_bytecode(&self, path: &Path) -> Option<PathBuf> {
        let (source, cache) = (source(path)?, self.bytecode_cache.as_ref()?);
        let folder = self.resolve(source.parent()?, true, None).ok()?.node.path;
        let path = folder.join(FOLDER).join(path.file_name()?);
        let cached = beneath(cache, &path);
        (cached.is_file() && !self.own_path(&path).exists()).then_some(cached)
    }

    pub(super) fn save_bytecode(&self) {
        let Some(cache) = &self.bytecode_cache else { return };
        for file in WalkDir::new(self.root()).into_iter().flatten() {
            let path = self.seen_path(file.path());
            let unchanged = |source: PathBuf| source.is_file() && !self.own_path(&source).exists();
            if file.file_type().is_file() && source(&path).is_some_and(unchanged) {
                let _ = save(file.path(), &beneath(cache, &path));
            }
        }
    }
}

/// Other layers may be reading the cache, so the file appears in one step.
fn save(file: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let copy = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(file, &copy)?;
    Ok(copy.into_temp_path().persist(to)?)
}
