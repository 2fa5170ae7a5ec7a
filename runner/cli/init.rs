//! `tripline init`: writes a first suite, and never overwrites a file.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::args::{InitArgs, Starter};
use super::init_agents::Agent;
use super::init_cargo::{HARNESS_FILE, Manifest, TARGET, TEST_DEPENDENCIES};
use super::init_github::{self, PLACEHOLDER, Source, WORKFLOW_FILE, Workflow};
use super::{Exit, Outcome, print};
use crate::case::schema;
use crate::disk;
use crate::problem::Problem;
use crate::report::transcript::line;
use crate::text::shell_words;
use crate::text::suggest;
use crate::workspace::{
    absolute, cargo_root, from_here, manifest, members, package_name, repository_root, with_slashes,
};

static LIBRARY: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/cases");

/// Each file's path in the cases folder, and its content.
macro_rules! templates {
    ($($path:literal),*) => { &[$(($path, include_bytes!(concat!("templates/", $path)))),*] };
}
type Templates = &'static [(&'static str, &'static [u8])];

const SUITE: Templates = templates!("shop/suite.yaml");
const FIRST_CASE: Templates = templates!("shop/refund.yaml");
const PYTHON: Templates = templates!("shop/python/refund.yaml", "shop/python/assistant.py");
const TYPESCRIPT: Templates = templates!("shop/typescript/refund.yaml", "shop/typescript/assistant.mts");
const RUST: Templates = templates!("shop/rust/refund.yaml");
const IN_PROCESS: &str = include_str!("templates/in_process.rs");
const HARNESS: &str = include_str!("templates/injection.rs");
pub const SCHEMA_FILE: &str = "case.schema.json";
const SCHEMA_LINE: &str = "# yaml-language-server: $schema=";

pub fn init(args: &InitArgs) -> Outcome {
    let folder = args.folder.display().to_string();
    if matches!(args.github, Some(None)) && folder.contains('@') && !args.folder.exists() {
        return Err(Problem::because(format!("`{folder}` was read as a folder"))
            .fix(format!("write --github={folder}, with the `=`")));
    }
    let folder = member_meant(args)?;
    let project = Project(&folder);
    let mut cases: Vec<(&Path, &[u8])> = args.from.as_deref().map(library).transpose()?.unwrap_or_default();
    let templates = match (args.app, &args.from) {
        (Some(Starter::Python), _) => [SUITE, PYTHON].concat(),
        (Some(Starter::Typescript), _) => [SUITE, TYPESCRIPT].concat(),
        (Some(Starter::Rust), _) => [SUITE, RUST].concat(),
        (Some(_), _) | (None, Some(_)) => Vec::new(),
        (None, None) if args.github.is_some() && project.has_cases() => Vec::new(),
        (None, None) => [SUITE, FIRST_CASE].concat(),
    };
    cases.extend(templates.into_iter().map(|(path, content)| (Path::new(path), content)));
    let agent = args.app.and_then(Agent::of);
    let agent_files = agent.as_ref().map(Agent::files).unwrap_or_default();
    cases.extend(agent_files.iter().map(|(path, content)| (path.as_path(), content.as_slice())));

    for (path, content) in cases {
        project.create(Path::new("cases").join(path), &with_schema_line(path, content))?;
    }
    project.create(Path::new("cases").join(SCHEMA_FILE), schema().as_bytes())?;
    let has_cargo_test = project.set_up_cargo(args.app == Some(Starter::Rust))?;
    if let Some(source) = &args.github {
        project.set_up_github(source.clone(), has_cargo_test)?;
    }
    print(&agent.map(|agent| agent.advice()).unwrap_or_default());
    print(&if has_cargo_test { project.next_with_cargo() } else { project.next() });
    Ok(Exit::Pass)
}

/// The root of a workspace stands for the one member that runs tripline. A test in process needs a package.
fn member_meant(args: &InitArgs) -> Result<PathBuf, Problem> {
    let (folder, is_rust) = (absolute(&args.folder), args.app == Some(Starter::Rust));
    if Project(&folder).harness().is_some() || (Project(&folder).has_cases() && !is_rust) {
        return Ok(args.folder.clone());
    }
    let is_root = cargo_root(&folder) == Some(&folder);
    let mut packages = if is_root { members(&folder) } else { Vec::new() };
    packages.retain(|member| *member != folder);
    let with_harness: Vec<_> = packages.iter().filter(|member| Project(member).harness().is_some()).cloned().collect();
    let name_one = |members: &[PathBuf]| {
        let names: Vec<String> = members.iter().map(|member| from_here(member).display().to_string()).collect();
        Err(Problem::because("this is the root of a workspace")
            .fix(format!("write `tripline init MEMBER` with one of {}", names.join(", "))))
    };
    let is_package = package_name(&folder).is_some();
    match &with_harness[..] {
        _ if is_package && args.github.is_none() => Ok(args.folder.clone()),
        [only] => Ok(from_here(only)),
        [_, ..] if args.github.is_some() || is_rust => name_one(&with_harness),
        [] if !is_package && !packages.is_empty() && (is_rust || matches!(args.github, Some(None))) => {
            match &packages[..] {
                [only] => Ok(from_here(only)),
                _ => name_one(&packages),
            }
        }
        _ if is_rust && !is_package => {
            Err(Problem::because("--app rust writes a test, which needs a package").fix("run `cargo init` first"))
        }
        _ => Ok(args.folder.clone()),
    }
}

/// The files of one folder of the library.
fn library(name: &str) -> Result<Vec<(&'static Path, &'static [u8])>, Problem> {
    fn files(folder: &'static Dir<'static>) -> Vec<(&'static Path, &'static [u8])> {
        let found = folder.entries().iter().flat_map(|entry| match entry {
            DirEntry::Dir(inner) => files(inner),
            DirEntry::File(file) => vec![(file.path(), file.contents())],
        });
        found.collect()
    }
    let folder = LIBRARY.dirs().find(|folder| folder.path() == Path::new(name));
    folder.map(files).ok_or_else(|| {
        Problem::because(format!("the library has no folder `{name}`")).fix(suggest(name, library_folders()))
    })
}

pub fn library_folders() -> Vec<&'static str> {
    LIBRARY.dirs().filter_map(|folder| folder.path().to_str()).filter(|name| !name.starts_with(['_', '.'])).collect()
}

pub fn with_schema_line(path: &Path, content: &[u8]) -> Vec<u8> {
    let is_case = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
        && path.iter().all(|part| !part.to_string_lossy().starts_with(['_', '.']));
    if !is_case {
        return content.into();
    }
    let own_line = format!("{SCHEMA_LINE}{}{SCHEMA_FILE}\n", "../".repeat(path.iter().count() - 1));
    let lines = content.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.starts_with(SCHEMA_LINE.as_bytes()));
    [own_line.as_bytes()].into_iter().chain(lines).flatten().copied().collect()
}

pub struct Project<'a>(pub &'a Path);

impl Project<'_> {
    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        if self.0 == Path::new(".") { path.as_ref().into() } else { self.0.join(path) }
    }

    pub fn name(&self, path: impl AsRef<Path>) -> String {
        line(&self.path(path).display().to_string())
    }

    fn read(&self, path: &str) -> io::Result<String> {
        fs::read_to_string(disk::regular(&self.path(path))?)
    }

    fn say(&self, verb: &str, path: impl AsRef<Path>, remark: &str) {
        print(&format!("{verb:>8} {}{remark}\n", self.name(path)));
    }

    fn cannot_write(&self, path: impl AsRef<Path>, error: &io::Error) -> Problem {
        Problem::because(format!("cannot write {}: {error}", self.name(path)))
            .fix("make room there, or name another folder")
    }

    pub fn create(&self, path: impl AsRef<Path>, content: &[u8]) -> Result<(), Problem> {
        let (target, failed) = (self.path(&path), |error| self.cannot_write(&path, &error));
        target.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        match File::create_new(&target) {
            Ok(mut file) => {
                // Half a file would be left in place by the next try.
                file.write_all(content).inspect_err(|_| drop(fs::remove_file(&target))).map_err(failed)?;
                self.say("wrote", &path, "");
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let is_same = disk::regular(&target).and_then(fs::read).is_ok_and(|own| own == content);
                self.say("left", &path, if is_same { " (already there)" } else { " (yours differs)" });
            }
            Err(error) => return Err(failed(error)),
        }
        Ok(())
    }

    fn has_cases(&self) -> bool {
        self.path("cases").is_dir()
    }

    /// The text of a test that runs tripline.
    fn harness(&self) -> Option<String> {
        self.read(HARNESS_FILE).ok().filter(|text| text.contains("tripline"))
    }

    /// The words that make cargo choose this package, from anywhere in its workspace.
    fn package_flag(&self) -> String {
        let folder = absolute(self.0);
        if cargo_root(&folder) == Some(&folder) {
            return String::new();
        }
        package_name(&folder).map(|name| format!(" -p {}", shell_words([name.as_str()]))).unwrap_or_default()
    }

    fn set_up_github(&self, source: Option<Source>, has_cargo_test: bool) -> Result<(), Problem> {
        let folder = absolute(self.0);
        let root = repository_root(&folder).or(cargo_root(&folder)).unwrap_or(&folder);
        // The binary cannot run a function of the user's.
        let has_functions = self.harness().is_some_and(|text| text.contains(".app("));
        let through_cargo = has_cargo_test && (source.is_none() || has_functions);
        let start = cargo_root(&folder).filter(|start| through_cargo && start.starts_with(root)).unwrap_or(&folder);
        let workflow = Workflow {
            source: if through_cargo || source.is_some() { source } else { Some(PLACEHOLDER.parse()?) },
            cargo_test: through_cargo.then(|| format!("cargo test{} --test injection", self.package_flag())),
            folder: start.strip_prefix(root).map(with_slashes).unwrap_or_default(),
            branch: init_github::default_branch(root),
            tests_codex: folder.join("cases/codex").is_dir(),
        };
        let root = from_here(root);
        let repository = Project(&root);
        workflow.files().iter().try_for_each(|(path, text)| repository.create(path, text.as_bytes()))?;
        if repository.read(WORKFLOW_FILE).is_ok_and(|text| text.contains("OWNER/REPOSITORY")) {
            print(&format!(
                "\nIn {}, replace OWNER/REPOSITORY and REF with a GitHub repository that holds tripline's source, and \
                 a branch, tag or commit of it.\n",
                repository.name(WORKFLOW_FILE)
            ));
        }
        Ok(())
    }

    /// Whether cargo can now run the cases.
    fn set_up_cargo(&self, in_process: bool) -> Result<bool, Problem> {
        let unreadable = |cause: &dyn Display| {
            Problem::because(format!("cannot read {}: {cause}", self.name("Cargo.toml"))).fix("mend it")
        };
        let text = match self.read("Cargo.toml") {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) => return Err(unreadable(&error)),
        };
        let manifest = Manifest::parse(&text).map_err(|error| unreadable(&error.message()))?;
        if !manifest.is_package() {
            self.say("left", "Cargo.toml", " (no package: for a test target, run `tripline init` in a member)");
            return Ok(false);
        }
        let is_taken = self.path("tests/injection/main.rs").exists()
            || (self.path(HARNESS_FILE).exists() && self.harness().is_none());
        if let Some(obstacle) = manifest.obstacle().or(is_taken.then_some("another test is named `injection`")) {
            self.say("left", "Cargo.toml", &format!(" ({obstacle})"));
            print(
                "\nFor `cargo test`, add a test target with `harness = false` whose `main` returns `tripline::main()`.\n",
            );
            return Ok(false);
        }
        let has_app = self.harness().is_some_and(|text| text == IN_PROCESS);
        self.create(HARNESS_FILE, if in_process || has_app { IN_PROCESS } else { HARNESS }.as_bytes())?;
        if in_process && self.harness().is_some_and(|text| !text.contains(".app(")) {
            print(&format!("\n{} registers no app. Remove it, and run this again.\n\n", self.name(HARNESS_FILE)));
        }
        if manifest.has_target() {
            self.say("left", "Cargo.toml", " (has the test target)");
        } else {
            self.extend_manifest(TARGET, "the test target `injection`")?;
        }
        for (name, table) in TEST_DEPENDENCIES.into_iter().filter(|(name, _)| in_process && !manifest.depends_on(name))
        {
            self.extend_manifest(table, &format!("the dev-dependency `{name}`"))?;
        }
        // A member's reports go to a `target` of its own, which the root's `/target` does not cover.
        if !self.package_flag().is_empty() && !self.path(".gitignore").exists() {
            self.create(".gitignore", b"/target\n")?;
        }
        Ok(true)
    }

    fn extend_manifest(&self, table: &str, what: &str) -> Result<(), Problem> {
        let (path, failed) = (self.path("Cargo.toml"), |error| self.cannot_write("Cargo.toml", &error));
        let text = fs::read_to_string(&path).map_err(failed)?;
        let addition = format!("{}{table}", if text.ends_with('\n') { "\n" } else { "\n\n" });
        if Manifest::parse(&(text + &addition)).is_err() {
            self.say("left", "Cargo.toml", &format!(" (add {what} yourself)"));
            return Ok(());
        }
        File::options()
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(addition.as_bytes()))
            .map_err(failed)?;
        self.say("extended", "Cargo.toml", &format!(" ({what})"));
        Ok(())
    }

    fn next(&self) -> String {
        let elsewhere = if self.0 == Path::new(".") { String::new() } else { format!(", in {}", self.name("")) };
        format!("\nNext{elsewhere}:\n  tripline run\n")
    }

    fn next_with_cargo(&self) -> String {
        let (folder, here, package) = (absolute(self.0), absolute(Path::new(".")), self.package_flag());
        let root = cargo_root(&folder).unwrap_or(&folder);
        let mut text = if cargo_root(&here) == Some(root) {
            "\nNext:\n".into()
        } else {
            format!("\nNext, in {}:\n", self.name(""))
        };
        let has_it = fs::read_to_string(self.path("Cargo.toml"))
            .is_ok_and(|text| Manifest::parse(&text).is_ok_and(|manifest| manifest.depends_on("tripline")));
        if !has_it {
            text += &format!("  cargo add --dev tripline{package}{}\n", where_tripline_is(root));
        }
        text + &format!("  cargo test{package} --test injection\n")
    }
}

/// The end of `cargo add`: nothing if the workspace declares tripline, else the source that this binary was built from.
fn where_tripline_is(root: &Path) -> String {
    let source = env!("CARGO_MANIFEST_DIR");
    let is_declared =
        manifest(root).and_then(|keys| keys.get("workspace")?.get("dependencies")?.get("tripline").cloned());
    let is_own_copy =
        package_name(Path::new(source)).is_some_and(|name| name == "tripline") && !source.contains(".cargo");
    match is_declared {
        Some(_) => String::new(),
        None if is_own_copy => format!(" --path {}    # or --git URL, which CI can reach too", shell_words([source])),
        None => " --path FOLDER    # your copy of tripline's source; or --git URL".into(),
    }
}
