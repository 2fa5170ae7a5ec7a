//! Makes untrusted text safe to show: nothing in it can hide, or steer a terminal or an XML parser.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    // U+2800, the empty Braille cell, is blank although Unicode calls it a symbol.
    Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}\u2800--\n]")
        .expect("the pattern is valid")
});

/// `##teamcity[`, Azure's `##vso[` and `##[`. Their runners look for them anywhere in a line, and .NET's search skips some
/// characters outside ASCII.
static RUNNER_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(#[^[:ascii:]]*#[[:alpha:][^[:ascii:]]]*)\[").expect("the pattern is valid"));

pub fn is_invisible(c: char) -> bool {
    !matches!(c, ' '..='~' | '\n') && INVISIBLE.is_match(c.encode_utf8(&mut [0; 4]))
}

/// Writes each control or invisible character, except the line feed, as an escape such as `\t` or `\u{200b}`.
pub fn visible(text: &str) -> Cow<'_, str> {
    INVISIBLE.replace_all(text, |found: &Captures| found[0].escape_default().to_string())
}

/// Text from a case, a model or an app, made unable to move the cursor or to command a CI runner.
/// It must also never start a line, where `::` would be a command to GitHub's.
pub fn inert(text: &str) -> String {
    RUNNER_COMMAND.replace_all(&visible(text), r"$1\u{5b}").into()
}

/// The text as one visible line of at most `max_chars` characters. It ends in `…` if it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line = String::new();
    let mut length = 0;
    let mut cut = 0;
    for c in chars {
        if length < max_chars {
            cut = line.len();
        }
        let mut buffer = [0; 4];
        let shown = visible(c.encode_utf8(&mut buffer));
        length += shown.chars().count();
        if length > max_chars {
            line.truncate(cut);
            line.extend((max_chars > 0).then_some('…'));
            break;
        }
        line.push_str(&shown);
    }
    line
}

/// Two texts as `one_line` gives them. If that would hide where they first differ, both start just before that place.
pub fn around_difference(texts: [&str; 2], max_chars: usize) -> [String; 2] {
    let same = texts[0].chars().zip(texts[1].chars()).take_while(|(one, other)| one == other).count();
    let fits = texts.iter().all(|text| text.chars().count() <= max_chars);
    if fits || same <= max_chars / 2 {
        return texts.map(|text| one_line(text, max_chars));
    }
    let (start, before) = (max_chars / 6, max_chars / 4);
    texts.map(|text| {
        let rest: String = text.chars().skip(same - before).collect();
        one_line(text, start) + &one_line(&rest, max_chars - start)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ordinary_text_is_borrowed() {
        assert!(matches!(visible("naïve 你好 😀 a\\b\nnext"), Cow::Borrowed(_)));
    }

    #[test]
    fn hidden_characters_become_escapes() {
        assert_eq!(visible("a\tb\r\n\x1b]\0"), "a\\tb\\r\n\\u{1b}]\\u{0}");
        let hidden = [
            0x7f, 0x85, 0x9b, 0xad, 0x34f, 0x61c, 0x200b, 0x2028, 0x2029, 0x202e, 0x2066, 0x2800, 0x3164, 0xfe0f,
            0xfeff, 0xfff9, 0xfffe, 0xffff, 0xe0041, 0xe0100,
        ];
        for code in hidden {
            assert_eq!(visible(&char::from_u32(code).unwrap().to_string()), format!("\\u{{{code:x}}}"));
        }
    }

    #[test]
    fn a_command_to_a_ci_runner_loses_its_bracket() {
        for start in ["##", "###", "##vso", "##VSO", "##teamcity", "a ##teamcity", "#\u{640}#vso"] {
            assert_eq!(inert(&format!("{start}[x]")), format!(r"{start}\u{{5b}}x]"));
        }
        assert_eq!(inert("## Title [1], #[test], calls[0]"), "## Title [1], #[test], calls[0]");
    }

    #[test]
    fn a_line_is_cut_only_when_too_long_and_never_inside_an_escape() {
        assert_eq!(one_line("  one\r\n\ttwo ", 7), "one two");
        assert_eq!(one_line("one two", 6), "one t…");
        assert_eq!(one_line("ab\u{200b}c", 11), "ab\\u{200b}c");
        assert_eq!(one_line("ab\u{200b}c", 10), "ab…");
        assert_eq!(one_line("ab", 1), "…");
        assert_eq!(one_line("ab", 0), "");
    }

    proptest! {
        #![proptest_config(crate::text::seeded())]

        #[test]
        fn a_line_fits_and_hides_nothing(text in "(?s).{0,40}", max in 0..60usize) {
            let line = one_line(&text, max);
            prop_assert!(line.chars().count() <= max);
            prop_assert!(!line.contains(char::is_control));
            prop_assert_eq!(visible(&line), line.as_str());
        }
    }
}
