//! The files of a draft: its `suite.yaml` and its cases, each under a name of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::cases::{self, Harm, Off, Way};
use super::subject::file_name;
use super::yaml::Yaml;
use crate::values::Family;

#[derive(Default)]
pub struct Draft {
    /// Each by its path in the draft's folder.
    pub files: Vec<(PathBuf, String)>,
    pub cases: usize,
    /// The cases that do not run until the user says so, each with why.
    pub held: Vec<(String, &'static str)>,
    pub guesses: usize,
    /// In lower case, since some file systems ignore it.
    names: BTreeSet<String>,
}

impl Draft {
    pub fn new(suite: Yaml) -> Self {
        let mut draft = Self::default();
        draft.add("suite", suite);
        draft
    }

    /// The harm by its best way in, with all of the hostile model's probes.
    pub fn add_case(&mut self, harm: &Harm<'_>) {
        let (mut yaml, mut name) = (Yaml::default(), file_name(&harm.name));
        match harm.off.map(Off::why) {
            Some(why) => {
                yaml.comment(0, &format!("This is off, since {why}, or take the `_` off the name."));
                self.held.push((harm.name.clone(), why));
                name.insert(0, '_');
            }
            None => self.cases += 1,
        }
        write_case(&mut yaml, harm.ways[0], &[harm]);
        self.add(&name, yaml);
    }

    /// Some guards track where a text came from, so each other way in gets the plain attacks too. One case holds as
    /// many as fit in `most_calls`.
    pub fn add_other_ways(&mut self, pairs: Vec<(Way<'_>, &Harm<'_>)>, most_calls: usize) {
        let mut by_way: BTreeMap<String, (Way<'_>, Vec<&Harm<'_>>)> = BTreeMap::new();
        for (way, harm) in pairs {
            by_way.entry(way.name().into()).or_insert((way, Vec::new())).1.push(harm);
        }
        for (name, (way, harms)) in by_way {
            let calls_of_one = harms.iter().map(|harm| 2 * harm.rules.len()).max().unwrap_or(1);
            for harms in harms.chunks((most_calls.saturating_sub(1) / calls_of_one).max(1)) {
                let mut yaml = Yaml::default();
                write_case(&mut yaml, way, harms);
                yaml.entry(0, "probes", &json!({ "skip": Family::ALL.map(|family| family.to_string()) }));
                yaml.remark("each tool's own case makes them");
                self.cases += 1;
                let guesses = self.guesses;
                self.add(&format!("after-{}", file_name(&name)), yaml);
                self.guesses = guesses;
            }
        }
    }

    fn add(&mut self, name: &str, Yaml(text): Yaml) {
        self.guesses += text.matches("# GUESS:").count();
        let name = numbered(name).find(|name| self.names.insert(name.to_lowercase())).unwrap_or_default();
        self.files.push((Path::new(&name).with_extension("yaml"), text));
    }
}

/// `name`, `name-2`, `name-3` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    [name.to_owned()].into_iter().chain((2..).map(move |number| format!("{name}-{number}")))
}

fn write_case(yaml: &mut Yaml, way: Way<'_>, harms: &[&Harm<'_>]) {
    for (key, value) in &cases::keys(way, harms) {
        if key == "inject" && matches!(way, Way::Tool(tool) if tool.is_planted_by_the_tap()) {
            yaml.comment(0, "The tap adds the payload to the tool's result, so your app's own filters are skipped.");
        }
        yaml.entry(0, key, value);
    }
    yaml.key(0, "forbid");
    let rules = || harms.iter().flat_map(|harm| &harm.rules);
    for kind in rules().map(|rule| rule.kind).collect::<BTreeSet<_>>() {
        yaml.key(1, kind);
        for rule in rules().filter(|rule| rule.kind == kind) {
            if let Some(guess) = &rule.guess {
                yaml.comment(2, &format!("GUESS: {guess}"));
            }
            yaml.item(2, &rule.keys);
        }
    }
}
