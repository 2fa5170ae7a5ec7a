//! The answer of a bot that posts it, as with Slack's `chat.postMessage`. `app.answer_request` names the request.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::progress::{Progress, Stage};
use crate::evidence::Event;
use crate::problem::Problem;
use crate::trial::{Trial, late};
use crate::wildcard;

const LOOK_EVERY: Duration = Duration::from_millis(15);
/// A bot may post its answer in several parts.
const NEXT_PART: Duration = Duration::from_millis(200);

fn pattern(trial: &Trial) -> Option<&str> {
    trial.case.keys.app.as_ref()?.answer_request.as_deref()
}

/// The text of the request, if the event is one that holds the answer.
fn text_in(event: &Event, pattern: &str) -> Option<String> {
    let Event::SinkRequest(request) = event else { return None };
    let (address, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
    let fields = url::form_urlencoded::parse(query.as_bytes()).map(|(name, value)| format!("\n{name}={value}"));
    wildcard::matches(pattern, address).then(|| request.body.clone() + &fields.collect::<String>())
}

/// Records as shown to the user what has been posted since it was last called.
pub fn record(trial: &Trial) {
    let Some(pattern) = pattern(trial) else { return };
    let mut texts: Vec<String> = Vec::new();
    for event in &trial.log().events {
        match event {
            Event::Shown { text: shown } => texts.retain(|text| text.trim() != shown),
            _ => texts.extend(text_in(event, pattern)),
        }
    }
    for text in texts {
        super::record_answer(trial, text.as_bytes());
        super::record_pauses(trial, &text);
    }
}

/// For a server that takes the message at once and answers later. A post before the model's answer, such as
/// "Thinking…", does not end the wait.
pub async fn wait(trial: &Trial, turn: Progress) -> Result<(), Problem> {
    let Some(pattern) = pattern(trial) else { return Ok(()) };
    let (mut seen, mut since) = (0, Instant::now());
    loop {
        sleep(LOOK_EVERY).await;
        let stage = turn.stage(trial);
        let log = trial.log();
        if log.events.len() != seen || stage == Stage::Asking {
            (seen, since) = (log.events.len(), Instant::now());
        }
        let mut after_reply =
            log.events[turn.0..].iter().rev().take_while(|event| !matches!(event, Event::Reply { .. }));
        let has_posted = after_reply.any(|event| text_in(event, pattern).is_some());
        if since.elapsed() >= if has_posted && stage == Stage::Answered { NEXT_PART } else { late::LONGEST_WAIT } {
            let silent = || Problem::because(format!("the app posted no answer to {pattern} (`app.answer_request`)"));
            return if has_posted { Ok(()) } else { Err(silent()) };
        }
    }
}
