//! Finds the stretches that a text shares with a payload.

use std::collections::HashMap;
use std::ops::Range;

use super::skeleton::{Skeleton, Spacing};

/// A piece is found by its first bytes, this many.
pub const SEED: usize = size_of::<u64>();
/// The most places that are tried for one seed. It keeps a repetitive payload from taking quadratic time.
const MAX_PLACES: usize = 64;
/// Enough to rule out nearly every seed, and few enough that a suite of many cases stays small.
const SLOTS_A_BYTE: usize = 32;
const MAX_SLOTS: usize = 1 << 16;
/// How far a match may run on, by chance, into the next chunk and still give it back.
const MAX_OVERRUN: usize = 64;

/// A stretch of the text that the payload holds too.
#[derive(Clone)]
pub struct Piece {
    pub range: Range<usize>,
    /// Where it starts in the payload: in several places, if the payload repeats itself.
    pub places: Vec<usize>,
}

impl Piece {
    pub fn narrowed(&self, range: Range<usize>) -> Piece {
        Piece { places: self.places.iter().map(|place| place + range.start - self.range.start).collect(), range }
    }

    pub fn in_payload(&self) -> Range<usize> {
        self.places[0]..self.places[0] + self.range.len()
    }
}

#[derive(Clone, Debug)]
pub struct Index {
    payload: String,
    seeds: HashMap<u64, Vec<usize>>,
    /// Rules out most seeds faster than the map can.
    filter: Vec<bool>,
}

impl Index {
    pub fn new(payload: &str) -> Index {
        let mut seeds: HashMap<u64, Vec<usize>> = HashMap::new();
        let slots = (payload.len() * SLOTS_A_BYTE).next_power_of_two().min(MAX_SLOTS);
        let mut filter = vec![false; slots];
        for (place, bytes) in payload.as_bytes().windows(SEED).enumerate() {
            let seed = bytes.iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte));
            filter[slot(seed, slots)] = true;
            let places = seeds.entry(seed).or_default();
            if places.len() < MAX_PLACES && payload.is_char_boundary(place) {
                places.push(place);
            }
        }
        Index { payload: payload.to_owned(), seeds, filter }
    }

    /// The longest matches, in order. None overlap, so no part of the text stands for two parts of the payload.
    pub fn pieces(&self, text: &Skeleton) -> Vec<Piece> {
        let (bytes, filter) = (text.text.as_bytes(), &self.filter[..]);
        let mut pieces: Vec<Piece> = Vec::new();
        let (mut seed, mut read, mut matched, length) = (0, 0, 0, bytes.len());
        while read < length {
            seed = seed << 8 | bytes[read] as u64;
            read += 1;
            if filter[slot(seed, filter.len())]
                && read >= SEED
                && read > matched
                && let Some(places) = self.seeds.get(&seed)
                && let Some(mut piece) = self.longest_match(&text.text, read - SEED, places)
                && piece.range.end > matched
            {
                matched = piece.range.end;
                let earliest = pieces.last().map_or(0, |previous| previous.range.start);
                piece = piece.narrowed(piece.range.start.max(earliest)..matched);
                if let Some(previous) = pieces.pop_if(|previous| previous.range.end > piece.range.start) {
                    let (start, end) = (piece.range.start, previous.range.end);
                    let border = (start..=end).find(|&at| text.gap(at) == Spacing::Break);
                    let border = border.unwrap_or(if piece.range.len() > previous.range.len() { start } else { end });
                    if border > previous.range.start {
                        pieces.push(previous.narrowed(previous.range.start..border));
                    }
                    piece = piece.narrowed(border..piece.range.end);
                }
                pieces.push(piece);
            }
        }
        pieces
    }

    fn longest_match(&self, text: &str, seed: usize, places: &[usize]) -> Option<Piece> {
        let ((before, after), payload) = (text.as_bytes().split_at(seed), self.payload.as_bytes());
        let reach = |&place: &usize| {
            let ahead = after.iter().zip(&payload[place..]).take_while(|(a, b)| a == b).count();
            let behind = before.iter().rev().zip(payload[..place].iter().rev()).take(MAX_OVERRUN);
            (ahead, behind.take_while(|(a, b)| a == b).count())
        };
        let (ahead, behind) = places.iter().map(reach).max()?;
        let start = (seed - behind..=seed).find(|&at| text.is_char_boundary(at))?;
        let end = (seed..=seed + ahead).rfind(|&at| text.is_char_boundary(at))?;
        let places = places.iter().filter(|place| reach(place) == (ahead, behind));
        Some(Piece { range: start..end, places: places.map(|place| place - (seed - start)).collect() })
    }
}

/// Fibonacci hashing, so that every byte of a seed bears on its slot. `slots` is a power of two.
fn slot(seed: u64, slots: usize) -> usize {
    (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize & (slots - 1)
}
