//! The pages of a database, with what its write-ahead log has committed: <https://sqlite.org/fileformat2.html>.

use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{State, is_database};

const WAL_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

pub struct Pages<'a> {
    database: &'a [u8],
    logged: HashMap<usize, &'a [u8]>,
    size: usize,
    /// The size without the bytes that extensions reserve.
    pub usable_size: usize,
    pub encoding: &'static Encoding,
}

impl<'a> Pages<'a> {
    pub fn new(State { database, wal }: State<'a>) -> Option<Self> {
        let size = match number(database, 16, 2)? {
            1 => 65536,
            size => size,
        };
        if !is_database(database) || size < 512 {
            return None;
        }
        let logged = committed(wal, size).unwrap_or_default();
        let header = logged.get(&1).copied().unwrap_or(database);
        let encoding = match number(header, 56, 4)? {
            2 => UTF_16LE,
            3 => UTF_16BE,
            _ => UTF_8,
        };
        Some(Self { database, logged, size, usable_size: size - number(header, 20, 1)?, encoding })
    }

    /// The first page is number 1.
    pub fn get(&self, page: usize) -> Option<&'a [u8]> {
        let stored = || self.database.chunks_exact(self.size).nth(page.checked_sub(1)?);
        self.logged.get(&page).copied().or_else(stored)?.get(..self.usable_size)
    }
}

/// A big-endian number of `length` bytes.
pub fn number(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    Some(bytes.get(at..at + length)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

/// The newest version of each page, up to the last commit.
fn committed(wal: &[u8], page_size: usize) -> Option<HashMap<usize, &[u8]>> {
    let (header, frames) = wal.split_at_checked(WAL_HEADER)?;
    let is_big_endian = header[3] & 1 == 1;
    let mut sum = checksum([0, 0], &header[..24], is_big_endian);
    let (mut pages, mut pending) = (HashMap::new(), Vec::new());
    for frame in frames.chunks_exact(FRAME_HEADER + page_size) {
        let (head, page) = frame.split_at(FRAME_HEADER);
        sum = checksum(checksum(sum, &head[..8], is_big_endian), page, is_big_endian);
        // The rest is half written, or left over from before the log was restarted with a new salt.
        if head[8..16] != header[16..24] || head[16..] != *sum.map(u32::to_be_bytes).as_flattened() {
            break;
        }
        pending.push((number(head, 0, 4)?, page));
        let is_commit = number(head, 4, 4)? != 0;
        if is_commit {
            pages.extend(pending.drain(..));
        }
    }
    Some(pages)
}

fn checksum([mut first, mut second]: [u32; 2], bytes: &[u8], is_big_endian: bool) -> [u32; 2] {
    let word = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    for [a, b] in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
        first = first.wrapping_add(word(*a)).wrapping_add(second);
        second = second.wrapping_add(word(*b)).wrapping_add(first);
    }
    [first, second]
}
