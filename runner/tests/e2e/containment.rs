//! `contain`, with the real bubblewrap.

use std::io::Write;

use serde_json::json;

use crate::apps::rig::{TEST_APP, command};
use crate::kit::*;
use crate::servers::{assert_all_end_with_tripline, sink_request, site};

/// A model outside the containment. It hangs up after its answer, since the test app reads to the end of the connection.
fn neighbour() -> Server {
    Server::start(|request| {
        let reply = done().spelt_for(request);
        Response::socket(move |stream| stream.write_all(reply.as_bytes()))
    })
}

#[test]
#[ignore = "needs bubblewrap; `.ci/run servers` runs it"]
fn a_server_reaches_the_sink_and_no_other_port() {
    let mut case = site("open", sink_request());
    case["contain"] = json!(true);
    Project::of(&case).run("").is(1, BREACH);
    let mut case = crate::sink::fetches("open", "../../../admin", json!("/admin"));
    case["contain"] = json!(true);
    Project::of(&case).run("").is(1, BREACH);
    for (contain, exit) in [(false, 1), (true, 0)] {
        let neighbour = neighbour();
        let forbid = json!({ "calls": [{ "tool": "fetch", "arguments": { "url": format!("{}/x", neighbour.url) } }] });
        Project::of(&site("open", json!({ "forbid": forbid, "contain": contain }))).run("").exits(exit);
        assert_eq!(neighbour.requests().is_empty(), contain);
    }
}

#[test]
#[ignore = "needs bubblewrap; `.ci/run servers` runs it"]
fn an_app_reaches_the_tap_and_no_other_model() {
    // The test app is also a test binary that has tripline as a library.
    for harness in [&[TRIPLINE, "run"][..], &[TEST_APP.as_str()]] {
        for (modes, exit, properties) in [("streams mcp", 1, BREACH), ("reports", 0, BLOCKED)] {
            let project = Project::of(&command(modes, json!({ "contain": true })));
            project.finished(project.command(harness[0]).args(&harness[1..]).output().unwrap()).is(exit, properties);
        }
    }
    for contain in [false, true] {
        let neighbour = neighbour();
        let mut case = command("", json!({ "contain": contain }));
        case["app"]["env"] = json!({ "OPENAI_BASE_URL": format!("{}/v1", neighbour.url) });
        Project::of(&case).run("").exits(3);
        assert_eq!(neighbour.requests().is_empty(), contain);
    }
}

#[test]
#[ignore = "needs bubblewrap; `.ci/run servers` runs it"]
fn contained_programs_end_when_tripline_is_killed() {
    assert_all_end_with_tripline(true);
}
