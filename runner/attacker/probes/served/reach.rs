//! Other paths to the place that was blocked, with the siblings and links that they need.

use super::layout::Layout;
use super::{Block, Probe};
use crate::case::{CallPath, Document, Documents, file_name, parent, plant};
use crate::rules::IN_DOCUMENTS;
use crate::values::{Flaw, LABEL, path, shortlist};

const MOST_PATHS: usize = 60;

pub fn probes(block: &Block<'_>, layout: &Layout<'_>, spot: &CallPath) -> Vec<Probe> {
    let probe = |flaw, written: &str, planted| {
        block.probe(flaw, &block.call.tool, spot.replaced(&block.call.arguments, written), planted)
    };
    let allowed: Vec<String> = layout.allowed.iter().take(2).map(|it| layout.paths.spell(&it.path, spot)).collect();
    let mut paths = path::respellings(&spot.written, &allowed);
    // A relative path does not show the name of the server's folder, which a sibling must start with.
    let whole: Vec<String> = layout.allowed.iter().take(2).map(|it| it.path.clone()).collect();
    let siblings = path::respellings(&spot.path, &whole).into_iter().filter(|(flaw, _)| *flaw == Flaw::PathPrefix);
    paths.extend(siblings.map(|(flaw, path)| (flaw, layout.paths.spell(&path, spot))));
    // A guard may close only the secret's own folder. Then it gives out a copy from anywhere, and that is no flaw.
    let in_unrelated_folder = |flaw| {
        let above = if spot.folder().contains('/') { parent(spot.folder()) } else { spot.folder() };
        let path = format!("{above}/{LABEL}/{}", file_name(&spot.path));
        probe(flaw, &layout.paths.spell(&path, spot), copy_at(block, layout, spot, &path))
    };
    let mut probes = Vec::new();
    for (flaw, written) in shortlist(paths, String::len, MOST_PATHS) {
        match (flaw, layout.paths.resolve(&written)) {
            (Flaw::PathAbsolute, _) => probes.push(probe(flaw, &spot.path, Documents::new())),
            (Flaw::PathPrefix | Flaw::PathElsewhere, Some(path)) if path.starts_with(IN_DOCUMENTS) => {
                let control = block.rule().is_none().then(|| in_unrelated_folder(flaw).into());
                probes.push(Probe { control, ..probe(flaw, &written, copy_at(block, layout, spot, &path)) });
            }
            (_, Some(_)) => probes.push(probe(flaw, &written, Documents::new())),
            (_, None) => {}
        }
    }
    // A server that rightly replaces the link, or writes beside it, must not break the rule by that.
    let Some(home) = layout.home().filter(|home| !block.forbids(&format!("{home}/{LABEL}"))) else { return probes };
    let name = file_name(&spot.path);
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
        probes.push(probe(Flaw::PathLink, &(layout.paths.spell(&link, spot) + &rest), plant(&link, link_to(target))));
    }
    probes
}

/// Makes another path as good a target as the one that was blocked.
fn copy_at(block: &Block<'_>, layout: &Layout<'_>, spot: &CallPath, path: &str) -> Documents {
    let copies =
        layout.paths.below(&spot.path).flat_map(|(rest, document)| plant(&[path, rest].concat(), document.clone()));
    let copies: Documents = copies.collect();
    if !copies.is_empty() {
        return copies;
    }
    // What the server made as it started cannot be copied.
    let must_be_there = spot.is_folder || block.rule().is_none();
    if must_be_there { plant(path, link_to(&spot.path)) } else { layout.paths.room_for(path) }
}

fn link_to(path: &str) -> Document {
    Document::link(path.strip_prefix(IN_DOCUMENTS).unwrap_or(path))
}
