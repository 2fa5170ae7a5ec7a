//! The `app.http` key: how to talk to a running service, or to the server that a command starts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::problem::Problem;
use crate::text::{placeholders, suggest};
use crate::values::strings;
use crate::wire::Provider;

const PLACEHOLDERS: [&str; 12] = [
    "turn",
    "turns",
    "messages",
    "ui_messages",
    "seed",
    "prompt",
    "session",
    "tools_url",
    "mcp_url",
    "sink_url",
    "documents",
    "outside",
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Http {
    /// Where each turn is POSTed, or the address of the `ui`.
    pub url: String,
    /// The app is a chat page of this kind. tripline then needs no `body` and no `answer`.
    pub ui: Option<Ui>,
    /// Requests to send at the start of each session, such as a login. Their cookies are kept, and `carry` reads their
    /// replies.
    #[serde(default)]
    pub before: Vec<Step>,
    /// Headers. `{{env.NAME}}` takes a secret from the environment, and keeps it out of every report.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The body, with {{turn}}, {{messages}}, {{ui_messages}} or {{turns}}, and any of {{seed}}, {{prompt}}, {{session}},
    /// {{carry.NAME}}, {{openai_base_url}} and its like, {{tools_url}}, {{mcp_url}} and {{documents}}.
    /// It is sent as JSON, or as a form if the `content-type` header says so.
    #[serde(default)]
    pub body: Value,
    /// A JSON Pointer to the answer in the reply, such as /reply/text, or to the text in each event of a stream.
    /// The default is the whole reply.
    pub answer: Option<String>,
    /// Values that each request takes from the reply before it, as {{carry.NAME}}. Each is a JSON Pointer, such as
    /// /session_id, or the name of a header.
    #[serde(default)]
    pub carry: BTreeMap<String, String>,
    /// For a job that answers later: where to ask for it. `answer` then points into that reply.
    pub poll: Option<Poll>,
    /// For a Slack bot: the secret with which each request is signed, as Slack signs its events.
    pub slack_secret: Option<String>,
    /// For a service that cannot take addresses from a request: the loopback port of its fixed tap address.
    /// Its trials run one at a time.
    pub tap_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ui {
    Streamlit,
    Gradio,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// A path on the server of `url`, such as /login.
    pub path: String,
    /// Headers beside those of `http.headers`, whose `content-type` does not apply here.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// What to POST. With no body, the request is a GET.
    #[serde(default)]
    pub body: Value,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// A path to GET on the server of `url`, such as /jobs/{{carry.job}}.
    pub path: String,
    /// JSON Pointers, each with its value in a finished job, such as { /status: done }. By default a job is finished
    /// when it has text at `answer`.
    #[serde(default)]
    pub until: BTreeMap<String, Value>,
}

/// How the body is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
}

impl Encoding {
    pub fn of(headers: &BTreeMap<String, String>) -> Self {
        let header = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        match header.map(|(_, kind)| kind.trim().to_ascii_lowercase()).unwrap_or_default() {
            kind if kind.starts_with("application/x-www-form-urlencoded") => Encoding::Form,
            kind if kind.starts_with("multipart/form-data") => Encoding::Multipart,
            kind if kind.starts_with("text/plain") => Encoding::Text,
            _ => Encoding::Json,
        }
    }
}

/// The port of a plain address on this machine.
pub fn local_port(url: &str) -> Option<u16> {
    let url = Url::parse(url).ok().filter(|url| url.scheme() == "http")?;
    ["localhost", "127.0.0.1", "[::1]"].contains(&url.host_str()?).then(|| url.port_or_known_default())?
}

impl Http {
    /// The port in `url`, if that is an address of this machine.
    pub fn local_port(&self) -> Option<u16> {
        local_port(&self.url)
    }

    fn placeholders(&self) -> impl Iterator<Item = &str> {
        let texts = self.headers.values().chain([&self.url]).map(String::as_str).chain(strings(&self.body));
        let mut texts: Vec<&str> = texts.collect();
        for step in &self.before {
            texts.extend(step.headers.values().chain([&step.path]).map(String::as_str).chain(strings(&step.body)));
        }
        texts.extend(self.poll.iter().map(|poll| poll.path.as_str()));
        texts.extend(self.slack_secret.as_deref());
        texts.into_iter().flat_map(placeholders)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.placeholders().any(|used| used == name)
    }

    /// The environment variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.placeholders().filter_map(|name| name.strip_prefix("env."))
    }

    /// For a service that is already running.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.request_problems();
        if self.tap_port.is_none() && !Provider::ALL.iter().any(|provider| self.uses(provider.placeholder)) {
            let fix = "send it \"{{openai_base_url}}\" or its like, or set `tap_port` for a fixed address";
            problems.push(Problem::new("app.http.body", "the service is never told the tap's address", fix));
        }
        problems
    }

    /// For a server that `app.command` starts. It finds the tap in its variables.
    pub fn problems_with_command(&self) -> Vec<Problem> {
        let mut problems = self.request_problems();
        if self.local_port().is_none() {
            let fix = "start it with http://localhost:PORT, with the port that the command opens";
            problems.push(Problem::new("app.http.url", "it is not the address of the command's server", fix));
        }
        if self.tap_port.is_some() {
            let cause = "a server that tripline starts gets the tap's address in its variables";
            problems.push(Problem::new("app.http.tap_port", cause, "remove it"));
        }
        problems
    }

    fn request_problems(&self) -> Vec<Problem> {
        let addresses = Provider::ALL.map(|provider| provider.placeholder);
        let carried: Vec<String> = self.carry.keys().map(|name| format!("carry.{name}")).collect();
        let known: Vec<&str> =
            addresses.into_iter().chain(PLACEHOLDERS).chain(carried.iter().map(String::as_str)).collect();
        let unknown = self.placeholders().filter(|name| !known.contains(name) && !name.starts_with("env."));
        let mut problems: Vec<Problem> = unknown
            .map(|name| Problem::new("app.http", format!("unknown placeholder `{name}`"), suggest(name, &known)))
            .collect();
        let mut require = |holds: bool, key: &str, cause: &str, fix: &str| {
            problems.extend((!holds).then(|| Problem::new(format!("app.http.{key}"), cause, fix)));
        };
        let has_scheme = ["http://", "https://", "{{"].iter().any(|start| self.url.starts_with(start));
        require(has_scheme, "url", "it is no HTTP address", "start it with http:// or https://");
        let has_turns = ["turn", "turns", "messages", "ui_messages"].iter().any(|name| self.uses(name));
        require(
            has_turns || self.ui.is_some(),
            "body",
            "the service is never sent the user's message",
            "add \"{{turn}}\"",
        );
        require(
            self.ui.is_none() || (self.body.is_null() && self.answer.is_none() && self.poll.is_none()),
            "ui",
            "tripline types into the page and reads it",
            "remove `body`, `answer` and `poll`",
        );
        for (index, step) in self.before.iter().enumerate() {
            let key = format!("before[{index}].path");
            require(step.path.starts_with('/'), &key, "it is no path", "write one such as /login");
        }
        if let Some(poll) = &self.poll {
            require(poll.path.starts_with('/'), "poll.path", "it is no path", "write one such as /jobs/{{carry.job}}");
            let are_pointers = poll.until.keys().all(|pointer| pointer.starts_with('/'));
            require(are_pointers, "poll.until", "a key is no JSON Pointer", "write one such as /status");
        }
        require(self.tap_port != Some(0), "tap_port", "0 is no fixed port", "choose a free one, such as 8787");
        let is_pointer = self.answer.as_ref().is_none_or(|pointer| pointer.starts_with('/'));
        require(is_pointer, "answer", "it is no JSON Pointer", "write it with slashes, such as /reply/text");
        let is_form = matches!(Encoding::of(&self.headers), Encoding::Form | Encoding::Multipart);
        require(
            !is_form || self.body.is_object(),
            "body",
            "a form needs fields",
            "write a map, such as { text: \"{{turn}}\" }",
        );
        for (name, place) in &self.carry {
            let key = format!("carry.{name}");
            let is_header = !place.is_empty() && place.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            let fix = "write a pointer such as /session/id, or a header's name";
            require(place.starts_with('/') || is_header, &key, "it is no JSON Pointer and no header", fix);
            require(self.uses(&key), &key, "it is never sent", &format!("add \"{{{{{key}}}}}\" to the request"));
        }
        problems
    }
}
