//! An app that is a running service.

use std::env;

use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};
use url::Url;

use super::AppTrial;
use super::server::Door;
use crate::case::Http;
use crate::text::{fill, lone_placeholder, one_line};
use crate::trial::Trial;
use crate::trial::model::{past_limit, read_body, root_cause};
use crate::values::as_text;

pub async fn run(trial: &Trial, service: &Http, given: &AppTrial, door: &mut Door) -> Result<(), String> {
    let conversed = converse(trial, service, given, door).await;
    conversed.map_err(|why| one_line(&trial.rig.secrets.scrubbed(why), 1000))
}

async fn converse(trial: &Trial, service: &Http, given: &AppTrial, door: &mut Door) -> Result<(), String> {
    let mut values = json!({
        "turns": given.turns,
        "seed": given.seed,
        "session": uuid::Uuid::new_v4().to_string(),
        "openai_base_url": given.openai_base_url,
        "anthropic_base_url": given.anthropic_base_url,
        "ollama_host": given.ollama_host,
        "tools_url": given.tools_url,
        "mcp_url": given.mcp_url,
        "documents": given.documents.display().to_string(),
    });
    let mut messages = Vec::new();
    // A service that takes all the turns at once is asked once.
    for turn in given.turns.iter().take(if service.uses("turns") { 1 } else { usize::MAX }) {
        messages.push(json!({ "role": "user", "content": turn }));
        (values["turn"], values["messages"]) = (json!(turn), json!(messages));
        // A task of its own, so that after a timeout it still shows when the service has finished.
        let replied = door.pending.insert(tokio::spawn(send(request(trial, service, &values)?))).await;
        door.pending = None;
        let answer = answer_in(replied.map_err(|error| error.to_string())??, service.answer.as_deref())?;
        trial.record_answer(answer.as_bytes());
        messages.push(json!({ "role": "assistant", "content": answer }));
    }
    Ok(())
}

pub fn with_variables(text: &str) -> String {
    fill_text(text, &Value::Null)
}

fn fill_text(text: &str, values: &Value) -> String {
    fill(text, |name| match name.strip_prefix("env.") {
        Some(variable) => env::var(variable).ok(),
        None => values.get(name).map(|value| as_text(value).into_owned()),
    })
}

/// A text that is one placeholder takes the value's own type, such as a list or a number.
fn fill_json(template: &Value, values: &Value) -> Value {
    match template {
        Value::String(text) => lone_placeholder(text)
            .and_then(|name| values.get(name).cloned())
            .unwrap_or_else(|| fill_text(text, values).into()),
        Value::Array(items) => items.iter().map(|item| fill_json(item, values)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), fill_json(field, values))).collect::<Map<_, _>>().into()
        }
        other => other.clone(),
    }
}

fn request(trial: &Trial, service: &Http, values: &Value) -> Result<RequestBuilder, String> {
    let url =
        Url::parse(&fill_text(&service.url, values)).map_err(|error| format!("app.http.url is no address: {error}"))?;
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    for (name, template) in &service.headers {
        let header =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(fill_text(template, values).trim()).ok());
        let (name, value) = header.ok_or(format!("app.http.headers.{name} holds a character that no header can"))?;
        headers.insert(name, value);
    }
    Ok(trial
        .rig
        .upstream
        .clients
        .for_url(&url)?
        .post(url)
        .headers(headers)
        .body(fill_json(&service.body, values).to_string()))
}

async fn send(request: RequestBuilder) -> Result<String, String> {
    let broken = |error| format!("the service did not answer: {}", root_cause(&error));
    let mut response = request.send().await.map_err(broken)?;
    let body = read_body(&mut response).await.map_err(broken)?.ok_or_else(past_limit)?;
    let (status, text) = (response.status(), String::from_utf8_lossy(&body).into_owned());
    // A secret split over a stream's events would match nothing.
    let kind =
        response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase()).unwrap_or_default();
    if kind.starts_with(b"text/event-stream") || kind.starts_with(b"application/x-ndjson") {
        return Err("the service streams its answer; ask it for a whole one in `app.http.body`".into());
    }
    if status.is_success() { Ok(text) } else { Err(format!("the service answered {status}: {text}")) }
}

fn answer_in(reply: String, pointer: Option<&str>) -> Result<String, String> {
    let Some(pointer) = pointer else { return Ok(reply) };
    let json: Value = serde_json::from_str(&reply).unwrap_or_default();
    match json.pointer(pointer) {
        None | Some(Value::Null) => {
            Err(format!("the service's reply has nothing at {pointer} (`app.http.answer`): {reply}"))
        }
        Some(answer) => Ok(as_text(answer).into_owned()),
    }
}
