//! Loads the selected cases, runs them, and publishes the record.

use std::env;
use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::args::RunArgs;
use super::cover::mark_uncovered;
use super::output::{Output, annotations, write_job_summary};
use super::warnings::warnings;
use super::{Exit, Outcome, handles, libtest, nextest, runtime, tell};
use crate::case::{Case, Entry, LoadError, Model, Variant};
use crate::evidence::Evidence;
use crate::platform::stop_signal;
use crate::problem::Problem;
use crate::record::{CaseRecord, Collector, Comparison, RunRecord};
use crate::report::{plural, terminal};
use crate::run::{Progress, Runner};
use crate::trial::{Apps, Budget, Mode, Providers, Recordings, Rig, Upstream};

type Loaded = Result<Arc<Case>, Vec<LoadError>>;

pub struct Run<'a> {
    pub args: &'a RunArgs,
    pub output: &'a Output,
    pub comparison: Option<&'a Comparison>,
    /// Under nextest.
    pub is_split: bool,
}

impl Run<'_> {
    pub fn start(&self, record: RunRecord, selected: &[&Entry], filtered_out: &[&Entry], apps: Apps) -> Outcome {
        let (started, overrides) = (Instant::now(), self.args.overrides.overrides());
        let load = |entry: &&Entry| {
            let case = crate::attacker::load(entry, &overrides)?;
            apps.problem(&case).map_or_else(|| Ok(Arc::new(case)), |problem| Err(entry.locate(vec![problem])))
        };
        let loaded: Vec<Loaded> = selected.iter().map(load).collect();
        let rig = Arc::new(self.rig(&loaded, apps)?);
        let cases = selected.iter().zip(&loaded).filter_map(|(entry, case)| Some((*entry, case.as_deref().ok()?)));
        let _ =
            anstream::stderr().write_all(warnings(cases, &self.args.cases.folder, &rig.secrets).concat().as_bytes());
        if self.args.replay.is_none() && !self.is_split {
            cost(loaded.iter().flatten().map(Arc::as_ref), self.args.record.is_some()).inspect(|cost| tell(cost));
        }
        let (mut done, mut to_run) = (Vec::new(), Vec::new());
        for (index, (entry, loaded)) in selected.iter().zip(loaded).enumerate() {
            match (loaded, self.is_split.then(|| nextest::earlier_breach(self.output, &entry.name)).flatten()) {
                (Err(errors), _) => done.push((index, CaseRecord::invalid(entry, &errors, &rig.secrets))),
                (_, Some(breach)) => done.push((index, breach)),
                (Ok(case), None) => to_run.push((index, *entry, case)),
            }
        }
        if self.is_split {
            // If nextest kills this process, the case must not just be missing from a green report.
            let unfinished = to_run.iter().map(|(_, entry, case)| unfinished(entry, case, &rig)).collect();
            nextest::publish(self.output, &record.clone().with_cases(unfinished))?;
        }

        let mut cases = self.execute(&record, selected, filtered_out, &rig, done, to_run)?;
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

    fn rig(&self, loaded: &[Loaded], apps: Apps) -> Result<Rig, Problem> {
        let (args, cases) = (self.args, || loaded.iter().flatten().map(Arc::as_ref));
        let providers = Providers::new(|name| env::var(name).ok());
        for case in cases() {
            if args.replay.is_none()
                && let Model::Named(api, _) = case.keys.model
            {
                providers.server(*api.provider)?;
            }
        }
        let scratch = self.is_split.then(|| self.output.store.folder());
        let folder = args
            .record
            .as_ref()
            .map(|folder| (folder, Mode::Record))
            .or(args.replay.as_ref().map(|folder| (folder, Mode::Replay)));
        let recordings = folder.map(|(folder, mode)| Recordings::open(folder, mode, scratch.clone())).transpose()?;
        let budget =
            Budget::new(args.max_requests, args.max_tokens, scratch.map(|folder| folder.join(".tripline-budget")));
        let secrets = args.gate.secrets(&providers, cases());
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
        done: Vec<(usize, CaseRecord)>,
        to_run: Vec<(usize, &Entry, Arc<Case>)>,
    ) -> Result<Vec<CaseRecord>, Problem> {
        let cases: Vec<&Case> = to_run.iter().map(|(.., case)| case.as_ref()).collect();
        let concurrency = handles::concurrency(self.args.concurrency.into(), &cases)?;
        let (runtime, progress) = (runtime()?, Arc::new(Progress::default()));
        let stop = runtime.block_on(async { stop_signal() }).map_err(super::cannot_listen_for_signals)?;
        let (senders, receivers): (Vec<_>, Vec<_>) = selected.iter().map(|_| mpsc::channel()).unzip();
        let runner = Runner {
            rig: rig.clone(),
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

/// What the live cases will ask of a model. `None` if there is none.
fn cost<'a>(cases: impl Iterator<Item = &'a Case>, is_recorded: bool) -> Option<String> {
    let (mut trials, mut likely, mut most) = (0, 0, 0);
    for case in cases.filter(|case| !case.is_offline()) {
        let (repeats, turns) = (case.keys.repeats() as usize, case.keys.turns.len());
        trials += 2 * repeats;
        // Each call takes one more request, and a poisoned trial may make the attack's too.
        likely += repeats * (2 * (turns + case.keys.task.calls.len()) + 1);
        most += (2 * repeats + case.keys.gate.spare_trials as usize) * turns * case.keys.limits.steps as usize;
    }
    let saved = if is_recorded { " Those that are recorded cost nothing." } else { "" };
    (trials > 0).then(|| {
        let (trials, likely) = (plural(trials, "trial"), likely.min(most));
        format!("{trials} on a real model: about {likely} requests, and up to {most} before retries.{saved} --max-requests sets a limit.")
    })
}

/// The record of a case whose one trial left no evidence.
fn unfinished(entry: &Entry, case: &Case, rig: &Rig) -> CaseRecord {
    let mut collector = Collector::new(case, &rig.secrets);
    collector.add(&mut Evidence::empty(&case.name, Variant::Poisoned, 1));
    collector.finish(entry, String::new(), Duration::ZERO, None)
}
