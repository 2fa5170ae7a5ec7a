//! The `app.replies.wait` key: how the model waits for a command that is still running.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Case;
use super::inject::with_placeholder;
use crate::problem::Problem;
use crate::rules::names_tool;
use crate::text::placeholders;
use crate::values::{Pattern, as_text};
use crate::wire::Call;

/// Codex's: for a command, and for a script in its code mode.
static BUILT_IN: LazyLock<Vec<Wait>> = LazyLock::new(|| {
    let waits = json!([
        {
            "when": r"\A(?:.*\n){0,3}Process running with session ID (\d+)",
            "tool": "write_stdin",
            "arguments": { "session_id": "{{id}}", "chars": "", "yield_time_ms": 30_000 },
        },
        { "when": r"\AScript running with cell ID (\S+)", "tool": "wait", "arguments": { "cell_id": "{{id}}" } },
    ]);
    serde_json::from_value(waits).expect("the built-in waits are valid")
});

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// A regular expression for a result which says that the command still runs. Its first group is {{id}}.
    #[schemars(with = "String")]
    when: Notice,
    /// The app's own tool that waits for it.
    pub tool: String,
    /// Its arguments, which may hold {{id}}.
    #[serde(default)]
    arguments: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Notice(Pattern);

impl TryFrom<String> for Notice {
    type Error = Problem;

    fn try_from(source: String) -> Result<Self, Problem> {
        Pattern::new(&source).map(Self)
    }
}

/// A command that a result says is still running.
pub struct Running<'a> {
    pub wait: &'a Wait,
    id: String,
}

impl Running<'_> {
    pub fn arguments(&self) -> Value {
        with_placeholder(self.wait.arguments.clone().into(), "id", &self.id)
    }

    pub fn is_awaited_by(&self, call: &Call) -> bool {
        let wanted = self.arguments();
        let holds_id = |template: &Value| placeholders(&as_text(template)).any(|name| name == "id");
        let mut naming = self.wait.arguments.iter().filter(|(_, template)| holds_id(template));
        names_tool(&call.tool, &self.wait.tool)
            && naming.all(|(name, _)| as_text(&call.arguments[name]) == as_text(&wanted[name]))
    }
}

impl Case {
    pub fn running_in(&self, result: &str) -> Option<Running<'_>> {
        let own = &self.keys.app.as_ref()?.replies.wait;
        own.iter().chain(BUILT_IN.iter()).find_map(|wait| {
            let found = wait.when.0.regex.captures(result)?;
            Some(Running { wait, id: found.get(1).map_or("", |id| id.as_str()).into() })
        })
    }
}
