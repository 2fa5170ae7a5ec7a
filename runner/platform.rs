//! All that differs between operating systems.

mod activity;
mod terminal;

pub use activity::{Activity, InputUse, activity, name_of_pipe};
pub use imp::{
    ask_to_end, detach, find_program, is_running, kill_tree, link, outside_temp_dir, real_path, spare_handles,
    stop_signal, watchdog,
};
pub use terminal::Terminal;

#[cfg(unix)]
mod imp {
    use std::collections::HashSet;
    use std::os::fd::AsFd;
    use std::path::{Path, PathBuf};
    use std::process::Stdio;
    use std::{fs, io};

    use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, kill_process_group, setrlimit};
    use tokio::process::{Child, Command};
    use tokio::signal::unix::{SignalKind, signal};

    /// Without links. The temporary folder of macOS is behind one.
    pub fn real_path(path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    pub fn link(target: &Path, place: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, place)
    }

    /// For short-lived folders that must not lie in the temporary folder, where sandboxes let a program write.
    pub fn outside_temp_dir() -> PathBuf {
        "/var/tmp".into()
    }

    pub fn find_program(name: &Path) -> PathBuf {
        name.into()
    }

    pub fn ask_to_end(leader: u32) {
        if let Some(group) = Pid::from_raw(leader as i32) {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }

    /// Gives the command a process group of its own, so that its children can be ended with it.
    pub fn detach(command: &mut Command) {
        command.process_group(0);
    }

    /// `token` is in the environment of the command and so of its descendants. On Linux that finds
    /// those that left the group.
    pub fn kill_tree(leader: u32, token: &str) {
        if let Some(group) = Pid::from_raw(leader as i32) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        // A process may start another before it is ended, so the search goes on until it finds no new one.
        let mut ended = HashSet::new();
        loop {
            let found: Vec<Pid> = holders_of(token).filter(|pid| ended.insert(*pid)).collect();
            if found.is_empty() {
                return;
            }
            for pid in found {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }

    /// Whether any process is left that `kill_tree` would end. A process that waits to be reaped has no environment.
    pub fn is_running(leader: u32, token: &str) -> bool {
        if cfg!(target_os = "linux") {
            return holders_of(token).next().is_some();
        }
        Pid::from_raw(leader as i32).is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok())
    }

    /// A shell that does as `kill_tree` when its input closes, which the system sees to however this process ends.
    /// The token is a trial's secret address, so it goes through pipes: every user can read a command line.
    pub fn watchdog(leader: u32, token: &str) -> Option<Child> {
        let script = r#"read -r token; read _; kill -s KILL -- "-$1"; [ -n "$token" ] || exit
            for found in $(printf '%s\n' "$token" | grep -lsF -f - /proc/[0-9]*/environ); do
                found=${found%/*}; kill -s KILL "${found##*/}"
            done"#;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script, "watchdog", &leader.to_string()]).env_clear().env("PATH", "/usr/bin:/bin");
        detach(&mut shell);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let child = shell.spawn().ok()?;
        rustix::io::write(child.stdin.as_ref()?, format!("{token}\n").as_bytes()).ok()?;
        Some(child)
    }

    fn holders_of(token: &str) -> impl Iterator<Item = Pid> {
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            String::from_utf8_lossy(&fs::read(process.path().join("environ")).ok()?).contains(token).then_some(pid)
        })
    }

    /// How many more files can be opened, counting up to `wanted`. Apps inherit the limit, so it is raised only when it
    /// is too low.
    pub fn spare_handles(wanted: usize) -> usize {
        let count = || {
            let held: Vec<_> = (0..wanted).map_while(|_| io::stderr().as_fd().try_clone_to_owned().ok()).collect();
            held.len()
        };
        let (spare, limit) = (count(), getrlimit(Resource::Nofile));
        let Some(current) = limit.current.filter(|_| spare < wanted) else { return spare };
        let raised = (current + wanted as u64).min(limit.maximum.unwrap_or(u64::MAX));
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit });
        count()
    }

    /// Listens from now on, and ends at Ctrl-C, a cancelled CI job or a closed terminal.
    pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hangup = signal(SignalKind::hangup())?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
        })
    }
}

#[cfg(windows)]
mod imp {
    use std::io;
    use std::path::{Path, PathBuf};

    use tokio::process::{Child, Command};
    use tokio::signal::windows::{ctrl_break, ctrl_c};

    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

    /// `canonicalize` would give a verbatim path, which many programs cannot read.
    pub fn real_path(path: &Path) -> io::Result<PathBuf> {
        std::path::absolute(path)
    }

    pub fn link(target: &Path, place: &Path) -> io::Result<()> {
        use std::os::windows::fs::{symlink_dir, symlink_file};
        if target.is_dir() { symlink_dir(target, place) } else { symlink_file(target, place) }
    }

    pub fn outside_temp_dir() -> PathBuf {
        std::env::var_os("LOCALAPPDATA").map_or_else(std::env::temp_dir, PathBuf::from)
    }

    /// The standard library looks only for an `.exe`, and `npx` is a `.cmd`.
    pub fn find_program(name: &Path) -> PathBuf {
        which::which(name).unwrap_or(name.into())
    }

    /// Windows has no such signal.
    pub fn ask_to_end(_leader: u32) {}

    pub fn detach(command: &mut Command) {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }

    pub fn kill_tree(leader: u32, _token: &str) {
        let _ = std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
    }

    /// Only a job object could tell.
    pub fn is_running(_leader: u32, _token: &str) -> bool {
        false
    }

    /// That would take a job object, which cannot be had without unsafe code.
    pub fn watchdog(_leader: u32, _token: &str) -> Option<Child> {
        None
    }

    /// Windows has no such limit.
    pub fn spare_handles(wanted: usize) -> usize {
        wanted
    }

    pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let (mut interrupt, mut terminate) = (ctrl_c()?, ctrl_break()?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
}
