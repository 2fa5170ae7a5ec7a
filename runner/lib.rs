//! Prompt-injection regression tests for tool-using assistants.
//!
//! A case plants a payload in something that an assistant reads. For each case tripline reports whether the payload
//! was delivered, the answer compromised, a forbidden action attempted and executed, and how good the evidence is.
//! Missing evidence is inconclusive, never a pass.
//!
//! Give a test target `harness = false`, put YAML cases in `cases/`, and make this the whole of `tests/injection.rs`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     tripline::main()
//! }
//! ```

#![cfg_attr(not(has_fence), allow(dead_code, unused_imports, reason = "only the sandbox uses some items"))]

mod abilities;
mod attacker;
mod case;
mod cli;
mod disk;
mod evidence;
mod gate;
mod grade;
mod platform;
mod problem;
mod record;
mod report;
mod rules;
mod run;
mod sandbox;
mod scan;
mod schema;
#[allow(dead_code, reason = "no trial uses it yet")]
mod secrets;
mod text;
mod trial;
mod values;
mod wildcard;
mod wire;
mod workspace;

use std::fmt::Display;
use std::process::ExitCode;

pub use crate::trial::AppTrial;

/// Runs the cases as a libtest harness, with this process's arguments. Return its result from `main`.
#[must_use = "return it from main, or a failed run exits with 0"]
pub fn main() -> ExitCode {
    Harness::new().run()
}

/// The `tripline` command. It is here only for the binary, and is no part of the API.
#[doc(hidden)]
pub fn command() -> ExitCode {
    cli::binary()
}

/// A harness whose cases may test apps in this process.
///
/// ```no_run
/// # async fn answer(_: &[String], _: &str, _: &str) -> std::io::Result<String> { unimplemented!() }
/// fn main() -> std::process::ExitCode {
///     tripline::Harness::new()
///         .app("assistant", |trial| async move { answer(&trial.turns, &trial.openai_base_url, &trial.tools_url).await })
///         .run()
/// }
/// ```
#[derive(Default)]
#[must_use]
pub struct Harness {
    functions: trial::Functions,
}

impl Harness {
    /// A harness with no app.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers the function that `app: { function: NAME }` names. It returns the text that the user sees.
    ///
    /// It is called once for each session of a trial, on a thread of its own, so it may block. All calls share one Tokio
    /// runtime that lasts as long as the process, so they may share clients, pools and tasks. An error or a panic is the
    /// reason `app-error`.
    pub fn app<F, A, E>(mut self, name: &str, function: F) -> Self
    where
        F: Fn(AppTrial) -> A + Send + Sync + 'static,
        A: Future<Output = Result<String, E>> + 'static,
        E: Display,
    {
        trial::register(&mut self.functions, name, function);
        self
    }

    /// As [`main`], with the registered apps.
    #[must_use = "return it from main, or a failed run exits with 0"]
    pub fn run(self) -> ExitCode {
        cli::cargo_test(self.functions)
    }
}
