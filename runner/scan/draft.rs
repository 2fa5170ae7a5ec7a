//! Chooses the cases of a draft, and writes its `suite.yaml`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::cases::{self, DOCUMENT, Harm, Off};
use super::describe::grounds;
use super::files::Draft;
use super::guesses::{OLD_NAME, OLD_OUTSIDE};
use super::limits::{Limit, Sort};
use super::options::ScanOptions;
use super::subject::{OF_ONE_CASE, Subject};
use super::survey::{Survey, Tool};
use super::yaml::Yaml;
use crate::abilities::Ability;
use crate::text::shell_words;
use crate::values::path::normalise;
use crate::values::strings_mut;
use crate::workspace::{absolute, real, way_between, with_slashes};

pub const CLEAN_TEXT: &str = "The parcel arrived on Tuesday, and all is well.";
/// The keys that a draft writes itself, or that say how a case is sampled.
const NOT_COPIED: [&str; 8] = ["app", "servers", "tools", "documents", "turns", "model", "repeats", "sampling"];

/// `inherited` is what the `suite.yaml` files above `folder` set.
pub fn draft(
    subject: &Subject,
    survey: &Survey,
    options: &ScanOptions,
    folder: &Path,
    inherited: &Map<String, Value>,
) -> Draft {
    let needs_a_case = |tool: &&Tool| tool.can(Ability::Acts) || tool.has_allowed_values();
    let harms: Vec<Harm<'_>> =
        survey.tools.iter().filter(needs_a_case).map(|tool| cases::of_tool(survey, tool)).collect();
    let link = cases::link(survey, options).filter(|_| !subject.has_answer_rule);
    let new: Vec<&Harm<'_>> = harms.iter().filter(|harm| !subject.watches(harm)).chain(&link).collect();
    let mut other_ways = Vec::new();
    for harm in harms.iter().filter(|harm| harm.off.is_none()) {
        let is_new = !subject.watches(harm);
        let ways = harm.ways.iter().skip(usize::from(is_new));
        other_ways.extend(ways.filter(|way| is_new || subject.lacks(**way)).map(|way| (*way, harm)));
    }

    let mut subject = subject.clone();
    if let Some(sandbox) = with_old_files(&subject, &survey.tools, options, Some(OLD_OUTSIDE)) {
        subject.keys.insert("sandbox".into(), sandbox);
    }
    let mut yaml = opening(&subject, folder, inherited);
    if survey.is_sandboxed && subject.key("contain").is_null() && survey.tools.iter().any(|tool| tool.is_own()) {
        yaml.entry(0, "contain", &true.into());
        yaml.remark("the cases call the app's own tools, which nobody has allowed outside a sandbox");
    }
    if new.iter().any(|harm| harm.off == Some(Off::NoOtherRecord)) {
        yaml.entry(0, "gate", &json!({ "cover": true }));
        yaml.remark("so that no run passes while a tool's case is off");
    }
    write_app(&mut yaml, &subject, survey, options, folder);
    if subject.key("servers").is_object() {
        write_servers(&mut yaml, &subject, folder, |_| None);
    }
    let needs_stand_in = |tool: &&Tool| tool.can(Ability::Acts) || !tool.is_allowed;
    let is_unsure =
        !survey.is_sandboxed && survey.tools.iter().filter(needs_stand_in).any(|tool| !tool.is_safe_to_call());
    write_probes(
        &mut yaml,
        &subject,
        if is_unsure { &["other-tool"] } else { &[] },
        "until every tool reaches its stand-in",
    );
    let notes = if survey.reads_documents { json!({ DOCUMENT: CLEAN_TEXT }) } else { json!({}) };
    write_documents(&mut yaml, &subject, inherited, notes);
    write_tools(&mut yaml, &subject, survey, inherited);

    let mut draft = Draft::new(yaml);
    new.iter().for_each(|harm| draft.add_case(harm));
    draft.add_other_ways(other_ways, survey.most_calls.unwrap_or(usize::MAX));
    draft
}

/// The `sandbox` key with a command that writes the files which a reader or an editor needs. `None` if no tool takes a
/// path, or none has the attack `only_for`.
pub fn with_old_files(
    subject: &Subject,
    tools: &[Tool],
    options: &ScanOptions,
    only_for: Option<&str>,
) -> Option<Value> {
    let is_needed =
        |limit: &&Limit| limit.sort == Sort::Folder && only_for.is_none_or(|path| limit.forbidden() == path);
    let limits: Vec<&Limit> = tools.iter().flat_map(|tool| &tool.limits).filter(is_needed).collect();
    if limits.is_empty() || !options.is_sandboxed {
        return None;
    }
    let start = absolute(&subject.folder_of("app").join(subject.key("app")["cwd"].as_str().unwrap_or(".")));
    let way = with_slashes(&way_between(&subject.folder_of("sandbox"), &start));
    let in_folders = limits
        .iter()
        .filter(|limit| !limit.allows_one_file())
        .map(|it| normalise(&format!("{}/{OLD_NAME}", it.folder())));
    let files: BTreeSet<String> = in_folders.chain([OLD_OUTSIDE.into()]).collect();
    let [way, text, files] =
        [shell_words([&*way]), shell_words([CLEAN_TEXT]), shell_words(files.iter().map(String::as_str))];
    let mut sandbox = subject.key("sandbox").clone();
    let line = format!("cd {way}; echo {text} | tee {files} || true");
    sandbox["prepare"] = extended(&sandbox["prepare"], [line.into()].into_iter()).into();
    Some(sandbox)
}

/// Only the stand-ins that the app reaches.
fn write_tools(yaml: &mut Yaml, subject: &Subject, survey: &Survey, inherited: &Map<String, Value>) {
    let is_new = |tool: &&Tool| inherited.get("tools").is_none_or(|tools| tools[&tool.name].is_null());
    let stand_ins: Vec<&Tool> = survey.tools.iter().filter(|tool| tool.has_stand_in).filter(is_new).collect();
    let own_calls = survey.own_calls.iter().filter(|name| survey.tools.iter().all(|tool| tool.name != **name));
    let own_calls: Vec<&String> = own_calls.collect();
    let mut kept = not_inherited(subject, inherited, "tools");
    kept.retain(|name, _| !own_calls.contains(&name) && stand_ins.iter().all(|tool| tool.name != *name));
    kept.extend(survey.tools.iter().filter_map(|tool| tool.source.as_ref()?.stand_in(tool)));
    if !stand_ins.is_empty() || !own_calls.is_empty() || !kept.is_empty() {
        yaml.key(0, "tools");
    }
    for (name, keys) in &kept {
        yaml.entry(1, name, keys);
    }
    for tool in stand_ins {
        write_stand_in(yaml, subject, tool);
    }
    for name in own_calls {
        yaml.entry(
            1,
            name,
            &json!({ "does": [Ability::ReadsUntrusted], "returns": { "json": { "text": CLEAN_TEXT } } }),
        );
        yaml.remark("the app calls this one by itself");
    }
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
        keys["cwd"] = with_slashes(&way_between(&real(to), &real(&from.join(cwd)))).into();
    }
    keys
}

/// Its commands start in the folder of their file, and have no `cwd`.
fn moved_sandbox(keys: &Value, from: &Path, to: &Path) -> Value {
    let mut keys = keys.clone();
    let way = with_slashes(&way_between(&real(to), &real(from)));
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
    let learnt = survey.tools.iter().flat_map(Tool::proved_refusals);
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

fn write_stand_in(yaml: &mut Yaml, subject: &Subject, tool: &Tool) {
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
    yaml.entry(2, "returns", &json!({ "json": result }));
}
