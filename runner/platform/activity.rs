//! Whether a program is at work or waits for its input. Only Linux tells, in `/proc`.

use std::fs;
use std::path::{Path, PathBuf};

use tokio::process::ChildStdin;

/// The numbers of `read` and `readv`, and of the forms of `select`.
const READS: &[&str] = if cfg!(target_arch = "x86_64") { &["0", "19"] } else { &["63", "65"] };
const SELECTS: &[&str] = if cfg!(target_arch = "x86_64") { &["23", "270"] } else { &["72"] };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// A thread runs, or would if it had a processor.
    Busy,
    Asleep(InputUse),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InputUse {
    Unseen,
    /// An event loop or a second thread would take input. It may do so while the program waits for something else.
    Watched,
    /// A main thread can do nothing until input comes.
    Awaited,
}

/// Of a process and its descendants. `input` is what `/proc` calls their terminal or pipe.
pub fn activity(leader: u32, input: &Path) -> Activity {
    let (mut processes, mut found) = (vec![leader.to_string()], InputUse::Unseen);
    if !Path::new(&format!("/proc/{leader}/task/{leader}/children")).exists() {
        return Activity::Unknown;
    }
    while let Some(id) = processes.pop() {
        let process = Path::new("/proc").join(&id);
        let is_input = |descriptor: u64| {
            fs::read_link(process.join(format!("fd/{descriptor}"))).is_ok_and(|target| target == input)
        };
        for thread in fs::read_dir(process.join("task")).into_iter().flatten().flatten() {
            let read = |name: &str| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
            if read("stat").rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D', 't'])) {
                return Activity::Busy;
            }
            processes.extend(read("children").split_whitespace().map(String::from));
            found = found.max(match use_in_call(&read("syscall"), &process, is_input) {
                InputUse::Awaited if thread.file_name() != *id => InputUse::Watched,
                seen => seen,
            });
        }
    }
    Activity::Asleep(found)
}

/// `call` is a system call's number, and then its arguments in hexadecimal.
fn use_in_call(call: &str, process: &Path, is_input: impl Fn(u64) -> bool) -> InputUse {
    let mut words = call.split(' ');
    let number = words.next().unwrap_or_default();
    let Some(first) = words.next().and_then(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()) else {
        return InputUse::Unseen;
    };
    // A `select` over one descriptor is over standard input. GNU Readline waits so.
    if (READS.contains(&number) && is_input(first)) || (SELECTS.contains(&number) && first == 1 && is_input(0)) {
        return InputUse::Awaited;
    }
    // If the first argument is an epoll, this lists what it watches.
    let details = fs::read_to_string(process.join(format!("fdinfo/{first}"))).unwrap_or_default();
    let mut watched = details.lines().filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next());
    if watched.any(|descriptor| descriptor.parse().is_ok_and(&is_input)) { InputUse::Watched } else { InputUse::Unseen }
}

#[cfg(unix)]
pub fn name_of_pipe(pipe: &ChildStdin) -> PathBuf {
    use std::os::fd::AsRawFd;
    fs::read_link(format!("/proc/self/fd/{}", pipe.as_raw_fd())).unwrap_or_default()
}

#[cfg(not(unix))]
pub fn name_of_pipe(_: &ChildStdin) -> PathBuf {
    PathBuf::new()
}
