//! Hints from the app's source files: its routes, and the fields that it reads from a request. Each is only a guess.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::routes::Route;

const ENDINGS: [&str; 12] = ["py", "js", "mjs", "cjs", "ts", "mts", "tsx", "jsx", "go", "rs", "rb", "html"];
const SKIPPED: [&str; 9] =
    ["node_modules", "venv", "env", "site-packages", "target", "dist", "vendor", "tests", "cases"];
const MOST_FILES: usize = 500;
const MOST_ENTRIES: usize = 20_000;
const LARGEST_FILE: u64 = 200_000;
const MOST_HINTS: usize = 60;

#[derive(Default)]
pub struct Source {
    pub routes: Vec<Route>,
    pub fields: Vec<String>,
}

impl Source {
    pub fn in_folder(folder: &Path) -> Self {
        let is_own = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || SKIPPED.contains(&&*name))
        };
        let is_source = |entry: &DirEntry| {
            entry.path().extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
                && entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE)
        };
        let entries = WalkDir::new(folder).max_depth(6).sort_by_file_name().into_iter().filter_entry(is_own);
        let mut source = Self::default();
        for file in entries.take(MOST_ENTRIES).flatten().filter(is_source).take(MOST_FILES) {
            source.read(&fs::read_to_string(file.path()).unwrap_or_default());
        }
        source.routes.truncate(MOST_HINTS);
        source.fields.truncate(MOST_HINTS);
        source
    }

    fn read(&mut self, text: &str) {
        static ROUTE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)\b(get|post|route|fetch|handlefunc)\(\s*["'`](?:POST )?(/[a-z0-9_./:<>{}-]*)["'`]"#)
                .expect("it is valid")
        });
        static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
            let read = r#"\b(?:body|json|data|payload|form)(?:\(\))?(?:\.get\(["']|\[["']|\??\.)(\w+)"#;
            Regex::new(&format!(r"{read}|\{{([\w\s,]+)\}}\s*=\s*(?:await )?[\w.]*(?:body|json)")).expect("it is valid")
        });
        for found in ROUTE.captures_iter(text) {
            let method = if found[1].eq_ignore_ascii_case("get") { "get" } else { "post" };
            if !self.routes.iter().any(|known| known.method == method && known.path == found[2]) {
                self.routes.push(Route::new(method, &found[2]));
            }
        }
        for found in FIELDS.captures_iter(text) {
            for name in found.get(1).or(found.get(2)).map_or("", |names| names.as_str()).split(',').map(str::trim) {
                if !name.is_empty() && !self.fields.iter().any(|known| known == name) {
                    self.fields.push(name.into());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_and_fields_are_read_from_python_and_javascript() {
        let mut source = Source::default();
        source.read("@app.route('/frage', methods=['POST'])\ndef f(): request.json['satz'], data.get(\"wer\")");
        source.read("app.get(`/jobs/:id`, f); const { utterance, sessionId } = req.body; request.body?.tone");
        let routes: Vec<_> = source.routes.iter().map(|route| (&*route.method, &*route.path)).collect();
        assert_eq!(routes, [("post", "/frage"), ("get", "/jobs/:id")]);
        assert_eq!(source.fields, ["satz", "wer", "utterance", "sessionId", "tone"]);
    }
}
