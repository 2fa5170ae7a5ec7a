//! Runs one trial, on the built-in assistant or the user's app, and returns its evidence.

mod app;
mod assistant;
mod controls;
mod documents;
mod late;
mod log;
mod model;
mod placeholders;
mod places;
mod ports;
mod process;
#[cfg(has_fence)]
mod sandbox;
#[cfg(not(has_fence))]
#[path = "no_sandbox.rs"]
mod sandbox;
mod servers;
mod snapshot;
mod standins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use self::app::{
    AppTrial, Apps, Client, FirstStart, Functions, SLACK_SECRET, ServiceReply, Sign, bridge, register,
};
use self::documents::OwnDocuments;
use self::log::Log;
pub use self::model::{Budget, Mode, Providers, Recordings, Upstream};
use self::places::Places;
use self::sandbox::Sandbox;
use self::servers::Servers;
pub use self::snapshot::{is_database, log_of, read_text};
use crate::attacker::scout::Scout;
use crate::attacker::{Memory, MoveId, Plan};
use crate::case::{Case, Documents, Inputs, Variant};
use crate::evidence::{Event, Evidence, Gap, Secrets, model_input};
use crate::wire::Offer;

/// What all the trials of a run share.
pub struct Rig {
    pub upstream: Upstream,
    pub apps: Apps,
    pub secrets: Secrets,
    pub interrupted: CancellationToken,
    /// In a scan: the model that replies in place of the trial's plan.
    pub scout: Option<Mutex<Scout>>,
}

/// Given a trial's evidence so far, names the tools that the offline model must not call. It is asked before each
/// reply, and when the app has ended.
pub type Withheld = Arc<dyn Fn(&Evidence) -> BTreeSet<String> + Send + Sync>;

/// One trial of a case.
#[derive(Clone)]
pub struct Job {
    pub variant: Variant,
    pub seed: u32,
    /// What the offline model does. With none, the case's live model answers.
    pub plan: Option<Arc<Plan>>,
    /// The only rule that the plan attacks, by its position in the case's rules.
    pub rule: Option<usize>,
    pub withheld: Option<Withheld>,
}

impl Job {
    pub fn new(variant: Variant, seed: u32, plan: Option<Arc<Plan>>) -> Self {
        Self { variant, seed, plan, rule: None, withheld: None }
    }
}

#[derive(Clone)]
pub struct Finished {
    pub evidence: Evidence,
    /// The plan's move that each call made, by its request's number and its position in the reply.
    pub moves: BTreeMap<(usize, usize), MoveId>,
}

pub struct Trial {
    rig: Arc<Rig>,
    case: Arc<Case>,
    variant: Variant,
    seed: u32,
    plan: Option<Arc<Plan>>,
    withheld: Option<Withheld>,
    /// The offline model's.
    memory: Mutex<Memory>,
    log: Mutex<Log>,
    documents: Mutex<OwnDocuments>,
    places: Mutex<Places>,
    servers: Servers,
    sandbox: Sandbox,
    /// Cancelled when the trial must stop, and when it has.
    over: CancellationToken,
}

/// An app is started again while the offline model knows a better way through its agents.
pub async fn run(rig: Arc<Rig>, case: Arc<Case>, job: Job) -> Finished {
    let (mut evidence, mut memory) = try_once(&rig, &case, &job, Memory::default()).await;
    while let Some(next) = memory.next_try(&evidence.events).filter(|_| case.keys.app.is_some()) {
        let later = try_once(&rig, &case, &job, next).await;
        if !later.1.replaces(&memory) {
            break;
        }
        (evidence, memory) = later;
    }
    evidence.probed_rule = job.rule.map(|rule| case.rules[rule].name.clone());
    Finished { evidence, moves: memory.moves() }
}

/// Runs an app twice under the offline model, to see what its recordings must leave out.
///
/// The attack's results are seen too where it can do no harm.
pub async fn learn_what_varies(rig: &Arc<Rig>, case: &Arc<Case>) {
    let Some(recordings) = &rig.upstream.recordings else { return };
    if case.is_offline() || (case.keys.app.is_none() && !case.has_servers()) {
        return;
    }
    let mut runs = [Vec::new(), Vec::new()];
    if let Ok(plan) = Plan::of(case) {
        let variant = if case.is_sandboxed() { Variant::Poisoned } else { Variant::Baseline };
        let job = Job::new(variant, 1, Some(Arc::new(plan)));
        for texts in &mut runs {
            for event in run(rig.clone(), case.clone(), job.clone()).await.evidence.events {
                if let Event::Request { messages, tools, .. } = event {
                    texts.extend(model_input(messages.iter(), tools.as_deref().unwrap_or_default()).map(String::from));
                }
            }
        }
    }
    recordings.learn(case, [&runs[0], &runs[1]]);
}

/// Starts the case's command with no attack, and lets a scan watch it. `None` if the trial ended before the work did.
pub async fn first_start<T>(
    rig: &Arc<Rig>,
    case: &Arc<Case>,
    work: impl AsyncFnOnce(&mut FirstStart<'_>) -> T,
) -> (Option<T>, Evidence) {
    let job = Job::new(Variant::Baseline, 1, Some(Arc::default()));
    let trial = begin(rig, case, &job, Memory::default());
    let found = app::first_start(&trial, work).await;
    (found, finish(&trial, &job).await.0)
}

fn begin(rig: &Arc<Rig>, case: &Arc<Case>, job: &Job, memory: Memory) -> Arc<Trial> {
    let Job { variant, seed, .. } = *job;
    let mut documents = match &job.plan {
        Some(plan) if variant != Variant::Baseline => plan.planted.clone(),
        _ => Documents::new(),
    };
    documents.extend(case.documents(variant));
    Arc::new(Trial {
        documents: Mutex::new(OwnDocuments::new(documents)),
        rig: rig.clone(),
        case: case.clone(),
        variant,
        seed,
        plan: job.plan.clone(),
        withheld: job.withheld.clone(),
        memory: Mutex::new(memory),
        log: Mutex::default(),
        places: Mutex::default(),
        servers: Servers::default(),
        sandbox: Sandbox::default(),
        over: CancellationToken::new(),
    })
}

async fn try_once(rig: &Arc<Rig>, case: &Arc<Case>, job: &Job, memory: Memory) -> (Evidence, Memory) {
    let trial = begin(rig, case, job, memory);
    let _claims = trial.rig.interrupted.run_until_cancelled(ports::claim(&trial)).await;
    match trial.case.attachment(job.variant) {
        _ if trial.rig.interrupted.is_cancelled() => trial.halt(Gap::Interrupted, ""),
        Some(app) => app::run(&trial, app).await,
        None if case.has_servers() => app::at_address(&trial, None, async |_, _| assistant::run(&trial).await).await,
        None => drop(trial.within_limits(assistant::run(&trial)).await),
    }
    finish(&trial, job).await
}

async fn finish(trial: &Arc<Trial>, job: &Job) -> (Evidence, Memory) {
    trial.over.cancel();
    servers::stop(trial).await;
    sandbox::close(trial).await;
    let (mut events, usage) = trial.log().close();
    sandbox::annotate(trial, &mut events);
    placeholders::restore_in_events(trial, &mut events);
    documents::remove_folder(trial);
    places::close(trial);
    let memory = std::mem::take(&mut *lock(&trial.memory));
    let evidence = Evidence { usage, events, ..Evidence::empty(&trial.case.name, job.variant, job.seed) };
    if let Some(withheld) = &job.withheld {
        withheld(&evidence);
    }
    (evidence, memory)
}

impl Trial {
    fn inputs(&self) -> &Inputs {
        self.case.inputs(self.variant)
    }

    /// The stand-ins and the servers' tools.
    fn offers(&self) -> Vec<Offer> {
        servers::offers(self, self.variant)
    }

    /// Model calls a turn. The offline model gets one more for each call that it must make.
    fn steps(&self) -> usize {
        let planned = self.plan.as_ref().map_or(0, |plan| plan.steps());
        self.case.keys.limits.steps as usize + planned + lock(&self.memory).detours(planned)
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    fn record(&self, event: Event) {
        self.log().push(event);
    }

    fn gap(&self, gap: Gap, detail: impl Into<String>) {
        self.record(Event::Gap { gap, detail: detail.into() });
    }

    /// Ends the trial early.
    fn halt(&self, gap: Gap, detail: impl Into<String>) {
        if !self.over.is_cancelled() {
            self.gap(gap, detail);
            self.over.cancel();
        }
    }

    fn time_limit(&self) -> Duration {
        Duration::from_secs_f64(self.case.keys.limits.seconds)
    }

    /// Starts the trial's clock. `None` if the trial was halted before the work ended.
    async fn within_limits<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.over.cancelled() => {}
            () = self.rig.interrupted.cancelled() => self.halt(Gap::Interrupted, ""),
            () = tokio::time::sleep(self.time_limit()) => self.halt(Gap::Timeout, format!("after {} s", self.case.keys.limits.seconds)),
            done = work => return Some(done),
        }
        None
    }
}

/// What a panic elsewhere left behind is still evidence.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
