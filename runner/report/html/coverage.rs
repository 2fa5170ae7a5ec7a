//! The grids of acting tools by ways in.

use maud::{Markup, html};

use super::Budget;
use super::text::line;
use crate::record::RunRecord;
use crate::report::coverage::{CORNER, Cell, Grid, grids};

pub fn render(run: &RunRecord, mut budget: Budget) -> Markup {
    budget.fill(&grids(run), "more grid", draw)
}

fn draw(grid: &Grid) -> Markup {
    html! {
        section.candidates.coverage tabindex="0" aria-label="Coverage" {
            table {
                caption { (line(&grid.title)) }
                thead { tr { th scope="col" { (CORNER) } @for way in &grid.ways_in { th scope="col" { (line(way)) } } } }
                tbody { @for (tool, cells) in &grid.rows {
                    tr.first { th scope="row" { (line(tool)) } @for cell in cells { td { (badge(*cell)) } } }
                } }
            }
            @for note in &grid.notes { p.muted { (line(note)) } }
        }
    }
}

fn badge(cell: Cell) -> Markup {
    let tone = match cell {
        Cell::NoCase | Cell::Exempt => return html! { span.muted { (cell.word()) } },
        Cell::Held => "good",
        Cell::Inconclusive => "unsure",
        Cell::Breached => "bad",
    };
    html! { b class={ "badge " (tone) } { (cell.word()) } }
}
