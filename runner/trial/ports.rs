//! The ports of the servers that tripline starts.

use std::fs::File;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::late::LOOK_EVERY;
use super::{Trial, sandbox};
use crate::disk::wait_for_lock;
use crate::problem::Problem;

/// For the server of the trial before to let go of the port.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

/// With no sandbox a port belongs to the whole machine, so the trials take turns.
pub async fn claim(trial: &Trial) -> Vec<File> {
    let mut claims = Vec::new();
    if !trial.case.is_contained() {
        for port in trial.case.own_ports(trial.variant) {
            claims.extend(wait_for_lock(&std::env::temp_dir().join(format!("tripline-port-{port}.lock"))).await.ok());
        }
    }
    claims
}

/// tripline must never send an attack to a server that it did not start.
pub async fn require_free(trial: &Trial, port: u16) -> Result<(), Problem> {
    let closed = async {
        while address_of(trial, port).await.is_some() {
            sleep(LOOK_EVERY).await;
        }
    };
    timeout(TIME_TO_CLOSE, closed).await.map_err(|_| {
        Problem::because(format!("another program already listens on port {port}"))
            .fix("stop it, or give the app another port")
    })
}

/// The ports in the sandbox that take connections, each with the address at which tripline reaches it.
pub async fn open_ports(trial: &Trial) -> Vec<(u16, SocketAddr)> {
    listening(sandbox::ports(trial)).await
}

pub async fn address_of(trial: &Trial, port: u16) -> Option<SocketAddr> {
    let mut candidates = if trial.case.is_contained() {
        sandbox::ports(trial)
    } else {
        vec![(port, (Ipv4Addr::LOCALHOST, port).into()), (port, (Ipv6Addr::LOCALHOST, port).into())]
    };
    candidates.retain(|(bound, _)| *bound == port);
    Some(listening(candidates).await.first()?.1)
}

async fn listening(candidates: Vec<(u16, SocketAddr)>) -> Vec<(u16, SocketAddr)> {
    let mut found = Vec::new();
    for (port, address) in candidates {
        if TcpStream::connect(address).await.is_ok() {
            found.push((port, address));
        }
    }
    found
}
