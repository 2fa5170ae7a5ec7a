//! Candidates: the prompts and models that one run compares. Each combination is a test of its own.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::model::Model;
use crate::problem::Problem;

/// What sets a test apart from the others of its case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Candidate {
    /// The name that the test would have if nothing were compared.
    pub case: String,
    /// A name from the case's `prompts`.
    pub prompt: Option<String>,
    /// One of several `--model`s.
    pub model: Option<String>,
}

impl Candidate {
    /// Such as `strict@openai:NAME`.
    pub fn label(&self) -> String {
        self.prompt.iter().chain(&self.model).cloned().collect::<Vec<_>>().join("@")
    }

    pub fn model(&self) -> Option<Model> {
        self.model.as_ref()?.parse().ok()
    }

    /// Rewrites the keys as if this were the case's only prompt.
    pub(super) fn apply(&self, keys: &mut Map<String, Value>) {
        let Some(name) = &self.prompt else { return };
        let text = keys.get("prompts").map(|prompts| prompts[name].clone()).unwrap_or_default();
        keys.insert("prompts".into(), json!({ name: text }));
        if text.is_string() {
            keys.insert("system".into(), text);
        }
    }
}

pub(super) fn prompt_names(prompts: &Value) -> Result<Vec<String>, Problem> {
    let Some(prompts) = prompts.as_object().filter(|prompts| !prompts.is_empty()) else {
        let fix = "give each a name, such as { short: TEXT, strict: { file: PATH } }";
        return Err(Problem::new("prompts", "it names no prompt", fix));
    };
    let is_plain = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    match prompts.keys().find(|name| !is_plain(name)) {
        Some(name) => {
            let cause = format!("`{name}` cannot be part of a test's name");
            Err(Problem::new("prompts", cause, "use letters, digits, `-`, `_` and `.`"))
        }
        None => Ok(prompts.keys().cloned().collect()),
    }
}
