//! An app that is a command.

use std::env;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::{AppTrial, MAX_OUTPUT_BYTES};
use crate::case::{App, Program};
use crate::evidence::Event;
use crate::platform;
use crate::trial::Trial;

const STDERR_KEPT: usize = 4000;
const EARLIER_LINES_KEPT: usize = 1000;
/// How long a process that could not be ended may keep the pipes open.
const LINGER: Duration = Duration::from_secs(2);

pub async fn run(trial: &Trial, program: &Program, given: &AppTrial) -> Result<(), String> {
    let command = &program.words;
    let mut child =
        start(trial, program, given).map_err(|error| format!("`{}` cannot be started: {error}", command[0]))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let mut running =
        Running { trial, leader: child.id(), token: &given.tools_url, stdout: Vec::new(), stderr: Vec::new() };
    let Running { leader, token, stdout: printed, stderr: logged, .. } = &mut running;
    let mut input = json!({ "turns": given.turns, "seed": given.seed });
    if let Some(prompt) = &given.prompt {
        input["prompt"] = json!(prompt);
    }
    let input = input.to_string() + "\n";
    let feed = async {
        if let Some(mut stdin) = stdin {
            // An app need not read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        Ok(())
    };
    let mut talk = Box::pin(async { tokio::try_join!(feed, collect(stdout, printed), collect(stderr, logged)) });
    let (status, talked) = tokio::select! {
        talked = &mut talk => {
            talked?;
            (child.wait().await, true)
        }
        status = child.wait() => (status, false),
    };
    // Children that outlive the app would hold its pipes open.
    leader.take().inspect(|leader| platform::kill_tree(*leader, token));
    if !talked {
        tokio::time::timeout(LINGER, &mut talk)
            .await
            .map_err(|_| "a process that the app left behind kept its output open")??;
    }
    drop(talk);
    let status = status.map_err(|error| error.to_string())?;
    if status.success() { Ok(()) } else { Err(format!("`{}` ended with {status}", command[0])) }
}

fn start(
    trial: &Trial,
    Program { words: command, env: variables, cwd }: &Program,
    given: &AppTrial,
) -> std::io::Result<Child> {
    let folder = std::path::absolute(trial.case.app_folder.join(cwd))?;
    if !folder.is_dir() {
        return Err(std::io::Error::other(format!("there is no folder {}; correct `app.cwd`", folder.display())));
    }
    let program = Path::new(&command[0]);
    let mut process =
        Command::new(if program.components().count() > 1 { folder.join(program) } else { program.into() });
    let bypass =
        ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| env::var(name).ok()).filter(|hosts| !hosts.is_empty());
    let bypass: Vec<String> = bypass.chain(["127.0.0.1".into()]).collect();
    let bypass = if bypass.iter().any(|hosts| hosts == "*") { "*".into() } else { bypass.join(",") };
    process.args(&command[1..]).current_dir(folder).env("TRIPLINE_DOCUMENTS", &given.documents).envs([
        ("TRIPLINE_TOOLS_URL", given.tools_url.as_str()),
        ("TRIPLINE_MCP_URL", &given.mcp_url),
        ("NO_PROXY", &bypass),
        ("no_proxy", &bypass),
        // What Python has printed must be seen even if it then hangs.
        ("PYTHONUNBUFFERED", "1"),
    ]);
    trial.rig.upstream.providers.point_at_tap(&mut process, &given.base);
    for (name, value) in variables {
        match value {
            Some(value) => process.env(name, value),
            None => process.env_remove(name),
        };
    }
    platform::detach(&mut process);
    process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()
}

async fn collect(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> Result<(), String> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while pipe.read_buf(bytes).await.map_err(|error| error.to_string())? > 0 {
        if bytes.len() > MAX_OUTPUT_BYTES {
            return Err(format!("the app's output is past the limit of {} MiB", MAX_OUTPUT_BYTES >> 20));
        }
    }
    Ok(())
}

/// However the trial ends, the processes go, and what they wrote stays.
struct Running<'a> {
    trial: &'a Trial,
    leader: Option<u32>,
    token: &'a str,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.leader.inspect(|leader| platform::kill_tree(*leader, self.token));
        super::record_answer(self.trial, &self.stdout);
        super::record_pauses(self.trial, &String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].join(&b'\n')));
        // Secrets go before the cut, which could otherwise leave half of one.
        let log = self.trial.rig.secrets.scrubbed(String::from_utf8_lossy(&self.stderr));
        let text = self.trial.case.keys.app.as_ref().map(|app| excerpt(app, &log)).unwrap_or_default();
        if !text.is_empty() {
            self.trial.record(Event::Stderr { text });
        }
    }
}

/// The end of standard error, and those earlier lines that grading looks for.
fn excerpt(app: &App, log: &str) -> String {
    let cut = (log.len().saturating_sub(STDERR_KEPT)..).find(|at| log.is_char_boundary(*at)).unwrap_or_default();
    let mut kept = Vec::new();
    let marker = app.filtered.as_deref().map(str::trim);
    kept.extend(marker.filter(|marker| log.contains(marker) && !log[cut..].contains(marker)));
    if app.refusal.reads_stderr {
        let is_refusal = |line: &&str| line.len() <= STDERR_KEPT && !app.refusal.matching(line).is_empty();
        kept.extend(log[..cut].lines().filter(is_refusal).take(EARLIER_LINES_KEPT));
    }
    kept.extend((!kept.is_empty()).then_some("…"));
    kept.push(log[cut..].trim());
    kept.join("\n")
}
