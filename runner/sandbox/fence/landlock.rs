//! The kernel's own limit on writes. It also keeps programs from tracing outside processes or reading their memory.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::sys;

/// The first version that can deny `truncate`. It came with Linux 6.2.
pub const VERSION: usize = 3;

const WRITE_FILE: u64 = 1 << 1;
/// Bits 4 to 14 stand for removing, making, moving and truncating.
const ALL_WRITES: u64 = WRITE_FILE | 0x7ff0;
const DEVICES: [&str; 7] = ["null", "zero", "full", "urandom", "tty", "ptmx", "pts"];

pub fn ruleset(layer: &Path, real_folders: &[PathBuf]) -> io::Result<OwnedFd> {
    let ruleset = sys::landlock_ruleset(ALL_WRITES)?;
    let open = |path: &Path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    for folder in real_folders.iter().map(PathBuf::as_path).chain([layer]) {
        sys::landlock_allow(&ruleset, &open(folder)?, ALL_WRITES)?;
    }
    for name in DEVICES {
        if let Ok(device) = open(&Path::new("/dev").join(name)) {
            sys::landlock_allow(&ruleset, &device, WRITE_FILE)?;
        }
    }
    Ok(ruleset)
}
