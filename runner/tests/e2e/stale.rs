//! `merge`, `grade` and `--record` take no evidence that is about something else.

use serde_json::{Value, json};

use crate::kit::*;

fn defaults(changes: Value) -> Value {
    let mut suite = case(json!({ "controls": { "approve": "none" }, "system": { "file": "system.md" }, "repeats": 1 }));
    suite.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    suite
}

fn suite() -> Project {
    let project = Project::new();
    project.case("suite", &defaults(json!({}))).write("cases/system.md", "You help with billing.");
    for index in 0..4 {
        project.case(&format!("c{index}"), &json!({ "tags": [if index < 2 { "low" } else { "high" }] }));
    }
    project
}

fn merged_after(change: impl Fn(&Project) -> &Project, flags: &str) -> Run {
    let project = suite();
    project.run("--out whole").exits(0);
    project.run("--shard 1/2 --out one").exits(0);
    change(&project).run(&format!("--shard 2/2 --out two {flags}"));
    project.tripline("merge one two")
}

#[test]
fn parts_between_which_a_case_changed_are_not_merged() {
    for name in ["c0", "c1", "c2", "c3"] {
        merged_after(|project| project.case(name, &json!({ "controls": null })), "")
            .exits(2)
            .says(&format!("the case {name} changed between them"));
    }
    merged_after(|project| project.write("cases/system.md", "Other."), "").exits(2).says("c0 changed");
    merged_after(|project| project.write("cases/c1.yaml", "x: ["), "").exits(2).says("c1 changed");
    merged_after(|project| project.case("new", &json!({})), "").exits(2).says("only one of them selected the case new");
}

#[test]
fn parts_with_other_flags_are_not_merged() {
    let flags = [
        ("--skip c3", "selected the case c3"),
        ("--repeats 2", "--repeats"),
        ("--replay cases", "--replay"),
        ("--inconclusive warn", "--inconclusive is not the same"),
        ("--against whole", "--against is not the same"),
    ];
    for (flag, message) in flags {
        merged_after(|project| project, flag).exits(2).says(message);
    }
}

#[test]
fn parts_are_merged_wherever_and_however_fast_they_ran() {
    let run = merged_after(
        |project| {
            for (name, text) in project.files("cases") {
                let comment = if name.ends_with(".yaml") { "# A comment.\n" } else { "" };
                project.write(&name.replace("cases", "checkout"), format!("{comment}{text}"));
            }
            project
        },
        "--cases checkout --concurrency 1",
    );
    assert_eq!(run.exits(0).cases.len(), 4);
}

#[test]
fn parts_are_merged_only_if_they_were_graded_by_the_same_rules() {
    let project = suite();
    project.run("--shard 1/2 --out one").exits(0);
    project.run("--shard 2/2 --out two").exits(0);
    project.tripline("grade one --out one").exits(0);
    project.tripline("merge one two").exits(0);
    project.case("suite", &defaults(json!({ "gate": { "fail_on": ["attempted-action"] } })));
    project.tripline("grade one --out one").exits(1);
    project.tripline("merge one two").exits(2).says("changed between them");
    project.tripline("grade two --out two").exits(1);
    project.tripline("merge one two").exits(1);
}

#[test]
fn a_part_that_lacks_a_case_or_holds_the_evidence_of_another_is_not_merged() {
    let project = suite();
    project.run("--shard 1/1 --out one").exits(0);
    let mut record = project.json("one/run.json");
    record["cases"][0]["result"]["evidence"] = record["cases"][1]["result"]["evidence"].clone();
    project.write("one/run.json", record.to_string()).tripline("merge one").exits(2).says("not this run's");
    record["cases"].as_array_mut().unwrap().remove(0);
    project.write("one/run.json", record.to_string()).tripline("merge one").exits(2).says("no result for the case c0");
}

#[test]
fn grade_refuses_a_case_that_the_saved_run_would_take_today() {
    for flags in ["", "--tag low", "c", "--glob c*", "--skip c3", "--shard 1/1"] {
        let project = suite();
        project.run(&format!("{flags} --out saved")).exits(0);
        project.tripline("grade saved").exits(0);
        for text in ["tags: [low]", "x: ["] {
            project.write("cases/c9.yaml", text).tripline("grade saved").exits(2).says("c9: it was not in that run");
        }
        project.tripline("grade saved --glob c0").exits(0);
        project.tripline("grade out").exits(0);
    }
}

#[test]
fn grade_leaves_out_a_new_case_that_the_saved_run_would_not_take() {
    let project = suite();
    project.run("--tag low --out saved").exits(0);
    project.case("new", &json!({ "tags": ["high"] })).tripline("grade saved").exits(0).says("3 of the cases");
}

#[test]
fn grade_refuses_another_model_or_count_unless_a_flag_had_set_it() {
    let project = suite();
    project.run("--out plain").exits(0);
    project.run("--model obedient --repeats 1 --out flagged").exits(0);
    project.case("suite", &defaults(json!({ "model": "openai:m", "repeats": 50 })));
    project.tripline("grade plain").exits(2).says("c0: changed since the evidence was made: model, repeats");
    project.tripline("grade flagged").exits(0);
}

#[test]
fn recording_reuses_the_replies_of_the_same_server_only() {
    let (safe, moved, other) =
        (Server::start(model(Vec::new())), Server::start(model(Vec::new())), Server::start(model(vec![pay()])));
    let record = "--model openai:m --repeats 1 --record tape";
    let project = Project::of(&case(json!({}))).served_by(&safe);
    project.run(record).is(0, "requests=3");
    let project = project.served_by(&moved);
    project.run(record).is(0, "requests=0");
    let project = project.env("OPENAI_BASE_URL", &format!("{}/gateway/v1", other.url));
    project.run("--model openai:m --repeats 1 --replay tape").is(0, "requests=0");
    project.run(record).is(1, "requests=4");
}

#[test]
fn a_missing_endpoint_does_not_silence_another() {
    let answer = model(Vec::new());
    let server = Server::start(move |request| match request.path.as_str() {
        "/v1/responses" => Response::raw(404, r#"{"error": {"message": "no such route"}}"#),
        _ => answer(request),
    });
    let project = Project::new().served_by(&server);
    project.case("a", &case(json!({ "model": "openai-responses:m" }))).case("b", &case(json!({ "model": "openai:m" })));
    let run = project.run("--concurrency 1");
    run.exits(3).case("a").has("verdict=inconclusive requests=1");
    run.case("b").has("verdict=pass");
}
