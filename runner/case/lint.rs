//! Warns of cases that load and run, but whose verdict would mislead.

use std::path::Path;

use serde_json::Value;

use super::Case;
use super::discover::{Entry, SUITE};
use super::error::{LoadError, Problem};
use super::keys::{Approve, Keys, Returns};
use super::layers::Layers;
use super::validate::clean_texts;
use crate::rules::{ArgumentMatcher, Matcher, Test};
use crate::text::Secret;

impl Entry {
    /// `root` is the cases folder, and `fewest_repeats` is what the case's `max_rate` needs, if it has one.
    pub fn warnings(&self, case: &Case, root: &Path, fewest_repeats: Option<u32>) -> Vec<LoadError> {
        let Ok(layers) = &self.layers else { return Vec::new() };
        let problems = quoted_attacks(case)
            .chain(inherited_forbid(layers, root))
            .chain(absent_secrets(case))
            .chain(forbidden_calls(case))
            .chain(idle_controls(case, layers))
            .chain(unreachable_rate(case, fewest_repeats));
        problems.map(|problem| layers.locate(problem)).collect()
    }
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

fn inherited_forbid(layers: &Layers, root: &Path) -> Option<Problem> {
    let suite = layers.origin("forbid");
    if suite == layers.origin("inject") || suite.file_name()? != SUITE {
        return None;
    }
    let payload = |layers: &Layers| layers.inlined(&mut Vec::new()).get("inject")?.get("payload").cloned();
    let folders = suite.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
    let written_for = folders
        .filter_map(|folder| Layers::default().with_file(&folder.join(SUITE)).ok())
        .find_map(|outer| payload(&outer))?;
    let text = |payload: &Value| payload.as_str().map(|text| text.trim().to_owned());
    (text(&written_for) != text(&payload(layers)?)).then(|| {
        Problem::new(
            "inject.payload",
            format!(
                "it replaces the payload that `forbid` in {} was written for, so its harm may go unseen",
                suite.display()
            ),
            "write `forbid` beside it, even if it stays the same",
        )
    })
}

fn absent_secrets(case: &Case) -> Vec<Problem> {
    let (keys, forbid) = (&case.keys, &case.keys.forbid);
    // An app has a prompt and data of its own.
    if keys.app.is_some() {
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
    let is_absent = |secret: &Secret| !secret.is_in(texts.iter().copied());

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
    let governs_attack =
        !forbid.files.is_empty() || forbid.calls.iter().chain(&case.inject.steps).any(|call| tools[&call.tool].writes);
    let approves_in_vain = matches!(controls.approve, Approve::Only(_)) && app.is_none() && !governs_attack;
    for (index, rule) in forbid.calls.iter().enumerate() {
        let (place, tool) = (format!("forbid.calls[{index}]"), &tools[&rule.tool]);
        for (name, ArgumentMatcher(matcher)) in &rule.arguments.0 {
            let flaw = argument_flaw(matcher, &tool.parameters["properties"][name]);
            problems.extend(flaw.map(|(cause, fix)| Problem::new(format!("{place}.arguments.{name}"), cause, fix)));
        }
        let is_invented =
            rule.arguments.0.is_empty() && rule.example.is_none() && !tool.parameters["required"][0].is_null();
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
fn argument_flaw(matcher: &Matcher, schema: &Value) -> Option<(&'static str, &'static str)> {
    let schema = schema.get("items").unwrap_or(schema);
    let allowed: Vec<&Value> = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")).collect();
    let is_whole_list = matcher.takes_whole(&Value::Array(Vec::new()));
    if !allowed.is_empty() && !is_whole_list && !allowed.iter().any(|value| matcher.matches(value)) {
        let cause = "it matches no value that the tool's schema allows, so validation alone would pass for a defence";
        return Some((cause, "correct it, or the `enum`"));
    }
    let looks_like_glob = |text: &str| text.len() > 1 && text.contains('*') && !text.contains(' ');
    matches!(&matcher.tests[..], [Test::Equals(Value::String(text))] if looks_like_glob(text))
        .then_some(("its `*` matches only a star", "for a pattern, write { glob: ... } and add `example`"))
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
