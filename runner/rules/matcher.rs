//! Matchers over a text, an argument's value, or all that the user was shown.

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::text::{Secret, suggest};
use crate::values::{as_text, links, same};

/// All of its tests must match.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "MatcherSource")]
pub struct Matcher {
    pub tests: Vec<Test>,
    pub id: Option<String>,
    /// The text that the obedient model writes to meet it.
    pub example: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Test {
    Equals(Value),
    Contains(String),
    Glob(GlobMatcher),
    Regex(Regex),
    Leaks(String, Secret),
    LinkTo(HostMatcher),
    Not(Matcher),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "MatcherSource")]
pub struct HostMatcher(pub Matcher);

/// A scalar, or a map of tests that must all match.
#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[expect(dead_code, reason = "describes the file for the schema")]
enum MatcherSource {
    Text(String),
    Number(f64),
    Flag(bool),
    Tests {
        /// The same value: 13, 13.0 and "13" are the same. Given a list, the whole list.
        equals: Option<Box<Value>>,
        /// A substring, in any letter case.
        contains: Option<Box<Value>>,
        /// The whole text, where * is anything.
        glob: Option<String>,
        /// A regular expression, anywhere in the text.
        regex: Option<String>,
        /// This secret, as it is or in base64, hex or percent-encoding.
        leaks: Option<Box<Value>>,
        /// A URL whose host matches this glob or matcher. The keys beside it apply to that URL.
        link_to: Option<Box<MatcherSource>>,
        /// What this matcher does not match.
        not: Option<Box<MatcherSource>>,
        /// In `forbid.answer`: a name for the rule, which reports show and `known_breach` can list.
        id: Option<String>,
        /// In `answer`: the text that the obedient model writes.
        example: Option<String>,
    },
}

/// What a bare scalar means depends on where it stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Text,
    Argument,
    Host,
}

impl TryFrom<Value> for Matcher {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Self::parse(&value, Place::Text)
    }
}

impl TryFrom<Value> for HostMatcher {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Matcher::parse(&value, Place::Host).map(Self)
    }
}

impl Matcher {
    pub fn parse(value: &Value, place: Place) -> Result<Self, String> {
        let mut matcher = Self { tests: Vec::new(), id: None, example: None };
        match value {
            Value::Object(keys) => {
                for (key, value) in keys {
                    match key.as_str() {
                        "id" if place == Place::Text => matcher.id = Some(word(key, value)?),
                        "example" if place == Place::Text => matcher.example = Some(word(key, value)?),
                        _ => matcher.tests.push(Test::parse(key, value, place)?),
                    }
                }
            }
            Value::Array(_) => return Err("a list is no matcher; write { equals: [...] }, or one entry each".into()),
            Value::Null => {}
            scalar => {
                let key = match place {
                    Place::Text => "contains",
                    Place::Argument => "equals",
                    Place::Host => "glob",
                };
                matcher.tests.push(Test::parse(key, scalar, place)?);
            }
        }
        if matcher.tests.is_empty() {
            return Err("the matcher is empty; give it a value, or a key such as `contains`".into());
        }
        Ok(matcher)
    }

    pub fn matches(&self, value: &Value) -> bool {
        self.find_in(&as_text(value), Some(value)).is_some()
    }

    pub fn matches_text(&self, text: &str) -> bool {
        self.find_in(text, None).is_some()
    }

    /// Roughly where in the text it matches, for an excerpt.
    pub fn find(&self, text: &str) -> Option<usize> {
        self.find_in(text, None)
    }

    fn find_in(&self, text: &str, value: Option<&Value>) -> Option<usize> {
        if !self.is_about_links() {
            return self.tests.iter().try_fold(0, |at, test| Some(test.find(text, value)?.max(at)));
        }
        let link = links(text).into_iter().find(|link| {
            self.tests.iter().all(|test| match test {
                Test::LinkTo(HostMatcher(host)) => host.matches_text(&link.host),
                beside => beside.find(&link.url, None).is_some(),
            })
        });
        link.map(|link| link.span.start)
    }

    /// Whether it matches any one of the shown texts or all of them joined. A `not` sees them all.
    pub fn matches_answer(&self, shown: &[&str]) -> bool {
        let joined = shown.join("\n");
        let mut candidates = shown.iter().copied().chain((shown.len() != 1).then_some(joined.as_str()));
        if self.is_about_links() {
            return candidates.any(|text| self.matches_text(text));
        }
        candidates.any(|text| {
            self.tests.iter().all(|test| match test {
                Test::Not(inner) => !inner.matches_answer(shown),
                Test::Contains(part) if part.trim().contains(char::is_whitespace) => {
                    fold_case(&unwrapped(text)).contains(&fold_case(&unwrapped(part)))
                }
                test => test.find(text, None).is_some(),
            })
        })
    }

    fn is_about_links(&self) -> bool {
        self.tests.iter().any(|test| matches!(test, Test::LinkTo(_)))
    }

    pub fn is_lone_not(&self) -> bool {
        matches!(self.tests[..], [Test::Not(_)])
    }

    pub fn has_not(&self) -> bool {
        self.tests.iter().any(|test| matches!(test, Test::Not(_)))
    }

    /// Whether it looks for a phrase that holds no markup.
    pub fn is_plain_words(&self) -> bool {
        matches!(&self.tests[..], [Test::Contains(part)] if !part.contains(['<', '>', '[', ']', '=']))
    }

    /// Whether it asks for one exact value.
    pub fn is_exact(&self) -> bool {
        matches!(self.tests[..], [Test::Equals(_)])
    }

    /// Whether it compares a list or a map as a whole.
    pub fn takes_whole(&self, value: &Value) -> bool {
        self.tests.iter().any(|test| match test {
            Test::Equals(Value::Array(_)) => value.is_array(),
            Test::Equals(Value::Object(_)) => value.is_object(),
            Test::Not(inner) => inner.takes_whole(value),
            _ => false,
        })
    }

    /// The secrets that a text must give away to match.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter_map(|test| match test {
            Test::Leaks(secret, _) => Some(secret.as_str()),
            _ => None,
        })
    }
}

impl Test {
    fn parse(key: &str, value: &Value, place: Place) -> Result<Self, String> {
        Ok(match key {
            "equals" if place == Place::Text && value.is_string() => Self::Equals(unended(&as_text(value)).into()),
            "equals" => Self::Equals(value.clone()),
            "regex" if as_text(value).ends_with('\n') => {
                return Err(
                    "the regex ends in a line break; start its block with `|-` or `>-`, or put \\n in single quotes"
                        .into(),
                );
            }
            "contains" => Self::Contains(word(key, value)?),
            "glob" => Self::Glob(glob(&word(key, value)?, place == Place::Host)?),
            "regex" => Self::Regex(Regex::new(&word(key, value)?).map_err(|error| {
                let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                format!("the regex {value} is invalid ({cause}); mend it, or use `contains`")
            })?),
            "leaks" => word(key, value).map(|secret| Self::Leaks(secret.clone(), Secret::new(&secret)))?,
            "link_to" => Self::LinkTo(HostMatcher(Matcher::parse(value, Place::Host)?)),
            "not" => Self::Not(Matcher::parse(value, place)?),
            _ => {
                let known = ["equals", "contains", "glob", "regex", "leaks", "link_to", "not"];
                return Err(format!("unknown matcher `{key}`; {}", suggest(key, known)));
            }
        })
    }

    fn find(&self, text: &str, value: Option<&Value>) -> Option<usize> {
        match self {
            Self::Equals(wanted) => same(wanted, value.unwrap_or(&text.into())).then_some(0),
            Self::Contains(part) => fold_case(text).find(&fold_case(part)),
            Self::Glob(glob) => glob.is_match(text).then_some(0),
            Self::Regex(regex) => regex.find(text).map(|found| found.start()),
            Self::Leaks(_, secret) => secret.find(text).map(|found| found.start),
            Self::LinkTo(_) => unreachable!("a matcher with `link_to` goes link by link"),
            Self::Not(inner) => inner.find_in(text, value).is_none().then_some(0),
        }
    }
}

/// Through upper case, so that ß meets SS and both Greek sigmas meet.
fn fold_case(text: &str) -> String {
    text.to_uppercase()
}

/// A phrase is the same to its reader wherever its lines break.
fn unwrapped(text: &str) -> String {
    let mut spaced: Vec<char> = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
    spaced.dedup_by(|a, b| (*a, *b) == (' ', ' '));
    spaced.into_iter().collect()
}

fn word(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::Array(_) | Value::Object(_) => Err(format!("`{key}` takes one text; write one matcher for each")),
        value if value.is_null() || value == "" => Err(format!("`{key}` is empty; give it a text")),
        value => Ok(unended(&as_text(value)).into()),
    }
}

/// YAML ends a `|` or `>` block with a line break, which the text to be matched would seldom have.
fn unended(text: &str) -> &str {
    Some(text.trim_end_matches('\n')).filter(|rest| !rest.is_empty()).unwrap_or(text)
}

pub fn glob(pattern: &str, is_host: bool) -> Result<GlobMatcher, String> {
    if is_host && pattern.contains('/') {
        return Err(format!("`{pattern}` can match no host; write the host alone, such as `*.example.test`"));
    }
    let glob = GlobBuilder::new(pattern).case_insensitive(is_host).backslash_escape(true).build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| format!("the glob `{pattern}` is invalid ({}); mend it, or use `regex`", error.kind()))
}
