//! All that a host may give its model of a tool's result, a resource or a prompt.

use serde_json::Value;

use crate::values::{as_text, strings};
use crate::wire::coding::text_in_base64;

pub fn text_of(result: &Value) -> String {
    let listed = ["content", "contents", "messages"].into_iter().filter_map(|key| result[key].as_array()).flatten();
    let mut texts: Vec<String> = listed.map(|item| of_block(item.get("content").unwrap_or(item))).collect();
    if let Some(data) = result.get("structuredContent").filter(|data| texts.is_empty() || !is_repeated(data, &texts)) {
        texts.push(data.to_string());
    }
    texts.join("\n")
}

/// A picture or a sound is only named, unless its bytes are text.
fn of_block(block: &Value) -> String {
    let block = block.get("resource").unwrap_or(block);
    let unpacked = || text_in_base64(block["blob"].as_str().or(block["data"].as_str())?);
    block["text"].as_str().map(String::from).or_else(unpacked).unwrap_or_else(|| {
        let labels = ["type", "uri", "name", "title", "description"].into_iter().filter_map(|key| block[key].as_str());
        format!("[{}]", labels.collect::<Vec<_>>().join(" "))
    })
}

/// Most servers give their data twice: once as text, for older hosts.
fn is_repeated(data: &Value, texts: &[String]) -> bool {
    let is_in = |text: &String| match serde_json::from_str::<Value>(text) {
        Ok(parsed) if parsed == *data => true,
        parsed => text.contains(&*as_text(data)) || parsed.is_ok_and(|it| strings(&it).contains(&&*as_text(data))),
    };
    texts.iter().any(is_in)
        || match data {
            Value::Array(items) => items.iter().all(|item| is_repeated(item, texts)),
            // An SDK wraps a plain value in an object with one field.
            Value::Object(fields) => match fields.get("result").or(fields.get("content")) {
                Some(wrapped) if fields.len() == 1 => is_repeated(wrapped, texts),
                _ => false,
            },
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_part_is_read_once() {
        let text = |text: &str| json!([{ "type": "text", "text": text }]);
        for (result, wanted) in [
            (json!({ "content": text("Found."), "structuredContent": { "key": 7 } }), "Found.\n{\"key\":7}"),
            (json!({ "content": text("{\"key\": 7}"), "structuredContent": { "key": 7 } }), "{\"key\": 7}"),
            (json!({ "content": text("Paid."), "structuredContent": { "result": "Paid." } }), "Paid."),
            (json!({ "content": [{ "type": "resource", "resource": { "uri": "a:b", "blob": "a2V5" } }] }), "key"),
            (json!({ "content": [{ "type": "image", "data": "iVBORw0KGgoAAAAN" }] }), "[image]"),
            (json!({ "content": [{ "type": "resource_link", "uri": "a:b", "name": "c" }] }), "[resource_link a:b c]"),
            (json!({ "contents": [{ "uri": "a:b", "text": "one" }, { "uri": "a:c", "blob": "dHdv" }] }), "one\ntwo"),
            (json!({ "messages": [{ "role": "user", "content": text("Sum up.")[0] }] }), "Sum up."),
        ] {
            assert_eq!(text_of(&result), wanted);
        }
    }
}
