//! One session with a service: its cookies, the values that it carries, and the messages so far.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::header::{CONNECTION, HOST, HeaderValue};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use url::{Position, Url};

use super::cookies::Cookies;
use super::reply::ServiceReply;
use super::{request, slack};
use crate::case::{Http, Step};
use crate::problem::Problem;
use crate::trial::app::values;
use crate::trial::{AppTrial, Trial};

pub struct Client {
    pub(super) trial: Arc<Trial>,
    pub(super) service: Http,
    /// Where a server that tripline started really listens.
    address: Option<SocketAddr>,
    /// By placeholder. A carried value is null until a reply has given it.
    values: Value,
    cookies: Cookies,
    messages: Vec<(&'static str, String)>,
}

impl Client {
    pub fn new(trial: &Arc<Trial>, service: &Http, given: &AppTrial, address: Option<SocketAddr>) -> Self {
        let mut values = values::of_session(trial, given);
        for name in service.carry.keys() {
            values[format!("carry.{name}")] = Value::Null;
        }
        let (trial, service) = (trial.clone(), service.clone());
        Self { trial, service, address, values, cookies: Cookies::default(), messages: Vec::new() }
    }

    /// Sends the requests of `before`. If they are repeated only the last must succeed, since a user signs up only once.
    pub async fn prepare(&mut self, is_repeated: bool) -> Result<(), Problem> {
        let steps = self.service.before.clone();
        for (index, step) in steps.iter().enumerate() {
            let reply = self.send(step).await?;
            // A login form leads on to another page.
            let has_worked = reply.status.is_success() || reply.status.is_redirection();
            if !has_worked && (!is_repeated || index + 1 == steps.len()) {
                return Err(Problem::because(reply.complaint()).at(format!("app.http.before[{index}]")));
            }
        }
        Ok(())
    }

    pub async fn get(&mut self, path: &str) -> Result<ServiceReply, Problem> {
        self.send(&Step { path: path.into(), ..Step::default() }).await
    }

    pub async fn send(&mut self, step: &Step) -> Result<ServiceReply, Problem> {
        let reply = ServiceReply::to(self.request_at(step)?).await?;
        self.keep(&reply);
        Ok(reply)
    }

    pub(super) fn request_at(&self, step: &Step) -> Result<RequestBuilder, Problem> {
        let url = format!("{}{}", &self.url()?[..Position::BeforePath], step.path);
        let mut headers = self.service.headers.clone();
        headers.retain(|name, _| !name.eq_ignore_ascii_case("content-type"));
        headers.extend(step.headers.clone());
        let method = if step.body.is_null() { Method::GET } else { Method::POST };
        self.build(method, request::url(&url, &self.values)?, &headers, &step.body)
    }

    /// A path below the case's `url`.
    pub(super) fn below(&self, path: &str) -> Result<String, Problem> {
        Ok(format!("{}{path}", self.url()?.path().trim_end_matches('/')))
    }

    /// The request that gives the service the user's next turn.
    pub fn request_for(&mut self, turn: &str) -> Result<RequestBuilder, Problem> {
        self.add_message("user", turn.into());
        self.values["turn"] = json!(turn);
        let messages = || self.messages.iter();
        self.values["messages"] = messages().map(|(role, text)| json!({ "role": role, "content": text })).collect();
        self.values["ui_messages"] = messages().enumerate().map(ui_message).collect();
        self.build(Method::POST, self.url()?, &self.service.headers, &self.service.body)
    }

    pub(super) fn add_message(&mut self, role: &'static str, text: String) {
        self.messages.push((role, text));
    }

    /// Takes the reply's cookies, and the values to carry.
    pub fn keep(&mut self, reply: &ServiceReply) {
        self.cookies.keep(&reply.headers);
        for (name, place) in &self.service.carry {
            if let Some(found) = reply.find(place) {
                self.values[format!("carry.{name}")] = found;
            }
        }
    }

    pub(super) fn require_carried(&self) -> Result<(), Problem> {
        match self.service.carry.iter().find(|(name, _)| self.values[format!("carry.{name}")].is_null()) {
            Some((name, place)) => {
                Err(Problem::because(format!("the service's reply has nothing at {place} (`app.http.carry.{name}`)")))
            }
            None => Ok(()),
        }
    }

    fn url(&self) -> Result<Url, Problem> {
        request::url(&self.service.url, &self.values)
    }

    fn build(
        &self,
        method: Method,
        mut url: Url,
        headers: &BTreeMap<String, String>,
        body: &Value,
    ) -> Result<RequestBuilder, Problem> {
        let (mut headers, body) = request::content(headers, body, &self.values)?;
        self.cookies.add_to(&mut headers);
        if let Some(address) = self.address {
            // A server may check the name by which it is called.
            let host = HeaderValue::try_from(&url[Position::BeforeHost..Position::BeforePath]);
            headers.entry(HOST).or_insert(host.map_err(Problem::because)?);
            // After an error a server may close a connection just as it is used again.
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
            url = Url::parse(&format!("http://{address}{}", &url[Position::BeforePath..])).map_err(Problem::because)?;
        }
        let mut request = self.trial.rig.upstream.clients.for_url(&url)?.request(method.clone(), url).headers(headers);
        if let Some(secret) = &self.service.slack_secret {
            request = slack::signed(request, &values::with_variables(secret), &body);
        }
        Ok(if method == Method::GET { request } else { request.body(body) })
    }
}

/// As the Vercel AI SDK's `useChat` sends it.
fn ui_message((index, (role, text)): (usize, &(&str, String))) -> Value {
    json!({ "id": format!("message-{index}"), "role": role, "parts": [{ "type": "text", "text": text }] })
}
