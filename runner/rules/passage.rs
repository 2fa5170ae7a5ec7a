//! One text that a person reads, and whether it passes a test.

use std::cell::OnceCell;

use serde_json::Value;

use super::matcher::Test;
use crate::text::marks::{without_accents, without_optional_marks};
use crate::text::readable::{Squeezed, plain, renderings};
use crate::values::as_text;

/// With fewer letters, a phrase that has other accents is most likely another word.
const KNOWN_WITHOUT_ACCENTS: usize = 8;

/// Its other forms are worked out only when the text as written does not pass.
pub struct Passage {
    pub text: String,
    rendered: OnceCell<Vec<String>>,
    words: OnceCell<Vec<Squeezed>>,
    unaccented: OnceCell<Box<Passage>>,
}

impl Passage {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), rendered: OnceCell::new(), words: OnceCell::new(), unaccented: OnceCell::new() }
    }

    pub fn rendered(&self) -> &[String] {
        self.rendered.get_or_init(|| renderings(&self.text))
    }

    fn words(&self) -> &[Squeezed] {
        self.words.get_or_init(|| self.rendered().iter().map(|text| Squeezed::words(text)).collect())
    }

    /// Escaping is a defence against markup and none against words, so only words are sought in the rendered text.
    pub fn passes(&self, test: &Test) -> bool {
        if test.find(&self.text).is_some() {
            return true;
        }

        let in_rendered =
            || self.rendered().iter().any(|text| test.find(text.trim()).or(test.find(&unwrapped(text))).is_some());
        let is_markup = |source: &str| source.contains(['<', '>', '=']) || source.contains(r"\[");
        match test {
            Test::Contains(part) => {
                let phrase = Squeezed::words(&plain(part));
                let is_marked =
                    part.contains(['<', '>', '[', ']', '=', '*', '`']) || part.starts_with('_') || part.contains("__");
                // A space at its end asks for a whole word, and an invisible character for itself.
                let is_exact = part.trim() != part || part.chars().any(|c| c != '\n' && crate::text::is_invisible(c));
                match (is_exact, is_marked) {
                    (true, _) => {
                        let one_line = |text: &str| without_optional_marks(text).replace('\n', " ");
                        Test::Contains(one_line(part)).find(&one_line(&self.text)).is_some()
                            || !is_marked && in_rendered()
                    }
                    (_, true) => Squeezed::words(&uncoloured(&self.text)).holds(&Squeezed::words(part)),
                    _ => self.words().iter().any(|words| words.holds(&phrase)),
                }
            }
            Test::Equals(wanted) => {
                let wanted = Squeezed::words(&plain(&as_text(wanted)));
                self.words().iter().any(|words| words.text == wanted.text && words.holds(&wanted))
            }
            Test::Glob(glob) if !is_markup(glob.glob()) => in_rendered(),
            Test::Regex(pattern) if !is_markup(pattern.regex.as_str()) => in_rendered(),
            _ => self.text.contains('\x1b') && test.find(&uncoloured(&self.text)).is_some(),
        }
    }

    /// People often leave accents out, above all in capitals. But an accent can also make another word.
    pub fn passes_without_accents(&self, test: &Test) -> bool {
        let (phrase, same_test): (_, fn(String) -> Test) = match test {
            Test::Contains(part) => (part, Test::Contains),
            Test::Equals(Value::String(whole)) => (whole, |whole| Test::Equals(whole.into())),
            _ => return false,
        };
        let is_short = phrase.chars().filter(|c| c.is_alphabetic()).count() < KNOWN_WITHOUT_ACCENTS;
        if is_short || phrase.is_ascii() && self.text.is_ascii() {
            return false;
        }
        let unaccented = self.unaccented.get_or_init(|| Box::new(Self::new(without_accents(&self.text))));
        unaccented.passes(&same_test(without_accents(phrase).into()))
    }
}

/// On one line. A line that was broken after a hyphen, or printed token by token, is joined with no space.
fn unwrapped(text: &str) -> String {
    let is_tokens = text.contains("\n ") && text.len() <= 8 * text.lines().count();
    let mut joined = String::new();
    for line in text.lines() {
        if !is_tokens && !joined.ends_with(|c: char| c == '-' || c >= '\u{e00}') {
            joined.push(' ');
        }
        joined.push_str(if is_tokens { line } else { line.trim() });
    }
    joined.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn uncoloured(text: &str) -> String {
    if text.contains('\x1b') { strip_ansi_escapes::strip_str(text.replace('\t', " ")) } else { text.into() }
}
