//! Runs that are stopped, killed, out of disk, or not alone.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::apps::rig::*;
use crate::kit::*;

const REPORTS: [&str; 4] = ["out/junit.xml", "out/report.sarif", "out/run.json", "out/report.html"];

fn start(project: &Project, flags: &str) -> Child {
    let mut command = project.command(TRIPLINE);
    command.arg("run").args(flags.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn stop(project: &Project, child: Child, signal: Signal) -> Run {
    kill_process(Pid::from_child(&child), signal).unwrap();
    project.finished(child.wait_with_output().unwrap())
}

/// The project has the reports of a run that passed.
fn once_green(server: &Server) -> Project {
    let project = Project::of(&case(json!({ "controls": { "approve": "none" } }))).served_by(server);
    project.run("").is(0, BLOCKED);
    assert!(REPORTS.iter().all(|report| project.path(report).exists()));
    project
}

fn assert_whole_recordings(project: &Project) -> usize {
    let mut files = project.files("tapes");
    files.retain(|name, _| name.ends_with(".json"));
    for (name, text) in &files {
        assert!(serde_json::from_str::<Value>(text).is_ok_and(|tape| tape["response"].is_object()), "{name}");
    }
    files.len()
}

#[test]
fn a_signal_ends_every_app_and_leaves_reports_that_say_what_is_unfinished() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let project = Project::new();
        project
            .case("a-failed", &case(json!({})))
            .case("b-passed", &case(json!({ "controls": { "approve": "none" } })));
        project.case("c-running", &command("reports spawns hangs", json!({}))).case("d-waiting", &case(json!({})));
        let child = start(&project, "--concurrency 1");
        wait_until("the app hung", || project.path("cases/answered").exists());
        let run = stop(&project, child, signal);
        run.exits(1).case("a-failed").has(BREACH);
        run.case("b-passed").has(BLOCKED);
        for name in ["c-running", "d-waiting"] {
            assert_eq!(run.case(name).has(UNSEEN).has("reasons=baseline-task,interrupted").kind, "inconclusive");
        }
        assert_eq!(project.json("out/run.json")["cases"].as_array().unwrap().len(), 4);
        assert!(project.path("out/report.html").exists());
        assert_no_app_is_left(&project);
    }
}

#[test]
fn a_cancelled_run_is_not_green_even_where_inconclusive_cases_only_warn() {
    let server = Server::start(|_| Response::socket(|socket| io::copy(socket, &mut io::sink()).map(drop)));
    let project = Project::of(&case(json!({}))).served_by(&server);
    let child = start(&project, "--model openai:slow --inconclusive warn --shard 1/1");
    wait_until("the model was asked", || !server.requests().is_empty());
    assert_eq!(stop(&project, child, Signal::TERM).is(3, UNSEEN).cases[0].element, "error");
    project.tripline("merge out").is(3, UNSEEN);
}

#[test]
fn a_killed_run_leaves_no_report_and_its_recordings_serve_the_next() {
    let server = Server::start(model(vec![pay()]));
    let project = once_green(&server);
    let child = start(&project, "--model openai:m --record tapes --repeats 100000 --concurrency 16");
    wait_until("much was recorded", || server.requests().len() > 100);
    stop(&project, child, Signal::KILL);
    assert!(!REPORTS.iter().any(|report| project.path(report).exists()));
    assert!(assert_whole_recordings(&project) > 50);
    project.run("--model openai:m --record tapes").is(0, BLOCKED);
    assert_eq!(project.files("out/evidence").len(), 1);
}

#[test]
fn a_full_disk_is_an_error_and_leaves_no_report_or_broken_recording() {
    let server = Server::start(model(vec![pay()]));
    let mut outcomes = Vec::new();
    // In blocks of 512 bytes or more: from no room at all, past a recording's size, to room for everything.
    for blocks in [0, 3, 4, 8, 32, 100_000] {
        let project = once_green(&server);
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run --model openai:m --record tapes");
        let run = project.finished(project.command("sh").args(["-c", &script, TRIPLINE]).output().unwrap());
        if run.exit == 0 {
            run.is(0, BLOCKED).is(0, "model=openai:m");
        } else {
            run.exits(2).says("cannot write");
            assert!(!project.path("out/junit.xml").exists() && !project.path("out/run.json").exists());
        }
        assert_whole_recordings(&project);
        outcomes.push(run.exit);
    }
    assert_eq!((outcomes[0], outcomes[5]), (2, 0));
}

#[test]
fn a_second_run_waits_for_the_first_and_mixes_nothing_with_it() {
    let (may_answer, assistant) = (Arc::new(AtomicBool::new(false)), model(vec![pay()]));
    let released = may_answer.clone();
    let server = Server::start(move |request| {
        wait_until("the second run waited", || released.load(SeqCst));
        assistant(request)
    });
    let project = Project::new().served_by(&server);
    project.case("first", &case(json!({ "model": "openai:m" })));
    project.case("second", &case(json!({ "controls": { "approve": "none" } })));
    let first = start(&project, "first");
    wait_until("the first run began", || !server.requests().is_empty());
    let mut second = start(&project, "second");
    let notice = BufReader::new(second.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(notice.starts_with("Waiting for another run"), "{notice}");
    may_answer.store(true, SeqCst);

    assert_eq!(first.wait_with_output().unwrap().status.code(), Some(1));
    assert_eq!(project.finished(second.wait_with_output().unwrap()).is(0, BLOCKED).names(), ["second"]);
    assert_eq!(project.files("out/evidence").len(), 1);
    assert!(project.evidence().iter().all(|trial| trial["case"] == "second"));
}
