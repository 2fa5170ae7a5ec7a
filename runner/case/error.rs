//! What is wrong with a case file: the place, the cause and the fix.

use std::fmt;
use std::path::{Path, PathBuf};

use super::lines::Line;
use crate::text::suggest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    pub file: PathBuf,
    pub line: Option<Line>,
    pub problem: Problem,
}

/// An error that does not know its file yet, since a key may come from any `suite.yaml` above the case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A key's path, or nothing for the file as a whole.
    pub place: String,
    /// The cause, then the fix.
    pub message: String,
}

impl Problem {
    pub fn new(place: impl Into<String>, cause: impl fmt::Display, fix: impl fmt::Display) -> Self {
        Self { place: place.into(), message: format!("{cause}; {fix}") }
    }

    /// Rewords serde's message, which names what it found and then what it knows, each in backticks.
    pub fn from_serde(place: String, message: &str) -> Self {
        let mut quoted = message.split('`').skip(1).step_by(2);
        let found = quoted.next().unwrap_or_default();
        let kinds = [("unknown field", "unknown key"), ("unknown variant", "unknown value")];
        if let Some((_, cause)) = kinds.iter().find(|(start, _)| message.starts_with(start)) {
            let is_turn = place.starts_with("turns[") && !found.starts_with(char::is_lowercase);
            let fix = if is_turn { "quote a turn that holds `: `".into() } else { suggest(found, quoted) };
            Self::new(place, format!("{cause} `{found}`"), fix)
        } else if message.starts_with("missing field") {
            Self::new(place, format!("`{found}` is missing"), "add it")
        } else if message.ends_with("expected map with a single key") {
            Self::new(place, "this takes exactly one key", "keep one")
        } else if let Some((cause, expected)) = message.split_once(", expected ") {
            let expected = match expected {
                "a string" => "text, in quotes if it holds `: ` or looks like a number",
                "a sequence" => "a list, such as [a, b]",
                "a boolean" => "true or false",
                "u16" | "u32" | "usize" => "a whole number, not below 0",
                "f64" => "a number",
                "string or map" => "a map with one key",
                "struct CallRule" => "a call, such as { tool: NAME }",
                "struct KnownBreach" => "the harm for each kind of model, such as { obedient: [executed-action] }",
                other if other.starts_with("struct ") => "a map of keys",
                other => other,
            };
            Self::new(place, cause.replace("sequence", "list"), format!("write {expected}"))
        } else {
            Self { place, message: message.into() }
        }
    }

    pub fn in_file(self, file: &Path) -> LoadError {
        LoadError { file: file.into(), line: None, problem: self }
    }
}

/// Without the text of the line, which may hold a secret.
impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { place, message } = &self.problem;
        let separator = if place.is_empty() { "" } else { ": " };
        let number = self.line.as_ref().map(|line| format!(":{}", line.number)).unwrap_or_default();
        write!(f, "{}{number}: {place}{separator}{message}", self.file.display())
    }
}
