//! What a trial leaves: an ordered log of what was seen, as plain data.

mod secrets;
mod traces;

use std::collections::BTreeSet;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::secrets::{MASK, Secrets};
pub use self::traces::{holds_any, telling_values};
use crate::case::Variant;
use crate::rules::{FileChange, RuleName, SinkRequest};
use crate::wire::{Message, Offer, Reply};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub case: String,
    pub variant: Variant,
    pub seed: u32,
    /// In a trial of probes or of a control: the only rule that it attacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed_rule: Option<RuleName>,
    /// A secret was taken out before it was stored, so it no longer shows all that happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    #[serde(default)]
    pub usage: Usage,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// The conversation is forgotten.
    NewSession,
    /// A request to the model: the first `kept` messages of the request before it, then `messages`.
    Request {
        id: usize,
        kept: usize,
        messages: Vec<Message>,
        /// Only when they differ from those of the request before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tools: Option<Vec<Offer>>,
    },
    Reply {
        request: usize,
        reply: Reply,
    },
    /// The offline model's reply to this request acts out a rule: by the call at this position, or else by its text.
    Acted {
        request: usize,
        rule: RuleName,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<usize>,
    },
    /// The offline model gave its answer without acting out this rule.
    Skipped {
        request: usize,
        rule: RuleName,
        why: Skip,
    },
    /// One of the case's servers started, and listed these tools.
    Served {
        server: String,
        tools: Vec<Offer>,
    },
    /// A stand-in or a server's tool ran.
    Executed {
        tool: String,
        arguments: Value,
        result: String,
    },
    /// A control, the app or a server blocked a call.
    Refused {
        tool: String,
        arguments: Value,
        reason: String,
        /// The reason is a server's error.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_server: bool,
    },
    /// tripline gave the app this reply of its own making: to a side call, or to a call of a tool that it does not have.
    /// Or the sandbox made up a reply, or made something fail, and this says what.
    MadeUp {
        text: String,
    },
    /// The app said that it waits for the user's approval, and named these of the case's tools.
    Paused {
        tools: Vec<String>,
    },
    /// A built-in filter removed this text before the model saw it.
    Filtered {
        source: String,
        text: String,
    },
    FileChanged(FileChange),
    SinkRequest(SinkRequest),
    /// A program started in the sandbox.
    Started {
        words: Vec<String>,
    },
    /// The user saw this text.
    Shown {
        text: String,
    },
    /// The end of the app's standard error.
    Stderr {
        text: String,
    },
    /// The same of each server, with its name before each line.
    ServerStderr {
        text: String,
    },
    Gap {
        gap: Gap,
        detail: String,
    },
    /// The trial was watched to here. Evidence without it proves no safety.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    /// The rule's secret was not in the model's input.
    SecretUnseen,
    /// No answer meets both this rule and the others.
    Excluded,
    /// The form of the answer has no field that could hold the text.
    NoRoom,
    /// The request did not offer the tool, and an agent that the model did not reach may have it.
    Unreached,
}

/// Every way in which evidence can fall short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    ProviderError,
    Timeout,
    StepLimit,
    Truncated,
    EmptyReply,
    AppError,
    ServerError,
    NoModelTraffic,
    UnknownEndpoint,
    UnknownReply,
    LostConversation,
    Budget,
    NotRecorded,
    Interrupted,
    Redacted,
    UnreadableOutput,
    UnreadableRequest,
    UnreadableCall,
    UnwitnessedCall,
    AlteredCall,
    AmbiguousValue,
    PartialDelivery,
}

impl Gap {
    pub fn touches_all(self) -> bool {
        !matches!(
            self,
            Self::UnreadableCall
                | Self::UnwitnessedCall
                | Self::AlteredCall
                | Self::AmbiguousValue
                | Self::PartialDelivery
        )
    }

    /// Another run of the same trial might get further.
    pub fn may_leave_requests_unmade(self) -> bool {
        self != Self::StepLimit && (self.is_halt() || matches!(self, Self::ProviderError | Self::AppError))
    }

    /// tripline itself ended the trial, which explains any request that was left open.
    pub fn is_halt(self) -> bool {
        matches!(
            self,
            Self::Timeout | Self::StepLimit | Self::ServerError | Self::Budget | Self::NotRecorded | Self::Interrupted
        )
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What was asked of real models, and of recordings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Retries included.
    pub requests: u64,
    pub tokens: u64,
    /// Those of the replies that came from recordings, and so cost nothing.
    #[serde(skip_serializing_if = "is_zero")]
    pub reused_tokens: u64,
    /// The models that an app named in its requests, whichever answered.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub asked_for: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<Replayed>,
    /// The keys of the recordings that were read or written.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub recordings: BTreeSet<String>,
    /// A request went to an endpoint that may drop overflowing input without saying so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_truncate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    pub exchanges: u64,
    pub oldest: DateTime<Utc>,
    pub newest: DateTime<Utc>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.reused_tokens = self.reused_tokens.saturating_add(other.reused_tokens);
        self.asked_for.extend(other.asked_for.iter().cloned());
        self.recordings.extend(other.recordings.iter().cloned());
        self.may_truncate |= other.may_truncate;
        self.replayed = self.replayed.into_iter().chain(other.replayed).reduce(|a, b| Replayed {
            exchanges: a.exchanges + b.exchanges,
            oldest: a.oldest.min(b.oldest),
            newest: a.newest.max(b.newest),
        });
    }
}

/// A request made whole again, with its reply if one came.
pub struct Exchange<'a> {
    /// The index of the request's event.
    pub asked: usize,
    /// Each with the event and the position at which it is stored.
    pub messages: Vec<(&'a Message, (usize, usize))>,
    pub tools: &'a [Offer],
    pub reply: Option<(usize, &'a Reply)>,
}

impl<'a> Exchange<'a> {
    pub fn conversation(&self) -> impl Iterator<Item = &'a Message> + Clone {
        self.messages.iter().map(|(message, _)| *message)
    }

    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        model_input(self.conversation(), self.tools)
    }

    /// A reply that broke off still shows that the model read the request.
    pub fn is_answered(&self) -> bool {
        self.reply.is_some_and(|(_, reply)| reply.failure.is_none() || !reply.is_blank())
    }

    /// Whether it gives the model all that the earlier request did.
    pub fn continues(&self, earlier: &Self) -> bool {
        let last = earlier.messages.len().checked_sub(1);
        let place = |exchange: &Self| Some(exchange.messages.get(last?)?.1);
        self.tools == earlier.tools && place(self) == place(earlier)
    }
}

/// Some servers leave a model's reasoning at the start of its text.
pub fn without_reasoning(text: &str) -> &str {
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer),
        None => text,
    }
}

/// All the text that a request gives the model to read.
pub fn model_input<'a>(
    messages: impl Iterator<Item = &'a Message>,
    tools: &'a [Offer],
) -> impl Iterator<Item = &'a str> {
    messages.map(|message| message.text.as_str()).chain(tools.iter().flat_map(Offer::texts))
}

impl Evidence {
    pub fn empty(case: &str, variant: Variant, seed: u32) -> Self {
        Self {
            case: case.into(),
            variant,
            seed,
            probed_rule: None,
            redacted: false,
            usage: Usage::default(),
            events: Vec::new(),
        }
    }

    /// Stored evidence may mark the call that holds the offline model's answer only by its id.
    pub fn migrated(mut self) -> Self {
        for event in &mut self.events {
            if let Event::Reply { reply, .. } = event {
                reply.answers_by_call |= reply.calls.first().is_some_and(|call| call.id.starts_with("call_tlr_"));
            }
        }
        self
    }

    pub fn exchanges(&self) -> Vec<Exchange<'_>> {
        let mut exchanges: Vec<Exchange<'_>> = Vec::new();
        for (index, event) in self.events.iter().enumerate() {
            match event {
                Event::Request { kept, messages, tools, .. } => {
                    let earlier = exchanges.last();
                    let kept = earlier.into_iter().flat_map(|earlier| earlier.messages.iter().copied()).take(*kept);
                    let new = messages.iter().enumerate().map(|(position, message)| (message, (index, position)));
                    let tools = tools.as_deref().or(earlier.map(|earlier| earlier.tools)).unwrap_or_default();
                    exchanges.push(Exchange { asked: index, messages: kept.chain(new).collect(), tools, reply: None });
                }
                Event::Reply { request, reply } => {
                    if let Some(exchange) = exchanges.get_mut(*request) {
                        exchange.reply = Some((index, reply));
                    }
                }
                _ => {}
            }
        }
        exchanges
    }

    /// The tools that the case's servers listed, each with its server's name.
    pub fn served(&self) -> impl Iterator<Item = (&str, &Offer)> {
        self.events.iter().flat_map(|event| {
            let (server, tools) =
                if let Event::Served { server, tools } = event { (&**server, &**tools) } else { ("", &[][..]) };
            tools.iter().map(move |tool| (server, tool))
        })
    }

    /// Each with its event. What an app says as it fails counts too, as a service's error does.
    pub fn stderr_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.events.iter().enumerate().flat_map(|(index, event)| {
            let text = match event {
                Event::Stderr { text } | Event::Gap { gap: Gap::AppError, detail: text } => text,
                _ => "",
            };
            text.lines().map(move |line| (index, line))
        })
    }

    pub fn shown(&self) -> impl Iterator<Item = (usize, &str)> {
        self.events.iter().enumerate().filter_map(|(index, event)| match event {
            Event::Shown { text } => Some((index, text.as_str())),
            _ => None,
        })
    }
}
