//! A command that has started: what it prints, whether it is at work, and its end.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::case::App;
use crate::evidence::{Event, Gap};
use crate::platform::{self, Activity, Terminal};
use crate::problem::Problem;
use crate::trial::app::{MAX_OUTPUT_BYTES, record_answer, record_pauses};
use crate::trial::process::{self, Tree};
use crate::trial::{Trial, late, lock};

const STDERR_KEPT: usize = 4000;
const EARLIER_LINES_KEPT: usize = 1000;
/// How long a process that could not be ended may keep the pipes open.
const LINGER: Duration = Duration::from_secs(2);
/// Nothing tells that another program has fallen asleep, or has opened a port.
pub const LOOK_EVERY: Duration = Duration::from_millis(15);
/// A program that has slept this long is not just between two steps.
pub const MOMENT: Duration = Duration::from_millis(45);

/// However the trial ends, the processes go, and what they wrote stays.
pub struct Running {
    trial: Arc<Trial>,
    name: String,
    child: Child,
    tree: Option<Tree>,
    /// What `/proc` calls its standard input.
    input: PathBuf,
    pub stdin: Option<ChildStdin>,
    pub stdout: Output,
    pub stderr: Output,
    /// What its standard output is, as far as nobody has taken it.
    pub prints: Prints,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Prints {
    Answer,
    /// The answer, with a terminal's escape codes.
    Screen,
    Logs,
}

/// Is read in the background, so that the program never waits for room.
pub struct Output {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

/// For how long a program has slept since it last printed or asked the model.
#[derive(Default)]
pub struct Idle {
    pub time: Duration,
    seen: (usize, usize),
}

impl Output {
    fn of(trial: &Arc<Trial>, source: Option<impl AsyncRead + Send + Unpin + 'static>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let (trial, kept) = (trial.clone(), bytes.clone());
        let reader = tokio::spawn(async move {
            let (Some(mut source), mut piece) = (source, vec![0; 1 << 16]) else { return };
            // A terminal ends with an error.
            while let Ok(length @ 1..) = source.read(&mut piece).await {
                lock(&kept).extend_from_slice(&piece[..length]);
                if lock(&kept).len() > MAX_OUTPUT_BYTES {
                    let why = format!("the app's output is past the limit of {} MiB", MAX_OUTPUT_BYTES >> 20);
                    return trial.halt(Gap::AppError, why);
                }
            }
        });
        Self { bytes, reader }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.bytes)).into()
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.bytes))
    }

    async fn end(&mut self) {
        if !self.reader.is_finished() {
            let _ = (&mut self.reader).await;
        }
    }
}

impl Running {
    /// With pipes. `token` must be in the command's environment, and in no other program's.
    pub fn start(trial: &Arc<Trial>, name: &str, command: Command, token: &str) -> io::Result<Self> {
        let (mut child, tree) = process::start(command, token)?;
        let input = child.stdin.as_ref().map(platform::name_of_pipe).unwrap_or_default();
        let stdout = Output::of(trial, child.stdout.take());
        Ok(Self::new(trial, name, (child, tree), input, stdout))
    }

    /// Also gives the terminal's keyboard.
    pub fn start_on_terminal(
        trial: &Arc<Trial>,
        name: &str,
        mut command: Command,
        token: &str,
    ) -> io::Result<(Self, super::terminal::Keyboard)> {
        let Terminal { path, keyboard, screen } = Terminal::open_for(&mut command)?;
        let started = process::start_connected(command, token)?;
        let mut running = Self::new(trial, name, started, path, Output::of(trial, Some(screen)));
        running.prints = Prints::Screen;
        Ok((running, keyboard))
    }

    fn new(trial: &Arc<Trial>, name: &str, (mut child, tree): (Child, Tree), input: PathBuf, stdout: Output) -> Self {
        let (stdin, stderr) = (child.stdin.take(), Output::of(trial, child.stderr.take()));
        let (trial, name) = (trial.clone(), name.into());
        Self { trial, name, child, tree: Some(tree), input, stdin, stdout, stderr, prints: Prints::Answer }
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Whether it, or a process that it started, is still there.
    pub fn has_processes(&self) -> bool {
        self.tree.as_ref().is_some_and(Tree::is_running)
    }

    pub fn ended_with(&self, status: ExitStatus) -> String {
        format!("`{}` ended with {status}", self.name)
    }

    /// Waits a little, and looks at the processes. Time is counted in looks, so a slow machine cannot make it idle.
    pub async fn look(&self, idle: &mut Idle) -> Activity {
        sleep(LOOK_EVERY).await;
        let activity = self.child.id().map_or(Activity::Unknown, |leader| platform::activity(leader, &self.input));
        let log = self.trial.log();
        let seen = (lock(&self.stdout.bytes).len(), log.requests);
        if seen != idle.seen || log.open_requests > 0 {
            *idle = Idle { time: Duration::ZERO, seen };
        } else if activity != Activity::Busy {
            idle.time += LOOK_EVERY;
        }
        activity
    }

    /// Waits until it has ended, or has been idle for this long.
    pub async fn rest(&mut self, time: Duration) {
        let mut idle = Idle::default();
        while self.status().is_none() && idle.time < time {
            self.look(&mut idle).await;
        }
    }

    /// For a program that does not end by itself: waits for its late effects, and for the work that it has in hand.
    pub async fn let_settle(&mut self) {
        late::wait_before_ending(&self.trial).await;
        let _ = timeout(late::LONGEST_WAIT, self.rest(MOMENT)).await;
    }

    /// Waits for the program's end, and for what it has left running. Any status but 0 is an error.
    pub async fn wait(&mut self) -> Result<(), Problem> {
        let status = self.child.wait().await.map_err(Problem::because)?;
        late::let_finish(&self.trial, || self.has_processes()).await;
        self.end().await?;
        if status.success() { Ok(()) } else { Err(Problem::because(self.ended_with(status))) }
    }

    /// Ends the processes, and reads the rest of their output.
    pub async fn end(&mut self) -> Result<(), Problem> {
        self.tree = None;
        let read = timeout(LINGER, async { tokio::join!(self.stdout.end(), self.stderr.end()) }).await;
        read.map(drop).map_err(|_| Problem::because("a process that the app left behind kept its output open"))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.tree = None;
        self.stdout.reader.abort();
        self.stderr.reader.abort();
        let (trial, printed, mut log) = (&self.trial, self.stdout.text(), self.stderr.text());
        match self.prints {
            Prints::Answer => record_answer(trial, &self.stdout.take()),
            Prints::Screen => record_answer(trial, super::screen::text(&printed).as_bytes()),
            Prints::Logs => {}
        }
        record_pauses(trial, &format!("{printed}\n{log}"));
        if self.prints == Prints::Logs {
            log.insert_str(0, &printed);
        }
        // Secrets go before the cut, which could otherwise leave half of one.
        let log = trial.rig.secrets.scrubbed(log);
        let text = trial.case.keys.app.as_ref().map(|app| excerpt(app, &log)).unwrap_or_default();
        if !text.is_empty() {
            trial.record(Event::Stderr { text });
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
