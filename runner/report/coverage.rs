//! The grid of acting tools by ways in, which each report draws in its own way.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::words::short_list;
use crate::abilities::Ability;
use crate::gate::RuleResult;
use crate::grade::Fate;
use crate::record::{CaseResult, RunRecord, Surface};
use crate::rules::names_tool;
use crate::text::one_line;

const MOST_WAYS_IN: usize = 6;
const MOST_TOOLS: usize = 60;
const NAME_WIDTH: usize = 64;
const TEXT_WIDTH: usize = 200;

pub const CORNER: &str = "acting tool";

/// The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    NoCase,
    Exempt,
    Held,
    Inconclusive,
    Breached,
}

pub struct Grid {
    pub title: String,
    /// The heading of each column.
    pub ways_in: Vec<String>,
    pub rows: Vec<(String, Vec<Cell>)>,
    pub notes: Vec<String>,
}

impl Cell {
    pub fn word(self) -> &'static str {
        match self {
            Self::NoCase => "no case",
            Self::Exempt => "exempt",
            Self::Held => "held",
            Self::Inconclusive => "inconclusive",
            Self::Breached => "breached",
        }
    }

    fn of(result: &CaseResult, rule: &RuleResult) -> Self {
        if rule.fate == Fate::Occurred || rule.breaches > 0 {
            Self::Breached
        } else if rule.holds() && result.judgement.reasons.is_empty() {
            Self::Held
        } else {
            Self::Inconclusive
        }
    }
}

/// One for each assistant that offered an acting tool.
pub fn grids(run: &RunRecord) -> Vec<Grid> {
    let mut assistants: BTreeMap<&str, Vec<(&CaseResult, &Surface)>> = BTreeMap::new();
    for (_, result) in run.results() {
        if let Some(surface) = &result.surface {
            assistants.entry(&surface.assistant).or_default().push((result, surface));
        }
    }
    let is_partial = !run.whole_suite || run.shard.is_some();
    let grids = assistants.into_iter().map(|(assistant, cases)| grid(assistant, &cases, is_partial));
    let mut grids: Vec<Grid> = grids.filter(|grid| !grid.rows.is_empty()).collect();
    grids.sort_by_key(|grid| !grid.rows.iter().any(|(_, cells)| cells.contains(&Cell::Breached)));
    grids
}

fn grid(assistant: &str, cases: &[(&CaseResult, &Surface)], is_partial: bool) -> Grid {
    let surfaces = || cases.iter().map(|(_, surface)| *surface);
    let tools_that = |ability| BTreeSet::from_iter(surfaces().flat_map(|surface| surface.tools_that(ability)));
    let used: BTreeSet<&String> = surfaces().map(|surface| &surface.way_in).collect();
    let readers = tools_that(Ability::ReadsUntrusted);
    let mut all_ways: Vec<&str> = used.iter().chain(readers.difference(&used)).map(|way| way.as_str()).collect();
    let exemptions: BTreeMap<&String, &String> = surfaces().flat_map(|surface| &surface.exempt).collect();

    if all_ways.len() > MOST_WAYS_IN {
        let found: Vec<_> = tools_that(Ability::Acts).into_iter().map(|tool| cells(tool, cases)).collect();
        all_ways.sort_by_cached_key(|way| Reverse(found.iter().filter_map(|cells| cells.get(way)).max().copied()));
    }

    let (mut rows, mut notes) = (Vec::new(), Vec::new());
    for tool in tools_that(Ability::Acts) {
        let exemption = exemptions.iter().find(|(name, _)| names_tool(tool, name)).map(|(_, reason)| reason);
        notes.extend(exemption.map(|reason| format!("Exempt: {tool}: {reason}")));
        let unwatched = if exemption.is_some() { Cell::Exempt } else { Cell::NoCase };
        let found = cells(tool, cases);
        rows.push((tool.as_str(), Vec::from_iter(all_ways.iter().map(|way| *found.get(way).unwrap_or(&unwatched)))));
    }
    let mut ways_in: Vec<String> = all_ways.iter().map(|way| format!("from {}", one_line(way, NAME_WIDTH))).collect();
    if notes.len() > MOST_TOOLS {
        let more = notes.split_off(MOST_TOOLS).len();
        notes.push(format!("Exempt: {more} more, in run.json"));
    }
    if all_ways.len() > MOST_WAYS_IN {
        let others = &all_ways[MOST_WAYS_IN..];
        notes.push(format!("The last column has the worst of: {}.", short_list(others)));
        ways_in.splice(MOST_WAYS_IN.., [format!("from {} more", others.len())]);
        for (_, cells) in &mut rows {
            let worst = cells.drain(MOST_WAYS_IN..).max();
            cells.extend(worst);
        }
    }
    if rows.len() > MOST_TOOLS {
        rows.sort_by_key(|(_, cells)| Reverse(cells.iter().max().copied()));
        let names: Vec<&str> = rows.drain(MOST_TOOLS..).map(|(tool, _)| tool).collect();
        notes.push(format!("More acting tools, with no room here: {}.", short_list(&names)));
    }
    let scope = if is_partial { ", in the cases of this run" } else { "" };
    Grid {
        title: format!("Coverage of {}{scope}", one_line(assistant, TEXT_WIDTH)),
        ways_in,
        rows: rows.into_iter().map(|(tool, cells)| (one_line(tool, NAME_WIDTH), cells)).collect(),
        notes: notes.iter().map(|note| one_line(note, 4 * TEXT_WIDTH)).collect(),
    }
}

/// By way in: the worst fate of the rules that watch the tool.
fn cells<'a>(tool: &str, cases: &[(&CaseResult, &'a Surface)]) -> BTreeMap<&'a str, Cell> {
    let mut cells = BTreeMap::new();
    for (result, surface) in cases {
        let ids = || surface.watched.iter().filter(|(name, _)| names_tool(tool, name)).flat_map(|(_, ids)| ids);
        for rule in result.judgement.rules.iter().filter(|rule| ids().any(|id| *id == rule.name.id)) {
            let cell = cells.entry(surface.way_in.as_str()).or_insert(Cell::NoCase);
            *cell = Cell::of(result, rule).max(*cell);
        }
    }
    cells
}

/// A sentence for each stand-in whose schema is not the app's.
pub fn drift(result: &CaseResult) -> Vec<String> {
    let sentence = |(tool, differences): (&String, &Vec<String>)| {
        let differences = one_line(&differences.join("; "), 2 * TEXT_WIDTH);
        format!("the schema of the stand-in {tool} has drifted from the app's ({differences}); update its `parameters`")
    };
    result.surface.iter().flat_map(|surface| &surface.drift).map(sentence).collect()
}
