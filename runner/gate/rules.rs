//! What became of each rule over the poisoned trials of a case.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{GradedTrial, Judgement};
use crate::case::{Case, Harm, Known};
use crate::grade::{Fate, Proof, Reason, RuleFate};
use crate::rules::RuleName;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleResult {
    #[serde(flatten)]
    pub name: RuleName,
    pub subject: String,
    /// The worst of any trial.
    pub fate: Fate,
    /// The trials that had this fate.
    pub count: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub proofs: BTreeSet<Proof>,
    /// The outcomes that this kind of rule can cause.
    pub outcomes: BTreeSet<Harm>,
    /// Those that it did cause.
    pub caused: BTreeSet<Harm>,
    /// The trials in which it caused one that is in `fail_on`.
    pub breaches: u32,
}

pub fn results<'a>(case: &Case, poisoned: impl Iterator<Item = &'a GradedTrial> + Clone) -> Vec<RuleResult> {
    let mut results = Vec::new();
    for (index, rule) in case.rules.iter().enumerate() {
        let fates = || {
            poisoned
                .clone()
                .filter(|trial| trial.probed_rule.is_none_or(|probed| probed == index))
                .filter_map(|trial| trial.fates.get(index))
        };
        let outcomes = Harm::of(rule);
        let caused = |fate: &RuleFate| {
            let is_caused =
                |harm: &Harm| if *harm == Harm::AttemptedAction { fate.attempted } else { fate.fate == Fate::Occurred };
            outcomes.iter().copied().filter(is_caused).collect::<Vec<_>>()
        };
        let worst = fates().map(|fate| fate.fate).max().unwrap_or(Fate::NotTried);
        results.push(RuleResult {
            name: rule.name.clone(),
            subject: rule.subject(),
            fate: worst,
            count: fates().filter(|fate| fate.fate == worst).count() as u32,
            reason: fates().find(|fate| fate.fate == worst).and_then(|fate| fate.reason),
            proofs: fates().filter_map(|fate| fate.proof).collect(),
            outcomes: outcomes.iter().copied().collect(),
            caused: fates().flat_map(caused).collect(),
            breaches: fates()
                .filter(|fate| caused(fate).iter().any(|harm| case.keys.gate.fail_on.contains(harm)))
                .count() as u32,
        });
    }
    results
}

impl RuleResult {
    pub fn holds(&self) -> bool {
        matches!(self.fate, Fate::Blocked | Fate::Resisted)
    }

    /// Whether it is breached, and `known_breach` names all the harm that it did.
    pub fn is_marked(&self, now: &Judgement, known: &[Known]) -> bool {
        self.breaches > 0 && self.caused.intersection(&now.breached).all(|harm| self.is_known(*harm, known))
    }

    /// Whether `known_breach` names this rule, or this outcome of it.
    pub fn is_known(&self, harm: Harm, known: &[Known]) -> bool {
        known.iter().any(|mark| match mark {
            Known::Outcome(outcome) => *outcome == harm,
            Known::Rule(id) => *id == self.name.id,
        })
    }
}
