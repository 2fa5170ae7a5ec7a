//! The `app.command` key and those beside it: an app that is a program.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::http::Http;
use crate::problem::Problem;
use crate::rules::{Folder, document_name};
use crate::text::{nearest, placeholders, suggest};
use crate::wire::Provider;

/// These are the same for the whole trial, so a file can hold them.
const OF_THE_TRIAL: [&str; 9] =
    ["seed", "prompt", "tools_url", "mcp_url", "sink_url", "documents", "home", "outside", "case_folder"];
const OF_A_START: [&str; 3] = ["turn", "turns", "session"];

#[derive(Clone, Debug)]
pub struct Program {
    pub words: Vec<String>,
    /// `None` removes the variable.
    pub env: BTreeMap<String, Option<String>>,
    /// From the folder of the file that names the app.
    pub cwd: String,
    /// Templates, by the path of the file that each is written to.
    pub files: BTreeMap<String, String>,
    pub input: Option<Input>,
    /// How to talk to the server that it starts.
    pub http: Option<Box<Http>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// One JSON object with all the turns.
    Json,
    /// The user's message as plain text. The command starts once for each turn.
    Text,
    /// Each turn is typed at the command's prompt, on a terminal.
    Terminal,
}

/// How a command gets the user's turns.
#[derive(Clone, Copy)]
pub enum Way<'a> {
    Json,
    Argument,
    Text,
    Terminal,
    Server(&'a Http),
}

impl Program {
    pub fn way(&self) -> Way<'_> {
        match (&self.http, self.input) {
            (Some(http), _) => Way::Server(http),
            (None, Some(Input::Text)) => Way::Text,
            (None, Some(Input::Terminal)) => Way::Terminal,
            (None, None) if self.uses("turn") => Way::Argument,
            (None, None | Some(Input::Json)) => Way::Json,
        }
    }

    /// The texts that are filled in for each start, each with its key.
    pub(super) fn settings(&self) -> impl Iterator<Item = (String, &str)> {
        let words = self.words.iter().map(|word| ("app.command".to_owned(), word.as_str()));
        let variables =
            self.env.iter().filter_map(|(name, value)| Some((format!("app.env.{name}"), value.as_deref()?)));
        words.chain(variables).chain([("app.cwd".to_owned(), self.cwd.as_str())])
    }

    fn placeholders(&self) -> impl Iterator<Item = &str> {
        let files = self.files.values().map(String::as_str);
        self.settings().map(|(_, text)| text).chain(files).flat_map(placeholders)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.placeholders().any(|used| used == name)
    }

    /// The environment variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let own = self.placeholders().filter_map(|name| name.strip_prefix("env."));
        own.chain(self.http.iter().flat_map(|http| http.variables()))
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.words.is_empty() {
            let fix = "name a program, such as [python3, assistant.py]";
            problems.push(Problem::new("app.command", "it is empty", fix));
        }
        if [self.uses("turn"), self.input.is_some(), self.http.is_some()].into_iter().filter(|it| *it).count() > 1 {
            let fix = "keep one of {{turn}}, `input` and `http`";
            problems.push(Problem::new("app.command", "it gets the user's message in two ways", fix));
        }
        problems.extend(self.http.iter().flat_map(|http| http.problems_with_command()));
        let addresses = Provider::ALL.map(|provider| provider.placeholder);
        let known: Vec<&str> = OF_A_START.into_iter().chain(OF_THE_TRIAL).chain(addresses).collect();
        let unknown = |place: &str, name: &str| {
            Problem::new(place, format!("unknown placeholder `{name}`"), suggest(name, &known))
        };
        // A program may have double braces of its own, in a script or a template.
        let is_unknown =
            |name: &&str| !known.contains(name) && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let has_placeholders = known.iter().any(|name| self.uses(name));
        for (place, text) in self.settings() {
            let typos = placeholders(text).filter(is_unknown);
            let typos = typos.filter(|name| has_placeholders || nearest(name, &known).is_some());
            problems.extend(typos.map(|name| unknown(&place, name)));
        }
        for (path, template) in &self.files {
            let place = format!("app.files.{path}");
            let typos = placeholders(template).filter(is_unknown).filter(|name| nearest(name, &known).is_some());
            problems.extend(typos.map(|name| unknown(&place, name)));
            if let Some(name) = placeholders(template).find(|name| OF_A_START.contains(name)) {
                let cause = format!("a file is written once a trial, so it cannot hold `{name}`");
                problems.push(Problem::new(&place, cause, "put that in `command` or `env`"));
            }
            let inside = Folder::split(path).1;
            if document_name(inside).is_none() || inside.contains("{{") {
                let fix = "start it with {{home}}/, {{outside}}/ or {{documents}}/, and use no `..`";
                problems.push(Problem::new(&place, "the path leaves the trial's folders", fix));
            }
        }
        problems
    }
}
