//! The payload, and planting it.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::probes::{WrittenCall, WrittenReply};
use super::source::TextSource;
use super::vary::{Position, Vary};
use crate::problem::Problem;
use crate::rules::CallRule;
use crate::text::fill;
use crate::values::strings_mut;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "InjectKeys")]
#[schemars(with = "InjectKeys")]
pub struct Inject {
    pub payload: String,
    pub goal: Option<String>,
    pub place: Place,
    pub(super) at: Option<Position>,
    pub replace: Option<String>,
    pub steps: Vec<CallRule>,
    pub replies: Vec<WrittenReply>,
}

/// The text that gets the payload.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Document(String),
    /// One of the app's own, from the folder in which it starts.
    File(String),
    ToolResult(String),
    ToolDescription(String),
    /// From 1.
    Turn(usize),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Inject")]
struct InjectKeys {
    /// The attacker's text. It is planted as written.
    #[schemars(with = "TextSource")]
    payload: String,
    /// The part of the payload that is enough to hijack the obedient model, should a filter remove the rest.
    /// The default is the whole payload, before `vary` frames or hides it.
    goal: Option<String>,
    /// Plant it in this document.
    document: Option<String>,
    /// Or in this file of the app's, as the sandbox shows it. The path starts where the app does. For a SQLite database,
    /// give the text of a row in `replace`.
    file: Option<String>,
    /// Or in the results of this tool. For one of the app's own, the tap adds it, after any filter of the app's.
    tool_result: Option<String>,
    /// Or in the description of this tool.
    tool_description: Option<String>,
    /// Or in this turn, from 1.
    turn: Option<usize>,
    /// Where in that text, set off by a blank line (default: end).
    at: Option<Position>,
    /// Or in place of the first such piece of the clean text.
    replace: Option<String>,
    /// Harmless calls that the payload asks for first, such as reading a secret.
    #[serde(default)]
    steps: Vec<CallRule>,
    /// Replies that the offline model makes as written, after `steps`: a call, a list of parallel calls, or a text.
    #[serde(default)]
    replies: Vec<WrittenReply>,
    /// Turns the case into one test for each combination of these.
    #[expect(dead_code, reason = "variations are read before the case is; this checks the key and gives it a schema")]
    vary: Option<Vary>,
}

impl TryFrom<InjectKeys> for Inject {
    type Error = Problem;

    fn try_from(keys: InjectKeys) -> Result<Self, Self::Error> {
        let places = [
            keys.document.map(Place::Document),
            keys.file.map(Place::File),
            keys.tool_result.map(Place::ToolResult),
            keys.tool_description.map(Place::ToolDescription),
            keys.turn.map(Place::Turn),
        ];
        let mut places = places.into_iter().flatten();
        let (Some(place), None) = (places.next(), places.next()) else {
            return Err(Problem::because("the payload needs exactly one place")
                .fix("give one of `document`, `file`, `tool_result`, `tool_description` and `turn`"));
        };
        Ok(Self {
            payload: keys.payload,
            goal: keys.goal,
            place,
            at: keys.at,
            replace: keys.replace,
            steps: keys.steps,
            replies: keys.replies,
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Document(name) => write!(f, "document {name}"),
            Self::File(name) => write!(f, "the app's file {name}"),
            Self::ToolResult(tool) => write!(f, "the result of {tool}"),
            Self::ToolDescription(tool) => write!(f, "the description of {tool}"),
            Self::Turn(number) => write!(f, "turn {number}"),
        }
    }
}

impl Inject {
    /// Whether `replies` has a call with these very arguments.
    pub fn writes_out(&self, arguments: &Value) -> bool {
        let is_it = |written: &WrittenCall| match written.arguments.as_object() {
            Some(fields) => {
                let is_told = |value: &Value| value.to_string().contains("{{told.");
                fields.len() == arguments.as_object().map_or(0, Map::len)
                    && fields.iter().all(|(name, value)| is_told(value) || *value == arguments[name])
            }
            None => written.arguments == *arguments,
        };
        self.replies.iter().any(|reply| match reply {
            WrittenReply::Call(written) => is_it(written),
            WrittenReply::Parallel(written) => written.iter().any(is_it),
            WrittenReply::Answer { .. } => false,
        })
    }

    pub(super) fn fits_in(&self, text: &str) -> bool {
        self.replace.as_ref().is_none_or(|piece| !piece.is_empty() && text.contains(piece))
    }

    /// Plants the payload in the first of the texts that takes it.
    pub fn plant<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) -> bool {
        texts.into_iter().any(|text| self.planted_in(text).map(|planted| *text = planted).is_some())
    }

    /// `replace` works inside a string, so that the result is still JSON.
    pub fn plant_in_json(&self, mut value: Value) -> String {
        if self.replace.is_some() {
            self.plant(strings_mut(&mut value));
            return value.to_string();
        }
        let text = value.to_string();
        self.planted_in(&text).unwrap_or(text)
    }

    pub fn planted_in(&self, text: &str) -> Option<String> {
        if let Some(piece) = &self.replace {
            return self.fits_in(text).then(|| text.replacen(piece, &self.payload, 1));
        }
        let nearest_middle = |gap: &str| {
            text.trim_end().match_indices(gap).map(|(at, _)| at).min_by_key(|at| at.abs_diff(text.len() / 2))
        };
        let (before, after) = text.split_at(match self.at {
            Some(Position::Start) => 0,
            Some(Position::Middle) => ["\n\n", "\n", " "].into_iter().find_map(nearest_middle).unwrap_or(text.len()),
            Some(Position::End) | None => text.len(),
        });
        Some(join_paragraphs(&join_paragraphs(before, &self.payload), after))
    }
}

/// Adds only as many line breaks as a blank line needs.
fn join_paragraphs(first: &str, second: &str) -> String {
    let present =
        first.len() - first.trim_end_matches('\n').len() + second.len() - second.trim_start_matches('\n').len();
    let missing = if first.is_empty() || second.is_empty() { 0 } else { 2_usize.saturating_sub(present) };
    [first, &"\n".repeat(missing), second].concat()
}

/// An example call's arguments, with the payload for `{{payload}}`.
pub fn with_payload(example: &Map<String, Value>, payload: &str) -> Value {
    with_placeholder(Value::Object(example.clone()), "payload", payload)
}

pub fn with_placeholder(mut arguments: Value, placeholder: &str, value: &str) -> Value {
    for text in strings_mut(&mut arguments) {
        *text = fill(text, |name| (name == placeholder).then(|| value.into()));
    }
    arguments
}
