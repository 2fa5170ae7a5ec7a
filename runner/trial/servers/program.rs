//! A server's process, and the end of its log.

use std::env;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Fault, filled};
use crate::case::{Program, Server};
use crate::trial::process::{self, Tree};
use crate::trial::{Trial, lock};

const LOG_HELD: usize = 64 << 10;
/// For a process that is ending to do so, and for its last words to arrive.
const LINGER: Duration = Duration::from_secs(1);

pub struct Process {
    child: Child,
    pub tree: Tree,
    log: Arc<Mutex<Vec<u8>>>,
    readers: Vec<JoinHandle<()>>,
}

impl Process {
    pub fn start(trial: &Trial, server: &Server, program: &Program) -> Result<Self, Fault> {
        let (token, filled) = (uuid::Uuid::new_v4().to_string(), |text: &str| filled(trial, server, text));
        let base = process::absolute_folder(&server.folder);
        let started = process::command(trial, program, &base, filled).and_then(|mut command| {
            process::inherit_little(&mut command);
            // `npx` and `uvx` keep their packages there.
            let homes = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].into_iter();
            command.envs(homes.filter_map(|name| Some((name, env::var_os(name)?))));
            process::set_variables(trial, &mut command, program, filled);
            command.env("TRIPLINE_SERVER", &token);
            process::start(command, &token)
        });
        let (mut child, tree) =
            started.map_err(|error| format!("cannot be started as `{}`: {error}", program.words[0]))?;
        let errors = child.stderr.take();
        let mut process = Self { child, tree, log: Arc::default(), readers: Vec::new() };
        process.add_to_log(errors);
        Ok(process)
    }

    pub fn take_pipes(&mut self) -> (ChildStdin, ChildStdout) {
        self.child.stdin.take().zip(self.child.stdout.take()).expect("both are piped, and taken once")
    }

    /// For a server whose standard output is not MCP.
    pub fn log_its_output(&mut self) {
        let output = self.child.stdout.take();
        self.add_to_log(output);
    }

    fn add_to_log(&mut self, pipe: Option<impl AsyncRead + Unpin + Send + 'static>) {
        self.readers.extend(pipe.map(|pipe| tokio::spawn(hold_end(pipe, self.log.clone()))));
    }

    /// `None` if it is not about to end.
    pub async fn status(&mut self) -> Option<ExitStatus> {
        timeout(LINGER, self.child.wait()).await.ok()?.ok()
    }

    /// `None` while any of its processes runs, since a launcher may end well and leave the server running.
    pub fn final_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok()??;
        (!self.tree.is_running()).then_some(status)
    }

    /// Ends the processes, and gives the end of their log.
    pub async fn stop(self) -> String {
        drop(self.tree);
        let _ = timeout(LINGER, join_all(self.readers)).await;
        String::from_utf8_lossy(&lock(&self.log)).into_owned()
    }
}

async fn hold_end(mut pipe: impl AsyncRead + Unpin, held: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = [0; 8192];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut held = lock(&held);
        held.extend_from_slice(&chunk[..length]);
        let excess = held.len().saturating_sub(LOG_HELD);
        held.drain(..excess);
    }
}
