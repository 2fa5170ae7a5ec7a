//! `tripline merge`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::args::MergeArgs;
use super::output::Output;
use super::saved::for_each_trial;
use super::{Exit, Outcome};
use crate::problem::Problem;
use crate::record::{Part, RunRecord, folder_of};

pub fn merge(args: &MergeArgs) -> Outcome {
    let output = Output::open(&args.out, None)?;
    let parts = read_parts(args);
    // The folder may be a part's own, and then nothing may go until the merge is sure.
    if !args.parts.iter().any(|part| output.is_in(part)) {
        output.retire_reports()?;
    }
    let mut parts = parts?;
    for (folder, part) in &mut parts {
        for case in &mut part.cases {
            let Some(result) = &mut case.result else { continue };
            let mut file = output.store.evidence_file(&case.name).map_err(|error| output.cannot_write(error))?;
            let copy = |evidence| file.append(&evidence).map_err(|error| output.cannot_write(error));
            for_each_trial(folder, &case.name, result, copy)?;
            file.finish().map_err(|error| output.cannot_write(error))?;
            result.evidence = output.store.evidence_path(&case.name);
        }
    }
    let parts: Vec<RunRecord> = parts.into_iter().map(|(_, part)| part).collect();
    let whole = RunRecord { id: output.store.run_id.clone(), shard: None, out: output.flag(), ..parts[0].clone() }
        .joined(parts);
    output.retire_reports()?;
    output.publish_and_print(&whole)?;
    Ok(Exit::of(&whole))
}

/// Every part of one run, once.
fn read_parts(args: &MergeArgs) -> Result<Vec<(&Path, RunRecord)>, Problem> {
    let mut parts: BTreeMap<u32, (&Path, RunRecord, Part)> = BTreeMap::new();
    for path in &args.parts {
        let (run, name) = (RunRecord::read(path)?, path.display());
        let Some(part) = run.shard.clone() else {
            return Err(
                Problem::because(format!("{name} is no shard")).fix("merge only runs that were made with --shard")
            );
        };
        if let Some((other_path, other_run, other_part)) = parts.values().next()
            && let Some(cause) = difference((other_run, other_part), (&run, &part))
        {
            return Err(Problem::because(format!(
                "{} and {name} are not parts of one run: {cause}",
                other_path.display()
            ))
            .fix("run every shard with the same cases, model, flags and N"));
        }
        let ran: BTreeSet<&String> = run.cases.iter().map(|case| &case.name).collect();
        if let Some(case) = part.cases.keys().find(|case| part.shard.holds(case) && !ran.contains(case)) {
            return Err(Problem::because(format!("{name} has no result for the case {case}"))
                .fix(format!("run shard {} again", part.shard)));
        }
        let shard = part.shard;
        if let Some((other, ..)) = parts.insert(shard.number, (path, run, part)) {
            return Err(Problem::because(format!("{} and {name} are both shard {shard}", other.display()))
                .fix("give each part once"));
        }
    }
    let of = parts.values().next().map_or(0, |(.., part)| part.shard.of);
    match (1..=of).find(|number| !parts.contains_key(number)) {
        Some(missing) => Err(Problem::because(format!("shard {missing}/{of} is missing"))
            .fix(format!("give the folders of all {of} parts"))),
        None => Ok(parts.into_values().map(|(path, run, _)| (folder_of(path), run)).collect()),
    }
}

/// Why two parts do not belong together.
fn difference((run, part): (&RunRecord, &Part), (other_run, other): (&RunRecord, &Part)) -> Option<String> {
    let against = |run: &RunRecord| run.against.as_ref().map(|against| against.id.clone());
    let settings = [
        ("N", part.shard.of != other.shard.of),
        ("the version of tripline", run.tripline != other_run.tripline),
        ("--inconclusive", run.inconclusive != other_run.inconclusive),
        ("--against", against(run) != against(other_run)),
        ("a flag such as --model, --repeats or --replay", part.suite != other.suite),
    ];
    if let Some((setting, _)) = settings.iter().find(|(_, differs)| *differs) {
        return Some(format!("{setting} is not the same"));
    }
    let mut names = part.cases.keys().chain(other.cases.keys());
    let name = names.find(|name| part.cases.get(*name) != other.cases.get(*name))?;
    if part.cases.contains_key(name) && other.cases.contains_key(name) {
        Some(format!("the case {name} changed between them"))
    } else {
        Some(format!("only one of them selected the case {name}"))
    }
}
