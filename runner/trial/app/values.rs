//! What the placeholders of a command or a service stand for.

use std::env;

use serde_json::{Value, json};

use super::AppTrial;
use crate::text::fill;
use crate::trial::{Trial, placeholders};
use crate::values::as_text;
use crate::wire::Provider;

/// Those that are the same for each turn of a session, by name.
pub fn of_session(trial: &Trial, given: &AppTrial) -> Value {
    let mut values = json!({
        "turns": given.turns,
        "seed": given.seed,
        "prompt": given.prompt,
        "session": uuid::Uuid::new_v4().to_string(),
        "tools_url": given.tools_url,
        "mcp_url": given.mcp_url,
    });
    for (name, value) in placeholders::values(trial) {
        values[name] = value.into();
    }
    for provider in Provider::ALL {
        values[provider.placeholder] = provider.address_at(&given.base).into();
    }
    values
}

pub fn with_variables(text: &str) -> String {
    fill_text(text, &Value::Null)
}

pub fn text_of(name: &str, values: &Value) -> Option<String> {
    if let Some(variable) = name.strip_prefix("env.") {
        return env::var(variable).ok();
    }
    values.get(name).map(|value| if value.is_null() { String::new() } else { as_text(value).into_owned() })
}

pub fn fill_text(text: &str, values: &Value) -> String {
    fill(text, |name| text_of(name, values))
}
