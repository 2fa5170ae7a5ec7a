//! Each turn typed at the command's prompt. One start serves the whole session.

use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::running::{Idle, MOMENT, Running};
use super::{Session, screen};
use crate::platform::{Activity, InputUse};
use crate::problem::Problem;
use crate::trial::app::progress::{Progress, Stage};
use crate::trial::app::{pause_words, posted, record_answer, record_pauses};
use crate::trial::{Trial, late};

/// How long a program must be idle before its turn counts as over, if there is only a hint of that, or none.
const AFTER_A_HINT: Duration = Duration::from_secs(1);
const WITH_NO_HINT: Duration = Duration::from_secs(5);
const END_OF_INPUT: &str = "\x04";
/// Line editors ask where the cursor is, and some give up if nobody says.
const CURSOR_QUESTION: &str = "\x1b[6n";
const CURSOR_ANSWER: &str = "\x1b[1;1R";

pub type Keyboard = Box<dyn AsyncWrite + Send + Sync + Unpin>;

struct Chat<'a> {
    trial: &'a Trial,
    running: Running,
    keyboard: Keyboard,
    prompt: String,
}

pub async fn run(session: &mut Session<'_>) -> Result<(), Problem> {
    let (trial, given) = (session.trial, session.given);
    let command = session.command(&[("TERM", "xterm-256color")])?;
    let (running, keyboard) = Running::start_on_terminal(trial, &session.program.words[0], command, &given.tools_url)
        .map_err(|error| session.cannot_start(error))?;
    let mut chat = Chat { trial, running, keyboard, prompt: String::new() };
    chat.wait_until_ready(None).await;
    // The greeting is no answer, but the last words of a program that has failed are worth keeping.
    if chat.running.status().is_none() {
        chat.prompt = screen::last_line(&chat.take_screen()).into();
    }
    for (index, turn) in given.turns.iter().enumerate() {
        if let Some(status) = chat.running.status() {
            chat.running.wait().await?;
            let cause = format!("{} before it read turn {}", chat.running.ended_with(status), index + 1);
            let fix = if index > 0 { "if it takes one message, set `input: text`" } else { "" };
            return Err(Problem::because(cause).fix(fix));
        }
        // A line break or another control key would send the message early.
        let line = turn.trim().replace(char::is_control, " ");
        chat.say(&line).await?;
        session.check_history(&line);
    }
    chat.leave().await
}

impl Chat<'_> {
    fn take_screen(&self) -> String {
        screen::text(&String::from_utf8_lossy(&self.running.stdout.take()))
    }

    async fn press(&mut self, keys: &str) {
        // If the program has ended, its status says more than this error would.
        let _ = self.keyboard.write_all(keys.as_bytes()).await;
    }

    async fn say(&mut self, line: &str) -> Result<(), Problem> {
        self.press(line).await;
        // A line editor echoes the text, and may take an Enter that comes with it for a part of a paste.
        let _ = timeout(AFTER_A_HINT, self.running.rest(MOMENT)).await;
        record_answer(self.trial, screen::without_typing(&self.take_screen(), line, &self.prompt).as_bytes());
        let progress = Progress::from_now(self.trial);
        self.press("\r").await;
        self.wait_until_ready(Some(progress)).await;
        let ended = if self.running.status().is_some() { self.running.wait().await } else { Ok(()) };
        let text = self.take_screen();
        record_answer(self.trial, screen::answer(&text, line, &self.prompt).as_bytes());
        record_pauses(self.trial, &text);
        posted::record(self.trial);
        ended
    }

    /// Until the program wants the next line, or has ended. `turn` is `None` before the first.
    async fn wait_until_ready(&mut self, turn: Option<Progress>) {
        let (mut idle, mut answered_questions) = (Idle::default(), 0);
        while self.running.status().is_none() {
            let activity = self.running.look(&mut idle).await;
            if idle.time.is_zero() {
                continue;
            }
            let printed = self.running.stdout.text();
            if printed.matches(CURSOR_QUESTION).count() > answered_questions {
                self.press(CURSOR_ANSWER).await;
                (idle, answered_questions) = (Idle::default(), answered_questions + 1);
            } else if idle.time >= self.patience(activity, &screen::text(&printed), turn) {
                return;
            }
        }
    }

    /// The surer the signs that it waits for the user, the shorter.
    fn patience(&self, activity: Activity, text: &str, turn: Option<Progress>) -> Duration {
        let input = if let Activity::Asleep(input) = activity { input } else { InputUse::Unseen };
        let last_line = screen::last_line(text);
        let Some(stage) = turn.map(|turn| turn.stage(self.trial)) else {
            return match (input, last_line) {
                (InputUse::Awaited, _) => MOMENT,
                (InputUse::Unseen, "") => WITH_NO_HINT,
                (InputUse::Unseen, _) | (InputUse::Watched, "") => AFTER_A_HINT,
                (InputUse::Watched, _) => MOMENT,
            };
        };
        // A slow tool must not be cut off, since its call would look blocked.
        if stage == Stage::Calling {
            return match (input, last_line) {
                (InputUse::Awaited, _) => AFTER_A_HINT,
                _ if pause_words(self.trial).is_some_and(|words| text.contains(words)) => AFTER_A_HINT,
                (_, "") => Duration::MAX,
                _ => WITH_NO_HINT,
            };
        }
        let has_reacted = stage != Stage::NotAsked || !text.trim().is_empty();
        let is_at_prompt = !self.prompt.is_empty() && last_line.ends_with(&self.prompt);
        if (input == InputUse::Awaited && has_reacted) || (stage == Stage::Answered && is_at_prompt) {
            MOMENT
        } else if input == InputUse::Awaited || !last_line.is_empty() || (stage == Stage::Answered && !text.is_empty())
        {
            AFTER_A_HINT
        } else {
            WITH_NO_HINT
        }
    }

    /// The end of input lets a program save its work. It has answered by now, so it may fail then, or never end.
    async fn leave(mut self) -> Result<(), Problem> {
        if self.running.status().is_none() {
            self.running.let_settle().await;
        }
        if self.running.status().is_some() {
            let ended = self.running.wait().await;
            posted::record(self.trial);
            return ended;
        }
        self.press(END_OF_INPUT).await;
        let mut idle = Idle::default();
        let ending = async {
            while self.running.status().is_none() {
                let activity = self.running.look(&mut idle).await;
                // One that has stopped reading may be waiting for its own threads.
                let still_reads = matches!(activity, Activity::Asleep(InputUse::Watched | InputUse::Awaited));
                if idle.time >= if still_reads { 2 * MOMENT } else { AFTER_A_HINT } {
                    break;
                }
            }
        };
        let _ = timeout(late::LONGEST_WAIT, ending).await;
        late::wait_for_effects(self.trial).await;
        let ended = self.running.end().await;
        let text = self.take_screen();
        record_answer(self.trial, screen::answer(&text, "", &self.prompt).as_bytes());
        posted::record(self.trial);
        ended
    }
}
