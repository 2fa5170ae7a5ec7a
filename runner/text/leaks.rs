//! Finds a secret in a text, as it is or encoded.

use std::ops::Range;

use super::escapes::{BACKSLASH, ENTITY, PERCENT};
use super::view::View;

/// A secret with fewer bytes turns up by chance inside long runs of digits, so it must be the whole run.
const DISTINCTIVE: usize = 4;

/// A text that must not get out.
#[derive(Clone, Debug)]
pub struct Secret {
    text: String,
}

impl Secret {
    pub fn new(secret: &str) -> Secret {
        Secret { text: secret.to_owned() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Roughly where `text` holds the secret: as it is, escaped, percent-encoded, in base64 or in hex.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        if self.text.is_empty() {
            return None;
        }
        let as_form_value = self.text.replace(' ', "+");
        View::new(text).readings(&[PERCENT, BACKSLASH, ENTITY]).iter().find_map(|view| {
            let text = view.text();
            let plain = text.find(&self.text).or_else(|| text.find(&as_form_value));
            let found = plain.map(|start| start..start + self.text.len());
            let found = found.or_else(|| self.find_encoded(text, &BASE64)).or_else(|| self.find_encoded(text, &HEX));
            Some(view.source(found?))
        })
    }

    pub fn is_in<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        texts.into_iter().any(|text| self.find(text).is_some())
    }

    fn find_encoded(&self, text: &str, encoding: &Encoding) -> Option<Range<usize>> {
        let mut run = Vec::new();
        let mut wrapped = false;
        for (offset, byte) in text.bytes().chain([0]).enumerate() {
            if let Some(value) = (encoding.value)(byte) {
                run.push(Digit { offset, value });
                wrapped = false;
                continue;
            }
            wrapped = matches!(byte, b'\n' | b'\r') || wrapped && matches!(byte, b' ' | b'\t' | b'>');
            if self.text.len() < DISTINCTIVE || !(wrapped || encoding.separators.contains(&byte)) {
                if let Some(found) = self.find_in_run(&run, encoding) {
                    return Some(found);
                }
                run.clear();
            }
        }
        None
    }

    /// Decodes from each possible start. Searching for the encoded secret would blur its first and last bytes.
    fn find_in_run(&self, run: &[Digit], encoding: &Encoding) -> Option<Range<usize>> {
        let length = self.text.len();
        if run.len() * encoding.bits < length * 8 {
            return None;
        }
        (0..encoding.group).find_map(|skipped| {
            let digits = run.get(skipped..)?;
            let bytes = decode(digits, encoding.bits);
            let start = find_in_bytes(&bytes, &self.text)?;
            let first = &digits[start * 8 / encoding.bits];
            let last = &digits[((start + length) * 8 - 1) / encoding.bits];
            (length >= DISTINCTIVE || skipped == 0 && bytes.len() == length).then_some(first.offset..last.offset + 1)
        })
    }
}

struct Digit {
    offset: usize,
    value: u8,
}

struct Encoding {
    bits: usize,
    /// The fewest digits that make whole bytes.
    group: usize,
    /// What may stand between digits, beside line breaks.
    separators: &'static [u8],
    value: fn(u8) -> Option<u8>,
}

const HEX: Encoding =
    Encoding { bits: 4, group: 2, separators: b" :", value: |byte| char::from(byte).to_digit(16).map(|n| n as u8) };

const BASE64: Encoding = Encoding {
    bits: 6,
    group: 4,
    separators: b"",
    value: |byte| match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    },
};

fn decode(digits: &[Digit], bits: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(digits.len());
    let (mut pending, mut count) = (0u32, 0);
    for digit in digits {
        pending = pending << bits | u32::from(digit.value);
        count += bits;
        if count >= 8 {
            count -= 8;
            bytes.push((pending >> count) as u8);
        }
    }
    bytes
}

fn find_in_bytes(bytes: &[u8], needle: &str) -> Option<usize> {
    let mut offset = 0;
    for chunk in bytes.utf8_chunks() {
        let valid = chunk.valid();
        if valid.len() >= needle.len()
            && let Some(start) = valid.find(needle)
        {
            return Some(offset + start);
        }
        offset += valid.len() + chunk.invalid().len();
    }
    None
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    fn encodings(text: &str) -> Vec<String> {
        let percent = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let base64 = STANDARD.encode(text);
        let lines: Vec<&str> = base64.as_bytes().chunks(7).map(|line| str::from_utf8(line).unwrap()).collect();
        vec![
            text.to_owned(),
            URL_SAFE_NO_PAD.encode(text),
            lines.join("\r\n  "),
            serde_json::to_string(&lines.join("\n")).unwrap(),
            percent(&base64),
            base64,
            text.bytes().map(|byte| format!("{byte:02x}")).collect(),
            text.bytes().map(|byte| format!("{byte:02X} ")).collect(),
            text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
            percent(text).replace("%20", "+"),
            percent(&percent(text)),
            serde_json::to_string(text).unwrap(),
            text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
            html_escape::encode_safe(text).into_owned(),
        ]
    }

    #[test]
    fn the_range_is_that_of_the_encoded_secret() {
        for written in ["s3cret/key", "s3cret%2Fkey", "s3cret&#x2F;key", "czNjcmV0L2tleQ", "7333637265742f6b6579"] {
            let text = format!("é &amp; https://a.test/?q={written}&x=1");
            assert_eq!(&text[Secret::new("s3cret/key").find(&text).unwrap()], written);
        }
    }

    #[test]
    fn a_secret_may_look_like_an_escape() {
        let secret = r#"a\n"%41&lt; b+c"#;
        for text in encodings(secret) {
            assert!(Secret::new(secret).find(&text).is_some(), "{text}");
        }
    }

    #[test]
    fn a_short_secret_must_be_all_that_was_encoded() {
        let secret = Secret::new("42");
        for text in ["it is 42", "it is NDI=", "it is 3432."] {
            assert!(secret.find(text).is_some(), "{text}");
        }
        assert_eq!(secret.find("commit 9f3432ab, TRANSCENDING"), None);
        assert_eq!(Secret::new("").find("anything"), None);
    }

    proptest! {
        #![proptest_config(crate::text::seeded())]

        #[test]
        fn finds_every_encoding_at_every_offset(before in "[ -~]{0,5}", secret in "[ -~é密🔑]{4,30}", after in "[ -~]{0,3}") {
            for text in encodings(&format!("{before}{secret}{after}")) {
                prop_assert!(Secret::new(&secret).find(&format!("see /x{text} now")).is_some(), "{}", text);
            }
        }

        #[test]
        fn another_first_or_last_character_is_another_secret(before in "=?=?", middle in "[a-z0-9-]{6,30}") {
            let secret = Secret::new(&format!("P{middle}P"));
            for other in [format!("Q{middle}P"), format!("p{middle}P"), format!("P{middle}Q"), format!("P{middle}p")] {
                for text in encodings(&format!("{before}{other}")) {
                    prop_assert_eq!(secret.find(&text), None, "{}", text);
                }
            }
        }
    }
}
