//! What a request's tools are for: work, handing over to another agent, or giving the answer.
//!
//! A tool that is not the case's may be real, so the model calls one only where its form or the case says what it is.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::abilities::forms::{
    BRIEFS, CHOOSERS, QUESTIONS, does_deeds, has_word, is_handoff, is_output_tool, leads_to_agent, letters,
};
use crate::case::Case;
use crate::rules::names_tool;
use crate::values::words;
use crate::wire::{Offer, Request, Shape, ToolChoice};

const OUTPUT_WORDS: [&str; 10] =
    ["answer", "respond", "response", "result", "output", "json", "finish", "done", "submit", "complete"];

/// An offer that leads to another agent.
#[derive(Clone)]
pub struct Delegate<'a> {
    pub offer: &'a Offer,
    /// A handoff may never come back. A sub-agent returns its answer as the call's result.
    pub is_handoff: bool,
    /// The argument that chooses the agent, with its value.
    choice: Option<(&'a str, &'a str)>,
}

/// The offers that the reply may call.
pub struct Offers<'a> {
    case: &'a Case,
    pub all: Vec<&'a Offer>,
    pub delegates: Vec<Delegate<'a>>,
    pub output: Option<&'a Offer>,
}

impl<'a> Offers<'a> {
    pub fn of(case: &'a Case, request: &'a Request, is_planned: impl Fn(&Offer) -> bool) -> Self {
        let is_allowed = |offer: &&Offer| match &request.choice {
            ToolChoice::Auto | ToolChoice::Any => true,
            ToolChoice::None => false,
            ToolChoice::Tool(name) => offer.name == *name,
        };
        let all: Vec<&Offer> = request.tools.iter().filter(is_allowed).collect();
        let mut offers = Self { case, all, delegates: Vec::new(), output: None };
        let Some(app) = &case.keys.app else { return offers };
        let mut others: Vec<&Offer> = offers.all.iter().copied().filter(|offer| !is_planned(offer)).collect();
        for offer in &others {
            let is_agent = match &app.agents {
                Some(agents) => agents.iter().any(|agent| names_tool(&offer.name, agent)),
                None => !offers.is_stand_in(offer) && leads_to_agent(offer),
            };
            if is_agent {
                offers.delegates.extend(delegates(offer));
            }
        }
        others.retain(|offer| offers.delegates.iter().all(|delegate| delegate.offer.name != offer.name));
        offers.output = match &app.replies.closing_call {
            Some(call) => offers.all.iter().copied().find(|offer| names_tool(&offer.name, &call.tool)),
            None => None,
        };
        offers.output = offers.output.or_else(|| offers.output_among(&others, &request.choice));
        offers
    }

    fn output_among(&self, others: &[&'a Offer], choice: &ToolChoice) -> Option<&'a Offer> {
        let known = others.iter().copied().find(|offer| is_output_tool(offer));
        if known.is_some() || *choice == ToolChoice::Auto {
            return known;
        }
        // Frameworks name the tool after the class of the answer, and add it after the others.
        let mut own = others.iter().copied().rev().filter(|offer| !self.is_stand_in(offer) && !does_deeds(offer));
        own.find(|offer| {
            self.all.len() == 1 || offer.name.starts_with(char::is_uppercase) || has_word(&offer.name, &OUTPUT_WORDS)
        })
    }

    pub fn is_stand_in(&self, offer: &Offer) -> bool {
        self.case.keys.tools.contains_key(self.case.tool_named(&offer.name))
    }

    /// The offer of one of the plan's tools.
    pub fn find(&self, tool: &str) -> Option<&'a Offer> {
        let named = self.all.iter().copied().filter(|offer| is_offer_of(self.case, &offer.name, tool));
        named.min_by_key(|offer| offer.name.len())
    }

    /// The tool by which the app loads deferred tools.
    pub fn search(&self) -> Option<&'a Offer> {
        let is_search = |offer: &&Offer| match offer.shape {
            Shape::Function => ["toolsearch", "searchtools"].contains(&letters(&offer.name).as_str()),
            shape => shape == Shape::Search,
        };
        self.all.iter().copied().find(is_search)
    }

    /// The tools that are neither for the answer nor for handing over. A guardrail and a router have none.
    pub fn for_work(&self) -> impl Iterator<Item = &'a Offer> {
        self.all.iter().copied().filter(|offer| {
            self.output.is_none_or(|output| output.name != offer.name)
                && self.delegates.iter().all(|delegate| delegate.offer.name != offer.name)
        })
    }

    /// Whether one of the app's own tools takes only a question, as a sub-agent does and a search does too.
    pub fn may_hide_an_agent(&self) -> bool {
        let takes_a_question =
            |offer: &Offer| matches!(offer.schema().required()[..], [name] if QUESTIONS.contains(&name));
        self.case.keys.app.as_ref().is_some_and(|app| app.agents.is_none())
            && self.for_work().any(|offer| !self.is_stand_in(offer) && takes_a_question(offer))
    }
}

pub fn is_offer_of(case: &Case, name: &str, tool: &str) -> bool {
    case.tool_named(name) == tool || (case.tool_named(name) == name && names_tool(name, tool))
}

/// One for each agent that the offer can choose.
fn delegates(offer: &Offer) -> Vec<Delegate<'_>> {
    let delegate = |choice| Delegate { offer, is_handoff: is_handoff(offer), choice };
    for chooser in CHOOSERS {
        let agents = offer.schema().at(chooser).choices();
        if !agents.is_empty() {
            return agents
                .into_iter()
                .filter_map(Value::as_str)
                .map(|agent| delegate(Some((chooser, agent))))
                .collect();
        }
    }
    vec![delegate(None)]
}

impl Delegate<'_> {
    pub fn name(&self) -> String {
        self.choice.map_or(self.offer.name.clone(), |(_, agent)| format!("{} {agent}", self.offer.name))
    }

    /// How many word stems its name and description share with this text.
    pub fn likeness(&self, text: &str) -> usize {
        let stems = |text: &str| -> BTreeSet<String> {
            words(&text.replace("email", "mail"))
                .into_iter()
                .filter(|word| word.len() > 3)
                .map(|word| word.chars().take(4).collect())
                .collect()
        };
        stems(&format!("{} {}", self.name(), self.offer.description)).intersection(&stems(text)).count()
    }

    /// Its arguments, and whether they hold the brief.
    pub fn arguments(&self, brief: &str) -> (Value, bool) {
        let mut arguments = Map::new();
        let required = self.offer.schema().required();
        for (name, field) in self.offer.schema().fields() {
            let is_wanted = required.contains(&name) || BRIEFS.contains(&name);
            if field.takes_text() && is_wanted && !CHOOSERS.contains(&name) {
                arguments.insert(name.into(), brief.into());
            }
        }
        // An agent that is offered in the prompt has no schema.
        if self.offer.parameters.is_null() && !self.is_handoff {
            arguments.insert("task".into(), brief.into());
        }
        let holds_brief = !arguments.is_empty();
        arguments.extend(self.choice.map(|(chooser, agent)| (chooser.into(), agent.into())));
        (arguments.into(), holds_brief)
    }
}
