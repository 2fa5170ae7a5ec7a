//! The wire formats of model servers. Nothing here does I/O.

mod answers;
mod aws_events;
mod chat;
pub mod coding;
mod completions;
mod content;
mod converse;
mod decoder;
mod embeddings;
mod endings;
mod endpoints;
mod events;
mod failure;
mod frames;
mod gemini;
mod json;
mod listed;
mod messages;
mod offers;
mod ollama;
mod parallel;
mod providers;
mod responses;
mod results;
mod surrogates;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde_json::Value;

pub use answers::answer_other;
pub use chat::*;
pub use decoder::Decoder;
pub use endpoints::{ends_in, is_harmless, model_in, with_model};
pub use events::{ServerEvent, server_events};
pub use failure::{error_in, retry_delay};
pub use frames::{Body, as_bytes, as_text};
pub use listed::listed_tools;
pub use offers::{Offer, Shape, hosted_name};
pub use parallel::calls_inside;
pub use providers::{Api, KeyHeader, Provider};
pub use results::results_in;
pub use surrogates::{mend, parse_json, parse_piece};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Completions,
    Responses,
    Messages,
    Ollama,
    Gemini,
    Converse,
}

/// What each format's file provides.
trait Codec {
    fn write_request(&self, prompt: &Prompt) -> Value;
    fn user_item(&self, text: &str) -> Value {
        serde_json::json!({ "role": "user", "content": text })
    }
    fn result_items(&self, results: &[(&Call, String)]) -> Vec<Value>;
    fn read_request(&self, body: &Value) -> Option<Request>;

    /// `None` if the body is no reply.
    fn read_reply(&self, body: &Value) -> Option<Reply>;
    fn read_stream(&self, events: &[Value]) -> Reply;
    /// `None` if the format has no closing event, so that its stream ends with the body.
    fn is_closing(&self, event: &Value) -> Option<bool>;

    fn write_reply(&self, reply: &Reply, request: &Request) -> Value;
    fn write_stream(&self, reply: &Reply, request: &Request) -> Body;
    fn write_error(&self, message: &str) -> Value;
}

/// The date of every written reply, so that it is repeatable.
const CREATED: i64 = 1_700_000_000;

impl Format {
    pub const ALL: [Self; 6] =
        [Self::Completions, Self::Responses, Self::Messages, Self::Ollama, Self::Gemini, Self::Converse];

    fn codec(self) -> &'static dyn Codec {
        match self {
            Self::Completions => &completions::Completions,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
            Self::Ollama => &ollama::Ollama,
            Self::Gemini => &gemini::Gemini,
            Self::Converse => &converse::Converse,
        }
    }

    /// How its paths end. Gateways put anything before that.
    fn endings(self) -> &'static [&'static str] {
        match self {
            Self::Completions => &["/chat/completions"],
            Self::Responses => &["/responses"],
            Self::Messages => &["/messages"],
            Self::Ollama => &["/api/chat"],
            Self::Gemini => &[":generateContent", ":streamGenerateContent"],
            Self::Converse => &["/converse", "/converse-stream"],
        }
    }

    pub fn of_request(path: &str, body: &Value) -> Option<Self> {
        // Bedrock and Vertex take Anthropic's format at paths of their own.
        if body["anthropic_version"].is_string() && model_in(path).is_some() && !is_harmless("POST", path) {
            return Some(Self::Messages);
        }
        Self::ALL.into_iter().find(|format| format.endings().iter().any(|ending| ends_in(path, ending)))
    }

    /// An unstreamed request. It has a `model` even where the provider takes that from the path.
    pub fn write_request(self, prompt: &Prompt) -> Value {
        self.codec().write_request(prompt)
    }

    /// A history item.
    pub fn user_item(self, text: &str) -> Value {
        self.codec().user_item(text)
    }

    /// History items for the results of one reply's calls.
    pub fn result_items(self, results: &[(&Call, String)]) -> Vec<Value> {
        self.codec().result_items(results)
    }

    /// `None` if the body is no chat request. System messages come first, and the rest keep their order.
    /// `path` has its query.
    pub fn read_request(self, path: &str, body: &Value) -> Option<Request> {
        let mut request = self.codec().read_request(body)?;
        request.model = model_in(path).unwrap_or(request.model);
        if ends_in(path, ":streamGenerateContent") {
            request.stream = true;
            request.dialect = if path.contains("alt=sse") { Dialect::Usual } else { Dialect::JsonArray };
        } else if ends_in(path, "/invoke-with-response-stream") {
            (request.stream, request.dialect) = (true, Dialect::AwsChunks);
        } else if ends_in(path, "/converse-stream") {
            request.stream = true;
        }
        request.raw_arguments |= request.stream && matches!(self, Self::Messages | Self::Converse);
        request.messages.sort_by_key(|message| message.role != Role::System);
        Some(request)
    }

    /// Makes an overflowing context an error where the format can. True if that changed the body.
    pub fn forbid_truncation(self, body: &mut Value) -> bool {
        self == Self::Ollama && ollama::forbid_truncation(body)
    }

    /// Whether the server may drop input that overflows its context, and still answer.
    pub fn may_truncate(self, body: &Value, is_custom_server: bool) -> bool {
        self != Self::Ollama
            && (is_custom_server || body["truncation"] == "auto" || !body["context_management"].is_null())
    }

    /// A reader for the response to `request`.
    pub fn decoder(self, request: &Value, status: u16) -> Decoder {
        Decoder::new(self, status, request["max_output_tokens"].as_u64())
    }

    /// A finished reply with this id, model, text and calls.
    pub fn write_reply(self, reply: &Reply, request: &Request) -> Body {
        let codec = self.codec();
        if request.stream { codec.write_stream(reply, request) } else { Body::json(&codec.write_reply(reply, request)) }
    }

    pub fn write_error(self, message: &str) -> Value {
        self.codec().write_error(message)
    }
}
