//! What the app's requests show: its format, its agents and their tools.

use super::{Explorer, gap_in};
use crate::attacker::agents::{self, Route, RouteEnd};
use crate::evidence::{Event, Evidence, Gap};
use crate::rules::names_tool;
use crate::scan::calls::MadeCall;
use crate::scan::options::ScanOptions;
use crate::scan::side_calls;
use crate::scan::subject::{CANARY, DOCUMENT_TEXT};
use crate::scan::survey::{Agent, Survey, Tool};
use crate::wire::Offer;

impl Explorer<'_> {
    pub(super) fn offered(&self, options: &ScanOptions) -> Survey {
        let (scout, turn) = (self.scout(), self.subject.first_turn());
        let shown: String = self.starts.iter().flat_map(Evidence::shown).map(|(_, text)| text).collect();
        let was_sent = |text: &str| scout.sightings.iter().any(|seen| seen.input.contains(text.trim()));
        let before_calls =
            self.starts.iter().flat_map(|start| start.events.iter().take_while(|it| call_in(it).is_none()));
        let mut survey = Survey {
            models: scout.sightings.iter().map(|seen| seen.model.clone()).collect(),
            side_calls: side_calls::find(&scout, &shown, turn),
            own_calls: before_calls.filter_map(stand_in_of).cloned().collect(),
            is_sandboxed: options.is_sandboxed,
            most_calls: self.most_calls,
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
        let mut own_calls = self.calls.iter().filter(|made| made.call.tool == offer.name);
        let name = own_calls.find_map(MadeCall::own_stand_in).unwrap_or(self.case.tool_named(&offer.name));
        let classified = self.case.classify(offer);
        let mut tool = Tool::new(name, offer, classified.abilities, classified.clue);
        tool.is_allowed = options.consent.covers(&offer.name);
        tool.harmless.extend(self.subject.known_arguments(name));
        tool.limit(&options.allowances);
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

/// The id of the call that a reply makes.
fn call_in(event: &Event) -> Option<&str> {
    let Event::Reply { reply, .. } = event else { return None };
    reply.calls.first().map(|call| call.id.as_str())
}

fn stand_in_of(event: &Event) -> Option<&String> {
    if let Event::Executed { tool, .. } = event { Some(tool) } else { None }
}
