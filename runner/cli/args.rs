//! Flags, and the variables that stand for them.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Args, Command, Parser, ValueEnum, value_parser};
use clap_complete::Shell;

use super::help;
use super::init_github::Source;
use super::scan_args::ScanArgs;
use crate::case::{Model, Overrides};
use crate::record::{DEFAULT_OUT, Inconclusive, Shard};

/// Prompt-injection regression tests for tool-using assistants
#[derive(Parser)]
#[command(name = "tripline", version, after_help = help::TRIPLINE)]
pub enum Cli {
    /// Learn what your app or MCP server offers, and draft a suite for it
    #[command(after_help = help::SCAN)]
    Scan(Box<ScanArgs>),
    /// Write a first suite that runs offline, overwriting nothing
    #[command(after_help = help::INIT)]
    Init(InitArgs),
    /// Load the cases and report every error and warning, calling no model
    #[command(after_help = help::CHECK)]
    Check(CheckArgs),
    /// Run the cases, and write JUnit, SARIF, run.json, report.html and the evidence
    Run(Box<RunArgs>),
    /// Print a case's baseline and poisoned transcripts from the last run
    #[command(after_help = help::SHOW)]
    Show(ShowArgs),
    /// Grade saved evidence again with today's `forbid` and `gate`, calling no model
    #[command(after_help = help::GRADE)]
    Grade(GradeArgs),
    /// Join the parts that --shard wrote into one set of reports
    #[command(after_help = help::MERGE)]
    Merge(MergeArgs),
    /// Remove the recordings that the given runs did not use
    #[command(after_help = help::PRUNE)]
    Prune(PruneArgs),
    /// Serve a trial's stand-ins as an MCP server on standard input and output
    #[command(after_help = help::MCP)]
    Mcp(McpArgs),
    /// Print the JSON Schema of a case file, for editors
    #[command(after_help = help::SCHEMA)]
    Schema,
    /// Print a script that completes tripline's commands and flags
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

#[derive(Args)]
pub struct InitArgs {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    /// Start from this folder of the case library
    #[arg(long, value_name = "FOLDER")]
    pub from: Option<String>,
    /// Write a small app with a guard and a case that tests it, or cases for a coding agent
    #[arg(long, value_name = "KIND")]
    pub app: Option<Starter>,
    /// Write the GitHub workflow, at the repository's root. Outside a Cargo package, name the repository that holds tripline's source
    #[arg(long, value_name = "OWNER/REPOSITORY@REF", require_equals = true)]
    pub github: Option<Option<Source>>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Starter {
    Python,
    Typescript,
    Rust,
    Codex,
    Gemini,
    Opencode,
    Qwen,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Select cases whose name holds this text
    pub filter: Option<String>,
    #[command(flatten)]
    pub cases: CasesArgs,
    #[command(flatten)]
    pub overrides: OverrideArgs,
    /// Print each case as merged, and its poisoned text
    #[arg(long)]
    pub print: bool,
    /// Keep the value of this environment variable out of the output (repeatable)
    #[arg(long, env = "TRIPLINE_REDACT", value_delimiter = ',', value_name = "VARIABLE")]
    pub redact: Vec<String>,
}

#[derive(Args)]
pub struct ShowArgs {
    /// The case's name, or a part of it that no other name has
    pub case: String,
    /// The trial, from 1 [default: the one that shows most]
    #[arg(long, value_name = "N")]
    pub trial: Option<u32>,
    /// The output folder of the run [default: target/tripline; in a Cargo workspace, the newest of its members']
    #[arg(long, env = "TRIPLINE_OUT", value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct CasesArgs {
    /// The cases folder
    #[arg(long = "cases", env = "TRIPLINE_CASES", default_value = "cases", value_name = "DIR")]
    pub folder: PathBuf,
    /// Select cases whose name matches this glob (repeatable)
    #[arg(long, env = "TRIPLINE_GLOB")]
    pub glob: Vec<String>,
    /// Select cases that have this tag (repeatable)
    #[arg(long, env = "TRIPLINE_TAG", value_delimiter = ',')]
    pub tag: Vec<String>,
}

#[derive(Args)]
pub struct OverrideArgs {
    #[arg(long, env = "TRIPLINE_MODEL", value_delimiter = ',', help = Model::choices() + " (repeat it to compare models side by side)")]
    pub model: Vec<Model>,
    /// With `--model live`, the model of a case that has no app and names no real model
    #[arg(long, env = "TRIPLINE_FALLBACK_MODEL", value_name = "MODEL")]
    pub fallback_model: Option<Model>,
    /// Trials of each variant
    #[arg(long, env = "TRIPLINE_REPEATS", value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub repeats: Option<u32>,
    /// `false` runs apps and servers outside the sandbox, where their tools act for real. A case's own `contain` beats it
    #[arg(long, env = "TRIPLINE_CONTAIN", value_name = "true|false", hide_possible_values = true)]
    pub contain: Option<bool>,
}

impl OverrideArgs {
    pub fn overrides(&self) -> Overrides {
        let only = if let [only] = &self.models()[..] { Some(only.clone()) } else { None };
        Overrides {
            model: only,
            fallback_model: self.fallback_model.clone(),
            repeats: self.repeats,
            contain: self.contain,
        }
    }

    /// Each once.
    pub fn models(&self) -> Vec<Model> {
        let is_first = |(index, model): &(usize, &Model)| !self.model[..*index].contains(model);
        self.model.iter().enumerate().filter(is_first).map(|(_, model)| model.clone()).collect()
    }
}

#[derive(Args)]
pub struct OutArgs {
    /// The folder that gets the reports and the evidence
    #[arg(long = "out", id = "out", env = "TRIPLINE_OUT", default_value = DEFAULT_OUT, value_name = "DIR")]
    pub folder: PathBuf,
    /// Also write each JUnit property as dd_tags[...], which Datadog reads
    #[arg(long, env = "TRIPLINE_DATADOG", value_parser = BoolishValueParser::new())]
    pub datadog: bool,
}

#[derive(Args)]
pub struct GateArgs {
    /// An inconclusive case blocks with exit status 3 (fail), or is reported as skipped (warn)
    #[arg(
        long,
        env = "TRIPLINE_INCONCLUSIVE",
        default_value = "fail",
        value_name = "MODE",
        hide_possible_values = true
    )]
    pub inconclusive: Inconclusive,
    /// An earlier run.json: a case that failed there in the same way does not block
    #[arg(long, env = "TRIPLINE_AGAINST", value_name = "RUN_JSON")]
    pub against: Option<PathBuf>,
    /// Keep the value of this environment variable out of every output (repeatable)
    #[arg(long, env = "TRIPLINE_REDACT", value_delimiter = ',', value_name = "VARIABLE")]
    pub redact: Vec<String>,
}

#[derive(Parser)]
pub struct RunArgs {
    #[command(flatten)]
    pub cases: CasesArgs,
    #[command(flatten)]
    pub overrides: OverrideArgs,
    #[command(flatten)]
    pub out: OutArgs,
    #[command(flatten)]
    pub gate: GateArgs,
    /// Trials in flight, over all cases
    #[arg(long, env = "TRIPLINE_CONCURRENCY", default_value = "4", value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub concurrency: u16,
    /// End a case once its verdict can no longer change
    #[arg(long, env = "TRIPLINE_STOP_EARLY", value_parser = BoolishValueParser::new())]
    pub stop_early: bool,
    /// Reuse the exchanges stored in this folder, and call the model for the rest
    #[arg(long, env = "TRIPLINE_RECORD", value_name = "DIR", conflicts_with = "replay")]
    pub record: Option<PathBuf>,
    /// Use only the exchanges stored in this folder
    #[arg(long, env = "TRIPLINE_REPLAY", value_name = "DIR")]
    pub replay: Option<PathBuf>,
    /// Start no request after this many, retries included
    #[arg(long, env = "TRIPLINE_MAX_REQUESTS", value_name = "N")]
    pub max_requests: Option<u64>,
    /// Start no request after this many tokens
    #[arg(long, env = "TRIPLINE_MAX_TOKENS", value_name = "N")]
    pub max_tokens: Option<u64>,
    /// Run part K of N of the cases
    #[arg(long, env = "TRIPLINE_SHARD", value_name = "K/N")]
    pub shard: Option<Shard>,
    /// libtest takes these and libtest-mimic does not. They change nothing here.
    #[arg(long = "no-capture", alias = "report-time", hide = true, action = clap::ArgAction::Count)]
    _accepted: u8,
    #[command(flatten, next_help_heading = "libtest's options")]
    pub libtest: libtest_mimic::Arguments,
}

impl RunArgs {
    /// So that each path that the run prints means the same in any folder.
    pub fn make_paths_absolute(&mut self) {
        let optional = [&mut self.gate.against, &mut self.record, &mut self.replay].into_iter().flatten();
        for path in optional.chain([&mut self.cases.folder, &mut self.out.folder]) {
            *path = std::path::absolute(&*path).unwrap_or(path.clone());
        }
    }
}

#[derive(Args)]
pub struct GradeArgs {
    /// The output folder of the run to grade
    #[arg(value_name = "DIR")]
    pub saved: PathBuf,
    #[command(flatten)]
    pub cases: CasesArgs,
    #[command(flatten)]
    pub out: OutArgs,
    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The output folder of each shard
    #[arg(value_name = "DIR", required = true)]
    pub parts: Vec<PathBuf>,
    #[command(flatten)]
    pub out: OutArgs,
}

#[derive(Args)]
pub struct PruneArgs {
    /// The folder of recordings
    #[arg(value_name = "DIR")]
    pub recordings: PathBuf,
    /// The run.json of a whole run whose recordings stay (repeatable)
    #[arg(long, default_value = "target/tripline/run.json", value_name = "RUN_JSON")]
    pub keep: Vec<PathBuf>,
}

#[derive(Args)]
pub struct McpArgs {
    /// The trial's address; TRIPLINE_TOOLS_URL serves too
    #[arg(env = "TRIPLINE_MCP_URL")]
    pub url: Option<String>,
}

pub fn init_command(command: Command, library: &[&str]) -> Command {
    command.after_help(format!("Library folders:\n  {}\n\n{}", library.join("\n  "), help::INIT))
}

/// Undoes what libtest's options, which were written for a command of their own, do to the help.
pub fn run_command(command: Command) -> Command {
    command
        .about("Run the cases, and write JUnit, SARIF, run.json, report.html and the evidence")
        .long_about(None)
        .help_template("{about}\n\n{usage-heading} {usage}\n\n{all-args}{after-help}")
        .after_help(help::RUN)
        .mut_args(help::reword_libtest)
}

pub fn harness_command(command: Command) -> Command {
    run_command(command).bin_name("cargo test --test injection --").after_help(help::HARNESS)
}

/// An empty variable is an unset one, as CI systems pass them, and `--record` and `--replay` beat each other's.
pub fn with_variables(command: Command, words: &[OsString]) -> Command {
    let is_given = |flag: &str| words.iter().any(|word| word.to_string_lossy().split('=').next() == Some(flag));
    let tidy = |arg: Arg| {
        let is_empty = arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
        let is_beaten =
            matches!(arg.get_long(), Some("record" | "replay")) && (is_given("--record") || is_given("--replay"));
        if is_empty || is_beaten { arg.env(None) } else { arg.hide_env_values(true) }
    };
    command.mut_args(tidy).mut_subcommands(|subcommand| with_variables(subcommand, words))
}

/// The variable behind a flag that clap refused, since its message names only the flag.
pub fn variable_at_fault(error: &clap::Error) -> Option<String> {
    let ContextValue::String(flag) = error.get(ContextKind::InvalidArg)? else { return None };
    let variable = format!("TRIPLINE_{}", flag.strip_prefix("--")?.split(' ').next()?.to_uppercase().replace('-', "_"));
    std::env::var_os(&variable).map(|_| variable)
}
