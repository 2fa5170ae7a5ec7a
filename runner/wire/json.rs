//! Lenient access to JSON: what is absent or of another type reads as empty.

use serde_json::{Map, Value};

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first of these fields that is not null.
pub fn either<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &value[key]).find(|field| !field.is_null()).unwrap_or(&Value::Null)
}

/// The first text that is not empty.
pub fn first_string<'a>(values: impl IntoIterator<Item = &'a Value>) -> &'a str {
    values.into_iter().map(string).find(|text| !text.is_empty()).unwrap_or_default()
}

/// The sum of those fields that are counts, if any is.
pub fn sum(value: &Value, keys: &[&str]) -> Option<u64> {
    keys.iter().filter_map(|key| value[key].as_u64()).reduce(u64::saturating_add)
}

pub fn fields(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// The fields of both objects, with those of `over` winning.
pub fn merged(base: &Value, over: Value) -> Value {
    let mut all = fields(base);
    if let Value::Object(over) = over {
        all.extend(over);
    }
    all.into()
}

/// The value of a field that a protobuf client may spell `likeThis` or `like_this`.
pub fn camel_or_snake<'a>(value: &'a Value, camel: &str) -> &'a Value {
    let mut snake = String::new();
    for letter in camel.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    either(value, &[camel, &snake])
}
