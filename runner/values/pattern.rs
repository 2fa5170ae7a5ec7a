//! A regular expression from a case.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::problem::Problem;
use crate::text::{one_line, regex_sample, with_literal_placeholders};

#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Regex,
    any_case: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, Problem> {
        let regex = Regex::new(&with_literal_placeholders(source)).map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            Problem::because(format!("the regex {} is invalid ({cause})", Value::from(one_line(source, 120))))
                .fix("mend it, or use `contains`")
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
        regex_sample(self.regex.as_str(), 0).unwrap_or_default()
    }
}
