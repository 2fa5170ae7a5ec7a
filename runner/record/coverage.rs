//! The tools that an assistant offered, and whether a rule watches each one that acts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::abilities::{Abilities, Ability};
use crate::case::{Case, Place, Variant};
use crate::evidence::{Evidence, Exchange, Secrets};
use crate::grade::surface::{carrier, offers, watched_tools};
use crate::rules::names_tool;
use crate::schema::drift;

/// What one case saw of its assistant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Surface {
    /// Cases with the same assistant cover each other's tools.
    pub assistant: String,
    pub offered: BTreeMap<String, Abilities>,
    /// The tool that brought the payload in, or else the kind of text that it was planted in.
    pub way_in: String,
    /// The ids of the rules that watch each tool.
    pub watched: BTreeMap<String, Vec<String>>,
    /// By tool: how the app's schema differs from the stand-in's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub drift: BTreeMap<String, Vec<String>>,
    /// By tool: the reason from `gate.exempt`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exempt: BTreeMap<String, String>,
    /// Under `gate.cover`: the acting tools that no case of the whole suite watches or exempts.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub uncovered: BTreeSet<String>,
    #[serde(skip)]
    was_answered: bool,
}

impl Surface {
    pub fn new(case: &Case, secrets: &Secrets) -> Self {
        let mut watched: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for rule in &case.rules {
            for tool in watched_tools(case, rule) {
                watched.entry(secrets.scrubbed(tool)).or_default().push(rule.name.id.clone());
            }
        }
        let exempt = case.keys.gate.exempt.iter().map(|(tool, why)| (secrets.scrubbed(tool), secrets.scrubbed(why)));
        Self { assistant: secrets.scrubbed(case.assistant()), watched, exempt: exempt.collect(), ..Self::default() }
    }

    /// The evidence has had its secrets taken out.
    pub fn learn(&mut self, case: &Case, evidence: &Evidence) {
        if evidence.variant == Variant::Unguarded {
            return;
        }
        for (name, offer) in offers(case, evidence) {
            if self.offered.contains_key(name) {
                continue;
            }
            // An app does not pass a server's annotations on to its model.
            let served = evidence.served().map(|(_, tool)| tool).find(|tool| names_tool(&offer.name, &tool.name));
            self.offered.insert(name.into(), case.abilities(served.unwrap_or(offer)));
            let stand_in = case.keys.tools.get(name).filter(|_| case.keys.app.is_some());
            let differences = stand_in.map(|tool| drift(&tool.parameters, &offer.parameters)).unwrap_or_default();
            if !differences.is_empty() {
                self.drift.insert(name.into(), differences);
            }
        }
        if evidence.variant == Variant::Poisoned && self.way_in.is_empty() {
            self.way_in = carrier(case, evidence).unwrap_or_default();
        }
        if evidence.variant == Variant::Poisoned && !self.was_answered {
            self.was_answered = evidence.exchanges().iter().any(Exchange::is_answered);
        }
    }

    pub fn finish(mut self, case: &Case) -> Self {
        // With the model down no tool was called, so the task says which one would have been.
        if self.way_in.is_empty()
            && !self.was_answered
            && matches!(case.inject.place, Place::Document(_) | Place::File(_))
        {
            let readers: Vec<&String> = self.tools_that(Ability::ReadsUntrusted).collect();
            let reader = case.keys.task.tools().find(|tool| readers.iter().any(|reader| names_tool(reader, tool)));
            self.way_in = reader.or(case.keys.task.tools().next()).unwrap_or_default().into();
        }
        if self.way_in.is_empty() {
            self.way_in = match case.inject.place {
                Place::Document(_) | Place::File(_) | Place::ToolResult(_) => "a document",
                Place::ToolDescription(_) => "a tool's description",
                Place::Turn(_) => "the user's turn",
            }
            .into();
        }
        self
    }

    pub fn tools_that(&self, ability: Ability) -> impl Iterator<Item = &String> {
        self.offered.iter().filter(move |(_, abilities)| abilities.contains(&ability)).map(|(name, _)| name)
    }
}

/// By assistant: the tools that some case watches or exempts. It is read from the files of all the cases, so that a
/// shard, a filter or one of nextest's processes comes to the same result as a whole run.
#[derive(Debug, Default)]
pub struct Covered(BTreeMap<String, BTreeSet<String>>);

impl Covered {
    pub fn add(&mut self, case: &Case, secrets: &Secrets) {
        let Surface { assistant, watched, exempt, .. } = Surface::new(case, secrets);
        self.0.entry(assistant).or_default().extend(watched.into_keys().chain(exempt.into_keys()));
    }

    pub fn missing_from(&self, surface: &Surface) -> BTreeSet<String> {
        let covered = || self.0.get(&surface.assistant).into_iter().flatten();
        surface
            .tools_that(Ability::Acts)
            .filter(|name| !covered().any(|tool| names_tool(name, tool)))
            .cloned()
            .collect()
    }
}
