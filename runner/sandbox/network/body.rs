//! Turns the body of a request into text that a rule can search.

use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use serde_json::Value;

use super::{Mail, Peer, mail};
use crate::wire::coding::{decompressed, from_base64};

/// A shorter field is too often valid base64 by chance.
const SHORTEST_BASE64: usize = 12;

#[derive(Default)]
pub struct Decoded {
    pub text: String,
    pub mails: Vec<Mail>,
    pub is_partial: bool,
}

pub fn decode(headers: &HeaderMap, bytes: &[u8], peer: &Peer) -> Decoded {
    let (bytes, is_whole) = decompressed(headers, bytes);
    let mut decoded = Decoded { is_partial: !is_whole, ..Decoded::default() };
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
