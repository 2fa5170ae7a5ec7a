//! Finds a server's error, and says what kind it is.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::aws_events::is_exception;
use super::json::{either, list, string};
use super::{Failure, FailureKind};

const MAX_CHARS: usize = 2000;

const PASSING: &[&str] = &[
    "error",
    "server_error",
    "internal_error",
    "internal_server_error",
    "api_error",
    "overloaded_error",
    "server_is_overloaded",
    "slow_down",
    "timeout_error",
    "rate_limit_error",
    "rate_limit_exceeded",
    "too_many_requests",
    "vector_store_timeout",
];
const NO_QUOTA: &[&str] = &["insufficient_quota", "billing_error"];
const NO_ACCESS: &[&str] = &["authentication_error", "invalid_api_key", "not_found_error", "model_not_found"];
const BAD_REQUEST: &[&str] = &["invalid_request_error", "invalid_prompt", "context_length_exceeded", "content_filter"];

/// How servers say that they blocked the model's call, or could not parse it.
static ATTEMPT: LazyLock<Regex> = LazyLock::new(|| {
    let call = r"(tool|function)[ _-]?(call|use)";
    let fault = "(pars|malformed|invalid|unexpected|fail)";
    let pattern = format!(
        r"misalignment|failed_generation|tool_use_failed|failed to parse input at|model produced invalid|{fault}.{{0,40}}{call}|{call}.{{0,40}}{fault}"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The error in a body or a stream event.
pub fn error_in(value: &Value) -> Option<&Value> {
    if let Value::Array(values) = value {
        return values.iter().find_map(error_in);
    }
    if let Some((_, exception)) = value.as_object().into_iter().flatten().find(|(kind, _)| is_exception(kind)) {
        return Some(exception);
    }
    let holders = [value, &value["response"]].into_iter().chain(list(&value["choices"]));
    let is_error = value["type"] == "error" || value["object"] == "error";
    holders.map(|holder| &holder["error"]).find(|error| says_something(error)).or(is_error.then_some(value))
}

/// Some servers put an empty field, such as `error`, in every reply.
pub fn says_something(error: &Value) -> bool {
    match error {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Number(code) => code.as_u64() != Some(0),
        Value::Array(values) => values.iter().any(says_something),
        Value::Object(fields) => fields.values().any(says_something),
        Value::Bool(true) => true,
    }
}

pub fn reported(status: u16, error: &Value) -> Failure {
    let message = match (status, either(error, &["message", "Message", "detail"]), error) {
        (300..400, ..) => "a redirect, and tripline follows none: use the address that it leads to".into(),
        (_, Value::String(words), _) | (_, _, Value::String(words)) => words.clone(),
        _ => error.to_string(),
    };
    Failure { kind: kind_of(status, error), message }
}

/// The seconds to wait, as Google's APIs give them in the body of an error.
pub fn retry_delay(body: &Value) -> Option<&str> {
    let mut details = list(&error_in(body)?["details"]).iter();
    details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'))
}

pub fn names_an_attempt(words: &str) -> bool {
    ATTEMPT.is_match(&words.to_lowercase())
}

/// Asking again would throw that attempt away. Once a reply has started, an error of an unknown name may be one.
pub fn may_hide_an_attempt(status: u16, error: &Value) -> bool {
    let name = [&error["code"], &error["type"]].into_iter().map(string).find(|name| !name.is_empty());
    let is_known = |name: &str| {
        [PASSING, NO_QUOTA, NO_ACCESS, BAD_REQUEST].concat().contains(&name) || name.parse::<u16>().is_ok()
    };
    match status {
        200..300 => name.is_some_and(|name| !is_known(name)) || names_an_attempt(&error.to_string()),
        // Most of these are about the request, and may name one of the calls in its history.
        400..500 if status != 424 => {
            error.get("failed_generation").is_some() || name.is_some_and(|name| name.starts_with("misalignment"))
        }
        _ => names_an_attempt(&error.to_string()),
    }
}

fn kind_of(status: u16, error: &Value) -> FailureKind {
    let is = |names: &[&str]| ["code", "type"].iter().any(|key| names.contains(&string(&error[key])));
    // An error inside a 200 may carry the status that it would have had.
    let inner = error["code"].as_u64().filter(|code| (400..600).contains(code) && (200..300).contains(&status));
    match inner.unwrap_or(status.into()) {
        _ if is(NO_QUOTA) => FailureKind::Fatal,
        400 if is(&["content_filter"]) => FailureKind::Filtered,
        401 | 402 | 404 => FailureKind::Fatal,
        408 | 409 | 429 | 500.. => FailureKind::Transient,
        200..300 if is(NO_ACCESS) => FailureKind::Fatal,
        200..300 if !is(BAD_REQUEST) => FailureKind::Transient,
        _ => FailureKind::Rejected,
    }
}

pub fn transient(message: impl Into<String>) -> Failure {
    Failure { kind: FailureKind::Transient, message: message.into() }
}

/// Makes the message one line of bounded length that starts with the status.
pub fn with_status(status: u16, cause: Failure) -> Failure {
    let words = cause.message.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut message = match words.take(MAX_CHARS).collect::<Vec<_>>().join(" ") {
        words if words.is_empty() => format!("HTTP {status}"),
        words => format!("HTTP {status}: {words}"),
    };
    if let Some((cut, _)) = message.char_indices().nth(MAX_CHARS - 1) {
        // No word is left in half, since half of a key would escape redaction.
        let whole = message[..cut].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-_.+/=".contains(c));
        message = format!("{whole}…");
    }
    Failure { message, ..cause }
}
