//! An app that is a command. Each way to give it the user's turns has a file, whose `run` plays one session.

mod argument;
mod first_start;
mod json;
mod running;
mod screen;
mod server;
mod terminal;
mod text;

use std::io;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub use self::first_start::{FirstStart, SLACK_SECRET, Sign, first_start};
use self::running::Running;
pub use self::server::StartedServer;
use super::history::History;
use super::{AppTrial, TrialEndpoint, launch, posted};
use crate::case::{Program, Way};
use crate::problem::Problem;
use crate::trial::Trial;

/// What each way works with.
struct Session<'a> {
    trial: &'a Arc<Trial>,
    program: &'a Program,
    given: &'a AppTrial,
    endpoint: &'a mut TrialEndpoint,
    /// By placeholder.
    values: Value,
    history: History,
}

/// A server is kept in `server`, since it lasts for all the sessions of its trial.
pub async fn run(
    trial: &Arc<Trial>,
    program: &Program,
    given: &AppTrial,
    endpoint: &mut TrialEndpoint,
    server: &mut Option<StartedServer>,
) -> Result<(), Problem> {
    let mut session = Session::open(trial, program, given, endpoint)?;
    match program.way() {
        Way::Json => json::run(&session).await,
        Way::Argument => argument::run(&mut session).await,
        Way::Text => text::run(&mut session).await,
        Way::Terminal => terminal::run(&mut session).await,
        Way::Server(http) => server::run(&mut session, http, server).await,
    }
}

impl<'a> Session<'a> {
    fn open(
        trial: &'a Arc<Trial>,
        program: &'a Program,
        given: &'a AppTrial,
        endpoint: &'a mut TrialEndpoint,
    ) -> Result<Self, Problem> {
        let values = launch::values(trial, given);
        if trial.log().session == 0 {
            launch::write_files(trial, program, &values)?;
        }
        Ok(Self { trial, program, given, endpoint, values, history: History::default() })
    }

    /// `defaults` are variables that the case's own `env` beats.
    fn command(&self, defaults: &[(&str, &str)]) -> Result<Command, Problem> {
        let mut command =
            launch::command(self.trial, self.program, self.given, &self.values).map_err(|it| self.cannot_start(it))?;
        command.envs(defaults.iter().copied().filter(|(name, _)| !self.program.env.contains_key(*name)));
        Ok(command)
    }

    fn cannot_start(&self, error: io::Error) -> Problem {
        Problem::because(format!("`{}` cannot be started: {error}", self.program.words[0]))
    }

    fn start(&self, defaults: &[(&str, &str)]) -> Result<Running, Problem> {
        Running::start(self.trial, &self.program.words[0], self.command(defaults)?, &self.given.tools_url)
            .map_err(|error| self.cannot_start(error))
    }

    /// Starts the command with this on its standard input, and waits for its end.
    async fn run_once(&self, input: String) -> Result<(), Problem> {
        let mut running = self.start(&[])?;
        if let Some(mut stdin) = running.stdin.take() {
            // An app need not read its input.
            tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        }
        let ended = running.wait().await;
        posted::record(self.trial);
        ended
    }

    fn check_history(&mut self, turn: &str) {
        self.history.check(self.trial, self.endpoint.tap(), turn, "");
    }
}
