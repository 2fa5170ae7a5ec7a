//! Starts a program from the layer or the host, and records it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::super::layer::Node;
use super::super::{Event, fail};
use super::files::PathArgument;
use super::{After, Call, Handled, Outcome};

/// As in the kernel: how many scripts may be each other's interpreter, and how much of the first line counts.
const MOST_SCRIPTS: usize = 4;
const FIRST_LINE: u64 = 256;

pub fn start(call: &mut Call, argument: PathArgument) -> Handled {
    let layer = call.shared.layer();
    let mut name = call.given_path(argument)?;
    let mut found = call.find(&layer, call.descriptor(argument), &name, true)?;
    if found.node.kind.is_none() {
        return fail(libc::ENOENT);
    }
    let list = argument.index() + 1;
    let mut pointers = read_pointers(call, call.arguments[list])?;
    let arguments = pointers.iter().map(|&pointer| call.tracee.read_string(pointer)).collect::<io::Result<_>>()?;
    let folder = layer.seen_path(&fs::read_link(call.tracee.link_to(libc::AT_FDCWD))?);
    let program = if name.is_absolute() { name.clone() } else { found.node.path.clone() };
    call.after = Some(After::Started(Event::Started { program, arguments, folder }));
    if name.as_os_str().is_empty() {
        return Ok(Outcome::Run);
    }

    // The kernel would look for a script's interpreter on the host, and would give it the backing path.
    let mut diverted = found.diverted;
    for _ in 0..MOST_SCRIPTS {
        let Some(words) = interpreter(&found.node) else { break };
        let staged: io::Result<Vec<_>> = words.iter().chain([&name]).map(|word| call.stage_path(word)).collect();
        pointers.splice(..pointers.len().min(1), staged?);
        name.clone_from(&words[0]);
        found = call.find(&layer, libc::AT_FDCWD, &name, true)?;
        diverted |= found.diverted;
    }
    if !diverted {
        return Ok(Outcome::Run);
    }
    let bytes: Vec<_> = pointers.into_iter().chain([0]).flat_map(u64::to_ne_bytes).collect();
    call.arguments[list] = call.stage(&bytes)?;
    call.point(argument, &found.node.backing)
}

fn read_pointers(call: &Call, mut address: u64) -> io::Result<Vec<u64>> {
    let mut pointers = Vec::new();
    while address != 0 {
        match call.tracee.read_u64(address)? {
            0 => break,
            pointer => pointers.push(pointer),
        }
        address += 8;
    }
    Ok(pointers)
}

/// The program on a script's `#!` line, and its argument if it has one.
fn interpreter(script: &Node) -> Option<Vec<PathBuf>> {
    if !script.kind?.is_file() || rustix::fs::access(&script.backing, Access::EXEC_OK).is_err() {
        return None;
    }
    let mut start = Vec::new();
    File::open(&script.backing).ok()?.take(FIRST_LINE).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?.trim_ascii();
    let words = line.splitn(2, u8::is_ascii_whitespace);
    (!line.is_empty()).then(|| words.map(|word| Path::new(OsStr::from_bytes(word.trim_ascii())).to_owned()).collect())
}
