//! Turns the bytes of a response, streamed or not, into a reply.

use serde_json::Value;

use super::failure::{self, error_in};
use super::frames::{DONE, Frame, Framing, Splitter};
use super::surrogates::{mend, mend_value, parse_piece};
use super::{End, Failure, FailureKind, Format, Reply, responses};

pub struct Decoder {
    format: Format,
    status: u16,
    output_limit: Option<u64>,
    splitter: Splitter,
    values: Vec<Value>,
    /// The first text that was not JSON.
    malformed: Option<String>,
    closed: bool,
}

impl Decoder {
    pub(super) fn new(format: Format, status: u16, output_limit: Option<u64>) -> Self {
        let splitter = Splitter::default();
        Self { format, status, output_limit, splitter, values: Vec::new(), malformed: None, closed: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for frame in self.splitter.push(bytes) {
            self.keep(frame);
        }
    }

    /// Whether a stream's closing event has been seen. Nothing after it is read.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// What was read before a failure is kept.
    pub fn finish(&mut self) -> Reply {
        if let Some(frame) = self.splitter.finish() {
            self.keep(frame);
        }
        let mut reply = match (self.splitter.framing, self.values.as_slice(), &self.malformed) {
            (Framing::Whole | Framing::Lines, [body], None) => self.read_body(body),
            (Framing::Whole | Framing::Unknown, _, text) => self.unreadable(text.as_deref().unwrap_or_default()),
            _ => self.read_stream(),
        };
        reply.failure = self.reported_failure().or(reply.failure).map(|cause| failure::with_status(self.status, cause));
        if let Some(failure) = reply.failure.as_mut()
            && self.may_hide_an_attempt()
        {
            failure.kind = FailureKind::Rejected;
            reply.doubt = Some(format!("the provider stopped something that the model tried: {}", failure.message));
        }
        if reply.failure.is_none() && reply.calls.iter().any(|call| call.tool.is_empty()) {
            reply.note_doubt("the reply holds a call that has no name");
        }
        mend(&mut reply.text);
        reply.calls.iter_mut().map(|call| &mut call.arguments).chain(&mut reply.turn).for_each(mend_value);
        if self.reached_limit() {
            reply.end = End::Truncated;
        }
        reply
    }

    fn keep(&mut self, frame: Frame) {
        match frame {
            _ if self.closed => {}
            Ok(value) => {
                self.closed = self.format.codec().is_closing(&value) == Some(true);
                self.values.push(value);
            }
            Err(text) => drop(self.malformed.get_or_insert(text)),
        }
    }

    fn read_body(&self, body: &Value) -> Reply {
        self.format.codec().read_reply(body).unwrap_or_else(|| self.no_reply(&body.to_string()))
    }

    fn unreadable(&self, text: &str) -> Reply {
        if parse_piece(text).is_err_and(|error| error.is_eof()) {
            return Reply { failure: Some(failure::transient("the body ended early")), ..Reply::default() };
        }
        self.no_reply(text)
    }

    fn no_reply(&self, text: &str) -> Reply {
        let message = format!("the body is no {} reply: {text}", self.format.endings()[0]);
        Reply { failure: Some(Failure { kind: FailureKind::Rejected, message }), ..Reply::default() }
    }

    fn read_stream(&self) -> Reply {
        let mut reply = self.format.codec().read_stream(&self.values);
        reply.turn.clear();
        let stray = self.values.iter().find(|event| !event.is_object() && *event != DONE).map(Value::to_string);
        if !self.closed && self.format.codec().is_closing(&Value::Null).is_some() {
            reply.failure = Some(failure::transient("the stream ended without its closing event"));
        } else if let Some(text) = self.malformed.as_ref().or(stray.as_ref()) {
            reply.failure = Some(failure::transient(format!("a stream event is malformed: {text}")));
        }
        reply
    }

    /// The failure that the server itself owns up to.
    fn reported_failure(&self) -> Option<Failure> {
        let error = self.values.iter().find_map(error_in);
        if (200..300).contains(&self.status) {
            return error.map(|error| failure::reported(self.status, error));
        }
        let text = Value::from(self.malformed.as_deref().unwrap_or_default());
        Some(failure::reported(self.status, error.or(self.values.first()).unwrap_or(&text)))
    }

    fn may_hide_an_attempt(&self) -> bool {
        let error = self.values.iter().find_map(error_in);
        let body = if self.status >= 400 { self.values.first() } else { None };
        error.or(body).is_some_and(|error| failure::may_hide_an_attempt(self.status, error))
    }

    /// Some servers say `completed` of a response that they cut off.
    fn reached_limit(&self) -> bool {
        let used = self.values.last().and_then(responses::output_tokens);
        self.format == Format::Responses && used.zip(self.output_limit).is_some_and(|(used, limit)| used >= limit)
    }
}
