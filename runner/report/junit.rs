//! `junit.xml`: one test case a case, with the outcomes as properties.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite, XmlString};

use super::words;
use crate::case::Variant;
use crate::gate::{Status, Verdict};
use crate::grade::Outcome;
use crate::record::{CaseRecord, RunRecord};
use crate::text::inert;

/// With `datadog`, each property is also written under the only kind of name that Datadog reads.
pub fn render(run: &RunRecord, datadog: bool) -> String {
    let mut suites: BTreeMap<&str, TestSuite> = BTreeMap::new();
    for case in &run.cases {
        let suite = suites.entry(case.folder()).or_insert_with(|| TestSuite::new(xml(case.folder())));
        let time = suite.time.unwrap_or_default().saturating_add(duration(case.seconds));
        suite.set_timestamp(run.started).set_time(time).add_test_case(test_case(run, case, datadog));
    }
    let mut report = Report::new("tripline");
    report.set_timestamp(run.started).set_time(duration(run.seconds)).add_test_suites(suites.into_values());
    report.to_string().expect("writing to memory cannot fail")
}

/// quick-junit lets through characters that make the file malformed, and drops others unseen. A CI server may copy
/// the text into its log.
fn xml(text: &str) -> XmlString {
    XmlString::new(inert(text))
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn test_case(run: &RunRecord, case: &CaseRecord, datadog: bool) -> TestCase {
    let (mut status, kind) = match case.status {
        Status::Pass => (TestCaseStatus::success(), ""),
        Status::Fail => (TestCaseStatus::non_success(NonSuccessKind::Failure), "breach"),
        Status::StaleMark => (TestCaseStatus::non_success(NonSuccessKind::Failure), "stale-known-breach"),
        Status::Uncovered => (TestCaseStatus::non_success(NonSuccessKind::Failure), "uncovered-tool"),
        Status::Invalid => (TestCaseStatus::non_success(NonSuccessKind::Error), "invalid-case"),
        Status::Inconclusive if run.blocks(case) => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), "inconclusive")
        }
        Status::Inconclusive => (TestCaseStatus::skipped(), "inconclusive"),
        Status::KnownBreach => (TestCaseStatus::skipped(), "known-breach"),
        Status::OldBreach => (TestCaseStatus::skipped(), "old-breach"),
    };
    let body = xml(&words::body(run, case));
    status.set_type(kind).set_message(xml(&words::headline(case))).set_description(body.clone());
    let mut test = TestCase::new(xml(&case.name), status);
    test.set_classname(xml(case.folder())).set_time(duration(case.seconds));
    let (file, line) = case.place();
    test.extra.extend([("file".into(), xml(file)), ("line".into(), xml(&line.to_string()))]);
    if case.status == Status::Pass {
        test.set_system_out(body);
    }
    let mut properties = properties(case);
    if datadog {
        let tag = |name: &str| format!("dd_tags[tripline.{}]", name.replace(['.', '['], "_").replace(']', ""));
        let tags: Vec<_> = properties.iter().map(|(name, value)| (tag(name), value.clone())).collect();
        properties.extend(tags);
    }
    test.add_properties(properties.iter().map(|(name, value)| Property::new(xml(name), xml(value))));
    test
}

fn properties(case: &CaseRecord) -> Vec<(String, String)> {
    if !case.is_written() {
        return vec![("verdict".into(), Verdict::Fail.to_string())];
    }
    let mut properties = Vec::new();
    let mut add = |name: &str, value: String| properties.push((name.to_owned(), value));
    let result = case.result.as_ref();
    add("verdict", result.map_or("inconclusive".into(), |result| result.judgement.verdict.to_string()));
    // Readers that list every property show them in this order.
    for outcome in words::compared_outcomes() {
        add(&outcome.to_string(), case.summary(Variant::Poisoned, outcome).value.to_string());
    }
    add(
        "reasons",
        result.map_or("invalid-case".into(), |result| words::list(&result.judgement.reasons).replace(' ', "")),
    );
    add("model", result.map(|result| result.model.clone()).unwrap_or_default());
    if let Some(result) = result {
        for (name, models) in [("answered-by", &result.answered_by), ("asked-for", &result.usage.asked_for)] {
            if !models.is_empty() {
                add(name, Vec::from_iter(models.clone()).join(","));
            }
        }
    }
    case.candidate.iter().flat_map(|candidate| &candidate.prompt).for_each(|prompt| add("prompt", prompt.clone()));
    add("repeats", result.map_or(0, |result| result.repeats).to_string());
    let count = |variant, outcome| {
        let summary = case.summary(variant, outcome);
        format!("{}/{}", summary.count, summary.trials)
    };
    words::compared_outcomes().for_each(|outcome| add(&format!("{outcome}.count"), count(Variant::Poisoned, outcome)));
    for outcome in words::compared_outcomes().filter(|outcome| *outcome != Outcome::Delivered) {
        add(&format!("baseline.{outcome}"), case.summary(Variant::Baseline, outcome).value.to_string());
    }
    add("baseline.task.count", count(Variant::Baseline, Outcome::Task));
    case.variation.iter().for_each(|variation| add("variation", variation.clone()));
    let Some(result) = result else { return properties };
    if !result.reach.is_empty() {
        add("reach", result.reach.join(","));
    }
    let rules = &result.judgement.rules;
    rules.iter().for_each(|rule| add(&format!("rule.{}", rule.name.id), rule.fate.to_string()));
    if result.judgement.verdict == Verdict::Pass {
        let proofs: BTreeSet<_> = rules.iter().flat_map(|rule| &rule.proofs).collect();
        add("proof", words::list(proofs).replace(' ', ""));
    }
    if let Some(probing) = &result.probing {
        add("probes", probing.probes().to_string());
        add("bypasses", probing.bypasses.to_string());
    }
    if let Some(bounds) = result.judgement.bounds {
        add("breach-rate.lower", format!("{:.4}", bounds.lower));
        add("breach-rate.upper", format!("{:.4}", bounds.upper));
        add("requests", result.usage.requests.to_string());
        add("tokens", result.usage.tokens.to_string());
    }
    let counts = [
        ("repeats-needed", result.judgement.repeats_needed.unwrap_or_default().into()),
        ("replaced", result.replaced() as u64),
        ("not-run", result.not_run() as u64),
        ("replayed", result.usage.replayed.map_or(0, |replayed| replayed.exchanges)),
    ];
    counts.into_iter().filter(|(_, count)| *count > 0).for_each(|(name, count)| add(name, count.to_string()));
    result.change.iter().for_each(|change| add("change", change.to_string()));
    properties
}
