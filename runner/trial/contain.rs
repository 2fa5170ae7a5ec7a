//! `contain`: bubblewrap gives a program a network of its own, in which only tripline's port answers.
//!
//! A copy of this process runs first in that network. It opens the port there, sends the socket out, and ends. tripline
//! then takes the connections from outside, so the program has no relay beside it to stop or to misuse.

use std::env;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::LazyLock;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use tokio::io::{Interest, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixDatagram};
use tokio::process::Command;

use super::{Trial, places};
use crate::problem::Problem;

const OPEN_PORT: &str = "--tripline-open-port";
/// The files stay as they are: a sandbox of the app's own is often what the case tests.
const BUBBLEWRAP: &str =
    "--dev-bind / / --unshare-user --unshare-net --unshare-pid --proc /proc --new-session --die-with-parent";
/// A test binary's `main` runs before it comes to tripline, so it gets its own folder, and none of the program's pipes.
const SCRIPT: &str = r#"(cd "$1" && LD_LIBRARY_PATH=$2 exec "$3" "$4" "$5" "$6") </dev/null >/dev/null || exit
shift 6; exec "$@""#;

/// The program's path, or why it cannot be used.
static FOUND: LazyLock<Result<PathBuf, Problem>> = LazyLock::new(|| {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join("bwrap")).find(|path| path.is_file());
    let path = found
        .and_then(|path| std::path::absolute(path).ok())
        .ok_or_else(|| Problem::because("`bwrap` is not on PATH"))?;
    let mut trial_run = std::process::Command::new(&path);
    trial_run.args(BUBBLEWRAP.split(' ')).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null());
    match trial_run.output() {
        Ok(output) if output.status.success() => Ok(path),
        Ok(output) => {
            Err(Problem::because(format!("bubblewrap fails here ({})", String::from_utf8_lossy(&output.stderr).trim())))
        }
        Err(error) => Err(Problem::because(format!("{} cannot be started ({error})", path.display()))),
    }
});

/// Why nothing can be contained on this machine.
pub fn obstacle() -> Option<Problem> {
    let fix = "install bubblewrap and allow user namespaces, as docs/containment.md shows, or remove `contain`";
    FOUND.clone().err().map(|problem| problem.fix(fix))
}

/// Starts the program contained. Its arguments, folder and variables can be added as usual.
pub fn command(trial: &Trial, program: &Path) -> io::Result<Command> {
    let mut command = Command::new(FOUND.as_ref().map_err(|problem| io::Error::other(problem.clone()))?);
    let port = places::port(trial).ok_or_else(|| io::Error::other("the trial has no address"))?;
    // The path of a socket must be short, which TMPDIR may not be.
    let builder = || tempfile::Builder::new().prefix("tripline-port-").tempdir_in("/tmp");
    let folder = builder().or_else(|_| tempfile::tempdir())?;
    let path = folder.path().join("socket");
    let (socket, over) = (UnixDatagram::bind(&path)?, trial.over.clone());
    command.args(BUBBLEWRAP.split(' ')).args(["/bin/sh", "-c", SCRIPT, "contain"]);
    command.arg(env::current_dir()?).arg(env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
    command.arg(env::current_exe()?).args([OPEN_PORT, &port.to_string()]).arg(path).arg(program);
    tokio::spawn(over.run_until_cancelled_owned(async move {
        let received = socket.async_io(Interest::READABLE, || receive(&socket)).await;
        drop((socket, folder));
        forward(received?.into(), port).await
    }));
    Ok(command)
}

fn receive(socket: &UnixDatagram) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let sent = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    sent.ok_or_else(|| io::Error::other("no socket came"))
}

async fn forward(inside: std::net::TcpListener, port: u16) -> io::Result<()> {
    inside.set_nonblocking(true)?;
    let listener = TcpListener::from_std(inside)?;
    loop {
        let (mut program, _) = listener.accept().await?;
        tokio::spawn(async move {
            let mut tripline = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            program.set_nodelay(true).and(tripline.set_nodelay(true))?;
            copy_bidirectional(&mut program, &mut tripline).await
        });
    }
}

/// If this process is the copy that opens the port: does that, and gives its exit status.
pub fn open_port() -> Option<ExitCode> {
    let arguments: Vec<_> = env::args_os().collect();
    let [_, flag, port, path] = &arguments[..] else { return None };
    if flag != OPEN_PORT {
        return None;
    }
    let sent = send(port.to_str()?.parse().ok()?, Path::new(path));
    let failed = sent.inspect_err(|error| eprintln!("tripline cannot open its port inside the containment: {error}"));
    Some(failed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn send(port: u16, path: &Path) -> io::Result<()> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    socket.connect(path)?;
    let (mut space, sockets) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}
