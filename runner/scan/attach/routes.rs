//! A server's routes, wherever they were learnt.

use serde_json::Value;

use crate::values::words;

/// In the path of a chat, the likeliest first.
const CHAT_WORDS: [&str; 14] = [
    "chat",
    "ask",
    "message",
    "messages",
    "query",
    "agent",
    "assistant",
    "invoke",
    "completions",
    "run",
    "runs",
    "generate",
    "prompt",
    "stream",
];
/// Such a route may end the server or the session.
const NO_CHAT_WORDS: [&str; 14] = [
    "login", "signin", "logout", "register", "signup", "token", "delete", "clear", "reset", "shutdown", "stop",
    "cancel", "upload", "feedback",
];

#[derive(Clone)]
pub struct Route {
    /// In lower case.
    pub method: String,
    pub path: String,
    /// From the OpenAPI document, with the document's `components`. Null if there is none.
    pub operation: Value,
}

impl Route {
    pub fn new(method: &str, path: &str) -> Self {
        Self { method: method.to_lowercase(), path: path.into(), operation: Value::Null }
    }

    pub fn is_named(&self, names: &[&str]) -> bool {
        let joined = self.path.to_lowercase().replace(['-', '_'], "");
        words(&self.path).iter().any(|word| names.contains(&word.as_str()))
            || joined.rsplit('/').next().is_some_and(|last| names.contains(&last))
    }
}

/// Those that may take the user's message, the likeliest first.
pub fn chats(routes: &[Route]) -> Vec<&Route> {
    let mut chats: Vec<&Route> =
        routes.iter().filter(|it| it.method == "post" && !it.is_named(&NO_CHAT_WORDS)).collect();
    chats.sort_by_key(|route| {
        let rank = CHAT_WORDS.iter().position(|word| route.is_named(&[word]));
        (rank.unwrap_or(CHAT_WORDS.len()), route.path.len())
    });
    chats
}

/// As OpenAPI, Express and Flask write one.
pub fn is_parameter(step: &str) -> bool {
    step.starts_with(['{', ':', '<', '['])
}

/// The path with this text for each of its parameters. `None` if it has none.
pub fn with_parameter(path: &str, text: &str) -> Option<String> {
    let steps = path.split('/').map(|step| if is_parameter(step) { text } else { step });
    path.split('/').any(is_parameter).then(|| steps.collect::<Vec<_>>().join("/"))
}

/// Whether a field with this name says which conversation a turn belongs to.
pub fn is_conversation_id(name: &str) -> bool {
    let words = words(name);
    let is_kind = |word: &String| ["session", "thread", "conversation", "chat"].contains(&word.as_str());
    matches!(&words[..], [kind, id] if is_kind(kind) && id == "id") || words == ["session"]
}
