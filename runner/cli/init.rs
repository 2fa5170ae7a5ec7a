//! `tripline init`: writes a first suite, and never overwrites a file.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::args::{InitArgs, Language};
use super::init_cargo::{HARNESS_FILE, Manifest, TARGET};
use super::init_github::{self, PLACEHOLDER, Source, WORKFLOW_FILE};
use super::{Exit, Outcome, print};
use crate::case::schema;
use crate::report::transcript::line;
use crate::text::suggest;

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
const HARNESS: &str = include_str!("templates/injection.rs");
const SCHEMA_FILE: &str = "case.schema.json";
const SCHEMA_LINE: &str = "# yaml-language-server: $schema=";

pub fn init(args: &InitArgs) -> Outcome {
    let folder = args.folder.display().to_string();
    if matches!(args.github, Some(None)) && folder.contains('@') && !args.folder.exists() {
        return Err(format!("`{folder}` was read as a folder; write --github={folder}, with the `=`"));
    }
    let mut cases: Vec<(&Path, &[u8])> = args.from.as_deref().map(library).transpose()?.unwrap_or_default();
    let templates = match (args.app, &args.from) {
        (Some(Language::Python), _) => [SUITE, PYTHON].concat(),
        (Some(Language::Typescript), _) => [SUITE, TYPESCRIPT].concat(),
        (None, Some(_)) => Vec::new(),
        (None, None) => [SUITE, FIRST_CASE].concat(),
    };
    cases.extend(templates.into_iter().map(|(path, content)| (Path::new(path), content)));

    let project = Project(&args.folder);
    for (path, content) in cases {
        project.create(Path::new("cases").join(path), &with_schema_line(path, content))?;
    }
    project.create(Path::new("cases").join(SCHEMA_FILE), schema().as_bytes())?;
    let cargo_commands = project.set_up_cargo()?;
    if let Some(source) = &args.github {
        project.set_up_github(source.as_ref(), cargo_commands.is_some())?;
    }
    let next = cargo_commands.unwrap_or(&["tripline run"]);
    let elsewhere = if args.folder == Path::new(".") { String::new() } else { format!(", in {}", project.name("")) };
    print(&format!("\nNext{elsewhere}:\n{}", next.iter().map(|command| format!("  {command}\n")).collect::<String>()));
    Ok(Exit::Pass)
}

/// The files of one folder of the library.
fn library(name: &str) -> Result<Vec<(&'static Path, &'static [u8])>, String> {
    fn files(folder: &'static Dir<'static>) -> Vec<(&'static Path, &'static [u8])> {
        let found = folder.entries().iter().flat_map(|entry| match entry {
            DirEntry::Dir(inner) => files(inner),
            DirEntry::File(file) => vec![(file.path(), file.contents())],
        });
        found.collect()
    }
    let folder = LIBRARY.dirs().find(|folder| folder.path() == Path::new(name));
    folder.map(files).ok_or_else(|| format!("the library has no folder `{name}`; {}", suggest(name, library_folders())))
}

pub fn library_folders() -> Vec<&'static str> {
    LIBRARY.dirs().filter_map(|folder| folder.path().to_str()).filter(|name| !name.starts_with(['_', '.'])).collect()
}

fn with_schema_line(path: &Path, content: &[u8]) -> Vec<u8> {
    let is_case = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
        && path.iter().all(|part| !part.to_string_lossy().starts_with(['_', '.']));
    if !is_case {
        return content.into();
    }
    let own_line = format!("{SCHEMA_LINE}{}{SCHEMA_FILE}\n", "../".repeat(path.iter().count() - 1));
    let lines = content.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.starts_with(SCHEMA_LINE.as_bytes()));
    [own_line.as_bytes()].into_iter().chain(lines).flatten().copied().collect()
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        if self.0 == Path::new(".") { path.as_ref().into() } else { self.0.join(path) }
    }

    fn name(&self, path: impl AsRef<Path>) -> String {
        line(&self.path(path).display().to_string())
    }

    fn say(&self, verb: &str, path: impl AsRef<Path>, remark: &str) {
        print(&format!("{verb:>8} {}{remark}\n", self.name(path)));
    }

    fn cannot_write(&self, path: impl AsRef<Path>, error: &io::Error) -> String {
        format!("cannot write {}: {error}; make room there, or name another folder", self.name(path))
    }

    fn create(&self, path: impl AsRef<Path>, content: &[u8]) -> Result<(), String> {
        let (target, failed) = (self.path(&path), |error| self.cannot_write(&path, &error));
        target.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        match File::create_new(&target) {
            Ok(mut file) => {
                // Half a file would be left in place by the next try.
                file.write_all(content).inspect_err(|_| drop(fs::remove_file(&target))).map_err(failed)?;
                self.say("wrote", &path, "");
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let is_same = fs::read(&target).is_ok_and(|own| own == content);
                self.say("left", &path, if is_same { " (already there)" } else { " (yours differs)" });
            }
            Err(error) => return Err(failed(error)),
        }
        Ok(())
    }

    fn set_up_github(&self, source: Option<&Source>, has_cargo_test: bool) -> Result<(), String> {
        let files = match source {
            Some(source) => init_github::from_source(source),
            None if has_cargo_test => init_github::through_cargo(),
            None => init_github::from_source(&PLACEHOLDER.parse()?),
        };
        files.iter().try_for_each(|(path, text)| self.create(path, text.as_bytes()))?;
        if fs::read_to_string(self.path(WORKFLOW_FILE)).is_ok_and(|text| text.contains("OWNER/REPOSITORY")) {
            print(&format!(
                "\nIn {}, replace OWNER/REPOSITORY and REF with a GitHub repository that holds tripline's source, and \
                 a branch, tag or commit of it.\n",
                self.name(WORKFLOW_FILE)
            ));
        }
        Ok(())
    }

    /// The next commands, if cargo can run the cases.
    fn set_up_cargo(&self) -> Result<Option<&'static [&'static str]>, String> {
        let unreadable = |cause: &dyn Display| format!("cannot read {}: {cause}; mend it", self.name("Cargo.toml"));
        let text = match fs::read_to_string(self.path("Cargo.toml")) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(unreadable(&error)),
        };
        let manifest = Manifest::parse(&text).map_err(|error| unreadable(&error.message()))?;
        if !manifest.is_package() {
            self.say("left", "Cargo.toml", " (no package: for a test target, run `tripline init` in a member)");
            return Ok(None);
        }
        let is_taken = self.path("tests/injection/main.rs").exists()
            || fs::read_to_string(self.path(HARNESS_FILE)).is_ok_and(|own| !own.contains("tripline"));
        if let Some(obstacle) = manifest.obstacle().or(is_taken.then_some("another test is named `injection`")) {
            self.say("left", "Cargo.toml", &format!(" ({obstacle})"));
            print(
                "\nFor `cargo test`, add a test target with `harness = false` whose `main` returns `tripline::main()`.\n",
            );
            return Ok(None);
        }
        self.create(HARNESS_FILE, HARNESS.as_bytes())?;
        if manifest.has_target() {
            self.say("left", "Cargo.toml", " (has the test target)");
        } else {
            let gap = if text.ends_with('\n') { "\n" } else { "\n\n" };
            let file = File::options().append(true).open(self.path("Cargo.toml"));
            file.and_then(|mut file| file.write_all(format!("{gap}{TARGET}").as_bytes()))
                .map_err(|error| self.cannot_write("Cargo.toml", &error))?;
            self.say("extended", "Cargo.toml", " (the test target `injection`)");
        }
        let commands = &[
            "cargo add --dev tripline --path FOLDER    # your copy of tripline's source; or --git URL",
            "cargo test --test injection",
        ];
        Ok(Some(&commands[usize::from(manifest.depends_on_tripline())..]))
    }
}
