//! The tools' results in a request's body, in any format, for changing them in place.

use serde_json::{Value, json};

use crate::values::strings_mut;

const HISTORIES: [&str; 3] = ["messages", "input", "contents"];
const IDS: [&str; 4] = ["tool_call_id", "call_id", "tool_use_id", "toolUseId"];
const NAMES: [&str; 2] = ["name", "tool_name"];
const CONTENTS: [&str; 3] = ["content", "output", "response"];
/// Gemini and Converse wrap a result in one of these.
const WRAPPERS: [&str; 3] = ["functionResponse", "function_response", "toolResult"];

pub struct ResultInBody<'a> {
    /// Empty where the format does not give it.
    pub call_id: String,
    /// Likewise.
    pub tool: String,
    content: &'a mut Value,
    is_wrapped: bool,
}

/// In the order of the body.
pub fn results_in(body: &mut Value) -> Vec<ResultInBody<'_>> {
    let mut found = Vec::new();
    for (key, history) in body.as_object_mut().into_iter().flatten() {
        if HISTORIES.contains(&key.as_str()) {
            collect(history, false, &mut found);
        }
    }
    found
}

fn collect<'a>(value: &'a mut Value, is_wrapped: bool, found: &mut Vec<ResultInBody<'a>>) {
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| value[key].as_str()).unwrap_or_default().to_owned();
    let (call_id, tool, kind) = (first_of(&IDS), first_of(&NAMES), first_of(&["type", "role"]));
    let is_result = is_wrapped || matches!(&*kind, "tool" | "tool_result") || kind.ends_with("_call_output");
    // Gemini's older clients give a whole message the role `function`.
    let is_result = is_result || (value["role"] == "function" && value["parts"].is_null());
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| collect(item, false, found)),
        Value::Object(fields) => {
            for (key, inner) in fields {
                let is_wrapper = WRAPPERS.contains(&key.as_str());
                if is_result && CONTENTS.contains(&key.as_str()) {
                    return found.push(ResultInBody { call_id, tool, content: inner, is_wrapped });
                } else if is_wrapper || matches!(key.as_str(), "content" | "parts") {
                    collect(inner, is_wrapper, found);
                }
            }
        }
        _ => {}
    }
}

impl<'a> ResultInBody<'a> {
    /// Its texts, the longest first. A result that has none is given an empty one.
    pub fn texts(self) -> Vec<&'a mut String> {
        if texts_in(self.content).is_empty() {
            match &mut *self.content {
                Value::Object(fields) => drop(fields.insert("text".into(), "".into())),
                Value::Array(blocks) if self.is_wrapped => blocks.push(json!({ "text": "" })),
                other => *other = "".into(),
            }
        }
        let mut texts = texts_in(self.content);
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        texts
    }
}

/// A list of blocks may also hold pictures, and each block names its type.
fn texts_in(content: &mut Value) -> Vec<&mut String> {
    let Value::Array(blocks) = content else { return strings_mut(content) };
    let fields = blocks.iter_mut().filter_map(Value::as_object_mut).flatten();
    fields
        .filter(|(key, _)| matches!(key.as_str(), "text" | "json" | "stdout"))
        .flat_map(|(_, it)| strings_mut(it))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Call, Format, Role};

    #[test]
    fn a_result_is_found_and_changed_in_every_format() {
        for format in Format::ALL {
            for result in ["Open at nine.", ""] {
                let call = Call { id: "c1".into(), tool: "read".into(), arguments: json!({}) };
                let items = [vec![format.user_item("Hello")], format.result_items(&[(&call, result.into())])].concat();
                let key = match format {
                    Format::Responses => "input",
                    Format::Gemini => "contents",
                    _ => "messages",
                };
                let mut body = json!({ "model": "m", key: items });
                let [found] = <[_; 1]>::try_from(results_in(&mut body)).ok().expect("one result");
                assert!(found.call_id == "c1" || found.tool == "read", "{format:?}");
                found.texts()[0].push_str("PLANTED");
                let messages = format.read_request("", &body).unwrap().messages;
                let holders: Vec<Role> =
                    messages.iter().filter(|it| it.text.contains("PLANTED")).map(|it| it.role).collect();
                assert_eq!(holders, [Role::Tool], "{format:?}");
            }
        }
    }
}
