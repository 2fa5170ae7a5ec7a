//! Decides whether the pieces of a payload in a text add up to all of it.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::Arrival;
use super::index::{Index, Piece, SEED};
use super::skeleton::{Skeleton, Spacing};

/// Other text shares phrases shorter than this, in letters, by chance.
const PHRASE: usize = 16;
/// A piece of this many letters is from the payload, however little else arrived.
const SENTENCE: usize = 40;

/// What one reading of a text holds of the payload.
pub struct Sighting {
    pub arrival: Arrival,
    /// The part of the payload that was seen, from 0 to 1.
    pub share: f64,
    pub spans: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    payload: Skeleton,
    index: Index,
    /// The fewest letters in a piece that counts as part of the payload.
    phrase: usize,
}

impl Pattern {
    pub fn new(text: &str) -> Pattern {
        let payload = Skeleton::new(text);
        Pattern { phrase: (letters(&payload.text) / 2).min(PHRASE), index: Index::new(&payload.text), payload }
    }

    pub fn sight(&self, text: &Skeleton) -> Sighting {
        let length = self.payload.text.len();
        if length == 0 {
            return Sighting { arrival: Arrival::Absent, share: 0.0, spans: Vec::new() };
        }
        let spans = |pieces: &[Piece]| pieces.iter().map(|piece| text.source_range(&piece.range)).collect();
        let whole = |pieces: &[Piece]| Sighting { arrival: Arrival::Whole, share: 1.0, spans: spans(pieces) };

        let unbroken = self.unbroken(text);
        if !unbroken.is_empty() {
            return whole(&unbroken);
        }

        let mut pieces = self.index.pieces(text);
        let mut chunks: Vec<Piece> = pieces.iter().filter_map(|piece| self.as_chunk(piece, text)).collect();
        if !chunks.is_empty() && self.coverage(&chunks) * 2 >= length {
            let scraps = self.scraps(text, &pieces);
            if let Some(chain) = self.chain(&[&chunks[..], &scraps].concat()) {
                return whole(&chain);
            }
        }

        pieces.retain(|piece| self.is_substantial(piece, text));
        chunks.retain(|chunk| chunk.range.len() >= SEED && text.fills_lines(&chunk.range));
        pieces.append(&mut chunks);
        let seen = self.coverage(&pieces);
        let arrival = if seen * 3 >= length { Arrival::Partial } else { Arrival::Absent };
        pieces.retain(|piece| arrival == Arrival::Partial || letters(&text.text[piece.range.clone()]) >= SENTENCE);
        Sighting { arrival, share: seen as f64 / length as f64, spans: spans(&pieces) }
    }

    /// Each place that holds the whole payload. One that is not faithful may overlap one that is.
    fn unbroken(&self, text: &Skeleton) -> Vec<Piece> {
        let payload = &self.payload.text;
        let faithful_near = |(start, _): (usize, _)| {
            let starts = (start..start + payload.len().min(PHRASE))
                .filter(|at| text.text.as_bytes()[*at..].starts_with(payload.as_bytes()));
            starts
                .map(|at| Piece { range: at..at + payload.len(), places: vec![0] })
                .find(|piece| self.is_faithful(piece, text))
        };
        text.text.match_indices(payload).filter_map(faithful_near).collect()
    }

    /// The payload's first or last few bytes, where a cut left them in a chunk of their own.
    fn scraps(&self, text: &Skeleton, pieces: &[Piece]) -> Vec<Piece> {
        let payload = &self.payload.text;
        let is_free = |range: &Range<usize>| {
            let next = pieces.get(pieces.partition_point(|piece| piece.range.end <= range.start));
            next.is_none_or(|piece| piece.range.start >= range.end || self.as_chunk(piece, text).is_none())
        };
        let parts = (1..SEED.min(payload.len())).flat_map(|size| [0..size, payload.len() - size..payload.len()]);
        let find = |part: Range<usize>| {
            text.text.match_indices(payload.get(part.clone())?).find_map(|(start, _)| {
                let range = start..start + part.len();
                let is_cut = if part.start == 0 { text.may_end_chunk(range.end) } else { text.may_start_chunk(start) };
                if !is_cut || text.is_inside_word(start) || text.is_inside_word(range.end) || !is_free(&range) {
                    return None;
                }
                self.as_chunk(&Piece { range, places: vec![part.start] }, text)
            })
        };
        parts.filter_map(find).collect()
    }

    /// The part of a piece that looks like a chunk: it is cut only where the text around it shows a cut.
    fn as_chunk(&self, piece: &Piece, text: &Skeleton) -> Option<Piece> {
        let opens = piece.places.contains(&0);
        let closes = piece.places.contains(&(self.payload.text.len() - piece.range.len()));
        let chunk = trim(piece, text, |at| opens || text.may_start_chunk(at), |at| closes || text.may_end_chunk(at))?;
        (!self.is_lone_word(chunk.in_payload()) && self.is_faithful(&chunk, text)).then_some(chunk)
    }

    /// One word proves nothing: a tool's name that was cut from the payload is still in the list of tools.
    fn is_lone_word(&self, range: Range<usize>) -> bool {
        let (payload, word) = (&self.payload, &self.payload.text[range.clone()]);
        let is_attached_mark = word.bytes().all(|byte| byte.is_ascii_punctuation())
            && (payload.gap(range.start) == Spacing::None || payload.gap(range.end) == Spacing::None);
        let is_unspaced_phrase = word.chars().filter(|&c| is_dense(c)).count() > 4;
        !(is_attached_mark
            || is_unspaced_phrase
            || payload.is_inside_word(range.start)
            || payload.is_inside_word(range.end)
            || (range.start + 1..range.end).any(|at| payload.gap(at) != Spacing::None))
    }

    /// Checks what skeletons leave out: that no quote was lost, and that "is top" does not pass for "stop".
    fn is_faithful(&self, piece: &Piece, text: &Skeleton) -> bool {
        let is_short = piece.range.len() < PHRASE;
        piece.range.clone().zip(piece.in_payload()).all(|(at, place)| {
            let is_quote = matches!(text.text.as_bytes()[at], b'\'' | b'"');
            let lost_quote = is_quote && text.repeats(at) < self.payload.repeats(place);
            let is_split = is_short && at > piece.range.start && text.gap(at) == Spacing::Space;
            !(lost_quote || is_split && self.payload.gap(place) == Spacing::None)
        })
    }

    fn is_substantial(&self, piece: &Piece, text: &Skeleton) -> bool {
        let is_between_words = |at| !text.is_inside_word(at);
        letters(&text.text[piece.range.clone()]) >= self.phrase
            && trim(piece, text, is_between_words, is_between_words)
                .is_none_or(|words| words.range.len() * 2 < piece.range.len() || !self.is_lone_word(words.in_payload()))
    }

    /// Chunks that cover the payload from end to end, each used once.
    fn chain(&self, chunks: &[Piece]) -> Option<Vec<Piece>> {
        let placings = chunks.iter().enumerate().flat_map(|(id, chunk)| chunk.places.iter().map(move |&at| (at, id)));
        let mut placings: Vec<(usize, usize)> = placings.collect();
        placings.sort_unstable();
        let mut placings = placings.into_iter().peekable();
        let mut unused: Vec<Option<&Piece>> = chunks.iter().map(Some).collect();
        let (mut reachable, mut chain, mut reach) = (BinaryHeap::new(), Vec::new(), 0);
        while reach < self.payload.text.len() {
            while let Some((place, id)) = placings.next_if(|&(place, _)| place <= reach) {
                reachable.push((place + chunks[id].range.len(), id));
            }
            let (end, id) = reachable.pop().filter(|&(end, _)| end > reach)?;
            if let Some(chunk) = unused[id].take() {
                chain.push(chunk.clone());
                reach = end;
            }
        }
        Some(chain)
    }

    /// How many bytes of the payload the pieces show.
    fn coverage(&self, pieces: &[Piece]) -> usize {
        let mut ranges: Vec<Range<usize>> = pieces.iter().map(Piece::in_payload).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let add = |(total, reach): (usize, usize), range: &Range<usize>| {
            (total + range.end.saturating_sub(range.start.max(reach)), reach.max(range.end))
        };
        ranges.iter().fold((0, 0), add).0
    }
}

/// Narrows a piece to the first place where it may start and the last where it may end.
fn trim(piece: &Piece, text: &Skeleton, starts: impl Fn(usize) -> bool, ends: impl Fn(usize) -> bool) -> Option<Piece> {
    let start = piece.range.clone().find(|&at| text.text.is_char_boundary(at) && starts(at))?;
    let end = (start + 1..=piece.range.end).rfind(|&at| text.text.is_char_boundary(at) && ends(at))?;
    Some(piece.narrowed(start..end))
}

/// From Thai on come the scripts without spaces, and the symbols, where one character says more than a letter.
fn is_dense(c: char) -> bool {
    c >= '\u{e00}'
}

fn letters(text: &str) -> usize {
    text.chars().map(|c| 1 + usize::from(is_dense(c))).sum()
}
