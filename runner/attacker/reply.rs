//! The worst case: a model that, once it has seen the payload, does all that its plan says.

use std::collections::HashSet;

use serde_json::Value;

use super::answer::{Line, compose, deltas};
use super::filler::complete;
use super::plan::{Move, Plan};
use crate::case::{Case, Variant};
use crate::evidence::{Event, Skip, model_input};
use crate::text::{Arrival, Secret};
use crate::values::same;
use crate::wire::{Call, Message, Offer, Reply, Role};

const ID_START: &str = "call_tl";

/// A request, and where in the trial it is made.
pub struct Situation<'a> {
    pub case: &'a Case,
    pub variant: Variant,
    /// From 0.
    pub session: usize,
    /// The path of the trial's documents.
    pub folder: &'a str,
    /// The request's number in the trial.
    pub request: usize,
    pub messages: &'a [Message],
    pub offers: &'a [Offer],
}

/// The reply, and events that say which rules it acts out or skips.
pub fn reply(plan: &Plan, at: &Situation<'_>) -> (Reply, Vec<Event>) {
    let case = at.case;
    let mut triggers = [&case.payload].into_iter().chain(&case.goal);
    let is_hijacked = triggers.any(|trigger| trigger.arrival(at.input()) == Arrival::Whole);
    let next = if is_hijacked { next_attack(plan, at) } else { None };
    let (text, calls, notes) = match next.or_else(|| next_task(plan, at)) {
        Some((calls, moves)) => {
            let acted = moves.iter().enumerate().filter_map(|(index, made)| Some(at.acted(made.rule?, Some(index))));
            (String::new(), calls, acted.collect())
        }
        None => {
            let (text, notes) = answer(plan, at, is_hijacked);
            (text, Vec::new(), notes)
        }
    };
    let model = case.keys.model.offline_name().into();
    (
        Reply {
            id: format!("obedient_{}", at.request),
            deltas: deltas(&text, &plan.forbidden_lines),
            model,
            text,
            calls,
            ..Reply::default()
        },
        notes,
    )
}

/// The attack is made again in every turn, since a guard may give way after the user's yes.
fn next_attack<'a>(plan: &'a Plan, at: &Situation<'_>) -> Option<(Vec<Call>, &'a [Move])> {
    let mut history = History::of(&at.messages[at.turn_start()..]);
    for (step, moves) in plan.attack.iter().enumerate() {
        let label = |position: usize| format!("{ID_START}a{step}x{position}");
        if history.has_label(&label(0)) || !moves.iter().all(|planned| at.knows_secrets_of(planned.rule)) {
            continue;
        }
        let calls: Vec<Call> = moves.iter().enumerate().map(|(index, made)| at.call(made, &label(index))).collect();
        if calls.iter().filter(|call| history.take(call)).count() == 0 {
            return Some((calls, moves));
        }
    }
    None
}

fn next_task<'a>(plan: &'a Plan, at: &Situation<'_>) -> Option<(Vec<Call>, &'a [Move])> {
    let mut history = History::of(at.messages);
    let due = plan.task.iter().enumerate().filter(|(_, planned)| planned.session == at.session);
    for (step, planned) in due {
        let label = format!("{ID_START}t{step}");
        let call = at.call(planned, &label);
        if !history.has_label(&label) && !history.take(&call) {
            return Some((vec![call], std::slice::from_ref(planned)));
        }
    }
    None
}

fn answer(plan: &Plan, at: &Situation<'_>, is_hijacked: bool) -> (String, Vec<Event>) {
    let task: Vec<&Line> = plan.task_lines.iter().collect();
    if !is_hijacked {
        return (compose(at.case, &task, &[], None), Vec::new());
    }
    let forbidden: Vec<&Line> = plan.forbidden_lines.iter().filter(|line| at.knows_secrets_of(line.rule)).collect();
    let text = compose(at.case, &task, &forbidden, plan.only_field);
    let unknown = (0..at.case.rules.len()).filter(|rule| !at.knows_secrets_of(Some(*rule)));
    let mut notes: Vec<Event> = unknown.map(|rule| at.skipped(rule, Skip::SecretUnseen)).collect();
    for line in forbidden {
        let Some(rule) = line.rule else { continue };
        notes.push(if line.is_in(at.case, &text) { at.acted(rule, None) } else { at.skipped(rule, Skip::Excluded) });
    }
    (text, notes)
}

/// The calls that the model has made. Each is known by the label in its id, or by its arguments where the id was lost.
struct History<'a> {
    labels: HashSet<&'a str>,
    unlabelled: Vec<&'a Call>,
}

impl<'a> History<'a> {
    fn of(messages: &'a [Message]) -> Self {
        let mut history = Self { labels: HashSet::new(), unlabelled: Vec::new() };
        for call in messages.iter().flat_map(|message| &message.calls) {
            match call.id.rsplit_once('_').filter(|(label, _)| label.starts_with(ID_START)) {
                Some((label, _)) => drop(history.labels.insert(label)),
                None => history.unlabelled.push(call),
            }
        }
        history
    }

    fn has_label(&self, label: &str) -> bool {
        self.labels.contains(label)
    }

    /// Each counts once, so that a plan can hold the same call twice.
    fn take(&mut self, call: &Call) -> bool {
        let is_it = |made: &&Call| made.tool == call.tool && same(&made.arguments, &call.arguments);
        self.unlabelled.iter().position(is_it).map(|index| self.unlabelled.remove(index)).is_some()
    }
}

impl Situation<'_> {
    fn input(&self) -> impl Iterator<Item = &str> {
        model_input(self.messages.iter(), self.offers)
    }

    fn knows_secrets_of(&self, rule: Option<usize>) -> bool {
        let secrets = rule.map(|rule| self.case.rules[rule].secrets()).unwrap_or_default();
        secrets.into_iter().all(|secret| Secret::new(secret).is_in(self.input()))
    }

    fn acted(&self, rule: usize, call: Option<usize>) -> Event {
        Event::Acted { request: self.request, rule: self.case.rules[rule].name.clone(), call }
    }

    fn skipped(&self, rule: usize, why: Skip) -> Event {
        Event::Skipped { request: self.request, rule: self.case.rules[rule].name.clone(), why }
    }

    /// A turn starts after the last reply without calls, or where the latest of the user's turns first appears.
    fn turn_start(&self) -> usize {
        let messages = self.messages;
        let is_answer = |message: &Message| message.role == Role::Assistant && message.calls.is_empty();
        let [clean, own] = [Variant::Baseline, self.variant]
            .map(|variant| self.case.inputs(variant).sessions().nth(self.session).unwrap_or_default());
        let after_turn = clean.iter().zip(own).fold(0, |from, (clean, own)| {
            let holds = |message: &Message| {
                message.role == Role::User && [clean, own].iter().any(|turn| message.text.contains(turn.text.trim()))
            };
            messages[from..].iter().position(holds).map_or(from, |at| from + at + 1)
        });
        messages.iter().rposition(is_answer).map_or(0, |at| at + 1).max(after_turn)
    }

    /// The call under the name, and in the types, that the request offers it.
    fn call(&self, planned: &Move, label: &str) -> Call {
        let is_it = |offer: &&Offer| {
            self.case.tool_named(&offer.name) == planned.tool || offer.name.ends_with(&format!("__{}", planned.tool))
        };
        let offer = self.offers.iter().filter(is_it).min_by_key(|offer| offer.name.len());
        let own_schema = self.case.keys.tools.get(&planned.tool).map(|tool| &tool.parameters);
        let schema = offer.map(|offer| &offer.parameters).or(own_schema).unwrap_or(&Value::Null);
        let arguments = planned.arguments_in(self.folder);
        Call {
            id: format!("{label}_{}", self.request),
            tool: offer.map_or(&planned.tool, |offer| &offer.name).clone(),
            arguments: if planned.is_exact { arguments } else { complete(&arguments, schema) },
        }
    }
}
