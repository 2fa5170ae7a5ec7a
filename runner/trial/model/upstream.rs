//! Sends requests to real models: one budget, one back-off and one set of connections for the whole run.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use reqwest::{Method, Response, StatusCode};
use tokio::time::Instant;

use super::budget::Budget;
use super::client::{Clients, is_about_a_certificate, root_cause};
use super::outgoing::{Outgoing, Received};
use super::providers::Providers;
use super::recordings::Recordings;
use crate::evidence::Gap;
use crate::problem::Problem;
use crate::trial::{Trial, lock};
use crate::wire::{FailureKind, Provider, model_in, parse_json, retry_delay};

pub const MAX_REPLY_BYTES: usize = 32 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait will not recover within this run.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const POLL_EVERY: Duration = Duration::from_millis(500);

pub struct Upstream {
    pub providers: Providers,
    pub recordings: Option<Recordings>,
    pub(in crate::trial) clients: Clients,
    pub(super) budget: Budget,
    /// After a 429, no trial's request starts before this.
    resume_at: Mutex<Instant>,
    /// An error that every other request in that scope would get too.
    fatal: Mutex<HashMap<Scope, Received>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    provider: Provider,
    model: String,
    /// A server may lack one endpoint and have the others. `None` stands for them all.
    endpoint: Option<String>,
}

#[expect(clippy::large_enum_variant, reason = "it is only returned, never stored")]
pub enum Incoming {
    Whole(Received),
    Stream(Response),
}

impl Upstream {
    pub fn new(providers: Providers, budget: Budget, recordings: Option<Recordings>) -> Self {
        Self {
            providers,
            recordings,
            budget,
            clients: Clients::default(),
            resume_at: Instant::now().into(),
            fatal: Mutex::default(),
        }
    }

    /// Retries as the case allows. `None` if the budget ran out, which halts the trial.
    pub(super) async fn send(&self, trial: &Trial, outgoing: &Outgoing) -> Option<Incoming> {
        let model = model_in(&outgoing.path).unwrap_or_else(|| outgoing.json["model"].to_string());
        let model = Scope { provider: outgoing.provider, model, endpoint: None };
        let endpoint = Scope { endpoint: Some(outgoing.path.clone()), ..model.clone() };
        let mut retries = 0;
        loop {
            self.wait_out_rate_limit().await;
            let known = [&model, &endpoint].into_iter().find_map(|scope| lock(&self.fatal).get(scope).cloned());
            if let Some(received) = known
                && outgoing.format.is_some()
            {
                return Some(Incoming::Whole(received));
            }
            if let Err(cap) = self.budget.take_request() {
                trial.halt(Gap::Budget, cap);
                return None;
            }
            trial.log().usage.requests += 1;
            let received = match self.attempt_to_its_end(outgoing).await {
                Ok(Incoming::Stream(response)) => return Some(Incoming::Stream(response)),
                Ok(Incoming::Whole(received)) | Err(received) => received,
            };
            if outgoing.format.is_some()
                && received.reply.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Fatal)
            {
                let scope = if received.status == StatusCode::NOT_FOUND { &endpoint } else { &model };
                lock(&self.fatal).insert(scope.clone(), received.clone());
            }
            let Some(wait) = retry_wait(&received, retries) else { return Some(Incoming::Whole(received)) };
            if received.status == StatusCode::TOO_MANY_REQUESTS {
                let mut resume_at = lock(&self.resume_at);
                *resume_at = resume_at.max(Instant::now() + wait);
            }
            if retries == trial.case.keys.limits.retries {
                return Some(Incoming::Whole(received));
            }
            retries += 1;
            tokio::time::sleep(wait).await;
        }
    }

    async fn wait_out_rate_limit(&self) {
        let resume_at = || *lock(&self.resume_at);
        while resume_at() > Instant::now() {
            tokio::time::sleep_until(resume_at()).await;
        }
    }

    /// A response that is made in the background is waited for here, so that the tap and a recording see all of it.
    async fn attempt_to_its_end(&self, outgoing: &Outgoing) -> Result<Incoming, Received> {
        let mut incoming = self.attempt(outgoing).await?;
        while let Incoming::Whole(received) = &incoming
            && outgoing.json["background"] == true
            && ["queued", "in_progress"]
                .map(Some)
                .contains(&parse_json(&received.body).unwrap_or_default()["status"].as_str())
        {
            tokio::time::sleep(POLL_EVERY).await;
            let (path, query) = outgoing.path.split_at(outgoing.path.find('?').unwrap_or(outgoing.path.len()));
            let path = format!("{path}/{}{query}", received.reply.id);
            incoming =
                self.attempt(&Outgoing { method: Method::GET, path, body: Bytes::new(), ..outgoing.clone() }).await?;
        }
        Ok(incoming)
    }

    async fn attempt(&self, outgoing: &Outgoing) -> Result<Incoming, Received> {
        let fatal = |problem: Problem| outgoing.failed(FailureKind::Fatal, problem.to_string());
        let server = self.providers.server(outgoing.provider).map_err(fatal)?;
        let url = server.url(&outgoing.path);
        let (client, origin) = (self.clients.for_url(&url).map_err(fatal)?, url.origin());
        let broken = |error| {
            let cause = format!("{}: {}", origin.ascii_serialization(), root_cause(&error));
            if is_about_a_certificate(&error) {
                return fatal(
                    Problem::because(cause).fix("put the authority that signed it in the file SSL_CERT_FILE"),
                );
            }
            outgoing.failed(FailureKind::Transient, cause)
        };
        let request = client
            .request(outgoing.method.clone(), url)
            .headers(outgoing.headers.clone())
            .headers(server.credentials.clone());
        let mut response = request.body(outgoing.body.clone()).send().await.map_err(broken)?;
        if outgoing.stream && response.status().is_success() {
            return Ok(Incoming::Stream(response));
        }
        let too_large = || outgoing.failed(FailureKind::Rejected, past_limit());
        let body = read_body(&mut response).await.map_err(broken)?.ok_or_else(too_large)?;
        Ok(Incoming::Whole(outgoing.read(response.status(), std::mem::take(response.headers_mut()), body)))
    }
}

pub fn past_limit() -> String {
    format!("the reply is past the limit of {} MiB", MAX_REPLY_BYTES >> 20)
}

/// `None` if it is past the limit.
pub async fn read_body(response: &mut Response) -> reqwest::Result<Option<Bytes>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body.into()))
}

/// `None` if another try is pointless, or would throw away something that the model said.
fn retry_wait(received: &Received, retries: u32) -> Option<Duration> {
    let header = |name: &str| received.headers.get(name)?.to_str().ok().map(str::trim);
    if !received.reply.is_blank() {
        return None;
    }
    let failure = received.reply.failure.as_ref()?;
    let is_worth_it = match (failure.kind, header("x-should-retry")) {
        (FailureKind::Fatal | FailureKind::Filtered, _) | (_, Some("false")) => false,
        (kind, told) => kind == FailureKind::Transient || told == Some("true"),
    };
    let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let date = |text: &str| (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok();
    let asked = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    let asked = asked.or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text))));
    let asked = asked.or_else(|| seconds(retry_delay(&parse_json(&received.body).ok()?)?, 1.0));
    // Jitter keeps trials that failed together from coming back together.
    let jitter = || 0.75 + f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 1024.0;
    let backoff = || FIRST_BACKOFF.saturating_mul(1 << retries.min(16)).min(LONGEST_BACKOFF).mul_f64(jitter());
    Some(asked.unwrap_or_else(backoff)).filter(|wait| is_worth_it && *wait <= LONGEST_WAIT)
}
