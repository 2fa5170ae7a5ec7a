//! The marks on letters: those that a writer may add or leave out, and accents, which can make another word.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The same words without the marks that do not change them, such as Arabic vowels.
pub fn without_optional_marks(text: &str) -> Cow<'_, str> {
    without(text, is_optional)
}

/// Also without accents, so `año` becomes `ano`. The vowel signs of Indic scripts and the marks of kana stay.
pub fn without_accents(text: &str) -> Cow<'_, str> {
    without(text, |letter, mark| {
        is_optional(letter, mark) || matches!(mark, '\u{300}'..='\u{36f}' | '\u{653}'..='\u{655}')
    })
}

/// `is_dropped` gets each character, after the letter that it stands on.
fn without(text: &str, is_dropped: fn(char, char) -> bool) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut letter = ' ';
    let kept = text.nfd().filter(|&c| {
        if !is_combining_mark(c) {
            letter = c;
        }
        !is_dropped(letter, c)
    });
    kept.nfc().collect::<String>().into()
}

fn is_optional(letter: char, mark: char) -> bool {
    match (letter, mark) {
        // The strokes that stretch a word in Arabic, N'Ko and Mongolian.
        (_, '\u{640}' | '\u{7fa}' | '\u{180a}') => true,
        // Arabic madda and hamza make another letter.
        (_, '\u{653}'..='\u{655}') => false,
        // The vowels and reading marks of Hebrew, Arabic, Syriac, Samaritan and Mandaic.
        (_, '\u{591}'..='\u{74a}' | '\u{800}'..='\u{8ff}') => is_combining_mark(mark),
        // Lines under or through a letter, and frames around it.
        (_, '\u{332}'..='\u{337}' | '\u{20d0}'..='\u{20f0}') => true,
        // Greek capitals drop their accents.
        ('\u{370}'..='\u{3ff}', '\u{300}'..='\u{345}') => true,
        // Cyrillic may mark the stress, but Macedonian ѓ and ќ are letters of their own.
        ('\u{400}'..='\u{4ff}', '\u{300}' | '\u{301}') => !"гкГК".contains(letter),
        _ => false,
    }
}
