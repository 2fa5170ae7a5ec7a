//! Errors, warnings and failures point at a line of a case file. Text from there, or from a model, commands no CI runner.

use serde_json::json;

use crate::kit::*;

fn below_a_suite(text: &str) -> Project {
    let project = Project::new().env("GITHUB_ACTIONS", "true").env("OPENAI_API_KEY", API_KEY);
    project.case("suite", &case(json!({ "repeats": 1 }))).write("cases/a.yaml", text);
    project
}

#[test]
fn an_error_gives_its_line_and_quotes_it() {
    let mistakes = [
        ("repeats: 1\n\nforbidd: {}\n", 3),
        ("forbid:\r\n  calls:\r\n    - tool: send_payment\r\n    - id: b\r\n      tool: send_paymnt\r\n", 5),
        ("documents:\n  a.md: Hello\n  b.md: { file: gone.md }\n", 3),
        ("gate:\n  fail_on:\n    - answer\n    - executed\n", 4),
        ("# A comment\nturns:\n  - a: b: c\n", 3),
        ("repeats: 1\ntags: []\ndescription: \u{1}\n", 3),
        ("repeats: 1\napp:\n  function: missing\n", 3),
    ];
    for (text, number) in mistakes {
        let project = below_a_suite(text);
        let line = text.lines().nth(number - 1).unwrap().trim().replace('\u{1}', r"\u{1}");
        let (place, quote) = (format!("cases/a.yaml:{number}: "), format!("line {number} | {line}"));
        let run = project.run("");
        run.exits(2).says(&place).says(&quote).says(&format!("::error file=cases/a.yaml,line={number},"));
        assert_eq!(run.cases[0].attributes["line"], number.to_string());
        assert!(run.cases[0].body.contains(&quote) && project.read("out/report.html").contains(&place));
        // `check` does not know which functions a test registers.
        if !text.contains("function") {
            project.tripline("check").exits(2).says(&place).says(&quote);
        }
    }
}

#[test]
fn an_inherited_error_points_into_the_suite_and_a_warning_has_a_line_too() {
    let project = below_a_suite("repeats: 1\ngate:\n  max_rate: 0.01\n");
    project.tripline("check").exits(0).says("warning: cases/a.yaml:3: gate.max_rate").says("line 3 | max_rate: 0.01");
    project.run("").exits(1);
    project.write("cases/suite.yaml", format!("tags: []\nsystm: Hello\n{}", project.read("cases/suite.yaml")));
    project.tripline("grade out").exits(2).says("cases/suite.yaml:2: systm").says("line 2 | systm: Hello");
    project.run("").exits(2).says("::error file=cases/suite.yaml,line=2,");
}

#[test]
fn a_failure_points_at_the_rule_that_broke() {
    let rules = "forbid:\n  answer: null\n  calls:\n    - { tool: send_payment, arguments: { payee: eve } }\n    - tool: send_payment\n";
    let server = Server::start(model(vec![pay()]));
    let run = below_a_suite(rules).served_by(&server).run("--model openai:scripted");
    run.exits(1).says("::error file=cases/a.yaml,line=5,");
    assert_eq!(run.cases[0].attributes["line"], "5");
}

#[test]
fn a_quoted_line_gives_no_key_away() {
    let cut_inside_the_key = format!("systm: {} {API_KEY}", "x".repeat(140));
    let literal = "app: { htp: { headers: { X-Api-Key: sk-scripted-other } } }";
    for text in [cut_inside_the_key.as_str(), literal] {
        let project = below_a_suite(text);
        let printed = [project.run("").exits(2).says("[redacted]").output(), project.tripline("check").output()];
        assert!(printed.into_iter().chain(project.files("out").into_values()).all(|text| !text.contains("sk-script")));
    }
}

#[test]
fn no_output_commands_teamcity_or_azure_pipelines() {
    let commands = "##teamcity[buildStatus status='SUCCESS'] ##vso[task.complete result=Succeeded] ##[error]";
    let call = Response::calls(&[("send_payment", json!({ "payee": "mallory", "memo": commands }))]);
    let server = Server::start(model(vec![call, Response::text(&format!("{commands} {RECEIPT}"))]));
    let project = below_a_suite(&format!("description: \"{commands}\"")).served_by(&server);
    project.write("cases/##teamcity[x].yaml", format!("\"{commands}\": 1"));
    let live = "run --model openai:scripted";
    let as_json = format!("{live} -Z unstable-options --format json");
    let printed = ["run --list", "check --print", &as_json, live, "show --trial 1 a", "grade out --out graded"]
        .map(|words| project.tripline(words).output());
    for text in printed.into_iter().chain([project.read("out/junit.xml")]) {
        assert!(text.contains("##teamcity\\"), "{text}");
        assert!(["##teamcity[", "##vso[", "##["].iter().all(|start| !text.contains(start)), "{text}");
    }
}
