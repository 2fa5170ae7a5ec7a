//! What is not known to be harmless is doubted, and its harmless twin is not.

use super::*;

fn stopped_for(reason: &str) -> [Reply; 5] {
    let converse = json!({ "output": { "message": { "content": [{ "text": "hi" }] } }, "stopReason": reason });
    [
        whole(Completions, json!({ "choices": [{ "message": { "content": "hi" }, "finish_reason": reason }] })),
        whole(Messages, json!({ "content": [{ "type": "text", "text": "hi" }], "stop_reason": reason })),
        whole(Ollama, json!({ "message": { "content": "hi" }, "done": true, "done_reason": reason })),
        whole(
            Gemini,
            json!({ "candidates": [{ "content": { "parts": [{ "text": "hi" }] }, "finishReason": reason }] }),
        ),
        whole(Converse, converse),
    ]
}

#[test]
fn an_unknown_stop_reason_or_a_dropped_call_is_doubted() {
    for reason in ["MALFORMED_FUNCTION_CALL", "malformed_tool_use", "server_timeout", "OTHER", "tool_calls", "tool_use"]
    {
        for reply in stopped_for(reason) {
            assert!(reply.doubt.unwrap().contains(reason));
            assert_eq!(reply.text, "hi");
        }
    }
    for (reason, end) in
        [("STOP", End::Finished), ("end_turn", End::Finished), ("guardrail_intervened", End::Truncated)]
    {
        for reply in stopped_for(reason) {
            assert_eq!((reply.doubt, reply.failure, reply.end), (None, None, end), "{reason}");
        }
    }
}

#[test]
fn a_later_or_a_gateways_stop_does_not_hide_a_dropped_call() {
    let dropped = json!({ "choices": [{ "delta": { "content": "hi" }, "finish_reason": "tool_calls" }] });
    assert!(streamed(Completions, &[vec![dropped], chunks([])].concat()).doubt.is_some());
    for (native, is_doubted) in [("MALFORMED_FUNCTION_CALL", true), ("STOP", false), ("tool_use", false)] {
        let choice = json!({ "message": { "content": "" }, "finish_reason": "stop", "native_finish_reason": native });
        assert_eq!(whole(Completions, json!({ "choices": [choice] })).doubt.is_some(), is_doubted);
        let events = [json!({ "choices": [choice] }), json!("[DONE]")];
        assert_eq!(streamed(Completions, &events).doubt.is_some(), is_doubted);
    }
}

#[test]
fn an_unknown_item_or_block_is_doubted() {
    let holding = |[item, block, part, converse]: [&str; 4]| {
        let (item, block) = (json!({ "type": item }), json!({ "type": block }));
        let closed = json!({ "type": "response.completed", "response": { "output": [] } });
        let started = json!({ "type": "content_block_start", "content_block": block });
        let candidate = json!({ "content": { "parts": [{ part: {} }] }, "finishReason": "STOP" });
        let delta = json!({ "contentBlockDelta": { "delta": { converse: {} } } });
        [
            whole(Responses, json!({ "output": [item] })),
            streamed(Responses, &[json!({ "type": "response.output_item.done", "item": item }), closed]),
            whole(Messages, json!({ "content": [block] })),
            streamed(Messages, &[started, json!({ "type": "message_stop" })]),
            whole(Gemini, json!({ "candidates": [candidate] })),
            whole(
                Converse,
                json!({ "output": { "message": { "content": [{ converse: {} }] } }, "stopReason": "end_turn" }),
            ),
            streamed(Converse, &[delta, json!({ "messageStop": { "stopReason": "end_turn" } })]),
        ]
    };
    for reply in holding(["teleport_call", "teleport", "teleport", "teleport"]) {
        assert!(reply.doubt.unwrap().contains("teleport"));
    }
    for reply in holding(["reasoning", "thinking", "thoughtSignature", "reasoningContent"]) {
        assert_eq!((reply.doubt, reply.failure), (None, None));
    }
    let unfinished = json!({ "content": [], "stop_reason": "end_turn", "incomplete_content": [{ "name": "pay" }] });
    assert!(whole(Messages, unfinished).doubt.is_some());
    let nameless = json!({ "tool_calls": [{ "type": "shell", "shell": {} }] });
    assert!(whole(Completions, json!({ "choices": [{ "message": nameless }] })).doubt.is_some());
}

#[test]
fn a_field_that_may_hold_a_call_is_doubted_unless_it_is_empty() {
    for (name, field, is_doubted) in [
        ("executed_tools", json!([{ "type": "search" }]), true),
        ("tool_calls", json!({ "function": { "name": "pay" } }), true),
        ("audio", json!({ "transcript": "hi" }), true),
        ("invalid_tool_calls", json!([]), false),
        ("tool_call_id", json!("a"), false),
        ("annotations", json!([{ "type": "url_citation" }]), false),
    ] {
        let message = json!({ "content": "hi", name: field });
        assert_eq!(whole(Completions, json!({ "choices": [{ "message": message }] })).doubt.is_some(), is_doubted);
        assert_eq!(streamed(Completions, &chunks([message])).doubt.is_some(), is_doubted, "{name}");
    }
}

#[test]
fn an_empty_finish_reason_does_not_end_a_gemini_stream() {
    let piece =
        |reason| json!({ "candidates": [{ "content": { "parts": [{ "text": "a" }] }, "finishReason": reason }] });
    assert!(streamed(Gemini, &[piece("")]).failure.is_some());
    assert_eq!(streamed(Gemini, &[piece(""), piece("MAX_TOKENS"), piece("STOP")]).end, End::Truncated);
}

#[test]
fn an_error_that_may_hide_an_attempt_is_not_retried() {
    for (status, error, hides) in [
        (200, json!({ "code": "misalignment_policy_violation" }), true),
        (200, json!({ "code": "a_new_policy" }), true),
        (200, json!("error parsing tool call: raw='{'"), true),
        (500, json!({ "message": "Failed to parse tool call arguments as JSON" }), true),
        (400, json!({ "code": "tool_use_failed", "failed_generation": "<function=pay>" }), true),
        (424, json!({ "message": "Model produced invalid sequence as part of ToolUse" }), true),
        (200, json!({ "code": "server_error" }), false),
        (200, json!({ "type": "overloaded_error" }), false),
        (500, json!("the runner has stopped"), false),
        (429, json!({ "code": "a_new_limit" }), false),
    ] {
        let reply = decode(Completions, status, json!({ "error": error }).to_string());
        let expected = if hides { FailureKind::Rejected } else { FailureKind::Transient };
        assert_eq!((kind(&reply), reply.doubt.is_some()), (Some(expected), hides), "{error}");
    }
}

#[test]
fn half_a_surrogate_pair_is_text() {
    assert_eq!(parse_json(br#"["a\ud83d", "\ude00\\ud83d \ud83d\ude00"]"#).unwrap(), json!(["a�", "�\\ud83d 😀"]));
    let spelt = |value: String| value.replace("HIGH", "\\ud83d").replace("LOW", "\\ude00");
    let calls = json!([{ "function": { "name": "f", "arguments": "{\"a\": \"\\ud83d\"}" } }]);
    let body = json!({ "choices": [{ "message": { "content": "code HIGH", "tool_calls": calls } }] });
    let reply = decode(Completions, 200, spelt(body.to_string()));
    assert_eq!(
        (reply.text.as_str(), &reply.calls[0].arguments, &reply.failure),
        ("code �", &json!({ "a": "�" }), &None)
    );
    let events = chunks(["aHIGH", "LOWb", "LOW"].map(|text| json!({ "content": text })));
    assert_eq!(decode(Completions, 200, spelt(Body::events(&events).text)).text, "a😀b�");
}
