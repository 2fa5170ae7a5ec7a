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

impl GateArgs {
    pub fn secrets<'a>(&self, providers: &Providers, cases: impl Iterator<Item = &'a Case>) -> Secrets {
        let cases: Vec<&Case> = cases.collect();
        let listed = self.redact.iter().filter_map(|name| env::var(name.trim()).ok());
        let mut hidden: Vec<String> = providers.secrets.iter().cloned().chain(listed).collect();
        for case in &cases {
            let (values, variables) = (Apps::secrets(case), Apps::variables(case));
            let is_harmless = |value: &String| variables.contains(value) && is_setting(case, value);
            hidden.extend(values.iter().filter(|value| !is_harmless(value)).cloned());
        }
        hidden.extend(credentials(&cases));
        Secrets::new(hidden)
    }
}

/// Whether the value of an `{{env.NAME}}` is too short to be a secret, or stands in the case anyway.
fn is_setting(case: &Case, value: &str) -> bool {
    let value = value.trim();
    value.len() < SHORTEST_SECRET || case.written().flat_map(strings).any(|text| text.contains(value))
}

/// The built-in assistant reads no variable and no file of the user's, so a run with no app or server needs no search.
fn credentials(cases: &[&Case]) -> Vec<String> {
    if cases.iter().all(|case| case.keys.app.is_none() && !case.has_servers()) {
        return Vec::new();
    }
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut found = search(&absolute(Path::new(".")), &variables.collect(), env::home_dir().as_deref());
    for folder in cases.iter().flat_map(|case| working_folders(case)).collect::<BTreeSet<_>>() {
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
