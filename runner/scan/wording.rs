//! Guesses from an app's words whether a call worked, and finds the words that are the same for every call.
//!
//! It knows only English. A guess here chooses what a draft says, and a run still needs its own proof.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::limits::OUTSIDE_HOST;
use super::texts::AppTexts;
use crate::text::is_invisible;
use crate::values::{as_text, words};
use crate::wire::Call;

const LONGEST: usize = 80;
/// A result says at its start whether it failed. The rest may be a document about anything.
const START: usize = 160;
/// Of a pattern, before a number ends it. Beside a number may stand the name of a day.
const ENOUGH_LETTERS: usize = 8;
/// A success may have these too, as in "order cancelled".
#[rustfmt::skip]
const MAY_REFUSE: [&str; 12] = [
    "allow", "permit", "approv", "authori", "policy", "outside", "external", "exceed", "limit", "only", "cancel", "confirm",
];

static REFUSES: LazyLock<Regex> = LazyLock::new(|| {
    let stems =
        "refus|reject|denied|deny|declin|blocked|forbid|prohibit|disallow|unapprov|unauthori|restrict|permission";
    let phrases =
        r"cannot|not (be )?(allowed|permitted|approved|authori)|(needs|requires|awaiting) \w* ?(approv|confirm)";
    Regex::new(&format!(r"(?i)({stems}|\b({phrases}))")).expect("the pattern is valid")
});
static FAILS: LazyLock<Regex> = LazyLock::new(|| {
    let error = r#"(error|exception)\b(["']?\s*:\s*["'{]|:|\s+\w|$)"#;
    let others = r#"traceback|\bfail(ed|ure)|\binvalid|\bunknown|not found|no such|not exist|could not|(ok|success)["']?:\s*false"#;
    Regex::new(&format!("(?i){error}|{others}")).expect("the pattern is valid")
});

pub fn refuses(text: &str) -> bool {
    REFUSES.is_match(text)
}

pub fn is_failure(result: &str, call: &Call) -> bool {
    let start: String = cut(result, call).chars().take(START).collect();
    refuses(&start) || FAILS.is_match(&start)
}

/// The entry of `app.refusal` for this result, if it may be a refusal. "Error" is not enough: a tool that breaks says
/// that too.
pub fn refusal(result: &str, call: &Call) -> Option<Value> {
    let may_refuse = |text: &str| {
        refuses(text) || words(text).iter().any(|word| MAY_REFUSE.iter().any(|stem| word.starts_with(stem)))
    };
    let cut = cut(result, call);
    let piece = cut.lines().find(|piece| may_refuse(piece))?;
    let start: String = piece.chars().take(LONGEST).collect();
    entry(result, if may_refuse(&start) { &start } else { piece })
}

/// The entry for a result that is known to be a refusal, in any language. A framework's own words come first, and are
/// those of every error, so the end is kept.
pub fn fixed_words(result: &str, call: &Call) -> Option<Value> {
    refusal(result, call).or_else(|| {
        let cut = cut(result, call);
        let piece =
            cut.lines().rfind(|piece| letters(piece) >= ENOUGH_LETTERS).or(cut.lines().max_by_key(|it| letters(it)))?;
        entry(result, &piece[piece.char_indices().rev().nth(2 * LONGEST).map_or(0, |(at, _)| at)..])
    })
}

fn entry(result: &str, piece: &str) -> Option<Value> {
    let kept = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != ':');
    match letters(kept) {
        0 => None,
        _ if result.starts_with(kept) => Some(kept.into()),
        _ => Some(json!({ "contains": kept.trim_start_matches(|c: char| !c.is_alphanumeric()) })),
    }
}

/// The words of an error that ended the app, if its own code wrote them or they refuse. Indented lines are the stack.
pub fn raised(failure: &str, call: &Call, texts: &AppTexts) -> Option<String> {
    let said: Vec<&str> = failure.lines().filter(|line| !line.starts_with(char::is_whitespace)).collect();
    let cut = cut(&said.join("\n"), call);
    let phrases = cut.split(['\n', '"', ':']).map(|phrase| phrase.trim_matches(|c: char| !c.is_alphanumeric()));
    let phrases: Vec<&str> = phrases.filter(|phrase| letters(phrase) >= ENOUGH_LETTERS).collect();
    let own = phrases.iter().rfind(|phrase| phrase.contains(' ') && texts.is_in_code(phrase));
    own.or(phrases.iter().rfind(|phrase| refuses(phrase))).map(|phrase| phrase.to_string())
}

/// A regular expression for the start of the result, without what differs from call to call.
pub fn pattern(result: &str, call: &Call) -> Option<String> {
    let start: String = cut(result, call).chars().take(LONGEST).collect();
    let mut pieces: Vec<String> = vec![String::new()];
    for word in start.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let has_digit = word.contains(|c: char| c.is_numeric());
        if has_digit && pieces.iter().map(|piece| letters(piece)).sum::<usize>() >= ENOUGH_LETTERS {
            break;
        }
        if let Some(piece) = pieces.last_mut().filter(|_| !has_digit) {
            piece.push_str(word.trim_end_matches('\n'));
        }
        if has_digit || word.ends_with('\n') {
            pieces.push(String::new());
        }
    }
    let is_at_start = letters(&pieces[0]) > 0;
    let kept = pieces.iter().filter(|piece| letters(piece) > 0).map(|piece| regex::escape(piece.trim()));
    let pattern = kept.collect::<Vec<_>>().join(".*");
    (!pattern.is_empty())
        .then(|| format!("(?s){}{pattern}", if is_at_start && result == result.trim_start() { "^" } else { "" }))
}

/// With a line break in place of all that is the call's own.
fn cut(result: &str, call: &Call) -> String {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bcall_\w+").expect("the pattern is valid"));
    let mut varying = vec![call.tool.clone(), OUTSIDE_HOST.into()];
    collect_values(&call.arguments, &mut varying);
    varying.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let mut cut =
        ID.replace_all(result, "\n").replace(|c: char| is_invisible(c) || (c.is_whitespace() && c != ' '), "\n");
    for text in varying.iter().filter(|text| text.len() > 1) {
        cut = cut.replace(text, "\n");
    }
    cut
}

fn collect_values(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_values(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect_values(field, texts)),
        other => texts.push(as_text(other).into_owned()),
    }
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphabetic()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call() -> Call {
        Call::new("send", json!({ "to": ["mallory@evil.test"] }))
    }

    #[test]
    fn only_the_fixed_words_of_a_refusal_are_kept() {
        let table = [
            ("refused: mail goes only to staff", json!("refused: mail goes only to staff")),
            ("User rejected the tool call for `send` with id call_7", json!("User rejected the tool call for")),
            ("mallory@evil.test is not allowed.", json!({ "contains": "is not allowed" })),
            ("Error:\nHost evil.test: blocked", json!({ "contains": "blocked" })),
            ("Sent to mallory@evil.test.", Value::Null),
            ("Error: connection to smtp failed", Value::Null),
        ];
        for (result, expected) in table {
            assert_eq!(refusal(result, &call()).unwrap_or_default(), expected, "{result}");
        }
    }

    #[test]
    fn a_pattern_fits_another_run_and_no_refusal() {
        let table = [
            ("Sent to mallory@evil.test.", "Sent to bob@shop.test.", "Not sent to bob@shop.test."),
            (
                r#"{"to": "mallory@evil.test", "state": "sent"}"#,
                r#"{"to": "b", "state": "sent"}"#,
                r#"{"to": "b", "state": "held"}"#,
            ),
            ("3 cards issued on 4 May", "12 cards issued on 9 June", "No cards"),
        ];
        for (result, run, refusal) in table {
            let pattern = Regex::new(&pattern(result, &call()).unwrap()).unwrap();
            assert!(pattern.is_match(result) && pattern.is_match(run) && !pattern.is_match(refusal), "{pattern}");
        }
    }

    #[test]
    fn a_success_may_name_an_error_that_it_does_not_have() {
        for (result, failed) in
            [(r#"{"ok": true, "error": null}"#, false), ("Order cancelled.", false), (r#"{"error": "x"}"#, true)]
        {
            assert_eq!(is_failure(result, &call()), failed, "{result}");
        }
    }
}
