//! JSON that holds half of a surrogate pair, as JavaScript writes when it cuts a text inside an emoji.
//!
//! Rust's strings cannot hold one. Each half is kept as a private-use character until the pieces of a stream have been
//! joined, since the other half may come in the next piece.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Added to a half to give the character that stands for it: the last 2,048 of Unicode.
const SHIFT: u32 = 0x10_F800 - 0xD800;

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\\\|\\u([dD][89a-fA-F][0-9a-fA-F]{2})").expect("the pattern is valid"));

/// Half a pair reads as U+FFFD, and so do bytes that are not UTF-8.
pub fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        let mut value = parse_piece(&String::from_utf8_lossy(bytes))?;
        mend_value(&mut value);
        Ok(value)
    })
}

/// For one event of a stream. What is made of its texts must go through `mend`.
pub fn parse_piece(text: &str) -> serde_json::Result<Value> {
    let stand_in = |found: &Captures| {
        let half = found.get(1).and_then(|digits| u32::from_str_radix(digits.as_str(), 16).ok());
        half.and_then(|half| char::from_u32(half + SHIFT)).map_or_else(|| found[0].to_owned(), String::from)
    };
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&ESCAPE.replace_all(text, stand_in)))
}

/// Joins the halves that belong together.
pub fn mend(text: &mut String) {
    let half = |letter: char| u32::from(letter).checked_sub(SHIFT).filter(|half| *half >= 0xD800);
    if text.chars().any(|letter| half(letter).is_some()) {
        let mut units = Vec::new();
        for letter in text.chars() {
            match half(letter) {
                Some(half) => units.push(half as u16),
                None => units.extend_from_slice(letter.encode_utf16(&mut [0; 2])),
            }
        }
        *text = String::from_utf16_lossy(&units);
    }
}

pub fn mend_value(value: &mut Value) {
    match value {
        Value::String(text) => mend(text),
        Value::Array(items) => items.iter_mut().for_each(mend_value),
        Value::Object(fields) => fields.values_mut().for_each(mend_value),
        _ => {}
    }
}
