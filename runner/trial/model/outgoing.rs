//! A request to a real model, and the whole response to it.

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use crate::wire::{Api, Failure, FailureKind, Format, Provider, Reply};

#[derive(Clone)]
pub struct Outgoing {
    pub provider: Provider,
    pub method: Method,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Null if the body is not JSON.
    pub json: Value,
    /// `None` if it is not chat.
    pub format: Option<Format>,
    pub stream: bool,
}

#[derive(Clone)]
pub struct Received {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub reply: Reply,
}

impl Outgoing {
    pub fn chat(api: Api, mut json: Value) -> Self {
        let (provider, format) = (*api.provider, api.format);
        let path = provider.path(format, json["model"].as_str().unwrap_or_default()).unwrap_or_default();
        if let (Format::Gemini | Format::Converse, Some(fields)) = (format, json.as_object_mut()) {
            fields.remove("model");
        }
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if format == Format::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let body = json.to_string().into();
        Self { provider, method: Method::POST, path, headers, body, json, format: Some(format), stream: false }
    }

    pub fn read(&self, status: StatusCode, headers: HeaderMap, body: Bytes) -> Received {
        // Errors look alike on every endpoint, so any format can read those of a request that is not chat.
        let reply = self.format.or((!status.is_success()).then_some(Format::Completions)).map(|format| {
            let mut decoder = format.decoder(&self.json, status.as_u16());
            decoder.push(&body);
            decoder.finish()
        });
        Received { status, headers, body, reply: reply.unwrap_or_default() }
    }

    /// A failure that the server never put into words.
    pub(super) fn failed(&self, kind: FailureKind, message: String) -> Received {
        Received {
            status: if kind == FailureKind::Transient { StatusCode::BAD_GATEWAY } else { StatusCode::BAD_REQUEST },
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]),
            body: self.format.unwrap_or(Format::Completions).write_error(&message).to_string().into(),
            reply: Reply { failure: Some(Failure { kind, message }), ..Reply::default() },
        }
    }
}
