//! The thread that follows one program and all that it starts. If this thread ends, the kernel kills them.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use super::calls::{self, After, Call, Outcome, SCRATCH_SIZE};
use super::registers::Registers;
use super::sys::{self, Request};
use super::tracee::Tracee;
use super::{Report, Shared};

const OPTIONS: i32 = libc::PTRACE_O_EXITKILL
    | libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK;
const END_OF_CALL: i32 = libc::SIGTRAP | 0x80;

#[derive(Default)]
struct Thread {
    /// Memory in the program for changed arguments. The stack would not do, since Go's stacks have no room.
    scratch: Option<u64>,
    /// The call that is under way, as the program made it.
    pending: Option<(Registers, Pending)>,
}

enum Pending {
    Scratch,
    Call(After),
}

/// The program sends its id through `program`, and waits for an error number or 0.
pub fn start(shared: Arc<Shared>, mut program: UnixStream, report_start: Report) -> io::Result<()> {
    let trace = move || -> io::Result<()> {
        let mut id = [0; 4];
        program.read_exact(&mut id)?;
        let id = i32::from_ne_bytes(id);
        if let Err(error) = sys::ptrace(Request::Seize, id, OPTIONS) {
            return program.write_all(&[error.raw_os_error().unwrap_or(libc::EPERM) as u8]);
        }
        shared.processes.add_tracer();
        shared.processes.add(id);
        let _ = program.write_all(&[0]);
        drop(program);
        follow(&shared, &report_start);
        shared.processes.remove_tracer();
        Ok(())
    };
    thread::Builder::new().name("fence".into()).spawn(trace).map(drop)
}

fn follow(shared: &Shared, report_start: &Report) {
    let mut threads = HashMap::new();
    while let Some((id, status)) = sys::wait() {
        if !libc::WIFSTOPPED(status) {
            threads.remove(&id);
            shared.processes.remove(id);
            continue;
        }
        if status >> 16 == libc::PTRACE_EVENT_EXEC {
            // The thread that called `exec` now has the id of its process, and new memory.
            let former = sys::event_message(id).unwrap_or(id);
            if let Some(Thread { pending: Some((_, Pending::Call(After::Started(event)))), .. }) =
                threads.remove(&former)
            {
                report_start(event);
            }
            if former != id {
                threads.remove(&id);
                shared.processes.remove(former);
            }
        }
        let thread = threads.entry(id).or_insert_with(|| {
            shared.processes.add(id);
            Thread::default()
        });
        // A call must never go on unchecked.
        if thread.resume(shared, id, status).is_err_and(|error| error.raw_os_error() != Some(libc::ESRCH)) {
            sys::kill(id, libc::SIGKILL);
        }
    }
}

impl Thread {
    fn resume(&mut self, shared: &Shared, id: i32, status: i32) -> io::Result<()> {
        match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_SECCOMP, _) => self.start_call(shared, id)?,
            (libc::PTRACE_EVENT_STOP, libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) => {
                return sys::ptrace(Request::Listen, id, 0);
            }
            (0, END_OF_CALL) => self.end_call(shared, id)?,
            (0, signal) => return sys::ptrace(Request::Continue, id, signal),
            _ => {}
        }
        sys::ptrace(if self.pending.is_some() { Request::ContinueToExit } else { Request::Continue }, id, 0)
    }

    fn start_call(&mut self, shared: &Shared, id: i32) -> io::Result<()> {
        let registers = Registers::of(id)?;
        let Some(scratch) = self.scratch else {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            self.pending = Some((registers, Pending::Scratch));
            return registers.replace(id, libc::SYS_mmap, [0, SCRATCH_SIZE, access as u64, kind as u64, u64::MAX, 0]);
        };
        let mut call = Call::new(shared, Tracee(id), &registers, scratch);
        match calls::handle(&mut call) {
            Err(error) => registers.skip(id, -i64::from(error.raw_os_error().unwrap_or(libc::EIO))),
            Ok(Outcome::Return(result)) => registers.skip(id, result),
            Ok(Outcome::Run) if call.arguments == registers.arguments() && call.after.is_none() => Ok(()),
            Ok(Outcome::Run) => {
                self.pending = Some((registers, Pending::Call(call.after.unwrap_or(After::Nothing))));
                registers.replace(id, call.number, call.arguments)
            }
        }
    }

    fn end_call(&mut self, shared: &Shared, id: i32) -> io::Result<()> {
        let Some((registers, pending)) = self.pending.take() else { return Ok(()) };
        let result = Registers::of(id)?.result();
        match pending {
            _ if result < 0 => registers.finish(id, result),
            Pending::Scratch => {
                self.scratch = Some(result as u64);
                registers.repeat(id)
            }
            Pending::Call(after) => {
                registers.finish(id, after.apply(shared, Tracee(id), result).unwrap_or(-i64::from(libc::EFAULT)))
            }
        }
    }
}
