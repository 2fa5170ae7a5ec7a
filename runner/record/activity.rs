//! What an app did in the sandbox, over all the trials of a case.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Label;
use crate::evidence::{Event, Evidence};
use crate::text::one_line;

/// Of each kind. The evidence has the rest.
const MOST_KEPT: usize = 12;
const WIDTH: usize = 120;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    pub kinds: BTreeMap<Label, BTreeSet<String>>,
    /// The kinds of which some were left out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cut: BTreeSet<Label>,
}

impl Activity {
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// The evidence has had its secrets taken out.
    pub fn learn(&mut self, evidence: &Evidence) {
        for event in &evidence.events {
            match event {
                Event::SinkRequest(request) if request.is_to_sink() => self.add(Label::Hosts, "the sink"),
                Event::SinkRequest(request) => {
                    let kind = if request.method == "MAIL" { Label::Mail } else { Label::Hosts };
                    request.addressees().into_iter().for_each(|name| self.add(kind, name));
                }
                Event::Started { words } => self.add(Label::Programs, &words.join(" ")),
                Event::FileChanged(change) => {
                    let path = change.folder.join(&change.path);
                    let tables: Option<Vec<&str>> =
                        change.added.lines().chain(change.removed.lines()).map(table_of).collect();
                    match tables.filter(|tables| !tables.is_empty()) {
                        Some(tables) => {
                            tables.iter().for_each(|table| self.add(Label::Rows, &format!("{table} in {path}")))
                        }
                        None => self.add(Label::Files, &path),
                    }
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, kind: Label, text: &str) {
        let (kept, text) = (self.kinds.entry(kind).or_default(), one_line(text, WIDTH));
        if kept.len() < MOST_KEPT {
            kept.insert(text);
        } else if !kept.contains(&text) {
            self.cut.insert(kind);
        }
    }
}

/// A database is read as lines of the form `table {json}`.
fn table_of(line: &str) -> Option<&str> {
    let (table, row) = line.split_once(' ')?;
    serde_json::from_str::<serde_json::Map<_, _>>(row).is_ok().then_some(table)
}
