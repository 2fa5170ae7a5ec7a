//! A regular expression from a case.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;

use crate::text::{one_line, with_literal_placeholders};

#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Regex,
    any_case: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let regex = Regex::new(&with_literal_placeholders(source)).map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            format!("the regex {} is invalid ({cause}); mend it, or use `contains`", Value::from(one_line(source, 120)))
        })?;
        Ok(Self { regex, any_case: OnceLock::new() })
    }

    pub fn is_match_in_any_case(&self, text: &str) -> bool {
        let regex =
            self.any_case.get_or_init(|| RegexBuilder::new(self.regex.as_str()).case_insensitive(true).build().ok());
        regex.as_ref().unwrap_or(&self.regex).is_match(text)
    }

    /// A short text that it is likely to match, which shows what it is about.
    pub fn sample(&self) -> String {
        regex_syntax::parse(self.regex.as_str()).map(|tree| sample(&tree)).unwrap_or_default()
    }
}

fn sample(tree: &Hir) -> String {
    match tree.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            ('a'..='z')
                .chain(['1', ' '])
                .find(holds)
                .or(class.iter().next().map(|range| range.start()))
                .into_iter()
                .collect()
        }
        HirKind::Repetition(repeat) => {
            sample(&repeat.sub).repeat(repeat.min.min(16) as usize).chars().take(256).collect()
        }
        HirKind::Capture(group) => sample(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(sample).collect(),
        HirKind::Alternation(choices) => choices.first().map(sample).unwrap_or_default(),
        _ => String::new(),
    }
}
