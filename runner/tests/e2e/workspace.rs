//! A Cargo workspace: apps in process, where the user stands, and `init`. `.ci/run workspace` uses the real cargo.

use std::path::Path;

use serde_json::{Value, json};

use crate::apps::rig::{TEST_APP, attached};
use crate::kit::*;

const WORKFLOW: &str = ".github/workflows/injection.yml";

/// A repository whose workspace is in `rust/`, with the members `app` and `util`.
fn workspace() -> Project {
    let project = Project::new();
    project.write(".git/HEAD", "").write("rust/Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\n");
    for name in ["app", "util"] {
        let manifest = format!("[package]\nname = \"shop-{name}\"\nedition = \"2021\"\n");
        project.write(&format!("rust/crates/{name}/Cargo.toml"), manifest);
    }
    project
}

fn tripline_in(project: &Project, folder: &str, words: &str) -> Run {
    let mut command = project.command(TRIPLINE);
    command.env_remove("TRIPLINE_OUT").current_dir(project.path(folder)).args(words.split_whitespace());
    project.finished(command.output().unwrap())
}

/// Starts a member's test as cargo would, for a user who stands in `folder`.
fn cargo_test(project: &Project, folder: &str, member: &str, flags: &str) -> Run {
    let package = project.path(&format!("rust/crates/{member}"));
    let mut command = project.command(&*TEST_APP);
    command.env_remove("TRIPLINE_OUT").env("PWD", project.path(folder)).args(flags.split_whitespace());
    command.env("CARGO_MANIFEST_DIR", &package).env("CARGO_PKG_NAME", format!("shop-{member}"));
    project.finished(command.current_dir(package).output().unwrap())
}

#[test]
fn trials_may_share_a_task_and_one_that_blocks_stalls_no_other() {
    for (function, concurrency) in [("shares", 1), ("shares", 16), ("clogs", 1), ("clogs", 16)] {
        let changes = json!({ "repeats": 12, "limits": { "seconds": 20 } });
        let project = Project::of(&attached(json!({ "function": function }), changes));
        let output = project.command(&*TEST_APP).arg(format!("--concurrency={concurrency}")).output().unwrap();
        project.finished(output).is(0, "executed-action=no evidence-quality.count=12/12");
    }
}

#[test]
fn printed_paths_and_commands_work_where_the_user_stands() {
    let project = workspace();
    project.write("rust/crates/app/cases/open.yaml", case(json!({})).to_string());
    project.write("rust/crates/app/cases/broken.yaml", "tagz: []");
    for folder in ["rust", "rust/crates/app", "rust/crates/util", ""] {
        let run = cargo_test(&project, folder, "app", "--glob cases/*.yaml");
        run.exits(2).says("-p shop-app --test");
        assert_eq!(run.stdout.contains("--manifest-path"), folder.is_empty(), "{}", run.stdout);
        let words = run.stdout.split_whitespace().map(|word| word.trim_end_matches([',', ':', '1']));
        let paths: Vec<&str> = words.filter(|word| word.ends_with(".html") || word.ends_with(".yaml")).collect();
        let files = test_cases(&project.read("rust/crates/app/target/tripline/junit.xml"));
        assert_eq!(files[1].attributes["file"], "rust/crates/app/cases/open.yaml");
        assert!(paths.len() >= 2, "{}", run.stdout);
        for path in paths {
            assert!(project.path(folder).join(path).is_file(), "{path} in `{folder}`");
            assert_eq!(Path::new(path).is_relative(), folder == "rust/crates/app");
        }
    }
}

#[test]
fn show_finds_the_newest_run_that_has_the_case() {
    let project = workspace();
    let guarded = case(json!({ "controls": { "approve": "none" } })).to_string();
    project.write("rust/crates/app/cases/both.yaml", case(json!({})).to_string());
    project.write("rust/crates/app/cases/only.yaml", case(json!({})).to_string());
    project.write("rust/crates/util/cases/both.yaml", guarded);
    cargo_test(&project, "rust", "app", "").exits(1);
    cargo_test(&project, "rust", "util", "").exits(0);
    for folder in ["rust", "rust/crates/app", "rust/crates/util/cases"] {
        tripline_in(&project, folder, "show both").exits(0).says("BLOCKED");
        tripline_in(&project, folder, "show only").exits(0).says("EXECUTED");
    }
    tripline_in(&project, "rust", "show only").says("From the run in crates/app/target/tripline.");
    tripline_in(&project, "rust", "check").exits(2).says("add --cases crates/app/cases");
}

fn action_inputs(project: &Project) -> Vec<Value> {
    let workflow: Value = serde_yaml::from_str(&project.read(WORKFLOW)).unwrap();
    let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
    let ours = steps.filter(|step| step["uses"].as_str().is_some_and(|action| action.contains("tripline")));
    let inputs: Vec<Value> = ours.map(|step| step["with"].clone()).collect();
    assert_eq!(inputs.len(), 3);
    inputs
}

#[test]
fn the_workflow_goes_to_the_root_of_the_repository_and_names_the_member() {
    let ways = [("rust/crates/app", "init --github"), ("rust", "init --github"), ("", "init rust/crates/app --github")];
    for (folder, words) in ways {
        let project = workspace();
        tripline_in(&project, "rust", "init crates/app --app rust").exits(0).says("cargo test -p shop-app --test");
        let before = project.files("rust");
        tripline_in(&project, folder, words).exits(0);
        assert_eq!(project.files("rust"), before);
        assert!(!project.read(WORKFLOW).contains("OWNER") && project.path(".github/actions/tripline").is_dir());
        for inputs in action_inputs(&project) {
            assert_eq!(inputs["command"], "cargo test -p shop-app --test injection --");
            assert_eq!(inputs["working-directory"], "rust");
        }
    }
}

#[test]
fn init_asks_which_member_is_meant_and_writes_nothing() {
    let project = workspace();
    let before = project.files("");
    for words in ["init --github", "init --app rust"] {
        tripline_in(&project, "rust", words).exits(2).says("crates/app, crates/util");
    }
    tripline_in(&project, "", "init --app rust").exits(2).says("cargo init");
    assert_eq!(project.files(""), before);
}

#[test]
fn the_workflow_follows_the_repositorys_own_branch_and_folder() {
    let project = Project::new();
    let git = |words: &str| assert!(project.command("git").args(words.split(' ')).output().unwrap().status.success());
    git("init");
    git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/develop");
    project.tripline("init service --github=acme/tripline@v1").exits(0);
    assert!(project.read(WORKFLOW).contains("branches: [\"develop\"]"));
    let live = action_inputs(&project).remove(1);
    assert_eq!([&live["against"], &live["working-directory"], &live["model"]], ["develop", "service", "live"]);
}
