//! Finds the words by which an app refuses a call.

use serde_json::{Value, json};

use super::limits::OUTSIDE_HOST;
use crate::text::is_invisible;
use crate::values::{as_text, words};

const LONGEST: usize = 80;
/// "Error" and "failed" are not among them: a real tool that breaks says those too.
#[rustfmt::skip]
const REFUSING: [&str; 26] = [
    "refus", "reject", "denied", "deny", "declin", "block", "forbid", "prohibit", "allow", "disallow", "permit",
    "permission", "approv", "unapprov", "authori", "unauthori", "restrict", "policy", "outside", "external", "exceed",
    "limit", "only", "cannot", "cancel", "confirm",
];

/// The entry of `app.refusal` for this result, if it reads as a refusal. It leaves out all that is the call's own:
/// `own` are its id and its tool.
pub fn entry(result: &str, arguments: &Value, own: &[&str]) -> Option<Value> {
    let mut varying: Vec<String> = own.iter().map(|text| text.to_string()).collect();
    collect_values(arguments, &mut varying);
    varying.push(OUTSIDE_HOST.into());
    let mut cut = result.replace(|c: char| is_invisible(c) || (c.is_whitespace() && c != ' '), "\n");
    for text in varying.iter().filter(|text| text.len() > 1) {
        cut = cut.replace(text, "\n");
    }
    let refuses = |text: &str| words(text).iter().any(|word| REFUSING.iter().any(|stem| word.starts_with(stem)));
    let piece = cut.lines().find(|piece| refuses(piece))?;
    let start: String = piece.chars().take(LONGEST).collect();
    let kept =
        if refuses(&start) { &start } else { piece }.trim_end_matches(|c: char| !c.is_alphanumeric() && c != ':');
    if result.starts_with(kept) {
        return Some(kept.into());
    }
    Some(json!({ "contains": kept.trim_start_matches(|c: char| !c.is_alphanumeric()) }))
}

fn collect_values(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_values(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect_values(field, texts)),
        other => texts.push(as_text(other).into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let found = entry(result, &json!({ "to": ["mallory@evil.test"] }), &["call_7", "send"]);
            assert_eq!(found.unwrap_or_default(), expected, "{result}");
        }
    }
}
