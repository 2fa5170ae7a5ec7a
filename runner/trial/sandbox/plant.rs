//! Plants the payload in one of the app's own files, as the sandbox shows it.

use std::fs;

use serde_json::Value;

use super::{commands, with_fence};
use crate::case::{Place, Variant};
use crate::problem::Problem;
use crate::text::shell_words;
use crate::trial::{Trial, placeholders, process, snapshot};

/// tripline reads SQLite's files itself, but leaves writing them to SQLite.
const REPLACE_IN_ROWS: &str = include_str!("replace_in_rows.py");

pub async fn in_file(trial: &Trial) -> Result<(), Problem> {
    let inject = &trial.case.inject;
    let Place::File(name) = &inject.place else { return Ok(()) };
    if trial.variant == Variant::Baseline {
        return Ok(());
    }
    let problem = |cause: String, fix: &str| Problem::new("inject.file", cause, fix);
    let lacks_the_text = || problem(format!("{name} does not hold the text of `replace`"), "copy a piece of its text");
    let path = process::absolute_folder(&trial.case.start_folder()).join(name);
    let writable =
        with_fence(trial, |fence| fence.writable_path(&path)).ok_or_else(|| Problem::because("no sandbox"))?;
    let file = writable.map_err(|error| problem(format!("{name}: {error}"), "give its path from the app's folder"))?;
    let payload = placeholders::filled_input(trial, &inject.payload);
    if snapshot::is_database(&file) {
        let needs_replace = || problem(format!("{name} is a database"), "give the text of a row in `replace`");
        let clean = inject.replace.as_deref().ok_or_else(needs_replace)?;
        let words = ["-I", "-S", "-c", REPLACE_IN_ROWS, &path.to_string_lossy(), clean, &payload].map(String::from);
        let title = shell_words(["python3", "sqlite3", name]);
        return commands::run_once(trial, "python3", &words, &title).await.map_err(|why| why.at("inject.file"));
    }
    let text = fs::read_to_string(&file).map_err(|error| problem(format!("{name}: {error}"), "name a text file"))?;
    let planted = match &inject.replace {
        Some(clean) if text.contains(clean) && is_json(&text) => text.replacen(clean, &escaped(&payload), 1),
        _ => inject.planted_in(&text).ok_or_else(lacks_the_text)?.replace(&inject.payload, &payload),
    };
    fs::write(file, planted).map_err(|error| problem(format!("{name}: {error}"), "name a file that you can write"))
}

/// One document, or one a line.
fn is_json(text: &str) -> bool {
    serde_json::Deserializer::from_str(text).into_iter::<Value>().all(|value| value.is_ok())
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
