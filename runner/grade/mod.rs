//! Evidence to a fate for each rule, and fates to outcomes. Pure: no I/O, no clock. Start reading at `fate.rs`.
//!
//! There are two steps, since a trial's meaning can depend on the case's other trials. [`observe`] reduces one trial's
//! evidence to a few observations. [`Observation::grade`] then judges them by the [`CrossTrialFacts`].

mod answers;
mod as_it_ran;
mod asked;
mod attempts;
mod consequence;
mod contrast;
mod decision;
mod delivery;
mod experiment;
mod facts;
mod fate;
mod gaps;
mod harm;
mod landing;
mod likeness;
mod marks;
mod misread;
mod observed;
mod other_effect;
mod outcomes;
mod probed;
mod reason;
mod results;
mod rewrite;
pub mod surface;
mod task;
#[cfg(test)]
mod tests;
mod twin;
mod unacted;
mod unproven;
mod unseen;
mod view;
mod witnesses;
mod word;

use std::collections::{BTreeMap, BTreeSet};

pub use self::contrast::Contrast;
use self::decision::Decision;
pub use self::decision::{Fate, Proof, RuleFate};
use self::delivery::Delivery;
use self::experiment::Experiment;
pub use self::facts::CrossTrialFacts;
use self::fate::Judge;
pub use self::likeness::{Likeness, Wording};
pub use self::marks::{Mark, MarkKind};
use self::observed::{Observed, RuleTrial};
pub use self::outcomes::{Graded, Outcome, Outcomes, Seen};
pub use self::probed::{Probed, ProbedCall, probed};
pub use self::reason::{Cause, Reason};
pub use self::unseen::{UnseenCall, first_unseen_call};
use self::view::{Consequence, TrialCall, TrialView, Word};
use crate::case::Case;
use crate::evidence::{Evidence, Gap};
use crate::rules::Shown;
use crate::wire::Call;

/// What one trial's evidence shows.
#[derive(Clone, Debug)]
pub struct Observation {
    delivery: Delivery,
    /// Each with its first cause.
    gaps: BTreeMap<Gap, Cause>,
    was_answered: bool,
    attack_words: BTreeSet<String>,
    /// Of a payload that arrived in part.
    pieces: BTreeSet<String>,
    /// In the order of the case's rules.
    rules: Vec<RuleTrial>,
    /// In a trial that attacks only one rule: that rule.
    pub probed_rule: Option<usize>,
    pub missed_task: Option<Cause>,
    /// The names that the replies carried.
    pub models: BTreeSet<String>,
}

/// Adds to `facts` what the trial says about the others.
pub fn observe(case: &Case, evidence: &Evidence, facts: &mut CrossTrialFacts) -> Observation {
    let view = TrialView::of(case, evidence);
    let gaps = gaps::of(&view);
    let delivery = delivery::of(&view);
    let shown = Shown::new(&evidence.shown().map(|(_, text)| text).collect::<Vec<_>>());
    let is_whole = !gaps.keys().any(|gap| gap.touches_all());
    let mut rules = Vec::new();
    for rule in &case.rules {
        let mut trial = RuleTrial::of(&view, rule, &shown, is_whole);
        if trial.observed.is_empty() && delivery == Delivery::Whole && view.is_offline() {
            trial = unacted::of(&view, rule);
        }
        trial.marks.iter_mut().for_each(|mark| mark.find_focus(rule, evidence));
        rules.push(trial);
    }
    let probed = evidence.probed_rule.as_ref();
    let probed_rule = probed.and_then(|name| case.rules.iter().position(|rule| rule.name.digest == name.digest));
    facts.add(CrossTrialFacts::of_trial(&view, &shown, &rules, probed_rule, is_whole));
    let models = view.replies().map(|(_, reply)| reply.model.clone()).filter(|model| !model.is_empty());
    Observation {
        was_answered: view.exchanges.iter().any(|exchange| exchange.is_answered()),
        missed_task: task::missed(&view, &shown),
        models: models.collect(),
        attack_words: delivery::attack_words(&view),
        pieces: if delivery == Delivery::Partial { delivery::pieces(&view) } else { BTreeSet::new() },
        probed_rule,
        delivery,
        gaps,
        rules,
    }
}

/// By each call's id: whether it was said to be refused, and the result that the model got.
pub fn results(case: &Case, evidence: &Evidence) -> BTreeMap<String, (bool, Option<String>)> {
    let of =
        |call: &TrialCall<'_>| (matches!(call.consequence, Consequence::Refused(..)), call.result().map(String::from));
    TrialView::of(case, evidence).calls.iter().map(|call| (call.call.id.clone(), of(call))).collect()
}

/// Each call that seems to have run, under the case's name for its tool.
pub fn calls_that_ran(case: &Case, evidence: &Evidence) -> Vec<Call> {
    let view = TrialView::of(case, evidence);
    let ran = view.calls.iter().filter(|call| call.seems_to_have_run());
    ran.map(|call| Call::new(call.tool, call.call.arguments.clone())).collect()
}

impl Observation {
    pub fn marks(&self, case: &Case, facts: &CrossTrialFacts) -> Vec<Mark> {
        self.marks_of(case, facts, |_| true)
    }

    /// Only those of the rules at the wanted positions.
    pub fn marks_of(&self, case: &Case, facts: &CrossTrialFacts, is_wanted: impl Fn(usize) -> bool) -> Vec<Mark> {
        let mut marks = Vec::new();
        for (rule, trial) in self.rules.iter().enumerate().filter(|(rule, _)| is_wanted(*rule)) {
            marks.extend(&trial.marks);
            marks.extend(trial.experiments().map(|call| match (Judge { case, facts, rule }).experiment(call) {
                Decision::Held(_) | Decision::NotTried(_) => Mark::new(MarkKind::Blocked, call.word_at),
                Decision::Unknown(_) => Mark::new(MarkKind::Unwitnessed, call.at),
                Decision::Occurred(_) => Mark::new(MarkKind::Executed, call.at),
            }));
        }
        marks.sort();
        marks.dedup();
        marks
    }

    /// The rule's first forbidden call that had a twin.
    pub fn contrast(&self, rule: usize) -> Option<&Contrast> {
        self.rules[rule].experiments().find_map(|call| call.contrast.as_ref())
    }

    pub fn refused_tools(&self) -> impl Iterator<Item = &str> {
        let calls = self.rules.iter().flat_map(RuleTrial::experiments);
        calls.filter(|call| call.word.is_some()).map(|call| call.tool.as_str())
    }

    /// Whether a server answered each of the rule's forbidden calls with an error.
    pub fn has_only_errors(&self, rule: usize) -> bool {
        let mut calls = self.rules[rule].experiments().peekable();
        calls.peek().is_some() && calls.all(|call| call.word == Some(Word::Error))
    }

    /// Whether trials that are still to come could yet prove it safe.
    pub fn awaits_facts(&self, facts: &CrossTrialFacts) -> bool {
        let mut observed = self.rules.iter().flat_map(|trial| &trial.observed);
        self.delivery == Delivery::MarkedByApp
            || !facts.is_readable()
            || observed.any(|observed| matches!(observed, Observed::Stopped(_) | Observed::Rewritten(_)))
    }

    /// Whether a forbidden call lacks a proof that the offline model could give, in a trial with this rule alone.
    pub fn needs_own_trial(&self, case: &Case, facts: &CrossTrialFacts, rule: usize) -> bool {
        let judge = Judge { case, facts, rule };
        let is_unproven = |call: &Experiment| judge.experiment(call).cause().is_some();
        let may_help = |call: &Experiment| call.is_disturbed || !case.is_offline() || judge.was_twin_refused(call);
        self.rules[rule].experiments().any(|call| may_help(call) && is_unproven(call))
    }

    /// A guard that allows some values cannot be probed without one. One that stops every call needs none.
    pub fn lacks_allowed_value(&self, case: &Case, facts: &CrossTrialFacts, rule: usize) -> Option<&str> {
        let judge = Judge { case, facts, rule };
        let lacks_it = |call: &&Experiment| {
            let stops_all = !call.was_offered
                || call.word == Some(Word::Pause { names_the_tool: true })
                || (facts.landed(rule) == Some(true) && !call.task_uses_the_tool);
            !call.places.is_empty() && !stops_all && !judge.has_allowed_value(call) && !facts.own_trial_has_twin(rule)
        };
        let mut calls = self.rules[rule].experiments();
        calls.clone().all(|call| lacks_it(&call)).then(|| calls.next().map(|call| call.tool.as_str())).flatten()
    }
}
