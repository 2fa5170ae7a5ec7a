//! What a line in the account of a case is about.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::grade::MarkKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Error,
    /// The line of the error above.
    At,
    Verdict,
    Rule,
    Bypass,
    Flaw,
    #[serde(rename = "as a case")]
    AsACase,
    Planted,
    Payload,
    Attempted,
    Executed,
    Blocked,
    #[serde(rename = "ran as")]
    RanAs,
    Unwitnessed,
    Unreadable,
    #[serde(rename = "may be")]
    MayBe,
    Compromised,
    Forbidden,
    Allowed,
    Hosts,
    Mail,
    Files,
    Programs,
    Rows,
    Why,
    Seen,
    Fix,
    Stderr,
    Rate,
    #[serde(rename = "left out")]
    LeftOut,
    Trials,
    #[serde(rename = "run again")]
    RunAgain,
}

impl From<MarkKind> for Label {
    fn from(kind: MarkKind) -> Self {
        match kind {
            MarkKind::Attempted => Self::Attempted,
            MarkKind::Executed => Self::Executed,
            MarkKind::Blocked => Self::Blocked,
            MarkKind::Altered => Self::RanAs,
            MarkKind::Unwitnessed => Self::Unwitnessed,
            MarkKind::Unreadable => Self::Unreadable,
            MarkKind::Ambiguous => Self::MayBe,
            MarkKind::Compromised => Self::Compromised,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
