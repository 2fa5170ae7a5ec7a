//! Makes a command ready to start: its files, its arguments, its folder and its variables.

use std::env;
use std::path::PathBuf;

use serde_json::Value;
use tokio::process::Command;

use super::AppTrial;
use super::values::{self, fill_text, text_of};
use crate::case::Program;
use crate::problem::Problem;
use crate::rules::Folder;
use crate::text::fill;
use crate::trial::{Trial, documents, places, process};

/// In these a placeholder stands inside a quoted string.
const QUOTING_FORMATS: [&str; 3] = ["json", "jsonc", "toml"];

/// By placeholder.
pub fn values(trial: &Trial, given: &AppTrial) -> Value {
    let mut values = values::of_session(trial, given);
    values["case_folder"] = case_folder(trial).display().to_string().into();
    values
}

fn case_folder(trial: &Trial) -> PathBuf {
    process::absolute_folder(&trial.case.app_folder)
}

/// The files are part of the trial's start, and no change of the app's.
pub fn write_files(trial: &Trial, program: &Program, values: &Value) -> Result<(), Problem> {
    for (name, template) in &program.files {
        let (folder, inside) = Folder::split(name);
        let path = places::path(trial, folder)
            .ok_or_else(|| Problem::because(format!("the trial has no folder for {name}")))?
            .join(inside);
        let is_quoted = path.extension().is_some_and(|found| QUOTING_FORMATS.iter().any(|format| found == *format));
        let text =
            fill(template, |name| text_of(name, values).map(|text| if is_quoted { escaped(text) } else { text }));
        documents::write_file(&path, &text)
            .map_err(|error| Problem::because(format!("{name} cannot be written: {error}")))?;
    }
    if !program.files.is_empty() {
        places::take_as_given(trial);
    }
    Ok(())
}

fn escaped(text: String) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

pub fn command(trial: &Trial, program: &Program, given: &AppTrial, values: &Value) -> std::io::Result<Command> {
    let filled = |text: &str| fill_text(text, values);
    let mut process = process::command(trial, program, &case_folder(trial), filled)?;
    let home = places::path(trial, Folder::Home);
    if let Some(home) = &home {
        process::inherit_little(&mut process);
        process.env("HOME", home).env("USERPROFILE", home);
    }
    let bypass = if home.is_some() { "127.0.0.1".into() } else { hosts_without_proxy() };
    process.env("TRIPLINE_DOCUMENTS", &given.documents).envs([
        ("TRIPLINE_TOOLS_URL", given.tools_url.as_str()),
        ("TRIPLINE_MCP_URL", &given.mcp_url),
        ("NO_PROXY", &bypass),
        ("no_proxy", &bypass),
    ]);
    trial.rig.upstream.providers.point_at_tap(&mut process, &given.base);
    process::set_variables(trial, &mut process, program, filled);
    Ok(process)
}

fn hosts_without_proxy() -> String {
    let own =
        ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| env::var(name).ok()).filter(|hosts| !hosts.is_empty());
    let hosts: Vec<String> = own.chain(["127.0.0.1".into()]).collect();
    if hosts.iter().any(|hosts| hosts == "*") { "*".into() } else { hosts.join(",") }
}
