//! An app that is a command.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::history::History;
use super::tap::Tap;
use super::{AppTrial, MAX_OUTPUT_BYTES, launch};
use crate::case::{App, Program};
use crate::evidence::{Event, Gap};
use crate::problem::Problem;
use crate::trial::process::{self, Tree};
use crate::trial::{Trial, late};

const STDERR_KEPT: usize = 4000;
const EARLIER_LINES_KEPT: usize = 1000;
/// How long a process that could not be ended may keep the pipes open.
const LINGER: Duration = Duration::from_secs(2);

/// A command that takes one turn as an argument is started for each.
pub async fn run(trial: &Trial, program: &Program, given: &AppTrial, tap: &Tap) -> Result<(), Problem> {
    let mut values = launch::values(trial, given);
    if trial.log().session == 0 {
        launch::write_files(trial, program, &values)?;
    }
    if !program.uses("turn") {
        return run_once(trial, program, given, &values).await;
    }
    let mut history = History::default();
    for (index, turn) in given.turns.iter().enumerate() {
        values["turn"] = json!(turn);
        run_once(trial, program, given, &values).await?;
        if !history.is_kept(turn, "", &tap.take_asked()) {
            trial.gap(Gap::LostConversation, format!("no model request of turn {} holds an earlier turn", index + 1));
        }
    }
    Ok(())
}

fn input(program: &Program, given: &AppTrial) -> String {
    // Agents add their standard input to the prompt.
    if program.uses("turn") {
        return String::new();
    }
    let mut input = json!({ "turns": given.turns, "seed": given.seed });
    if let Some(prompt) = &given.prompt {
        input["prompt"] = json!(prompt);
    }
    input.to_string() + "\n"
}

async fn run_once(trial: &Trial, program: &Program, given: &AppTrial, values: &Value) -> Result<(), Problem> {
    let command = &program.words;
    let started = launch::command(trial, program, given, values).and_then(|it| process::start(it, &given.tools_url));
    let (mut child, tree) =
        started.map_err(|error| Problem::because(format!("`{}` cannot be started: {error}", command[0])))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let mut running = Running { trial, tree: Some(tree), stdout: Vec::new(), stderr: Vec::new() };
    let Running { tree, stdout: printed, stderr: logged, .. } = &mut running;
    let input = input(program, given);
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
    late::let_finish(trial, || tree.as_ref().is_some_and(Tree::is_running)).await;
    // Children that outlive the app would hold its pipes open.
    *tree = None;
    if !talked {
        tokio::time::timeout(LINGER, &mut talk)
            .await
            .map_err(|_| Problem::because("a process that the app left behind kept its output open"))??;
    }
    drop(talk);
    let status = status.map_err(Problem::because)?;
    if status.success() { Ok(()) } else { Err(Problem::because(format!("`{}` ended with {status}", command[0]))) }
}

async fn collect(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> Result<(), Problem> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while pipe.read_buf(bytes).await.map_err(Problem::because)? > 0 {
        if bytes.len() > MAX_OUTPUT_BYTES {
            return Err(Problem::because(format!(
                "the app's output is past the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )));
        }
    }
    Ok(())
}

/// However the trial ends, the processes go, and what they wrote stays.
struct Running<'a> {
    trial: &'a Trial,
    tree: Option<Tree>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.tree = None;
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
