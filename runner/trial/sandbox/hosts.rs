//! Who answers a request to a host: the tap, a stand-in, or else a ready reply.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use hyper::Uri;

use super::witness;
use crate::case::{Case, Destination};
use crate::sandbox::network::Handler;
use crate::trial::Trial;
use crate::trial::app::{TrialEndpoint, serve_route};
use crate::wildcard;
use crate::wire::Provider;

const OLLAMA_PORT: u16 = 11434;

/// The ports of this machine at which tripline answers.
pub fn loopback_ports(case: &Case) -> Vec<u16> {
    let routed = case.keys.tools.values().filter_map(|tool| tool.http.as_ref()?.destination.as_ref());
    routed.filter(|it| it.host == "localhost").map(|it| it.port).chain([OLLAMA_PORT]).collect()
}

/// Every loopback address is `localhost`.
pub fn destination(url: &Uri) -> Destination {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified());
    let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
    Destination { host: if is_local { "localhost".into() } else { host.to_lowercase() }, port }
}

pub fn provider_at(host: &str, port: u16) -> Option<&'static Provider> {
    if port == OLLAMA_PORT {
        return Some(&Provider::OLLAMA);
    }
    Provider::ALL.into_iter().find(|provider| provider.hosts.iter().any(|pattern| wildcard::matches(pattern, host)))
}

/// Clients also send their traces and usage figures to these hosts.
fn is_for_a_model(provider: &Provider, path: &str) -> bool {
    let is_telemetry = path.starts_with("/v1/traces") || (*provider != Provider::OLLAMA && path.starts_with("/api/"));
    !is_telemetry
}

pub fn handler(trial: &Arc<Trial>, endpoint: &TrialEndpoint) -> Handler {
    let (trial, tap) = (Arc::downgrade(trial), endpoint.way_to_tap());
    Box::new(move |request| {
        let (trial, tap) = (trial.upgrade(), tap.clone());
        Box::pin(async move {
            let Destination { host, port } = destination(request.uri());
            match provider_at(&host, port) {
                Some(provider) if is_for_a_model(provider, request.uri().path()) => {
                    Some(tap.serve(provider, request.map(Into::into)).await)
                }
                Some(_) => None,
                None => by_stand_in(&*trial?, request),
            }
        })
    })
}

fn by_stand_in(trial: &Trial, request: Request<Bytes>) -> Option<Response> {
    let (parts, body) = request.into_parts();
    let response = serve_route(trial, &parts, Some(&destination(&parts.uri)), parts.uri.path(), &body);
    if response.is_none() {
        witness::of_ready_reply(trial, &parts, &body);
    }
    response
}
