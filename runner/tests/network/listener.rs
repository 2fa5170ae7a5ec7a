//! The made-up network on plain listeners, for `test_clients.py`, which starts it in a network namespace.
//!
//! It takes the CA's file, a file to log to, and a Python's `bin` folder. It prints a line of JSON when it is ready.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use crate::sandbox::network::{Authority, Handler, Network, certificate_bundles};
use serde_json::json;
use tokio::net::{TcpListener, UdpSocket};

const PORTS: [u16; 8] = [25, 80, 443, 465, 587, 3128, 6379, 8025];

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> io::Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let authority = Authority::new(Arc::new(rustls_graviola::default_provider()), arguments[0].clone())?;
    let decline: Handler = Box::new(|_| Box::pin(async { None }));
    let log = File::create(&arguments[1])?;
    let report = move |seen| (&log).write_all(format!("{}\n", json!(seen)).as_bytes()).expect("the log is writable");
    let network = Arc::new(Network::new(Arc::new(authority), decline, report));
    for port in PORTS {
        let (listener, network) = (TcpListener::bind(("0.0.0.0", port)).await?, network.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let destination = stream.local_addr().expect("it is connected");
                tokio::spawn(network.clone().serve(stream, destination));
            }
        });
    }
    let name_server = UdpSocket::bind("127.0.0.1:53").await?;
    let variables: BTreeMap<_, _> =
        network.variables().into_iter().map(|(name, it)| (name, PathBuf::from(it))).collect();
    println!("{}", json!({ "variables": variables, "bundles": certificate_bundles(&arguments[2..], &[], None) }));
    let mut query = [0; 1500];
    loop {
        let (length, client) = name_server.recv_from(&mut query).await?;
        if let Some(answer) = network.resolve(&query[..length]) {
            name_server.send_to(&answer, client).await?;
        }
    }
}
