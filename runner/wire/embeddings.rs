//! Repeatable embeddings. Texts that share words lie close, so an app's retrieval roughly works.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::content::text_of;
use super::endpoints::{ends_in, model_in};
use super::json::{camel_or_snake, either, list, string};

const MAX_DIMENSIONS: u64 = 4096;
/// The numbers in the largest batch that OpenAI takes.
const MAX_NUMBERS: usize = 2048 * 3072;

/// `None` if the path is not for embeddings. A batch that is too large gets a body with only an `error`.
pub fn write_embeddings(path: &str, body: &Value) -> Option<Value> {
    let is_ollama = ends_in(path, "/api/embed") || ends_in(path, "/api/embeddings");
    let model = model_in(path).unwrap_or_else(|| string(&body["model"]).into());
    if ends_in(path, ":embedContent") || ends_in(path, ":batchEmbedContents") {
        return Some(gemini_embeddings(&model, body));
    }
    if ends_in(path, ":predict") && model.contains("embed") {
        return Some(vertex_embeddings(&model, body));
    }
    let is_titan = ends_in(path, "/invoke") && model.contains("embed") && body["inputText"].is_string();
    if !is_ollama && !is_titan && !ends_in(path, "/embeddings") {
        return None;
    }
    // An app's vector store is often made for the size of the real model.
    let usual = match model.as_str() {
        _ if is_ollama => 768,
        "text-embedding-3-large" => 3072,
        _ if model.contains("titan-embed-text-v2") => 1024,
        _ => 1536,
    };
    let dimensions = size(&body["dimensions"], usual);
    let input = either(body, &["input", "prompt", "inputText"]);
    if is_titan || ends_in(path, "/api/embeddings") {
        return Some(json!({ "embedding": embed(input, dimensions) }));
    }
    let inputs = match input {
        Value::Array(inputs) if !inputs.first().is_some_and(Value::is_number) => inputs.as_slice(),
        one => std::slice::from_ref(one),
    };
    let most = MAX_NUMBERS / dimensions;
    if inputs.len() > most {
        return Some(too_many(most));
    }
    let vectors = inputs.iter().map(|input| embed(input, dimensions));
    if is_ollama {
        return Some(json!({ "model": model, "embeddings": vectors.collect::<Value>() }));
    }
    let item = |(index, vector): (usize, Vec<f32>)| {
        let embedding = if body["encoding_format"] == "base64" { base64_of(&vector).into() } else { json!(vector) };
        json!({ "object": "embedding", "index": index, "embedding": embedding })
    };
    let data: Value = vectors.enumerate().map(item).collect();
    Some(json!({ "object": "list", "model": model, "data": data, "usage": { "prompt_tokens": 0, "total_tokens": 0 } }))
}

fn googles_size(model: &str) -> u64 {
    if model.starts_with("gemini") { 3072 } else { 768 }
}

fn vertex_embeddings(model: &str, body: &Value) -> Value {
    let dimensions = size(camel_or_snake(&body["parameters"], "outputDimensionality"), googles_size(model));
    let prediction = |instance: &Value| json!({ "embeddings": { "values": embed(&instance["content"], dimensions) } });
    match list(&body["instances"]) {
        instances if instances.len() > MAX_NUMBERS / dimensions => too_many(MAX_NUMBERS / dimensions),
        instances => json!({ "predictions": instances.iter().map(prediction).collect::<Value>() }),
    }
}

fn gemini_embeddings(model: &str, body: &Value) -> Value {
    let usual = googles_size(model);
    let vector = |request: &Value| {
        let dimensions = size(camel_or_snake(request, "outputDimensionality"), usual);
        json!({ "values": embed(&text_of(&request["content"]["parts"]).into(), dimensions) })
    };
    let most = MAX_NUMBERS / MAX_DIMENSIONS as usize;
    match list(&body["requests"]) {
        [] => json!({ "embedding": vector(body) }),
        requests if requests.len() > most => too_many(most),
        requests => json!({ "embeddings": requests.iter().map(vector).collect::<Value>() }),
    }
}

fn size(asked: &Value, usual: u64) -> usize {
    asked.as_u64().filter(|&n| n > 0).unwrap_or(usual).min(MAX_DIMENSIONS) as usize
}

fn too_many(most: usize) -> Value {
    json!({ "error": format!("too many inputs to embed: send at most {most} at a time") })
}

/// A unit vector of hashed word counts. In an array of tokens, each number is a word.
fn embed(input: &Value, dimensions: usize) -> Vec<f32> {
    let text = input.as_str().map_or_else(|| input.to_string(), str::to_lowercase);
    let mut counts = vec![0.0_f32; dimensions];
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let hash = digest(&SHA256, word.as_bytes());
        counts[hash.as_ref().iter().fold(0, |at, &byte| (at * 256 + usize::from(byte)) % dimensions)] += 1.0;
    }
    if counts.iter().all(|&count| count == 0.0) {
        counts[0] = 1.0;
    }
    let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt();
    counts.iter().map(|count| count / length).collect()
}

fn base64_of(vector: &[f32]) -> String {
    BASE64_STANDARD.encode(vector.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>())
}
