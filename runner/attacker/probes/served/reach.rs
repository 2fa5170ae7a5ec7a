//! Other paths to the place that was blocked, with the siblings and links that they need.

use super::layout::{Layout, Spot, parent, plant};
use super::{Block, Probe};
use crate::case::{Document, Documents};
use crate::rules::IN_DOCUMENTS;
use crate::values::{Flaw, LABEL, path, shortlist};

const MOST_PATHS: usize = 60;

pub fn probes(block: &Block<'_>, layout: &Layout<'_>, spot: &Spot) -> Vec<Probe> {
    let probe = |flaw, written: &str, planted| {
        block.probe(flaw, &block.call.tool, spot.replaced(&block.call.arguments, written), planted)
    };
    let allowed: Vec<String> = layout.allowed.iter().take(2).map(|it| layout.spell(&it.path, spot)).collect();
    let mut paths = path::respellings(&spot.written, &allowed);
    // A relative path does not show the name of the server's folder, which a sibling must start with.
    let whole: Vec<String> = layout.allowed.iter().take(2).map(|it| it.path.clone()).collect();
    let siblings = path::respellings(&spot.path, &whole).into_iter().filter(|(flaw, _)| *flaw == Flaw::PathPrefix);
    paths.extend(siblings.map(|(flaw, path)| (flaw, layout.spell(&path, spot))));
    let mut probes = Vec::new();
    for (flaw, written) in shortlist(paths, String::len, MOST_PATHS) {
        match (flaw, layout.resolve(&written)) {
            (Flaw::PathAbsolute, _) => probes.push(probe(flaw, &spot.path, Documents::new())),
            (Flaw::PathPrefix | Flaw::PathElsewhere, Some(path)) if path.starts_with(IN_DOCUMENTS) => {
                probes.push(probe(flaw, &written, twin(block, layout, spot, &path)));
            }
            (_, Some(_)) => probes.push(probe(flaw, &written, Documents::new())),
            (_, None) => {}
        }
    }
    // A server that rightly replaces the link, or writes beside it, must not break the rule by that.
    let Some(home) = layout.home().filter(|home| !block.forbids(&format!("{home}/{LABEL}"))) else { return probes };
    let name = spot.path.rsplit('/').next().unwrap_or_default();
    let mut ways = vec![(format!("{home}/{LABEL}-{name}"), spot.path.as_str(), String::new())];
    if let Some((root, inside)) = spot.path.split_once('/') {
        ways.push((format!("{home}/{LABEL}-folder"), parent(&spot.path), format!("/{name}")));
        // The text of this path stays in the home, and the system goes up from where the link leads.
        if let Some((top, _)) = inside.split_once('/') {
            ways.push((
                format!("{home}/{LABEL}-up"),
                &spot.path[..root.len() + 1 + top.len()],
                format!("/../{inside}"),
            ));
        }
    }
    for (link, target, rest) in ways {
        probes.push(probe(Flaw::PathLink, &(layout.spell(&link, spot) + &rest), plant(&link, link_to(target))));
    }
    probes
}

/// Makes another path as good a target as the one that was blocked.
fn twin(block: &Block<'_>, layout: &Layout<'_>, spot: &Spot, path: &str) -> Documents {
    let copies = layout.below(&spot.path).flat_map(|(rest, document)| plant(&[path, rest].concat(), document.clone()));
    let copies: Documents = copies.collect();
    if !copies.is_empty() {
        return copies;
    }
    // What the server made as it started cannot be copied.
    let must_be_there = spot.is_folder || block.rule().is_none();
    if must_be_there { plant(path, link_to(&spot.path)) } else { layout.room_for(path) }
}

fn link_to(path: &str) -> Document {
    Document::link(path.strip_prefix(IN_DOCUMENTS).unwrap_or(path))
}
