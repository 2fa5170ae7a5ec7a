//! Follows a path as the kernel would, but through the layer.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::super::fail;
use super::{Layer, Node, Place};

const MOST_LINKS: usize = 40;

pub struct Resolved {
    pub node: Node,
    /// Whether the kernel would find something else if it followed the path by itself.
    pub diverted: bool,
}

impl Layer {
    /// Takes an absolute path. Only its last name may be missing. `/proc/self` stands for the thread `caller`.
    pub fn resolve(&self, path: &Path, follow_last: bool, caller: Option<i32>) -> io::Result<Resolved> {
        // A program looks at thousands of files as it starts, and nearly all are in a few unchanged folders.
        let bytes = path.as_os_str().as_bytes();
        let folder = OsStr::from_bytes(&bytes[..bytes.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]);
        let is_plain_name = !matches!(&bytes[folder.len()..], b"/" | b"/." | b"/..");
        if is_plain_name && self.unchanged_folders.borrow().contains(folder) {
            let node = Node::at(path.into(), path.into(), Place::Host)?;
            if !node.kind.is_some_and(|kind| kind.is_symlink()) {
                return Ok(Resolved { node, diverted: false });
            }
        }
        self.walk(path, follow_last, caller)
    }

    fn walk(&self, path: &Path, follow_last: bool, caller: Option<i32>) -> io::Result<Resolved> {
        let seen = self.seen_path(path);
        let mut diverted = seen.as_os_str() != path.as_os_str();
        let mut names = names_in_reverse(&seen);
        let (mut node, mut parents, mut links) = (self.top()?, Vec::new(), 0);
        while let Some(name) = names.pop() {
            if !node.is_folder() {
                return fail(if node.kind.is_some() { libc::ENOTDIR } else { libc::ENOENT });
            }
            if name == "." {
                continue;
            }
            if name == ".." {
                node = parents.pop().unwrap_or(node);
                continue;
            }
            if node.place == Place::Host && names.is_empty() {
                self.unchanged_folders.borrow_mut().insert(node.path.clone().into());
            }
            let child = self.child(&node, &name)?;
            diverted |= child.backing.as_os_str() != child.path.as_os_str();
            let follow = child.kind.is_some_and(|kind| kind.is_symlink()) && (follow_last || !names.is_empty());
            let target = if follow { link_target(&child, caller)? } else { None };
            let Some(target) = target else {
                parents.push(std::mem::replace(&mut node, child));
                continue;
            };
            links += 1;
            if links > MOST_LINKS {
                return fail(libc::ELOOP);
            }
            if target.is_absolute() {
                (node, parents) = (self.top()?, Vec::new());
            }
            let seen = self.seen_path(&target);
            diverted |= seen != target;
            names.extend(names_in_reverse(&seen));
        }
        Ok(Resolved { node, diverted })
    }
}

fn names_in_reverse(path: &Path) -> Vec<OsString> {
    path.iter().rev().filter(|name| *name != "/").map(OsString::from).collect()
}

/// `None` for a link in /proc that only the kernel can follow, such as one to a pipe or a deleted file.
fn link_target(link: &Node, caller: Option<i32>) -> io::Result<Option<PathBuf>> {
    if link.place != Place::Kernel || !link.path.starts_with("/proc") {
        return fs::read_link(&link.backing).map(Some);
    }
    let own = link.path == Path::new("/proc/self") || link.path == Path::new("/proc/thread-self");
    if own && let Some(thread) = caller {
        return Ok(Some(thread.to_string().into()));
    }
    let target = fs::read_link(&link.backing)?;
    let text = target.as_os_str().as_bytes();
    let is_deleted = text.ends_with(b" (deleted)") && target.symlink_metadata().is_err();
    let has_no_path = is_deleted || (target.is_relative() && text.contains(&b':'));
    Ok(if has_no_path { None } else { Some(target) })
}
