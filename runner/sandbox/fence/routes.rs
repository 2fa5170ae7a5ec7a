//! The real address behind each address that programs use.
//!
//! A server inside listens on a free port of its own, whatever port it asks for, so trials never collide. An address
//! outside leads to a socket that tripline opens for it.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use tokio::net::{TcpListener, UdpSocket};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::super::Outside;
use super::address::Address;
use super::{Event, Report, Settings};

/// Where all these sockets really are. tripline holds a server's port on 127.0.0.1, so that no one else is given it.
const HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const DNS_PORT: u16 = 53;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Protocol {
    Tcp,
    Udp,
}

pub struct Routes {
    /// For each real Unix address that was bound, the one that the program gave.
    pub unix_names: HashMap<Address, Address>,
    reachable: Vec<SocketAddr>,
    answered_ports: Vec<u16>,
    servers: Vec<Server>,
    relays: HashMap<(Protocol, SocketAddr), SocketAddr>,
    tasks: JoinSet<io::Result<()>>,
    runtime: Handle,
    outside: Arc<dyn Outside>,
    report: Report,
}

struct Server {
    seen: SocketAddr,
    real: SocketAddr,
    _reservation: [OwnedFd; 2],
}

impl Routes {
    pub fn new(settings: &Settings, outside: Arc<dyn Outside>, report: Report) -> Self {
        let (unix_names, servers, relays, tasks) = Default::default();
        let (reachable, answered_ports) = (settings.reachable.clone(), settings.answered_ports.clone());
        Self {
            unix_names,
            reachable,
            answered_ports,
            servers,
            relays,
            tasks,
            runtime: Handle::current(),
            outside,
            report,
        }
    }

    pub fn bind(&mut self, mut seen: SocketAddr) -> io::Result<SocketAddr> {
        if let Some(server) = self.servers.iter().find(|server| server.seen == seen) {
            return Ok(server.real);
        }
        let (port, _reservation) = reserve_port()?;
        if seen.port() == 0 {
            seen.set_port(port);
        }
        let real = (HOST, port).into();
        self.servers.push(Server { seen, real, _reservation });
        Ok(real)
    }

    /// The latest server on this port, of the same family if there is one.
    pub fn server(&self, port: u16, ipv6: bool) -> Option<SocketAddr> {
        let servers = self.servers.iter().filter(|server| server.seen.port() == port);
        servers.max_by_key(|server| server.seen.is_ipv6() == ipv6).map(|server| server.real)
    }

    /// `None` for a loopback port that is out of reach.
    pub fn destination(&mut self, protocol: Protocol, seen: SocketAddr) -> io::Result<Option<SocketAddr>> {
        let ip = seen.ip().to_canonical();
        let plain = SocketAddr::new(ip, seen.port());
        let is_local = ip.is_loopback() || ip.is_unspecified();
        if is_local && let Some(real) = self.server(seen.port(), ip.is_ipv6()) {
            return Ok(Some(real));
        }
        // `localhost` has two addresses, and a program may try either one first.
        let same_port = |allowed: &&SocketAddr| is_local && allowed.ip().is_loopback() && allowed.port() == seen.port();
        if self.reachable.contains(&plain) {
            return Ok(Some(plain));
        }
        if let Some(allowed) = self.reachable.iter().find(same_port) {
            return Ok(Some(*allowed));
        }
        let is_answered =
            (protocol, seen.port()) == (Protocol::Udp, DNS_PORT) || self.answered_ports.contains(&seen.port());
        if is_local && !is_answered {
            return Ok(None);
        }
        if !self.relays.contains_key(&(protocol, plain)) {
            let real = self.open_relay(protocol, plain)?;
            self.relays.insert((protocol, plain), real);
        }
        Ok(self.relays.get(&(protocol, plain)).copied())
    }

    fn open_relay(&mut self, protocol: Protocol, destination: SocketAddr) -> io::Result<SocketAddr> {
        let outside = self.outside.clone();
        if protocol == Protocol::Tcp {
            let listener = std::net::TcpListener::bind((HOST, 0))?;
            let real = listener.local_addr();
            self.tasks.spawn_on(relay_connections(listener, destination, outside), &self.runtime);
            return real;
        }
        let socket = std::net::UdpSocket::bind((HOST, 0))?;
        let real = socket.local_addr();
        self.tasks.spawn_on(relay_datagrams(socket, destination, outside, self.report.clone()), &self.runtime);
        real
    }

    /// The address that programs know for a real one, if it differs.
    pub fn seen_address(&self, real: &Address) -> Option<Address> {
        let Address::Ip(given) = *real else { return self.unix_names.get(real).cloned() };
        let real = SocketAddr::new(given.ip().to_canonical(), given.port());
        if let Some(server) = self.servers.iter().find(|server| server.real == real) {
            return Some(if server.seen.is_ipv6() == given.is_ipv6() {
                Address::Ip(server.seen)
            } else {
                Address::ip_like(given, server.seen)
            });
        }
        let ((_, seen), _) = self.relays.iter().find(|(_, relay)| **relay == real)?;
        Some(Address::ip_like(given, *seen))
    }

    pub fn ports(&self) -> Vec<(u16, SocketAddr)> {
        let asked = |server: &Server| if server.seen.port() == server.real.port() { 0 } else { server.seen.port() };
        self.servers.iter().map(|server| (asked(server), server.real)).collect()
    }

    pub fn count(&self) -> usize {
        self.servers.len() + self.unix_names.len()
    }

    pub fn close(&mut self) {
        self.tasks.abort_all();
        self.servers.clear();
    }
}

/// A port that is free for both TCP and UDP, and the sockets that hold it.
fn reserve_port() -> io::Result<(u16, [OwnedFd; 2])> {
    loop {
        let tcp = rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        rustix::net::bind(&tcp, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
        let address = SocketAddr::try_from(rustix::net::getsockname(&tcp)?)?;
        match std::net::UdpSocket::bind(address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            udp => return Ok((address.port(), [tcp, udp?.into()])),
        }
    }
}

async fn relay_connections(socket: std::net::TcpListener, to: SocketAddr, outside: Arc<dyn Outside>) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let listener = TcpListener::from_std(socket)?;
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(outside.clone().serve(stream, to));
    }
}

async fn relay_datagrams(
    socket: std::net::UdpSocket,
    destination: SocketAddr,
    outside: Arc<dyn Outside>,
    report: Report,
) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let socket = UdpSocket::from_std(socket)?;
    let mut buffer = vec![0; u16::MAX.into()];
    loop {
        let (length, sender) = socket.recv_from(&mut buffer).await?;
        let content = &buffer[..length];
        let reply = if destination.port() == DNS_PORT { outside.resolve(content) } else { None };
        match reply {
            Some(reply) => drop(socket.send_to(&reply, sender).await),
            None => report(Event::Datagram { destination, content: content.to_owned() }),
        }
    }
}
