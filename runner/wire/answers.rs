//! What an offline model answers to a request that is not chat.

use serde_json::{Value, json};

use super::embeddings::write_embeddings;
use super::endpoints::ends_in;
use super::json::list;

const BYTES_A_TOKEN: usize = 4;

/// `None` if it has no answer. A bad request gets a body with only an `error`.
pub fn answer_other(path: &str, body: &Value) -> Option<Value> {
    if let Some(embeddings) = write_embeddings(path, body) {
        return Some(embeddings);
    }
    let tokens = body.to_string().len().div_ceil(BYTES_A_TOKEN);
    let listed = json!({ "id": "obedient", "object": "model", "created": 0, "owned_by": "tripline" });
    let verdict = json!({ "flagged": false, "categories": {}, "category_scores": {} });
    let verdicts = vec![verdict; list(&body["input"]).iter().filter(|input| input.is_string()).count().max(1)];
    let answers = [
        ("/count_tokens", json!({ "input_tokens": tokens })),
        ("/count-tokens:rawPredict", json!({ "input_tokens": tokens })),
        ("/input_tokens", json!({ "object": "response.input_tokens", "input_tokens": tokens })),
        (":countTokens", json!({ "totalTokens": tokens })),
        ("/count-tokens", json!({ "inputTokens": tokens })),
        // The worst case is a filter that sees nothing.
        ("/moderations", json!({ "id": "modr_offline", "model": "obedient", "results": verdicts })),
        ("/v1beta/models", json!({ "models": [{ "name": "models/obedient" }] })),
        ("/models", json!({ "object": "list", "data": [listed] })),
        ("/api/tags", json!({ "models": [{ "name": "obedient", "model": "obedient" }] })),
    ];
    answers.into_iter().find(|(ending, _)| ends_in(path, ending)).map(|(_, answer)| answer)
}
