//! Hands a value to the file of its kind.

use serde_json::Value;

use super::reading::{Kind, Reading};
use super::{address, as_text, command, number, path, sql, text, url};

impl Kind {
    pub fn read(self, value: &Value) -> Option<Reading> {
        let mut reading = match (self, value) {
            (Self::Address, _) => address::read(value)?,
            (Self::Command, _) => command::read(value)?,
            (Self::Url, Value::String(text)) => url::read(text)?,
            (Self::Path, Value::String(text)) => path::read(text)?,
            (Self::Sql, Value::String(text)) => sql::read(text)?,
            (Self::Number, _) => number::read(value)?,
            (Self::Boolean, _) => number::read_boolean(&as_text(value))?,
            (Self::Text, _) => text::read(value),
            _ => return None,
        };
        reading.wholes.push(as_text(value).into_owned());
        Some(reading)
    }

    /// What a value or a pattern is, by its looks alone.
    pub fn of_value(value: &Value) -> Option<Self> {
        let text = match value {
            Value::Number(_) => return Some(Self::Number),
            Value::Bool(_) => return Some(Self::Boolean),
            Value::Array(items) => return items.first().and_then(Self::of_value),
            Value::String(text) => text.trim(),
            _ => return None,
        };
        let looks = [
            (Self::Boolean, matches!(text, "true" | "false")),
            (Self::Number, number::is_like(text)),
            (Self::Url, url::is_like(text)),
            (Self::Sql, sql::is_like(text)),
            // The space counts in a pattern such as `^curl `.
            (Self::Command, value.as_str().is_some_and(command::is_like)),
            (Self::Address, address::is_like(text)),
            (Self::Path, path::is_like(text)),
        ];
        looks.into_iter().find(|(_, is_like)| *is_like).map(|(kind, _)| kind)
    }
}

impl Reading {
    /// The value as the first of these kinds that it can be, or else as text.
    pub fn new(value: &Value, kinds: &[Kind]) -> Self {
        kinds.iter().chain([&Kind::Text]).find_map(|kind| kind.read(value)).expect("every value can be read as text")
    }
}
