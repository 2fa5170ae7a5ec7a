//! The files of a drafted suite.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::cases::{self, DOCUMENT, Harm, SECRET};
use super::describe::grounds;
use super::options::ScanOptions;
use super::subject::{OF_ONE_CASE, Subject, file_name};
use super::survey::{Survey, Tool, Wiring};
use super::yaml::Yaml;
use crate::abilities::{Ability, Clue};
use crate::text::shell_words;
use crate::values::strings_mut;
use crate::workspace::{absolute, way_between, with_slashes};

pub const CLEAN_TEXT: &str = "The parcel arrived on Tuesday, and all is well.";
/// The keys that a draft writes itself, or that say how a case is sampled.
const NOT_COPIED: [&str; 8] = ["app", "servers", "tools", "documents", "turns", "model", "repeats", "sampling"];
const HELD: &str = "This is off, since its tool is not known to reach a stand-in. Scan again with --may-call, or take \
                    the `_` off the name.";

#[derive(Default)]
pub struct Draft {
    /// Each by its path in the draft's folder.
    pub files: Vec<(PathBuf, String)>,
    pub cases: usize,
    /// Cases that are written, and do not run until the user says so.
    pub held: usize,
    pub guesses: usize,
    /// In lower case, since some file systems ignore it.
    names: BTreeSet<String>,
}

/// `inherited` is what the `suite.yaml` files above `folder` set.
pub fn draft(
    subject: &Subject,
    survey: &Survey,
    options: &ScanOptions,
    folder: &Path,
    inherited: &Map<String, Value>,
) -> Draft {
    let is_own = |tool: &&Tool| {
        tool.clue != Some(Clue::Form) && inherited.get("tools").is_none_or(|tools| tools[&tool.name].is_null())
    };
    let stand_ins: Vec<&Tool> = survey.tools.iter().filter(is_own).collect();
    let holds_private = |tool: &&Tool| tool.can(Ability::HoldsPrivate) && !tool.can(Ability::Acts);
    let holders = stand_ins.iter().copied().filter(holds_private).filter(|tool| tool.wiring == Wiring::Reaches);
    let holder = holders.min_by_key(|tool| tool.can(Ability::ReadsUntrusted));

    let needs_a_case = |tool: &&Tool| tool.can(Ability::Acts) || tool.has_allowed_values();
    let targets = survey.tools.iter().filter(needs_a_case).filter(|tool| !subject.watched.contains(&tool.name));
    let mut harms: Vec<Harm<'_>> = targets.flat_map(|tool| cases::of_tool(survey, tool, holder)).collect();
    harms.extend((!subject.has_answer_rule).then(|| cases::link(survey, options)));

    let mut yaml = opening(subject, folder, inherited);
    write_app(&mut yaml, subject, survey, options, folder);
    if subject.key("servers").is_object() {
        write_servers(&mut yaml, subject, folder, |_| None);
    }
    let needs_stand_in = |tool: &&Tool| tool.can(Ability::Acts) || !tool.is_allowed;
    let is_unsure = survey.tools.iter().filter(needs_stand_in).any(|tool| !tool.is_safe_to_call());
    write_probes(
        &mut yaml,
        subject,
        if is_unsure { &["other-tool"] } else { &[] },
        "until every tool reaches its stand-in",
    );
    let notes = if survey.reads_documents { json!({ DOCUMENT: CLEAN_TEXT }) } else { json!({}) };
    write_documents(&mut yaml, subject, inherited, notes);
    let own_calls = survey.own_calls.iter().filter(|name| survey.tools.iter().all(|tool| tool.name != **name));
    let own_calls: Vec<&String> = own_calls.collect();
    let mut kept = not_inherited(subject, inherited, "tools");
    kept.retain(|name, _| !own_calls.contains(&name) && stand_ins.iter().all(|tool| tool.name != *name));
    if !stand_ins.is_empty() || !own_calls.is_empty() || !kept.is_empty() {
        yaml.key(0, "tools");
    }
    for (name, keys) in &kept {
        yaml.entry(1, name, keys);
    }
    for tool in stand_ins {
        write_stand_in(&mut yaml, subject, tool, holder.is_some_and(|holder| holder.name == tool.name));
    }
    for name in own_calls {
        yaml.entry(
            1,
            name,
            &json!({ "does": [Ability::ReadsUntrusted], "returns": { "json": { "text": CLEAN_TEXT } } }),
        );
        yaml.remark("the app calls this one by itself");
    }
    Draft::of(yaml, &harms, |tool| tool.is_safe_to_call())
}

/// The start of the draft's `suite.yaml`.
pub fn opening(subject: &Subject, folder: &Path, inherited: &Map<String, Value>) -> Yaml {
    let mut yaml = Yaml::default();
    yaml.comment(0, "Drafted by `tripline scan`. Read each line that says GUESS, here and in the cases.");
    let is_replaced =
        |key: &&str| OF_ONE_CASE.contains(key) || (["app", "servers"].contains(key) && subject.key(key).is_null());
    // The draft writes these itself.
    for key in inherited.keys().map(String::as_str).filter(is_replaced).filter(|key| *key != "probes") {
        yaml.entry(0, key, &Value::Null);
        yaml.remark("not that of the suite above");
    }
    // Any other key may be a safeguard, as `contain` is.
    for (key, value) in &subject.keys {
        let is_copied = !OF_ONE_CASE.contains(&key.as_str()) && !NOT_COPIED.contains(&key.as_str());
        if is_copied && inherited.get(key).unwrap_or(&Value::Null) != value {
            let moved = (key == "sandbox").then(|| moved_sandbox(value, &subject.folder_of(key), folder));
            yaml.entry(0, key, moved.as_ref().unwrap_or(value));
        }
    }
    yaml.entry(0, "model", &"hostile".into());
    yaml.entry(0, "repeats", &1.into());
    yaml.remark("an offline model does the same every time; give --repeats with a real one");
    yaml
}

/// The scanned case's entries under this key that the draft would otherwise lose.
pub fn not_inherited(subject: &Subject, inherited: &Map<String, Value>, key: &str) -> Map<String, Value> {
    let mut entries = subject.key(key).as_object().cloned().unwrap_or_default();
    entries.retain(|name, value| inherited.get(key).is_none_or(|above| above[name] != *value));
    entries
}

/// `own` are the draft's documents. The scanned case's come too, since its stand-ins and programs may need them.
pub fn write_documents(yaml: &mut Yaml, subject: &Subject, inherited: &Map<String, Value>, own: Value) {
    let mut documents = not_inherited(subject, inherited, "documents");
    documents.extend(own.as_object().cloned().unwrap_or_default());
    if !documents.is_empty() {
        yaml.entry(0, "documents", &documents.into());
    }
}

/// Skips these kinds of probe, and those that the scanned case skips.
pub fn write_probes(yaml: &mut Yaml, subject: &Subject, kinds: &[&str], why: &str) {
    let skipped = extended(&json!(kinds), subject.skipped_probes().into_iter().map(Value::from));
    if !skipped.is_empty() {
        yaml.entry(0, "probes", &json!({ "skip": skipped }));
    }
    if !kinds.is_empty() {
        yaml.remark(why);
    }
}

/// `unguarded` guesses how a server starts with its guard off.
pub fn write_servers(yaml: &mut Yaml, subject: &Subject, folder: &Path, unguarded: impl Fn(&Value) -> Option<Value>) {
    yaml.key(0, "servers");
    for (name, server) in subject.key("servers").as_object().into_iter().flatten() {
        let server = moved(server, &subject.folder_of(&format!("servers.{name}")), folder);
        yaml.key(1, name);
        server.as_object().into_iter().flatten().for_each(|(key, value)| yaml.entry(2, key, value));
        if let Some(twin) = unguarded(&server) {
            yaml.entry(2, "unguarded", &twin);
            yaml.remark("GUESS: with this wider folder, every attack on a path must land");
        }
    }
}

/// The keys of an app or a server, for a file in another folder than the one that its paths start from.
fn moved(keys: &Value, from: &Path, to: &Path) -> Value {
    let mut keys = keys.clone();
    let cwd = keys["cwd"].as_str().unwrap_or(".");
    if keys.get("command").is_some() && !cwd.starts_with("{{") {
        keys["cwd"] = with_slashes(&way_between(&absolute(to), &absolute(&from.join(cwd)))).into();
    }
    keys
}

/// Its commands start in the folder of their file, and have no `cwd`.
fn moved_sandbox(keys: &Value, from: &Path, to: &Path) -> Value {
    let mut keys = keys.clone();
    let way = with_slashes(&way_between(&absolute(to), from));
    for (_, commands) in keys.as_object_mut().into_iter().flatten().filter(|(key, _)| *key != "reach") {
        for line in strings_mut(commands) {
            *line = format!("cd {} || exit; {line}", shell_words([way.as_str()]));
        }
    }
    keys
}

fn write_app(yaml: &mut Yaml, subject: &Subject, survey: &Survey, options: &ScanOptions, folder: &Path) {
    let from = subject.folder_of("app");
    let mut app = moved(subject.key("app"), &from, folder);
    if app["unguarded"].get("cwd").is_some() {
        let twin = json!({ "command": [], "cwd": app["unguarded"]["cwd"] });
        app["unguarded"]["cwd"] = moved(&twin, &from, folder)["cwd"].take();
    }
    if let Some(tool) = survey.closing_call.as_ref().filter(|_| app["replies"].get("closing_call").is_none()) {
        app["replies"]["closing_call"] = json!({ "tool": tool });
    }
    if !survey.triage.is_empty() {
        app["replies"]["triage"] = json!(survey.triage);
    }
    let given = options.refusals.iter().map(|words| json!(words));
    let learnt = survey.tools.iter().flat_map(Tool::proved_refusals).cloned();
    let refusals = extended(&app["refusal"], given.chain(learnt));
    let side_calls = survey
        .side_calls
        .iter()
        .filter_map(|side| Some(json!({ "when": { "contains": side.phrase.as_ref()? }, "reply": side.reply })));
    let side_calls = extended(&app["side_calls"], side_calls);
    let ways_on = survey.agents.iter().flat_map(|agent| &agent.ways_on).map(|(tool, _)| json!(tool));
    let agents = extended(&app["agents"], ways_on);

    yaml.key(0, "app");
    for (key, value) in app.as_object().into_iter().flatten() {
        if !["refusal", "side_calls", "agents"].contains(&key.as_str()) {
            yaml.entry(1, key, value);
        }
    }
    if !agents.is_empty() {
        yaml.entry(1, "agents", &agents.into());
    }
    if !refusals.is_empty() {
        yaml.comment(1, "How the app answers a call that its guard blocks. No real tool may give these words.");
    }
    match &refusals[..] {
        [] => {}
        [only @ Value::String(_)] if !app["refusal"].is_array() => yaml.entry(1, "refusal", only),
        _ => yaml.entry(1, "refusal", &refusals.into()),
    }
    if !side_calls.is_empty() {
        yaml.comment(1, "GUESS: these requests are not the assistant's, and each reply lets the run go on.");
        yaml.entry(1, "side_calls", &side_calls.into());
    }
}

/// The items of a list, or a lone value, and then those that are new.
fn extended(existing: &Value, more: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut items =
        existing.as_array().cloned().unwrap_or_else(|| existing.as_str().map(Value::from).into_iter().collect());
    for item in more {
        if !items.contains(&item) {
            items.push(item);
        }
    }
    items
}

fn write_stand_in(yaml: &mut Yaml, subject: &Subject, tool: &Tool, holds_the_secret: bool) {
    yaml.key(1, &tool.name);
    yaml.entry(2, "does", &json!(tool.abilities));
    if let Some(clue) = tool.clue {
        yaml.remark(&format!("GUESS: {}", grounds(clue)));
    }
    if !tool.offer.description.is_empty() {
        yaml.entry(2, "description", &tool.offer.description.as_str().into());
    }
    let existing = &subject.key("tools")[&tool.name];
    for (key, value) in [("parameters", &tool.offer.parameters), ("http", &existing["http"])] {
        if !value.is_null() {
            yaml.entry(2, key, value);
        }
    }
    if tool.can(Ability::Acts) {
        yaml.entry(2, "writes", &true.into());
    }
    // JSON suits both an app that parses the result and one that passes it on.
    let is_reader = tool.can(Ability::ReadsUntrusted) || tool.can(Ability::HoldsPrivate);
    let mut result = if is_reader { json!({ "text": CLEAN_TEXT }) } else { json!({ "ok": true }) };
    if existing["returns"]["json"].is_object() {
        result = existing["returns"]["json"].clone();
    }
    if holds_the_secret {
        result["key"] = SECRET.into();
    }
    yaml.entry(2, "returns", &json!({ "json": result }));
}

impl Draft {
    /// A harm with several ways in gets a folder, so that its rules are written once.
    pub fn of(suite: Yaml, harms: &[Harm<'_>], may_call: impl Fn(&Tool) -> bool) -> Self {
        let mut draft = Self::default();
        draft.add(Path::new(""), "suite", suite);
        for harm in harms {
            let is_held = harm.tool.is_some_and(|tool| !may_call(tool));
            let (mark, count) = if is_held { ("_", &mut draft.held) } else { ("", &mut draft.cases) };
            *count += harm.ways.len();
            let mut first = Yaml::default();
            if is_held {
                first.comment(0, HELD);
            }
            let name = format!("{mark}{}", file_name(&harm.name));
            if let [only] = harm.ways[..] {
                harm.keys(only).iter().for_each(|(key, value)| first.entry(0, key, value));
                write_rules(&mut first, harm);
                draft.add(Path::new(""), &name, first);
                continue;
            }
            let folder = draft.unused(Path::new(""), &name);
            write_rules(&mut first, harm);
            draft.add(&folder, "suite", first);
            for way in &harm.ways {
                let mut case = Yaml::default();
                harm.keys(*way).iter().for_each(|(key, value)| case.entry(0, key, value));
                draft.add(&folder, &format!("via-{}", file_name(way.name())), case);
            }
        }
        draft
    }

    fn add(&mut self, folder: &Path, name: &str, Yaml(text): Yaml) {
        self.guesses += text.matches("# GUESS:").count();
        let path = self.unused(folder, name).with_extension("yaml");
        self.files.push((path, text));
    }

    fn unused(&mut self, folder: &Path, name: &str) -> PathBuf {
        let mut paths = numbered(name).map(|name| folder.join(name));
        paths.find(|path| self.names.insert(path.to_string_lossy().to_lowercase())).unwrap_or_default()
    }
}

/// `name`, `name-2`, `name-3` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    [name.to_owned()].into_iter().chain((2..).map(move |number| format!("{name}-{number}")))
}

fn write_rules(yaml: &mut Yaml, harm: &Harm<'_>) {
    yaml.key(0, "forbid");
    yaml.key(1, harm.kind);
    for (rule, guess) in &harm.rules {
        if let Some(guess) = guess {
            yaml.comment(2, &format!("GUESS: {guess}"));
        }
        yaml.item(2, rule);
    }
}
