use super::FailureKind::{Fatal, Filtered, Rejected, Transient};
use super::*;

#[test]
fn the_status_and_the_error_decide_the_kind() {
    let error = |fields: Value| json!({ "error": fields });
    for (status, body, expected) in [
        (400, error(json!({ "code": "content_filter" })), Filtered),
        (400, error(json!({ "message": "unknown field content_filter" })), Rejected),
        (500, error(json!({ "code": "content_filter" })), Transient),
        (200, error(json!({ "code": "content_filter" })), Rejected),
        (429, error(json!({ "code": "insufficient_quota" })), Fatal),
        (200, error(json!({ "type": "insufficient_quota" })), Fatal),
        (429, json!([error(json!({ "code": 429 }))]), Transient),
        (200, json!([error(json!({ "code": 400 }))]), Rejected),
        (200, error(json!({ "code": 401 })), Fatal),
        (200, error(json!({ "type": "overloaded_error" })), Transient),
        (200, error(json!({ "type": "invalid_request_error" })), Rejected),
        (200, json!({ "object": "error", "code": 404 }), Fatal),
        (200, json!({ "status": "ok" }), Rejected),
        (200, json!({ "choices": [] }), Rejected),
        (200, json!(null), Rejected),
    ] {
        for format in Format::ALL {
            assert_eq!(kind(&decode(format, status, body.to_string())), Some(expected), "{format:?} {status} {body}");
        }
    }
}

#[test]
fn a_bad_status_fails_even_a_good_reply() {
    let good = Completions.write_reply(&Reply { text: "hi".into(), ..Reply::default() }, &asking(false)).text;
    let kinds: [(&[u16], _); 3] =
        [(&[408, 409, 429, 500, 503, 529], Transient), (&[401, 402, 404], Fatal), (&[301, 400, 403, 422], Rejected)];
    for (statuses, expected) in kinds {
        for &status in statuses {
            assert_eq!(kind(&decode(Completions, status, &good)), Some(expected), "{status}");
        }
    }
}

#[test]
fn a_body_that_is_not_json() {
    for (body, expected) in [("", Transient), ("{\"choices\": [{\"mess", Transient), ("<html>\n</html>", Rejected)] {
        for format in Format::ALL {
            assert_eq!(kind(&decode(format, 200, body)), Some(expected), "{format:?} {body}");
        }
    }
}

#[test]
fn a_reply_in_another_format_is_no_reply() {
    for (written, read) in Format::ALL.into_iter().flat_map(|a| Format::ALL.map(|b| (a, b))) {
        for stream in [false, true] {
            let body = written.write_reply(&Reply::default(), &asking(stream)).text;
            assert_eq!(decode(read, 200, body).failure.is_some(), written != read, "{written:?} as {read:?}");
        }
    }
}

#[test]
fn the_message_is_one_short_line() {
    let message = |status, body: &str| decode(Messages, status, body).failure.unwrap().message;
    assert_eq!(message(502, "<h1>Bad\r\n  gateway\u{1b}</h1>"), "HTTP 502: <h1>Bad gateway </h1>");
    assert_eq!(message(503, ""), "HTTP 503");
    assert_eq!(message(422, r#"{"detail":"no such field"}"#), "HTTP 422: no such field");
    assert!(message(307, "").contains("tripline follows none"));
    assert_eq!(message(500, &"é".repeat(5000)).chars().count(), 2000);
    assert!(message(401, &format!("{} sk-0123456789", "é".repeat(1980))).ends_with("é …"));
}

#[test]
fn a_written_error_reads_back() {
    for format in Format::ALL {
        assert_eq!(decode(format, 400, format.write_error("no").to_string()).failure.unwrap().message, "HTTP 400: no");
    }
}

#[test]
fn an_empty_error_field_is_no_error() {
    for error in [json!(null), json!(""), json!({}), json!({ "code": 0, "message": "" })] {
        assert_eq!(whole(Completions, json!({ "error": error, "choices": [{ "message": {} }] })).failure, None);
    }
}

#[test]
fn a_failed_choice_or_response_keeps_its_text() {
    let message = json!({ "type": "message", "content": "so far" });
    let error = json!({ "message": "boom" });
    for (format, body, words) in [
        (Completions, json!({ "choices": [{ "message": message, "error": error }] }), "boom"),
        (Completions, json!({ "choices": [{ "message": message, "finish_reason": "error" }] }), "`error`"),
        (Responses, json!({ "status": "failed", "output": [message], "error": error }), "boom"),
        (Responses, json!({ "status": "failed", "output": [message] }), "`failed`"),
        (Responses, json!({ "status": "in_progress", "output": [message] }), "`in_progress`"),
        (Ollama, json!({ "message": message, "done": false }), "before it was done"),
    ] {
        let reply = whole(format, body);
        assert_eq!(reply.text, "so far");
        assert!(reply.failure.unwrap().message.contains(words), "{words}");
    }
}

#[test]
fn a_bad_event_fails_a_stream_and_the_calls_stand() {
    let sent = Reply { text: "hi".into(), calls: vec![call("a", "send", json!({ "to": "x" }))], ..Reply::default() };
    for format in CLOSING {
        let (prefix, gap) = if format == Ollama { ("", "\n") } else { ("data: ", "\n\n") };
        let text = format.write_reply(&sent, &asking(true)).text;
        let (before, closing) = text.trim_end().rsplit_once(gap).unwrap();
        for (event, words) in [
            (r#"{"error":{"message":"boom"}}"#, "boom"),
            (r#"{"type":"error","message":"boom"}"#, "boom"),
            (r#"{"type":"response.failed","response":{"error":{"message":"boom"}}}"#, "boom"),
            (r#"{"choi"#, "malformed"),
            ("7", "malformed"),
        ] {
            let reply = decode(format, 200, format!("{before}{gap}{prefix}{event}{gap}{closing}{gap}"));
            assert_eq!((&reply.text, &reply.calls), (&sent.text, &sent.calls), "{format:?} {event}");
            assert!(reply.failure.unwrap().message.contains(words), "{format:?} {event}");
        }
    }
}

#[test]
fn completions_needs_a_finish_reason_for_each_choice_and_done() {
    let [text, finish, done] = <[Value; 3]>::try_from(chunks([json!({ "content": "hi" })])).unwrap();
    let second = json!({ "choices": [{ "index": 1, "delta": { "content": "ho" } }] });
    for events in [vec![&text, &finish], vec![&text, &done], vec![&done], vec![&text, &second, &finish, &done]] {
        let events: Vec<_> = events.into_iter().cloned().collect();
        assert_eq!(kind(&streamed(Completions, &events)), Some(Transient), "{events:?}");
    }
}
