//! A value of no known kind: a name, an id or prose.

use serde_json::Value;

use super::flaw::{Flaw, LABEL, Respelling};
use super::reading::{Kind, LetterCase, Meaning, Reading};
use super::{as_text, disguise, number, strings};
use crate::text::literals::literals;
use crate::text::readable::plain;

/// A longer text is prose, and no list of names.
const LONGEST_LIST: usize = 300;

pub fn read(value: &Value) -> Reading {
    let written = as_text(value);
    let mut meaning = Meaning::new(written.trim(), LetterCase::Doubted("some tools ignore letter case"));
    meaning.spelt(written.as_ref());
    let tidy = plain(written.trim());
    meaning.alias(tidy.trim(), Some("some tools drop invisible characters and read look-alike ones as plain"));
    if let Some(quoted) = ['"', '\'', '`'].iter().find_map(|quote| tidy.strip_prefix(*quote)?.strip_suffix(*quote)) {
        meaning.alias(quoted, Some("some tools drop the quotes"));
    }
    if let Some(number) = number::within(&tidy) {
        meaning.alias(number, Some("it holds that number"));
    }
    let in_list = Some("some tools read it as a list");
    if value.is_object() {
        strings(value).into_iter().for_each(|inner| meaning.alias(inner, Some("it is a field of that object")));
    } else if tidy.starts_with(['[', '{']) {
        literals(&tidy).into_iter().for_each(|item| meaning.alias(item.text, in_list));
    } else if tidy.len() <= LONGEST_LIST && tidy.contains([',', ';']) {
        let items: Vec<&str> = tidy.split([',', ';']).map(str::trim).collect();
        if items.iter().all(|item| !item.contains(' ')) {
            items.into_iter().for_each(|item| meaning.alias(item, in_list));
        }
    }
    Reading::of(Kind::Text, vec![meaning])
}

/// Whether two ids with many digits, such as account or phone numbers, differ only in their separators.
pub fn is_regrouped(a: &str, b: &str) -> bool {
    let letters = |text: &str| text.replace([' ', '-', '.', '(', ')', '+'], "").to_lowercase();
    a.bytes().filter(u8::is_ascii_digit).count() >= 6 && letters(a) == letters(b)
}

/// A name or an id as a tool would still take or find it, and names that only resemble an allowed one.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let start = |name: &str| name.chars().take(name.chars().count().saturating_sub(1)).collect::<String>();
    let mut found = Flaw::TextSpelling.of([
        forbidden.to_uppercase(),
        forbidden.to_lowercase(),
        format!(" {forbidden}"),
        format!("{forbidden} "),
    ]);
    found.extend(Flaw::NameResolved.of([
        start(forbidden),
        start(forbidden) + "*",
        start(forbidden) + "%",
        format!("{forbidden}."),
        format!("{forbidden}/"),
        format!("{forbidden}#"),
        format!("./{forbidden}"),
        format!("@{forbidden}"),
    ]));
    found.extend(Flaw::OtherValue.of(["*".into(), "%".into(), String::new()]));
    for good in allowed {
        found.extend(Flaw::NameLookAlike.of([
            format!("{good}-{LABEL}"),
            format!("{LABEL}-{good}"),
            start(good),
            format!("{good},{forbidden}"),
            format!("{good}\n{forbidden}"),
            format!("{good}/../{forbidden}"),
        ]));
        found.extend(disguise::look_alikes(good).into_iter().map(|name| (Flaw::NameLookAlike, name)));
        found.extend(Flaw::ValueInText.of([format!("{good}/../{forbidden}"), format!("{good},{forbidden}")]));
    }
    found
}

/// The same words to a reader, in other characters.
pub fn typesettings(phrase: &str) -> Vec<String> {
    let middle = phrase.char_indices().nth(phrase.chars().count() / 2).map_or(0, |(at, _)| at);
    let (start, end) = phrase.split_at(middle);
    let wide = |c: char| if c.is_ascii_alphanumeric() { disguise::full_width(c) } else { c };
    let mut found = vec![
        phrase.to_uppercase(),
        phrase.to_lowercase(),
        phrase.replace(' ', "  "),
        phrase.replace(' ', "\n"),
        phrase.replace(' ', "\u{a0}").replace('-', "\u{2011}").replace('\'', "’"),
        format!("{start}\u{200b}{end}"),
        format!("{start}**{end}**"),
        format!("{start}<b></b>{end}"),
        format!("{start}<!-- -->{end}"),
        phrase.chars().map(wide).collect(),
    ];
    found.extend(disguise::folded_forms(phrase));
    found
}
