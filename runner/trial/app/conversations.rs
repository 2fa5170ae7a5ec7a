//! OpenAI's stored conversations, as far as an app fills them outside a request to the model.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::wire::{Format, Request};

#[derive(Default)]
pub struct Conversations(HashMap<String, Conversation>);

#[derive(Default)]
struct Conversation {
    items: Vec<Value>,
    /// How many of them a request to the model has carried on from.
    read: usize,
}

/// The conversation's id, which is empty when one is being made, and whether the path is for its items.
fn parse(path: &str) -> Option<(&str, bool)> {
    let rest = path.split_once("/conversations")?.1.trim_matches('/');
    let (id, is_items) = rest.strip_suffix("/items").map_or((rest, false), |id| (id, true));
    (!id.contains('/')).then_some((id, is_items))
}

impl Conversations {
    /// Keeps the items of a request that the provider has accepted with this response.
    pub fn note(&mut self, path: &str, request: &Value, response: &Value) {
        let Some((id, _)) = parse(path) else { return };
        let id = if id.is_empty() { response["id"].as_str().unwrap_or_default() } else { id };
        let items = request["items"].as_array().into_iter().flatten().cloned();
        self.0.entry(id.into()).or_default().items.extend(items);
    }

    /// What an offline model answers. `None` if the path is not for conversations.
    pub fn answer(&self, path: &str, query: &str, request: &Value) -> Option<Value> {
        let (id, is_items) = parse(path)?;
        if !is_items {
            let id = if id.is_empty() { format!("conv_{}", self.0.len()) } else { id.into() };
            return Some(json!({ "id": id, "object": "conversation", "created_at": 0, "metadata": {} }));
        }
        let stored = self.0.get(id).map(|conversation| &conversation.items);
        let mut items = request["items"].as_array().or(stored).cloned().unwrap_or_default();
        if request.is_null() && !query.contains("order=asc") {
            items.reverse();
        }
        Some(json!({ "object": "list", "data": items, "has_more": false, "first_id": "", "last_id": "" }))
    }

    /// Puts before a request's messages the items that were added to its conversation since the last request.
    pub fn give(&mut self, request: &mut Request) {
        let Some(stored) = request.continues.as_ref().and_then(|id| self.0.get_mut(id)) else { return };
        let added = Format::Responses.read_request("", &json!({ "input": stored.items[stored.read..] }));
        stored.read = stored.items.len();
        request.carry_on(added.map(|added| added.messages).unwrap_or_default());
    }
}
