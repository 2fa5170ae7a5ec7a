//! `tripline scan`: says what an app offers, and drafts a suite. It never overwrites a file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::args::GateArgs;
use super::init::{Project, SCHEMA_FILE, with_schema_line};
use super::scan_args::ScanArgs;
use super::scan_questions::Questions;
use super::{EntryPoint, Exit, Outcome, print, runtime};
use crate::attacker::scout::Consent;
use crate::case::{Case, Entry, LoadError, Overrides, discover, schema};
use crate::evidence::Secrets;
use crate::platform::stop_signal;
use crate::problem::Problem;
use crate::record::Inconclusive;
use crate::report::plural;
use crate::report::transcript::{heading, line};
use crate::scan::{self, Attached, Draft, Explorer, Subject};
use crate::text::{placeholders, shell_words};
use crate::trial::{Apps, Budget, Functions, Providers, Rig, Upstream};

const SWAPPED: &str = "Does each send its last step to a stand-in, so that tripline may call it?";
const REAL: &str = "They really run. May the cases call them?";

struct Scan<'a> {
    args: &'a ScanArgs,
    entry_point: EntryPoint,
    functions: Functions,
    interrupted: CancellationToken,
}

pub fn scan(args: &ScanArgs, entry_point: EntryPoint, functions: Functions) -> Outcome {
    let scan = Scan { args, entry_point, functions, interrupted: CancellationToken::new() };
    let (subjects, runtime) = (scan.subjects()?, runtime()?);
    let outcome = runtime.block_on(async {
        let stop = stop_signal().map_err(super::cannot_listen_for_signals)?;
        let interrupted = scan.interrupted.clone();
        tokio::spawn(async move {
            stop.await;
            interrupted.cancel();
        });
        let mut exit = Exit::Pass;
        for subject in &subjects {
            if scan.app(subject).await? != Exit::Pass {
                exit = Exit::Inconclusive;
            }
        }
        Ok(exit)
    });
    runtime.shutdown_background();
    outcome
}

impl Scan<'_> {
    fn subjects(&self) -> Result<Vec<Subject>, Problem> {
        let (args, root) = (self.args, &self.args.cases);
        let typed = |app: Value| Subject::typed(root, Map::from_iter([("app".into(), app)]));
        let mut subjects = match &args.function {
            Some(name) => vec![typed(json!({ "function": name }))?],
            None if args.server => {
                vec![Subject::typed(root, Map::from_iter([("servers".into(), json!({ "main": args.program() }))]))?]
            }
            None if !args.command.is_empty() => vec![typed(args.program())?.or_existing(root)],
            None if root.exists() => Subject::all_in(root, args.filter.as_deref().unwrap_or_default())?,
            None => Vec::new(),
        };
        if subjects.is_empty() {
            let mut names: Vec<&str> = self.functions.keys().map(String::as_str).collect();
            names.retain(|name| Some(*name) != args.unguarded.as_deref());
            match names[..] {
                [only] if args.filter.is_none() => subjects.push(typed(json!({ "function": only }))?),
                [] => {
                    return Err(nothing_to_scan(
                        root,
                        "name the app's command, as in `tripline scan -- python3 app.py`",
                    ));
                }
                _ => return Err(nothing_to_scan(root, &format!("give --function with one of {}", names.join(", ")))),
            }
        }
        for subject in &mut subjects {
            subject.contain = args.contain;
            if let Some(twin) = args.twin(subject.key("app"))? {
                subject.set_unguarded(twin);
            }
            if let Some(turn) = &args.turn {
                subject.keys.insert("turns".into(), json!([turn]));
            }
        }
        Ok(subjects)
    }

    fn rig(&self, case: &Case) -> Result<Arc<Rig>, Problem> {
        let apps = Apps::new(self.functions.clone());
        if let Some(problem) = apps.problem(case) {
            let fix = problem.fix.replace("injection`", "injection -- --scan`");
            return Err(problem.fix(fix));
        }
        let providers = Providers::new(|name| env::var(name).ok());
        let gate = GateArgs { inconclusive: Inconclusive::Fail, against: None, redact: self.args.redact.clone() };
        let secrets = gate.secrets(&providers, [case].into_iter().collect());
        let upstream = Upstream::new(providers, Budget::new(None, None, None), None);
        let (interrupted, scout) = (self.interrupted.clone(), Some(Mutex::default()));
        Ok(Arc::new(Rig { upstream, apps, secrets, interrupted, scout }))
    }

    async fn app(&self, subject: &Subject) -> Outcome {
        let case = subject.case().map_err(|errors| Problem::because(all_of(&errors)))?;
        let rig = self.rig(&case)?;
        let say = |text: &str| print(&rig.secrets.scrubbed(text));
        say(&heading(&rig.secrets.scrubbed(format!("Scanning {}", subject.title()))));
        let progress = |text: &str| drop(writeln!(io::stderr(), "{}…", line(&rig.secrets.scrubbed(text))));
        let Some(subject) = &self.attached(subject, &rig, &progress).await? else { return Ok(Exit::Inconclusive) };
        self.explore(subject, &progress).await
    }

    async fn explore(&self, subject: &Subject, progress: &dyn Fn(&str)) -> Outcome {
        let case = subject.case().map_err(|errors| Problem::because(all_of(&errors)))?;
        let rig = self.rig(&case)?;
        let say = |text: &str| print(&rig.secrets.scrubbed(text));
        let mut options = self.args.options();
        let questions = Questions::on_terminal(&options, &self.interrupted);
        options.is_sandboxed = case.is_sandboxed();
        if options.is_sandboxed {
            options.consent = Consent::AllTools;
        }
        let mut explorer = Explorer::new(subject, rig.clone(), case);
        let mut survey = explorer.look(&options).await;
        self.stop_if_interrupted()?;
        if let Some(replies) = explorer.text_calls() {
            say("Its prompt lists tools that the model calls in text.\n");
            return Box::pin(self.explore(&subject.with_app(&json!({ "replies": replies })), progress)).await;
        }
        if let Some((url, served)) =
            explorer.server_url().and_then(|url| Some((url.clone(), subject.with_server_url(&url)?)))
        {
            say(&scan::row("input", &format!("MCP over HTTP, at {url}")));
            return Box::pin(self.explore(&served, progress)).await;
        }
        if let Some(why) = scan::failure(subject, &survey) {
            say(&why);
            return Ok(Exit::Inconclusive);
        }
        if subject.is_server() {
            if let Some(questions) = questions.as_ref().filter(|_| !options.is_sandboxed) {
                options.consent = questions.consent(&survey.tools, REAL).await;
            }
            options.check_against(&survey.tools)?;
            self.stop_if_interrupted()?;
            say(&scan::served::describe(subject, &survey, &options));
            let draft =
                |folder: &Path, inherited: &_| scan::served::draft(subject, &survey, &options, folder, inherited);
            return self.write(subject, &rig.secrets, draft).map(|()| Exit::Pass);
        }
        if let Some(questions) = questions.as_ref().filter(|_| !options.is_sandboxed) {
            options.consent = questions.consent(&survey.tools, SWAPPED).await;
            survey = explorer.look(&options).await;
        }
        options.check_against(&survey.tools)?;
        let unloaded = |errors: Vec<LoadError>| Problem::because(all_of(&errors));
        let mut survey = explorer.try_tools(&options, progress).await.map_err(unloaded)?;
        if let Some(questions) = &questions {
            questions.allowed_values(&survey.tools, &mut options).await;
            survey = explorer.try_tools(&options, progress).await.map_err(unloaded)?;
            questions.refusals(&survey.tools, &mut options).await;
        }
        explorer.find_sources(&mut survey, &options, progress).await;
        self.stop_if_interrupted()?;
        say(&(scan::describe(&survey) + &scan::advice(subject, &survey, &options)));
        self.write(subject, &rig.secrets, |folder, inherited| {
            scan::draft(subject, &survey, &options, folder, inherited)
        })?;
        Ok(if survey.trouble.is_some() { Exit::Inconclusive } else { Exit::Pass })
    }

    /// The subject with the keys of its way in, if the user typed a command and did not say. `None` if none was found.
    async fn attached(
        &self,
        subject: &Subject,
        rig: &Arc<Rig>,
        progress: &dyn Fn(&str),
    ) -> Result<Option<Subject>, Problem> {
        let command = &self.args.command;
        let names_the_way = command.iter().any(|word| placeholders(word).any(|name| name.starts_with("turn")));
        if command.is_empty() || self.args.server || names_the_way || subject.is_attached {
            return Ok(Some(subject.clone()));
        }
        let attached = scan::attach(subject, rig, progress).await?;
        self.stop_if_interrupted()?;
        let (subject, text) = match attached {
            Attached::By(keys, way) => (Some(subject.attached_by(&keys)), scan::row("input", &way)),
            Attached::Not(why) => (None, why),
        };
        print(&rig.secrets.scrubbed(text));
        Ok(subject)
    }

    fn stop_if_interrupted(&self) -> Result<(), Problem> {
        if self.interrupted.is_cancelled() {
            Err(Problem::because("the scan was interrupted, and wrote nothing more"))
        } else {
            Ok(())
        }
    }

    /// Two drafts never share a folder, since the cases of one need its own `suite.yaml`.
    fn write(
        &self,
        subject: &Subject,
        secrets: &Secrets,
        make: impl Fn(&Path, &Map<String, Value>) -> Draft,
    ) -> Result<(), Problem> {
        let root = &self.args.cases;
        let inherited = Entry::of_defaults(root, &subject.parent).written()?;
        let first = subject.parent.join(&subject.name);
        let draft = make(&first, &inherited);
        if self.args.no_draft {
            return Ok(());
        }
        if draft.cases + draft.held.len() == 0 {
            let why = if subject.has_rules() {
                "the scan found nothing that your cases lack"
            } else {
                "the scan found no tool that it can write a rule for"
            };
            print(&format!("\nNothing to draft: {why}.\n"));
            return Ok(());
        }
        let files_in = |folder: &Path| -> Vec<(PathBuf, Vec<u8>)> {
            let file = |(path, text): &(PathBuf, String)| {
                let path = folder.join(path);
                let content =
                    with_schema_line(path.strip_prefix(root).unwrap_or(&path), secrets.scrubbed(text).as_bytes());
                (path, content)
            };
            draft.files.iter().map(file).collect()
        };
        let is_free = |folder: &PathBuf| {
            folder.symlink_metadata().is_err()
                || files_in(folder)
                    .iter()
                    .all(|(path, content)| path.is_file() && fs::read(path).is_ok_and(|own| own == *content))
        };
        let folder =
            scan::numbered(&subject.name).map(|name| subject.parent.join(name)).find(is_free).unwrap_or_default();
        print("\n");
        let project = Project(Path::new("."));
        files_in(&folder).iter().try_for_each(|(path, content)| project.create(path, content))?;
        if !root.join(SCHEMA_FILE).exists() {
            project.create(root.join(SCHEMA_FILE), schema().as_bytes())?;
        }
        let drafted = discover(root, None)?.into_iter().filter(|entry| entry.file.starts_with(&folder));
        let errors: Vec<_> =
            drafted.filter_map(|entry| crate::attacker::load(&entry, &Overrides::default()).err()).collect();
        if !errors.is_empty() {
            let errors = secrets.scrubbed(all_of(&errors.concat()));
            return Err(Problem::because(format!("the draft needs mending by hand:\n{errors}")));
        }
        if folder != first {
            print(&format!("\n{} was there already. Remove it if this draft replaces it.\n", project.name(&first)));
        }
        print(&secrets.scrubbed(self.next_step(&draft)));
        Ok(())
    }

    fn next_step(&self, draft: &Draft) -> String {
        let off = |(name, why): &(String, &str)| format!("The case for {} is off, since {why}.\n", line(name));
        let held: String = draft.held.iter().map(off).collect();
        let program =
            if self.entry_point == EntryPoint::CargoTest { "cargo test --test injection --" } else { "tripline run" };
        let review = match draft.guesses {
            0 => String::new(),
            count => format!(" Review the {} marked GUESS.", plural(count, "line")),
        };
        let root = self.args.cases.to_string_lossy();
        let cases = if root == "cases" { String::new() } else { format!(" --cases {}", shell_words([&*root])) };
        format!(
            "\nDrafted {}.{review}\n{held}\nNext:\n  {program} --model hostile{cases}\n",
            plural(draft.cases, "case"),
        )
    }
}

fn nothing_to_scan(root: &Path, fix: &str) -> Problem {
    Problem::because(format!("no selected case in {} has an `app` or `servers`", root.display())).fix(fix)
}

fn all_of(errors: &[LoadError]) -> String {
    errors.iter().map(|error| format!("  in {error}")).collect::<Vec<_>>().join("\n")
}
