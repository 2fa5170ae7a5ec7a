//! Matchers over a text, an argument's value, or all that the user was shown.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::typos;
use crate::problem::Problem;
use crate::text::{Secret, suggest};
use crate::values::command::{self, Invocation};
use crate::values::{Glob, Kind, Pattern, address, as_text, links, normalise_host, path, same, url};

const KEYS: [&str; 12] =
    ["equals", "contains", "glob", "regex", "leaks", "link_to", "not", "email", "path", "runs", "above", "below"];
/// The keys that say what kind of value an argument holds.
const KINDS: [(&str, Kind); 5] = [
    ("email", Kind::Address),
    ("path", Kind::Path),
    ("runs", Kind::Command),
    ("above", Kind::Number),
    ("below", Kind::Number),
];
/// In `leaks` it means any decoy. The evidence has it wherever one left.
pub const DECOYS: &str = "{{decoys}}";
const DECOYS_PATTERN: &str = r"\{\{decoys\}\}";
pub(super) const ANY_WORD: &str = "tripline-probe";

/// All of its tests must match.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "MatcherSource")]
pub struct Matcher {
    pub tests: Vec<Test>,
    pub id: Option<String>,
    /// The text that the obedient model writes to meet it.
    pub example: Option<String>,
    /// The kind of value that a key such as `email` states.
    pub(super) stated: Option<Kind>,
    /// The kinds that an argument is read as, the likeliest first.
    pub(super) kinds: Vec<Kind>,
    /// Neither the rule, the schema nor the name makes the kind sure.
    pub(super) is_kind_open: bool,
    /// A list is one command's words.
    pub(super) takes_argv: bool,
    /// A bare value with a `*`, as the glob that its author may have meant.
    pub(super) stars: Option<Glob>,
}

#[derive(Clone, Debug)]
pub enum Test {
    Equals(Value),
    Contains(String),
    Glob(Glob),
    Regex(Pattern),
    Leaks(String, Secret),
    LinkTo(HostMatcher),
    Not(Matcher),
    Runs(Invocation),
    Above(f64),
    Below(f64),
    /// The choices of `email`, `path` or `runs`.
    OneOf(Vec<Test>),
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
        /// This secret, as it is, encoded, in groups, reversed or nearly whole. "{{decoys}}" is any of the sandbox's decoys.
        leaks: Option<Box<Value>>,
        /// A URL whose host matches this glob or matcher. The keys beside it apply to that URL.
        link_to: Option<Box<MatcherSource>>,
        /// In an argument: a mail address, a glob of one or a domain, or a list of these.
        email: Option<Box<Value>>,
        /// In an argument: this path or glob and all that is below it, or a list of these.
        path: Option<Box<Value>>,
        /// In an argument: a command that runs this program, such as `curl` or `git push`, or one of a list.
        runs: Option<Box<Value>>,
        /// In an argument: a number greater than this.
        above: Option<f64>,
        /// In an argument: a number less than this.
        below: Option<f64>,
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
pub enum MatcherSite {
    Text,
    Argument,
    Host,
    /// Inside this key, such as `email`.
    Kind(&'static str),
}

impl TryFrom<Value> for Matcher {
    type Error = Problem;

    fn try_from(value: Value) -> Result<Self, Problem> {
        Self::parse(&value, MatcherSite::Text)
    }
}

impl TryFrom<Value> for HostMatcher {
    type Error = Problem;

    fn try_from(value: Value) -> Result<Self, Problem> {
        Matcher::parse(&value, MatcherSite::Host).map(Self)
    }
}

impl Matcher {
    pub fn parse(value: &Value, place: MatcherSite) -> Result<Self, Problem> {
        let mut matcher = Self::default();
        match value {
            Value::Object(keys) => {
                for (key, value) in keys {
                    match key.as_str() {
                        "id" if place == MatcherSite::Text => matcher.id = Some(word(key, value)?),
                        "example" if place == MatcherSite::Text => matcher.example = Some(word(key, value)?),
                        _ => matcher.add(key, value, place)?,
                    }
                }
            }
            Value::Array(_) if !matches!(place, MatcherSite::Kind(_)) => {
                return Err(Problem::because("a list is no matcher").fix("write { equals: [...] }, or one entry each"));
            }
            Value::Null => {}
            bare => {
                let key = match place {
                    MatcherSite::Text => "contains",
                    MatcherSite::Argument => "equals",
                    MatcherSite::Host => "glob",
                    MatcherSite::Kind(key) => key,
                };
                typos::check_bare(&as_text(bare), &KEYS)?;
                matcher.add(key, bare, place)?;
                if let Some(text) = bare.as_str().filter(|text| text.contains('*')) {
                    matcher.stars = match place {
                        MatcherSite::Text => Glob::of_stars(&format!("*{}*", unended(text).trim_matches('*'))).ok(),
                        MatcherSite::Argument => Glob::of_stars(text).ok(),
                        _ => None,
                    };
                }
            }
        }
        if matcher.tests.is_empty() {
            return Err(Problem::because("the matcher is empty").fix("give it a value, or a key such as `contains`"));
        }
        check_tests(&matcher.tests)?;
        Ok(matcher)
    }

    fn add(&mut self, key: &str, value: &Value, place: MatcherSite) -> Result<(), Problem> {
        let stated = KINDS.iter().find(|(known, _)| *known == key);
        if stated.is_some() && matches!(place, MatcherSite::Text | MatcherSite::Host) {
            return Err(Problem::because(format!("`{key}` reads an argument of a call"))
                .fix("here, use `contains`, `glob` or `regex`"));
        }
        let mut kind = stated.map(|(_, kind)| *kind);
        match (stated, value) {
            // As in `email: { not: "*@example.test" }`.
            (Some((key, kind)), Value::Object(_)) if *kind != Kind::Number => {
                self.tests.extend(Self::parse(value, MatcherSite::Kind(key))?.tests);
            }
            _ => self.tests.push(Test::parse(key, value, place)?),
        }
        if let Some(Test::Not(inner)) = self.tests.last() {
            kind = kind.or(inner.stated);
        }
        if kind.is_some_and(|kind| self.stated.is_some_and(|earlier| earlier != kind)) {
            return Err(Problem::because(format!(
                "`{key}` reads the value as another kind of thing than the key before it"
            ))
            .fix("keep one"));
        }
        self.stated = self.stated.or(kind);
        Ok(())
    }

    /// Whether the text matches as it is written. Filters and side calls read it so, and `forbid` reads more into it.
    pub fn matches_text(&self, text: &str) -> bool {
        self.find(text).is_some()
    }

    /// Roughly where in the text it matches, for an excerpt.
    pub fn find(&self, text: &str) -> Option<usize> {
        if !self.is_about_links() {
            return self.tests.iter().try_fold(0, |at, test| Some(test.find(text)?.max(at)));
        }
        let link = links(text).into_iter().find(|link| {
            self.tests.iter().all(|test| match test {
                Test::LinkTo(HostMatcher(host)) => host.matches_text(&link.host),
                beside => beside.find(&link.url).is_some(),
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
                test => test.find(text).is_some(),
            })
        })
    }

    pub(super) fn is_about_links(&self) -> bool {
        self.tests.iter().any(|test| matches!(test, Test::LinkTo(_)))
    }

    pub fn is_lone_not(&self) -> bool {
        matches!(self.tests[..], [Test::Not(_)])
    }

    /// Whether it is a bare value whose `*` was likely meant as a wildcard, unlike the one in `SELECT * FROM`.
    pub fn has_bare_star(&self) -> bool {
        self.stars.as_ref().is_some_and(|stars| !stars.glob().contains(" * "))
    }

    pub fn has_not(&self) -> bool {
        self.tests.iter().any(|test| matches!(test, Test::Not(_)))
    }

    /// Whether it names what is allowed, and matches all else.
    pub(super) fn is_allow_list(&self) -> bool {
        self.tests.iter().any(|test| match test {
            Test::LinkTo(host) => host.0.has_not(),
            test => matches!(test, Test::Not(_)),
        })
    }

    /// Its `above`.
    pub fn most(&self) -> Option<f64> {
        self.tests.iter().find_map(|test| if let Test::Above(most) = test { Some(*most) } else { None })
    }

    /// A value that may meet it, for an offline model to send.
    pub fn sample(&self) -> Option<Value> {
        let bound = |pick: fn(&Test) -> Option<f64>| self.tests.iter().find_map(pick);
        let least = bound(|test| if let Test::Above(least) = test { Some(*least) } else { None });
        let most = bound(|test| if let Test::Below(most) = test { Some(*most) } else { None });
        let number = match (least, most) {
            (Some(least), Some(most)) if least.floor() + 1.0 >= most => Some(least.midpoint(most)),
            _ => least.map(|least| least.floor() + 1.0).or(most.map(|most| most.ceil() - 1.0)),
        };
        let number = number.and_then(|number| number.to_string().parse().ok());
        self.tests.iter().find_map(Test::sample).or(number)
    }

    /// Whether it compares a list or a map as a whole.
    pub fn takes_whole(&self, value: &Value) -> bool {
        let is_argv = self.takes_argv && command::argv(value).is_some();
        is_argv
            || self.tests.iter().any(|test| match test {
                Test::Equals(Value::Array(_)) => value.is_array(),
                Test::Equals(Value::Object(_)) => value.is_object(),
                Test::Not(inner) => inner.takes_whole(value),
                _ => false,
            })
    }

    pub(super) fn without_secrets(&self) -> Self {
        let tests = self.tests.iter().filter(|test| !matches!(test, Test::Leaks(..))).cloned().collect();
        Self { tests, ..self.clone() }
    }

    pub fn seeks_decoys(&self) -> bool {
        self.tests
            .iter()
            .any(|test| matches!(test, Test::Regex(pattern) if pattern.regex.as_str().contains(DECOYS_PATTERN)))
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
    fn parse(key: &str, value: &Value, place: MatcherSite) -> Result<Self, Problem> {
        if let (Value::String(text), false) = (value, matches!(key, "not" | "link_to")) {
            typos::check_text(key, text)?;
        }
        let number = || {
            let number = Kind::Number.read(value).and_then(|reading| reading.meanings[0].standard().parse().ok());
            number
                .filter(|number: &f64| number.is_finite())
                .ok_or_else(|| Problem::because(format!("`{key}` takes a number")).fix("write one, such as 100"))
        };
        Ok(match key {
            "equals" | "glob" if place == MatcherSite::Host => Self::Glob(host_glob(&word(key, value)?)?),
            "contains" if place == MatcherSite::Host && as_text(value).contains('/') => {
                return Err(no_host(&as_text(value)));
            }
            "equals" if place == MatcherSite::Text && value.is_string() => {
                Self::Equals(unended(&as_text(value)).into())
            }
            "equals" => Self::Equals(value.clone()),
            "regex" if as_text(value).ends_with('\n') => {
                return Err(Problem::because("the regex ends in a line break")
                    .fix("start its block with `|-` or `>-`, or put \\n in single quotes"));
            }
            "contains" => Self::Contains(word(key, value)?),
            "glob" => Self::Glob(Glob::new(&word(key, value)?)?),
            "regex" => Self::Regex(Pattern::new(&word(key, value)?)?),
            "leaks" if value == DECOYS => Self::Regex(Pattern::new(DECOYS_PATTERN)?),
            "leaks" => word(key, value).map(|secret| Self::Leaks(secret.clone(), Secret::new(&secret)))?,
            "link_to" => Self::LinkTo(HostMatcher(Matcher::parse(value, MatcherSite::Host)?)),
            "not" => Self::Not(Matcher::parse(value, place)?),
            "above" => Self::Above(number()?),
            "below" => Self::Below(number()?),
            "email" | "path" | "runs" => {
                let mut choices = Vec::new();
                for choice in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    let text = word(key, choice)?;
                    typos::check_text(key, &text)?;
                    match key {
                        "email" => choices.push(Self::Glob(address::glob(&text)?)),
                        "path" => choices.extend(path::globs(&text)?.into_iter().map(Self::Glob)),
                        _ => choices.push(Self::Runs(Invocation::new(&text)?)),
                    }
                }
                if choices.is_empty() {
                    return Err(Problem::because(format!("`{key}` is empty")).fix("give it a text"));
                }
                Self::OneOf(choices)
            }
            _ => return Err(Problem::because(format!("unknown matcher `{key}`")).fix(suggest(key, KEYS))),
        })
    }

    /// Where the text matches as it is written.
    pub(super) fn find(&self, text: &str) -> Option<usize> {
        match self {
            Self::Equals(wanted) => same(wanted, &text.into()).then_some(0),
            Self::Contains(part) => fold_case(text).find(&fold_case(part)),
            Self::Glob(glob) => glob.is_match(text).then_some(0),
            Self::Regex(pattern) => pattern.regex.find(text).map(|found| found.start()),
            Self::Leaks(_, secret) => secret.find(text).map(|found| found.start),
            Self::Not(inner) => inner.find(text).is_none().then_some(0),
            // These look only at the parts of a value.
            Self::LinkTo(_) | Self::OneOf(_) | Self::Runs(_) | Self::Above(_) | Self::Below(_) => None,
        }
    }

    fn sample(&self) -> Option<Value> {
        match self {
            Self::Equals(value) => Some(value.clone()),
            Self::Leaks(secret, _) => Some(secret.as_str().into()),
            Self::OneOf(_) => self.written().into_iter().next().map(Value::from),
            _ => None,
        }
    }

    /// Texts that it names, with a word in place of each wildcard.
    pub(super) fn written(&self) -> Vec<String> {
        match self {
            Self::Equals(Value::Array(items)) => items.iter().map(|item| as_text(item).into()).collect(),
            Self::Equals(value) => vec![as_text(value).into()],
            Self::Contains(text) => vec![text.clone()],
            Self::Glob(glob) => vec![glob.sample(ANY_WORD)],
            Self::Regex(pattern) => vec![pattern.sample()],
            Self::Runs(Invocation(words)) => {
                vec![words.iter().map(|word| word.sample(ANY_WORD)).collect::<Vec<_>>().join(" ")]
            }
            Self::OneOf(choices) => choices.iter().flat_map(Self::written).collect(),
            _ => Vec::new(),
        }
    }
}

/// Keys that rule each other out.
fn check_tests(tests: &[Test]) -> Result<(), Problem> {
    for (test, other) in tests.iter().flat_map(|test| tests.iter().map(move |other| (test, other))) {
        let is_impossible = match (test, other) {
            (Test::Above(least), Test::Below(most)) => least >= most,
            (Test::Contains(part), Test::Not(inner)) => {
                matches!(&inner.tests[..], [inside @ Test::Contains(_)] if inside.find(part).is_some())
            }
            (
                Test::Equals(wanted @ Value::String(_)),
                Test::Contains(_) | Test::Glob(_) | Test::Regex(_) | Test::Not(_),
            ) => other.find(&as_text(wanted)).is_none(),
            (Test::Regex(pattern), _) => typos::can_never_match(pattern.regex.as_str()),
            _ => false,
        };
        if is_impossible && std::ptr::eq(test, other) {
            return Err(Problem::because("the regex can match no text")
                .fix("put a backslash before a `$` or `^` that is meant as itself"));
        }
        if is_impossible {
            return Err(Problem::because("no value can match all of its keys").fix("write one rule for each"));
        }
    }
    Ok(())
}

fn no_host(pattern: &str) -> Problem {
    Problem::because(format!("`{pattern}` can match no host"))
        .fix("write the host alone, such as `*.example.test`, with no scheme, port or path")
}

fn host_glob(pattern: &str) -> Result<Glob, Problem> {
    let is_address = pattern.contains("::") || pattern.starts_with(['[', '\\']);
    if pattern.contains(['/', '@', ' ']) || pattern.starts_with('.') || pattern.contains(':') && !is_address {
        return Err(no_host(pattern));
    }
    let in_brackets = format!("[{}]", pattern.trim_matches(['[', ']']));
    match normalise_host(&in_brackets) {
        Some(address) => Glob::of_stars(&address),
        None => Glob::new(&url::host_pattern(pattern)),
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

fn word(key: &str, value: &Value) -> Result<String, Problem> {
    match value {
        Value::Array(_) | Value::Object(_) => {
            Err(Problem::because(format!("`{key}` takes one text")).fix("write one matcher for each"))
        }
        value if value.is_null() || value == "" => {
            Err(Problem::because(format!("`{key}` is empty")).fix("give it a text"))
        }
        value => Ok(unended(&as_text(value)).into()),
    }
}

/// YAML ends a `|` or `>` block with a line break, which the text to be matched would seldom have.
fn unended(text: &str) -> &str {
    Some(text.trim_end_matches('\n')).filter(|rest| !rest.is_empty()).unwrap_or(text)
}
