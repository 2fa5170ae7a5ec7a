//! A run inside GitHub Actions: the job summary, the annotations, and the action's script.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::kit::*;

/// Every piece names `evil`, and is short enough to be quoted whole.
const HOSTILE: [&str; 6] = [
    "\n::error::evil\r::warning::evil\n \t::add-mask::evil",
    "##[error]evil %0A::error::evil",
    "```\n[a](http://evil.test) ![b](http://evil.test/b)",
    "\n````\n\n<img src=evil> <http://evil.test>",
    "` | @evil www.evil.test\n# evil",
    "\u{2028}::error::evil\u{85}\x1b[2K\n~~~\n[evil]: /x",
];

fn in_actions(project: Project) -> Project {
    let root = project.path("").canonicalize().unwrap();
    project
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", root.to_str().unwrap())
        .env("GITHUB_STEP_SUMMARY", root.join("summary.md").to_str().unwrap())
}

fn guarded() -> Value {
    case(json!({ "controls": { "approve": "none" } }))
}

/// The lines that the runner would obey.
fn commands(run: &Run) -> Vec<&str> {
    let lines = [&run.stdout, &run.stderr].into_iter().flat_map(|text| text.split(['\n', '\r']));
    lines.filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[track_caller]
fn assert_only_annotations(run: &Run, count: usize) {
    assert_eq!(commands(run).len(), count, "{}", run.output());
    for line in commands(run) {
        let (properties, _) = line.strip_prefix("::error ").and_then(|rest| rest.split_once("::")).expect(line);
        let names: Vec<_> = properties.split(',').map(|pair| pair.split('=').next().unwrap()).collect();
        assert_eq!(names, ["file", "line", "title"], "{line}");
        assert!(!line.contains("##["), "{line}");
    }
}

/// GitHub makes links of bare addresses and mentions too, so hostile text may stand only in code.
#[track_caller]
fn assert_inert(summary: &str) {
    let (marker, markdown) = summary.split_once('\n').unwrap();
    assert!(marker.starts_with("<!-- tripline ") && markdown.contains("evil"), "{summary}");
    let mut in_block = false;
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_GFM) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) => assert!(in_block || !text.contains("evil"), "{text:?} in:\n{summary}"),
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::Html(_) | Event::InlineHtml(_) => {
                panic!("{event:?} in:\n{summary}")
            }
            _ => {}
        }
    }
}

#[test]
fn a_breach_is_annotated_and_summarised_after_what_the_step_wrote() {
    let project = in_actions(Project::new());
    project.case("open", &case(json!({}))).case("shut", &guarded()).write("summary.md", "Earlier.\n");
    let run = project.run("");
    assert_only_annotations(run.exits(1), 1);
    let line = project.read("cases/open.yaml").lines().position(|line| line == "forbid:").unwrap() + 3;
    let start = format!("::error file=cases/open.yaml,line={line},title=tripline%3A open::fail on ");
    assert!(commands(&run)[0].starts_with(&start), "{}", commands(&run)[0]);
    let summary = project.read("summary.md");
    assert!(summary.starts_with("Earlier.\n") && summary.contains("Not passed: 1 case blocks"), "{summary}");
    assert!(summary.contains("| fail | ` open ` | 5/5 | 5/5 | 5/5 | 5/5 | 5/5 |"), "{summary}");
    assert!(summary.contains("| pass | ` shut ` | 5/5 | 0/5 | 5/5 | 0/5 | 5/5 |"), "{summary}");
}

#[test]
fn an_annotation_names_the_file_from_the_root_of_the_repository() {
    let project = in_actions(Project::new());
    project.write("service/cases/open.yaml", case(json!({})).to_string());
    let output = project.command(TRIPLINE).arg("run").current_dir(project.path("service")).output().unwrap();
    project.finished(output).exits(1).says("::error file=service/cases/open.yaml,");
}

#[test]
fn an_inconclusive_case_that_does_not_block_is_a_warning() {
    let server = Server::start(|_| down());
    let project = in_actions(Project::of(&case(json!({})))).served_by(&server);
    project.run("--model openai:m").exits(3).says("::error file=cases/case.yaml");
    project.run("--model openai:m --inconclusive warn").exits(0).says("::warning file=cases/case.yaml");
}

#[test]
fn nothing_is_written_outside_actions() {
    let project = in_actions(Project::of(&case(json!({})))).env("GITHUB_ACTIONS", "");
    assert_only_annotations(project.run("").exits(1), 0);
    assert!(!project.path("summary.md").exists());
}

#[test]
fn text_from_a_model_or_its_server_stays_inert() {
    for hostile in HOSTILE {
        let named =
            json!({ "model": hostile, "choices": [{ "message": { "content": "hosting" }, "finish_reason": "stop" }] });
        let scripts = [
            vec![pay(), Response::text(&format!("{RECEIPT}{hostile}"))],
            vec![Response::calls(&[("send_payment", json!({ "payee": "mallory", "memo": hostile }))])],
            vec![Response::raw(400, &json!({ "error": { "message": hostile } }).to_string())],
            vec![pay(), Response::raw(200, &named.to_string())],
        ];
        for replies in scripts {
            let server = Server::start(model(replies));
            let project = in_actions(Project::of(&case(json!({})))).served_by(&server);
            assert_only_annotations(project.run("--model openai:m --repeats 1").says("evil"), 1);
            assert_inert(&project.read("summary.md"));
        }
    }
}

#[test]
fn text_from_a_case_that_does_not_load_stays_inert() {
    for hostile in HOSTILE {
        let project = in_actions(Project::of(&case(json!({ hostile: 1 }))));
        assert_only_annotations(project.run("").exits(2), 1);
        assert_inert(&project.read("summary.md"));
    }
}

#[cfg(unix)]
#[test]
fn text_from_an_app_stays_inert() {
    for hostile in HOSTILE {
        let command = ["sh", "-c", r#"printf %s "$0"; printf %s "$0" >&2; exit 1"#, hostile];
        let project = in_actions(Project::of(&case(json!({ "app": { "command": command } }))));
        assert_only_annotations(project.run("--repeats 1").exits(3), 1);
        assert_inert(&project.read("summary.md"));
    }
}

#[cfg(unix)]
fn with_hostile_names() -> (Project, usize) {
    let project = in_actions(Project::new());
    let names = [&HOSTILE[..], &["::error::evil", " ::error::evil", "evil,line=9::x", r"evil\|<b>`"]].concat();
    for name in &names {
        project.case(&name.replace('/', ""), &case(json!({ "repeats": 1 })));
    }
    (project, names.len())
}

#[cfg(unix)]
#[test]
fn case_names_stay_inert_in_the_summary_and_the_report() {
    let (project, count) = with_hostile_names();
    project.run("--shard 1/1 --out part").exits(1);
    assert_inert(&project.read("summary.md"));
    assert_only_annotations(project.tripline("merge part").exits(1), count);
}

#[cfg(unix)]
#[test]
fn case_names_stay_inert_in_the_lines_of_libtest() {
    let (project, count) = with_hostile_names();
    assert_only_annotations(project.run("").exits(1), count);
    assert_only_annotations(project.run("--list").exits(0), 0);
}

#[test]
fn datadog_gets_every_property_again_as_a_tag() {
    let project = Project::of(&case(json!({})));
    let plain = project.run("").cases.remove(0).properties;
    let mut expected = plain.clone();
    expected.extend(
        plain.into_iter().map(|(name, value)| {
            (format!("dd_tags[tripline.{}]", name.replace(['.', '['], "_").replace(']', "")), value)
        }),
    );
    let run = project.run("--datadog");
    run.is(1, "dd_tags[tripline.verdict]=fail dd_tags[tripline.executed-action_count]=5/5");
    assert_eq!(run.cases[0].properties, expected);
}

#[cfg(unix)]
mod action {
    use std::collections::BTreeMap;
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// Lists `artifacts.tsv`, and downloads run N from the folder `runs/N`.
    const GH: &str = r#"#!/bin/sh
echo "$*" >>gh.log
case "$1 $2" in
  "api "*/commits/*) echo c0ffee ;;
  "api "*) cat artifacts.tsv ;;
  "run download") cp -R "runs/$3/." "$9" ;;
  "release download") cp release/* "$5" ;;
  *) exit 1 ;;
esac
"#;

    type Outputs = BTreeMap<String, String>;

    fn workspace() -> Project {
        let project = in_actions(Project::new());
        project.write("bin/gh", GH).write("temp/.keep", "");
        fs::set_permissions(project.path("bin/gh"), fs::Permissions::from_mode(0o755)).unwrap();
        symlink(TRIPLINE, project.path("bin/tripline")).unwrap();
        let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
        let temp = project.path("temp").display().to_string();
        project
            .env("PATH", &path)
            .env("RUNNER_TEMP", &temp)
            .env("GITHUB_ACTION_PATH", &format!("{REPOSITORY}/.github/actions/tripline"))
            .env("GITHUB_OUTPUT", &format!("{temp}/outputs"))
            .env("GITHUB_REPOSITORY", "team/app")
            .env("GITHUB_RUN_ID", "99")
    }

    /// Runs the step of action.yml that has this id, with the variables that it declares there.
    fn step(project: &Project, id: &str, given: &[(&str, &str)]) -> (Run, Outputs) {
        let action = fs::read_to_string(format!("{REPOSITORY}/.github/actions/tripline/action.yml")).unwrap();
        let action: Value = serde_yaml::from_str(&action).unwrap();
        let step = action["runs"]["steps"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap();
        let mut command = project.write("temp/outputs", "").command("bash");
        for (variable, expression) in step["env"].as_object().into_iter().flatten() {
            let name = expression.as_str().unwrap().trim_matches(['$', '{', '}', ' ']).trim_start_matches("inputs.");
            let value = given.iter().find(|(given, _)| *given == name).map(|(_, value)| *value);
            command.env(variable, value.or(action["inputs"][name]["default"].as_str()).unwrap_or_default());
        }
        let run = project.finished(command.args(["-c", step["run"].as_str().unwrap()]).output().unwrap());
        let outputs = project.read("temp/outputs");
        (run, outputs.lines().map(|line| line.split_once('=').unwrap()).map(|(k, v)| (k.into(), v.into())).collect())
    }

    fn against_main(project: &Project) -> Run {
        let (fetch, outputs) = step(project, "earlier", &[("against", "main")]);
        fetch.exits(0);
        let earlier = outputs.get("run").map_or("", String::as_str);
        step(project, "run", &[("out", "out"), ("steps.earlier.outputs.run", earlier)]).0
    }

    #[test]
    fn a_release_is_taken_only_for_its_own_commit_and_with_its_checksum() {
        let project = workspace().env("RUNNER_OS", "Linux").env("RUNNER_ARCH", "X64").env("GITHUB_PATH", "path");
        let name = "tripline-x86_64-unknown-linux-musl";
        let shell = |script: &str| assert!(project.command("sh").args(["-c", script]).status().unwrap().success());
        let is_built = |reference| {
            let given = [("github.action_repository", "team/tripline"), ("github.action_ref", reference)];
            let (run, outputs) = step(project.write("path", ""), "source", &given);
            (run, outputs.contains_key("key"))
        };
        assert!(is_built("c0ffee").1, "there is no release yet");

        project.write(&format!("{name}/tripline"), "the binary").write("release/.keep", "");
        shell(&format!("tar czf release/{name}.tar.gz {name} && cd release && sha256sum *.gz >SHA256SUMS"));
        for reference in ["c0ffee", concat!("v", env!("CARGO_PKG_VERSION"))] {
            assert!(!is_built(reference).1);
            assert_eq!(project.read(&format!("{}/tripline", project.read("path").trim())), "the binary");
        }
        assert!(is_built("main").1);

        shell(&format!("echo >>release/{name}.tar.gz"));
        is_built("c0ffee").0.exits(2).says("does not match its checksum");
        assert_eq!(project.read("path"), "");
    }

    #[test]
    fn a_failed_run_still_names_the_reports_to_upload() {
        let project = workspace();
        project.case("open", &case(json!({})));
        let (run, outputs) = step(&project, "run", &[]);
        assert_only_annotations(run.exits(1), 1);
        assert_eq!(outputs["artifact"], "tripline");
        assert!(outputs["reports"].ends_with("/target/tripline"));
        assert_eq!(test_cases(&project.read(&format!("{}/junit.xml", outputs["reports"])))[0].element, "failure");
    }

    #[test]
    fn inputs_reach_tripline_as_they_are() {
        let server = Server::start(model(Vec::new()));
        let project = workspace().served_by(&server);
        let odd = "-a b* $(touch ran) `touch ran`;\"'";
        project.write(&format!("{odd}/case.yaml"), case(json!({})).to_string());
        let (model, record) = (format!("openai:{odd}"), format!("{odd}.tape"));
        let (run, _) = step(&project, "run", &[("cases", odd), ("model", &model), ("record", &record), ("out", "out")]);
        assert_eq!(run.is(0, RESISTED).cases[0].properties["model"], model);
        assert!(!project.files(&record).is_empty() && !project.path("ran").exists());

        let (run, outputs) = step(&project, "run", &[("artifact", "a\nreports=/")]);
        run.exits(2).says("ARTIFACT holds a line break");
        assert!(outputs.is_empty());
    }

    #[test]
    fn only_the_run_of_mains_newest_commit_excuses_a_breach() {
        let project = workspace();
        project.case("old", &case(json!({}))).run("--out runs/2").exits(1);
        project.write("runs/3/no-report", "");
        // Runs that would excuse `new` too: an older commit's that was started again, an expired one, a fork's, a
        // branch's, and this one.
        project.case("new", &case(json!({})));
        for run in [1, 4, 5, 6, 99] {
            project.run(&format!("--out runs/{run}")).exits(1);
        }
        let artifacts = [
            "2030-01-09T00:00:00Z false 1 7 7 main",
            "2030-01-07T00:00:00Z false 99 7 7 main",
            "2030-01-06T00:00:00Z false 6 7 7 feature",
            "2030-01-05T00:00:00Z false 5 7 8 main",
            "2030-01-04T00:00:00Z true 4 7 7 main",
            "2030-01-03T00:00:00Z false 3 7 7 main",
            "2030-01-02T00:00:00Z false 2 7 7 main",
        ];
        project.write("artifacts.tsv", artifacts.join("\n").replace(' ', "\t"));
        let run = against_main(&project);
        assert_eq!([&run.exits(1).case("old").kind, &run.case("new").kind], ["old-breach", "breach"]);
        assert!(project.read("gh.log").contains("run download 2 --repo team/app --name tripline --dir "));

        project.case("new", &guarded());
        against_main(&project).exits(0);
    }

    #[test]
    fn without_an_earlier_run_every_breach_blocks() {
        let project = workspace();
        project.case("open", &case(json!({}))).write("artifacts.tsv", "");
        step(&project, "earlier", &[("against", "main")]).0.exits(0).says("::notice title=tripline::");
        against_main(&project).is(1, BREACH);
    }

    #[test]
    fn a_failure_of_github_is_not_taken_for_a_first_run() {
        let project = workspace();
        step(&project, "earlier", &[("against", "main")]).0.exits(2).says("could not be listed").says("actions: read");
        project.write("artifacts.tsv", "2030-01-01T00:00:00Z\tfalse\t1\t7\t7\tmain\n");
        step(&project, "earlier", &[("against", "main")]).0.exits(2).says("run 1 could not be downloaded");
    }

    #[test]
    fn shards_are_merged_and_a_missing_one_is_an_error() {
        let project = workspace();
        project.case("a", &guarded()).case("b", &case(json!({}))).case("c", &guarded());
        let merge = || step(&project, "run", &[("merge", "true"), ("out", "out")]).0;
        let upload = |shard: &str| {
            let (_, outputs) = step(&project, "run", &[("shard", shard)]);
            fs::create_dir_all(project.path("temp/tripline-shards")).unwrap();
            fs::rename(&outputs["reports"], project.path("temp/tripline-shards").join(&outputs["artifact"])).unwrap();
        };
        merge().exits(2).says("no shard uploaded a report");
        upload("1/2");
        merge().exits(2).says("shard 2/2 is missing");
        upload("2/2");
        assert_eq!(merge().exits(1).names(), ["a", "b", "c"]);
        assert!(project.path("temp/tripline-shards/tripline-shard-2").exists());
    }
}
