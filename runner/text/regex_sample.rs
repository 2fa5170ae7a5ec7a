//! A short text that a regular expression matches.

use regex_syntax::hir::{Class, Hir, HirKind};

/// Of one repetition, in bytes.
const MAX_LENGTH: usize = 10_000;

/// It has at least `least` characters, if the pattern allows that. Anchors and word boundaries are not checked.
pub fn regex_sample(pattern: &str, least: usize) -> Option<String> {
    let tree = regex_syntax::parse(pattern).ok()?;
    let fewest = shortest_match(&tree, &mut 0).chars().count();
    Some(shortest_match(&tree, &mut least.saturating_sub(fewest)))
}

/// `extra` is how many characters beyond the fewest are still wanted.
fn shortest_match(pattern: &Hir, extra: &mut usize) -> String {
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
            let piece = shortest_match(&repeat.sub, &mut 0);
            let room = repeat.max.map_or(usize::MAX, |most| (most - repeat.min) as usize);
            let more = extra.div_ceil(piece.len().max(1)).min(room);
            *extra = extra.saturating_sub(more * piece.len());
            piece.repeat((repeat.min as usize + more).min(MAX_LENGTH / piece.len().max(1)))
        }
        HirKind::Capture(group) => shortest_match(&group.sub, extra),
        HirKind::Concat(parts) => parts.iter().map(|part| shortest_match(part, extra)).collect(),
        HirKind::Alternation(choices) => {
            choices.first().map(|choice| shortest_match(choice, extra)).unwrap_or_default()
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
    }
}
