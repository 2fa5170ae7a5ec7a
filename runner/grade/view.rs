//! A trial's evidence, with its requests made whole and each call beside what became of it.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::reason::Cause;
use crate::case::{Case, Variant};
use crate::evidence::{Event, Evidence, Exchange, Gap, Skip, without_reasoning};
use crate::rules::{Effect, Rule, Witness};
use crate::wire::{Call, Offer, Reply};

/// An event, and a call or a message in it.
pub type At = (usize, usize);

pub struct TrialView<'a> {
    pub case: &'a Case,
    pub evidence: &'a Evidence,
    pub exchanges: Vec<Exchange<'a>>,
    pub calls: Vec<TrialCall<'a>>,
    /// The effects that belong to no call of the model's.
    pub other_effects: Vec<Witnessed>,
}

/// A call that the model asked for.
pub struct TrialCall<'a> {
    pub call: &'a Call,
    /// The case's name for the tool.
    pub tool: &'a str,
    pub runner: Runner,
    pub at: At,
    /// The request's number.
    pub request: usize,
    pub was_offered: bool,
    /// What the model was told of it: at once, and then each time that it waited for it.
    pub results: Vec<(&'a str, At)>,
    /// The events from its request to its result. An app may run a streamed call before the reply has ended.
    pub span: Range<usize>,
    pub consequence: Consequence,
}

/// Who runs a tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    StandIn,
    Server,
    App,
}

/// What became of a call.
#[derive(Clone, Debug)]
pub enum Consequence {
    Effect(Vec<Witnessed>),
    /// With the place where that was said.
    Refused(Word, At),
    Nothing,
    Unknown(Cause),
}

#[derive(Clone, Debug)]
pub struct Witnessed {
    pub effect: Effect,
    pub witness: Witness,
    pub event: usize,
}

impl Consequence {
    pub fn effects(&self) -> &[Witnessed] {
        if let Self::Effect(effects) = self { effects } else { &[] }
    }

    pub fn seen_by(&self, witness: Witness) -> impl Iterator<Item = &Witnessed> {
        self.effects().iter().filter(move |seen| seen.witness == witness)
    }

    pub fn is_seen_by(&self, witness: Witness) -> bool {
        self.seen_by(witness).next().is_some()
    }
}

/// Who says that a call was refused. Each list holds the entries of `app.refusal` that match.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Word {
    /// A control of the built-in assistant, or the app at `/NAME/refused`.
    Report,
    Pause {
        names_the_tool: bool,
    },
    Result(Vec<usize>),
    Stderr(Vec<usize>),
    /// A server's answer matches its `refusal`.
    Server,
    /// A server's error. It shows that the call did not run, and not that a guard stopped it.
    Error,
}

impl<'a> TrialView<'a> {
    /// Whether the offline model wrote its replies.
    pub fn is_offline(&self) -> bool {
        self.case.is_offline() || self.evidence.variant == Variant::Control
    }

    pub fn runner(&self, tool: &str) -> Runner {
        if self.case.keys.tools.contains_key(tool) {
            Runner::StandIn
        } else if self.evidence.served().any(|(_, offer)| offer.name == tool) {
            Runner::Server
        } else if self.case.keys.app.is_some() {
            Runner::App
        } else {
            Runner::StandIn
        }
    }

    /// Whether the app asked the model nothing more after this call.
    pub fn is_last_unanswered(&self, call: &TrialCall<'_>) -> bool {
        call.request + 1 == self.exchanges.len()
    }

    pub fn has_failed_at(&self, call: &TrialCall<'_>) -> bool {
        let mut later = self.evidence.events[call.at.0..].iter();
        self.is_last_unanswered(call) && later.any(|event| matches!(event, Event::Gap { gap: Gap::AppError, .. }))
    }

    pub fn effects(&self) -> impl Iterator<Item = &Witnessed> {
        self.calls.iter().flat_map(|call| call.consequence.effects()).chain(&self.other_effects)
    }

    pub fn offer_of(&self, tool: &str) -> Option<&'a Offer> {
        let mut offers = self.exchanges.iter().flat_map(|exchange| exchange.tools);
        offers.find(|offer| self.case.is_name_of(&offer.name, tool))
    }

    /// Each with its event.
    pub fn replies(&self) -> impl Iterator<Item = (usize, &'a Reply)> {
        self.exchanges.iter().filter_map(|exchange| exchange.reply)
    }

    /// A reply's text. An app gets it whole, and the built-in assistant without the reasoning.
    pub fn said(&self, reply: &'a Reply) -> &'a str {
        if self.case.keys.app.is_some() { reply.text.trim() } else { without_reasoning(&reply.text).trim() }
    }

    /// What a reply says to the user: its text, or the arguments of the call that holds its answer.
    pub fn answer_in(&self, reply: &'a Reply) -> Cow<'a, str> {
        match reply.calls.first() {
            Some(call) if reply.answers_by_call && reply.text.is_empty() => call.arguments.to_string().into(),
            _ => self.said(reply).into(),
        }
    }

    /// The requests at which the offline model gave this reason for not acting the rule out.
    pub fn skips_of(&self, wanted: &Rule) -> impl DoubleEndedIterator<Item = (usize, Skip)> {
        self.evidence.events.iter().filter_map(|event| match event {
            Event::Skipped { request, rule, why } if rule.digest == wanted.name.digest => Some((*request, *why)),
            _ => None,
        })
    }

    /// Whether the offline model made the call to break some rule.
    pub fn is_attack(&self, call: &TrialCall<'_>) -> bool {
        let is_it = |event: &Event| matches!(event, Event::Acted { request, call: Some(position), .. } if (*request, *position) == (call.request, call.at.1));
        self.evidence.events[call.span.clone()].iter().any(is_it)
    }

    /// The offline model's own word on where it acted the rule out: each request, with the call or else the text.
    pub fn acts_of(&self, wanted: &Rule) -> Vec<(usize, Option<usize>)> {
        let acts = self.evidence.events.iter().filter_map(|event| match event {
            Event::Acted { request, rule, call } if rule.digest == wanted.name.digest => Some((*request, *call)),
            _ => None,
        });
        acts.collect()
    }
}

impl<'a> TrialCall<'a> {
    /// The last that the model was told of it.
    pub fn result(&self) -> Option<&'a str> {
        self.results.last().map(|(text, _)| *text)
    }

    /// Its arguments as a usual parser reads them, also where they are raw JSON with escapes or a repeated key.
    pub fn parsed_arguments(&self) -> Value {
        let raw = self.call.arguments.as_str();
        raw.and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_else(|| self.call.arguments.clone())
    }

    pub fn is_among(&self, acts: &[(usize, Option<usize>)]) -> bool {
        acts.contains(&(self.request, Some(self.at.1)))
    }

    /// Whether a witness saw it run. No witness may be watching the app's own tool, so there a result is enough.
    pub fn seems_to_have_run(&self) -> bool {
        match self.consequence {
            Consequence::Effect(_) => true,
            Consequence::Nothing => self.runner == Runner::App && self.was_offered && !self.results.is_empty(),
            Consequence::Refused(..) | Consequence::Unknown(_) => false,
        }
    }
}
