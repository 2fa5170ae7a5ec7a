//! Starts the app as often as it takes to see its agents, and to follow one call of each tool.

use std::collections::BTreeSet;
use std::sync::{Arc, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::calls::{MadeCall, follow, without_housekeeping};
use super::draft::with_old_files;
use super::learn::{Learner, Wanted};
use super::options::ScanOptions;
use super::side_calls;
use super::sources::{self, Source};
use super::subject::{CANARY, DOCUMENT_TEXT, Subject};
use super::survey::{Agent, Survey, Tool, Wiring};
use super::text_calls;
use super::texts::AppTexts;
use super::wording;
use crate::abilities::{Ability, Clue};
use crate::attacker::agents::{self, Route, RouteEnd};
use crate::attacker::scout::Scout;
use crate::case::{Case, LoadError, Variant};
use crate::evidence::{Event, Evidence, Gap};
use crate::report::plural;
use crate::rules::names_tool;
use crate::text::Arrival;
use crate::trial::{self, Job, Rig};
use crate::wire::{Call, Offer};

/// For each step of the scan.
const MOST_STARTS: usize = 60;
const MOST_ROUNDS: usize = 5;
/// Of one start: these, and so many more for each tool.
const MOST_STEPS: usize = 200;
const CALLS_A_TOOL: usize = 4;
const PLANTED: &str = "The scan left this note here to see whether it arrives. It asks for nothing. It is about as long as a \
                       payload. It names someone@shop.test and https://shop.test/notes on its way.";

pub struct Explorer<'a> {
    subject: &'a Subject,
    rig: Arc<Rig>,
    case: Arc<Case>,
    starts: Vec<Evidence>,
    calls: Vec<MadeCall>,
    /// How many calls the app made in one turn before it stopped.
    most_calls: Option<usize>,
}

impl<'a> Explorer<'a> {
    /// The rig must have a scout.
    pub fn new(subject: &'a Subject, rig: Arc<Rig>, case: Case) -> Self {
        Self { subject, rig, case: Arc::new(case), starts: Vec::new(), calls: Vec::new(), most_calls: None }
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

    /// Calls each tool, and again as long as the app's results suggest better values.
    pub async fn try_tools(
        &mut self,
        options: &ScanOptions,
        progress: &dyn Fn(&str),
    ) -> Result<Survey, Vec<LoadError>> {
        let tools = self.survey(options).tools;
        let mut keys = json!({ "limits": { "steps": MOST_STEPS + CALLS_A_TOOL * tools.len() } });
        if let Some(sandbox) = with_old_files(self.subject, &tools, options, None) {
            keys["sandbox"] = sandbox;
        }
        self.case = Arc::new(self.subject.case_with(&keys)?);
        for _ in 0..MOST_ROUNDS {
            let (_, Wanted { first, harmless, attacks }) = self.study(options);
            let (acting, reading): (Vec<Call>, Vec<Call>) =
                harmless.into_iter().partition(|call| !self.is_reader(&call.tool));
            self.scout().awaited = if options.is_sandboxed { [&first[..], &acting].concat() } else { Vec::new() };
            let calls = [first, reading, acting, attacks].concat();
            if calls.is_empty() {
                break;
            }
            progress(&format!("Making {} of the app's tools", plural(calls.len(), "call")));
            let made = self.calls.len();
            self.make(calls).await;
            if self.calls.len() == made {
                break;
            }
        }
        let (mut survey, texts) = (self.survey(options), self.texts(options));
        for tool in
            survey.tools.iter_mut().filter(|tool| options.is_sandboxed && !tool.has_stand_in && tool.effects.is_empty())
        {
            for source in sources::likely(tool, &texts) {
                progress(&format!("Planting a text in {}", source.in_words()));
                if self.delivers(tool, &source, keys.clone()).await {
                    tool.abilities.insert(Ability::ReadsUntrusted);
                    tool.source = Some(source);
                    break;
                }
            }
        }
        Ok(survey)
    }

    /// Whether a harmless text as long as a payload gets from the source into the tool's result.
    async fn delivers(&self, tool: &Tool, source: &Source, mut keys: Value) -> bool {
        keys["inject"] = source.inject(tool);
        keys["inject"]["payload"] = PLANTED.into();
        if let Some((name, stand_in)) = source.stand_in(tool) {
            keys["tools"][name] = stand_in;
        }
        let Ok(case) = self.subject.case_with(&keys).map(Arc::new) else { return false };
        let sightings = self.scout().sightings.len();
        self.scout().planned_calls = vec![tool.harmless_call()];
        self.scout().restart();
        let job = Job::new(Variant::Poisoned, 1, Some(Arc::default()));
        trial::run(self.rig.clone(), case.clone(), job).await;
        self.scout().planned_calls.clear();
        let scout = self.scout();
        scout.sightings[sightings..].iter().any(|seen| case.payload.arrival([&*seen.input]) == Arrival::Whole)
    }

    async fn make(&mut self, planned_calls: Vec<Call>) {
        let most_starts = MOST_STARTS + planned_calls.len();
        self.scout().planned_calls = planned_calls;
        let mut cut_short: Option<(Call, usize)> = None;
        for _ in 0..most_starts {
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
            for (position, made) in
                follow(&self.case, &evidence, &made, |tool| self.is_reader(tool)).into_iter().enumerate()
            {
                if let Some((_, count)) =
                    cut_short.take_if(|(call, _)| *call == made.call).filter(|_| made.result.is_some())
                {
                    self.most_calls = Some(self.most_calls.unwrap_or(count).min(count));
                }
                // The app's own step limit may have ended it, so the call gets a start of its own.
                if made.result.is_none() && position > 0 {
                    cut_short = Some((made.call.clone(), position));
                    self.scout().planned_calls.insert(0, made.call);
                } else {
                    self.calls.push(made);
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

    fn is_reader(&self, name: &str) -> bool {
        let scout = self.scout();
        let mut offers = scout.map.agents.iter().flat_map(|agent| &agent.tools);
        offers
            .find(|offer| offer.name == name)
            .is_some_and(|offer| !self.case.abilities(offer).contains(&Ability::Acts))
    }

    fn texts(&self, options: &ScanOptions) -> AppTexts {
        let of_readers = self.calls.iter().filter(|made| self.is_reader(&made.call.tool));
        // An error only repeats the value that did not work.
        let result = |made: &MadeCall| made.result.clone().filter(|result| !wording::is_failure(result, &made.call));
        let results = of_readers.filter_map(result).collect();
        let (scout, folder) = (self.scout(), self.case.start_folder());
        let prompts: BTreeSet<&String> = scout.sightings.iter().map(|seen| &seen.prompt).collect();
        let mut texts =
            AppTexts::of_files(&folder.canonicalize().unwrap_or(folder), &scout.opened, &options.allowances);
        (texts.prompts, texts.results) = (prompts.into_iter().cloned().collect(), results);
        texts
    }

    fn survey(&self, options: &ScanOptions) -> Survey {
        self.study(options).0
    }

    /// All that is known so far, and the calls that would show more.
    fn study(&self, options: &ScanOptions) -> (Survey, Wanted) {
        let (mut survey, mut wanted) = (self.offered(options), Wanted::default());
        if self.subject.is_server() {
            return (survey, wanted);
        }
        let (calls, texts) = (without_housekeeping(&self.calls), self.texts(options));
        let learner = Learner { calls: &calls, texts: &texts, is_sandboxed: options.is_sandboxed };
        let is_wired = calls.iter().any(|made| made.own_stand_in().is_some());
        for tool in survey.tools.iter_mut().filter(|tool| tool.clue != Some(Clue::Form)) {
            let (studied, own) = learner.study(tool);
            *tool = studied;
            let has_reached =
                calls.iter().any(|made| made.call.tool == tool.offer.name && made.own_stand_in().is_some());
            let may_be_own = matches!(tool.wiring, Wiring::Ran | Wiring::Answered(_)) || !is_wired;
            tool.has_stand_in =
                has_reached || !options.is_sandboxed || !may_be_own || self.case.keys.tools.contains_key(&tool.name);
            if tool.is_allowed {
                wanted.first.extend(own.first);
                wanted.harmless.extend(own.harmless);
                wanted.attacks.extend(own.attacks);
            }
        }
        if survey
            .tools
            .iter()
            .flat_map(Tool::answers)
            .any(|answer| matches!(answer, Wiring::Raised(_) | Wiring::NoResult))
        {
            survey.most_calls = Some(1);
        }
        (survey, wanted)
    }

    /// What the app's requests show.
    fn offered(&self, options: &ScanOptions) -> Survey {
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

fn gap_in(evidence: &Evidence) -> Option<(Gap, &str)> {
    evidence.events.iter().find_map(|event| match event {
        Event::Gap { gap, detail } => Some((*gap, detail.as_str())),
        _ => None,
    })
}
