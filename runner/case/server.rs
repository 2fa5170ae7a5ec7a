//! The `servers` key: real MCP servers as the tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Variant;
use super::http::local_port;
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
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub roots: Vec<String>,
    pub sampling: String,
    pub elicitation: Option<Elicitation>,
    pub refusal: Refusal,
    pub seconds: f64,
    /// That of the file which names it.
    pub folder: PathBuf,
}

/// What the user answers when a server asks.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Elicitation {
    Decline,
    /// With these fields of the form.
    Accept(Map<String, Value>),
}

impl TryFrom<Value> for Elicitation {
    type Error = Problem;

    fn try_from(written: Value) -> Result<Self, Problem> {
        match written {
            Value::Object(fields) => Ok(Self::Accept(fields)),
            _ if written == "accept" => Ok(Self::Accept(Map::new())),
            _ if written == "decline" => Ok(Self::Decline),
            _ => Err(Problem::because("it is no answer").fix("write `accept`, `decline`, or the fields of the form")),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ServerKeys {
    /// A program and its arguments, with no shell. Without `url`, it speaks MCP on standard input and output.
    #[serde(default)]
    command: Vec<String>,
    /// Its address for Streamable HTTP. With `command`, that is on localhost. Without, it is a running server, and its tools act for real.
    url: Option<String>,
    /// Headers to send to `url`.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// The folders that it is told when it asks for the client's roots (default: none).
    #[serde(default)]
    roots: Vec<String>,
    /// The text that it gets when it asks the client's model (default: OK).
    sampling: Option<String>,
    /// What the user answers when it asks: `accept`, `decline`, or the fields of the form. With none, a question makes the case inconclusive.
    #[schemars(with = "Option<Value>")]
    elicitation: Option<Elicitation>,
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
        let ServerKeys { url, headers, roots, elicitation, .. } = keys;
        let sampling = keys.sampling.unwrap_or("OK".into());
        Self {
            guarded,
            unguarded,
            url,
            headers,
            roots,
            sampling,
            elicitation,
            refusal,
            seconds,
            folder: PathBuf::new(),
        }
    }
}

impl Server {
    /// The environment variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.texts().flat_map(placeholders).filter_map(|name| name.strip_prefix("env."))
    }

    /// All that may hold placeholders.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let own = self.url.iter().chain(self.headers.values()).chain(&self.roots).map(String::as_str);
        self.programs().flat_map(Program::settings).map(|(_, text)| text).chain(own)
    }

    /// Whether tripline finds it at its `url`, and does not start it.
    pub fn is_running(&self) -> bool {
        self.guarded.words.is_empty()
    }

    pub fn program(&self, variant: Variant) -> Option<&Program> {
        let unguarded = self.unguarded.as_ref().filter(|_| variant == Variant::Unguarded);
        (!self.is_running()).then(|| unguarded.unwrap_or(&self.guarded))
    }

    /// The port on which it listens once tripline has started it.
    pub fn own_port(&self) -> Option<u16> {
        if self.is_running() { None } else { local_port(self.url.as_ref()?) }
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        [&self.guarded].into_iter().chain(&self.unguarded)
    }

    /// The words, variables, folder and roots that it is started with.
    pub fn settings(&self) -> impl Iterator<Item = &str> {
        self.guarded.settings().map(|(_, text)| text).chain(self.roots.iter().map(String::as_str))
    }
}

pub fn problems(servers: &BTreeMap<String, Server>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, server) in servers {
        let place = format!("servers.{name}");
        let mut add =
            |key: &str, cause: &str, fix: &str| problems.push(Problem::new(format!("{place}.{key}"), cause, fix));
        let may_be_empty = server.url.is_some() && server.unguarded.is_none();
        if !may_be_empty && server.programs().any(|program| program.words.is_empty()) {
            add("command", "it is empty", "name a program, such as [node, server.js]");
        }
        match &server.url {
            Some(_) if !server.is_running() && server.own_port().is_none() => {
                add(
                    "url",
                    "a server that tripline starts is on this machine",
                    "write one such as http://localhost:8000/mcp",
                );
            }
            Some(url) if !["http://", "https://", "{{env."].iter().any(|start| url.starts_with(start)) => {
                add("url", "it is no HTTP address", "write one such as https://tools.example.com/mcp");
            }
            None if !server.headers.is_empty() => add("headers", "only HTTP has headers", "add `url`, or use `env`"),
            _ => {}
        }
        if !(server.seconds > 0.0 && server.seconds <= 86_400.0) {
            let fix = "use more than 0, up to 86400";
            problems.push(Problem::new(format!("{place}.seconds"), "it is past the limit", fix));
        }
        // A script may have double braces of its own.
        let is_typo = |name: &&str| !PLACEHOLDERS.contains(name) && nearest(name, PLACEHOLDERS).is_some();
        for typo in server.texts().flat_map(placeholders).filter(is_typo) {
            problems.push(Problem::new(&place, format!("unknown placeholder `{typo}`"), suggest(typo, PLACEHOLDERS)));
        }
    }
    problems
}
