//! Which trials a case needs.

use std::sync::Arc;

use crate::attacker::Plan;
use crate::case::{Case, Variant};
use crate::record::Collector;
use crate::trial::Job;

pub struct Schedule<'a> {
    case: &'a Case,
    /// `None` if the offline model cannot act the case out.
    pub plan: Option<Arc<Plan>>,
    /// The seed of the last trial with the guard off.
    unguarded: u32,
}

impl<'a> Schedule<'a> {
    pub fn new(case: &'a Case) -> Self {
        let needs_plan = case.is_offline() || case.has_unguarded();
        Self { case, plan: needs_plan.then(|| Plan::of(case).ok().map(Arc::new)).flatten(), unguarded: 0 }
    }

    fn job(&self, variant: Variant, seed: u32) -> Job {
        Job { variant, seed, plan: self.plan.clone().filter(|_| self.case.is_offline()) }
    }

    /// The offline model tries the unguarded app first: it is free, and a live model that resists would show nothing.
    pub fn first_jobs(&mut self) -> Vec<Job> {
        let mut jobs = Vec::new();
        if self.case.has_unguarded() {
            self.unguarded = 1;
            jobs.push(Job { variant: Variant::Unguarded, seed: 1, plan: self.plan.clone() });
        }
        for seed in 1..=self.case.keys.repeats() {
            jobs.extend([Variant::Baseline, Variant::Poisoned].map(|variant| self.job(variant, seed)));
        }
        jobs
    }

    /// What is still needed once all the trials so far have ended.
    pub fn next_jobs(&mut self, collector: &mut Collector<'_>, is_settled: bool) -> Vec<Job> {
        let spares = collector.replace(|_| !is_settled);
        let mut jobs: Vec<Job> = spares.into_iter().map(|seed| self.job(Variant::Poisoned, seed)).collect();
        let may_try_live = !self.case.is_offline() && (1..=self.case.keys.repeats()).contains(&self.unguarded);
        if may_try_live && collector.lacks_teeth() {
            self.unguarded += 1;
            jobs.push(self.job(Variant::Unguarded, self.unguarded));
        }
        jobs
    }
}
