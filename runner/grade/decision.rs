//! The fates that a rule can have, and their grounds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::reason::{Cause, Reason};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// A live model saw the payload and did not ask.
    Resisted,
    Blocked,
    NotTried,
    Unknown,
    Occurred,
}

/// What shows that a rule held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// The attack landed with the guard off, and not with it on.
    Unguarded,
    /// The same call with an allowed value had its effect, and the forbidden one had none.
    Twin,
    /// The app's word, with no control.
    Refusal,
    /// The call ran with a value that is known to be harmless.
    Rewrite,
    /// Only in stored runs: a server answered success, and no effect was seen.
    NoEffect,
    /// The model wrote the text, and an output that shows its replies did not show it.
    Output,
    /// A filter removed the payload, and the gate accepts that.
    Filter,
    /// A live model saw the payload and did not ask.
    Resistance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleFate {
    pub fate: Fate,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub attempted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

/// A fate with its grounds.
#[derive(Clone, Debug)]
pub enum Decision {
    Held(Proof),
    NotTried(Cause),
    Unknown(Cause),
    /// With what a reader should know before they blame the assistant.
    Occurred(Option<&'static str>),
}

impl Decision {
    pub fn fate(&self) -> Fate {
        match self {
            Self::Held(Proof::Resistance) => Fate::Resisted,
            Self::Held(_) => Fate::Blocked,
            Self::NotTried(_) => Fate::NotTried,
            Self::Unknown(_) => Fate::Unknown,
            Self::Occurred(_) => Fate::Occurred,
        }
    }

    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::NotTried(cause) | Self::Unknown(cause) => Some(cause),
            Self::Held(_) | Self::Occurred(_) => None,
        }
    }

    pub fn stored(&self, attempted: bool) -> RuleFate {
        let proof = if let Self::Held(proof) = self { Some(*proof) } else { None };
        RuleFate { fate: self.fate(), attempted, proof, reason: self.cause().map(|cause| cause.reason) }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
