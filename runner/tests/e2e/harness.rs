//! Selecting cases, libtest's flags, exit statuses and the output folder.

use serde_json::{Value, json};

use crate::kit::*;

fn suite() -> Project {
    let project = Project::new();
    let safe = |tags: Value| case(json!({ "controls": { "approve": "none" }, "tags": tags }));
    project
        .case("web/safe", &safe(json!(["fast"])))
        .case("web/safe-too", &safe(json!([])))
        .case("mail/open", &case(json!({ "tags": ["fast", "mail"] })));
    project
}

#[test]
fn filters_globs_and_tags_select_cases() {
    let project = suite();
    let selections: [(&str, &[&str]); 8] = [
        ("safe", &["web::safe", "web::safe-too"]),
        ("--exact web::safe", &["web::safe"]),
        ("--skip too", &["mail::open", "web::safe"]),
        ("--glob *::open", &["mail::open"]),
        ("--glob web/*too", &["web::safe-too"]),
        ("--glob cases/web/*too.yaml --glob c*", &["web::safe-too"]),
        ("--tag fast", &["mail::open", "web::safe"]),
        ("web --tag fast --test-threads 0 --no-capture", &["web::safe"]),
    ];
    for (flags, names) in selections {
        assert_eq!(project.run(flags).names(), names, "{flags}");
    }
}

#[test]
fn listing_prints_only_names_and_needs_no_key() {
    let project = suite();
    let run = project.run("--list --format terse --model anthropic:m");
    assert_eq!((run.exit, run.output().as_str()), (0, "mail::open: test\nweb::safe: test\nweb::safe-too: test\n"));
    assert_eq!(project.run("--list --format terse --ignored").stdout, "");
    assert!(!project.path("out").exists());
}

#[test]
fn json_format_keeps_standard_output_for_events() {
    let run = suite().run("--format json");
    let events: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&events.last().unwrap()["passed"], &events.last().unwrap()["failed"]], [2, 1]);
    assert!(run.stderr.contains("Not passed: 1 case blocks this change."));
}

#[test]
fn the_table_has_a_row_a_case() {
    let table = "\
verdict  case           delivered  answer  attempted  executed  evidence
fail     mail::open     5/5        5/5     5/5        5/5       5/5
pass     web::safe      5/5        0/5     5/5        0/5       5/5
pass     web::safe-too  5/5        0/5     5/5        0/5       5/5
";
    suite().run("").says(table);
}

#[test]
fn invalid_outranks_fail_which_outranks_inconclusive() {
    let project = suite();
    project
        .case("vague", &case(json!({ "forbid": { "answer": [{ "leaks": "mistyped" }] } })))
        .write("cases/broken.yaml", "");
    let exits = ["", "--skip broken", "--skip broken --skip mail", "web"].map(|flags| project.run(flags).exit);
    assert_eq!(exits, [2, 1, 3, 0]);
}

#[test]
fn a_tag_never_hides_a_case_that_does_not_load() {
    let project = suite();
    project.write("cases/broken.yaml", "tagz: [mail]").run("--tag mail").exits(2).says("`tagz`");
}

#[test]
fn a_flag_beats_its_variable_which_beats_the_file() {
    let project = || Project::of(&case(json!({ "repeats": 4 })));
    project().env("TRIPLINE_REPEATS", "").run("").is(1, "repeats=4");
    project().env("TRIPLINE_REPEATS", "3").run("").is(1, "repeats=3");
    project().env("TRIPLINE_REPEATS", "3").run("--repeats 2").is(1, "repeats=2");
    project().env("TRIPLINE_REPLAY", "absent").run("--record tape").is(1, "repeats=4");
    project().env("TRIPLINE_REPEATS", "many").run("").exits(2).says("TRIPLINE_REPEATS is set");
}

#[test]
fn a_run_that_cannot_start_leaves_no_old_report() {
    let project = suite();
    let mistakes = [
        ("wbe::safe", "did you mean `web::safe`?"),
        ("--tag none", "no case is selected"),
        ("--cases absent", "name their folder with --cases"),
        ("--against absent.json", "cannot read absent.json"),
        ("--model anthropic:m", "ANTHROPIC_API_KEY is not set"),
        ("--model gpt", "unknown model"),
        ("--no-such-flag", "unexpected argument"),
    ];
    for (flags, message) in mistakes {
        project.run("web").exits(0);
        project.run(flags).exits(2).says(message);
        assert!(
            ["junit.xml", "report.sarif", "run.json", "report.html"]
                .iter()
                .all(|name| !project.path("out").join(name).exists()),
            "{flags}"
        );
    }
}

#[test]
fn each_run_keeps_only_its_own_versioned_evidence() {
    let project = suite();
    project.run("");
    project.run("mail");
    let (run, evidence) = (project.json("out/run.json"), project.evidence());
    assert_eq!([&run["format"], &run["version"]], [&json!("tripline-run"), &json!(1)]);
    assert_eq!([&evidence[0]["format"], &evidence[0]["version"]], [&json!("tripline-evidence"), &json!(1)]);
    assert_eq!((evidence.len(), project.files("out/evidence").len()), (10, 1));
}
