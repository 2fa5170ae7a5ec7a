use super::*;

fn results(request: &Request) -> Vec<(&str, &str)> {
    let results = request.messages.iter().filter(|message| message.role == Role::Tool);
    results.map(|message| (message.call_id.as_str(), message.text.as_str())).collect()
}

#[test]
fn a_gemini_result_without_an_id_finds_its_call_by_name() {
    for ids in [["a", "b"], ["", ""]] {
        let calls =
            [("read", ids[0]), ("pay", ids[1])].map(|(name, id)| json!({ "functionCall": { "name": name, "id": id } }));
        let given = json!([
            { "function_response": { "name": "pay", "response": { "name": "pay", "content": "paid" } } },
            { "functionResponse": { "name": "read", "response": { "error": "refused: no" } } },
        ]);
        let contents = json!([{ "role": "model", "parts": [calls[0]] }, { "role": "model", "parts": [calls[1]] }, { "parts": given }]);
        let request = Gemini.read_request("", &json!({ "contents": contents })).unwrap();
        assert_eq!(results(&request), [(ids[0], "refused: no"), (ids[1], "paid")]);
    }
}

#[test]
fn a_gemini_thought_is_no_answer_and_its_signature_goes_back() {
    let parts = json!([{ "text": "hm", "thought": true }, { "text": "hi" }, { "functionCall": { "name": "f" }, "thoughtSignature": "s" }]);
    let fetched = json!({ "urlMetadata": [{ "retrievedUrl": "https://a.example" }] });
    let candidate = json!({ "content": { "parts": parts }, "finishReason": "STOP", "urlContextMetadata": fetched });
    let reply = whole(Gemini, json!({ "candidates": [candidate] }));
    assert_eq!((reply.text.as_str(), &reply.turn[0]["parts"]), ("hi", &parts));
    assert_eq!(reply.calls, [call("", "f", json!({})), call("", "url_context", json!({ "url": "https://a.example" }))]);
    assert_eq!(
        kind(&whole(Gemini, json!({ "promptFeedback": { "blockReason": "SAFETY" } }))),
        Some(FailureKind::Filtered)
    );
}

#[test]
fn the_path_says_how_to_stream() {
    let sent = Reply { text: "some words".into(), calls: vec![call("a", "f", json!({ "x": 1 }))], ..Reply::default() };
    let body = json!({ "contents": [], "messages": [] });
    for (format, path, content_type) in [
        (Gemini, "/v1beta/models/m:streamGenerateContent?alt=sse", "text/event-stream"),
        (Gemini, "/v1beta/models/m:streamGenerateContent", "application/json"),
        (Converse, "/model/m/converse-stream", "application/vnd.amazon.eventstream"),
        (Messages, "/model/m/invoke-with-response-stream", "application/vnd.amazon.eventstream"),
    ] {
        let request = format.read_request(path, &body).unwrap();
        let written = format.write_reply(&sent, &request);
        assert_eq!((request.model.as_str(), written.content_type), ("m", content_type));
        let bytes = written.into_bytes();
        assert_eq!(as_bytes(content_type, as_text(content_type, &bytes)), bytes);
        let reply = decode(format, 200, bytes);
        assert_eq!((&reply.text, &reply.calls, reply.failure), (&sent.text, &sent.calls, None), "{path}");
    }
}

#[test]
fn an_exception_or_a_damaged_message_fails_an_aws_stream() {
    let stream = Converse.write_reply(&Reply { text: "hi".into(), ..Reply::default() }, &asking(true)).into_bytes();
    let exception = aws_events::write_message("throttlingException", &json!({ "message": "slow down" }));
    let reply = decode(Converse, 200, [&stream[..], &exception].concat());
    assert_eq!((reply.text.as_str(), reply.failure.unwrap().message.as_str()), ("hi", "HTTP 200: slow down"));
    for at in 0..stream.len() {
        let mut damaged = stream.clone();
        damaged[at] ^= 1;
        assert!(decode(Converse, 200, damaged).failure.is_some(), "byte {at}");
    }
}

#[test]
fn converse_text_is_found_everywhere() {
    let document = |format| json!({ "document": { "format": format, "name": "n", "source": { "bytes": "Yg==" } } });
    let result = json!({ "toolResult": { "toolUseId": "t", "content": [{ "json": { "n": 7 } }, { "text": "d" }] } });
    let content = json!([result, document("md"), document("pdf"), { "guardContent": { "text": { "text": "c" } } }]);
    let body = json!({ "system": [{ "text": "a" }], "messages": [{ "role": "user", "content": content }] });
    let request = Converse.read_request("", &body).unwrap();
    assert_eq!(request.messages.iter().map(|it| it.text.as_str()).collect::<Vec<_>>(), ["a", "{\"n\":7}\nd", "b\nc"]);
    assert_eq!(results(&request)[0].0, "t");
}

#[test]
fn a_hosted_search_has_the_name_under_which_it_is_offered() {
    let search =
        json!({ "toolCall": { "id": "a", "toolType": "GOOGLE_SEARCH_WEB", "args": { "queries": ["x", "y"] } } });
    let reply = whole(Gemini, json!({ "candidates": [{ "content": { "parts": [search] }, "finishReason": "STOP" }] }));
    assert_eq!(reply.calls, ["x", "y"].map(|query| call("a", "google_search", json!({ "query": query }))));
}
