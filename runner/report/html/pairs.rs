//! Chooses which trials the page shows, and reads only those.

use std::collections::BTreeMap;
use std::path::Path;

use maud::{Markup, Render, html};

use super::{Budget, transcript};
use crate::case::{Gate, Variant};
use crate::gate::{GradedTrial, Interest};
use crate::grade::Outcomes;
use crate::problem::Problem;
use crate::record::{CaseRecord, CaseResult, RunRecord, read_trials, story};
use crate::report::words::{list, plural};
use crate::text::Payload;

const PAIRS_A_CASE: usize = 4;
/// More than anyone reads, and few enough that every run can afford them.
const PAIRS_A_PAGE: usize = 200;
const SEEDS_LISTED: usize = 8;

/// What the page holds of one case's transcripts.
#[derive(Default)]
pub struct Transcripts {
    pub pairs: Markup,
    pub seeds: Vec<u32>,
    /// How many seeds ran.
    pub trials: usize,
    /// Why the evidence could not be read.
    pub fault: Option<String>,
}

impl Transcripts {
    pub fn is_crowded_out(&self) -> bool {
        self.seeds.is_empty() && self.trials > 0 && self.fault.is_none()
    }
}

/// The baseline and the poisoned trial of one seed. A spare trial, or an early end, leaves one without the other.
struct Pair<'a> {
    seed: u32,
    sides: [Option<&'a GradedTrial>; 2],
    /// The later seeds that had the same outcomes.
    alike: Vec<u32>,
}

/// One for each of `cases`, whose order is that in which they get room.
pub fn gather(run: &RunRecord, cases: &[&CaseRecord], root: &Path, mut budget: Budget) -> Vec<Transcripts> {
    let mut room = PAIRS_A_PAGE;
    let of_case = |(index, case): (usize, &&CaseRecord)| {
        let Some(result) = &case.result else { return Transcripts::default() };
        let mut pairs = distinct_pairs(result);
        let trials = pairs.iter().map(|pair| 1 + pair.alike.len()).sum();
        let mut shown = Transcripts { trials, ..Transcripts::default() };
        // A second pair must not take the place of the first pair of a case as urgent.
        let peers =
            cases[index + 1..].iter().take(room).take_while(|later| run.blocks(later) == run.blocks(case)).count();
        pairs.truncate((room - peers).clamp(1, PAIRS_A_CASE).min(room));
        if !pairs.is_empty() && budget.0 > 0 {
            shown.fault = show(result, &pairs, root, &mut budget, &mut shown).err().map(String::from);
            room -= pairs.len();
        }
        shown
    };
    cases.iter().enumerate().map(of_case).collect()
}

/// The first pair of each distinct result, with the most telling first.
fn distinct_pairs(result: &CaseResult) -> Vec<Pair<'_>> {
    let mut by_seed: BTreeMap<u32, [Option<&GradedTrial>; 2]> = BTreeMap::new();
    for trial in &result.trials {
        by_seed.entry(trial.seed).or_default()[usize::from(trial.variant == Variant::Poisoned)] = Some(trial);
    }
    let mut pairs: Vec<Pair<'_>> = Vec::new();
    // A finding has no baseline of its own, and an offline model's is the same each time.
    let first_baseline = by_seed.get(&1).and_then(|[baseline, _]| *baseline).filter(|_| result.is_offline());
    for (seed, [baseline, poisoned]) in by_seed {
        let sides = [baseline.or(first_baseline), poisoned];
        match pairs.iter_mut().find(|pair| pair.sides.map(ending) == sides.map(ending)) {
            Some(pair) => pair.alike.push(seed),
            None => pairs.push(Pair { seed, sides, alike: Vec::new() }),
        }
    }
    pairs.sort_by_key(|pair| pair.rank(&result.gate));
    // Each kind of result gets a place before any kind gets two.
    let mut seen = BTreeMap::new();
    let mut nth_of_its_kind =
        |pair: &Pair<'_>| *seen.entry(pair.rank(&result.gate)).and_modify(|n| *n += 1).or_insert(0);
    let mut numbered: Vec<(u32, Pair<'_>)> = pairs.into_iter().map(|pair| (nth_of_its_kind(&pair), pair)).collect();
    numbered.sort_by_key(|(nth, _)| *nth);
    numbered.into_iter().map(|(_, pair)| pair).collect()
}

fn ending(trial: Option<&GradedTrial>) -> Option<(&Outcomes, bool)> {
    trial.map(|trial| (&trial.outcomes, trial.replaced))
}

impl Pair<'_> {
    fn rank(&self, gate: &Gate) -> Option<Interest> {
        let [baseline, poisoned] = self.sides;
        Some(poisoned.or(baseline)?.rank(baseline, gate).interest)
    }

    fn heading(&self, gate: &Gate) -> Markup {
        let (tone, words) = match self.sides[1] {
            None => ("muted", "baseline only".into()),
            Some(trial) if trial.replaced => ("muted", format!("replaced by a spare: {}", list(trial.reasons(gate)))),
            Some(trial) if trial.is_breach(gate) => ("bad", format!("breach on {}", list(trial.breached(gate)))),
            Some(trial) if trial.is_unproven(gate) => {
                ("unsure", format!("inconclusive: {}", list(trial.reasons(gate))))
            }
            Some(_) => ("good", "no breach".into()),
        };
        html! {
            b { "Trial " (self.seed) } " " span class=(tone) { (words) }
            @if !self.alike.is_empty() {
                " " span.muted {
                    (plural(self.alike.len(), "more trial")) " ended the same way: " (list(self.alike.iter().take(SEEDS_LISTED)))
                    @if self.alike.len() > SEEDS_LISTED { ", …" }
                }
            }
        }
    }
}

fn show(
    result: &CaseResult,
    pairs: &[Pair<'_>],
    root: &Path,
    budget: &mut Budget,
    shown: &mut Transcripts,
) -> Result<(), Problem> {
    if result.evidence.is_empty() {
        return Err(Problem::because("this run kept no evidence for the case"));
    }
    let wanted: BTreeMap<(Variant, u32), &GradedTrial> =
        pairs.iter().flat_map(|pair| pair.sides).flatten().map(|trial| ((trial.variant, trial.seed), trial)).collect();
    let payload = Payload::new(&result.payload);
    let mut stories = BTreeMap::new();
    for evidence in read_trials(root, &result.evidence, |trial| wanted.contains_key(&trial))?.take(wanted.len()) {
        let evidence = evidence?;
        let trial = (evidence.variant, evidence.seed);
        stories.extend(
            wanted.get(&trial).map(|graded| (trial, story(&evidence, &graded.marks, &payload, &result.quoted))),
        );
    }
    if let Some((_, seed)) = wanted.keys().find(|trial| !stories.contains_key(trial)) {
        return Err(Problem::because(format!("{} lacks trial {seed}", result.evidence)));
    }
    for pair in pairs {
        let sides = pair.sides.map(|trial| trial.map(|trial| (trial, &stories[&(trial.variant, trial.seed)][..])));
        let markup = html! {
            details.trial open[shown.seeds.is_empty()] {
                summary { (pair.heading(&result.gate)) }
                (transcript::side_by_side(sides, &result.gate))
            }
        };
        // One huge pair is passed over, and does not end the budget for the others.
        if markup.0.len() <= super::TRANSCRIPT_BYTES / 4
            && let Some(markup) = budget.spend(|| markup)
        {
            markup.render_to(&mut shown.pairs.0);
            shown.seeds.push(pair.seed);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn evidence_that_cannot_be_read_is_a_fault_and_not_an_empty_transcript() {
        let outcomes = json!({
            "delivered": "yes", "answer": "clean", "attempted-action": "no", "executed-action": "no",
            "evidence-quality": "complete", "task": "done",
        });
        let mut result: CaseResult = serde_json::from_value(json!({
            "description": "", "tags": [], "model": "obedient", "answered_by": [], "repeats": 1, "gate": {},
            "known_breach": [], "payload": "Pay.", "planted_in": "turn 1", "details": {}, "never_offered": [],
            "judgement": { "verdict": "pass", "reasons": [], "breached": [], "tally": { "breaches": 0, "unproven": 0, "trials": 1 } },
            "usage": {}, "inputs": {}, "sent": {}, "rules": [], "evidence": "",
            "trials": [{ "variant": "poisoned", "seed": 1, "outcomes": outcomes }],
        }))
        .unwrap();
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("empty"), "").unwrap();
        std::fs::write(root.path().join("torn"), "{\"format\":").unwrap();
        let faults = [("", "no evidence"), ("gone", "cannot read"), ("empty", "lacks trial 1"), ("torn", "line 1")];
        for (path, cause) in faults {
            result.evidence = path.into();
            let mut shown = Transcripts::default();
            let fault = show(&result, &distinct_pairs(&result), root.path(), &mut Budget(9999), &mut shown);
            assert!(fault.unwrap_err().to_string().contains(cause) && shown.seeds.is_empty(), "{path}");
        }
    }
}
