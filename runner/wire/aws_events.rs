//! AWS's binary event stream. Each message is read as `{ TYPE: PAYLOAD }`, and is stored as one line of that JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::frames::Frame;
use super::surrogates::parse_piece;

pub const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";
/// The total length, the headers' length, and their checksum.
const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const STRING: u8 = 7;

/// Takes the whole messages from the start of `bytes`.
pub fn take_messages(bytes: &mut Vec<u8>) -> Vec<Frame> {
    let (mut frames, mut rest) = (Vec::new(), &bytes[..]);
    while let Some((message, after)) = number(rest, 0).and_then(|total| rest.split_at_checked(total.max(PRELUDE))) {
        frames.push(read_message(message).ok_or_else(|| "a damaged message of an AWS event stream".into()));
        rest = after;
    }
    bytes.drain(..bytes.len() - rest.len());
    frames
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn read_message(message: &[u8]) -> Option<Value> {
    let (checked, checksum) = message.split_last_chunk::<CHECKSUM>()?;
    if crc32fast::hash(checked) != u32::from_be_bytes(*checksum) {
        return None;
    }
    let (mut headers, payload) = checked.get(PRELUDE..)?.split_at_checked(number(message, 4)?)?;
    let mut kind = None;
    while let Some((&length, rest)) = headers.split_first() {
        let (name, rest) = rest.split_at_checked(length.into())?;
        let (value, rest) = header_value(rest)?;
        if [&b":event-type"[..], b":exception-type"].contains(&name) {
            kind = str::from_utf8(value).ok();
        }
        headers = rest;
    }
    Some(json!({ kind?: parse_piece(&String::from_utf8_lossy(payload)).ok()? }))
}

/// The value, and what follows it.
fn header_value(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (kind, rest) = bytes.split_first()?;
    let length = match *kind {
        0 | 1 => 0,
        2 => 1,
        3 => 2,
        4 => 4,
        5 | 8 => 8,
        9 => 16,
        6 | STRING => {
            let (length, rest) = rest.split_first_chunk()?;
            return rest.split_at_checked(u16::from_be_bytes(*length).into());
        }
        _ => return None,
    };
    rest.split_at_checked(length)
}

pub fn write_message(kind: &str, payload: &Value) -> Vec<u8> {
    let (class, key) = if is_exception(kind) { ("exception", ":exception-type") } else { ("event", ":event-type") };
    let mut headers = Vec::new();
    for (name, value) in [(key, kind), (":content-type", "application/json"), (":message-type", class)] {
        let length = (value.len() as u16).to_be_bytes();
        headers.extend([&[name.len() as u8], name.as_bytes(), &[STRING], &length, value.as_bytes()].concat());
    }
    let payload = payload.to_string();
    let total = PRELUDE + headers.len() + payload.len() + CHECKSUM;
    let mut message = [total, headers.len()].map(|length| (length as u32).to_be_bytes()).concat();
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message.extend([&headers, payload.as_bytes()].concat());
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message
}

pub fn is_exception(kind: &str) -> bool {
    kind.ends_with("Exception")
}

/// The event of another format that a `chunk` carries. Any other event is as it was.
pub fn unwrap_chunk(event: Value) -> Frame {
    let Some(packed) = event["chunk"]["bytes"].as_str() else { return Ok(event) };
    let bytes = BASE64_STANDARD.decode(packed).unwrap_or_default();
    parse_piece(&String::from_utf8_lossy(&bytes)).map_err(|_| event.to_string())
}

pub fn chunk(event: &Value) -> Value {
    json!({ "chunk": { "bytes": BASE64_STANDARD.encode(event.to_string()) } })
}
