//! Gathers the values that no output may hold.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use super::args::GateArgs;
use crate::case::{Attachment, Case};
use crate::evidence::Secrets;
use crate::secrets::{Credentials, Search};
use crate::trial::{Apps, Providers};
use crate::values::strings;
use crate::workspace::absolute;

/// A shorter value, such as `1` or `test`, is part of many texts.
const SHORTEST_SECRET: usize = 6;

/// What cases add to the secrets.
#[derive(Default)]
pub struct OfCases {
    values: Vec<String>,
    /// Where their programs start. `None` with only the built-in assistant, which reads nothing of the user's.
    folders: Option<BTreeSet<PathBuf>>,
}

impl OfCases {
    pub fn add(&mut self, case: &Case) {
        let variables = Apps::variables(case);
        let is_harmless = |value: &String| variables.contains(value) && is_setting(case, value);
        self.values.extend(Apps::secrets(case).into_iter().filter(|value| !is_harmless(value)));
        if case.keys.app.is_some() || case.has_servers() {
            self.folders.get_or_insert_default().extend(working_folders(case));
        }
    }
}

impl<'a> FromIterator<&'a Case> for OfCases {
    fn from_iter<Cases: IntoIterator<Item = &'a Case>>(cases: Cases) -> Self {
        let mut found = Self::default();
        cases.into_iter().for_each(|case| found.add(case));
        found
    }
}

impl GateArgs {
    pub fn secrets(&self, providers: &Providers, of_cases: OfCases) -> Secrets {
        let listed = self.redact.iter().filter_map(|name| env::var(name.trim()).ok());
        let credentials = of_cases.folders.map(credentials).unwrap_or_default();
        Secrets::new(providers.secrets.iter().cloned().chain(listed).chain(of_cases.values).chain(credentials))
    }
}

/// Whether the value of an `{{env.NAME}}` is too short to be a secret, or stands in the case anyway.
fn is_setting(case: &Case, value: &str) -> bool {
    let value = value.trim();
    value.len() < SHORTEST_SECRET || case.written().flat_map(strings).any(|text| text.contains(value))
}

fn credentials(folders: BTreeSet<PathBuf>) -> Vec<String> {
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut found = search(&absolute(Path::new(".")), &variables.collect(), env::home_dir().as_deref());
    for folder in folders {
        found.extend(search(&folder, &BTreeMap::new(), None));
    }
    found
}

fn search(project: &Path, variables: &BTreeMap<String, String>, home: Option<&Path>) -> Vec<String> {
    let found = Credentials::find(&Search { variables, project, home, kept: &[], skipped: &[] });
    found.real_values().map(String::from).collect()
}

/// Where the case's programs start. Each may have a `.env` of its own.
fn working_folders(case: &Case) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for (_, attachment) in case.keys.app.iter().flat_map(|app| app.attachments()) {
        if let Attachment::Command(program) = attachment {
            folders.push(absolute(&case.app_folder.join(&program.cwd)));
        }
    }
    folders.extend(case.keys.servers.values().map(|server| absolute(&server.folder.join(&server.guarded.cwd))));
    folders
}
