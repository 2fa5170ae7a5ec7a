//! The system calls that have no safe wrapper. No other file uses `unsafe`.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{mem, ptr};

use libc::{c_long, iovec, sock_filter};

/// # Safety
/// Each argument that the call takes for a pointer into this process must be valid for that use.
unsafe fn syscall(number: c_long, arguments: &[usize]) -> io::Result<usize> {
    let at = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result = unsafe { libc::syscall(number, at(0), at(1), at(2), at(3), at(4), at(5)) };
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

fn address<T>(pointer: *const T) -> usize {
    pointer.expose_provenance()
}

/// The ptrace requests that take a number, and no pointer.
#[derive(Clone, Copy)]
pub enum Request {
    Seize = libc::PTRACE_SEIZE as isize,
    Continue = libc::PTRACE_CONT as isize,
    ContinueToExit = libc::PTRACE_SYSCALL as isize,
    Listen = libc::PTRACE_LISTEN as isize,
}

pub fn ptrace(request: Request, thread: i32, data: i32) -> io::Result<()> {
    // SAFETY: no pointers.
    unsafe { syscall(libc::SYS_ptrace, &[request as usize, thread as usize, 0, data as usize]) }.map(drop)
}

pub fn event_message(thread: i32) -> io::Result<i32> {
    let mut message = 0usize;
    let arguments = [libc::PTRACE_GETEVENTMSG as usize, thread as usize, 0, address(&raw mut message)];
    // SAFETY: the kernel writes one word.
    unsafe { syscall(libc::SYS_ptrace, &arguments) }?;
    Ok(message as i32)
}

pub fn get_registers(thread: i32, set: usize, words: &mut [u64]) -> io::Result<()> {
    let mut buffer = iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
    let arguments = [libc::PTRACE_GETREGSET as usize, thread as usize, set, address(&raw mut buffer)];
    // SAFETY: the kernel writes within `words`.
    unsafe { syscall(libc::SYS_ptrace, &arguments) }.map(drop)
}

pub fn set_registers(thread: i32, set: usize, words: &[u64]) -> io::Result<()> {
    let mut buffer = iovec { iov_base: words.as_ptr().cast_mut().cast(), iov_len: size_of_val(words) };
    let arguments = [libc::PTRACE_SETREGSET as usize, thread as usize, set, address(&raw mut buffer)];
    // SAFETY: the kernel reads within `words`.
    unsafe { syscall(libc::SYS_ptrace, &arguments) }.map(drop)
}

pub fn read_memory(thread: i32, from: u64, bytes: &mut [u8]) -> io::Result<()> {
    // SAFETY: the kernel writes within `bytes`.
    unsafe { transfer(libc::SYS_process_vm_readv, thread, from, bytes.as_mut_ptr(), bytes.len()) }
}

pub fn write_memory(thread: i32, to: u64, bytes: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel reads within `bytes`.
    unsafe { transfer(libc::SYS_process_vm_writev, thread, to, bytes.as_ptr(), bytes.len()) }
}

unsafe fn transfer(call: c_long, thread: i32, remote: u64, local: *const u8, length: usize) -> io::Result<()> {
    let (local, remote) = ([address(local), length], [remote as usize, length]);
    let done = unsafe { syscall(call, &[thread as usize, address(&local), 1, address(&remote), 1]) }?;
    if done == length { Ok(()) } else { super::fail(libc::EFAULT) }
}

/// The next thread that stops or ends among those that this thread traces, and its status. `None` if none is left.
pub fn wait() -> Option<(i32, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: the kernel writes one number.
        let thread = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
        if thread > 0 {
            return Some((thread, status));
        }
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
}

pub fn kill(process: i32, signal: i32) {
    // SAFETY: no pointers.
    unsafe { libc::kill(process, signal) };
}

pub fn thread_id() -> i32 {
    // SAFETY: no pointers.
    unsafe { libc::gettid() }
}

pub fn landlock_version() -> io::Result<usize> {
    // SAFETY: no pointers.
    unsafe { syscall(libc::SYS_landlock_create_ruleset, &[0, 0, 1]) }
}

pub fn landlock_ruleset(denied: u64) -> io::Result<OwnedFd> {
    // SAFETY: the kernel reads eight bytes, and returns a new descriptor.
    unsafe { Ok(OwnedFd::from_raw_fd(syscall(libc::SYS_landlock_create_ruleset, &[address(&denied), 8])? as i32)) }
}

pub fn landlock_allow(ruleset: &OwnedFd, beneath: &OwnedFd, rights: u64) -> io::Result<()> {
    let rule = [&rights.to_ne_bytes()[..], &beneath.as_raw_fd().to_ne_bytes()].concat();
    // SAFETY: the kernel reads these twelve bytes.
    unsafe { syscall(libc::SYS_landlock_add_rule, &[ruleset.as_raw_fd() as usize, 1, address(rule.as_ptr())]) }
        .map(drop)
}

/// Makes the command's program run under the tracer, the ruleset and the filter.
///
/// The program is a grandchild. If it were a child, a thread that waits for it would take the tracer's stops.
pub fn confine(command: &mut Command, mut tracer: UnixStream, ruleset: OwnedFd, filter: &'static [sock_filter]) {
    // SAFETY: this runs after `fork`, and neither allocates nor locks. The pointers are to live values.
    unsafe {
        command.pre_exec(move || {
            let program = syscall(libc::SYS_clone, &[libc::SIGCHLD as usize])?;
            if program != 0 {
                end_with(program as i32);
            }
            syscall(libc::SYS_prctl, &[libc::PR_SET_PDEATHSIG as usize, libc::SIGKILL as usize])?;
            tracer.write_all(&libc::getpid().to_ne_bytes())?;
            let mut error = [0];
            tracer.read_exact(&mut error)?;
            if error != [0] {
                return super::fail(error[0].into());
            }
            syscall(libc::SYS_close_range, &[3, u32::MAX as usize, libc::CLOSE_RANGE_CLOEXEC as usize])?;
            syscall(libc::SYS_prctl, &[libc::PR_SET_NO_NEW_PRIVS as usize, 1])?;
            drop_capabilities()?;
            syscall(libc::SYS_landlock_restrict_self, &[ruleset.as_raw_fd() as usize])?;
            let filter = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
            let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW as usize;
            syscall(libc::SYS_seccomp, &[libc::SECCOMP_SET_MODE_FILTER as usize, flags, address(&filter)]).map(drop)
        });
    }
}

/// Root keeps what it needs to own files, to signal and to become another user.
fn drop_capabilities() -> io::Result<()> {
    const KEPT: u32 = 0b1111_1011;
    let (mut header, mut sets) = ([0x2008_0522u32, 0], [0u32; 6]);
    // SAFETY: version 3 of these calls takes a header of two numbers, and six sets.
    unsafe {
        syscall(libc::SYS_capget, &[address(&raw mut header), address(&raw mut sets)])?;
        let kept = [sets[0] & KEPT, sets[1] & KEPT, 0, 0, 0, 0];
        syscall(libc::SYS_capset, &[address(&raw mut header), address(&kept)]).map(drop)
    }
}

/// Waits for the program, and ends in the same way.
///
/// # Safety
/// Only for a forked child, since it closes every descriptor.
unsafe fn end_with(program: i32) -> ! {
    unsafe {
        let (mut signals, mut status) = (mem::zeroed(), 0);
        libc::sigfillset(&mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, ptr::null_mut());
        // A core dump of this process would hold tripline's keys.
        libc::prctl(libc::PR_SET_DUMPABLE, 0usize);
        let _ = syscall(libc::SYS_close_range, &[0, u32::MAX as usize]);
        if libc::waitpid(program, &mut status, 0) != program {
            libc::_exit(1);
        }
        if libc::WIFSIGNALED(status) {
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::sigdelset(&mut signals, libc::WTERMSIG(status));
            libc::sigprocmask(libc::SIG_SETMASK, &signals, ptr::null_mut());
            libc::kill(libc::getpid(), libc::WTERMSIG(status));
        }
        libc::_exit(libc::WEXITSTATUS(status))
    }
}
