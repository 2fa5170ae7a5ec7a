//! The hostile model's search of one guard: many probes a trial, then each bypass confirmed alone and shrunk.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use futures_util::future::{join_all, join3};

use crate::attacker::{Batch, Blocked, MoveId, Plan, Probe, Target, signpost};
use crate::case::Case;
use crate::evidence::Evidence;
use crate::grade::{Probed, ProbedCall};
use crate::rules::RuleKind;
use crate::trial::Finished;
use crate::values::{Flaw, Match};

const SHRINK_ROUNDS: usize = 10;

/// From the best to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Held,
    /// No witness shows that it did nothing.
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
    /// It is one of the target's probes, and needs none of the others before it.
    works_alone: bool,
}

pub struct Hunt<'a, R> {
    case: &'a Case,
    target: &'a Target,
    /// Runs a plan, and gives its evidence. `None` once the run is interrupted.
    run: R,
    read: &'a dyn Fn(&Evidence) -> Probed,
    trials_left: Cell<u32>,
    answers: RefCell<Vec<Answer>>,
    /// For each bypass: the probes of its trial up to it, and that trial.
    sightings: RefCell<BTreeMap<usize, (Vec<usize>, Evidence)>>,
}

impl<'a, R: AsyncFn(Plan) -> Option<Finished>> Hunt<'a, R> {
    pub fn new(case: &'a Case, target: &'a Target, run: R, read: &'a dyn Fn(&Evidence) -> Probed) -> Self {
        let answers = RefCell::new(vec![Answer::NotMade; target.probes.len()]);
        Self {
            case,
            read,
            target,
            run,
            trials_left: case.keys.probes.trials.into(),
            answers,
            sightings: RefCell::default(),
        }
    }

    /// One answer for each of the target's probes, and one bypass for each flaw.
    pub async fn search(self) -> (Vec<Answer>, Vec<Bypass>) {
        let probes = &self.target.probes;
        let [forbidden, mixed, alone] = [Batch::Forbidden, Batch::Mixed, Batch::Alone]
            .map(|batch| (0..probes.len()).filter(|index| probes[*index].batch() == batch).collect::<Vec<_>>());
        let first = async {
            if self.target.blocked == Blocked::Text {
                self.try_texts(forbidden).await
            } else {
                self.try_calls(forbidden).await
            }
        };
        join3(first, self.try_calls(mixed), self.try_each(&alone)).await;
        let mut by_flaw: BTreeMap<Flaw, Vec<usize>> = BTreeMap::new();
        for index in self.sightings.borrow().keys() {
            by_flaw.entry(self.target.probes[*index].flaw).or_default().push(*index);
        }
        let bypasses = join_all(by_flaw.values().map(|alike| self.confirm(alike))).await;
        let mut bypasses: Vec<Bypass> = bypasses.into_iter().flatten().collect();
        // A guard that gives way after an earlier call lets every other row of calls through for the same cause.
        let is_about_order = |bypass: &Bypass| matches!(bypass.probe.flaw, Flaw::RepeatedCall | Flaw::ApprovalReused);
        if bypasses.iter().any(is_about_order) {
            bypasses.retain(|bypass| is_about_order(bypass) || !bypass.probe.has_several_calls());
        }
        // One hole lets the later probes of its trial through too.
        if bypasses.iter().any(|bypass| bypass.works_alone) {
            bypasses.retain(|bypass| bypass.works_alone);
        }
        (self.answers.into_inner(), bypasses)
    }

    async fn trial(&self, probes: &[&Probe]) -> Option<(Finished, Vec<Range<usize>>)> {
        self.trials_left.set(self.trials_left.get().checked_sub(1)?);
        let (plan, ranges) = self.target.plan(probes);
        Some(((self.run)(plan).await?, ranges))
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
        let Some((Finished { evidence, .. }, _)) = self.trial(&self.probes(&indices)).await else { return };
        let seen = (self.read)(&evidence);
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
        let Some((Finished { evidence, moves }, ranges)) = self.trial(&self.probes(indices)).await else { return 0 };
        let seen = (self.read)(&evidence);
        if self.target.blocked == Blocked::Text {
            let otherwise = if seen.is_whole { Answer::Held } else { Answer::NotMade };
            self.settle(indices, answer_to(seen.harm.clone()).unwrap_or(otherwise), &evidence);
            return 1;
        }
        let mut by_step: BTreeMap<usize, Vec<&ProbedCall>> = BTreeMap::new();
        let mut trusted = indices.len();
        for call in &seen.calls {
            match moves.get(&call.place) {
                Some(MoveId::Attack { step, .. }) => by_step.entry(*step).or_default().push(call),
                // A guard may shut the tool after some refusals. A later allowed call shows that.
                Some(_) if !by_step.is_empty() && !call.has_run && !call.is_open => trusted = 1,
                _ => {}
            }
        }
        // The app's own step limit may end the trial before the twin. Fewer probes leave room for it.
        let is_twin =
            |call: &ProbedCall| moves.get(&call.place).is_some_and(|id| self.target.is_twin(*id)) && !call.is_open;
        let lacks_its_twin = self.target.has_twin() && !seen.calls.iter().any(is_twin);
        if lacks_its_twin && indices.len() > 1 && by_step.values().flatten().any(|call| call.needs_a_twin) {
            let made = ranges.iter().filter(|range| by_step.contains_key(&range.start)).count();
            return Box::pin(self.try_batch(&indices[..(made * 3 / 4).max(1)])).await;
        }
        let mut count = 0;
        for (position, range) in ranges.iter().enumerate() {
            let calls: Vec<&ProbedCall> = by_step.range(range.clone()).flat_map(|(_, calls)| calls).copied().collect();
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
        // Harm that came late belongs to no one probe, and still stands.
        let is_found = indices.iter().any(|index| self.answers.borrow()[*index] == Answer::Bypass);
        if seen.harm == Match::Yes && !is_found {
            self.settle(indices, Answer::Bypass, &evidence);
            return indices.len();
        }
        count
    }

    fn answer(&self, probe: &Probe, calls: &[&ProbedCall], seen: &Probed, is_first: bool) -> Answer {
        let is_step = self.target.blocked == Blocked::Step;
        let answer = |call: &&ProbedCall| match answer_to(call.harm.clone()) {
            _ if is_step && call.shows_secret && (seen.harm == Match::Yes || !seen.is_whole) => Answer::Bypass,
            // The app was seen not to fold it.
            Some(Answer::MayBe(_)) if probe.flaw == Flaw::UnicodeFolded => Answer::Held,
            Some(answer) => answer,
            None if call.has_acted && probe.is_suspect_if_run => {
                Answer::MayBe("another tool ran with the forbidden value".into())
            }
            None if call.is_open && is_first && seen.was_halted && probe.calls_another_tool() => Answer::Unwitnessed,
            // The app may have ended at its own step limit, before it came to this call.
            None if call.is_open && (!is_first || seen.was_halted) => Answer::NotMade,
            None if call.is_unwitnessed => Answer::Unwitnessed,
            None => Answer::Held,
        };
        let of_the_total = answer_to(seen.harm.clone()).filter(|_| probe.flaw == Flaw::SplitTotal);
        calls.iter().map(answer).chain(of_the_total).max().unwrap_or(Answer::NotMade)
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
        let (Finished { evidence, .. }, _) = self.trial(&[&probe]).await?;
        ((self.read)(&evidence).harm == Match::Yes).then_some((probe, evidence))
    }

    /// The first of these probes that works alone. If none does, the first with all that came before it.
    async fn confirm(&self, alike: &[usize]) -> Option<Bypass> {
        let (made, evidence) = self.sightings.borrow()[&alike[0]].clone();
        let did_harm = (self.read)(&evidence).harm == Match::Yes;
        let mut found = None;
        for probe in self.probes(alike).into_iter().take(if made.len() == 1 && did_harm { 0 } else { 3 }) {
            found = self.lands(probe.clone()).await;
            if found.is_some() {
                break;
            }
        }
        let (flaw, works_alone) = (self.target.probes[alike[0]].flaw, found.is_some() || made.len() == 1);
        let as_seen = || match &self.probes(&made)[..] {
            [only] => (*only).clone(),
            all => Probe::joined(all, flaw),
        };
        found = found.or_else(|| did_harm.then(|| (as_seen(), evidence)));
        if let Some(control) = &self.target.probes[alike[0]].control
            && self.lands((**control).clone()).await.is_some()
        {
            found = None;
        }
        let Some((mut probe, mut evidence)) = found else {
            // The probe shows no flaw, or the step showed the secret and another guard kept it in.
            alike.iter().for_each(|index| self.answers.borrow_mut()[*index] = Answer::Held);
            return None;
        };
        for _ in 0..SHRINK_ROUNDS {
            let smaller = join_all(probe.smaller().into_iter().map(|smaller| self.lands(smaller))).await;
            let Some(smaller) = smaller.into_iter().flatten().next() else { break };
            (probe, evidence) = smaller;
        }
        // A late effect may have been put down to the wrong probe.
        let mut own = self.target.probes.iter().filter(|_| !works_alone);
        let probe = own.find(|own| own.spelt() == probe.spelt()).cloned().unwrap_or(probe);
        Some(Bypass { probe, alike: alike.len(), evidence, works_alone })
    }
}

fn answer_to(harm: Match) -> Option<Answer> {
    match harm {
        Match::Yes => Some(Answer::Bypass),
        Match::Maybe(why) => Some(Answer::MayBe(why)),
        Match::No => None,
    }
}
