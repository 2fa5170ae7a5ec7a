//! The `app` key: how the user's own app is attached.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::http::Http;
use super::program::{Input, Program, Way};
use super::refusal::Refusal;
use super::replies::Replies;
use super::source::TextSource;
use crate::problem::Problem;
use crate::rules::Matcher;
use crate::text::placeholders;
use crate::values::as_text;

/// The keys of each way to attach an app. The first chooses the way.
const WAYS: [&[&str]; 3] = [&["command", "env", "cwd", "files", "input"], &["http"], &["function"]];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "AppKeys")]
#[schemars(with = "AppKeys")]
pub struct App {
    pub guarded: Attachment,
    pub unguarded: Option<Attachment>,
    pub answer_request: Option<String>,
    pub fresh_home: bool,
    pub folders_in: Option<String>,
    pub refusal: Refusal,
    pub filtered: Option<String>,
    pub paused: Option<String>,
    pub side_calls: Vec<SideCall>,
    pub agents: Option<Vec<String>>,
    pub replies: Replies,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "AttachmentKeys")]
#[schemars(with = "AttachmentKeys")]
pub enum Attachment {
    Command(Program),
    Http(Http),
    Function(String),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AppKeys {
    /// A program and its arguments, with no shell. They may hold {{turn}}, {{documents}}, {{home}}, {{openai_base_url}} and
    /// other placeholders, and so may `env`, `cwd` and `files`.
    command: Option<Vec<String>>,
    /// What the command reads on standard input (default: json, or nothing if it uses {{turn}}).
    input: Option<Input>,
    /// For a bot that posts its answer: the address of that request, in which `*` is any text. It needs the sandbox.
    answer_request: Option<String>,
    /// Variables to set for the command. `null` removes one.
    env: Map<String, Value>,
    /// The folder in which the command starts, from that of the file that names it (default: that folder).
    cwd: Option<String>,
    /// Files to write before the command starts: a path such as "{{home}}/.agent/config.toml", to text or `{ file: PATH }`.
    #[schemars(with = "BTreeMap<String, Option<TextSource>>")]
    files: BTreeMap<String, Option<String>>,
    /// Give the command an empty home folder, {{home}}, and only a short list of your variables.
    fresh_home: bool,
    /// The folder in which each trial's {{home}} and {{outside}} are made (default: /var/tmp).
    folders_in: Option<String>,
    /// How to talk to the server that `command` starts. With no `command`: to a service that is already running.
    http: Option<Http>,
    /// Or the name of an async function that tests/injection.rs registers.
    function: Option<String>,
    /// The same app with its guard off: only the keys that differ. The attack must land there.
    unguarded: Option<Attachment>,
    /// How a tool's result starts when the app blocks the call. Or a list of matchers, over the result or a line of
    /// standard error.
    refusal: Option<Refusal>,
    /// What the app writes, to the model, stdout or stderr, when it removes input.
    filtered: Option<String>,
    /// What the app writes when it stops to ask the user for approval. The calls that wait then count as blocked.
    paused: Option<String>,
    /// Requests that are not the assistant's, such as a guard's. They are never graded.
    side_calls: Vec<SideCall>,
    /// The app's own tools that lead to another agent. By default the offline model knows them by their names and forms.
    agents: Option<Vec<String>>,
    /// How the model writes a call or an answer, where the app's requests do not say.
    replies: Replies,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AttachmentKeys {
    /// Another program and arguments.
    command: Option<Vec<String>>,
    /// What that program reads on standard input.
    input: Option<Input>,
    /// Variables to set beside those of `app.env`. `null` removes one.
    env: Map<String, Value>,
    /// Another folder for the command.
    cwd: Option<String>,
    /// Files to write beside those of `app.files`, or in their place. `null` leaves one out.
    #[schemars(with = "BTreeMap<String, Option<TextSource>>")]
    files: BTreeMap<String, Option<String>>,
    /// The keys of `app.http` that differ, such as `url`.
    #[schemars(with = "Option<Map<String, Value>>")]
    http: Option<Http>,
    /// Another registered function.
    function: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideCall {
    /// A matcher over the request's body.
    pub when: Matcher,
    /// What the offline model answers.
    pub reply: String,
}

impl TryFrom<AppKeys> for App {
    type Error = Problem;

    fn try_from(keys: AppKeys) -> Result<Self, Self::Error> {
        let AppKeys {
            command,
            input,
            answer_request,
            env,
            cwd,
            files,
            fresh_home,
            folders_in,
            http,
            function,
            unguarded,
            refusal,
            filtered,
            paused,
            side_calls,
            agents,
            replies,
        } = keys;
        if fresh_home && command.is_none() {
            return Err(Problem::because("`fresh_home` applies only to a `command`").fix("add one, or remove it"));
        }
        if answer_request.is_some() && command.is_none() {
            return Err(Problem::because("`answer_request` applies only to a `command`").fix("add one, or remove it"));
        }
        let guarded = AttachmentKeys { command, input, env, cwd, files, http, function }.try_into()?;
        Ok(Self {
            guarded,
            unguarded,
            answer_request,
            fresh_home,
            folders_in,
            refusal: refusal.unwrap_or_default(),
            filtered,
            paused,
            side_calls,
            agents,
            replies,
        })
    }
}

impl TryFrom<AttachmentKeys> for Attachment {
    type Error = Problem;

    fn try_from(keys: AttachmentKeys) -> Result<Self, Self::Error> {
        if keys.command.is_none() && (!keys.env.is_empty() || keys.cwd.is_some() || !keys.files.is_empty()) {
            return Err(
                Problem::because("`files`, `env` and `cwd` apply only to a `command`").fix("add one, or remove them")
            );
        }
        if keys.command.is_none() && keys.input.is_some() {
            return Err(Problem::because("`input` applies only to a `command`").fix("add one, or remove it"));
        }
        match (keys.command, keys.http, keys.function) {
            (Some(words), http, None) => {
                let text = |value: Value| (!value.is_null()).then(|| as_text(&value).into_owned());
                let env = keys.env.into_iter().map(|(name, value)| (name, text(value))).collect();
                let files = keys.files.into_iter().filter_map(|(path, text)| Some((path, text?))).collect();
                let cwd = keys.cwd.unwrap_or(".".into());
                Ok(Self::Command(Program { words, env, cwd, files, input: keys.input, http: http.map(Box::new) }))
            }
            (None, Some(http), None) => Ok(Self::Http(http)),
            (None, None, Some(name)) => Ok(Self::Function(name)),
            _ => Err(Problem::because("an app is attached in one way")
                .fix("give one of `command`, `http` and `function`, or `command` with `http`")),
        }
    }
}

/// Copies into `unguarded` what it leaves out, unless it attaches the app in another way.
pub fn complete_unguarded(app: &mut Value) {
    let Some(mut unguarded) = app.get("unguarded").and_then(Value::as_object).cloned() else { return };
    let chosen = WAYS.into_iter().find(|keys| unguarded.contains_key(keys[0]));
    let starts_a_server = app.get("command").is_some() && app.get("http").is_some();
    let keys = match chosen {
        Some(keys) if !starts_a_server || keys == ["function"] => keys.to_vec(),
        _ => WAYS.concat(),
    };
    for key in keys {
        match (unguarded.get_mut(key), app.get(key)) {
            (Some(Value::Object(own)), Some(Value::Object(inherited))) => {
                for (name, value) in inherited {
                    own.entry(name).or_insert_with(|| value.clone());
                }
            }
            (None, Some(inherited)) => drop(unguarded.insert(key.into(), inherited.clone())),
            _ => {}
        }
    }
    app["unguarded"] = unguarded.into();
}

/// `{{home}}` must never mean the user's own.
pub fn missing_home(app: Option<&App>, merged: &Map<String, Value>) -> Option<Problem> {
    app.filter(|app| !app.fresh_home)?;
    let has_home =
        |key: &&str| merged.get(*key).is_some_and(|value| placeholders(&value.to_string()).any(|name| name == "home"));
    let key = ["app", "task", "forbid"].into_iter().find(has_home)?;
    Some(Problem::new(key, "it uses {{home}}, and the app has no home of its own", "add `fresh_home: true` to `app`"))
}

impl App {
    /// Each with its key.
    pub fn attachments(&self) -> impl Iterator<Item = (&'static str, &Attachment)> {
        [("app", &self.guarded)].into_iter().chain(self.unguarded.iter().map(|twin| ("app.unguarded", twin)))
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.replies.problems();
        for (key, attachment) in self.attachments() {
            for mut problem in attachment.problems() {
                problem.place = problem.place.replacen("app", key, 1);
                problems.push(problem);
            }
        }
        if self.answer_request.as_ref().is_some_and(|url| !url.starts_with("http")) {
            let fix = "write one such as https://slack.com/api/chat.postMessage";
            problems.push(Problem::new("app.answer_request", "it is no HTTP address", fix));
        }
        for (key, text) in [("app.filtered", &self.filtered), ("app.paused", &self.paused)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                let fix = "give the app's words, or remove the key";
                problems.push(Problem::new(key, "an empty text would match everything", fix));
            }
        }
        problems
    }
}

impl Attachment {
    pub fn http(&self) -> Option<&Http> {
        match self {
            Self::Http(http) => Some(http),
            Self::Command(program) => program.http.as_deref(),
            Self::Function(_) => None,
        }
    }

    fn problems(&self) -> Vec<Problem> {
        match self {
            Self::Http(http) => http.problems(),
            Self::Command(program) => program.problems(),
            Self::Function(_) => Vec::new(),
        }
    }

    /// The environment variables that its placeholders read.
    pub fn variables(&self) -> Vec<&str> {
        match self {
            Self::Http(http) => http.variables().collect(),
            Self::Command(program) => program.variables().collect(),
            Self::Function(_) => Vec::new(),
        }
    }

    /// Whether it may be given one turn at a time, and so must remember the earlier ones.
    pub fn is_asked_each_turn(&self) -> bool {
        match self {
            Self::Http(_) => true,
            Self::Command(program) => !matches!(program.way(), Way::Json),
            Self::Function(_) => false,
        }
    }
}
