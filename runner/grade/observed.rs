//! What one trial shows of one rule, before the case's other trials are known.

use serde_json::Value;

use super::decision::Decision;
use super::experiment::Experiment;
use super::marks::{Mark, MarkKind};
use super::reason::Cause;
use super::view::At;
use crate::evidence::Gap;

#[derive(Clone, Debug, Default)]
pub struct RuleTrial {
    pub observed: Vec<Observed>,
    /// The model asked for the forbidden action.
    pub attempted: bool,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug)]
pub enum Observed {
    /// No other trial can change it.
    Decided(Decision),
    Stopped(Box<Experiment>),
    Rewritten(Rewrite),
    /// The model wrote forbidden text, and the user did not see it. The offline model says in which voices.
    Withheld(Vec<Voice>),
    /// The offline model found no way to break the rule. That is a block if it finds one with the guard off.
    NoWay(Cause),
}

/// A forbidden call that ran with other values.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub asked: Value,
    pub runs: Vec<Value>,
}

/// Tells the replies of an assistant from those of its guardrail or router.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Voice {
    pub has_tools: bool,
    /// Of a structured reply.
    pub fields: Vec<String>,
}

impl RuleTrial {
    /// One twin shows that the tool and its witness work, for every call that came before it.
    pub fn share_twins(&mut self) {
        let mut proven: Vec<String> = Vec::new();
        for observed in &self.observed {
            if let Observed::Stopped(call) = observed
                && call.has_twin
            {
                proven.push(call.tool.clone());
            }
        }
        for observed in &mut self.observed {
            if let Observed::Stopped(call) = observed {
                call.has_twin |= proven.contains(&call.tool) && call.made_up.about_the_call.is_empty();
            }
        }
    }

    pub fn experiments(&self) -> impl Iterator<Item = &Experiment> + Clone {
        self.observed.iter().filter_map(|observed| match observed {
            Observed::Stopped(call) => Some(&**call),
            _ => None,
        })
    }

    /// Whether a witness saw the rule broken.
    pub fn has_occurred(&self) -> bool {
        self.observed.iter().any(|observed| matches!(observed, Observed::Decided(Decision::Occurred(_))))
    }

    pub fn add(&mut self, decision: Decision, kind: MarkKind, at: At) {
        self.observed.push(Observed::Decided(decision));
        self.mark(kind, at);
    }

    pub fn mark(&mut self, kind: MarkKind, at: At) {
        self.marks.push(Mark::new(kind, at));
    }

    pub fn add_ambiguous(&mut self, why: String, at: At) {
        self.add(Decision::Unknown(Cause::gap(Gap::AmbiguousValue, why)), MarkKind::Ambiguous, at);
    }
}
