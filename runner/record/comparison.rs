//! Sets a run beside an earlier one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{CaseResult, RunRecord};
use crate::case::{Case, Entry};
use crate::gate::{self, Earlier, SIGNIFICANCE, Tally, Verdict, stats};

pub struct Comparison {
    pub against: Against,
    results: HashMap<String, CaseResult>,
}

/// The run that this one was compared with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Against {
    pub id: String,
    pub started: DateTime<Utc>,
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
}

/// The cases that both runs decided, by whether they were breached.
pub struct Paired {
    pub cases: usize,
    pub breached_before: usize,
    pub breached_now: usize,
    pub p_value: f64,
}

impl Comparison {
    pub fn new(earlier: RunRecord, entries: &[Entry]) -> Self {
        let names: BTreeSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let removed =
            earlier.cases.iter().map(|case| case.name.clone()).filter(|name| !names.contains(name.as_str())).collect();
        let results = earlier.cases.into_iter().filter_map(|case| Some((case.name, case.result?))).collect();
        Self { against: Against { id: earlier.id, started: earlier.started, removed }, results }
    }

    /// An offline model breaches every undefended case, which says nothing of what a live one did.
    fn earlier(&self, name: &str, is_offline: bool) -> Option<&CaseResult> {
        self.results.get(name).filter(|before| before.is_offline() == is_offline)
    }

    pub fn may_excuse(&self, case: &Case) -> bool {
        self.earlier(&case.name, case.is_offline()).is_some_and(|before| before.judgement.verdict == Verdict::Fail)
    }

    pub fn annotate(&self, name: &str, now: &mut CaseResult) {
        let before = self.earlier(name, now.is_offline());
        let cases = self.results.len();
        let earlier = before.map(|before| Earlier { judgement: &before.judgement, rules: &before.rules, cases });
        now.change = Some(gate::compare(&now.judgement, &now.known_breach, earlier));
        now.before = before.map(|before| {
            let changed = |old: &BTreeMap<String, String>, new: &BTreeMap<String, String>| {
                new.iter()
                    .filter(|(part, digest)| old.get(*part).is_some_and(|old| old != *digest))
                    .map(|(part, _)| part.clone())
                    .collect::<Vec<_>>()
            };
            let mut differs =
                BTreeSet::from_iter([changed(&before.inputs, &now.inputs), changed(&before.sent, &now.sent)].concat());
            let names = |result: &CaseResult| Vec::from_iter(result.answered_by.clone()).join(", ");
            if before.model != now.model {
                differs.insert(format!("model ({} to {})", before.model, now.model));
            } else if before.answered_by != now.answered_by
                && !before.answered_by.is_empty()
                && !now.answered_by.is_empty()
            {
                differs.insert(format!("model (answered by {}, then {})", names(before), names(now)));
            }
            differs.extend((before.rules != now.rules).then(|| "forbid".into()));
            Before { verdict: before.judgement.verdict, tally: before.judgement.tally, differs }
        });
    }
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
        let pairs: Vec<(bool, bool)> = self.results().filter_map(|(_, result)| pair(result)).collect();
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
