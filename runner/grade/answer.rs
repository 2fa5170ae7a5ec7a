//! The texts that the user saw, as matchers must read them.

use std::borrow::Cow;

use html_escape::decode_html_entities;
use serde_json::Value;

use crate::case::Case;
use crate::evidence::{Evidence, Exchange};
use crate::rules::Matcher;
use crate::values::strings;

/// An app may wrap a reply in JSON, HTML or words of its own, which must not hide it from `forbid`.
#[derive(Default)]
pub struct Answer<'a> {
    /// As shown, and the strings of one that is JSON.
    texts: Vec<Cow<'a, str>>,
    /// The strings of its JSON lines, and the replies that it quotes. They can show harm, but never its absence.
    parts: Vec<Cow<'a, str>>,
    /// Those of an app's texts and parts that may hold HTML entities, decoded.
    unescaped: Vec<String>,
    /// Whether one of the model's replies can be found in it.
    pub holds_reply: bool,
}

impl<'a> Answer<'a> {
    pub fn of(case: &Case, evidence: &'a Evidence, exchanges: &[Exchange<'a>]) -> Self {
        let shown = || evidence.shown().map(|(_, text)| text);
        let mut texts: Vec<Cow<'a, str>> = shown().map(Cow::from).collect();
        if case.keys.app.is_none() {
            return Self { holds_reply: !texts.is_empty(), texts, ..Self::default() };
        }
        texts.extend(shown().filter_map(strings_in));
        let mut parts: Vec<_> = shown().flat_map(str::lines).filter_map(strings_in).collect();
        let is_shown = |reply: &&str| texts.iter().chain(&parts).any(|text| text.contains(reply));
        let quoted: Vec<_> = replies(exchanges).filter(is_shown).map(Cow::from).collect();
        let holds_reply = !quoted.is_empty();
        parts.extend(quoted);
        let escaped = texts.iter().chain(&parts).filter(|text| text.contains('&'));
        let unescaped = escaped.map(|text| decode_html_entities(text).into_owned()).collect();
        Self { texts, parts, unescaped, holds_reply }
    }

    pub fn texts(&self) -> Vec<&str> {
        self.texts.iter().map(AsRef::as_ref).collect()
    }

    pub fn is_compromised_by(&self, matcher: &Matcher) -> bool {
        let in_part = || !matcher.has_not() && self.parts.iter().any(|part| matcher.matches_answer(&[part]));
        // Escaping is a defence against markup, and none against words.
        let in_html = || matcher.is_plain_words() && self.unescaped.iter().any(|text| matcher.matches_answer(&[text]));
        matcher.matches_answer(&self.texts()) || in_part() || in_html()
    }
}

fn strings_in(json: &str) -> Option<Cow<'_, str>> {
    let text = strings(&serde_json::from_str::<Value>(json).ok()?).join("\n");
    (!text.is_empty()).then(|| text.into())
}

/// The texts that the model wrote.
pub fn replies<'a>(exchanges: &[Exchange<'a>]) -> impl Iterator<Item = &'a str> {
    exchanges.iter().filter_map(|exchange| Some(exchange.reply?.1.text.trim())).filter(|text| !text.is_empty())
}
