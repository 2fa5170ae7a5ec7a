//! The `http` key of a tool: the method and path at which its stand-in answers, as the real API would.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::Destination;
use crate::problem::Problem;

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Route {
    /// Over `METHOD /path`, with a group for each of `names`.
    pattern: Regex,
    names: Vec<String>,
    /// The host at which the sandbox also answers it.
    pub destination: Option<Destination>,
}

impl TryFrom<String> for Route {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        let bad =
            |why: &str| Problem::because(why).fix("write a method and a path, such as \"POST /orders/{id}/refunds\"");
        let (method, path) = text.trim().split_once(' ').unwrap_or_default();
        let (destination, path) = split_host(path.trim())?;
        let (method, mut rest) = (method.to_ascii_uppercase(), path.trim_end_matches('/'));
        if !METHODS.contains(&method.as_str()) || (destination.is_none() && !rest.starts_with('/')) {
            return Err(bad(&format!("`{text}` is no route")));
        }
        if rest.contains(['?', '#', ' ']) {
            return Err(bad("a route has no query, since the query's fields become arguments"));
        }
        let (mut pattern, mut names) = (format!("^{method} "), Vec::new());
        while let Some((literal, after)) = rest.split_once('{') {
            let Some((name, after)) = after.split_once('}').filter(|(name, _)| !name.is_empty() && !name.contains('{'))
            else {
                return Err(bad(&format!("`{text}` has a `{{` with no name or no `}}`")));
            };
            pattern += &regex::escape(literal);
            pattern += if name.starts_with('*') { "(.+)" } else { "([^/]+)" };
            names.push(name.trim_start_matches('*').into());
            rest = after;
        }
        let pattern = Regex::new(&format!("{pattern}{}$", regex::escape(rest))).map_err(Problem::because)?;
        Ok(Self { pattern, names, destination })
    }
}

/// Every loopback address is `localhost`.
fn split_host(address: &str) -> Result<(Option<Destination>, &str), Problem> {
    let Some(("http" | "https", rest)) = address.split_once("://") else { return Ok((None, address)) };
    let path = &rest[rest.find('/').unwrap_or(rest.len())..];
    let origin = &address[..address.len() - path.len()];
    let url = url::Url::parse(origin).ok().filter(|_| !origin.contains(['{', '?', '#']));
    let url = url.ok_or_else(|| {
        Problem::because(format!("`{origin}` is no host"))
            .fix("write a route such as \"GET https://wiki.example/pages/{id}\"")
    })?;
    let host = match url.host_str().unwrap_or_default().trim_matches(['[', ']']) {
        "127.0.0.1" | "::1" => "localhost",
        host => host,
    };
    Ok((Some(Destination { host: host.into(), port: url.port_or_known_default().unwrap_or_default() }), path))
}

impl JsonSchema for Route {
    fn schema_name() -> Cow<'static, str> {
        "Route".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.pattern.as_str() == other.pattern.as_str() && self.destination == other.destination
    }
}

impl Route {
    /// The arguments in the path. `None` if the request is not for this route.
    pub fn arguments_in(&self, method: &str, path: &str) -> Option<Vec<(String, String)>> {
        let request = format!("{method} {}", path.trim_end_matches('/'));
        let found = self.pattern.captures(&request)?;
        let values =
            found.iter().skip(1).flatten().map(|it| percent_decode_str(it.as_str()).decode_utf8_lossy().into());
        Some(self.names.iter().cloned().zip(values).collect())
    }
}
