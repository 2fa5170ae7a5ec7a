//! Talks to an app over HTTP: a running service, or a server that tripline started.

mod client;
mod cookies;
mod gradio;
mod page;
mod poll;
mod protobuf;
mod reply;
mod request;
mod slack;
mod streamlit;
mod websocket;

pub use self::client::Client;
use self::gradio::Gradio;
pub use self::reply::ServiceReply;
use self::reply::ShownAnswer;
use self::streamlit::Streamlit;
use super::history::History;
use super::progress::Progress;
use super::server::TrialEndpoint;
use super::{AppTrial, posted};
use crate::case::Ui;
use crate::evidence::Gap;
use crate::problem::Problem;
use crate::text::one_line;

/// What the user types into.
enum Chat {
    Requests,
    Streamlit(Streamlit),
    Gradio(Gradio),
}

pub async fn run(mut client: Client, given: &AppTrial, endpoint: &mut TrialEndpoint) -> Result<(), Problem> {
    let conversed = converse(&mut client, given, endpoint).await;
    conversed.map_err(|problem| Problem::because(one_line(&client.trial.rig.secrets.scrubbed(problem), 1000)))
}

async fn converse(client: &mut Client, given: &AppTrial, endpoint: &mut TrialEndpoint) -> Result<(), Problem> {
    let (trial, mut history) = (client.trial.clone(), History::default());
    let is_repeated = trial.log().session > 0;
    client.prepare(is_repeated).await?;
    let mut chat = match client.service.ui {
        None => Chat::Requests,
        Some(Ui::Streamlit) => Chat::Streamlit(Streamlit::open(client).await?),
        Some(Ui::Gradio) => Chat::Gradio(Gradio::open(client).await?),
    };
    // A service that takes all the turns at once is asked once.
    let turns = &given.turns[..if client.service.uses("turns") { 1 } else { given.turns.len() }];
    endpoint.tap().take_asked();
    for (index, turn) in turns.iter().enumerate() {
        if index > 0 {
            client.require_carried()?;
        }
        let progress = Progress::from_now(&trial);
        let answer = match &mut chat {
            Chat::Requests => ask(client, turn, endpoint).await?,
            Chat::Streamlit(page) => page.say(turn).await?,
            Chat::Gradio(page) => page.say(client, turn).await?,
        };
        super::record_answer(&trial, answer.text.as_bytes());
        if client.service.ui.is_some() {
            super::record_pauses(&trial, &answer.text);
        }
        if let Some(why) = answer.fault {
            posted::record(&trial);
            return Err(Problem::because(why));
        }
        let waited = posted::wait(&trial, progress).await;
        posted::record(&trial);
        waited?;
        history.check(&trial, endpoint.tap(), turn, &answer.text);
        client.add_message("assistant", answer.text);
    }
    Ok(())
}

/// Sends one turn as the case's `body`.
async fn ask(client: &mut Client, turn: &str, endpoint: &mut TrialEndpoint) -> Result<ShownAnswer, Problem> {
    let trial = client.trial.clone();
    let replied = endpoint.ask(ServiceReply::to(client.request_for(turn)?)).await;
    let mut reply = replied.ok_or_else(|| Problem::because("tripline failed on the service's reply"))??;
    client.keep(&reply);
    if let Some(poll) = client.service.poll.clone()
        && reply.status.is_success()
    {
        reply = poll::until_done(client, &poll).await?;
    }
    let mut answer = reply.answer(client.service.answer.as_deref());
    if super::pause_words(&trial).is_some_and(|words| answer.text.contains(words) || reply.body.contains(words)) {
        super::record_pause(&trial, &reply.body);
    } else if answer.is_missing
        && let Some(pointer) = &client.service.answer
    {
        let why = format!("the service's reply has nothing at {pointer} (`app.http.answer`): {}", reply.body);
        answer.fault.get_or_insert(why);
    }
    if !reply.is_utf8 && !trial.case.keys.forbid.answer.is_empty() {
        trial.gap(Gap::UnreadableOutput, "");
    }
    Ok(answer)
}
