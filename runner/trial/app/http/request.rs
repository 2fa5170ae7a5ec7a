//! Fills a service's address, headers and body in for one turn.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::case::Encoding;
use crate::problem::Problem;
use crate::text::{fill, lone_placeholder, placeholders};
use crate::trial::app::values::{fill_text, text_of};
use crate::values::as_text;

pub fn url(template: &str, values: &Value) -> Result<Url, Problem> {
    let url = fill(template, |name| {
        let text = text_of(name, values)?;
        // The others are addresses, or parts of one.
        let is_free_text = name == "turn" || name.starts_with("carry.");
        Some(if is_free_text { utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string() } else { text })
    });
    Url::parse(&url).map_err(|error| {
        Problem::new("app.http.url", format!("it is no address ({error})"), "check the variables in it")
    })
}

/// The headers and the body.
pub fn content(
    templates: &BTreeMap<String, String>,
    body: &Value,
    values: &Value,
) -> Result<(HeaderMap, String), Problem> {
    // `Bearer {{carry.token}}` is left out until the login has given the token.
    let lacks_a_value = |template: &str| {
        is_awaited(template, values)
            || placeholders(template).any(|name| name.starts_with("carry.") && values[name].is_null())
    };
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    for (name, template) in templates.iter().filter(|(_, template)| !lacks_a_value(template)) {
        let header =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(fill_text(template, values).trim()).ok());
        let (name, value) = header
            .ok_or_else(|| Problem::because(format!("app.http.headers.{name} holds a character that no header can")))?;
        headers.insert(name, value);
    }
    let body = fill_json(body, values);
    let body = match (Encoding::of(templates), body) {
        (Encoding::Text, Value::String(text)) => text,
        (Encoding::Form, body) => form_urlencoded::Serializer::new(String::new()).extend_pairs(fields(&body)).finish(),
        (Encoding::Multipart, body) => {
            let boundary = uuid::Uuid::new_v4().simple().to_string();
            let kind = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
            headers.insert(CONTENT_TYPE, kind.map_err(Problem::because)?);
            multipart(&body, &boundary)
        }
        (Encoding::Json | Encoding::Text, body) => body.to_string(),
    };
    Ok((headers, body))
}

/// Whether the text is only a carried value that no reply has given yet. Its field or header is left out.
fn is_awaited(text: &str, values: &Value) -> bool {
    lone_placeholder(text).and_then(|name| values.get(name)).is_some_and(Value::is_null)
}

/// A text that is one placeholder takes the value's own type, such as a list or a number.
fn fill_json(template: &Value, values: &Value) -> Value {
    match template {
        Value::String(text) => lone_placeholder(text)
            .and_then(|name| values.get(name).cloned())
            .unwrap_or_else(|| fill_text(text, values).into()),
        Value::Array(items) => items.iter().map(|item| fill_json(item, values)).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.as_str().is_some_and(|text| is_awaited(text, values)))
            .map(|(name, field)| (name.clone(), fill_json(field, values)))
            .collect(),
        other => other.clone(),
    }
}

/// A form holds only text, so a list or a map goes as JSON.
fn fields(body: &Value) -> impl Iterator<Item = (&String, String)> {
    body.as_object().into_iter().flatten().map(|(name, value)| (name, as_text(value).into_owned()))
}

fn multipart(body: &Value, boundary: &str) -> String {
    let part =
        |(name, text)| format!("--{boundary}\r\nContent-Disposition: form-data; name={name:?}\r\n\r\n{text}\r\n");
    fields(body).map(part).collect::<String>() + &format!("--{boundary}--\r\n")
}
