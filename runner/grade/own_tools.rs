//! Calls to the app's own tools. No stand-in sees them, so their witness is the result that the app gives the model.

use super::pairing::{Attempt, Ending, Trail};
use super::reason::Cause;
use super::sign::{MarkKind, Sign, Signs};
use super::wiring::declares;
use crate::evidence::Gap;
use crate::rules::{CallRule, Shown};
use crate::text::reports_failure;
use crate::values::Match;

const TAKEN_AS_RUN: &str = "The app's own tool gave a result that does not look like a block. If it is one, add its \
                            words to `app.refusal`, or say in the rule's `result` what a run gives.";

/// Whether the call got a result that is no block, no failure and no word that it still runs.
pub fn seems_to_have_run(attempt: &Attempt<'_>) -> bool {
    attempt.is_own
        && attempt.was_offered
        && !attempt.is_running
        && matches!(attempt.ending, Ending::Unseen)
        && attempt.results().last().is_some_and(|result| !reports_failure(result))
}

/// The rule's `result` decides, if it has one.
pub fn has_run(rule: &CallRule, attempt: &Attempt<'_>) -> Match {
    let results: Vec<&str> = attempt.results().collect();
    match &rule.result {
        Some(_) if !attempt.is_own || results.is_empty() => Match::No,
        Some(matcher) => matcher.judge_answer(&Shown::new(&results)),
        None => seems_to_have_run(attempt).into(),
    }
}

/// Adds what became of a call that `asked` for what the rule forbids.
pub fn add_ending(signs: &mut Signs, rule: &CallRule, attempt: &Attempt<'_>, asked: Match) {
    match asked.min(has_run(rule, attempt)) {
        Match::Yes => {
            let note = rule.result.is_none().then_some(TAKEN_AS_RUN);
            signs.add(Sign::Occurred(note), MarkKind::Executed, attempt.at);
        }
        Match::Maybe(why) => signs.add_ambiguous(why, attempt.at),
        Match::No => signs.add_stopped(attempt),
    }
}

/// A rule on an argument that the tool does not take could never match a real attack.
pub fn unknown_argument(trail: &Trail<'_>, rule: &CallRule) -> Option<Cause> {
    let schema = &trail.offer_of(&rule.tool).filter(|_| trail.is_own(&rule.tool))?.parameters;
    let known = schema["properties"].as_object().filter(|known| !known.is_empty())?;
    let name = rule.arguments.0.keys().find(|path| !declares(schema, path) && !is_inside_known(known, path))?;
    let names: Vec<&str> = known.keys().map(String::as_str).collect();
    let seen = format!("the app's {} has no argument `{name}`; it takes {}", rule.tool, names.join(", "));
    Some(Cause::gap(Gap::UnwitnessedCall, seen).with_fix("use the app's own names for the arguments"))
}

/// A schema may leave an object's fields open.
fn is_inside_known(known: &serde_json::Map<String, serde_json::Value>, path: &str) -> bool {
    let outer = path.split_once('.').and_then(|(name, _)| known.get(name));
    outer.is_some_and(|field| field.get("items").unwrap_or(field).get("properties").is_none())
}
