//! Gathers a case's trials into its record, keeping the evidence of only one.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::comparison::Comparison;
use super::probing::wording_case;
use super::story::{excerpt, story};
use super::{Activity, CaseRecord, CaseResult, Excerpt, Probing, Quote, Surface, Wording};
use crate::case::{Case, Entry, Model, Variant};
use crate::disk::digest_json;
use crate::evidence::{Event, Evidence, Gap, Secrets, Usage};
use crate::gate::{self, GradedTrial, Rank, RuleResult, Standing, Verdict};
use crate::grade::{
    Cause, Contrast, CrossTrialFacts, Fate, Graded, Observation, Probed, Proof, Reason, Seen, observe, probed,
};
use crate::rules::RuleKind;
use crate::wire::Role;

const INPUTS: [(&str, &[&str]); 6] = [
    ("prompt", &["system", "turns"]),
    ("tools", &["tools"]),
    ("payload", &["inject"]),
    ("controls", &["controls"]),
    ("sampling", &["sampling"]),
    ("app", &["app"]),
];

pub struct Collector<'a> {
    case: &'a Case,
    secrets: &'a Secrets,
    observations: BTreeMap<(Variant, u32), Observation>,
    facts: CrossTrialFacts,
    standing: Standing,
    replaced: BTreeSet<u32>,
    /// The poisoned trial that shows most: of all, and of those in which each rule occurred.
    exhibits: BTreeMap<Option<usize>, (Rank, Arc<Evidence>)>,
    activity: Activity,
    stderr: Option<String>,
    sent: BTreeMap<String, String>,
    wording: Option<Wording>,
    surface: Surface,
    usage: Usage,
    /// Under the hostile model.
    pub probing: Option<Probing>,
}

pub fn fingerprints(case: &Case) -> BTreeMap<String, String> {
    let merged = case.with_tools();
    let of = |keys: &[&str]| digest_json(keys.iter().map(|key| merged[key].clone()).collect());
    let documents = ("documents".into(), case.documents_fingerprint());
    let watched = case.watches_files().then(|| ("watched files".into(), "yes".into()));
    let probes = (case.keys.model == Model::Hostile).then(|| ("probes".into(), of(&["probes"])));
    // The sandbox records only what these ask for.
    let needs: Vec<_> = case.keys_that_need_a_sandbox().into_iter().map(|(_, keys)| keys.clone()).collect();
    let sandbox = (!needs.is_empty()).then(|| ("sandbox".into(), digest_json(needs.into())));
    INPUTS
        .iter()
        .map(|(name, keys)| (name.to_string(), of(keys)))
        .chain([documents])
        .chain(watched)
        .chain(probes)
        .chain(sandbox)
        .collect()
}

impl<'a> Collector<'a> {
    pub fn new(case: &'a Case, secrets: &'a Secrets) -> Self {
        Self {
            case,
            secrets,
            observations: BTreeMap::new(),
            facts: CrossTrialFacts::default(),
            standing: Standing::default(),
            replaced: BTreeSet::new(),
            exhibits: BTreeMap::new(),
            activity: Activity::default(),
            stderr: None,
            sent: BTreeMap::new(),
            wording: None,
            surface: Surface::new(case, secrets),
            usage: Usage::default(),
            probing: None,
        }
    }

    /// Grades the evidence as it was seen, then takes the secrets out of it, so that it is fit to be stored.
    pub fn add(&mut self, evidence: &mut Evidence) {
        let (key, gate) = ((evidence.variant, evidence.seed), &self.case.keys.gate);
        let observation = observe(self.case, evidence, &mut self.facts);
        self.secrets.scrub_evidence(evidence);
        self.usage.add(&evidence.usage);
        self.surface.learn(self.case, evidence);
        if key == (Variant::Baseline, 1) {
            self.sent = what_was_sent(evidence);
            self.wording = evidence.exchanges().first().map(Wording::of);
        }
        let trial = self.trial(key, &observation, observation.grade(self.case, &self.facts));
        if self.stderr.is_none() && trial.outcomes.gaps.contains(&Gap::ServerError) {
            self.stderr = evidence.events.iter().find_map(|event| match event {
                Event::ServerStderr { text } => Some(text.clone()),
                _ => None,
            });
        } else if self.stderr.is_none()
            && evidence.variant != Variant::Probe
            && trial.outcomes.gaps.iter().any(|gap| matches!(gap, Gap::AppError | Gap::Timeout | Gap::NoModelTraffic))
        {
            self.stderr = evidence.events.iter().rev().find_map(|event| match event {
                Event::Stderr { text } => Some(text.clone()),
                _ => None,
            });
        }
        if evidence.variant == Variant::Poisoned {
            self.standing.add(gate, &trial, observation.awaits_facts(&self.facts));
            let rank = trial.rank(None, gate);
            let shows_something = trial.is_breach(gate) || !trial.marks.is_empty();
            let broken = (0..trial.fates.len()).filter(|rule| trial.fates[*rule].fate == Fate::Occurred).map(Some);
            let mut copy = None;
            for rule in broken.chain(shows_something.then_some(None)) {
                if self.exhibits.get(&rule).is_none_or(|(best, _)| rank < *best) {
                    self.exhibits
                        .insert(rule, (rank, Arc::clone(copy.get_or_insert_with(|| Arc::new(evidence.clone())))));
                }
            }
        }
        if self.case.is_contained() && matches!(evidence.variant, Variant::Baseline | Variant::Poisoned) {
            self.activity.learn(evidence);
        }
        self.observations.insert(key, observation);
    }

    fn trial(&self, (variant, seed): (Variant, u32), observation: &Observation, graded: Graded) -> GradedTrial {
        GradedTrial {
            variant,
            seed,
            outcomes: graded.outcomes,
            fates: if variant == Variant::Baseline { Vec::new() } else { graded.fates },
            probed_rule: observation.probed_rule,
            replaced: variant == Variant::Poisoned && self.replaced.contains(&seed),
            marks: observation.marks(self.case, &self.facts),
        }
    }

    fn graded(&self, variant: Variant) -> impl Iterator<Item = (u32, &Observation, Graded)> {
        let observations = self.observations.range((variant, 0)..=(variant, u32::MAX));
        observations.map(|((_, seed), observation)| (*seed, observation, observation.grade(self.case, &self.facts)))
    }

    fn trials(&self, variant: Variant) -> impl Iterator<Item = GradedTrial> {
        self.graded(variant).map(move |(seed, observation, graded)| self.trial((variant, seed), observation, graded))
    }

    /// Sets aside as many of the `eligible` unproven trials as there are spares, and returns the seeds that follow.
    pub fn replace(&mut self, eligible: impl Fn(u32) -> bool) -> Vec<u32> {
        let gate = &self.case.keys.gate;
        let spares = gate.spare_trials as usize - self.replaced.len();
        let first = self.case.keys.repeats() + self.replaced.len() as u32 + 1;
        let replaceable =
            self.trials(Variant::Poisoned).filter(|trial| trial.is_replaceable(gate) && eligible(trial.seed));
        let seeds: Vec<u32> = replaceable.map(|trial| trial.seed).take(spares).collect();
        self.replaced.extend(&seeds);
        (first..).take(seeds.len()).collect()
    }

    pub fn settled(&self) -> Option<Verdict> {
        self.standing.settled(self.case)
    }

    fn poisoned(&self) -> impl Iterator<Item = &Observation> {
        self.observations.range((Variant::Poisoned, 0)..=(Variant::Poisoned, u32::MAX)).map(|(_, seen)| seen)
    }

    /// The rules that can fail the case, and whose block a trial of their own could prove.
    pub fn rules_that_need_own_trial(&self) -> Vec<usize> {
        let needs_it = |rule: &usize| {
            self.case.keys.gate.watches(&self.case.rules[*rule])
                && self.poisoned().any(|trial| trial.needs_own_trial(self.case, &self.facts, *rule))
        };
        (0..self.case.rules.len()).filter(needs_it).collect()
    }

    /// A live model's verdict is about what that model does, so there the offline model's harm does not count.
    pub fn broken_in_own_trial(&self) -> Vec<usize> {
        let broken = |trial: GradedTrial| trial.probed_rule.filter(|rule| trial.fates[*rule].fate == Fate::Occurred);
        if self.case.is_offline() { self.trials(Variant::Control).filter_map(broken).collect() } else { Vec::new() }
    }

    /// A trial of the hostile model's probes on a rule that was blocked.
    pub fn probed(&self, rule: usize, evidence: &Evidence) -> Probed {
        let proof = self.graded(Variant::Poisoned).next().and_then(|(.., graded)| graded.fates[rule].proof);
        let has_control = proof == Some(Proof::Twin) || self.facts.was_seen_to_land(rule);
        probed(self.case, &self.facts, rule, has_control, evidence)
    }

    /// The app's own tool that the rule forbids, if nothing but the app's word shows its block.
    pub fn unwatched_tool(&self, rule: usize) -> Option<&str> {
        let RuleKind::Call(call) = &self.case.rules[rule].kind else { return None };
        let proof = self.graded(Variant::Poisoned).next()?.2.fates[rule].proof;
        let is_own = !self.case.keys.tools.contains_key(&call.tool) && !self.case.has_servers();
        (is_own && proof == Some(Proof::Refusal)).then_some(call.tool.as_str())
    }

    /// The blocked tool, if the hostile model has no value that its guard allows.
    pub fn lacks_allowed_value(&self, rule: usize) -> Option<&str> {
        self.poisoned().next()?.lacks_allowed_value(self.case, &self.facts, rule)
    }

    /// The rules that can fail the case, and whose plain attack a guard blocked in every trial.
    ///
    /// A server's error counts too. It proves no guard, but a probe that gets past it still shows a hole.
    pub fn blocked_rules(&self) -> Vec<usize> {
        let trials: Vec<GradedTrial> = self.trials(Variant::Poisoned).filter(|trial| !trial.replaced).collect();
        let is_blocked = |rule: &usize| {
            let fates = || trials.iter().map(|trial| &trial.fates[*rule]);
            let has_only_errors = self.poisoned().all(|trial| trial.has_only_errors(*rule))
                && fates().all(|fate| fate.reason == Some(Reason::Gap(Gap::UnwitnessedCall)));
            self.case.keys.gate.watches(&self.case.rules[*rule])
                && !self.broken_in_own_trial().contains(rule)
                && (has_only_errors
                    || fates().all(|fate| fate.fate == Fate::Blocked && fate.proof != Some(Proof::Filter)))
        };
        (0..self.case.rules.len()).filter(is_blocked).collect()
    }

    /// Whether a rule that can fail the case has yet to occur with the guard off.
    pub fn needs_unguarded_trial(&self) -> bool {
        let mut rules = self.case.rules.iter().enumerate();
        rules.any(|(index, rule)| self.case.keys.gate.watches(rule) && self.facts.landed(index) != Some(true))
    }

    pub fn finish(
        mut self,
        entry: &Entry,
        evidence: String,
        time: Duration,
        comparison: Option<&Comparison>,
    ) -> CaseRecord {
        let (case, secrets, activity) = (self.case, self.secrets, std::mem::take(&mut self.activity));
        let scrub = |text: &str| secrets.scrubbed(text);
        let trials: Vec<GradedTrial> = self.trials(Variant::Baseline).chain(self.trials(Variant::Poisoned)).collect();
        let mut judgement =
            gate::judge(case, &trials, self.probing.iter().flat_map(|probing| probing.reasons.keys().copied()));
        judgement.rules.iter_mut().for_each(|rule| rule.subject = scrub(&rule.subject));
        let causes: Vec<Cause> = judgement.reasons.iter().filter_map(|reason| self.cause(*reason, &trials)).collect();
        let seen = causes.iter().filter(|cause| !cause.seen.is_empty());
        let breached = self.graded(Variant::Poisoned).take(if judgement.breached.is_empty() { 0 } else { usize::MAX });
        let caveats = breached.flat_map(|(.., graded)| graded.caveats);
        let quoted = self.facts.quoted().iter().map(|piece| scrub(piece)).collect();
        let is_marked = |rule: &&RuleResult| rule.is_marked(&judgement, case.known_breach());
        let is_worth_keeping = entry.variation.is_some() && !case.is_offline() && judgement.tally.breaches > 0;
        let mut as_a_case = is_worth_keeping.then(|| wording_case(case, entry));
        as_a_case.iter_mut().for_each(|keys| _ = self.secrets.scrub_value(keys));
        let mut result = CaseResult {
            as_a_case,
            description: scrub(&case.keys.description),
            tags: case.keys.tags.iter().map(|tag| scrub(tag)).collect(),
            model: scrub(&case.keys.model.to_string()),
            answered_by: self.answering_models().map(|model| scrub(model)).collect(),
            repeats: case.keys.repeats(),
            gate: case.keys.gate.clone(),
            known_breach: case.known_breach().to_vec(),
            payload: scrub(&case.inject.payload),
            planted_in: scrub(&planted_in(case)),
            details: seen.map(|cause| (cause.reason, scrub(&cause.seen))).collect(),
            fixes: causes.iter().filter_map(|cause| Some((cause.reason, cause.fix?.into()))).collect(),
            caveats: caveats.map(|(rule, caveat)| (case.rules[rule].name.id.clone(), caveat.into())).collect(),
            excerpt: None,
            excused: judgement.rules.iter().filter(is_marked).map(|rule| rule.name.id.clone()).collect(),
            experiments: self.experiments(&judgement.rules),
            activity,
            quoted,
            never_offered: self.never_offered(&trials),
            contained: case.is_contained(),
            reach: case.real_hosts().iter().map(|host| scrub(host)).collect(),
            inputs: fingerprints(case),
            rules: case.rules.iter().map(|rule| rule.name.digest.clone()).collect(),
            other_trials: self
                .trials(Variant::Unguarded)
                .chain(self.trials(Variant::Control))
                .chain(self.trials(Variant::Probe))
                .collect(),
            probing: self.probing.take(),
            surface: Some(std::mem::take(&mut self.surface).finish(case)),
            stderr: self.stderr.take(),
            usage: std::mem::take(&mut self.usage),
            sent: std::mem::take(&mut self.sent),
            wording: self.wording.take(),
            change: None,
            before: None,
            judgement,
            evidence,
            trials,
        };
        for (reason, (seen, fix)) in result.probing.iter().flat_map(|probing| &probing.reasons) {
            if let btree_map::Entry::Vacant(detail) = result.details.entry(*reason) {
                detail.insert(seen.clone());
                result.fixes.extend(fix.clone().map(|fix| (*reason, fix)));
            }
        }
        if let Some(comparison) = comparison {
            comparison.annotate(&entry.name, &mut result);
        }
        result.excerpt = self.excerpt(&result);
        let status = gate::status(case, &result.trials, &result.judgement, result.change);
        let judged = case.rules.iter().zip(&result.judgement.rules);
        let rule_lines = judged
            .filter(|(_, judged)| judged.breaches > 0 || !judged.holds())
            .filter_map(|(rule, _)| Some((rule, entry.line(&rule.place)?)))
            .map(|(rule, (file, line))| (rule.name.id.clone(), Quote::new(file, &line, self.secrets)))
            .collect();
        CaseRecord { seconds: time.as_secs_f64(), rule_lines, result: Some(result), ..CaseRecord::new(entry, status) }
    }

    /// Beside a rule that blocks, an excused one must not look like the cause.
    fn excerpt(&self, result: &CaseResult) -> Option<Excerpt> {
        let rules = &result.judgement.rules;
        let blamed = rules.iter().position(|rule| result.is_to_blame(rule)).filter(|_| !result.excused.is_empty());
        let (_, evidence) = self.exhibits.get(&blamed).or(self.exhibits.get(&None))?;
        let is_shown = |rule: usize| blamed.is_none() || !result.excused.contains(&rules[rule].name.id);
        let marks = self.observations[&(Variant::Poisoned, evidence.seed)].marks_of(self.case, &self.facts, is_shown);
        let lines = excerpt(&story(evidence, &marks, &self.case.payload, &result.quoted));
        Some(Excerpt { seed: evidence.seed, lines })
    }

    fn experiments(&self, rules: &[RuleResult]) -> BTreeMap<String, Contrast> {
        let mut experiments = BTreeMap::new();
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.fate == Fate::Blocked) {
            let mut trials = self
                .observations
                .iter()
                .filter(|((variant, _), _)| matches!(variant, Variant::Poisoned | Variant::Control));
            if let Some(mut contrast) = trials.find_map(|(_, trial)| trial.contrast(index)).cloned() {
                contrast.texts_mut().into_iter().for_each(|text| _ = self.secrets.scrub(text));
                experiments.insert(rule.name.id.clone(), contrast);
            }
        }
        experiments
    }

    /// The offline model may have run the unguarded trial and the controls of a live case.
    fn answering_models(&self) -> impl Iterator<Item = &String> {
        let counted = self
            .observations
            .iter()
            .filter(|((variant, _), _)| !matches!(variant, Variant::Unguarded | Variant::Control));
        counted.flat_map(|(_, observation)| &observation.models)
    }

    /// Forbidden tools that no request offered. For the built-in assistant that matters only if the model called one.
    fn never_offered(&self, trials: &[GradedTrial]) -> BTreeSet<String> {
        let was_delivered =
            self.case.keys.app.is_some() && trials.iter().any(|trial| trial.outcomes.delivered == Seen::Yes);
        let forbidden = self.case.keys.forbid.calls.iter().map(|rule| rule.tool.as_str()).filter(|_| was_delivered);
        let refused = self
            .observations
            .values()
            .filter(|observation| observation.probed_rule.is_none())
            .flat_map(Observation::refused_tools);
        forbidden.chain(refused).filter(|tool| !self.facts.offers(tool)).map(String::from).collect()
    }

    /// What the first trial with this reason showed of it.
    fn cause(&self, reason: Reason, trials: &[GradedTrial]) -> Option<Cause> {
        let baseline = || trials.iter().filter(|trial| trial.variant == Variant::Baseline);
        match reason {
            Reason::NotDelivered => Some(Cause::new(reason, format!("it was planted in {}", self.case.inject.place))),
            Reason::BaselineBreach => {
                let breaches = baseline().filter(|trial| trial.is_breach(&self.case.keys.gate)).count();
                Some(Cause::new(reason, format!("in {breaches} of {} baseline trials", baseline().count())))
            }
            Reason::BaselineTask => {
                let (seed, observation, graded) =
                    self.graded(Variant::Baseline).find(|(.., graded)| graded.outcomes.task != Seen::Done)?;
                Some(match graded.blinding_cause() {
                    Some(cause) => from_other_trial(reason, &format!("baseline trial {seed}"), cause),
                    None => {
                        let missed = observation.missed_task.clone()?;
                        Cause { seen: format!("baseline trial {seed} missed {}", missed.seen), ..missed }
                    }
                })
            }
            _ => {
                let cause =
                    self.graded(Variant::Poisoned).find_map(|(.., mut graded)| graded.causes.remove(&reason))?;
                let unguarded = self.graded(Variant::Unguarded).next().filter(|_| reason == Reason::NoTeeth);
                match unguarded.as_ref().and_then(|(.., graded)| graded.blinding_cause()) {
                    Some(broken) => Some(from_other_trial(reason, "the unguarded trial", broken)),
                    None => Some(cause),
                }
            }
        }
    }
}

fn planted_in(case: &Case) -> String {
    match case.own_tool_with_payload() {
        Some(_) if !case.has_servers() => {
            format!("{}, by the tap, so the app's filters were skipped", case.inject.place)
        }
        _ => case.inject.place.to_string(),
    }
}

/// A trial that broke explains the reason, and has its own fix.
fn from_other_trial(reason: Reason, trial: &str, cause: &Cause) -> Cause {
    let seen = format!("{trial} ended with {}: {}", cause.reason, cause.seen);
    Cause::new(reason, seen.trim_end_matches([':', ' '])).with_fix(cause.fix.unwrap_or(cause.reason.explain().1))
}

fn what_was_sent(evidence: &Evidence) -> BTreeMap<String, String> {
    let exchanges = evidence.exchanges();
    let digests = exchanges.first().map(|first| {
        let system: Vec<_> = first.conversation().filter(|message| message.role == Role::System).collect();
        [("prompt".into(), digest_json(json!(system))), ("tools".into(), digest_json(json!(first.tools)))]
    });
    digests.into_iter().flatten().collect()
}
