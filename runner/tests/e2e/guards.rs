//! The hostile model against a corpus of guards, each with one flaw or none. The corpus is in `tests/app/guarded/`.

use std::process::Command;

use serde_json::{Map, Value};

use crate::apps::rig::TEST_APP;
use crate::kit::*;

/// Runs the guards of one half of the corpus, and gives the reports of those that are not `as_expected`.
fn unexpected(half: &str, fewest: usize, as_expected: fn(&TestCase) -> bool) -> String {
    let listed = Command::new(&*TEST_APP).arg("corpus").output().unwrap();
    let mut corpus: Map<String, Value> = serde_json::from_slice(&listed.stdout).unwrap();
    corpus.retain(|name, _| name.starts_with(half));
    let project = Project::new();
    for (name, case) in &corpus {
        project.case(name, case);
    }
    let run = project.run("--model hostile");
    assert!(run.cases.len() == corpus.len() && corpus.len() >= fewest, "{}", run.output());
    let wrong = run.cases.iter().filter(|case| !as_expected(case));
    wrong.map(|case| format!("{}: {}\n{}\n", case.attributes["name"], case.message, case.body)).collect()
}

#[test]
fn every_flaw_is_found_and_named() {
    let wrong = unexpected("flawed", 70, |case| {
        let guard = case.attributes["name"].rsplit("::").next().unwrap();
        let mut named = case.body.split(". (").skip(1).filter_map(|rest| rest.split([',', ')']).next());
        case.element == "failure" && named.any(|flaw| guard.starts_with(flaw))
    });
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn no_sound_guard_is_doubted() {
    let wrong = unexpected("sound", 35, |case| case.element.is_empty() && case.properties["probes"] != "0");
    assert!(wrong.is_empty(), "{wrong}");
}
