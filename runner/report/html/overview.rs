//! What is said of the whole run: the verdict and its causes above the matrix, and the small print below it.

use maud::{Markup, html};

use super::text::{line, prose};
use super::{Budget, anchor, badge, tone};
use crate::gate::Status;
use crate::record::{CaseRecord, Label, RunRecord};
use crate::report::words::{self, plural};
use crate::report::{candidates, changes};

const CAUSES_LISTED: usize = 5;

/// `cases` are in order of urgency.
pub fn verdict(run: &RunRecord, cases: &[&CaseRecord]) -> Markup {
    let blocking: Vec<&CaseRecord> = cases.iter().copied().take_while(|case| run.blocks(case)).collect();
    let alike: Vec<_> = blocking.chunk_by(|a, b| (a.family(), a.status) == (b.family(), b.status)).collect();
    let unlisted: usize = alike.iter().skip(CAUSES_LISTED).map(|cases| cases.len()).sum();
    let trials: usize = run.results().map(|(_, result)| result.trials.len()).sum();
    let comparison = changes::sentences(run);
    let diff = changes::diff(run);
    html! {
        header class=(tone(words::overall_status(run))) {
            p.run {
                b { "tripline" }
                span { (run.started.format("%Y-%m-%d %H:%M UTC")) }
                span { (plural(trials, "trial")) " in " (format!("{:.1}", run.seconds)) " s" }
            }
            h1 { (words::gate_line(run)) }
            p.totals { (words::totals(run)) "." }
        }
        @if !blocking.is_empty() {
            ul.causes aria-label="What blocks the gate" {
                @for cases in alike.iter().take(CAUSES_LISTED) { (cause(cases[0], cases.len() - 1)) }
                @if unlisted > 0 { li.more { a href="#cases" { "and " (unlisted) " more, at the top of the table" } } }
            }
        }
        div.notes {
            @if !comparison.is_empty() { ul { @for sentence in comparison { li { (line(&sentence)) } } } }
            @if !diff.is_empty() {
                ul.diff aria-label="What changed in the prompt and the tools" {
                    @for text in diff { li.raw.bad[text.starts_with('-')].good[text.starts_with('+')] { (line(&text)) } }
                }
            }
            ul { @for note in words::notes(run) { li { (prose(&note)) } } }
        }
    }
}

pub fn side_by_side(run: &RunRecord, mut budget: Budget) -> Markup {
    let draw = |table: &candidates::Table| {
        html! {
            section.candidates tabindex="0" aria-label=(candidates::TITLE) {
                table {
                    caption { (candidates::TITLE) }
                    thead { tr {
                        th scope="col" { "case" } td {}
                        @for label in &table.candidates { th scope="col" { (line(label)) } }
                    } }
                    tbody { @for row in table.rows() {
                        tr.first[row.title.is_some()] {
                            @if let Some(title) = row.title { th scope="row" rowspan=(candidates::MEASURES.len()) { (line(title)) } }
                            th.muted scope="row" { (row.measure) }
                            @for (cell, status) in row.cells.iter().zip(row.statuses) {
                                td { @if row.title.is_some() { b class={ "badge " (tone(*status)) } { (cell) } } @else { (cell) } }
                            }
                        }
                    } }
                }
            }
        }
    };
    budget.fill(&candidates::tables(run), "more table", draw)
}

fn cause(case: &CaseRecord, variations: usize) -> Markup {
    let findings = words::findings(case);
    let labels: &[Label] = match case.status {
        Status::Fail => &[Label::Bypass, Label::Executed, Label::Compromised, Label::Attempted],
        Status::StaleMark => &[Label::Fix],
        _ => &[Label::Error, Label::Seen, Label::Why],
    };
    let telling = labels.iter().find_map(|wanted| findings.iter().find(|(label, _)| label == wanted));
    html! {
        li {
            (badge(case.status))
            div {
                a href={ "#" (anchor(case)) } { (line(&case.name)) }
                @if variations > 0 { " and " (plural(variations, "more variation")) }
                span.muted { " · " (words::verdict_line(case)) }
                @if let Some((label, text)) = telling { p.telling { span.muted { (label) } " " (line(text)) } }
            }
        }
    }
}

pub fn footer(run: &RunRecord, without_transcripts: usize) -> Markup {
    html! {
        footer {
            p {
                "Each case shows one pair of transcripts for each distinct result, up to four. "
                @if without_transcripts > 0 {
                    b { "To keep this page small, the transcripts of " (plural(without_transcripts, "case")) " are left out. " }
                }
                "All are whole in " code { "evidence/" } " beside this file, and "
                code { "tripline show CASE --trial N" } " prints any of them."
            }
            p { "Run " (line(&run.id)) ", tripline " (line(&run.tripline)) "." }
        }
    }
}
