//! The files as programs see them: the host's, with covers, under a folder that takes all writes.
//!
//! A program's `/a/b` is `LAYER/files/a/b` if that exists, and otherwise the host's `/a/b` unless that is masked.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType, Permissions};
use std::io;
use std::os::unix::fs::{DirEntryExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::Settings;

pub use changes::{Change, Content, Entry};
pub use resolve::Resolved;

mod bytecode;
mod changes;
mod resolve;
mod write;

const PREFIX: &str = "tripline-layer-";

pub struct Layer {
    folder: PathBuf,
    /// For each folder, the names that no longer lead to the host's files.
    masked: HashMap<PathBuf, HashSet<OsString>>,
    /// Each covered path, and the file with its decoy.
    covers: HashMap<PathBuf, Option<PathBuf>>,
    real_folders: HashSet<PathBuf>,
    /// The host's folders whose mode, owner or times now come from the layer. The others keep their inode number,
    /// which `rm -r` checks as it goes.
    changed_folders: HashSet<PathBuf>,
    /// Folders that were found to be the host's, with nothing changed below them. Any new change forgets them all.
    unchanged_folders: RefCell<HashSet<OsString>>,
    bytecode_cache: Option<PathBuf>,
    shortcuts: Vec<PathBuf>,
}

/// What is at one path.
#[derive(Clone)]
pub struct Node {
    /// As programs see it, with no links in it.
    pub path: PathBuf,
    /// As the kernel sees it.
    pub backing: PathBuf,
    /// `None` if nothing is there.
    pub kind: Option<FileType>,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Unchanged, with no cover or real folder below it.
    Host,
    Layer,
    /// A folder with entries in both.
    Merged,
    /// In a folder that is written for real.
    Real,
    /// In /proc, /sys or /dev.
    Kernel,
}

impl Node {
    pub fn is_folder(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is_dir())
    }

    pub fn is_layered(&self) -> bool {
        !matches!(self.place, Place::Real | Place::Kernel)
    }

    fn at(path: PathBuf, backing: PathBuf, place: Place) -> io::Result<Self> {
        let kind = match backing.symlink_metadata() {
            Ok(metadata) => Some(metadata.file_type()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        Ok(Self { path, backing, kind, place })
    }
}

impl Layer {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        // The path of a socket must be short, which TMPDIR may not be.
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in("/tmp");
        let folder = folder.or_else(|_| tempfile::tempdir())?;
        let mut layer = Self {
            folder: folder.path().canonicalize()?,
            masked: HashMap::new(),
            covers: HashMap::new(),
            real_folders: settings.real_folders.iter().map(fs::canonicalize).collect::<Result<_, _>>()?,
            changed_folders: HashSet::new(),
            unchanged_folders: RefCell::default(),
            bytecode_cache: settings.bytecode_cache.clone(),
            shortcuts: Vec::new(),
        };
        // A program of root may become another user.
        let mode = if rustix::process::geteuid().is_root() { 0o711 } else { 0o700 };
        fs::set_permissions(&layer.folder, Permissions::from_mode(mode))?;
        layer.make_folder(Path::new("/"))?;
        // This makes the folder that holds the layers a merged one, in which `list` hides them.
        layer.make_parent(&layer.folder)?;
        for real in &layer.real_folders {
            layer.make_parent(real)?;
        }
        // What tripline cannot reach, programs cannot either.
        let covers = settings.covers.iter().filter_map(|(path, decoy)| Some((path.canonicalize().ok()?, decoy)));
        for (path, decoy) in covers.collect::<BTreeMap<_, _>>() {
            layer.cover(path, decoy.as_deref())?;
        }
        let _ = folder.keep();
        Ok(layer)
    }

    fn cover(&mut self, path: PathBuf, content: Option<&[u8]>) -> io::Result<()> {
        if path.ancestors().any(|folder| self.covers.contains_key(folder)) {
            return Ok(());
        }
        if self.real_folders.iter().any(|real| path.starts_with(real)) {
            return Err(io::Error::other(format!("{} cannot be covered in a real folder", path.display())));
        }
        self.make_parent(&path)?;
        let mut decoy = None;
        if let Some(content) = content {
            let file = beneath(&self.folder.join("decoys"), &path);
            fs::create_dir_all(file.parent().unwrap_or(&file))?;
            fs::write(&file, content)?;
            write::copy_attributes(&path.metadata()?, &file)?;
            decoy = Some(file);
        }
        self.covers.insert(path, decoy);
        Ok(())
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Where the layer keeps this path.
    pub fn own_path(&self, path: &Path) -> PathBuf {
        beneath(&self.root(), path)
    }

    /// The path that programs know for a backing path.
    pub fn seen_path(&self, backing: &Path) -> PathBuf {
        if let Ok(inside) = backing.strip_prefix(&self.folder)
            && let Ok(rest) = inside.strip_prefix("files").or_else(|_| inside.strip_prefix("decoys"))
        {
            return Path::new("/").join(rest);
        }
        backing.to_owned()
    }

    fn top(&self) -> io::Result<Node> {
        Node::at("/".into(), "/".into(), Place::Merged)
    }

    fn child(&self, parent: &Node, name: &OsStr) -> io::Result<Node> {
        let path = parent.path.join(name);
        match parent.place {
            Place::Layer => return Node::at(path, parent.backing.join(name), Place::Layer),
            Place::Kernel if path.as_os_str() == "/dev/shm" => {}
            Place::Merged if self.real_folders.contains(&path) => return Node::at(path.clone(), path, Place::Real),
            Place::Merged if ["/proc", "/sys", "/dev"].iter().any(|kernel| path.as_os_str() == *kernel) => {
                return Node::at(path.clone(), path, Place::Kernel);
            }
            Place::Merged => {}
            place => return Node::at(path.clone(), path, place),
        }
        let own = Node::at(path.clone(), self.own_path(&path), Place::Layer)?;
        let original = if self.is_masked(&parent.path, name) { None } else { self.original(&path) };
        let Some(original) = original else { return Ok(own) };
        if own.kind.is_none() {
            return Node::at(path, original, Place::Host);
        }
        if !own.is_folder() || !original.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            return Ok(own);
        }
        let backing = if self.changed_folders.contains(&path) { own.backing } else { original };
        Ok(Node { path, backing, kind: own.kind, place: Place::Merged })
    }

    fn is_masked(&self, folder: &Path, name: &OsStr) -> bool {
        self.masked.get(folder).is_some_and(|names| names.contains(name))
    }

    /// What backed this path at the start, if its folder was there.
    fn original(&self, path: &Path) -> Option<PathBuf> {
        self.covers.get(path).cloned().unwrap_or_else(|| Some(path.to_owned()))
    }

    /// The names in a folder, each with its inode number and kind.
    pub fn list(&self, folder: &Node) -> io::Result<BTreeMap<OsString, (u64, FileType)>> {
        let read = |path: &Path| -> io::Result<BTreeMap<_, _>> {
            let entries = fs::read_dir(path)?.flatten();
            Ok(entries.filter_map(|entry| Some((entry.file_name(), (entry.ino(), entry.file_type().ok()?)))).collect())
        };
        if folder.place != Place::Merged {
            return read(&folder.backing);
        }
        let own = read(&self.own_path(&folder.path))?;
        let mut entries = read(&folder.path)?;
        entries.retain(|name, _| !self.is_masked(&folder.path, name) && !is_layer(name));
        entries.extend(own);
        for (path, decoy) in &self.covers {
            if let (None, Some(name)) = (decoy, path.file_name())
                && path.parent() == Some(&folder.path)
                && self.child(folder, name)?.kind.is_none()
            {
                entries.remove(name);
            }
        }
        Ok(entries)
    }

    /// A short path to a backing file, since the address of a Unix socket holds only 107 bytes.
    pub fn shortcut(&mut self, backing: &Path) -> io::Result<PathBuf> {
        let (Some(folder), Some(name)) = (backing.parent(), backing.file_name()) else { return Ok(backing.to_owned()) };
        let index = self.shortcuts.iter().position(|known| known == folder).unwrap_or(self.shortcuts.len());
        let link = self.folder.join(index.to_string());
        if index == self.shortcuts.len() {
            symlink(folder, &link)?;
            self.shortcuts.push(folder.to_owned());
        }
        Ok(link.join(name))
    }

    /// A name that no other layer has.
    pub fn name(&self) -> &OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    pub fn close(&self) {
        self.save_bytecode();
        if fs::remove_dir_all(&self.folder).is_err() {
            unlock_folders(&self.folder);
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// Layers are left out of listings, so that a walk over /tmp enters neither this one nor another trial's.
fn is_layer(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

fn beneath(folder: &Path, path: &Path) -> PathBuf {
    let mut joined = folder.as_os_str().to_owned();
    joined.push(path);
    joined.into()
}

fn unlock_folders(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock_folders(&entry.path());
        }
    }
}
