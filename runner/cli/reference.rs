//! Writes the reference pages from the code, and checks that those in `docs/` are current.
//!
//! `UPDATE_DOCS=1 cargo test --lib reference` brings them up to date.

use std::collections::{BTreeSet, VecDeque};
use std::fs;

use clap::{Arg, CommandFactory};
use serde_json::Value;

use super::args::Cli;
use super::help::reword_libtest;
use crate::grade::Reason;

/// Only a matcher stands in more.
const MOST_PLACES: usize = 8;
const MARK: &str = "<!-- The rest of this page is written by runner/cli/reference.rs. -->\n";

#[track_caller]
fn assert_current(page: &str, generated: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let current = format!("{}{MARK}{generated}", text.split(MARK).next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, current).unwrap();
    } else {
        assert!(text == current, "docs/{page} is out of date; run: UPDATE_DOCS=1 cargo test --lib reference");
    }
}

fn row(cells: &[&str]) -> String {
    let cells = cells.iter().map(|cell| cell.replace('|', "\\|").replace('\n', " "));
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

fn flag(arg: &Arg) -> String {
    let value = arg.get_value_names().map_or(arg.get_id().as_str().to_uppercase(), |names| names[0].to_string());
    match (arg.get_long(), arg.get_action().takes_values()) {
        (Some(name), true) => format!("`--{name} {value}`"),
        (Some(name), false) => format!("`--{name}`"),
        (None, _) => format!("`{value}`"),
    }
}

fn meaning(arg: &Arg) -> String {
    let mut parts = vec![arg.get_help().map(ToString::to_string).unwrap_or_default()];
    let choices: Vec<String> = arg.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
    if arg.get_action().takes_values() && !arg.is_hide_possible_values_set() && !choices.is_empty() {
        parts.push(format!("One of {}", choices.join(", ")));
    }
    parts.extend(arg.get_default_values().first().map(|value| format!("Default: `{}`", value.to_string_lossy())));
    parts.extend(arg.get_env().map(|name| format!("Variable: `{}`", name.to_string_lossy())));
    parts.join(". ")
}

#[test]
fn the_commands_and_reasons_are_current() {
    let (mut page, mut told) = (String::new(), BTreeSet::new());
    let all = Cli::command().mut_subcommand("run", |run| run.mut_args(reword_libtest));
    let mut commands: Vec<_> = all.get_subcommands().collect();
    // The others share many of its flags.
    commands.sort_by_key(|command| command.get_name() != "run");
    for command in commands {
        page += &format!("\n## `tripline {}`\n\n{}.\n", command.get_name(), command.get_about().unwrap());
        let shown = command.get_arguments().filter(|arg| !arg.is_hide_set()).map(|arg| (flag(arg), meaning(arg)));
        let (own, shared): (Vec<_>, Vec<_>) = shown.partition(|described| told.insert(described.clone()));
        if !own.is_empty() {
            page += "\n| flag | meaning |\n|---|---|\n";
            page.extend(own.iter().map(|(flag, meaning)| row(&[flag, meaning])));
        }
        if !shared.is_empty() {
            let flags: Vec<String> = shared.into_iter().map(|(flag, _)| flag).collect();
            page += &format!("\nAs above: {}.\n", flags.join(", "));
        }
    }
    page += "\n## Reasons\n\nA reason says why a case is inconclusive.\n\n| reason | what happened | the usual fix |\n|---|---|---|\n";
    let schema = schemars::schema_for!(Reason).to_value();
    let mut reasons = Vec::new();
    collect_reasons(&schema, &mut reasons);
    reasons.sort_by_key(Reason::to_string);
    for reason in reasons {
        let (missing, fix) = reason.explain();
        page += &row(&[&format!("`{reason}`"), missing, fix]);
    }
    assert_current("commands.md", &page);
}

fn collect_reasons(schema: &Value, reasons: &mut Vec<Reason>) {
    let names = crate::values::strings(schema).into_iter().collect::<BTreeSet<_>>();
    reasons.extend(names.into_iter().filter_map(|name| serde_json::from_value::<Reason>(name.into()).ok()));
}

/// The keys of a map and the words that a value may be, each with its description, through lists and unions.
fn entries<'a>(schema: &'a Value, root: &'a Value, seen: &mut BTreeSet<&'a str>) -> Vec<(String, &'a Value)> {
    if let Some(target) = schema["$ref"].as_str() {
        let is_new = seen.insert(target);
        return if is_new { entries(root.pointer(&target[1..]).unwrap(), root, seen) } else { Vec::new() };
    }
    let mut found: Vec<(String, &Value)> = Vec::new();
    found.extend(schema["properties"].as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it)));
    let words = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    found.extend(
        words
            .filter_map(Value::as_str)
            .map(|word| (word.into(), if schema.get("const").is_some() { schema } else { &Value::Null })),
    );
    let unions = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    for inner in unions.chain(schema.get("items")).chain(schema.get("additionalProperties")) {
        found.extend(entries(inner, root, seen));
    }
    found
}

#[test]
fn the_keys_of_a_case_are_current() {
    let root: Value = serde_json::from_str(&crate::case::schema()).unwrap();
    // Each table, with all the places that take its keys.
    let mut tables: Vec<(Vec<String>, String)> = Vec::new();
    let mut places = VecDeque::from([(String::new(), &root)]);
    while let Some((place, schema)) = places.pop_front() {
        let mut listed = entries(schema, &root, &mut BTreeSet::new());
        listed.dedup_by(|one, other| one.0 == other.0);
        let description = |it: &Value| it["description"].as_str().unwrap_or_default().to_owned();
        let rows: String = listed.iter().map(|(key, it)| row(&[&format!("`{key}`"), &description(it)])).collect();
        if listed.iter().all(|(_, it)| description(it).is_empty()) {
            continue;
        }
        let name = format!("`{}`", place.trim_end_matches('.'));
        if let Some((names, _)) = tables.iter_mut().find(|(_, own)| *own == rows) {
            names.push(name);
            continue;
        }
        tables.push((vec![name], rows));
        for (key, inner) in listed.into_iter().rev().filter(|(_, it)| it.get("const").is_none()) {
            places.push_front((format!("{place}{key}."), inner));
        }
    }
    let mut page = String::new();
    for (names, rows) in tables {
        let title = match names.len() {
            _ if page.is_empty() => "## Keys".into(),
            ..=MOST_PLACES => format!("### {}", names.join(", ")),
            _ => format!("### Matchers, as in {}", names[0]),
        };
        page += &format!("\n{title}\n\n| name | meaning |\n|---|---|\n{rows}");
    }
    assert_current("cases.md", &page);
}
