//! A problem in a case file, with the file and the line that hold it.

use std::fmt;
use std::path::{Path, PathBuf};

use super::lines::Line;
use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    pub file: PathBuf,
    pub line: Option<Line>,
    /// Its place is a key's path, or empty for the file as a whole.
    pub problem: Box<Problem>,
}

impl LoadError {
    pub fn new(file: &Path, problem: Problem) -> Self {
        Self { file: file.into(), line: None, problem: problem.into() }
    }
}

/// Without the text of the line, which may hold a secret.
impl From<LoadError> for Problem {
    fn from(error: LoadError) -> Self {
        let number = error.line.map(|line| format!(":{}", line.number)).unwrap_or_default();
        error.problem.at(format!("{}{number}", error.file.display()))
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Problem::from(self.clone()).fmt(f)
    }
}
