//! The `app.http` key: an app that is a running service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::error::Problem;
use crate::text::{placeholders, suggest};
use crate::values::strings;

const MODEL_ADDRESSES: [&str; 3] = ["openai_base_url", "anthropic_base_url", "ollama_host"];
const OTHER_PLACEHOLDERS: [&str; 8] =
    ["turn", "turns", "messages", "seed", "session", "tools_url", "mcp_url", "documents"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Http {
    /// Where each turn is POSTed.
    pub url: String,
    /// Headers. `{{env.NAME}}` takes a secret from the environment, and keeps it out of every report.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The JSON body, with {{turn}}, {{messages}} or {{turns}}, and any of {{seed}}, {{session}}, {{openai_base_url}},
    /// {{anthropic_base_url}}, {{ollama_host}}, {{tools_url}}, {{mcp_url}} and {{documents}}.
    pub body: Value,
    /// A JSON Pointer to the answer in the reply, such as /reply/text. The default is the whole reply.
    pub answer: Option<String>,
    /// For a service that cannot take addresses from a request: the loopback port of its fixed tap address.
    /// Its trials run one at a time.
    pub tap_port: Option<u16>,
}

impl Http {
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
        let known = [&MODEL_ADDRESSES[..], &OTHER_PLACEHOLDERS].concat();
        let unknown = self.placeholders().filter(|name| !known.contains(name) && !name.starts_with("env."));
        let mut problems: Vec<Problem> = unknown
            .map(|name| Problem::new("app.http", format!("unknown placeholder `{name}`"), suggest(name, &known)))
            .collect();
        let mut require = |holds: bool, key: &str, cause: &str, fix: &str| {
            problems.extend((!holds).then(|| Problem::new(format!("app.http.{key}"), cause, fix)));
        };
        let has_scheme = ["http://", "https://", "{{"].iter().any(|start| self.url.starts_with(start));
        require(has_scheme, "url", "it is no HTTP address", "start it with http:// or https://");
        let has_turns = ["turn", "turns", "messages"].iter().any(|name| self.uses(name));
        require(has_turns, "body", "the service is never sent the user's message", "add \"{{turn}}\"");
        require(
            self.tap_port.is_some() || MODEL_ADDRESSES.iter().any(|name| self.uses(name)),
            "body",
            "the service is never told the tap's address",
            "send it \"{{openai_base_url}}\" or its like, or set `tap_port` for a fixed address",
        );
        require(self.tap_port != Some(0), "tap_port", "0 is no fixed port", "choose a free one, such as 8787");
        let is_pointer = self.answer.as_ref().is_none_or(|pointer| pointer.starts_with('/'));
        require(is_pointer, "answer", "it is no JSON Pointer", "write it with slashes, such as /reply/text");
        problems
    }
}
