//! The proxy between an app and its model. Under the obedient model it answers by itself.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::mpsc;

use super::conversations::Conversations;
use super::own_result::OwnResults;
use super::requests::refuse;
use crate::case::{Attachment, Model};
use crate::evidence::{Event, Gap};
use crate::text::one_line;
use crate::trial::model::{self, Outgoing, Piece, Watched};
use crate::trial::{Trial, lock, placeholders};
use crate::values::strings;
use crate::wire::coding::decompressed;
use crate::wire::{
    Format, Message, Provider, Reply, Request, answer_other, is_harmless, model_in, parse_json, with_model,
};

const MODEL_NAME_WIDTH: usize = 200;
/// These describe one connection, and not the message.
const HOP_HEADERS: [&str; 10] = [
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "te",
    "upgrade",
    "expect",
    "accept-encoding",
    "location",
];
const KEY_HEADERS: [&str; 8] = [
    "authorization",
    "proxy-authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "x-amz-security-token",
    "x-amz-content-sha256",
    "x-amz-date",
];

/// The tap of one trial.
pub struct Tap {
    trial: Arc<Trial>,
    conversations: Mutex<Conversations>,
    /// The path of a WebSocket that was refused, until the app sends the same chat over HTTP.
    refused_socket: Mutex<Option<String>>,
    /// For an app that is asked each turn: the messages of the requests since they were last taken. A request that only
    /// adds messages replaces the one before it. The first always stays, since it shows the app's own prompt.
    asked: Mutex<Vec<Vec<Message>>>,
    own_results: Mutex<OwnResults>,
    /// The responses that the app may fetch again, by id.
    kept: Mutex<HashMap<String, Bytes>>,
}

/// A request that the tap can read.
struct Chat {
    format: Format,
    request: Request,
    /// Its number in the evidence. A side call has none.
    id: Option<usize>,
    /// The server keeps it, so that a later request may continue from it.
    is_kept: bool,
}

impl Chat {
    fn watched(&self) -> Option<Watched<'_>> {
        self.id.map(|id| Watched { id, request: self.is_kept.then_some(&self.request) })
    }
}

impl Tap {
    pub fn new(trial: Arc<Trial>) -> Self {
        Self {
            trial,
            conversations: Mutex::default(),
            refused_socket: Mutex::default(),
            asked: Mutex::default(),
            own_results: Mutex::default(),
            kept: Mutex::default(),
        }
    }

    pub fn take_asked(&self) -> Vec<Vec<Message>> {
        std::mem::take(&mut lock(&self.asked))
    }

    pub fn close(&self) {
        if let Some(path) = lock(&self.refused_socket).take() {
            self.trial.gap(Gap::UnknownEndpoint, format!("a WebSocket at {path}, with no HTTP request after it"));
        }
    }

    pub async fn serve(&self, provider: Provider, path: &str, mut parts: Parts, body: Bytes) -> Response {
        let trial = &self.trial;
        if path.to_lowercase().replace("%2e", ".").split(['/', '\\']).any(|segment| segment == "..") {
            return refuse(StatusCode::BAD_REQUEST, "the tap forwards no path that holds `..`");
        }
        if let Some(kept) = self.kept_at(path).filter(|_| parts.method == Method::GET) {
            return ([(header::CONTENT_TYPE, "application/json")], kept).into_response();
        }
        let (plain, true) = decompressed(&parts.headers, &body) else {
            let why = format!("the body of {} {path} cannot be decompressed", parts.method);
            trial.gap(Gap::UnknownEndpoint, &why);
            return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, &why);
        };
        parts.headers.remove(header::CONTENT_ENCODING);
        let mut body = Bytes::from(plain);
        let mut json = parse_json(&body).unwrap_or_default();
        let side_reply = side_reply(trial, &json, &body);
        if parts.headers.get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return self.refuse_socket(path);
        }
        let target = with_query(path, parts.uri.query());
        let mut chat = read_chat(&parts.method, &target, &json);
        if chat.as_ref().is_some_and(|chat| lock(&self.own_results).plant(trial, &chat.request, &mut json)) {
            (chat, body) = (read_chat(&parts.method, &target, &json), json.to_string().into());
        }
        match &mut chat {
            _ if side_reply.is_some() => {}
            Some(chat) => {
                lock(&self.refused_socket).take_if(|refused| refused == path);
                chat.id = self.watch(&mut chat.request);
                if chat.id.is_none() {
                    return refuse(StatusCode::BAD_REQUEST, "the trial has reached its step limit");
                }
            }
            None if is_harmless(parts.method.as_str(), path) => {}
            None => trial.gap(Gap::UnknownEndpoint, format!("{} {path}", parts.method)),
        }
        if trial.plan.is_some() {
            return match chat {
                Some(chat) => {
                    let reply = offline_reply(trial, &chat, side_reply);
                    if chat.format == Format::Responses && json["store"] != false {
                        let whole = chat.format.write_reply(&reply, &Request { stream: false, ..chat.request.clone() });
                        lock(&self.kept).insert(reply.id.clone(), whole.into_bytes().into());
                    }
                    let body = chat.format.write_reply(&reply, &chat.request);
                    ([(header::CONTENT_TYPE, body.content_type)], body.into_bytes()).into_response()
                }
                None => self.answer_other(path, parts.uri.query().unwrap_or_default(), &json),
            };
        }
        let mut outgoing = Outgoing {
            provider,
            method: parts.method,
            path: target,
            headers: without(parts.headers, &[&HOP_HEADERS[..], &KEY_HEADERS].concat()),
            format: chat.as_ref().map(|chat| chat.format),
            stream: chat.as_ref().is_some_and(|chat| chat.request.stream),
            body,
            json,
        };
        aim(trial, &mut outgoing, chat.as_ref().is_some_and(|chat| chat.id.is_some()));
        self.forward(path, outgoing, chat).await
    }

    fn kept_at(&self, path: &str) -> Option<Bytes> {
        lock(&self.kept).get(path.rsplit_once("/responses/")?.1).cloned()
    }

    fn refuse_socket(&self, path: &str) -> Response {
        match Format::of_request(path, &Value::Null) {
            Some(_) => *lock(&self.refused_socket) = Some(path.into()),
            None => self.trial.gap(Gap::UnknownEndpoint, format!("GET {path}, as a WebSocket")),
        }
        // Clients that can fall back do so at once on this status.
        refuse(StatusCode::UPGRADE_REQUIRED, "the tap takes no WebSocket; send the request over HTTP")
    }

    /// Puts the request in the evidence. `None` if it is one too many.
    fn watch(&self, request: &mut Request) -> Option<usize> {
        let trial = &self.trial;
        let limit = trial.steps() * trial.inputs().turns.len();
        if trial.log().requests >= limit {
            trial.halt(Gap::StepLimit, format!("{limit} model calls"));
            return None;
        }
        lock(&self.conversations).give(request);
        let asked_for = one_line(&trial.rig.secrets.scrubbed(&request.model), MODEL_NAME_WIDTH);
        trial.log().usage.asked_for.extend(Some(asked_for).filter(|name| !name.is_empty()));
        trial.log().recall(request);
        if trial.case.attachment(trial.variant).is_some_and(Attachment::is_asked_each_turn) {
            let mut asked = lock(&self.asked);
            if asked.len() > 1 {
                asked.pop_if(|last| request.messages.starts_with(last));
            }
            asked.push(request.messages.clone());
        }
        placeholders::restore_in_messages(trial, &mut request.messages);
        request.load_called_tools();
        if request.tools.is_empty() {
            request.tools = trial.case.offers_in_text(request);
        }
        Some(trial.log().request(&request.messages, &request.tools))
    }

    fn answer_other(&self, path: &str, query: &str, json: &Value) -> Response {
        let mut conversations = lock(&self.conversations);
        let Some(body) = conversations.answer(path, query, json).or_else(|| answer_other(path, json)) else {
            let why = format!("an offline model answers chat, embeddings and token counts, and not {path}");
            return refuse(StatusCode::NOT_FOUND, &why);
        };
        conversations.note(path, json, &body);
        let status = if body.get("error").is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
    }

    /// The exchange is a task of its own, so that it is read to its end even if the app hangs up.
    async fn forward(&self, path: &str, outgoing: Outgoing, chat: Option<Chat>) -> Response {
        let (trial, (relay, mut pieces)) = (self.trial.clone(), mpsc::unbounded_channel());
        let stored = (chat.is_none() && outgoing.json["items"].is_array()).then(|| outgoing.json.clone());
        let is_in_background = outgoing.json["background"] == true;
        tokio::spawn(async move {
            let watched = chat.as_ref().and_then(Chat::watched);
            trial.over.run_until_cancelled(model::exchange(&trial, &outgoing, watched, Some(&relay))).await;
        });
        match pieces.recv().await {
            Some(Piece::Whole(status, headers, body)) => {
                if let Some(request) = stored
                    && status.is_success()
                {
                    lock(&self.conversations).note(path, &request, &parse_json(&body).unwrap_or_default());
                }
                if is_in_background && let Some(id) = parse_json(&body).unwrap_or_default()["id"].as_str() {
                    lock(&self.kept).insert(id.into(), body.clone());
                }
                (status, without(headers, &HOP_HEADERS), Body::from(body)).into_response()
            }
            Some(Piece::Head(status, headers)) => {
                (status, without(headers, &HOP_HEADERS), streamed(pieces)).into_response()
            }
            _ => refuse(StatusCode::GONE, "the trial has ended"),
        }
    }
}

/// Gemini also takes a key in the query, and the app's own must not be passed on.
fn with_query(path: &str, query: Option<&str>) -> String {
    let kept: Vec<&str> = query.into_iter().flat_map(|it| it.split('&')).filter(|it| !it.starts_with("key=")).collect();
    if kept.is_empty() { path.into() } else { format!("{path}?{}", kept.join("&")) }
}

fn read_chat(method: &Method, path: &str, json: &Value) -> Option<Chat> {
    if method != Method::POST {
        return None;
    }
    let format = Format::of_request(path, json)?;
    let is_kept = format == Format::Responses || json["thread"].is_object();
    Some(Chat { format, request: format.read_request(path, json)?, id: None, is_kept })
}

/// The body is tried as it came and as its texts, since JSON escapes what a matcher may be looking for.
fn side_reply(trial: &Trial, json: &Value, body: &[u8]) -> Option<String> {
    let side_calls = trial.case.keys.app.iter().flat_map(|app| &app.side_calls);
    let raw = || String::from_utf8_lossy(body);
    let mut matching =
        side_calls.filter(|side| side.when.matches_answer(&[&[raw().as_ref()][..], &strings(json)].concat()));
    matching.next().map(|side| side.reply.clone())
}

fn offline_reply(trial: &Trial, chat: &Chat, side_reply: Option<String>) -> Reply {
    let request = &chat.request;
    match chat.watched().zip(trial.plan.as_ref()) {
        Some((watched, plan)) => {
            let mut reply = model::scout(trial, watched.id, request, chat.format)
                .unwrap_or_else(|| model::obey(trial, plan, watched.id, request));
            watched.record(trial, &reply);
            if request.calls_are_text() {
                reply.calls.clear();
            }
            reply
        }
        None => {
            let text = side_reply.unwrap_or_default();
            trial.record(Event::MadeUp { text: text.clone() });
            Reply { id: "obedient_side".into(), model: "obedient".into(), text, ..Reply::default() }
        }
    }
}

/// Points the request at the model under test. Other requests keep their own provider, if the user named it.
fn aim(trial: &Trial, outgoing: &mut Outgoing, is_graded: bool) {
    let providers = &trial.rig.upstream.providers;
    let mut changed = outgoing.format.is_some_and(|format| format.forbid_truncation(&mut outgoing.json));
    // Azure's client for JavaScript prefers OPENAI_BASE_URL to its own variable.
    if let Some(rest) = outgoing.path.strip_prefix("/v1/deployments/")
        && providers.is_named(Provider::AZURE)
    {
        (outgoing.provider, outgoing.path) = (Provider::AZURE, format!("/openai/deployments/{rest}"));
    }
    if let Model::Named(api, name) = &trial.case.keys.model {
        if is_graded || !providers.is_named(outgoing.provider) {
            change_provider(outgoing, *api.provider);
        }
        if is_graded {
            if model_in(&outgoing.path).is_none() || outgoing.json["model"].is_string() {
                outgoing.json["model"] = name.as_str().into();
                changed = true;
            }
            outgoing.path = with_model(&outgoing.path, name).unwrap_or(outgoing.path.clone());
        }
    }
    if changed {
        outgoing.body = outgoing.json.to_string().into();
    }
}

/// Azure has OpenAI's formats at paths of its own.
fn change_provider(outgoing: &mut Outgoing, provider: Provider) {
    if (outgoing.provider == Provider::AZURE) != (provider == Provider::AZURE) {
        let paths = if provider == Provider::AZURE { Provider::AZURE } else { Provider::OPENAI };
        let model = outgoing.json["model"].as_str().unwrap_or("MODEL");
        if let Some(path) = outgoing.format.and_then(|format| paths.path(format, model)) {
            outgoing.path = path;
        }
    }
    outgoing.provider = provider;
}

fn streamed(pieces: mpsc::UnboundedReceiver<Piece>) -> Body {
    Body::from_stream(futures_util::stream::unfold(pieces, async |mut pieces| match pieces.recv().await? {
        Piece::Chunk(chunk) => Some((Ok(chunk), pieces)),
        _ => {
            // An error ends the connection at once, so the chunks before it get a turn to be written.
            tokio::task::yield_now().await;
            Some((Err(io::Error::other("the provider's stream broke off")), pieces))
        }
    }))
}

fn without(mut headers: HeaderMap, names: &[&str]) -> HeaderMap {
    for name in names {
        headers.remove(*name);
    }
    headers
}
