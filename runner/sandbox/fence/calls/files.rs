//! Points the paths in a call at the files that back them.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::super::layer::{Layer, Node, Place, Resolved};
use super::super::{Event, fail};
use super::{After, Call, Handled, Outcome};

#[derive(Clone, Copy)]
pub enum PathArgument {
    /// The index of a path that starts in the working folder.
    Plain(usize),
    /// The index of a folder's descriptor, which the path follows.
    At(usize),
}

impl PathArgument {
    pub fn index(self) -> usize {
        match self {
            Self::Plain(index) => index,
            Self::At(index) => index + 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
    Create,
    Attributes,
}

impl Call<'_> {
    pub fn follows(&self, flags: usize) -> bool {
        !self.has(flags, libc::AT_SYMLINK_NOFOLLOW)
    }

    /// The path as the program gave it. It is empty if the call is about the descriptor itself.
    pub fn given_path(&self, argument: PathArgument) -> io::Result<PathBuf> {
        match self.arguments[argument.index()] {
            0 => Ok(PathBuf::new()),
            address => self.tracee.read_string(address).map(PathBuf::from),
        }
    }

    pub fn descriptor(&self, argument: PathArgument) -> i32 {
        match argument {
            PathArgument::Plain(_) => libc::AT_FDCWD,
            PathArgument::At(index) => self.int(index),
        }
    }

    pub fn find(&self, layer: &Layer, descriptor: i32, path: &Path, follow: bool) -> io::Result<Resolved> {
        let caller = Some(self.tracee.0);
        if path.as_os_str().is_empty() {
            return match descriptor {
                libc::AT_FDCWD => fail(libc::ENOENT),
                _ => layer.resolve(&self.tracee.link_to(descriptor), true, caller),
            };
        }
        let found = if path.is_absolute() {
            layer.resolve(path, follow, caller)?
        } else {
            let folder = fs::read_link(self.tracee.link_to(descriptor)).or_else(|_| fail(libc::EBADF))?;
            if folder.is_relative() {
                return fail(libc::ENOTDIR);
            }
            layer.resolve(&folder.join(path), follow, caller)?
        };
        if names_a_folder(path) && found.node.kind.is_some() && !found.node.is_folder() {
            return fail(libc::ENOTDIR);
        }
        Ok(found)
    }

    fn find_argument(&self, layer: &Layer, argument: PathArgument, follow: bool) -> io::Result<Node> {
        Ok(self.find(layer, self.descriptor(argument), &self.given_path(argument)?, follow)?.node)
    }

    pub fn point(&mut self, argument: PathArgument, backing: &Path) -> Handled {
        self.arguments[argument.index()] = self.stage_path(backing)?;
        Ok(Outcome::Run)
    }

    pub fn redirect(&mut self, argument: PathArgument, follow: bool, intent: Intent) -> Handled {
        self.redirect_path(argument, &self.given_path(argument)?, follow, intent)?;
        Ok(Outcome::Run)
    }

    /// Gives what the path leads to, unless the call only reads from a descriptor.
    fn redirect_path(
        &mut self,
        at: PathArgument,
        path: &Path,
        follow: bool,
        intent: Intent,
    ) -> io::Result<Option<Node>> {
        if intent == Intent::Read && path.as_os_str().is_empty() {
            return Ok(None);
        }
        let mut layer = self.shared.layer();
        let follow = follow || (names_a_folder(path) && intent != Intent::Create);
        let Resolved { node, diverted } = self.find(&layer, self.descriptor(at), path, follow)?;
        let backing = match intent {
            Intent::Read | Intent::Attributes if node.kind.is_none() => return fail(libc::ENOENT),
            Intent::Read if !diverted => return Ok(Some(node)),
            Intent::Read => node.backing.clone(),
            Intent::Create if node.kind.is_some() => return fail(libc::EEXIST),
            Intent::Write if node.kind.is_none() && names_a_folder(path) => return fail(libc::EISDIR),
            Intent::Write if node.place == Place::Merged => layer.own_path(&node.path),
            Intent::Create | Intent::Write => layer.prepare_write(&node)?,
            Intent::Attributes => prepare_attributes(&mut layer, &node)?,
        };
        self.point(at, &backing)?;
        Ok(Some(node))
    }

    pub fn open(&mut self, argument: PathArgument, flags: i32) -> Handled {
        let has = |flag| flags & flag != 0;
        let path = self.given_path(argument)?;
        let (intent, follow) = if has(libc::O_CREAT) && has(libc::O_EXCL) {
            (Intent::Create, false)
        } else if has(libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) {
            (Intent::Write, !has(libc::O_NOFOLLOW))
        } else {
            (Intent::Read, !has(libc::O_NOFOLLOW))
        };
        let cached = self.shared.layer().cached_bytecode(&path);
        if let (Intent::Read, Some(cached)) = (intent, cached) {
            return self.point(argument, &cached);
        }
        let Some(node) = self.redirect_path(argument, &path, follow, intent)? else { return Ok(Outcome::Run) };
        // A disk holds the covered files too.
        if node.kind.is_some_and(|kind| kind.is_block_device()) {
            return fail(libc::EACCES);
        }
        if self.is_outside_command_line(&node) {
            return self.point(argument, Path::new("/dev/null"));
        }
        if self.shared.reports_opened_files && node.kind.is_some_and(|kind| kind.is_file()) {
            (self.shared.report)(Event::Opened(node.path));
        }
        Ok(Outcome::Run)
    }

    /// Arguments can hold secrets. Landlock already guards `environ` and `mem`.
    fn is_outside_command_line(&self, node: &Node) -> bool {
        if node.place != Place::Kernel || !node.path.ends_with("cmdline") {
            return false;
        }
        let process = node.path.iter().nth(2).and_then(|name| name.to_str()?.parse().ok());
        process.is_some_and(|process| self.shared.processes.is_outside(process))
    }

    /// A merged folder gets the time of its last change, by which Python knows to look for new modules.
    pub fn stat(&mut self, argument: PathArgument, follow: bool, buffer: usize, time_offset: u64) -> Handled {
        let node = self.redirect_path(argument, &self.given_path(argument)?, follow, Intent::Read)?;
        if let Some(Node { place: Place::Merged, path, .. }) = node {
            let own = self.shared.layer().own_path(&path).metadata()?;
            let bytes = [own.mtime().to_ne_bytes(), own.mtime_nsec().to_ne_bytes()].concat();
            self.after = Some(After::Write { address: self.arguments[buffer] + time_offset, bytes });
        }
        Ok(Outcome::Run)
    }

    /// The links in /proc would show backing paths.
    pub fn read_link(&mut self, argument: PathArgument) -> Handled {
        let (buffer, room) = (self.arguments[argument.index() + 1], self.int(argument.index() + 2));
        let node = self.redirect_path(argument, &self.given_path(argument)?, false, Intent::Read)?;
        let Some(Node { place: Place::Kernel, backing, .. }) = node else { return Ok(Outcome::Run) };
        let target = fs::read_link(backing)?;
        let seen = self.shared.layer().seen_path(&target);
        if seen == target || room <= 0 {
            return Ok(Outcome::Run);
        }
        let bytes = seen.as_os_str().as_bytes();
        let bytes = &bytes[..bytes.len().min(room as usize)];
        self.tracee.write(buffer, bytes)?;
        Ok(Outcome::Return(bytes.len() as i64))
    }

    pub fn working_folder(&mut self) -> Handled {
        let folder = self.find(&self.shared.layer(), libc::AT_FDCWD, Path::new("."), true)?.node;
        let bytes = [folder.path.as_os_str().as_bytes(), b"\0"].concat();
        if folder.kind.is_none() {
            return fail(libc::ENOENT);
        }
        if bytes.len() as u64 > self.arguments[1] {
            return fail(libc::ERANGE);
        }
        self.tracee.write(self.arguments[0], &bytes)?;
        Ok(Outcome::Return(bytes.len() as i64))
    }

    /// Turns a call such as `fchmod` into its twin that takes a path, since the descriptor may be the host's file.
    pub fn change_open_file(&mut self, twin: i64, argument: PathArgument) -> Handled {
        let mut layer = self.shared.layer();
        let node = self.find(&layer, self.int(0), Path::new(""), true)?.node;
        if node.kind.is_none() {
            return fail(libc::EBADF);
        }
        let backing = prepare_attributes(&mut layer, &node)?;
        if let PathArgument::At(_) = argument {
            let [descriptor, first, second, ..] = self.arguments;
            self.arguments = [descriptor, 0, first, second, 0, 0];
        }
        self.number = twin;
        self.point(argument, &backing)
    }

    pub fn link(&mut self, from: PathArgument, to: PathArgument, follow: bool) -> Handled {
        self.redirect(to, false, Intent::Create)?;
        if self.given_path(from)?.as_os_str().is_empty() {
            // Landlock allows this only for a file that is already in the layer.
            return Ok(Outcome::Run);
        }
        self.redirect(from, follow, Intent::Attributes)
    }

    pub fn remove(&mut self, argument: PathArgument, is_folder: bool) -> Handled {
        let mut layer = self.shared.layer();
        let node = self.find_entry(&layer, argument)?;
        if node.is_folder() != is_folder {
            return fail(if is_folder { libc::ENOTDIR } else { libc::EISDIR });
        }
        ensure_empty(&layer, &node)?;
        if node.place == Place::Host {
            layer.delete(&node)?;
            return Ok(Outcome::Return(0));
        }
        self.point(argument, &layer.prepare_move(&node)?)
    }

    pub fn rename(&mut self, from: PathArgument, to: PathArgument, exchange: bool) -> Handled {
        let mut layer = self.shared.layer();
        let (source, target) = (self.find_entry(&layer, from)?, self.find_argument(&layer, to, false)?);
        if !exchange && source.path != target.path {
            if target.is_folder() && !source.is_folder() {
                let keeps_target = self.number == libc::SYS_renameat2 && self.has(4, libc::RENAME_NOREPLACE as i32);
                return fail(if keeps_target { libc::EEXIST } else { libc::EISDIR });
            }
            ensure_empty(&layer, &target)?;
        }
        self.point(from, &layer.prepare_move(&source)?)?;
        // Copying the source may have copied the target too.
        let target = layer.resolve(&target.path, false, None)?.node;
        self.point(to, &layer.prepare_move(&target)?)
    }

    /// What is to be moved or removed. It must exist, and be given by its own name.
    fn find_entry(&self, layer: &Layer, argument: PathArgument) -> io::Result<Node> {
        let path = self.given_path(argument)?;
        if matches!(last_name(&path), b"." | b"..") {
            return fail(libc::EINVAL);
        }
        let node = self.find(layer, self.descriptor(argument), &path, false)?.node;
        if node.kind.is_none() || path.as_os_str().is_empty() { fail(libc::ENOENT) } else { Ok(node) }
    }
}

fn prepare_attributes(layer: &mut Layer, node: &Node) -> io::Result<PathBuf> {
    let is_nameless_file =
        node.path.starts_with("/proc") && node.path.parent().is_some_and(|path| path.ends_with("fd"));
    if node.place == Place::Kernel && !is_nameless_file && !node.path.starts_with("/dev/pts") {
        return fail(libc::EPERM);
    }
    layer.prepare_attributes(node)
}

/// The kernel sees only the layer's half of a folder.
fn ensure_empty(layer: &Layer, node: &Node) -> io::Result<()> {
    if node.is_folder() && matches!(node.place, Place::Host | Place::Merged) && !layer.list(node)?.is_empty() {
        return fail(libc::ENOTEMPTY);
    }
    Ok(())
}

fn last_name(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default()
}

fn names_a_folder(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.ends_with(b"/") || bytes.ends_with(b"/.")
}
