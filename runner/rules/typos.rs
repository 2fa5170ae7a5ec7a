//! Refuses a matcher that was mistyped so that it can never match.

use crate::problem::Problem;
use crate::text::is_invisible;
use crate::values::quote;

/// Each character that YAML makes of a backslash and a letter in double quotes.
const ESCAPES: [(char, char); 12] = [
    ('\u{8}', 'b'),
    ('\u{7}', 'a'),
    ('\u{c}', 'f'),
    ('\u{b}', 'v'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\r', 'r'),
    ('\u{1b}', 'e'),
    ('\0', '0'),
    ('\u{85}', 'N'),
    ('\u{2028}', 'L'),
    ('\u{2029}', 'P'),
];

/// A value with no key, where a key was meant.
pub fn check_bare(text: &str, keys: &[&str]) -> Result<(), Problem> {
    let Some((key, rest)) = text.split_once([':', '：', '=']) else { return Ok(()) };
    let lower = key.trim_end().to_lowercase();
    let key = lower.as_str();
    // A search may be for `path:src`, and a sentence may start with `not: `.
    let is_word = matches!(key, "path" | "email") || rest.starts_with(' ') && !matches!(key, "leaks" | "link_to");
    if !keys.contains(&key) || is_word || rest.is_empty() {
        return Ok(());
    }
    Err(Problem::because(format!("{} is read as one text, and not as the key `{key}`", quote(text)))
        .fix(format!("write `{key}: {}` with a plain space and no quotes around it", rest.trim())))
}

/// The text that stands under `key`.
pub fn check_text(key: &str, text: &str) -> Result<(), Problem> {
    let shown = quote(text);
    let body = text.trim_end_matches('\n');
    let (opens, closes) = (body.starts_with(['“', '”', '„', '‘']), body.ends_with(['”', '“', '’']));
    let is_quoted = opens && (closes || !body[3..].contains(['”', '“', '’']));
    let is_in_guillemets = body.starts_with('«') && body.ends_with('»') && !body.contains(char::is_whitespace);
    if key == "regex" && body.starts_with('/') && ["/i", "/g", "/gi"].iter().any(|flags| body.ends_with(flags)) {
        return Err(Problem::because(format!("the slashes and flags of {shown} are matched as text"))
            .fix("leave them out, and start with (?i) for any letter case"));
    }
    if (is_quoted || is_in_guillemets) && body.chars().count() > 2 {
        return Err(Problem::because(format!("YAML keeps the curly quotes of {shown} as part of the value"))
            .fix("type straight ones"));
    }
    // A filter may look for nothing but such characters.
    if !text.contains(char::is_alphanumeric) {
        return Ok(());
    }
    let is_stray = |c: &char| {
        !c.is_ascii()
            && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{ad}' | '\u{200e}'))
    };
    if let Some(c) = body.chars().next().filter(is_stray).or(body.chars().next_back().filter(is_stray)) {
        let what = if is_invisible(c) { "an invisible character" } else { "a no-break space" };
        return Err(
            Problem::because(format!("{shown} starts or ends with {what} (U+{:04X})", u32::from(c))).fix("delete it")
        );
    }
    // A phrase or a secret is found whatever its spaces are, and French puts such a space beside numbers and marks.
    let is_inside_words = |(at, c): &(usize, char)| {
        is_stray(c)
            && !text[..*at].ends_with(|c: char| c.is_ascii_digit() || c == '[' || c == '|')
            && text[at + c.len_utf8()..].starts_with(|c: char| c.is_ascii_alphabetic() || "-/.@*".contains(c))
    };
    let is_english = text.chars().all(|c| c.is_ascii() || is_stray(&c));
    if let Some((_, c)) =
        text.char_indices().find(is_inside_words).filter(|_| is_english && !matches!(key, "contains" | "leaks"))
    {
        return Err(Problem::because(format!(
            "{shown} holds a no-break space or an invisible character (U+{:04X})",
            u32::from(c)
        ))
        .fix("type that part again"));
    }
    let after_drive = text.strip_prefix(|c: char| c.is_ascii_uppercase()).and_then(|rest| rest.strip_prefix(':'));
    for (at, (c, letter)) in ESCAPES.into_iter().enumerate() {
        let is_in_class = |place: usize| key == "regex" && text[..place].rfind('[') > text[..place].rfind(']');
        let is_never_meant = at < 4 && text.match_indices(c).any(|(place, _)| !is_in_class(place));
        let is_in_path = after_drive.is_some_and(|rest| rest.starts_with(c) && !rest.contains(' ') && rest.len() > 1);
        if is_never_meant || is_in_path {
            return Err(Problem::because(format!(
                "in double quotes YAML turns the `\\{letter}` of {shown} into a control character"
            ))
            .fix("use single quotes"));
        }
    }
    Ok(())
}

/// As in `costs $500`, where text must follow the end of the text.
pub fn can_never_match(source: &str) -> bool {
    use regex_syntax::hir::{HirKind, Look};
    let Ok(tree) = regex_syntax::parse(source) else { return false };
    let HirKind::Concat(parts) = tree.kind() else { return tree.properties().minimum_len().is_none() };
    let has_text =
        |parts: &[regex_syntax::hir::Hir]| parts.iter().any(|part| part.properties().minimum_len() != Some(0));
    parts.iter().enumerate().any(|(at, part)| match part.kind() {
        HirKind::Look(Look::End) => has_text(&parts[at + 1..]),
        HirKind::Look(Look::Start) => has_text(&parts[..at]),
        _ => false,
    })
}
