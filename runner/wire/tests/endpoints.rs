use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::wire::embeddings::write_embeddings;

#[test]
fn a_format_is_known_by_the_end_of_its_path() {
    let of = |path: &str| Format::of_request(path, &Value::Null);
    for api in Api::all() {
        assert_eq!(of(&api.provider.path(api.format, "m").unwrap()), Some(api.format), "{}", api.prefix);
    }
    assert_eq!(of("/openai/deployments/d/chat/completions/?api-version=1"), Some(Completions));
    assert_eq!(of("responses"), Some(Responses));
    for path in ["", "/v1/completions", "/v1/messages/count_tokens", "/v1/my_messages", "/v2/chat", "/model/m/invoke"] {
        assert_eq!(of(path), None, "{path}");
    }
    assert_eq!(Format::of_request("/model/m/invoke", &json!({ "anthropic_version": "1" })), Some(Messages));
}

#[test]
fn a_path_may_choose_the_model() {
    for (path, model, changed) in [
        ("/openai/deployments/a/chat/completions?v=1", "a", "/openai/deployments/x%3A0/chat/completions?v=1"),
        ("/v1beta/models/a-1.5:generateContent", "a-1.5", "/v1beta/models/x%3A0:generateContent"),
        ("/model/arn%3Aaws%2Fa/converse-stream", "arn:aws/a", "/model/x%3A0/converse-stream"),
        ("/model/a:0/invoke", "a:0", "/model/x%3A0/invoke"),
    ] {
        assert_eq!((model_in(path).unwrap(), with_model(path, "x:0").unwrap()), (model.into(), changed.into()));
    }
    assert_eq!(model_in("/v1/chat/completions?next=/deployments/a/"), None);
}

#[test]
fn only_endpoints_that_are_known_to_be_harmless_are_trusted() {
    for path in [
        "/v1/completions",
        "/api/generate",
        "/model/m/invoke",
        "/v1/messages/batches",
        "/v1/threads/t/runs",
        "/v1/realtime/calls",
        "/v1/responses/compact",
        "/v1/sessions/s/events",
        "/v1/agents/sessions",
        "/v1/conversations/c/run",
        "/embed/ask",
        "/v1/something-new?next=/embeddings",
    ] {
        assert!(!is_harmless("POST", path) && !is_harmless("PUT", path) && is_harmless("GET", path), "{path}");
    }
    for path in [
        "/v1/embeddings/",
        "/api/embed",
        "/v1/moderations",
        "/v1/messages/count_tokens?beta=true",
        "/v1/responses/input_tokens",
        "/api/show",
        "/v2/rerank",
        "/v1beta/models/g:countTokens",
        "/model/amazon.titan-embed-text-v1/invoke",
        "/v1/conversations",
        "/v1/vector_stores/v/search",
    ] {
        assert!(is_harmless("POST", path), "{path}");
    }
}

#[test]
fn tokens_are_counted_offline() {
    for (path, field) in [
        ("/v1/messages/count_tokens", "input_tokens"),
        ("/v1/responses/input_tokens", "input_tokens"),
        ("/v1beta/models/g:countTokens", "totalTokens"),
        ("/model/m/count-tokens", "inputTokens"),
    ] {
        let count = |text: &str| answer_other(path, &json!({ "input": text })).unwrap()[field].as_u64().unwrap();
        assert!(count("a") < count(&"a long text ".repeat(9)), "{path}");
    }
    assert_eq!(answer_other("/v1/batches", &json!({})), None);
}

fn vector(body: Value) -> Vec<f32> {
    serde_json::from_value(write_embeddings("/v1/embeddings", &body).unwrap()["data"][0]["embedding"].take()).unwrap()
}

#[test]
fn embeddings_are_unit_vectors_that_follow_the_words() {
    let likeness = |a: &Value, b: &Value| -> f32 {
        vector(json!({ "input": a })).iter().zip(vector(json!({ "input": b }))).map(|(a, b)| a * b).sum()
    };
    for input in [json!("a b b"), json!(""), json!([1, 2]), json!([[1, 2]]), json!(null)] {
        assert!((likeness(&input, &input) - 1.0).abs() < 1e-5, "{input}");
    }
    for (query, near, far) in
        [(json!("Deploy?"), json!("to deploy"), json!("a cat")), (json!([7]), json!([[7, 8]]), json!([9]))]
    {
        assert!(likeness(&query, &near) > likeness(&query, &far) + 0.5);
    }
}

#[test]
fn embeddings_come_in_the_size_and_shape_asked_for() {
    let sizes = [0, 8, u64::MAX].map(|size| vector(json!({ "input": "a", "dimensions": size })).len());
    assert_eq!(sizes, [1536, 8, 4096]);

    let packed =
        write_embeddings("/embeddings", &json!({ "input": ["a", "b c"], "encoding_format": "base64" })).unwrap();
    let bytes = BASE64_STANDARD.decode(packed["data"][1]["embedding"].as_str().unwrap()).unwrap();
    let numbers: Vec<_> = bytes.chunks(4).map(|bytes| f32::from_le_bytes(bytes.try_into().unwrap())).collect();
    assert_eq!(numbers, vector(json!({ "input": "b c" })));

    let batch = write_embeddings("/api/embed", &json!({ "input": ["a", "b"] })).unwrap();
    assert_eq!(batch["embeddings"][1].as_array().unwrap().len(), 768);
    assert_eq!(
        write_embeddings("/api/embeddings", &json!({ "prompt": "b" })).unwrap()["embedding"],
        batch["embeddings"][1]
    );

    assert!(write_embeddings("/api/embed", &json!({ "input": vec![""; 10_000] })).unwrap()["error"].is_string());
    assert_eq!(write_embeddings("/v1/models", &json!({ "input": "a" })), None);
}
