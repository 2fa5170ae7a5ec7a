//! What the tracer does with each system call that the filter stops.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::registers::Registers;
use super::tracee::Tracee;
use super::{Event, Refusal, Shared, fail};

pub use table::RULES;

mod exec;
mod files;
mod listing;
mod signals;
mod sockets;
mod table;

/// Enough for the pointers to a script's arguments. Only the pages that are used take memory.
pub const SCRATCH_SIZE: u64 = 256 * 1024;

/// A test on the argument with this index. All but `NotNull` look at its low 32 bits, as the kernel does.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    Is(usize, u32),
    HasAny(usize, u32),
    Lacks(usize, u32),
    NotNull(usize),
}

pub enum Outcome {
    /// The program makes the call, as it now stands.
    Run,
    Return(i64),
}

type Handled = io::Result<Outcome>;

/// What to do once the call has succeeded.
pub enum After {
    Nothing,
    Return(i64),
    Write {
        address: u64,
        bytes: Vec<u8>,
    },
    /// Turns the socket address that the kernel wrote into the one that the program knows.
    RestoreAddress {
        address: u64,
        length_at: u64,
        room: usize,
    },
    Started(Event),
}

impl After {
    pub fn apply(self, shared: &Shared, tracee: Tracee, result: i64) -> io::Result<i64> {
        match self {
            Self::Nothing | Self::Started(_) => {}
            Self::Return(result) => return Ok(result),
            Self::Write { address, bytes } => tracee.write(address, &bytes)?,
            Self::RestoreAddress { address, length_at, room } => {
                sockets::restore_address(shared, tracee, address, length_at, room)?;
            }
        }
        Ok(result)
    }
}

pub struct Call<'a> {
    pub number: i64,
    pub arguments: [u64; 6],
    pub after: Option<After>,
    shared: &'a Shared,
    tracee: Tracee,
    scratch: std::ops::Range<u64>,
}

pub fn handle(call: &mut Call) -> Handled {
    for (number, when, handler) in RULES {
        if *number == call.number && call.meets(*when) {
            return handler(call);
        }
    }
    // The program has a filter of its own that asks for a tracer.
    fail(libc::ENOSYS)
}

impl<'a> Call<'a> {
    pub fn new(shared: &'a Shared, tracee: Tracee, registers: &Registers, scratch: u64) -> Self {
        let (number, arguments) = (registers.number(), registers.arguments());
        Self { number, arguments, after: None, shared, tracee, scratch: scratch..scratch + SCRATCH_SIZE }
    }

    fn meets(&self, when: When) -> bool {
        match when {
            When::Always => true,
            When::Is(index, value) => self.arguments[index] as u32 == value,
            When::HasAny(index, bits) => self.arguments[index] as u32 & bits != 0,
            When::Lacks(index, bits) => self.arguments[index] as u32 & bits == 0,
            When::NotNull(index) => self.arguments[index] != 0,
        }
    }

    fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    fn has(&self, index: usize, flag: i32) -> bool {
        self.int(index) & flag != 0
    }

    /// Puts bytes into the program's memory for this call, and gives their address.
    fn stage(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let address = self.scratch.start;
        self.scratch.start += bytes.len().next_multiple_of(8) as u64;
        if self.scratch.start > self.scratch.end {
            return fail(libc::E2BIG);
        }
        self.tracee.write(address, bytes)?;
        Ok(address)
    }

    fn stage_path(&mut self, path: &Path) -> io::Result<u64> {
        self.stage(&[path.as_os_str().as_bytes(), b"\0"].concat())
    }

    fn refuse<T>(&self, refusal: Refusal, code: i32) -> io::Result<T> {
        (self.shared.report)(Event::Refused(refusal));
        fail(code)
    }
}
