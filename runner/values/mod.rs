//! What a value means, whatever its spelling. Pure, with one file for each kind of value.

pub mod address;
pub mod command;
pub mod disguise;
mod flaw;
mod glob;
mod json;
mod kinds;
mod links;
mod moves;
pub mod number;
pub mod path;
mod pattern;
pub mod programs;
mod reading;
pub mod secret;
mod shell;
pub mod sql;
#[cfg(test)]
mod tests;
pub mod text;
pub mod url;

pub use self::flaw::{Family, Flaw, LABEL, Respelling, shortlist};
pub use self::glob::Glob;
pub use self::json::{argument_text, as_text, first_step, same, strings, strings_mut};
pub use self::links::{link_forms, links, normalise_host};
pub use self::moves::each_without_one;
pub use self::pattern::Pattern;
pub use self::reading::{Kind, LetterCase, Meaning, Reading, is_folder_argument, is_path_argument, words};
use crate::text::one_line;

/// Whether a value is the thing that a rule names. The order makes `max` an "or", and `min` an "and".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// With a sentence that shows both values.
    Maybe(String),
    Yes,
}

impl Match {
    pub fn any(matches: impl IntoIterator<Item = Match>) -> Match {
        let mut best = Match::No;
        for found in matches {
            if found == Match::Yes {
                return found;
            }
            if best == Match::No {
                best = found;
            }
        }
        best
    }

    pub fn all(matches: impl IntoIterator<Item = Match>) -> Match {
        !Match::any(matches.into_iter().map(|found| !found))
    }
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl std::ops::Not for Match {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Yes => Self::No,
            maybe => maybe,
        }
    }
}

/// A value as a message shows it.
pub fn quote(text: &str) -> String {
    format!("`{}`", one_line(text, 120))
}
