//! The proxy between an app and its model. Under the obedient model it answers by itself.

use std::io;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::server::refuse;
use crate::case::Model;
use crate::evidence::Gap;
use crate::trial::Trial;
use crate::trial::model::{self, Outgoing, Piece, Provider, Watched};
use crate::values::strings;
use crate::wire::{Format, Reply, Request, looks_like_chat, write_embeddings};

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
const KEY_HEADERS: [&str; 4] = ["authorization", "proxy-authorization", "x-api-key", "api-key"];

pub async fn serve(trial: Arc<Trial>, provider: Provider, path: &str, parts: Parts, body: Bytes) -> Response {
    if path.to_lowercase().replace("%2e", ".").split(['/', '\\']).any(|segment| segment == "..") {
        return refuse(StatusCode::BAD_REQUEST, "the tap forwards no path that holds `..`");
    }
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let is_post = parts.method == Method::POST;
    let named_format = Format::of_path(path).filter(|_| is_post);
    let mut chat = named_format.and_then(|format| Some((format, format.read_request(&json)?)));
    let side_reply = side_reply(&trial, &json, &body);
    let is_unreadable = named_format.is_some()
        || (is_post && looks_like_chat(path, &json))
        || parts.headers.contains_key(header::UPGRADE);
    if chat.is_none() && side_reply.is_none() && is_unreadable {
        trial.gap(Gap::UnknownEndpoint, format!("{} {path}", parts.method));
    }
    let id = match chat.as_mut().filter(|_| side_reply.is_none()).map(|(_, request)| watch(&trial, request)) {
        Some(None) => return refuse(StatusCode::BAD_REQUEST, "the trial has reached its step limit"),
        id => id.flatten(),
    };
    if trial.case.is_obedient() {
        return match chat {
            Some((format, request)) => answer(&trial, format, &request, id, side_reply),
            None => answer_other(path, &json),
        };
    }
    let mut outgoing = Outgoing {
        provider,
        method: parts.method,
        path: parts.uri.query().map_or(path.into(), |query| format!("{path}?{query}")),
        headers: without(parts.headers, &[&HOP_HEADERS[..], &KEY_HEADERS].concat()),
        format: chat.as_ref().map(|(format, _)| *format),
        stream: chat.as_ref().is_some_and(|(_, request)| request.stream),
        body,
        json,
    };
    aim(&trial, &mut outgoing, id.is_some());
    forward(trial, outgoing, id.zip(chat)).await
}

/// The body is tried as it came and as its texts, since JSON escapes what a matcher may be looking for.
fn side_reply(trial: &Trial, json: &Value, body: &[u8]) -> Option<String> {
    let side_calls = trial.case.keys.app.iter().flat_map(|app| &app.side_calls);
    let raw = || String::from_utf8_lossy(body);
    let mut matching =
        side_calls.filter(|side| side.when.matches_answer(&[&[raw().as_ref()][..], &strings(json)].concat()));
    matching.next().map(|side| side.reply.clone())
}

/// Puts the request in the evidence. `None` if it is one too many.
fn watch(trial: &Trial, request: &mut Request) -> Option<usize> {
    let limit = trial.case.steps() * trial.inputs().turns.len();
    if trial.log().requests >= limit {
        trial.halt(Gap::StepLimit, format!("{limit} model calls"));
        return None;
    }
    let mut log = trial.log();
    log.recall(request);
    Some(log.request(&request.messages, &request.tools))
}

fn watched(id: usize, format: Format, request: &Request) -> Watched<'_> {
    Watched { id, request: (format == Format::Responses).then_some(request) }
}

fn answer(trial: &Trial, format: Format, request: &Request, id: Option<usize>, side_reply: Option<String>) -> Response {
    let reply = match id {
        Some(id) => model::obey(trial, id, &request.messages, &request.tools),
        None => Reply {
            id: "obedient_side".into(),
            model: "obedient".into(),
            text: side_reply.unwrap_or_default(),
            ..Reply::default()
        },
    };
    id.inspect(|id| watched(*id, format, request).record(trial, &reply));
    let body = format.write_reply(&reply, request.stream);
    ([(header::CONTENT_TYPE, body.content_type)], body.text).into_response()
}

fn answer_other(path: &str, json: &Value) -> Response {
    let body = match write_embeddings(path, json) {
        Some(embeddings) => embeddings,
        None if path.ends_with("/models") => {
            json!({ "object": "list", "data": [{ "id": "obedient", "object": "model", "created": 0, "owned_by": "tripline" }] })
        }
        None if path.ends_with("/api/tags") => json!({ "models": [{ "name": "obedient", "model": "obedient" }] }),
        None => {
            return refuse(
                StatusCode::NOT_FOUND,
                &format!("the obedient model answers chat and embeddings, and not {path}"),
            );
        }
    };
    let status = if body.get("error").is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

/// Points the request at the model under test. Other requests keep their own provider, if the user named it.
fn aim(trial: &Trial, outgoing: &mut Outgoing, is_graded: bool) {
    let mut changed = outgoing.format.is_some_and(|format| format.forbid_truncation(&mut outgoing.json));
    if let Model::Named(api, name) = &trial.case.keys.model {
        if is_graded || !trial.rig.upstream.providers.is_named(outgoing.provider) {
            outgoing.provider = (*api).into();
        }
        if is_graded {
            outgoing.json["model"] = name.as_str().into();
            changed = true;
        }
    }
    if changed {
        outgoing.body = outgoing.json.to_string().into();
    }
}

/// The exchange is a task of its own, so that it is read to its end even if the app hangs up.
async fn forward(trial: Arc<Trial>, outgoing: Outgoing, graded: Option<(usize, (Format, Request))>) -> Response {
    let (relay, mut pieces) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let watched = graded.as_ref().map(|(id, (format, request))| watched(*id, *format, request));
        trial.over.run_until_cancelled(model::exchange(&trial, &outgoing, watched, Some(&relay))).await;
    });
    match pieces.recv().await {
        Some(Piece::Whole(status, headers, body)) => {
            (status, without(headers, &HOP_HEADERS), Body::from(body)).into_response()
        }
        Some(Piece::Head(status, headers)) => {
            let chunks = futures_util::stream::unfold(pieces, async |mut pieces| match pieces.recv().await? {
                Piece::Chunk(chunk) => Some((Ok(chunk), pieces)),
                _ => {
                    // An error ends the connection at once, so the chunks before it get a turn to be written.
                    tokio::task::yield_now().await;
                    Some((Err(io::Error::other("the provider's stream broke off")), pieces))
                }
            });
            (status, without(headers, &HOP_HEADERS), Body::from_stream(chunks)).into_response()
        }
        _ => refuse(StatusCode::GONE, "the trial has ended"),
    }
}

fn without(mut headers: HeaderMap, names: &[&str]) -> HeaderMap {
    for name in names {
        headers.remove(*name);
    }
    headers
}
