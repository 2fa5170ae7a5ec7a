//! Where each processor keeps a system call.

use std::io;

use super::sys;

pub use layout::ARCHITECTURE;
use layout::*;

#[cfg(target_arch = "x86_64")]
mod layout {
    pub const ARCHITECTURE: u32 = 0xc000_003e;
    pub const COUNT: usize = 27;
    pub const ARGUMENTS: [usize; 6] = [14, 13, 12, 7, 9, 8];
    pub const NUMBER: usize = 15;
    /// Holds the number when the instruction starts.
    pub const NUMBER_BEFORE: usize = 10;
    pub const RESULT: usize = 10;
    pub const INSTRUCTION: usize = 16;
    pub const INSTRUCTION_SIZE: u64 = 2;
}

#[cfg(target_arch = "aarch64")]
mod layout {
    pub const ARCHITECTURE: u32 = 0xc000_00b7;
    pub const COUNT: usize = 34;
    pub const ARGUMENTS: [usize; 6] = [0, 1, 2, 3, 4, 5];
    pub const NUMBER: usize = 8;
    pub const NUMBER_BEFORE: usize = 8;
    pub const RESULT: usize = 0;
    pub const INSTRUCTION: usize = 32;
    pub const INSTRUCTION_SIZE: u64 = 4;
}

const GENERAL_SET: usize = 1;
const ARM_SYSTEM_CALL_SET: usize = 0x404;

#[derive(Clone, Copy)]
pub struct Registers([u64; COUNT]);

impl Registers {
    pub fn of(thread: i32) -> io::Result<Self> {
        let mut words = [0; COUNT];
        sys::get_registers(thread, GENERAL_SET, &mut words)?;
        Ok(Self(words))
    }

    pub fn number(&self) -> i64 {
        (self.0[NUMBER] as i32).into()
    }

    pub fn arguments(&self) -> [u64; 6] {
        ARGUMENTS.map(|index| self.0[index])
    }

    pub fn result(&self) -> i64 {
        self.0[RESULT] as i64
    }

    /// At the start of a call: makes another call in its place.
    pub fn replace(mut self, thread: i32, number: i64, arguments: [u64; 6]) -> io::Result<()> {
        for (index, argument) in ARGUMENTS.into_iter().zip(arguments) {
            self.0[index] = argument;
        }
        if cfg!(target_arch = "aarch64") {
            sys::set_registers(thread, ARM_SYSTEM_CALL_SET, &[number as u64])?;
        } else {
            self.0[NUMBER] = number as u64;
        }
        sys::set_registers(thread, GENERAL_SET, &self.0)
    }

    /// At the start of a call: gives this result without making the call.
    pub fn skip(mut self, thread: i32, result: i64) -> io::Result<()> {
        self.0[RESULT] = result as u64;
        self.replace(thread, -1, self.arguments())
    }

    /// At the end of a call: puts these registers back, since programs count on that.
    pub fn finish(mut self, thread: i32, result: i64) -> io::Result<()> {
        self.0[RESULT] = result as u64;
        sys::set_registers(thread, GENERAL_SET, &self.0)
    }

    /// At the end of a call: starts the call in these registers again.
    pub fn repeat(mut self, thread: i32) -> io::Result<()> {
        self.0[NUMBER_BEFORE] = self.0[NUMBER];
        self.0[INSTRUCTION] -= INSTRUCTION_SIZE;
        sys::set_registers(thread, GENERAL_SET, &self.0)
    }
}
