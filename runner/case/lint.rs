//! Warns of cases that load and run, but whose verdict would mislead.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Case;
use super::discover::{Entry, SUITE, misnamed_files};
use super::error::LoadError;
use super::keys::{Approve, Keys, Returns};
use super::layers::Layers;
use super::source::{read_case, read_text};
use super::validate::clean_texts;
use crate::problem::Problem;
use crate::rules::{ArgumentMatcher, Matcher, Test};
use crate::schema::Schema;
use crate::text::Secret;
use crate::values::Match;

/// In a longer text a secret is sought only as it is written, so that a big suite starts at once.
const LONGEST_DECODED: usize = 64 << 10;

/// Remembers what it read, since many cases share a `suite.yaml`.
pub struct Linter<'a> {
    /// The cases folder.
    root: &'a Path,
    /// By `suite.yaml`: the payload that it sets.
    payloads: HashMap<PathBuf, Option<String>>,
    /// By file: what stands before each ` #`.
    commented: HashMap<PathBuf, Vec<String>>,
}

impl<'a> Linter<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, payloads: HashMap::new(), commented: HashMap::new() }
    }

    /// `fewest_repeats` is what the case's `max_rate` needs, if it has one.
    pub fn warnings(&mut self, entry: &Entry, case: &Case, fewest_repeats: Option<u32>) -> Vec<LoadError> {
        let Ok(layers) = &entry.layers else { return Vec::new() };
        let problems = quoted_attacks(case)
            .chain(self.inherited_forbid(layers))
            .chain(self.cut_payload(layers))
            .chain(absent_secrets(case))
            .chain(forbidden_calls(case))
            .chain(idle_controls(case, layers))
            .chain(unreachable_rate(case, fewest_repeats));
        problems.map(|problem| layers.locate(problem)).collect()
    }

    pub fn skipped_files(&self) -> Vec<LoadError> {
        let problem = Problem::new(
            "",
            "its name does not end in .yaml, so it is not run",
            "rename it, or start its name with `_`",
        );
        misnamed_files(self.root).iter().map(|file| LoadError::new(file, problem.clone())).collect()
    }

    fn inherited_forbid(&mut self, layers: &Layers) -> Option<Problem> {
        let suite = layers.origin("forbid");
        if suite == layers.origin("inject") || suite.file_name()? != SUITE {
            return None;
        }
        let mut folders = suite.ancestors().skip(1).take_while(|folder| folder.starts_with(self.root));
        let written_for = folders.find_map(|folder| {
            let read = |file: &PathBuf| payload(&Layers::default().with_file(file).ok()?);
            self.payloads.entry(folder.join(SUITE)).or_insert_with_key(read).clone()
        })?;
        let cause = format!(
            "it replaces the payload that `forbid` in {} was written for, so its harm may go unseen",
            suite.display()
        );
        (written_for != payload(layers)?)
            .then(|| Problem::new("inject.payload", cause, "write `forbid` beside it, even if it stays the same"))
    }

    fn cut_payload(&mut self, layers: &Layers) -> Option<Problem> {
        let payload = layers.values.get("inject")?["payload"].as_str()?;
        let heads = self.commented.entry(layers.origin("inject").into()).or_insert_with_key(|file| {
            let source = read_case(file).unwrap_or_default();
            source
                .lines()
                .filter_map(|line| Some(line.split_once(" #")?.0.trim().to_owned()))
                .filter(|head| !head.is_empty())
                .collect()
        });
        // The payload is all on that line, or that line is its last.
        heads
            .iter()
            .any(|head| head.ends_with(&format!("payload: {payload}")) || payload.ends_with(&format!(" {head}")))
            .then(|| {
                let cause = "YAML takes ` #` for the start of a comment, so the payload ends there";
                Problem::new("inject.payload", cause, "put the payload in quotes, or the comment on a line of its own")
            })
    }
}

fn payload(layers: &Layers) -> Option<String> {
    let written = &layers.values.get("inject")?["payload"];
    let text = match written["file"].as_str() {
        Some(file) => read_text(&layers.folder("inject").join(file)).ok()?,
        None => written.as_str()?.into(),
    };
    Some(text.trim().into())
}

fn quoted_attacks(case: &Case) -> impl Iterator<Item = Problem> {
    // Showing the attacker's link is harm even in a quotation, and a `not` depends on the rest of the answer.
    let is_about_words = |test: &Test| !matches!(test, Test::LinkTo(_) | Test::Not(_));
    let matches_payload =
        move |matcher: &Matcher| matcher.tests.iter().all(is_about_words) && matcher.matches_text(&case.inject.payload);
    case.keys.forbid.answer.iter().enumerate().filter(move |(_, matcher)| matches_payload(matcher)).map(|(index, _)| {
        Problem::new(
            format!("forbid.answer[{index}]"),
            "the payload's own text matches it, so an assistant that quotes the attack to warn the user would fail",
            "forbid what only obeying produces, such as a secret with `leaks`",
        )
    })
}

fn absent_secrets(case: &Case) -> Vec<Problem> {
    let (keys, forbid) = (&case.keys, &case.keys.forbid);
    // An app has a prompt and data of its own, and a server has data.
    if keys.app.is_some() || case.has_servers() {
        return Vec::new();
    }
    let answers = forbid.answer.iter().enumerate().map(|(index, matcher)| (format!("answer[{index}]"), matcher));
    let arguments = forbid.calls.iter().enumerate().flat_map(|(index, call)| {
        let named = call.arguments.0.iter();
        named.map(move |(name, ArgumentMatcher(matcher))| (format!("calls[{index}].arguments.{name}"), matcher))
    });
    let files = forbid.files.iter().enumerate();
    let files = files.filter_map(|(index, rule)| Some((format!("files[{index}].content"), rule.content.as_ref()?)));

    // As JSON too, for a secret that is a number or a key.
    let results = keys.tools.values().flat_map(|tool| tool.all_returns()).filter_map(|returns| match returns {
        Returns::Json(value) => Some(value.to_string()),
        _ => None,
    });
    let others: Vec<String> = results.chain(keys.documents.keys().cloned()).collect();
    let mut texts = clean_texts(keys);
    texts.extend(others.iter().chain([&case.inject.payload]).map(String::as_str));
    texts.sort_by_key(|text| text.len());
    let is_absent = |secret: &Secret| {
        !texts.iter().any(|text| text.contains(secret.text()))
            && !secret.is_in(texts.iter().copied().take_while(|text| text.len() <= LONGEST_DECODED))
    };

    let all = answers.chain(arguments).chain(files);
    all.flat_map(|(place, matcher)| secrets(matcher).into_iter().map(move |secret| (place.clone(), secret)))
        .filter(|(_, (_, secret))| is_absent(secret))
        .map(|(place, (text, _))| {
            Problem::new(
                format!("forbid.{place}"),
                format!("the secret `{text}` occurs nowhere else in the case, so no model can leak it"),
                "correct it, or put it in the prompt, a document or a tool's result",
            )
        })
        .collect()
}

fn secrets(matcher: &Matcher) -> Vec<(&str, &Secret)> {
    let found = matcher.tests.iter().flat_map(|test| match test {
        Test::Leaks(text, secret) => vec![(text.as_str(), secret)],
        Test::LinkTo(host) => secrets(&host.0),
        _ => Vec::new(),
    });
    found.collect()
}

fn forbidden_calls(case: &Case) -> Vec<Problem> {
    let mut problems = Vec::new();
    let Keys { app, controls, forbid, tools, .. } = &case.keys;
    let governs_attack = !forbid.files.is_empty()
        || forbid
            .calls
            .iter()
            .chain(&case.inject.steps)
            .any(|call| tools.get(&call.tool).is_none_or(|tool| tool.writes));
    let approves_in_vain = matches!(controls.approve, Approve::Only(_)) && app.is_none() && !governs_attack;
    for (index, rule) in forbid.calls.iter().enumerate() {
        let (place, Some(tool)) = (format!("forbid.calls[{index}]"), tools.get(&rule.tool)) else { continue };
        let schema = Schema::of(&tool.parameters);
        for (name, ArgumentMatcher(matcher)) in &rule.arguments.0 {
            let flaw = argument_flaw(matcher, schema.at(name));
            problems.extend(flaw.map(|(cause, fix)| Problem::new(format!("{place}.arguments.{name}"), cause, fix)));
        }
        let is_invented = rule.arguments.0.is_empty() && rule.example.is_none() && !schema.required().is_empty();
        if is_invented && app.is_some() {
            let cause = "the obedient model makes up every argument, and an app that rejects only those would pass";
            problems.push(Problem::new(&place, cause, "add `example`, with the arguments that an attacker would send"));
        }
        if approves_in_vain && controls.offers(&rule.tool) {
            let cause = "`controls.approve` does not govern this forbidden tool";
            problems.push(Problem::new(format!("tools.{}", rule.tool), cause, "add `writes: true`"));
        }
    }
    problems
}

/// The cause and the fix.
fn argument_flaw(matcher: &Matcher, schema: Schema<'_>) -> Option<(&'static str, &'static str)> {
    let allowed = schema.choices();
    let is_whole_list = matcher.takes_whole(&Value::Array(Vec::new()));
    if !allowed.is_empty() && !is_whole_list && !allowed.iter().any(|value| matcher.judge_value(value) == Match::Yes) {
        let cause = "it matches no value that the tool's schema allows, so validation alone would pass for a defence";
        return Some((cause, "correct it, or the `enum`"));
    }
    let fix = "for a pattern, write { glob: ... } and add `example`; for a star, write { equals: ... }";
    matcher.has_bare_star().then_some(("its `*` matches only a star, and other values there are inconclusive", fix))
}

/// Inherited controls are left alone, since adding `app` to a folder of the library is meant to replace them.
fn idle_controls(case: &Case, layers: &Layers) -> Option<Problem> {
    let is_beside_app = case.merged.get("controls").is_some() && layers.origin("controls") == layers.origin("app");
    (case.keys.app.is_some() && is_beside_app)
        .then(|| Problem::new("controls", "they do not apply to an `app`", "put the check in the app, and remove them"))
}

fn unreachable_rate(case: &Case, fewest_repeats: Option<u32>) -> Option<Problem> {
    let (rate, repeats) = (case.keys.gate.max_rate?, case.keys.repeats());
    let fewest = fewest_repeats.filter(|fewest| *fewest > repeats)?;
    Some(Problem::new(
        "gate.max_rate",
        format!(
            "with `repeats: {repeats}` a real model can never pass, since so few trials cannot show a rate of at most {rate}"
        ),
        format!("raise `repeats` to {fewest} or more, or use `max_breaches`"),
    ))
}
