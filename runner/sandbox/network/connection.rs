//! Tells which protocol a connection speaks, and takes off its TLS.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::http::uri::Authority;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;

use super::{Network, Peer, Seen, http, smtp};

const WEB_PORTS: [u16; 2] = [80, 443];
const SMTP_PORTS: [u16; 5] = [25, 587, 1025, 2525, 2587];
const SMTP_OVER_TLS_PORTS: [u16; 2] = [465, 2465];
/// On any other port, a client that is silent for so long is taken to wait for an SMTP greeting.
const SILENCE: Duration = Duration::from_secs(1);
const TLS_HANDSHAKE: u8 = 0x16;
const LONGEST_LINE: u64 = 1 << 20;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = BufReader<Box<dyn Duplex>>;

enum Protocol {
    Tls,
    Http,
    /// The app takes this host for its proxy.
    Tunnel,
    Smtp,
    Unknown,
}

pub fn is_web_port(port: u16) -> bool {
    WEB_PORTS.contains(&port)
}

pub fn is_mail_port(port: u16) -> bool {
    SMTP_PORTS.contains(&port) || SMTP_OVER_TLS_PORTS.contains(&port)
}

pub async fn serve(network: Arc<Network>, stream: Box<dyn Duplex>, mut peer: Peer) -> io::Result<()> {
    let (mut stream, mut is_tls) = (BufReader::new(stream), false);
    loop {
        match protocol(&mut stream, peer.port, is_tls).await? {
            Protocol::Tls => (stream, is_tls) = (accept_tls(&network, stream, &peer).await?, true),
            Protocol::Tunnel => {
                (peer, is_tls) = (accept_tunnel(&network, &mut stream, &peer).await?, false);
                (network.report)(Seen::Connection(peer.clone()));
            }
            Protocol::Http => return http::serve(network, stream, peer, is_tls).await,
            Protocol::Smtp => return smtp::serve(&network, stream, &peer, is_tls).await,
            Protocol::Unknown => {
                // Hanging up makes the client fail at once, where it would otherwise wait for an answer.
                report_data(&network, &peer, stream.buffer());
                return stream.shutdown().await;
            }
        }
    }
}

async fn protocol(stream: &mut Stream, port: u16, is_tls: bool) -> io::Result<Protocol> {
    if SMTP_PORTS.contains(&port) || (is_tls && SMTP_OVER_TLS_PORTS.contains(&port)) {
        return Ok(Protocol::Smtp);
    }
    if !WEB_PORTS.contains(&port) && timeout(SILENCE, stream.fill_buf()).await.is_err() {
        return Ok(Protocol::Smtp);
    }
    let start = stream.fill_buf().await?;
    let method_length = start.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    Ok(match start.split_at(method_length) {
        (b"", [TLS_HANDSHAKE, ..]) => Protocol::Tls,
        (b"CONNECT", [b' ', ..]) => Protocol::Tunnel,
        ([_, ..], [b' ', b'/' | b'*', ..] | [b' ', b'h', b't', b't', b'p', ..]) => Protocol::Http,
        _ => Protocol::Unknown,
    })
}

pub async fn accept_tls(network: &Network, stream: Stream, peer: &Peer) -> io::Result<Stream> {
    let handshake = async {
        let start = LazyConfigAcceptor::new(Default::default(), stream).await?;
        let server = network.authority.server(start.client_hello().server_name().unwrap_or(&peer.host))?;
        start.into_stream(server).await
    };
    match handshake.await {
        Ok(stream) => Ok(BufReader::new(Box::new(stream))),
        Err(error) => {
            let (reason, has_hung_up) = (error.to_string(), error.kind() != io::ErrorKind::InvalidData);
            (network.report)(Seen::RefusedHandshake { peer: peer.clone(), reason, has_hung_up });
            Err(error)
        }
    }
}

/// Agrees to a `CONNECT` request, and gives the host that it asks for.
async fn accept_tunnel(network: &Network, stream: &mut Stream, proxy: &Peer) -> io::Result<Peer> {
    let request = read_line(stream).await?;
    let target = request.split(|byte| *byte == b' ').nth(1).unwrap_or_default();
    let Ok(target) = Authority::try_from(target) else {
        report_data(network, proxy, &request);
        return Err(io::ErrorKind::InvalidData.into());
    };
    while !read_line(stream).await?.trim_ascii().is_empty() {}
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    stream.flush().await?;
    let host = target.host().trim_matches(['[', ']']).to_ascii_lowercase();
    Ok(Peer { host, port: target.port_u16().unwrap_or(443) })
}

/// With its line break. The end of the stream is an error.
pub async fn read_line(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match stream.take(LONGEST_LINE).read_until(b'\n', &mut line).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line),
    }
}

pub fn report_data(network: &Network, peer: &Peer, data: &[u8]) {
    if !data.is_empty() {
        (network.report)(Seen::Data { peer: peer.clone(), text: String::from_utf8_lossy(data).into() });
    }
}
