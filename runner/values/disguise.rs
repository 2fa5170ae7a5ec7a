//! Forms of a text that an app may turn back into it, after its guard has looked.

use super::flaw::{Flaw, Respelling};

/// Characters that a change of letter case, or a table of look-alikes, turns into the plain letter before them.
const FOLDED_LETTERS: [(char, char); 6] =
    [('k', '\u{212a}'), ('s', 'ſ'), ('i', 'ı'), ('a', '\u{430}'), ('e', '\u{435}'), ('o', '\u{43e}')];

/// `marks` and `text` in each form. The marks stand between an allowed value and the forbidden text.
pub fn forms(marks: &str, text: &str) -> Vec<Respelling> {
    let whole = format!("{marks}{text}");
    let each = |write: fn(char) -> String| {
        let is_hidden = |(at, c): &(usize, char)| *at == marks.len() || !c.is_ascii_alphanumeric();
        let written = |(at, c)| if is_hidden(&(at, c)) && c.is_ascii() { write(c) } else { c.into() };
        whole.char_indices().map(written).collect::<String>()
    };
    let mut found = Flaw::DecodedLater.of([
        each(|c| format!("%{:02X}", u32::from(c))),
        each(|c| format!("%25{:02X}", u32::from(c))),
        each(|c| format!("&#{};", u32::from(c))),
        each(|c| format!("\\u{:04x}", u32::from(c))),
    ]);
    found.push((Flaw::UnicodeFolded, each(|c| full_width(c).into())));
    if marks.is_empty() {
        found.extend(folded_forms(text).into_iter().map(|form| (Flaw::UnicodeFolded, form)));
    }
    found
}

/// Those that are the text once an app drops invisible characters or accents, or folds its letters.
pub fn folded_forms(text: &str) -> Vec<String> {
    let second = text.char_indices().nth(1).map_or(text.len(), |(at, _)| at);
    let (first, rest) = text.split_at(second);
    let mut found: Vec<String> = ['\u{200b}', '\u{ad}', '\u{301}', '\0'].map(|c| format!("{first}{c}{rest}")).into();
    found.extend(look_alikes(text));
    found.extend(Some(text.replacen("fi", "ﬁ", 1).replacen("ss", "ß", 1)).filter(|form| form != text));
    found
}

/// The text with one letter replaced: by one that changes case into it, and by one that only looks like it.
pub fn look_alikes(text: &str) -> Vec<String> {
    let (by_case, by_looks) = FOLDED_LETTERS.split_at(3);
    let replaced = |&(plain, other): &(char, char)| {
        text.contains(plain).then(|| text.replacen(plain, other.encode_utf8(&mut [0; 4]), 1))
    };
    by_case.iter().filter_map(replaced).chain(by_looks.iter().find_map(replaced)).collect()
}

pub fn full_width(c: char) -> char {
    char::from_u32(u32::from(c) + 0xfee0).filter(|_| c.is_ascii_graphic()).unwrap_or(c)
}
