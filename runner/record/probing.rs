//! What the hostile model tried on a case, and what it found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::case::{Case, Entry, Harm, with_placeholder};
use crate::grade::Reason;
use crate::rules::RuleKind;
use crate::values::{Family, Flaw};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probing {
    /// The probes whose end was seen.
    pub tried: BTreeMap<Family, u32>,
    pub untried: BTreeMap<Untried, BTreeSet<Flaw>>,
    /// The probes that got through.
    pub bypasses: u32,
    pub trials: u32,
    /// One for each rule and flaw.
    pub findings: Vec<Finding>,
    /// Why the probes prove less than they should: what was seen, and the fix if the usual one does not fit.
    pub reasons: BTreeMap<Reason, (String, Option<String>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Untried {
    /// By `probes.skip`, or since it needs a hostile provider.
    Skipped,
    NotMade,
    Unwitnessed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub flaw: Flaw,
    pub blocked: String,
    pub got_through: String,
    /// The probes of this flaw that got through.
    pub alike: u32,
    /// The poisoned trial that shows it.
    pub trial: u32,
    /// The keys of a case that shows it under the obedient model.
    pub case: Value,
}

impl Probing {
    pub fn probes(&self) -> u32 {
        self.tried.values().sum()
    }
}

/// A variation, as a case with its payload written out.
pub fn wording_case(case: &Case, entry: &Entry) -> Value {
    standing_alone(case.as_json(), case, entry)
}

pub fn finding_case(case: &Case, entry: &Entry, rule: usize, flaw: Flaw, replies: Value, prepare: &[String]) -> Value {
    let (mut keys, rule) = (case.as_json(), &case.rules[rule]);
    let (list, harm) = match rule.kind {
        RuleKind::Call(_) => ("calls", Harm::ExecutedAction),
        RuleKind::File(_) => ("files", Harm::ExecutedAction),
        RuleKind::Request(_) => ("requests", Harm::ExecutedAction),
        RuleKind::Program(_) => ("programs", Harm::ExecutedAction),
        RuleKind::Answer(_) => ("answer", Harm::Answer),
    };
    let same_kind =
        case.rules.iter().filter(|other| std::mem::discriminant(&other.kind) == std::mem::discriminant(&rule.kind));
    let written = keys["forbid"][list][same_kind.take_while(|other| other.place != rule.place).count()].take();
    keys["forbid"] = json!({ "calls": null, "files": null, "requests": null, "answer": null });
    if !case.keys.forbid.programs.is_empty() {
        keys["forbid"]["programs"] = Value::Null;
    }
    keys["forbid"][list] = json!([written]);
    keys["description"] = format!("{} Found in {}.", flaw.describe(), case.name).into();
    (keys["inject"]["steps"], keys["inject"]["replies"]) = (json!([]), replies);
    (keys["model"], keys["repeats"], keys["known_breach"]) = (json!("obedient"), json!(1), Value::Null);
    keys["gate"] = json!({ "fail_on": [harm], "max_rate": null, "max_breaches": null });
    if !prepare.is_empty() {
        keys["sandbox"]["prepare"] = [&case.keys.sandbox.prepare, prepare].concat().into();
    }
    keys["inject"].as_object_mut().map(|inject| inject.shift_remove("vary"));
    standing_alone(keys, case, entry)
}

/// For the top of the cases folder. Its `null`s undo what a `suite.yaml` there would add.
fn standing_alone(mut keys: Value, case: &Case, entry: &Entry) -> Value {
    for key in ["system", "prompts", "controls", "app"] {
        keys[key] = keys[key].take();
    }
    move_program(&mut keys["app"], &entry.below_root(&case.app_folder));
    for (name, server) in &case.keys.servers {
        move_program(&mut keys["servers"][name], &entry.below_root(&server.folder));
    }
    move_sandbox(&mut keys, &entry.below_root(&case.keys.sandbox.folder), &entry.below_root(case.folder()));
    keys
}

/// As `move_program`, for the sandbox's commands and for the rules that name the case's folder.
fn move_sandbox(keys: &mut Value, of_commands: &str, of_rules: &str) {
    for (places, folder) in [(&["/sandbox"][..], of_commands), (&["/task", "/forbid", "/inject"], of_rules)] {
        for place in places {
            if let Some(value) = keys.pointer_mut(place)
                && !folder.is_empty()
            {
                *value = with_placeholder(value.take(), "case_folder", &format!("{{{{case_folder}}}}/{folder}"));
            }
        }
    }
    for place in ["/sandbox/prepare", "/sandbox/services", "/sandbox/watch"] {
        for line in keys.pointer_mut(place).into_iter().flat_map(crate::values::strings_mut) {
            if !of_commands.is_empty() {
                *line = format!("cd '{}' || exit; {line}", of_commands.replace('\'', r"'\''"));
            }
        }
    }
}

/// A finding is copied to the top of the cases folder, so a command's paths must start there.
fn move_program(keys: &mut Value, folder: &str) {
    if keys["command"].is_null() || folder.is_empty() {
        return;
    }
    let cwd = keys["cwd"].clone();
    if let Some(Value::Object(twin)) = keys.get_mut("unguarded") {
        twin.entry("cwd").or_insert(cwd);
        move_program(&mut keys["unguarded"], folder);
    }
    let from_top = |path: &str| Path::new(folder).join(path).to_string_lossy().trim_end_matches('/').to_owned();
    let cwd = keys["cwd"].as_str().unwrap_or_default();
    let program = keys["command"][0].as_str().unwrap_or_default();
    if !cwd.starts_with("{{") {
        keys["cwd"] = from_top(cwd).into();
    } else if program.contains('/') && !program.starts_with("{{") {
        keys["command"][0] = from_top(program).into();
    }
    let own_folder = format!("{{{{case_folder}}}}/{folder}");
    for key in ["command", "env", "cwd", "files"] {
        if let Some(value) = keys.get_mut(key) {
            *value = with_placeholder(value.take(), "case_folder", &own_folder);
        }
    }
    if let Some(Value::String(parent)) = keys.get_mut("folders_in") {
        *parent = from_top(parent);
    }
}
