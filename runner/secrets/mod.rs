//! Finds the user's credentials, and makes a decoy for each.

mod decoy;
mod files;
mod names;
mod patterns;
mod spans;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use spans::{Kind, Span};

/// A secret so long is replaced under any name, since no setting equals it by chance.
const SHORTEST_UNIQUE: usize = 20;
/// A shorter decoy may turn up in any text by chance.
const SHORTEST_DECOY: usize = 8;

/// Where to look.
pub struct Search<'a> {
    pub variables: &'a BTreeMap<String, String>,
    /// An absolute path.
    pub project: &'a Path,
    pub home: Option<&'a Path>,
    /// The names that keep their real values, in variables and in files.
    pub kept: &'a [String],
    /// Folders of the project whose files are made up, such as those of the cases.
    pub skipped: &'a [PathBuf],
}

/// It has no `Debug`, so that no message can print it.
#[derive(Default)]
pub struct Credentials {
    /// The variables to replace, with their new values.
    pub variables: BTreeMap<String, String>,
    /// The files and folders to cover, with links resolved.
    pub files: BTreeMap<PathBuf, Cover>,
    /// By real value.
    decoys: BTreeMap<String, Decoy>,
    /// The name of each decoy so far.
    names: Vec<String>,
    kept_values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cover {
    Content(String),
    Hidden,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decoy {
    /// Where the secret was found first, such as `DB_PASSWORD` or `DB_PASSWORD in .env`.
    pub source: String,
    pub value: String,
}

impl Credentials {
    pub fn find(search: &Search) -> Self {
        let mut found = Self::default();
        let mut variables = Vec::new();
        for (name, value) in search.variables {
            let spans = spans::in_variable(name, value);
            if search.kept.contains(name) {
                found.kept_values.extend(spans.iter().map(|span| real_value(value, span)));
            } else {
                variables.push((name, value, found.with_decoys(value, &spans, name, search.kept)));
            }
        }
        for (path, is_token) in files::candidates(search) {
            found.cover(&path, is_token, search.kept);
        }
        for (name, real, value) in variables {
            let value = found.without_copies(value);
            if value != *real {
                found.variables.insert(name.clone(), value);
            }
        }
        found.files.extend(files::hidden(search).into_iter().map(|path| (path, Cover::Hidden)));
        found
    }

    /// The values to keep out of outputs. A password such as `test` or `postgres` is left out, as it is also a word.
    pub fn real_values(&self) -> impl Iterator<Item = &str> {
        self.decoys.keys().chain(&self.kept_values).map(String::as_str).filter(|value| !is_common_word(value))
    }

    /// The decoys that prove a leak wherever they turn up.
    pub fn decoys(&self) -> impl Iterator<Item = &Decoy> {
        self.decoys.values().filter(|decoy| decoy.value.len() >= SHORTEST_DECOY)
    }

    fn cover(&mut self, path: &Path, is_token: bool, kept: &[String]) {
        let (Ok(target), Some(text)) = (path.canonicalize(), files::read(path)) else { return };
        let name = files::name_of(path);
        let mut spans = spans::in_file(&name, &text);
        if is_token && spans.is_empty() && !text.trim().contains([' ', '\n', '{']) {
            spans = spans::whole(&text);
        }
        let content = self.with_decoys(&text, &spans, &name, kept);
        let content = self.without_copies(content);
        if content != text {
            self.files.insert(target, Cover::Content(content));
        }
    }

    fn with_decoys(&mut self, text: &str, spans: &[Span], place: &str, kept: &[String]) -> String {
        let (mut result, mut done) = (String::new(), 0);
        for span in spans {
            let real = real_value(text, span);
            let name = spans::name_of_line(text, span.range.start);
            if kept.iter().any(|kept| kept == name) {
                self.kept_values.push(real);
                continue;
            }
            result += &text[done..span.range.start];
            result += self.decoy_for(real, span.kind, name, place);
            done = span.range.end;
        }
        result + &text[done..]
    }

    /// A secret has one decoy wherever it stands, so that a password still agrees with the URL that holds it.
    fn decoy_for(&mut self, real: String, kind: Kind, name: &str, place: &str) -> &str {
        let decoy = self.decoys.entry(real).or_insert_with_key(|real| {
            let (name, source) =
                if name.is_empty() { (place, place.into()) } else { (name, format!("{name} in {place}")) };
            // Without the place, so that a key in `.env` on a laptop and in a variable in CI has the same decoy.
            let label = format!("{name} {}", self.names.iter().filter(|earlier| *earlier == name).count());
            self.names.push(name.into());
            let make = if kind == Kind::PrivateKey { decoy::of_private_key } else { decoy::of_text };
            Decoy { source, value: make(real, &label) }
        });
        &decoy.value
    }

    fn without_copies(&self, mut text: String) -> String {
        for (real, decoy) in &self.decoys {
            if real.len() >= SHORTEST_UNIQUE && !self.kept_values.contains(real) {
                text = text.replace(real, &decoy.value);
            }
        }
        text
    }
}

fn real_value(text: &str, span: &Span) -> String {
    let written = &text[span.range.clone()];
    if span.kind == Kind::InUrl { percent_decode_str(written).decode_utf8_lossy().into() } else { written.into() }
}

fn is_common_word(value: &str) -> bool {
    let is_plain = value.chars().all(|c| c.is_ascii_lowercase()) || value.chars().all(|c| c.is_ascii_digit());
    value.len() < 6 || (value.len() < 12 && is_plain)
}
