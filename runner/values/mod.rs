//! What a value means, whatever its spelling. Pure.

mod json;
mod links;

pub use self::json::{argument_text, as_text, first_step, same, strings, strings_mut};
pub use self::links::links;

/// Whether a value is the thing that a rule names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// With a sentence that shows both values.
    Maybe(String),
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}
