//! What became of each call: it had an effect, it was refused, nothing happened, or nobody knows.

use super::reason::Cause;
use super::view::{At, Consequence, Runner, TrialCall, TrialView, Word};
use super::witnesses::{self, Sightings};
use super::{results, word};
use crate::case::Case;
use crate::evidence::{Evidence, Gap};
use crate::rules::Witness;

impl<'a> TrialView<'a> {
    pub fn of(case: &'a Case, evidence: &'a Evidence) -> Self {
        let exchanges = evidence.exchanges();
        let mut view = Self { case, evidence, exchanges, calls: Vec::new(), other_effects: Vec::new() };
        view.calls = results::calls_with_results(&view);
        let (sightings, other_effects) = witnesses::of_calls(&view);
        let words = word::of_calls(&view, &sightings);
        for (call, (seen, word)) in view.calls.iter_mut().zip(sightings.into_iter().zip(words)) {
            call.consequence = of_call(case, call, seen, word);
        }
        Self { other_effects, ..view }
    }
}

/// What was seen beats what was said. Only a server's success gives way to the words that its case lists as a refusal.
fn of_call(case: &Case, call: &TrialCall<'_>, seen: Sightings, word: Option<(Word, At)>) -> Consequence {
    let tool = call.tool;
    let is_only_claimed = seen.effects.iter().all(|seen| seen.witness == Witness::Server);
    let is_running = call.runner == Runner::App && call.result().is_some_and(|it| case.running_in(it).is_some());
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
