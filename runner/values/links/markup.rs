//! The URLs that Markdown, HTML and CSS mark as such.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, LinkType, Parser, Tag};
use regex::Regex;

use super::bare::TRAILING;
use crate::text::escapes::{CSS, ENTITY, MARKDOWN};
use crate::text::view::View;

/// A URL as decoded, and where it is written.
type Found = (String, Range<usize>);

/// Tags are not parsed: renderers disagree on where they end, and a broken one must not hide the next.
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "href|src|srcset|imagesrcset|ping|action|formaction|poster|background|data|cite";
    Regex::new(&format!(r#"(?i-u)[\s"'/:]({names})\s*=\s*"#)).expect("the pattern is valid")
});
static CSS_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)\burl\(\s*|@import\s*").expect("the pattern is valid"));

pub fn urls(text: &str) -> Vec<Found> {
    [markdown(text), attributes(text), styles(text)].concat()
}

fn markdown(text: &str) -> Vec<Found> {
    let events = Parser::new(text).into_offset_iter();
    // A link by reference is found at its definition, which is where its URL is written.
    let definitions = events.reference_definitions().iter();
    let mut found: Vec<Found> = definitions
        .map(|(_, definition)| (definition.dest.to_string(), locate(text, &definition.span, "]:", &definition.dest)))
        .collect();
    for (event, construct) in events {
        if let Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) = event {
            let (scheme, opener) = match link_type {
                LinkType::Inline => ("", "]("),
                LinkType::Autolink => ("", "<"),
                LinkType::Email => ("mailto:", "<"),
                _ => continue,
            };
            found.push((format!("{scheme}{dest_url}"), locate(text, &construct, opener, &dest_url)));
        }
    }
    found
}

/// Where `url` follows the last `opener` of a construct. Failing that, the whole construct.
fn locate(text: &str, construct: &Range<usize>, opener: &str, url: &str) -> Range<usize> {
    let located = text[construct.clone()].rfind(opener).and_then(|at| {
        let tail = construct.start + at;
        let source = View::new(&text[tail..construct.end]);
        [source.clone(), source.undo_each(&[MARKDOWN, ENTITY])].iter().find_map(|view| {
            let start = view.text().find(url)?;
            Some(shift(view.source(start..start + url.len()), tail))
        })
    });
    located.unwrap_or(construct.clone())
}

fn attributes(text: &str) -> Vec<Found> {
    let mut found = Vec::new();
    let mut unquoted_end = 0;
    for attribute in ATTRIBUTE.captures_iter(text) {
        let Some(range) = value(text, attribute.get_match().end(), '>', &mut unquoted_end) else { continue };
        let view = View::new(&text[range.clone()]).undo_each(&[ENTITY]);
        let name = attribute[1].to_ascii_lowercase();
        let is_list = name.ends_with("srcset") || name == "ping";
        let urls = if is_list { list(view.text()) } else { vec![view.text().trim_ascii()] };
        for url in urls {
            let start = url.as_ptr().addr() - view.text().as_ptr().addr();
            found.push((url.to_owned(), shift(view.source(start..start + url.len()), range.start)));
        }
    }
    found
}

/// The URLs of a list such as `a.png 1x,b.png 2x`. Sizes come along, and are dropped later as relative links.
fn list(value: &str) -> Vec<&str> {
    let words = value.split_ascii_whitespace().map(|word| match word.split_once(',') {
        Some((size, url)) if !size.contains([':', '/', '\\']) => url,
        _ => word,
    });
    words.map(|url| url.trim_matches(',')).collect()
}

fn styles(text: &str) -> Vec<Found> {
    let view = View::new(text).undo_each(&[ENTITY]);
    let mut unquoted_end = 0;
    let ranges = CSS_URL.find_iter(view.text()).filter_map(|opener| {
        let is_quoted = view.text()[opener.end()..].starts_with(['"', '\'']);
        (is_quoted || opener.as_str().contains('('))
            .then(|| value(view.text(), opener.end(), ')', &mut unquoted_end))?
    });
    let decode = |range: &Range<usize>| View::new(&view.text()[range.clone()]).undo_each(&[CSS]).text().to_owned();
    ranges.map(|range| (decode(&range), view.source(range))).collect()
}

/// The value at `start`: in quotes, or else up to white space or `closer`. Nothing starts inside an unquoted one.
fn value(text: &str, start: usize, closer: char, unquoted_end: &mut usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    if let Some(quote) = rest.chars().next().filter(|c| matches!(c, '"' | '\'')) {
        return Some(start + 1..start + 1 + rest[1..].find(quote)?);
    }
    if start < *unquoted_end {
        return None;
    }
    // In CSS, a space may be the end of an escape.
    let mut in_escape = false;
    let ends_value = |c: char| {
        let ends = c.is_ascii_whitespace() && !in_escape || c == closer || c == '<';
        in_escape = c == '\\' && closer == ')' || in_escape && c.is_ascii_hexdigit();
        ends
    };
    let length = rest.find(ends_value).unwrap_or(rest.len());
    *unquoted_end = start + length;
    // Unless it is closed, it may be prose that only looks like an attribute.
    let is_closed = rest[length..].starts_with(closer);
    Some(start..start + if is_closed { length } else { rest[..length].trim_end_matches(TRAILING).len() })
}

fn shift(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
