//! The whole outputs of two runs: one with a case of every status, and one with an app, a server and a finding.

use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::apps::rig::{TEST_APP, command};
use crate::kit::*;
use crate::servers::site;

/// A longer value of `run.json` is spread over several lines.
const LINE_WIDTH: usize = 200;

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

fn steady_record(project: &Project) -> String {
    let mut run = project.json("out/run.json");
    let id = run["id"].as_str().unwrap().to_owned();
    for key in ["tripline", "started", "seconds"] {
        run[key] = json!("…");
    }
    for case in run["cases"].as_array_mut().unwrap() {
        case["seconds"] = json!("…");
        // The probes have hundreds of marks, and the counted trials show what a mark is like.
        for trial in case.pointer_mut("/result/other_trials").and_then(Value::as_array_mut).into_iter().flatten() {
            trial["marks"] = json!("…");
        }
    }
    steady(&spread(&run, "")).replace(&id, "RUN")
}

/// JSON in far fewer lines than pretty printing takes.
fn spread(value: &Value, indent: &str) -> String {
    let (whole, deeper) = (value.to_string(), format!("{indent}  "));
    let entries: Vec<String> = match value {
        _ if whole.len() <= LINE_WIDTH => return whole,
        Value::Array(items) => items.iter().map(|item| spread(item, &deeper)).collect(),
        Value::Object(keys) => keys.iter().map(|(key, item)| format!("{key:?}: {}", spread(item, &deeper))).collect(),
        _ => return whole,
    };
    let (open, close) = (&whole[..1], &whole[whole.len() - 1..]);
    format!("{open}\n{deeper}{}\n{indent}{close}", entries.join(&format!(",\n{deeper}")))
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
    insta::assert_snapshot!("record", steady_record(&project));
}

#[cfg(unix)]
#[test]
fn a_run_with_an_app_a_server_and_a_finding() {
    // A digest covers the app's command, so the cases name it without its folder.
    let project = Project::new().env("PATH", Path::new(&*TEST_APP).parent().unwrap().to_str().unwrap());
    let cases = [
        ("app", command("reports", json!({}))),
        ("server", site("", json!({}))),
        ("finding", site("follows-links", json!({ "model": "hostile" }))),
    ];
    for (name, case) in cases {
        project.case(name, &serde_json::from_str(&case.to_string().replace(&*TEST_APP, "test-app")).unwrap());
    }
    let run = project.run("");
    run.exits(1);
    insta::assert_snapshot!("attached-terminal", steady(&run.stdout));
    insta::assert_snapshot!("attached-junit", steady(&project.read("out/junit.xml")));
    insta::assert_snapshot!("attached-record", steady_record(&project));
}
