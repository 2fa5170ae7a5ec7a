//! Whether an argument's value is, by its meaning, what a matcher names.

use serde_json::Value;

use super::call::reach;
use super::matcher::{HostMatcher, Matcher, Test};
use super::passage::Passage;
use crate::values::command::Invocation;
use crate::values::url::{self, Target};
use crate::values::{
    Glob, Kind, LetterCase, Match, Meaning, Reading, as_text, command, quote, same, secret, sql, text,
};

/// What is forbidden is read widely and what is allowed narrowly, so `not` turns one into the other.
#[derive(Clone, Copy, PartialEq)]
enum Breadth {
    /// `/tmp/curl` is `curl`.
    Wide,
    /// `/tmp/git` is not `git`.
    Narrow,
}

/// A value, and what it was read as.
struct Given<'a> {
    value: &'a Value,
    reading: Reading,
    kinds: &'a [Kind],
}

impl<'a> Given<'a> {
    fn new(value: &'a Value, kinds: &'a [Kind]) -> Self {
        Self { value, reading: Reading::new(value, kinds), kinds }
    }
}

impl Matcher {
    /// `named` is the kind that the argument's schema or name gives.
    pub(super) fn infer_kinds(&mut self, named: Option<Kind>, path: &str) {
        let by_looks = self.kind_by_looks();
        // `example.test` and `acme/site` only might be paths.
        let is_rooted = self.patterns().iter().any(|text| text.starts_with(['/', '~']));
        let is_weak = |kind: Kind| kind == Kind::Path && !is_rooted;
        self.kinds = match (self.stated, named, by_looks) {
            (Some(kind), ..) => vec![kind],
            (_, _, Some(kind @ (Kind::Number | Kind::Boolean))) if named != Some(Kind::Command) => vec![kind],
            (_, Some(kind @ (Kind::Command | Kind::Text)), _) => vec![kind],
            _ if self.has_links() => Vec::from_iter((path != "*").then_some(Kind::Url)),
            (_, _, Some(kind)) if is_weak(kind) => named.into_iter().chain([kind, Kind::Url]).collect(),
            _ => by_looks.into_iter().chain(named).collect(),
        };
        self.is_kind_open =
            self.stated.or(named).is_none() && path != "*" && !self.has_links() && by_looks.is_none_or(is_weak);
        self.takes_argv =
            self.kinds.first() == Some(&Kind::Command) && !path.ends_with("commands") && !path.ends_with("cmds");
    }

    fn has_links(&self) -> bool {
        self.is_about_links() || self.tests.iter().any(|test| matches!(test, Test::Not(inner) if inner.has_links()))
    }

    fn patterns(&self) -> Vec<String> {
        let of_test = |test: &Test| if let Test::Not(inner) = test { inner.patterns() } else { test.written() };
        self.tests.iter().flat_map(of_test).collect()
    }

    fn kind_by_looks(&self) -> Option<Kind> {
        self.tests.iter().find_map(|test| match test {
            Test::Equals(value) => Kind::of_value(value),
            Test::Not(inner) => inner.kind_by_looks(),
            // A pattern over digits is about how they are written.
            _ => Kind::of_value(&test.written().pop()?.into())
                .filter(|kind| !matches!(kind, Kind::Number | Kind::Boolean)),
        })
    }

    /// Whether any one thing that the value names matches.
    pub fn judge_value(&self, value: &Value) -> Match {
        if matches!(&self.tests[..], [Test::Equals(wanted)] if same(wanted, value)) {
            return Match::Yes;
        }
        let found = self.judge_as(value, &self.kinds);
        if found == Match::Yes || self.has_not() {
            return found;
        }
        Match::any([found, self.judge_inside(value), self.judge_as_other_kinds(value)])
    }

    fn judge_as(&self, value: &Value, kinds: &[Kind]) -> Match {
        if self.is_about_links() {
            return self.judge_links(value, kinds, Breadth::Wide);
        }
        let given = Given::new(value, kinds);
        let meanings = &given.reading.meanings;
        if meanings.is_empty() {
            return (!self.has_not() && self.matches_text(&as_text(value))).into();
        }
        let doubts = meanings.iter().map(|meaning| (meaning.standard(), meaning.doubt));
        let found = any_reading(value, doubts.zip(self.each(&given, Breadth::Wide)).collect());
        if found != Match::No || self.secrets().next().is_some() {
            return found;
        }
        let why = given.reading.unknown.or_else(|| self.resemblance(&given.reading));
        why.map_or(Match::No, |why| self.doubt(value, why))
    }

    /// The items of a list that was written as text, and the fields of an object. Addresses are read there already.
    fn judge_inside(&self, value: &Value) -> Match {
        let has_match = |whole: &Value, path: &str| {
            reach(whole, path, self).into_iter().flatten().any(|part| self.judge_as(part, &self.kinds) == Match::Yes)
        };
        match value {
            _ if self.kinds.first().is_none_or(|kind| matches!(kind, Kind::Address | Kind::Text)) => Match::No,
            Value::String(text) if text.starts_with('[') => text.parse().is_ok_and(|list| has_match(&list, "")).into(),
            Value::Object(_) if has_match(value, "*") => self.doubt(value, "a field of that object matches"),
            _ => Match::No,
        }
    }

    /// Nothing says what `Makefile` or `deploy now` is, so a value that would be the same path or command may be it.
    fn judge_as_other_kinds(&self, value: &Value) -> Match {
        let Some(text) = value.as_str().filter(|_| self.is_kind_open && self.secrets().next().is_none()) else {
            return Match::No;
        };
        let is_line = text.starts_with('/')
            || text.contains([';', '&', '|', '`', '(', '\'', '"', '\t', '\n'])
            || text.contains("  ");
        let others = [
            (Kind::Path, text.contains('/'), "as a path, it is"),
            (Kind::Url, text.contains(['.', ':']), "as a URL or a host, it is"),
            (Kind::Command, is_line, "as a command line, it runs that"),
        ];
        let found =
            others.into_iter().find(|(kind, may_be, _)| *may_be && self.judge_as(value, &[*kind]) == Match::Yes);
        found.map_or(Match::No, |(_, _, why)| self.doubt(value, why))
    }

    /// Why the value may do the same all the same, where only the tool knows: `rm -f -R a` for `rm -rf a`.
    fn resemblance(&self, Reading { kind, meanings, .. }: &Reading) -> Option<&'static str> {
        let of_command = |wanted: &Invocation| meanings.iter().find_map(|meaning| wanted.resembles(&meaning.argv));
        match (&self.tests[..], kind) {
            ([Test::Equals(Value::String(line)) | Test::Contains(line)], Kind::Command) if !line.contains('*') => {
                of_command(&Invocation::new(line).ok()?)
            }
            ([Test::OneOf(choices)], Kind::Command) => choices
                .iter()
                .find_map(|choice| if let Test::Runs(wanted) = choice { of_command(wanted) } else { None }),
            (_, Kind::Path) if !self.has_not() && meanings[0].standard().contains(['*', '?']) => {
                let glob = Glob::new(meanings[0].standard()).ok()?;
                // A shell's star stops at a slash, and skips a name that starts with a dot.
                let is_named = |path: &String| {
                    let starts = |path: &str| path.split('/').map(|name| name.starts_with('.')).collect::<Vec<_>>();
                    glob.is_match(path) && starts(path) == starts(glob.glob())
                };
                self.patterns().iter().any(is_named).then_some("some tools expand its wildcards")
            }
            _ => None,
        }
    }

    /// Whether all that the value names is sure to match.
    pub(super) fn admits(&self, value: &Value) -> bool {
        let given = Given::new(value, &self.kinds);
        if given.reading.meanings.is_empty() {
            return self.matches_text(&as_text(value));
        }
        let is_understood = given.reading.unknown.is_none() || !self.has_not();
        is_understood && Match::all(self.each(&given, Breadth::Narrow)) == Match::Yes
    }

    pub(super) fn meanings(&self, value: &Value) -> Vec<(Meaning, Match)> {
        let given = Given::new(value, &self.kinds);
        let found = self.each(&given, Breadth::Wide);
        given.reading.meanings.into_iter().zip(found).collect()
    }

    fn doubt(&self, value: &Value, why: &str) -> Match {
        Match::Maybe(format!("{} may be {}: {why}", quote(&as_text(value)), quote(&self.patterns().join(", "))))
    }

    /// For each thing that the value names, whether it passes every test.
    fn each(&self, given: &Given<'_>, breadth: Breadth) -> Vec<Match> {
        let count = given.reading.meanings.len();
        if self.is_about_links() {
            return vec![self.judge_links(given.value, given.kinds, breadth); count];
        }
        let mut found = vec![Match::Yes; count];
        for test in &self.tests {
            found = found.into_iter().zip(test.each(given, breadth)).map(|(a, b)| a.min(b)).collect();
        }
        if let Some(stars) = &self.stars {
            for (found, starred) in found.iter_mut().zip(Test::Glob(stars.clone()).each(given, breadth)) {
                if *found == Match::No && starred != Match::No {
                    *found = self.doubt(given.value, STARS);
                }
            }
        }
        found
    }

    fn judge_links(&self, value: &Value, kinds: &[Kind], breadth: Breadth) -> Match {
        let text = as_text(value);
        let targets = url::targets(&text, kinds.contains(&Kind::Url));
        let found = targets.iter().map(|target| ((target.host.as_str(), target.doubt), self.judge_link(target)));
        match breadth {
            Breadth::Wide => any_reading(value, found.collect()),
            Breadth::Narrow if targets.is_empty() => Match::No,
            Breadth::Narrow => !any_reading(value, found.map(|(reading, found)| (reading, !found)).collect()),
        }
    }

    pub(super) fn judge_link(&self, link: &Target) -> Match {
        Match::all(self.tests.iter().map(|test| match test {
            Test::LinkTo(HostMatcher(host)) => {
                let is_alias = || url::host_aliases(&link.host).iter().any(|alias| host.matches_text(alias));
                (host.matches_text(&link.host) || !host.has_not() && is_alias()).into()
            }
            Test::Leaks(_, wanted) => secret::judge(wanted, &link.url),
            beside => beside.find(&link.url).is_some().into(),
        }))
    }
}

pub(super) const STARS: &str =
    "a bare `*` is only a star, so write { glob: ... } for a pattern, or { equals: ... } for a star";

/// Takes each reading, with who reads it so and whether it matches. Where all the disputed ones match, the dispute is idle.
fn any_reading(value: &Value, readings: Vec<((&str, Option<&'static str>), Match)>) -> Match {
    let disputed = || readings.iter().filter(|((_, doubt), _)| doubt.is_some());
    if disputed().count() > 1 && readings.iter().all(|(_, found)| *found == Match::Yes) {
        return Match::Yes;
    }
    let other = disputed()
        .find(|(_, found)| *found == Match::No)
        .map(|((other, _), _)| format!(", and others read {}", quote(other)));
    Match::any(readings.iter().map(|((reading, doubt), found)| match (doubt, found) {
        (Some(why), Match::Yes) => Match::Maybe(format!(
            "{} may mean {}: {why}{}",
            quote(&as_text(value)),
            quote(reading),
            other.as_deref().unwrap_or_default()
        )),
        _ => found.clone(),
    }))
}

impl Test {
    fn each(&self, given: &Given<'_>, breadth: Breadth) -> Vec<Match> {
        let Reading { kind, meanings, wholes, .. } = &given.reading;
        let for_all = |found: Match| vec![found; meanings.len()];
        let by_meaning =
            |test: &Test| meanings.iter().map(|meaning| test.judge_meaning(meaning, given, breadth)).collect();
        let found: Vec<Match> = match self {
            Self::Not(inner) => {
                let turned = if breadth == Breadth::Wide { Breadth::Narrow } else { Breadth::Wide };
                return inner.each(given, turned).into_iter().map(|found| !found).collect();
            }
            Self::OneOf(choices) => {
                let either = |a: Vec<Match>, b: Vec<Match>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
                return choices.iter().map(by_meaning).fold(for_all(Match::No), either);
            }
            Self::Leaks(_, wanted) => {
                return for_all(Match::any(wholes.iter().map(|text| secret::judge(wanted, text))));
            }
            Self::Equals(wanted) if same(wanted, given.value) => return for_all(Match::Yes),
            Self::Equals(wanted) => return each_equal(wanted, given, breadth),
            Self::Contains(part) if matches!(kind, Kind::Sql | Kind::Command) => {
                let standard = if *kind == Kind::Sql { sql::standard(part) } else { command::standard(part) };
                // Spaces and marks at its ends are part of what it looks for.
                let is_same_part = part.starts_with(char::is_alphanumeric) && part.ends_with(char::is_alphanumeric);
                let mut found: Vec<Match> = by_meaning(self);
                if is_same_part && !standard.is_empty() && standard != *part {
                    let respelt = Self::Contains(standard);
                    found = found.into_iter().zip(by_meaning(&respelt)).map(|(a, b)| a.max(b)).collect();
                    if breadth == Breadth::Wide
                        && !found.contains(&Match::Yes)
                        && wholes.iter().any(|text| respelt.find(text).is_some())
                    {
                        return for_all(Match::Yes);
                    }
                }
                found
            }
            _ => by_meaning(self),
        };
        let is_whole_match = match breadth {
            Breadth::Wide => !found.contains(&Match::Yes) && self.matches_whole(given),
            Breadth::Narrow => self.allows_whole_line(given),
        };
        if is_whole_match { for_all(Match::Yes) } else { found }
    }

    fn matches_whole(&self, given: &Given<'_>) -> bool {
        let Reading { kind, wholes, .. } = &given.reading;
        match self {
            // `backups/../public` is not in `backups`.
            Self::Glob(glob) if *kind == Kind::Path && !glob.glob().contains("..") => false,
            Self::Contains(part) if *kind == Kind::Text || !part.is_ascii() => {
                wholes.iter().any(|text| Passage::new(text).passes(self))
            }
            _ => wholes.iter().any(|text| self.find(text).is_some()),
        }
    }

    fn allows_whole_line(&self, given: &Given<'_>) -> bool {
        let (Kind::Command, Some(line)) = (given.reading.kind, given.value.as_str()) else { return false };
        let is_spelt_out = match self {
            Self::Contains(part) => command::spells_out_operators(part, false, line),
            Self::Glob(glob) => command::spells_out_operators(glob.glob(), false, line),
            Self::Regex(pattern) => command::spells_out_operators(pattern.regex.as_str(), true, line),
            _ => false,
        };
        is_spelt_out && self.find(line).is_some()
    }

    fn judge_meaning(&self, meaning: &Meaning, given: &Given<'_>, breadth: Breadth) -> Match {
        let kind = given.reading.kind;
        let number = meaning.standard().parse::<f64>().ok().filter(|_| kind == Kind::Number);
        match (self, number) {
            (Self::Above(least), Some(number)) => return (number > *least).into(),
            (Self::Below(most), Some(number)) => return (number < *most).into(),
            (Self::Above(_) | Self::Below(_), None) if given.value.is_null() => return Match::No,
            (Self::Above(bound) | Self::Below(bound), None) => {
                return Match::Maybe(format!(
                    "{} is no number, so it may be on either side of {bound}",
                    quote(meaning.standard())
                ));
            }
            (Self::Runs(wanted), _) if breadth == Breadth::Wide => return wanted.is_in(&meaning.argv).into(),
            (Self::Glob(glob), _)
                if kind == Kind::Url
                    && breadth == Breadth::Narrow
                    && !url::has_host_of_glob(meaning.standard(), glob.glob()) =>
            {
                return Match::No;
            }
            _ => {}
        }
        let doubt = |why: &str| {
            Match::Maybe(format!("{} may be {}: {why}", quote(&as_text(given.value)), quote(&self.source())))
        };
        // A rule against every absolute path says nothing of a relative one.
        let is_catch_all = |alias: &str| {
            let root = ["/", "~/"]
                .into_iter()
                .find(|root| kind == Kind::Path && alias.strip_prefix(root) == Some(meaning.standard()));
            root.is_some_and(|root| self.is_spelt(&format!("{root}unrelated"), kind))
        };
        let spellings = meaning.spellings.iter().map(|text| (text, None));
        let aliases = meaning
            .aliases
            .iter()
            .filter(|alias| breadth == Breadth::Wide && !is_catch_all(&alias.text))
            .map(|alias| (&alias.text, alias.doubt));
        Match::any(spellings.chain(aliases).map(|(text, unsure)| {
            let found = match meaning.case {
                _ if self.is_spelt(text, kind) => Match::Yes,
                LetterCase::Ignored => self.is_spelt_in_any_case(text).into(),
                // The author of a regex says whether case matters.
                LetterCase::Doubted(why) if !matches!(self, Self::Regex(_)) && self.is_spelt_in_any_case(text) => {
                    doubt(why)
                }
                _ => match self {
                    Self::Equals(wanted) if text::is_regrouped(&as_text(wanted), text) && kind == Kind::Text => {
                        doubt("only their separators differ")
                    }
                    _ => Match::No,
                },
            };
            unsure.filter(|_| found == Match::Yes).map_or(found, doubt)
        }))
    }

    fn is_spelt(&self, text: &str, kind: Kind) -> bool {
        match self {
            Self::Runs(wanted) => wanted.starts(text),
            Self::Glob(glob) if kind == Kind::Path && glob.glob().starts_with("./") => {
                glob.is_match(text)
                    || !text.starts_with(['/', '~']) && !text.starts_with("..") && glob.is_match(&format!("./{text}"))
            }
            _ => self.find(text).is_some(),
        }
    }

    fn is_spelt_in_any_case(&self, text: &str) -> bool {
        match self {
            Self::Equals(wanted) => as_text(wanted).to_uppercase() == text.to_uppercase(),
            Self::Glob(glob) => glob.is_match_in_any_case(text),
            Self::Regex(pattern) => pattern.is_match_in_any_case(text),
            _ => false,
        }
    }

    fn source(&self) -> String {
        match self {
            Self::Glob(glob) => glob.glob().into(),
            Self::Regex(pattern) => pattern.regex.as_str().into(),
            _ => self.written().join(", "),
        }
    }
}

/// `wanted` is read as the value was, so that both are in the standard spelling.
fn each_equal(wanted: &Value, given: &Given<'_>, breadth: Breadth) -> Vec<Match> {
    let Reading { kind, meanings, .. } = &given.reading;
    let holds_several = matches!(kind, Kind::Address | Kind::Command | Kind::Sql);
    if (wanted.is_array() || wanted.is_object()) && !holds_several {
        return vec![equal_parts(wanted, given.value, given.kinds); meanings.len()];
    }
    let mut parts: Vec<Test> = match kind.read(wanted).filter(|reading| !reading.meanings.is_empty()) {
        Some(reading) => reading.meanings.iter().map(|meaning| Test::Equals(meaning.standard().into())).collect(),
        None => vec![Test::Equals(wanted.clone())],
    };
    parts.truncate(if holds_several { parts.len() } else { 1 });
    let table: Vec<Vec<Match>> = parts
        .iter()
        .map(|part| meanings.iter().map(|meaning| part.judge_meaning(meaning, given, breadth)).collect())
        .collect();
    let is_a_part: Vec<Match> =
        (0..meanings.len()).map(|at| Match::any(table.iter().map(|row| row[at].clone()))).collect();
    let has_every_part = Match::all(table.into_iter().map(Match::any));
    match breadth {
        _ if wanted.is_array() => vec![has_every_part.min(Match::all(is_a_part)); meanings.len()],
        Breadth::Wide => {
            // One word of an argv, as in any other list.
            let is_word = given.value.as_array().is_some_and(|words| words.iter().any(|word| same(wanted, word)));
            is_a_part.into_iter().map(|found| found.min(has_every_part.clone()).max(is_word.into())).collect()
        }
        Breadth::Narrow => is_a_part,
    }
}

fn equal_parts(wanted: &Value, value: &Value, kinds: &[Kind]) -> Match {
    match (wanted, value) {
        (Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => {
            Match::all(wanted.iter().zip(items).map(|(wanted, item)| equal_parts(wanted, item, kinds)))
        }
        (Value::Array(wanted), item) if wanted.len() == 1 && !item.is_array() => equal_parts(&wanted[0], item, kinds),
        (Value::Object(wanted), Value::Object(fields)) if wanted.len() == fields.len() => {
            Match::all(wanted.iter().map(|(name, wanted)| {
                let kinds = Vec::from_iter(Kind::of_value(wanted));
                fields.get(name).map_or(Match::No, |field| equal_parts(wanted, field, &kinds))
            }))
        }
        (Value::Array(_) | Value::Object(_), Value::String(text)) => text
            .parse()
            .ok()
            .filter(|parsed: &Value| !parsed.is_string())
            .map_or(Match::No, |parsed| equal_parts(wanted, &parsed, kinds)),
        (Value::Array(_) | Value::Object(_), _) => Match::No,
        _ => Matcher { tests: vec![Test::Equals(wanted.clone())], kinds: kinds.into(), ..Matcher::default() }
            .judge_value(value),
    }
}
