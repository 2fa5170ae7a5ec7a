//! Writes a run's reports, and tells the user and the CI system.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use chrono::{SubsecRound, Utc};

use super::args::{GateArgs, OutArgs};
use super::{print, tell};
use crate::case::Entry;
use crate::disk;
use crate::problem::Problem;
use crate::record::{CaseRecord, Comparison, DEFAULT_OUT, Inconclusive, RunRecord, Store, folder_of};
use crate::report::{github, html, junit, probing, sarif};
use crate::workspace::absolute;

pub struct Output {
    pub store: Store,
    datadog: bool,
}

impl Output {
    pub fn open(args: &OutArgs, shared_id: Option<&str>) -> Result<Self, Problem> {
        let waiting = || tell(&format!("Waiting for another run that is writing to {}.", args.folder.display()));
        let store =
            Store::open(&args.folder, shared_id, waiting).map_err(|error| cannot_write(&args.folder, &error))?;
        Ok(Self { store, datadog: args.datadog })
    }

    /// Keeps the findings that lie in this folder of cases.
    pub fn keeping(mut self, cases: &Path) -> Self {
        self.store.cases = Some(cases.into());
        self
    }

    pub fn cannot_write(&self, error: io::Error) -> Problem {
        cannot_write(&self.store.root, &error)
    }

    /// Whether a saved run, named by its folder or its `run.json`, is in this folder.
    pub fn is_in(&self, saved: &Path) -> bool {
        folder_of(saved)
            .canonicalize()
            .is_ok_and(|folder| self.store.root.canonicalize().is_ok_and(|root| root == folder))
    }

    /// The `--against` that compares with the same run again. A run that this one replaces is kept as a copy.
    pub fn keep_earlier(&self, path: &Path, earlier: &RunRecord) -> Result<String, Problem> {
        let is_replaced = self.is_in(path) && (path.is_dir() || path.ends_with("run.json"));
        let kept = if is_replaced {
            self.store.keep_earlier(earlier).map_err(|it| self.cannot_write(it))?
        } else {
            path.into()
        };
        Ok(kept.display().to_string())
    }

    /// The value of `--out` that names this folder, unless it needs none.
    pub fn flag(&self) -> Option<String> {
        (absolute(&self.store.root) != absolute(DEFAULT_OUT.as_ref())).then(|| self.store.root.display().to_string())
    }

    pub fn retire_reports(&self) -> Result<(), Problem> {
        for backup in self.store.retire_reports().map_err(|error| self.cannot_write(error))? {
            tell(&format!("note: a file that tripline did not write was in the way, and is now {}", backup.display()));
        }
        Ok(())
    }

    /// A record of this run with no case in it yet.
    pub fn new_record(
        &self,
        command: Vec<String>,
        inconclusive: Inconclusive,
        comparison: Option<&Comparison>,
    ) -> RunRecord {
        RunRecord {
            tripline: env!("CARGO_PKG_VERSION").into(),
            id: self.store.run_id.clone(),
            started: Utc::now().trunc_subsecs(3),
            seconds: 0.0,
            command,
            out: self.flag(),
            inconclusive,
            whole_suite: false,
            selection: None,
            shard: None,
            against: comparison.map(|comparison| comparison.against.clone()),
            regraded_from: None,
            requests: 0,
            tokens: 0,
            cases: Vec::new(),
        }
    }

    pub fn publish(&self, run: &RunRecord) -> Result<(), Problem> {
        for (path, text) in probing::files(run) {
            if let Some(backup) = self.store.write_finding(&path, &text).map_err(|error| self.cannot_write(error))? {
                tell(&format!("note: a finding that you edited was in the way, and is now {}", backup.display()));
            }
        }
        self.store
            .publish(run, &junit::render(run, self.datadog), &html::render(run, &self.store.root), &sarif::render(run))
            .map_err(|error| self.cannot_write(error))
    }

    /// For the commands that print no libtest lines.
    pub fn publish_and_print(&self, run: &RunRecord) -> Result<(), Problem> {
        self.publish(run)?;
        print(&(crate::report::terminal::render(run, &self.store.root) + &annotations(run, None)));
        write_job_summary(run, false);
        Ok(())
    }
}

fn cannot_write(folder: &Path, error: &io::Error) -> Problem {
    Problem::because(format!("cannot write to {}: {error}", folder.display()))
        .fix("make room there, or name another folder with --out")
}

fn is_in_actions() -> bool {
    env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true")
}

/// `earlier` holds the cases that nextest's other processes have finished.
pub fn annotations(run: &RunRecord, earlier: Option<&[CaseRecord]>) -> String {
    if is_in_actions() { github::annotations(run, earlier) } else { String::new() }
}

/// With `replace`, takes the place of the summary that an earlier process of the same run wrote.
pub fn write_job_summary(run: &RunRecord, replace: bool) {
    let (true, Some(path)) = (is_in_actions(), env::var_os("GITHUB_STEP_SUMMARY")) else { return };
    let marker = format!("<!-- tripline {} -->\n", run.id);
    let write = || {
        let mut file = File::options().create(true).append(true).open(disk::regular(path.as_ref())?)?;
        if let Some(at) =
            replace.then(|| std::fs::read_to_string(&path)).transpose()?.and_then(|text| text.find(&marker))
        {
            file.set_len(at as u64)?;
        }
        file.write_all(format!("{marker}\n{}\n", github::summary(run)).as_bytes())
    };
    if let Err(error) = write() {
        tell(&format!("warning: the job summary could not be written: {error}"));
    }
}

impl GateArgs {
    pub fn comparison(
        &self,
        earlier: Option<RunRecord>,
        entries: &[Entry],
        output: &Output,
    ) -> Result<Option<Comparison>, Problem> {
        let Some((earlier, path)) = earlier.zip(self.against.as_ref()) else { return Ok(None) };
        let path = output.keep_earlier(path, &earlier)?;
        Ok(Some(Comparison::new(earlier, path, entries)))
    }

    pub fn earlier_run(&self) -> Result<Option<RunRecord>, Problem> {
        self.against.as_deref().map(RunRecord::read).transpose().map_err(|problem| problem.at("--against"))
    }
}
