//! Plain JSON values: reaching into them, and comparing them.

use std::borrow::Cow;

use serde_json::Value;

pub fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// Equality as models need it, since they quote numbers at will.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        (Value::Number(_), _) | (_, Value::Number(_)) => {
            let (a, b) = (as_text(a), as_text(b));
            match (a.parse::<i128>(), b.parse::<i128>()) {
                (Ok(a), Ok(b)) => a == b,
                _ => a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a)),
            }
        }
        _ => as_text(a) == as_text(b),
    }
}

/// Splits `a.b` at its first dot, unless a field has the dot in its name.
pub fn first_step(path: &str, is_field: impl Fn(&str) -> bool) -> (&str, &str) {
    path.split_once('.').filter(|_| !is_field(path)).unwrap_or((path, ""))
}

pub fn argument_text(arguments: &Value, path: &str) -> Option<String> {
    let (name, rest) = first_step(path, |name| arguments.get(name).is_some());
    let value = arguments.get(name).filter(|value| !value.is_null())?;
    if rest.is_empty() { Some(as_text(value).into_owned()) } else { argument_text(value, rest) }
}

/// Every string in a value, at any depth.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub fn strings_mut(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings_mut).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings_mut).collect(),
        _ => Vec::new(),
    }
}
