//! Real programs in a fence, on files and servers that each test makes.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::super::Outside;
use super::{Event, Fence, Refusal, Settings};

mod files;
mod processes;
mod programs;
mod sockets;

/// Answers each request with its destination, and each name with 192.0.2.7.
struct Mock;

impl Outside for Mock {
    fn serve(self: Arc<Self>, mut stream: TcpStream, destination: SocketAddr) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let _ = stream.read(&mut [0; 4096]).await;
            let _ = stream.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{destination}").as_bytes()).await;
        })
    }

    fn resolve(&self, query: &[u8]) -> Option<Vec<u8>> {
        let end = 12 + query[12..].iter().position(|&byte| byte == 0)? + 5;
        let wants_ipv4 = query[end - 3] == 1;
        let header = [query[0], query[1], 0x81, 0x80, 0, 1, 0, wants_ipv4.into(), 0, 0, 0, 0];
        let answer: &[u8] = if wants_ipv4 { &[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 192, 0, 2, 7] } else { &[] };
        Some([&header, &query[12..end], answer].concat())
    }
}

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for name in ["a.txt", "b.txt", "docs/c.txt", "docs/deep/d.txt", ".env"] {
            project.write(name, &format!("{name}\n"));
        }
        std::os::unix::fs::symlink("docs", project.path("link")).unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// All that a program could change.
    fn snapshot(&self) -> Vec<String> {
        let describe = |path: &Path| {
            let metadata = path.symlink_metadata().unwrap();
            format!("{path:?} {:?} {:?} {:?}", metadata.permissions(), metadata.modified(), fs::read(path).ok())
        };
        let entries = walkdir::WalkDir::new(&self.0).sort_by_file_name();
        entries.into_iter().map(|entry| describe(entry.unwrap().path())).collect()
    }

    fn fence(&self, settings: Settings) -> Inside {
        let events = Arc::new(Mutex::new(Vec::new()));
        let sink = events.clone();
        let fence = Fence::new(&settings, Arc::new(Mock), Arc::new(move |event| sink.lock().unwrap().push(event)));
        Inside { fence: fence.unwrap(), folder: self.path(""), events }
    }
}

struct Inside {
    fence: Fence,
    folder: PathBuf,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Inside {
    fn command(&self, program: &str, script: &str) -> Command {
        with_script(self.fence.command(program).unwrap(), script, &self.folder)
    }

    async fn sh(&self, script: &str) -> String {
        output(self.command("sh", &format!("set -e\n{script}"))).await
    }

    async fn python(&self, script: &str) -> String {
        output(self.command("python3", script)).await
    }

    /// Leaves the program running, and gives its first line.
    async fn start(&self, program: &str, script: &str) -> (Child, String) {
        let mut child = self.command(program, script).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await;
        (child, line.unwrap().unwrap())
    }

    fn events(&self) -> Vec<Event> {
        self.events.lock().unwrap().clone()
    }

    fn refused(&self, refusal: Refusal) -> bool {
        self.events().contains(&Event::Refused(refusal))
    }
}

fn with_script(mut command: Command, script: &str, folder: &Path) -> Command {
    command.args(["-c", script]).current_dir(folder).stdin(Stdio::null());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder);
    command
}

async fn output(mut command: Command) -> String {
    let output = command.output().await.unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{}\n{text}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    text.trim().to_owned()
}

#[tokio::test]
async fn the_check_passes() {
    assert_eq!(super::check().await, Ok(()));
}
