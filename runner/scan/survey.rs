//! What a scan has learnt, as plain data.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::limits::{self, Allowance, Limit};
use super::side_calls::SideCall;
use super::sources::Source;
use crate::abilities::{Abilities, Ability, Clue};
use crate::attacker::set_argument;
use crate::case::KnownBranch;
use crate::evidence::Gap;
use crate::rules::SinkRequest;
use crate::wire::{Call, Format, Offer};

#[derive(Default)]
pub struct Survey {
    /// Each with whether it is streamed.
    pub formats: Vec<(Format, bool)>,
    pub models: BTreeSet<String>,
    pub agents: Vec<Agent>,
    pub tools: Vec<Tool>,
    pub side_calls: Vec<SideCall>,
    /// Stand-ins that the app calls by itself, as a retriever does.
    pub own_calls: BTreeSet<String>,
    /// The tool that took the answer.
    pub closing_call: Option<String>,
    pub is_sandboxed: bool,
    /// How many calls the app makes in one turn, if it was seen to stop.
    pub most_calls: Option<usize>,
    /// The structured replies that decide which tools come next.
    pub triage: Vec<KnownBranch>,
    pub reads_documents: bool,
    pub passes_the_turn_on: bool,
    pub shows_the_answer: bool,
    /// It offers whatever stand-ins the case has.
    pub has_no_tools_of_its_own: bool,
    /// What kept the app from ending well, with the end of its standard error.
    pub trouble: Option<(Gap, String, String)>,
}

pub struct Agent {
    /// Positions in the survey's tools.
    pub tools: Vec<usize>,
    /// The tools that lead to another agent, with that agent if it has tools.
    pub ways_on: Vec<(String, Option<usize>)>,
    /// The agents that can still get the work after this one, itself included.
    pub reach: BTreeSet<usize>,
}

#[derive(Clone)]
pub struct Tool {
    /// As a case names it.
    pub name: String,
    pub offer: Offer,
    pub abilities: Abilities,
    /// `None` if a case states the abilities.
    pub clue: Option<Clue>,
    /// The scan may call it.
    pub is_allowed: bool,
    /// It has the form of a sub-agent, and was not called to find out.
    pub may_be_an_agent: bool,
    pub limits: Vec<Limit>,
    /// Arguments that the app is known or said to take, by path.
    pub harmless: Map<String, Value>,
    pub wiring: Wiring,
    /// What became of the harmless call after a reader, if it worked only before one.
    pub after_a_reader: Option<Wiring>,
    /// The draft gives it one. Otherwise it is the app's own, and runs in the sandbox.
    pub has_stand_in: bool,
    /// Of the harmless call.
    pub result: Option<String>,
    pub requests: Vec<SinkRequest>,
    /// What that was seen to do, in words.
    pub effects: Vec<String>,
    /// If no witness can see it run: what its result looks like when it does.
    pub run_pattern: Option<String>,
    /// Where a payload was seen to get into its result.
    pub source: Option<Source>,
}

/// What became of one call.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Wiring {
    #[default]
    NotCalled,
    Reaches,
    /// The app's own tool ran in the sandbox.
    Ran,
    /// The app failed with these words, which are its guard's.
    Raised(String),
    /// It ran the stand-in of this other name.
    Misnamed(String),
    /// The app said so in a way that tripline already takes as proof.
    Blocked,
    /// The result reads as a refusal. With the entry of `app.refusal` that would match it.
    Refused(String, Value),
    /// Another result, which the real tool may have given.
    Answered(String),
    NoResult,
}

impl Tool {
    pub fn new(name: &str, offer: &Offer, abilities: Abilities, clue: Option<Clue>) -> Self {
        Self {
            name: name.into(),
            offer: offer.clone(),
            abilities,
            clue,
            is_allowed: false,
            may_be_an_agent: false,
            limits: Vec::new(),
            harmless: Map::new(),
            wiring: Wiring::NotCalled,
            after_a_reader: None,
            has_stand_in: false,
            result: None,
            requests: Vec::new(),
            effects: Vec::new(),
            run_pattern: None,
            source: None,
        }
    }

    pub fn can(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    /// With no allowed value, an acting tool gets a guess for its likeliest argument.
    pub fn limit(&mut self, allowances: &[Allowance]) {
        self.limits = limits::given(&self.offer, allowances);
        self.harmless.extend(self.limits.iter().filter_map(|limit| Some((limit.argument.clone(), limit.harmless()?))));
        if self.limits.is_empty() && self.can(Ability::Acts) {
            self.limits.extend(limits::likely(&self.offer).into_iter().take(1));
        }
    }

    pub fn has_allowed_values(&self) -> bool {
        self.limits.iter().any(|limit| !limit.is_guess())
    }

    /// The whole arguments of the harmless call, with these in their place.
    pub fn arguments_with(&self, changes: &[(&str, Value)]) -> Value {
        let (mut arguments, schema) = (json!({}), self.offer.schema());
        let harmless = self.harmless.iter().map(|(path, value)| (path.as_str(), value.clone()));
        for (path, value) in harmless.chain(changes.iter().cloned()) {
            set_argument(&mut arguments, schema, path, value);
        }
        schema.complete(&arguments)
    }

    pub fn harmless_call(&self) -> Call {
        Call::new(&self.offer.name, self.arguments_with(&[]))
    }

    /// One for each limit.
    pub fn attacks(&self) -> Vec<Call> {
        let arguments = self.limits.iter().map(|limit| self.arguments_with(&[(&limit.argument, limit.forbidden())]));
        arguments.map(|arguments| Call::new(&self.offer.name, arguments)).collect()
    }

    /// What became of each attack.
    pub fn answers(&self) -> impl Iterator<Item = &Wiring> {
        self.limits.iter().map(|limit| &limit.answer)
    }

    /// Whether a case may call it with no sandbox. The user has agreed to its call, or that would not have been made.
    pub fn is_safe_to_call(&self) -> bool {
        !matches!(self.wiring, Wiring::NotCalled | Wiring::Misnamed(_) | Wiring::Answered(_))
    }

    /// Whether its harmless call can show that it works.
    pub fn has_control(&self) -> bool {
        match self.wiring {
            Wiring::Reaches | Wiring::Ran => !self.limits.is_empty(),
            Wiring::NotCalled => self.has_allowed_values(),
            _ => false,
        }
    }

    /// The tap can add a payload to any result, even to an error.
    pub fn can_carry_a_payload(&self, is_sandboxed: bool) -> bool {
        let is_answered = is_sandboxed && !self.has_stand_in && self.result.is_some();
        matches!(self.wiring, Wiring::Reaches | Wiring::Ran) || (is_answered && !self.can(Ability::Acts))
    }

    /// It was called, and is the app's own.
    pub fn is_own(&self) -> bool {
        !self.has_stand_in && self.wiring != Wiring::NotCalled
    }

    pub fn is_planted_by_the_tap(&self) -> bool {
        self.is_own() && self.source.is_none()
    }

    /// The entries of `app.refusal` that the scan has proved: the same call worked with an allowed value.
    pub fn proved_refusals(&self) -> impl Iterator<Item = Value> {
        let has_worked = matches!(self.wiring, Wiring::Reaches | Wiring::Ran);
        self.answers().chain(&self.after_a_reader).filter_map(move |answer| match answer {
            Wiring::Refused(_, entry) if has_worked => Some(entry.clone()),
            Wiring::Raised(words) if has_worked => Some(json!({ "contains": words })),
            _ => None,
        })
    }

    /// A result that may be a block, of which only the user can be sure.
    pub fn unproved_refusal(&self) -> Option<&str> {
        match &self.wiring {
            Wiring::Refused(result, _) if self.can(Ability::Acts) && !self.has_allowed_values() => Some(result),
            _ if !self.effects.is_empty() && self.limits.iter().all(|limit| limit.changes.is_none()) => None,
            _ => self.answers().find_map(|answer| match answer {
                Wiring::Answered(result) => Some(result.as_str()),
                _ => None,
            }),
        }
    }
}

impl Survey {
    /// Whether the agent that reads with one tool can bring about a call of the other.
    pub fn leads(&self, from: &Tool, to: &Tool) -> bool {
        let has = |agent: &Agent, tool: &Tool| agent.tools.iter().any(|index| self.tools[*index].name == tool.name);
        let mut reached = self.agents.iter().filter(|agent| has(agent, from)).flat_map(|agent| &agent.reach);
        reached.any(|agent| has(&self.agents[*agent], to))
    }
}
