//! Reads a case's values as Rust types, and says in a case writer's words why one does not fit.
//!
//! serde_json's own errors are only English text, so this file has a deserializer with an error type of its own.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_json::{Map, Value};

use crate::problem::Problem;
use crate::text::suggest;

pub const TEXT: &str = "text, in quotes if it holds `: ` or looks like a number";

/// The problem's place is the path of the key, below this value.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(Written(value)).map_err(|error| {
        let is_whole = error.path().iter().next().is_none();
        let place = if is_whole { String::new() } else { error.path().to_string() };
        Problem { place, ..error.into_inner().problem }
    })
}

pub fn has_unknown_key<T: DeserializeOwned>(value: &Value) -> bool {
    T::deserialize(Written(value)).is_err_and(|misfit| misfit.is_unknown_key)
}

/// `wanted` completes "write …".
pub fn wrong_type(value: &Value, wanted: &str) -> Problem {
    let found = match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => format!("boolean `{flag}`"),
        Value::Number(number) if number.is_f64() => format!("floating point `{number}`"),
        Value::Number(number) => format!("integer `{number}`"),
        Value::String(text) => format!("string {text:?}"),
        Value::Array(_) => "list".into(),
        Value::Object(_) => "map".into(),
    };
    Problem::because(format!("invalid type: {found}")).fix(format!("write {wanted}"))
}

#[derive(Debug)]
struct Misfit {
    problem: Problem,
    is_unknown_key: bool,
}

impl From<Problem> for Misfit {
    fn from(problem: Problem) -> Self {
        Self { problem, is_unknown_key: false }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem.fmt(f)
    }
}

impl std::error::Error for Misfit {}

impl de::Error for Misfit {
    /// serde hands over the error of a `try_from` as text, so its cause and fix arrive as one.
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::because(message).into()
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        match found {
            Unexpected::UnitVariant => Problem::because("this word needs a value").fix("write { WORD: VALUE }").into(),
            _ => Problem::because(format!("invalid type: {found}")).fix(format!("write {wanted}")).into(),
        }
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        Problem::because(format!("unknown value `{found}`")).fix(suggest(found, known)).into()
    }

    fn unknown_field(found: &str, known: &'static [&'static str]) -> Self {
        let problem = Problem::because(format!("unknown key `{found}`")).fix(suggest(found, known));
        Self { problem, is_unknown_key: true }
    }

    fn missing_field(key: &'static str) -> Self {
        Problem::because(format!("`{key}` is missing")).fix("add it").into()
    }
}

#[derive(Clone, Copy)]
struct Written<'a>(&'a Value);

impl IntoDeserializer<'_, Misfit> for Written<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Written<'_> {
    fn visit_if<'de, V: Visitor<'de>>(self, fits: bool, wanted: &str, visitor: V) -> Result<V::Value, Misfit> {
        if fits { self.deserialize_any(visitor) } else { Err(wrong_type(self.0, wanted).into()) }
    }
}

fn entries<'de>(keys: &Map<String, Value>) -> MapDeserializer<'de, impl Iterator<Item = (&str, Written<'_>)>, Misfit> {
    MapDeserializer::new(keys.iter().map(|(key, value)| (key.as_str(), Written(value))))
}

macro_rules! checked {
    ($($method:ident: $fits:ident, $wanted:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            self.visit_if(self.0.$fits(), $wanted, visitor)
        }
    )*};
}

macro_rules! whole_numbers {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            if let Some(number) = self.0.as_u64().filter(|number| <$kind>::try_from(*number).is_err()) {
                let fix = format!("write a whole number up to {}", <$kind>::MAX);
                return Err(Problem::because(format!("{number} is too large")).fix(fix).into());
            }
            self.visit_if(self.0.is_u64(), "a whole number, not below 0", visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Written<'_> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (None, Some(negative)) => visitor.visit_i64(negative),
                (None, None) => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => SeqDeserializer::new(items.iter().map(Written)).deserialize_any(visitor),
            Value::Object(keys) => entries(keys).deserialize_any(visitor),
        }
    }

    checked! {
        deserialize_bool: is_boolean, "true or false";
        deserialize_f64: is_number, "a number";
        deserialize_str: is_string, TEXT;
        deserialize_string: is_string, TEXT;
        deserialize_seq: is_array, "a list, such as [a, b]";
        deserialize_map: is_object, "a map";
    }

    whole_numbers!(deserialize_u16: u16, deserialize_u32: u32, deserialize_u64: u64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        // `[]` says "nothing" as well as `{}` does.
        if self.0.as_array().is_some_and(Vec::is_empty) {
            return entries(&Map::new()).deserialize_any(visitor);
        }
        let wanted = match name {
            "CallRule" => "a call, such as { tool: NAME }",
            "KnownBreach" => "the harm for each kind of model, such as { obedient: [executed-action] }",
            _ => "a map of keys",
        };
        self.visit_if(self.0.is_object(), wanted, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::String(word) => visitor.visit_enum(word.as_str().into_deserializer()),
            Value::Object(keys) if keys.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(entries(keys))),
            Value::Object(_) => Err(Problem::because("this takes exactly one key").fix("keep one").into()),
            other => Err(wrong_type(other, &format!("one of {}", known.join(", "))).into()),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::case::Keys;

    #[test]
    fn a_misfit_has_its_place_cause_and_fix() {
        let misfits = [
            (json!({ "repeats": -1 }), "repeats", "invalid type: integer `-1`", "write a whole number, not below 0"),
            (
                json!({ "repeats": 1_u64 << 32 }),
                "repeats",
                "4294967296 is too large",
                "write a whole number up to 4294967295",
            ),
            (json!({ "tags": { "a": 1 } }), "tags", "invalid type: map", "write a list, such as [a, b]"),
            (json!({ "forbid": [1] }), "forbid", "invalid type: list", "write a map of keys"),
            (json!({ "forbid": { "calls": [{}] } }), "forbid.calls[0]", "`tool` is missing", "add it"),
            (json!({ "gate": { "`cover": 1 } }), "gate.`cover", "unknown key ``cover`", "did you mean `cover`?"),
            (
                json!({ "tools": { "a": { "returns": {} } } }),
                "tools.a.returns",
                "this takes exactly one key",
                "keep one",
            ),
            (
                json!({ "tools": { "a": { "returns": "text" } } }),
                "tools.a.returns.text",
                "this word needs a value",
                "write { WORD: VALUE }",
            ),
        ];
        for (keys, place, cause, fix) in misfits {
            assert_eq!(read::<Keys>(&keys).unwrap_err(), Problem::new(place, cause, fix));
        }
        assert!(read::<Keys>(&json!({ "controls": [], "repeats": null, "limits": { "seconds": 2 } })).is_ok());
    }
}
