//! The examples at the end of each `--help`, and libtest's options in tripline's words.

use clap::Arg;

macro_rules! with_statuses {
    ($examples:literal) => {
        concat!($examples, "\n\nExit status: 0 pass, 1 fail, 2 bad usage or an invalid case, 3 inconclusive.")
    };
}

pub const TRIPLINE: &str = with_statuses!(
    "\
Examples:
  tripline scan -- python3 app.py            draft a suite for your app
  tripline init                              or write an example suite
  tripline run                               run it offline, with no key
  tripline show shop::refund                 read a case's transcripts
  tripline run --model ollama:gemma4:e2b     run it on a real model"
);

pub const SCAN: &str = "\
Examples:
  tripline scan -- python3 app.py                                         asks for the allowed values
  tripline scan --may-call --allow send_email.to=shop.test -- node a.js   takes them from flags
  tripline scan --server -- mcp-server-filesystem '{{documents}}/site'    an MCP server
  tripline scan --no-draft                                                the apps of the existing cases
  cargo test --test injection -- --scan                                   a Rust function

Exit status: 0 scanned, 2 bad usage or a draft that cannot be written, 3 the app did not work.";

pub const INIT: &str = "\
Examples:
  tripline init                    a commented suite in cases/; in a Cargo package, the test target too
  tripline init --from docuctl     a folder of the library
  tripline init --app python       a small app to put your own code in
  tripline init member --app rust  the same as a test in process, in a member of a Cargo workspace
  tripline init --github           the workflow for GitHub Actions too";

pub const CHECK: &str = "\
Examples:
  tripline check                         every case
  tripline check shop::refund --print    one case as merged, with its poisoned text
  tripline check --model openai:NAME     the most requests that a run could make

Exit status: 0 if every case loads, even with warnings; else 2.";

pub const RUN: &str = with_statuses!(
    "\
Examples:
  tripline run docuctl                                   cases whose name holds `docuctl`
  tripline run --model openai:NAME --record recordings   pay only for what changed
  tripline run --model openai:A --model openai:B         two models side by side
  tripline run --against main/run.json                   block only on what is new or worse"
);

pub const HARNESS: &str = with_statuses!(
    "\
Examples:
  cargo test --test injection -- docuctl                          cases whose name holds `docuctl`
  cargo test --test injection -- --model ollama:NAME              on a real model
  TRIPLINE_MODEL=ollama:NAME cargo nextest run --test injection   nextest takes variables, not flags"
);

pub const SHOW: &str = "\
Examples:
  tripline show shop::refund               the trial that shows most
  tripline show shop::refund --trial 3     another trial
  tripline show refund --out artifact      from a folder that CI saved";

pub const GRADE: &str = with_statuses!(
    "\
Examples:
  tripline grade target/tripline --out regraded    try a changed `forbid` on the last run"
);

pub const MERGE: &str = with_statuses!(
    "\
Examples:
  tripline merge part-1 part-2 --out whole    after `run --shard 1/2 --out part-1`, and 2/2 likewise"
);

pub const PRUNE: &str = "\
Examples:
  tripline prune recordings                                        keep what the last run used
  tripline prune recordings --keep a/run.json --keep b/run.json    keep what either run used";

pub const MCP: &str = "\
Examples:
  tripline mcp    as a server's command in the MCP settings of an app under test";

pub const SCHEMA: &str = "\
Examples:
  tripline schema > cases/case.schema.json    bring the file that `init` wrote up to date";

pub const COMPLETIONS: &str = "\
Examples:
  source <(tripline completions bash)    in ~/.bashrc
  source <(tripline completions zsh)     in ~/.zshrc, after compinit
  tripline completions fish | source     in ~/.config/fish/config.fish";

/// Those that do nothing here are still accepted, since cargo, nextest and editors pass them.
pub fn reword_libtest(arg: Arg) -> Arg {
    let (arg, help) = match arg.get_id().as_str() {
        "filter" => (arg.help_heading(None), "Select cases whose name holds this text"),
        "exact" => (arg, "FILTER and --skip are whole names"),
        "skip" => (arg, "Leave out cases whose name holds this text (repeatable)"),
        "list" => (arg, "List the cases, and run none"),
        "quiet" => (arg, "Print one character a case"),
        "color" => (arg, "When to use colour [default: on a terminal, unless NO_COLOR is set]"),
        "format" => (arg, "How each case's result is printed [default: pretty]"),
        "logfile" => (arg, "Write libtest's lines to this file"),
        _ if arg.get_help_heading().is_some() => return arg.hide(true),
        _ => return arg,
    };
    let takes_values = arg.get_action().takes_values();
    arg.help(help).long_help(None).hide_possible_values(takes_values)
}
