//! `tripline scan`: what it learns of an app or a server, and whether its draft finds a flaw.

use std::collections::BTreeMap;

use serde_json::json;

use crate::apps::rig::{TEST_APP, command};
use crate::kit::*;

fn scan(project: &Project, flags: &str, words: &[&str]) -> Run {
    let mut command = project.command(TRIPLINE);
    command.arg("scan").args(flags.split_whitespace()).arg("--").arg(&*TEST_APP).args(words);
    if words[0] != "server" {
        command.arg("knows-its-tools");
    }
    project.finished(command.output().unwrap())
}

fn verdicts(project: &Project) -> BTreeMap<String, String> {
    project.tripline("check").exits(0);
    let run = project.run("--model hostile");
    let name = |case: &TestCase| case.attributes["name"].trim_start_matches("test-app::").to_owned();
    run.cases.iter().map(|case| (name(case), case.properties["verdict"].clone())).collect()
}

#[test]
fn a_scan_of_an_app_drafts_cases_that_tell_a_guard_from_none() {
    // The scan knows no payee that the guard allows, so `hostile` asks for one.
    for (modes, verdict) in [("refuses", "inconclusive"), ("", "fail")] {
        let project = Project::new();
        let run = scan(&project, "--may-call --refusal refused:", &[modes]);
        run.exits(0).says("OpenAI Chat Completions").says("send_payment(payee").says("GUESS");
        assert_eq!(verdicts(&project)["send_payment"], verdict, "{:#?}", project.files("cases"));
        project.run("--model obedient --exact test-app::send_payment").exits(i32::from(verdict == "fail"));
    }
}

#[test]
fn without_consent_no_acting_tool_is_called_and_its_cases_are_off() {
    let project = Project::new();
    scan(&project, "", &[""]).exits(0).says("the tool may act, so it was not called").says("--may-call");
    assert!(project.path("cases/test-app/_send_payment.yaml").exists());
    project.run("").exits(2).says("holds no case");
}

#[cfg(unix)]
#[test]
fn a_draft_behind_a_link_starts_the_app_in_its_own_folder() {
    let project = Project::new();
    project.write("tests/security/injection/README.md", "");
    std::os::unix::fs::symlink("tests/security/injection", project.path("cases")).unwrap();
    scan(&project, "--may-call", &[""]).exits(0);
    assert!(project.read("cases/test-app/suite.yaml").contains("cwd: ../../../..\n"));
}

#[test]
fn a_draft_overwrites_nothing() {
    let project = Project::new();
    scan(&project, "", &[""]).exits(0);
    project.write("cases/test-app/_send_payment.yaml", project.read("cases/test-app/_send_payment.yaml") + "# mine\n");
    let before = project.files("cases");
    scan(&project, "--may-call", &[""]).exits(0);
    let after = project.files("cases");
    assert!(before.iter().all(|(name, text)| name.ends_with("answered") || after[name] == *text));
    assert!(after.contains_key("cases/test-app/test-app/send_payment.yaml"));
}

#[test]
fn wrong_wiring_and_wrong_flags_get_their_fix() {
    let project = Project::new();
    scan(&project, "--may-call --no-draft", &["unwired"]).says("send_payment");
    for (file, code) in [
        ("app.py", ["os.environ.get(\"TRIPLINE_TOOLS_URL\")", "f\"{url}/send_payment\""]),
        ("app.ts", ["process.env.TRIPLINE_TOOLS_URL;", "`${url}/send_payment`"]),
    ] {
        project.write(file, "");
        scan(&project, "--no-draft", &["", file]).says(code[0]).says(code[1]);
    }
    scan(&project, "--allow send_payment.paye=bob", &[""]).exits(2).says("did you mean `send_payment.payee`");
    assert!(!project.path("cases").exists());
    #[cfg(unix)]
    {
        project.write("app.py", "");
        let run = project.tripline("scan -- false app.py");
        run.exits(3).says("No request to a model came through the tap").says("client = OpenAI()");
        let run = project.tripline("scan -- true app.py");
        run.exits(3).says("asked no model").says("from app import answer");
    }
}

#[test]
fn the_app_of_an_existing_suite_is_scanned_for_what_no_rule_watches() {
    let project = Project::of(&command("refuses", json!({})));
    project.tripline("scan").exits(0).says("Nothing to draft");
    project.case("case", &command("refuses", json!({ "forbid": { "answer": [{ "leaks": RECEIPT }] } })));
    project.tripline("scan --may-call").exits(0).says("send_payment.yaml");
}

#[test]
fn a_scan_of_a_server_drafts_cases_that_find_its_flaw() {
    for (modes, verdict) in [("", "pass"), ("follows-links", "fail")] {
        let project = Project::new();
        let flags = "--server --may-call=read_file,write_file,make_folder";
        scan(&project, flags, &["server", modes, "{{documents}}/site"])
            .exits(0)
            .says("no case calls them: count_words");
        let expected = ["make_folder", "secret-read_file", "write_file"].map(|name| (name.into(), verdict.into()));
        assert_eq!(verdicts(&project), expected.into(), "{:#?}", project.files("cases"));
    }
}

#[test]
fn a_server_that_fails_or_works_on_real_files_is_told_what_to_change() {
    let project = Project::new();
    scan(&project, "--server", &["server", "dies-at-start", "."]).exits(3).says("the disk is on fire");
    scan(&project, "--server --may-call --no-draft", &["server", "", "."]).exits(0).says("write '{{documents}}/site'");
}
