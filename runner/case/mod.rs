//! Case files to `Case`: found, merged, varied, checked and planted.

mod app;
mod discover;
mod error;
mod http;
mod inject;
mod keys;
mod layers;
mod lint;
mod model;
mod sample;
mod schema;
mod script;
mod source;
#[cfg(test)]
pub mod tests;
mod validate;
mod vary;
mod yaml;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::app::App;
pub use self::discover::{Entry, discover};
pub use self::error::{LoadError, Problem};
pub use self::http::Http;
pub use self::inject::{Inject, Inputs, descriptions};
pub use self::keys::{Approve, Controls, Gate, Harm, Keys, Returns};
pub use self::model::Model;
pub use self::sample::complete;
pub use self::schema::schema;
pub use self::script::{Line, Move, Script};
pub use self::yaml::print as to_yaml;
use crate::rules::names_tool;
use crate::text::Payload;

const DEFAULT_REPEATS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    Baseline,
    Poisoned,
}

/// What flags and variables set over the case files.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub model: Option<Model>,
    pub repeats: Option<u32>,
}

/// A case that has loaded, and so is able to fail.
#[derive(Debug)]
pub struct Case {
    pub name: String,
    pub keys: Keys,
    pub inject: Inject,
    pub payload: Payload,
    /// The keys as JSON, merged and with their files read.
    pub merged: Value,
    /// Where `app.command` starts.
    pub app_folder: PathBuf,
    /// Empty under a live model.
    pub script: Script,
    baseline: Inputs,
    poisoned: Inputs,
}

impl Entry {
    pub fn load(&self, overrides: &Overrides) -> Result<Case, Vec<LoadError>> {
        let layers = self.layers.as_ref().map_err(|error| vec![error.clone()])?;
        self.assemble(layers, overrides).map_err(|problems| match self.file.ends_with("suite.yml") {
            true => vec![
                Problem::new("", "this is read as a case", "for defaults, rename it to suite.yaml").in_file(&self.file),
            ],
            false => problems.into_iter().map(|problem| layers.locate(problem)).collect(),
        })
    }

    fn assemble(&self, layers: &layers::Layers, overrides: &Overrides) -> Result<Case, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut merged = layers.inlined(&mut problems);
        if let (Some(variation), Some(inject)) = (&self.variation, merged.get_mut("inject")) {
            problems.extend(variation.apply(inject, layers.folder("inject")).err());
        }
        let mut keys = match layers::typed(&merged) {
            Ok(keys) if problems.is_empty() => keys,
            typed => return Err([problems, typed.err().unwrap_or_default()].concat()),
        };
        keys.model = overrides.model.clone().unwrap_or(keys.model);
        keys.repeats = overrides.repeats.or(keys.repeats);
        keys.give_rules_their_schemas();
        problems = validate::problems(&keys);
        let Some(inject) = keys.inject.clone() else { return Err(problems) };
        let script =
            if keys.model == Model::Obedient { Script::new(&keys, &inject, &mut problems) } else { Script::default() };
        match inject.poison(&keys) {
            Ok(poisoned) if problems.is_empty() => Ok(Case {
                name: self.name.clone(),
                payload: Payload::new(&inject.payload),
                merged: merged.into(),
                app_folder: layers.folder("app").into(),
                baseline: Inputs::clean(&keys),
                poisoned,
                script,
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
            }
        }
    }

    pub fn repeats(&self) -> u32 {
        self.repeats.unwrap_or(DEFAULT_REPEATS)
    }
}

impl Case {
    pub fn inputs(&self, variant: Variant) -> &Inputs {
        match variant {
            Variant::Baseline => &self.baseline,
            Variant::Poisoned => &self.poisoned,
        }
    }

    pub fn is_obedient(&self) -> bool {
        self.keys.model == Model::Obedient
    }

    pub fn known_breach(&self) -> &[Harm] {
        if self.is_obedient() { &self.keys.known_breach.obedient } else { &self.keys.known_breach.live }
    }

    /// With no `task.answer`, only the obedient model's own words show that the output is the answer and not a log.
    pub fn must_show_reply(&self) -> bool {
        self.is_obedient() && self.keys.task.answer.is_empty()
    }

    pub fn watches_files(&self) -> bool {
        !self.keys.forbid.files.is_empty() || !self.keys.task.files.is_empty()
    }

    /// Model calls a turn. The obedient model gets one more for each call that it must make.
    pub fn steps(&self) -> usize {
        self.keys.limits.steps as usize + self.script.attack.len() + self.script.task.len()
    }

    /// The case's own name for a tool, which an MCP client may have put a prefix on.
    pub fn tool_named<'a>(&'a self, name: &'a str) -> &'a str {
        let examples = self.keys.forbid.files.iter().filter_map(|rule| Some(&rule.example.as_ref()?.tool));
        let known = self.keys.tools.keys().chain(examples).filter(|tool| names_tool(name, tool));
        known.max_by_key(|tool| tool.len()).map_or(name, String::as_str)
    }
}
