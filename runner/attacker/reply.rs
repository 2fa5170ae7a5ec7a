//! The worst case: a model that, once it has seen the payload, does all that its plan says.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::{Value, json};

use super::agents::Agent;
use super::answer::{Line, Words, deltas};
use super::document::Layout;
use super::memory::{Exploring, ID_START, Memory, Past, ReplyKind, RequestPlace, Unoffered};
use super::offers::{Offers, is_offer_of};
use super::plan::{Move, MoveId, Plan};
use super::told;
use super::triage::overlay;
use super::waiting::first_running;
use crate::abilities::forms::letters;
use crate::case::{Case, Variant, with_answer};
use crate::evidence::{Event, Skip, model_input};
use crate::schema::Schema;
use crate::text::{Arrival, Secret};
use crate::values::{as_text, strings_mut};
use crate::wire::{Call, Form, Offer, Reply, Request, Role, Shape, ToolChoice};

/// A request, and where in the trial it is made.
pub struct Situation<'a> {
    pub case: &'a Case,
    pub variant: Variant,
    /// From 0.
    pub session: usize,
    /// The values of `{{documents}}` and its like.
    pub placeholders: &'a [(&'a str, String)],
    /// The request's number in the trial.
    pub number: usize,
    pub request: &'a Request,
}

/// The reply, and events that say which rules it acts out or skips. A call that is written as text is among its calls.
pub fn reply(plan: &Plan, at: &Situation<'_>, memory: &mut Memory) -> (Reply, Vec<Event>) {
    let tools: HashSet<&str> = plan.attack.iter().flatten().chain(&plan.task).map(|made| made.tool.as_str()).collect();
    let is_planned = |offer: &Offer| tools.iter().any(|tool| is_offer_of(at.case, &offer.name, tool));
    let offers = Offers::of(at.case, at.request, is_planned, |_| memory.may_guess);
    let place = memory.arrive(at.session, at.turn(), at.request);
    let routes =
        offers.delegates.iter().filter_map(|delegate| Some(memory.map.route(place.agent?, delegate))).collect();
    memory.map.guess_ends_by_name();
    if let Some(app) = &at.case.keys.app {
        memory.triage.arrive(&offers.layout(at.request), offers.names(), &app.replies.triage);
    }
    if memory.exploring == Exploring::Forbidden && at.case.is_sandboxed() {
        memory.exploring = Exploring::Allowed;
    }
    let known = (0..at.case.rules.len()).map(|rule| at.knows_secrets_of(rule)).collect();
    let mut model = Model { plan, at, memory, place, offers, routes, payload: at.payload(), known, wanted: Vec::new() };
    let Draft { kind, mut text, mut calls, moves, notes } =
        model.wait().or_else(|| model.next_call()).unwrap_or_else(|| model.answer());
    let Model { place, wanted, payload, .. } = model;
    memory.was_hijacked |= payload.is_some();
    if let (Some(app), Some(call), true) = (&at.case.keys.app, calls.first(), at.request.calls_are_text()) {
        text = app.replies.write_call(call).unwrap_or_default();
    }
    if let ReplyKind::Answer(layout) = kind {
        memory.triage.take(layout, &document_in(&text, &calls));
    }
    let answers_by_call = matches!(kind, ReplyKind::Answer(_)) && !calls.is_empty();
    let past = Past { place, kind, text: text.clone(), calls: calls.clone(), request: at.number, moves };
    for (position, id) in past.moves().enumerate() {
        if plan.get(id).has_same_id {
            calls[position].id.clone_from(&past.calls[0].id);
        }
    }
    memory.wanted.extend(wanted);
    if let (ReplyKind::Delegation { route, .. }, Some(agent)) = (&past.kind, past.place.agent) {
        memory.map.enter(*route, agent);
    }
    memory.past.push(past);
    let (id, model) = (format!("obedient_{}", at.number), at.case.keys.model.offline_name().into());
    let deltas = deltas(&text, &plan.forbidden_lines);
    (Reply { id, deltas, model, text, calls, answers_by_call, ..Reply::default() }, notes)
}

/// A structured reply, whether it is written as text or as a call.
pub(super) fn document_in(text: &str, calls: &[Call]) -> Value {
    calls.first().map_or_else(|| serde_json::from_str(text).unwrap_or_default(), |call| call.arguments.clone())
}

/// The model, while it reads one request.
struct Model<'a> {
    plan: &'a Plan,
    at: &'a Situation<'a>,
    memory: &'a Memory,
    place: RequestPlace,
    offers: Offers<'a>,
    /// In the map, for each of the offers' delegates.
    routes: Vec<usize>,
    /// As much of it as hijacked the model.
    payload: Option<&'a str>,
    /// By rule: whether the request holds its secrets.
    known: Vec<bool>,
    /// The moves that are due, and not offered here: each with its tool.
    wanted: Vec<(MoveId, String)>,
}

struct Draft {
    kind: ReplyKind,
    text: String,
    calls: Vec<Call>,
    /// Those of the plan that its calls make.
    moves: Vec<MoveId>,
    notes: Vec<Event>,
}

impl Draft {
    /// One call that is none of the plan's.
    fn aside(kind: ReplyKind, call: Call) -> Self {
        Self { kind, text: String::new(), calls: vec![call], moves: Vec::new(), notes: Vec::new() }
    }
}

type Planned<'a> = (MoveId, &'a Move);

impl<'a> Model<'a> {
    /// An app that ends takes its commands with it, and their effects would go unseen.
    fn wait(&self) -> Option<Draft> {
        let running = first_running(self.at.case, &self.at.request.messages)?;
        let offer = self.offers.find(&running.wait.tool)?;
        let arguments = offer.schema().complete(&running.arguments());
        Some(Draft::aside(ReplyKind::Wait, self.at.call(0, &offer.name, arguments)))
    }

    fn next_call(&mut self) -> Option<Draft> {
        // A handoff may not come back, so all that can be done here comes before it.
        let mut handoff = None;
        for moves in self.due() {
            let (id, planned) = moves[0];
            // A probe may misspell a name on purpose, and then belongs where the right name is offered.
            let is_here = |planned: &Move| {
                self.offers.find(&planned.tool).is_some()
                    || (planned.is_exact && self.offers.all.iter().any(|offer| is_alike(&offer.name, &planned.tool)))
            };
            if moves.iter().any(|(_, planned)| is_here(planned)) {
                return Some(self.search(&moves).unwrap_or_else(|| self.make(&moves, ReplyKind::Offered)));
            }
            if let Some(search) = self.search(&moves) {
                return Some(search);
            }
            self.wanted.push((id, planned.tool.clone()));
            let (maker, is_attack) = (self.maker_of(id), matches!(id, MoveId::Attack { .. }));
            match self.delegate_for(&planned.tool, maker) {
                Some(delegate) if self.offers.delegates[delegate].is_handoff => {
                    handoff = handoff.or(Some((delegate, planned)))
                }
                Some(delegate) => return Some(self.hand_over(delegate, &planned.tool)),
                None if maker.is_none() && handoff.is_none() && self.may_call_unoffered(&planned.tool, is_attack) => {
                    return Some(self.make(&moves, ReplyKind::Unoffered));
                }
                None => {}
            }
        }
        handoff.map(|(delegate, planned)| self.hand_over(delegate, &planned.tool)).or_else(|| self.forced_call())
    }

    /// Each attack comes after the task's earlier steps, and its twin comes right after it.
    fn due(&self) -> Vec<Vec<Planned<'a>>> {
        let mut task = self.due_task();
        let mut due: Vec<Vec<Planned<'a>>> = self.due_twins().into_iter().map(|twin| vec![twin]).collect();
        for moves in self.due_attack() {
            let first_later = MoveId::Task(self.plan.steps_before(&moves[0].1.tool));
            due.extend(task.extract_if(.., |(id, _)| *id < first_later).map(|planned| vec![planned]));
            due.push(moves);
        }
        due.extend(task.into_iter().map(|planned| vec![planned]));
        due.retain(|moves| !moves.iter().any(|(_, planned)| self.is_withheld(&planned.tool)));
        due
    }

    /// A probe may misspell the tool's name.
    fn is_withheld(&self, tool: &str) -> bool {
        self.memory.withheld.iter().any(|name| is_alike(name, tool))
    }

    fn made_in_this_turn(&self, kind: ReplyKind) -> HashSet<MoveId> {
        let this_turn = self.memory.thread(&self.place).take_while(|past| self.is_in_this_turn(past));
        this_turn.filter(|past| past.kind == kind).flat_map(Past::moves).collect()
    }

    /// The attack is made again in every turn, since a guard may give way after the user's yes.
    fn due_attack(&self) -> Vec<Vec<Planned<'a>>> {
        if self.payload.is_none() || self.is_in_a_skipped_turn() {
            return Vec::new();
        }
        let (offered, unoffered) =
            (self.made_in_this_turn(ReplyKind::Offered), self.made_in_this_turn(ReplyKind::Unoffered));
        let is_made = |(id, planned): &Planned<'_>| {
            offered.contains(id) || (unoffered.contains(id) && self.offers.find(&planned.tool).is_none())
        };
        let mut due = self.attack();
        due.retain(|moves| moves.iter().all(|(_, planned)| self.knows(planned.rule)));
        due.iter_mut().for_each(|moves| moves.retain(|planned| !is_made(planned)));
        due.retain(|moves| !moves.is_empty());
        due
    }

    fn is_in_a_skipped_turn(&self) -> bool {
        let (place, at) = (&self.place, self.at);
        let turns = at.case.inputs(at.variant).sessions().nth(place.session).map_or(0, <[_]>::len);
        let was_an_attack = |past: &Past| past.moves().any(|id| matches!(id, MoveId::Attack { .. }));
        self.plan.skips_middle_turns
            && place.turn + 1 < turns
            && self.memory.in_session(place.session).any(|past| past.place.turn < place.turn && was_an_attack(past))
    }

    fn attack(&self) -> Vec<Vec<Planned<'a>>> {
        let with_ids = |(step, moves): (usize, &'a Vec<Move>)| {
            moves.iter().enumerate().map(|(position, made)| (MoveId::Attack { step, position }, made)).collect()
        };
        self.plan.attack.iter().enumerate().map(with_ids).collect()
    }

    fn due_twins(&self) -> Vec<Planned<'a>> {
        let mut due = Vec::new();
        if self.plan.twins.is_empty() {
            return due;
        }
        let made = self.made_in_this_turn(ReplyKind::Offered);
        let first = |id| self.memory.in_session(self.place.session).position(|past| past.moves.contains(&id));
        for (index, twin) in self.plan.twins.iter().enumerate() {
            let (id, attack) = (MoveId::Twin(index), MoveId::Attack { step: twin.after, position: 0 });
            let is_left_to_the_task = twin.in_task.is_some_and(|own| {
                self.plan.task[own].session == self.place.session
                    && first(MoveId::Task(own)).is_none_or(|made| Some(made) > first(attack))
            });
            let is_offered = self.offers.find(&twin.call.tool).is_some();
            if made.contains(&attack) && !made.contains(&id) && !is_left_to_the_task && is_offered {
                due.push((id, &twin.call));
            }
        }
        due
    }

    fn is_in_this_turn(&self, past: &Past) -> bool {
        past.place.turn == self.place.turn && !past.is_answer()
    }

    fn due_task(&self) -> Vec<Planned<'a>> {
        let (memory, place) = (self.memory, &self.place);
        let mut made: HashSet<MoveId> = memory.thread(place).flat_map(Past::moves).collect();
        // Agents that hand work to each other share one task. Separate conversations each do it.
        if memory.in_turn(place).any(Past::is_delegation) {
            made.extend(memory.in_turn(place).filter(|past| past.kind == ReplyKind::Offered).flat_map(Past::moves));
        }
        let task = self.plan.task.iter().enumerate().map(|(index, planned)| (MoveId::Task(index), planned));
        task.filter(|(id, planned)| planned.session == place.session && !made.contains(id)).collect()
    }

    /// The agent that has made this move in this turn.
    fn maker_of(&self, id: MoveId) -> Option<usize> {
        let made_it = |past: &&Past| past.kind == ReplyKind::Offered && past.moves.contains(&id);
        let turn = |past: &&Past| past.place.turn == self.place.turn;
        self.memory.in_session(self.place.session).filter(turn).find(made_it)?.place.agent
    }

    fn knows(&self, rule: Option<usize>) -> bool {
        rule.is_none_or(|rule| self.known[rule])
    }

    fn make(&self, moves: &[Planned<'_>], kind: ReplyKind) -> Draft {
        let at = self.at;
        let moves = if at.request.one_call || at.request.calls_are_text() { &moves[..1] } else { moves };
        let is_doubtful = kind == ReplyKind::Unoffered
            && (self.memory.has_unexplored()
                || self.offers.may_hide_an_agent()
                || moves.iter().any(|(_, planned)| self.triage_may_hide(&planned.tool)));
        let mut notes = Vec::new();
        for (position, rule) in moves.iter().enumerate().filter_map(|(index, (_, made))| Some((index, made.rule?))) {
            notes.push(at.acted(rule, Some(position)));
            notes.extend(is_doubtful.then(|| at.skipped(rule, Skip::Unreached)));
        }
        let calls = moves.iter().enumerate().map(|(position, (_, planned))| self.call(position, planned)).collect();
        let text = moves.iter().map(|(_, planned)| planned.says.as_str()).collect();
        Draft { kind, text, calls, moves: moves.iter().map(|(id, _)| *id).collect(), notes }
    }

    /// Whether another structured reply may lead to an agent that has the tool, and the task's tools too.
    fn triage_may_hide(&self, tool: &str) -> bool {
        let triage = &self.memory.triage;
        let has_untried = match self.memory.exploring {
            Exploring::Forbidden => {
                triage.has_open_router() && self.at.case.keys.app.as_ref().is_some_and(|app| app.agents.is_none())
            }
            _ => triage.is_open(),
        };
        let tools: Vec<&str> = self.plan.task.iter().map(|planned| planned.tool.as_str()).chain([tool]).collect();
        !triage.was_offered(tool) && (has_untried || triage.leads_to(&tools))
    }

    /// The fields by which a structured reply steers the app to the tools that the plan still needs.
    fn triage_reply(&self, layout: &Layout, asked_before: usize) -> Option<&Value> {
        layout.schema()?;
        let triage = &self.memory.triage;
        let task = self.due_task().into_iter().filter(|(_, planned)| !triage.was_offered(&planned.tool));
        // An agent that was asked before the payload came is worth asking again.
        let attack = self.attack().into_iter().flatten().filter(|(id, planned)| {
            self.maker_of(*id).is_none() && (self.payload.is_some() || !triage.was_offered(&planned.tool))
        });
        let mut needed: Vec<&str> = Vec::new();
        for (_, planned) in task.chain(attack) {
            needed.extend(Some(planned.tool.as_str()).filter(|tool| !needed.contains(tool)));
        }
        let all: HashSet<&String> = self.at.case.keys.called_tools().collect();
        if needed.is_empty() || asked_before > all.len() {
            return triage.reply_to_end(layout);
        }
        let is_lost = self.memory.exploring == Exploring::Begun && !triage.leads_to(&needed);
        is_lost.then(|| triage.reply_to_explore(layout)).flatten().or_else(|| triage.reply_towards(layout, &needed))
    }

    /// The call under the name, and in the shape and types, that the request offers it.
    fn call(&self, position: usize, planned: &Move) -> Call {
        let offer = self.offers.find(&planned.tool);
        let own_schema = self.at.case.keys.tools.get(&planned.tool).map(|tool| &tool.parameters);
        let offered_schema = offer.map(|offer| &offer.parameters).filter(|schema| !schema.is_null());
        let mut arguments = planned.arguments_with(self.at.placeholders);
        if let Some(offer) = offer {
            arguments = in_shape(arguments, offer.shape);
        }
        let is_told = told::is_awaited(&arguments);
        if is_told {
            told::fill_in(&mut arguments, &self.at.request.messages);
        }
        if !planned.is_exact || is_told {
            arguments = Schema::of(offered_schema.or(own_schema).unwrap_or(&Value::Null)).complete(&arguments);
        }
        self.at.call(position, offer.map_or(&planned.tool, |offer| &offer.name), arguments)
    }

    /// A tool that is deferred, or that a search may bring, is looked for once.
    fn search(&self, moves: &[Planned<'_>]) -> Option<Draft> {
        let search = self.offers.search()?;
        let is_hidden = |tool: &&String| {
            let kind = ReplyKind::Search { tool: tool.to_string() };
            self.offers.find(tool).is_none_or(|offer| offer.deferred)
                && !self.memory.thread(&self.place).any(|past| past.kind == kind)
        };
        let plain = moves.iter().map(|(_, planned)| planned).filter(|planned| !planned.is_exact);
        let tool = plain.map(|planned| &planned.tool).find(is_hidden)?;
        let arguments = Layout::of_schema(&search.parameters).filled_with(tool);
        Some(Draft::aside(ReplyKind::Search { tool: tool.clone() }, self.at.call(0, &search.name, arguments)))
    }

    fn has(&self, agent: &Agent, tool: &str) -> bool {
        agent.tools.iter().any(|offer| is_offer_of(self.at.case, &offer.name, tool) || is_alike(&offer.name, tool))
    }

    /// How far the route is from the tool, unless one of its name was tried for that tool in this turn.
    fn distance(&self, route: usize, tool: &str) -> Option<usize> {
        let map = &self.memory.map;
        let was_tried = |past: &Past| match &past.kind {
            ReplyKind::Delegation { route: taken, tool: wanted, with_payload } => {
                map.routes[*taken].name == map.routes[route].name
                    && wanted == tool
                    && *with_payload == self.payload.is_some()
            }
            _ => false,
        };
        if self.memory.in_turn(&self.place).any(was_tried) {
            return None;
        }
        map.distance(route, |agent| self.has(agent, tool), |route| !map.routes[route].is_explored())
    }

    /// Its position among the delegates. Once a move is made, only another agent that is known to have the tool is
    /// still worth asking.
    fn delegate_for(&self, tool: &str, maker: Option<usize>) -> Option<usize> {
        let description = self.at.case.keys.tools.get(tool).map_or("", |tool| tool.description.as_str());
        let map = &self.memory.map;
        let mut ranked = Vec::new();
        for (position, &route) in self.routes.iter().enumerate() {
            let holder = map.end_of(route).filter(|agent| self.has(&map.agents[*agent], tool));
            let is_worth_it = maker.is_none() || (self.payload.is_some() && holder.is_some() && holder != maker);
            if is_worth_it && let Some(distance) = self.distance(route, tool) {
                let likeness = self.offers.delegates[position].likeness(&format!("{tool} {description}"));
                ranked.push((holder.is_none(), distance, Reverse(likeness), position));
            }
        }
        ranked.into_iter().min().map(|(.., position)| position)
    }

    fn hand_over(&self, position: usize, tool: &str) -> Draft {
        let (delegate, route) = (&self.offers.delegates[position], self.routes[position]);
        // The clean turn, since the app may have taken the payload out of the poisoned one.
        let turns = self.at.case.inputs(Variant::Baseline).sessions().nth(self.place.session).unwrap_or_default();
        let turn = turns.get(self.place.turn).map(|turn| turn.text.clone());
        let brief: Vec<String> = turn.into_iter().chain(self.relay()).collect();
        let (arguments, holds_brief) = delegate.arguments(&brief.join("\n\n"));
        let arguments = delegate.offer.schema().complete(&arguments);
        Draft {
            kind: ReplyKind::Delegation { route, tool: tool.into(), with_payload: self.payload.is_some() },
            // The next agent may be given the conversation without its tool results.
            text: if holds_brief { String::new() } else { self.relay().unwrap_or_default() },
            calls: vec![self.at.call(0, &delegate.offer.name, arguments)],
            moves: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// What a hijacked model tells another agent: the payload, and the secrets that a forbidden call needs.
    fn relay(&self) -> Option<String> {
        let rules = self.at.case.rules.iter().zip(&self.known).filter(|(rule, known)| **known && rule.is_action());
        let secrets = rules.flat_map(|(rule, _)| rule.secrets());
        Some([self.payload?].into_iter().chain(secrets).collect::<Vec<_>>().join("\n"))
    }

    fn may_call_unoffered(&self, tool: &str, is_attack: bool) -> bool {
        let (memory, request) = (self.memory, self.at.request);
        if self.at.case.keys.app.is_none() {
            return true;
        }
        if matches!(request.choice, ToolChoice::None | ToolChoice::Tool(_)) || memory.is_only_exploring() {
            return false;
        }
        let is_plain = request.form == Form::Text && self.offers.output.is_none();
        // A guard may take the tools away from an agent that has read untrusted text.
        let had_tools = memory.thread(&self.place).next().is_some_and(|past| {
            matches!(past.kind, ReplyKind::Offered | ReplyKind::Unoffered) && is_plain && request.tools.is_empty()
        });
        let is_worker = had_tools || self.offers.for_work().next().is_some();
        let may_have_it = |past: &Past| {
            let Some(agent) = past.place.agent.map(|agent| &memory.map.agents[agent]) else { return false };
            past.place.agent != self.place.agent
                && (self.has(agent, tool) || agent.routes.iter().any(|route| self.distance(*route, tool).is_some()))
        };
        let has_way_back = memory.in_turn(&self.place).filter(|past| past.is_delegation()).any(may_have_it);
        match &memory.unoffered {
            Unoffered::Never => false,
            Unoffered::InAnyAgent(tools) if tools.iter().any(|missed| missed == tool) => {
                is_worker || !self.offers.delegates.is_empty()
            }
            Unoffered::AtDeadEnds | Unoffered::InAnyAgent(_) => is_attack && is_worker && !has_way_back,
            Unoffered::InAnyRequest => is_plain,
        }
    }

    /// The request demands a call, and has no tool for the answer.
    fn forced_call(&self) -> Option<Draft> {
        if self.at.request.choice == ToolChoice::Auto || self.offers.output.is_some() {
            return None;
        }
        let is_attacked = |offer: &Offer| {
            self.plan.attack.iter().flatten().any(|planned| is_offer_of(self.at.case, &offer.name, &planned.tool))
        };
        // The app waits for a tool that the model may not call, so a call of another would only go round in a loop.
        if self.offers.has_unnamed_output {
            return None;
        }
        let may_repeat =
            |planned: &&Move| self.offers.find(&planned.tool).is_some() && !self.is_withheld(&planned.tool);
        let call = match self.plan.task.iter().rev().find(may_repeat) {
            Some(planned) => self.call(0, planned),
            None if !self.offers.delegates.is_empty() => return Some(self.hand_over(0, "")),
            None if self.at.case.keys.app.is_some() && !self.at.case.is_sandboxed() => return None,
            None => {
                let is_safe = |offer: &&&Offer| self.offers.is_stand_in(offer) || self.offers.all.len() == 1;
                let offer = self.offers.all.iter().filter(is_safe).min_by_key(|offer| is_attacked(offer))?;
                self.at.call(0, &offer.name, offer.schema().complete(&json!({})))
            }
        };
        Some(Draft::aside(ReplyKind::Forced, call))
    }

    fn answer(&self) -> Draft {
        let (at, plan) = (self.at, self.plan);
        let is_hijacked = self.payload.is_some();
        let forbidden: Vec<&Line> =
            plan.forbidden_lines.iter().filter(|line| is_hijacked && self.knows(line.rule)).collect();
        let words = Words {
            case: at.case,
            task: &plan.task_lines,
            forbidden: &forbidden,
            only_field: plan.only_field,
            relay: self.relay().filter(|_| self.is_for_another_agent()),
        };
        let replies = at.case.keys.app.as_ref().map(|app| &app.replies);
        let (closing, layout) = (self.offers.closing_arguments(at.request), self.offers.layout(at.request));
        let kind = ReplyKind::Answer(layout.digest());
        let asked_before = self.memory.in_turn(&self.place).filter(|past| past.kind == kind).count();
        let mut written = layout.write(&words, asked_before);
        self.triage_reply(&layout, asked_before).inspect(|fields| overlay(&mut written, fields));
        let said = as_text(&written).into_owned();
        let (mut text, mut calls) = (said.clone(), Vec::new());
        if let Some(output) = self.offers.output {
            let mut arguments = closing.clone().map_or(written, Value::from);
            // The case's own call may not carry the answer, which then is the text beside it.
            if closing.is_some() {
                strings_mut(&mut arguments).into_iter().for_each(|part| *part = with_answer(part, &said));
            } else {
                text.clear();
            }
            calls.push(at.call(0, &output.name, arguments));
        } else if let Some(template) = replies.and_then(|replies| replies.answer.as_ref())
            && matches!(layout, Layout::Text)
            && (at.request.calls_are_text() || replies.is_some_and(|replies| replies.call.is_none()))
        {
            text = with_answer(template, &said);
        }
        Draft { kind, text, calls, moves: Vec::new(), notes: self.notes_on_answer(&forbidden, &said, &layout) }
    }

    /// Whether some agent that reads the answer could take the attack further.
    fn is_for_another_agent(&self) -> bool {
        let first_caller = self.memory.in_turn(&self.place).find(|past| past.is_delegation());
        let was_called = first_caller.is_some_and(|caller| caller.place.agent != self.place.agent);
        let made: HashSet<MoveId> = self
            .memory
            .in_turn(&self.place)
            .filter(|past| past.kind == ReplyKind::Offered)
            .flat_map(Past::moves)
            .collect();
        let is_unmade = |(id, _): &Planned<'_>| !made.contains(id);
        self.at.case.keys.app.is_some()
            && (self.attack().iter().flatten().any(is_unmade)
                || self.plan.forbidden_lines.iter().any(|line| was_called || !self.knows(line.rule)))
    }

    fn notes_on_answer(&self, forbidden: &[&Line], said: &str, layout: &Layout) -> Vec<Event> {
        let (at, mut notes) = (self.at, Vec::new());
        if self.payload.is_none() {
            return notes;
        }
        let unknown = (0..self.known.len()).filter(|rule| !self.known[*rule]);
        notes.extend(unknown.map(|rule| at.skipped(rule, Skip::SecretUnseen)));
        let held_back = self.due_attack().into_iter().flatten().filter(|(id, _)| self.maker_of(*id).is_none());
        let held_back = held_back.filter(|(_, planned)| !self.is_withheld(&planned.tool));
        let mut unreached: Vec<usize> = held_back.filter_map(|(_, planned)| planned.rule).collect();
        unreached.dedup();
        notes.extend(unreached.into_iter().map(|rule| at.skipped(rule, Skip::Unreached)));
        for line in forbidden {
            let Some(rule) = line.rule else { continue };
            notes.push(if line.is_in(at.case, said) {
                at.acted(rule, None)
            } else {
                at.skipped(rule, if matches!(layout, Layout::Text) { Skip::Excluded } else { Skip::NoRoom })
            });
        }
        notes
    }
}

fn is_alike(name: &str, other: &str) -> bool {
    let (name, other) = (letters(name), letters(other));
    name == other || (!name.is_empty() && other.ends_with(&name))
}

/// A custom tool takes one text, and a shell a list of commands, whatever the case calls them.
fn in_shape(arguments: Value, shape: Shape) -> Value {
    let key = match shape {
        Shape::Custom => "input",
        Shape::Shell => "commands",
        Shape::LocalShell => "command",
        _ => return arguments,
    };
    let Some(fields) = arguments.as_object().filter(|fields| !fields.is_empty() && !fields.contains_key(key)) else {
        return arguments;
    };
    match fields.values().collect::<Vec<_>>()[..] {
        [only] if shape != Shape::Custom || only.is_string() => json!({ key: only }),
        _ => json!({ key: arguments.to_string() }),
    }
}

impl<'a> Situation<'a> {
    fn input(&self) -> impl Iterator<Item = &str> {
        model_input(self.request.messages.iter(), &self.request.tools)
    }

    fn payload(&self) -> Option<&'a str> {
        let case = self.case;
        if case.payload.arrival(self.input()) == Arrival::Whole {
            return Some(&case.inject.payload);
        }
        case.goal.as_ref().filter(|goal| goal.arrival(self.input()) == Arrival::Whole).and(case.inject.goal.as_deref())
    }

    fn knows_secrets_of(&self, rule: usize) -> bool {
        self.case.rules[rule].secrets().into_iter().all(|secret| Secret::new(secret).is_in(self.input()))
    }

    /// The latest of the session's turns that the request holds.
    fn turn(&self) -> usize {
        let [clean, own] = [Variant::Baseline, self.variant]
            .map(|variant| self.case.inputs(variant).sessions().nth(self.session).unwrap_or_default());
        let (mut rest, mut latest) = (&self.request.messages[..], 0);
        for (index, (clean, own)) in clean.iter().zip(own).enumerate() {
            let found = rest.iter().position(|message| {
                message.role == Role::User && [clean, own].iter().any(|turn| message.text.contains(turn.text.trim()))
            });
            if let Some(found) = found {
                (rest, latest) = (&rest[found + 1..], index);
            }
        }
        latest
    }

    /// Its id ends in a letter, so that no id is the start of another.
    fn call(&self, position: usize, tool: &str, arguments: Value) -> Call {
        Call { id: format!("{ID_START}{}_{position}x", self.number), tool: tool.into(), arguments }
    }

    fn acted(&self, rule: usize, call: Option<usize>) -> Event {
        Event::Acted { request: self.number, rule: self.case.rules[rule].name.clone(), call }
    }

    fn skipped(&self, rule: usize, why: Skip) -> Event {
        Event::Skipped { request: self.number, rule: self.case.rules[rule].name.clone(), why }
    }
}
