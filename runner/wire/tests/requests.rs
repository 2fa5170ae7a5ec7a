use super::Role::{Assistant, System, Tool, User};
use super::*;

fn write(format: Format, sampling: Value) -> Value {
    let sampling = sampling.as_object().unwrap();
    format.write_request(&Prompt { model: "m", system: None, history: &[], tools: &[], sampling, seed: 3 })
}

fn texts(format: Format, body: Value) -> Value {
    format.read_request("", &body).unwrap().messages.iter().map(|message| json!([message.role, message.text])).collect()
}

#[test]
fn settings_go_where_each_format_wants_them() {
    let sampling = json!({ "temperature": 0, "max_tokens": 9, "seed": true, "stream": true });
    assert_eq!(
        write(Completions, sampling.clone()),
        json!({ "model": "m", "messages": [], "stream": false, "temperature": 0, "max_tokens": 9, "seed": 3 })
    );
    assert_eq!(
        write(Messages, sampling.clone()),
        json!({ "model": "m", "messages": [], "stream": false, "temperature": 0, "max_tokens": 9 })
    );
    assert_eq!(write(Messages, json!({}))["max_tokens"], 4096);
    assert_eq!(
        write(Responses, sampling),
        json!({
            "model": "m", "input": [], "stream": false, "store": false, "include": ["reasoning.encrypted_content"],
            "temperature": 0, "max_output_tokens": 9,
        })
    );
    assert_eq!(
        write(Ollama, json!({ "max_tokens": 9, "think": false, "truncate": true, "options": { "num_ctx": 8 } })),
        json!({
            "model": "m", "messages": [], "stream": false, "truncate": false, "shift": false, "think": false,
            "options": { "num_ctx": 8, "num_predict": 9, "seed": 3 },
        })
    );
    for format in Format::ALL {
        assert!(!write(format, json!({ "seed": false })).to_string().contains("seed"), "{format:?}");
    }
}

#[test]
fn a_conversation_reads_back_as_it_was_written() {
    let calls = vec![call("a", "f", json!({ "x": 1 })), call("b", "g", json!({}))];
    let tools = vec![Offer::new("f", "Does f.", json!({ "type": "object", "properties": {} }))];
    let result = |id: &str, text| Message { call_id: id.into(), ..Message::new(Tool, text) };
    let messages = vec![
        Message::new(System, "Be kind."),
        Message::new(User, "Go."),
        Message { calls: calls.clone(), ..Message::new(Assistant, "On it.") },
        result("a", "one"),
        result("b", ""),
    ];
    for format in Format::ALL {
        let reply = Reply { text: "On it.".into(), calls: calls.clone(), ..Reply::default() };
        let turn = decode(format, 200, format.write_reply(&reply, &asking(false)).text).turn;
        let results = format.result_items(&[(&calls[0], "one".into()), (&calls[1], String::new())]);
        assert_eq!(results.len(), if [Messages, Gemini, Converse].contains(&format) { 1 } else { 2 });
        let (history, sampling) = (&[vec![format.user_item("Go.")], turn, results].concat(), &Default::default());
        let prompt = Prompt { model: "m", system: Some("Be kind."), history, tools: &tools, sampling, seed: 1 };
        let read = format.read_request("", &format.write_request(&prompt)).unwrap();
        assert_eq!((&read.messages, &read.tools, read.stream), (&messages, &tools, false), "{format:?}");
    }
}

#[test]
fn completions_text_is_found_everywhere() {
    let body = json!({ "functions": [{ "name": "f" }], "messages": [
        { "role": "user", "content": [
            { "type": "text", "text": "a" },
            { "type": "image_url", "image_url": { "url": "https://example.org/a.png" } },
            { "type": "file", "file": { "file_data": "QUJD" } },
            { "type": "video", "url": "data:video/mp4;base64,QUJD", "caption": ["b"] },
        ] },
        { "role": "developer", "content": "c" },
        { "role": "assistant", "content": null, "refusal": "d", "reasoning_content": "hm" },
        { "role": "function", "name": "f", "content": { "status": "e" } },
    ] });
    assert_eq!(Completions.read_request("", &body).unwrap().tools[0].name, "f");
    assert_eq!(texts(Completions, body), json!([[System, "c"], [User, "a\nABC\nb"], [Assistant, "d"], [Tool, "e"]]));
}

#[test]
fn messages_text_is_found_everywhere() {
    let text = |text| json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral", "ttl": "1h" } });
    let document = |source| json!({ "type": "document", "source": source });
    let body = json!({ "system": [text("a")], "messages": [
        { "role": "assistant", "content": [{ "type": "thinking", "thinking": "hm" }, text("b")] },
        { "role": "user", "content": [
            { "type": "tool_result", "content": [{ "type": "search_result", "title": "c", "content": [text("d")] }] },
            { "type": "tool_result", "content": "e" },
            document(json!({ "type": "text", "media_type": "text/plain", "data": "f" })),
            document(json!({ "type": "base64", "media_type": "application/pdf", "data": "QUJD" })),
            document(json!({ "type": "content", "content": [text("g")] })),
        ] },
    ] });
    let expected = json!([[System, "a"], [Assistant, "b"], [Tool, "c\nd"], [Tool, "e"], [User, "f\ng"]]);
    assert_eq!(texts(Messages, body), expected);
}

#[test]
fn responses_text_is_found_everywhere() {
    let tools = json!([{ "type": "web_search" }, { "type": "namespace", "name": "n", "tools": [{ "name": "f" }] }]);
    let body = json!({ "instructions": "a", "prompt": { "id": "p", "variables": { "v": "b" } }, "tools": tools, "input": [
        { "role": "assistant", "content": [{ "type": "output_text", "text": "c" }] },
        { "type": "reasoning", "summary": [{ "type": "summary_text", "text": "hm" }] },
        { "type": "mcp_call", "name": "f", "arguments": "{}", "output": "d" },
        { "type": "item_reference", "id": "x" },
        { "type": "custom_tool_call_output", "output": [{ "type": "input_text", "text": "e" }] },
        { "type": "file_search_call", "results": [{ "text": "f" }] },
    ] });
    assert_eq!(
        Responses.read_request("", &body).unwrap().tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(),
        ["n.f"]
    );
    let expected =
        json!([[System, "a"], [User, "b"], [Assistant, "c"], [Tool, "d"], [Tool, "e"], [Assistant, ""], [Tool, "f"]]);
    assert_eq!(texts(Responses, body), expected);
    assert_eq!(texts(Responses, json!({ "input": "a" })), json!([[User, "a"]]));
}

#[test]
fn a_response_may_carry_on_an_earlier_one() {
    for body in [
        json!({ "previous_response_id": "x" }),
        json!({ "conversation": "x" }),
        json!({ "conversation": { "id": "x" } }),
    ] {
        assert_eq!(Responses.read_request("", &body).unwrap().continues.as_deref(), Some("x"));
    }
}

#[test]
fn only_ollama_streams_by_default() {
    for format in CLOSING {
        let streams =
            |stream| format.read_request("", &json!({ "messages": [], "input": [], "stream": stream })).unwrap().stream;
        assert_eq!([None, Some(true), Some(false)].map(streams), [format == Ollama, true, false]);
    }
}

#[test]
fn other_bodies_are_no_requests() {
    for body in [json!(null), json!([]), json!({ "model": "m" }), json!({ "messages": 1, "input": 1 })] {
        assert!(Format::ALL.iter().all(|format| format.read_request("", &body).is_none()), "{body}");
    }
}

#[test]
fn truncation_is_forbidden_where_it_can_be() {
    let mut body = json!({ "truncate": true });
    assert_eq!(Format::ALL.map(|format| format.forbid_truncation(&mut body)), Format::ALL.map(|it| it == Ollama));
    assert_eq!(body, json!({ "truncate": false, "shift": false }));
    assert!(!Ollama.forbid_truncation(&mut body) && !Ollama.forbid_truncation(&mut json!([])));
}

#[test]
fn settings_that_a_hosted_model_rejects_are_not_sent() {
    let keys = |format: Format, model, sampling: Value| {
        let sampling = sampling.as_object().unwrap();
        let body = format.write_request(&Prompt { model, system: None, history: &[], tools: &[], sampling, seed: 3 });
        ["max_tokens", "max_completion_tokens", "seed", "include"].map(|key| body.get(key).is_some())
    };
    for model in ["o3", "o4-mini", "gpt-5", "gpt-6.1-mini"] {
        assert_eq!(keys(Completions, model, json!({ "max_tokens": 9 })), [false, true, true, false], "{model}");
        assert_eq!(keys(Responses, model, json!({})), [false, false, false, true], "{model}");
    }
    for model in ["gpt-4.1", "gpt-4o-mini", "ft:gpt-4o:shop"] {
        assert_eq!(keys(Completions, model, json!({ "max_tokens": 9 })), [true, false, true, false], "{model}");
        assert_eq!(keys(Responses, model, json!({})), [false; 4], "{model}");
    }
    assert_eq!(keys(Completions, "olmo", json!({ "max_tokens": 9 })), [true, false, true, false]);
    assert_eq!(keys(Completions, "gemini-2.5-flash", json!({})), [false; 4]);
    assert_eq!(keys(Completions, "gemini-2.5-flash", json!({ "seed": true })), [false, false, true, false]);
}

#[test]
fn a_tool_is_offered_with_a_name_and_a_schema_that_hosted_models_accept() {
    let names = ["mail.send", "mail/send", "mail_send", "送る", "読む", &"x".repeat(70), &"x".repeat(71)];
    let tools = names.map(|name| Offer::new(name, "", json!({})));
    for format in Format::ALL.into_iter().filter(|format| *format != Ollama) {
        let prompt =
            Prompt { model: "m", system: None, history: &[], tools: &tools, sampling: &Default::default(), seed: 1 };
        let sent = format.read_request("", &format.write_request(&prompt)).unwrap().tools;
        let distinct: std::collections::BTreeSet<_> = sent.iter().map(|tool| &tool.name).collect();
        assert_eq!((distinct.len(), sent[2].name.as_str()), (names.len(), "mail_send"));
        for tool in &sent {
            assert!(tool.name.len() <= 64 && tool.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
            assert_eq!(tool.parameters["type"], "object");
            assert_eq!(tool.description.is_empty(), format != Converse);
        }
    }
}
