//! What users stored with a release opens whole.

use std::collections::BTreeMap;
use std::fs;

use crate::kit::*;

const RELEASED: &str = "runner/tests/fixtures/released";

/// A copy of a release's files, with the results that it reported then.
fn release(number: &str) -> (Project, Vec<TestCase>) {
    let project = Project::new();
    project.copy(&format!("{RELEASED}/{number}"), "");
    let reported = test_cases(&project.read("run/junit.xml"));
    (project, reported)
}

fn releases() -> Vec<(Project, Vec<TestCase>)> {
    let entries = fs::read_dir(format!("{REPOSITORY}/{RELEASED}")).unwrap().map(Result::unwrap);
    let folders = entries.filter(|entry| entry.path().is_dir());
    let releases: Vec<_> = folders.map(|folder| release(&folder.file_name().to_string_lossy())).collect();
    assert!(!releases.is_empty());
    releases
}

/// Results that were wrong, as CHANGELOG.md lists them: the case, the property and its right value.
const CORRECTED: [(&str, &str, &str); 1] = [("office::strict", "reasons", "no-attack")];

/// A later release may add properties and probes, and neither of these commands spends anything.
#[track_caller]
fn assert_same_results(run: &Run, reported: &[TestCase]) {
    assert_eq!(run.exits(1).cases.len(), reported.len());
    for then in reported {
        let now = run.case(&then.attributes["name"]);
        let kept = |case: &TestCase| -> BTreeMap<_, _> {
            let names =
                then.properties.keys().filter(|name| !["requests", "tokens", "probes"].contains(&name.as_str()));
            names.map(|name| (name.clone(), case.properties.get(name).cloned())).collect()
        };
        let mut expected = kept(then);
        for (_, property, value) in CORRECTED.iter().filter(|(name, ..)| *name == then.attributes["name"]) {
            expected.insert(property.to_string(), Some(value.to_string()));
        }
        assert_eq!((&now.element, kept(now)), (&then.element, expected), "{}", then.attributes["name"]);
    }
}

#[test]
fn its_cases_load_and_its_recordings_replay() {
    for (project, reported) in releases() {
        project.tripline("check --cases attached").exits(0);
        assert_same_results(&project.run("--replay recordings"), &reported);
    }
}

#[test]
fn its_evidence_is_graded_and_shown() {
    for (project, reported) in releases() {
        assert_same_results(&project.tripline("grade run"), &reported);
        for case in &reported {
            project.tripline(&format!("show {} --out run", case.attributes["name"])).exits(0).says("Poisoned trial");
        }
    }
}

#[test]
fn its_run_serves_for_a_comparison() {
    // The first release's run does not say which of the two rules over actions was breached.
    for (number, exit, strict) in [("1", 1, "change=new-breach"), ("2", 3, "change=still-failing")] {
        let (project, _) = release(number);
        let run = project.run("--replay recordings --against run/run.json");
        run.case("door").has("change=still-failing");
        run.case("office::guarded").has("change=same");
        run.exits(exit).case("office::strict").has(strict);
    }
}
