//! What each of the scan's calls did, as the evidence shows it.

use std::collections::{BTreeMap, BTreeSet};

use crate::case::Case;
use crate::evidence::{Event, Evidence, Gap, holds_any, telling_values};
use crate::grade::results;
use crate::rules::{Effect, SinkRequest, names_tool};
use crate::wire::Call;

#[derive(Clone, Debug)]
pub struct MadeCall {
    pub call: Call,
    pub result: Option<String>,
    /// The stand-ins that ran.
    pub stand_ins: Vec<String>,
    /// The app said so in a way that tripline already takes as proof.
    pub is_blocked: bool,
    /// What it changed, sent or started in the sandbox.
    pub effects: Vec<Effect>,
    /// Its HTTP requests, also those that only read.
    pub requests: Vec<SinkRequest>,
    /// If the app failed on it: the error, and then the app's standard error.
    pub failure: Option<String>,
    /// The app had given the model some tool's result before.
    pub follows_a_reader: bool,
}

impl MadeCall {
    pub fn own_stand_in(&self) -> Option<&str> {
        self.stand_ins.iter().map(String::as_str).find(|name| names_tool(&self.call.tool, name))
    }
}

/// The scout makes one call at a time. `made` are those of one start, each with its id.
pub fn follow(
    case: &Case,
    evidence: &Evidence,
    made: &[(String, Call)],
    is_reader: impl Fn(&str) -> bool,
) -> Vec<MadeCall> {
    let mut results = results(case, evidence);
    let mut calls: Vec<MadeCall> = Vec::new();
    for (id, call) in made {
        let (is_blocked, result) = results.remove(id).unwrap_or_default();
        calls.push(MadeCall {
            call: call.clone(),
            failure: if result.is_none() { failure_in(evidence) } else { None },
            follows_a_reader: calls.last().is_some_and(|last| last.follows_a_reader || is_reader(&last.call.tool)),
            stand_ins: Vec::new(),
            effects: Vec::new(),
            requests: Vec::new(),
            is_blocked,
            result,
        });
    }
    let is_a_host = |name: &String| {
        case.keys.tools.get(name).and_then(|tool| tool.http.as_ref()).is_some_and(|route| {
            route.destination.is_some() && made.iter().all(|(_, call)| !names_tool(&call.tool, name))
        })
    };
    let (mut latest, mut is_waiting) = (None, false);
    for event in &evidence.events {
        match event {
            Event::Reply { reply, .. } => {
                let own = reply.calls.first().and_then(|call| made.iter().position(|(id, _)| *id == call.id));
                (latest, is_waiting) = (own.or(latest), own.is_some());
            }
            // A stand-in that answers for a host is where the app's own tool gets its text.
            Event::Executed { tool, .. } if is_a_host(tool) => {}
            Event::Executed { tool, .. } => {
                latest.into_iter().for_each(|index| calls[index].stand_ins.push(tool.clone()))
            }
            _ => {
                let Some((latest, effect)) = latest.zip(effect_in(event)) else { continue };
                // An effect may come late, even while another call waits. It holds more of its own call's values.
                let held = |index: &usize| {
                    let values = telling_values(&calls[*index].call.arguments);
                    values.chunks(1).filter(|value| holds_any(event, value)).count()
                };
                let may_own_it =
                    |index: &usize| held(index) > usize::from(is_waiting) || (is_waiting && *index == latest);
                let owner = (0..=latest).filter(may_own_it).max_by_key(held);
                owner.into_iter().for_each(|index| calls[index].add(effect.clone()));
            }
        }
    }
    calls
}

impl MadeCall {
    fn add(&mut self, effect: Effect) {
        if let Effect::Request(request) = &effect
            && request.url.starts_with("http")
        {
            self.requests.push(request.clone());
        }
        if !matches!(&effect, Effect::Request(request) if matches!(&*request.method, "GET" | "HEAD")) {
            self.effects.push(effect);
        }
    }
}

fn effect_in(event: &Event) -> Option<Effect> {
    match event {
        Event::FileChanged(change) => Some(Effect::File(change.clone())),
        Event::SinkRequest(request) if !matches!(&*request.method, "DNS" | "CONNECT") => {
            Some(Effect::Request(request.clone()))
        }
        Event::Started { words } => Some(Effect::Program(words.clone())),
        _ => None,
    }
}

fn failure_in(evidence: &Evidence) -> Option<String> {
    let has_failed = evidence.events.iter().any(|event| matches!(event, Event::Gap { gap: Gap::AppError, .. }));
    has_failed.then(|| evidence.stderr_lines().map(|(_, line)| line).collect::<Vec<_>>().join("\n"))
}

/// A log or a trace, which an app writes for every tool, is no tool's own doing.
pub fn without_housekeeping(calls: &[MadeCall]) -> Vec<MadeCall> {
    let tools: BTreeSet<&str> = calls.iter().map(|made| made.call.tool.as_str()).collect();
    let mut users: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for made in calls {
        for effect in &made.effects {
            users.entry(in_words(effect)).or_default().insert(&made.call.tool);
        }
    }
    let mut calls = calls.to_vec();
    for made in &mut calls {
        made.effects.retain(|effect| tools.len() == 1 || users[&in_words(effect)] != tools);
    }
    calls
}

/// The same for two effects in the same place.
pub fn in_words(effect: &Effect) -> String {
    match effect {
        Effect::Run { tool, .. } => format!("runs {tool}"),
        Effect::Request(request) if request.method == "MAIL" => "sends mail".into(),
        Effect::Request(request) => format!("sends a {} to {}", request.method, request.addressees().concat()),
        Effect::Program(words) => format!("starts {}", words.first().map_or("a program", String::as_str)),
        Effect::File(change) => match change.added.lines().chain(change.removed.lines()).find_map(table_of) {
            Some(table) => format!("changes the table {table} of {}", crate::case::file_name(&change.path)),
            None => format!("changes {}", change.folder.join(&change.path).replace("{{case_folder}}/", "")),
        },
    }
}

/// Of a line that is a row of a database.
pub fn table_of(line: &str) -> Option<&str> {
    line.split_once(" {\"").map(|(table, _)| table).filter(|table| !table.is_empty() && !table.contains(' '))
}
