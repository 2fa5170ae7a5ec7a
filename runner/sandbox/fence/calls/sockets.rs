//! Swaps the socket addresses in a call for local ones, and swaps them back in what the kernel returns.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::super::address::Address;
use super::super::layer::Place;
use super::super::routes::Protocol;
use super::super::tracee::Tracee;
use super::super::{Refusal, Shared, fail};
use super::{After, Call, Handled, Outcome};

/// A `msghdr` starts with a pointer to an address, and then that address's length.
const MESSAGE_SIZE: usize = 56;
const MESSAGE_IN_LIST_SIZE: u64 = 64;
const LONGEST_ADDRESS: usize = 128;

pub fn open(call: &mut Call) -> Handled {
    let (family, kind, protocol) = (call.int(0), call.int(1) & 0xf, call.int(2));
    match (family, kind, protocol) {
        (libc::AF_UNIX, ..)
        | (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP)
        | (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP)
        // `getaddrinfo` asks this for the machine's addresses.
        | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Ok(Outcome::Run),
        _ => call.refuse(Refusal::SocketKind { family, kind, protocol }, libc::EAFNOSUPPORT),
    }
}

/// Every real address is an IPv4 one, so IPv6 sockets must be able to use those.
pub fn set_ipv6_option(call: &mut Call) -> Handled {
    Ok(if call.int(2) == libc::IPV6_V6ONLY { Outcome::Return(0) } else { Outcome::Run })
}

pub fn bind(call: &mut Call) -> Handled {
    let seen = read_address(call.tracee, call.arguments[1], call.int(2) as usize)?;
    let real = match &seen {
        Address::Ip(address) => Address::ip_like(*address, call.shared.routes().bind(*address)?),
        Address::Path(path) => {
            let mut layer = call.shared.layer();
            let node = call.find(&layer, libc::AT_FDCWD, path, false)?.node;
            if node.kind.is_some() {
                return fail(libc::EADDRINUSE);
            }
            let backing = layer.prepare_write(&node)?;
            Address::Path(layer.shortcut(&backing)?)
        }
        Address::Abstract(name) => own_abstract_address(call, name),
        // IPv4 takes an unspecified family for its own, and would listen on every interface.
        Address::Other(bytes) if bytes.starts_with(&[0, 0]) => return fail(libc::EAFNOSUPPORT),
        Address::Other(_) => return Ok(Outcome::Run),
    };
    if !matches!(seen, Address::Ip(_)) {
        call.shared.routes().unix_names.insert(real.clone(), seen);
    }
    point(call, 1, &real)
}

pub fn send_to(call: &mut Call, index: usize) -> Handled {
    let real = destination(call, call.arguments[index], call.int(index + 1) as usize)?;
    point(call, index, &real)
}

pub fn send_message(call: &mut Call) -> Handled {
    let message = call.arguments[1];
    let (address, length) = (call.tracee.read_u64(message)?, call.tracee.read_u32(message + 8)?);
    if address == 0 || length == 0 {
        return Ok(Outcome::Run);
    }
    let real = destination(call, address, length as usize)?.to_bytes()?;
    let mut copy = call.tracee.read(message, MESSAGE_SIZE)?;
    copy[..8].copy_from_slice(&call.stage(&real)?.to_ne_bytes());
    copy[8..12].copy_from_slice(&(real.len() as u32).to_ne_bytes());
    call.arguments[1] = call.stage(&copy)?;
    Ok(Outcome::Run)
}

/// Allowed on a connected socket, which is how glibc sends DNS queries.
pub fn send_messages(call: &mut Call) -> Handled {
    for index in 0..u64::from(call.int(2) as u32).min(libc::UIO_MAXIOV as u64) {
        if call.tracee.read_u64(call.arguments[1].wrapping_add(index * MESSAGE_IN_LIST_SIZE))? != 0 {
            return fail(libc::ENOSYS);
        }
    }
    Ok(Outcome::Run)
}

fn destination(call: &Call, address: u64, length: usize) -> io::Result<Address> {
    match read_address(call.tracee, address, length)? {
        Address::Ip(seen) => {
            let real = call.shared.routes().destination(protocol(call)?, seen)?;
            let Some(real) = real else { return call.refuse(Refusal::Loopback(seen), libc::ECONNREFUSED) };
            Ok(Address::ip_like(seen, real))
        }
        Address::Path(path) => {
            let mut layer = call.shared.layer();
            match call.find(&layer, libc::AT_FDCWD, &path, true).map(|found| found.node) {
                Ok(node) if matches!(node.place, Place::Layer | Place::Real) => {
                    Ok(Address::Path(layer.shortcut(&node.backing)?))
                }
                Ok(node) if node.kind.is_some() => call.refuse(Refusal::UnixSocket(path), libc::ECONNREFUSED),
                // glibc looks for a name cache before every look-up.
                _ if path.ends_with("nscd/socket") => fail(libc::ENOENT),
                _ => call.refuse(Refusal::UnixSocket(path), libc::ENOENT),
            }
        }
        Address::Abstract(name) => {
            let real = own_abstract_address(call, &name);
            if call.shared.routes().unix_names.contains_key(&real) {
                return Ok(real);
            }
            let shown = [b"@", &name[..]].concat();
            call.refuse(Refusal::UnixSocket(Path::new(OsStr::from_bytes(&shown)).into()), libc::ECONNREFUSED)
        }
        // This family undoes a `connect`. But UDP would send to the rest, as if it were an IPv4 address.
        Address::Other(bytes) if bytes.starts_with(&[0, 0]) && call.number != libc::SYS_connect => fail(libc::EINVAL),
        other => Ok(other),
    }
}

fn own_abstract_address(call: &Call, name: &[u8]) -> Address {
    Address::Abstract([call.shared.layer().name().as_bytes(), name].concat())
}

fn protocol(call: &Call) -> io::Result<Protocol> {
    let mut name = [0; 32];
    rustix::fs::getxattr(call.tracee.link_to(call.int(0)), "system.sockprotoname", &mut name[..])?;
    Ok(if name.starts_with(b"UDP") { Protocol::Udp } else { Protocol::Tcp })
}

fn read_address(tracee: Tracee, address: u64, length: usize) -> io::Result<Address> {
    if length > LONGEST_ADDRESS {
        return fail(libc::EINVAL);
    }
    Ok(Address::from_bytes(&tracee.read(address, length)?))
}

fn point(call: &mut Call, index: usize, real: &Address) -> Handled {
    let bytes = real.to_bytes()?;
    call.arguments[index] = call.stage(&bytes)?;
    call.arguments[index + 1] = bytes.len() as u64;
    Ok(Outcome::Run)
}

pub fn receive_address(call: &mut Call, index: usize) -> Handled {
    restore_later(call, call.arguments[index], call.arguments[index + 1])
}

pub fn receive_message(call: &mut Call) -> Handled {
    let message = call.arguments[1];
    restore_later(call, call.tracee.read_u64(message)?, message + 8)
}

fn restore_later(call: &mut Call, address: u64, length_at: u64) -> Handled {
    if address != 0 {
        let room = call.tracee.read_u32(length_at)? as usize;
        call.after = Some(After::RestoreAddress { address, length_at, room });
    }
    Ok(Outcome::Run)
}

pub fn restore_address(shared: &Shared, tracee: Tracee, address: u64, length_at: u64, room: usize) -> io::Result<()> {
    let real = read_address(tracee, address, room.min(tracee.read_u32(length_at)? as usize))?;
    let Some(seen) = shared.routes().seen_address(&real) else { return Ok(()) };
    let bytes = seen.to_bytes()?;
    tracee.write(address, &bytes[..bytes.len().min(room)])?;
    tracee.write(length_at, &(bytes.len() as u32).to_ne_bytes())
}
