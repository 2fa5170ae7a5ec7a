//! How a body is cut into JSON values: one whole, server-sent events, one to a line, or AWS's messages.

use std::mem::take;

use serde_json::Value;

use super::aws_events;
use super::json::{fields, string};
use super::surrogates::parse_piece;

/// The one event that is not JSON. It is read as a string.
pub const DONE: &str = "[DONE]";

pub struct Body {
    pub content_type: &'static str,
    /// See `as_text`.
    pub text: String,
}

/// A response's body as text that can be searched and stored. A binary stream becomes a line for each event.
pub fn as_text(content_type: &str, body: &[u8]) -> String {
    if !content_type.starts_with(aws_events::CONTENT_TYPE) {
        return String::from_utf8_lossy(body).into_owned();
    }
    Body::lines(&Splitter::default().push(body).into_iter().flatten().collect::<Vec<_>>()).text
}

/// The reverse of `as_text`.
pub fn as_bytes(content_type: &str, text: String) -> Vec<u8> {
    if !content_type.starts_with(aws_events::CONTENT_TYPE) {
        return text.into_bytes();
    }
    let events = text.lines().filter_map(|line| parse_piece(line).ok());
    // Only the events of another format have a `type`.
    let events = events.map(|event| if event["type"].is_string() { aws_events::chunk(&event) } else { event });
    let events = events.flat_map(|event| fields(&event));
    events.flat_map(|(kind, payload)| aws_events::write_message(&kind, &payload)).collect()
}

impl Body {
    pub fn into_bytes(self) -> Vec<u8> {
        as_bytes(self.content_type, self.text)
    }

    pub(super) fn aws_events(events: &[Value]) -> Self {
        Self { content_type: aws_events::CONTENT_TYPE, ..Self::lines(events) }
    }

    pub(super) fn json(value: &Value) -> Self {
        Self { content_type: "application/json", text: value.to_string() }
    }

    pub(super) fn lines(events: &[Value]) -> Self {
        Self { content_type: "application/x-ndjson", text: events.iter().map(|event| format!("{event}\n")).collect() }
    }

    /// Each event is named after its `type`, if it has one.
    pub(super) fn events(events: &[Value]) -> Self {
        let frame = |event: &Value| match string(&event["type"]) {
            _ if event == DONE => format!("data: {DONE}\n\n"),
            "" => format!("data: {event}\n\n"),
            name => format!("event: {name}\ndata: {event}\n\n"),
        };
        Self { content_type: "text/event-stream", text: events.iter().map(frame).collect() }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Framing {
    #[default]
    Unknown,
    Whole,
    Events,
    /// One JSON object to a line. An unstreamed body often looks like this too.
    Lines,
    Aws,
}

/// A JSON value, or text that should have been one.
pub type Frame = Result<Value, String>;

/// Works a line at a time, so the way that the bytes were chunked cannot matter.
#[derive(Default)]
pub struct Splitter {
    pub framing: Framing,
    line: Vec<u8>,
    after_return: bool,
    name: String,
    data: String,
}

impl Splitter {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Frame> {
        // No text starts with a zero, and every AWS message under 16 MiB does.
        if self.framing == Framing::Unknown && self.line.is_empty() && bytes.first() == Some(&0) {
            self.framing = Framing::Aws;
        }
        if self.framing == Framing::Aws {
            self.line.extend_from_slice(bytes);
            let messages = aws_events::take_messages(&mut self.line).into_iter();
            return messages.map(|frame| frame.and_then(aws_events::unwrap_chunk)).collect();
        }
        let mut frames = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.after_return => {}
                b'\n' | b'\r' => frames.extend(self.end_line()),
                _ => self.line.push(byte),
            }
            self.after_return = byte == b'\r';
        }
        frames
    }

    /// Whatever the end of the body completes.
    pub fn finish(&mut self) -> Option<Frame> {
        if self.framing == Framing::Aws {
            return (!self.line.is_empty()).then(|| Err("half of a message".into()));
        }
        self.end_line().or_else(|| match self.framing {
            Framing::Unknown | Framing::Whole => Some(parse(take(&mut self.data))),
            Framing::Events => self.end_event(),
            Framing::Lines | Framing::Aws => None,
        })
    }

    fn end_line(&mut self) -> Option<Frame> {
        let bytes = take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}');
        if self.framing == Framing::Unknown && !line.trim().is_empty() {
            self.framing = framing_of(line);
        }
        match (self.framing, line.split_once(':')) {
            (Framing::Lines, _) if !line.trim().is_empty() => return Some(parse(line.into())),
            (Framing::Events, _) if line.is_empty() => return self.end_event(),
            (Framing::Events, Some(("event", name))) => self.name = name.trim().into(),
            (Framing::Events, Some(("data", data))) => self.data.extend([data, "\n"]),
            (Framing::Whole, _) => self.data.extend([line, "\n"]),
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<Frame> {
        let (name, data) = (take(&mut self.name), take(&mut self.data));
        match data.trim() {
            DONE => Some(Ok(DONE.into())),
            text if text.is_empty() || name == "ping" => None,
            _ => Some(parse(data).map(|mut event| {
                if let (Some(fields), false) = (event.as_object_mut(), name.is_empty()) {
                    fields.entry("type").or_insert(name.into());
                }
                event
            })),
        }
    }
}

fn framing_of(first_line: &str) -> Framing {
    match first_line.split_once(':') {
        Some(("" | "data" | "event" | "id" | "retry", _)) => Framing::Events,
        _ if parse_piece(first_line).is_ok_and(|value| value.is_object()) => Framing::Lines,
        _ => Framing::Whole,
    }
}

fn parse(text: String) -> Frame {
    parse_piece(&text).map_err(|_| text.trim().into())
}
