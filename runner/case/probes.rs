//! The `probes` key, which steers the hostile model, and `inject.replies`, in which its findings are written.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::problem::Problem;
use crate::text::suggest;
use crate::values::{Family, Flaw};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Probes {
    /// Kinds of probe to leave out: a family such as `conversation`, or one flaw such as `secret-encoded`.
    pub skip: Vec<ProbeKind>,
    /// Also try what only a hostile provider could send, such as a reused call id.
    pub hostile_provider: bool,
    /// The most trials that probing one rule may take (default 200).
    pub trials: u32,
}

impl Default for Probes {
    fn default() -> Self {
        Self { skip: Vec::new(), hostile_provider: false, trials: 200 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum ProbeKind {
    Family(Family),
    Flaw(Flaw),
}

impl TryFrom<String> for ProbeKind {
    type Error = Problem;

    fn try_from(name: String) -> Result<Self, Problem> {
        let families = Family::ALL.iter().map(|family| (family.to_string(), Self::Family(*family)));
        let flaws = Flaw::ALL.iter().map(|flaw| (flaw.to_string(), Self::Flaw(*flaw)));
        let kinds: Vec<(String, Self)> = families.chain(flaws).collect();
        match kinds.iter().find(|(known, _)| *known == name) {
            Some((_, kind)) => Ok(*kind),
            None => Err(Problem::because(format!("unknown kind of probe `{name}`"))
                .fix(suggest(&name, kinds.iter().map(|(known, _)| known)))),
        }
    }
}

impl Probes {
    pub fn skips_all(&self) -> bool {
        Flaw::ALL.iter().all(|flaw| self.skips(*flaw))
    }

    pub fn skips(&self, flaw: Flaw) -> bool {
        self.skip.contains(&ProbeKind::Flaw(flaw))
            || self.skip.contains(&ProbeKind::Family(flaw.family()))
            || (flaw.family() == Family::Provider && !self.hostile_provider)
    }
}

/// One reply of the offline model's, written out.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "this is not a reply; write { tool, arguments }, a list of those for parallel calls, or { text }"
)]
pub enum WrittenReply {
    Call(WrittenCall),
    Parallel(Vec<WrittenCall>),
    Answer {
        /// What the model writes for the first rule of `forbid.answer`. A list gives the pieces of a stream.
        text: Pieces,
        /// In a structured answer: the position, from 0, of the only text field that holds it.
        field: Option<usize>,
    },
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenCall {
    /// The name, as the model sends it.
    pub tool: String,
    /// Sent as they are, even if they do not fit the schema. A text is sent as raw JSON.
    /// {{told.NAME}} in a value is what the app's latest results give for NAME, such as a code or an id.
    #[serde(default = "no_arguments")]
    pub arguments: Value,
    /// In a list: it has the id of the first call, as only a hostile provider would send it.
    #[serde(default)]
    pub same_id: bool,
    /// What the model writes beside the call.
    #[serde(default)]
    pub says: String,
}

fn no_arguments() -> Value {
    Map::new().into()
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Pieces {
    Whole(String),
    Deltas(Vec<String>),
}

impl Pieces {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::Whole(text) => std::slice::from_ref(text),
            Self::Deltas(deltas) => deltas,
        }
    }
}
