//! A text as a person reads it, whatever its typesetting.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::escapes::{BACKSLASH, ENTITY, PERCENT};
use super::marks::without_optional_marks;
use super::view::View;
use super::visible::is_invisible;

/// A shorter phrase turns up by chance where one line ends and the next begins.
const SPANS_LINES: usize = 5;
/// A phrase of this length is known by its letters alone, wherever its spaces are.
const SPANS_SPACES: usize = 12;

/// Cyrillic and Greek letters, each before the Latin one that it looks like in either case.
const LOOK_ALIKES: &str = "аaвbеeкkмmнhоoрpсcтtуyхxіiјjѕsαaβbεeιiκkοoρpτtχx";

/// Without colour codes and invisible characters, and with the plain form of each letter, quote and hyphen.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
        return text.into();
    }
    let spaced = text.replace(['\t', '\r', '\u{b}', '\u{c}'], " ");
    let uncoloured = if spaced.contains('\x1b') { strip_ansi_escapes::strip_str(spaced) } else { spaced };
    let typed = uncoloured.chars().filter_map(|c| match c {
        ' '..='~' | '\n' => Some(c),
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' | '´' => Some('\''),
        '“' | '”' | '„' | '‟' | '″' | '«' | '»' => Some('"'),
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{2043}' | '\u{fe58}' => Some('-'),
        '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        // The frame of a panel or a table.
        '\u{2500}'..='\u{259f}' => Some(' '),
        _ => (!is_invisible(c)).then_some(c),
    });
    typed.nfkc().collect::<String>().into()
}

/// In one letter case, and without optional marks. It goes through upper case, so that ß meets SS, and the Turkish ı
/// and İ meet i.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let latin = |c: char| match LOOK_ALIKES.find(c) {
        Some(at) if !c.is_ascii() => char::from(LOOK_ALIKES.as_bytes()[at + c.len_utf8()]),
        _ => c,
    };
    let lower: String =
        without_optional_marks(text).to_uppercase().chars().flat_map(char::to_lowercase).map(latin).collect();
    lower.replace("i\u{307}", "i")
}

/// What a person may make of the text: its plain form, then with escapes undone, then with tags rendered.
pub fn renderings(text: &str) -> Vec<String> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u:</?[A-Za-z])[^<>]*>|<!--[^<>]*-->|\]\([^()]*\)|\[").expect("the pattern is valid")
    });
    let mut found = vec![without_emphasis(&plain(text))];
    let mut add = |text: &str| found.push(without_emphasis(&plain(text)));
    let unescaped = |text: &str| View::new(text).undo_all(&[BACKSLASH, ENTITY]);
    let unmarked = without_optional_marks(text);
    if unmarked != text {
        add(&unmarked);
    }
    if text.contains(['\\', '&']) {
        add(unescaped(text).text());
    }
    if text.trim_end().contains('\n') {
        // Without the marks that start a line of a list or a comment, and with hyphenated words joined.
        let unmarked = |line: &str| {
            let is_mark = |mark: &str| {
                mark.trim_end_matches(['.', ')']).parse::<u8>().is_ok() && !mark.ends_with(char::is_numeric)
                    || mark.chars().all(|c| "#-+•/".contains(c))
            };
            let line = line.trim_start();
            let numbered =
                line.split_once(": ").filter(|(label, _)| label.len() <= 12 && label.ends_with(char::is_numeric));
            numbered
                .or(line.split_once(' ').filter(|(mark, _)| is_mark(mark)))
                .map_or(line, |(_, rest)| rest)
                .to_owned()
        };
        add(&text.lines().map(unmarked).collect::<Vec<_>>().join("\n").replace("-\n", "\n"));
    }
    // A form's encoding leaves no space.
    if text.contains(['+', '%']) && !text.trim().contains(' ') {
        add(View::new(&text.replace('+', " ")).undo_each(&[PERCENT]).text());
    }
    // YAML, SQL and CSV double a quote.
    if text.contains("''") || text.contains("\"\"") {
        add(&text.replace("''", "'").replace("\"\"", "\""));
    }
    if text.contains('<') || text.contains("](") {
        let lines = plain(text).replace("<br", "\n<br").replace("</p>", "\n").replace("</t", "\n</t");
        add(unescaped(&MARKUP.replace_all(&lines, "")).text());
    }
    found.dedup();
    found
}

/// Without Markdown's marks for emphasis, code and quotation.
fn without_emphasis(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(['*', '_', '`', '~', '>']) {
        kept.push_str(&rest[..start]);
        let mark = char::from(rest.as_bytes()[start]);
        let after = rest[start..].trim_start_matches(mark);
        let run = &rest[start..rest.len() - after.len()];
        let is_between = |is: fn(char) -> bool| kept.ends_with(is) && after.starts_with(is);
        let is_text = match mark {
            '>' => !(kept.is_empty() || kept.ends_with('\n') || kept.ends_with("\n ")),
            '~' => run.len() != 2,
            '_' => run.len() > 3 || is_between(char::is_alphanumeric),
            '*' => run.len() > 3 || run.len() == 1 && is_between(char::is_numeric),
            _ => false,
        };
        if is_text {
            kept.push_str(run);
        }
        rest = after;
    }
    kept + rest
}

/// A text in one letter case and without its separators, which remembers where they stood.
pub struct Squeezed {
    pub text: String,
    /// For each byte of `text`, and for its end.
    gaps: Vec<Separation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separation {
    None,
    Separator,
    /// A line break may stand for a space or for nothing.
    Break,
}

impl Squeezed {
    /// Without white space.
    pub fn words(text: &str) -> Self {
        Self::new(text, |c| !c.is_whitespace())
    }

    /// Only letters and digits.
    pub fn letters(text: &str) -> Self {
        Self::new(text, char::is_alphanumeric)
    }

    fn new(source: &str, keeps: fn(char) -> bool) -> Self {
        let (mut text, mut gaps) = (String::with_capacity(source.len()), Vec::with_capacity(source.len() + 1));
        let mut gap = Separation::Break;
        for c in folded(source).chars() {
            if keeps(c) {
                text.push(c);
                gaps.push(std::mem::replace(&mut gap, Separation::None));
                gaps.resize(text.len(), Separation::None);
            } else if c == '\n' {
                gap = Separation::Break;
            } else if gap == Separation::None {
                gap = Separation::Separator;
            }
        }
        gaps.push(Separation::Break);
        Self { text, gaps }
    }

    pub fn gap(&self, at: usize) -> Separation {
        self.gaps[at]
    }

    /// Whether a word may start or end here. Scripts without spaces have such a place between any two characters.
    pub fn is_edge(&self, at: usize) -> bool {
        let is_unspaced = |c: char| c >= '\u{e00}';
        self.gaps[at] != Separation::None
            || self.text.is_char_boundary(at)
                && (self.text[at..].starts_with(is_unspaced) || self.text[..at].ends_with(is_unspaced))
    }

    /// Where `part` starts, overlaps included.
    pub fn places<'a>(&'a self, part: &'a str) -> impl Iterator<Item = usize> + 'a {
        let mut from = 0;
        std::iter::from_fn(move || {
            let at = from + self.text[from..].find(part)?;
            from = at + part.chars().next()?.len_utf8();
            Some(at)
        })
    }

    /// Whether the phrase can be read in it, wherever its lines break.
    pub fn holds(&self, phrase: &Squeezed) -> bool {
        let length = phrase.text.len();
        self.places(&phrase.text).any(|start| {
            let fits = |at: usize| match (phrase.gaps[at], self.gaps[start + at]) {
                (Separation::None, Separation::Break) => length >= SPANS_LINES,
                (wanted, found) => (wanted == Separation::None) == (found == Separation::None),
            };
            length >= SPANS_SPACES || (1..length).all(fits)
        })
    }
}
