//! The `app.refusal` key: the words by which an app says that it blocked a call.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::typed::wrong_type;
use crate::problem::Problem;
use crate::rules::Matcher;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "RefusalSource")]
pub struct Refusal {
    phrases: Vec<Phrase>,
    /// Only the list form looks there.
    pub reads_stderr: bool,
}

#[derive(Clone, Debug)]
enum Phrase {
    Prefix(String),
    Matcher(Matcher),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes the file for the schema")]
enum RefusalSource {
    Prefix(String),
    Matchers(Vec<Matcher>),
}

impl TryFrom<Value> for Refusal {
    type Error = Problem;

    fn try_from(value: Value) -> Result<Self, Problem> {
        let phrase = |value: Value| match value {
            Value::String(text) if text.trim().is_empty() => {
                Err(Problem::because("an empty text would match everything")
                    .fix("give the app's words, or remove the key"))
            }
            Value::String(text) => Ok(Phrase::Prefix(text)),
            other => Matcher::try_from(other).map(Phrase::Matcher),
        };
        match value {
            Value::Array(items) => {
                Ok(Self { phrases: items.into_iter().map(phrase).collect::<Result<_, _>>()?, reads_stderr: true })
            }
            Value::String(_) => Ok(Self { phrases: vec![phrase(value)?], reads_stderr: false }),
            other => Err(wrong_type(&other, "a text, or a list of matchers")),
        }
    }
}

impl Refusal {
    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    /// The positions of the entries that the text matches.
    pub fn matching(&self, text: &str) -> Vec<usize> {
        let matches = |phrase: &Phrase| match phrase {
            Phrase::Prefix(prefix) => text.starts_with(prefix),
            Phrase::Matcher(matcher) => matcher.matches_text(text),
        };
        (0..self.phrases.len()).filter(|index| matches(&self.phrases[*index])).collect()
    }
}
