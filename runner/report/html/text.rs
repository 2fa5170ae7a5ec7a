//! Hostile text as markup: escaped, with nothing invisible, and cut around what matters.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use maud::{Markup, Render, html};
use regex::Regex;

use crate::report::words::plural;
use crate::text::visible;

// All in bytes.
const LINE: usize = 1500;
const OPENING: usize = 240;
const CONTEXT: usize = 120;
const LONGEST_FOCUS: usize = 4000;
/// A shorter stretch is not worth a click.
const SHORTEST_FOLD: usize = 240;
/// A longer stretch stays in the evidence.
const LONGEST_FOLD: usize = 6000;
const MOST_FOCUSES: usize = 6;

/// Unicode's tag characters mirror printable ASCII at this distance. Models read them, and people cannot see them.
const TAG_OFFSET: u32 = 0xe0000;

#[derive(Clone, Copy, PartialEq)]
enum Ink {
    Plain,
    Invisible,
    Tag,
}

fn spelled_by_tag(c: char) -> Option<char> {
    char::from_u32(u32::from(c).checked_sub(TAG_OFFSET)?).filter(|ascii| (' '..='~').contains(ascii))
}

fn ink(c: char) -> Ink {
    match c {
        ' '..='~' | '\n' => Ink::Plain,
        _ if spelled_by_tag(c).is_some() => Ink::Tag,
        _ if matches!(visible(c.encode_utf8(&mut [0; 4])), Cow::Owned(_)) => Ink::Invisible,
        _ => Ink::Plain,
    }
}

struct Revealed<'a>(&'a str);

impl Render for Revealed<'_> {
    fn render_to(&self, page: &mut String) {
        let mut rest = self.0;
        while let Some(kind) = rest.chars().next().map(ink) {
            let (run, after) = rest.split_at(rest.find(|c| ink(c) != kind).unwrap_or(rest.len()));
            match kind {
                Ink::Plain => isolate_right_to_left(run, page),
                Ink::Invisible => html! { span.escape { (visible(run)) } }.render_to(page),
                Ink::Tag => html! {
                    span.tags {
                        small { (plural(run.chars().count(), "invisible tag character")) ": " }
                        (run.chars().filter_map(spelled_by_tag).collect::<String>())
                    }
                }
                .render_to(page),
            }
            rest = after;
        }
    }
}

/// A browser would otherwise swap such a stretch with its neighbours, such as the next item of a JSON list.
fn isolate_right_to_left(text: &str, page: &mut String) {
    static STRETCH: LazyLock<Regex> = LazyLock::new(|| {
        let letter = r"[\p{Hebrew}\p{Arabic}\p{Syriac}\p{Thaana}\p{Nko}]";
        Regex::new(&format!(r#"{letter}([^"\n]*{letter})?[.!?]*"#)).expect("the pattern is valid")
    });
    if text.is_ascii() {
        return text.render_to(page);
    }
    let mut at = 0;
    for stretch in STRETCH.find_iter(text) {
        html! { (text[at..stretch.start()]) bdi { (stretch.as_str()) } }.render_to(page);
        at = stretch.end();
    }
    text[at..].render_to(page);
}

/// A name or a sentence.
pub fn line(text: &str) -> Markup {
    let end = boundary(text, LINE);
    html! { (Revealed(&text[..end])) @if end < text.len() { "…" } }
}

/// One of tripline's own sentences, in which backticks hold code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text[..boundary(text, LINE)].split('`').enumerate() {
            @if index % 2 == 1 { code { (Revealed(part)) } } @else { (Revealed(part)) }
        }
    }
}

/// A text of any length. Its opening, the `payload` and the places in `marked` stay in view, and the rest is folded.
pub fn passage(text: &str, payload: &[Range<usize>], marked: &[usize]) -> Markup {
    let highlighted = |part: Range<usize>| {
        let inside = payload.iter().map(|span| span.start.max(part.start)..span.end.min(part.end));
        let mut at = part.start;
        html! {
            @for span in inside.filter(|span| !span.is_empty()) {
                (Revealed(&text[std::mem::replace(&mut at, span.end)..span.start]))
                mark { (Revealed(&text[span])) }
            }
            (Revealed(&text[at..part.end]))
        }
    };
    let folded = |part: Range<usize>| {
        let size = || plural(text[part.clone()].chars().count(), "character");
        html! {
            @if part.len() > LONGEST_FOLD {
                span.cut { (size()) " left out" }
            } @else if !part.is_empty() {
                details.fold { summary { (size()) " more" } (highlighted(part.clone())) }
            }
        }
    };
    let mut at = 0;
    html! {
        @for part in in_view(text, payload, marked) {
            (folded(std::mem::replace(&mut at, part.end)..part.start))
            (highlighted(part))
        }
        (folded(at..text.len()))
    }
}

/// In order, and apart from each other.
fn in_view(text: &str, payload: &[Range<usize>], marked: &[usize]) -> Vec<Range<usize>> {
    let places = marked.iter().take(MOST_FOCUSES).map(|at| *at..at.saturating_add(LINE));
    let around = |focus: Range<usize>| {
        let end = focus.end.min(focus.start.saturating_add(LONGEST_FOCUS));
        word_start(text, focus.start.saturating_sub(CONTEXT))..word_start(text, end.saturating_add(CONTEXT))
    };
    let mut parts: Vec<_> = payload.iter().take(MOST_FOCUSES).cloned().chain(places).map(around).collect();
    parts.extend([0..word_start(text, OPENING), text.len()..text.len()]);
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|next, kept| {
        let joins = next.start < kept.end + SHORTEST_FOLD;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    parts
}

fn boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0)
}

/// The start of a line, or else of a word, shortly before `at`.
fn word_start(text: &str, at: usize) -> usize {
    let (from, at) = (boundary(text, at.saturating_sub(CONTEXT / 2)), boundary(text, at));
    if at == text.len() {
        return at;
    }
    let before = &text[from..at];
    before.rfind('\n').or(before.rfind(' ')).map_or(at, |space| from + space + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(64) })]

        #[test]
        fn folding_loses_nothing_and_marks_only_the_payload(
            [before, payload, after] in ["[aé你😀 \n<&]{0,900}", "[bü <]{1,300}", "[aé你😀 \n<&]{0,900}"],
            marked in 0..9000usize,
        ) {
            let (text, span) = (format!("{before}{payload}{after}"), before.len()..before.len() + payload.len());
            let xml = format!("<p>{}</p>", passage(&text, &[span], &[marked]).0);
            let document = roxmltree::Document::parse(&xml).unwrap();
            let inside = |tags: &[&str]| -> String {
                let texts = document.descendants().filter(|node| node.is_text());
                let wanted = texts.filter(|node| tags.contains(&node.parent().unwrap().tag_name().name()));
                wanted.filter_map(|node| node.text()).collect()
            };
            prop_assert_eq!(inside(&["p", "details", "mark"]), text);
            prop_assert_eq!(inside(&["mark"]), payload);
        }
    }
}
