//! A terminal for a program to run on, with tripline at its keyboard and screen.

use std::io;
use std::path::PathBuf;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::Command;

pub struct Terminal {
    pub path: PathBuf,
    pub keyboard: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    pub screen: Box<dyn AsyncRead + Send + Unpin>,
}

impl Terminal {
    /// Opens one as the command's standard input and output. It does not echo what is typed.
    #[cfg(unix)]
    pub fn open_for(command: &mut Command) -> io::Result<Self> {
        use rustix::fs::{Mode, OFlags};
        use rustix::pty;
        use rustix::termios::{self, LocalModes, OptionalActions, Winsize};
        use tokio::net::unix::pipe;

        /// Wide, so that a program does not break a link or a secret over two lines.
        const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 1000, ws_xpixel: 0, ws_ypixel: 0 };

        let ours = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let path = PathBuf::from(&*pty::ptsname(&ours, Vec::new())?.to_string_lossy());
        let theirs = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        let mut modes = termios::tcgetattr(&theirs)?;
        modes.local_modes.remove(LocalModes::ECHO);
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        termios::tcsetwinsize(&theirs, SIZE)?;
        command.stdin(theirs.try_clone()?).stdout(theirs);
        rustix::io::ioctl_fionbio(&ours, true)?;
        let keyboard = Box::new(pipe::Sender::from_owned_fd_unchecked(ours.try_clone()?)?);
        Ok(Self { path, keyboard, screen: Box::new(pipe::Receiver::from_owned_fd_unchecked(ours)?) })
    }

    #[cfg(not(unix))]
    pub fn open_for(_: &mut Command) -> io::Result<Self> {
        Err(io::Error::other("tripline has no terminal on Windows; use `input: text`, or run the case on Linux"))
    }
}
