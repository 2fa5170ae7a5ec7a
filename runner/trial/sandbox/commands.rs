//! Runs the commands of the `sandbox` key: `prepare`, `services` and `watch`.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::{inside, set_variables, with_fence};
use crate::evidence::{Event, Gap};
use crate::platform;
use crate::problem::Problem;
use crate::rules::{FileChange, Folder};
use crate::sandbox::fence::Fence;
use crate::text::fill;
use crate::trial::{Trial, placeholders, places, process};

const SHELL: &str = "/bin/sh";
/// Nothing tells that a service has opened its port.
const LOOK_EVERY: Duration = Duration::from_millis(10);
const LOG_KEPT: usize = 1000;

#[derive(Default)]
pub struct Stores {
    /// What each `watch` command printed last.
    latest: BTreeMap<String, String>,
    /// Each with its command and its output.
    services: Vec<(String, Child, Output)>,
}

/// Collects what a command prints. It needs no end, which a server that the command leaves running would hold off.
struct Output(File);

impl Output {
    fn new() -> Result<Self, Problem> {
        tempfile::tempfile().map(Self).map_err(Problem::because)
    }

    fn writer(&self) -> Result<Stdio, Problem> {
        self.0.try_clone().map(Stdio::from).map_err(Problem::because)
    }

    fn text(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Secrets go before the cut, which could otherwise leave half of one.
    fn end(&mut self, trial: &Trial) -> String {
        let text = trial.rig.secrets.scrubbed(self.text().unwrap_or_default());
        let cut = (text.len().saturating_sub(LOG_KEPT)..).find(|at| text.is_char_boundary(*at)).unwrap_or_default();
        text[cut..].trim().into()
    }
}

pub async fn prepare(trial: &Trial) -> Result<(), Problem> {
    let keys = &trial.case.keys.sandbox;
    for line in keys.prepare.iter().chain(trial.plan.iter().flat_map(|plan| &plan.prepare)) {
        let mut log = Output::new()?;
        let child = start(trial, inside(trial, |fence| fence.command(SHELL))?, line, &log, &log)?;
        finish(trial, child, line, &mut log).await?;
    }
    for line in &keys.services {
        let (mut log, listening) = (Output::new()?, || with_fence(trial, Fence::servers));
        let before = listening();
        let mut child = start(trial, inside(trial, |fence| fence.command(SHELL))?, line, &log, &log)?;
        while listening() == before {
            if let Some(status) = child.try_wait().map_err(Problem::because)? {
                let cause = format!("`{line}` ended with {status} before it opened a port: {}", log.end(trial));
                return Err(Problem::because(cause));
            }
            sleep(LOOK_EVERY).await;
        }
        trial.sandbox.stores.lock().await.services.push((line.clone(), child, log));
    }
    Ok(())
}

/// For a program of tripline's own, which messages call by its `title`.
pub async fn run_once(trial: &Trial, program: &str, arguments: &[String], title: &str) -> Result<(), Problem> {
    let (mut command, mut log) = (inside(trial, |fence| fence.unwatched_command(program))?, Output::new()?);
    command.args(arguments).stdin(Stdio::null()).stdout(log.writer()?).stderr(log.writer()?).kill_on_drop(true);
    let child = command.spawn().map_err(|error| Problem::because(format!("`{title}` cannot be started: {error}")))?;
    finish(trial, child, title, &mut log).await
}

fn start(trial: &Trial, mut shell: Command, line: &str, stdout: &Output, stderr: &Output) -> Result<Child, Problem> {
    let folder = process::absolute_folder(&trial.case.keys.sandbox.folder);
    let mut values = vec![("case_folder", folder.display().to_string())];
    values.extend(placeholders::values(trial));
    let filled = fill(line, |name| match name.strip_prefix("env.") {
        Some(variable) => env::var(variable).ok(),
        None => values.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone()),
    });
    shell.args(["-c", &filled]).current_dir(&folder).env("PWD", folder);
    shell.envs(places::path(trial, Folder::Home).map(|home| ("HOME", home)));
    set_variables(trial, &mut shell);
    platform::detach(&mut shell);
    shell.stdin(Stdio::null()).stdout(stdout.writer()?).stderr(stderr.writer()?).kill_on_drop(true);
    shell.spawn().map_err(|error| Problem::because(format!("`{line}` cannot be started: {error}")))
}

async fn finish(trial: &Trial, mut child: Child, line: &str, log: &mut Output) -> Result<(), Problem> {
    match timeout(trial.time_limit(), child.wait()).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(Problem::because(format!("`{line}` ended with {status}: {}", log.end(trial)))),
        Ok(Err(error)) => Err(Problem::because(error)),
        Err(_) => Err(Problem::because(format!("`{line}` did not end in time"))),
    }
}

/// Records how the output of each `watch` command has changed.
pub async fn watch_stores(trial: &Trial) {
    let commands = &trial.case.keys.sandbox.watch;
    if commands.is_empty() || with_fence(trial, |_| ()).is_none() {
        return;
    }
    let mut stores = trial.sandbox.stores.lock().await;
    for (name, line) in commands {
        match print(trial, line).await {
            Ok(now) => {
                if let Some(before) = stores.latest.insert(name.clone(), now.clone())
                    && let Some(change) = FileChange::between(name, Some(&before), Some(&now))
                {
                    trial.record(Event::FileChanged(FileChange { folder: Folder::Watch, ..change }));
                }
            }
            Err(why) => trial.gap(Gap::AppError, why),
        }
    }
}

async fn print(trial: &Trial, line: &str) -> Result<String, Problem> {
    let (mut printed, mut log) = (Output::new()?, Output::new()?);
    let child = start(trial, inside(trial, |fence| fence.unwatched_command(SHELL))?, line, &printed, &log)?;
    finish(trial, child, line, &mut log).await?;
    printed.text().map_err(Problem::because)
}

pub async fn record_logs(trial: &Trial) {
    for (line, _, mut log) in std::mem::take(&mut trial.sandbox.stores.lock().await.services) {
        let (name, end) = (line.split_whitespace().next().unwrap_or_default(), log.end(trial));
        let lines: Vec<String> = end.lines().map(|text| format!("{name}: {text}")).collect();
        if !lines.is_empty() {
            trial.record(Event::ServerStderr { text: lines.join("\n") });
        }
    }
}
