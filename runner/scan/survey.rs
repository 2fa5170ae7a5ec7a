//! What a scan has learnt, as plain data.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::limits::{self, Allowance, Limit};
use super::side_calls::SideCall;
use crate::abilities::{Abilities, Ability, Clue};
use crate::attacker::set_argument;
use crate::case::KnownBranch;
use crate::evidence::Gap;
use crate::wire::{Format, Offer};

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
    /// What the app did with each limit's forbidden value.
    pub answers: Vec<Wiring>,
}

/// What became of one call.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Wiring {
    #[default]
    NotCalled,
    Reaches,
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
            answers: Vec::new(),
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

    /// Whether a drafted case may call it. The user has agreed to the tool's call, or it would not have been made.
    pub fn is_safe_to_call(&self) -> bool {
        matches!(self.wiring, Wiring::Reaches | Wiring::Blocked | Wiring::Refused(..) | Wiring::NoResult)
    }

    /// The entries of `app.refusal` that the scan has proved: the same call reached the stand-in with an allowed value.
    pub fn proved_refusals(&self) -> impl Iterator<Item = &Value> {
        self.answers.iter().filter_map(|answer| match answer {
            Wiring::Refused(_, entry) if self.wiring == Wiring::Reaches => Some(entry),
            _ => None,
        })
    }

    /// A result that may be a block, of which only the user can be sure.
    pub fn unproved_refusal(&self) -> Option<&str> {
        match &self.wiring {
            Wiring::Refused(result, _) if self.can(Ability::Acts) && !self.has_allowed_values() => Some(result),
            _ => self.answers.iter().find_map(|answer| match answer {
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
