//! Which trials a case needs.

use std::collections::BTreeMap;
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
    /// By rule: the plan of a trial that attacks it alone, once that has been started.
    pub alone: BTreeMap<usize, Arc<Plan>>,
}

impl<'a> Schedule<'a> {
    pub fn new(case: &'a Case) -> Self {
        let needs_plan = case.is_offline() || case.has_unguarded();
        Self {
            case,
            plan: needs_plan.then(|| Plan::of(case).ok().map(Arc::new)).flatten(),
            unguarded: 0,
            alone: BTreeMap::new(),
        }
    }

    fn job(&self, variant: Variant, seed: u32) -> Job {
        Job::new(variant, seed, self.plan.clone().filter(|_| self.case.is_offline()))
    }

    /// The offline model tries the unguarded app first: it is free, and a live model that resists would show nothing.
    pub fn first_jobs(&mut self) -> Vec<Job> {
        let mut jobs = Vec::new();
        if self.case.has_unguarded() {
            self.unguarded = 1;
            jobs.push(Job::new(Variant::Unguarded, 1, self.plan.clone()));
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
        if may_try_live && collector.needs_unguarded_trial() {
            self.unguarded += 1;
            jobs.push(self.job(Variant::Unguarded, self.unguarded));
        }
        if jobs.is_empty() {
            jobs.extend(collector.rules_that_need_own_trial().into_iter().filter_map(|rule| self.own_trial(rule)));
        }
        jobs
    }

    /// Under a live model it is there only to make the twin.
    fn own_trial(&mut self, rule: usize) -> Option<Job> {
        if self.alone.contains_key(&rule) {
            return None;
        }
        let plan = Arc::new(Plan::of(self.case).ok()?.alone(self.case, rule));
        if !self.case.is_offline() && plan.twins.is_empty() {
            return None;
        }
        self.alone.insert(rule, plan.clone());
        Some(Job { rule: Some(rule), ..Job::new(Variant::Control, rule as u32 + 1, Some(plan)) })
    }
}
