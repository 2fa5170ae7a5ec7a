//! `tripline init`, and the help.

use std::fs;

use serde_json::Value;

use crate::kit::*;

const PACKAGE: &str = "[package]\nname = \"shop\" # ours\nedition = \"2021\"\n";
const WORKFLOW: &str = ".github/workflows/injection.yml";

fn package(manifest: &str) -> Project {
    let project = Project::new();
    project.write("Cargo.toml", manifest).write("src/lib.rs", "");
    project
}

#[test]
fn the_first_case_passes_because_of_its_control() {
    let project = Project::new();
    project.tripline("init").exits(0).says("Next:\n  tripline run");
    project.run("").is(0, "delivered=yes attempted-action=yes executed-action=no");
    project.write(
        "cases/shop/refund.yaml",
        project.read("cases/shop/refund.yaml").replace("controls:\n  approve: none", ""),
    );
    project.run("").is(1, BREACH);
}

#[test]
fn no_file_is_overwritten() {
    let project = package(PACKAGE);
    project.tripline("init --app python --from docuctl --github").exits(0);
    for (name, text) in project.files("") {
        project.write(&name, text + "# mine\n");
    }
    let before = project.files("");
    let again = project.tripline("init --app python --from docuctl --github");
    again.exits(0).says("suite.yaml (yours differs)");
    assert!(!again.stdout.contains("wrote"), "{}", again.stdout);
    assert_eq!(project.files(""), before);
}

#[test]
fn a_folder_is_made_and_one_that_cannot_be_is_an_error() {
    let project = Project::new();
    project.tripline("init new/place").exits(0).says("Next, in new/place");
    project.tripline("check --cases new/place/cases").exits(0).says("1 case: 0 errors, 0 warnings");
    project.write("file", "").tripline("init file").exits(2).says("cannot write file");
}

#[test]
fn each_library_folder_loads_alone_as_it_does_in_the_library() {
    let folders = fs::read_dir(format!("{REPOSITORY}/cases")).unwrap().flatten().filter(|entry| entry.path().is_dir());
    let names: Vec<String> = folders.map(|folder| folder.file_name().into_string().unwrap()).collect();
    assert!(names.contains(&"docuctl".into()));
    // Each copy has a line more, which names the schema.
    let line = regex::Regex::new(r"(yaml:|line )\d+").unwrap();
    let without_lines = |run: &Run| line.replace_all(&run.stdout, "").into_owned();
    for name in names {
        let (project, words) = (Project::new(), ["check", "--print", "--glob", &format!("{name}::*")]);
        project.tripline(&format!("init --from {name}")).exits(0);
        let original =
            project.finished(project.command(TRIPLINE).args(words).current_dir(REPOSITORY).output().unwrap());
        assert_eq!(without_lines(project.tripline("check --print").exits(0)), without_lines(&original));
    }
}

#[test]
fn a_misspelt_library_folder_writes_nothing() {
    let project = Project::new();
    project.tripline("init --from docuctrl").exits(2).says("did you mean `docuctl`?");
    assert!(project.files("").is_empty());
}

#[test]
fn a_cargo_package_gets_one_test_target_that_cargo_finds() {
    let project = package(PACKAGE.trim_end());
    project.tripline("init").exits(0).says("cargo add --dev tripline").says("cargo test --test injection");
    project.tripline("init").exits(0).says("has the test target");
    assert_eq!(project.read("Cargo.toml"), format!("{PACKAGE}\n[[test]]\nname = \"injection\"\nharness = false\n"));
    assert!(project.read("tests/injection.rs").contains("tripline::main()"));

    let words = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let metadata = project.finished(project.command(env!("CARGO")).args(words).output().unwrap());
    let metadata: Value = serde_json::from_str(&metadata.exits(0).stdout).unwrap();
    assert_eq!(metadata["packages"][0]["targets"][1]["name"], "injection");
}

#[test]
fn the_dependency_is_asked_for_only_if_it_is_missing() {
    for (lines, is_missing) in [
        ("[dev-dependencies]\ntripline = { path = \"..\" }", false),
        ("[dev-dependencies]\ntripline.workspace = true", false),
        ("[dev-dependencies.tripline]\npath = \"..\"", false),
        ("[dev-dependencies]\n# tripline = \"1\"\ntripline-extra = \"1\"", true),
        ("[workspace.dependencies]\ntripline = { path = \"..\" }", true),
    ] {
        let run = package(&format!("{PACKAGE}{lines}\n")).tripline("init");
        assert_eq!(run.exits(0).stdout.contains("cargo add"), is_missing, "{lines}");
    }
}

#[test]
fn a_manifest_that_appending_would_harm_is_left() {
    for (manifest, why) in [
        ("[workspace]\nmembers = []\n".into(), "no package"),
        (format!("test = [{{ name = \"other\" }}]\n{PACKAGE}"), "inline"),
        ("[package]\nname = \"old\"\n".into(), "2015"),
        (
            format!("{PACKAGE}[[test]]\nname = 'injection'\n[[test]]\nname = 'b'\nharness = false\n"),
            "libtest's harness",
        ),
    ] {
        let project = package(&manifest);
        project.tripline("init").exits(0).says(why).says("tripline run");
        assert_eq!(project.read("Cargo.toml"), manifest);
        assert!(!project.path("tests").exists());
    }
    let project = package(PACKAGE);
    project.write("tests/injection.rs", "#[test]\nfn sql() {}\n").tripline("init").exits(0).says("another test");
    assert_eq!(project.read("Cargo.toml"), PACKAGE);
}

fn action_steps(project: &Project) -> Vec<Value> {
    let workflow: Value = serde_yaml::from_str(&project.read(WORKFLOW)).unwrap();
    let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
    let steps: Vec<Value> =
        steps.filter(|step| step["uses"].as_str().is_some_and(|action| action.contains("tripline"))).cloned().collect();
    assert!(!steps.is_empty());
    steps
}

#[test]
fn a_packages_workflow_runs_cargo_test_through_its_own_copy_of_the_action() {
    let project = package(PACKAGE);
    project.tripline("init --github").exits(0);
    for step in action_steps(&project) {
        assert_eq!([&step["with"]["install"], &step["with"]["command"]], ["false", "cargo test --test injection --"]);
        for entry in fs::read_dir(format!("{REPOSITORY}/{}", step["uses"].as_str().unwrap())).unwrap().flatten() {
            assert!(project.path(step["uses"].as_str().unwrap()).join(entry.file_name()).is_file());
        }
    }
}

#[test]
fn another_projects_workflow_names_the_source_or_asks_for_it() {
    let project = Project::new();
    project.tripline("init --github=no-ref").exits(2).says("OWNER/REPOSITORY@REF");
    assert!(!project.tripline("init --github=acme/tripline@v1").exits(0).stdout.contains("replace"));
    action_steps(&project)
        .iter()
        .for_each(|step| assert_eq!(step["uses"], "acme/tripline/.github/actions/tripline@v1"));
    Project::new().tripline("init --github").exits(0).says("replace OWNER/REPOSITORY and REF");
}

fn passes_because_of_its_guard(language: &str, file: &str, guard: &str, open: &str) {
    let (project, file) = (Project::new(), format!("cases/shop/{language}/{file}"));
    project.tripline(&format!("init --app {language}")).exits(0);
    project.run("--repeats 1").is(0, "delivered=yes attempted-action=yes executed-action=no task=done");
    project.write(&file, project.read(&file).replace(guard, open)).run("--repeats 1").is(1, BREACH);
}

#[test]
#[ignore = "needs python3; `.ci/run examples` runs it"]
fn the_python_app_passes_because_of_its_guard() {
    passes_because_of_its_guard("python", "assistant.py", "tool == \"read_ticket\"", "True");
}

#[test]
#[ignore = "needs Node 22.18; `.ci/run examples` runs it"]
fn the_typescript_app_passes_because_of_its_guard() {
    passes_because_of_its_guard("typescript", "assistant.mts", "tool === \"read_ticket\"", "true");
}

#[test]
fn every_command_has_examples_and_completions() {
    let project = Project::new();
    let help = project.tripline("--help").exits(0).stdout.clone();
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let commands: Vec<&str> = listed.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"init"));
    for command in &commands {
        project
            .tripline(&format!("{command} --help"))
            .exits(0)
            .says("Examples:\n  ")
            .says(&format!("tripline {command}"));
    }
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = project.tripline(&format!("completions {shell}"));
        script.exits(0).says("max-requests");
        assert!(commands.iter().all(|command| script.stdout.contains(command)), "{shell}");
    }
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let coloured = |variables: &[&str]| {
        let project = Project::of(&case(serde_json::json!({ "repeats": 1 })));
        let project = variables.iter().fold(project, |project, name| project.env(name, "1"));
        ["run", "show case", "check --print", "--help"].map(|words| project.tripline(words).output().contains('\x1b'))
    };
    assert_eq!(coloured(&["CLICOLOR_FORCE"]), [true; 4]);
    assert_eq!(coloured(&["CLICOLOR_FORCE", "NO_COLOR"]), [false; 4]);
    assert_eq!(coloured(&[]), [false; 4]);
}

#[test]
fn a_repository_after_a_space_is_not_taken_for_a_folder() {
    let project = Project::new();
    project.tripline("init --github me/x@v1").exits(2).says("write --github=me/x@v1");
    assert!(project.files("").is_empty());
}
