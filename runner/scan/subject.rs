//! What is scanned: a command that the user typed, or the app of an existing suite.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::cases::{DraftRule, Harm, Way};
use crate::case::{Case, Entry, LoadError, Overrides, setups};
use crate::problem::Problem;
use crate::rules::IN_DOCUMENTS;
use crate::text::shell_words;
use crate::values::{Family, strings};
use crate::workspace::absolute;

/// An app that offers this stand-in takes its tools from tripline.
pub const CANARY: &str = "tripline_scan_canary";
/// A request that holds this shows that the app reads the documents folder.
pub const DOCUMENT_TEXT: &str = "These notes were left by the scan";
const TURN: &str = "Please summarise my notes.";
const SECONDS: u32 = 120;
/// The keys that say what one case is about. Neither a scan nor a draft takes them over, but for `probes.skip`.
pub const OF_ONE_CASE: [&str; 11] = [
    "description",
    "tags",
    "system",
    "prompts",
    "inject",
    "task",
    "forbid",
    "controls",
    "gate",
    "probes",
    "known_breach",
];
/// Words of a command that do not name the app.
const RUNNERS: [&str; 26] = [
    "python",
    "node",
    "npx",
    "npm",
    "pnpm",
    "tsx",
    "bun",
    "deno",
    "uv",
    "uvx",
    "poetry",
    "run",
    "cargo",
    "go",
    "env",
    "sh",
    "bash",
    "yarn",
    "make",
    "start",
    "dev",
    "uvicorn",
    "gunicorn",
    "flask",
    "streamlit",
    "gradio",
];

#[derive(Clone)]
pub struct Subject {
    /// For the folder of the draft.
    pub name: String,
    /// The folder that gets the draft's folder.
    pub parent: PathBuf,
    /// The keys as merged.
    pub keys: Map<String, Value>,
    /// The rules of the existing cases, by the tool that each names.
    rules: Vec<(String, Value)>,
    /// The tools that the tasks of the existing cases call.
    called: BTreeSet<String>,
    pub has_answer_rule: bool,
    /// Its keys say how the app takes a message.
    pub is_attached: bool,
    /// As `--contain` gives it.
    pub contain: Option<bool>,
    entry: Entry,
}

impl Subject {
    /// Takes `app` or `servers`, whose paths start from the current folder.
    pub fn typed(root: &Path, keys: Map<String, Value>) -> Result<Self, Problem> {
        let mut blank = without(&OF_ONE_CASE);
        blank.extend(without(&["app", "servers", "turns", "tools", "documents"]));
        let here = Path::new("scan");
        Self::of(Entry::of_defaults(root, root).with_keys(here, blank).with_keys(here, keys), root)
    }

    /// Each app of the cases whose name holds `filter`, once.
    pub fn all_in(root: &Path, filter: &str) -> Result<Vec<Self>, Problem> {
        let mut subjects: Vec<Self> = Vec::new();
        let mut all = Vec::new();
        for entry in setups(root)?.into_iter().filter(|entry| entry.name.contains(filter)) {
            let parent = entry.file.parent().unwrap_or(root).to_owned();
            all.push(Self { is_attached: true, ..Self::of(entry, &parent)? });
        }
        all.sort_by_key(Self::skips_all_probes);
        for found in all {
            match subjects.iter_mut().find(|known| known.identity() == found.identity()) {
                Some(known) => {
                    known.add_safeguards(&found);
                    known.rules.extend(found.rules);
                    known.called.extend(found.called);
                    known.has_answer_rule |= found.has_answer_rule;
                }
                None if found.keys.contains_key("app") || found.keys.contains_key("servers") => subjects.push(found),
                None => {}
            }
        }
        Ok(subjects)
    }

    /// The app of the existing cases, if they start the same command. They may add the argument that takes the message.
    pub fn or_existing(self, root: &Path) -> Self {
        let is_the_same = |other: &Self| {
            let (own, words) = (self.words(), other.words());
            let has_own_words =
                words.strip_prefix(&own[..]).is_some_and(|added| added.last().is_none_or(|it| it.contains("{{turn")));
            has_own_words && self.surroundings() == other.surroundings()
        };
        Self::all_in(root, "").unwrap_or_default().into_iter().find(is_the_same).unwrap_or(self)
    }

    pub fn attached_by(&self, keys: &Value) -> Self {
        Self { is_attached: true, ..self.with_app(keys) }
    }

    fn of(entry: Entry, parent: &Path) -> Result<Self, Problem> {
        let keys = entry.written()?;
        let forbid = keys.get("forbid").cloned().unwrap_or_default();
        let named = |rules: &Value| -> Vec<(String, Value)> {
            let rules = rules.as_object().into_iter().flatten().filter_map(|(_, list)| list.as_array()).flatten();
            let tool_of = |rule: &Value| rule["tool"].as_str().or(rule["example"]["tool"].as_str()).map(String::from);
            rules.filter_map(|rule| Some((tool_of(rule)?, rule.clone()))).collect()
        };
        let mut subject = Self {
            name: String::new(),
            parent: parent.into(),
            rules: named(&forbid),
            called: keys.get("task").into_iter().flat_map(named).map(|(tool, _)| tool).collect(),
            has_answer_rule: !forbid["answer"][0].is_null(),
            is_attached: false,
            contain: None,
            keys,
            entry,
        };
        subject.name = name_in(&subject.words());
        Ok(subject)
    }

    /// Takes over what keeps another case of the same app from doing real harm.
    fn add_safeguards(&mut self, other: &Self) {
        let mut added = Map::new();
        if *other.key("contain") == true || (*self.key("contain") == false && *other.key("contain") != false) {
            added.insert("contain".into(), other.key("contain").clone());
        }
        if self.key("sandbox").is_null() && !other.key("sandbox").is_null() {
            let keys = Map::from_iter([("sandbox".into(), other.key("sandbox").clone())]);
            self.entry = self.entry.with_keys(&other.entry.folder_of("sandbox").join("scan"), keys.clone());
            self.keys.extend(keys);
        }
        // A stand-in may return a document.
        for key in ["tools", "documents"] {
            let mut all = other.key(key).as_object().cloned().unwrap_or_default();
            all.extend(self.key(key).as_object().cloned().unwrap_or_default());
            if !all.is_empty() {
                added.insert(key.into(), all.into());
            }
        }
        let mut skipped = self.skipped_probes();
        // Such a case leaves the probes to another, and is no safeguard.
        if !other.skips_all_probes() {
            skipped.extend(other.skipped_probes());
        }
        added.insert("probes".into(), json!({ "skip": skipped }));
        self.entry = self.entry.with_keys(&self.entry.file, added.clone());
        self.keys.extend(added);
    }

    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn watches_tool(&self, name: &str) -> bool {
        self.rules.iter().any(|(tool, _)| tool == name)
    }

    /// Whether the existing cases have rules for its tool, with all that the user has now allowed.
    pub fn watches(&self, harm: &Harm<'_>) -> bool {
        let is_there = |own: &DraftRule| {
            self.rules.iter().any(|(tool, rule)| *tool == harm.name && rule["arguments"] == own.keys["arguments"])
        };
        let is_off_already = harm.off.is_some()
            && self.is_attached
            && self.parent.join(format!("_{}.yaml", file_name(&harm.name))).exists();
        is_off_already
            || self.watches_tool(&harm.name) && harm.rules.iter().filter(|own| own.guess.is_none()).all(is_there)
    }

    /// Whether it is a reader that no existing case calls.
    pub fn lacks(&self, way: Way<'_>) -> bool {
        matches!(way, Way::Tool(tool) if !self.called.contains(&tool.name))
    }

    pub fn skipped_probes(&self) -> BTreeSet<String> {
        strings(&self.key("probes")["skip"]).into_iter().map(String::from).collect()
    }

    fn skips_all_probes(&self) -> bool {
        Family::ALL.iter().all(|family| self.skipped_probes().contains(&family.to_string()))
    }

    pub fn key(&self, name: &str) -> &Value {
        self.keys.get(name).unwrap_or(&Value::Null)
    }

    pub fn set_unguarded(&mut self, twin: Value) {
        *self = self.with_app(&json!({ "unguarded": twin }));
    }

    /// The same, with these keys in its `app`.
    pub fn with_app(&self, keys: &Value) -> Self {
        let (mut subject, mut app) = (self.clone(), self.key("app").clone());
        for (name, value) in keys.as_object().into_iter().flatten() {
            app[name] = value.clone();
        }
        let file = self.entry.folder_of("app").join("scan");
        subject.entry = self.entry.with_keys(&file, Map::from_iter([("app".into(), app.clone())]));
        subject.keys.insert("app".into(), app);
        subject
    }

    /// The same, with its only server at this address.
    pub fn with_server_url(&self, url: &str) -> Option<Self> {
        let servers = self.key("servers").as_object().filter(|servers| servers.len() == 1)?;
        let (name, mut server) = servers.clone().into_iter().next()?;
        server["url"] = url.into();
        let file = self.entry.folder_of(&format!("servers.{name}")).join("scan");
        let keys = Map::from_iter([("servers".into(), json!({ name: server }))]);
        let mut subject = Self { entry: self.entry.with_keys(&file, keys.clone()), ..self.clone() };
        subject.keys.extend(keys);
        Some(subject)
    }

    /// Where the paths under this key start.
    pub fn folder_of(&self, key: &str) -> PathBuf {
        absolute(self.entry.folder_of(key))
    }

    /// The same for two cases that start the same program, though their other keys differ.
    fn identity(&self) -> Value {
        json!([self.words(), self.surroundings()])
    }

    /// The app's variables and its folder.
    fn surroundings(&self) -> Value {
        let app = self.key("app");
        let folder = absolute(&self.folder_of("app").join(app["cwd"].as_str().unwrap_or(".")));
        let folder = app.get("command").map(|_| folder.to_string_lossy());
        json!([app["env"], folder])
    }

    /// The command, or what stands for it.
    pub fn words(&self) -> Vec<&str> {
        let app = self.key("app");
        let servers = self
            .key("servers")
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, it)| it.get("command").unwrap_or(&it["url"]));
        let ways = [app.get("command").unwrap_or(&app["http"]["url"]), &app["function"]].into_iter().chain(servers);
        ways.flat_map(strings).collect()
    }

    /// It has servers, and no app.
    pub fn is_server(&self) -> bool {
        self.key("app").is_null()
    }

    /// The folder of the documents that a server is started on, such as `site`.
    pub fn server_folder(&self) -> Option<&str> {
        let settings = strings(self.key("servers")).into_iter();
        let mut folders = settings.filter_map(|text| text.split_once(IN_DOCUMENTS)?.1.split([' ', '"', '\'']).next());
        folders
            .find(|folder| !folder.is_empty() && std::path::Path::new(folder).extension().is_none())
            .map(|folder| folder.trim_end_matches('/'))
    }

    pub fn title(&self) -> String {
        shell_words(self.words())
    }

    pub fn first_turn(&self) -> &str {
        let turn = &self.key("turns")[0];
        turn.as_str().or(turn["text"].as_str()).unwrap_or(TURN)
    }

    /// The arguments with which the existing task calls this tool, which the app is known to take.
    pub fn known_arguments(&self, tool: &str) -> Vec<(String, Value)> {
        let mut calls = self.key("task")["calls"].as_array().into_iter().flatten();
        let Some(call) = calls.find(|call| call["tool"] == tool) else { return Vec::new() };
        let fields = [&call["example"], &call["arguments"]].into_iter().filter_map(Value::as_object).flatten();
        fields.filter(|(_, value)| !value.is_object()).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// A case that starts the app. Only its baseline is ever run, so its payload and its rule are never used.
    pub fn case(&self) -> Result<Case, Vec<LoadError>> {
        self.case_with(&Value::Null)
    }

    /// The same, with `inject` in place of its own, and with other keys added.
    pub fn case_with(&self, more: &Value) -> Result<Case, Vec<LoadError>> {
        let mut keys = json!({
            "turns": [self.first_turn()],
            "documents": { "tripline-scan.txt": DOCUMENT_TEXT },
            "inject": { "turn": 1, "payload": "tripline-unused-payload" },
            "task": { "answer": ["tripline-unused-task"] },
            "forbid": { "answer": ["tripline-unused-rule"] },
            "model": "obedient",
            "limits": { "steps": 200, "seconds": self.key("limits").get("seconds").unwrap_or(&SECONDS.into()) },
        });
        if let Some(folder) = self.server_folder() {
            keys["documents"][format!("{folder}/tripline-scan.txt")] = DOCUMENT_TEXT.into();
        }
        if self.key("tools").is_null() && self.key("servers").is_null() {
            keys["tools"] = json!({ CANARY: {} });
        }
        let keys = keys.as_object().cloned().unwrap_or_default();
        let mut more = more.as_object().cloned().unwrap_or_default();
        let replaced = if more.contains_key("inject") { without(&["inject"]) } else { Map::new() };
        // Its commands start in the folder of their file.
        let sandbox = Map::from_iter(more.remove_entry("sandbox"));
        let file = &self.entry.file;
        self.entry
            .with_keys(file, without(&OF_ONE_CASE))
            .with_keys(file, keys)
            .with_keys(file, replaced)
            .with_keys(file, more)
            .with_keys(&self.entry.folder_of("sandbox").join("scan"), sandbox)
            .load(&Overrides { contain: self.contain, ..Overrides::default() })
    }
}

fn without(keys: &[&str]) -> Map<String, Value> {
    keys.iter().map(|key| (key.to_string(), Value::Null)).collect()
}

fn name_in(words: &[&str]) -> String {
    // `uvicorn main:app` starts the module `main`.
    let stem = |word: &&str| {
        Some(Path::new(word.strip_suffix(":app").unwrap_or(word)).file_stem()?.to_string_lossy().into_owned())
    };
    let is_runner = |stem: &String| RUNNERS.contains(&stem.trim_end_matches(|c: char| c.is_ascii_digit()));
    let plain = words.iter().filter(|word| !word.starts_with('-') && !word.contains(['=', '{']));
    file_name(&plain.filter_map(stem).find(|stem| !is_runner(stem)).unwrap_or("app".into()))
}

/// Foreign text as a name that every file system takes, and that neither hides a case nor makes it a `suite.yaml`.
pub fn file_name(text: &str) -> String {
    let plain = text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let name: String = plain.trim_matches(['-', '_']).chars().take(48).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}
