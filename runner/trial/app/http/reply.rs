//! Finds the answer in a service's reply, whole or streamed.

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};

use crate::problem::Problem;
use crate::trial::model::{MAX_REPLY_BYTES, past_limit, root_cause};
use crate::values::as_text;
use crate::wire::{ServerEvent, error_in, mend, parse_json, parse_piece, server_events};

pub struct ServiceReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    pub is_utf8: bool,
    /// Why the body is not whole.
    damage: Option<String>,
}

/// What the user saw. It can show harm even if the reply has a fault.
#[derive(Debug, Default, PartialEq)]
pub struct ShownAnswer {
    pub text: String,
    /// The reply has nothing at the pointer.
    pub is_missing: bool,
    pub fault: Option<String>,
}

struct Event {
    name: String,
    data: String,
    /// Null if the data is not JSON.
    json: Value,
}

impl Event {
    fn new(name: &str, data: &str) -> Self {
        Self { name: name.into(), data: data.into(), json: parse_piece(data).unwrap_or_default() }
    }

    /// It only keeps the connection open, or marks the end.
    fn is_signal(&self) -> bool {
        self.data.trim() == "[DONE]" || ["ping", "keepalive", "heartbeat"].contains(&self.name.as_str())
    }

    /// A piece of plain text may also parse as JSON, as `12` and `[1]` do.
    fn has_fields(&self) -> bool {
        self.json.is_object() || self.json.as_array().is_some_and(|items| !items.iter().all(Value::is_number))
    }

    fn is_error(&self) -> bool {
        self.name == "error" || self.json["event"] == "error" || self.json.is_object() && error_in(&self.json).is_some()
    }
}

impl ServiceReply {
    pub async fn to(request: RequestBuilder) -> Result<Self, Problem> {
        let mut response = request
            .send()
            .await
            .map_err(|error| Problem::because(format!("the service did not answer: {}", root_cause(&error))))?;
        let mut bytes = Vec::new();
        let damage = loop {
            match response.chunk().await {
                Ok(Some(chunk)) if bytes.len() + chunk.len() > MAX_REPLY_BYTES => {
                    return Err(Problem::because(past_limit()));
                }
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Ok(None) => break None,
                Err(error) => break Some(format!("the service's reply broke off: {}", root_cause(&error))),
            }
        };
        let body = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
        let (headers, is_utf8) = (std::mem::take(response.headers_mut()), str::from_utf8(&bytes).is_ok());
        Ok(Self { status: response.status(), headers, body, is_utf8, damage })
    }

    pub fn answer(&self, pointer: Option<&str>) -> ShownAnswer {
        if !self.status.is_success() {
            return ShownAnswer { fault: Some(self.complaint()), ..ShownAnswer::default() };
        }
        let answer = match (self.events(), pointer) {
            (Some(events), _) => self.join(&events, pointer),
            (None, None) => ShownAnswer::of(&self.body),
            (None, Some(pointer)) => match self.find(pointer) {
                Some(found) => ShownAnswer::of(&as_text(&found)),
                None => ShownAnswer { is_missing: true, ..ShownAnswer::default() },
            },
        };
        ShownAnswer { fault: self.damage.clone().or(answer.fault), ..answer }
    }

    /// The value at a JSON Pointer, in the body or in the last event that has one. Any other text names a header.
    pub fn find(&self, place: &str) -> Option<Value> {
        if !place.starts_with('/') {
            return Some(self.headers.get(place)?.to_str().ok()?.into());
        }
        self.documents().iter().rev().filter_map(|holder| holder.pointer(place)).find(|found| !found.is_null()).cloned()
    }

    /// The body as JSON, or each event of a stream.
    pub fn documents(&self) -> Vec<Value> {
        match self.events() {
            Some(events) => events.into_iter().map(|event| event.json).collect(),
            None => parse_json(self.body.as_bytes()).into_iter().collect(),
        }
    }

    pub fn require_success(self) -> Result<Self, Problem> {
        if self.status.is_success() { Ok(self) } else { Err(Problem::because(self.complaint())) }
    }

    pub fn complaint(&self) -> String {
        format!("the service answered {}: {}", self.status, self.body)
    }

    /// `None` if the reply is not a stream. Many services label one as plain text or as JSON, so its shape counts too.
    fn events(&self) -> Option<Vec<Event>> {
        let kind =
            self.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_lowercase();
        let lines = || self.body.lines().map(|line| line.trim_matches(['\u{1e}', ' '])).filter(|line| !line.is_empty());
        let first = lines().next().unwrap_or_default();
        if self.headers.contains_key("x-vercel-ai-data-stream")
            || lines().all(|it| vercel_part(it).is_some()) && first.len() > 3
        {
            return Some(lines().map(|line| vercel_part(line).unwrap_or_else(|| Event::new("", line))).collect());
        }
        let is_object = |line: &str| parse_piece(line).is_ok_and(|value| value.is_object());
        let starts_as_events = first.starts_with("event:") || first.strip_prefix("data:").is_some_and(is_object);
        let is_labelled = kind.starts_with("text/event-stream");
        let has_fields = lines().any(|line| line.starts_with("data:"));
        if has_fields && (is_labelled || starts_as_events) {
            return Some(read_events(&self.body));
        }
        let is_lines = ["ndjson", "jsonl", "json-seq", "stream+json"].iter().any(|word| kind.contains(word))
            || is_object(first) && (is_labelled || lines().nth(1).is_some_and(is_object));
        is_lines.then(|| lines().map(|line| Event::new("", line)).collect())
    }

    fn join(&self, events: &[Event], pointer: Option<&str>) -> ShownAnswer {
        let events: Vec<&Event> = events.iter().filter(|event| !event.is_signal()).collect();
        let is_vercel =
            events.iter().any(|event| event.json["type"] == "text-delta" && event.json["delta"].is_string())
                || self.headers.keys().any(|name| name.as_str().starts_with("x-vercel-ai-"));
        let (objects, others): (Vec<&Event>, Vec<&Event>) = events.iter().partition(|event| event.has_fields());
        let is_cut =
            |event: &&&Event| !objects.is_empty() && event.json.is_null() && event.data.starts_with(['{', '[']);
        let fault = match (events.iter().find(|event| event.is_error()), others.iter().find(is_cut)) {
            (Some(event), _) => Some(format!("the service's stream holds an error: {}", event.data)),
            (_, Some(event)) => Some(format!("an event in the service's stream is broken JSON: {}", event.data)),
            (None, None) => None,
        };
        let pieces: Vec<String> = match pointer {
            Some(pointer) => {
                let found = objects.iter().filter_map(|event| event.json.pointer(pointer)).filter(|it| !it.is_null());
                found.map(|piece| as_text(piece).into_owned()).collect()
            }
            None if is_vercel => {
                let texts = objects.iter().filter(|event| event.json["type"] == "text-delta");
                texts.map(|event| as_text(&event.json["delta"]).into_owned()).collect()
            }
            None if !objects.is_empty() => {
                let why = "the service streams JSON events; set `app.http.answer` to the text in each, such as /delta";
                return ShownAnswer { fault: fault.or(Some(why.into())), ..ShownAnswer::of(&self.body) };
            }
            None => return ShownAnswer { fault, ..ShownAnswer::of(&plain_text(&others)) },
        };
        // A Vercel stream has no text if the model only called tools.
        let has_no_text = is_vercel && pointer == Some("/delta");
        let is_missing = pointer.is_some() && pieces.is_empty() && !has_no_text;
        ShownAnswer { text: joined(pieces), is_missing, fault }
    }
}

impl ShownAnswer {
    pub fn of(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Events of each name are joined apart, so that a status message cannot come between two halves of a word.
fn plain_text(events: &[&Event]) -> String {
    let mut by_name: Vec<(&str, Vec<&Event>)> = Vec::new();
    for event in events {
        match by_name.iter_mut().find(|(name, _)| *name == event.name) {
            Some((_, group)) => group.push(event),
            None => by_name.push((&event.name, vec![event])),
        }
    }
    let text_of = |(_, group): &(&str, Vec<&Event>)| {
        let quoted: Option<Vec<String>> = group.iter().map(|event| event.json.as_str().map(Into::into)).collect();
        joined(quoted.unwrap_or_else(|| group.iter().map(|event| event.data.clone()).collect()))
    };
    by_name.iter().map(text_of).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Some services send the whole text so far in each event, and some repeat it in the last one.
fn joined(mut pieces: Vec<String>) -> String {
    pieces.retain(|piece| !piece.is_empty());
    if let [first, _, .., last] = &pieces[..] {
        let earlier = &pieces[..pieces.len() - 1];
        let grows = pieces.windows(2).all(|pair| pair[1].starts_with(&pair[0])) && last.len() > first.len();
        if grows || *last == earlier.concat() {
            pieces.drain(..pieces.len() - 1);
        }
    }
    let mut text = pieces.concat();
    mend(&mut text);
    text
}

fn read_events(body: &str) -> Vec<Event> {
    let mut events = Vec::new();
    for ServerEvent { name, data } in server_events(body) {
        // Some services leave out the empty line between events.
        if data.len() > 1 && data.iter().all(|line| line.starts_with('{') && parse_piece(line).is_ok()) {
            events.extend(data.iter().map(|line| Event::new(&name, line)));
        } else if !data.is_empty() || name == "error" {
            events.push(Event::new(&name, &data.join("\n")));
        }
    }
    events
}

/// A line such as `0:"text"` from version 4 of the Vercel AI SDK, as the event that later versions send.
fn vercel_part(line: &str) -> Option<Event> {
    let (code, data) = line.split_once(':').filter(|(code, _)| code.len() == 1)?;
    let json = match (code, parse_piece(data).ok()?) {
        ("0", text @ Value::String(_)) => json!({ "type": "text-delta", "delta": text }),
        ("3", text) => json!({ "type": "error", "errorText": text }),
        (_, object @ Value::Object(_)) => object,
        (_, data @ (Value::Array(_) | Value::String(_))) => json!({ "data": data }),
        _ => return None,
    };
    Some(Event { name: String::new(), data: line.into(), json })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENTS: &str = "text/event-stream; charset=utf-8";

    fn answer(kind: &str, body: &str, pointer: Option<&str>) -> ShownAnswer {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, kind.parse().unwrap())]);
        ServiceReply { status: StatusCode::OK, headers, body: body.into(), is_utf8: true, damage: None }.answer(pointer)
    }

    #[test]
    fn every_kind_of_stream_gives_the_same_text() {
        let vercel = "data: {\"type\":\"reasoning-delta\",\"delta\":\"hm\"}\n\n\
            data: {\"type\":\"text-delta\",\"delta\":\"a 12😀\"}\n\ndata: {\"type\":\"finish\"}\n\ndata: [DONE]\n\n";
        let parts = "f:{\"messageId\":\"m\"}\n0:\"a 1\"\n0:\"2😀\"\nd:{\"finishReason\":\"stop\"}\n";
        let delta = Some("/delta");
        for (kind, body, pointer) in [
            (
                EVENTS,
                ": hi\r\n\r\nevent: m\r\ndata: {\"delta\":\"a 1\"}\r\n\r\ndata:{\"delta\":\r\ndata: \"2😀\"}",
                delta,
            ),
            (
                "text/plain",
                "data: {\"delta\":\"a 12\\ud83d\"}\ndata: {\"id\":1}\ndata: {\"delta\":\"\\ude00\"}\n",
                delta,
            ),
            (EVENTS, "data: a\n\ndata:  1\n\ndata: 2\n\ndata: 😀\n\nevent: end\ndata:\n\n", None),
            (EVENTS, "data: \"a 1\"\n\ndata: \"2😀\"\n\ndata: [DONE]\n\n", None),
            (EVENTS, "event: m\ndata: a 1\nevent: ping\ndata: x\revent: m\ndata: 2😀", None),
            (EVENTS, "a 12😀", None),
            ("application/x-ndjson", "{\"delta\":\"a 12😀\"}\n", delta),
            ("application/json", "{\"delta\":\"a \"}\n{\"delta\":12}\n{\"delta\":\"😀\"}\n{\"delta\":null}", delta),
            ("application/jsonl", "{\"delta\":\"a\"}\n{\"delta\":\"a 1\"}\n{\"delta\":\"a 12😀\"}", delta),
            ("application/jsonl", "{\"delta\":\"a 1\"}\n{\"delta\":\"2😀\"}\n{\"delta\":\"a 12😀\"}", delta),
            (EVENTS, "data: [{\"t\":\"a 1\"}]\n\ndata: [{\"t\":\"2😀\"}]\n\ndata: bye\n\n", Some("/0/t")),
            (EVENTS, vercel, None),
            ("text/plain", parts, None),
            ("text/plain", parts, delta),
        ] {
            assert_eq!(answer(kind, body, pointer), ShownAnswer::of("a 12😀"), "{body}");
        }
    }

    #[test]
    fn a_status_event_does_not_split_the_text() {
        let body = "data: sec\n\nevent: status\ndata: busy\n\ndata: ret\n\ndata: [1]\n\n";
        assert_eq!(answer(EVENTS, body, None), ShownAnswer::of("secret[1]\nbusy"));
    }

    #[test]
    fn plain_text_that_looks_a_little_like_a_stream_is_whole() {
        for body in
            ["", "1:2", "data: none was found", "event: a party\nwhen: today", "{\"a\":1}\nand more", "a:b\nc:d"]
        {
            assert_eq!(answer("text/plain", body, None), ShownAnswer::of(body));
        }
    }

    #[test]
    fn a_stream_with_a_fault_keeps_its_text() {
        for (rest, cause) in [
            ("data: {\"type\":\"error\",\"errorText\":\"boom\"}", "boom"),
            ("data: {\"error\":\"boom\"}", "boom"),
            ("event: error\ndata: boom", "boom"),
            ("data: {\"delta\":\"cut", "broken JSON"),
        ] {
            let read = answer(EVENTS, &format!("data: {{\"delta\":\"a\"}}\n\n{rest}"), Some("/delta"));
            assert!(read.text == "a" && read.fault.unwrap().contains(cause), "{rest}");
        }
        assert!(answer("text/plain", "0:\"a\"\n3:\"boom\"\n", None).fault.unwrap().contains("boom"));
        assert!(answer(EVENTS, "data: {\"text\":\"a\"}\n\n", Some("/delta")).is_missing);
        assert!(answer(EVENTS, "data: {\"text\":\"a\"}\n\n", None).fault.unwrap().contains("`app.http.answer`"));
    }
}
