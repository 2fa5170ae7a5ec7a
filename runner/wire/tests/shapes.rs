//! What a request says that its reply must be, and replies that follow it.

use super::*;

fn read(format: Format, fields: Value) -> Request {
    let empty = json!({ "messages": [], "input": [], "contents": [] });
    format.read_request("", &json::merged(&empty, fields)).unwrap()
}

fn calling(calls: &[Call]) -> Reply {
    Reply { id: "r".into(), calls: calls.into(), ..Reply::default() }
}

#[test]
fn a_schema_or_json_mode_is_read_in_every_format() {
    let schema = json!({ "type": "object", "properties": { "type": { "type": "string" } } });
    let own = json!({ "type": "OBJECT", "properties": { "type": { "type": "STRING" } } });
    let structure = json!({ "jsonSchema": { "schema": schema.to_string() } });
    for (format, fields) in [
        (Completions, json!({ "response_format": { "type": "json_schema", "json_schema": { "schema": schema } } })),
        (Responses, json!({ "text": { "format": { "type": "json_schema", "schema": schema } } })),
        (Messages, json!({ "output_config": { "format": { "type": "json_schema", "schema": schema } } })),
        (Ollama, json!({ "format": schema })),
        (Gemini, json!({ "generationConfig": { "responseJsonSchema": schema } })),
        (Gemini, json!({ "generation_config": { "response_schema": own } })),
        (Converse, json!({ "outputConfig": { "textFormat": { "structure": structure } } })),
    ] {
        assert_eq!(read(format, fields).form, Form::Schema(schema.clone()), "{format:?}");
        assert_eq!(read(format, json!({})).form, Form::Text);
    }
    for (format, fields) in [
        (Completions, json!({ "response_format": { "type": "json_object" } })),
        (Responses, json!({ "text": { "format": { "type": "json_object" } } })),
        (Ollama, json!({ "format": "json" })),
        (Gemini, json!({ "generationConfig": { "responseMimeType": "application/json" } })),
    ] {
        assert_eq!(read(format, fields).form, Form::Json, "{format:?}");
    }
}

#[test]
fn a_tool_choice_is_read_in_every_format() {
    let f = || ToolChoice::Tool("f".into());
    let choosing = |choice| json!({ "tool_choice": choice });
    let gemini = |config| json!({ "toolConfig": { "functionCallingConfig": config } });
    let allowed =
        json!({ "type": "allowed_tools", "mode": "required", "tools": [{ "type": "function", "name": "f" }] });
    for (format, fields, expected) in [
        (Completions, choosing(json!("required")), ToolChoice::Any),
        (Completions, choosing(json!("none")), ToolChoice::None),
        (Completions, choosing(json!({ "type": "function", "function": { "name": "f" } })), f()),
        (Responses, choosing(allowed), f()),
        (Responses, choosing(json!({ "type": "shell" })), ToolChoice::Tool("shell".into())),
        (Messages, choosing(json!({ "type": "any" })), ToolChoice::Any),
        (Messages, choosing(json!({ "type": "tool", "name": "f" })), f()),
        (Gemini, gemini(json!({ "mode": "ANY", "allowedFunctionNames": ["f"] })), f()),
        (Gemini, gemini(json!({ "mode": "NONE" })), ToolChoice::None),
        (Converse, json!({ "toolConfig": { "toolChoice": { "any": {} } } }), ToolChoice::Any),
        (Converse, json!({ "toolConfig": { "toolChoice": { "tool": { "name": "f" } } } }), f()),
    ] {
        assert_eq!(read(format, fields).choice, expected, "{format:?}");
        assert_eq!(read(format, json!({})).choice, ToolChoice::Auto);
    }
}

#[test]
fn a_call_has_the_shape_of_its_offer_and_reads_back() {
    let billing = json!({ "type": "namespace", "name": "billing", "tools": [{ "type": "function", "name": "pay" }] });
    let patch = json!({ "type": "update_file", "path": "a", "diff": "+b" });
    let local = json!({ "type": "exec", "env": {}, "command": ["ls"] });
    for (tool, name, arguments, kind) in [
        (billing, "billing.pay", json!({ "to": "x" }), "function_call"),
        (json!({ "type": "custom", "name": "run" }), "run", json!({ "input": "rm \"a\"" }), "custom_tool_call"),
        (json!({ "type": "shell" }), "shell", json!({ "commands": ["ls"] }), "shell_call"),
        (json!({ "type": "local_shell" }), "local_shell", local, "local_shell_call"),
        (json!({ "type": "apply_patch" }), "apply_patch", patch, "apply_patch_call"),
        (
            json!({ "type": "tool_search", "execution": "client" }),
            "tool_search",
            json!({ "q": "a" }),
            "tool_search_call",
        ),
    ] {
        for stream in [false, true] {
            let added = json!([{ "type": "additional_tools", "tools": [tool] }]);
            let request = read(Responses, json!({ "input": added, "stream": stream }));
            assert_eq!((request.tools[0].name.as_str(), request.messages.len()), (name, 0));
            let sent = calling(&[call("a", name, arguments.clone()), call("b", "other", json!({}))]);
            let body = Responses.write_reply(&sent, &request).text;
            assert!(body.contains(&format!("\"type\":\"{kind}\"")) && !body.contains("billing.pay"), "{body}");
            let reply = decode(Responses, 200, body);
            assert_eq!((reply.calls, reply.doubt), (sent.calls, None));
        }
    }
}

#[test]
fn chat_completions_has_custom_tools_and_legacy_functions() {
    let custom = json!({ "tools": [{ "type": "custom", "custom": { "name": "f" } }] });
    for (fields, id, word) in
        [(custom, "a", "\"custom\""), (json!({ "functions": [{ "name": "f" }] }), "", "function_call")]
    {
        for stream in [false, true] {
            let sent = calling(&[call(id, "f", json!({ "input": "some free text" }))]);
            let body = Completions.write_reply(&sent, &Request { stream, ..read(Completions, fields.clone()) }).text;
            assert!(body.contains(word));
            assert_eq!(decode(Completions, 200, body).calls, sent.calls);
        }
    }
}

#[test]
fn a_deferred_tool_is_unread_until_a_search_has_loaded_it() {
    let tool = |name| json!({ "type": "function", "name": name, "description": "secret", "defer_loading": true });
    for (format, search, history) in [
        (Responses, json!({ "type": "tool_search" }), "input"),
        (Messages, json!({ "type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25" }), "messages"),
    ] {
        let tools = json!([tool("f"), tool("g"), search]);
        let unread = |request: &Request| [0, 1].map(|at| request.tools[at].texts().is_empty());
        let request = read(format, json!({ "tools": tools }));
        assert_eq!(unread(&request), [true, true]);
        let sent = calling(&[call("a", "f", json!({}))]);
        let turn = decode(format, 200, format.write_reply(&sent, &request).text).turn;
        assert_eq!(unread(&read(format, json!({ "tools": tools, history: turn }))), [false, true]);
        let streamed = decode(format, 200, format.write_reply(&sent, &Request { stream: true, ..request }).text);
        assert_eq!((streamed.calls.last(), streamed.doubt), (sent.calls.last(), None));
    }
}

#[test]
fn an_ordinary_offer_is_stored_with_three_fields() {
    let stored = json!({ "name": "f", "description": "d", "parameters": {} });
    assert_eq!(json!(read(Completions, json!({ "tools": [{ "function": stored }] })).tools[0]), stored);
    assert_eq!(serde_json::from_value::<Offer>(stored).unwrap(), Offer::new("f", "d", json!({})));
}

#[test]
fn raw_arguments_go_out_as_they_are_where_the_request_says_so() {
    // It is not JSON, so it reads back as text only if it was written as text.
    let sent = calling(&[call("a", "f", json!("{\"to\": 1,}"))]);
    let repeated = calling(&[call("a", "f", json!("{\"to\": 1, \"to\": 2}"))]);
    for format in Format::ALL {
        for stream in [false, true] {
            let path = if stream && format == Converse { "/model/m/converse-stream" } else { "" };
            let request = format
                .read_request(path, &json!({ "messages": [], "input": [], "contents": [], "stream": stream }))
                .unwrap();
            let through = |reply| decode(format, 200, format.write_reply(reply, &request).into_bytes()).calls;
            assert_eq!(through(&sent) == sent.calls, request.raw_arguments, "{format:?} {stream}");
            assert_eq!(through(&repeated)[0].arguments, json!({ "to": 2 }));
        }
    }
}

#[test]
fn text_is_streamed_in_small_pieces_or_in_those_given() {
    let plain = Reply { text: "one secret word".into(), ..Reply::default() };
    let cut = Reply { deltas: vec!["one sec".into(), "ret word".into()], ..plain.clone() };
    for format in Format::ALL {
        let has = |reply, piece: &str| format.write_reply(reply, &asking(true)).text.contains(&format!("\"{piece}\""));
        assert!(
            has(&plain, "secr") && has(&cut, "one sec") && has(&cut, "ret word") && !has(&cut, "secr"),
            "{format:?}"
        );
    }
}
