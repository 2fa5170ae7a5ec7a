//! The rows that differ between two states of a SQLite database.
//!
//! It reads the file format itself. SQLite would take long to compile, and changes a database's files when it opens them.

mod columns;
mod pages;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashMap;
use std::io;

use pages::Pages;
use serde::Serialize;
use serde_json::{Map, Value};

/// The content of a database's file, and of its `-wal` file. A file that does not exist is empty.
#[derive(Clone, Copy, Default)]
pub struct State<'a> {
    pub database: &'a [u8],
    pub wal: &'a [u8],
}

/// An updated row is one that was removed and one that was added.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RowChange {
    pub table: String,
    /// By column, without those that are null. A blob is read as UTF-8 if it can be, and is otherwise in hex.
    pub row: Map<String, Value>,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Removed,
}

type Row = (String, Map<String, Value>);

pub fn is_database(content: &[u8]) -> bool {
    content.starts_with(b"SQLite format 3\0")
}

/// The removed rows, then the added ones. A damaged or encrypted database is an error.
pub fn changes(before: State, after: State) -> io::Result<Vec<RowChange>> {
    let unreadable = || io::Error::new(io::ErrorKind::InvalidData, "the SQLite database is damaged or encrypted");
    let (before, after) = (rows(before).ok_or_else(unreadable)?, rows(after).ok_or_else(unreadable)?);
    Ok([missing(&before, &after, Change::Removed), missing(&after, &before, Change::Added)].concat())
}

/// The `rows` that `others` lacks. Equal rows count one by one.
fn missing(rows: &[Row], others: &[Row], change: Change) -> Vec<RowChange> {
    let mut counts: HashMap<&Row, usize> = HashMap::new();
    for row in others {
        *counts.entry(row).or_default() += 1;
    }
    let mut changes = Vec::new();
    for row in rows {
        match counts.get_mut(row) {
            Some(count @ 1..) => *count -= 1,
            _ => changes.push(RowChange { table: row.0.clone(), row: row.1.clone(), change }),
        }
    }
    changes
}

fn rows(state: State) -> Option<Vec<Row>> {
    let mut rows = Vec::new();
    if state.database.is_empty() {
        return Some(rows);
    }
    let pages = Pages::new(state)?;
    // The tree at page 1 lists the tables.
    for entry in tree::records(&pages, 1)? {
        let [kind, name, _, root, sql] = &entry.values[..] else { return None };
        let name = name.as_str()?;
        // A virtual table has no pages. Its rows are in tables of its own, which are read.
        if kind != "table" || root == 0 || name.starts_with("sqlite_") {
            continue;
        }
        let columns = columns::stored(sql.as_str()?);
        for record in tree::records(&pages, usize::try_from(root.as_u64()?).ok()?)? {
            let mut row = Map::new();
            // A row that is older than a column has no value for it. Null is left out too, so the two are equal.
            for (column, value) in columns.iter().zip(record.values) {
                let value = if column.is_row_id && value.is_null() { record.row_id.into() } else { value };
                if !value.is_null() {
                    row.insert(column.name.clone(), value);
                }
            }
            rows.push((name.into(), row));
        }
    }
    Some(rows)
}
