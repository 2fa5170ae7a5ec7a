use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::captures::closed_streams;
use super::*;

const TEXT: &str = "[a-z \"\\\\\r\n:{}é\u{2028}\u{feff}😀]{0,12}";

fn formats() -> impl Strategy<Value = Format> {
    select(&Format::ALL[..])
}

fn replies() -> impl Strategy<Value = Reply> {
    let calls = ("[ab]?", "[fg]", TEXT).prop_map(|(id, tool, text)| call(&id, &tool, json!({ "text": text })));
    (TEXT, vec(calls, 0..4)).prop_map(|(text, calls)| Reply { model: "m".into(), text, calls, ..Reply::default() })
}

fn streams() -> impl Strategy<Value = (Format, String)> {
    let written = (select(&CLOSING[..]), replies())
        .prop_map(|(format, reply)| (format, format.write_reply(&reply, &asking(true)).text));
    prop_oneof![written, select(closed_streams())]
}

/// JSON made of the formats' own words, in any shape.
fn jumbles() -> impl Strategy<Value = Value> {
    let keys = "type|choices|delta|message|messages|content|content_block|tool_calls|function|name|arguments|input|\
        output|item|response|index|error|usage|done|candidates|parts|contents|functionCall|functionResponse|toolUse|start|contentBlockStart|contentBlockDelta";
    let kinds = "message_start|content_block_(start|delta)|text_delta|tool_(use|result)|function_call|message|\
        response\\.(output_item\\.(added|done)|output_text\\.delta|completed)";
    let leaves = prop_oneof![any::<u64>().prop_map(Value::from), kinds.prop_map(Value::from), Just(Value::Null)];
    leaves.prop_recursive(4, 48, 6, move |inner| {
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Value::from), vec((keys, inner), 0..6).prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_written_reply_reads_back(format in formats(), sent in replies(), stream: bool) {
        let read = decode(format, 200, format.write_reply(&sent, &asking(stream)).into_bytes());
        prop_assert_eq!(Reply { turn: Vec::new(), tokens: None, model: "m".into(), ..read }, sent);
    }

    #[test]
    fn a_stream_with_no_closing_event_needs_its_stop_reason(
        format in select(&[Gemini, Converse][..]), sent in replies(), cut: Index, size in 1..40_usize,
    ) {
        let body = format.write_reply(&sent, &asking(true)).into_bytes();
        let mut decoder = format.decoder(&Value::Null, 200);
        body.chunks(size).for_each(|chunk| decoder.push(chunk));
        prop_assert_eq!(decoder.finish(), decode(format, 200, &body));
        let reason = body.windows(6).rposition(|word| word == b"Reason").unwrap();
        prop_assert!(decode(format, 200, &body[..cut.index(reason)]).failure.is_some());
    }

    #[test]
    fn chunking_makes_no_difference((format, text) in streams(), crlf: bool, size in 1..40_usize) {
        let framed = if crlf { format!("\u{feff}{}", text.replace('\n', "\r\n")) } else { text.clone() };
        let mut decoder = format.decoder(&Value::Null, 200);
        framed.as_bytes().chunks(size).for_each(|chunk| decoder.push(chunk));
        prop_assert!(decoder.is_closed());
        prop_assert_eq!(decoder.finish(), decode(format, 200, text));
    }

    #[test]
    fn a_stream_cut_anywhere_fails((format, text) in streams(), cut: Index) {
        let line_ends = text.trim_end().match_indices('\n').map(|(at, _)| at + 1);
        let length = text.trim_end().len();
        for end in [cut.index(length), length - 1].into_iter().chain(line_ends.rev().take(6)) {
            let mut decoder = format.decoder(&Value::Null, 200);
            decoder.push(&text.as_bytes()[..end]);
            prop_assert!(!decoder.is_closed());
            prop_assert!(decoder.finish().failure.is_some(), "cut at {}", end);
        }
    }

    #[test]
    fn a_body_cut_anywhere_is_worth_a_retry(format in formats(), sent in replies(), cut: Index) {
        let body = format.write_reply(&sent, &asking(false)).text.into_bytes();
        prop_assert_eq!(kind(&decode(format, 200, &body[..cut.index(body.len())])), Some(FailureKind::Transient));
    }

    #[test]
    fn a_jumbled_stream_fails_unless_it_was_closed(format in formats(), events in vec(jumbles(), 1..5)) {
        let _ = (format.read_request("", &events[0]), whole(format, events[0].clone()));
        let mut decoder = format.decoder(&events[0], 200);
        decoder.push(Body::events(&events).text.as_bytes());
        let closed = decoder.is_closed();
        prop_assert!(decoder.finish().failure.is_some() || closed || !CLOSING.contains(&format));
    }
}
