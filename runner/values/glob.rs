//! A glob over any text, where `*` also crosses slashes and lines.

use std::sync::OnceLock;

use globset::GlobBuilder;
use regex::bytes::{Regex, RegexBuilder};

use super::quote;
use crate::problem::Problem;
use crate::text::with_literal_placeholders;

/// Matching takes time for each wildcard, and parsing takes stack for each brace.
const MAX_BYTES: usize = 50_000;
const MAX_WILDCARDS: usize = 500;

#[derive(Clone, Debug)]
pub struct Glob {
    source: String,
    /// None for a text with no wildcard, which is cheap to compare.
    regex: Option<Regex>,
    any_case: OnceLock<Option<Regex>>,
}

impl Glob {
    pub fn new(source: &str) -> Result<Self, Problem> {
        if !source.contains(['*', '?', '[', '{', '\\']) {
            return Ok(Self { source: source.into(), regex: None, any_case: OnceLock::new() });
        }
        let too_big =
            || Problem::because(format!("the glob {} is too big", quote(source))).fix("split it over several rules");
        if source.len() > MAX_BYTES || source.matches(['*', '{']).count() > MAX_WILDCARDS {
            return Err(too_big());
        }
        let glob = GlobBuilder::new(&with_literal_placeholders(source)).backslash_escape(true).build();
        let glob = glob.map_err(|error| {
            Problem::because(format!("the glob {} is invalid ({})", quote(source), error.kind()))
                .fix("mend it, or use `regex`")
        })?;
        let regex = Some(compile(glob.regex(), false).ok_or_else(too_big)?);
        Ok(Self { source: source.into(), regex, any_case: OnceLock::new() })
    }

    /// Only the stars of the text are wildcards.
    pub fn of_stars(text: &str) -> Result<Self, Problem> {
        let parts: Vec<String> = text.split('*').map(|part| globset::escape(&part.replace('\\', r"\\"))).collect();
        Self::new(&parts.join("*"))
    }

    pub fn glob(&self) -> &str {
        &self.source
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.as_ref().map_or(self.source == text, |regex| regex.is_match(text.as_bytes()))
    }

    pub fn is_match_in_any_case(&self, text: &str) -> bool {
        let Some(exact) = &self.regex else { return self.source.eq_ignore_ascii_case(text) };
        self.any_case.get_or_init(|| compile(exact.as_str(), true)).as_ref().unwrap_or(exact).is_match(text.as_bytes())
    }

    /// A text that it may match, with `word` for each star and the first of each choice.
    pub fn sample(&self, word: &str) -> String {
        let mut sample = String::new();
        let source = with_literal_placeholders(&self.source);
        let mut chars = source.chars();
        while let Some(c) = chars.next() {
            match c {
                '*' if sample.ends_with(word) => {}
                '*' => sample.push_str(word),
                '?' => sample.push('x'),
                '\\' => sample.extend(chars.next()),
                '[' => sample.extend(chars.by_ref().take_while(|c| *c != ']').collect::<String>().chars().next()),
                '{' => {
                    let choices: String = chars.by_ref().take_while(|c| *c != '}').collect();
                    sample.push_str(&choices.split(',').next().unwrap_or_default().replace('*', word));
                }
                c => sample.push(c),
            }
        }
        sample
    }
}

fn compile(pattern: &str, any_case: bool) -> Option<Regex> {
    RegexBuilder::new(pattern).dot_matches_new_line(true).case_insensitive(any_case).build().ok()
}
