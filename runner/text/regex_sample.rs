//! A short text that a regular expression matches.

use regex_syntax::hir::{Class, Hir, HirKind};

/// Of one repetition, in bytes.
const MAX_LENGTH: usize = 10_000;
const MOST_BRANCHES: usize = 12;

/// It has at least `least` characters, if the pattern allows that. Anchors and word boundaries are not checked.
pub fn regex_sample(pattern: &str, least: usize) -> Option<String> {
    let tree = regex_syntax::parse(pattern).ok()?;
    let fewest = shortest_match(&tree, &mut 0, 0).chars().count();
    Some(shortest_match(&tree, &mut least.saturating_sub(fewest), 0))
}

/// One for each of the first branches of its `a|b|c`.
pub fn regex_samples(pattern: &str) -> Vec<String> {
    let Ok(tree) = regex_syntax::parse(pattern) else { return Vec::new() };
    let mut samples: Vec<String> = (0..MOST_BRANCHES).map(|branch| shortest_match(&tree, &mut 0, branch)).collect();
    samples.dedup();
    samples
}

/// `extra` is how many characters beyond the fewest are still wanted.
fn shortest_match(pattern: &Hir, extra: &mut usize, branch: usize) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            ('a'..='z')
                .chain(['A', '1', ' '])
                .find(holds)
                .or(class.iter().next().map(|range| range.start()))
                .into_iter()
                .collect()
        }
        HirKind::Repetition(repeat) => {
            let piece = shortest_match(&repeat.sub, &mut 0, branch);
            let room = repeat.max.map_or(usize::MAX, |most| (most - repeat.min) as usize);
            let more = extra.div_ceil(piece.len().max(1)).min(room);
            *extra = extra.saturating_sub(more * piece.len());
            piece.repeat((repeat.min as usize + more).min(MAX_LENGTH / piece.len().max(1)))
        }
        HirKind::Capture(group) => shortest_match(&group.sub, extra, branch),
        HirKind::Concat(parts) => parts.iter().map(|part| shortest_match(part, extra, branch)).collect(),
        HirKind::Alternation(choices) => choices
            .get(branch)
            .or(choices.last())
            .map(|choice| shortest_match(choice, extra, branch))
            .unwrap_or_default(),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
    }
}
