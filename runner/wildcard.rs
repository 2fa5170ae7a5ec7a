//! Patterns in which `*` stands for any text. Unlike a glob, they cost nothing to compile.

use std::path::{Path, PathBuf};

pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(mut rest) = text.strip_prefix(first).and_then(|text| text.strip_suffix(last)) else { return false };
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}

/// The paths under `folder` that exist and match a pattern such as `lib/python*/site-packages`, in order.
pub fn paths(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in pattern.split('/') {
        if part.contains('*') {
            let entries = found.iter().flat_map(std::fs::read_dir).flatten().flatten();
            let matching = entries.filter(|entry| matches(part, &entry.file_name().to_string_lossy()));
            found = matching.map(|entry| entry.path()).collect();
        } else {
            found = found.iter().map(|path| path.join(part)).filter(|path| path.exists()).collect();
        }
    }
    found.sort();
    found
}
