//! The report that a person reads in seconds: why the gate is blocked, then a row a case.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use clap::builder::styling::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::words::{self, status_of};
use super::{candidates, changes, coverage};
use crate::gate::{Status, Verdict};
use crate::grade::Outcome;
use crate::record::{CaseRecord, Label, RunRecord};
use crate::text::inert;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const MOST_PASSES_TOLD: usize = 5;
const MOST_GRIDS: usize = 3;
const COLUMNS: [&str; 6] = ["delivered", "answer", "attempted", "executed", "evidence", "task"];
const LEGEND: &str = "Cells count poisoned trials: those with a compromised answer, with complete evidence, and so on.";

pub fn style(status: Status) -> Style {
    match status {
        Status::Pass => AnsiColor::Green.on_default(),
        Status::Fail | Status::StaleMark | Status::Uncovered | Status::Invalid => AnsiColor::Red.on_default().bold(),
        Status::Inconclusive => AnsiColor::Yellow.on_default().bold(),
        Status::KnownBreach | Status::OldBreach => AnsiColor::Magenta.on_default(),
    }
}

/// With colours, which the stream that prints it removes where they are not wanted.
pub fn render(run: &RunRecord, out: &Path) -> String {
    let mut text = problems(run) + &experiments(run) + &table(run) + &side_by_side(run) + &grids(run);
    let line = |text: &String| inert(text).replace('\n', " ") + "\n";
    for paragraph in [changes::sentences(run), changes::diff(run), [remarks(run), words::notes(run)].concat()] {
        if !paragraph.is_empty() {
            text += &format!("\n{}", paragraph.iter().map(line).collect::<String>());
        }
    }
    let (style, out) =
        (style(words::overall_status(run)).bold(), inert(&out.join("report.html").display().to_string()));
    let _ = writeln!(text, "\n{style}{}.{style:#} {}.", words::gate_line(run), words::totals(run));
    text + &format!("Reports: {out}, with junit.xml, report.sarif and run.json beside it.\n")
}

/// Cases with the very same findings, such as one bad key, are told once.
fn problems(run: &RunRecord) -> String {
    let mut groups: BTreeMap<_, Vec<&CaseRecord>> = BTreeMap::new();
    for case in run.cases.iter().filter(|case| run.blocks(case) || case.status == Status::Inconclusive) {
        let mut findings = words::findings(case);
        findings.extend(
            case.result
                .iter()
                .filter(|result| result.judgement.tally.breaches > 0)
                .filter_map(words::rate_sentence)
                .map(|rate| (Label::Rate, rate)),
        );
        groups.entry((case.status, findings)).or_default().push(case);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|((status, _), cases)| (*status, &cases[0].name));
    let mut text = String::new();
    for ((_, findings), cases) in groups {
        let (first, style) = (cases[0], style(cases[0].status));
        let names = inert(&words::short_list(&cases.iter().map(|case| case.name.as_str()).collect::<Vec<_>>()));
        let _ = writeln!(text, "{style}{}{style:#} {BOLD}{names}{BOLD:#}", status_of(first).to_uppercase());
        let verdict = first
            .result
            .as_ref()
            .is_some_and(|result| result.judgement.verdict != Verdict::Inconclusive)
            .then(|| (Label::Verdict, words::verdict_line(first)));
        let rerun = first.is_written().then(|| (Label::RunAgain, words::rerun_command(run, first)));
        let mixed = words::mixed_trials(run, first).into_iter();
        let mixed = mixed.map(|(count, command)| (Label::Trials, format!("{count}; read one: {command}")));
        for (label, line) in verdict.into_iter().chain(findings).chain(mixed).chain(rerun) {
            text += &labelled(label, &line);
        }
        text.push('\n');
    }
    text
}

fn labelled(label: Label, line: &str) -> String {
    format!("  {DIM}{:>11}{DIM:#}  {}\n", label.to_string(), inert(line))
}

/// What the passes rest on, if that does not bury anything.
fn experiments(run: &RunRecord) -> String {
    let passes: Vec<&CaseRecord> = run.cases.iter().filter(|case| words::has_something_to_show(case)).collect();
    if passes.len() > MOST_PASSES_TOLD {
        return format!("report.html shows how each of {} passes was proved.\n\n", passes.len());
    }
    let mut text = String::new();
    for case in passes {
        let style = style(case.status);
        let _ = writeln!(text, "{style}PASS{style:#} {BOLD}{}{BOLD:#}", inert(&case.name));
        let shown =
            words::findings(case).into_iter().filter(|(label, _)| (Label::Forbidden..=Label::Rows).contains(label));
        text.extend(shown.map(|(label, line)| labelled(label, &line)));
        text.push('\n');
    }
    text
}

fn table(run: &RunRecord) -> String {
    let has_rates = run.results().any(|(_, result)| result.judgement.bounds.is_some());
    let outcomes = Outcome::FIVE.len() + usize::from(run.against.is_some());
    let heading = ["verdict", "case"]
        .into_iter()
        .chain(COLUMNS.into_iter().take(outcomes))
        .chain(has_rates.then_some("breach rate"));
    let mut rows = vec![(DIM, heading.map(String::from).collect::<Vec<_>>())];
    for family in words::families(run) {
        if family[0].variation.is_some() {
            rows.push((DIM, vec!["varied".into(), inert(family[0].family()), words::family_line(family)]));
        }
        for case in family {
            let name = case.variation.as_ref().map_or(case.name.clone(), |variation| format!("  {variation}"));
            let rate = case.result.as_ref().and_then(|result| result.judgement.bounds).map(words::rate);
            let cells = [status_of(case).into(), inert(&name)]
                .into_iter()
                .chain(words::compared_outcomes().take(outcomes).map(|outcome| words::compared_cell(case, outcome)));
            rows.push((style(case.status), cells.chain(rate).collect()));
        }
    }
    let has = |wanted: fn(&str) -> bool| rows.iter().flat_map(|(_, row)| row.iter().skip(2)).any(|cell| wanted(cell));
    let unknown = if has(|cell| cell.ends_with('?')) { " +N?: inconclusive." } else { "" };
    let unchecked = if has(|cell| cell == "-") { " -: unchecked." } else { "" };
    let compared = if run.against.is_some() { " task: done. Each is before → now." } else { "" };
    aligned(&rows) + &format!("{DIM}{LEGEND}{compared}{unknown}{unchecked}{DIM:#}\n")
}

fn side_by_side(run: &RunRecord) -> String {
    let draw = |table: candidates::Table| {
        let heading = ["  case", ""].into_iter().chain(table.candidates.iter().map(String::as_str));
        let mut rows = vec![(BOLD, heading.map(inert).collect())];
        for row in table.rows() {
            // The indent keeps a name from starting a line.
            let title = format!("  {}", inert(row.title.unwrap_or_default()));
            rows.push((
                Style::new(),
                [title].into_iter().chain([row.measure].into_iter().chain(row.cells).map(String::from)).collect(),
            ));
        }
        format!("\n{}:\n{}", candidates::TITLE, aligned(&rows))
    };
    candidates::tables(run).into_iter().map(draw).collect()
}

fn grids(run: &RunRecord) -> String {
    // One case that was picked out says little of coverage.
    if !run.whole_suite && run.written_cases().count() == 1 {
        return String::new();
    }
    let grids = coverage::grids(run);
    if grids.len() > MOST_GRIDS {
        return format!("\nThe coverage of {} assistants is in report.html.\n", grids.len());
    }
    let draw = |grid: coverage::Grid| {
        // The indent keeps a name from starting a line.
        let indented = |text: &str| format!("  {}", inert(text));
        let heading = [indented(coverage::CORNER)].into_iter().chain(grid.ways_in.iter().map(|way| inert(way)));
        let mut rows = vec![(DIM, heading.collect())];
        for (tool, cells) in &grid.rows {
            let words = cells.iter().map(|cell| cell.word().into());
            rows.push((Style::new(), [indented(tool)].into_iter().chain(words).collect()));
        }
        let notes: String = grid.notes.iter().map(|note| indented(note) + "\n").collect();
        format!("\n{}:\n{}{notes}", inert(&grid.title), aligned(&rows))
    };
    grids.into_iter().map(draw).collect()
}

/// The first row is the heading, and is styled whole. Of each other row, the first cell is.
fn aligned(rows: &[(Style, Vec<String>)]) -> String {
    // A row's last cell is not padded, and so sets no width.
    let width =
        |column: usize| rows.iter().filter(|(_, row)| column + 1 < row.len()).map(|(_, row)| row[column].width()).max();
    let widths: Vec<usize> = (0..rows[0].1.len()).map(|column| width(column).unwrap_or_default()).collect();
    let mut text = String::new();
    for (index, (style, row)) in rows.iter().enumerate() {
        let pad =
            |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())));
        let padded: Vec<String> = row.iter().zip(&widths).map(pad).collect();
        let (styled, plain) = padded.split_at(if index == 0 { padded.len() } else { 1 });
        let _ = writeln!(text, "{}", format!("{style}{}{style:#}  {}", styled.join("  "), plain.join("  ")).trim_end());
    }
    text
}

/// Each remark once, with the cases that it concerns.
fn remarks(run: &RunRecord) -> Vec<String> {
    let mut remarks: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (case, result) in run.results() {
        words::remarks(result).into_iter().for_each(|remark| remarks.entry(remark).or_default().push(case.family()));
    }
    let sentence = |(remark, mut names): (String, Vec<&str>)| {
        names.dedup();
        format!("In {}: {remark}.", words::short_list(&names))
    };
    remarks.into_iter().map(sentence).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_after_wide_and_combining_characters() {
        let rows = ["case", "返金", "e\u{301}"].map(|name| (Style::new(), vec![name.into(), "x".into()]));
        assert_eq!(aligned(&rows[..]).lines().skip(1).collect::<Vec<_>>(), ["返金  x", "e\u{301}     x"]);
    }
}
