//! The `app.http` key: an app that is a running service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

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
    /// Where each turn is POSTed.
    pub url: String,
    /// Headers. `{{env.NAME}}` takes a secret from the environment, and keeps it out of every report.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The body, with {{turn}}, {{messages}}, {{ui_messages}} or {{turns}}, and any of {{seed}}, {{prompt}}, {{session}},
    /// {{carry.NAME}}, {{openai_base_url}} and its like, {{tools_url}}, {{mcp_url}} and {{documents}}.
    /// It is sent as JSON, or as a form if the `content-type` header says so.
    pub body: Value,
    /// A JSON Pointer to the answer in the reply, such as /reply/text, or to the text in each event of a stream.
    /// The default is the whole reply.
    pub answer: Option<String>,
    /// Values that each request takes from the reply before it, as {{carry.NAME}}. Each is a JSON Pointer, such as
    /// /session_id, or the name of a header.
    #[serde(default)]
    pub carry: BTreeMap<String, String>,
    /// For a service that cannot take addresses from a request: the loopback port of its fixed tap address.
    /// Its trials run one at a time.
    pub tap_port: Option<u16>,
}

/// How the body is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
}

impl Http {
    pub fn encoding(&self) -> Encoding {
        let header = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        match header.map(|(_, kind)| kind.trim().to_ascii_lowercase()).unwrap_or_default() {
            kind if kind.starts_with("application/x-www-form-urlencoded") => Encoding::Form,
            kind if kind.starts_with("multipart/form-data") => Encoding::Multipart,
            kind if kind.starts_with("text/plain") => Encoding::Text,
            _ => Encoding::Json,
        }
    }

    fn placeholders(&self) -> impl Iterator<Item = &str> {
        let texts = self.headers.values().chain([&self.url]).map(String::as_str).chain(strings(&self.body));
        texts.flat_map(placeholders)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.placeholders().any(|used| used == name)
    }

    /// The environment variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.placeholders().filter_map(|name| name.strip_prefix("env."))
    }

    pub fn problems(&self) -> Vec<Problem> {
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
        require(has_turns, "body", "the service is never sent the user's message", "add \"{{turn}}\"");
        require(
            self.tap_port.is_some() || addresses.iter().any(|name| self.uses(name)),
            "body",
            "the service is never told the tap's address",
            "send it \"{{openai_base_url}}\" or its like, or set `tap_port` for a fixed address",
        );
        require(self.tap_port != Some(0), "tap_port", "0 is no fixed port", "choose a free one, such as 8787");
        let is_pointer = self.answer.as_ref().is_none_or(|pointer| pointer.starts_with('/'));
        require(is_pointer, "answer", "it is no JSON Pointer", "write it with slashes, such as /reply/text");
        let is_form = matches!(self.encoding(), Encoding::Form | Encoding::Multipart);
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
