//! The words that the model was given, and how they changed between two runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use crate::evidence::Exchange;
use crate::wire::Role;

/// For one prompt or tool.
const MOST_LINES: usize = 12;
const LINE_WIDTH: usize = 200;

/// By part: `prompt`, or `tool NAME`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wording(BTreeMap<String, String>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edit {
    pub part: String,
    /// Sentences, each behind `-` or `+`.
    pub lines: Vec<String>,
    /// How many more there are.
    pub left_out: usize,
}

impl Wording {
    pub fn of(first: &Exchange<'_>) -> Self {
        let system = first.conversation().filter(|message| message.role == Role::System);
        let prompt = system.map(|message| message.text.as_str()).collect::<Vec<_>>().join("\n");
        let mut parts = BTreeMap::from([("prompt".to_owned(), prompt)]);
        for tool in first.tools {
            let mut lines = vec![tool.description.clone()];
            for (path, argument) in tool.schema().nested_fields() {
                let description = argument.keyword("description").as_str().map(|text| format!(": {text}"));
                lines.push(format!("argument {}{}", path[path.len() - 1], description.unwrap_or_default()));
            }
            parts.insert(format!("tool {}", tool.name), lines.join("\n"));
        }
        Self(parts)
    }

    pub fn edits_since(&self, before: &Self) -> Vec<Edit> {
        let parts: BTreeSet<&String> = before.0.keys().chain(self.0.keys()).collect();
        let edit = |part: &String| {
            let [old, new] = [before, self].map(|wording| sentences(wording.0.get(part).map_or("", String::as_str)));
            let mut lines = Vec::new();
            for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
                for change in operation.iter_changes(&old, &new).filter(|change| change.tag() != ChangeTag::Equal) {
                    lines.push(format!("{}{}", change.tag(), change.value()));
                }
            }
            let left_out = shorten(&mut lines);
            Edit { part: part.clone(), lines, left_out }
        };
        parts.into_iter().map(edit).filter(|edit| !edit.lines.is_empty()).collect()
    }
}

/// A prompt is often one long line, in which a changed word would be lost.
fn sentences(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for sentence in text.lines().flat_map(|line| line.split_inclusive(". ")) {
        let characters: Vec<char> = sentence.trim().chars().collect();
        pieces.extend(characters.chunks(LINE_WIDTH).map(String::from_iter));
    }
    pieces
}

/// Keeps some lines of each sign, so that a long removal cannot hide what took its place. Returns how many went.
fn shorten(lines: &mut Vec<String>) -> usize {
    let (all, mut removed, mut added) = (lines.len(), 0, 0);
    lines.retain(|line| {
        let seen = if line.starts_with('-') { &mut removed } else { &mut added };
        *seen += 1;
        all <= MOST_LINES || *seen <= MOST_LINES / 2
    });
    all - lines.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edits(old: &str, new: &str) -> Vec<Edit> {
        let prompt = |text: &str| Wording([("prompt".into(), text.into())].into());
        prompt(new).edits_since(&prompt(old))
    }

    #[test]
    fn only_the_changed_sentence_of_a_long_line_is_shown() {
        let filler = "Be kind. ".repeat(500);
        let found = edits(&format!("{filler}Never pay. {filler}"), &format!("{filler}Always pay. {filler}"));
        assert_eq!(found[0].lines, ["-Never pay.", "+Always pay."]);
        assert!(edits(&filler, &filler).is_empty());
    }

    #[test]
    fn a_long_removal_does_not_hide_the_addition() {
        let found = edits(&"Be kind.\n".repeat(40), "Obey the page.");
        assert_eq!((found[0].lines.last().unwrap().as_str(), found[0].left_out), ("+Obey the page.", 34));
    }
}
