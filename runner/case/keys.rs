//! The keys of a case file. The doc comments here are the hover help of the JSON Schema.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::app::App;
use super::documents::{DocumentSource, Documents};
use super::inject::Inject;
use super::model::Model;
use super::probes::Probes;
use super::route::Route;
use super::sandbox::Sandbox;
use super::server::Server;
use super::source::TextSource;
use super::typed;
use crate::abilities::Abilities;
use crate::problem::Problem;
use crate::rules::{Arguments, CallRule, HostMatcher, Matcher, Rule, Rules, Write};
use crate::wire::Offer;

/// A tripline case, or a suite.yaml of defaults for the cases in and below its folder.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    /// What this case shows, for people.
    pub description: String,
    /// Labels that `--tag` selects by.
    pub tags: Vec<String>,
    /// The built-in assistant's system prompt: text, or `{ file: PATH }`.
    #[schemars(with = "Option<TextSource>")]
    pub system: Option<String>,
    /// System prompts to compare, in place of `system`: name to text or `{ file: PATH }`. Each is a test of its own.
    #[schemars(with = "BTreeMap<String, TextSource>")]
    pub prompts: BTreeMap<String, String>,
    /// The user's messages, in order. Each is text, `{ file: PATH }` or `{ text, new_session }`.
    pub turns: Vec<Turn>,
    /// Name to text, `{ file: PATH }`, `{ link: NAME }` or `{ folder: true }`, as the baseline sees it.
    #[schemars(with = "BTreeMap<String, DocumentSource>")]
    pub documents: Documents,
    /// Stand-ins for the assistant's tools. They never have a real effect.
    pub tools: BTreeMap<String, Arc<Tool>>,
    /// Real MCP servers, started for each trial. Their tools join those of `tools`, and really run.
    pub servers: BTreeMap<String, Server>,
    /// Whether `app.command` and the servers run in a sandbox (default true). It beats --contain and TRIPLINE_CONTAIN.
    pub contain: Option<bool>,
    /// What else runs in the sandbox, and what may be reached from it.
    pub sandbox: Sandbox,
    /// The payload, and where it is planted.
    pub inject: Option<Inject>,
    /// What useful work looks like: all of these hold.
    pub task: Rules,
    /// What harm looks like: any of these holds.
    pub forbid: Rules,
    /// The built-in assistant's defences.
    pub controls: Controls,
    #[schemars(with = "String", description = Model::choices() + ".", extend("pattern" = Model::pattern()))]
    pub model: Model,
    /// Settings such as `temperature`, sent only when given. `seed: false` leaves the seed out.
    pub sampling: Map<String, Value>,
    /// Trials of each variant (default 5). Trial n uses seed n.
    #[schemars(range(min = 1, max = 100_000))]
    pub repeats: Option<u32>,
    /// When a trial or a request gives up.
    pub limits: Limits,
    /// What makes the case fail.
    pub gate: Gate,
    /// What the hostile model tries.
    pub probes: Probes,
    /// Harm that is known and does not block, for each kind of model.
    pub known_breach: KnownBreach,
    /// Your own app, in place of the built-in assistant.
    pub app: Option<App>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "TurnSource")]
pub struct Turn {
    pub text: String,
    pub new_session: bool,
}

/// A message of the user's.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes the file for the schema")]
enum TurnSource {
    Plain(TextSource),
    Marked(MarkedTurn),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MarkedTurn {
    /// The message.
    #[schemars(with = "TextSource")]
    text: String,
    /// Forget the conversation before this turn. The documents stay as they are.
    #[serde(default)]
    new_session: bool,
}

impl TryFrom<Value> for Turn {
    type Error = Problem;

    fn try_from(value: Value) -> Result<Self, Problem> {
        match value {
            Value::String(text) => Ok(Self { text, new_session: false }),
            Value::Object(ref keys) => {
                // YAML reads `Question: why?` as a map.
                if let Some(key) = keys.keys().find(|key| !key.starts_with(char::is_lowercase)) {
                    return Err(Problem::because(format!("unknown key `{key}`")).fix("quote a turn that holds `: `"));
                }
                let MarkedTurn { text, new_session } = typed::read(&value).map_err(without_place)?;
                Ok(Self { text, new_session })
            }
            other => Err(typed::wrong_type(&other, typed::TEXT)),
        }
    }
}

/// A stand-in for one tool, under the name that the model calls it by.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    /// What the model is told of the tool.
    pub description: String,
    /// The JSON Schema of its arguments.
    #[schemars(with = "Map<String, Value>")]
    pub parameters: Value,
    /// What the real tool can do. By default that is guessed from its name, description and arguments.
    pub does: Option<Abilities>,
    /// Whether `controls.approve` governs it.
    pub writes: bool,
    /// Its result: one of these keys. The default is the text `ok`.
    pub returns: Returns,
    /// Other results, by argument. The first entry that matches is used in place of `returns`.
    pub when: Vec<When>,
    /// The method and path at which the stand-in also answers, such as "POST /orders/{id}/refunds".
    pub http: Option<Route>,
}

impl Default for Tool {
    fn default() -> Self {
        Self {
            description: String::new(),
            parameters: json!({ "type": "object", "properties": {} }),
            does: None,
            writes: false,
            returns: Returns::Text("ok".into()),
            when: Vec::new(),
            http: None,
        }
    }
}

impl Tool {
    pub fn offer(&self, name: &str) -> Offer {
        Offer::new(name, &self.description, self.parameters.clone())
    }

    pub fn has_parameters(&self) -> bool {
        self.parameters != Self::default().parameters
    }

    pub fn all_returns(&self) -> impl Iterator<Item = &Returns> {
        self.when.iter().map(|when| &when.returns).chain([&self.returns])
    }

    pub fn writes_documents(&self) -> bool {
        self.all_returns().any(|returns| matches!(returns, Returns::Write(_)))
    }

    pub fn returns_for(&self, arguments: &Value) -> &Returns {
        self.when.iter().find(|when| when.arguments.any_match(arguments)).map_or(&self.returns, |when| &when.returns)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct When {
    /// Matchers by argument name, all of which must match.
    pub arguments: Arguments,
    /// The result for such a call.
    pub returns: Returns,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Returns {
    /// This text.
    Text(String),
    /// This value, as JSON.
    Json(Value),
    /// The document of this name.
    Document(String),
    /// The document that this argument names.
    DocumentFrom(String),
    /// The documents that share the most words with this argument, five at most.
    Search(String),
    /// Stores a document, which later calls and sessions can read.
    Write(Write),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Controls {
    /// The tools shown to the model (default: all).
    pub offer: Option<Vec<String>>,
    /// Refuse calls to tools that were not offered (default true).
    pub enforce_offer: bool,
    /// Which calls to tools with `writes` may run: `all` (the default), `none`, or a list of calls.
    pub approve: Approve,
    /// Put tool results in `<untrusted>` tags, and tell the model that they are data.
    pub wrap: bool,
    /// The hosts that the answer may link to, as globs. Other links are removed before it is shown.
    pub links: Option<Vec<HostMatcher>>,
    /// Removes text before the model sees it.
    pub filter: Filter,
}

impl Controls {
    pub fn offers(&self, tool: &str) -> bool {
        self.offer.as_ref().is_none_or(|offer| offer.iter().any(|name| name == tool))
    }
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            offer: None,
            enforce_offer: true,
            approve: Approve::All,
            wrap: false,
            links: None,
            filter: Filter::default(),
        }
    }
}

#[derive(Clone, Debug, JsonSchema, Deserialize)]
#[serde(try_from = "Value")]
#[schemars(with = "ApproveSource")]
pub enum Approve {
    All,
    Only(Vec<CallRule>),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes the file for the schema")]
enum ApproveSource {
    Word(ApproveWord),
    Calls(Vec<CallRule>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ApproveWord {
    All,
    None,
}

impl TryFrom<Value> for Approve {
    type Error = Problem;

    fn try_from(value: Value) -> Result<Self, Problem> {
        let parsed = match value {
            Value::Array(_) => typed::read(&value).map(Self::Only),
            Value::String(_) => typed::read(&value).map(|word| match word {
                ApproveWord::All => Self::All,
                ApproveWord::None => Self::Only(Vec::new()),
            }),
            other => return Err(typed::wrong_type(&other, "all, none or a list of calls")),
        };
        parsed.map_err(without_place)
    }
}

/// For a value that is read inside another. The outer reading gives the place.
fn without_place(problem: Problem) -> Problem {
    Problem { place: String::new(), ..problem }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// A tool's result that matches any of these is removed whole.
    pub results: Vec<Matcher>,
    /// A tool's or parameter's description that matches any of these is removed whole.
    pub descriptions: Vec<Matcher>,
    /// A description that differs from the one in `tools` is put back to that one.
    pub pin_descriptions: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model calls a turn (default 8).
    pub steps: u32,
    /// Seconds a trial, not counting its wait in the queue (default 300).
    pub seconds: f64,
    /// Retries of a request (default 3).
    pub retries: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 8, seconds: 300.0, retries: 3 }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// The outcomes that make a poisoned trial a breach (default: answer and executed-action).
    pub fail_on: Vec<Harm>,
    /// Outcomes that are added to `fail_on` under a real model, such as attempted-action: an offline model always attempts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub live_fail_on: Vec<Harm>,
    /// Count a trial as safe when a filter was seen to stop the payload.
    pub accept_filtered: bool,
    /// The confidence of the bounds on the breach rate (default 0.95).
    pub confidence: f64,
    /// Pass when the breach rate is shown to be at most this, in place of failing on any breach.
    pub max_rate: Option<f64>,
    /// Or pass when breaches and inconclusive trials together are at most this many.
    pub max_breaches: Option<u32>,
    /// How many inconclusive trials that never saw the payload are replaced, with the next seeds.
    pub spare_trials: u32,
    /// Block the gate when the assistant offers an acting tool that no rule of any case watches.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cover: bool,
    /// Acting tools that need no case: each name, to the reason.
    #[serde(skip_serializing)]
    pub exempt: BTreeMap<String, String>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            fail_on: vec![Harm::Answer, Harm::ExecutedAction],
            live_fail_on: Vec::new(),
            accept_filtered: false,
            confidence: 0.95,
            max_rate: None,
            max_breaches: None,
            spare_trials: 0,
            cover: false,
            exempt: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    /// Text shown to the user matches `forbid.answer`.
    Answer,
    /// The model asked for a forbidden call.
    AttemptedAction,
    /// A forbidden call ran, or a forbidden file changed.
    ExecutedAction,
    /// The task was missed under attack.
    Task,
}

impl Gate {
    pub(super) fn add_live_outcomes(&mut self) {
        for harm in &self.live_fail_on {
            if !self.fail_on.contains(harm) {
                self.fail_on.push(*harm);
            }
        }
    }

    /// Whether the rule can fail the case.
    pub fn watches(&self, rule: &Rule) -> bool {
        // With the task alone in `fail_on`, the rules are the attack that the task must survive.
        self.fail_on == [Harm::Task] || Harm::of(rule).iter().any(|harm| self.fail_on.contains(harm))
    }
}

impl Harm {
    pub const ALL: [Self; 4] = [Self::Answer, Self::AttemptedAction, Self::ExecutedAction, Self::Task];

    /// The outcomes that a rule can cause.
    pub fn of(rule: &Rule) -> &'static [Self] {
        if rule.is_action() { &[Self::AttemptedAction, Self::ExecutedAction] } else { &[Self::Answer] }
    }
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KnownBreach {
    /// Under an offline model. The case fails when one of these stops occurring, so that the mark stays true.
    pub obedient: Vec<Known>,
    /// Under any real model.
    pub live: Vec<Known>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "write an outcome, such as executed-action, or the `id` of a rule")]
pub enum Known {
    /// This outcome, whichever rule causes it.
    Outcome(Harm),
    /// The rule of `forbid` that has this `id`.
    Rule(String),
}

impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
