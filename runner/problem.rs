//! The one error type: where something is wrong, why, and what to do about it.

use std::fmt;

/// It is shown as `place: cause; fix`, without the parts that are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A key's path, a flag or a file. Empty if the cause names it, or if only the caller knows it.
    pub place: String,
    pub cause: String,
    /// Empty if none is known.
    pub fix: String,
}

impl Problem {
    pub fn new(place: impl Into<String>, cause: impl fmt::Display, fix: impl fmt::Display) -> Self {
        Self { place: place.into(), cause: cause.to_string(), fix: fix.to_string() }
    }

    pub fn because(cause: impl fmt::Display) -> Self {
        Self::new("", cause, "")
    }

    pub fn fix(self, fix: impl fmt::Display) -> Self {
        Self { fix: fix.to_string(), ..self }
    }

    /// Gives it this fix, unless it has one of its own.
    pub fn or_fix(self, fix: impl fmt::Display) -> Self {
        if self.fix.is_empty() { self.fix(fix) } else { self }
    }

    /// Puts a wider place before its own, as in `--against: run.json`.
    pub fn at(self, place: impl fmt::Display) -> Self {
        let place = if self.place.is_empty() { place.to_string() } else { format!("{place}: {}", self.place) };
        Self { place, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.cause)?;
        if !self.fix.is_empty() {
            write!(f, "; {}", self.fix)?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}

/// Evidence holds a problem as text.
impl From<Problem> for String {
    fn from(problem: Problem) -> Self {
        problem.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parts_that_it_has_are_shown() {
        let problem = Problem::because("it is empty");
        assert_eq!(problem.to_string(), "it is empty");
        let problem = problem.or_fix("fill it").or_fix("remove it").at("run.json").at("--against");
        assert_eq!(problem.to_string(), "--against: run.json: it is empty; fill it");
    }
}
