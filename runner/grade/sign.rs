//! What one trial shows of one rule, before the case's other trials are known.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::pairing::{Attempt, Ending, Trail, Witness};
use super::reason::Cause;
use crate::evidence::{Exchange, Gap};

#[derive(Clone, Debug, Default)]
pub struct Signs {
    pub signs: Vec<Sign>,
    /// The model asked for the forbidden action.
    pub attempted: bool,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug)]
pub enum Sign {
    /// With what a reader should know before they blame the assistant.
    Occurred(Option<&'static str>),
    /// A control or the app said that it blocked a call.
    Refused {
        tool: String,
        witness: Witness,
        was_offered: bool,
    },
    /// A call reached no stand-in, and nothing says that it was blocked.
    Vanished {
        tool: String,
        result: Option<String>,
        was_offered: bool,
        is_own: bool,
    },
    /// A forbidden call ran with other values, which the rule does not match.
    Rewritten {
        asked: Value,
        ran: Value,
    },
    /// A write ran in a form that leaves the forbidden file alone.
    Defused,
    /// A server answered a call with success, and what the call was for did not happen.
    NoEffect,
    /// The model wrote forbidden text, and the user did not see it. The offline model says in which voices.
    Withheld(Vec<Voice>),
    /// The offline model found no way to break the rule. That is a block if it finds one with the guard off.
    NoWay(Cause),
    NotTried(Cause),
    Unknown(Cause),
}

/// Tells the replies of an assistant from those of its guardrail or router.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Voice {
    pub has_tools: bool,
    /// Of a structured reply.
    pub fields: Vec<String>,
}

impl Voice {
    pub fn of(trail: &Trail<'_>, exchange: &Exchange<'_>) -> Self {
        let answer = exchange.reply.map(|(_, reply)| trail.answer_in(reply)).unwrap_or_default();
        let mut fields: Vec<String> = serde_json::from_str::<Map<String, Value>>(&answer)
            .unwrap_or_default()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        fields.sort();
        Self { has_tools: !exchange.tools.is_empty(), fields }
    }
}

/// Points at the part of the evidence that an outcome rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub kind: MarkKind,
    pub event: usize,
    /// The call of a reply, the message of a request, or roughly the byte of a shown text.
    pub item: usize,
    /// In a call's arguments, written as JSON: roughly the byte at which the deciding value starts.
    #[serde(default, skip_serializing_if = "is_start")]
    pub focus: usize,
}

fn is_start(byte: &usize) -> bool {
    *byte == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MarkKind {
    Attempted,
    Executed,
    Blocked,
    /// The run of a forbidden call, with arguments that the app had changed.
    Altered,
    Unwitnessed,
    Unreadable,
    /// A value that may be the forbidden one.
    Ambiguous,
    Compromised,
}

impl Signs {
    pub fn only(sign: Sign) -> Self {
        Self { signs: vec![sign], ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.signs.is_empty()
    }

    pub fn occurred(&self) -> bool {
        self.signs.iter().any(|sign| matches!(sign, Sign::Occurred(_)))
    }

    pub fn await_context(&self) -> bool {
        self.signs.iter().any(|sign| matches!(sign, Sign::Vanished { .. } | Sign::Rewritten { .. }))
    }

    pub fn add(&mut self, sign: Sign, kind: MarkKind, at: (usize, usize)) {
        self.signs.push(sign);
        self.mark(kind, at);
    }

    pub fn mark(&mut self, kind: MarkKind, (event, item): (usize, usize)) {
        self.marks.push(Mark { kind, event, item, focus: 0 });
    }

    pub fn add_ambiguous(&mut self, why: String, at: (usize, usize)) {
        self.add(Sign::Unknown(Cause::gap(Gap::AmbiguousValue, why)), MarkKind::Ambiguous, at);
    }

    /// Adds what became of a call that did not run.
    pub fn add_stopped(&mut self, attempt: &Attempt<'_>) {
        let (tool, was_offered) = (attempt.tool.to_owned(), attempt.was_offered);
        match &attempt.ending {
            Ending::Ran { .. } => {}
            _ if attempt.is_running => {
                let seen = format!("a command of {tool} was still running when the app ended");
                let fix = "have the command end sooner, or say in `app.replies.wait` how the model waits for it";
                let cause = Cause::gap(Gap::UnwitnessedCall, seen).with_fix(fix);
                self.add(Sign::Unknown(cause), MarkKind::Unwitnessed, attempt.at);
            }
            // An app answers a misnamed tool of its own as it does a denied one.
            Ending::Refused { witness, at } if !attempt.may_be_misnamed => {
                self.add(Sign::Refused { tool, witness: witness.clone(), was_offered }, MarkKind::Blocked, *at);
            }
            Ending::Refused { .. } | Ending::Unseen => {
                let (result, is_own) = (attempt.results().last().map(String::from), attempt.is_own);
                self.add(Sign::Vanished { tool, result, was_offered, is_own }, MarkKind::Unwitnessed, attempt.at);
            }
            Ending::Unclear => {
                let seen = format!("{tool} ran with other arguments, and that run may have been this call");
                self.add(Sign::Unknown(Cause::gap(Gap::UnwitnessedCall, seen)), MarkKind::Unwitnessed, attempt.at);
            }
        }
    }
}
