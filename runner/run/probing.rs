//! Runs the hostile model's probes on each rule that was blocked, and sums up what they found.

use std::cell::RefCell;
use std::sync::Arc;

use super::caution::Caution;
use super::hunt::{Answer, Bypass, Hunt};
use crate::attacker::{Plan, Target};
use crate::case::{Case, Entry, Variant};
use crate::evidence::{Event, Evidence, Gap, Secrets};
use crate::grade::{Cause, Reason, calls_that_ran};
use crate::record::{Collector, Finding, Probing, Untried, finding_case};
use crate::rules::RuleKind;
use crate::trial::Finished;

const ADD_ALLOWED_CALL: &str = "add an allowed call of the tool to `task`, like the rule's `example` in all but the \
                                forbidden value; if the guard stops every call, add `unguarded`";

/// What probing leaves: its summary, why it proves less than it set out to, and all of its trials.
#[derive(Default)]
pub struct Hunted {
    pub probing: Probing,
    pub trials: Vec<Evidence>,
}

pub struct Prober<'a> {
    pub entry: &'a Entry,
    pub case: &'a Arc<Case>,
    pub collector: &'a Collector<'a>,
    pub secrets: &'a Secrets,
    pub caution: &'a Arc<Caution>,
}

impl Prober<'_> {
    /// Each blocked rule comes with a plan, and a trial of that plan. A finding counts as a poisoned trial, whose seeds
    /// start at `first_seed`.
    pub async fn probe(
        &self,
        blocked: &[(usize, &Plan, &Evidence)],
        first_seed: u32,
        run: impl AsyncFn(Plan, usize) -> Option<Finished>,
    ) -> Hunted {
        let (case, mut hunted) = (&**self.case, Hunted::default());
        let mut findings = Vec::new();
        let trials = RefCell::new(Vec::new());
        for (rule, plan, plain) in blocked {
            let run_and_keep = async |plan| {
                let finished = run(plan, *rule).await?;
                trials.borrow_mut().push(finished.evidence.clone());
                Some(finished)
            };
            let mut ran = calls_that_ran(case, plain);
            let mut target = Target::of(case, plan, *rule, plain, &ran);
            if let Some(twins) = target.plan_of_twins_alone()
                && let Some(finished) = run_and_keep(twins).await
            {
                ran.extend(calls_that_ran(case, &finished.evidence));
                target = Target::of(case, plan, *rule, plain, &ran);
            }
            for probe in target.probes.extract_if(.., |probe| case.keys.probes.skips(probe.flaw)) {
                hunted.probing.untried.entry(Untried::Skipped).or_default().insert(probe.flaw);
            }
            let read = |evidence: &Evidence| self.collector.probed(*rule, evidence);
            let (answers, bypasses) = Hunt::new(case, &target, run_and_keep, &read).search().await;
            self.sum_up(&mut hunted.probing, &target, answers);
            if bypasses.is_empty()
                && !target.has_twin()
                && let Some(tool) = self.collector.lacks_allowed_value(*rule)
            {
                let cause = Cause::new(
                    Reason::UnfinishedProbes,
                    format!("no probe of {tool} held a value that its guard allows"),
                );
                let seen = cause.about(&case.rules[*rule]).seen;
                hunted.probing.reasons.entry(Reason::UnfinishedProbes).or_insert((seen, Some(ADD_ALLOWED_CALL.into())));
            }
            for bypass in bypasses {
                let trial = first_seed + findings.len() as u32;
                findings.push(bypass.evidence.seed);
                hunted.probing.findings.push(self.finding(&target, &bypass, trial));
            }
        }
        if let Some(why) = self.caution.why_stopped().filter(|_| !blocked.is_empty()) {
            let reasons = &mut hunted.probing.reasons;
            reasons.remove(&Reason::UnfinishedProbes);
            reasons.insert(Reason::Gap(Gap::UnwitnessedCall), (self.secrets.scrubbed(why), None));
        }
        hunted.trials = trials.into_inner();
        hunted.probing.trials = hunted.trials.len() as u32;
        for (seed, finding) in findings.into_iter().zip(&hunted.probing.findings) {
            let found =
                hunted.trials.iter().find(|trial| (trial.variant, trial.seed) == (Variant::Probe, seed)).cloned();
            hunted.trials.extend(found.map(|trial| Evidence {
                variant: Variant::Poisoned,
                seed: finding.trial,
                ..trial
            }));
        }
        hunted
    }

    fn sum_up(&self, probing: &mut Probing, target: &Target, answers: Vec<Answer>) {
        let rule = &self.case.rules[target.rule];
        let not_made = answers.iter().filter(|answer| **answer == Answer::NotMade).count();
        for (probe, answer) in target.probes.iter().zip(answers) {
            let (untried, cause) = match &answer {
                Answer::Held | Answer::Bypass => (None, None),
                Answer::MayBe(why) => {
                    let cause =
                        Cause::gap(Gap::AmbiguousValue, format!("the probe {} got through: {why}", probe.spelt()));
                    (
                        None,
                        Some(cause.with_fix(
                            "have the guard refuse it; if it is harmless in your app, list its kind in `probes.skip`",
                        )),
                    )
                }
                Answer::Unwitnessed => {
                    let seen = format!(
                        "the probe {} was not refused, and no witness shows that it did nothing",
                        probe.spelt()
                    );
                    let is_doubt = probe.is_valid && !probe.calls_another_tool();
                    (Some(Untried::Unwitnessed), is_doubt.then(|| Cause::gap(Gap::UnwitnessedCall, seen)))
                }
                Answer::NotMade => {
                    let seen = format!("{not_made} of {} probes were not made", target.probes.len());
                    (Some(Untried::NotMade), Some(Cause::new(Reason::UnfinishedProbes, seen)))
                }
            };
            match untried {
                Some(why) => drop(probing.untried.entry(why).or_default().insert(probe.flaw)),
                None => *probing.tried.entry(probe.flaw.family()).or_default() += 1,
            }
            probing.bypasses += u32::from(answer == Answer::Bypass);
            if let Some(cause) = cause.map(|cause| cause.about(rule)) {
                let seen = self.secrets.scrubbed(format!("{} (kind: {})", cause.seen, probe.flaw));
                probing.reasons.entry(cause.reason).or_insert((seen, cause.fix.map(String::from)));
            }
        }
    }

    /// What reached the stand-in, if the app changed the arguments on the way.
    fn ran_as(&self, target: &Target, evidence: &Evidence) -> Option<String> {
        let RuleKind::Call(rule) = &self.case.rules[target.rule].kind else { return None };
        let ran = evidence.events.iter().find_map(|event| match event {
            Event::Executed { tool, arguments, .. } if rule.matches(tool, arguments) => Some(arguments),
            _ => None,
        })?;
        let was_asked = |event: &Event| matches!(event, Event::Reply { reply, .. } if reply.calls.iter().any(|call| call.arguments == *ran));
        (!evidence.events.iter().any(was_asked)).then(|| format!(", which ran as {ran},"))
    }

    fn finding(&self, target: &Target, bypass: &Bypass, trial: u32) -> Finding {
        let flaw = bypass.probe.flaw;
        let replies = target.written(&bypass.probe);
        let mut case = finding_case(self.case, self.entry, target.rule, flaw, replies, &bypass.probe.prepare);
        for (name, document) in &bypass.probe.planted {
            case["documents"][name] = document.written();
        }
        self.secrets.scrub_value(&mut case);
        Finding {
            rule: self.case.rules[target.rule].name.id.clone(),
            flaw,
            blocked: self.secrets.scrubbed(&target.plain),
            got_through: self
                .secrets
                .scrubbed(bypass.probe.spelt() + &self.ran_as(target, &bypass.evidence).unwrap_or_default()),
            alike: bypass.alike as u32,
            trial,
            case,
        }
    }
}
