//! Keeps signals inside. Landlock can do that only from Linux 6.12, and not for programs that start apart.

use super::super::tracee::Tracee;
use super::super::{Refusal, fail, sys};
use super::{Call, Handled, Outcome};

/// For a call whose first argument is a process or a thread.
pub fn only_inside(call: &mut Call) -> Handled {
    run_if_inside(call, call.int(0))
}

/// The owner of a descriptor gets its `SIGIO`. A negative one is a group, which may reach outside.
pub fn set_owner(call: &Call, owner: i32) -> Handled {
    if owner < 0 { fail(libc::EPERM) } else { run_if_inside(call, owner) }
}

fn run_if_inside(call: &Call, process: i32) -> Handled {
    if call.shared.processes.is_outside(process) {
        return call.refuse(Refusal::Process(process), libc::EPERM);
    }
    Ok(Outcome::Run)
}

pub fn kill(call: &mut Call) -> Handled {
    let (target, signal) = (call.int(0), call.int(1));
    // Signal 0 only asks whether a process exists.
    if signal == 0 {
        return Ok(Outcome::Run);
    }
    if target > 0 {
        return only_inside(call);
    }
    // A group may have members outside, so the tracer signals those inside, one by one.
    let field = |process, name| Tracee(process).field("status", name)?.split('\t').next()?.parse::<i32>().ok();
    let mut members = call.shared.processes.all();
    match target {
        -1 => members.retain(|&process| Some(process) != field(call.tracee.0, "Tgid")),
        0 => members.retain(|&process| field(process, "NSpgid") == field(call.tracee.0, "NSpgid")),
        _ => members.retain(|&process| field(process, "NSpgid") == target.checked_neg()),
    }
    for &process in &members {
        sys::kill(process, signal);
    }
    if members.is_empty() { fail(libc::ESRCH) } else { Ok(Outcome::Return(0)) }
}
