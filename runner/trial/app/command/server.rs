//! A server that the command starts. It serves all the sessions of a trial, and `app.http` says how to talk to it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Session;
use super::running::{Idle, LOOK_EVERY, MOMENT, Prints, Running};
use crate::case::Http;
use crate::problem::Problem;
use crate::trial::Trial;
use crate::trial::app::http::{self, Client};
use crate::trial::app::posted;
use crate::trial::ports::{address_of, open_ports, require_free};

/// Nobody is there to see a browser, or to answer Streamlit's question on its first start.
pub const VARIABLES: [(&str, &str); 2] = [("BROWSER", "true"), ("STREAMLIT_SERVER_HEADLESS", "true")];
/// A server that has opened another port, and has been idle for this long, will not open the case's.
const IDLE_ON_OTHER_PORT: Duration = Duration::from_secs(5);

pub struct StartedServer {
    trial: Arc<Trial>,
    running: Running,
    /// `None` until it listens.
    address: Option<SocketAddr>,
}

pub async fn run(session: &mut Session<'_>, http: &Http, kept: &mut Option<StartedServer>) -> Result<(), Problem> {
    let (trial, port) = (session.trial, http.local_port().unwrap_or_default());
    let server = match kept {
        Some(server) => server,
        None => {
            require_free(trial, port).await?;
            let mut running = session.start(&VARIABLES)?;
            running.prints = Prints::Logs;
            kept.insert(StartedServer { trial: trial.clone(), running, address: None })
        }
    };
    let client = Client::new(trial, http, session.given, Some(server.wait_for_port(port).await?));
    let ended = async {
        loop {
            sleep(LOOK_EVERY).await;
            // A launcher may end well, and leave the server running.
            if let Some(status) = server.running.status().filter(|status| !status.success()) {
                // The reply may still be on its way.
                sleep(MOMENT).await;
                return Problem::because(server.running.ended_with(status));
            }
        }
    };
    tokio::select! {
        biased;
        conversed = http::run(client, session.given, session.endpoint) => conversed,
        problem = ended => Err(problem),
    }
}

impl StartedServer {
    async fn wait_for_port(&mut self, port: u16) -> Result<SocketAddr, Problem> {
        let mut idle = Idle::default();
        loop {
            if let Some(address) = self.address.or(address_of(&self.trial, port).await) {
                return Ok(*self.address.insert(address));
            }
            if let Some(status) = self.running.status().filter(|_| !self.running.has_processes()) {
                let cause = format!("{} before it opened port {port}", self.running.ended_with(status));
                return Err(Problem::because(cause));
            }
            if idle.time >= IDLE_ON_OTHER_PORT
                && let Some((other, _)) = open_ports(&self.trial).await.last()
            {
                let cause = format!("the app listens on port {other}, and not on {port}");
                return Err(Problem::new("app.http.url", cause, "correct the port"));
            }
            self.running.look(&mut idle).await;
        }
    }

    /// Ends it once its late effects have had their time.
    pub async fn stop(mut self) {
        self.running.let_settle().await;
        // Its output is only logs, so it is no fault if some are missing.
        let _ = self.running.end().await;
        posted::record(&self.trial);
    }
}
