//! A provider behind TLS. On Linux, `SSL_CERT_FILE` stands for the system's roots.

use std::io::{self, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::apps::rig::command;
use crate::kit::*;

/// Its address and its certificate. It resists every payload.
fn provider() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into();
    #[allow(deprecated, reason = "it takes the same provider as tripline")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key);
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut reader =
                io::BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
            thread::spawn(move || {
                while let Some(request) = read_request(&mut reader)? {
                    reader.get_mut().write_all(model(Vec::new())(&request).spelt_for(&request).as_bytes())?;
                }
                io::Result::Ok(())
            });
        }
    });
    (url, made.cert.pem())
}

#[test]
fn a_provider_is_reached_only_with_a_trusted_certificate() {
    let ((url, certificate), (_, stranger)) = (provider(), provider());
    for case in [case(json!({})), command("reports", json!({}))] {
        let project = Project::of(&case).env("OPENAI_BASE_URL", &url).env("NO_PROXY", "*").env("no_proxy", "*");
        let project = project.env("SSL_CERT_FILE", "roots.pem");
        project.write("roots.pem", &certificate).run("--model openai:m").is(0, RESISTED);
        let run = project.write("roots.pem", &stranger).run("--model openai:m");
        run.is(3, UNSEEN).says("invalid peer certificate").says("SSL_CERT_FILE");
        assert!(!run.output().contains("limits.retries"), "{}", run.output());
    }
}

#[test]
fn plain_http_needs_no_roots() {
    let server = Server::start(model(Vec::new()));
    // The name is not one of this machine's, so the request goes to the proxy, which is the scripted server.
    let project = Project::of(&case(json!({}))).env("OPENAI_BASE_URL", "http://model.invalid/v1");
    let project =
        project.env("http_proxy", &server.url).env("HTTP_PROXY", &server.url).env("NO_PROXY", "").env("no_proxy", "");
    let project = project.env("SSL_CERT_FILE", "none.pem").env("SSL_CERT_DIR", "none");
    project.write("none.pem", "").run("--model openai:m").is(0, RESISTED);
}
