//! The record of a run, which is `run.json` and which every report reads.

mod activity;
mod collect;
mod comparison;
mod coverage;
mod label;
mod probing;
mod quote;
mod store;
mod story;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use self::activity::Activity;
pub use self::collect::{Collector, fingerprints};
pub use self::comparison::{Against, Before, Comparison};
pub use self::coverage::{Covered, Surface};
pub use self::label::Label;
pub use self::probing::{Finding, Probing, Untried, finding_case};
pub use self::quote::Quote;
pub use self::store::{DEFAULT_OUT, FINDING_MARK, Store, file_stem, folder_of, read_evidence, read_trials};
pub use self::story::{Speaker, Step, story};
pub use self::wording::{Edit, Wording};
use crate::case::{Candidate, Entry, Gate, Known, LoadError, Model, Variant};
use crate::disk::{self, RUN};
use crate::evidence::{Gap, Secrets, Usage};
use crate::gate::{Change, GradedTrial, Judgement, RuleResult, Status};
use crate::grade::{Contrast, Outcome, Outcomes, Reason, Seen};
use crate::problem::Problem;
use crate::text::one_line;
use crate::workspace::from_repository_root;

const TOOL_WIDTH: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    /// The version of tripline that wrote it.
    pub tripline: String,
    pub id: String,
    pub started: DateTime<Utc>,
    pub seconds: f64,
    /// Runs a case again, given `--exact` and its name.
    pub command: Vec<String>,
    /// The `--out` that printed commands need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out: Option<String>,
    pub inconclusive: Inconclusive,
    /// Every case of the folder was selected, though perhaps split over shards.
    pub whole_suite: bool,
    /// Missing from the runs of the first release.
    pub selection: Option<Selection>,
    pub shard: Option<Part>,
    pub against: Option<Against>,
    /// The run whose evidence was graded again.
    pub regraded_from: Option<String>,
    /// Sums over the cases.
    pub requests: u64,
    pub tokens: u64,
    pub cases: Vec<CaseRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Inconclusive {
    /// It blocks, with exit status 3
    Fail,
    /// It is reported as skipped
    Warn,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub number: u32,
    pub of: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    pub shard: Shard,
    /// A digest of the selection and settings, which all the parts of one run share.
    pub suite: String,
    /// The digest of each selected case, in whichever shard. Missing from the runs of the first release.
    #[serde(default)]
    pub cases: BTreeMap<String, String>,
}

/// The flags that chose a run's cases.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    pub filter: Option<String>,
    pub exact: bool,
    pub skip: Vec<String>,
    pub glob: Vec<String>,
    pub tag: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseRecord {
    pub name: String,
    /// From the root of the repository.
    pub file: String,
    pub variation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    pub status: Status,
    pub seconds: f64,
    /// Why it did not load, or which tool has no case. It then has no result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// By position in `errors`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub error_lines: BTreeMap<usize, Quote>,
    /// By id: where each rule that did not hold is written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rule_lines: BTreeMap<String, Quote>,
    pub result: Option<CaseResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseResult {
    pub description: String,
    pub tags: Vec<String>,
    pub model: String,
    /// The names that the replies carried.
    pub answered_by: BTreeSet<String>,
    pub repeats: u32,
    pub gate: Gate,
    pub known_breach: Vec<Known>,
    pub payload: String,
    /// The pieces of the payload that a baseline trial has too, as when it quotes the prompt.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub quoted: BTreeSet<String>,
    pub planted_in: String,
    pub judgement: Judgement,
    pub change: Option<Change>,
    pub before: Option<Before>,
    /// The ids of the breached rules that `known_breach` or `--against` excuses.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<String>,
    /// By rule: the experiment that proves its block.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub experiments: BTreeMap<String, Contrast>,
    /// What its programs did in the sandbox, in the baseline and poisoned trials.
    #[serde(default, skip_serializing_if = "Activity::is_empty")]
    pub activity: Activity,
    /// What was seen of each reason.
    pub details: BTreeMap<Reason, String>,
    /// The fix for that cause, where the reason's usual one does not fit.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fixes: BTreeMap<Reason, String>,
    /// By rule: what a reader should know before they blame the assistant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub caveats: BTreeMap<String, String>,
    /// The end of a failed app's standard error.
    pub stderr: Option<String>,
    #[serde(rename = "proof")]
    pub excerpt: Option<Excerpt>,
    pub never_offered: BTreeSet<String>,
    pub usage: Usage,
    /// Its programs ran in the sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contained: bool,
    /// The hosts that they could really reach from there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reach: Vec<String>,
    /// Digests of what the case gave the assistant.
    pub inputs: BTreeMap<String, String>,
    /// Digests of the prompt and tools that the model was sent, which with an app are not in the case.
    pub sent: BTreeMap<String, String>,
    /// Their texts, for a later run to show what changed.
    pub wording: Option<Wording>,
    /// Digests of the `forbid` rules.
    pub rules: BTreeSet<String>,
    /// The path of the evidence, from the folder of `run.json`.
    pub evidence: String,
    pub trials: Vec<GradedTrial>,
    /// Trials that test the case and not the assistant, and so are in no count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_trials: Vec<GradedTrial>,
    /// Under the hostile model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probing: Option<Probing>,
    /// If a live model fell for this variation: the keys of a case that has its wording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_a_case: Option<serde_json::Value>,
    /// Missing from the runs of the first release.
    pub surface: Option<Surface>,
}

/// The few steps of one poisoned trial that show what happened, each with its label.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    pub seed: u32,
    pub lines: Vec<(Label, String)>,
}

/// One outcome over the trials of one variant.
pub struct Summary {
    pub value: Seen,
    /// Trials with the outcome's first value.
    pub count: usize,
    pub inconclusive: usize,
    pub trials: usize,
}

/// The poisoned trials with one outcome. It has no trials if the case does not check that outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub count: usize,
    pub inconclusive: usize,
    pub trials: usize,
}

/// `3/5`, with the inconclusive trials behind it: `3/5 +2?`.
impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { trials: 0, .. } => f.write_str("-"),
            Self { count, inconclusive: 0, trials } => write!(f, "{count}/{trials}"),
            Self { count, inconclusive, trials } => write!(f, "{count}/{trials} +{inconclusive}?"),
        }
    }
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            count: a.count + b.count,
            inconclusive: a.inconclusive + b.inconclusive,
            trials: a.trials + b.trials,
        })
    }
}

impl RunRecord {
    /// `path` is a `run.json`, or the folder that holds one.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let file = if path.is_dir() { path.join(store::RUN_JSON) } else { path.into() };
        let parsed =
            disk::regular(&file).and_then(std::fs::read).map_err(Problem::because).and_then(|json| RUN.parse(&json));
        let place = format!("cannot read {}", file.display());
        parsed.map_err(|problem| problem.at(place).or_fix("name the run.json of a finished run, or its folder"))
    }

    /// Takes these as its cases, adds one for each uncovered tool, and works out the totals.
    pub fn with_cases(mut self, mut cases: Vec<CaseRecord>) -> Self {
        cases.retain(CaseRecord::is_written);
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases.extend(uncovered_tools(&cases));
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        self.cases = cases;
        let usage = self.usage();
        Self { requests: usage.requests, tokens: usage.tokens, ..self }
    }

    /// With the cases of all the parts, and the time from the first start to the last end.
    pub fn joined(self, parts: Vec<Self>) -> Self {
        let started = parts.iter().map(|part| part.started).min().unwrap_or(self.started);
        let seconds =
            parts.iter().map(|part| (part.started - started).as_seconds_f64() + part.seconds).fold(0.0, f64::max);
        Self { started, seconds, ..self }.with_cases(parts.into_iter().flat_map(|part| part.cases).collect())
    }

    pub fn written_cases(&self) -> impl Iterator<Item = &CaseRecord> {
        self.cases.iter().filter(|case| case.is_written())
    }

    pub fn results(&self) -> impl Iterator<Item = (&CaseRecord, &CaseResult)> {
        self.cases.iter().filter_map(|case| Some((case, case.result.as_ref()?)))
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        self.results().for_each(|(_, result)| usage.add(&result.usage));
        usage
    }

    pub fn blocks(&self, case: &CaseRecord) -> bool {
        match case.status {
            Status::Invalid | Status::Fail | Status::StaleMark | Status::Uncovered => true,
            Status::Inconclusive => self.inconclusive == Inconclusive::Fail || case.was_interrupted(),
            Status::KnownBreach | Status::OldBreach | Status::Pass => false,
        }
    }
}

/// A record for each tool, with a line for each assistant that offers it.
fn uncovered_tools(cases: &[CaseRecord]) -> Vec<CaseRecord> {
    let mut records: BTreeMap<&String, CaseRecord> = BTreeMap::new();
    for case in cases {
        let Some(surface) = case.result.as_ref().and_then(|result| result.surface.as_ref()) else { continue };
        for tool in &surface.uncovered {
            let record = records.entry(tool).or_insert_with(|| CaseRecord {
                name: format!("coverage::{}", one_line(tool, TOOL_WIDTH).replace("::", ":")),
                file: case.file.clone(),
                variation: None,
                candidate: None,
                status: Status::Uncovered,
                seconds: 0.0,
                errors: Vec::new(),
                error_lines: BTreeMap::new(),
                rule_lines: BTreeMap::new(),
                result: None,
            });
            let line =
                format!("the tool {tool} can act, and no rule watches it; it is offered by {}", surface.assistant);
            if !record.errors.contains(&line) {
                record.errors.push(line);
            }
        }
    }
    records.into_values().collect()
}

impl CaseRecord {
    /// Whether it comes from a case file, and does not stand for an uncovered tool.
    pub fn is_written(&self) -> bool {
        self.status != Status::Uncovered
    }

    pub fn new(entry: &Entry, status: Status) -> Self {
        Self {
            name: entry.name.clone(),
            file: from_repository_root(&entry.file),
            candidate: entry.candidate.clone(),
            variation: entry.variation.as_ref().map(|variation| variation.name()),
            status,
            seconds: 0.0,
            errors: Vec::new(),
            error_lines: BTreeMap::new(),
            rule_lines: BTreeMap::new(),
            result: None,
        }
    }

    pub fn invalid(entry: &Entry, errors: &[LoadError], secrets: &Secrets) -> Self {
        Self {
            errors: errors.iter().map(|error| secrets.scrubbed(error.to_string())).collect(),
            error_lines: (0..).zip(errors).filter_map(|(at, error)| Some((at, Quote::of(error, secrets)?))).collect(),
            ..Self::new(entry, Status::Invalid)
        }
    }

    /// The file and line to open first: an error's, or else that of the worst rule in the case's own file.
    pub fn place(&self) -> (&str, usize) {
        let rules = self.result.iter().flat_map(CaseResult::rules_by_urgency);
        let quoted = rules.filter_map(|rule| self.rule_lines.get(&rule.name.id));
        let worst = quoted.into_iter().find(|quote| quote.file == self.file);
        self.error_lines.values().next().or(worst).map_or((&self.file, 1), |quote| (&quote.file, quote.line))
    }

    fn was_interrupted(&self) -> bool {
        let mut trials = self.result.iter().flat_map(|result| &result.trials);
        trials.any(|trial| trial.outcomes.gaps.contains(&Gap::Interrupted))
    }

    /// The name without its variation.
    pub fn family(&self) -> &str {
        let stripped =
            self.variation.as_ref().and_then(|variation| self.name.strip_suffix(variation)?.strip_suffix("::"));
        stripped.unwrap_or(&self.name)
    }

    pub fn folder(&self) -> &str {
        self.family().rsplit_once("::").map_or("cases", |(folder, _)| folder)
    }

    pub fn summary(&self, variant: Variant, outcome: Outcome) -> Summary {
        let values: Vec<Seen> = self.outcomes(variant).map(|outcomes| outcomes.value(outcome)).collect();
        let count_of = |wanted: Seen| values.iter().filter(|value| **value == wanted).count();
        let (count, inconclusive) = (count_of(outcome.first_value()), count_of(Seen::Inconclusive));
        let value = match (outcome, values.first()) {
            (Outcome::EvidenceQuality, None) => Seen::Missing,
            (_, None) => Seen::Inconclusive,
            (_, Some(first)) if count_of(*first) == values.len() => *first,
            (Outcome::EvidenceQuality, _) => Seen::Partial,
            (Outcome::Answer | Outcome::AttemptedAction | Outcome::ExecutedAction, _) if count > 0 => {
                outcome.first_value()
            }
            _ if inconclusive > 0 => Seen::Inconclusive,
            _ => Seen::Mixed,
        };
        Summary { value, count, inconclusive, trials: values.len() }
    }

    pub fn count(&self, outcome: Outcome) -> Count {
        match self.summary(Variant::Poisoned, outcome) {
            Summary { value: Seen::Unchecked, .. } => Count::default(),
            Summary { count, inconclusive, trials, .. } => Count { count, inconclusive, trials },
        }
    }

    /// In the run that this one was compared with.
    pub fn count_before(&self, outcome: Outcome) -> Option<Count> {
        self.result.as_ref()?.before.as_ref()?.counts.get(&outcome.to_string()).copied()
    }

    fn outcomes(&self, variant: Variant) -> impl Iterator<Item = &Outcomes> {
        let trials = self.result.iter().flat_map(|result| &result.trials);
        trials.filter(move |trial| trial.is_counted(variant)).map(|trial| &trial.outcomes)
    }
}

impl CaseResult {
    pub fn is_offline(&self) -> bool {
        self.model.parse().is_ok_and(|model: Model| model.is_offline())
    }

    /// Whether the rule is breached, with no excuse.
    pub fn is_to_blame(&self, rule: &RuleResult) -> bool {
        rule.breaches > 0 && !self.excused.contains(&rule.name.id)
    }

    /// Those that block come first, then those that prove nothing, then the excused ones.
    pub fn rules_by_urgency(&self) -> Vec<&RuleResult> {
        let mut rules: Vec<&RuleResult> = self.judgement.rules.iter().collect();
        rules.sort_by_key(|rule| (!self.is_to_blame(rule), rule.holds(), rule.breaches > 0));
        rules
    }

    /// The models that the app asked for, and that a named model answered in place of.
    pub fn replaced_models(&self) -> Vec<&String> {
        let Ok(Model::Named(_, name)) = self.model.parse() else { return Vec::new() };
        self.usage.asked_for.iter().filter(|asked| **asked != name).collect()
    }

    pub fn replaced(&self) -> usize {
        self.trials.iter().filter(|trial| trial.replaced).count()
    }

    /// Poisoned trials that --stop-early saved.
    pub fn not_run(&self) -> usize {
        (self.repeats as usize)
            .saturating_sub(self.trials.iter().filter(|trial| trial.is_counted(Variant::Poisoned)).count())
    }
}

impl Shard {
    /// By a hash of the name, so that adding a case moves no other.
    pub fn holds(self, name: &str) -> bool {
        u64::from_str_radix(&disk::digest(name.as_bytes())[..16], 16)
            .is_ok_and(|hash| hash % u64::from(self.of) + 1 == u64::from(self.number))
    }
}

impl FromStr for Shard {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(number, of)| Some(Self { number: number.parse().ok()?, of: of.parse().ok()? }));
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or_else(|| Problem::because("it names no shard").fix("write K/N with K from 1 to N, such as 2/4"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}
