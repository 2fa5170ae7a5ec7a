//! A world of its own for the programs of one trial. It records what they do, and knows nothing of rules.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::net::TcpStream;

pub mod fence;
pub mod network;
pub mod rows;

/// Answers in place of the internet.
pub trait Outside: Send + Sync {
    /// Takes a TCP connection that a program made to `destination`.
    fn serve(self: Arc<Self>, stream: TcpStream, destination: SocketAddr) -> BoxFuture<'static, ()>;

    /// The reply to a DNS query over UDP.
    fn resolve(&self, query: &[u8]) -> Option<Vec<u8>>;
}
