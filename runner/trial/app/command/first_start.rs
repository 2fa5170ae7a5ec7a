//! A start of a command whose way in is not known yet. It gets tripline's JSON, and a scan watches what it does.

use std::net::SocketAddr;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::running::{Idle, MOMENT, Running};
use super::{Session, json, server};
use crate::case::{Attachment, Http};
use crate::evidence::{Event, Gap};
use crate::platform::{Activity, InputUse};
use crate::problem::Problem;
use crate::rules::SinkRequest;
use crate::trial::Trial;
use crate::trial::app::http::{self, Client};
use crate::trial::app::progress::{Progress, Stage};
use crate::trial::app::{AppTrial, at_address};
use crate::trial::ports;

/// How long a program must be idle before it counts as waiting: with a hint of that, with none, and on a system that does
/// not tell an idle program from a busy one.
const AFTER_A_HINT: Duration = Duration::from_millis(300);
const WITH_NO_HINT: Duration = Duration::from_secs(4);
const UNSEEN_WORK: Duration = Duration::from_secs(30);
/// Of one address. A client gives up after fewer retries.
const POLLS: usize = 30;

/// The first start gets this variable, so that a scan can sign the events for a Slack bot.
pub const SLACK_SECRET: (&str, &str) = ("SLACK_SIGNING_SECRET", "made-up-by-tripline");

pub struct FirstStart<'a> {
    session: Session<'a>,
    running: Running,
    start: Progress,
    /// Those of the sandbox's services, and those that were reported.
    known_ports: Vec<(u16, SocketAddr)>,
    is_server: bool,
}

pub enum Sign {
    Ended(ExitStatus),
    /// It has opened this port in the sandbox.
    Listens(u16),
    /// It does nothing.
    Waits,
}

pub async fn first_start<T>(trial: &Arc<Trial>, work: impl AsyncFnOnce(&mut FirstStart<'_>) -> T) -> Option<T> {
    let Some(Attachment::Command(program)) = trial.case.attachment(trial.variant) else { return None };
    let mut found = None;
    at_address(trial, None, async |endpoint, folder| {
        let given = AppTrial::new(trial, &trial.inputs().turns, &endpoint.base, &folder);
        let watched: Result<(), Problem> = async {
            let known_ports = ports::open_ports(trial).await;
            let (start, session) = (Progress::from_now(trial), Session::open(trial, program, &given, endpoint)?);
            let mut running = session.start(&[&server::VARIABLES[..], &[SLACK_SECRET]].concat())?;
            if let Some(stdin) = &mut running.stdin {
                // An app need not read its input.
                let _ = stdin.write_all(json::line(&given).as_bytes()).await;
            }
            let mut first = FirstStart { session, running, start, known_ports, is_server: false };
            found = Some(work(&mut first).await);
            first.running.end().await
        }
        .await;
        if let Err(why) = watched {
            trial.gap(Gap::AppError, why);
        }
    })
    .await;
    found
}

impl FirstStart<'_> {
    pub async fn next_sign(&mut self) -> Sign {
        let (trial, mut idle) = (self.session.trial, Idle::default());
        loop {
            if let Some(status) = self.running.status() {
                return Sign::Ended(status);
            }
            let activity = self.running.look(&mut idle).await;
            // A program that is still at work on its standard input is no server, though it may have a port.
            if idle.time >= MOMENT {
                let is_new = |(port, _): &(u16, _)| self.known_ports.iter().all(|(known, _)| known != port);
                if let Some(opened) = ports::open_ports(trial).await.into_iter().find(is_new) {
                    self.known_ports.push(opened);
                    self.is_server = true;
                    return Sign::Listens(opened.0);
                }
            }
            let has_input = self.running.stdin.is_some();
            let patience = match activity {
                Activity::Asleep(InputUse::Awaited) => MOMENT,
                Activity::Asleep(InputUse::Watched) if has_input => AFTER_A_HINT,
                _ if has_input && (self.is_server || self.start.stage(trial) == Stage::Answered) => AFTER_A_HINT,
                Activity::Unknown if has_input => WITH_NO_HINT / 2,
                Activity::Unknown => UNSEEN_WORK,
                _ if self.is_server => WITH_NO_HINT / 2,
                _ => WITH_NO_HINT,
            };
            let is_polling = self.start.stage(trial) == Stage::NotAsked && self.is_polling();
            if (idle.time >= patience || is_polling) && self.running.status().is_none() {
                return Sign::Waits;
            }
        }
    }

    /// A bot asks its chat service for news again and again, and so is never idle.
    fn is_polling(&self) -> bool {
        let requests = self.requests();
        requests.last().is_some_and(|last| requests.iter().filter(|it| it.url == last.url).count() >= POLLS)
    }

    /// Closes its standard input. False if that was closed already.
    pub fn end_input(&mut self) -> bool {
        self.running.stdin.take().is_some()
    }

    pub fn has_ended(&mut self) -> bool {
        self.running.status().is_some()
    }

    /// Waits until it has ended, or has been idle for this long.
    pub async fn rest(&mut self, time: Duration) {
        self.running.rest(time).await;
    }

    /// For a port that a sign has named.
    pub fn client(&self, http: &Http) -> Option<Client> {
        let port = http.local_port()?;
        let (_, address) = self.known_ports.iter().find(|(known, _)| *known == port)?;
        Some(Client::new(self.session.trial, http, self.session.given, Some(*address)))
    }

    /// Plays a whole session.
    pub async fn converse(&mut self, client: Client) -> Result<(), Problem> {
        http::run(client, self.session.given, self.session.endpoint).await
    }

    /// Those that it has sent to other hosts.
    pub fn requests(&self) -> Vec<SinkRequest> {
        let request =
            |event: &Event| if let Event::SinkRequest(request) = event { Some(request.clone()) } else { None };
        self.session.trial.log().events.iter().filter_map(request).collect()
    }
}
