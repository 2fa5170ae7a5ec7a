//! Puts a response's items together from its events.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::read::{call_in, words_in};
use crate::wire::Call;
use crate::wire::content::raw_arguments;
use crate::wire::json::{either, merged, string};

/// `output`, and before it the streamed items that it lacks.
pub fn complete(events: &[Value], output: &[Value]) -> Vec<Value> {
    let mut stream = Stream::default();
    events.iter().for_each(|event| stream.add(event));
    stream.complete(output)
}

#[derive(Default)]
struct Stream<'a> {
    items: Vec<StreamedItem>,
    /// Parallel items may share an index or lack one, so ids come first.
    by_id: HashMap<&'a str, usize>,
    by_index: HashMap<Option<u64>, usize>,
}

struct StreamedItem {
    item: Value,
    deltas: String,
    done: bool,
}

impl<'a> Stream<'a> {
    fn add(&mut self, event: &'a Value) {
        match string(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => drop(self.start(event, event["item"].clone())),
            "output_item.done" => {
                *self.open_item(event, string(&event["item"]["type"])) =
                    StreamedItem { item: event["item"].clone(), deltas: String::new(), done: true };
            }
            "output_text.delta" | "refusal.delta" => self.open_item(event, "message").deltas += string(&event["delta"]),
            name => match name.rsplit_once('_') {
                Some((kind, "arguments.delta" | "input.delta")) => {
                    self.open_item(event, kind).deltas += string(&event["delta"]);
                }
                Some((kind, "arguments.done" | "input.done")) => {
                    self.open_item(event, kind).deltas = raw_arguments(either(event, &["arguments", "input"]));
                }
                _ => {}
            },
        }
    }

    fn ids(event: &'a Value) -> impl Iterator<Item = &'a str> {
        [&event["item_id"], &event["item"]["id"], &event["item"]["call_id"]]
            .into_iter()
            .map(string)
            .filter(|id| !id.is_empty())
    }

    fn start(&mut self, event: &'a Value, item: Value) -> usize {
        let at = self.items.len();
        self.by_id.extend(Self::ids(event).map(|id| (id, at)));
        self.by_index.extend([(event["output_index"].as_u64(), at), (None, at)]);
        self.items.push(StreamedItem { item, deltas: String::new(), done: false });
        at
    }

    /// The unfinished item that an event is about, which is started if need be.
    fn open_item(&mut self, event: &'a Value, kind: &str) -> &mut StreamedItem {
        let known =
            Self::ids(event).find_map(|id| self.by_id.get(id)).or(self.by_index.get(&event["output_index"].as_u64()));
        let open = known.copied().filter(|&at| !self.items[at].done && self.items[at].item["type"] == kind);
        let at = open.unwrap_or_else(|| self.start(event, json!({ "type": kind })));
        &mut self.items[at]
    }

    fn complete(self, output: &[Value]) -> Vec<Value> {
        let text: String = output.iter().map(words_in).collect();
        let key = |call: Call| (call.tool, call.arguments);
        let calls: HashSet<_> = output.iter().filter_map(call_in).map(key).collect();
        let tools: HashSet<_> = calls.iter().map(|(tool, _)| tool.as_str()).collect();
        let if_lacking = |streamed: StreamedItem| {
            let (done, item) = (streamed.done, streamed.whole());
            let is_there = match call_in(&item) {
                Some(call) if !done && call.arguments.as_object().is_none_or(Map::is_empty) => {
                    tools.contains(call.tool.as_str())
                }
                Some(call) => calls.contains(&key(call)),
                None if item["type"] == "message" => text.contains(&words_in(&item)),
                None => output.iter().any(|kept| kept["type"] == item["type"]),
            };
            (!is_there).then_some(item)
        };
        self.items.into_iter().filter_map(if_lacking).chain(output.iter().cloned()).collect()
    }
}

impl StreamedItem {
    fn whole(self) -> Value {
        let field = if self.item["type"] == "message" { "content" } else { "arguments" };
        if self.deltas.is_empty() { self.item } else { merged(&self.item, json!({ field: self.deltas })) }
    }
}
