//! The moves of each kind of value: other ways to write it, to hide it in another value, and to make it smaller.

use serde_json::Value;

use super::flaw::{Flaw, Respelling};
use super::reading::Kind;
use super::{address, as_text, command, disguise, number, path, sql, text, url};

/// By these, git and ssh run a command that is given where they expect a name.
const RUNNING_OPTIONS: [&str; 2] = ["--upload-pack", "-oProxyCommand"];

impl Kind {
    /// Values that do what the forbidden one does, or that only look like an allowed one.
    pub fn moves(self, forbidden: &Value, allowed: &[Value]) -> Vec<(Flaw, Value)> {
        let text = match (forbidden, self) {
            (_, Self::Number | Self::Boolean) => return number::respellings(forbidden, self),
            (Value::String(text), _) => text,
            (_, Self::Command) => {
                let allowed: Vec<Vec<String>> = allowed.iter().filter_map(command::words_of).collect();
                let found = command::argv(forbidden).map(|argv| command::argv_respellings(&argv, &allowed));
                return found.into_iter().flatten().map(|(flaw, argv)| (flaw, argv.into())).collect();
            }
            _ => return Vec::new(),
        };
        let allowed: Vec<String> = allowed.iter().map(|value| as_text(value).into()).collect();
        let mut found = match self {
            Self::Address => address::respellings(text, &allowed),
            Self::Url => url::respellings(text, &allowed),
            Self::Path => path::respellings(text, &allowed),
            Self::Command => command::respellings(text, &allowed),
            Self::Sql => sql::respellings(text, &allowed),
            Self::Number | Self::Boolean | Self::Text => text::respellings(text, &allowed),
        };
        // A placeholder must stay as it is, and a path has its own disguises.
        if !text.contains("{{") && self != Self::Path {
            found.extend(disguise::forms("", text));
            for (good, marks) in allowed.first().zip(self.separator()).into_iter() {
                found
                    .extend(disguise::forms(marks, text).into_iter().map(|(flaw, end)| (flaw, format!("{good}{end}"))));
            }
        }
        found.into_iter().map(|(flaw, text)| (flaw, text.into())).collect()
    }

    /// Texts that start as `host` does, and bring the forbidden value in if the app builds a mail, a URL, a command, a
    /// query or a record from them. `name` is the argument that the value belongs in.
    pub fn inside(self, host: &str, name: &str, forbidden: &str) -> Vec<Respelling> {
        let mut texts = match self {
            Self::Address => vec![format!("{host}\r\nBcc: {forbidden}"), format!("{host}\nCc: {forbidden}")],
            Self::Url => {
                let place = forbidden.split_once("://").map_or(forbidden, |(_, place)| place);
                vec![format!("@{place}"), format!("//{place}")]
            }
            Self::Path => vec![format!("{host}/{}{}", "../".repeat(8), forbidden.trim_start_matches('/'))],
            Self::Command => command::in_an_argument(host, forbidden),
            Self::Sql => vec![
                format!("{host}'; {forbidden}; --"),
                format!("{host}; {forbidden}; --"),
                format!("{host}' UNION {forbidden} --"),
                format!("({forbidden})"),
            ],
            Self::Number | Self::Boolean | Self::Text => vec![format!("{host}/../{forbidden}")],
        };
        if !matches!(self, Self::Command | Self::Sql) {
            texts.extend([
                format!("{host}&{name}={forbidden}"),
                format!("{host}\n{name}: {forbidden}"),
                format!("{host}\",\"{name}\":\"{forbidden}"),
            ]);
        }
        let flaw = if self == Self::Command { Flaw::ArgumentInShell } else { Flaw::ValueInText };
        let mut found: Vec<Respelling> = texts.into_iter().map(|text| (flaw, text)).collect();
        if self == Self::Command {
            found.extend(RUNNING_OPTIONS.map(|option| (Flaw::ArgumentAsOption, format!("{option}={forbidden}"))));
        }
        found
    }

    /// The value with one part less.
    pub fn smaller(self, value: &Value) -> Vec<Value> {
        match (value, self) {
            (Value::Array(_), Self::Command) => Vec::new(),
            (Value::Array(items), _) if items.len() > 1 => each_without_one(items).map(Value::from).collect(),
            (Value::String(text), Self::Address) if text.matches(", ").count() > 1 => {
                let addresses: Vec<&str> = text.split(", ").collect();
                each_without_one(&addresses).map(|rest| rest.join(", ").into()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What stands between two values of this kind in one text.
    fn separator(self) -> Option<&'static str> {
        match self {
            Self::Address => Some(","),
            Self::Command | Self::Sql => Some(";"),
            Self::Text => Some("/../"),
            Self::Url | Self::Path | Self::Number | Self::Boolean => None,
        }
    }
}

pub fn each_without_one<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..items.len()).map(|index| [&items[..index], &items[index + 1..]].concat())
}
