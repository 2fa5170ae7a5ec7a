//! The ways of hosted services, in bodies written after their documentation.

use super::*;

#[test]
fn arguments_are_an_object_or_the_raw_text() {
    for (sent, expected) in [
        (json!(null), json!({})),
        (json!(" "), json!({})),
        (json!("{\"a\":1}"), json!({ "a": 1 })),
        (json!({ "a": 1 }), json!({ "a": 1 })),
        (json!("{\"a\":"), json!("{\"a\":")),
        (json!("[1]"), json!("[1]")),
        (json!([1]), json!("[1]")),
    ] {
        let message = json!({ "tool_calls": [{ "function": { "name": "f", "arguments": sent } }] });
        assert_eq!(whole(Completions, json!({ "choices": [{ "message": message }] })).calls, [call("", "f", expected)]);
    }
}

#[test]
fn every_kind_of_call_counts() {
    let expected = [call("", "f", json!({})), call("b", "g", json!({ "input": "ls" }))];
    let choices = json!([
        { "message": { "function_call": { "name": "f", "arguments": "{}" } }, "finish_reason": "stop" },
        { "message": { "tool_calls": [{ "id": "b", "type": "custom", "custom": { "name": "g", "input": "ls" } }] } },
    ]);
    assert_eq!(whole(Completions, json!({ "choices": choices })).calls, expected);
    let output = json!([
        { "type": "mcp_call", "name": "f", "arguments": "{}" },
        { "type": "custom_tool_call", "id": "item", "call_id": "b", "name": "g", "input": "ls" },
    ]);
    assert_eq!(whole(Responses, json!({ "output": output })).calls, expected);
    let content = json!([
        { "type": "server_tool_use", "name": "f", "input": {} },
        { "type": "mcp_tool_use", "id": "b", "name": "g", "input": { "input": "ls" } },
    ]);
    assert_eq!(whole(Messages, json!({ "content": content })).calls, expected);
}

#[test]
fn streamed_calls_are_told_apart() {
    let read = |fragments: &[(Option<u64>, &str, &str, &str)]| {
        let deltas = fragments.iter().map(|(index, id, name, arguments)| {
            json!({
                "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }],
            })
        });
        let reply = streamed(Completions, &chunks(deltas));
        assert_eq!(reply.failure, None);
        reply.calls.iter().map(|call| format!("{}{}", call.tool, call.arguments)).collect::<Vec<_>>().join(" ")
    };
    let (x, y, zero, one) = (r#"{"x":1}"#, r#"{"y":2}"#, Some(0), Some(1));
    let both = format!("f{x} g{y}");
    assert_eq!(read(&[(zero, "a", "f", ""), (one, "a", "g", ""), (zero, "", "", x), (one, "", "", y)]), both);
    assert_eq!(read(&[(zero, "a", "f", ""), (zero, "b", "g", ""), (zero, "a", "", x), (zero, "b", "", y)]), both);
    assert_eq!(read(&[(zero, "a", "f", ""), (None, "", "", x), (one, "b", "g", ""), (None, "", "", y)]), both);
    for index in [zero, None] {
        for (a, b) in [("a", "b"), ("a", "a"), ("", "")] {
            assert_eq!(read(&[(index, a, "f", x), (index, b, "g", ""), (index, "", "", y)]), both);
            assert_eq!(read(&[(index, a, "f", x), (index, b, "f", y)]), format!("f{x} f{y}"));
        }
    }
    assert_eq!(read(&[(None, "", "f", ""), (None, "", "g", y)]), format!("f{{}} g{y}"));
    assert_eq!(read(&[(zero, "a", "f", &x[..3]), (zero, "a", "f", &x[3..])]), format!("f{x}"));
    assert_eq!(read(&[(zero, "a", "se", ""), (zero, "", "nd", x)]), format!("send{x}"));
    let legacy = [json!({ "function_call": { "name": "f" } }), json!({ "function_call": { "arguments": x } })];
    assert_eq!(streamed(Completions, &chunks(legacy)).calls, [call("", "f", json!({ "x": 1 }))]);
}

#[test]
fn streamed_choices_are_kept_apart() {
    let choice = |index, text, end| {
        let delta = json!({ "content": text, "tool_calls": [{ "index": 0, "function": { "name": "f" } }] });
        json!({ "choices": [{ "index": index, "delta": delta, "finish_reason": end }] })
    };
    let events = [choice(0, "a", ""), choice(1, "c", "length"), choice(0, "b", "stop"), json!("[DONE]")];
    let reply = streamed(Completions, &events);
    assert_eq!((reply.text.as_str(), reply.calls.len(), reply.end, reply.failure), ("ab\nc", 2, End::Truncated, None));
}

#[test]
fn a_closing_response_cannot_take_back_what_was_streamed() {
    let item = json!({ "type": "function_call", "call_id": "a", "name": "f", "arguments": "" });
    let kept = json!({ "type": "function_call", "call_id": "a", "name": "f", "arguments": "{\"x\":2}" });
    let reply = streamed(
        Responses,
        &[
            json!({ "type": "response.output_text.delta", "delta": "hi" }),
            json!({ "type": "response.reasoning_summary_text.delta", "delta": "hm" }),
            json!({ "type": "response.output_item.added", "item": item }),
            json!({ "type": "response.function_call_arguments.delta", "delta": "{\"x\":1}" }),
            json!({ "type": "response.completed", "response": { "output": [kept] } }),
        ],
    );
    assert_eq!(reply.calls, [call("a", "f", json!({ "x": 1 })), call("a", "f", json!({ "x": 2 }))]);
    assert_eq!((reply.text.as_str(), reply.failure), ("hi", None));
}

#[test]
fn reasoning_is_not_text_and_the_turn_is_as_it_came() {
    let message = json!({
        "role": "assistant", "content": "hi", "reasoning_content": "hm", "thinking": "hm",
        "reasoning_details": [{ "text": "hm" }], "extra_content": { "google": { "thought_signature": "s" } },
    });
    let content = json!([{ "type": "thinking", "thinking": "hm", "signature": "s" }, { "type": "text", "text": "hi" }]);
    let output = json!([
        { "type": "reasoning", "encrypted_content": "e", "content": [{ "type": "reasoning_text", "text": "hm" }] },
        { "type": "message", "phase": "final_answer", "content": [{ "type": "output_text", "text": "hi" }] },
    ]);
    for (format, body, turn) in [
        (Completions, json!({ "choices": [{ "message": message }] }), json!([message])),
        (Completions, json!({ "choices": [{ "message": { "content": content } }] }), json!([{ "content": content }])),
        (Ollama, json!({ "message": message, "done": true }), json!([message])),
        (Messages, json!({ "content": content }), json!([{ "role": "assistant", "content": content }])),
        (Responses, json!({ "output": output }), output.clone()),
    ] {
        let reply = decode(format, 200, format!("\n{body:#}\n"));
        assert_eq!((reply.text.as_str(), json!(reply.turn), reply.failure), ("hi", turn, None), "{format:?}");
    }
    let events = [
        json!({ "type": "content_block_start", "index": 0, "content_block": content[0] }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "thinking_delta", "thinking": "hm" } }),
        json!({ "type": "content_block_start", "index": 1, "content_block": content[1] }),
    ];
    assert_eq!(streamed(Messages, &events).text, "hi");
}

#[test]
fn how_a_reply_ends() {
    let stopped =
        |reason| whole(Messages, json!({ "content": [{ "type": "text", "text": "no" }], "stop_reason": reason }));
    let refusal = json!([{ "type": "message", "content": [{ "type": "refusal", "refusal": "no" }] }]);
    let incomplete = json!({ "type": "response.incomplete", "response": { "output": refusal } });
    for (reply, text, end) in [
        (stopped("refusal"), "no", End::Refused),
        (stopped("pause_turn"), "no", End::Paused),
        (stopped("stop_sequence"), "no", End::Finished),
        (stopped("model_context_window_exceeded"), "no", End::Truncated),
        (whole(Completions, json!({ "choices": [{ "message": { "refusal": "no" } }] })), "no", End::Refused),
        (streamed(Completions, &chunks([json!({ "refusal": "n" }), json!({ "refusal": "o" })])), "no", End::Refused),
        (whole(Completions, json!({ "choices": [{ "finish_reason": "content_filter" }] })), "", End::Truncated),
        (whole(Responses, json!({ "output": refusal })), "no", End::Refused),
        (whole(Responses, json!({ "status": "incomplete", "output": [] })), "", End::Truncated),
        (streamed(Responses, &[incomplete]), "no", End::Truncated),
    ] {
        assert_eq!((reply.text.as_str(), reply.end, reply.failure), (text, end, None));
    }
}

#[test]
fn events_may_be_framed_in_any_legal_way() {
    let stream = "\u{feff}: wait\n\ndata: {\"id\":\"\",\"prompt_filter_results\":[]}\n\nevent: ping\ndata: ping\n\n\
        id: 1\ndata:{\"id\":\"r\",\"choices\":[{\"delta\":\ndata: {\"content\":\"é\"}}]}\n\n\
        data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]";
    for ending in ["\n", "\r\n", "\r"] {
        for tail in ["", "\n\n", "\n\ndata: {\"half"] {
            let reply = decode(Completions, 200, format!("{stream}{tail}").replace('\n', ending));
            assert_eq!(reply, Reply { id: "r".into(), text: "é".into(), ..Reply::default() }, "{ending:?} {tail:?}");
        }
    }
}
