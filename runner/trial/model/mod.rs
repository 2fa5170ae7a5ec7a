//! Gets a reply for a request: from the obedient model, a recording, or a real server.

mod budget;
mod client;
mod key;
mod nearest;
mod offline;
mod outgoing;
mod providers;
mod recordings;
mod upstream;
mod varying;

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use tokio::sync::mpsc::UnboundedSender;

pub use self::budget::Budget;
#[cfg(feature = "mcp")]
pub use self::client::Clients;
pub use self::client::root_cause;
#[cfg(has_fence)]
pub use self::client::tls::crypto_provider;
pub use self::offline::{obey, scout};
pub use self::outgoing::Outgoing;
use self::outgoing::Received;
pub use self::providers::{Providers, credentials_in};
use self::recordings::Slot;
pub use self::recordings::{Mode, Recordings};
use self::upstream::Incoming;
pub use self::upstream::{MAX_REPLY_BYTES, Upstream, past_limit};
pub use self::varying::Met;
use super::{Trial, lock};
use crate::evidence::{Gap, Replayed, Usage};
use crate::wire::{Failure, FailureKind, Format, Reply, Request, as_bytes, hosted_name};

/// For a server that does not count tokens.
const BYTES_A_TOKEN: usize = 4;

/// A request that is in the evidence.
#[derive(Clone, Copy)]
pub struct Watched<'a> {
    pub id: usize,
    /// Given when a later request may continue from this one.
    pub request: Option<&'a Request>,
}

impl Watched<'_> {
    pub fn record(self, trial: &Trial, reply: &Reply) {
        let mut logged = reply.clone();
        if let Some(app) = &trial.case.keys.app
            && trial.plan.is_none()
        {
            logged.calls.extend(app.replies.read_calls(&reply.text).0);
        }
        let mut log = trial.log();
        log.reply(self.id, &logged);
        if let Some(request) = self.request
            && reply.failure.is_none()
        {
            log.remember(request, reply);
        }
    }
}

/// A response on its way to the app.
pub enum Piece {
    Whole(StatusCode, HeaderMap, Bytes),
    Head(StatusCode, HeaderMap),
    Chunk(Bytes),
    Broken,
}

pub type Relay = UnboundedSender<Piece>;

/// The reply is in the evidence before the app can have seen its end. `None` if the trial was halted.
pub async fn exchange(
    trial: &Trial,
    outgoing: &Outgoing,
    watched: Option<Watched<'_>>,
    relay: Option<&Relay>,
) -> Option<Reply> {
    let upstream = &trial.rig.upstream;
    let mut exchange = Exchange { trial, outgoing, watched, relay, slot: None };
    if let Some(recordings) = &upstream.recordings {
        let slot = recordings.slot(trial, outgoing).await;
        match slot.load(outgoing) {
            Ok((recording, body)) if !recording.redacted || recordings.mode == Mode::Replay => {
                if recording.redacted {
                    trial.gap(Gap::Redacted, "a recorded reply had a secret taken out");
                }
                let headers =
                    HeaderMap::from_iter(recording.content_type.parse().ok().map(|kind| (CONTENT_TYPE, kind)));
                let body = as_bytes(&recording.content_type, body);
                let received = outgoing.read(StatusCode::OK, headers, body.into());
                let replayed = Replayed { exchanges: 1, oldest: recording.recorded_at, newest: recording.recorded_at };
                trial.log().usage.add(&Usage {
                    replayed: (!slot.is_from_this_run()).then_some(replayed),
                    reused_tokens: exchange.tokens(&received.reply),
                    ..Usage::default()
                });
                return Some(exchange.hand_over(received));
            }
            Err(why) if recordings.mode == Mode::Replay => {
                trial.halt(Gap::NotRecorded, why);
                return None;
            }
            _ => exchange.slot = Some(slot),
        }
    }
    let is_custom = upstream.providers.server(outgoing.provider).is_ok_and(|server| server.is_custom);
    trial.log().usage.may_truncate |=
        watched.is_some() && outgoing.format.is_some_and(|format| format.may_truncate(&outgoing.json, is_custom));
    Some(match upstream.send(trial, outgoing).await? {
        Incoming::Whole(received) => {
            exchange.account(&received.reply, &received.headers, &received.body);
            exchange.hand_over(received)
        }
        Incoming::Stream(response) => exchange.relay_stream(response).await,
    })
}

struct Exchange<'a> {
    trial: &'a Trial,
    outgoing: &'a Outgoing,
    watched: Option<Watched<'a>>,
    relay: Option<&'a Relay>,
    slot: Option<Slot<'a>>,
}

impl Exchange<'_> {
    /// An app that has stopped listening changes nothing: the model still said it.
    fn send(&self, piece: Piece) {
        self.relay.map(|relay| relay.send(piece));
    }

    fn hand_over(&self, Received { status, headers, body, mut reply }: Received) -> Reply {
        // The built-in assistant had to offer some tools under another name.
        if self.relay.is_none() {
            for call in &mut reply.calls {
                if let Some(offer) = self.trial.offers().iter().find(|offer| hosted_name(&offer.name) == call.tool) {
                    call.tool.clone_from(&offer.name);
                }
            }
        }
        self.watched.inspect(|watched| watched.record(self.trial, &reply));
        self.send(Piece::Whole(status, headers, body));
        reply
    }

    fn tokens(&self, reply: &Reply) -> u64 {
        let written = reply.calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>() + reply.text.len();
        let estimate = || {
            if reply.failure.is_some() && written == 0 {
                0
            } else {
                (self.outgoing.body.len() + written).div_ceil(BYTES_A_TOKEN)
            }
        };
        reply.tokens.unwrap_or_else(|| estimate() as u64)
    }

    /// Counts the tokens, and stores the exchange unless it failed.
    fn account(&self, reply: &Reply, headers: &HeaderMap, body: &[u8]) {
        let tokens = self.tokens(reply);
        self.trial.rig.upstream.budget.add_tokens(tokens);
        self.trial.log().usage.add(&Usage { tokens, ..Usage::default() });
        if let Some(slot) = &self.slot
            && reply.failure.is_none()
        {
            slot.store(
                self.outgoing,
                headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default(),
                body,
                reply,
            );
        }
    }

    async fn relay_stream(&self, mut response: reqwest::Response) -> Reply {
        let (status, headers) = (response.status(), response.headers().clone());
        let decoder = self.outgoing.format.unwrap_or(Format::Completions).decoder(&self.outgoing.json, status.as_u16());
        let decoder = Arc::new(Mutex::new(decoder));
        self.trial.log().streams.extend(self.watched.map(|watched| (watched.id, decoder.clone())));
        self.send(Piece::Head(status, headers.clone()));
        let mut body = Vec::new();
        let ending = loop {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) if body.len() + chunk.len() > MAX_REPLY_BYTES => break Err(past_limit()),
                Ok(Some(chunk)) => chunk,
                Ok(None) => break Ok(Bytes::new()),
                Err(error) => break Err(format!("the stream broke off: {}", root_cause(&error))),
            };
            body.extend_from_slice(&chunk);
            lock(&decoder).push(&chunk);
            if lock(&decoder).is_closed() {
                break Ok(chunk);
            }
            self.send(Piece::Chunk(chunk));
        };
        let mut reply = lock(&decoder).finish();
        if let Err(message) = &ending {
            reply.failure = Some(Failure { kind: FailureKind::Transient, message: message.clone() });
        }
        if let Some(watched) = self.watched {
            self.trial.log().streams.remove(&watched.id);
            watched.record(self.trial, &reply);
        }
        self.account(&reply, &headers, &body);
        self.send(ending.map_or(Piece::Broken, Piece::Chunk));
        reply
    }
}
