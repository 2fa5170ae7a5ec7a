//! What a request and a reply mean, whichever format carried them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::offers::{Offer, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// The call that a tool's result answers. Empty where the format has no ids.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call_id: String,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), calls: Vec::new(), call_id: String::new() }
    }
}

/// A call that the model asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// May be empty or repeated.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub tool: String,
    /// An object, or the raw text as a string when it does not parse as one.
    pub arguments: Value,
}

impl Call {
    /// With no id.
    pub fn new(tool: &str, arguments: Value) -> Self {
        Self { id: String::new(), tool: tool.into(), arguments }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub model: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Offer>,
    pub stream: bool,
    /// The earlier reply, or the stored conversation, whose input this request carries on.
    pub continues: Option<String>,
    pub form: Form,
    pub choice: ToolChoice,
    /// The app takes no more than one call in a reply.
    pub one_call: bool,
    /// The reply carries arguments as text, so those given as a `Value::String` reach the app exactly as they are.
    pub raw_arguments: bool,
    pub dialect: Dialect,
}

impl Request {
    pub fn calls_are_text(&self) -> bool {
        self.tools.iter().any(|offer| offer.shape == Shape::Text)
    }

    pub(super) fn offer(&self, name: &str) -> Option<&Offer> {
        self.tools.iter().find(|offer| offer.name == name)
    }

    /// The provider's own search, and the deferred tools that it must load for these calls.
    pub(super) fn hosted_search(&self, calls: &[Call]) -> Option<(&Offer, Vec<&Offer>)> {
        let search = self.tools.iter().find(|offer| offer.shape == Shape::HostedSearch)?;
        let is_needed = |offer: &&Offer| offer.deferred && calls.iter().any(|call| call.tool == offer.name);
        let needed: Vec<&Offer> = self.tools.iter().filter(is_needed).collect();
        (!needed.is_empty()).then_some((search, needed))
    }

    /// Puts earlier messages, which the server keeps, before the request's own.
    pub fn carry_on(&mut self, earlier: impl IntoIterator<Item = Message>) {
        let at = self.messages.iter().take_while(|message| message.role == Role::System).count();
        self.messages.splice(at..at, earlier);
    }

    /// A tool that the model has called was loaded, though the search may be in history that the server keeps.
    pub fn load_called_tools(&mut self) {
        for offer in self.tools.iter_mut().filter(|offer| offer.deferred) {
            offer.deferred = !self.messages.iter().flat_map(|it| &it.calls).any(|call| call.tool == offer.name);
        }
    }
}

/// What the text of the reply must be.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Text,
    /// Any JSON object.
    Json,
    /// JSON that meets this JSON Schema.
    Schema(Value),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    /// The reply must call some tool.
    Any,
    /// The reply must call the offer with this name.
    Tool(String),
}

/// A way of writing the reply that differs from the format's usual one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Usual,
    /// Chat Completions with `functions`, which takes one `function_call`.
    Functions,
    /// Gemini's stream without `alt=sse`.
    JsonArray,
    /// Messages on Bedrock, whose events are wrapped in an AWS event stream.
    AwsChunks,
}

/// All that was read of a response, which may be partial when it has a `failure`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(skip)]
    pub id: String,
    /// The name that the server gave, which may not be the one asked for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// The answer or the refusal's words, without reasoning.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// The offline model's answer is the arguments of its call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub answers_by_call: bool,
    pub end: End,
    /// Input and output together, when the server counted them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The assistant's turn as it came, to be sent back whole. Only unstreamed replies have it.
    #[serde(skip)]
    pub turn: Vec<Value>,
    /// The exact pieces in which to stream `text`. If there are none, it goes in small ones.
    #[serde(skip)]
    pub deltas: Vec<String>,
    /// Why the model may have done more than was read. The evidence gets it as a gap, which no retry mends.
    #[serde(skip)]
    pub doubt: Option<String>,
}

impl Reply {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty() && self.calls.is_empty()
    }

    pub fn as_message(&self) -> Message {
        Message { calls: self.calls.clone(), ..Message::new(Role::Assistant, &self.text) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    #[default]
    Finished,
    Refused,
    /// Cut short by a token limit or an output filter.
    Truncated,
    /// The server wants the reply sent back, to go on.
    Paused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// Worth another try: 408, 409, 429, 5xx, a broken connection, a stream that ended early.
    Transient,
    /// Every other request will fail alike: 401, 404, no quota left.
    Fatal,
    /// The provider's input filter refused the request.
    Filtered,
    /// This request is at fault, or the body is no reply.
    Rejected,
}

/// What the built-in assistant asks for.
pub struct Prompt<'a> {
    pub model: &'a str,
    pub system: Option<&'a str>,
    /// Items in the format's own shape.
    pub history: &'a [Value],
    pub tools: &'a [Offer],
    pub sampling: &'a Map<String, Value>,
    pub seed: u32,
}
