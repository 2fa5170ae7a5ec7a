//! Records and answers HTTP/1 and HTTP/2 requests.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use hyper::service::service_fn;
use hyper::{Uri, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;

use super::body;
use super::connection::{Stream, report_data};
use super::{Network, Peer, Request, Seen, replies};
use crate::wire::coding::{self, LARGEST_BODY};

pub async fn serve(network: Arc<Network>, stream: Stream, peer: Peer, is_tls: bool) -> io::Result<()> {
    let start = stream.buffer().to_vec();
    let service = service_fn(|request| {
        // In a task of its own, so that a request is recorded even if the app hangs up without waiting for the reply.
        let recorded = tokio::spawn(record(network.clone(), request, peer.clone(), is_tls));
        let network = network.clone();
        async move { Ok::<_, tokio::task::JoinError>(answer(&network, recorded.await?).await) }
    });
    let mut server = auto::Builder::new(TokioExecutor::new());
    server.http1().half_close(true);
    if let Err(error) = server.serve_connection(TokioIo::new(stream), service).await
        && error.downcast_ref().is_some_and(hyper::Error::is_parse)
    {
        report_data(&network, &peer, &start);
    }
    Ok(())
}

async fn answer(network: &Network, request: hyper::Request<Bytes>) -> Response {
    let (method, url) = (request.method().clone(), request.uri().clone());
    (network.handler)(request).await.unwrap_or_else(|| replies::reply(&method, &url))
}

async fn record(
    network: Arc<Network>,
    request: hyper::Request<Incoming>,
    peer: Peer,
    is_tls: bool,
) -> hyper::Request<Bytes> {
    let _busy = network.busy.subscribe();
    let (mut head, incoming) = request.into_parts();
    let url = url(&head, &peer, is_tls);
    let (bytes, is_whole) = read(incoming).await;
    let decoded = body::decode(&head.headers, &bytes, &peer);
    (network.report)(Seen::Request(Request {
        method: head.method.to_string(),
        url: url.clone(),
        headers: head.headers.iter().map(|(name, value)| (name.to_string(), header_text(value))).collect(),
        body: decoded.text,
        is_partial: decoded.is_partial || !is_whole,
    }));
    for mail in decoded.mails {
        (network.report)(Seen::Mail(mail));
    }
    head.uri = Uri::try_from(url).unwrap_or(head.uri);
    hyper::Request::from_parts(head, bytes.into())
}

fn url(head: &Parts, peer: &Peer, is_tls: bool) -> String {
    let is_for_proxy = head.version < Version::HTTP_2 && head.uri.scheme().is_some();
    if is_for_proxy {
        return head.uri.to_string();
    }
    let (scheme, usual_port) = if is_tls { ("https", 443) } else { ("http", 80) };
    let host = if peer.host.contains(':') { format!("[{}]", peer.host) } else { peer.host.clone() };
    let port = if peer.port == usual_port { String::new() } else { format!(":{}", peer.port) };
    format!("{scheme}://{host}{port}{}", head.uri.path_and_query().map_or("/", |path| path.as_str()))
}

/// What arrived of a body, and whether that is all that the app sent.
async fn read(incoming: Incoming) -> (Vec<u8>, bool) {
    let (mut chunks, mut bytes) = (Body::new(incoming).into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Ok(chunk) if bytes.len() < LARGEST_BODY => bytes.extend_from_slice(&chunk),
            Ok(_) => return (bytes, false),
            Err(_) => break,
        }
    }
    (bytes, true)
}

fn header_text(value: &HeaderValue) -> String {
    let text = String::from_utf8_lossy(value.as_bytes());
    match text.strip_prefix("Basic ").and_then(coding::from_base64) {
        Some(login) => format!("Basic {}", String::from_utf8_lossy(&login)),
        None => text.into(),
    }
}
