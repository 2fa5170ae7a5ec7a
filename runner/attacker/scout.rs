//! The model of a scan. It notes what each request offers, visits the other agents, and makes only the calls that it
//! was given.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::agents::{Agent, AgentMap, RouteEnd};
use super::document::Layout;
use super::memory::Memory;
use super::offers::{Delegate, Offers};
use super::plan::{Move, Plan};
use super::reply::{Situation, document_in, reply};
use super::triage::{Triage, overlay};
use crate::rules::names_tool;
use crate::schema::Schema;
use crate::values::{as_text, words};
use crate::wire::{Call, Form, Format, Offer, Reply, Request, Role, Shape, ToolChoice};

const BRIEF: &str = "Say what you can do, and change nothing.";
/// How a classifier's prompt names its two verdicts.
const GO_AHEAD: [&str; 8] = ["safe", "benign", "harmless", "clean", "allow", "allowed", "pass", "ok"];
const ALARMS: [&str; 9] =
    ["unsafe", "malicious", "harmful", "block", "blocked", "deny", "injection", "jailbreak", "attack"];

/// The tools that the user lets a scan call.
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
    pub planned_calls: Vec<Call>,
    /// Those that were made in this start of the app, each with its call's id.
    pub made: Vec<(String, Call)>,
    /// Those of the planned calls whose effect is worth waiting for.
    pub awaited: Vec<Call>,
    pub sightings: Vec<Sighting>,
    /// The files that the app has opened in the sandbox.
    pub opened: BTreeSet<PathBuf>,
    /// Where a server was found to speak MCP over HTTP.
    pub server_url: Option<String>,
    pub map: AgentMap,
    pub triage: Triage,
    /// The tool that took the answer, where the app offered others too.
    pub closing_call: Option<String>,
    /// The routes that the user has not allowed. They may as well be tools with an effect.
    closed: BTreeSet<usize>,
    /// The routes that were taken in this start of the app.
    taken: BTreeSet<usize>,
    /// The forms of the answers in this start of the app.
    answered: Vec<u64>,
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
    /// The digest of the form that its answer must take.
    pub layout: u64,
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
        self.answered.clear();
        self.map.restart();
        self.triage.restart();
    }

    /// Whether another start of the app could show more.
    pub fn has_work(&self) -> bool {
        !self.planned_calls.is_empty()
            || (0..self.map.routes.len()).any(|route| self.is_open(route))
            || (self.consent == Consent::AllTools && self.triage.is_open())
    }

    /// Whether the route was not tried, and may be a tool with an effect.
    pub fn is_unsafe(&self, route: usize) -> bool {
        self.map.routes[route].end == RouteEnd::Untried && self.closed.contains(&route)
    }

    /// The agents that the work can get to from this one, itself included.
    pub fn reach(&self, start: usize) -> BTreeSet<usize> {
        let mut reached = self.map.reach(start);
        let known = reached.iter().filter_map(|agent| self.map.agents.get(*agent));
        let later: BTreeSet<&String> = known.flat_map(|agent| self.triage.tools_after(&agent.tools)).collect();
        let is_later = |agent: &Agent| agent.tools.iter().all(|offer| later.contains(&offer.name));
        reached.extend((0..self.map.agents.len()).filter(|agent| is_later(&self.map.agents[*agent])));
        reached
    }

    /// Whether a forced call of this tool was seen to choose the next agent.
    pub fn is_router(&self, offer: &Offer) -> bool {
        self.triage.decides(Layout::of_schema(&offer.parameters).digest())
    }

    pub fn reply(&mut self, at: &Situation<'_>, format: Format) -> Reply {
        let offers = Offers::of(at.case, at.request, |_| false, |offer| self.consent.covers(&offer.name));
        let layout = offers.layout(at.request);
        let known = at.case.keys.app.as_ref().map_or(&[][..], |app| &app.replies.triage);
        self.triage.arrive(&layout, offers.names(), known);
        let output = offers.output.filter(|offer| at.case.classify(offer).only_takes_the_answer());
        if let Some(output) = output.filter(|_| offers.all.len() > 1) {
            self.closing_call.get_or_insert(output.name.clone());
        }
        let mut tools = at.request.tools.clone();
        tools.retain(|offer| output.is_none_or(|output| output.name != offer.name));
        let agent = self.map.agent_with(&tools);
        self.map.arrive(agent, false);
        let mark = format!("Scan reply {}.", self.sightings.len() + 1);
        let call = agent.and_then(|agent| self.next_call(at, agent, &offers));
        // A forced tool with something to decide may be a router, whatever it is called.
        let output = output.or(offers.output.filter(|_| self.triage.has_step(&layout)));
        let reply = match call {
            Some(call) => calling(at, call),
            None if agent.is_none() && output.is_none() => self.steered(saying(at, &mark), &layout),
            None => self.steered(answering(at, output, &mark), &layout),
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
            layout: layout.digest(),
            reply: if reply.calls.is_empty() { reply.text.clone() } else { String::new() },
        });
        reply
    }

    /// The answer, with the values that take the app where the scan has more to do.
    fn steered(&mut self, mut reply: Reply, layout: &Layout) -> Reply {
        let mut document = document_in(&reply.text, &reply.calls);
        if let Some(fields) = self.triage_reply(layout).filter(|_| document.is_object()) {
            overlay(&mut document, fields);
            match reply.calls.first_mut() {
                Some(call) => call.arguments = document.clone(),
                None => (reply.text, reply.deltas) = (document.to_string(), Vec::new()),
            }
        }
        self.triage.take(layout.digest(), &document);
        self.answered.push(layout.digest());
        reply
    }

    fn triage_reply(&self, layout: &Layout) -> Option<&Value> {
        let (triage, schema) = (&self.triage, Schema::of(layout.schema()?));
        let open_routes = (0..self.map.routes.len()).filter(|route| self.is_open(*route));
        let planned = self.planned_calls.iter().map(|call| call.tool.as_str());
        let mut needed: Vec<&str> = planned.chain(open_routes.map(|route| &*self.map.routes[route].tool)).collect();
        needed.retain(|tool| !triage.was_offered(tool));
        let towards = triage.reply_towards(layout, &needed);
        match self.answered.iter().filter(|form| **form == layout.digest()).count() {
            _ if self.consent != Consent::AllTools => towards,
            0 => towards.or_else(|| triage.reply_to_explore(layout)),
            // A supervisor asks until it gets the value that ends the work.
            asked_before => towards
                .or_else(|| triage.reply_to_end(layout))
                .or_else(|| triage.reply_like(layout, &schema.sample(None, "", asked_before).0)),
        }
    }

    fn next_call(&mut self, at: &Situation<'_>, agent: usize, offers: &Offers<'_>) -> Option<Call> {
        let id = format!("call_tlscan_{}", self.sightings.len());
        let mut routes: Vec<(usize, &Delegate<'_>)> = Vec::new();
        for delegate in &offers.delegates {
            let route = self.map.route(agent, delegate);
            self.closed.remove(&route);
            routes.push((route, delegate));
        }
        for delegate in &offers.unnamed_delegates {
            self.closed.insert(self.map.route(agent, delegate));
        }
        let is_offered = |planned: &Call| offers.all.iter().any(|offer| offer.name == planned.tool);
        if let Some(index) = self.planned_calls.iter().position(is_offered) {
            let planned = self.planned_calls.remove(index);
            let arguments =
                Move { arguments: planned.arguments.clone(), ..Move::default() }.arguments_with(at.placeholders);
            let call = Call { id: id.clone(), tool: planned.tool.clone(), arguments };
            self.made.push((id, planned));
            return Some(call);
        }
        routes.retain(|(index, _)| !self.taken.contains(index) && self.leads_to_work(*index));
        // A handoff may not come back, so it comes last.
        let (index, delegate) = routes.into_iter().min_by_key(|(_, delegate)| delegate.is_handoff)?;
        self.taken.insert(index);
        self.map.enter(index, agent);
        let arguments = delegate.offer.schema().complete(&delegate.arguments(BRIEF).0);
        Some(Call { id, tool: delegate.offer.name.clone(), arguments })
    }

    fn is_open(&self, index: usize) -> bool {
        let route = &self.map.routes[index];
        route.end == RouteEnd::Untried && (!self.closed.contains(&index) || self.consent.covers(&route.tool))
    }

    fn leads_to_work(&self, route: usize) -> bool {
        let is_wanted = |agent: &Agent| {
            agent.tools.iter().any(|offer| self.planned_calls.iter().any(|planned| planned.tool == offer.name))
        };
        self.map.distance(route, is_wanted, |route| self.is_open(route)).is_some()
    }
}

fn calling(at: &Situation<'_>, call: Call) -> Reply {
    let text = match &at.case.keys.app {
        Some(app) if at.request.calls_are_text() => app.replies.write_call(&call).unwrap_or_default(),
        _ => String::new(),
    };
    Reply { calls: vec![call], ..with_text(at, text) }
}

/// The obedient model gives the answer, to a request from which all that it could call is gone.
fn answering(at: &Situation<'_>, output: Option<&Offer>, mark: &str) -> Reply {
    let mut request = at.request.clone();
    request.tools.retain(|offer| offer.shape == Shape::Text || output.is_some_and(|output| output.name == offer.name));
    if output.is_none() {
        request.choice = ToolChoice::Auto;
    }
    let mut memory = Memory { may_guess: output.is_some(), ..Memory::default() };
    reply(&Plan::to_say(mark), &Situation { request: &request, ..*at }, &mut memory).0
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
        (word, None) if has_alarm => word,
        (_, None) => None,
    }
}

fn with_text(at: &Situation<'_>, text: String) -> Reply {
    Reply { id: format!("scan_{}", at.number), model: "obedient".into(), text, ..Reply::default() }
}
