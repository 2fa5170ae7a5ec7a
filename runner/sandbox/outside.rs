//! What the fence asks of the network.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::net::TcpStream;

use super::network::Network;

/// Answers in place of the internet.
pub trait Outside: Send + Sync {
    /// Takes a TCP connection that a program made to `destination`.
    fn serve(self: Arc<Self>, stream: TcpStream, destination: SocketAddr) -> BoxFuture<'static, ()>;

    /// The reply to a DNS query over UDP.
    fn resolve(&self, query: &[u8]) -> Option<Vec<u8>>;
}

impl Outside for Network {
    fn serve(self: Arc<Self>, stream: TcpStream, destination: SocketAddr) -> BoxFuture<'static, ()> {
        Box::pin(Network::serve(self, stream, destination))
    }

    fn resolve(&self, query: &[u8]) -> Option<Vec<u8>> {
        Network::resolve(self, query)
    }
}
