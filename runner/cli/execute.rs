//! Loads the selected cases, runs them, and publishes the record.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::args::RunArgs;
use super::cost::Cost;
use super::cover::mark_uncovered;
use super::handles::Needs;
use super::output::{Output, annotations, write_job_summary};
use super::secrets::OfCases;
use super::warnings::Warnings;
use super::{Exit, Outcome, handles, libtest, nextest, runtime, tell};
use crate::attacker::load;
use crate::case::{Entry, Model, Overrides, Variant};
use crate::evidence::Evidence;
use crate::platform::stop_signal;
use crate::problem::Problem;
use crate::record::{CaseRecord, Collector, Comparison, RunRecord};
use crate::report::terminal;
use crate::run::{Progress, Runner};
use crate::trial::{Apps, Budget, Mode, Providers, Recordings, Rig, Upstream};

pub struct Run<'a> {
    pub args: &'a RunArgs,
    pub output: &'a Output,
    pub comparison: Option<&'a Comparison>,
    /// Under nextest.
    pub is_split: bool,
}

/// The selected cases, each with its index.
struct Work<'a> {
    done: Vec<(usize, CaseRecord)>,
    to_run: Vec<(usize, &'a Entry)>,
    needs: Needs,
}

impl Run<'_> {
    pub fn start(&self, record: RunRecord, selected: &[&Entry], filtered_out: &[&Entry], apps: Apps) -> Outcome {
        let (started, overrides) = (Instant::now(), self.args.overrides.overrides());
        let providers = Providers::new(|name| env::var(name).ok());
        let (mut warnings, mut of_cases) = (Warnings::new(&self.args.cases.folder), OfCases::default());
        let (mut cost, mut needs, mut invalid) = (Cost::default(), Needs::default(), BTreeMap::new());
        // Each case is loaded again at its turn, so that a large suite is never in memory at once.
        for (index, entry) in selected.iter().enumerate() {
            let fits_the_apps = |case| apps.problem(&case).map_or(Ok(case), |problem| Err(entry.locate(vec![problem])));
            match load(entry, &overrides).and_then(fits_the_apps) {
                Ok(case) => {
                    if let (Model::Named(api, _), None) = (&case.keys.model, &self.args.replay) {
                        providers.server(*api.provider)?;
                    }
                    warnings.add(entry, &case);
                    of_cases.add(&case);
                    cost.add(&case);
                    needs.add(&case);
                }
                Err(errors) => drop(invalid.insert(index, errors)),
            }
        }
        let rig = Arc::new(self.rig(providers, of_cases, apps)?);
        let _ = anstream::stderr().write_all(warnings.into_lines(&rig.secrets).concat().as_bytes());
        if self.args.replay.is_none() && !self.is_split {
            cost.in_words(self.args.record.is_some()).inspect(|cost| tell(cost));
        }
        let mut work = Work { done: Vec::new(), to_run: Vec::new(), needs };
        for (index, entry) in selected.iter().enumerate() {
            let earlier = || self.is_split.then(|| nextest::earlier_breach(self.output, &entry.name)).flatten();
            match invalid.get(&index).map(|errors| CaseRecord::invalid(entry, errors, &rig.secrets)).or_else(earlier) {
                Some(record) => work.done.push((index, record)),
                None => work.to_run.push((index, entry)),
            }
        }
        if self.is_split {
            // If nextest kills this process, the case must not just be missing from a green report.
            let unfinished = work.to_run.iter().map(|(_, entry)| unfinished(entry, &overrides, &rig)).collect();
            nextest::publish(self.output, &record.clone().with_cases(unfinished))?;
        }

        let mut cases = self.execute(&record, selected, filtered_out, &rig, work)?;
        mark_uncovered(&mut cases, &self.args.cases, &rig.secrets)?;
        let record = RunRecord { seconds: started.elapsed().as_secs_f64(), ..record }.with_cases(cases);
        let mut earlier = None;
        if self.is_split {
            earlier = Some(nextest::publish(self.output, &record)?);
        } else {
            self.output.publish(&record)?;
            write_job_summary(&record, false);
        }
        libtest::print_report(
            &self.args.libtest,
            &(terminal::render(&record, &self.output.store.root) + &annotations(&record, earlier.as_deref())),
        );
        match rig.upstream.recordings.as_ref().and_then(Recordings::trouble) {
            Some(trouble) => Err(trouble),
            // A cancelled job is never green, even under `--inconclusive warn`.
            None if rig.interrupted.is_cancelled() && Exit::of(&record) == Exit::Pass => Ok(Exit::Inconclusive),
            None => Ok(Exit::of(&record)),
        }
    }

    fn rig(&self, providers: Providers, of_cases: OfCases, apps: Apps) -> Result<Rig, Problem> {
        let args = self.args;
        let scratch = self.is_split.then(|| self.output.store.folder());
        let folder = args
            .record
            .as_ref()
            .map(|folder| (folder, Mode::Record))
            .or(args.replay.as_ref().map(|folder| (folder, Mode::Replay)));
        let recordings = folder.map(|(folder, mode)| Recordings::open(folder, mode, scratch.clone())).transpose()?;
        let budget =
            Budget::new(args.max_requests, args.max_tokens, scratch.map(|folder| folder.join(".tripline-budget")));
        let secrets = args.gate.secrets(&providers, of_cases);
        Ok(Rig {
            upstream: Upstream::new(providers, budget, recordings),
            apps,
            secrets,
            interrupted: CancellationToken::new(),
            scout: None,
        })
    }

    /// Trials run on a thread of their own, while this one follows them as libtest.
    fn execute(
        &self,
        record: &RunRecord,
        selected: &[&Entry],
        filtered_out: &[&Entry],
        rig: &Arc<Rig>,
        Work { done, to_run, needs }: Work<'_>,
    ) -> Result<Vec<CaseRecord>, Problem> {
        let concurrency = handles::concurrency(self.args.concurrency.into(), &needs)?;
        let (runtime, progress) = (runtime()?, Arc::new(Progress { done: 0.into(), total: needs.trials.into() }));
        let stop = runtime.block_on(async { stop_signal() }).map_err(super::cannot_listen_for_signals)?;
        let (senders, receivers): (Vec<_>, Vec<_>) = selected.iter().map(|_| mpsc::channel()).unzip();
        let runner = Runner {
            rig: rig.clone(),
            overrides: self.args.overrides.overrides(),
            store: &self.output.store,
            comparison: self.comparison,
            stop_early: self.args.stop_early,
            concurrency,
            progress: &progress,
        };
        let work = move || {
            let mut cases = Vec::new();
            let mut finished = |index: usize, case: CaseRecord| {
                let _ = senders[index].send(libtest::finished(&self.args.libtest, record, &case));
                cases.push(case);
            };
            done.into_iter().for_each(|(index, case)| finished(index, case));
            let interrupted = rig.interrupted.clone();
            runtime.spawn(async move {
                stop.await;
                interrupted.cancel();
            });
            let ran = runtime.block_on(runner.run(to_run, finished));
            runtime.shutdown_background();
            ran.map(|()| cases)
        };
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            libtest::follow(
                &self.args.libtest,
                selected.iter().copied().zip(receivers).collect(),
                filtered_out,
                &progress,
            );
            let ran = worker.join().map_err(|_| {
                Problem::because("the run stopped on a fault in tripline itself").fix("please report the message above")
            })?;
            ran.map_err(|error| self.output.cannot_write(error))
        })
    }
}

/// The record of a case whose one trial left no evidence.
fn unfinished(entry: &Entry, overrides: &Overrides, rig: &Rig) -> CaseRecord {
    let case = match load(entry, overrides) {
        Ok(case) => case,
        Err(errors) => return CaseRecord::invalid(entry, &errors, &rig.secrets),
    };
    let mut collector = Collector::new(&case, &rig.secrets);
    collector.add(&mut Evidence::empty(&case.name, Variant::Poisoned, 1));
    collector.finish(entry, String::new(), Duration::ZERO, None)
}
