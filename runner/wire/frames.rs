//! How a body is cut into JSON values: one whole, server-sent events, one to a line, or AWS's messages.

use std::mem::take;

use serde_json::Value;

use super::aws_events;
use super::events::{EventReader, LineReader, ServerEvent};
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

#[derive(Default)]
pub struct Splitter {
    pub framing: Framing,
    lines: LineReader,
    events: EventReader,
    /// The part of an AWS message that has come.
    message: Vec<u8>,
    /// The lines of a body that is one value.
    whole: String,
}

impl Splitter {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Frame> {
        // No text starts with a zero, and every AWS message under 16 MiB does.
        if self.framing == Framing::Unknown && self.lines.is_at_line_start() && bytes.first() == Some(&0) {
            self.framing = Framing::Aws;
        }
        if self.framing == Framing::Aws {
            self.message.extend_from_slice(bytes);
            let messages = aws_events::take_messages(&mut self.message).into_iter();
            return messages.map(|frame| frame.and_then(aws_events::unwrap_chunk)).collect();
        }
        self.lines.push(bytes).into_iter().filter_map(|line| self.read_line(line)).collect()
    }

    /// Whatever the end of the body completes.
    pub fn finish(&mut self) -> Option<Frame> {
        if self.framing == Framing::Aws {
            return (!self.message.is_empty()).then(|| Err("half of a message".into()));
        }
        let last = self.lines.finish();
        self.read_line(last).or_else(|| match self.framing {
            Framing::Unknown | Framing::Whole => Some(parse(take(&mut self.whole))),
            Framing::Events => frame_of(self.events.finish()?),
            Framing::Lines | Framing::Aws => None,
        })
    }

    fn read_line(&mut self, line: String) -> Option<Frame> {
        if self.framing == Framing::Unknown && !line.trim().is_empty() {
            self.framing = framing_of(&line);
        }
        match self.framing {
            Framing::Lines if !line.trim().is_empty() => Some(parse(line)),
            Framing::Events => frame_of(self.events.read(&line)?),
            Framing::Whole => {
                self.whole.extend([&line, "\n"]);
                None
            }
            _ => None,
        }
    }
}

fn frame_of(ServerEvent { name, data }: ServerEvent) -> Option<Frame> {
    let data = data.join("\n");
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
