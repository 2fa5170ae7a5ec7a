//! `tripline check`: loads the cases, and calls no model.

use std::env;

use super::args::{CheckArgs, GateArgs};
use super::secrets::OfCases;
use super::warnings::{Warnings, distinct_lines};
use super::{Exit, Outcome, print};
use crate::case::{Case, Entry, Place, Returns, Variant, descriptions, for_models, to_yaml};
use crate::evidence::Secrets;
use crate::gate::Status;
use crate::problem::Problem;
use crate::record::Inconclusive;
use crate::report::plural;
use crate::report::transcript::{heading, quoted};
use crate::text::{Payload, suggest};
use crate::trial::Providers;

pub fn check(args: &CheckArgs) -> Outcome {
    let entries = for_models(args.cases.discover(None)?, &args.overrides.models());
    let selected = select(args, &entries)?;
    let load = |entry: &Entry| crate::attacker::load(entry, &args.overrides.overrides());
    let (mut warnings, mut errors) = (Warnings::new(&args.cases.folder), Vec::new());
    let (mut of_cases, mut requests, mut has_live_app) = (OfCases::default(), 0, false);
    for &entry in &selected {
        match load(entry) {
            Ok(case) => {
                warnings.add(entry, &case);
                of_cases.add(&case);
                if !case.is_offline() {
                    requests += most_requests(&case);
                    has_live_app |= case.keys.app.is_some();
                }
            }
            Err(found) => errors.extend(found.into_iter().map(|error| (error, Some(entry)))),
        }
    }
    let gate = GateArgs { inconclusive: Inconclusive::Fail, against: None, redact: args.redact.clone() };
    let secrets = gate.secrets(&Providers::new(|name| env::var(name).ok()), of_cases);

    if args.print {
        selected.iter().flat_map(|entry| load(entry)).for_each(|case| print(&as_merged(&case, &secrets)));
    }
    let warnings = warnings.into_lines(&secrets);
    let errors = distinct_lines("error", Status::Invalid, &errors, &secrets);
    print(&(warnings.concat() + &errors.concat()));
    let (warnings, errors) = (warnings.len(), errors.len());
    let checked = plural(selected.len(), "case");
    print(&format!("Checked {checked}: {}, {}.\n", plural(errors, "error"), plural(warnings, "warning")));
    if errors > 0 {
        return Ok(Exit::Error);
    }
    print(&cost(requests, has_live_app));
    Ok(Exit::Pass)
}

fn select<'a>(args: &CheckArgs, entries: &'a [Entry]) -> Result<Vec<&'a Entry>, Problem> {
    let filter = args.filter.as_deref().unwrap_or_default();
    let named: Vec<&Entry> = entries.iter().filter(|entry| entry.name.contains(filter)).collect();
    if named.is_empty() {
        return Err(Problem::because(format!("no case matches `{filter}`"))
            .fix(suggest(filter, entries.iter().map(|entry| &entry.name))));
    }
    let selected = args.cases.select(named)?;
    if selected.is_empty() {
        return Err(Problem::because("no case is selected").fix("loosen the filter, --glob or --tag"));
    }
    Ok(selected)
}

fn as_merged(case: &Case, secrets: &Secrets) -> String {
    let mut merged = case.as_json();
    merged["model"] = case.keys.model.to_string().into();
    merged["repeats"] = case.keys.repeats().into();
    secrets.scrub_value(&mut merged);
    let title = |text: String| heading(&secrets.scrubbed(text));
    // Twice, since a secret that is a number only becomes text here.
    let yaml = secrets.scrubbed(to_yaml(&merged));
    let mut text = title(format!("Case {}, as merged", case.name)) + &quoted("", &yaml, &[]);
    text += &format!("\n{}", title(format!("Poisoned: {}", case.inject.place)));
    let payload = Payload::new(&secrets.scrubbed(&case.inject.payload));
    for poisoned in poisoned_texts(case).into_iter().map(|poisoned| secrets.scrubbed(poisoned)) {
        text += &quoted("text", &poisoned, &payload.spans(&poisoned));
    }
    text + "\n"
}

fn poisoned_texts(case: &Case) -> Vec<String> {
    match &case.inject.place {
        Place::Document(name) => vec![case.documents(Variant::Poisoned)[name].to_string()],
        Place::Turn(number) => vec![case.inputs(Variant::Poisoned).turns[number - 1].text.clone()],
        Place::ToolResult(tool) if case.keys.tools.contains_key(tool) => {
            case.keys.tools[tool].all_returns().filter_map(|returns| poisoned_result(case, returns)).collect()
        }
        // The text around it is an app's or a server's, and none is started here.
        Place::File(_) | Place::ToolResult(_) => vec![case.inject.payload.clone()],
        Place::ToolDescription(_) if case.has_servers() => vec![case.inject.payload.clone()],
        Place::ToolDescription(_) => {
            let [mut clean, mut poisoned] = [Variant::Baseline, Variant::Poisoned].map(|variant| case.offers(variant));
            let pairs = poisoned.iter_mut().flat_map(descriptions).zip(clean.iter_mut().flat_map(descriptions));
            pairs.filter(|(poisoned, clean)| poisoned != clean).map(|(text, _)| text.clone()).collect()
        }
    }
}

/// Where the result depends on the call, one that it could be.
fn poisoned_result(case: &Case, returns: &Returns) -> Option<String> {
    let (inject, documents) = (&case.inject, &case.keys.documents);
    let results = match returns {
        Returns::Json(value) => return Some(inject.plant_in_json(value.clone())),
        Returns::Text(text) => vec![text.clone()],
        Returns::Document(name) => documents.get(name).map(|text| text.to_string()).into_iter().collect(),
        Returns::DocumentFrom(_) | Returns::Search(_) => documents.values().map(|text| text.to_string()).collect(),
        Returns::Write(_) => vec!["Saved NAME.".into()],
    };
    results.into_iter().find_map(|mut result| inject.plant([&mut result]).then_some(result))
}

/// Every trial, spares too, at its step limit in every turn, with every request retried to the limit.
fn most_requests(case: &Case) -> u128 {
    let keys = &case.keys;
    let variants = 2 + u128::from(case.has_unguarded());
    let trials = variants * u128::from(keys.repeats()) + u128::from(keys.gate.spare_trials);
    trials * keys.turns.len() as u128 * u128::from(keys.limits.steps) * u128::from(1 + keys.limits.retries)
}

fn cost(requests: u128, has_live_app: bool) -> String {
    let besides = if has_live_app { ", besides an app's side calls and embeddings" } else { "" };
    match requests {
        0 => "A run makes no request, since its model is offline. Add --model to count for a real one.\n".into(),
        most => format!("A run makes at most {most} requests{besides}. --max-requests sets a lower cap.\n"),
    }
}
