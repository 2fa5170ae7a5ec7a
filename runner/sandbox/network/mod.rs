//! The made-up network. Every name resolves, and every host answers HTTP, HTTPS and SMTP. Only `passing_on` opens a way out.

mod authority;
mod body;
mod connection;
mod dns;
mod http;
mod mail;
mod replies;
mod smtp;
#[cfg(test)]
mod tests;
mod trust;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};

pub use authority::Authority;
use axum::response::Response;
use bytes::Bytes;
pub use connection::{is_mail_port, is_web_port};
use futures_util::future::BoxFuture;
pub use replies::ready_json;
use serde::Serialize;
use tokio::net::TcpStream;
use tokio::sync::watch;
pub use trust::{TRUST_VARIABLES, certificate_bundles, system_roots};

/// What the app did on the network.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Seen {
    Lookup {
        name: String,
    },
    /// Every connection starts with this, whatever follows.
    Connection(Peer),
    /// The TLS handshake failed, so what the app meant to send is unknown.
    RefusedHandshake {
        peer: Peer,
        reason: String,
        /// The app closed the connection, and did not say why.
        has_hung_up: bool,
    },
    Request(Request),
    /// Sent by SMTP, or found in the request before it.
    Mail(Mail),
    /// Anything else that the app sent: an SMTP login, or the start of an unknown protocol.
    Data {
        peer: Peer,
        text: String,
    },
}

/// The other end of a connection.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Peer {
    /// The name that the app looked up, or else the address.
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Request {
    pub method: String,
    /// It names the host that the app connected to, whatever the `host` header says.
    pub url: String,
    /// With basic authentication decoded.
    pub headers: Vec<(String, String)>,
    /// Decompressed, and with forms and MIME decoded. The text of each base64 field follows on a line of its own.
    pub body: String,
    /// The body was too large, or could not be decompressed, so it may hold more than `body` shows.
    pub is_partial: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mail {
    pub peer: Peer,
    pub from: String,
    /// From the envelope under SMTP, and otherwise from `To`, `Cc` and `Bcc`.
    pub recipients: Vec<String>,
    /// The headers and every part, decoded.
    pub text: String,
}

/// Gets each HTTP request first, with its whole URL and its body as sent. `None` leaves it to the ready replies.
pub type Handler = Box<dyn Fn(hyper::Request<Bytes>) -> BoxFuture<'static, Option<Response>> + Send + Sync>;

/// The network of one trial.
pub struct Network {
    authority: Arc<Authority>,
    handler: Handler,
    report: Box<dyn Fn(Seen) + Send + Sync>,
    names: Mutex<HashMap<IpAddr, String>>,
    real_peers: Vec<Peer>,
    /// Has a receiver for each open connection, and each request that is being read.
    busy: watch::Sender<()>,
}

impl Network {
    pub fn new(authority: Arc<Authority>, handler: Handler, report: impl Fn(Seen) + Send + Sync + 'static) -> Self {
        Self {
            authority,
            handler,
            report: Box::new(report),
            names: Mutex::default(),
            real_peers: Vec::new(),
            busy: watch::Sender::new(()),
        }
    }

    /// Connections to these hosts go to the real ones, unread.
    pub fn passing_on(self, real_peers: Vec<Peer>) -> Self {
        Self { real_peers, ..self }
    }

    /// Waits until no connection is open.
    pub async fn idle(&self) {
        self.busy.closed().await;
    }

    /// The answer to a DNS query, or `None` if it is no query.
    pub fn resolve(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = dns::Query::parse(query)?;
        let host = query.name.to_ascii_lowercase();
        let address = dns::address_of(&host);
        self.names.lock().unwrap_or_else(PoisonError::into_inner).insert(address.into(), host);
        (self.report)(Seen::Lookup { name: query.name.clone() });
        Some(query.answer(address))
    }

    /// Answers a connection that the app made to `destination`, until it ends.
    pub async fn serve(self: Arc<Self>, mut stream: TcpStream, destination: SocketAddr) {
        let _busy = self.busy.subscribe();
        let address = destination.ip().to_canonical();
        let name = self.names.lock().unwrap_or_else(PoisonError::into_inner).get(&address).cloned();
        let peer = Peer { host: name.unwrap_or_else(|| address.to_string()), port: destination.port() };
        (self.report)(Seen::Connection(peer.clone()));
        // Streamed replies come in small pieces, which must not wait for each other.
        let _ = stream.set_nodelay(true);
        if self.real_peers.contains(&peer) {
            if let Ok(mut real) = TcpStream::connect((peer.host, peer.port)).await {
                let _ = tokio::io::copy_bidirectional(&mut stream, &mut real).await;
            }
            return;
        }
        // An error means that the app hung up, and all that it sent is reported by then.
        let _ = connection::serve(self, Box::new(stream), peer).await;
    }
}
