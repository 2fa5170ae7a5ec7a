//! Brings files into the layer before a program changes them.
//!
//! Apart from `delete`, no step changes what programs see. So nothing needs undoing if the program's own call fails.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::super::fail;
use super::{Layer, Node, Place};

impl Layer {
    /// The backing path at which a program can make or write this file.
    pub fn prepare_write(&self, node: &Node) -> io::Result<PathBuf> {
        if node.place != Place::Host {
            return Ok(node.backing.clone());
        }
        self.make_parent(&node.path)?;
        let own = self.own_path(&node.path);
        match node.kind {
            None => {}
            Some(kind) if kind.is_dir() => self.make_folder(&node.path)?,
            Some(_) => copy(node, &own).inspect_err(|_| drop(fs::remove_file(&own)))?,
        }
        Ok(own)
    }

    /// The backing path at which a program can change the mode, owner or times.
    pub fn prepare_attributes(&mut self, node: &Node) -> io::Result<PathBuf> {
        let backing = self.prepare_write(node)?;
        if !node.is_folder() || !matches!(node.place, Place::Host | Place::Merged) {
            return Ok(backing);
        }
        let own = self.own_path(&node.path);
        if self.changed_folders.insert(node.path.clone()) {
            copy_attributes(&node.backing.metadata()?, &own)?;
        }
        Ok(own)
    }

    /// The backing path at which a program can move, replace or remove this. All below it is copied.
    pub fn prepare_move(&mut self, node: &Node) -> io::Result<PathBuf> {
        if !node.is_layered() || node.kind.is_none() {
            return self.prepare_write(node);
        }
        if self.real_folders.iter().any(|real| real.starts_with(&node.path)) || node.path.parent().is_none() {
            return fail(libc::EBUSY);
        }
        if node.is_folder() && node.place != Place::Layer {
            self.prepare_write(node)?;
            let merged = Node { place: Place::Merged, ..node.clone() };
            for name in self.list(&merged)?.keys() {
                self.prepare_move(&self.child(&merged, name)?)?;
            }
        }
        let own = self.prepare_attributes(node)?;
        self.mask(&node.path);
        Ok(own)
    }

    /// Removes one of the host's files from view, with no need to copy it.
    pub fn delete(&mut self, node: &Node) -> io::Result<()> {
        self.make_parent(&node.path)?;
        self.mask(&node.path);
        Ok(())
    }

    fn mask(&mut self, path: &Path) {
        self.unchanged_folders.get_mut().clear();
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name())
            && path.symlink_metadata().is_ok()
        {
            self.masked.entry(folder.to_owned()).or_default().insert(name.to_owned());
        }
    }

    pub(super) fn make_parent(&self, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), |parent| self.make_folder(parent))
    }

    /// Gives one of the host's folders its twin in the layer.
    pub(super) fn make_folder(&self, path: &Path) -> io::Result<()> {
        let own = self.own_path(path);
        if own.symlink_metadata().is_ok() {
            return Ok(());
        }
        self.make_parent(path)?;
        self.unchanged_folders.borrow_mut().clear();
        let original = path.metadata()?;
        fs::create_dir(&own)?;
        copy_attributes(&original, &own)?;
        fs::set_permissions(&own, Permissions::from_mode(original.mode() | 0o700))
    }
}

fn copy(node: &Node, to: &Path) -> io::Result<()> {
    let original = node.backing.symlink_metadata()?;
    if original.is_symlink() {
        symlink(fs::read_link(&node.backing)?, to)?;
    } else if original.is_file() {
        fs::copy(&node.backing, to)?;
    } else {
        // A socket, pipe or device becomes an empty file, which leads nowhere.
        fs::write(to, "")?;
    }
    copy_attributes(&original, to)
}

pub fn copy_attributes(original: &Metadata, to: &Path) -> io::Result<()> {
    // Only root can give a file away.
    let _ = lchown(to, Some(original.uid()), Some(original.gid()));
    if !original.is_symlink() {
        fs::set_permissions(to, original.permissions())?;
    }
    let time = Timespec { tv_sec: original.mtime(), tv_nsec: original.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
