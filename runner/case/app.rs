//! The `app` key: how the user's own app is attached.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::error::Problem;
use super::http::Http;
use super::refusal::Refusal;
use super::replies::Replies;
use crate::rules::Matcher;
use crate::values::as_text;

/// The keys of each way to attach an app. The first chooses the way.
const WAYS: [&[&str]; 3] = [&["command", "env", "cwd"], &["http"], &["function"]];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "AppKeys")]
#[schemars(with = "AppKeys")]
pub struct App {
    pub guarded: Attachment,
    pub unguarded: Option<Attachment>,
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

#[derive(Clone, Debug)]
pub struct Program {
    pub words: Vec<String>,
    /// `None` removes the variable.
    pub env: BTreeMap<String, Option<String>>,
    /// From the folder of the file that names the app.
    pub cwd: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AppKeys {
    /// A program and its arguments, with no shell.
    command: Option<Vec<String>>,
    /// Variables to set for the command. `null` removes one.
    env: Map<String, Value>,
    /// The folder in which the command starts, from that of the file that names it (default: that folder).
    cwd: Option<String>,
    /// Or a service that is already running.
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
    /// Variables to set beside those of `app.env`. `null` removes one.
    env: Map<String, Value>,
    /// Another folder for the command.
    cwd: Option<String>,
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
    type Error = &'static str;

    fn try_from(keys: AppKeys) -> Result<Self, Self::Error> {
        let AppKeys {
            command,
            env,
            cwd,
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
        let guarded = AttachmentKeys { command, env, cwd, http, function }.try_into()?;
        Ok(Self {
            guarded,
            unguarded,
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
    type Error = &'static str;

    fn try_from(keys: AttachmentKeys) -> Result<Self, Self::Error> {
        if keys.command.is_none() && (!keys.env.is_empty() || keys.cwd.is_some()) {
            return Err("`env` and `cwd` apply only to a `command`; add one, or remove them");
        }
        match (keys.command, keys.http, keys.function) {
            (Some(words), None, None) => {
                let text = |value: Value| (!value.is_null()).then(|| as_text(&value).into_owned());
                let env = keys.env.into_iter().map(|(name, value)| (name, text(value))).collect();
                Ok(Self::Command(Program { words, env, cwd: keys.cwd.unwrap_or(".".into()) }))
            }
            (None, Some(http), None) => Ok(Self::Http(http)),
            (None, None, Some(name)) => Ok(Self::Function(name)),
            _ => Err("an app is attached in one way; give one of `command`, `http` and `function`"),
        }
    }
}

/// Copies into `unguarded` what it leaves out, unless it attaches the app in another way.
pub fn complete_unguarded(app: &mut Value) {
    let Some(mut unguarded) = app.get("unguarded").and_then(Value::as_object).cloned() else { return };
    let chosen = WAYS.into_iter().find(|keys| unguarded.contains_key(keys[0]));
    for key in chosen.map_or(WAYS.concat(), Vec::from) {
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
            Self::Command(_) | Self::Function(_) => None,
        }
    }

    fn problems(&self) -> Vec<Problem> {
        match self {
            Self::Http(http) => http.problems(),
            Self::Command(program) if program.words.is_empty() => {
                vec![Problem::new("app.command", "it is empty", "name a program, such as [python3, assistant.py]")]
            }
            Self::Command(_) | Self::Function(_) => Vec::new(),
        }
    }
}
