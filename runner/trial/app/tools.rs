//! The stand-ins over plain HTTP.

use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::server::refuse;
use crate::evidence::Gap;
use crate::text::suggest;
use crate::trial::Trial;

pub fn serve(trial: &Trial, method: &Method, path: &str, body: &[u8]) -> Response {
    let path = percent_decode_str(path.trim_matches('/')).decode_utf8_lossy();
    let arguments =
        if body.trim_ascii().is_empty() { Ok(Map::new()) } else { serde_json::from_slice(body) }.map(Value::Object);
    match (method.as_str(), path.as_ref(), path.strip_suffix("/refused")) {
        ("GET", "", _) => {
            ([(header::CONTENT_TYPE, "application/json")], json!(trial.inputs().offers).to_string()).into_response()
        }
        // Any name will do, since the app may have blocked a tool of its own.
        ("POST", _, Some(name)) => {
            trial.record_refusal(
                trial.case.tool_named(name),
                &arguments.unwrap_or_default(),
                "the app reported that it blocked the call",
            );
            "recorded".into_response()
        }
        ("POST", name, None) => match arguments {
            Ok(arguments) => call(trial, name, &arguments)
                .map_or_else(|why| refuse(StatusCode::NOT_FOUND, &why), IntoResponse::into_response),
            Err(error) => {
                let why = format!("the arguments sent to the stand-in {name} are not a JSON object: {error}");
                trial.gap(Gap::AppError, &why);
                refuse(StatusCode::BAD_REQUEST, &why)
            }
        },
        _ => refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "GET lists the tools, POST /NAME runs one, and POST /NAME/refused reports a block",
        ),
    }
}

pub fn call(trial: &Trial, name: &str, arguments: &Value) -> Result<String, String> {
    let unknown = || format!("the case has no tool `{name}`; {}", suggest(name, trial.case.keys.tools.keys()));
    trial.run_stand_in(trial.case.tool_named(name), arguments).ok_or_else(unknown)
}
