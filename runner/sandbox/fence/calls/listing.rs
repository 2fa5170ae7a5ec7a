//! Lists a folder whose entries may come from both the host and the layer.
//!
//! Entries are ordered by a hash of their name, and the descriptor's position is the last hash given. So a program can
//! delete entries while it lists, as `rm -r` does.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;

use super::super::fail;
use super::super::layer::Place;
use super::{After, Call, Handled, Outcome};

/// The positions that are given here. Common file systems accept them, and hardly ever give one themselves.
const START: u64 = 1 << 38;
const END: u64 = 2 * START;
/// The bytes of a `linux_dirent64` before its name.
const HEADER: usize = 19;

pub fn list(call: &mut Call) -> Handled {
    let [descriptor, buffer, room, ..] = call.arguments;
    let layer = call.shared.layer();
    let path = fs::read_link(call.tracee.link_to(descriptor as i32)).or_else(|_| fail(libc::EBADF))?;
    let folder = layer.resolve(&path, false, None)?.node;
    if !folder.is_folder() || (folder.place != Place::Merged && folder.backing == path) {
        return Ok(Outcome::Run);
    }
    let position = call.tracee.field(&format!("fdinfo/{}", descriptor as i32), "pos");
    let Some(mut position) = position.and_then(|text| text.parse::<u64>().ok()) else { return fail(libc::EBADF) };
    if position == END {
        return Ok(Outcome::Return(0));
    }
    // The kernel began this listing before the folder was changed, so it also ends it.
    if position != 0 && !(START..END).contains(&position) {
        return Ok(Outcome::Run);
    }
    let names = layer.list(&folder)?;
    let mut entries = vec![(START, OsStr::new("."), 1, libc::DT_DIR), (START + 1, OsStr::new(".."), 1, libc::DT_DIR)];
    entries.extend(names.iter().map(|(name, (inode, kind))| (hash(name), name.as_os_str(), *inode, code(*kind))));
    entries.retain(|entry| entry.0 > position);
    entries.sort_unstable_by_key(|entry| entry.0);

    let (mut bytes, mut complete) = (Vec::new(), true);
    for (hash, name, inode, kind) in entries {
        let length = (HEADER + name.len() + 1).next_multiple_of(8);
        let end = bytes.len() + length;
        if end > room as u32 as usize {
            complete = false;
            break;
        }
        for field in [&inode.to_ne_bytes()[..], &hash.to_ne_bytes(), &(length as u16).to_ne_bytes(), &[kind]] {
            bytes.extend_from_slice(field);
        }
        bytes.extend_from_slice(name.as_bytes());
        bytes.resize(end, 0);
        position = hash;
    }
    if bytes.is_empty() && !complete {
        return fail(libc::EINVAL);
    }
    call.tracee.write(buffer, &bytes)?;
    call.number = libc::SYS_lseek;
    call.arguments = [descriptor, if complete { END } else { position }, libc::SEEK_SET as u64, 0, 0, 0];
    call.after = Some(After::Return(bytes.len() as i64));
    Ok(Outcome::Run)
}

fn hash(name: &OsStr) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name.as_bytes());
    START + 2 + hasher.finish() % (START - 2)
}

fn code(kind: FileType) -> u8 {
    match kind {
        _ if kind.is_file() => libc::DT_REG,
        _ if kind.is_dir() => libc::DT_DIR,
        _ if kind.is_symlink() => libc::DT_LNK,
        _ => libc::DT_UNKNOWN,
    }
}
