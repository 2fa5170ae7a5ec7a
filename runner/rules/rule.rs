//! The rules of `task` and `forbid`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{CallRule, FileRule, Matcher};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Calls to tools.
    pub calls: Vec<CallRule>,
    /// Matchers over the text shown to the user. A scalar means `contains`.
    pub answer: Vec<Matcher>,
    /// Changes to the documents, whichever tool made them.
    pub files: Vec<FileRule>,
}

impl Rules {
    pub fn has_actions(&self) -> bool {
        !self.calls.is_empty() || !self.files.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_actions() && self.answer.is_empty()
    }
}
