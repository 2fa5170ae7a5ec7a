//! Reads the records of a b-tree. The app wrote the file, so nothing in it is trusted: `None` means that it is damaged.

use std::collections::HashSet;

use serde_json::Value;

use super::pages::{Pages, number};

const FILE_HEADER: usize = 100;
const INDEX_BRANCH: u8 = 2;
const TABLE_BRANCH: u8 = 5;
const INDEX_LEAF: u8 = 10;
const TABLE_LEAF: u8 = 13;

pub struct Record {
    /// A table `WITHOUT ROWID` has none, and is stored as an index.
    pub row_id: Option<i64>,
    pub values: Vec<Value>,
}

pub fn records(pages: &Pages, root: usize) -> Option<Vec<Record>> {
    let mut reader = Reader { pages, visited: HashSet::new() };
    let (mut records, mut unread) = (Vec::new(), vec![root]);
    while let Some(page_number) = unread.pop() {
        let page = reader.visit(page_number)?;
        let header = &page[if page_number == 1 { FILE_HEADER } else { 0 }..];
        let (kind, mut children) = (header[0], Vec::new());
        let is_branch = match kind {
            INDEX_BRANCH | TABLE_BRANCH => true,
            INDEX_LEAF | TABLE_LEAF => false,
            _ => return None,
        };
        let cell_offsets = &header[if is_branch { 12 } else { 8 }..];
        for index in 0..number(header, 3, 2)? {
            let mut cell = page.get(number(cell_offsets, 2 * index, 2)?..)?;
            if is_branch {
                children.push(number(cell.split_off(..4)?, 0, 4)?);
            }
            if kind != TABLE_BRANCH {
                records.push(reader.record(cell, kind == TABLE_LEAF)?);
            }
        }
        if is_branch {
            children.push(number(header, 8, 4)?);
        }
        unread.extend(children.into_iter().rev());
    }
    Some(records)
}

struct Reader<'a> {
    pages: &'a Pages<'a>,
    visited: HashSet<usize>,
}

impl<'a> Reader<'a> {
    /// A page that comes up twice would make a loop.
    fn visit(&mut self, page: usize) -> Option<&'a [u8]> {
        if self.visited.insert(page) { self.pages.get(page) } else { None }
    }

    fn record(&mut self, mut cell: &[u8], has_row_id: bool) -> Option<Record> {
        let size = usize::try_from(varint(&mut cell)?).ok()?;
        let row_id = if has_row_id { Some(varint(&mut cell)?) } else { None };
        let mut payload = cell.split_off(..local_size(size, self.pages.usable_size, has_row_id))?.to_vec();
        // The rest is on a chain of pages. The cell, and then each page, has the number of the next.
        let mut link = cell;
        while payload.len() < size {
            link = self.visit(number(link, 0, 4)?)?;
            payload.extend(&link[4..]);
        }
        let header_size = usize::try_from(varint(&mut &payload[..])?).ok()?;
        let (mut types, mut body) = payload.split_at_checked(header_size)?;
        varint(&mut types)?;
        let mut values = Vec::new();
        while !types.is_empty() {
            values.push(self.value(usize::try_from(varint(&mut types)?).ok()?, &mut body)?);
        }
        Some(Record { row_id, values })
    }

    fn value(&self, serial_type: usize, body: &mut &[u8]) -> Option<Value> {
        Some(match serial_type {
            0 => Value::Null,
            1..=6 => {
                let bytes = body.split_off(..[1, 2, 3, 4, 6, 8][serial_type - 1])?;
                let sign = if bytes[0] < 0x80 { 0 } else { -1 };
                bytes.iter().fold(sign, |number: i64, byte| number << 8 | i64::from(*byte)).into()
            }
            7 => f64::from_be_bytes(body.split_off(..8)?.try_into().ok()?).into(),
            8 | 9 => (serial_type - 8).into(),
            10 | 11 => return None,
            _ => {
                let bytes = body.split_off(..(serial_type - 12) / 2)?;
                if serial_type % 2 == 1 {
                    self.pages.encoding.decode_without_bom_handling(bytes).0.into()
                } else {
                    blob_text(bytes).into()
                }
            }
        })
    }
}

fn blob_text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap_or_else(|_| bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// How much of a payload is in the cell itself, by the formula of the file format.
fn local_size(size: usize, usable: usize, is_table: bool) -> usize {
    let most = if is_table { usable - 35 } else { (usable - 12) * 64 / 255 - 23 };
    if size <= most {
        return size;
    }
    let least = (usable - 12) * 32 / 255 - 23;
    let preferred = least + (size - least) % (usable - 4);
    if preferred <= most { preferred } else { least }
}

/// Up to eight bytes of seven bits each, and then one of eight.
fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | i64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some(number << 8 | i64::from(*bytes.split_off_first()?))
}
