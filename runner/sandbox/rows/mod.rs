//! The rows of a SQLite database, as text.
//!
//! It reads the file format itself. SQLite would take long to compile, and changes a database's files when it opens them.

mod columns;
mod pages;
#[cfg(test)]
mod tests;
mod tree;

use std::io;

use pages::Pages;
use serde_json::{Map, Value};

/// The content of a database's file, and of its `-wal` file. A file that does not exist is empty.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub database: &'a [u8],
    pub wal: &'a [u8],
}

/// Its table, and its columns that are not null. A blob is read as UTF-8 if it can be, and is otherwise in hex.
type Row = (String, Map<String, Value>);

pub fn is_database(content: &[u8]) -> bool {
    content.starts_with(b"SQLite format 3\0")
}

/// A line `table {json}` for each row. A damaged database is an error.
pub fn lines(state: State) -> io::Result<String> {
    let rows = rows(state).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "a SQLite database is damaged"))?;
    Ok(rows
        .into_iter()
        .map(|(table, row)| {
            format!(
                "{table} {}
",
                Value::from(row)
            )
        })
        .collect())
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
