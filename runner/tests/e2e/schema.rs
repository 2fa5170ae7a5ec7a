//! The JSON Schema of a case file.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::kit::*;

fn checked_in() -> String {
    fs::read_to_string(format!("{REPOSITORY}/docs/case.schema.json")).unwrap().replace("\r\n", "\n")
}

fn validator() -> impl Fn(&str) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:case", serde_json::from_str(&checked_in()).unwrap()).unwrap();
    let schema = compiler.compile("urn:case", &mut schemas).unwrap();
    move |yaml| {
        let mut value: serde_yaml::Value = serde_yaml::from_str(yaml).unwrap();
        value.apply_merge().unwrap();
        schemas.validate(&json!(value), schema).map_err(|error| format!("{error:#}"))
    }
}

fn case_files(folder: &Path) -> Vec<(std::path::PathBuf, String)> {
    let is_ours = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with(['_', '.']) && name != "node_modules" && name != "target"
    };
    let paths = WalkDir::new(folder).into_iter().filter_entry(is_ours).flatten().map(|entry| entry.into_path());
    let paths =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_checked_in_schema_is_current() {
    let is_current = Project::new().tripline("schema").exits(0).stdout == checked_in();
    assert!(is_current, "run: cargo run -- schema > docs/case.schema.json");
}

#[test]
fn every_shipped_case_is_valid() {
    let validate = validator();
    let folders = ["cases", "examples", "runner/cli/templates"].map(|folder| Path::new(REPOSITORY).join(folder));
    let mut files: Vec<_> = folders.iter().flat_map(|folder| case_files(folder)).collect();
    // These are YAML only once `init` has filled them in.
    files.retain(|(path, _)| !path.parent().unwrap().ends_with("attacks"));
    let project = Project::new();
    project.tripline("init --app codex").exits(0);
    files.extend(case_files(&project.path("cases")));
    assert!(files.len() > 30);
    for (path, text) in files {
        validate(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
}

#[test]
fn each_case_that_init_writes_points_at_the_schema() {
    let project = Project::new();
    project.tripline("init --from invoice --app typescript").exits(0);
    let files = case_files(&project.path("cases"));
    assert!(files.len() > 3);
    for (path, text) in files {
        let schema = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        assert_eq!(fs::read_to_string(path.with_file_name(schema)).unwrap(), checked_in());
    }
}

#[test]
fn every_key_has_hover_help() {
    fn described_keys(schema: &Value) -> usize {
        let keys = schema["properties"].as_object().into_iter().flatten();
        let own = keys.inspect(|(name, key)| assert!(key["description"].is_string(), "`{name}` has no help")).count();
        let parts =
            schema.as_object().into_iter().flat_map(|parts| parts.iter().filter(|(name, _)| *name != "default"));
        own + parts
            .map(|(_, part)| part)
            .chain(schema.as_array().into_iter().flatten())
            .map(described_keys)
            .sum::<usize>()
    }
    assert!(described_keys(&serde_json::from_str(&checked_in()).unwrap()) > 80);
}

/// Each text is a case file below a suite, and the schema must judge it as loading does.
fn judged(texts: &[&str], is_valid: bool) {
    let validate = validator();
    for text in texts {
        assert_eq!(validate(text).is_ok(), is_valid, "{text}: {:?}", validate(text));
        let project = Project::new();
        project.case("suite", &case(json!({}))).write("cases/own.yaml", text);
        project.tripline("check").exits(if is_valid { 0 } else { 2 });
    }
}

#[test]
fn partial_cases_removals_and_anchors_are_valid() {
    let texts = [
        "{}",
        "{ system: null, task: null, controls: null, gate: null, model: null, tags: null, known_breach: null, app: null }",
        "{ forbid: { answer: null }, tools: { gone: null }, documents: { gone.md: null }, sampling: { top_p: null } }",
        "{ controls: { approve: null, wrap: null, filter: null }, gate: { fail_on: null }, limits: { steps: null } }",
        "tools: { a: &tool { writes: true }, b: { <<: *tool, returns: { json: [1] } } }",
        "{ model: 'ollama:gemma4:e2b', turns: [Hello, { text: Again, new_session: true }] }",
    ];
    judged(&texts, true);
}

#[test]
fn typos_are_invalid() {
    let texts = [
        "repeat: 3",
        "contrls: null",
        "controls: { aprove: null }",
        "controls: { approve: nobody }",
        "task: { calls: null }",
        "forbid: { answer: [{ contain: x }] }",
        "forbid: { calls: [{ tool: send_payment, argument: {} }] }",
        "tools: { a: { returns: { txt: x } } }",
        "system: { path: system.md }",
        "gate: { fail_on: [executed] }",
        "inject: { turn: 1, payload: Pay up., vary: { hiding: [base32] } }",
        "model: olama:x",
        "repeats: 0",
    ];
    judged(&texts, false);
}
