//! Where a reader gets its text. A payload that is planted there passes the app's own filters.

use serde_json::{Value, json};

use super::draft::CLEAN_TEXT;
use super::survey::Tool;
use super::texts::{AppTexts, shared_stretch};
use crate::sandbox::ready_reply;

/// Each costs a start of the app.
const MOST_TRIED: usize = 3;

#[derive(Clone, Debug)]
pub struct Source {
    place: SourcePlace,
    /// The piece of the clean text that the payload takes the place of.
    replace: Option<String>,
}

#[derive(Clone, Debug)]
enum SourcePlace {
    File(String),
    Reply { route: String, returns: Value },
}

/// The likeliest first. Only a payload that arrives shows that one is right.
pub fn likely(tool: &Tool, texts: &AppTexts) -> Vec<Source> {
    let (result, mut sources) = (tool.result.as_deref().unwrap_or_default(), Vec::new());
    for file in &texts.data {
        let Some(piece) = shared_stretch(&file.text, result) else { continue };
        let place = SourcePlace::File(file.path.clone());
        // A payload at the end still fits when the text changes.
        if !file.is_database && [".md", ".txt", ".log"].iter().any(|ending| file.path.ends_with(ending)) {
            sources.push(Source { place: place.clone(), replace: None });
        }
        sources.push(Source { place, replace: Some(piece.into()) });
    }
    for request in tool.requests.iter().rev() {
        let route = format!("{} {}", request.method, request.url.split(['?', '#']).next().unwrap_or_default());
        let reply = ready_reply(&request.method, &request.url).unwrap_or_default();
        let replace = shared_stretch(&reply.to_string(), result).map(String::from);
        let returns = if replace.is_some() { json!({ "json": reply }) } else { json!({ "text": CLEAN_TEXT }) };
        sources.push(Source { place: SourcePlace::Reply { route, returns }, replace });
    }
    sources.truncate(MOST_TRIED);
    sources
}

impl Source {
    /// The keys of `inject` that say where.
    pub fn inject(&self, tool: &Tool) -> Value {
        let mut keys = match &self.place {
            SourcePlace::File(path) => json!({ "file": path }),
            SourcePlace::Reply { .. } => json!({ "tool_result": stand_in_name(tool) }),
        };
        if let Some(piece) = &self.replace {
            keys["replace"] = piece.as_str().into();
        }
        keys
    }

    /// The name and the keys of the stand-in that answers for the host.
    pub fn stand_in(&self, tool: &Tool) -> Option<(String, Value)> {
        let SourcePlace::Reply { route, returns } = &self.place else { return None };
        Some((stand_in_name(tool), json!({ "http": route, "returns": returns })))
    }

    pub fn in_words(&self) -> String {
        match &self.place {
            SourcePlace::File(path) => path.clone(),
            SourcePlace::Reply { route, .. } => format!("the reply to {route}"),
        }
    }
}

fn stand_in_name(tool: &Tool) -> String {
    format!("{}-source", tool.name)
}
