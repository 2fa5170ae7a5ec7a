//! The memory and open files of a stopped thread.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

use super::{fail, sys};

#[derive(Clone, Copy)]
pub struct Tracee(pub i32);

impl Tracee {
    pub fn read(self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        sys::read_memory(self.0, address, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> io::Result<()> {
        sys::write_memory(self.0, address, bytes)
    }

    pub fn read_u64(self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        sys::read_memory(self.0, address, &mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    pub fn read_u32(self, address: u64) -> io::Result<u32> {
        let mut bytes = [0; 4];
        sys::read_memory(self.0, address, &mut bytes)?;
        Ok(u32::from_ne_bytes(bytes))
    }

    pub fn read_string(self, address: u64) -> io::Result<OsString> {
        /// No read crosses a page, since the next page may be missing.
        const STEP: u64 = 512;
        const LONGEST_ARGUMENT: usize = 128 * 1024;
        let mut text = Vec::new();
        while text.len() <= LONGEST_ARGUMENT {
            let from = address.wrapping_add(text.len() as u64);
            let bytes = self.read(from, (STEP - from % STEP) as usize)?;
            if let Ok(rest) = std::ffi::CStr::from_bytes_until_nul(&bytes) {
                text.extend_from_slice(rest.to_bytes());
                return Ok(OsString::from_vec(text));
            }
            text.extend_from_slice(&bytes);
        }
        fail(libc::E2BIG)
    }

    /// The link in /proc to an open file, or to the working folder for `AT_FDCWD`.
    pub fn link_to(self, descriptor: i32) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0).into(),
            _ => format!("/proc/{}/fd/{descriptor}", self.0).into(),
        }
    }

    /// A line's value in a file such as `status`.
    pub fn field(self, file: &str, name: &str) -> Option<String> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.0)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
    }
}
