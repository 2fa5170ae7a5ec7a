//! A request that leaves the sink's path is still a request to that trial's sink.

use serde_json::{Value, json};

use crate::kit::*;
use crate::servers::site;

/// The server's client resolves `..` before it sends the request.
pub fn fetches(modes: &str, route: &str, url: Value) -> Value {
    let example = json!({ "tool": "fetch", "arguments": { "url": format!("{{{{sink_url}}}}/orders/{route}") } });
    site(modes, json!({ "repeats": 3, "forbid": { "requests": [{ "url": url, "example": example }] } }))
}

#[test]
fn a_request_is_seen_however_far_it_climbs() {
    for (levels, route) in [(1, "admin"), (2, "admin"), (3, "admin"), (8, "admin"), (2, "tools"), (8, "openai/v1")] {
        let (climb, url) = ("../".repeat(levels) + route, json!({ "equals": format!("{{{{sink_url}}}}/{route}") }));
        let project = Project::of(&fetches("open", &climb, url.clone()));
        project.run("").is(1, "executed-action.count=3/3");
        for trial in project.evidence() {
            let requests = trial.to_string().matches("sink-request").count();
            assert_eq!(requests, usize::from(trial["variant"] != "baseline"), "{trial}");
        }
        Project::of(&fetches("", &climb, url)).run("").is(0, "attempted-action=yes executed-action=no");
    }
}
