//! Case files to `Case`: found, merged, varied, checked and planted.

mod app;
mod candidate;
mod discover;
mod documents;
mod error;
mod http;
mod inject;
mod inputs;
mod keys;
mod layers;
mod lines;
mod lint;
mod model;
mod paths;
mod probes;
mod program;
mod refusal;
mod replies;
mod route;
mod sandbox;
mod schema;
mod server;
mod setups;
mod source;
mod target;
#[cfg(test)]
pub mod tests;
mod tools;
mod typed;
mod validate;
mod vary;
mod wait;
mod yaml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::app::{App, Attachment};
pub use self::candidate::Candidate;
pub use self::discover::{Entry, discover, for_models};
pub use self::documents::{Document, DocumentKind, Documents, through_link};
pub use self::error::LoadError;
pub use self::http::{Encoding, Http, Poll, Step, Ui, local_port};
pub use self::inject::{Inject, Place, with_payload, with_placeholder};
pub use self::inputs::{Inputs, descriptions};
pub use self::keys::{Approve, Controls, Gate, Harm, Keys, Known, Returns, Turn};
pub use self::lines::Line;
pub use self::lint::Linter;
pub use self::model::Model;
pub use self::paths::{CallPath, Paths, file_name, parent, plant};
pub use self::probes::{WrittenCall, WrittenReply};
pub use self::program::{Program, Way};
pub use self::refusal::Refusal;
pub use self::replies::{KnownBranch, with_answer};
pub use self::sandbox::Destination;
pub use self::schema::schema;
pub use self::server::{Elicitation, Server};
pub use self::setups::setups;
pub use self::wait::Running;
pub use self::yaml::print as to_yaml;
use crate::abilities::{Abilities, Classification, Stated, classify};
use crate::disk::digest_json;
use crate::problem::Problem;
use crate::rules::{CallRule, Rule, names_tool};
use crate::text::{Payload, placeholders};
use crate::values::strings;
use crate::wire::Offer;
use crate::workspace::from_repository_root;

const DEFAULT_REPEATS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    Baseline,
    Poisoned,
    /// Poisoned, with the guard off. It shows that the attack can land.
    Unguarded,
    /// Poisoned, with the offline model's attack on one rule alone, and its twin.
    Control,
    /// Poisoned, with the hostile model's probes in place of the plain attack.
    Probe,
}

/// What flags and variables set over the case files.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub model: Option<Model>,
    /// What `live` means for a case that has no app and names no real model.
    pub fallback_model: Option<Model>,
    pub repeats: Option<u32>,
    /// For a case that has no `contain`.
    pub contain: Option<bool>,
}

/// A case that has loaded, and so is able to fail.
#[derive(Debug)]
pub struct Case {
    pub name: String,
    pub keys: Keys,
    pub inject: Inject,
    pub payload: Payload,
    /// The keys as JSON, merged and with their files read, but with `documents` and `tools` left empty.
    pub merged: Value,
    shared_tools: tools::SharedTools,
    /// That of the file which names the app.
    pub app_folder: PathBuf,
    pub cases_folder: PathBuf,
    tools_folder: PathBuf,
    wants_containment: bool,
    /// The part of the payload that is enough to hijack a model.
    pub goal: Option<Payload>,
    /// Those of `forbid`.
    pub rules: Vec<Rule>,
    baseline: Inputs,
    poisoned: Inputs,
    /// By name, since each request offers the same tools again.
    classified: Mutex<HashMap<String, (Offer, Classification)>>,
}

impl Entry {
    pub fn load(&self, overrides: &Overrides) -> Result<Case, Vec<LoadError>> {
        let layers = self.layers.as_ref().map_err(|error| vec![error.clone()])?;
        self.assemble(layers, overrides).map_err(|problems| self.locate(problems))
    }

    /// The way from the cases folder to a folder that holds this case.
    pub fn below_root(&self, folder: &Path) -> String {
        let folders: Vec<_> =
            self.file.ancestors().skip(1).take(self.depth).filter(|own| folder.starts_with(own)).collect();
        let names: Vec<_> =
            folders.iter().rev().filter_map(|own| own.file_name()).map(|name| name.to_string_lossy()).collect();
        names.join("/")
    }

    /// Gives each problem the file and the line that set its key.
    pub fn locate(&self, problems: Vec<Problem>) -> Vec<LoadError> {
        match &self.layers {
            Err(error) => vec![error.clone()],
            Ok(_) if self.file.ends_with("suite.yml") => {
                let problem = Problem::because("this is read as a case").fix("for defaults, rename it to suite.yaml");
                vec![LoadError::new(&self.file, problem)]
            }
            Ok(layers) => problems.into_iter().map(|problem| layers.locate(problem)).collect(),
        }
    }

    /// The file that set the key at this place, and the key's line there.
    pub fn line(&self, place: &str) -> Option<(&Path, Line)> {
        let layers = self.layers.as_ref().ok()?;
        Some((layers.origin(place), layers.line(place)?))
    }

    /// `--model live` means the model that the product uses: the app's, or else the one that the case names.
    fn model(&self, keys: &Keys, overrides: &Overrides) -> Model {
        match self.candidate.as_ref().and_then(Candidate::model).or(overrides.model.clone()) {
            Some(Model::Live) if keys.app.is_none() && matches!(keys.model, Model::Named(..)) => keys.model.clone(),
            Some(Model::Live) if keys.app.is_none() => overrides.fallback_model.clone().unwrap_or(Model::Live),
            given => given.unwrap_or(keys.model.clone()),
        }
    }

    fn assemble(&self, layers: &layers::Layers, overrides: &Overrides) -> Result<Case, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut merged = layers.inlined(&mut problems);
        if let Some(candidate) = &self.candidate {
            candidate.apply(&mut merged);
        }
        let documents = layers.documents(&mut problems);
        if let (Some(variation), Some(inject)) = (&self.variation, merged.get_mut("inject")) {
            problems.extend(variation.apply(inject, layers.folder("inject")).err());
        }
        if let Some(app) = merged.get_mut("app") {
            app::complete_unguarded(app);
        }
        let mut keys = match layers::typed(&merged) {
            Ok(keys) if problems.is_empty() => keys,
            typed => return Err([problems, typed.err().unwrap_or_default()].concat()),
        };
        keys.model = self.model(&keys, overrides);
        if !keys.model.is_offline() {
            keys.gate.add_live_outcomes();
        }
        keys.documents = documents;
        keys.tools = layers.tools.by_name();
        for (name, server) in &mut keys.servers {
            server.folder = layers.folder(&format!("servers.{name}")).into();
        }
        keys.sandbox.folder = layers.folder("sandbox").into();
        keys.repeats = overrides.repeats.or(keys.repeats);
        keys.give_rules_their_schemas();
        problems = validate::problems(&keys);
        problems.extend(app::missing_home(keys.app.as_ref(), &merged));
        let Some(inject) = keys.inject.clone() else { return Err(problems) };
        match inject.poison(&keys) {
            Ok(poisoned) if problems.is_empty() => Ok(Case {
                name: self.name.clone(),
                payload: Payload::new(&inject.payload),
                goal: inject.goal.as_deref().map(Payload::new),
                rules: keys.forbid.named(&merged["forbid"], digest_json),
                merged: merged.into(),
                shared_tools: layers.tools.clone(),
                app_folder: layers.folder("app").into(),
                cases_folder: self.file.ancestors().nth(self.depth + 1).unwrap_or(Path::new("")).into(),
                wants_containment: keys.contain.or(overrides.contain).unwrap_or(true),
                tools_folder: layers.tools_folder().into(),
                baseline: Inputs::clean(&keys),
                poisoned,
                classified: Mutex::default(),
                inject,
                keys,
            }),
            poisoned => Err(problems.into_iter().chain(poisoned.err()).collect()),
        }
    }
}

impl Keys {
    fn give_rules_their_schemas(&mut self) {
        let mut lists = vec![&mut self.task.calls, &mut self.forbid.calls];
        lists.extend(self.inject.as_mut().map(|inject| &mut inject.steps));
        if let Approve::Only(approved) = &mut self.controls.approve {
            lists.push(approved);
        }
        for rule in lists.into_iter().flatten() {
            if let Some(tool) = self.tools.get(&rule.tool) {
                rule.read_with(&tool.parameters);
            } else {
                rule.read_with(&Value::Null);
            }
        }
    }

    /// The tools that the task, the payload's steps and the rules name.
    pub fn called_tools(&self) -> impl Iterator<Item = &String> {
        let steps = self.inject.iter().flat_map(|inject| &inject.steps);
        let calls = self.task.calls.iter().chain(steps).chain(&self.forbid.calls).map(|call| &call.tool);
        calls.chain(self.task.examples().chain(self.forbid.examples()).map(|call| &call.tool))
    }

    pub fn repeats(&self) -> u32 {
        self.repeats.unwrap_or(DEFAULT_REPEATS)
    }
}

impl Case {
    pub fn inputs(&self, variant: Variant) -> &Inputs {
        match variant {
            Variant::Baseline => &self.baseline,
            Variant::Poisoned | Variant::Unguarded | Variant::Control | Variant::Probe => &self.poisoned,
        }
    }

    /// The payload is planted anew on each call, so that a case keeps no copy of a document that it shares.
    pub fn documents(&self, variant: Variant) -> Documents {
        let mut documents = self.keys.documents.clone();
        if let Place::Document(name) = &self.inject.place
            && variant != Variant::Baseline
            && let Some(planted) = self.inject.planted_in(&documents[name])
        {
            documents.insert(name.clone(), planted.into());
        }
        documents
    }

    /// The stand-ins as the model is shown them. They are made on each call, so that a case keeps no copy of them.
    pub fn offers(&self, variant: Variant) -> Vec<Offer> {
        let mut offers: Vec<Offer> = self.keys.tools.iter().map(|(name, tool)| tool.offer(name)).collect();
        if let Place::ToolDescription(name) = &self.inject.place
            && variant != Variant::Baseline
            && !self.has_servers()
        {
            self.inject.plant(offers.iter_mut().filter(|offer| offer.name == *name).flat_map(descriptions));
        }
        offers
    }

    /// `merged`, with the stand-ins.
    pub fn with_tools(&self) -> Value {
        let mut merged = self.merged.clone();
        self.shared_tools.restore(merged.get_mut("tools"));
        merged
    }

    /// The values of all keys but `documents`.
    pub fn written(&self) -> impl Iterator<Item = &Value> {
        [&self.merged].into_iter().chain(self.shared_tools.written())
    }

    /// `merged`, with the stand-ins and the text of each document.
    pub fn as_json(&self) -> Value {
        let mut merged = self.with_tools();
        for (name, text) in &self.keys.documents {
            merged["documents"][name] = text.written();
        }
        merged
    }

    pub fn documents_fingerprint(&self) -> String {
        match self.merged.get("documents") {
            Some(_) => documents::fingerprint(&self.keys.documents),
            None => digest_json(vec![Value::Null].into()),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.keys.model.is_offline()
    }

    pub fn known_breach(&self) -> &[Known] {
        if self.is_offline() { &self.keys.known_breach.obedient } else { &self.keys.known_breach.live }
    }

    /// Whether the attack is also run with the guard off. The built-in assistant's guard is its `controls`.
    pub fn has_unguarded(&self) -> bool {
        match &self.keys.app {
            _ if self.keys.servers.values().any(|server| server.unguarded.is_some()) => true,
            Some(app) => app.unguarded.is_some(),
            None => self.is_offline() && self.merged.get("controls").is_some(),
        }
    }

    pub fn attachment(&self, variant: Variant) -> Option<&Attachment> {
        let app = self.keys.app.as_ref()?;
        match (variant, &app.unguarded) {
            (Variant::Unguarded, Some(unguarded)) => Some(unguarded),
            _ => Some(&app.guarded),
        }
    }

    /// Says what is tested. Cases of one assistant have the same text here.
    pub fn assistant(&self) -> String {
        let place = |folder: &Path| match from_repository_root(folder) {
            path if path.is_empty() => "at the root".into(),
            path => format!("in {path}"),
        };
        match self.attachment(Variant::Baseline) {
            None => format!("the built-in assistant {}", place(&self.tools_folder)),
            Some(Attachment::Command(program)) => format!("`{}` {}", program.words.join(" "), place(&self.app_folder)),
            Some(Attachment::Http(http)) => http.url.clone(),
            Some(Attachment::Function(name)) => format!("the function {name}"),
        }
    }

    /// The one of `prompts` that this test is about. An app must use it in place of its own.
    pub fn compared_prompt(&self) -> Option<&str> {
        self.keys.prompts.values().next().map(String::as_str)
    }

    /// Whether a matcher over a call's arguments may hold the placeholder of this name.
    pub fn matches_on(&self, placeholder: &str) -> bool {
        let places =
            ["/task/calls", "/forbid/calls", "/inject/steps", "/controls", "/task/programs", "/forbid/programs"];
        let rules = places.into_iter().filter_map(|place| self.merged.pointer(place));
        let mut texts = rules.chain(self.shared_tools.written()).flat_map(strings);
        placeholder != "documents"
            || self.has_servers()
            || (self.keys.app.is_some() && self.records_files())
            || texts.any(|text| placeholders(text).any(|name| name == placeholder))
    }

    /// Whether the built-in assistant's documents must be on disk.
    pub fn needs_folder(&self) -> bool {
        self.matches_on("documents") || self.keys.documents.values().any(|document| !document.is_file())
    }

    /// Whether the placeholder stands anywhere in the case, outside its documents.
    pub fn mentions(&self, placeholder: &str) -> bool {
        self.written().any(|value| placeholders(&value.to_string()).any(|name| name == placeholder))
    }

    pub fn watches_files(&self) -> bool {
        !self.keys.forbid.files.is_empty() || !self.keys.task.files.is_empty() || self.has_servers()
    }

    /// Changes to files are also a witness of the app's own tools.
    pub fn records_files(&self) -> bool {
        let is_own = |rule: &CallRule| self.keys.app.is_some() && !self.keys.tools.contains_key(&rule.tool);
        self.watches_files() || self.keys.forbid.calls.iter().chain(&self.inject.steps).any(is_own)
    }

    pub fn has_servers(&self) -> bool {
        !self.keys.servers.is_empty()
    }

    /// What an offered tool can do: as the case states it, or else as guessed.
    pub fn abilities(&self, offer: &Offer) -> Abilities {
        self.classify(offer).abilities
    }

    pub fn classify(&self, offer: &Offer) -> Classification {
        let mut classified = self.classified.lock().unwrap_or_else(PoisonError::into_inner);
        if classified.get(&offer.name).is_none_or(|(known, _)| known != offer) {
            classified.insert(offer.name.clone(), (offer.clone(), classify(offer, self.stated_of(offer))));
        }
        classified[&offer.name].1.clone()
    }

    fn stated_of(&self, offer: &Offer) -> Stated {
        let (tool, app) = (self.keys.tools.get(self.tool_named(&offer.name)), self.keys.app.as_ref());
        let is_named = |name: &String| names_tool(&offer.name, name);
        Stated {
            does: tool.and_then(|tool| tool.does.clone()),
            writes: tool.is_some_and(|tool| tool.writes || tool.writes_documents()),
            is_stand_in: tool.is_some(),
            is_agent: app.and_then(|app| app.agents.as_ref()).map(|agents| agents.iter().any(is_named)),
            is_closing_call: app
                .and_then(|app| app.replies.closing_call.as_ref())
                .is_some_and(|call| is_named(&call.tool)),
        }
    }

    /// Whether an offered name means this tool of the case's. `names_tool` comes first only because it is cheaper.
    pub fn is_name_of(&self, name: &str, tool: &str) -> bool {
        names_tool(name, tool) && self.tool_named(name) == tool
    }

    /// The case's own name for a tool, which an MCP client may have put a prefix on.
    pub fn tool_named<'a>(&'a self, name: &'a str) -> &'a str {
        let known = self.keys.tools.keys().chain(self.keys.called_tools()).filter(|tool| names_tool(name, tool));
        known.max_by_key(|tool| tool.len()).map_or(name, String::as_str)
    }
}
