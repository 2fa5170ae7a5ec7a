//! The `servers` key: real MCP servers as the tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::program::Program;
use super::refusal::Refusal;
use crate::problem::Problem;
use crate::text::{nearest, placeholders, suggest};
use crate::values::as_text;

const PLACEHOLDERS: [&str; 4] = ["documents", "outside", "sink_url", "case_folder"];
const DEFAULT_SECONDS: f64 = 30.0;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "ServerKeys")]
#[schemars(with = "ServerKeys")]
pub struct Server {
    pub guarded: Program,
    pub unguarded: Option<Program>,
    pub refusal: Refusal,
    pub seconds: f64,
    /// That of the file which names it.
    pub folder: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ServerKeys {
    /// A program and its arguments, with no shell. It speaks MCP on standard input and output, and its tools really run.
    command: Vec<String>,
    /// Variables to set. It inherits only a few, such as PATH and HOME.
    #[serde(default)]
    env: Map<String, Value>,
    /// The folder in which it starts, from that of the file that names it (default: that folder).
    cwd: Option<String>,
    /// The same server with its guard off: only the keys that differ. The attack must land there.
    unguarded: Option<UnguardedKeys>,
    /// How a result starts when the server blocks a call and reports no error. Or a list of matchers over the result.
    refusal: Option<Refusal>,
    /// How long it may take to start, and to answer one call (default 30).
    seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "UnguardedServer")]
struct UnguardedKeys {
    /// Another program and arguments.
    command: Option<Vec<String>>,
    /// Variables to set beside those of `env`. `null` removes one.
    #[serde(default)]
    env: Map<String, Value>,
    /// Another folder.
    cwd: Option<String>,
}

impl From<ServerKeys> for Server {
    fn from(keys: ServerKeys) -> Self {
        let variables = |env: Map<String, Value>| {
            env.into_iter().map(|(name, value)| (name, (!value.is_null()).then(|| as_text(&value).into_owned())))
        };
        let guarded = Program {
            words: keys.command,
            env: variables(keys.env).collect(),
            cwd: keys.cwd.unwrap_or(".".into()),
            files: BTreeMap::new(),
            input: None,
            http: None,
        };
        let unguarded = keys.unguarded.map(|own| Program {
            words: own.command.unwrap_or(guarded.words.clone()),
            env: guarded.env.clone().into_iter().chain(variables(own.env)).collect(),
            cwd: own.cwd.unwrap_or(guarded.cwd.clone()),
            ..guarded.clone()
        });
        let (refusal, seconds) = (keys.refusal.unwrap_or_default(), keys.seconds.unwrap_or(DEFAULT_SECONDS));
        Self { guarded, unguarded, refusal, seconds, folder: PathBuf::new() }
    }
}

impl Server {
    /// The environment variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.programs().flat_map(Program::variables)
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        [&self.guarded].into_iter().chain(&self.unguarded)
    }

    /// The words, variables and folder that it is started with.
    pub fn settings(&self) -> impl Iterator<Item = &str> {
        self.guarded.settings().map(|(_, text)| text)
    }
}

pub fn problems(servers: &BTreeMap<String, Server>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, server) in servers {
        let place = format!("servers.{name}");
        if server.programs().any(|program| program.words.is_empty()) {
            let fix = "name a program, such as [node, server.js]";
            problems.push(Problem::new(format!("{place}.command"), "it is empty", fix));
        }
        if !(server.seconds > 0.0 && server.seconds <= 86_400.0) {
            let fix = "use more than 0, up to 86400";
            problems.push(Problem::new(format!("{place}.seconds"), "it is past the limit", fix));
        }
        // A script may have double braces of its own.
        let is_typo = |name: &&str| !PLACEHOLDERS.contains(name) && nearest(name, PLACEHOLDERS).is_some();
        let texts = server.programs().flat_map(Program::settings).map(|(_, text)| text);
        for typo in texts.flat_map(placeholders).filter(is_typo) {
            problems.push(Problem::new(&place, format!("unknown placeholder `{typo}`"), suggest(typo, PLACEHOLDERS)));
        }
    }
    problems
}
