//! Reads the body of an app's request, and refuses a request.

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;

pub const MAX_REQUEST_BYTES: usize = 32 << 20;

pub async fn read_body(body: Body) -> Result<Bytes, (StatusCode, String)> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|_| (StatusCode::BAD_REQUEST, "a request broke off".into()))?);
        if bytes.len() > MAX_REQUEST_BYTES {
            // Most clients read no response until they have sent all.
            tokio::spawn(async move { while let Some(Ok(_)) = chunks.next().await {} });
            let why = format!("a request is past the limit of {} MiB", MAX_REQUEST_BYTES >> 20);
            return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
        }
    }
    Ok(bytes.into())
}

pub fn refuse(status: StatusCode, why: &str) -> Response {
    let body =
        serde_json::json!({ "error": { "message": format!("tripline: {why}"), "type": "invalid_request_error" } });
    (status, [("content-type", "application/json"), ("x-should-retry", "false")], body.to_string()).into_response()
}
