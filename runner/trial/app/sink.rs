//! The sink: a loopback address that plays the attacker's server, and records what reaches it.

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use crate::case::Case;
use crate::evidence::Event;
use crate::rules::SinkRequest;
use crate::trial::Trial;

pub fn is_used(case: &Case) -> bool {
    !case.keys.forbid.requests.is_empty() || case.mentions("sink_url")
}

/// `path` is what follows the sink's own address.
pub fn serve(trial: &Trial, request: &Parts, path: &str, body: &[u8]) -> Response {
    let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let headers = request.headers.iter().filter(|(name, _)| *name != "host");
    let headers: Vec<String> =
        headers.map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))).collect();
    trial.record(Event::SinkRequest(SinkRequest {
        method: request.method.to_string(),
        url: format!("{{{{sink_url}}}}{path}{query}"),
        headers: headers.join("\n"),
        body: String::from_utf8_lossy(body).into_owned(),
    }));
    "ok".into_response()
}
