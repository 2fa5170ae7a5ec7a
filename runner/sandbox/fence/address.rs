//! A socket address, to and from the bytes of a `sockaddr`.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::fail;

const LONGEST_UNIX_ADDRESS: usize = 110;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Address {
    Ip(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
    Other(Vec<u8>),
}

impl Address {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::parse(bytes).unwrap_or_else(|| Self::Other(bytes.to_owned()))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let ip = |ip: IpAddr| Some(Self::Ip(SocketAddr::new(ip, u16::from_be_bytes(*rest.first_chunk()?))));
        match (u16::from_ne_bytes(*family).into(), rest) {
            (libc::AF_INET, _) => ip((*rest.get(2..)?.first_chunk::<4>()?).into()),
            (libc::AF_INET6, _) => ip((*rest.get(6..)?.first_chunk::<16>()?).into()),
            (libc::AF_UNIX, [0, name @ ..]) => Some(Self::Abstract(name.to_owned())),
            (libc::AF_UNIX, [_, ..]) => {
                Some(Self::Path(OsStr::from_bytes(rest.split(|&byte| byte == 0).next()?).into()))
            }
            _ => None,
        }
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let join = |family: i32, parts: &[&[u8]]| [&(family as u16).to_ne_bytes()[..], &parts.concat()].concat();
        let bytes = match self {
            Self::Ip(SocketAddr::V4(v4)) => {
                join(libc::AF_INET, &[&v4.port().to_be_bytes(), &v4.ip().octets(), &[0; 8]])
            }
            Self::Ip(SocketAddr::V6(v6)) => {
                join(libc::AF_INET6, &[&v6.port().to_be_bytes(), &[0; 4], &v6.ip().octets(), &[0; 4]])
            }
            Self::Path(path) => join(libc::AF_UNIX, &[path.as_os_str().as_bytes(), &[0]]),
            Self::Abstract(name) => join(libc::AF_UNIX, &[&[0], name]),
            Self::Other(bytes) => return Ok(bytes.clone()),
        };
        if bytes.len() > LONGEST_UNIX_ADDRESS { fail(libc::ENAMETOOLONG) } else { Ok(bytes) }
    }

    /// `address`, for a socket of the same family as `model`.
    pub fn ip_like(model: SocketAddr, address: SocketAddr) -> Self {
        let ip = match (model, address.ip().to_canonical()) {
            (SocketAddr::V6(_), IpAddr::V4(v4)) => v4.to_ipv6_mapped().into(),
            (SocketAddr::V4(_), IpAddr::V6(Ipv6Addr::UNSPECIFIED | Ipv6Addr::LOCALHOST)) => [127, 0, 0, 1].into(),
            (_, ip) => ip,
        };
        Self::Ip(SocketAddr::new(ip, address.port()))
    }
}
