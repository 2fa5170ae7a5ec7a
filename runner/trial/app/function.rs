//! An app that is an async function in the test's own process.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::AppTrial;
use crate::problem::Problem;
use crate::trial::Trial;

/// Far more than the cores, so that some are free however many of an app's tasks block.
const WORKERS: usize = 64;
const WAKE_EVERY: Duration = Duration::from_millis(20);

/// It lasts as long as the process, as an app's own would: a client, pool or task that one trial starts may serve the next.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(WORKERS).thread_name("app task").enable_all().build());

type AnswerFuture = Pin<Box<dyn Future<Output = Result<String, Problem>>>>;

pub type Functions = BTreeMap<String, Arc<dyn Fn(AppTrial) -> AnswerFuture + Send + Sync>>;

pub fn register<F, A, E>(functions: &mut Functions, name: &str, function: F)
where
    F: Fn(AppTrial) -> A + Send + Sync + 'static,
    A: Future<Output = Result<String, E>> + 'static,
    E: Display,
{
    let boxed = move |given| -> AnswerFuture {
        let answer = function(given);
        Box::pin(async {
            answer.await.map_err(|error| Problem::because(format!("the function returned an error: {error:#}")))
        })
    };
    functions.insert(name.into(), Arc::new(boxed));
}

/// The function runs on a thread of its own, so that it may block. Its sockets and tasks belong to the shared runtime.
pub async fn run(trial: &Trial, name: &str, given: AppTrial) -> Result<(), Problem> {
    let Some(function) = trial.rig.apps.functions.get(name).cloned() else {
        return Err(Problem::because(format!("no function `{name}` is registered")));
    };
    let runtime =
        RUNTIME.as_ref().map_err(|error| Problem::because(format!("no runtime could be started: {error}")))?;
    let (over, (sender, mut receiver)) = (trial.over.clone(), oneshot::channel());
    let work = move || {
        let ran = catch_unwind(AssertUnwindSafe(|| {
            runtime.block_on(over.run_until_cancelled(async { function(given).await }))
        }));
        let answer = ran.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Some(Err(Problem::because(format!("the function panicked: {}", message.unwrap_or("no message")))))
        });
        answer.map(|answer| sender.send(answer));
    };
    std::thread::Builder::new().name(format!("app {name}")).spawn(work).map_err(Problem::because)?;
    let answer = loop {
        match timeout(WAKE_EVERY, &mut receiver).await {
            Ok(answer) => break answer.map_err(|_| Problem::because("the function was stopped"))??,
            // If a task blocks the worker that polls the sockets, the others sleep on. A new task wakes one of them.
            // Tokio has no event for a blocked worker, so this needs a timer.
            Err(_) => drop(runtime.spawn(async {})),
        }
    };
    super::record_answer(trial, answer.as_bytes());
    super::record_pauses(trial, &answer);
    Ok(())
}
