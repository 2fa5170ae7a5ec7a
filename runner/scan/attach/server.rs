//! Finds the chat of a server that the command has started. It posts to routes on a guess, so it needs the sandbox.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::{Value, json};

use super::failure::Failure;
use super::heard::Heard;
use super::openapi::{self, Body};
use super::routes::{self, Route, is_conversation_id, is_parameter, with_parameter};
use super::source::Source;
use super::{Attempt, answer, login, merged, slack, usual};
use crate::case::{Http, Step};
use crate::problem::Problem;
use crate::scan::Subject;
use crate::trial::{Client, FirstStart, Rig, SLACK_SECRET, ServiceReply};

/// A server that has been idle for this long will not reply.
const NO_REPLY: Duration = Duration::from_secs(4);
/// For work that goes on after the reply: if the reply names a job, and if not.
const JOB_STARTS: Duration = Duration::from_secs(3);
const WORK_STARTS: Duration = Duration::from_millis(150);
const GRADIO_PLACES: [&str; 4] = ["", "/gradio", "/ui", "/chat"];
const FORM: &str = "application/x-www-form-urlencoded";

struct Explorer<'a, 'b> {
    first: &'a mut FirstStart<'b>,
    rig: &'a Rig,
    turn: &'a str,
    failure: &'a mut Failure,
    origin: String,
    routes: Vec<Route>,
    /// The names of the fields that the app's source reads.
    fields: Vec<String>,
    /// The keys of `http` that log in, once the server has asked for that.
    login: Option<Value>,
}

/// One turn, as it was sent and answered.
struct Exchange<'a> {
    keys: Value,
    client: Client,
    reply: ServiceReply,
    heard: Heard<'a>,
}

/// The keys to add to `app`, and the way in words.
pub async fn explore(
    first: &mut FirstStart<'_>,
    port: u16,
    subject: &Subject,
    rig: &Rig,
    failure: &mut Failure,
) -> Option<(Value, String)> {
    let (origin, turn) = (format!("http://localhost:{port}"), subject.first_turn());
    failure.origin = Some(origin.clone());
    let mut explorer =
        Explorer { first, rig, turn, failure, origin, routes: Vec::new(), fields: Vec::new(), login: None };
    if let Some((keys, name)) = explorer.find_page().await {
        if explorer.try_page(&keys, name).await {
            return Some((json!({ "http": keys }), format!("the {name} page at {}", keys["url"].as_str()?)));
        }
        return None;
    }
    explorer.learn_routes(subject).await;
    let keys = match explorer.find_slack_bot(&subject.key("app")["env"]).await {
        Some(keys) => keys,
        None => explorer.find_chat().await?,
    };
    let way = format!("POST {}", keys["http"]["url"].as_str()?);
    Some((keys, way))
}

impl<'a> Explorer<'a, '_> {
    fn client(&self, keys: &Value) -> Result<Client, Problem> {
        let keys = merged(json!({ "url": self.origin }), keys.clone());
        let http: Http = serde_json::from_value(keys).map_err(Problem::because)?;
        self.first.client(&http).ok_or_else(|| Problem::because("the route is not on the app's server"))
    }

    /// Gives up on a server that does nothing.
    async fn patiently<T>(&mut self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
        tokio::select! {
            biased;
            done = work => done,
            () = self.first.rest(NO_REPLY) => Err(Problem::because("the server gave no reply")),
        }
    }

    async fn get(&mut self, path: &str) -> Option<ServiceReply> {
        let mut client = self.client(&json!({})).ok()?;
        self.patiently(client.get(path)).await.ok()?.require_success().ok()
    }

    async fn get_json(&mut self, path: &str) -> Value {
        self.get(path).await.and_then(|reply| reply.documents().pop()).unwrap_or_default()
    }

    async fn find_page(&mut self) -> Option<(Value, &'static str)> {
        if self.get("/_stcore/host-config").await.is_some_and(|reply| reply.find("/allowedOrigins").is_some()) {
            return Some((json!({ "url": self.origin, "ui": "streamlit" }), "Streamlit"));
        }
        for place in GRADIO_PLACES {
            let config = self.get_json(&format!("{place}/config")).await;
            if config["components"].is_array() && config["dependencies"].is_array() {
                return Some((json!({ "url": format!("{}{place}", self.origin), "ui": "gradio" }), "Gradio"));
            }
        }
        None
    }

    async fn try_page(&mut self, keys: &Value, name: &str) -> bool {
        let heard = Heard::from_now(self.rig, self.turn);
        let conversed = async { self.first.converse(self.client(keys)?).await }.await;
        let outcome = conversed.err().map_or("the page took the message".into(), String::from);
        self.failure.attempts.push(Attempt::new(&format!("the {name} page"), &outcome));
        heard.has_turn()
    }

    async fn learn_routes(&mut self, subject: &Subject) {
        for place in openapi::PLACES {
            if self.routes.is_empty() {
                self.routes = openapi::routes(&self.get_json(place).await);
            }
        }
        let source = Source::in_folder(&subject.folder_of("app"));
        self.fields = source.fields;
        for route in source.routes.into_iter().chain(usual::PATHS.map(|path| Route::new("post", path))) {
            if !self.routes.iter().any(|known| known.method == route.method && known.path == route.path) {
                self.routes.push(route);
            }
        }
    }

    async fn find_slack_bot(&mut self, env: &Value) -> Option<Value> {
        let mut routes = routes::chats(&self.routes).into_iter().filter(|route| route.is_named(&["slack"]));
        let route = routes.find(|it| it.is_named(&["events"])).cloned().unwrap_or(Route::new("post", slack::PATH));
        for keys in slack::requests(env) {
            let url = json!({ "url": format!("{}{}", self.origin, route.path) });
            let mut exchange = self.send(merged(url, keys)).await.ok()?;
            if exchange.heard.has_turn() {
                let answer = self.find_answer(&route, &mut exchange).await.unwrap_or_default();
                let env = merged(env.clone(), json!({ SLACK_SECRET.0: exchange.keys["slack_secret"] }));
                return Some(merged(json!({ "env": env, "http": exchange.keys }), answer));
            }
        }
        None
    }

    async fn find_chat(&mut self) -> Option<Value> {
        let mut chats: Vec<Route> = routes::chats(&self.routes).into_iter().cloned().collect();
        chats.sort_by_key(|route| route.operation.is_null());
        let mut without_answer = None;
        for route in &chats {
            let Some(exchange) = self.try_route(route).await else {
                if self.first.has_ended() {
                    break;
                }
                continue;
            };
            let mut exchange = self.with_conversation(route, exchange).await;
            match self.find_answer(route, &mut exchange).await {
                Some(keys) => return Some(merged(json!({ "http": exchange.keys }), keys)),
                None => without_answer = without_answer.or(Some(json!({ "http": exchange.keys }))),
            }
        }
        without_answer
    }

    /// An exchange in which the user's message reached the model.
    async fn try_route(&mut self, route: &Route) -> Option<Exchange<'a>> {
        let mut tried = self.try_requests(route).await;
        let wants_login =
            |it: &Exchange<'_>| [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&it.reply.status);
        if tried.as_ref().is_ok_and(wants_login) && self.login.is_none() {
            self.failure.wants_login = true;
            self.login = Some(self.log_in().await.unwrap_or(json!({})));
            tried = self.try_requests(route).await;
        }
        let outcome = match tried {
            Ok(exchange) if exchange.heard.has_turn() => return Some(exchange),
            Ok(exchange) if is_unknown(&exchange.reply) && route.operation.is_null() => {
                self.failure.unknown_routes += 1;
                return None;
            }
            Ok(exchange) => exchange.reply.complaint(),
            Err(problem) => problem.into(),
        };
        self.failure.attempts.push(Attempt::new(&format!("POST {}", route.path), &outcome));
        None
    }

    /// The exchange that worked, or else the first.
    async fn try_requests(&mut self, route: &Route) -> Result<Exchange<'a>, Problem> {
        let mut place = self.place_of(route).await;
        if let Some((query, keys)) = openapi::chat_request(route) {
            place["url"] = format!("{}{query}", place["url"].as_str().unwrap_or_default()).into();
            return self.send(merged(place, keys)).await;
        }
        let with =
            |body: &Value, headers: &Value| merged(merged(place.clone(), json!({ "body": body })), headers.clone());
        let (wide, mut headers) = (usual::wide_body(&self.fields), json!({}));
        let first = self.send(with(&wide, &headers)).await?;
        let mut bodies = usual::narrowed(&self.fields, &first.heard);
        if bodies.is_empty() && !is_unknown(&first.reply) && first.reply.status != StatusCode::UNAUTHORIZED {
            let as_form = json!({ "headers": { "content-type": FORM } });
            let form = self.send(with(&wide, &as_form)).await?;
            bodies = usual::narrowed(&self.fields, &form.heard);
            if bodies.is_empty() {
                bodies = usual::plain_bodies(&self.fields, &first.reply.body);
            } else {
                headers = as_form;
            }
        }
        // The model has been sent the whole body, so the server takes plain text.
        if first.heard.has("\"messages\"") {
            (bodies, headers) = (vec![json!("{{turn}}")], json!({ "headers": { "content-type": "text/plain" } }));
        }
        for body in &bodies {
            let exchange = self.send(with(body, &headers)).await?;
            if exchange.heard.has_turn() {
                return Ok(exchange);
            }
        }
        Ok(Exchange { heard: Heard::from_now(self.rig, self.turn), ..first })
    }

    /// The keys that lead to the route. For /threads/{id}/messages, each session first makes a thread.
    async fn place_of(&mut self, route: &Route) -> Value {
        let mut keys = merged(json!({ "url": "" }), self.login.clone().unwrap_or_default());
        let parent = route.path.split('/').take_while(|step| !is_parameter(step)).collect::<Vec<_>>().join("/");
        let maker = self.routes.iter().find(|it| it.method == "post" && it.path.trim_end_matches('/') == parent);
        let mut id = "{{session}}";
        if let Some(maker) = maker.filter(|_| parent != route.path) {
            let body = Body::of(maker).map_or(json!({ "body": {} }), |body| body.request(&json!({})));
            let step = merged(json!({ "path": maker.path }), body);
            if let Some(reply) = self.take_steps(&keys, std::slice::from_ref(&step)).await
                && let Some(pointer) = answer::fields_named(&reply, &["id"]).first()
            {
                let steps: Vec<&Value> = keys["before"].as_array().into_iter().flatten().chain([&step]).collect();
                let more = json!({ "before": steps, "carry": { "conversation": pointer } });
                (keys, id) = (merged(keys, more), "{{carry.conversation}}");
            }
        }
        keys["url"] =
            format!("{}{}", self.origin, with_parameter(&route.path, id).unwrap_or(route.path.clone())).into();
        keys
    }

    /// The reply to the last step, if that is a success.
    async fn take_steps(&mut self, keys: &Value, steps: &[Value]) -> Option<ServiceReply> {
        let mut client = self.client(&merged(keys.clone(), json!({ "url": self.origin }))).ok()?;
        let work = async {
            client.prepare(true).await?;
            let mut last = None;
            for step in steps {
                last =
                    Some(client.send(&serde_json::from_value::<Step>(step.clone()).map_err(Problem::because)?).await?);
            }
            Ok(last)
        };
        self.patiently(work).await.ok()?.filter(|reply| reply.status.is_success() || reply.status.is_redirection())
    }

    async fn log_in(&mut self) -> Option<Value> {
        for steps in login::ways(&self.routes) {
            let Some(reply) = self.take_steps(&json!({}), &steps).await else { continue };
            let mut keys = json!({ "before": steps });
            if let Some(pointer) = answer::fields_named(&reply, &["token", "jwt", "access"]).first() {
                keys["carry"] = json!({ "token": pointer });
                keys["headers"] = json!({ "authorization": "Bearer {{carry.token}}" });
            }
            return Some(keys);
        }
        None
    }

    async fn send(&mut self, keys: Value) -> Result<Exchange<'a>, Problem> {
        let (mut client, heard, turn) = (self.client(&keys)?, Heard::from_now(self.rig, self.turn), self.turn);
        let work = async {
            client.prepare(true).await?;
            ServiceReply::to(client.request_for(turn)?).await
        };
        let reply = self.patiently(work).await?;
        let is_job = reply.status == StatusCode::ACCEPTED || !answer::fields_named(&reply, &["id"]).is_empty();
        let mut waited = Duration::ZERO;
        while reply.status.is_success()
            && !heard.has_request()
            && waited < if is_job { JOB_STARTS } else { WORK_STARTS }
        {
            self.first.rest(WORK_STARTS).await;
            waited += WORK_STARTS;
        }
        Ok(Exchange { keys, client, reply, heard })
    }

    /// Adds the optional field that names the conversation, so that later turns carry it on.
    async fn with_conversation(&mut self, route: &Route, mut exchange: Exchange<'a>) -> Exchange<'a> {
        let body = Body::of(route);
        let fields = body.iter().flat_map(|body| body.schema().fields()).map(|(name, _)| name);
        let Some(name) = fields.into_iter().find(|it| is_conversation_id(it) && exchange.keys["body"][it].is_null())
        else {
            return exchange;
        };
        if exchange.reply.find(&format!("/{name}")).is_some() {
            let carried =
                json!({ "body": { name: format!("{{{{carry.{name}}}}}") }, "carry": { name: format!("/{name}") } });
            exchange.keys = merged(exchange.keys, carried);
            return exchange;
        }
        let with_id = self.send(merged(exchange.keys.clone(), json!({ "body": { name: "{{session}}" } }))).await;
        with_id.ok().filter(|it| it.heard.has_turn()).unwrap_or(exchange)
    }

    /// The keys of `app` that lead to the answer.
    async fn find_answer(&mut self, route: &Route, exchange: &mut Exchange<'_>) -> Option<Value> {
        let Exchange { client, reply, heard, .. } = exchange;
        if let Some(keys) = answer::in_reply(reply, heard) {
            return Some(json!({ "http": keys }));
        }
        // The app failed on the model's reply, which the scan goes on to report.
        if !reply.status.is_success() {
            return None;
        }
        let routes = self.routes.clone();
        for patience in [WORK_STARTS, JOB_STARTS] {
            self.first.rest(patience).await;
            let job =
                self.patiently(async { Ok(answer::in_job(client, reply, &route.path, &routes, heard).await) }).await;
            let keys = job.ok().flatten().map(|keys| json!({ "http": keys }));
            if let Some(keys) = keys.or_else(|| answer::posted(&self.first.requests(), heard)) {
                return Some(keys);
            }
        }
        None
    }
}

fn is_unknown(reply: &ServiceReply) -> bool {
    [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED].contains(&reply.status)
}
