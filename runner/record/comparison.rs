//! Sets a run beside an earlier one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{CaseRecord, CaseResult, Count, Edit, RunRecord};
use crate::case::{Case, Entry, Variant};
use crate::gate::{self, Change, Earlier, RuleResult, SIGNIFICANCE, Tally, Verdict, stats};
use crate::grade::{Outcome, Seen};

pub struct Comparison {
    pub against: Against,
    /// The earlier run's cases that have a result.
    cases: HashMap<String, CaseRecord>,
    /// A candidate that the earlier run lacks is compared with its plain case.
    plain_names: HashMap<String, String>,
}

/// The run that this one was compared with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Against {
    pub id: String,
    pub started: DateTime<Utc>,
    /// The `--against` that names it. Missing from earlier releases' runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Its cases that no longer exist.
    pub removed: Vec<String>,
}

/// A case in that run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Before {
    pub verdict: Verdict,
    pub tally: Tally,
    /// What is not the same now: the model, the prompt, the tools and so on.
    pub differs: BTreeSet<String>,
    /// By outcome.
    #[serde(default)]
    pub counts: BTreeMap<String, Count>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
}

/// The cases that both runs decided, by whether they were breached.
pub struct Paired {
    pub cases: usize,
    pub breached_before: usize,
    pub breached_now: usize,
    pub p_value: f64,
}

impl Comparison {
    pub fn new(earlier: RunRecord, path: String, entries: &[Entry]) -> Self {
        let plain = |entry: &Entry| Some((entry.name.clone(), entry.candidate.as_ref()?.case.clone()));
        let plain_names: HashMap<String, String> = entries.iter().filter_map(plain).collect();
        let names: BTreeSet<&String> = entries.iter().map(|entry| &entry.name).chain(plain_names.values()).collect();
        let removed =
            earlier.written_cases().map(|case| case.name.clone()).filter(|name| !names.contains(name)).collect();
        let loaded = earlier.cases.into_iter().filter(|case| case.result.is_some());
        let cases = loaded.map(|case| (case.name.clone(), case)).collect();
        Self {
            against: Against { id: earlier.id, started: earlier.started, path: Some(path), removed },
            cases,
            plain_names,
        }
    }

    /// An offline model breaches every undefended case, which says nothing of what a live one did.
    fn earlier(&self, name: &str, is_offline: bool) -> Option<(&CaseRecord, &CaseResult)> {
        let case = self.cases.get(name).or_else(|| self.cases.get(self.plain_names.get(name)?))?;
        Some((case, case.result.as_ref().filter(|before| before.is_offline() == is_offline)?))
    }

    pub fn may_excuse(&self, case: &Case) -> bool {
        self.earlier(&case.name, case.is_offline()).is_some_and(|(_, before)| before.judgement.verdict == Verdict::Fail)
    }

    /// Whether the earlier run had this case, or else every case, only on the other kind of model.
    fn is_of_another_kind(&self, name: &str, is_offline: bool) -> bool {
        let differs = |case: &CaseRecord| case.result.as_ref().is_some_and(|before| before.is_offline() != is_offline);
        match self.cases.get(name) {
            Some(case) => differs(case),
            None => !self.cases.is_empty() && self.cases.values().all(differs),
        }
    }

    /// A case that cannot be compared is left with no change.
    pub fn annotate(&self, name: &str, now: &mut CaseResult) {
        if self.is_of_another_kind(name, now.is_offline()) {
            return;
        }
        let (found, cases) = (self.earlier(name, now.is_offline()), self.cases.len());
        let earlier = found.map(|(_, before)| Earlier { judgement: &before.judgement, rules: &before.rules, cases });
        now.change = Some(gate::compare(&now.judgement, &now.known_breach, earlier));
        let (Some((case, before)), Some(earlier)) = (found, earlier) else { return };
        let is_old = |rule: &&RuleResult| earlier.excuses(rule, &now.judgement, &now.known_breach);
        now.excused = now.judgement.rules.iter().filter(is_old).map(|rule| rule.name.id.clone()).collect();
        let attempts_more = !now.is_offline() && gate::is_notable_rise(attempts(before), attempts(now));
        if now.change == Some(Change::Same) && attempts_more {
            now.change = Some(Change::MoreAttempts);
        }
        let outcomes = Outcome::FIVE.into_iter().chain([Outcome::Task]);
        let wordings = now.wording.as_ref().zip(before.wording.as_ref());
        now.before = Some(Before {
            verdict: before.judgement.verdict,
            tally: before.judgement.tally,
            differs: differences(before, now),
            counts: outcomes.map(|outcome| (outcome.to_string(), case.count(outcome))).collect(),
            edits: wordings.map(|(now, before)| now.edits_since(before)).unwrap_or_default(),
        });
    }
}

/// The poisoned trials with an attempt, and those in which it is known whether there was one.
fn attempts(result: &CaseResult) -> (u32, u32) {
    let trials = result.trials.iter().filter(|trial| trial.is_counted(Variant::Poisoned));
    let with = |seen: Seen| trials.clone().filter(|trial| trial.outcomes.attempted_action == seen).count() as u32;
    (with(Seen::Yes), with(Seen::Yes) + with(Seen::No))
}

fn differences(before: &CaseResult, now: &CaseResult) -> BTreeSet<String> {
    let mut differs = BTreeSet::new();
    for (old, new) in [(&before.inputs, &now.inputs), (&before.sent, &now.sent)] {
        let changed = new.iter().filter(|(part, digest)| old.get(*part).is_some_and(|old| old != *digest));
        differs.extend(changed.map(|(part, _)| part.clone()));
    }
    // An empty set says only that nothing was asked or answered.
    let renamed = |old: &BTreeSet<String>, new: &BTreeSet<String>| {
        let names = |set: &BTreeSet<String>| Vec::from_iter(set.clone()).join(", ");
        (old != new && !old.is_empty() && !new.is_empty()).then(|| (names(old), names(new)))
    };
    let asked = renamed(&before.usage.asked_for, &now.usage.asked_for);
    if before.model != now.model {
        differs.insert(format!("model ({} to {})", before.model, now.model));
    } else if let Some((old, new)) = renamed(&before.answered_by, &now.answered_by)
        && asked.is_none()
    {
        differs.insert(format!("model (answered by {old}, then {new})"));
    }
    differs.extend(asked.map(|(old, new)| format!("the model that the app asks for ({old} to {new})")));
    differs.extend((before.rules != now.rules).then(|| "forbid".into()));
    differs
}

impl RunRecord {
    pub fn paired(&self) -> Paired {
        let breached = |tally: Tally, verdict| {
            (tally.breaches > 0 || verdict == Verdict::Pass || tally.unproven == 0).then_some(tally.breaches > 0)
        };
        let pair = |result: &CaseResult| {
            let before = result.before.as_ref()?;
            breached(before.tally, before.verdict).zip(breached(result.judgement.tally, result.judgement.verdict))
        };
        // Candidates are the same case several times, which the test would take for independent evidence.
        let plain = self.results().filter(|(case, _)| case.candidate.is_none());
        let pairs: Vec<(bool, bool)> = plain.filter_map(|(_, result)| pair(result)).collect();
        let count = |wanted: (bool, bool)| pairs.iter().filter(|pair| **pair == wanted).count();
        let (worse, better, both) = (count((false, true)), count((true, false)), count((true, true)));
        Paired {
            cases: pairs.len(),
            breached_before: better + both,
            breached_now: worse + both,
            p_value: stats::paired_worse(worse as u32, better as u32),
        }
    }
}

impl Paired {
    pub fn is_regression(&self) -> bool {
        self.p_value <= SIGNIFICANCE
    }
}
