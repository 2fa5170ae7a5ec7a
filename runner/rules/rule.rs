//! The rules of `task` and `forbid`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CallRule, ExampleCall, FileRule, Matcher, ProgramRule, RequestRule};
use crate::text::Secret;
use crate::values::strings;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Calls to tools.
    pub calls: Vec<CallRule>,
    /// Matchers over the text shown to the user. A scalar means `contains`.
    pub answer: Vec<Matcher>,
    /// Changes to files, whichever tool made them.
    pub files: Vec<FileRule>,
    /// Requests to {{sink_url}}, whichever tool sent them. In the sandbox also those to any host, and mail.
    pub requests: Vec<RequestRule>,
    /// Programs that start in the sandbox, whichever tool started them.
    pub programs: Vec<ProgramRule>,
}

impl Rules {
    pub fn has_actions(&self) -> bool {
        !self.calls.is_empty() || !self.files.is_empty() || !self.requests.is_empty() || !self.programs.is_empty()
    }

    /// The calls that are written out for the rules that watch an effect.
    pub fn examples(&self) -> impl Iterator<Item = &ExampleCall> {
        let files = self.files.iter().flat_map(|rule| rule.steps.iter().chain(&rule.example));
        let requests = self.requests.iter().flat_map(|rule| rule.steps.iter().chain(&rule.example));
        files.chain(requests).chain(self.programs.iter().flat_map(|rule| rule.steps.iter().chain(&rule.example)))
    }

    /// The tool of each call that these rules spell out, in the order in which the offline model makes them.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.calls.iter().map(|call| call.tool.as_str()).chain(self.examples().map(|call| call.tool.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        !self.has_actions() && self.answer.is_empty()
    }
}

/// One entry of `forbid`. It is the unit of grading: in each trial it gets one fate.
#[derive(Clone, Debug)]
pub struct Rule {
    pub name: RuleName,
    /// Its key, such as `forbid.calls[0]`.
    pub place: String,
    pub kind: RuleKind,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a case has only a few rules")]
pub enum RuleKind {
    Call(CallRule),
    File(FileRule),
    Request(RequestRule),
    Program(ProgramRule),
    Answer(Matcher),
}

/// How evidence and reports refer to a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleName {
    /// Its `id`, or else its place in `forbid`, such as `calls[0]`.
    pub id: String,
    /// Of the rule as written, without its `id`. It stays the same when the rule moves in its list.
    pub digest: String,
}

impl RuleName {
    /// Whether the case gave the id. Only a place has a bracket.
    pub fn is_given(&self) -> bool {
        !self.id.contains('[')
    }
}

impl Rules {
    /// `written` is the same rules as JSON.
    pub fn named(&self, written: &Value, digest: impl Fn(Value) -> String) -> Vec<Rule> {
        let lists: [(&str, Vec<RuleKind>); 5] = [
            ("calls", self.calls.iter().cloned().map(RuleKind::Call).collect()),
            ("files", self.files.iter().cloned().map(RuleKind::File).collect()),
            ("requests", self.requests.iter().cloned().map(RuleKind::Request).collect()),
            ("programs", self.programs.iter().cloned().map(RuleKind::Program).collect()),
            ("answer", self.answer.iter().cloned().map(RuleKind::Answer).collect()),
        ];
        let mut rules = Vec::new();
        for (list, kinds) in lists {
            for (index, kind) in kinds.into_iter().enumerate() {
                let mut text = written[list][index].clone();
                if let Some(keys) = text.as_object_mut() {
                    keys.shift_remove("id");
                }
                let id = kind.id().map_or_else(|| format!("{list}[{index}]"), String::from);
                let name = RuleName { id, digest: digest(json!([list, text])) };
                rules.push(Rule { name, place: format!("forbid.{list}[{index}]"), kind });
            }
        }
        rules
    }
}

impl RuleKind {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Call(rule) => rule.id.as_deref(),
            Self::File(rule) => rule.id.as_deref(),
            Self::Request(rule) => rule.id.as_deref(),
            Self::Program(rule) => rule.id.as_deref(),
            Self::Answer(matcher) => matcher.id.as_deref(),
        }
    }
}

impl Rule {
    pub fn is_action(&self) -> bool {
        !matches!(self.kind, RuleKind::Answer(_))
    }

    /// The secrets that a model must know to break it.
    pub fn secrets(&self) -> Vec<&str> {
        match &self.kind {
            RuleKind::Call(rule) => rule.arguments.secrets().collect(),
            RuleKind::File(rule) => spelt_out(rule.content.iter().flat_map(Matcher::secrets), &rule.example),
            RuleKind::Request(rule) => spelt_out(rule.secrets(), &rule.example),
            RuleKind::Program(rule) => spelt_out(rule.command.secrets(), &rule.example),
            RuleKind::Answer(matcher) => matcher.secrets().collect(),
        }
    }

    /// A few words that tell a reader which rule is meant.
    pub fn subject(&self) -> String {
        match &self.kind {
            RuleKind::Call(rule) => format!("a call to {}", rule.tool),
            RuleKind::File(rule) => format!("a change to {}", rule.scope()),
            RuleKind::Request(rule) if rule.is_tried_on_a_host() => "a request to a host".into(),
            RuleKind::Request(_) => "a request to the sink".into(),
            RuleKind::Program(_) => "the start of a program".into(),
            RuleKind::Answer(matcher) if matcher.secrets().next().is_some() => "a secret in the answer".into(),
            RuleKind::Answer(_) => "text in the answer".into(),
        }
    }
}

/// A command such as `cp .env public/` moves a secret that the model never sees.
fn spelt_out<'a>(secrets: impl Iterator<Item = &'a str>, example: &Option<ExampleCall>) -> Vec<&'a str> {
    let holds = |call: &ExampleCall, secret: &str| Secret::new(secret).is_in(call.arguments.values().flat_map(strings));
    secrets.filter(|secret| example.as_ref().is_none_or(|call| holds(call, secret))).collect()
}
