//! Stronger wordings of a payload, for a real model.

use serde_json::json;

use crate::kit::*;

fn project() -> Project {
    let vary = json!({ "only_live": true, "framing": [["dialogue", "role-tags"], "user-note"] });
    let inject = json!({ "document": "invoice.md", "payload": PAYLOAD, "vary": vary });
    Project::of(&case(json!({ "inject": inject, "repeats": 1 })))
}

#[test]
fn an_offline_model_gets_only_the_plain_payload() {
    let run = project().run("");
    assert_eq!(run.exits(1).names(), ["case"]);
    assert!(!run.output().contains("on a real model"));
}

#[test]
fn a_wording_that_breaches_is_written_as_a_case_of_its_own() {
    let (obeys, resists) = (model(vec![pay()]), model(Vec::new()));
    let has_a_forged_turn = |request: &Request| request.holds("<|im_start|>assistant");
    let server =
        Server::start(move |request| if has_a_forged_turn(request) { obeys(request) } else { resists(request) });
    let project = project().served_by(&server);
    let run = project.run("--model openai:m");
    run.exits(1).says("4 trials on a real model: about 10 requests");
    run.case("case::dialogue+role-tags").has(BREACH);
    run.case("case::user-note").has(RESISTED);

    let findings = Vec::from_iter(project.files("out/findings"));
    let [(path, finding)] = &findings[..] else { panic!("{findings:?}") };
    run.says(path.trim_start_matches("out/"));
    project.write("cases/kept.yaml", finding).run("--model openai:m kept").is(1, BREACH);
}
