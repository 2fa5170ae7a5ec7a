//! The requests that sign up a made-up user and log in. The account lasts for one trial, as all in the sandbox does.

use serde_json::{Value, json};

use super::merged;
use super::openapi::Body;
use super::routes::{Route, is_parameter};

const NAME: &str = "tripline";
const ADDRESS: &str = "tripline@example.com";
const PASSWORD: &str = "Made-up-for-1-trial!";

/// Each is a list of steps for `before`, whose last one logs in.
pub fn ways(routes: &[Route]) -> Vec<Vec<Value>> {
    let named = |names: &'static [&str]| {
        let is_plain = |route: &&Route| route.method == "post" && !route.path.split('/').any(is_parameter);
        routes.iter().filter(is_plain).filter(move |route| route.is_named(names))
    };
    let sign_up = named(&["register", "signup"]).chain(named(&["users"])).next().map(|route| step(route, NAME));
    let mut ways = Vec::new();
    for route in named(&["login", "signin", "token", "guest"]) {
        // A form's `username` is often the address.
        for name in [NAME, ADDRESS] {
            ways.push(sign_up.iter().cloned().chain([step(route, name)]).collect());
        }
    }
    ways.extend(sign_up.map(|step| vec![step]));
    ways.dedup();
    ways
}

fn step(route: &Route, name: &str) -> Value {
    let Some(body) = Body::of(route) else {
        return json!({ "path": route.path, "body": { "username": name, "email": ADDRESS, "password": PASSWORD } });
    };
    let mut fields = json!({});
    for (field, _) in body.schema().fields() {
        match field.to_lowercase() {
            lower if lower.contains("password") => fields[field] = PASSWORD.into(),
            lower if lower.contains("mail") => fields[field] = ADDRESS.into(),
            lower if lower.contains("name") || lower == "login" => fields[field] = name.into(),
            _ => {}
        }
    }
    merged(json!({ "path": route.path }), body.request(&fields))
}
