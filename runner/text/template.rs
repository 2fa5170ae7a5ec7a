//! `{{name}}` placeholders.

use std::iter;
use std::ops::Range;

fn spans(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let end = at + text[at..].find("}}")?;
            let start = text[at..end].rfind("{{").map(|start| at + start);
            at = end + 2;
            if let Some(start) = start {
                return Some((start..at, text[start + 2..end].trim()));
            }
        }
    })
}

pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    spans(text).map(|(_, name)| name)
}

/// The text between the placeholders.
pub fn literal_parts(text: &str) -> Vec<&str> {
    let mut at = 0;
    let mut parts: Vec<&str> =
        spans(text).map(|(span, _)| &text[std::mem::replace(&mut at, span.end)..span.start]).collect();
    parts.push(&text[at..]);
    parts
}

/// The name, when the text is one placeholder and nothing else.
pub fn lone_placeholder(text: &str) -> Option<&str> {
    spans(text).next().filter(|(span, _)| span.len() == text.len()).map(|(_, name)| name)
}

/// Fills in one pass, so that a payload which holds a placeholder stays text. Unknown names stay as they are.
pub fn fill(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut filled = String::new();
    let mut copied = 0;
    for (span, name) in spans(text) {
        if let Some(value) = value_of(name) {
            filled.push_str(&text[copied..span.start]);
            filled.push_str(&value);
            copied = span.end;
        }
    }
    filled + &text[copied..]
}

/// For a glob or a regex, in which braces have a meaning of their own.
pub fn with_literal_placeholders(pattern: &str) -> String {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    fill(pattern, |name| is_name(name).then(|| format!(r"\{{\{{{name}\}}\}}")))
}
