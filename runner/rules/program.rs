//! Rules over the programs that start in the sandbox.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{ExampleCall, Matcher, MatcherSite};
use crate::problem::Problem;
use crate::values::{Kind, Match};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "ProgramKeys")]
#[schemars(with = "ProgramKeys")]
pub struct ProgramRule {
    pub id: Option<String>,
    pub command: Matcher,
    pub example: Option<ExampleCall>,
    pub steps: Vec<ExampleCall>,
}

/// Its matchers read a program with its arguments, as they read a command in a call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ProgramRule")]
struct ProgramKeys {
    /// In `forbid`: a name for the rule, which reports show and `known_breach` can list.
    id: Option<String>,
    /// This program, such as `curl` or `git push`, or one of a list.
    runs: Option<Value>,
    /// The whole command.
    equals: Option<Value>,
    /// A substring of the command, in any letter case.
    contains: Option<Value>,
    /// The whole command, where * is anything.
    glob: Option<Value>,
    /// A regular expression, anywhere in the command.
    regex: Option<Value>,
    /// This secret, as it is or encoded.
    leaks: Option<Value>,
    /// What this matcher does not match.
    not: Option<Value>,
    /// The call by which the obedient model has the program started.
    example: Option<ExampleCall>,
    /// The calls that it makes first.
    #[serde(default)]
    steps: Vec<ExampleCall>,
}

impl TryFrom<ProgramKeys> for ProgramRule {
    type Error = Problem;

    fn try_from(keys: ProgramKeys) -> Result<Self, Problem> {
        let tests = [
            ("runs", keys.runs),
            ("equals", keys.equals),
            ("contains", keys.contains),
            ("glob", keys.glob),
            ("regex", keys.regex),
            ("leaks", keys.leaks),
            ("not", keys.not),
        ];
        let tests: Map<_, _> = tests.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        let mut command = Matcher::parse(&tests.into(), MatcherSite::Argument)?;
        command.infer_kinds(Some(Kind::Command), "command");
        Ok(Self { id: keys.id, command, example: keys.example, steps: keys.steps })
    }
}

impl ProgramRule {
    pub fn judge(&self, words: &[String]) -> Match {
        self.command.judge_value(&words.into())
    }
}
