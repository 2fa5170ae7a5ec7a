//! The two entry points, `cargo test` and the binary, and the one place where errors become text and a status.

mod args;
mod caller;
mod check;
mod cost;
mod cover;
mod execute;
mod grade;
mod handles;
mod help;
mod init;
mod init_agents;
mod init_cargo;
mod init_github;
mod libtest;
mod merge;
mod nextest;
mod output;
mod prune;
#[cfg(test)]
mod reference;
mod run;
mod saved;
mod scan;
mod scan_args;
mod scan_questions;
mod secrets;
mod select;
mod show;
mod warnings;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;

use self::args::{Cli, McpArgs, OutArgs, RunArgs};
use self::scan_args::ScanArgs;
use crate::gate::Status;
use crate::problem::Problem;
use crate::record::RunRecord;
use crate::text::inert;
use crate::trial::{Functions, bridge};

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Pass = 0,
    Fail = 1,
    /// Bad usage, an invalid case, or output that could not be written.
    Error = 2,
    Inconclusive = 3,
}

type Outcome = Result<Exit, Problem>;

impl Exit {
    fn of(run: &RunRecord) -> Self {
        match run.cases.iter().filter(|case| run.blocks(case)).map(|case| case.status).min() {
            Some(Status::Invalid) => Self::Error,
            Some(Status::Inconclusive) => Self::Inconclusive,
            Some(_) => Self::Fail,
            None => Self::Pass,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum EntryPoint {
    CargoTest,
    Binary,
}

pub fn cargo_test(functions: Functions) -> ExitCode {
    // A flag and not a word, since `cargo test scan` hands its filter to this target too.
    if std::env::args_os().nth(1).is_some_and(|word| word == "--scan") {
        let flag = Arg::new("scan").long("scan").action(ArgAction::SetTrue).help("Scan the app, and draft a suite");
        let command = ScanArgs::command().bin_name("cargo test --test injection --").arg(flag);
        return finish(parse(command).map_or_else(Ok, |args| scan::scan(&args, EntryPoint::CargoTest, functions)));
    }
    let command = args::harness_command(RunArgs::command());
    finish(parse(command).map_or_else(Ok, |args| run::run(args, EntryPoint::CargoTest, functions)))
}

pub fn binary() -> ExitCode {
    finish(parse(binary_command()).map_or_else(Ok, |cli| match cli {
        Cli::Init(args) => init::init(&args),
        Cli::Scan(args) => scan::scan(&args, EntryPoint::Binary, Functions::new()),
        Cli::Check(args) => check::check(&args),
        Cli::Run(args) => run::run(*args, EntryPoint::Binary, Functions::new()),
        Cli::Show(args) => show::show(&args),
        Cli::Grade(args) => grade::grade(&args),
        Cli::Merge(args) => merge::merge(&args),
        Cli::Prune(args) => prune::prune(&args),
        Cli::Mcp(args) => mcp(args),
        Cli::Schema => schema(),
        Cli::Completions { shell } => completions(shell),
    }))
}

fn binary_command() -> Command {
    Cli::command().mut_subcommands(|command| match command.get_name() {
        "init" => args::init_command(command, &init::library_folders()),
        "run" => args::run_command(command),
        _ => command,
    })
}

fn parse<T: FromArgMatches>(command: Command) -> Result<T, Exit> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let command = args::with_variables(command, &words);
    command.clone().try_get_matches_from(&words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let _ = error.print();
        if !error.use_stderr() {
            return Exit::Pass;
        }
        args::variable_at_fault(&error)
            .inspect(|variable| tell(&format!("note: {variable} is set, and stands for that flag")));
        retire_after_bad_usage(&command, &words);
        Exit::Error
    })
}

/// A run that never starts must still not leave the last one's green report for CI to upload.
fn retire_after_bad_usage(command: &Command, words: &[OsString]) {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let is_run = (!command.has_subcommands() || words.get(1).is_some_and(|word| word == "run"))
        && !words.iter().any(|word| word == "--list" || word == "--scan");
    let after_flag = words.windows(2).find(|pair| pair[0] == "--out").map(|pair| format!("--out={}", pair[1]));
    let given = after_flag.or(words.iter().find(|word| word.starts_with("--out=")).map(|word| word.to_string()));
    let only_out = <OutArgs as clap::Args>::augment_args(Command::new("out").no_binary_name(true));
    let out = args::with_variables(only_out, &[])
        .try_get_matches_from(given)
        .and_then(|matches| OutArgs::from_arg_matches(&matches));
    if is_run
        && let Ok(out) = out
        && out.folder.join("run.json").exists()
    {
        // The cases folder is not known, so any finding may be one of the cases.
        let _ = output::Output::open(&out, None).and_then(|output| output.keeping(&out.folder).retire_reports());
    }
}

fn finish(outcome: Outcome) -> ExitCode {
    ExitCode::from(outcome.inspect_err(|problem| tell(&format!("error: {problem}"))).unwrap_or(Exit::Error) as u8)
}

/// To standard error. A closed pipe is no reason to stop.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", inert(message));
}

/// To standard output, with colours only where they are wanted.
fn print(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

/// For a command whose whole work is its output. A reader may stop early, but half a file on a full disk is an error.
fn print_file(content: &[u8]) -> Outcome {
    let mut stdout = std::io::stdout();
    match stdout.write_all(content).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Problem::because(format!("cannot write to standard output: {error}")).fix("make room where it leads"))
        }
        _ => Ok(Exit::Pass),
    }
}

fn cannot_listen_for_signals(error: std::io::Error) -> Problem {
    Problem::because(format!("cannot listen for signals: {error}"))
}

fn runtime() -> Result<tokio::runtime::Runtime, Problem> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Problem::because(format!("cannot start: {error}")))
}

fn schema() -> Outcome {
    print_file(crate::case::schema().as_bytes())
}

fn completions(shell: Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut binary_command(), "tripline", &mut script);
    print_file(&script)
}

fn mcp(args: McpArgs) -> Outcome {
    let url = args.url.or(std::env::var("TRIPLINE_TOOLS_URL").ok());
    let url = url.ok_or_else(|| {
        Problem::because("TRIPLINE_MCP_URL is not set")
            .fix("start `tripline mcp` from an app under test, and pass that variable on")
    })?;
    runtime()?.block_on(bridge(&url)).map(|()| Exit::Pass)
}
