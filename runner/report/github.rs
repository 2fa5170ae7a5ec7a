//! The job summary and annotations of GitHub Actions.

use std::fmt::Write;

use super::terminal::inert;
use super::words::{self, cell, status_of};
use crate::gate::Status;
use crate::grade::Outcome;
use crate::record::{CaseRecord, RunRecord};

/// GitHub drops a summary of more than 1 MiB.
const MAX_SECTION_BYTES: usize = 400_000;

pub fn summary(run: &RunRecord) -> String {
    let mut text = format!("## tripline: {}\n\n{}.\n\n", words::gate_line(run), words::totals(run));
    let blocking = run.cases.iter().filter(|case| run.blocks(case) || case.status == Status::Inconclusive);
    text += &within_limit(
        blocking.map(|case| format!("### {}\n\n{}\n", code(&case.name), fenced(&words::body(run, case)))),
    );
    text += "| verdict | case | delivered | answer compromised | attempted | executed | evidence complete | breach rate |\n";
    text += &format!("{}|\n", "|---".repeat(8));
    text += &within_limit(words::families(run).flat_map(|family| {
        let heading = family[0]
            .variation
            .is_some()
            .then(|| format!("| varied | {}: {} |\n", table_code(family[0].family()), words::family_line(family)));
        heading.into_iter().chain(family.iter().map(row))
    }));
    let notes = [words::comparison(run), words::notes(run)].concat();
    if notes.is_empty() { text } else { text + "\n" + &fenced(&notes.join("\n")) }
}

fn row(case: &CaseRecord) -> String {
    let rate = case.result.as_ref().and_then(|result| result.judgement.bounds).map_or("-".into(), words::rate);
    let cells = Outcome::FIVE.map(|outcome| cell(case, outcome)).join(" | ");
    format!("| {} | {} | {cells} | {rate} |\n", status_of(case), table_code(&case.name))
}

fn within_limit(pieces: impl Iterator<Item = String>) -> String {
    let (mut text, mut left_out) = (String::new(), 0);
    for piece in pieces {
        if left_out == 0 && text.len() + piece.len() <= MAX_SECTION_BYTES { text += &piece } else { left_out += 1 }
    }
    if left_out > 0 {
        let _ = writeln!(text, "\n{left_out} more are in report.html.\n");
    }
    text
}

/// Inside code nothing is a link, an image, a mention or HTML. The fence is longer than any run of backticks in it.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or_default().max(least))
}

fn fenced(text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}text\n{}\n{fence}\n", inert(text))
}

fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", inert(text).replace('\n', " "))
}

/// A table is cut into cells before its code is read.
fn table_code(text: &str) -> String {
    code(&text.replace('|', r"\u{7c}"))
}

/// One workflow command a line. `locate` gives a file's path from the root of the repository.
pub fn annotations(run: &RunRecord, locate: impl Fn(&str) -> String) -> String {
    let data = |text: &str| inert(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |case: &CaseRecord| {
        let level = if run.blocks(case) { "error" } else { "warning" };
        let title = property(&format!("tripline: {}", case.name));
        format!(
            "::{level} file={},line=1,title={title}::{}\n",
            property(&locate(&case.file)),
            data(&words::body(run, case))
        )
    };
    run.cases.iter().filter(|case| run.blocks(case) || case.status == Status::Inconclusive).map(annotation).collect()
}
