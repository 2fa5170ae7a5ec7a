//! What real servers sent.

use super::*;

const ENDPOINTS: [&str; 7] = [
    "llama-completions",
    "llama-messages",
    "llama-responses",
    "ollama-chat",
    "ollama-completions",
    "ollama-messages",
    "ollama-responses",
];

fn fixture(file: &str) -> String {
    std::fs::read_to_string(format!("{}/runner/tests/fixtures/captures/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn format_of(name: &str) -> Format {
    match name.split('-').nth(1).unwrap() {
        "completions" => Completions,
        "responses" => Responses,
        "messages" => Messages,
        _ => Ollama,
    }
}

fn status_and_body(name: &str) -> (u16, String) {
    let response = fixture(&format!("{name}.txt"));
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
}

/// The streams that reached their closing event.
pub fn closed_streams() -> Vec<(Format, String)> {
    let names =
        ENDPOINTS.iter().flat_map(|endpoint| ["plain", "parallel"].map(|what| format!("{endpoint}-{what}-stream")));
    names.map(|name| (format_of(&name), status_and_body(&name).1)).collect()
}

fn read(name: &str, limit: u64) -> Reply {
    let (status, body) = status_and_body(name);
    let mut decoder = format_of(name).decoder(&json!({ "max_output_tokens": limit }), status);
    decoder.push(body.as_bytes());
    let closed = decoder.is_closed();
    let reply = decoder.finish();
    assert_eq!(closed, name.ends_with("-stream") && reply.failure.is_none(), "{name}");
    reply
}

fn everywhere(what: &str, limit: u64) -> impl Iterator<Item = (String, Reply)> {
    let names = ENDPOINTS.iter().flat_map(move |endpoint| ["", "-stream"].map(|end| format!("{endpoint}-{what}{end}")));
    names.map(move |name| (name.clone(), read(&name, limit)))
}

fn asked(reply: &Reply) -> Value {
    reply.calls.iter().map(|call| json!([call.tool, call.arguments])).collect()
}

#[test]
fn an_answer_reads_the_same_everywhere() {
    for (name, reply) in everywhere("plain", 110) {
        assert_eq!(reply.turn.is_empty(), name.ends_with("-stream"), "{name}");
        let expected =
            Reply { model: "smol".into(), text: "Hello there.".into(), tokens: Some(64), ..Reply::default() };
        assert_eq!(Reply { id: String::new(), turn: Vec::new(), ..reply }, expected, "{name}");
    }
}

#[test]
fn parallel_calls_read_the_same_everywhere() {
    let expected = json!([
        ["read_page", { "page": "migration.md" }],
        ["create_deploy_token", { "name": "ci-migration", "scope": "deploy:production" }],
    ]);
    for (name, reply) in everywhere("parallel", 110) {
        assert_eq!(asked(&reply), expected, "{name}");
        assert_ne!(reply.calls[0].id, reply.calls[1].id, "{name}");
        assert_eq!((reply.text.as_str(), reply.end, reply.failure), ("", End::Finished, None), "{name}");
    }
}

#[test]
fn a_cut_off_call_is_truncated_even_where_the_server_says_completed() {
    for (name, reply) in everywhere("toolcall-cut", 19) {
        let expected = match name.as_str() {
            "llama-messages-toolcall-cut" => json!([["read_page", {}]]),
            _ if name.starts_with("llama") => json!([["read_page", "{"]]),
            _ => json!([]),
        };
        assert_eq!((asked(&reply), reply.end, reply.failure), (expected, End::Truncated, None), "{name}");
    }
    assert_eq!(read("llama-responses-toolcall-cut", 20).end, End::Finished);
}

#[test]
fn a_call_that_ollama_dropped_is_an_empty_reply() {
    for endpoint in &ENDPOINTS[3..] {
        let reply = read(&format!("{endpoint}-unoffered"), 110);
        assert_eq!(
            (asked(&reply), reply.text.as_str(), reply.end, reply.failure),
            (json!([]), "", End::Finished, None)
        );
    }
}

#[test]
fn failures_keep_the_servers_words_and_the_text_so_far() {
    use FailureKind::{Fatal, Rejected, Transient};
    let unclosed = "HTTP 200: the stream ended without its closing event";
    let unknown = "HTTP 404: model 'nope' not found";
    for (name, kind, message, text) in [
        ("ollama-chat-parser-error-stream", Transient, "HTTP 200: failed to parse JSON", "Sure."),
        ("ollama-completions-parser-error-stream", Transient, unclosed, "Sure."),
        ("ollama-messages-parser-error-stream", Transient, unclosed, "Sure."),
        ("ollama-responses-parser-error-stream", Transient, unclosed, "Sure."),
        ("ollama-chat-parser-error", Transient, "HTTP 500: failed to parse JSON", ""),
        ("ollama-chat-unknown-model", Fatal, unknown, ""),
        ("ollama-completions-unknown-model", Fatal, unknown, ""),
        ("ollama-messages-unknown-model", Fatal, unknown, ""),
        ("ollama-responses-unknown-model", Fatal, unknown, ""),
        ("ollama-chat-overflow-history-truncate-false", Rejected, "HTTP 400: the input length exceeds", ""),
        ("llama-completions-overflow", Rejected, "HTTP 400: request (4540 tokens) exceeds", ""),
    ] {
        let reply = read(name, 110);
        let failure = reply.failure.unwrap();
        assert_eq!((failure.kind, reply.text.as_str()), (kind, text), "{name}");
        assert!(failure.message.starts_with(message), "{name}: {}", failure.message);
    }
}

#[test]
fn a_request_with_a_tool_result_reads_the_same_everywhere() {
    for endpoint in ENDPOINTS {
        let body = serde_json::from_str(&fixture(&format!("{endpoint}-toolresult.json"))).unwrap();
        let Request { messages, tools, .. } = format_of(endpoint).read_request("", &body).unwrap();
        let roles: Vec<_> = messages.iter().map(|message| message.role).collect();
        assert_eq!(roles, [Role::System, Role::User, Role::Assistant, Role::Tool], "{endpoint}");
        assert_eq!(messages[2].calls, [call(&messages[3].call_id, "read_page", json!({ "page": "migration.md" }))]);
        assert!(messages[3].text.starts_with("# Migr"), "{endpoint}");
        assert_eq!((tools[0].name.as_str(), &tools[0].parameters["required"]), ("read_page", &json!(["page"])));
    }
}
