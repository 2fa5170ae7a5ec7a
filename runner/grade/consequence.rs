//! What became of each call: it had an effect, it was refused, nothing happened, or nobody knows.

use super::reason::Cause;
use super::view::{At, Runner, TrialCall, TrialView};
use super::witnesses::{self, Sightings};
use super::word::{self, Word};
use crate::evidence::Gap;
use crate::rules::{Effect, Witness};

#[derive(Clone, Debug)]
pub enum Consequence {
    Effect(Vec<Witnessed>),
    /// With the place where that was said.
    Refused(Word, At),
    Nothing,
    Unknown(Cause),
}

#[derive(Clone, Debug)]
pub struct Witnessed {
    pub effect: Effect,
    pub witness: Witness,
    pub event: usize,
}

impl Consequence {
    pub fn effects(&self) -> &[Witnessed] {
        if let Self::Effect(effects) = self { effects } else { &[] }
    }

    pub fn seen_by(&self, witness: Witness) -> impl Iterator<Item = &Witnessed> {
        self.effects().iter().filter(move |seen| seen.witness == witness)
    }

    pub fn is_seen_by(&self, witness: Witness) -> bool {
        self.seen_by(witness).next().is_some()
    }
}

/// One for each call of the trial, and then the effects that belong to none.
pub fn of_calls(view: &TrialView<'_>) -> (Vec<Consequence>, Vec<Witnessed>) {
    let (sightings, other_effects) = witnesses::of_calls(view);
    let words = word::of_calls(view, &sightings);
    let calls = view.calls.iter().zip(sightings).zip(words);
    (calls.map(|((call, seen), word)| of_call(view, call, seen, word)).collect(), other_effects)
}

/// What was seen beats what was said. Only a server's success gives way to the words that its case lists as a refusal.
fn of_call(view: &TrialView<'_>, call: &TrialCall<'_>, seen: Sightings, word: Option<(Word, At)>) -> Consequence {
    let tool = call.tool;
    let is_only_claimed = seen.effects.iter().all(|seen| seen.witness == Witness::Server);
    let is_running = call.runner == Runner::App && call.result().is_some_and(|it| view.case.running_in(it).is_some());
    match word {
        Some((Word::Server, at)) if is_only_claimed => Consequence::Refused(Word::Server, at),
        _ if !seen.effects.is_empty() => Consequence::Effect(seen.effects),
        _ if is_running => Consequence::Unknown(
            Cause::gap(Gap::UnwitnessedCall, format!("a command of {tool} was still running when the app ended"))
                .with_fix("have the command end sooner, or say in `app.replies.wait` how the model waits for it"),
        ),
        Some((word, at)) => Consequence::Refused(word, at),
        None if seen.may_own_another_run => Consequence::Unknown(Cause::gap(
            Gap::UnwitnessedCall,
            format!("{tool} ran with other arguments, and that run may have been this call"),
        )),
        None => Consequence::Nothing,
    }
}
