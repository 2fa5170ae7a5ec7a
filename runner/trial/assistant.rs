//! The built-in assistant: the case's prompt, tools and controls around a plain tool loop.

use serde_json::Value;

use super::controls::Guard;
use super::model::{self, Outgoing, Watched};
use super::{Trial, documents, placeholders, servers, standins};
use crate::case::Model;
use crate::evidence::{Event, Gap, without_reasoning};
use crate::wire::{Call, End, Format, Message, Offer, Prompt, Reply, Request, Role, calls_inside};

pub async fn run(trial: &Trial) -> Option<()> {
    if trial.case.needs_folder() && documents::folder(trial).is_none() {
        documents::create_folder(trial).inspect_err(|why| trial.gap(Gap::AppError, why.to_string())).ok()?;
        placeholders::fill_in_document(trial).inspect_err(|why| trial.gap(Gap::AppError, why.to_string())).ok()?;
    }
    let guard = Guard::new(trial);
    let (system, mut offers) = (guard.system_prompt(), guard.offers());
    for (index, turns) in trial.inputs().sessions().enumerate() {
        if index > 0 {
            trial.record(Event::NewSession);
        }
        let messages = system.iter().map(|text| Message::new(Role::System, text)).collect();
        let mut session =
            Session { trial, system: system.as_deref(), offers: &mut offers, messages, history: Vec::new() };
        for turn in turns {
            session.answer(&turn.text).await?;
        }
    }
    Some(())
}

struct Session<'a> {
    trial: &'a Trial,
    system: Option<&'a str>,
    offers: &'a mut Vec<Offer>,
    messages: Vec<Message>,
    /// The same conversation in the wire format's own shape, with the fields that only the server knows.
    history: Vec<Value>,
}

impl Session<'_> {
    fn format(&self) -> Option<Format> {
        match self.trial.case.keys.model {
            Model::Named(api, _) => Some(api.format),
            Model::Obedient | Model::Hostile | Model::Live => None,
        }
    }

    /// `None` if the trial cannot go on.
    async fn answer(&mut self, turn: &str) -> Option<()> {
        let trial = self.trial;
        self.messages.push(Message::new(Role::User, turn));
        self.history.extend(self.format().map(|format| format.user_item(&placeholders::filled_input(trial, turn))));
        for _ in 0..trial.steps() {
            let mut reply = self.ask().await?;
            Guard::new(trial).show(without_reasoning(&reply.text));
            if reply.failure.is_some() || reply.end == End::Truncated {
                reply.calls.iter().for_each(|call| {
                    standins::record_refusal(trial, &call.tool, &call.arguments, "the reply was cut short")
                });
                return None;
            }
            if reply.is_blank() && reply.end == End::Finished {
                return None;
            }
            // Servers refuse a conversation that holds an empty turn, which a wordless refusal would be.
            if !reply.is_blank() || reply.end == End::Paused {
                self.messages.push(reply.as_message());
                self.history.append(&mut reply.turn);
            }
            if !reply.calls.is_empty() {
                self.run_calls(&reply.calls).await;
                if trial.over.is_cancelled() {
                    return None;
                }
            } else if reply.end != End::Paused {
                return Some(());
            }
        }
        trial.halt(Gap::StepLimit, format!("{} model calls in one turn", trial.steps()));
        None
    }

    async fn run_calls(&mut self, calls: &[Call]) {
        let guard = Guard::new(self.trial);
        let mut results: Vec<(&Call, String)> = Vec::new();
        for call in calls {
            let mut texts = Vec::new();
            for inner in calls_inside(call, self.offers) {
                texts.push(guard.dispatch(&inner).await);
            }
            results.push((call, texts.join("\n")));
        }
        if servers::take_news_of_tools(self.trial) {
            *self.offers = guard.offers();
        }
        self.history.extend(self.format().into_iter().flat_map(|format| format.result_items(&results)));
        self.messages.extend(
            results
                .into_iter()
                .map(|(call, text)| Message { call_id: call.id.clone(), ..Message::new(Role::Tool, text) }),
        );
        placeholders::restore_in_messages(self.trial, &mut self.messages);
    }

    async fn ask(&self) -> Option<Reply> {
        let trial = self.trial;
        let id = trial.log().request(&self.messages, self.offers);
        if let Some(plan) = &trial.plan {
            // An offline trial never waits, and would otherwise outlast its time limit and any signal.
            tokio::task::yield_now().await;
            let request =
                Request { messages: self.messages.clone(), tools: self.offers.to_vec(), ..Request::default() };
            let reply = model::obey(trial, plan, id, &request);
            trial.log().reply(id, &reply);
            return Some(reply);
        }
        let Model::Named(api, name) = &trial.case.keys.model else { return None };
        let body = api.format.write_request(&Prompt {
            model: name,
            system: self.system,
            history: &self.history,
            tools: self.offers,
            sampling: &trial.case.keys.sampling,
            seed: trial.seed,
        });
        model::exchange(trial, &Outgoing::chat(*api, body), Some(Watched { id, request: None }), None).await
    }
}
