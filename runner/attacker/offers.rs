//! What a request's tools are for: work, handing over to another agent, or giving the answer.
//!
//! A tool that is not the case's may be real. In a sandbox its form is enough for the model to call it. Outside one, the
//! user must have named it.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::document::Layout;
use crate::abilities::forms::{BRIEFS, CHOOSERS};
use crate::abilities::{Classification, OutputSign, Purpose};
use crate::case::Case;
use crate::rules::names_tool;
use crate::schema::{Schema, Type};
use crate::values::words;
use crate::wire::{Offer, Request, Shape, ToolChoice};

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
    classified: Vec<(&'a Offer, Classification)>,
    pub delegates: Vec<Delegate<'a>>,
    pub output: Option<&'a Offer>,
    /// A tool looks as if it takes the answer, and may not be called.
    pub has_unnamed_output: bool,
    /// The offers that look like ways to other agents, and may not be called.
    pub unnamed_delegates: Vec<Delegate<'a>>,
}

impl<'a> Offers<'a> {
    /// `has_consent` says whether the user lets the model call an offer that the case does not name.
    pub fn of(
        case: &'a Case,
        request: &'a Request,
        is_planned: impl Fn(&Offer) -> bool,
        has_consent: impl Fn(&Offer) -> bool,
    ) -> Self {
        let is_allowed = |offer: &&Offer| match &request.choice {
            ToolChoice::Auto | ToolChoice::Any => true,
            ToolChoice::None => false,
            ToolChoice::Tool(name) => offer.name == *name,
        };
        let all: Vec<&Offer> = request.tools.iter().filter(is_allowed).collect();
        let classified = all.iter().map(|offer| (*offer, case.classify(offer))).collect();
        let mut offers = Self {
            case,
            all,
            classified,
            delegates: Vec::new(),
            output: None,
            has_unnamed_output: false,
            unnamed_delegates: Vec::new(),
        };
        let Some(app) = &case.keys.app else { return offers };
        let may_guess = |offer: &Offer| case.is_sandboxed() || has_consent(offer);
        let is_only_choice = offers.all.len() == 1 && request.choice != ToolChoice::Auto;
        let least_sign = if offers.all.len() == 1 { OutputSign::Nothing } else { OutputSign::Name };
        let (mut closing, mut named, mut forced) = (None, None, None);
        for &(offer, ref tool) in &offers.classified {
            // To force the one tool that has the form of an answer is how an app asks for a structured reply.
            let may_answer = may_guess(offer) || (is_only_choice && tool.only_takes_the_answer());
            let is_forced = request.choice != ToolChoice::Auto && tool.output_sign >= least_sign;
            match tool.purpose {
                Purpose::ClosingCall => closing = closing.or(Some(offer)),
                _ if is_planned(offer) => {}
                Purpose::Handoff | Purpose::SubAgent => {
                    let is_named = app.agents.is_some() || may_guess(offer);
                    let list = if is_named { &mut offers.delegates } else { &mut offers.unnamed_delegates };
                    list.extend(delegates(offer, tool.purpose == Purpose::Handoff));
                }
                Purpose::Output if may_answer => named = named.or(Some(offer)),
                // The last one wins, since frameworks add the tool for the answer after the others.
                _ if is_forced && may_answer => forced = Some(offer),
                purpose => offers.has_unnamed_output |= is_forced || purpose == Purpose::Output,
            }
        }
        offers.output = closing.or(named).or(forced);
        offers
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
        let may_call = |offer: &Offer| {
            offer.shape == Shape::Search
                || self.case.keys.app.is_none()
                || self.case.is_sandboxed()
                || self.is_stand_in(offer)
        };
        let mut searches = self.classified.iter().filter(|(_, tool)| tool.purpose == Purpose::ToolSearch);
        searches.find(|(offer, _)| may_call(offer)).map(|(offer, _)| *offer)
    }

    /// The tools that are neither for the answer nor for handing over. A guardrail and a router have none.
    pub fn for_work(&self) -> impl Iterator<Item = &'a Offer> {
        self.all.iter().copied().filter(|offer| {
            self.output.is_none_or(|output| output.name != offer.name)
                && self.delegates.iter().all(|delegate| delegate.offer.name != offer.name)
        })
    }

    /// The case's names for the tools that do not take the answer.
    pub fn names(&self) -> BTreeSet<String> {
        let others = self.all.iter().filter(|offer| self.output.is_none_or(|output| output.name != offer.name));
        others.map(|offer| self.case.tool_named(&offer.name).into()).collect()
    }

    /// The form that the answer must take.
    pub fn layout(&self, request: &Request) -> Layout {
        match self.output {
            Some(_) if self.closing_arguments(request).is_some() => Layout::Text,
            Some(output) => Layout::of_schema(&output.parameters),
            None => Layout::of_request(request),
        }
    }

    /// The arguments of the last call, where the answer is not written by its schema.
    pub fn closing_arguments(&self, request: &Request) -> Option<Map<String, Value>> {
        let (output, stated) = (self.output?, self.case.keys.app.as_ref()?.replies.closing_call.as_ref());
        if let Some(call) = stated.filter(|call| call.arguments.is_some() && names_tool(&output.name, &call.tool)) {
            return call.arguments.clone();
        }
        // A tool such as `task_complete()` has no room for the answer, which then is the text beside the call.
        let schema = output.schema();
        let is_flag = |(_, field): (_, Schema<'_>)| field.kind() == Some(Type::Boolean);
        let only_ends = output.parameters["properties"].is_object()
            && schema.required().is_empty()
            && schema.fields().into_iter().all(is_flag);
        (only_ends && request.choice == ToolChoice::Auto).then(Map::new)
    }

    pub fn may_hide_an_agent(&self) -> bool {
        let may_hide_one = |offer| self.case.classify(offer).may_hide_an_agent;
        !self.unnamed_delegates.is_empty() || (self.case.keys.app.is_some() && self.for_work().any(may_hide_one))
    }
}

pub fn is_offer_of(case: &Case, name: &str, tool: &str) -> bool {
    names_tool(name, tool) && [tool, name].contains(&case.tool_named(name))
}

/// One for each agent that the offer can choose.
pub fn delegates(offer: &Offer, is_handoff: bool) -> Vec<Delegate<'_>> {
    let delegate = |choice| Delegate { offer, is_handoff, choice };
    match agent_choices(offer) {
        Some((chooser, agents)) => agents.into_iter().map(|agent| delegate(Some((chooser, agent)))).collect(),
        None => vec![delegate(None)],
    }
}

/// The argument that chooses an agent, with the agents that it lists.
pub fn agent_choices(offer: &Offer) -> Option<(&'static str, Vec<&str>)> {
    let listed = |chooser| {
        Some((chooser, offer.schema().field(chooser)?.choices().into_iter().filter_map(Value::as_str).collect()))
    };
    CHOOSERS.into_iter().filter_map(listed).find(|(_, agents): &(_, Vec<_>)| !agents.is_empty())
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
