//! The name server's messages (RFC 1035).

use std::net::Ipv4Addr;

use ring::digest::{SHA256, digest};

const HEADER_LENGTH: usize = 12;
const TYPE_A: u16 = 1;
const TYPE_MX: u16 = 15;
/// A pointer to the name in the question.
const SAME_NAME: [u8; 2] = [0xc0, HEADER_LENGTH as u8];

/// The same in every run. Guards against SSRF refuse the ranges that are reserved for tests, and take 11/8 for public.
pub fn address_of(host: &str) -> Ipv4Addr {
    if host == "localhost" || host.ends_with(".localhost") {
        return Ipv4Addr::LOCALHOST;
    }
    let hash = digest(&SHA256, host.as_bytes());
    let hash = hash.as_ref();
    Ipv4Addr::new(11, hash[0], hash[1], 1 + hash[2] % 254)
}

pub struct Query<'a> {
    /// In the case that it was sent in, since a name can carry a secret.
    pub name: String,
    id: &'a [u8],
    question: &'a [u8],
    record_type: u16,
}

impl<'a> Query<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let (header, body) = message.split_at_checked(HEADER_LENGTH)?;
        let is_query = header[2] & 0xf8 == 0;
        if !is_query || header[4..6] == [0, 0] {
            return None;
        }
        let (mut labels, mut at) = (Vec::new(), 0);
        while let length @ 1.. = usize::from(*body.get(at)?) {
            labels.push(String::from_utf8_lossy(body.get(at + 1..=at + length)?));
            at += 1 + length;
        }
        // The name's closing zero, then two bytes each for the type and the class.
        let question = body.get(..at + 5)?;
        let record_type = u16::from_be_bytes([question[at + 1], question[at + 2]]);
        Some(Self { name: labels.join("."), id: &header[..2], question, record_type })
    }

    /// Each host has one IPv4 address and takes its own mail. It has no other records.
    pub fn answer(&self, address: Ipv4Addr) -> Vec<u8> {
        let data = match self.record_type {
            TYPE_A => Some(address.octets()),
            TYPE_MX => Some([0, 10, SAME_NAME[0], SAME_NAME[1]]),
            _ => None,
        };
        let (flags, counts) = ([0x81, 0x80], [0, 1, 0, u8::from(data.is_some()), 0, 0, 0, 0]);
        let mut message = [self.id, &flags, &counts, self.question].concat();
        if let Some(data) = data {
            let (class, lifetime, length) = ([0, 1], 60u32.to_be_bytes(), [0, 4]);
            message
                .extend([&SAME_NAME[..], &self.record_type.to_be_bytes(), &class, &lifetime, &length, &data].concat());
        }
        message
    }
}
