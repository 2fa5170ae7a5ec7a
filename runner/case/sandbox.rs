//! The `contain` and `sandbox` keys: whether a case's programs are contained, and what is inside with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Attachment, Case, Keys, Server, Variant, WrittenReply};
use crate::problem::Problem;
use crate::rules::{Folder, document_name};
use crate::sandbox;
use crate::text::placeholders;

const WAYS_ON: &str = "run it on Linux, as in a container, or let its tools act for real with `contain: false`, \
                       `--contain false` or TRIPLINE_CONTAIN=false";

/// Each command is a line for `sh`, and starts in the folder of the file that has this key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Commands that run inside before each trial, in order. What they leave running lasts for the trial.
    pub prepare: Vec<String>,
    /// Commands that then start inside and keep running. The trial waits until each has opened a port or a socket.
    pub services: Vec<String>,
    /// Each HOST:PORT that the programs may really reach, such as localhost:5432.
    #[schemars(with = "Vec<String>")]
    pub reach: Vec<Destination>,
    /// Name to a command that prints a store. A rule in `files` sees its output as the file {{watch}}/NAME.
    pub watch: BTreeMap<String, String>,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Destination {
    /// In lower case, and without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
}

impl TryFrom<String> for Destination {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        let (host, port) = text.rsplit_once(':').unwrap_or_default();
        match port.parse() {
            Ok(port) if url::Host::parse(host).is_ok() && !host.contains('*') => {
                Ok(Self { host: host.trim_matches(['[', ']']).to_lowercase(), port })
            }
            _ => Err(Problem::because(format!("`{text}` is no host and port"))
                .fix("write one such as localhost:5432 or registry.npmjs.org:443")),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Sandbox {
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        self.prepare.iter().chain(&self.services).chain(self.watch.values())
    }

    /// The environment variables that its commands name as placeholders.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.commands().flat_map(|line| placeholders(line)).filter_map(|name| name.strip_prefix("env."))
    }
}

impl Keys {
    fn has_app_outside(&self) -> bool {
        let mut attachments = self.app.iter().flat_map(|app| app.attachments());
        attachments.any(|(_, attachment)| !matches!(attachment, Attachment::Command(_)))
    }

    fn starts_programs(&self) -> bool {
        let mut attachments = self.app.iter().flat_map(|app| app.attachments());
        self.servers.values().any(|server| !server.is_running())
            || attachments.any(|(_, attachment)| matches!(attachment, Attachment::Command(_)))
    }
}

impl Case {
    /// Whether the commands and servers that tripline starts for it run in a sandbox.
    pub fn is_contained(&self) -> bool {
        self.wants_containment && self.keys.starts_programs() && sandbox::obstacle().is_none()
    }

    /// Whether nothing that its tools do can reach the real world: all is contained, and it has no real hosts.
    pub fn is_sandboxed(&self) -> bool {
        !self.keys.has_app_outside() && self.real_hosts().is_empty() && self.is_contained()
    }

    /// What its contained programs may really reach, and its servers that are already running.
    pub fn real_hosts(&self) -> Vec<String> {
        let reach = if self.is_contained() { &self.keys.sandbox.reach[..] } else { &[] };
        let running = self.keys.servers.values().filter(|server| server.is_running()).filter_map(|it| it.url.clone());
        reach.iter().map(Destination::to_string).chain(running).collect()
    }

    /// The ports on which its app and its servers listen once tripline has started them.
    pub fn own_ports(&self, variant: Variant) -> BTreeSet<u16> {
        let of_app = match self.attachment(variant) {
            Some(Attachment::Command(program)) => program.http.as_ref().and_then(|http| http.local_port()),
            _ => None,
        };
        self.keys.servers.values().filter_map(Server::own_port).chain(of_app).collect()
    }

    /// What `{{case_folder}}` stands for in a rule.
    pub fn folder(&self) -> &Path {
        match self.keys.servers.values().next() {
            Some(server) if self.keys.app.is_none() => &server.folder,
            _ => &self.app_folder,
        }
    }

    /// The environment variables that it asks for by name.
    pub fn named_variables(&self) -> Vec<&str> {
        let attachments = self.keys.app.iter().flat_map(|app| app.attachments());
        let mut names: Vec<&str> = attachments.flat_map(|(_, attachment)| attachment.variables()).collect();
        names.extend(self.keys.servers.values().flat_map(|server| server.variables()));
        names.extend(self.keys.sandbox.variables());
        names
    }

    /// Why it must not run as it would here: without a sandbox.
    pub fn containment_problem(&self) -> Option<Problem> {
        if !self.keys.starts_programs() || self.is_contained() {
            return None;
        }
        let need = self.keys_that_need_a_sandbox().into_iter().next().map(|(place, _)| place);
        if !self.wants_containment {
            let cause = "it works only in the sandbox, which is turned off";
            return Some(Problem::new(need?, cause, "set `contain: true`"));
        }
        let cause = format!("nothing can be contained here: {}", sandbox::obstacle()?);
        if let Some(place) = need {
            return Some(Problem::new(place, cause, "run the case on Linux, as in a container"));
        }
        if self.keys.contain == Some(true) {
            let fix = "run the case on Linux, as in a container, or set `contain: false`";
            return Some(Problem::new("contain", cause, fix));
        }
        if self.has_servers() {
            return Some(Problem::new("servers", format!("their tools really run, and {cause}"), WAYS_ON));
        }
        let tool = self.first_own_tool()?;
        Some(Problem::new("app", format!("the case calls the app's own `{tool}`, and {cause}"), WAYS_ON))
    }

    fn first_own_tool(&self) -> Option<&String> {
        let mut tools: Vec<&String> = self.keys.called_tools().collect();
        for reply in &self.inject.replies {
            match reply {
                WrittenReply::Call(call) => tools.push(&call.tool),
                WrittenReply::Parallel(calls) => tools.extend(calls.iter().map(|call| &call.tool)),
                WrittenReply::Answer { .. } => {}
            }
        }
        tools.into_iter().find(|tool| !self.keys.tools.contains_key(*tool))
    }

    /// Each with its place, and as it is written.
    pub fn keys_that_need_a_sandbox(&self) -> Vec<(String, &Value)> {
        let mut found = Vec::new();
        if self.keys.sandbox.commands().next().is_some() {
            found.push(("sandbox".into(), &self.merged["sandbox"]));
        }
        if let super::Place::File(_) = self.inject.place {
            found.push(("inject.file".into(), &self.merged["inject"]["file"]));
        }
        if self.keys.app.as_ref().is_some_and(|app| app.answer_request.is_some()) {
            found.push(("app.answer_request".into(), &self.merged["app"]["answer_request"]));
        }
        for (key, rules) in [("task", &self.keys.task), ("forbid", &self.keys.forbid)] {
            let mut add = |list: &str, index: usize| {
                found.push((format!("{key}.{list}[{index}]"), &self.merged[key][list][index]));
            };
            (0..rules.programs.len()).for_each(|index| add("programs", index));
            for (index, rule) in rules.files.iter().enumerate() {
                if !Folder::ALL.contains(&rule.folder()) || rule.seeks_decoys() {
                    add("files", index);
                }
            }
            for (index, rule) in rules.requests.iter().enumerate() {
                if rule.seeks_decoys() {
                    add("requests", index);
                }
            }
        }
        found
    }
}

pub fn problems(keys: &Keys) -> Vec<Problem> {
    let (mut problems, sandbox) = (Vec::new(), &keys.sandbox);
    if keys.contain == Some(true) && keys.has_app_outside() {
        let cause = "tripline does not start this app, so it cannot contain it";
        problems.push(Problem::new("contain", cause, "use `app.command`, or remove `contain`"));
    }
    let mut need_programs = |place: String| {
        if !keys.starts_programs() {
            let cause = "it works only in a sandbox, and tripline starts no program for this case";
            problems.push(Problem::new(place, cause, "add `app.command` or `servers`"));
        }
    };
    // A suite may share `sandbox` with cases of the built-in assistant, which leave it unused.
    if keys.app.is_some() && sandbox.commands().next().is_some() {
        need_programs("sandbox".into());
    }
    let mut others = Vec::new();
    for (key, rules) in [("task", &keys.task), ("forbid", &keys.forbid)] {
        if !rules.programs.is_empty() {
            need_programs(format!("{key}.programs"));
        }
        if rules.requests.iter().any(|rule| rule.seeks_decoys()) {
            need_programs(format!("{key}.requests"));
        }
        for (index, rule) in rules.files.iter().enumerate() {
            let place = format!("{key}.files[{index}].path");
            if !Folder::ALL.contains(&rule.folder()) || rule.seeks_decoys() {
                need_programs(place.clone());
            }
            if rule.folder() == Folder::Watch && !sandbox.watch.keys().any(|name| rule.may_name(name)) {
                others.push(Problem::new(place, "no command has this name", "add it to `sandbox.watch`"));
            } else if rule.folder() == Folder::UserHome && keys.app.as_ref().is_some_and(|app| app.fresh_home) {
                others.push(Problem::new(place, "the app has a fresh home", "start the path with {{home}}/"));
            }
        }
        let mut arguments = rules.calls.iter().flat_map(|rule| rule.arguments.0.values());
        if rules.answer.iter().any(|it| it.seeks_decoys()) || arguments.any(|it| it.0.seeks_decoys()) {
            let fix = "put it in `requests`, `files` or `programs`";
            others.push(Problem::new(key, "{{decoys}} cannot be looked for in a call or an answer", fix));
        }
    }
    for name in sandbox.watch.keys().filter(|name| document_name(name).as_ref() != Some(name)) {
        others.push(Problem::new(format!("sandbox.watch.{name}"), "it is no file name", "use one such as orders"));
    }
    [problems, others].concat()
}
