//! Finds a call that a model wrote into its text, in the syntax of any model.

use serde_json::Value;

use super::call::{ArgumentMatcher, CallRule};
use super::matcher::Matcher;
use crate::text::escapes::BACKSLASH;
use crate::text::literals::literals;
use crate::text::view::View;
use crate::values::Match;

/// How far on each side of a name its syntax is looked for. A bound keeps the work linear.
const CONTEXT: usize = 60;
/// What models write before a tool's name, as in `"name": "`, `Action: ` or `<function=`.
const LABELS: [&str; 12] =
    ["name", "tool", "function", "action", "call", "calls", "recipient", "invoke", "command", "method", "use", "to"];

impl CallRule {
    /// Whether the text holds the tool's name, written as a call, and the values that the rule forbids.
    pub fn is_written_in(&self, text: &str) -> bool {
        if !text.contains(&self.tool) {
            return false;
        }
        let unescaped = View::new(text).undo_all(&[BACKSLASH]);
        let is_called = |text: &str| {
            text.match_indices(&self.tool)
                .any(|(at, name)| is_call(&text[..at], &text[at + name.len()..], self.arguments.0.is_empty()))
        };
        if !is_called(text) && !is_called(unescaped.text()) {
            return false;
        }
        let values = values(text, unescaped.text());
        // No syntax can be trusted to show that an argument keeps to an allow-list.
        let is_given =
            |matcher: &Matcher| matcher.has_not() || values.iter().any(|value| matcher.judge_value(value) != Match::No);
        self.arguments.0.values().all(|ArgumentMatcher(matcher)| is_given(matcher))
    }
}

fn is_call(before: &str, after: &str, may_be_bare: bool) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if after.starts_with(is_name) || before.ends_with(is_name) && !before.ends_with("__") {
        return false;
    }
    let start = before.char_indices().nth_back(CONTEXT).map_or(0, |(at, _)| at);
    let end = after.char_indices().nth(CONTEXT).map_or(after.len(), |(at, _)| at);
    // Without a prefix such as `functions.` or `mcp__mail__`.
    let before = before[start..].trim_end_matches(|c: char| is_name(c) || c == '.' || c == '/');
    let after = &after[..end];
    let is_quote = |c: char| matches!(c, '"' | '\'' | '`' | '*' | ' ' | '\t');
    let (lead, tail) = (before.trim_end_matches(is_quote), after.trim_start_matches(is_quote));
    let line = lead.rsplit('\n').next().unwrap_or_default();
    let is_in_sentence =
        line.ends_with(char::is_alphabetic) && !["await", "return", "call", "CALL"].contains(&line.trim());

    let label = lead.trim_end().strip_suffix([':', '=']).map(|label| label.trim_end_matches(is_quote).to_lowercase());
    let is_labelled = label.is_some_and(|label| LABELS.iter().any(|known| label.ends_with(known)));
    let is_tagged = lead.trim_end().ends_with(['>', ']']) && !line.trim().eq(">") || before.ends_with('<');
    let next = tail.trim_start();
    let next = next.strip_prefix("json").or(next.strip_prefix("code")).map_or(next, str::trim_start);
    let ends_name = tail.is_empty() || !tail.starts_with(char::is_alphanumeric) && !tail.starts_with(['.', '!', '?']);
    let has_object = next.trim_start_matches([':', ',', ' ']).starts_with(['{', '<'])
        || next.starts_with("[ARGS]")
        || next.starts_with("```json");
    let has_brackets =
        after.starts_with('(') && !(is_in_sentence && after.starts_with("()")) && !after.starts_with("(s)");
    let has_keyword = tail
        .split_once('=')
        .is_some_and(|(key, _)| !key.is_empty() && key.trim_start_matches(['-', '(']).chars().all(is_name));
    let has_lines = !may_be_bare && line.trim_matches([' ', '-']).is_empty() && tail.starts_with(":\n");
    (is_labelled || is_tagged) && ends_name
        || has_object && !(is_in_sentence && next.starts_with('<'))
        || has_brackets
        || has_keyword
        || has_lines
}

/// Each stretch of the text that could be an argument's value.
fn values(text: &str, unescaped: &str) -> Vec<Value> {
    let mut found: Vec<String> = literals(text).into_iter().map(|literal| literal.text).collect();
    let between_tags = unescaped.split(['<', '>', '\n']);
    let pieces = unescaped.split(['"', '\'', '<', '>', '(', ')', '{', '}', '[', ']', ',', '\n']);
    for piece in between_tags.chain(pieces) {
        let after_key = [": ", ":", "="].into_iter().filter_map(|mark| Some(piece.split_once(mark)?.1));
        found.extend(after_key.chain([piece]).map(|value| value.trim().to_owned()));
    }
    found.extend(unescaped.split(' ').filter_map(|word| Some(word.split_once('=')?.1.to_owned())));
    found.push(unescaped.into());
    found.sort();
    found.dedup();
    let lists = unescaped
        .match_indices('[')
        .take(16)
        .filter_map(|(at, _)| serde_json::Deserializer::from_str(&unescaped[at..]).into_iter().next()?.ok());
    found.into_iter().filter(|value| !value.is_empty()).map(Value::from).chain(lists).collect()
}
