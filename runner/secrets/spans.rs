//! Finds the secrets in a text, whatever its format: `.env`, shell, INI, TOML, YAML or JSON.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::names::{is_reference, is_secret};
use super::patterns::PATTERNS;

pub struct Span {
    pub range: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// Percent-encoded.
    InUrl,
    /// From `-----BEGIN` to the end of the `-----END` line.
    PrivateKey,
}

/// Without Unicode, a pattern compiles many times faster.
fn regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid regex")
}

static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----)"));
/// A password, or a user name so long that it is a token.
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| regex(r#"://(?:[^\s:/"']*:([^\s/"']+)|([\w-]{20,}):?)@"#));
/// A colon counts only before a space or after a quote, so that `/opt/token:/usr/bin` is no assignment.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([A-Za-z_][\w.-]*)(?:["']?[ \t]*=|["'][ \t]*:|:[ \t])[ \t]*"#));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?s)^(?:"((?:\\.|[^"\\])*)"|'([^']*)')"#));
static END_OF_LINE: LazyLock<Regex> = LazyLock::new(|| regex(r"\s#|^# |\n"));
static END_OF_WORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"[\s&;,"']"#));
static NETRC_PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:^|\s)password\s+(?:"([^"]+)"|(\S+))"#));
static PGPASS_PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(?:[^:\n]*:){4}([^\r\n]+)"));
/// Each alternative has one group: the part after the public start.
static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes: Vec<String> = PATTERNS.shapes.iter().map(|(start, rest)| format!(r"\b{start}({rest})")).collect();
    regex(&shapes.join("|"))
});

pub fn in_variable(name: &str, value: &str) -> Vec<Span> {
    if is_secret(name, value.trim()) { whole(value) } else { in_file("", value) }
}

pub fn whole(text: &str) -> Vec<Span> {
    let range = text.len() - text.trim_start().len()..text.trim_end().len();
    if range.is_empty() { Vec::new() } else { vec![Span { range, kind: Kind::Plain }] }
}

/// In order, and without overlaps.
pub fn in_file(file_name: &str, text: &str) -> Vec<Span> {
    let mut candidates = groups(&PRIVATE_KEY, text, Kind::PrivateKey);
    candidates.extend(groups(&URL_LOGIN, text, Kind::InUrl));
    candidates.retain(|span| !is_reference(&text[span.range.clone()]));
    match file_name {
        ".netrc" => candidates.extend(groups(&NETRC_PASSWORD, text, Kind::Plain)),
        ".pgpass" => candidates.extend(groups(&PGPASS_PASSWORD, text, Kind::Plain)),
        _ => {
            let secrets = assignments(text).into_iter().filter(|(name, value)| is_secret(name, &text[value.clone()]));
            candidates.extend(secrets.map(|(_, range)| Span { range, kind: Kind::Plain }));
        }
    }
    candidates.extend(shapes(text));

    // Of two that overlap, the one that was found first stays.
    let mut spans: Vec<Span> = Vec::new();
    for new in candidates {
        if spans.iter().all(|old| old.range.end <= new.range.start || new.range.end <= old.range.start) {
            spans.push(new);
        }
    }
    spans.sort_by_key(|span| span.range.start);
    spans
}

/// The length of the start that all secrets of its shape have, such as `sk-proj-`.
pub fn public_start(secret: &str) -> Option<usize> {
    if SHAPE.find(secret.as_bytes())?.start() > 0 {
        return None;
    }
    Some(groups(&SHAPE, secret, Kind::Plain).first()?.range.start)
}

/// The name that the line around `at` assigns to, if any.
pub fn name_of_line(text: &str, at: usize) -> &str {
    let line = line_before(text, at);
    groups(&ASSIGNMENT, line, Kind::Plain).first().map_or("", |name| &line[name.range.clone()])
}

fn line_before(text: &str, at: usize) -> &str {
    text[..at].rsplit('\n').next().unwrap_or_default()
}

/// The one group that takes part in each match.
fn groups(regex: &Regex, text: &str, kind: Kind) -> Vec<Span> {
    let groups = regex.captures_iter(text.as_bytes()).filter_map(|found| found.iter().skip(1).flatten().next());
    groups.map(|group| Span { range: group.range(), kind }).collect()
}

fn shapes(text: &str) -> Vec<Span> {
    let found = SHAPE.find_iter(text.as_bytes());
    found.map(|found| Span { range: found.range(), kind: Kind::Plain }).collect()
}

/// Each name, and where its value stands.
pub fn assignments(text: &str) -> Vec<(&str, Range<usize>)> {
    let mut assignments = Vec::new();
    for found in ASSIGNMENT.find_iter(text.as_bytes()) {
        let name = text[found.range()].trim_end_matches(['"', '\'', ' ', '\t', '=', ':']);
        let before = line_before(text, found.start());
        let value = value_at(&text[found.end()..], matches!(before.trim(), "" | "export" | "-"));
        assignments.push((name, found.end() + value.start..found.end() + value.end));
    }
    assignments
}

/// A value without quotes fills its line, unless it is one of several there, as in `?token=a&page=2`.
fn value_at(text: &str, starts_line: bool) -> Range<usize> {
    if let Some(quoted) = groups(&QUOTED, text, Kind::Plain).pop() {
        return quoted.range;
    }
    let end = if starts_line { &END_OF_LINE } else { &END_OF_WORD }.find(text.as_bytes());
    0..text[..end.map_or(text.len(), |end| end.start())].trim_end().len()
}
