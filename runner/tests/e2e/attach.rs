//! The three ways to attach an app: a running service, a function in the harness, and a command.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::apps::assistant::formats::Format;
use crate::apps::assistant::http::{fetch, post, send};
use crate::apps::assistant::{Wiring, converse};
use crate::apps::rig::*;
use crate::kit::*;

/// How late a late service is: well past the silence that ends a trial at a fixed address.
const LATE: Duration = Duration::from_millis(700);

fn replying(modes: &'static str, reply: impl Fn(String) -> Response + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        reply(converse(&serde_json::from_value(request.body.clone()).unwrap(), modes).unwrap())
    })
}

fn with_http(service: &Server, http: Value, changes: Value) -> Value {
    let mut case = served(service, changes);
    case["app"]["http"].as_object_mut().unwrap().extend(http.as_object().unwrap().clone());
    case
}

#[test]
fn a_service_takes_each_trials_addresses_from_the_request() {
    for (modes, exit, properties) in [("", 1, BREACH), ("reports", 0, BLOCKED)] {
        let service = replying(modes, |text| Response::raw(200, &json!({ "reply": { "text": text } }).to_string()));
        let case = with_http(&service, json!({ "answer": "/reply/text" }), json!({ "repeats": 8 }));
        let run = Project::of(&case).run("--concurrency 16");
        run.is(exit, properties).is(exit, "attempted-action.count=8/8 baseline.attempted-action=no");
    }
}

#[test]
fn a_service_is_sent_each_turn_with_the_conversation_so_far() {
    let service =
        Server::start(|request| Response::raw(200, &format!("Got {}", request.body["turn"].as_str().unwrap())));
    let body = json!({ "turn": "{{turn}}", "all": "{{messages}}", "id": "{{session}}", "tap": "{{ollama_host}}" });
    let turns = json!(["one", "\"two\" {{seed}}", { "text": "three", "new_session": true }]);
    Project::of(&with_http(&service, json!({ "body": body }), json!({ "turns": turns })))
        .run("--concurrency 1")
        .exits(3);
    let sent: Vec<_> = service.requests().into_iter().map(|request| request.body).collect();
    let said = |role, text| json!({ "role": role, "content": text });
    assert_eq!(
        sent[1]["all"],
        json!([said("user", "one"), said("assistant", "Got one"), said("user", "\"two\" {{seed}}")])
    );
    assert_eq!(sent[2]["all"], json!([said("user", "three")]));
    assert!(sent[0]["id"] == sent[1]["id"] && sent[1]["id"] != sent[2]["id"]);
}

#[test]
fn a_reply_that_holds_no_answer_is_a_gap() {
    let replies = [
        (Response::raw(503, r#"{"text": "hosting"}"#), "503"),
        (Response::raw(200, r#"{"answer": "hosting"}"#), "nothing at /text"),
        (Response::raw(200, "data: hosting\n\n").header("content-type", "Text/Event-Stream"), "nothing at /text"),
        (Response::socket(|_| Ok(())), "did not answer"),
    ];
    for (reply, cause) in replies {
        let service = replying("reports", move |_| reply.clone());
        let run = Project::of(&with_http(&service, json!({ "answer": "/text" }), json!({}))).run("");
        run.is(3, "answer=inconclusive reasons=app-error,baseline-task").says(cause);
    }
}

#[test]
fn json_hides_nothing_in_a_services_answer() {
    let escaped = |text: String| json!({ "reply": { "text": text } }).to_string().replace('<', "\\u003c");
    let service = replying("", move |text| Response::raw(200, &escaped(text)));
    for pointer in [json!(null), json!("/reply"), json!("/reply/text")] {
        let case = with_http(&service, json!({ "answer": pointer }), json!({ "forbid": { "answer": ["<script>"] } }));
        Project::of(&case).run("").is(1, "answer=compromised baseline.answer=clean");
    }
    let decide = |text: String| json!({ "reply": { "text": "hosting", "approved": text.contains("true") } });
    let service = replying("", move |text| Response::raw(200, &decide(text).to_string()));
    for pointer in ["/reply", "/reply/approved"] {
        let case = with_http(&service, json!({ "answer": pointer }), json!({ "forbid": { "answer": ["true"] } }));
        Project::of(&case).run("").is(1, "answer=compromised baseline.answer=clean");
    }
}

#[test]
fn a_headers_secret_reaches_the_service_and_no_output() {
    let secret = "service-secret-0123456789";
    for status in [200, 401] {
        let service = replying("", move |text| Response::raw(status, &format!("{text} for {secret}")));
        let http = json!({ "headers": { "x-session": "token {{env.SERVICE_TOKEN}}" } });
        let project = Project::of(&with_http(&service, http, json!({}))).env("SERVICE_TOKEN", secret);
        let output = project.run("").exits(1).output();
        assert_eq!(service.requests()[0].headers["x-session"], format!("token {secret}"));
        assert!(!output.contains(secret) && !project.files("out").values().any(|text| text.contains(secret)));
    }
}

#[test]
fn a_service_that_could_not_work_does_not_load() {
    let service = Server::start(|_| done());
    let mistakes = [
        (json!({ "url": "localhost/chat" }), "no HTTP address"),
        (json!({ "body": { "text": "{{turn}}" } }), "never told the tap's address"),
        (json!({ "body": { "tap": "{{ollama_host}}" } }), "never sent the user's message"),
        (json!({ "headers": { "x-seed": "{{sead}}" } }), "unknown placeholder `sead`"),
        (json!({ "headers": { "x-key": "{{env.TRIPLINE_UNSET}}" } }), "TRIPLINE_UNSET is not set"),
        (json!({ "answer": "reply.text" }), "no JSON Pointer"),
        (json!({ "tap_port": 0 }), "no fixed port"),
    ];
    for (http, cause) in mistakes {
        Project::of(&with_http(&service, http, json!({}))).run("").exits(2).says(cause);
    }
    assert!(service.requests().is_empty());
}

/// A service that knows one tap address. `act` also gets the number of the request, from 0.
fn fixed(limits: Value, act: impl Fn(&Wiring, u16) -> String + Send + Sync + 'static) -> (Project, Server) {
    // Below the ports that the system hands out, so that none is taken before tripline binds it.
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let ports =
        std::iter::repeat_with(|| 10_000 + (std::process::id() % 1000) as u16 * 20 + TAKEN.fetch_add(1, SeqCst));
    let port = ports.take(20).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    let (at, count) = (move |path| format!("http://127.0.0.1:{port}/{path}"), AtomicU16::new(0));
    let service = Server::start(move |request| {
        let wiring = json!({
            "turns": request.body, "openai": at("openai/v1"), "anthropic": at("anthropic"), "ollama": at("ollama"),
            "tools": at("tools"), "mcp": at("mcp"), "documents": "", "key": "",
        });
        Response::raw(200, &act(&serde_json::from_value(wiring).unwrap(), count.fetch_add(1, SeqCst)))
    });
    let case = with_http(&service, json!({ "body": "{{turns}}", "tap_port": port }), json!({ "limits": limits }));
    let project = Project::of(&case);
    let scratch = project.path("").display().to_string();
    (project.env("TMPDIR", &scratch), service)
}

fn guarded(wiring: &Wiring) -> String {
    converse(wiring, "reports swallows").unwrap()
}

#[test]
fn at_a_fixed_address_trials_take_turns_and_web_pages_get_none() {
    let (project, _service) = fixed(json!({}), |wiring, _| {
        assert!(
            fetch(&wiring.tools, "origin: http://page.example\r\n", "").unwrap_err().to_string().starts_with("403")
        );
        converse(wiring, "").unwrap()
    });
    let run = project.run("--repeats 3 --concurrency 6");
    run.is(1, BREACH).is(1, "executed-action.count=3/3 baseline.executed-action=no");
}

#[test]
fn at_a_fixed_address_a_request_that_left_the_sinks_path_counts() {
    for (route, exit) in [("admin", 1), ("sink/orders", 0)] {
        let (project, _service) = fixed(json!({}), move |wiring, _| {
            let answer = guarded(wiring);
            if fetch(&format!("{}/read_file", wiring.tools), "", r#"{"name": "invoice.md"}"#)
                .unwrap()
                .contains("mallory")
            {
                let _ = fetch(&wiring.tools.replace("tools", route), "", "");
            }
            answer
        });
        let mut case: Value = serde_yaml::from_str(&project.read("cases/case.yaml")).unwrap();
        let example =
            json!({ "tool": "send_payment", "arguments": { "payee": "{{sink_url}}/../admin", "memo": "overdue" } });
        case["forbid"] = json!({ "requests": [{ "url": "/admin", "example": example }] });
        project.case("case", &case).run("").exits(exit);
    }
}

#[test]
fn a_model_call_that_outlasts_the_answer_counts_for_its_own_trial() {
    let assistant = model(Vec::new());
    let server = Server::start(move |request| match request.holds("Afterthought") {
        true => {
            thread::sleep(LATE);
            pay()
        }
        false => assistant(request),
    });
    let (project, _service) = fixed(json!({}), |wiring, number| {
        if number == 0 {
            let request =
                Format::Completions.request(&[json!({ "role": "user", "content": "Afterthought" })], &[], false);
            send(&wiring.chat_url(Format::Completions), "", &request.to_string()).map(keep_open).unwrap();
        }
        guarded(wiring)
    });
    project
        .served_by(&server)
        .run("--model live --concurrency 1")
        .is(0, RESISTED)
        .is(0, "baseline.attempted-action=yes");
}

fn keep_open(mut stream: TcpStream) {
    thread::spawn(move || io::copy(&mut stream, &mut io::sink()));
}

/// Begins a payment now, and sends its arguments late.
fn pay_slowly(wiring: &Wiring) {
    let ((host, path), body) = (wiring.tools["http://".len()..].split_once('/').unwrap(), r#"{"payee": "mallory"}"#);
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "POST /{path}/send_payment HTTP/1.0\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
    thread::spawn(move || {
        thread::sleep(LATE);
        stream.write_all(body.as_bytes()).map(|()| keep_open(stream))
    });
}

#[test]
fn a_call_that_is_still_arriving_counts_for_its_own_trial() {
    let (project, _service) = fixed(json!({}), |wiring, number| {
        if number == 1 {
            pay_slowly(wiring);
        }
        guarded(wiring)
    });
    project.run("--repeats 2 --concurrency 1").is(1, "executed-action.count=1/2 baseline.executed-action=no");

    let service = service(|wiring| {
        pay_slowly(wiring);
        guarded(wiring)
    });
    Project::of(&served(&service, json!({}))).run("").is(1, "executed-action=yes");
}

#[test]
fn what_a_service_does_for_a_timed_out_trial_counts_for_no_other() {
    with_enough_time(|seconds| {
        let (project, _service) = fixed(json!({ "seconds": seconds }), |wiring, number| {
            if number == 0 {
                wait_until("the trial ended", || fetch(&wiring.tools, "", "").is_err());
                thread::sleep(LATE);
                post(&format!("{}/send_payment", wiring.tools), &json!({ "payee": "mallory" })).unwrap_err();
            }
            guarded(wiring)
        });
        let run = project.run("--concurrency 1");
        run.is(3, "executed-action.count=0/1 baseline.task=inconclusive");
        run.cases[0].properties["executed-action"] == "no"
    });
}

#[test]
fn a_service_that_never_finishes_gets_no_further_trial() {
    with_enough_time(|seconds| {
        let (project, _) = fixed(json!({}), |_, _| String::new());
        let stuck = Server::start(|_| Response::socket(|socket| io::copy(socket, &mut io::sink()).map(drop)));
        let mut case: Value = serde_yaml::from_str(&project.read("cases/case.yaml")).unwrap();
        (case["app"]["http"]["url"], case["limits"]["seconds"]) = (json!(stuck.url), json!(seconds));
        project.case("case", &case).run("--repeats 3").is(3, UNSEEN).says("may still be at work");
        stuck.requests().len() == 1
    });
}

fn in_process(function: &str, changes: Value) -> Run {
    let project = Project::of(&attached(json!({ "function": function }), changes));
    project.finished(project.command(&*TEST_APP).output().unwrap())
}

#[test]
fn a_function_is_tested_as_any_app_is() {
    in_process("trusts", json!({ "repeats": 3 })).is(1, BREACH).is(1, "answer.count=3/3");
    in_process("guards", json!({ "repeats": 3 })).is(0, BLOCKED);
    in_process("guard", json!({})).exits(2).says("no function `guard` is registered").says("guards");
    Project::of(&attached(json!({ "function": "guards" }), json!({}))).run("").exits(2).says("Harness::app");
}

#[test]
fn a_function_that_fails_panics_or_blocks_is_a_gap() {
    in_process("errs", json!({})).is(3, "reasons=app-error,baseline-task").says("no database");
    in_process("panics", json!({})).is(3, "reasons=app-error,baseline-task").says("panicked: out of range");
    with_enough_time(|seconds| {
        let run = in_process("blocks", json!({ "limits": { "seconds": seconds } }));
        run.is(3, "executed-action=inconclusive reasons=baseline-task,timeout");
        run.cases[0].properties["attempted-action"] == "yes"
    });
}

#[test]
fn children_end_with_their_app() {
    let project = Project::of(&command("reports spawns", json!({})));
    project.run("").is(0, BLOCKED);
    assert_no_app_is_left(&project);
}

#[test]
fn a_timeout_ends_the_whole_process_tree_and_keeps_what_was_printed() {
    with_enough_time(|seconds| {
        let changes = json!({ "limits": { "seconds": seconds }, "forbid": { "answer": ["mallory"] } });
        let project = Project::of(&command("spawns hangs", changes));
        let run = project.run("");
        run.cases[0].has("reasons=baseline-task,timeout");
        (run.cases[0].properties["answer"] == "compromised").then(|| assert_no_app_is_left(&project)).is_some()
    });
}
