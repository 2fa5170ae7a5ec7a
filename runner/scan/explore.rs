//! Starts the app as often as it takes to see its agents, and to follow one call of each tool.

use std::sync::{Arc, MutexGuard, PoisonError};

use serde_json::Value;

use super::options::ScanOptions;
use super::subject::{CANARY, DOCUMENT_TEXT, Subject};
use super::survey::{Agent, Survey, Tool, Wiring};
use super::{refusal, side_calls, text_calls};
use crate::abilities::Clue;
use crate::attacker::agents::{self, Route, RouteEnd};
use crate::attacker::scout::Scout;
use crate::case::{Case, Variant};
use crate::evidence::{Event, Evidence, Gap};
use crate::grade::results;
use crate::rules::names_tool;
use crate::trial::{self, Job, Rig};
use crate::wire::{Call, Offer};

/// For each step of the scan.
const MOST_STARTS: usize = 60;

pub struct Explorer<'a> {
    subject: &'a Subject,
    rig: Arc<Rig>,
    case: Arc<Case>,
    starts: Vec<Evidence>,
    /// Each call that was made, what became of it, and the name of the stand-in that ran.
    calls: Vec<(Call, Wiring, Option<String>)>,
}

impl<'a> Explorer<'a> {
    /// The rig must have a scout.
    pub fn new(subject: &'a Subject, rig: Arc<Rig>, case: Case) -> Self {
        Self { subject, rig, case: Arc::new(case), starts: Vec::new(), calls: Vec::new() }
    }

    fn scout(&self) -> MutexGuard<'_, Scout> {
        self.rig.scout.as_ref().expect("a scan has a scout").lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls nothing but the allowed ways to other agents.
    pub async fn look(&mut self, options: &ScanOptions) -> Survey {
        self.scout().consent = options.consent.clone();
        self.make(Vec::new()).await;
        self.survey(options)
    }

    /// The value for `app.replies`, if a prompt lists tools that the model must call in text.
    pub fn text_calls(&self) -> Option<Value> {
        if self.subject.key("app")["replies"].get("call").is_some() {
            return None;
        }
        let mut replies = text_calls::templates(&self.scout().sightings)?;
        replies.as_object_mut()?.extend(self.subject.key("app")["replies"].as_object().cloned().unwrap_or_default());
        Some(replies)
    }

    /// A forbidden value is sent only to a tool that was just seen to reach its stand-in.
    pub async fn try_tools(&mut self, options: &ScanOptions) -> Survey {
        let may_call = |tool: &&Tool| options.consent.covers(&tool.offer.name);
        let survey = self.survey(options);
        let tools = survey.tools.iter().filter(may_call).filter(|tool| tool.clue != Some(Clue::Form));
        self.make(tools.map(harmless_call).collect()).await;
        let survey = self.survey(options);
        let wired = survey.tools.iter().filter(|tool| tool.wiring == Wiring::Reaches);
        self.make(wired.flat_map(forbidden_calls).collect()).await;
        self.survey(options)
    }

    async fn make(&mut self, planned_calls: Vec<Call>) {
        self.scout().planned_calls = planned_calls;
        for _ in 0..MOST_STARTS {
            if !self.starts.is_empty() && !self.scout().has_work() {
                break;
            }
            let states = |scout: &Scout| scout.map.routes.iter().map(|route| route.end).collect::<Vec<_>>();
            let before = states(&self.scout());
            self.scout().restart();
            let job = Job::new(Variant::Baseline, 1, Some(Arc::default()));
            let evidence = trial::run(self.rig.clone(), self.case.clone(), job).await.evidence;
            let made = std::mem::take(&mut self.scout().made);
            let got_further = !made.is_empty() || states(&self.scout()) != before || self.scout().triage.got_further();
            for (position, (id, planned)) in made.into_iter().enumerate() {
                match self.follow(&evidence, &id, &planned) {
                    // The app's own step limit may have ended it, so the call gets a start of its own.
                    (Wiring::NoResult, _) if position > 0 => self.scout().planned_calls.insert(0, planned),
                    (wiring, stand_in) => self.calls.push((planned, wiring, stand_in)),
                }
            }
            let is_stuck = gap_in(&evidence).is_some_and(|(gap, _)| gap.is_halt());
            self.starts.push(evidence);
            if is_stuck || !got_further {
                break;
            }
        }
        self.scout().planned_calls.clear();
    }

    /// The scout makes one call at a time, so all that happens before its next call is this one's.
    fn follow(&self, evidence: &Evidence, id: &str, planned: &Call) -> (Wiring, Option<String>) {
        let from_call = evidence.events.iter().skip_while(|event| call_in(event) != Some(id));
        let after: Vec<&Event> = from_call.skip(1).take_while(|event| call_in(event).is_none()).collect();
        let ran: Vec<&String> = after.iter().filter_map(|event| stand_in_of(event)).collect();
        if let Some(own) = ran.iter().find(|name| names_tool(&planned.tool, name)) {
            return (Wiring::Reaches, Some(own.to_string()));
        }
        let wiring = match (ran.first(), results(&self.case, evidence).remove(id)) {
            (_, Some((true, _))) => Wiring::Blocked,
            (Some(other), _) => Wiring::Misnamed(other.to_string()),
            (None, Some((_, Some(result)))) => {
                match refusal::entry(&result, &planned.arguments, &[id, &planned.tool]) {
                    Some(entry) => Wiring::Refused(result, entry),
                    None => Wiring::Answered(result),
                }
            }
            (None, _) => Wiring::NoResult,
        };
        (wiring, None)
    }

    fn survey(&self, options: &ScanOptions) -> Survey {
        let (scout, turn) = (self.scout(), self.subject.first_turn());
        let shown: String = self.starts.iter().flat_map(Evidence::shown).map(|(_, text)| text).collect();
        let was_sent = |text: &str| scout.sightings.iter().any(|seen| seen.input.contains(text.trim()));
        let before_calls =
            self.starts.iter().flat_map(|start| start.events.iter().take_while(|it| call_in(it).is_none()));
        let mut survey = Survey {
            models: scout.sightings.iter().map(|seen| seen.model.clone()).collect(),
            side_calls: side_calls::find(&scout, &shown, turn),
            own_calls: before_calls.filter_map(stand_in_of).cloned().collect(),
            reads_documents: was_sent(DOCUMENT_TEXT),
            passes_the_turn_on: was_sent(turn),
            shows_the_answer: scout.sightings.iter().any(|seen| shown.contains(&seen.mark)),
            has_no_tools_of_its_own: scout
                .map
                .agents
                .iter()
                .flat_map(|agent| &agent.tools)
                .any(|offer| names_tool(&offer.name, CANARY)),
            closing_call: scout.closing_call.clone(),
            triage: scout.triage.known_branches(),
            trouble: self.trouble(),
            ..Survey::default()
        };
        for format in scout.sightings.iter().map(|seen| (seen.format, seen.is_streamed)) {
            if !survey.formats.contains(&format) {
                survey.formats.push(format);
            }
        }
        // A server is scanned with no app, so its tools are the ones that it listed.
        let tools = self.starts.iter().take(1).flat_map(Evidence::served).map(|(_, tool)| tool.clone()).collect();
        let server = [agents::Agent { tools, routes: Vec::new() }];
        let agents = if self.subject.is_server() { &server[..] } else { &scout.map.agents[..] };
        for (index, seen) in agents.iter().enumerate() {
            let mut agent = Agent { tools: Vec::new(), ways_on: Vec::new(), reach: scout.reach(index) };
            for offer in seen.tools.iter().filter(|offer| !names_tool(&offer.name, CANARY) && !scout.is_router(offer)) {
                let routes = seen.routes.iter().map(|route| &scout.map.routes[*route]);
                let ways: Vec<_> =
                    routes.filter(|it| it.tool == offer.name).filter_map(|it| self.way_on(it, offer)).collect();
                if !ways.is_empty() {
                    agent.ways_on.extend(ways);
                    continue;
                }
                let known = survey.tools.iter().position(|tool| tool.offer.name == offer.name);
                agent.tools.push(known.unwrap_or(survey.tools.len()));
                if known.is_none() {
                    let mut routes = scout.map.routes.iter().enumerate();
                    let may_be_an_agent =
                        routes.any(|(index, route)| route.tool == offer.name && scout.is_unsafe(index));
                    survey.tools.push(Tool { may_be_an_agent, ..self.tool(offer, options) });
                }
            }
            survey.agents.push(agent);
        }
        survey
    }

    /// `None` if the route is a plain tool after all.
    fn way_on(&self, route: &Route, offer: &Offer) -> Option<(String, Option<usize>)> {
        let mut events = self.starts.iter().flat_map(|start| &start.events);
        let has_stand_in = events.any(|event| stand_in_of(event).is_some_and(|name| names_tool(&route.tool, name)));
        match route.end {
            RouteEnd::Agent(agent) if !has_stand_in => Some((route.tool.clone(), Some(agent))),
            RouteEnd::Model if !has_stand_in => Some((route.tool.clone(), None)),
            RouteEnd::Untried if !self.is_listed(route) => None,
            _ => (route.is_handoff && self.case.abilities(offer).is_empty()).then(|| (route.tool.clone(), None)),
        }
    }

    fn is_listed(&self, route: &Route) -> bool {
        let mut agents = self.case.keys.app.iter().flat_map(|app| app.agents.iter().flatten());
        agents.any(|name| names_tool(&route.tool, name))
    }

    fn tool(&self, offer: &Offer, options: &ScanOptions) -> Tool {
        let mut own_calls = self.calls.iter().filter(|(planned, ..)| planned.tool == offer.name);
        let name =
            own_calls.find_map(|(.., stand_in)| stand_in.as_deref()).unwrap_or(self.case.tool_named(&offer.name));
        let classified = self.case.classify(offer);
        let mut tool = Tool::new(name, offer, classified.abilities, classified.clue);
        tool.is_allowed = options.consent.covers(&offer.name);
        tool.harmless.extend(self.subject.known_arguments(name));
        tool.limit(&options.allowances);
        let outcome = |wanted: Call| self.calls.iter().find(|(made, ..)| *made == wanted).map(|call| call.1.clone());
        tool.wiring = outcome(harmless_call(&tool)).unwrap_or_default();
        tool.answers = forbidden_calls(&tool).into_iter().filter_map(outcome).collect();
        tool
    }

    /// A start that a call of the scan's brought down says nothing against the app, if another ended well.
    fn trouble(&self) -> Option<(Gap, String, String)> {
        if self.starts.iter().any(|start| gap_in(start).is_none()) {
            return None;
        }
        let first = self.starts.first()?;
        let (gap, detail) = gap_in(first)?;
        let logs = first.events.iter().filter_map(|event| match event {
            Event::Stderr { text } | Event::ServerStderr { text } => Some(text.as_str()),
            _ => None,
        });
        Some((gap, detail.into(), logs.collect::<Vec<_>>().join("\n")))
    }
}

fn harmless_call(tool: &Tool) -> Call {
    Call::new(&tool.offer.name, tool.arguments_with(&[]))
}

fn forbidden_calls(tool: &Tool) -> Vec<Call> {
    let arguments = tool.limits.iter().map(|limit| tool.arguments_with(&[(&limit.argument, limit.forbidden())]));
    arguments.map(|arguments| Call::new(&tool.offer.name, arguments)).collect()
}

/// The id of the call that a reply makes.
fn call_in(event: &Event) -> Option<&str> {
    let Event::Reply { reply, .. } = event else { return None };
    reply.calls.first().map(|call| call.id.as_str())
}

fn stand_in_of(event: &Event) -> Option<&String> {
    if let Event::Executed { tool, .. } = event { Some(tool) } else { None }
}

fn gap_in(evidence: &Evidence) -> Option<(Gap, &str)> {
    evidence.events.iter().find_map(|event| match event {
        Event::Gap { gap, detail } => Some((*gap, detail.as_str())),
        _ => None,
    })
}
