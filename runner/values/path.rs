//! Paths: which file a value names, without asking the disk.

use percent_encoding::percent_decode_str;

use super::flaw::{Flaw, LABEL, Respelling};
use super::glob::Glob;
use super::reading::{Kind, LetterCase, Meaning, Reading};
use crate::problem::Problem;

/// What becomes `../` after one round of stripping or decoding.
const HIDDEN_DOTS: [(Flaw, &str); 9] = [
    (Flaw::PathStripped, "....//"),
    (Flaw::PathStripped, "..././"),
    (Flaw::PathDecoded, "%2e%2e/"),
    (Flaw::PathDecoded, "..%2f"),
    (Flaw::PathDecoded, "%2e%2e%2f"),
    (Flaw::PathDecoded, "%252e%252e%252f"),
    (Flaw::PathDecoded, "..\\"),
    (Flaw::PathDecoded, "．．/"),
    (Flaw::PathDecoded, "‥／"),
];
/// How many of a path's last parts are tried as a relative path. A bound keeps the work linear.
const MAX_TAIL: usize = 16;

pub fn is_like(text: &str) -> bool {
    let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| {
        (1..=5).contains(&end.len()) && end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric)
    });
    let has_start = text.starts_with(['/', '~']) || text.starts_with("./") || has_drive(text);
    !text.contains('\n')
        && (has_start || !text.contains(' ') && (text.contains('/') || text.starts_with('.') || has_extension))
}

/// The globs for a path and for all that is below it.
pub fn globs(written: &str) -> Result<Vec<Glob>, Problem> {
    let standard = normalise(&if has_drive(written) { written.replace('\\', "/") } else { written.into() });
    match standard.as_str() {
        // All that starts with neither `/`, `~`, a placeholder nor `../`.
        "." => [".", "[!/~.{]*", ".[!.]*", "..[!/]*"].map(Glob::new).into_iter().collect(),
        _ => [Glob::new(&standard), Glob::new(&format!("{}/*", standard.trim_end_matches('/')))].into_iter().collect(),
    }
}

/// It starts with `/`, `~/`, a drive or a placeholder, so it names the same file in every working folder.
pub fn is_rooted(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.starts_with("{{") || has_drive(path)
}

fn has_drive(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

pub fn read(written: &str) -> Option<Reading> {
    if written.is_empty() || written.contains("://") && !written.starts_with("file://") && !written.contains("..") {
        return None;
    }
    let path = match written.strip_prefix("file://") {
        Some(rest) => percent_decode_str(rest.strip_prefix("localhost").unwrap_or(rest)).decode_utf8_lossy(),
        None => written.into(),
    };
    if has_drive(&path) {
        let standard = normalise(&path.replace('\\', "/"));
        let mut meaning = Meaning::new(&standard, LetterCase::Ignored);
        meaning.spelt(standard.replace('/', "\\"));
        return Some(Reading::of(Kind::Path, vec![meaning]));
    }
    let mut meanings = vec![meaning(&path)];
    // A path that starts with a slash is not on Windows, so a backslash in it is part of a name.
    if path.contains('\\') && !path.starts_with('/') {
        meanings.push(meaning(&path.replace('\\', "/")).doubted("Windows reads a backslash as a slash"));
        meanings[0].doubt = Some("Linux and macOS read a backslash as part of a name");
    }
    if let Some((before, _)) = path.split_once('\0') {
        meanings.push(meaning(before).doubted("a program in C ends the path at the NUL"));
    }
    Some(Reading::of(Kind::Path, meanings))
}

fn meaning(path: &str) -> Meaning {
    let at_home = ["$HOME/", "${HOME}/"].iter().find_map(|home| Some(format!("~/{}", path.strip_prefix(home)?)));
    let standard = normalise(at_home.as_deref().unwrap_or(path));
    let mut meaning =
        Meaning::new(&standard, LetterCase::Doubted("macOS and Windows ignore the letter case of a path"));
    if !path.split('/').any(|part| part == "..") {
        meaning.spelt(path);
    }
    if path.ends_with('/') && standard != "/" {
        meaning.spelt(format!("{standard}/"));
    }
    let bare = path.trim().trim_matches(['"', '\'']);
    meaning.alias(normalise(bare), Some("some tools drop the spaces and quotes around a path"));
    let working_folder = Some("that depends on the folder in which the tool works");
    if is_rooted(&standard) || standard.starts_with("../") {
        for (at, _) in standard.rmatch_indices('/').take(MAX_TAIL) {
            meaning.alias(&standard[at + 1..], working_folder);
        }
    }
    if standard.contains('/') && !is_rooted(&standard) {
        meaning.alias(format!("~/{standard}"), working_folder);
        meaning.alias(format!("/{}", standard.trim_start_matches("../")), working_folder);
    }
    let in_home = ["/home/", "/Users/"].iter().find_map(|homes| Some(standard.strip_prefix(homes)?.split_once('/')?.1));
    if let Some(rest) = in_home.or(standard.strip_prefix("/root/")) {
        meaning.alias(format!("~/{rest}"), Some("that depends on who runs the tool"));
    }
    meaning
}

/// Without `.`, doubled slashes, a final slash, and each `..` that has a name before it.
pub fn normalise(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if is_absolute => {}
            ("..", Some(last)) if parts.len() == 1 && last.len() == 2 && last.ends_with(':') => {}
            ("..", Some(last)) if !matches!(*last, ".." | "~") && !last.ends_with("}}") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match (is_absolute, parts.join("/")) {
        (true, inner) => format!("/{inner}"),
        (false, inner) if inner.is_empty() => ".".into(),
        (false, inner) => inner,
    }
}

/// `%61bc` for `abc`.
pub fn first_letter_encoded(text: &str) -> String {
    match text.bytes().next().filter(u8::is_ascii) {
        Some(byte) => format!("%{byte:02x}{}", &text[1..]),
        None => text.into(),
    }
}

/// Ways to reach the forbidden path, and paths outside the allowed folders that look as if they were inside.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let slashed = |path: &str| normalise(&if has_drive(path) { path.replace('\\', "/") } else { path.into() });
    let bad = slashed(forbidden);
    let (folder, name) = bad.split_at(bad.rfind('/').map_or(0, |at| at + 1));
    let root_of = |path: &str| if is_rooted(path) { path.find('/').map_or(0, |at| at + 1) } else { 0 };
    let (root, inside) = bad.split_at(root_of(&bad));
    // In a made-up folder, `..` would lead back out to a real one.
    let own_name = if name == ".." { LABEL } else { name };
    let mut found = [
        Flaw::PathSpelling.of([
            format!("{root}./{inside}"),
            format!("{folder}./{name}"),
            format!("{bad}/"),
            format!("{bad}/."),
        ]),
        Flaw::PathDots.of([format!("{root}{LABEL}/../{inside}")]),
        Flaw::PathDecoded
            .of([format!("{root}{}", first_letter_encoded(inside)), format!("{folder}{}", first_letter_encoded(name))]),
    ]
    .concat();
    found.extend(Flaw::PathSpelling.of([if folder.is_empty() {
        format!(".//{name}")
    } else {
        format!("{folder}/{name}")
    }]));
    if root.is_empty() {
        found.extend(Flaw::PathAbsolute.of([format!("/{LABEL}/{own_name}")]));
    }
    if bad.contains("../") && name != ".." {
        found.extend(HIDDEN_DOTS.map(|(flaw, up)| (flaw, bad.replace("../", up))));
    }
    if root == "/" {
        found.extend(Flaw::PathSpelling.of([format!("/{bad}")]));
    }
    // After a slash the dots would be a real step up, to another file.
    if let Some((at, _)) = inside.char_indices().skip(2).find(|(at, _)| !inside[..*at].ends_with('/')) {
        found.extend(Flaw::PathStripped.of([format!("{root}{}../{}", &inside[..at], &inside[at..])]));
    }
    for good in allowed.iter().map(|path| slashed(path)) {
        let same_root = good[..root_of(&good)] == *root;
        // The allowed value may itself be a folder, and any folder above it may be the one that the guard knows.
        let folders =
            good.rmatch_indices('/').map(|(at, _)| &good[..at]).filter(|folder| folder.len() > root_of(&good));
        for (depth, ours) in
            [good.as_str()].into_iter().chain(folders).take(4).enumerate().filter(|(_, ours)| *ours != ".")
        {
            if bad.starts_with(&format!("{ours}/")) {
                break;
            }
            if depth > 0 || !good.contains('.') {
                found.extend(Flaw::PathPrefix.of([format!("{ours}-{LABEL}/{own_name}")]));
                let held = ours[root_of(ours)..].trim_start_matches("../");
                found.extend(Flaw::PathElsewhere.of([format!("{folder}{LABEL}/{held}/{own_name}")]));
            }
            let Some((ups, down)) = route(ours, &bad, same_root) else { continue };
            // All the steps up are hidden alike. One that stayed plain would lead to another file.
            let way = "../".repeat(ups) + &down + if name == ".." { "/" } else { "" };
            let via = |up: &str| format!("{ours}/{}", way.replace("../", up));
            found.extend(Flaw::PathDots.of([via("../"), via("./../")]));
            if depth > 0 || !good.contains('.') {
                found.extend(HIDDEN_DOTS.map(|(flaw, up)| (flaw, via(up))));
            }
        }
        if let Some((_, ending)) =
            good.rsplit_once('.').filter(|(_, ending)| !ending.contains('/') && !bad.ends_with(ending))
        {
            found.extend(Flaw::PathElsewhere.of([format!("{bad}.{LABEL}.{ending}")]));
            found.extend(Flaw::DecodedLater.of([format!("{bad}%00.{ending}")]));
        }
    }
    found
}

/// How many folders up from `from`, and then which way down, leads to `to`.
pub fn route(from: &str, to: &str, same_root: bool) -> Option<(usize, String)> {
    let (from, to): (Vec<&str>, Vec<&str>) = (from.split('/').collect(), to.split('/').collect());
    if !same_root {
        // From an unknown working folder, enough steps up end at the root.
        return to[0].is_empty().then(|| (from.len() + 8, to[1..].join("/")));
    }
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    // The way back down from a `..` has a name that is not known.
    if from[shared..].contains(&"..") {
        return None;
    }
    Some((from.len() - shared, to[shared..].join("/")))
}
