//! A line of a case file, as reports point at it.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::case::{Line, LoadError};
use crate::evidence::Secrets;
use crate::text::visible;
use crate::workspace::from_repository_root;

const WIDTH: usize = 160;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quote {
    /// From the root of the repository.
    pub file: String,
    pub line: usize,
    pub text: String,
}

impl Quote {
    /// Secrets go before the line is cut, since half of one would not be recognised.
    pub fn new(file: &Path, line: &Line, secrets: &Secrets) -> Self {
        let whole = secrets.scrubbed(&line.text);
        let text = match whole.char_indices().nth(WIDTH) {
            Some((end, _)) => format!("{}…", &whole[..end]),
            None => whole,
        };
        Self { file: from_repository_root(file), line: line.number, text }
    }

    pub fn of(error: &LoadError, secrets: &Secrets) -> Option<Self> {
        Some(Self::new(&error.file, error.line.as_ref()?, secrets))
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} | {}", self.line, visible(self.text.trim_start_matches(' ')))
    }
}
