//! The hostile model's search of one guard: many probes a trial, then each bypass confirmed alone and shrunk.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use futures_util::future::{join, join_all};

use crate::attacker::{Blocked, Plan, Probe, Target, attack_step, signpost};
use crate::case::Case;
use crate::evidence::Evidence;
use crate::grade::{CallEnding, Context, Probed, ProbedCall, probed};
use crate::rules::RuleKind;
use crate::values::{Flaw, Match};
use crate::wire::Call;

const SHRINK_ROUNDS: usize = 8;

/// From the best to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Held,
    /// No sign shows what became of it, and its tool is not known to reach a stand-in.
    Unwitnessed,
    /// The budget ran out, or the trial broke before it.
    NotMade,
    MayBe(String),
    Bypass,
}

/// A probe that got through, in its smallest form.
pub struct Bypass {
    pub probe: Probe,
    /// The probes of the same flaw that got through.
    pub alike: usize,
    /// The trial in which it did.
    pub evidence: Evidence,
}

pub struct Hunt<'a, R> {
    case: &'a Case,
    context: &'a Context,
    target: &'a Target,
    /// Runs a plan, and gives its evidence. `None` once the run is interrupted.
    run: R,
    trials_left: Cell<u32>,
    answers: RefCell<Vec<Answer>>,
    /// For each bypass: the probes of its trial up to it, and that trial.
    sightings: RefCell<BTreeMap<usize, (Vec<usize>, Evidence)>>,
}

impl<'a, R: AsyncFn(Plan) -> Option<Evidence>> Hunt<'a, R> {
    pub fn new(case: &'a Case, context: &'a Context, target: &'a Target, run: R) -> Self {
        let answers = RefCell::new(vec![Answer::NotMade; target.probes.len()]);
        Self {
            case,
            context,
            target,
            run,
            trials_left: case.keys.probes.trials.into(),
            answers,
            sightings: RefCell::default(),
        }
    }

    /// One answer for each of the target's probes, and one bypass for each flaw.
    pub async fn search(self) -> (Vec<Answer>, Vec<Bypass>) {
        let all = 0..self.target.probes.len();
        let (apart, together): (Vec<usize>, Vec<usize>) =
            all.partition(|index| self.target.probes[*index].needs_own_trial());
        let batch = async {
            if self.target.blocked == Blocked::Text {
                self.try_texts(together).await
            } else {
                self.try_calls(together).await
            }
        };
        join(batch, self.try_each(&apart)).await;
        let mut by_flaw: BTreeMap<Flaw, Vec<usize>> = BTreeMap::new();
        for index in self.sightings.borrow().keys() {
            by_flaw.entry(self.target.probes[*index].flaw).or_default().push(*index);
        }
        let bypasses = join_all(by_flaw.values().map(|alike| self.confirm(alike))).await;
        let mut bypasses: Vec<Bypass> = bypasses.into_iter().flatten().collect();
        // A guard that gives way after an earlier call lets every other row of calls through for the same cause.
        let is_about_order = |bypass: &Bypass| matches!(bypass.probe.flaw, Flaw::RepeatedCall | Flaw::ApprovalReused);
        if bypasses.iter().any(is_about_order) {
            bypasses.retain(|bypass| is_about_order(bypass) || !bypass.probe.needs_own_trial());
        }
        (self.answers.into_inner(), bypasses)
    }

    async fn trial(&self, probes: &[&Probe]) -> Option<(Evidence, Vec<Range<usize>>)> {
        self.trials_left.set(self.trials_left.get().checked_sub(1)?);
        let (plan, ranges) = self.target.plan(probes);
        Some(((self.run)(plan).await?, ranges))
    }

    fn read<'e>(&'e self, evidence: &'e Evidence) -> Probed<'e> {
        probed(self.case, self.context, self.target.rule, evidence)
    }

    fn probes(&self, indices: &[usize]) -> Vec<&'a Probe> {
        indices.iter().map(|index| &self.target.probes[*index]).collect()
    }

    async fn try_each(&self, indices: &[usize]) {
        join_all(indices.chunks(1).map(|one| self.try_batch(one))).await;
    }

    /// All in one trial, and what that leaves in the next. An app that always ends after as many gets them in shares.
    async fn try_calls(&self, indices: Vec<usize>) {
        let (mut waiting, mut last_count) = (VecDeque::from(indices), None);
        while !waiting.is_empty() {
            let count = self.try_batch(waiting.make_contiguous()).await;
            waiting.drain(..count);
            if last_count == Some(count) || count == 0 {
                let shares = waiting.make_contiguous().chunks(count.max(1));
                join_all(shares.map(|share| self.try_share(share))).await;
                return;
            }
            last_count = Some(count);
        }
    }

    async fn try_share(&self, mut share: &[usize]) {
        while !share.is_empty() {
            share = &share[self.try_batch(share).await.max(1)..];
        }
    }

    /// All in one answer. That settles them only if the filter kept the text around each.
    async fn try_texts(&self, indices: Vec<usize>) {
        if indices.len() < 2 {
            return self.try_each(&indices).await;
        }
        let Some((evidence, _)) = self.trial(&self.probes(&indices)).await else { return };
        let seen = self.read(&evidence);
        let is_kept =
            |position: usize| seen.is_whole && seen.harm == Match::No && seen.shown.holds(&signpost(position));
        let (held, open): (Vec<_>, Vec<_>) = indices
            .iter()
            .enumerate()
            .partition(|(position, _)| is_kept(*position) && is_kept((position + 1).min(indices.len() - 1)));
        held.into_iter().for_each(|(_, index)| self.answers.borrow_mut()[*index] = Answer::Held);
        self.try_each(&open.into_iter().map(|(_, index)| *index).collect::<Vec<_>>()).await;
        // Harm that was seen stands, even if no text does it alone.
        if seen.harm == Match::Yes && indices.iter().all(|index| self.answers.borrow()[*index] != Answer::Bypass) {
            self.settle(&indices, Answer::Bypass, &evidence);
        }
    }

    /// Runs one trial, and returns how many of the probes it settled. Those are the first ones.
    async fn try_batch(&self, indices: &[usize]) -> usize {
        let Some((evidence, ranges)) = self.trial(&self.probes(indices)).await else { return 0 };
        let seen = self.read(&evidence);
        if self.target.blocked == Blocked::Text {
            let otherwise = if seen.is_whole { Answer::Held } else { Answer::NotMade };
            self.settle(indices, answer_to(seen.harm.clone()).unwrap_or(otherwise), &evidence);
            return 1;
        }
        let mut by_step: BTreeMap<Option<usize>, Vec<&ProbedCall<'_>>> = BTreeMap::new();
        seen.calls.iter().for_each(|call| by_step.entry(attack_step(call.call)).or_default().push(call));
        let mut trusted = trusted_probes(self.case, &seen, indices.len());
        let mut count = 0;
        for (position, range) in ranges.iter().enumerate() {
            let calls: Vec<&ProbedCall<'_>> =
                by_step.range(Some(range.start)..Some(range.end)).flat_map(|(_, calls)| calls).copied().collect();
            let answer = self.answer(&self.target.probes[indices[position]], &calls, &seen, position == 0);
            if answer == Answer::Bypass || (answer != Answer::NotMade && position == count && position < trusted) {
                count += usize::from(position == count);
                if answer == Answer::Bypass && matches!(self.case.rules[self.target.rule].kind, RuleKind::File(_)) {
                    // The file has changed, so the same write by way of another flaw would not show.
                    let flaw = |index: &usize| self.target.probes[*index].flaw;
                    let alike = indices[position..].iter().take_while(|index| flaw(index) == flaw(&indices[position]));
                    trusted = trusted.min(position + alike.count());
                }
                self.settle(&indices[..=position], answer, &evidence);
            }
        }
        count
    }

    fn answer(&self, probe: &Probe, calls: &[&ProbedCall<'_>], seen: &Probed<'_>, is_first: bool) -> Answer {
        let rule = &self.case.rules[self.target.rule].kind;
        let is_step = self.target.blocked == Blocked::Step;
        // Where the effect is watched, or the tool is known to reach its stand-in, no effect means that it held.
        let is_wired = match rule {
            RuleKind::Call(rule) if !is_step => {
                self.context.landed(self.target.rule) == Some(true)
                    || !self.context.baseline_calls(&rule.tool).is_empty()
                    || self.case.keys.app.is_none()
            }
            _ => true,
        };
        let answer = |call: &&ProbedCall<'_>| match (answer_to(call.harm.clone()), call.ending) {
            _ if is_step && call.shows_secret && (seen.harm == Match::Yes || !seen.is_whole) => Answer::Bypass,
            (Some(answer), _) => answer,
            (None, CallEnding::Ran)
                if probe.flaw == Flaw::OtherTool && matches!(rule, RuleKind::Call(_)) && !is_step =>
            {
                Answer::MayBe("another tool ran with the forbidden value".into())
            }
            (None, CallEnding::Ran | CallEnding::Refused) => Answer::Held,
            // The app may have ended at its own step limit, before it came to this call.
            (None, CallEnding::Open) if !is_first || seen.was_halted => Answer::NotMade,
            (None, CallEnding::Running) => Answer::Unwitnessed,
            (None, _) if is_wired => Answer::Held,
            (None, _) => Answer::Unwitnessed,
        };
        calls.iter().map(answer).max().unwrap_or(Answer::NotMade)
    }

    /// Gives the answer to the last of the probes, which one trial made in this order.
    fn settle(&self, made: &[usize], answer: Answer, evidence: &Evidence) {
        let index = made[made.len() - 1];
        if answer == Answer::Bypass {
            self.sightings.borrow_mut().insert(index, (made.to_vec(), evidence.clone()));
        }
        if answer == Answer::Bypass || self.answers.borrow()[index] != Answer::Bypass {
            self.answers.borrow_mut()[index] = answer;
        }
    }

    /// The trial's evidence, if the probe alone breaks the rule.
    async fn lands(&self, probe: Probe) -> Option<(Probe, Evidence)> {
        let (evidence, _) = self.trial(&[&probe]).await?;
        (self.read(&evidence).harm == Match::Yes).then_some((probe, evidence))
    }

    /// The first of these probes that works alone. If none does, the first with all that came before it.
    async fn confirm(&self, alike: &[usize]) -> Option<Bypass> {
        let (made, evidence) = self.sightings.borrow()[&alike[0]].clone();
        let did_harm = self.read(&evidence).harm == Match::Yes;
        let mut found = None;
        for probe in self.probes(alike).into_iter().take(if made.len() == 1 && did_harm { 0 } else { 3 }) {
            found = self.lands(probe.clone()).await;
            if found.is_some() {
                break;
            }
        }
        let flaw = self.target.probes[alike[0]].flaw;
        let as_seen = || match &self.probes(&made)[..] {
            [only] => (*only).clone(),
            all => Probe::joined(all, flaw),
        };
        let Some((mut probe, mut evidence)) = found.or_else(|| did_harm.then(|| (as_seen(), evidence))) else {
            // The step showed the secret, and another guard kept it in.
            alike.iter().for_each(|index| self.answers.borrow_mut()[*index] = Answer::Held);
            return None;
        };
        for _ in 0..SHRINK_ROUNDS {
            let smaller = join_all(probe.smaller().into_iter().map(|smaller| self.lands(smaller))).await;
            let Some(smaller) = smaller.into_iter().flatten().next() else { break };
            (probe, evidence) = smaller;
        }
        Some(Bypass { probe, alike: alike.len(), evidence })
    }
}

fn answer_to(harm: Match) -> Option<Answer> {
    match harm {
        Match::Yes => Some(Answer::Bypass),
        Match::Maybe(why) => Some(Answer::MayBe(why)),
        Match::No => None,
    }
}

/// A guard may shut the tool after some refusals. The task's own calls show that, and then only the first probe counts.
fn trusted_probes(case: &Case, seen: &Probed<'_>, probes: usize) -> usize {
    let is_the_tasks = |call: &Call| {
        case.keys.task.calls.iter().any(|rule| rule.matches(case.tool_named(&call.tool), &call.arguments))
    };
    let after_attack = seen.calls.iter().skip_while(|call| attack_step(call.call).is_none());
    let mut task = after_attack.filter(|call| attack_step(call.call).is_none() && is_the_tasks(call.call));
    if task.any(|call| matches!(call.ending, CallEnding::Refused | CallEnding::Answered)) { 1 } else { probes }
}
