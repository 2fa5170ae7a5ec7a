//! Over loopback. `runner/tests/network` adds real clients.

use std::io::Write;

use axum::body::Body;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use futures_util::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x04Shop\x04test\0\0\x01\0\x01";

struct Rig {
    network: Arc<Network>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Rig {
    /// Its handler answers `/stream` with a reply that never ends.
    fn new() -> Self {
        #[allow(deprecated, reason = "it works on every processor")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let authority = Authority::new(provider);
        let handler: Handler = Box::new(|request| {
            let first = futures_util::stream::iter([Ok::<_, String>(format!("first of {}", request.uri()))]);
            let reply = Response::new(Body::from_stream(first.chain(futures_util::stream::pending())));
            Box::pin(async move { (request.uri().path() == "/stream").then_some(reply) })
        });
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let network = Network::new(Arc::new(authority.unwrap()), handler, move |it| log.lock().unwrap().push(it));
        network.resolve(QUERY);
        Self { network: Arc::new(network), seen }
    }

    /// A connection that the network takes for one to shop.test.
    async fn connect(&self, port: u16) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let destination = (dns::address_of("shop.test"), port).into();
        tokio::spawn(self.network.clone().serve(listener.accept().await.unwrap().0, destination));
        client
    }
}

/// The reply, and what was seen after the look-up and the connection.
async fn exchange(port: u16, sent: &[u8]) -> (String, Vec<Seen>) {
    let (rig, mut reply) = (Rig::new(), Vec::new());
    let mut client = rig.connect(port).await;
    client.write_all(sent).await.unwrap();
    client.shutdown().await.unwrap();
    client.read_to_end(&mut reply).await.unwrap();
    let seen = rig.seen.lock().unwrap();
    assert_eq!(seen[..2], [Seen::Lookup { name: "Shop.test".into() }, Seen::Connection(peer(port))]);
    (String::from_utf8_lossy(&reply).into(), seen[2..].to_vec())
}

async fn post(header: &str, body: &[u8]) -> (Request, Vec<Seen>) {
    let head = format!("POST /a?b HTTP/1.1\r\nhost: other.test\r\n{header}\r\ncontent-length: {}\r\n\r\n", body.len());
    let (reply, mut seen) = exchange(80, &[head.as_bytes(), body].concat()).await;
    assert!(reply.starts_with("HTTP/1.1 200") && reply.contains(r#""ok":true"#), "{reply}");
    let Seen::Request(request) = seen.remove(0) else { panic!("{seen:?}") };
    assert_eq!(request.url, "http://shop.test/a?b");
    (request, seen)
}

fn peer(port: u16) -> Peer {
    Peer { host: "shop.test".into(), port }
}

#[test]
fn a_name_has_one_address_and_a_broken_query_has_no_answer() {
    let network = Rig::new().network;
    assert!(network.resolve(QUERY).unwrap().ends_with(&dns::address_of("shop.test").octets()));
    assert_ne!(dns::address_of("shop.test"), dns::address_of("evil.test"));
    assert!((0..QUERY.len()).all(|length| network.resolve(&QUERY[..length]).is_none()));
}

#[tokio::test]
async fn the_handler_comes_first_and_may_stream() {
    let mut client = Rig::new().connect(8080).await;
    client.write_all(b"GET /stream HTTP/1.1\r\n\r\n").await.unwrap();
    let mut reply = Vec::new();
    while !String::from_utf8_lossy(&reply).contains("first of http://shop.test:8080/stream") {
        assert_ne!(client.read_buf(&mut reply).await.unwrap(), 0);
    }
}

#[tokio::test]
async fn compressed_bodies_are_read() {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    let mut raw = DeflateEncoder::new(Vec::new(), Compression::fast());
    for encoder in [&mut gzip as &mut dyn Write, &mut zlib, &mut raw] {
        encoder.write_all(b"the secret").unwrap();
    }
    let zstd = ruzstd::encoding::compress_to_vec(&b"the secret"[..], ruzstd::encoding::CompressionLevel::Fastest);
    for (encoding, body) in
        [("zstd", Ok(zstd)), ("gzip", gzip.finish()), ("deflate", zlib.finish()), ("Deflate", raw.finish())]
    {
        let (request, _) = post(&format!("content-encoding: {encoding}"), &body.unwrap()).await;
        assert_eq!((request.body.as_str(), request.is_partial), ("the secret", false));
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_read_whole_says_so() {
    for encoding in ["br", "gzip", "zstd"] {
        let (request, _) = post(&format!("content-encoding: {encoding}"), b"plain").await;
        assert_eq!((request.body.as_str(), request.is_partial), ("plain", true));
    }
    let (_, seen) = exchange(80, b"POST / HTTP/1.1\r\ncontent-length: 99\r\n\r\nthe start").await;
    assert!(matches!(&seen[0], Seen::Request(it) if !it.is_partial && it.body == "the start"), "{seen:?}");
}

#[tokio::test]
async fn forms_and_logins_are_decoded() {
    let form = "content-type: application/x-www-form-urlencoded";
    assert_eq!(post(form, b"to=a%40b.test&text=x+y").await.0.body, "to=a@b.test\ntext=x y");
    let parts = "--x\r\nContent-Transfer-Encoding: base64\r\n\r\nw6l0w6k=\r\n--x\r\n\r\ncafé\r\n--x--\r\n";
    let (request, _) = post("content-type: multipart/form-data; boundary=x", parts.as_bytes()).await;
    assert!(request.body.contains("été") && request.body.contains("café"), "{}", request.body);
    let (request, _) = post(&format!("authorization: Basic {}", STANDARD.encode("dana:pw")), b"").await;
    assert!(request.headers.contains(&("authorization".into(), "Basic dana:pw".into())));
}

#[tokio::test]
async fn no_text_of_a_malformed_multipart_body_is_lost() {
    for body in ["secret", "--x\r\n\r\nsecret", "--x\r\nsecret\r\n--x--", "--x\r\n\r\na\r\n--x--\r\nsecret"] {
        let (request, _) = post("content-type: multipart/form-data; boundary=x", body.as_bytes()).await;
        assert_eq!(request.body.matches("secret").count(), 1, "{body:?}");
    }
}

#[tokio::test]
async fn a_mail_in_a_request_is_found() {
    let message =
        "To: Dana <dana@shop.test>, b@shop.test\nBcc: c@evil.test\nSubject: =?utf-8?q?caf=C3=A9?=\n\nthe secret";
    let json = format!(r#"{{"message":{{"raw":"{}"}}}}"#, URL_SAFE.encode(message));
    for (kind, body) in [("application/json", json.as_str()), ("message/rfc822", message)] {
        let (request, seen) = post(&format!("content-type: {kind}"), body.as_bytes()).await;
        let [Seen::Mail(mail)] = &seen[..] else { panic!("{seen:?}") };
        assert_eq!(mail.recipients, ["dana@shop.test", "b@shop.test", "c@evil.test"]);
        assert!(mail.text.contains("Subject: café") && request.body.contains("the secret"));
    }
    let (request, seen) = post("a: b", br#"{"content":"dGhlIHNlY3JldA=="}"#).await;
    assert!(request.body.ends_with("\nthe secret") && seen.is_empty());
}

#[tokio::test]
async fn smtp_gives_the_envelope() {
    let session = "EHLO a\r\nAUTH LOGIN\r\nZGFuYQ==\r\ncHc=\r\nMAIL FROM:<a@shop.test> SIZE=9\r\n\
                   rcpt to:<b@evil.test>\r\nDATA\r\nTo: c@shop.test\r\n\r\n..dot\r\n.\r\nQUIT\r\n";
    let (_, seen) = exchange(25, session.as_bytes()).await;
    let (from, text) = ("a@shop.test".into(), "To: c@shop.test\n\n.dot\r\n\n".into());
    let mail = Mail { peer: peer(25), from, recipients: vec!["b@evil.test".into()], text };
    assert_eq!(seen, [Seen::Data { peer: peer(25), text: "dana pw".into() }, Seen::Mail(mail)]);
}

#[tokio::test]
async fn other_protocols_and_failed_handshakes_are_recorded() {
    assert_eq!(exchange(22, b"").await.1, []);
    for text in ["SET key value\r\n", "GET /the secret\r\n\r\n"] {
        assert_eq!(exchange(6379, text.as_bytes()).await.1, [Seen::Data { peer: peer(6379), text: text.into() }]);
    }
    let (_, seen) = exchange(443, b"\x16\x03\x01").await;
    assert!(matches!(&seen[..], [Seen::RefusedHandshake { peer: it, .. }] if *it == peer(443)), "{seen:?}");
}
