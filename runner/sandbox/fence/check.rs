//! Tries the fence from inside, on files of its own.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::{fs, io};

use futures_util::future::BoxFuture;
use tokio::net::TcpStream;

use super::super::Outside;
use super::{Fence, Settings, landlock, sys};

/// Uses only what the shell has built in. `$1` is tripline's id, and the signal does nothing to a running process.
const SCRIPT: &str = r#"
read -r key < key; [ "$key" = decoy ] || echo "a covered file can be read"
echo changed > file; read -r text < file; [ "$text" = changed ] || echo "a write is lost"
kill -s CONT "$1" && echo "a process outside can be signalled"
true < "/proc/$1/environ" && echo "tripline's variables can be read"
exit 0"#;

/// Says why programs cannot be fenced on this machine.
pub async fn check() -> Result<(), String> {
    match sys::landlock_version() {
        Ok(version) if version >= landlock::VERSION => {}
        Ok(version) => return Err(format!("the kernel has Landlock {version}, and Linux 6.2 or later is needed")),
        Err(error) => return Err(format!("Landlock is turned off or missing here ({error})")),
    }
    try_inside().await.map_err(|error| match error.raw_os_error() {
        Some(libc::EPERM) => "ptrace is denied here, by a debugger, another sandbox or kernel.yama.ptrace_scope".into(),
        _ => format!("the sandbox failed its own test: {error}"),
    })
}

async fn try_inside() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let (key, file) = (folder.path().join("key"), folder.path().join("file"));
    fs::write(&key, "real\n")?;
    fs::write(&file, "original\n")?;
    let settings = Settings { covers: vec![(key, Some(b"decoy\n".into()))], ..Settings::default() };
    let fence = Fence::new(&settings, Arc::new(Silent), Arc::new(drop))?;
    let mut shell = fence.command("/bin/sh")?;
    shell.args(["-c", SCRIPT, "check", &std::process::id().to_string()]);
    let output = shell.env_clear().current_dir(&folder).stdin(Stdio::null()).output().await?;
    if let Some(fault) = String::from_utf8_lossy(&output.stdout).lines().next() {
        return Err(io::Error::other(fault));
    }
    if !output.status.success() {
        return Err(io::Error::other(format!("/bin/sh ended with {}", output.status)));
    }
    if fs::read(&file)? != b"original\n" || fence.changes()?.len() != 1 {
        return Err(io::Error::other("a write did not go to the layer"));
    }
    Ok(())
}

struct Silent;

impl Outside for Silent {
    fn serve(self: Arc<Self>, _: TcpStream, _: SocketAddr) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn resolve(&self, _: &[u8]) -> Option<Vec<u8>> {
        None
    }
}
