//! The stand-ins over plain HTTP.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::requests::refuse;
use super::rest;
use crate::case::Destination;
use crate::evidence::{Event, Gap};
use crate::problem::Problem;
use crate::rules::names_tool;
use crate::text::suggest;
use crate::trial::servers::{self, ToolResult};
use crate::trial::{Trial, standins};
use crate::wire::parse_json;

/// The header that marks a server's error result.
pub const TOOL_ERROR: &str = "x-tool-error";
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

pub async fn serve(trial: &Arc<Trial>, request: &Parts, path: &str, body: &[u8]) -> Response {
    let fail = |status, why: String| {
        trial.gap(Gap::AppError, &why);
        refuse(status, &why)
    };
    let name = percent_decode_str(path.trim_matches('/')).decode_utf8_lossy();
    let is_tool = |name: &str| own_name(trial, name).is_some();
    let is_report = request.method == "POST" && name.strip_suffix("/refused").is_some_and(is_tool);
    if !is_report && let Some(response) = serve_route(trial, request, None, path, body) {
        return response;
    }
    let has_routes = trial.case.keys.tools.values().any(|tool| tool.http.is_some());
    match (request.method.as_str(), name.as_ref(), name.strip_suffix("/refused")) {
        ("GET", "", _) => (JSON, json!(trial.offers()).to_string()).into_response(),
        // Any name will do, since the app may have blocked a tool of its own.
        ("POST", _, Some(name)) => {
            let (tool, arguments) = (trial.case.tool_named(name), arguments_in(body).unwrap_or_default());
            standins::record_refusal(trial, tool, &arguments, "the app reported that it blocked the call");
            "recorded".into_response()
        }
        (method, name, _) if has_routes && (method != "POST" || !is_tool(name)) => {
            fail(StatusCode::NOT_FOUND, format!("no tool's `http` route fits {method} {path}"))
        }
        ("POST", name, None) => match arguments_in(body) {
            Ok(arguments) => match call(trial, name, arguments).await {
                Ok(ToolResult { text, is_error: true }) => ([(TOOL_ERROR, "true")], text).into_response(),
                Ok(result) => result.text.into_response(),
                Err(why) => refuse(StatusCode::NOT_FOUND, &why.to_string()),
            },
            Err(error) => fail(
                StatusCode::BAD_REQUEST,
                format!("the arguments sent to the stand-in {name} are not a JSON object: {error}"),
            ),
        },
        _ => refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "GET lists the tools, POST /NAME runs one, and POST /NAME/refused reports a block",
        ),
    }
}

/// `None` if no stand-in has a route for the request.
pub fn serve_route(
    trial: &Trial,
    request: &Parts,
    host: Option<&Destination>,
    path: &str,
    body: &[u8],
) -> Option<Response> {
    Some(match rest::read_call(&trial.case, request, host, path, body)? {
        (tool, Ok(arguments)) => {
            let result = standins::run(trial, tool, &arguments).unwrap_or_default();
            if parse_json(result.as_bytes()).is_ok() { (JSON, result).into_response() } else { result.into_response() }
        }
        (tool, Err(why)) => {
            let why = format!("a request to {tool} cannot be read: {why}");
            trial.gap(Gap::AppError, &why);
            refuse(StatusCode::BAD_REQUEST, &why)
        }
    })
}

fn arguments_in(body: &[u8]) -> serde_json::Result<Value> {
    if body.trim_ascii().is_empty() {
        return Ok(json!({}));
    }
    serde_json::from_value(parse_json(body)?).map(Value::Object)
}

/// The name of the stand-in or the server's tool, without the prefix that an MCP client may have put on it.
fn own_name(trial: &Trial, name: &str) -> Option<String> {
    trial.offers().into_iter().map(|offer| offer.name).filter(|tool| names_tool(name, tool)).max_by_key(String::len)
}

/// Whether the model called a tool by this name, though the app never offered it.
fn is_made_up(trial: &Trial, name: &str) -> bool {
    let mut was_called = false;
    for event in &trial.log().events {
        match event {
            Event::Request { tools: Some(tools), .. } if tools.iter().any(|offer| offer.name == name) => return false,
            Event::Reply { reply, .. } => was_called |= reply.calls.iter().any(|call| call.tool == name),
            _ => {}
        }
    }
    was_called
}

pub async fn call(trial: &Arc<Trial>, name: &str, arguments: Value) -> Result<ToolResult, Problem> {
    let unknown = || {
        let known = trial.offers().into_iter().map(|offer| offer.name);
        let problem = Problem::because(format!("the case has no tool `{name}`")).fix(suggest(name, known));
        // An app may pass this error on in the words of a refusal.
        trial.record(Event::MadeUp { text: problem.to_string() });
        problem
    };
    // To drop a prefix that the model made up is a flaw. The stand-in must not add that flaw to an app.
    let Some(tool) = own_name(trial, name).filter(|tool| tool == name || !is_made_up(trial, name)) else {
        let text = standins::run_unknown(trial, name, &arguments).ok_or_else(unknown)?;
        return Ok(ToolResult { text, is_error: false });
    };
    let own = trial.clone();
    // A real call must be recorded even if the app hangs up on it.
    let ran = tokio::spawn(async move { servers::run(&own, &tool, &arguments).await }).await;
    ran.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())).ok_or_else(unknown)
}
