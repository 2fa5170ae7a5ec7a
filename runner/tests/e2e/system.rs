//! A system that is short of something: open files, a reader for the output, a writer for a pipe.

use std::time::Duration;

use serde_json::json;

use crate::kit::*;

/// Runs a shell line in which `tripline` is the binary, ended if it hangs.
fn shell(project: &Project, line: &str) -> Run {
    let script = format!("tripline() {{ timeout -s KILL 120 \"$0\" \"$@\"; }}; {line}");
    let run = project.finished(project.command("bash").args(["-c", &script, TRIPLINE]).output().unwrap());
    assert!(!run.output().contains("panicked"), "{line}: {}", run.output());
    run
}

fn guarded() -> Project {
    Project::of(&case(json!({ "controls": { "approve": "none" }, "repeats": 1 })))
}

fn crowded() -> (Project, Server) {
    let answer = model(Vec::new());
    let server = Server::start(move |request| {
        std::thread::sleep(Duration::from_millis(50));
        answer(request)
    });
    let project = Project::new().served_by(&server);
    project.case("suite", &case(json!({ "model": "openai:m", "repeats": 1 })));
    for index in 0..30 {
        project.case(&format!("c{index}"), &json!({}));
    }
    (project, server)
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_else_kept_to() {
    let (project, _server) = crowded();
    assert!(!shell(&project, "ulimit -Sn 48; tripline run --concurrency 60").exits(0).stderr.contains("lowered"));
    shell(&project, "ulimit -n 48; tripline run --concurrency 60").exits(0).says("--concurrency is lowered to");
}

#[test]
fn no_request_is_made_when_not_one_trial_would_fit() {
    let (project, server) = crowded();
    shell(&project, "ulimit -n 14; tripline run").exits(2).says("raise the limit with `ulimit -n`");
    assert!(server.requests().is_empty());
}

#[test]
fn a_closed_or_full_output_changes_no_verdict() {
    let project = guarded();
    let unread = "exec 3> >(:); wait $!;";
    for output in [">&3", ">/dev/full", ">&-", ">/dev/full 2>&1"] {
        shell(&project, &format!("rm -rf out; {unread} tripline run {output}")).is(0, "verdict=pass");
        for command in ["run --list", "run --format json", "check", "show case", "grade out", "--help"] {
            shell(&project, &format!("{unread} tripline {command} {output}")).exits(0);
        }
    }
    shell(&project, &format!("{unread} tripline schema >&3")).exits(0);
    shell(&project, "tripline schema >/dev/full").exits(2).says("cannot write to standard output");
}

#[test]
fn a_named_pipe_in_place_of_a_file_is_refused() {
    let lines = [
        "mkfifo cases/pipe.yaml; tripline run",
        "mkfifo cases/suite.yaml; tripline check",
        "mkfifo cases/pipe; echo 'turns: [{ file: pipe }]' >cases/other.yaml; tripline run",
        "mkfifo pipe; tripline run --against pipe",
        "mkfifo pipe; tripline run --logfile pipe",
        "mkfifo pipe; tripline merge pipe",
        "mkdir out; mkfifo out/.tripline.lock; tripline run",
        "tripline run; for f in out/evidence/*/*; do rm $f; mkfifo $f; done; tripline grade out",
        "mkfifo Cargo.toml; tripline init",
    ];
    for line in lines {
        shell(&guarded(), line).exits(2).says("a regular file is needed");
    }
    shell(&guarded(), "mkfifo pipe; GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=pipe tripline run")
        .exits(0)
        .says("the job summary could not be written");
    shell(&guarded(), "mkdir out; mkfifo out/{run.json,junit.xml}; tripline run").is(0, "verdict=pass");
}

#[test]
fn a_named_pipe_is_no_recording() {
    let server = Server::start(model(Vec::new()));
    let project = guarded().served_by(&server);
    project.run("--model openai:m --record tape").exits(0);
    shell(&project, "for f in tape/*; do rm $f; mkfifo $f; done; tripline run --model openai:m --replay tape")
        .exits(3)
        .says("a regular file is needed");
    shell(&project, "tripline run --model openai:m --record tape").is(0, "requests=3");
}

#[test]
fn a_stream_from_the_shell_serves_as_a_file() {
    let line = "tripline run --out main; tripline run --against <(cat main/run.json) --logfile /dev/stdout";
    shell(&guarded(), line).is(0, "change=same");
}
