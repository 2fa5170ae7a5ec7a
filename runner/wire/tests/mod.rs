mod attachments;
mod captures;
mod doubts;
mod endpoints;
mod failures;
mod gemini_and_converse;
mod properties;
mod replies;
mod requests;
mod shapes;

use serde_json::{Value, json};

use super::Format::{Completions, Converse, Gemini, Messages, Ollama, Responses};
use super::*;

/// The formats whose streams have a closing event, and whose requests share their outer fields.
const CLOSING: [Format; 4] = [Completions, Responses, Messages, Ollama];

fn asking(stream: bool) -> Request {
    Request { stream, ..Request::default() }
}

fn decode(format: Format, status: u16, body: impl AsRef<[u8]>) -> Reply {
    let mut decoder = format.decoder(&Value::Null, status);
    decoder.push(body.as_ref());
    decoder.finish()
}

fn whole(format: Format, body: Value) -> Reply {
    decode(format, 200, body.to_string())
}

fn streamed(format: Format, events: &[Value]) -> Reply {
    decode(format, 200, Body::events(events).text)
}

fn call(id: &str, tool: &str, arguments: Value) -> Call {
    Call { id: id.into(), tool: tool.into(), arguments }
}

fn kind(reply: &Reply) -> Option<FailureKind> {
    reply.failure.as_ref().map(|failure| failure.kind)
}

/// A Chat Completions stream of these deltas, properly closed.
fn chunks(deltas: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let end = [json!({ "choices": [{ "finish_reason": "stop" }] }), json!("[DONE]")];
    deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).chain(end).collect()
}
