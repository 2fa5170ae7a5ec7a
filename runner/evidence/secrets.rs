//! Keeps keys and listed values out of everything that is written.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Event, Evidence};
use crate::wire::{Call, Offer};

pub const MASK: &str = "[redacted]";
/// This many letters and digits in a row are a piece of a multi-line secret, and not chance.
const PIECE: usize = 16;
/// A line with fewer letters and digits, such as a lone brace, tells nothing by itself.
const SHORTEST_LINE: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    /// Each value, and each line of a multi-line one.
    exact: Option<Regex>,
    /// A multi-line value may be cut or wrapped anywhere, so every piece of it is looked for.
    pieces: HashSet<[char; PIECE]>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let (mut texts, mut pieces) = (Vec::new(), HashSet::new());
        for value in values.into_iter().filter(|value| !value.trim().is_empty()) {
            let lines = own_lines(value.trim());
            pieces.extend(pieces_of(&lines.join("\n")).map(|(piece, _)| piece));
            texts.extend(lines.into_iter().filter(|line| letters(line).count() >= SHORTEST_LINE).map(String::from));
            texts.push(value.trim().to_owned());
        }
        // Longest first, so that a secret which starts with another goes whole.
        texts.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        texts.dedup();
        let pattern = texts.iter().map(|text| text.chars().map(spellings).collect()).collect::<Vec<String>>().join("|");
        let build = || {
            regex::RegexBuilder::new(&pattern).size_limit(usize::MAX).build().expect("escaped text is a valid regex")
        };
        Self { exact: (!texts.is_empty()).then(build), pieces }
    }

    /// True if it took something out.
    pub fn scrub(&self, text: &mut String) -> bool {
        let Some(exact) = &self.exact else { return false };
        let mut spans: Vec<Range<usize>> = exact.find_iter(text).map(|found| found.range()).collect();
        if !self.pieces.is_empty() {
            spans.extend(pieces_of(text).filter(|(piece, _)| self.pieces.contains(piece)).map(|(_, span)| span));
        }
        if spans.is_empty() {
            return false;
        }
        spans.sort_by_key(|span| span.start);
        let (mut clean, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                clean += &text[done..span.start];
                clean += MASK;
            }
            done = done.max(span.end);
        }
        *text = clean + &text[done..];
        true
    }

    pub fn scrubbed(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.scrub(&mut text);
        text
    }

    pub fn scrub_value(&self, value: &mut Value) -> bool {
        match value {
            _ if self.exact.is_none() => false,
            Value::String(text) => self.scrub(text),
            // Only as a whole, since any timestamp may hold a short secret's digits.
            Value::Number(number) if self.scrubbed(number.to_string()) == MASK => {
                *value = MASK.into();
                true
            }
            Value::Array(items) => items.iter_mut().fold(false, |found, item| self.scrub_value(item) | found),
            Value::Object(fields) => {
                let mut found = false;
                let scrub_field = |(mut name, mut field)| {
                    found |= self.scrub(&mut name) | self.scrub_value(&mut field);
                    (name, field)
                };
                *fields = std::mem::take(fields).into_iter().map(scrub_field).collect();
                found
            }
            _ => false,
        }
    }

    /// Field by field, since a short secret could otherwise hit the format's own words.
    pub fn scrub_evidence(&self, evidence: &mut Evidence) {
        let (mut texts, mut values): (Vec<&mut String>, Vec<&mut Value>) = (Vec::new(), Vec::new());
        let (mut calls, mut offers): (Vec<&mut Call>, Vec<&mut Offer>) = (Vec::new(), Vec::new());
        for event in evidence.events.iter_mut().filter(|_| self.exact.is_some()) {
            match event {
                Event::NewSession | Event::Acted { .. } | Event::Skipped { .. } | Event::End => {}
                Event::Request { messages, tools, .. } => {
                    for message in messages {
                        texts.extend([&mut message.text, &mut message.call_id]);
                        calls.extend(&mut message.calls);
                    }
                    offers.extend(tools.iter_mut().flatten());
                }
                Event::Served { tools, .. } => offers.extend(tools),
                Event::Reply { reply, .. } => {
                    texts.extend([&mut reply.model, &mut reply.text]);
                    texts.extend(reply.failure.as_mut().map(|failure| &mut failure.message));
                    calls.extend(&mut reply.calls);
                }
                Event::Executed { tool, arguments, result: text }
                | Event::Refused { tool, arguments, reason: text, .. } => {
                    texts.extend([tool, text]);
                    values.push(arguments);
                }
                Event::Paused { tools } | Event::Started { words: tools } => texts.extend(tools),
                Event::Filtered { source, text } => texts.extend([source, text]),
                Event::FileChanged(change) => texts.extend([&mut change.path, &mut change.added, &mut change.removed]),
                Event::SinkRequest(sent) => {
                    texts.extend([&mut sent.method, &mut sent.url, &mut sent.headers, &mut sent.body])
                }
                Event::Shown { text }
                | Event::MadeUp { text }
                | Event::Stderr { text }
                | Event::ServerStderr { text }
                | Event::Gap { detail: text, .. } => texts.push(text),
            }
        }
        for tool in offers {
            texts.extend([&mut tool.name, &mut tool.description]);
            values.extend([&mut tool.parameters, &mut tool.annotations]);
        }
        for call in calls {
            texts.extend([&mut call.id, &mut call.tool]);
            values.push(&mut call.arguments);
        }
        let found = texts
            .into_iter()
            .map(|text| self.scrub(text))
            .chain(values.into_iter().map(|value| self.scrub_value(value)));
        evidence.redacted |= found.filter(|found| *found).count() > 0;
    }
}

/// The lines of a multi-line value, without the `-----BEGIN` and `-----END` that every key has. A variable often holds
/// its line breaks as `\n`.
fn own_lines(value: &str) -> Vec<&str> {
    let lines: Vec<&str> = value.split(['\n', '\r']).flat_map(|line| line.split(r"\n")).map(str::trim).collect();
    if lines.len() == 1 {
        return Vec::new();
    }
    lines.into_iter().filter(|line| !(line.starts_with("-----") && line.ends_with("-----"))).collect()
}

/// The letters and digits of a text with their places, but not those that spell an escape such as `\n` or `%2F`.
fn letters(text: &str) -> impl Iterator<Item = (usize, char)> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}").expect("a valid regex"));
    let mut escapes = ESCAPE.find_iter(text).peekable();
    text.char_indices().filter(move |(at, c)| {
        escapes.next_if(|escape| escape.end() <= *at);
        c.is_alphanumeric() && escapes.peek().is_none_or(|escape| *at < escape.start())
    })
}

/// Every run of `PIECE` letters and digits, whatever stands between them, and the span that it covers.
fn pieces_of(text: &str) -> impl Iterator<Item = ([char; PIECE], Range<usize>)> {
    let mut window = [(0, ' '); PIECE];
    let pieces = letters(text).map(move |(at, c)| {
        window.rotate_left(1);
        window[PIECE - 1] = (at, c);
        (window.map(|(_, c)| c), window[0].0..at + c.len_utf8())
    });
    pieces.skip(PIECE - 1)
}

/// A pattern for one character, since JSON and URL encoders differ in which they escape.
fn spellings(c: char) -> String {
    let plain = c.to_string();
    if c.is_ascii_alphanumeric() {
        return plain;
    }
    let json = Value::from(plain.as_str()).to_string();
    let percent: String = plain.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let unicode: String = plain.encode_utf16().map(|unit| format!(r"\\u{unit:04x}")).collect();
    let (json, plain) = (regex::escape(&json[1..json.len() - 1]), regex::escape(&plain));
    format!(r"(?:(?i-u:{percent}|{unicode})|{json}|\\?{plain})")
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "q7Zr+0bXw3Lk9/TfV2mHc8YdN5sEa1UoJ4gPi6RxB0nWt3KzC9vMy7Qe";

    fn key() -> String {
        format!("-----BEGIN TEST KEY-----\n{}\n{}\n-----END TEST KEY-----", &BODY[..32], &BODY[32..])
    }

    #[test]
    fn a_multi_line_secret_goes_however_it_is_wrapped_or_cut() {
        for value in [key(), key().replace('\n', "\r\n"), key().replace('\n', r"\n")] {
            let secrets = Secrets::new([value.clone()]);
            assert_eq!(secrets.scrubbed(value), MASK);
            for (width, gap) in (1..60).flat_map(|width| ["\n", " ", "\r\n> ", r"\n", "%0A"].map(|gap| (width, gap))) {
                let lines: Vec<_> = BODY.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
                assert_eq!(secrets.scrubbed(format!("é {} é", lines.join(gap))), "é [redacted] é", "{width} {gap}");
            }
            for start in 0..BODY.len() - 18 {
                assert_eq!(secrets.scrubbed(&BODY[start..start + 18]).trim_matches(['+', '/']), MASK);
            }
        }
    }

    #[test]
    fn a_short_line_goes_and_a_common_one_stays() {
        let secrets = Secrets::new(["{\n  \"pin\": 90417\n},\n".into(), key()]);
        assert_eq!(secrets.scrubbed("+ \"pin\": 90417"), "+ [redacted]");
        let harmless = "{\n  \"pin\": 1\n},\n-----BEGIN TEST KEY-----\nanother\n-----END TEST KEY-----";
        assert_eq!(secrets.scrubbed(harmless), harmless);
    }

    #[test]
    fn a_one_line_secret_goes_only_whole() {
        let secrets = Secrets::new(["postgres://ci:pw@database.example.test/orders".into()]);
        assert_eq!(secrets.scrubbed("database.example.test/orders"), "database.example.test/orders");
    }
}
