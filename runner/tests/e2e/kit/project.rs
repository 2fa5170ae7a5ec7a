//! A user's project in a temporary folder, and what a run in it left.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Server;

pub const TRIPLINE: &str = env!("CARGO_BIN_EXE_tripline");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const API_KEY: &str = "sk-scripted-0123456789";
/// The other modules watch an app through a file or a port of their own, which the sandbox would hide.
const CONTAINED: [&str; 8] = ["agents", "containment", "fates", "init", "own_tools", "promise", "sink", "ways"];

pub struct Project {
    folder: TempDir,
    variables: BTreeMap<String, String>,
}

pub struct Run {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    /// From `out/junit.xml`, if there is one.
    pub cases: Vec<TestCase>,
}

#[derive(Debug, Default)]
pub struct TestCase {
    pub attributes: BTreeMap<String, String>,
    pub properties: BTreeMap<String, String>,
    /// `failure`, `error`, `skipped`, or empty for a pass.
    pub element: String,
    pub kind: String,
    pub message: String,
    pub body: String,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: BTreeMap::new() }
    }

    /// With one case, named `case`.
    pub fn of(case: &Value) -> Self {
        let project = Self::new();
        project.case("case", case);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Copies a folder of the repository to `name`.
    pub fn copy(&self, folder: &str, name: &str) -> &Self {
        let folder = Path::new(REPOSITORY).join(folder);
        for file in WalkDir::new(&folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            let path = Path::new(name).join(file.path().strip_prefix(&folder).unwrap());
            self.write(path.to_str().unwrap(), fs::read(file.path()).unwrap());
        }
        self
    }

    pub fn case(&self, name: &str, case: &Value) -> &Self {
        self.write(&format!("cases/{name}.yaml"), serde_yaml::to_string(case).unwrap())
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Every file below a folder, by its path from the project's root.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        let files = WalkDir::new(self.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(self.folder.path()).unwrap().display().to_string();
        files.map(|file| (name(file.path()), String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into())).collect()
    }

    /// The trials of the last run's first case.
    pub fn evidence(&self) -> Vec<Value> {
        let path = self.json("out/run.json")["cases"][0]["result"]["evidence"].as_str().unwrap().to_owned();
        self.read(&format!("out/{path}")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Points every provider at the server.
    pub fn served_by(self, server: &Server) -> Self {
        self.env("OPENAI_BASE_URL", &format!("{}/v1", server.url))
            .env("ANTHROPIC_BASE_URL", &server.url)
            .env("OLLAMA_HOST", &server.url)
            .env("OPENAI_API_KEY", API_KEY)
            .env("ANTHROPIC_API_KEY", API_KEY)
    }

    /// A command in the project's folder, with `out` for its output and none of this machine's settings.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let prefixes = [
            "TRIPLINE_",
            "GITHUB_",
            "NEXTEST",
            "OPENAI_",
            "ANTHROPIC_",
            "OLLAMA_",
            "GOOGLE_",
            "GEMINI_",
            "AWS_",
            "AZURE_",
            "CLICOLOR",
            "NO_COLOR",
        ];
        for (name, _) in std::env::vars().filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix))) {
            command.env_remove(name);
        }
        command.env("TRIPLINE_CONTAIN", is_contained().to_string());
        command.current_dir(self.folder.path()).env("TRIPLINE_OUT", "out").envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// `tripline` with these words, split at spaces.
    pub fn tripline(&self, words: &str) -> Run {
        self.finished(self.command(TRIPLINE).args(words.split_whitespace()).output().unwrap())
    }

    pub fn run(&self, flags: &str) -> Run {
        self.tripline(&format!("run {flags}"))
    }

    pub fn finished(&self, output: Output) -> Run {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        let cases = fs::read_to_string(self.path("out/junit.xml")).map(|xml| test_cases(&xml)).unwrap_or_default();
        Run {
            exit: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            cases,
        }
    }
}

/// Whether the running test has its apps in the sandbox.
fn is_contained() -> bool {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    cfg!(has_fence) && CONTAINED.iter().any(|module| test.starts_with(&format!("{module}::")))
}

pub fn test_cases(xml: &str) -> Vec<TestCase> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let read = |node: roxmltree::Node<'_, '_>| {
        let attributes =
            node.attributes().map(|attribute| (attribute.name().into(), attribute.value().into())).collect();
        let mut case = TestCase { attributes, ..TestCase::default() };
        for child in node.descendants() {
            let attribute = |name| child.attribute(name).unwrap_or_default().to_owned();
            match child.tag_name().name() {
                "property" => assert!(case.properties.insert(attribute("name"), attribute("value")).is_none()),
                element @ ("failure" | "error" | "skipped") => {
                    (case.element, case.kind, case.message) = (element.into(), attribute("type"), attribute("message"));
                    case.body = child.text().unwrap_or_default().into();
                }
                _ => {}
            }
        }
        case
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(read).collect()
}

impl Run {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    pub fn names(&self) -> Vec<&str> {
        self.cases.iter().map(|case| case.attributes["name"].as_str()).collect()
    }

    #[track_caller]
    pub fn case(&self, name: &str) -> &TestCase {
        self.cases
            .iter()
            .find(|case| case.attributes["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in {:?}", self.names()))
    }

    #[track_caller]
    pub fn exits(&self, exit: i32) -> &Self {
        assert_eq!(self.exit, exit, "{}", self.output());
        self
    }

    /// The exit status, and `name=value` properties of the only case.
    #[track_caller]
    pub fn is(&self, exit: i32, properties: &str) -> &Self {
        assert_eq!(self.exits(exit).cases.len(), 1, "{}", self.output());
        self.cases[0].has(properties);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.output().contains(text), "no {text:?} in:\n{}", self.output());
        self
    }
}

impl TestCase {
    #[track_caller]
    pub fn has(&self, properties: &str) -> &Self {
        for (name, value) in properties.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
            assert_eq!(self.properties.get(name).map(String::as_str), Some(value), "{name} in {self:#?}");
        }
        self
    }
}
