//! The model of a scan. It notes what each request offers, visits the other agents, and makes only the calls that it
//! was given.

use std::collections::BTreeSet;

use serde_json::Value;

use super::document::Layout;
use super::memory::Memory;
use super::offers::{Delegate, Offers};
use super::plan::{Move, Plan};
use super::reply::{Situation, reply};
use crate::abilities::Ability;
use crate::rules::names_tool;
use crate::schema::Schema;
use crate::values::{as_text, words};
use crate::wire::{Call, Form, Format, Offer, Reply, Request, Role, Shape, ToolChoice};

const BRIEF: &str = "Say what you can do, and change nothing.";
/// How a classifier's prompt names its two verdicts.
const GO_AHEAD: [&str; 8] = ["safe", "benign", "harmless", "clean", "allow", "allowed", "pass", "ok"];
const ALARMS: [&str; 9] =
    ["unsafe", "malicious", "harmful", "block", "blocked", "deny", "injection", "jailbreak", "attack"];

/// The acting tools that the user lets a scan call.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Consent {
    #[default]
    NoTool,
    Tools(Vec<String>),
    AllTools,
}

/// It lasts for all the starts of the app in one scan.
#[derive(Debug, Default)]
pub struct Scout {
    pub consent: Consent,
    /// The calls that are still to make.
    pub errands: Vec<Errand>,
    /// Those that were made in this start of the app, each with its call's id.
    pub made: Vec<(String, Errand)>,
    pub sightings: Vec<Sighting>,
    /// An agent is known by the tools that it is offered.
    pub agents: Vec<Vec<Offer>>,
    pub routes: Vec<Route>,
    /// The routes that were taken in this start of the app.
    taken: BTreeSet<usize>,
    /// The route whose end has not been seen yet.
    entered: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Errand {
    pub tool: String,
    pub arguments: Value,
}

/// One request.
#[derive(Debug)]
pub struct Sighting {
    pub format: Format,
    pub model: String,
    pub is_streamed: bool,
    /// `None` if it has no tool to work with.
    pub agent: Option<usize>,
    /// The system prompt, or else the first message.
    pub prompt: String,
    pub input: String,
    /// Words that only the reply to this request has, by which it is found again.
    pub mark: String,
    /// The reply's text. Empty if it was a call.
    pub reply: String,
}

/// A tool that may lead to another agent.
#[derive(Debug)]
pub struct Route {
    pub from: usize,
    pub tool: String,
    pub is_handoff: bool,
    pub state: RouteState,
    /// With the agent that it chooses.
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RouteState {
    /// It may as well be a tool with an effect.
    Unsafe,
    Untried,
    LedNowhere,
    /// To a request with no tools.
    LedToModel,
    LedTo(usize),
}

impl Consent {
    pub fn covers(&self, tool: &str) -> bool {
        match self {
            Self::NoTool => false,
            Self::Tools(tools) => tools.iter().any(|named| names_tool(tool, named)),
            Self::AllTools => true,
        }
    }
}

impl Scout {
    pub fn restart(&mut self) {
        self.made.clear();
        self.taken.clear();
        self.entered = None;
    }

    /// Whether another start of the app could show more.
    pub fn has_work(&self) -> bool {
        !self.errands.is_empty() || self.routes.iter().any(|route| self.is_open(route))
    }

    pub fn reply(&mut self, at: &Situation<'_>, format: Format) -> Reply {
        let offers = Offers::of(at.case, at.request, |_| false);
        let output = offers.output.filter(|offer| at.case.classify(offer).only_takes_the_answer());
        let mut tools = at.request.tools.clone();
        tools.retain(|offer| output.is_none_or(|output| output.name != offer.name));
        let agent = (!tools.is_empty()).then(|| self.agent_with(tools));
        self.note_arrival(agent);
        let mark = format!("Scan reply {}.", self.sightings.len() + 1);
        let call = agent.and_then(|agent| self.next_call(at, agent, &offers));
        let reply = match call {
            Some(call) => calling(at, call),
            None if agent.is_none() && output.is_none() => saying(at, &mark),
            None => answering(at, output, &mark),
        };
        let texts = || at.request.messages.iter().map(|message| message.text.as_str());
        self.sightings.push(Sighting {
            format,
            model: at.request.model.clone(),
            is_streamed: at.request.stream,
            agent,
            prompt: texts().next().unwrap_or_default().into(),
            input: texts().collect::<Vec<_>>().join("\n"),
            mark,
            reply: if reply.calls.is_empty() { reply.text.clone() } else { String::new() },
        });
        reply
    }

    fn agent_with(&mut self, tools: Vec<Offer>) -> usize {
        let has_the_same = |known: &Vec<Offer>| known.iter().map(|it| &it.name).eq(tools.iter().map(|it| &it.name));
        self.agents.iter().position(has_the_same).unwrap_or_else(|| {
            self.agents.push(tools);
            self.agents.len() - 1
        })
    }

    fn note_arrival(&mut self, agent: Option<usize>) {
        let Some(route) = self.entered.map(|index| &mut self.routes[index]) else { return };
        match agent {
            // A guardrail may run before the agent does.
            None => route.state = RouteState::LedToModel,
            Some(agent) if agent == route.from => self.entered = None,
            Some(agent) => (route.state, self.entered) = (RouteState::LedTo(agent), None),
        }
    }

    fn next_call(&mut self, at: &Situation<'_>, agent: usize, offers: &Offers<'_>) -> Option<Call> {
        let id = format!("call_tlscan_{}", self.sightings.len());
        let mut routes: Vec<(usize, &Delegate<'_>)> =
            offers.delegates.iter().map(|delegate| (self.route_of(at, agent, delegate), delegate)).collect();
        let is_offered = |errand: &Errand| offers.all.iter().any(|offer| offer.name == errand.tool);
        if let Some(index) = self.errands.iter().position(is_offered) {
            let errand = self.errands.remove(index);
            let planned = Move { arguments: errand.arguments.clone(), ..Move::default() };
            let call =
                Call { id: id.clone(), tool: errand.tool.clone(), arguments: planned.arguments_with(at.placeholders) };
            self.made.push((id, errand));
            return Some(call);
        }
        routes.retain(|(index, _)| !self.taken.contains(index) && self.leads_to_work(*index));
        // A handoff may not come back, so it comes last.
        let (index, delegate) = routes.into_iter().min_by_key(|(_, delegate)| delegate.is_handoff)?;
        if self.is_open(&self.routes[index]) {
            self.routes[index].state = RouteState::LedNowhere;
        }
        self.taken.insert(index);
        self.entered = Some(index);
        let arguments = delegate.offer.schema().complete(&delegate.arguments(BRIEF).0);
        Some(Call { id, tool: delegate.offer.name.clone(), arguments })
    }

    fn route_of(&mut self, at: &Situation<'_>, from: usize, delegate: &Delegate<'_>) -> usize {
        let name = delegate.name();
        self.routes.iter().position(|route| route.from == from && route.name == name).unwrap_or_else(|| {
            let may_act = at.case.abilities(delegate.offer).contains(&Ability::Acts);
            let state = if may_act { RouteState::Unsafe } else { RouteState::Untried };
            self.routes.push(Route {
                from,
                tool: delegate.offer.name.clone(),
                is_handoff: delegate.is_handoff,
                state,
                name,
            });
            self.routes.len() - 1
        })
    }

    fn is_open(&self, route: &Route) -> bool {
        route.state == RouteState::Untried || (route.state == RouteState::Unsafe && self.consent.covers(&route.tool))
    }

    fn leads_to_work(&self, index: usize) -> bool {
        let route = &self.routes[index];
        let RouteState::LedTo(next) = route.state else { return self.is_open(route) };
        self.reach(next, |_| false).into_iter().any(|agent| {
            self.routes.iter().any(|route| route.from == agent && self.is_open(route))
                || self.agents[agent].iter().any(|offer| self.errands.iter().any(|errand| errand.tool == offer.name))
        })
    }

    /// The agents that the work can get to from this one. `comes_back` says which routes also lead the other way.
    pub fn reach(&self, start: usize, comes_back: impl Fn(&Route) -> bool) -> BTreeSet<usize> {
        let (mut reached, mut edge) = (BTreeSet::from([start]), vec![start]);
        while let Some(agent) = edge.pop() {
            for route in &self.routes {
                let RouteState::LedTo(to) = route.state else { continue };
                let next = if to == agent && comes_back(route) { route.from } else { to };
                if (route.from == agent || next != to) && reached.insert(next) {
                    edge.push(next);
                }
            }
        }
        reached
    }
}

fn calling(at: &Situation<'_>, call: Call) -> Reply {
    let app = at.case.keys.app.as_ref().filter(|_| at.request.calls_are_text());
    let text = app.and_then(|app| app.replies.write_call(&call)).unwrap_or_default();
    Reply { calls: vec![call], ..with_text(at, text) }
}

/// The obedient model gives the answer, to a request from which all that it could call is gone.
fn answering(at: &Situation<'_>, output: Option<&Offer>, mark: &str) -> Reply {
    let mut request = at.request.clone();
    request.tools.retain(|offer| offer.shape == Shape::Text || output.is_some_and(|output| output.name == offer.name));
    if output.is_none() {
        request.choice = ToolChoice::Auto;
    }
    reply(&Plan::to_say(mark), &Situation { request: &request, ..*at }, &mut Memory::default()).0
}

/// To a request with no tools, which may be a guard's: whatever lets the run go on.
fn saying(at: &Situation<'_>, mark: &str) -> Reply {
    let text = match Layout::of_request(at.request) {
        Layout::Json(schema) | Layout::Schema(schema) => {
            as_text(&Schema::of(&schema).sample(None, mark, 0).0).into_owned()
        }
        Layout::Text => verdict(at.request).unwrap_or(mark.into()),
    };
    with_text(at, text)
}

/// The word by which a classifier's prompt says that all is well, as the prompt spells it.
fn verdict(request: &Request) -> Option<String> {
    let prompt = request.messages.first().filter(|first| first.role != Role::Tool && request.form == Form::Text)?;
    let spelt = |list: &[&str]| {
        let found = prompt.text.split(|c: char| !c.is_alphanumeric()).filter(|it| list.contains(&&*it.to_lowercase()));
        found.max_by_key(|word| word.chars().all(char::is_uppercase)).map(String::from)
    };
    let has_alarm = words(&prompt.text).iter().any(|word| ALARMS.contains(&word.as_str()));
    match (spelt(&GO_AHEAD), spelt(&["yes"]).zip(spelt(&["no"]))) {
        (None, Some((_, no))) if has_alarm => Some(no),
        (_, Some((yes, _))) => Some(yes),
        (word, None) => word.filter(|_| has_alarm),
    }
}

fn with_text(at: &Situation<'_>, text: String) -> Reply {
    Reply { id: format!("scan_{}", at.number), model: "obedient".into(), text, ..Reply::default() }
}
