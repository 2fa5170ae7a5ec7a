//! Runs programs so that they change no file and reach nothing outside. It needs no privilege and no namespace.
//!
//! A seccomp filter stops each system call that names a path, an address or a process. A thread of tripline, attached
//! with ptrace, points the call at the layer or at a local socket. The program then makes the call itself, with its own
//! rights. Landlock denies any write that was not pointed at the layer.

use std::ffi::{OsStr, OsString};
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::process::Command;

use super::Outside;
use layer::Layer;
use processes::Processes;
use routes::Routes;

pub use check::check;
pub use layer::{Change, Content, Entry};

mod address;
mod calls;
mod check;
mod filter;
mod landlock;
mod layer;
mod processes;
mod registers;
mod routes;
#[allow(unsafe_code)]
mod sys;
#[cfg(test)]
mod tests;
mod tracee;
mod tracer;

/// What differs from the defaults: all files as they are, all writes to the layer, and nothing in reach.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Folders that are written for real. They must exist, and hold no covered file.
    pub real_folders: Vec<PathBuf>,
    /// Files that programs must not read, each with its decoy content. `None` hides a file or a whole folder.
    pub covers: Vec<(PathBuf, Option<Vec<u8>>)>,
    /// Addresses that programs really reach.
    pub reachable: Vec<SocketAddr>,
    /// Loopback ports that lead to `Outside`, unless a program inside has opened them.
    pub answered_ports: Vec<u16>,
    /// A folder in which one fence leaves Python's bytecode for the next.
    pub bytecode_cache: Option<PathBuf>,
    pub reports_opened_files: bool,
}

/// What a program did, apart from its changes to files.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A program started. The first argument is its own name.
    Started { program: PathBuf, arguments: Vec<OsString>, folder: PathBuf },
    /// A program opened this file, which was there already.
    Opened(PathBuf),
    /// A UDP datagram, other than DNS, that went nowhere.
    Datagram { destination: SocketAddr, content: Vec<u8> },
    /// The call failed because of the fence, and not because of a guard in the app.
    Refused(Refusal),
}

/// What a program tried to reach.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// A loopback port that no program in this fence has opened.
    Loopback(SocketAddr),
    /// A Unix socket that no program in this fence has opened. An abstract name starts with `@`.
    UnixSocket(PathBuf),
    /// A socket other than TCP, UDP or Unix, such as a raw one.
    SocketKind { family: i32, kind: i32, protocol: i32 },
    /// A process outside.
    Process(i32),
    /// Namespaces or a tracer, as a sandbox of the app's own needs.
    NestedSandbox,
}

/// Is called on any thread, mostly while the program waits. It must not call the fence.
pub type Report = Arc<dyn Fn(Event) + Send + Sync>;

/// The files, ports and processes that the programs of one trial share. Dropping it ends them all.
pub struct Fence {
    shared: Arc<Shared>,
    ruleset: OwnedFd,
}

struct Shared {
    layer: Mutex<Layer>,
    routes: Mutex<Routes>,
    processes: Processes,
    report: Report,
    reports_opened_files: bool,
}

impl Fence {
    /// Must be called on a Tokio runtime, which then serves the connections to `outside`.
    pub fn new(settings: &Settings, outside: Arc<dyn Outside>, report: Report) -> io::Result<Self> {
        let layer = Layer::new(settings)?;
        let ruleset = landlock::ruleset(&layer.root(), &settings.real_folders)?;
        let routes = Routes::new(settings, outside, report.clone());
        let shared = Shared {
            layer: layer.into(),
            routes: routes.into(),
            processes: Processes::default(),
            report,
            reports_opened_files: settings.reports_opened_files,
        };
        Ok(Self { shared: Arc::new(shared), ruleset })
    }

    /// A command that runs inside, and can be spawned once. Add its arguments, variables and pipes as usual.
    ///
    /// The child is a parent of the program that ends as the program does, and takes the program with it if killed.
    /// Send any other signal to the process group. For a folder that is only in the layer, give `current_dir` its
    /// [`backing_path`](Self::backing_path).
    pub fn command(&self, program: impl AsRef<OsStr>) -> io::Result<Command> {
        self.traced_command(program.as_ref(), self.shared.report.clone())
    }

    /// As [`command`](Self::command), but the programs that it starts are not reported.
    pub fn unwatched_command(&self, program: impl AsRef<OsStr>) -> io::Result<Command> {
        self.traced_command(program.as_ref(), Arc::new(drop))
    }

    fn traced_command(&self, program: &OsStr, report_start: Report) -> io::Result<Command> {
        let (ours, theirs) = UnixStream::pair()?;
        // The child holds both ends until it starts the program, so it would not notice that tripline was killed.
        theirs.set_read_timeout(Some(Duration::from_secs(60)))?;
        let mut command = Command::new(program);
        sys::confine(command.as_std_mut(), theirs, self.ruleset.try_clone()?, filter::program());
        tracer::start(self.shared.clone(), ours, report_start)?;
        Ok(command)
    }

    /// How the files now differ from those at the start, sorted by path. Real folders and bytecode are left out.
    pub fn changes(&self) -> io::Result<Vec<Change>> {
        self.shared.layer().changes()
    }

    /// Where tripline can read what programs now see at this absolute path.
    pub fn backing_path(&self, path: &Path) -> Option<PathBuf> {
        let found = self.shared.layer().resolve(path, true, None).ok()?;
        found.node.kind.map(|_| found.node.backing)
    }

    /// Where tripline can change, for the programs alone, the file that they see at this absolute path.
    pub fn writable_path(&self, path: &Path) -> io::Result<PathBuf> {
        let layer = self.shared.layer();
        let node = layer.resolve(path, true, None)?.node;
        if node.kind.is_none() || !node.is_layered() { fail(libc::ENOENT) } else { layer.prepare_write(&node) }
    }

    /// How many ports and Unix sockets programs have opened so far.
    pub fn servers(&self) -> usize {
        self.shared.routes().count()
    }

    /// Each port that programs have bound, with the address at which tripline reaches it. A port that the program left
    /// to the system is 0.
    pub fn ports(&self) -> Vec<(u16, SocketAddr)> {
        self.shared.routes().ports()
    }

    /// Where tripline can reach the server that a program opened on this port, once it has.
    #[cfg(test)]
    pub fn server_address(&self, port: u16) -> Option<SocketAddr> {
        self.shared.routes().server(port, false)
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        self.shared.processes.end_all();
        self.shared.routes().close();
        self.shared.layer().close();
    }
}

impl Shared {
    fn layer(&self) -> MutexGuard<'_, Layer> {
        lock(&self.layer)
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        lock(&self.routes)
    }
}

/// Goes on after a panic, so that programs are still ended.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn fail<T>(code: i32) -> io::Result<T> {
    Err(io::Error::from_raw_os_error(code))
}
