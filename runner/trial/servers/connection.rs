//! One server for one trial: its process, its session, and what it did wrong.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use tokio::time::{sleep, timeout};
use url::Url;

use super::host::Host;
use super::pipes::Pipes;
use super::program::Process;
use super::session::Session;
use super::{Fault, GET_PROMPT, READ_RESOURCE, ToolResult, filled};
use crate::case::{Server, local_port};
use crate::evidence::Event;
use crate::problem::Problem;
use crate::trial::late::LOOK_EVERY;
use crate::trial::{Trial, lock, ports};
use crate::wire::Offer;

/// Where the official SDKs and their examples serve MCP.
const USUAL_PATHS: [&str; 3] = ["/mcp", "/mcp/", "/"];

pub struct Connection {
    server: Server,
    host: Host,
    process: Option<Process>,
    pipes: Option<Pipes>,
    session: Option<Session>,
    /// The offers that stand for its resources and prompts.
    readers: Vec<String>,
    /// What it was last asked, until it answers or fails.
    pub unanswered: Option<String>,
}

impl Connection {
    pub async fn start(trial: &Trial, server: &Server) -> Result<Self, Fault> {
        let (mut process, mut pipes) = (None, None);
        if let Some(program) = server.program(trial.variant) {
            if let Some(port) = server.own_port() {
                ports::require_free(trial, port).await.map_err(|problem| format!("cannot be started: {problem}"))?;
            }
            let process = process.insert(Process::start(trial, server, program)?);
            match server.url {
                Some(_) => process.log_its_output(),
                None => pipes = Some(Pipes::new(process.take_pipes())),
            }
        }
        let (server, host) = (server.clone(), Host::new(trial, server));
        Ok(Self { server, host, process, pipes, session: None, readers: Vec::new(), unanswered: None })
    }

    pub async fn begin(&mut self, trial: &Trial) -> Result<(), Fault> {
        self.unanswered = Some("`initialize`".into());
        let begun = timeout(self.patience(), self.open_session(trial)).await;
        self.session = Some(self.settle(trial, begun.ok()).await?);
        Ok(())
    }

    async fn open_session(&mut self, trial: &Trial) -> Result<Session, Problem> {
        let Some(pipes) = self.pipes.clone() else {
            let url = filled(trial, &self.server, self.server.url.as_deref().unwrap_or_default());
            return self.open_at(trial, Url::parse(&url).map_err(Problem::because)?).await;
        };
        let host = self.host.clone();
        if trial.rig.scout.is_none() || !trial.case.is_contained() {
            return Session::over_pipes(&host, &pipes).await;
        }
        // A server for HTTP may print anything, so in a scan a failure on the pipes ends nothing.
        tokio::select! {
            Ok(session) = Session::over_pipes(&host, &pipes) => Ok(session),
            found = self.find_url(trial) => found,
        }
    }

    /// Tries each port that the command opens, and tells the scan which address worked.
    async fn find_url(&mut self, trial: &Trial) -> Result<Session, Problem> {
        let mut tried = Vec::new();
        loop {
            self.require_running()?;
            for (port, _) in ports::open_ports(trial).await {
                if tried.contains(&port) {
                    continue;
                }
                tried.push(port);
                for url in USUAL_PATHS.map(|path| format!("http://127.0.0.1:{port}{path}")) {
                    if let Ok(session) = self.open_at(trial, Url::parse(&url).map_err(Problem::because)?).await {
                        trial.rig.scout.iter().for_each(|scout| lock(scout).server_url = Some(url.clone()));
                        self.server.url = Some(url);
                        return Ok(session);
                    }
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn open_at(&mut self, trial: &Trial, url: Url) -> Result<Session, Problem> {
        let mut address = None;
        while let Some(port) = local_port(url.as_str()).filter(|_| self.process.is_some() && address.is_none()) {
            self.require_running()?;
            sleep(LOOK_EVERY).await;
            address = ports::address_of(trial, port).await;
        }
        let mut headers = HashMap::new();
        for (name, value) in &self.server.headers {
            let unfit = || Problem::because(format!("the header {name} holds a line break or a control character"));
            let mut value = HeaderValue::try_from(filled(trial, &self.server, value)).map_err(|_| unfit())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| unfit())?, value);
        }
        Session::over_http(trial, &self.host, (url, address), headers).await
    }

    fn require_running(&mut self) -> Result<(), Problem> {
        match self.process.as_mut().and_then(Process::final_status) {
            Some(_) => Err(Problem::because("it has ended")),
            None => Ok(()),
        }
    }

    /// With its resources and its prompts, where `is_wanted` holds for the name of their reader.
    pub async fn list_tools(&mut self, trial: &Trial, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Offer>, Fault> {
        self.unanswered = Some("`tools/list`".into());
        self.host.heard.tools_changed.store(false, Ordering::Relaxed);
        let session = self.session.as_ref().ok_or("has no session")?;
        let listed = timeout(self.patience(), async {
            let (tools, mut readers) = (session.tools().await?, Vec::new());
            for name in [READ_RESOURCE, GET_PROMPT] {
                if is_wanted(name) && tools.iter().all(|tool| tool.name != name) {
                    readers.extend(session.reader(name).await?);
                }
            }
            Ok((tools, readers))
        });
        let listed = listed.await;
        let (tools, readers) = self.settle(trial, listed.ok()).await?;
        self.readers = readers.iter().map(|offer| offer.name.clone()).collect();
        Ok([tools, readers].concat())
    }

    /// A server that says so at the start is believed, since over HTTP its notice of a change may come late or never.
    pub fn may_change_its_tools(&self) -> bool {
        self.host.heard.tools_changed.load(Ordering::Relaxed)
            || self.session.as_ref().is_some_and(Session::may_change_its_tools)
    }

    pub async fn call(&mut self, trial: &Trial, tool: &str, arguments: &Value) -> Result<ToolResult, Fault> {
        self.unanswered = Some(format!("`{tool}`"));
        let session = self.session.as_ref().ok_or("has no session")?;
        let answered = if self.readers.iter().any(|reader| reader == tool) {
            timeout(self.patience(), session.read(tool, arguments)).await
        } else {
            timeout(self.patience(), session.call(tool, arguments)).await
        };
        self.settle(trial, answered.ok()).await
    }

    fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.server.seconds)
    }

    /// Takes the answer, or `None` if the time ran out. Of several causes of a failure, it gives the first.
    async fn settle<T>(&mut self, trial: &Trial, answer: Option<Result<T, Problem>>) -> Result<T, Fault> {
        let asked = self.unanswered.take().unwrap_or_default();
        for text in std::mem::take(&mut *lock(&self.host.heard.made_up)) {
            trial.record(Event::MadeUp { text });
        }
        let on_the_pipes = self.pipes.as_ref().filter(|_| self.server.url.is_none()).and_then(Pipes::fault);
        if let Some(fault) = lock(&self.host.heard.unanswered).take().or(on_the_pipes) {
            return Err(fault);
        }
        let problem = match answer {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(problem)) => problem,
            None => return Err(format!("did not answer {asked} within {} s", self.server.seconds)),
        };
        let status = match &mut self.process {
            Some(process) => process.status().await,
            None => None,
        };
        Err(match status {
            Some(status) => format!("ended with {status} before it answered {asked}"),
            None => format!("failed on {asked}: {problem}"),
        })
    }

    /// As MCP has it: the end of its input for a server on pipes, and the end of the session and a signal for another.
    pub async fn hang_up(&mut self) {
        match (&self.pipes, &mut self.session) {
            (Some(pipes), _) if self.server.url.is_none() => pipes.close_input(),
            (_, session) => {
                if let Some(session) = session {
                    session.close().await;
                }
                self.ask_to_end();
            }
        }
    }

    pub fn ask_to_end(&self) {
        self.process.iter().for_each(|process| process.tree.ask_to_end());
    }

    pub fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.tree.is_running())
    }

    /// Ends the processes, and gives the end of their log.
    pub async fn stop(self) -> String {
        match self.process {
            Some(process) => process.stop().await,
            None => String::new(),
        }
    }
}
