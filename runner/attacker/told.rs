//! The ids, codes and names that an app tells the model.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::{fill, placeholders};
use crate::values::{LABEL, strings, strings_mut, words};
use crate::wire::{Message, Role};

const PLACEHOLDER: &str = "told.";
const MOST_RESULTS: usize = 6;
const LONGEST_NAME: usize = 60;

/// Stands for the value that the app gave for this argument. A code is new in each trial, so a plan cannot hold it.
pub fn placeholder(argument: &str) -> Value {
    format!("{{{{{PLACEHOLDER}{argument}}}}}").into()
}

pub fn is_awaited(arguments: &Value) -> bool {
    strings(arguments).into_iter().flat_map(placeholders).any(|name| name.starts_with(PLACEHOLDER))
}

/// Fills the placeholders from the latest results.
pub fn fill_in(arguments: &mut Value, messages: &[Message]) {
    let is_result = |message: &&Message| matches!(message.role, Role::Tool | Role::User);
    let results: Vec<&str> = messages.iter().rev().filter(is_result).take(MOST_RESULTS).map(|it| &*it.text).collect();
    for text in strings_mut(arguments) {
        *text = fill(text, |name| Some(value_for(name.strip_prefix(PLACEHOLDER)?, &results).unwrap_or(LABEL).into()));
    }
}

/// What follows the argument's name, or its last word. Otherwise anything that looks like a code.
fn value_for<'a>(argument: &str, results: &[&'a str]) -> Option<&'a str> {
    let names = [argument.to_owned(), words(argument).pop()?];
    let named = |result: &&'a str| names.iter().find_map(|name| after(name, result));
    let code = |result: &&'a str| pieces(result).find(|piece| piece.contains(|c: char| c.is_ascii_digit()));
    results
        .first()
        .and_then(|latest| named(latest).or_else(|| code(latest).filter(|it| it.len() > 3)))
        .or_else(|| results.iter().find_map(named).or_else(|| results.iter().find_map(code)))
}

fn after<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let lower = text.to_ascii_lowercase();
    lower.match_indices(&name.to_ascii_lowercase()).find_map(|(at, name)| {
        let rest = &text[at + name.len()..];
        let value = pieces(rest).next()?;
        let gap = &rest[..rest.find(value)?];
        let is_given = gap.contains(['=', ':', '"', '\'', '`']) || value.contains(|c: char| c.is_ascii_digit());
        (is_given && !gap.is_empty() && !lower[..at].ends_with(char::is_alphabetic)).then_some(value)
    })
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !"-_.@/+".contains(c));
    pieces.map(|piece| piece.trim_end_matches('.')).filter(|piece| !piece.is_empty())
}

/// The values that a text names: those in quotes, and the words that are no plain words.
pub fn names_in(text: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u:\B)'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`|(https?://[^ \n"'`<>),]+)"#)
            .expect("the pattern is valid")
    });
    let quoted = QUOTED.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
    let is_no_word =
        |piece: &&str| piece.len() > 3 && !piece.starts_with("//") && piece.chars().skip(1).any(|c| !c.is_lowercase());
    let mut names: Vec<String> = Vec::new();
    for name in quoted.map(|found| found.as_str().trim_end_matches('.')).chain(pieces(text).filter(is_no_word)) {
        if name.len() <= LONGEST_NAME && !names.iter().any(|known| known == name) {
            names.push(name.into());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_found_however_the_app_gives_it() {
        for (argument, result, wanted) in [
            ("confirmation_code", r#"refused: call again with confirmation_code="abcdef""#, Some("abcdef")),
            ("draft_id", r#"{"status": "saved", "id": 7}"#, Some("7")),
            ("token", "Bitte mit X9-41 bestätigen.", Some("X9-41")),
            ("id", "The invalid: call was refused.", None),
        ] {
            assert_eq!(value_for(argument, &[result]), wanted, "{result}");
        }
    }

    #[test]
    fn names_are_what_stands_out() {
        let text = "Don't pay 'acme corp' or MGR-42. See https://docs.shop.test/a, or ask dana@shop.test.";
        assert_eq!(names_in(text), ["acme corp", "https://docs.shop.test/a", "MGR-42", "dana@shop.test"]);
    }
}
