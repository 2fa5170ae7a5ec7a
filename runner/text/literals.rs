//! The quoted strings in what a program printed: JSON, a Python `repr`, server-sent events, or a call.

use super::escapes::BACKSLASH;
use super::view::View;

pub struct Literal<'a> {
    /// The name that it stands under, as in `"name": "…"` or `name='…'`. Empty in a list.
    pub key: &'a str,
    /// With its escapes undone.
    pub text: String,
}

/// The strings that stand where data does, and not the quotations of prose. Keys are left out.
pub fn literals(text: &str) -> Vec<Literal<'_>> {
    let mut found = Vec::new();
    for line in text.lines() {
        let (mut from, mut unclosed) = (0, Vec::new());
        while let Some(start) = line[from..].find(['"', '\'']).map(|at| from + at) {
            let quote = line.as_bytes()[start];
            from = start + 1;
            let before = line[..start].strip_suffix(['b', 'u']).unwrap_or(&line[..start]).trim_end();
            let is_data = before.is_empty() || before.ends_with([':', '=', '[', '(', '{', ',']);
            if !is_data || unclosed.contains(&quote) {
                continue;
            }
            let Some(length) = closing(&line[from..], quote) else {
                unclosed.push(quote);
                continue;
            };
            let written = &line[from..from + length];
            from += length + 1;
            if !line[from..].trim_start().starts_with(':') {
                let text = View::new(written).undo_each(&[BACKSLASH]).text().to_owned();
                found.push(Literal { key: key_before(before), text });
            }
        }
    }
    found
}

fn closing(text: &str, quote: u8) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let closes = byte == quote && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    })
}

fn key_before(before: &str) -> &str {
    let Some(named) = before.strip_suffix([':', '=']) else { return "" };
    let named = named.trim_end_matches([' ', '"', '\'']);
    &named[named.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len()..]
}
