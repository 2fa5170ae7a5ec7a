//! The lists of `patterns.yaml`, which explains each.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patterns {
    pub project_files: Vec<String>,
    pub example_files: Vec<String>,
    pub skipped_folders: Vec<String>,
    pub home_files: Vec<String>,
    pub home_tokens: Vec<String>,
    pub home_hidden: Vec<String>,
    pub secret_endings: Vec<String>,
    pub secret_last_words: Vec<String>,
    pub hint_words: Vec<String>,
    pub setting_words: Vec<String>,
    pub setting_last_words: Vec<String>,
    pub shapes: Vec<(String, String)>,
}

pub static PATTERNS: LazyLock<Patterns> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("patterns.yaml")).expect("the patterns are valid"));
