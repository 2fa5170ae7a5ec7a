//! `tripline grade`.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::args::GradeArgs;
use super::cover::mark_uncovered;
use super::output::Output;
use super::saved::for_each_trial;
use super::select::digests;
use super::{Exit, Outcome, tell};
use crate::case::{Case, Entry, Overrides, for_models};
use crate::evidence::{Event, Gap, Secrets};
use crate::grade::Reason;
use crate::problem::Problem;
use crate::record::{
    CaseRecord, CaseResult, Collector, Comparison, Quote, RunRecord, Selection, fingerprints, folder_of,
};
use crate::trial::Providers;

pub fn grade(args: &GradeArgs) -> Outcome {
    let output = Output::open(&args.out, None)?.keeping(&args.cases.folder);
    let (saved, earlier, folder) = (RunRecord::read(&args.saved), args.gate.earlier_run(), folder_of(&args.saved));
    // The saved run may be in the output folder, and then nothing may go until its successor is sure.
    if !output.is_in(&args.saved) {
        output.retire_reports()?;
    }
    let (saved, entries) = (saved?, args.cases.discover(None)?);
    let models = saved.command.windows(2).filter(|pair| pair[0] == "--model").filter_map(|pair| pair[1].parse().ok());
    let entries = for_models(entries, &models.collect::<Vec<_>>());
    let comparison = args.gate.comparison(earlier?, &entries, &output)?;
    let selection = saved.selection.clone().or(saved.whole_suite.then(Selection::default));
    // What that run would take if it were made today.
    let meant = selection.as_ref().map(|selection| args.cases.as_selected_by(selection, &entries)).transpose()?;
    let graded = pair_up(args, &saved, &entries, meant.as_deref().unwrap_or_default())?;
    let secrets = args
        .gate
        .secrets(&Providers::new(|name| std::env::var(name).ok()), graded.iter().map(|(_, case, ..)| case).collect());
    let regrader = Regrader { folder, output: &output, secrets: &secrets, comparison: comparison.as_ref() };
    let mut cases: Vec<_> = graded
        .iter()
        .map(|(entry, case, result, seconds)| regrader.case(entry, case, result, *seconds))
        .collect::<Result<_, _>>()?;
    mark_uncovered(&mut cases, &args.cases, &secrets)?;
    let command = with_cases_folder(&saved.command, &args.cases.folder);
    let record = output.new_record(command, args.gate.inconclusive, comparison.as_ref());
    let mut record = RunRecord { regraded_from: Some(saved.id.clone()), selection, ..record }.with_cases(cases);
    // Some of a shard's cases must not be merged as if they were all.
    if graded.len() == saved.written_cases().count() {
        (record.whole_suite, record.shard) = (saved.whole_suite, saved.shard.clone());
        if let (Some(part), Some(meant)) = (&mut record.shard, &meant) {
            part.cases = digests(meant);
        }
    } else if let Some(selection) = &mut record.selection {
        (selection.glob, selection.tag) = (args.cases.glob.clone(), args.cases.tag.clone());
    }
    output.retire_reports()?;
    output.publish_and_print(&record)?;
    Ok(Exit::of(&record))
}

/// The saved run's command, for cases that may have moved since.
fn with_cases_folder(command: &[String], folder: &Path) -> Vec<String> {
    let (mut words, folder) = (command.to_vec(), folder.display().to_string());
    match words.iter().position(|word| word == "--cases") {
        Some(flag) if flag + 1 < words.len() => words[flag + 1] = folder,
        _ if folder != "cases" => words.extend(["--cases".into(), folder]),
        _ => {}
    }
    words
}

/// Today's cases with their saved results, or every reason why they do not belong together.
fn pair_up<'a>(
    args: &GradeArgs,
    saved: &'a RunRecord,
    entries: &'a [Entry],
    meant: &[&Entry],
) -> Result<Vec<(&'a Entry, Case, &'a CaseResult, f64)>, Problem> {
    let (mut pairs, mut refusals, mut unsaved) = (Vec::new(), Vec::new(), 0);
    let selected = args.cases.select(entries)?;
    let saved_case = |name: &str| {
        saved.cases.binary_search_by(|case| case.name.as_str().cmp(name)).ok().map(|index| &saved.cases[index])
    };
    let in_shard = |name: &&str| saved.shard.as_ref().is_none_or(|part| part.shard.holds(name));
    let meant: BTreeSet<&str> = meant.iter().map(|entry| entry.name.as_str()).filter(in_shard).collect();
    for entry in selected {
        let Some(record) = saved_case(&entry.name) else {
            if meant.contains(entry.name.as_str()) {
                refusals.push(format!("{}: it was not in that run, so there is no evidence", entry.name));
            } else {
                unsaved += 1;
            }
            continue;
        };
        let Some(result) = &record.result else {
            refusals.push(format!("{}: it did not load in that run, so there is no evidence", entry.name));
            continue;
        };
        // Where no flag set them, the model and the repeats are the case's own, and may have changed.
        let had_flag = |flag: &str| saved.command.iter().any(|word| word == flag);
        let overrides = Overrides {
            model: if had_flag("--model") { result.model.parse().ok() } else { None },
            fallback_model: result.model.parse().ok(),
            repeats: had_flag("--repeats").then_some(result.repeats),
            contain: Some(result.contained),
        };
        match entry.load(&overrides) {
            Err(errors) => {
                let secrets = args.gate.secrets(&Providers::new(|name| std::env::var(name).ok()), Default::default());
                for error in &errors {
                    let quote = Quote::of(error, &secrets).map(|quote| format!("\n    {quote}")).unwrap_or_default();
                    refusals.push(secrets.scrubbed(format!("{error}{quote}")));
                }
            }
            Ok(case) => {
                let changed = changes(&case, result).join(", ");
                if !changed.is_empty() {
                    refusals.push(format!("{}: changed since the evidence was made: {changed}", entry.name));
                }
                pairs.push((entry, case, result, record.seconds));
            }
        }
    }
    let names: BTreeSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let gone = saved.written_cases().filter(|case| args.cases.selects_all() && !names.contains(case.name.as_str()));
    refusals.extend(gone.map(|case| format!("{}: {} no longer has this case", case.name, args.cases.folder.display())));
    if !refusals.is_empty() || pairs.is_empty() {
        let lines: String = refusals.iter().map(|refusal| format!("\n  - {refusal}")).collect();
        return Err(Problem::because("the saved evidence does not fit the selected cases")
            .fix(format!("run them again, or select others with --glob{lines}")));
    }
    if unsaved > 0 {
        tell(&format!("note: {unsaved} of the cases were not selected by the saved run, and are not graded"));
    }
    Ok(pairs)
}

/// The parts of a case that shape its evidence, and are not as they were.
fn changes(case: &Case, saved: &CaseResult) -> Vec<String> {
    let inputs = fingerprints(case).into_iter().filter(|(part, digest)| saved.inputs.get(part) != Some(digest));
    let mut changed: Vec<String> = inputs.map(|(part, _)| part).collect();
    if case.keys.model.to_string() != saved.model {
        changed.push("model".into());
    }
    if saved.probing.is_some() && case.rules.iter().any(|rule| !saved.rules.contains(&rule.name.digest)) {
        changed.push("forbid, from which the probes were made".into());
    }
    if case.keys.repeats() != saved.repeats {
        changed.push("repeats".into());
    }
    changed
}

struct Regrader<'a> {
    folder: &'a Path,
    output: &'a Output,
    secrets: &'a Secrets,
    comparison: Option<&'a Comparison>,
}

impl Regrader<'_> {
    fn case(&self, entry: &Entry, case: &Case, saved: &CaseResult, seconds: f64) -> Result<CaseRecord, Problem> {
        let (store, failed) = (&self.output.store, |error| self.output.cannot_write(error));
        let mut collector = Collector::new(case, self.secrets);
        collector.probing.clone_from(&saved.probing);
        let mut file = store.evidence_file(&case.name).map_err(failed)?;
        for_each_trial(self.folder, &case.name, saved, |mut evidence| {
            let gap = Event::Gap { gap: Gap::Redacted, detail: String::new() };
            if evidence.redacted && !evidence.events.contains(&gap) && evidence.events.last() == Some(&Event::End) {
                evidence.events.insert(evidence.events.len() - 1, gap);
            }
            collector.add(&mut evidence);
            file.append(&evidence).map_err(failed)
        })?;
        file.finish().map_err(failed)?;
        collector.replace(|seed| saved.trials.iter().any(|trial| trial.replaced && trial.seed == seed));
        let mut record = collector.finish(
            entry,
            store.evidence_path(&case.name),
            Duration::try_from_secs_f64(seconds).unwrap_or_default(),
            self.comparison,
        );
        // The record goes on saying which rules the evidence was made under, and that nothing was spent on it now.
        for result in record.result.iter_mut() {
            if !result.rules.is_subset(&saved.rules) && result.judgement.reasons.contains(&Reason::UntriedRule) {
                result
                    .details
                    .insert(Reason::UntriedRule, "`forbid` has a rule that is newer than this evidence".into());
                result.fixes.insert(Reason::UntriedRule, "run the case again".into());
            }
            result.rules.clone_from(&saved.rules);
            result.usage.reused_tokens = result.usage.reused_tokens.saturating_add(result.usage.tokens);
            (result.usage.requests, result.usage.tokens) = (0, 0);
        }
        Ok(record)
    }
}
