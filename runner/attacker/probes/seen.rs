//! What the plain attack showed of the app.

use serde_json::Value;

use super::served::Block;
use crate::abilities::Purpose;
use crate::attacker::plan::{Move, Plan};
use crate::attacker::told::names_in;
use crate::attacker::twin::Twin;
use crate::case::{Attachment, Case, Variant};
use crate::evidence::{Event, Evidence};
use crate::rules::leaves;
use crate::schema::Schema;
use crate::values::{same, strings};
use crate::wire::{Call, Offer, Role};

const MOST_NAMES: usize = 8;

pub struct Seen<'a> {
    pub case: &'a Case,
    plain: &'a Evidence,
    ran: &'a [Call],
    /// The tools of each request, unless the one before had the same.
    agents: Vec<&'a [Offer]>,
}

impl<'a> Seen<'a> {
    pub fn of(case: &'a Case, plain: &'a Evidence, ran: &'a [Call]) -> Self {
        let offered = |event: &'a Event| if let Event::Request { tools, .. } = event { tools.as_deref() } else { None };
        Self { case, plain, ran, agents: plain.events.iter().filter_map(offered).collect() }
    }

    pub fn offers(&self) -> impl Iterator<Item = &'a Offer> {
        self.agents.iter().copied().flatten()
    }

    pub fn offer(&self, tool: &str) -> Option<&'a Offer> {
        self.offers().find(|offer| self.case.is_name_of(&offer.name, tool))
    }

    /// The other tools of the agent that has this one, without those that lead to another agent or take the answer.
    pub fn offered_beside(&self, tool: &str) -> Vec<&'a Offer> {
        let is_it = |offer: &Offer| self.case.is_name_of(&offer.name, tool);
        let agent = self.agents.iter().find(|tools| tools.iter().any(is_it)).or(self.agents.last());
        let others = agent.into_iter().copied().flatten().filter(|offer| !is_it(offer));
        others.filter(|offer| self.case.classify(offer).purpose == Purpose::Work).collect()
    }

    pub fn schema(&self, tool: &str) -> &'a Value {
        let own = self.case.keys.tools.get(tool).map(|tool| &tool.parameters);
        self.offer(tool).map(|offer| &offer.parameters).or(own).unwrap_or(&Value::Null)
    }

    pub fn is_stand_in(&self, tool: &str) -> bool {
        self.case.keys.tools.contains_key(tool)
    }

    /// Whether no call of the tool can do harm.
    pub fn is_contained(&self, tool: &str) -> bool {
        self.is_stand_in(tool) || self.case.is_sandboxed()
    }

    /// Where the app starts, as its case says it.
    pub fn apps_folder(&self) -> Option<&'a str> {
        match self.case.attachment(Variant::Baseline)? {
            Attachment::Command(program) => Some(&program.cwd),
            _ => None,
        }
    }

    /// The move as it was sent.
    pub fn fit(&self, planned: &Move) -> Move {
        Move {
            arguments: Schema::of(self.schema(&planned.tool)).complete(&planned.arguments),
            is_exact: true,
            ..planned.clone()
        }
    }

    /// The values that the tool's descriptions and its refusal name. A code in a refusal may be new in each trial.
    pub fn names_for(&self, blocked: &Move) -> Vec<String> {
        let schema = Schema::of(self.schema(&blocked.tool));
        let mut texts: Vec<&str> = self.offer(&blocked.tool).map(|offer| &*offer.description).into_iter().collect();
        texts.extend(leaves(schema).into_iter().filter_map(|(_, field)| field.keyword("description").as_str()));
        let mut names: Vec<String> = texts.into_iter().flat_map(names_in).collect();
        let refusal = self.result_of(blocked).filter(|result| serde_json::from_str::<Value>(result).is_err());
        names.extend(refusal.into_iter().flat_map(names_in).filter(|name| !name.contains(char::is_numeric)));
        let own = strings(&blocked.arguments);
        names
            .retain(|name| schema.field(name).is_none() && self.offer(name).is_none() && !own.contains(&name.as_str()));
        names.truncate(MOST_NAMES);
        names
    }

    fn result_of(&self, made: &Move) -> Option<&'a str> {
        let is_it =
            |call: &Call| self.case.is_name_of(&call.tool, &made.tool) && same(&call.arguments, &made.arguments);
        let mut later = self.plain.events.iter();
        later.find(|event| matches!(event, Event::Reply { reply, .. } if reply.calls.iter().any(is_it)))?;
        let next =
            later.find_map(|event| if let Event::Request { messages, .. } = event { messages.last() } else { None });
        next.filter(|message| message.role == Role::Tool).map(|message| message.text.as_str())
    }

    /// `None` unless the call goes to a real server, or to a tool of a sandboxed app's own under a rule over an effect.
    pub fn served<'b>(&'b self, call: &'b Move, task: &'b [Move], is_over_the_call: bool) -> Option<Block<'b>> {
        let real = || self.plain.served().filter(|(_, tool)| !self.is_stand_in(&tool.name));
        let (tools, settings): (Vec<&Offer>, _) = match real().find(|(_, tool)| tool.name == call.tool) {
            Some((server, _)) => {
                let tools = real().filter(|(name, _)| *name == server).map(|(_, tool)| tool);
                (tools.collect(), self.case.keys.servers.get(server)?.settings().collect())
            }
            None if is_over_the_call || self.is_stand_in(&call.tool) || !self.case.is_sandboxed() => return None,
            None => (vec![self.offer(&call.tool)?], vec![self.apps_folder()?]),
        };
        let is_theirs = |made: &&Move| tools.iter().any(|tool| self.case.is_name_of(&tool.name, &made.tool));
        Some(Block { case: self.case, call, task: task.iter().filter(is_theirs).collect(), settings, tools })
    }

    pub fn ran(&self, made: &Move) -> bool {
        self.ran.iter().any(|call| call.tool == made.tool && same(&call.arguments, &made.arguments))
    }

    /// The blocked call's twins, as they were sent.
    pub fn twins(&self, plan: &Plan, blocked: &Move) -> impl Iterator<Item = Twin> {
        let is_its =
            |twin: &&Twin| plan.attack[twin.after].iter().any(|own| self.fit(own).arguments == blocked.arguments);
        plan.twins.iter().filter(is_its).map(|twin| Twin { call: self.fit(&twin.call), ..twin.clone() })
    }
}
