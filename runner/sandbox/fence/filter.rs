//! The seccomp filter, which stops the calls in [`RULES`] for the tracer.

use std::sync::LazyLock;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls::{RULES, When};
use super::registers::ARCHITECTURE;

/// `fchmodat2`. Later calls could take a path that nothing here translates, so they fail as on an older kernel.
pub const NEWEST_CALL: i64 = 452;

pub fn program() -> &'static [sock_filter] {
    static PROGRAM: LazyLock<Vec<sock_filter>> = LazyLock::new(build);
    &PROGRAM
}

fn build() -> Vec<sock_filter> {
    let unknown = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    let mut program = vec![load(4), jump(BPF_JEQ, ARCHITECTURE, 1, 0), unknown];
    program.extend([load(0), jump(BPF_JGT, NEWEST_CALL as u32, 0, 1), unknown]);
    for (number, when, _) in RULES {
        let mut block = match *when {
            When::Always => vec![],
            When::Is(index, value) => vec![load(argument(index)), jump(BPF_JEQ, value, 0, 1)],
            When::HasAny(index, bits) => vec![load(argument(index)), jump(BPF_JSET, bits, 0, 1)],
            When::Lacks(index, bits) => vec![load(argument(index)), jump(BPF_JSET, bits, 1, 0)],
            When::NotNull(index) => {
                let (low, high) = (argument(index), argument(index) + 4);
                vec![load(low), jump(BPF_JEQ, 0, 0, 2), load(high), jump(BPF_JEQ, 0, 1, 0)]
            }
        };
        block.extend([give(libc::SECCOMP_RET_TRACE), load(0)]);
        program.push(jump(BPF_JEQ, *number as u32, 0, block.len() as u8));
        program.extend(block);
    }
    program.push(give(libc::SECCOMP_RET_ALLOW));
    program
}

/// Where `seccomp_data` has the low half of an argument. The call's number is at 0, and the architecture at 4.
fn argument(index: usize) -> u32 {
    16 + 8 * index as u32
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: if_true, jf: if_false, k: value }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}
