//! Where a folder is in its repository and in its Cargo workspace.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use toml::Table;
use walkdir::{DirEntry, WalkDir};

/// Members lie this far below their workspace's root at most.
const MEMBER_DEPTH: usize = 4;

pub fn manifest(folder: &Path) -> Option<Table> {
    fs::read_to_string(crate::disk::regular(&folder.join("Cargo.toml")).ok()?).ok()?.parse().ok()
}

pub fn package_name(folder: &Path) -> Option<String> {
    Some(manifest(folder)?.get("package")?.get("name")?.as_str()?.into())
}

/// `folder` is absolute, here and below.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    // Codex's sandbox can leave an empty `.git` in the temporary folder.
    folder.ancestors().find(|above| above.join(".git").is_file() || above.join(".git/HEAD").exists())
}

/// The root of the workspace that cargo would use in this folder. A package in no workspace is its own root.
pub fn cargo_root(folder: &Path) -> Option<&Path> {
    let package = folder.ancestors().find(|above| above.join("Cargo.toml").is_file())?;
    let holds_it = |root: &&Path| {
        let Some(workspace) = manifest(root).and_then(|mut keys| keys.remove("workspace")) else { return false };
        let mut excluded = workspace.get("exclude").and_then(|list| list.as_array()).into_iter().flatten();
        !excluded.any(|path| path.as_str().is_some_and(|path| package.starts_with(root.join(path))))
    };
    Some(package.ancestors().find(holds_it).unwrap_or(package))
}

/// The folders of the workspace that `folder` is in: its root, then its members.
pub fn members(folder: &Path) -> Vec<PathBuf> {
    let Some(root) = cargo_root(folder) else { return Vec::new() };
    let may_hold_one = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_skipped = name.starts_with('.') || name == "target" || name == "node_modules";
        entry.depth() == 0 || (entry.file_type().is_dir() && !is_skipped)
    };
    let folders = WalkDir::new(root).max_depth(MEMBER_DEPTH).sort_by_file_name().into_iter().filter_entry(may_hold_one);
    let is_member = |folder: &PathBuf| folder.join("Cargo.toml").is_file() && cargo_root(folder) == Some(root);
    folders.flatten().map(DirEntry::into_path).filter(is_member).collect()
}

/// The path as CI systems want it: from the root of the repository, with forward slashes.
pub fn from_repository_root(path: &Path) -> String {
    static PLACES: LazyLock<Option<(PathBuf, PathBuf)>> = LazyLock::new(|| {
        let here = env::current_dir().ok()?;
        // A checkout that was downloaded as an archive has no `.git`.
        let checkout = env::var_os("GITHUB_WORKSPACE").map(PathBuf::from).filter(|root| here.starts_with(root));
        let root = repository_root(&here).or(checkout.as_deref()).or(cargo_root(&here)).unwrap_or(&here).to_owned();
        Some((here, root))
    });
    let inside = |(here, root): &(PathBuf, PathBuf)| Some(tidy(&here.join(path)).strip_prefix(root).ok()?.to_owned());
    with_slashes(&PLACES.as_ref().and_then(inside).unwrap_or(path.into()))
}

/// The way to `path` from the folder that this process works in.
pub fn from_here(path: &Path) -> PathBuf {
    way_between(&env::current_dir().unwrap_or_default(), path)
}

pub fn way_between(here: &Path, path: &Path) -> PathBuf {
    let way = here.ancestors().enumerate().find_map(|(up, above)| Some((up, path.strip_prefix(above).ok()?)));
    match way {
        Some((0, below)) if below.as_os_str().is_empty() => ".".into(),
        Some((up, below)) => std::iter::repeat_n(Component::ParentDir, up).chain(below.components()).collect(),
        None => path.into(),
    }
}

/// An absolute path with no `..`, which need not exist.
pub fn absolute(path: &Path) -> PathBuf {
    tidy(&env::current_dir().unwrap_or_default().join(path))
}

/// The same with its links followed, since `..` leads up from where a link points.
pub fn real(path: &Path) -> PathBuf {
    let path = env::current_dir().unwrap_or_default().join(path);
    let resolved = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    tidy(&path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone()))
}

fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(part);
        }
    }
    tidied
}

pub fn with_slashes(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/").replacen("//", "/", 1)
}
