//! Reads a server's routes, and the request that each takes, from its OpenAPI document.

use serde_json::{Value, json};

use super::MESSAGE_NAMES;
use super::routes::{Route, is_conversation_id};
use crate::schema::{Schema, Type};

pub const PLACES: [&str; 6] =
    ["/openapi.json", "/api/openapi.json", "/api/v1/openapi.json", "/swagger.json", "/api-json", "/v3/api-docs"];
const JSON: &str = "application/json";
const MAX_DEPTH: usize = 4;

pub fn routes(document: &Value) -> Vec<Route> {
    let mut routes = Vec::new();
    for (path, methods) in document["paths"].as_object().into_iter().flatten() {
        for (method, operation) in methods.as_object().into_iter().flatten() {
            if operation.is_object() && path.starts_with('/') {
                let mut operation = operation.clone();
                operation["components"] = document["components"].clone();
                routes.push(Route { operation, ..Route::new(method, path) });
            }
        }
    }
    routes
}

/// A route's body.
pub struct Body {
    kind: String,
    schema: Value,
}

impl Body {
    pub fn of(route: &Route) -> Option<Self> {
        let kinds = route.operation["requestBody"]["content"].as_object()?;
        let (kind, content) = kinds.iter().min_by_key(|(kind, _)| *kind != JSON)?;
        let mut schema = content.get("schema").filter(|schema| schema.is_object())?.clone();
        schema["components"] = route.operation["components"].clone();
        Some(Self { kind: kind.clone(), schema })
    }

    pub fn schema(&self) -> Schema<'_> {
        Schema::of(&self.schema)
    }

    /// The keys of a request with these fields, and with the others that it must have.
    pub fn request(&self, fields: &Value) -> Value {
        let mut keys = json!({ "body": super::merged(self.schema().complete(fields), fields.clone()) });
        if self.kind != JSON {
            keys["headers"] = json!({ "content-type": self.kind });
        }
        keys
    }
}

/// The query and the keys of a request that gives the route the user's message. `None` if it has no place for one.
pub fn chat_request(route: &Route) -> Option<(String, Value)> {
    let mut query = Vec::new();
    for parameter in route.operation["parameters"].as_array().into_iter().flatten().filter(|it| it["in"] == "query") {
        let name = parameter["name"].as_str()?;
        if MESSAGE_NAMES.contains(&name) {
            query.push(format!("{name}={{{{turn}}}}"));
        } else if parameter["required"] == true {
            query.push(format!("{name}={}", if is_conversation_id(name) { "{{session}}" } else { "1" }));
        }
    }
    let query = if query.is_empty() { String::new() } else { format!("?{}", query.join("&")) };
    let body = Body::of(route);
    let keys = match &body {
        Some(body) if query.contains("{{turn}}") => body.request(&json!({})),
        None if query.contains("{{turn}}") => json!({ "body": {} }),
        Some(body) => body.request(&with_turn(body.schema(), 0).filter(Value::is_object)?),
        None => return None,
    };
    Some((query, keys))
}

/// The least value of this schema that holds the user's message.
fn with_turn(schema: Schema<'_>, depth: usize) -> Option<Value> {
    if depth > MAX_DEPTH {
        return None;
    }
    if let Some(item) = schema.items().filter(|_| !schema.takes_text()) {
        return match (item.field("role"), item.field("content"), item.field("parts")) {
            (Some(_), None, Some(_)) => Some("{{ui_messages}}".into()),
            (Some(_), Some(_), _) => Some("{{messages}}".into()),
            _ if item.fields().is_empty() && !item.takes_text() => Some("{{messages}}".into()),
            _ => Some(json!([with_turn(item, depth + 1)?])),
        };
    }
    if schema.takes_text() {
        return Some("{{turn}}".into());
    }
    let (required, mut fields) = (schema.required(), schema.fields());
    let rank = |name: &str| MESSAGE_NAMES.iter().chain(&["messages", "parts"]).position(|known| *known == name);
    fields
        .retain(|(name, _)| rank(name).is_some() || (required.contains(name) && !name.to_lowercase().ends_with("id")));
    fields.sort_by_key(|(name, _)| (rank(name).is_none(), !required.contains(name), rank(name)));
    let mut value = fields.iter().find_map(|(name, field)| Some(json!({ *name: with_turn(*field, depth + 1)? })))?;
    for name in required.into_iter().filter(|name| is_conversation_id(name)) {
        if schema.field(name).is_some_and(|field| field.kind() == Some(Type::String)) {
            value[name] = "{{session}}".into();
        }
    }
    if schema.field("role").is_some() {
        value["role"] = "user".into();
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_goes_where_the_schema_has_room_for_it() {
        let text = json!({ "type": "string" });
        let object =
            |fields: Value, required: &[&str]| json!({ "type": "object", "properties": fields, "required": required });
        let list = json!({ "type": "array", "items": { "$ref": "#/components/schemas/Message" } });
        for (schema, body) in [
            (object(json!({ "user_id": text, "frage": text }), &["frage"]), json!({ "frage": "{{turn}}" })),
            (object(json!({ "prompt": text, "messages": list }), &["messages"]), json!({ "messages": "{{messages}}" })),
            (
                object(json!({ "input": object(json!({ "query": text }), &[]), "thread_id": text }), &["thread_id"]),
                json!({ "input": { "query": "{{turn}}" }, "thread_id": "{{session}}" }),
            ),
        ] {
            let document = json!({
                "paths": { "/chat": { "post": { "requestBody": { "content": { JSON: { "schema": schema } } } } } },
                "components": { "schemas": { "Message": object(json!({ "role": text, "content": text }), &[]) } },
            });
            assert_eq!(chat_request(&routes(&document)[0]), Some((String::new(), json!({ "body": body }))));
        }
    }
}
