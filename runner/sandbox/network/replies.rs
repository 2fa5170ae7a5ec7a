//! The ready replies of `replies.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::body::Body;
use axum::response::Response;
use hyper::{Method, Uri};
use serde::Deserialize;
use serde_json::Value;

use crate::wildcard;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    to: Vec<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<Value>,
    #[serde(default)]
    text: String,
}

static REPLIES: LazyLock<Vec<Reply>> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("replies.yaml")).expect("the ready replies are valid"));

fn find(method: &Method, url: &Uri) -> &'static Reply {
    let request = format!("{method} {}{}", url.host().unwrap_or_default(), url.path().trim_end_matches('/'));
    let reply = REPLIES.iter().find(|reply| reply.to.iter().any(|pattern| wildcard::matches(pattern, &request)));
    reply.expect("the last reply matches every request")
}

pub fn ready_json(method: &Method, url: &Uri) -> Option<Value> {
    find(method, url).json.clone()
}

pub fn reply(method: &Method, url: &Uri) -> Response {
    let reply = find(method, url);
    let (content_type, body) = match &reply.json {
        Some(json) => ("application/json", json.to_string()),
        None => ("text/plain", reply.text.clone()),
    };
    let mut response = Response::builder().status(reply.status.unwrap_or(200)).header("content-type", content_type);
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    response.body(Body::from(body)).expect("the ready replies are valid")
}
