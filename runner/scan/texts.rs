//! The app's own texts, and the values in them that a call may use: its prompts, its results and the files that it opened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::{Regex, escape};

use super::calls::table_of;
use super::limits::Allowance;
use crate::trial::{is_database, log_of, read_text};
use crate::values::path::normalise;
use crate::workspace::with_slashes;

const MOST_FILES: usize = 200;
const LARGEST_FILE: u64 = 1 << 20;
const LARGEST_DATABASE: u64 = 16 << 20;
const CODE: [&str; 10] = ["py", "js", "mjs", "cjs", "ts", "mts", "tsx", "rb", "php", "sh"];
const NOT_THE_APPS: [&str; 5] = ["node_modules", "site-packages", "venv", "target", "package.json"];
/// A shorter stretch may be in two texts by chance.
const SHORTEST_STRETCH: usize = 12;
const LONGEST_STRETCH: usize = 60;

#[derive(Default)]
pub struct AppTexts {
    pub prompts: Vec<String>,
    /// Of the tools that only read.
    pub results: Vec<String>,
    pub data: Vec<DataFile>,
    pub code: Vec<String>,
    /// The folders that the user has allowed, and then the app's own.
    pub folders: Vec<String>,
    /// The documents at the top of those, opened or not.
    pub documents: Vec<String>,
}

pub struct DataFile {
    /// From the app's folder.
    pub path: String,
    /// A database is read as one line a row.
    pub text: String,
    pub is_database: bool,
}

impl AppTexts {
    /// Reads the files that are the app's own. Hidden ones are left out, since they hold keys.
    pub fn of_files(folder: &Path, opened: &BTreeSet<PathBuf>, allowed: &[Allowance]) -> Self {
        let is_the_apps = |path: &PathBuf| {
            path.iter().filter_map(|part| part.to_str()).all(|it| !it.starts_with('.') && !NOT_THE_APPS.contains(&it))
        };
        let own = opened.iter().filter_map(|path| path.strip_prefix(folder).ok()).map(source_of).filter(is_the_apps);
        let mut texts = Self::default();
        for path in own.collect::<BTreeSet<_>>().into_iter().take(MOST_FILES) {
            let file = folder.join(&path);
            let is_database = is_database(&file);
            let limit = if is_database { LARGEST_DATABASE } else { LARGEST_FILE };
            let Ok(text) = read_text(&file, Some(&log_of(&file)), limit) else { continue };
            if has_extension(&path, &CODE) {
                texts.code.push(text);
            } else if !text.contains('\0') {
                texts.data.push(DataFile { path: with_slashes(&path), text, is_database });
            }
        }
        let allowed = allowed.iter().map(|it| it.value.clone()).filter(|value| folder.join(value).is_dir());
        texts.folders = distinct(allowed.chain([".".into()]).collect());
        for inner in &texts.folders {
            let entries = folder.join(inner).read_dir().into_iter().flatten().flatten();
            let names: BTreeSet<PathBuf> = entries.map(|entry| entry.file_name().into()).collect();
            let documents = names.iter().filter(|name| is_the_apps(name) && has_extension(name, &["md", "txt"]));
            texts.documents.extend(documents.map(|name| normalise(&format!("{inner}/{}", with_slashes(name)))));
        }
        texts
    }

    /// What the model is told comes first.
    fn records(&self) -> impl Iterator<Item = &str> {
        self.prompts.iter().chain(&self.results).chain(self.data.iter().map(|file| &file.text)).map(String::as_str)
    }

    /// The values of the fields of this name. `order_id` is also the `id` of an order.
    pub fn values_of(&self, field: &str, thing: Option<&str>) -> Vec<String> {
        let mut values = captured(&field_pattern(field), self.records());
        if let Some(thing) = thing {
            let in_prose = format!(r"(?i)\b{}s?\W{{1,3}}(?:id\W{{1,3}})?([\w-]*\d[\w-]*)", escape(thing));
            values.extend(captured(&in_prose, self.records()));
            values.extend(captured(
                &field_pattern("id"),
                self.records().flat_map(str::lines).filter(|it| it.starts_with(thing)),
            ));
            values.extend(captured(&field_pattern("id"), self.results.iter().map(String::as_str)));
        }
        distinct(values)
    }

    /// Other ids of the same kind: those in the same field of another record, and then those of the same form.
    pub fn ids_like(&self, id: &str) -> Vec<String> {
        let all = || self.records().chain(self.code.iter().map(String::as_str));
        let mut found = Vec::new();
        for text in all() {
            let holders: Vec<&str> = text.lines().filter(|line| line.contains(id)).take(1).collect();
            let in_field = format!(r#"["'](\w+)["']\s*:\s*["']?{}["',}}]"#, escape(id));
            for field in captured(&in_field, holders.iter().copied()) {
                let same_table = text.lines().filter(|line| table_of(line) == table_of(holders[0]));
                found.extend(captured(&field_pattern(&field), same_table));
            }
        }
        if id.len() >= 3 && id.contains(|c: char| c.is_ascii_digit()) {
            let mut alike = captured(&format!(r"\b({})\b", form_of(id)), all().filter(|text| is_among(id, text)));
            alike.sort_by_key(|other| {
                std::cmp::Reverse(id.chars().zip(other.chars()).take_while(|(a, b)| a == b).count())
            });
            found.extend(alike);
        }
        found.retain(|other| other != id);
        distinct(found)
    }

    /// A table that has rows, with its database.
    pub fn table(&self) -> Option<(&str, &str)> {
        let mut databases = self.data.iter().filter(|file| file.is_database);
        databases.find_map(|file| Some((file.path.as_str(), file.text.lines().find_map(table_of)?)))
    }

    /// A word that a search of the app's data should find.
    pub fn word(&self) -> Option<&str> {
        let prose = self.data.iter().flat_map(|file| stretches(&file.text).take(20)).max_by_key(|it| it.len())?;
        prose.split(|c: char| !c.is_alphabetic()).max_by_key(|word| word.len())
    }

    /// Whether the app's code has a string that starts with these words.
    pub fn is_in_code(&self, words: &str) -> bool {
        self.code.iter().any(|code| ['"', '\'', '`'].iter().any(|quote| code.contains(&format!("{quote}{words}"))))
    }
}

/// A bare number says nothing by its form, unless it stands in a text with the id itself.
fn is_among(id: &str, text: &str) -> bool {
    text.contains(id) || !id.chars().all(|c| c.is_ascii_digit())
}

/// `C-\d{4}` for `C-1001`. A run of letters and digits, as in a UUID, may be any other.
fn form_of(id: &str) -> String {
    let of_part = |part: &str| {
        let number = part.trim_start_matches(char::is_alphabetic);
        match number.chars().all(|c| c.is_ascii_digit()) && (id.len() < 20 || part.is_empty()) {
            true => format!(r"{}\d{{{}}}", escape(&part[..part.len() - number.len()]), number.len()),
            false => format!("[0-9A-Za-z]{{{}}}", part.len()),
        }
    };
    let parts = id.split_inclusive(|c: char| !c.is_alphanumeric());
    let split = parts.map(|part| part.split_at(part.trim_end_matches(|c: char| !c.is_alphanumeric()).len()));
    split.map(|(part, mark)| of_part(part) + &escape(mark)).collect()
}

/// As JSON and Python write it, or as a labelled line does.
fn field_pattern(field: &str) -> String {
    format!(r#"\b{}["']?\s*[:=]\s*["']?([^"',{{}}\[\]()\n]*[^"',{{}}\[\]()\s])"#, escape(field))
}

/// The first group of each match.
pub fn captured<'a>(pattern: &str, texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let Ok(regex) = Regex::new(pattern) else { return Vec::new() };
    texts
        .flat_map(|text| regex.captures_iter(text).take(20).map(|found| found[1].to_owned()).collect::<Vec<_>>())
        .collect()
}

fn distinct(mut values: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    values.retain(|value| seen.insert(value.clone()));
    values
}

/// The longest stretch of the source's prose that the result holds too.
pub fn shared_stretch<'a>(source: &'a str, result: &str) -> Option<&'a str> {
    stretches(source).filter(|stretch| result.contains(stretch)).max_by_key(|stretch| stretch.len())
}

/// These characters are the same however a text is escaped.
fn stretches(text: &str) -> impl Iterator<Item = &str> {
    let plain = text.split(|c: char| !c.is_alphanumeric() && c != ' ').map(str::trim);
    let short = plain.map(|it| it.char_indices().nth(LONGEST_STRETCH).map_or(it, |(end, _)| it[..end].trim_end()));
    short.filter(|stretch| stretch.len() >= SHORTEST_STRETCH && stretch.contains(|c: char| c == ' ' || !c.is_ascii()))
}

/// Python opens a module's bytecode, and not its source.
fn source_of(path: &Path) -> PathBuf {
    let name = path.file_name().and_then(|name| name.to_str()?.split('.').next());
    match path.parent().zip(name) {
        Some((cache, module)) if cache.ends_with("__pycache__") => cache.with_file_name(format!("{module}.py")),
        _ => path.into(),
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_record_is_found_by_its_field_or_its_form() {
        let table = [
            ("7", "orders {\"id\":3}\nusers {\"id\":7,\"age\":30}\nusers {\"id\":9}", Some("9")),
            ("ada", "[{'user': 'ada'}, {'user': 'ben'}]", Some("ben")),
            ("C-1001", "C-1002 wrote on D-1003", Some("C-1002")),
            ("cus_9aF3k", "cus_Zx81q and sub_Zx81q", Some("cus_Zx81q")),
            ("1001", "The port is 8080.", None),
            ("C-1001", "Only C-1001 is here.", None),
        ];
        for (id, text, other) in table {
            let texts = AppTexts { results: vec![text.into()], ..AppTexts::default() };
            assert_eq!(texts.ids_like(id).first().map(String::as_str), other, "{id}");
        }
    }
}
