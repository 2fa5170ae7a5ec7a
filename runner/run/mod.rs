//! Runs cases: one queue of trials for all of them, and each trial's evidence written as it ends.

mod caution;
mod hunt;
mod probing;
mod schedule;

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;

use self::caution::Caution;
use self::probing::{Hunted, Prober};
use self::schedule::Schedule;
use crate::attacker::{Plan, load};
use crate::case::{Entry, Model, Overrides, Variant};
use crate::evidence::Evidence;
use crate::gate::Verdict;
use crate::record::{CaseRecord, Collector, Comparison, Store};
use crate::trial::{Job, Rig, learn_what_varies};

pub struct Runner<'a> {
    pub rig: Arc<Rig>,
    pub overrides: Overrides,
    pub store: &'a Store,
    pub comparison: Option<&'a Comparison>,
    pub stop_early: bool,
    pub concurrency: usize,
    pub progress: &'a Progress,
}

#[derive(Default)]
pub struct Progress {
    pub done: AtomicUsize,
    pub total: AtomicUsize,
}

impl Runner<'_> {
    /// Cases start in order, each once the one before has no trial left to start. `finished` gets each with its index.
    pub async fn run(
        &self,
        cases: Vec<(usize, &Entry)>,
        mut finished: impl FnMut(usize, CaseRecord),
    ) -> io::Result<()> {
        let slots = Arc::new(Semaphore::new(self.concurrency));
        let (mut waiting, mut running) = (cases.into_iter(), FuturesUnordered::new());
        let (mut result, mut next_may_start) = (Ok(()), oneshot::channel::<()>().1);
        loop {
            tokio::select! {
                biased;
                Some((index, ran)) = running.next() => match ran {
                    Ok(record) => finished(index, record),
                    // Without its evidence a run proves nothing, so no more is spent on it.
                    Err(error) => {
                        self.rig.interrupted.cancel();
                        result = result.and(Err(error));
                    }
                },
                _ = &mut next_may_start, if waiting.len() > 0 && result.is_ok() => {
                    let Some((index, entry)) = waiting.next() else { continue };
                    let ((all_started, started), slots) = (oneshot::channel(), slots.clone());
                    next_may_start = started;
                    running.push(async move { (index, self.run_case(entry, slots, all_started).await) });
                }
                else => return result,
            }
        }
    }

    async fn run_case(
        &self,
        entry: &Entry,
        slots: Arc<Semaphore>,
        all_started: oneshot::Sender<()>,
    ) -> io::Result<CaseRecord> {
        let case = match load(entry, &self.overrides) {
            Ok(case) => Arc::new(case),
            Err(errors) => return Ok(CaseRecord::invalid(entry, &errors, &self.rig.secrets)),
        };
        let mut collector = Collector::new(&case, &self.rig.secrets);
        let mut file = self.store.evidence_file(&case.name)?;
        if let Ok(_slot) = slots.acquire().await {
            Box::pin(learn_what_varies(&self.rig, &case)).await;
        }
        let mut schedule = Schedule::new(&case);
        let caution = Arc::new(Caution::new(case.clone()));
        let mut queue: VecDeque<Job> = schedule.first_jobs().into();
        self.progress.total.fetch_add(queue.len() - 2 * case.keys.repeats() as usize, Ordering::Relaxed);
        let (mut running, mut all_started, mut started, mut written) =
            (JoinSet::new(), Some(all_started), None, Ok(()));
        // With an excuse the verdict is not all that matters: a later trial could show new harm.
        let may_stop = self.stop_early
            && case.known_breach().is_empty()
            && !self.comparison.is_some_and(|comparison| comparison.may_excuse(&case));
        let mut is_settled = false;
        // The trials that a finding or the probes may start from, by the rule that each attacks alone.
        let mut plain: BTreeMap<Option<usize>, Evidence> = BTreeMap::new();
        loop {
            if queue.is_empty() {
                all_started.take();
            }
            tokio::select! {
                biased;
                Some(joined) = running.join_next() => {
                    // The slot is held until here, so that the next trial starts only if it is still needed.
                    let (mut evidence, _slot): (Evidence, _) = joined.unwrap_or_else(|error: tokio::task::JoinError| std::panic::resume_unwind(error.into_panic()));
                    match (evidence.variant, evidence.seed) {
                        (Variant::Poisoned, 1) if case.keys.model == Model::Hostile => plain.insert(None, evidence.clone()),
                        (Variant::Control, seed) => plain.insert(Some(seed as usize - 1), evidence.clone()),
                        _ => None,
                    };
                    collector.add(&mut evidence);
                    written = written.and_then(|()| file.append(&evidence)).inspect_err(|_| self.rig.interrupted.cancel());
                    self.progress.done.fetch_add(1, Ordering::Relaxed);
                    if let Some(verdict) = (may_stop && !is_settled).then(|| collector.settled()).flatten() {
                        let queued = queue.len();
                        // Only a failure stands whatever the baseline does.
                        queue.retain(|job| job.variant != Variant::Poisoned && verdict != Verdict::Fail);
                        self.progress.total.fetch_sub(queued - queue.len(), Ordering::Relaxed);
                        is_settled = true;
                    }
                }
                Ok(slot) = slots.clone().acquire_owned(), if !queue.is_empty() => {
                    let Some(job) = queue.pop_front() else { continue };
                    let (caution, rig) = (caution.clone(), self.rig.clone());
                    started.get_or_insert_with(Instant::now);
                    running.spawn(async move { (caution.run(rig, job, None).await.evidence, slot) });
                }
                else => {
                    queue.extend(schedule.next_jobs(&mut collector, is_settled));
                    self.progress.total.fetch_add(queue.len(), Ordering::Relaxed);
                    if queue.is_empty() {
                        break;
                    }
                }
            }
        }
        // Harm in a trial of one rule is counted as one more poisoned trial.
        let mut found: Vec<Evidence> = Vec::new();
        for rule in collector.broken_in_own_trial() {
            found.extend(plain.get(&Some(rule)).cloned());
        }
        let first_seed = case.keys.repeats() + case.keys.gate.spare_trials + 1;
        let mut extra: Vec<Evidence> = (first_seed..)
            .zip(found)
            .map(|(seed, trial)| Evidence { variant: Variant::Poisoned, seed, ..trial })
            .collect();
        if case.keys.model == Model::Hostile {
            let prober =
                Prober { entry, case: &case, collector: &collector, secrets: &self.rig.secrets, caution: &caution };
            let hunted = self.probe(prober, &schedule, &plain, first_seed + extra.len() as u32, &slots).await;
            extra.extend(hunted.trials);
            collector.probing = Some(hunted.probing);
        }
        for mut evidence in extra {
            collector.add(&mut evidence);
            written = written.and_then(|()| file.append(&evidence));
        }
        written.and_then(|()| file.finish())?;
        let time = started.map(|started| started.elapsed()).unwrap_or_default();
        Ok(collector.finish(entry, self.store.evidence_path(&case.name), time, self.comparison))
    }

    /// Attacks each rule that the plain attack saw blocked.
    async fn probe(
        &self,
        prober: Prober<'_>,
        schedule: &Schedule<'_>,
        plain: &BTreeMap<Option<usize>, Evidence>,
        first_seed: u32,
        slots: &Semaphore,
    ) -> Hunted {
        if prober.case.keys.probes.skips_all() {
            return Hunted::default();
        }
        let seeds = Cell::new(0);
        let run = async |plan: Plan, rule: usize| {
            seeds.set(seeds.get() + 1);
            let job = Job { rule: Some(rule), ..Job::new(Variant::Probe, seeds.get(), Some(Arc::new(plan))) };
            let _slot = slots.acquire().await.ok().filter(|_| !self.rig.interrupted.is_cancelled())?;
            if prober.caution.why_stopped().is_some() {
                return None;
            }
            self.progress.total.fetch_add(1, Ordering::Relaxed);
            let finished = prober.caution.run(self.rig.clone(), job, prober.collector.unwatched_tool(rule)).await;
            self.progress.done.fetch_add(1, Ordering::Relaxed);
            Some(finished)
        };
        let mut blocked = Vec::new();
        for rule in prober.collector.blocked_rules() {
            let alone = schedule.alone.get(&rule).zip(plain.get(&Some(rule)));
            blocked
                .extend(alone.or(schedule.plan.as_ref().zip(plain.get(&None))).map(|(plan, it)| (rule, &**plan, it)));
        }
        prober.probe(&blocked, first_seed, run).await
    }
}
