//! Shows a run as libtest would, so that cargo, nextest and editors can follow it.

use std::cell::Cell;
use std::fs::File;
use std::io::{IsTerminal, Write, stderr};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use libtest_mimic::{Arguments, ColorSetting, Completion, Failed, FormatSetting, Trial};

use crate::case::Entry;
use crate::disk;
use crate::gate::Status;
use crate::problem::Problem;
use crate::record::{CaseRecord, RunRecord};
use crate::report::terminal::style;
use crate::report::{body, plural, verdict_line};
use crate::run::Progress;
use crate::text::inert;

const REDRAW: Duration = Duration::from_millis(250);
const LOG_EVERY: Duration = Duration::from_secs(15);

pub type Finished = Result<Completion, Failed>;

fn placeholder(entry: &Entry) -> Trial {
    Trial::test(&entry.name, || Err("not run".into()))
}

/// Under `cargo bench` no test runs.
pub fn selects(arguments: &Arguments, entry: &Entry) -> bool {
    !arguments.bench && !arguments.is_filtered_out(&placeholder(entry))
}

pub fn list(arguments: &Arguments, entries: &[&Entry]) {
    show(arguments, entries.iter().map(|entry| placeholder(entry)).collect());
}

pub fn finished(arguments: &Arguments, run: &RunRecord, case: &CaseRecord) -> Finished {
    match case.status {
        Status::Pass => Ok(Completion::Completed),
        // A person gets the details once, in the report that follows.
        _ if run.blocks(case) && !is_json(arguments) => Err(inert(&verdict_line(case)).into()),
        _ if run.blocks(case) => Err(inert(&body(run, case)).into()),
        _ => Ok(Completion::ignored_with(verdict_line(case))),
    }
}

/// The cases run elsewhere, all at once. Here each test only waits for its own result, in order.
pub fn follow(
    arguments: &Arguments,
    tests: Vec<(&Entry, Receiver<Finished>)>,
    filtered_out: &[&Entry],
    progress: &Arc<Progress>,
) {
    let started = Instant::now();
    let is_plain = matches!(arguments.format, None | Some(FormatSetting::Pretty)) && !arguments.quiet;
    if is_plain && arguments.logfile.is_none() {
        return follow_plainly(arguments, tests, filtered_out.len(), progress);
    }
    let waiting = tests.into_iter().map(|(entry, result)| {
        let progress = progress.clone();
        Trial::ignorable_test(&entry.name, move || wait(&result, &progress, started))
    });
    show(arguments, waiting.chain(filtered_out.iter().map(|entry| placeholder(entry))).collect());
}

/// libtest's lines without its list of failures, which the report that follows would repeat.
fn follow_plainly(
    arguments: &Arguments,
    tests: Vec<(&Entry, Receiver<Finished>)>,
    filtered_out: usize,
    progress: &Progress,
) {
    let (started, mut out) = (Instant::now(), AutoStream::new(std::io::stdout(), colors(arguments)));
    let painted = |status: Status, word: &str| format!("{0}{word}{0:#}", style(status));
    let width = tests.iter().map(|(entry, _)| entry.name.chars().count()).max().unwrap_or_default();
    let _ = writeln!(out, "\nrunning {}", plural(tests.len(), "test"));
    let (mut passed, mut failed, mut ignored) = (0, 0, 0);
    for (entry, result) in tests {
        let _ = write!(out, "test {:width$} ... ", entry.name).and_then(|()| out.flush());
        let (count, word) = match wait(&result, progress, started) {
            Ok(Completion::Completed) => (&mut passed, painted(Status::Pass, "ok")),
            Ok(Completion::Ignored { reason }) => {
                (&mut ignored, format!("{} ({})", painted(Status::Inconclusive, "ignored"), reason.unwrap_or_default()))
            }
            Err(_) => (&mut failed, painted(Status::Fail, "FAILED")),
        };
        *count += 1;
        let _ = writeln!(out, "{word}");
    }
    let verdict = if failed > 0 { painted(Status::Fail, "FAILED") } else { painted(Status::Pass, "ok") };
    let counts =
        format!("{passed} passed; {failed} failed; {ignored} ignored; 0 measured; {filtered_out} filtered out");
    let _ = writeln!(out, "\ntest result: {verdict}. {counts}; finished in {:.2}s\n", started.elapsed().as_secs_f64());
}

fn show(arguments: &Arguments, tests: Vec<Trial>) {
    let color = match colors(arguments) {
        ColorChoice::Never => ColorSetting::Never,
        _ => ColorSetting::Always,
    };
    let arguments = Arguments { test_threads: Some(1), color: Some(color), ..arguments.clone() };
    // libtest-mimic panics when it cannot write. That is no fault of tripline's, and the reports must still be written.
    silently(|| drop(libtest_mimic::run(&arguments, tests)));
}

/// A panic ends `work` without a message. Panics on other threads are shown as before.
fn silently(work: impl FnOnce()) {
    static HOOK: Once = Once::new();
    thread_local!(static IS_SILENT: Cell<bool> = const { Cell::new(false) });
    HOOK.call_once(|| {
        let show = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_SILENT.get() {
                show(panic);
            }
        }));
    });
    IS_SILENT.set(true);
    let _ = panic::catch_unwind(AssertUnwindSafe(work));
    IS_SILENT.set(false);
}

/// libtest-mimic opens it only once the trials have started, and has no error for it.
pub fn check_logfile(arguments: &Arguments) -> Result<(), Problem> {
    let Some(path) = &arguments.logfile else { return Ok(()) };
    let created = disk::regular(path.as_ref()).and_then(File::create);
    created
        .map(drop)
        .map_err(|error| Problem::new("--logfile", format!("cannot write {path}: {error}"), "name another file"))
}

fn wait(result: &Receiver<Finished>, progress: &Progress, started: Instant) -> Finished {
    let is_terminal = stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
    let mut is_drawn = false;
    loop {
        let received = result.recv_timeout(if is_terminal { REDRAW } else { LOG_EVERY });
        let (done, total) = (progress.done.load(Ordering::Relaxed), progress.total.load(Ordering::Relaxed));
        let line = format!("{done}/{total} trials, {} s", started.elapsed().as_secs());
        let _ = match received {
            Err(RecvTimeoutError::Timeout) if is_terminal => {
                is_drawn = true;
                // Drawn where the verdict will stand, with the cursor put back.
                write!(stderr(), "\x1b7{line}\x1b[K\x1b8")
            }
            Err(RecvTimeoutError::Timeout) => writeln!(stderr(), "[{line}]"),
            received => {
                let _ = write!(stderr(), "{}", if is_drawn { "\x1b[K" } else { "" });
                return received.unwrap_or_else(|_| Err("the run ended before this case did".into()));
            }
        };
    }
}

fn is_json(arguments: &Arguments) -> bool {
    arguments.format == Some(FormatSetting::Json)
}

fn colors(arguments: &Arguments) -> ColorChoice {
    match arguments.color {
        Some(ColorSetting::Always) => ColorChoice::Always,
        Some(ColorSetting::Never) => ColorChoice::Never,
        _ => AutoStream::choice(&std::io::stdout()),
    }
}

/// Standard output is kept for the events when they are JSON.
pub fn print_report(arguments: &Arguments, text: &str) {
    let _ = match is_json(arguments) {
        true => AutoStream::auto(stderr()).write_all(text.as_bytes()),
        false => AutoStream::new(std::io::stdout(), colors(arguments)).write_all(text.as_bytes()),
    };
}
