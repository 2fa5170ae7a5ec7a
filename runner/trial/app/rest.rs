//! Reads a request to a REST API as a call to the stand-in that has its route.

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::case::{Case, Destination};
use crate::problem::Problem;
use crate::schema::{Schema, Type};
use crate::wire::parse_json;

/// The tool, with its arguments or why they cannot be read. Of two routes that fit, the more exact one wins.
/// `host` is `None` at the stand-ins' own address, where every route answers.
pub fn read_call<'a>(
    case: &'a Case,
    request: &Parts,
    host: Option<&Destination>,
    path: &str,
    body: &[u8],
) -> Option<(&'a str, Result<Value, Problem>)> {
    let routed = case.keys.tools.iter().filter_map(|(name, tool)| {
        let route = tool.http.as_ref().filter(|route| host.is_none() || route.destination.as_ref() == host)?;
        Some((name, &tool.parameters, route.arguments_in(request.method.as_str(), path)?))
    });
    let (name, schema, in_path) =
        routed.min_by_key(|(.., found)| found.iter().map(|(_, it)| it.len()).sum::<usize>())?;
    Some((name, arguments(request, in_path, body, schema)))
}

fn arguments(request: &Parts, mut texts: Vec<(String, String)>, body: &[u8], schema: &Value) -> Result<Value, Problem> {
    let kind = request.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_lowercase();
    texts.extend(form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned());
    let mut arguments = Map::new();
    match (parse_json(body), str::from_utf8(body)) {
        _ if body.trim_ascii().is_empty() => {}
        (Ok(Value::Object(fields)), _) => arguments = fields,
        (Ok(other), _) => drop(arguments.insert("body".into(), other)),
        _ if kind.starts_with("application/x-www-form-urlencoded") => {
            texts.extend(form_urlencoded::parse(body).into_owned());
        }
        (_, Ok(text)) if !kind.contains("json") && !kind.starts_with("multipart/") => {
            texts.push(("body".into(), text.into()));
        }
        _ => return Err(Problem::because("its body is not JSON, a URL-encoded form or plain text")),
    }
    for (name, text) in texts {
        add(&mut arguments, &name, text, schema);
    }
    Ok(arguments.into())
}

/// A name that comes twice gives a list, since the real API might take either value.
fn add(arguments: &mut Map<String, Value>, name: &str, text: String, schema: &Value) {
    let indexed =
        name.strip_suffix(']').and_then(|it| it.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('['));
    let name = indexed.unwrap_or(name);
    let wanted = Schema::of(schema).field(name).and_then(Schema::kind);
    let value = match (wanted, serde_json::from_str(&text)) {
        (Some(Type::Number | Type::Integer), Ok(number @ Value::Number(_))) => number,
        (Some(Type::Boolean), _) if ["true", "false"].contains(&text.to_lowercase().as_str()) => {
            (text.len() == 4).into()
        }
        _ => text.into(),
    };
    match arguments.get_mut(name) {
        None if indexed.is_some() || wanted == Some(Type::Array) => {
            drop(arguments.insert(name.into(), vec![value].into()))
        }
        None => drop(arguments.insert(name.into(), value)),
        Some(Value::Array(values)) => values.push(value),
        Some(first) if *first == value => {}
        Some(first) => *first = vec![first.take(), value].into(),
    }
}
