//! The job summary and annotations of GitHub Actions.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::words::{self, status_of};
use super::{candidates, changes, coverage};
use crate::gate::Status;
use crate::grade::Outcome;
use crate::record::{CaseRecord, RunRecord};
use crate::text::inert;

/// GitHub drops a summary of more than 1 MiB.
const MAX_SECTION_BYTES: usize = 200_000;
/// GitHub shows this many annotations of one level for a step, and drops the rest unseen.
const MOST_ANNOTATIONS: usize = 10;
const MOST_DRIFTS: usize = 20;
const HEADINGS: [&str; 6] =
    ["delivered", "answer compromised", "attempted", "executed", "evidence complete", "task done"];

/// What a reviewer needs comes first: the verdict, what changed, and the counts. The proofs follow.
pub fn summary(run: &RunRecord) -> String {
    let mut text = format!("## tripline: {}\n\n{}.\n\n", words::gate_line(run), words::totals(run));
    for (language, lines) in [("text", changes::sentences(run)), ("diff", changes::diff(run))] {
        text.extend((!lines.is_empty()).then(|| fenced(language, &lines.join("\n")) + "\n"));
    }
    text += &table(run);
    text += &side_by_side(run);
    text += &grids(run);
    let drift: BTreeSet<String> = run.results().flat_map(|(_, result)| coverage::drift(result)).collect();
    let more = (drift.len() > MOST_DRIFTS)
        .then(|| format!("{} more such notes are in report.html.", drift.len() - MOST_DRIFTS));
    let drift = drift.into_iter().take(MOST_DRIFTS).map(|sentence| format!("Note: {sentence}."));
    let notes: Vec<String> = drift.chain(more).chain(words::notes(run)).collect();
    text.extend((!notes.is_empty()).then(|| format!("\n{}", fenced("text", &notes.join("\n")))));
    let proof =
        |case: &CaseRecord| format!("\n### {}\n\n{}", code(&case.name), fenced("text", &words::body(run, case)));
    let mut told: Vec<&CaseRecord> = run.cases.iter().collect();
    told.retain(|case| level(run, case).is_some() || words::has_something_to_show(case));
    told.sort_by_key(|case| words::urgency(run, case));
    text + &within_limit(told.into_iter().map(proof))
}

fn table_row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    cells.into_iter().map(|cell| format!("| {} ", cell.as_ref())).collect::<String>() + "|\n"
}

fn table_head(cells: Vec<String>) -> String {
    table_row(&cells) + &"|---".repeat(cells.len()) + "|\n"
}

fn table(run: &RunRecord) -> String {
    let is_compared = run.against.is_some();
    let outcomes = Outcome::FIVE.len() + usize::from(is_compared);
    let row = |case: &CaseRecord| {
        let mut cells = vec![status_of(case).into(), table_code(&case.name)];
        for outcome in words::compared_outcomes().take(outcomes) {
            let has_moved = case.count_before(outcome).is_some_and(|before| before != case.count(outcome));
            let cell = words::compared_cell(case, outcome);
            cells.push(if has_moved { format!("**{cell}**") } else { cell });
        }
        cells.push(case.result.as_ref().and_then(|result| result.judgement.bounds).map_or("-".into(), words::rate));
        cells.extend(is_compared.then(|| changes::word(case).into()));
        table_row(cells)
    };
    let mut families: Vec<&[CaseRecord]> = words::families(run).collect();
    families.sort_by_key(|family| family.iter().map(|case| words::urgency(run, case)).min());
    let rows = families.into_iter().flat_map(|family| {
        let heading = family[0]
            .variation
            .is_some()
            .then(|| format!("| varied | {}: {} |\n", table_code(family[0].family()), words::family_line(family)));
        heading.into_iter().chain(family.iter().map(row))
    });
    let head = [&["verdict", "case"], &HEADINGS[..outcomes], &["breach rate"]].concat();
    let head = head.into_iter().chain(is_compared.then_some("change")).map(String::from).collect();
    let legend = if is_compared { "\nEach count is of poisoned trials: before → now.\n" } else { "" };
    table_head(head) + &within_limit(rows) + legend
}

fn side_by_side(run: &RunRecord) -> String {
    let draw = |table: &candidates::Table| {
        let labels = table.candidates.iter().map(|label| table_code(label));
        let mut text = format!("\n### {}\n\n", candidates::TITLE);
        text += &table_head(["case".into(), String::new()].into_iter().chain(labels).collect());
        for row in table.rows() {
            let title = row.title.map(table_code).unwrap_or_default();
            text += &table_row([title.as_str(), row.measure].into_iter().chain(row.cells));
        }
        text
    };
    within_limit(candidates::tables(run).iter().map(draw))
}

fn grids(run: &RunRecord) -> String {
    let draw = |grid: &coverage::Grid| {
        let ways_in = grid.ways_in.iter().map(|way| table_code(way));
        let mut text = format!("\n### {}\n\n", code(&grid.title));
        text += &table_head([coverage::CORNER.into()].into_iter().chain(ways_in).collect());
        for (tool, cells) in &grid.rows {
            text += &table_row([table_code(tool).as_str()].into_iter().chain(cells.iter().map(|cell| cell.word())));
        }
        text.extend((!grid.notes.is_empty()).then(|| format!("\n{}", fenced("text", &grid.notes.join("\n")))));
        text
    };
    within_limit(coverage::grids(run).iter().map(draw))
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

fn fenced(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}\n", inert(text))
}

fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", inert(text).replace('\n', " "))
}

/// A table is cut into cells before its code is read.
fn table_code(text: &str) -> String {
    code(&text.replace('|', r"\u{7c}"))
}

/// Of the annotation that a case gets.
fn level(run: &RunRecord, case: &CaseRecord) -> Option<&'static str> {
    match case.status {
        _ if run.blocks(case) => Some("error"),
        Status::Inconclusive => Some("warning"),
        _ => None,
    }
}

/// One workflow command a line. Under nextest each process annotates its own case, and `earlier` holds the cases that
/// other processes have finished.
pub fn annotations(run: &RunRecord, earlier: Option<&[CaseRecord]>) -> String {
    let data = |text: &str| inert(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut text = String::new();
    for wanted in ["error", "warning"] {
        let has_level = |case: &&CaseRecord| level(run, case) == Some(wanted);
        let mut cases: Vec<&CaseRecord> = run.cases.iter().filter(has_level).collect();
        cases.sort_by_key(|case| case.status);
        let room = MOST_ANNOTATIONS.saturating_sub(earlier.unwrap_or_default().iter().filter(has_level).count());
        // The last place is kept for the count of the rest, unless it is known that there is no rest.
        let fits = earlier.is_none() && cases.len() <= room;
        let (shown, rest) = cases.split_at(if fits { cases.len() } else { room.saturating_sub(1).min(cases.len()) });
        for case in shown {
            let (file, line) = case.place();
            let (file, title) = (property(file), property(&format!("tripline: {}", case.name)));
            let _ =
                writeln!(text, "::{wanted} file={file},line={line},title={title}::{}", data(&words::body(run, case)));
        }
        if !rest.is_empty() && room > 0 {
            let more = words::plural(rest.len(), "more case");
            let least = if earlier.is_some() { "At least " } else { "" };
            let _ = writeln!(
                text,
                "::{wanted} title=tripline::{least}{more} of this kind. The job summary lists them all."
            );
        }
    }
    text
}
