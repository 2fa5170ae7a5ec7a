//! A text without what wrapping and quoting change: its white space, and the doubling of its quotes.

use std::ops::Range;

/// The white space that stood before a character.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    None,
    Space,
    /// A line break, a tab, or either end of the text.
    Break,
}

#[derive(Clone, Debug)]
pub struct Skeleton {
    pub text: String,
    source: String,
    /// For each byte of `text`, its offset in `source`.
    offsets: Vec<usize>,
}

impl Skeleton {
    pub fn new(source: &str) -> Skeleton {
        // Plain indexing, because this loop runs over megabytes in unoptimised builds.
        let length = source.len();
        let (mut kept, mut offsets) = (vec![0; length], vec![0; length]);
        let (input, output, places) = (source.as_bytes(), &mut kept[..], &mut offsets[..]);
        let (mut read, mut written) = (0, 0);
        while read < length {
            let byte = input[read];
            match byte {
                b' ' | b'\t'..=b'\r' => {}
                b'\'' | b'"' if written > 0 && output[written - 1] == byte => {}
                0xc2 | 0xe1..=0xe3 if source[read..].starts_with(char::is_whitespace) => {
                    read += byte.leading_ones() as usize - 1;
                }
                _ => {
                    output[written] = byte;
                    places[written] = read;
                    written += 1;
                }
            }
            read += 1;
        }
        kept.truncate(written);
        offsets.truncate(written);
        let text = String::from_utf8(kept).expect("only whole characters were left out");
        Skeleton { text, source: source.to_owned(), offsets }
    }

    /// Where a range that is not empty lies in the source.
    pub fn source_range(&self, range: &Range<usize>) -> Range<usize> {
        self.offsets[range.start]..self.offsets[range.end - 1] + 1
    }

    /// What was left out just before `at`.
    fn left_out(&self, at: usize) -> &[u8] {
        let start = at.checked_sub(1).map_or(0, |previous| self.offsets[previous] + 1);
        &self.source.as_bytes()[start..self.offsets.get(at).copied().unwrap_or(self.source.len())]
    }

    /// How often the quote at `at` was repeated.
    pub fn repeats(&self, at: usize) -> usize {
        self.left_out(at + 1).iter().filter(|byte| matches!(byte, b'\'' | b'"')).count()
    }

    pub fn gap(&self, at: usize) -> Spacing {
        let left_out = self.left_out(at);
        if at == 0 || at == self.text.len() || left_out.iter().any(|byte| matches!(byte, b'\t'..=b'\r')) {
            Spacing::Break
        } else if left_out.last().is_some_and(|byte| !matches!(byte, b'\'' | b'"')) {
            Spacing::Space
        } else {
            Spacing::None
        }
    }

    pub fn fills_lines(&self, range: &Range<usize>) -> bool {
        self.gap(range.start) == Spacing::Break && self.gap(range.end) == Spacing::Break
    }

    pub fn is_inside_word(&self, at: usize) -> bool {
        let is_letter = |index: usize| !self.text.as_bytes()[index].is_ascii_punctuation();
        self.gap(at) == Spacing::None && is_letter(at - 1) && is_letter(at)
    }

    /// Whether a chunk could start here: on a new line, in a new string, or after a label.
    pub fn may_start_chunk(&self, at: usize) -> bool {
        let gap = self.gap(at);
        let mut before = self.text[..at].chars().rev();
        let (last, earlier) = (before.next(), before.next());
        gap == Spacing::Break
            || last.is_some_and(|last| match last {
                ']' | '>' | '|' | '】' | '…' => true,
                '"' | '\'' => earlier.is_none_or(|c| !c.is_alphanumeric()) || self.gap(at - 1) == Spacing::Break,
                '.' => earlier.is_none_or(|c| !c.is_alphabetic()),
                ',' | ';' | '!' | '?' => false,
                _ => gap == Spacing::Space && !last.is_alphanumeric(),
            })
    }

    /// Whether a chunk could end here: with its line or its string, or before a label.
    pub fn may_end_chunk(&self, at: usize) -> bool {
        let (gap, rest) = (self.gap(at), &self.text[at..]);
        gap == Spacing::Break
            || rest.starts_with(['[', '<', '|', '【', '…', '"', '\''])
            || rest.starts_with("...")
            || gap == Spacing::Space && !rest.starts_with(char::is_alphanumeric)
    }
}
