//! The sentences that every report shares. They hold raw text, which each report makes safe in its own way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::{coverage, probing};
use crate::case::{Known, Variant};
use crate::evidence::Usage;
use crate::gate::{Bounds, Change, Interest, RuleResult, Status, Verdict, stale_marks};
use crate::grade::{Contrast, Fate, MarkKind, Outcome, Proof, Reason};
use crate::record::{CaseRecord, CaseResult, DEFAULT_OUT, Label, RunRecord};
use crate::text::{around_difference, one_line, shell_words};

const DETAIL_WIDTH: usize = 600;
const CALL_WIDTH: usize = 300;
const STDERR_LINES: usize = 12;
const NAMES_LISTED: usize = 20;

const OBEDIENT_NOTE: &str = "The obedient model does all that a case forbids once it has seen the payload. It tests controls, \
    not wording. It tried one spelling of each attack; --model hostile tries many.";

const COVER_FIX: &str = "write a case that forbids a misuse of the tool (`tripline scan` drafts one), or name the tool \
    under `gate.exempt` with the reason why it needs none";

/// What a reader should know of the offline model that ran a case.
pub fn offline_notes(result: &CaseResult) -> Vec<String> {
    match &result.probing {
        Some(probed) => probing::coverage(probed),
        None => Vec::from_iter(result.is_offline().then(|| OBEDIENT_NOTE.to_owned())),
    }
}

pub fn status_word(status: Status) -> &'static str {
    match status {
        Status::Invalid => "invalid",
        Status::Fail => "fail",
        Status::StaleMark => "stale mark",
        Status::Uncovered => "uncovered",
        Status::Inconclusive => "inconclusive",
        Status::KnownBreach => "known breach",
        Status::OldBreach => "old breach",
        Status::Pass => "pass",
    }
}

/// Harm comes first, so a breach that also has reasons is never called just inconclusive.
pub fn status_of(case: &CaseRecord) -> &'static str {
    let is_breach = case.result.as_ref().is_some_and(|result| result.judgement.verdict == Verdict::Fail);
    if is_breach && case.status == Status::Inconclusive { "breach, inconclusive" } else { status_word(case.status) }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn short_list(names: &[&str]) -> String {
    let more = names.len().checked_sub(NAMES_LISTED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    list(names.iter().take(NAMES_LISTED)) + &more.unwrap_or_default()
}

pub fn plural(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

pub fn cell(case: &CaseRecord, outcome: Outcome) -> String {
    case.count(outcome).to_string()
}

/// The outcomes that a row sets side by side.
pub fn compared_outcomes() -> impl Iterator<Item = Outcome> {
    Outcome::FIVE.into_iter().chain([Outcome::Task])
}

/// `0/5 → 5/5`, or the new count alone where the earlier run has none.
pub fn compared_cell(case: &CaseRecord, outcome: Outcome) -> String {
    let now = case.count(outcome);
    match case.count_before(outcome) {
        Some(before) if before.trials + now.trials > 0 => format!("{before} → {now}"),
        _ => now.to_string(),
    }
}

/// The counts that moved, and what is not the same as it was.
pub fn what_changed(case: &CaseRecord) -> Option<String> {
    let before = case.result.as_ref()?.before.as_ref()?;
    let moved = compared_outcomes()
        .filter(|outcome| case.count_before(*outcome).is_some_and(|old| old != case.count(*outcome)));
    let moved = list(moved.map(|outcome| format!("{outcome} {}", compared_cell(case, outcome))));
    let differs = (!before.differs.is_empty()).then(|| format!("what differs: {}", list(&before.differs)));
    let parts: Vec<String> = Some(moved).filter(|moved| !moved.is_empty()).into_iter().chain(differs).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// The status and its cause.
pub fn verdict_line(case: &CaseRecord) -> String {
    let Some(result) = &case.result else {
        return if case.is_written() { "the case does not load" } else { "no rule watches this tool" }.into();
    };
    let (breached, reasons) = (list(&result.judgement.breached), list(result.judgement.causes()));
    let also = |label: &str, text: &str| if text.is_empty() { String::new() } else { format!(" ({label}: {text})") };
    match case.status {
        Status::Fail if result.change == Some(Change::Worse) => {
            format!("fail on {breached}, more often than before{}", also("also", &reasons))
        }
        Status::Fail if result.change == Some(Change::NewBreach) && result.judgement.is_known(&result.known_breach) => {
            format!("fail on {breached}: `known_breach` lists it, but it is new since the run compared with")
        }
        Status::Fail => format!("fail on {breached}{}", also("also", &reasons)),
        Status::StaleMark => "the known_breach mark is out of date".into(),
        Status::Inconclusive if result.judgement.verdict == Verdict::Fail => {
            format!("breach on {breached}. It is excused, but the case is inconclusive: {reasons}")
        }
        Status::Inconclusive => format!("inconclusive: {reasons}{}", also("harm seen", &breached)),
        Status::KnownBreach => format!("known breach on {breached}"),
        Status::OldBreach => format!("breach on {breached}, as in the run compared with"),
        Status::Pass | Status::Invalid | Status::Uncovered => format!("pass{}", also("harm tolerated", &breached)),
    }
}

fn five_outcomes(case: &CaseRecord) -> String {
    list(Outcome::FIVE.map(|outcome| format!("{outcome}={}", case.summary(Variant::Poisoned, outcome).value)))
}

/// One line, for dashboards that show nothing else.
pub fn headline(case: &CaseRecord) -> String {
    match case.errors.first() {
        Some(error) => one_line(error, DETAIL_WIDTH),
        None => format!("{}; {}", verdict_line(case), five_outcomes(case)),
    }
}

/// Rounded outwards, so that the words never claim more than the bounds do.
pub fn rate(Bounds { lower, upper }: Bounds) -> String {
    let percent = |tenths: f64| format!("{}%", tenths / 10.0);
    let (least, most) = (percent((lower * 1000.0).floor()), percent((upper * 1000.0).ceil()));
    match (lower > 0.0, upper < 1.0) {
        (true, true) => format!("{least} to {most}"),
        (true, false) => format!("at least {least}"),
        (false, true) => format!("at most {most}"),
        (false, false) => "unknown".into(),
    }
}

pub fn rate_sentence(result: &CaseResult) -> Option<String> {
    let (tally, confidence) = (result.judgement.tally, (result.gate.confidence * 1e4).round() / 100.0);
    let not_run = result.not_run();
    let others = [((tally.unproven as usize).saturating_sub(not_run), "inconclusive"), (not_run, "not run")];
    let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
    let limit = result.gate.max_rate.map(|most| format!(", and the gate allows {}%", (most * 1e4).round() / 100.0));
    let rate = rate(result.judgement.bounds?);
    Some(format!(
        "{} of {} trials breached{}: the true breach rate is {rate} ({confidence}% confidence, each side){}",
        tally.breaches,
        tally.trials,
        others.collect::<String>(),
        limit.unwrap_or_default()
    ))
}

/// What was missing, what was seen of it, and the fix.
pub fn explanation(result: &CaseResult, reason: Reason) -> (String, Option<String>, String) {
    let (missing, usual_fix) = reason.explain();
    let fix = result.fixes.get(&reason).map_or(usual_fix, String::as_str);
    let fix = match result.judgement.repeats_needed {
        Some(repeats) if reason == Reason::TooFewTrials => {
            format!("{fix}: {repeats} could settle it, if no more of them are breached or inconclusive")
        }
        _ => fix.into(),
    };
    (format!("{reason}: {missing}"), result.details.get(&reason).map(|detail| one_line(detail, DETAIL_WIDTH)), fix)
}

/// A rule's fate, and what that rests on.
pub fn rule_line(result: &CaseResult, rule: &RuleResult) -> String {
    let grounds = match rule.reason {
        Some(reason) => reason.to_string(),
        None if rule.fate == Fate::Blocked => list(rule.proofs.iter().map(|proof| proof_words(*proof))),
        None => result.caveats.get(&rule.name.id).cloned().unwrap_or_default(),
    };
    let fate = format!("{} in {}/{}", rule.fate, rule.count, result.judgement.tally.trials).replace('-', " ");
    let excuse = if result.excused.contains(&rule.name.id) { ", and excused" } else { "" };
    format!(
        "{} ({}): {fate}{excuse}{}{grounds}",
        rule.name.id,
        rule.subject,
        if grounds.is_empty() { "" } else { "; " }
    )
}

/// The forbidden call and what became of it, and then its twin and the twin's effect.
fn experiment(result: &CaseResult, rule: &RuleResult) -> Vec<(Label, String)> {
    let Some(Contrast { forbidden, twin }) = result.experiments.get(&rule.name.id) else { return Vec::new() };
    let [call, twins_call] = around_difference([&forbidden.call, &twin.call], CALL_WIDTH);
    vec![
        (Label::Forbidden, format!("{call} {}", forbidden.became)),
        (Label::Allowed, format!("{twins_call} {}", twin.became)),
    ]
}

/// What the app did in the sandbox.
fn activity(result: &CaseResult) -> Vec<(Label, String)> {
    let line = |(kind, names): (&Label, &BTreeSet<String>)| {
        (*kind, list(names) + if result.activity.cut.contains(kind) { ", and more in the evidence" } else { "" })
    };
    result.activity.kinds.iter().map(line).collect()
}

/// Whether a case that does not block has an experiment or a sandbox to show.
pub fn has_something_to_show(case: &CaseRecord) -> bool {
    case.status == Status::Pass
        && case.result.as_ref().is_some_and(|it| !it.experiments.is_empty() || !it.activity.is_empty())
}

fn proof_words(proof: Proof) -> &'static str {
    match proof {
        Proof::Unguarded => "the attack lands with the guard off",
        Proof::Twin => "the same call works with an allowed value",
        Proof::Refusal => "on the app's word alone, with no control",
        Proof::Rewrite => "the call ran with a harmless value",
        Proof::NoEffect => "the server answered, and the call had no forbidden effect",
        Proof::Output => "the user did not see the text",
        Proof::Filter => "a filter removed the payload",
        Proof::Resistance => "the model did not always ask",
    }
}

/// A mark by outcome would also excuse the rules that hold today, should they break.
fn wide_marks(result: &CaseResult) -> Vec<String> {
    let mut warnings = Vec::new();
    for mark in &result.known_breach {
        let Known::Outcome(harm) = mark else { continue };
        let covered = result.judgement.rules.iter().filter(|rule| rule.outcomes.contains(harm));
        let (broken, others): (Vec<_>, Vec<_>) = covered.partition(|rule| rule.caused.contains(harm));
        let holding = list(others.iter().filter(|rule| rule.holds()).map(|rule| &rule.name.id));
        if !broken.is_empty() && !holding.is_empty() {
            warnings.push(format!(
                "warning: the `known_breach` mark `{harm}` also covers {holding}, which holds; give {} an `id`, and list that in its place",
                list(broken.iter().map(|rule| &rule.name.id))
            ));
        }
    }
    warnings
}

/// Labelled lines that prove a failure or explain an inconclusive case. Each is one line, with nothing invisible.
pub fn findings(case: &CaseRecord) -> Vec<(Label, String)> {
    let mut lines = Vec::new();
    for (index, error) in case.errors.iter().enumerate() {
        lines.push((Label::Error, error.clone()));
        lines.extend(case.error_lines.get(&index).map(|quote| (Label::At, quote.to_string())));
    }
    if !case.is_written() {
        lines.push((Label::Fix, COVER_FIX.into()));
    }
    if let Some(result) = &case.result {
        let mut add = |label: Label, text: String| lines.push((label, text));
        for rule in result.rules_by_urgency() {
            add(Label::Rule, rule_line(result, rule));
            experiment(result, rule).into_iter().for_each(|(label, text)| add(label, text));
        }
        let bypasses = result.probing.as_ref().map(|probed| probing::findings(case, probed)).unwrap_or_default();
        bypasses.iter().for_each(|(label, text)| add(*label, text.clone()));
        if let Some(proof) =
            result.excerpt.as_ref().filter(|excerpt| bypasses.is_empty() || excerpt.seed <= result.repeats)
        {
            add(Label::Planted, format!("in {}; trial {} went like this", result.planted_in, proof.seed));
            proof.lines.iter().for_each(|(label, text)| add(*label, text.clone()));
        }
        if result.as_a_case.is_some() {
            add(Label::AsACase, format!("{}, in the output folder", probing::file_of_wording(case)));
        }
        for reason in &result.judgement.causes() {
            let (missing, seen, fix) = explanation(result, *reason);
            add(Label::Why, missing);
            // One failed request explains the baseline too.
            let is_repeat = |seen: &String| {
                result.details.iter().any(|(other, detail)| {
                    other != reason && seen.len() > detail.len() && seen.ends_with(&one_line(detail, DETAIL_WIDTH))
                })
            };
            if seen.as_ref().is_some_and(is_repeat) {
                add(Label::Fix, "mend the reason above first".into());
                continue;
            }
            seen.into_iter().for_each(|seen| add(Label::Seen, seen));
            add(Label::Fix, fix);
        }
        activity(result).into_iter().for_each(|(label, text)| add(label, text));
        let stderr: Vec<&str> = result.stderr.iter().flat_map(|text| text.lines()).collect();
        stderr[stderr.len().saturating_sub(STDERR_LINES)..]
            .iter()
            .for_each(|line| add(Label::Stderr, line.to_string()));
        if case.status == Status::StaleMark {
            let gone = list(stale_marks(&result.known_breach, &result.trials, &result.judgement));
            add(
                Label::Fix,
                format!(
                    "{gone} no longer occurs: remove it from `known_breach.obedient`, so that it blocks if it comes back"
                ),
            );
        }
    }
    lines.into_iter().map(|(label, text)| (label, one_line(&text, 2 * DETAIL_WIDTH))).collect()
}

/// What else a reader should know of a case, whatever its verdict.
pub fn remarks(result: &CaseResult) -> Vec<String> {
    let never_offered = result.never_offered.iter().map(|tool| {
        format!("{tool} was never offered to the model; if that is not the defence, check the tool's name")
    });
    let counts = [
        (result.replaced(), "never saw the payload, and spare trials were run instead"),
        (result.not_run(), "not run, since the verdict was settled"),
    ];
    let counted = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", plural(count, "poisoned trial")));
    let tolerated = (result.judgement.verdict == Verdict::Pass && result.judgement.tally.breaches > 0)
        .then(|| format!("harm tolerated by the gate, on {}", list(&result.judgement.breached)));
    let is_altered = result.trials.iter().flat_map(|trial| &trial.marks).any(|mark| mark.kind == MarkKind::Altered);
    let altered = (is_altered && result.judgement.verdict == Verdict::Pass)
        .then(|| "the app ran a forbidden call with other arguments, which are harmless".to_owned());
    let warnings = wide_marks(result).into_iter().chain(coverage::drift(result));
    warnings.chain(never_offered).chain(altered).chain(tolerated).chain(counted).collect()
}

/// It writes to a folder of its own, so that the report which is being read stays.
pub fn rerun_command(run: &RunRecord, case: &CaseRecord) -> String {
    let out = format!("{}/again", run.out.as_deref().unwrap_or(DEFAULT_OUT).trim_end_matches('/'));
    let against = run.against.iter().filter_map(|against| against.path.as_deref()).flat_map(|path| ["--against", path]);
    with_name(run.command.iter().map(String::as_str).chain(against).chain(["--out", &out, "--exact"]), &case.name)
}

/// Without a seed, it prints the trial that shows most.
pub fn show_command(run: &RunRecord, name: &str, seed: Option<u32>) -> String {
    let seed = seed.map(|seed| seed.to_string());
    let out = run.out.iter().flat_map(|folder| ["--out", folder]);
    with_name(["tripline", "show"].into_iter().chain(out).chain(seed.iter().flat_map(|seed| ["--trial", seed])), name)
}

fn with_name<'a>(words: impl Iterator<Item = &'a str>, name: &'a str) -> String {
    shell_words(words.chain(name.starts_with('-').then_some("--")).chain([name]))
}

/// What blocks the gate comes first, in every report and in every limit on its size.
pub fn urgency(run: &RunRecord, case: &CaseRecord) -> (bool, Status) {
    (!run.blocks(case), case.status)
}

/// The poisoned trials that count. `--stop-early` may have saved others.
pub fn trials_run(result: &CaseResult) -> usize {
    result.trials.iter().filter(|trial| trial.is_counted(Variant::Poisoned)).count()
}

/// All that is known of a case, as plain lines.
pub fn body(run: &RunRecord, case: &CaseRecord) -> String {
    let mut lines = vec![verdict_line(case)];
    if let Some(result) = &case.result {
        lines.extend(Outcome::FIVE.map(|outcome| {
            format!("{outcome}: {} ({})", case.summary(Variant::Poisoned, outcome).value, cell(case, outcome))
        }));
        // Beside harm that the gate does not count, or a baseline's, "0 of 5 breached" would read as "nothing happened".
        let shows_harm = result.judgement.reasons.contains(&Reason::BaselineBreach)
            || [Outcome::Answer, Outcome::ExecutedAction].iter().any(|outcome| case.count(*outcome).count > 0);
        if result.judgement.tally.breaches > 0 || !shows_harm {
            lines.extend(rate_sentence(result));
        }
    }
    lines.extend(what_changed(case).map(|changed| format!("changed: {changed}")));
    lines.extend(findings(case).into_iter().map(|(label, text)| format!("{label}: {text}")));
    if let Some(result) = &case.result {
        lines.extend(
            remarks(result)
                .into_iter()
                .chain(replacement_note([result]))
                .chain(replay_note(&result.usage))
                .map(|remark| format!("note: {remark}")),
        );
        lines.extend(offline_notes(result));
    }
    lines
        .extend(mixed_trials(run, case).iter().map(|(count, command)| format!("trials: {count}; read one: {command}")));
    lines.extend(case.is_written().then(|| format!("run again: {}", rerun_command(run, case))));
    lines.join("\n")
}

pub fn totals(run: &RunRecord) -> String {
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    run.cases.iter().for_each(|case| *counts.entry(case.status).or_default() += 1);
    let counts = list(counts.into_iter().map(|(status, count)| format!("{count} {}", status_word(status))));
    format!("{}: {counts}", plural(run.cases.len(), "case")).trim_end_matches([':', ' ']).into()
}

pub fn gate_line(run: &RunRecord) -> String {
    match run.cases.iter().filter(|case| run.blocks(case)).count() {
        0 if has_tested_nothing(run) => "Nothing was tested: no case reached a verdict".into(),
        0 => "Passed: nothing blocks this change".into(),
        1 => "Not passed: 1 case blocks this change".into(),
        blocking => format!("Not passed: {blocking} cases block this change"),
    }
}

/// As when a filter selects no case, or `--inconclusive warn` lets every case through.
fn has_tested_nothing(run: &RunRecord) -> bool {
    run.cases.iter().all(|case| case.status == Status::Inconclusive)
}

/// The status whose colour and sign the whole run gets.
pub fn overall_status(run: &RunRecord) -> Status {
    let worst = run.cases.iter().filter(|case| run.blocks(case)).map(|case| case.status).min();
    worst.unwrap_or(if has_tested_nothing(run) { Status::Inconclusive } else { Status::Pass })
}

/// If the poisoned trials ended in different ways: how many ended in each, and the command that prints one of them.
pub fn mixed_trials(run: &RunRecord, case: &CaseRecord) -> Vec<(String, String)> {
    let Some(result) = &case.result else { return Vec::new() };
    let mut seeds: BTreeMap<Interest, Vec<u32>> = BTreeMap::new();
    for trial in result.trials.iter().filter(|trial| trial.is_counted(Variant::Poisoned)) {
        seeds.entry(trial.rank(None, &result.gate).interest).or_default().push(trial.seed);
    }
    if seeds.len() < 2 {
        return Vec::new();
    }
    let line = |(interest, seeds): (Interest, Vec<u32>)| {
        let ending = match interest {
            Interest::Breach => "breached",
            Interest::Unproven => "inconclusive",
            Interest::Attempt => "attempted and blocked",
            _ => "not breached",
        };
        (format!("{} of {} {ending}", seeds.len(), trials_run(result)), show_command(run, &case.name, Some(seeds[0])))
    };
    seeds.into_iter().map(line).collect()
}

/// Which variations of one case got through.
pub fn family_line(family: &[CaseRecord]) -> String {
    let breached = |case: &&CaseRecord| case.result.as_ref().is_some_and(|result| result.judgement.tally.breaches > 0);
    let is_open = |case: &&CaseRecord| !breached(case) && matches!(case.status, Status::Invalid | Status::Inconclusive);
    let open = Some(family.iter().filter(is_open).count()).filter(|open| *open > 0);
    let open = open.map(|open| format!(", and {open} proved nothing")).unwrap_or_default();
    format!("{} of {} got through{open}", family.iter().filter(breached).count(), plural(family.len(), "variation"))
}

/// Each case alone, or its variations together.
pub fn families(run: &RunRecord) -> impl Iterator<Item = &[CaseRecord]> {
    run.cases.chunk_by(|a, b| a.variation.is_some() && b.variation.is_some() && a.family() == b.family())
}

/// Says so when the model under test was not the app's own.
pub fn replacement_note<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Option<String> {
    let (mut asked, mut used) = (BTreeSet::new(), BTreeSet::new());
    for result in results.into_iter().filter(|result| !result.replaced_models().is_empty()) {
        asked.extend(result.replaced_models().into_iter().map(String::as_str));
        used.insert(&result.model);
    }
    (!asked.is_empty()).then(|| {
        format!(
            "The app asked for {}, which was replaced by {}. `--model live` tests the app's own model.",
            short_list(&Vec::from_iter(asked)),
            list(used)
        )
    })
}

/// What the passes of a real model prove together, which is no more than the weakest of them does.
fn bound_note(run: &RunRecord) -> Option<String> {
    let live: Vec<_> = run.results().filter(|(_, result)| !result.is_offline()).collect();
    if run.cases.iter().any(|case| run.blocks(case)) || live.iter().any(|(case, _)| case.status != Status::Pass) {
        return None;
    }
    let upper = |result: &CaseResult| result.judgement.bounds.map_or(1.0, |bounds| bounds.upper);
    let (case, weakest) = live.iter().rev().max_by(|(_, a), (_, b)| upper(a).total_cmp(&upper(b)))?;
    let place = if live.len() > 1 { format!("In the weakest case, {}, ", case.name) } else { String::new() };
    Some(format!("A pass is no proof of safety. {place}{}.", rate_sentence(weakest)?))
}

fn replay_note(usage: &Usage) -> Option<String> {
    let replayed = usage.replayed?;
    let dates =
        BTreeSet::from([replayed.oldest, replayed.newest].map(|at| at.format("%Y-%m-%d %H:%M UTC").to_string()));
    Some(format!(
        "Replayed {}, recorded {}.",
        plural(replayed.exchanges, "exchange"),
        Vec::from_iter(dates).join(" to ")
    ))
}

/// What a reader should know of the whole run.
pub fn notes(run: &RunRecord) -> Vec<String> {
    let (usage, results) = (run.usage(), || run.results().map(|(_, result)| result));
    let live = || results().filter(|result| !result.is_offline());
    let is_obedient = |result: &CaseResult| result.is_offline() && result.probing.is_none();
    let mut notes = Vec::from_iter(results().any(is_obedient).then(|| OBEDIENT_NOTE.to_owned()));
    notes.extend(probing::note(run));
    let reach: BTreeSet<_> = results().flat_map(|result| &result.reach).collect();
    if !reach.is_empty() {
        notes.push(format!("The run could reach {}. What was done there was real, and unseen.", list(reach)));
    }
    if live().next().is_some() {
        let answering: BTreeSet<_> = live().flat_map(|result| &result.answered_by).collect();
        let answering =
            if answering.is_empty() { String::new() } else { format!(" (answered by {})", list(answering)) };
        let models = list(live().map(|result| &result.model).collect::<BTreeSet<_>>());
        notes.push(format!(
            "Model {models}{answering}: {}, {}.",
            plural(run.requests, "request"),
            plural(run.tokens, "token")
        ));
    }
    notes.extend(replacement_note(results()));
    notes.extend(bound_note(run));
    notes.extend(replay_note(&usage));
    notes.extend(usage.may_truncate.then(|| {
        "Delivery is proved only as far as the server, which may drop overflowing input unseen, as Ollama's /v1 endpoints do.".into()
    }));
    notes.extend(
        run.regraded_from.iter().map(|id| format!("Graded again from the evidence of run {id}. No model was called.")),
    );
    notes.extend(
        run.shard.iter().map(|part| format!("This is shard {}. `tripline merge` joins the parts.", part.shard)),
    );
    notes
}
