//! The workflow that `init --github` writes: this repository's own, fitted to the user's.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::problem::Problem;

const WORKFLOW: &str = include_str!("../../.github/workflows/injection.yml");
const ACTION: [(&str, &str); 2] = [
    (".github/actions/tripline/action.yml", include_str!("../../.github/actions/tripline/action.yml")),
    (".github/actions/tripline/action.sh", include_str!("../../.github/actions/tripline/action.sh")),
];
const LOCAL_USE: &str = "uses: ./.github/actions/tripline\n        with:\n";
const STEPS: &str = "    steps:\n";
const ALLOW_NAMESPACES: &str = "      - name: Allow the user namespaces that Codex's own sandbox needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\n";
pub const WORKFLOW_FILE: &str = ".github/workflows/injection.yml";
pub const PLACEHOLDER: &str = "OWNER/REPOSITORY@REF";

/// A GitHub repository that holds tripline's source, and a branch, tag or commit of it.
#[derive(Clone)]
pub struct Source {
    repository: String,
    reference: String,
}

impl std::str::FromStr for Source {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let parts = text.split_once('@').filter(|(repository, reference)| {
            repository.matches('/').count() == 1 && is_plain(repository) && is_plain(reference)
        });
        parts
            .map(|(repository, reference)| Self { repository: repository.into(), reference: reference.into() })
            .ok_or_else(|| {
                Problem::because("it is not a repository with a REF")
                    .fix(format!("write {PLACEHOLDER}, where REF is a branch, tag or commit"))
            })
    }
}

fn is_plain(path: &str) -> bool {
    path.split('/').all(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)))
}

pub struct Workflow {
    /// Where the action comes from. Without one, the repository gets a copy of it.
    pub source: Option<Source>,
    /// The `cargo test` that runs the cases. Without one, the action builds the binary.
    pub cargo_test: Option<String>,
    /// Where the command starts, from the root of the repository.
    pub folder: String,
    pub branch: String,
    pub tests_codex: bool,
}

impl Workflow {
    /// Each file's path from the root of the repository, and its text.
    pub fn files(&self) -> Vec<(&'static str, String)> {
        let mut step = LOCAL_USE.to_owned();
        if let Some(Source { repository, reference }) = &self.source {
            step = step
                .replace("./.github/actions/tripline", &format!("{repository}/.github/actions/tripline@{reference}"));
        }
        if let Some(command) = &self.cargo_test {
            step += &format!("          install: \"false\"\n          command: {command} --\n");
        }
        if !self.folder.is_empty() {
            step += &format!("          working-directory: {}\n", json!(self.folder));
        }
        // The first line is about copying the file.
        let rest: String = WORKFLOW.lines().skip(1).flat_map(|line| [line, "\n"]).collect();
        let branch = if self.branch == "main" { self.branch.clone() } else { json!(self.branch).to_string() };
        let first_step = if self.tests_codex { ALLOW_NAMESPACES } else { "" };
        let text = rest
            .replace(STEPS, &format!("{STEPS}{first_step}"))
            .replace(LOCAL_USE, &step)
            .replace("branches: [main]", &format!("branches: [{branch}]"))
            .replace("against: main", &format!("against: {branch}"));
        let mut files = vec![(WORKFLOW_FILE, format!("# The prompt-injection gate.\n{text}"))];
        if self.source.is_none() {
            files.extend(ACTION.map(|(path, text)| (path, text.replace("\r\n", "\n"))));
        }
        files
    }
}

/// The branch that pull requests are merged into, as far as git knows it.
pub fn default_branch(repository: &Path) -> String {
    let git = |words: &[&str]| {
        let output = Command::new("git").args(words).current_dir(repository).output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.lines().next()?.to_owned())
    };
    let remote = git(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]);
    let remote = remote.and_then(|name| Some(name.strip_prefix("origin/")?.to_owned()));
    let local = || git(&["branch", "--list", "--format=%(refname:short)", "main", "master", "trunk"]);
    remote.or_else(local).filter(|name| is_plain(name)).unwrap_or("main".into())
}
