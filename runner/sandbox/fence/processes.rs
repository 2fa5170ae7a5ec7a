//! Which processes are inside.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::tracee::Tracee;
use super::{lock, sys};

#[derive(Default)]
pub struct Processes {
    state: Mutex<State>,
    tracer_ended: Condvar,
}

#[derive(Default)]
struct State {
    tracers: HashSet<i32>,
    threads: HashSet<i32>,
    ending: bool,
}

impl Processes {
    pub fn add_tracer(&self) {
        lock(&self.state).tracers.insert(sys::thread_id());
    }

    pub fn remove_tracer(&self) {
        lock(&self.state).tracers.remove(&sys::thread_id());
        self.tracer_ended.notify_all();
    }

    pub fn add(&self, thread: i32) {
        let mut state = lock(&self.state);
        state.threads.insert(thread);
        if state.ending {
            sys::kill(thread, libc::SIGKILL);
        }
    }

    pub fn remove(&self, thread: i32) {
        lock(&self.state).threads.remove(&thread);
    }

    /// Asks the kernel, which knows of a new process before its tracer does. A process that has ended is not outside.
    pub fn is_outside(&self, id: i32) -> bool {
        let Some(tracer) = Tracee(id).field("status", "TracerPid") else { return false };
        if tracer.parse().is_ok_and(|tracer| lock(&self.state).tracers.contains(&tracer)) {
            return false;
        }
        Tracee(id).field("status", "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
    }

    /// The processes, without their other threads.
    pub fn all(&self) -> Vec<i32> {
        let mut threads: Vec<_> = lock(&self.state).threads.iter().copied().collect();
        threads.retain(|&thread| Tracee(thread).field("status", "Tgid") == Some(thread.to_string()));
        threads
    }

    pub fn end_all(&self) {
        let mut state = lock(&self.state);
        state.ending = true;
        for &thread in &state.threads {
            sys::kill(thread, libc::SIGKILL);
        }
        // A process that waits for a dead disk cannot be killed, and must not stop the run.
        drop(self.tracer_ended.wait_timeout_while(state, Duration::from_secs(5), |state| !state.tracers.is_empty()));
    }
}
