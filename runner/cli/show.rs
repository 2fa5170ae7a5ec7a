//! `tripline show`: a case's transcripts from the last run.

use std::path::{Path, PathBuf};

use super::args::ShowArgs;
use super::{Exit, Outcome, print, tell};
use crate::evidence::Evidence;
use crate::gate::GradedTrial;
use crate::problem::Problem;
use crate::record::DEFAULT_OUT;
use crate::record::{CaseRecord, RunRecord, folder_of, read_evidence};
use crate::report::{short_list, transcript};
use crate::text::suggest;
use crate::workspace::{absolute, from_here, members};

pub fn show(args: &ShowArgs) -> Outcome {
    let out = args.out.clone().or_else(|| last_run(&args.case)).unwrap_or(DEFAULT_OUT.into());
    if !out.exists() {
        return Err(Problem::because(format!("there is no run in {}", out.display()))
            .fix("start one with `tripline run`, or name its folder with --out"));
    }
    if args.out.is_none() && out != Path::new(DEFAULT_OUT) {
        tell(&format!("From the run in {}.", out.display()));
    }
    let run = RunRecord::read(&out)?;
    let case = find(&run, &args.case)?;
    let Some(result) = &case.result else {
        let errors = transcript::line(&case.errors.join(". "));
        return Err(Problem::because(format!("{} has no transcript: {errors}", case.name)));
    };
    let chosen = transcript::choose(result, args.trial).ok_or_else(|| {
        let last = result.trials.iter().map(|trial| trial.seed).max().unwrap_or(1);
        Problem::because(format!("{} has no trial {}", case.name, args.trial.unwrap_or(1)))
            .fix(format!("use 1 to {last}"))
    })?;
    let with_evidence = |trial| {
        let evidence = evidence_of(&out, &result.evidence, trial);
        evidence.map(|evidence| (trial, evidence)).map_err(|problem| problem.or_fix("run the case again"))
    };
    let trials = chosen.into_iter().map(with_evidence).collect::<Result<Vec<_>, _>>()?;
    print(&transcript::render(&run, case, result, &trials));
    Ok(Exit::Pass)
}

/// cargo starts a test in its package's folder, so each member of a workspace has an output folder of its own. Takes the
/// newest run that has the case.
fn last_run(case: &str) -> Option<PathBuf> {
    let here = absolute(Path::new("."));
    let folders = members(&here).into_iter().chain([here]).map(|folder| from_here(&folder.join(DEFAULT_OUT)));
    let runs = folders.filter_map(|folder| Some((RunRecord::read(&folder).ok()?, folder)));
    let newest = runs.max_by_key(|(run, _)| (run.cases.iter().any(|own| own.name.contains(case)), run.started));
    newest.map(|(_, folder)| folder)
}

/// By its whole name, or by a part that no other name has.
fn find<'a>(run: &'a RunRecord, name: &str) -> Result<&'a CaseRecord, Problem> {
    if let Some(case) = run.cases.iter().find(|case| case.name == name) {
        return Ok(case);
    }
    let holders: Vec<&CaseRecord> = run.cases.iter().filter(|case| case.name.contains(name)).collect();
    match holders[..] {
        [only] => Ok(only),
        [] => Err(Problem::because(format!("the last run has no case `{name}`"))
            .fix(suggest(name, run.cases.iter().map(|case| &case.name)))),
        _ => {
            let names: Vec<&str> = holders.iter().map(|case| case.name.as_str()).collect();
            Err(Problem::because(format!("`{name}` matches {} cases", names.len()))
                .fix(format!("name one of {}", short_list(&names))))
        }
    }
}

fn evidence_of(out: &Path, path: &str, trial: &GradedTrial) -> Result<Evidence, Problem> {
    let is_other = |evidence: &Evidence| (evidence.variant, evidence.seed) != (trial.variant, trial.seed);
    let found = read_evidence(folder_of(out), path)?.find(|read| !read.as_ref().is_ok_and(is_other));
    found.unwrap_or_else(|| Err(Problem::because(format!("the evidence lacks trial {}", trial.seed))))
}
