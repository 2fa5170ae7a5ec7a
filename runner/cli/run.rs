//! `tripline run` and `cargo test --test injection`: which cases are meant, and where their reports go.

use std::env;
use std::sync::Arc;

use serde_json::json;

use super::args::RunArgs;
use super::caller::Package;
use super::execute::Run;
use super::output::Output;
use super::select::digests;
use super::{EntryPoint, Exit, Outcome, libtest, nextest, tell};
use crate::case::{Entry, Model, for_models};
use crate::disk::digest_json;
use crate::problem::Problem;
use crate::record::{Part, Selection};
use crate::text::suggest;
use crate::trial::{Apps, Functions};

pub fn run(mut args: RunArgs, entry_point: EntryPoint, functions: Functions) -> Outcome {
    let package = if entry_point == EntryPoint::CargoTest { Package::running() } else { None };
    let command = rerun_command(&args, entry_point, package.as_ref());
    if package.is_some_and(|package| package.is_called_from_elsewhere()) {
        args.make_paths_absolute();
    }
    let args = &args;
    let only = if args.libtest.exact { args.libtest.filter.as_deref() } else { None };
    let needs_all = args.gate.against.is_some() || args.shard.is_some();
    let entries = args.cases.discover(if needs_all { None } else { only });
    let entries = entries.map(|entries| for_models(entries, &args.overrides.models()));
    let is_named = |entry: &&Entry| libtest::selects(&args.libtest, entry);
    let in_shard = |entry: &&Entry| args.shard.is_none_or(|shard| shard.holds(&entry.name));
    if args.libtest.list {
        libtest::check_logfile(&args.libtest)?;
        libtest::list(&args.libtest, &args.cases.select(entries?.iter().filter(in_shard))?);
        return Ok(Exit::Pass);
    }
    // cargo hands its filter to every test target, and this one may not be meant.
    if entry_point == EntryPoint::CargoTest
        && entries.as_ref().is_ok_and(|entries| !entries.iter().any(|entry| is_named(&entry)))
    {
        libtest::follow(&args.libtest, Vec::new(), &entries?.iter().collect::<Vec<_>>(), &Arc::default());
        tell("No tripline case matches the filter, so the reports are left as they were.");
        return Ok(Exit::Pass);
    }

    let shared_id = if entry_point == EntryPoint::CargoTest && only.is_some() { nextest::run_id() } else { None };
    let output = Output::open(&args.out, shared_id.as_deref())?.keeping(&args.cases.folder);
    // Read first, since it may be the very report that is about to go.
    let earlier = match shared_id {
        Some(_) => nextest::earlier_run(&output, &args.gate),
        None => args.gate.earlier_run(),
    };
    output.retire_reports()?;
    libtest::check_logfile(&args.libtest)?;
    let entries = entries?;
    let comparison = args.gate.comparison(earlier?, &entries, &output)?;
    let (named, filtered_out): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(is_named);
    let selected = args.cases.select(named)?;
    if selected.is_empty() {
        return Err(nothing_selected(args));
    }

    let mut record = output.new_record(command, args.gate.inconclusive, comparison.as_ref());
    record.whole_suite = only.is_none() && selected.len() == entries.len();
    let mut selection =
        Selection { glob: args.cases.glob.clone(), tag: args.cases.tag.clone(), ..Selection::default() };
    // nextest tells each process of its own test alone.
    if shared_id.is_none() {
        selection.filter.clone_from(&args.libtest.filter);
        selection.skip.clone_from(&args.libtest.skip);
        selection.exact = args.libtest.exact;
    }
    if let Some(shard) = args.shard {
        let cases = digests(&args.cases.as_selected_by(&selection, &entries)?);
        let flags = format!("{:?}", args.overrides.overrides());
        record.shard = Some(Part { shard, suite: digest_json(json!([flags, args.replay.is_some()])), cases });
    }
    record.selection = Some(selection);
    let selected: Vec<&Entry> = selected.into_iter().filter(in_shard).collect();
    let run = Run { args, output: &output, comparison: comparison.as_ref(), is_split: shared_id.is_some() };
    run.start(record, &selected, &filtered_out, Apps::new(functions))
}

fn nothing_selected(args: &RunArgs) -> Problem {
    let entries = || for_models(args.cases.discover(None).unwrap_or_default(), &args.overrides.models());
    let names = || entries().into_iter().map(|entry| entry.name);
    match &args.libtest.filter {
        Some(filter) if args.cases.selects_all() && args.libtest.skip.is_empty() => {
            Problem::because(format!("no case matches `{filter}`")).fix(suggest(filter, names()))
        }
        _ => Problem::because("no case is selected")
            .fix("loosen the filter, --glob or --tag, and see the names with --list"),
    }
}

fn rerun_command(args: &RunArgs, entry_point: EntryPoint, package: Option<&Package>) -> Vec<String> {
    let mut words: Vec<String> = match entry_point {
        EntryPoint::CargoTest => {
            let program = env::current_exe().unwrap_or_default();
            let stem = program.file_stem().unwrap_or_default().to_string_lossy();
            let target = stem.rsplit_once('-').map_or("injection", |(target, _hash)| target);
            let chosen = package.map(Package::cargo_flags).unwrap_or_default();
            [vec!["cargo".into(), "test".into()], chosen, vec!["--test".into(), target.into(), "--".into()]].concat()
        }
        EntryPoint::Binary => vec!["tripline".into(), "run".into()],
    };
    words.extend(args.overrides.models().iter().flat_map(|model| ["--model".into(), model.to_string()]));
    let flags = [
        ("--cases", Some(args.cases.folder.display().to_string()).filter(|folder| folder != "cases")),
        ("--fallback-model", args.overrides.fallback_model.as_ref().map(Model::to_string)),
        ("--repeats", args.overrides.repeats.map(|repeats| repeats.to_string())),
        ("--record", args.record.as_ref().map(|folder| folder.display().to_string())),
        ("--replay", args.replay.as_ref().map(|folder| folder.display().to_string())),
        ("--redact", Some(args.gate.redact.join(",")).filter(|names| !names.is_empty())),
    ];
    words.extend(flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten());
    words
}
