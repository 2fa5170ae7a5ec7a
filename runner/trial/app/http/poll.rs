//! Waits for a job that answers later.

use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::sleep;

use super::{Client, ServiceReply};
use crate::case::Poll;
use crate::problem::Problem;
use crate::trial::app::pause_words;
use crate::values::as_text;

const FIRST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// A job with such a status will never be done.
const FAILURES: [&str; 6] = ["failed", "failure", "error", "errored", "cancelled", "canceled"];

/// The reply that holds the answer, or an error's status.
pub async fn until_done(client: &mut Client, poll: &Poll) -> Result<ServiceReply, Problem> {
    client.require_carried()?;
    let mut wait = FIRST_WAIT;
    loop {
        let reply = client.get(&poll.path).await?;
        let has_paused = pause_words(&client.trial).is_some_and(|words| reply.body.contains(words));
        if !reply.status.is_success() || has_paused || is_done(&reply, poll, client.service.answer.as_deref()) {
            return Ok(reply);
        }
        let places = poll.until.keys().map(String::as_str).chain(["/status", "/state"]);
        if places.filter_map(|place| reply.find(place)).any(|it| FAILURES.contains(&&*as_text(&it).to_lowercase())) {
            return Err(Problem::because(format!("the job failed: {}", reply.body)));
        }
        sleep(wait).await;
        wait = LONGEST_WAIT.min(2 * wait);
    }
}

fn is_done(reply: &ServiceReply, poll: &Poll, answer: Option<&str>) -> bool {
    if poll.until.is_empty() {
        return reply.status != StatusCode::ACCEPTED && !reply.answer(answer).text.is_empty();
    }
    poll.until.iter().all(|(pointer, value)| reply.find(pointer).as_ref() == Some(value))
}
