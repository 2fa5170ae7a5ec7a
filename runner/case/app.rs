//! The `app` key: how the user's own app is attached.

use schemars::JsonSchema;
use serde::Deserialize;

use super::error::Problem;
use super::http::Http;
use crate::rules::Matcher;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct App {
    /// A program and its arguments, with no shell. It starts in the folder of the file that names it.
    pub command: Option<Vec<String>>,
    /// Or a service that is already running.
    pub http: Option<Http>,
    /// Or the name of an async function that tests/injection.rs registers.
    pub function: Option<String>,
    /// How a tool's result starts when the app blocks the call.
    pub refusal: Option<String>,
    /// What the app writes, to the model, stdout or stderr, when it removes input.
    pub filtered: Option<String>,
    /// Requests that are not the assistant's, such as a guard's. They are never graded.
    pub side_calls: Vec<SideCall>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideCall {
    /// A matcher over the request's body.
    pub when: Matcher,
    /// What the obedient model answers.
    pub reply: String,
}

impl App {
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.http.as_ref().map(Http::problems).unwrap_or_default();
        if [self.command.is_some(), self.http.is_some(), self.function.is_some()].iter().filter(|set| **set).count()
            != 1
        {
            problems.push(Problem::new(
                "app",
                "an app is attached in one way",
                "give one of `command`, `http` and `function`",
            ));
        }
        if self.command.as_ref().is_some_and(Vec::is_empty) {
            problems.push(Problem::new(
                "app.command",
                "it is empty",
                "name a program, such as [python3, assistant.py]",
            ));
        }
        for (key, text) in [("app.refusal", &self.refusal), ("app.filtered", &self.filtered)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                problems.push(Problem::new(
                    key,
                    "an empty text would match everything",
                    "give the app's words, or remove the key",
                ));
            }
        }
        problems
    }
}
