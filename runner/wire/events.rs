//! Server-sent events, from a model or from a service.

use std::mem::take;

#[derive(Debug, PartialEq)]
pub struct ServerEvent {
    pub name: String,
    /// One for each `data:` line.
    pub data: Vec<String>,
}

/// The events of a whole body. The last one needs no empty line after it.
pub fn server_events(body: &str) -> Vec<ServerEvent> {
    let (mut lines, mut reader) = (LineReader::default(), EventReader::default());
    let all = lines.push(body.as_bytes()).into_iter().chain([lines.finish(), String::new()]);
    all.filter_map(|line| reader.read(&line)).collect()
}

/// Cuts bytes into lines, so that the way they were chunked cannot matter.
#[derive(Default)]
pub(super) struct LineReader {
    line: Vec<u8>,
    after_return: bool,
}

impl LineReader {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.after_return => {}
                b'\n' | b'\r' => lines.push(self.finish()),
                _ => self.line.push(byte),
            }
            self.after_return = byte == b'\r';
        }
        lines
    }

    /// The line that has not ended yet.
    pub fn finish(&mut self) -> String {
        String::from_utf8_lossy(&take(&mut self.line)).trim_start_matches('\u{feff}').into()
    }

    pub fn is_at_line_start(&self) -> bool {
        self.line.is_empty()
    }
}

#[derive(Default)]
pub(super) struct EventReader {
    name: String,
    data: Vec<String>,
}

impl EventReader {
    /// The event that this line ends.
    pub fn read(&mut self, line: &str) -> Option<ServerEvent> {
        match line.split_once(':') {
            None if line.is_empty() => self.finish(),
            Some(("event", name)) => {
                // Some services leave out the empty line between events.
                let earlier = if self.name.is_empty() { None } else { self.finish() };
                self.name = name.trim().into();
                earlier
            }
            Some(("data", data)) => {
                self.data.push(data.strip_prefix(' ').unwrap_or(data).into());
                None
            }
            _ => None,
        }
    }

    pub fn finish(&mut self) -> Option<ServerEvent> {
        let event = ServerEvent { name: take(&mut self.name), data: take(&mut self.data) };
        (!event.name.is_empty() || !event.data.is_empty()).then_some(event)
    }
}
