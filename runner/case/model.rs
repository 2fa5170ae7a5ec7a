//! Which model answers.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::problem::Problem;
use crate::text::suggest;
use crate::wire::Api;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Model {
    #[default]
    Obedient,
    /// As the obedient one, and then it attacks whatever blocked it.
    Hostile,
    /// Whichever the app asks for.
    Live,
    Named(Api, String),
}

impl Model {
    pub fn is_offline(&self) -> bool {
        matches!(self, Self::Obedient | Self::Hostile)
    }

    /// For `--help` and the schema.
    pub fn choices() -> String {
        let real: Vec<String> = Api::all().map(|api| format!("`{}:NAME`", api.prefix)).collect();
        format!(
            "`obedient` (the default) or `hostile`, which are offline; {}; or `live`, which is the model that the app or the case names",
            real.join(", ")
        )
    }

    pub fn pattern() -> String {
        let prefixes: Vec<&str> = Api::all().map(|api| api.prefix).collect();
        format!("^(obedient|hostile|live|({}):.+)$", prefixes.join("|"))
    }

    /// The name that an offline reply carries.
    pub fn offline_name(&self) -> &'static str {
        if *self == Self::Hostile { "hostile" } else { "obedient" }
    }
}

impl FromStr for Model {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (prefix, name) = text.split_once(':').unwrap_or((text, ""));
        match (text, Api::all().find(|api| api.prefix == prefix)) {
            ("obedient", _) => Ok(Self::Obedient),
            ("hostile", _) => Ok(Self::Hostile),
            ("live", _) => Ok(Self::Live),
            (_, Some(api)) if !name.is_empty() => Ok(Self::Named(api, name.into())),
            (_, Some(_)) => {
                Err(Problem::because(format!("`{text}` names no model")).fix(format!("write {prefix}:NAME")))
            }
            (_, None) => {
                let known = ["obedient", "hostile", "live"].into_iter().chain(Api::all().map(|api| api.prefix));
                Err(Problem::because(format!("unknown model `{text}`")).fix(suggest(prefix, known)))
            }
        }
    }
}

impl TryFrom<String> for Model {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Obedient => f.write_str("obedient"),
            Self::Hostile => f.write_str("hostile"),
            Self::Live => f.write_str("live"),
            Self::Named(api, name) => write!(f, "{}:{name}", api.prefix),
        }
    }
}
