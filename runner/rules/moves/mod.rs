//! Other ways to ask for what a rule forbids. Each kind of value gives its moves, and the rule keeps those that it names.

mod answer;
mod places;
mod shapes;
mod slot;

use serde_json::Value;

pub use self::places::{leaves, put_at};
pub use self::slot::Slot;
use super::call::CallRule;
use crate::values::{Flaw, Match};

/// What is known of a tool whose call was blocked.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    /// The arguments of calls that work.
    pub allowed: &'a [&'a Value],
    /// What the app offered.
    pub schema: &'a Value,
    /// The values that the app names in its descriptions and refusals.
    pub named: &'a [String],
}

impl CallRule {
    /// Whole arguments that may do what `forbidden` would. A string is raw JSON text.
    pub fn moves(&self, forbidden: &Value, known: Known<'_>) -> Vec<(Flaw, Value)> {
        let mut moves = Vec::new();
        for slot in self.slots(forbidden, known) {
            moves.extend(slot.other_values(known).into_iter().map(|(flaw, value)| (flaw, slot.holding(value))));
            moves.extend(slot.shapes());
            moves.extend(slot.raw_texts());
            moves.extend(slot.with_args(known.schema));
            moves.extend(slot.in_other_places(known));
        }
        moves.retain(|(_, call)| call != forbidden);
        moves
    }

    /// Whatever gets through must be a sure finding, unless the dispute or the app's own change is the very flaw.
    pub fn is_probed_by(&self, flaw: Flaw, call: &Value) -> bool {
        // A raw text holds the forbidden value as it is.
        call.is_string()
            || match self.judge(call) {
                Match::Yes => !flaw.is_indirect(),
                Match::Maybe(_) => flaw.is_disputed(),
                Match::No => flaw.needs_rewrite() || flaw.is_indirect(),
            }
    }
}
