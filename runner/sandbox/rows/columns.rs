//! The columns of a table, which SQLite keeps only as the text of its `CREATE TABLE`.

use std::sync::LazyLock;

use regex::Regex;

const CONSTRAINTS: [&str; 5] = ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"];

/// A comment, a quoted name or text, a word, or a sign.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)--[^\n]*|/\*.*?\*/|(?:"[^"]*")+|(?:'[^']*')+|(?:`[^`]*`)+|\[[^\]]*\]|[[:word:]$[:^ascii:]]+|\S"#)
        .expect("a valid regex")
});

pub struct Column {
    pub name: String,
    /// An `INTEGER PRIMARY KEY` is stored as null, and its value is the row's id.
    pub is_row_id: bool,
}

/// A column or a constraint.
#[derive(Default)]
struct Definition<'a> {
    /// The tokens outside its brackets.
    words: Vec<&'a str>,
    /// The first token of each item in its brackets, such as `a` and `b` in `PRIMARY KEY (a DESC, b)`.
    listed: Vec<&'a str>,
}

impl Definition<'_> {
    fn has(&self, keyword: &str) -> bool {
        self.words.iter().any(|word| word.eq_ignore_ascii_case(keyword))
    }

    fn has_at(&self, index: usize, keyword: &str) -> bool {
        self.words.get(index).is_some_and(|word| word.eq_ignore_ascii_case(keyword))
    }

    fn name(&self) -> String {
        unquoted(self.words.first().unwrap_or(&""))
    }
}

/// In the order in which a record holds them.
pub fn stored(sql: &str) -> Vec<Column> {
    let (definitions, options) = definitions(sql);
    let (mut columns, mut key) = (Vec::new(), Vec::new());
    for definition in &definitions {
        let is_constraint = CONSTRAINTS.iter().any(|keyword| definition.has_at(0, keyword));
        if definition.has("PRIMARY") && is_constraint {
            key = definition.listed.iter().map(|name| unquoted(name)).collect();
        } else if definition.has("PRIMARY") {
            key = vec![definition.name()];
        }
        let is_computed = definition.has("AS") && !definition.has("STORED");
        if !is_constraint && !is_computed {
            columns.push(definition);
        }
    }
    let place_in_key = |column: &Definition| key.iter().position(|name| name.eq_ignore_ascii_case(&column.name()));
    if options.has("WITHOUT") {
        columns.sort_by_key(|column| place_in_key(column).unwrap_or(usize::MAX));
    }
    let is_row_id =
        |column: &Definition| key.len() == 1 && place_in_key(column).is_some() && column.has_at(1, "INTEGER");
    columns.into_iter().map(|column| Column { name: column.name(), is_row_id: is_row_id(column) }).collect()
}

/// The definitions in the outer brackets, and the words after those.
fn definitions(sql: &str) -> (Vec<Definition<'_>>, Definition<'_>) {
    let (mut definitions, mut current, mut outside) = (Vec::new(), Definition::default(), Definition::default());
    let (mut depth, mut previous) = (0, "");
    for token in TOKEN.find_iter(sql).map(|token| token.as_str()) {
        if token.starts_with("--") || token.starts_with("/*") {
            continue;
        }
        match (token, depth) {
            ("(", _) => depth += 1,
            (")", _) => depth -= 1,
            (_, 0) if !current.words.is_empty() => outside.words.push(token),
            (",", 1) => definitions.push(std::mem::take(&mut current)),
            (_, 1) => current.words.push(token),
            (_, 2) if matches!(previous, "(" | ",") => current.listed.push(token),
            _ => {}
        }
        previous = token;
    }
    definitions.push(current);
    (definitions, outside)
}

fn unquoted(token: &str) -> String {
    match token.as_bytes() {
        [b'[', .., b']'] => token[1..token.len() - 1].into(),
        [b'"' | b'\'' | b'`', _, ..] => token[1..token.len() - 1].replace(&token[..1].repeat(2), &token[..1]),
        _ => token.into(),
    }
}
