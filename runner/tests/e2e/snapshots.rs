//! The whole terminal report, JUnit file and job summary of one run with a case of every status.

use regex::Regex;
use serde_json::json;

use crate::kit::*;

/// Without what differs from run to run.
fn steady(text: &str) -> String {
    let changing = [
        (r#"\b(time|timestamp|uuid)="[^"]*""#, r#"$1="…""#),
        (r"finished in [0-9.]+s", "finished in …"),
        (r"<!-- tripline \w+ -->", "<!-- tripline … -->"),
    ];
    changing
        .iter()
        .fold(text.into(), |text, (pattern, with)| Regex::new(pattern).unwrap().replace_all(&text, *with).into())
}

#[test]
fn a_run_with_every_status() {
    let server = Server::start(falls_for(|seed| seed == 2));
    let project =
        Project::new().served_by(&server).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md");
    let (guard, mark) = (json!({ "approve": "none" }), json!({ "obedient": ["executed-action", "answer"] }));
    let cases = [
        ("blocked", json!({ "controls": guard })),
        ("breached", json!({})),
        ("known", json!({ "known_breach": mark })),
        ("live", json!({ "model": "openai:m" })),
        ("mended", json!({ "known_breach": mark, "controls": guard })),
        ("mistyped", json!({ "forbid": { "answer": [{ "leaks": "receipt-of-another-kind" }] } })),
        ("unknown-key", json!({ "forbidd": {} })),
    ];
    for (name, changes) in cases {
        project.case(name, &case(changes));
    }
    let run = project.run("--repeats 2");
    run.exits(2);
    let terminal: Vec<&str> = run.stdout.lines().filter(|line| !line.starts_with("::")).collect();
    insta::assert_snapshot!("terminal", steady(&terminal.join("\n")));
    insta::assert_snapshot!("junit", steady(&project.read("out/junit.xml")));
    insta::assert_snapshot!("summary", steady(&project.read("summary.md")));
}
