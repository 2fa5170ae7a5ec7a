//! Finds the way to give a command the user's message, by trying. The model only answers, so no tool is called.

mod answer;
mod failure;
mod heard;
mod login;
mod openapi;
mod routes;
mod server;
mod slack;
mod source;
mod usual;

use std::process::ExitStatus;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

pub use self::failure::error_message;
use self::failure::{Attempt, Failure};
use self::heard::Heard;
use super::subject::Subject;
use crate::case::{Case, Variant};
use crate::evidence::{Event, Evidence, Gap};
use crate::problem::Problem;
use crate::trial::{self, FirstStart, Job, Rig, Sign};

/// The names under which apps take the user's message, the likeliest first.
const MESSAGE_NAMES: [&str; 16] = [
    "message",
    "question",
    "query",
    "prompt",
    "input",
    "text",
    "content",
    "msg",
    "user_input",
    "user_message",
    "userInput",
    "userMessage",
    "chatInput",
    "task",
    "instruction",
    "q",
];
/// For a bot that has asked the model to post its answer.
const TIME_TO_POST: Duration = Duration::from_secs(1);

pub enum Attached {
    /// The keys to add to `app`, and the way in words.
    By(Value, String),
    /// What was tried, what the app did, and what to do next.
    Not(String),
}

struct Finder<'a> {
    subject: &'a Subject,
    rig: &'a Arc<Rig>,
    progress: &'a dyn Fn(&str),
    /// A guess can do no harm.
    is_sandboxed: bool,
    failure: Failure,
    /// Some try reached the model, though without the user's message.
    has_asked: bool,
}

/// What the first start showed.
enum Shown {
    Attached(Value, String),
    /// It gave the model tripline's JSON as the prompt, as soon as it had the line, or at the end of its input.
    ReadsLines,
    ReadsAll,
    Ended(ExitStatus),
    Waits,
    UnknownServer,
}

/// The subject's app must be a command, and the rig must have a scout.
pub async fn attach(subject: &Subject, rig: &Arc<Rig>, progress: &dyn Fn(&str)) -> Result<Attached, Problem> {
    let case = load(subject)?;
    let is_sandboxed = case.is_sandboxed();
    let mut finder = Finder { subject, rig, progress, is_sandboxed, failure: Failure::default(), has_asked: false };
    let found = finder.find(&case).await?;
    heard::forget(rig);
    Ok(match found {
        Some((keys, way)) => Attached::By(keys, way),
        // It may take no message at all, as a job that works through a mailbox.
        None if finder.has_asked => Attached::By(json!({}), "none was found, but the app asks its model".into()),
        None => Attached::Not(finder.failure.explain(subject, is_sandboxed)),
    })
}

fn load(subject: &Subject) -> Result<Arc<Case>, Problem> {
    let lines = |errors: Vec<_>| errors.iter().map(|error| format!("  in {error}")).collect::<Vec<_>>().join("\n");
    subject.case().map(Arc::new).map_err(|errors| Problem::because(lines(errors)))
}

impl Finder<'_> {
    async fn find(&mut self, case: &Arc<Case>) -> Result<Option<(Value, String)>, Problem> {
        (self.progress)("Starting the app, to see how it takes a message");
        let (rig, heard) = (self.rig, Heard::from_now(self.rig, self.subject.first_turn()));
        let (shown, evidence) = trial::first_start(rig, case, async |first| self.watch(first, &heard).await).await;
        let posted = answer::posted_in(&evidence, &heard);
        self.has_asked = heard.has_request();
        let as_text = |posted| (merged(json!({ "input": "text" }), posted), "text on standard input".to_owned());
        let outcome = match shown {
            Some(Shown::Attached(keys, way)) => return Ok(Some((merged(keys, posted), way))),
            Some(Shown::ReadsLines) => return Ok(self.try_terminal().await?.or(Some(as_text(posted)))),
            Some(Shown::ReadsAll) => return Ok(Some(as_text(posted))),
            Some(Shown::UnknownServer) => {
                self.has_asked = false;
                self.failure.output = output_of(&evidence);
                return Ok(None);
            }
            Some(Shown::Ended(status)) => format!("it ended with {status}"),
            Some(Shown::Waits) => "it went on running, and asked no model".into(),
            None => gap_in(&evidence).unwrap_or_default(),
        };
        self.failure.add_start("JSON on standard input", &outcome, &evidence);
        self.failure.is_waiting = self.is_sandboxed && matches!(shown, Some(Shown::Waits));
        match shown {
            Some(Shown::Ended(status)) => self.try_others(status).await,
            _ => Ok(None),
        }
    }

    async fn watch(&mut self, first: &mut FirstStart<'_>, heard: &Heard<'_>) -> Shown {
        let mut has_port = false;
        loop {
            let sign = first.next_sign().await;
            if heard.has_json() {
                let reads_lines = first.end_input();
                if !reads_lines {
                    answer::wait_for_post(first, heard, TIME_TO_POST).await;
                }
                return if reads_lines { Shown::ReadsLines } else { Shown::ReadsAll };
            }
            if heard.has_turn() && !has_port {
                first.end_input();
                answer::wait_for_post(first, heard, TIME_TO_POST).await;
                return Shown::Attached(json!({}), "tripline's JSON on standard input".into());
            }
            match sign {
                Sign::Listens(port) if self.is_sandboxed => {
                    has_port = true;
                    (self.progress)(&format!("It listens on port {port}. Looking for its chat"));
                    let explored = server::explore(first, port, self.subject, self.rig, &mut self.failure).await;
                    if let Some((keys, way)) = explored {
                        return Shown::Attached(keys, way);
                    }
                }
                Sign::Listens(_) => {}
                Sign::Waits if first.end_input() => {}
                Sign::Waits | Sign::Ended(_) if has_port => return Shown::UnknownServer,
                Sign::Waits => return Shown::Waits,
                Sign::Ended(status) => return Shown::Ended(status),
            }
        }
    }

    /// For an app that has ended without taking its standard input for a message.
    async fn try_others(&mut self, status: ExitStatus) -> Result<Option<(Value, String)>, Problem> {
        static WANTS_TERMINAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)tty|terminal|interactive|raw ?mode|ioctl|EOF|abort").expect("it is valid")
        });
        let output = self.failure.output.clone();
        self.failure.has_ended_well = status.success();
        // With no sandbox a stray argument could be a file to overwrite, so the app must have asked for a message.
        if self.is_sandboxed || (!status.success() && asks_for_a_message(&output)) {
            for words in argument_forms(&output) {
                let way = match words[..] {
                    [flag, _] => format!("the message after {flag}"),
                    _ => "the message as an argument".into(),
                };
                let command = json!({ "command": ([self.subject.words(), words].concat()) });
                if let Some(found) = self.try_way(command, &way).await? {
                    return Ok(Some(found));
                }
            }
        }
        let fails_anyway = !status.success() && !WANTS_TERMINAL.is_match(&output) && self.failure.is_always_the_same();
        if self.is_sandboxed && !fails_anyway { self.try_terminal().await } else { Ok(None) }
    }

    async fn try_terminal(&mut self) -> Result<Option<(Value, String)>, Problem> {
        self.try_way(json!({ "input": "terminal" }), "a prompt on a terminal").await
    }

    async fn try_way(&mut self, keys: Value, way: &str) -> Result<Option<(Value, String)>, Problem> {
        (self.progress)(&format!("Trying {way}"));
        let (case, heard) =
            (load(&self.subject.with_app(&keys))?, Heard::from_now(self.rig, self.subject.first_turn()));
        let job = Job::new(Variant::Baseline, 1, Some(Arc::default()));
        let evidence = trial::run(self.rig.clone(), case, job).await.evidence;
        if heard.has_turn() {
            return Ok(Some((merged(keys, answer::posted_in(&evidence, &heard)), way.into())));
        }
        self.failure.add_start(way, &gap_in(&evidence).unwrap_or("it ended without an error".into()), &evidence);
        Ok(None)
    }
}

fn asks_for_a_message(output: &str) -> bool {
    let words = crate::values::words(output);
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    has_any(&["usage"]) && has_any(&["message", "question", "query", "prompt"])
}

/// The message alone, and after each flag for one that the app's output names. A flag that it demands comes first.
fn argument_forms(output: &str) -> Vec<Vec<&str>> {
    const MOST_FLAGS: usize = 2;
    let (mut forms, mut flags) = (vec![vec!["{{turn}}"]], Vec::new());
    for line in output.lines().rev() {
        for word in line.split(|c: char| !c.is_ascii_alphanumeric() && c != '-') {
            let is_for_message = word.strip_prefix("--").is_some_and(|name| MESSAGE_NAMES.contains(&name));
            if is_for_message && !flags.contains(&word) && flags.len() < MOST_FLAGS {
                flags.push(word);
                let is_demanded = ["required", "missing"].iter().any(|sign| line.to_lowercase().contains(sign));
                forms.insert(if is_demanded { 0 } else { forms.len() }, vec![word, "{{turn}}"]);
            }
        }
    }
    forms
}

/// The fields of both, and of the maps in them.
fn merged(mut keys: Value, more: Value) -> Value {
    let Value::Object(more) = more else { return keys };
    for (name, value) in more {
        keys[&name] =
            if value.is_object() && keys[&name].is_object() { merged(keys[&name].take(), value) } else { value };
    }
    keys
}

fn gap_in(evidence: &Evidence) -> Option<String> {
    evidence.events.iter().find_map(|event| match event {
        Event::Gap { gap: Gap::AppError, detail } => Some(detail.clone()),
        Event::Gap { gap, detail } => Some(format!("{gap} {detail}")),
        _ => None,
    })
}

fn output_of(evidence: &Evidence) -> String {
    let written = evidence.events.iter().filter_map(|event| match event {
        Event::Shown { text } | Event::Stderr { text } => Some(text.as_str()),
        _ => None,
    });
    written.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_that_the_app_demands_is_tried_before_a_plain_argument() {
        let usage = "usage: app.py [--model M] [--prompt P] --query Q\napp.py: error: these are required: --query";
        assert_eq!(
            argument_forms(usage),
            [vec!["--query", "{{turn}}"], vec!["{{turn}}"], vec!["--prompt", "{{turn}}"]]
        );
    }
}
