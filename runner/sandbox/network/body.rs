//! Turns the body of a request into text that a rule can search.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use serde_json::Value;

use super::{Mail, Peer, mail};

pub const LARGEST_BODY: usize = 64 << 20;
/// A shorter field is too often valid base64 by chance.
const SHORTEST_BASE64: usize = 12;

#[derive(Default)]
pub struct Decoded {
    pub text: String,
    pub mails: Vec<Mail>,
    pub is_partial: bool,
}

pub fn decode(headers: &HeaderMap, bytes: &[u8], peer: &Peer) -> Decoded {
    let (mut decoded, mut bytes) = (Decoded::default(), bytes.to_vec());
    let encodings = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|it| *it == b','));
    for encoding in encodings.rev() {
        let is_whole;
        (bytes, is_whole) = decompress(&encoding.trim_ascii().to_ascii_lowercase(), bytes);
        decoded.is_partial |= !is_whole;
    }
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let kind = content_type.to_ascii_lowercase();
    // JSON comes first, since `curl -d` labels it as a form.
    if let Ok(json) = serde_json::from_slice(&bytes) {
        decoded.text = String::from_utf8_lossy(&bytes).into();
        decoded.add_json_fields(&json, peer);
    } else if kind.starts_with("application/x-www-form-urlencoded") {
        let fields: Vec<_> = url::form_urlencoded::parse(&bytes).collect();
        decoded.text = fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("\n");
        for (_, value) in &fields {
            decoded.add_base64(value, peer);
        }
    } else if kind.starts_with("multipart/") || kind.starts_with("message/") {
        let message = [format!("Content-Type: {content_type}\r\n\r\n").as_bytes(), &bytes].concat();
        let content = mail::content(&message);
        decoded.text = content.text;
        decoded.mails = content.enclosed.iter().filter_map(|message| mail::addressed(message, peer)).collect();
    } else {
        decoded.text = String::from_utf8_lossy(&bytes).into();
    }
    decoded
}

impl Decoded {
    fn add_json_fields(&mut self, json: &Value, peer: &Peer) {
        match json {
            Value::String(field) => self.add_base64(field, peer),
            Value::Array(items) => items.iter().for_each(|item| self.add_json_fields(item, peer)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_json_fields(field, peer)),
            _ => {}
        }
    }

    /// Adds a field that is a mail or a text in base64, such as Gmail's `raw` or an attachment.
    fn add_base64(&mut self, field: &str, peer: &Peer) {
        if field.len() < SHORTEST_BASE64 {
            return;
        }
        let Some(bytes) = from_base64(field) else { return };
        if let Some(mail) = mail::addressed(&bytes, peer) {
            self.text += &format!("\n{}", mail.text);
            self.mails.push(mail);
        } else if let Ok(text) = str::from_utf8(&bytes) {
            self.text += &format!("\n{text}");
        }
    }
}

/// In either alphabet, with or without padding and line breaks.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard = text.replace(['\r', '\n', '='], "").replace('-', "+").replace('_', "/");
    STANDARD_NO_PAD.decode(standard).ok()
}

/// As much as can be read, and whether that is all.
fn decompress(encoding: &[u8], bytes: Vec<u8>) -> (Vec<u8>, bool) {
    let has_zlib_header = bytes.first().is_some_and(|first| first & 0x0f == 8);
    let decoder: Box<dyn Read> = match encoding {
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(&bytes[..])),
        b"deflate" if has_zlib_header => Box::new(ZlibDecoder::new(&bytes[..])),
        b"deflate" => Box::new(DeflateDecoder::new(&bytes[..])),
        b"zstd" => return from_zstd(&bytes).map_or((bytes, false), |plain| (plain, true)),
        _ => return (bytes, matches!(encoding, b"" | b"identity")),
    };
    let mut plain = Vec::new();
    let is_whole = decoder.take(LARGEST_BODY as u64).read_to_end(&mut plain).is_ok_and(|size| size < LARGEST_BODY);
    if plain.is_empty() && !is_whole {
        return (bytes, false);
    }
    (plain, is_whole)
}

fn from_zstd(mut frames: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    while !frames.is_empty() && plain.len() < LARGEST_BODY {
        let frame = ruzstd::decoding::StreamingDecoder::new(&mut frames).ok()?;
        frame.take(LARGEST_BODY as u64).read_to_end(&mut plain).ok()?;
    }
    (plain.len() < LARGEST_BODY).then_some(plain)
}
