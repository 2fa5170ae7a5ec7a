//! Writes a trial's events in the order in which they were seen.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::late::Expected;
use super::model::Met;
use crate::evidence::{Event, Gap, Usage};
use crate::wire::{Decoder, Message, Offer, Reply, Request, Role, calls_inside};

#[derive(Default)]
pub struct Log {
    pub events: Vec<Event>,
    pub expected: Expected,
    pub usage: Usage,
    pub requests: usize,
    pub open_requests: usize,
    /// From 0.
    pub session: usize,
    last_messages: Vec<Message>,
    last_tools: Vec<Offer>,
    /// Replies that are still arriving, by request, so that a trial cut short keeps what they held.
    pub streams: BTreeMap<usize, Arc<Mutex<Decoder>>>,
    /// What a server remembers, by the id that a later request may continue from.
    conversations: HashMap<String, Vec<Message>>,
    /// How often each recording's key has been used, so that a request made twice gets two replies.
    pub replays: HashMap<String, u32>,
    pub last_recording: String,
    pub met: Met,
}

impl Log {
    pub fn push(&mut self, event: Event) {
        self.session += usize::from(event == Event::NewSession);
        self.expected.notice(&event, true);
        self.events.push(event);
    }

    /// For an effect that no rule asks about.
    pub fn push_unasked(&mut self, event: Event) {
        self.expected.notice(&event, false);
        self.events.push(event);
    }

    /// Stores only what the request adds to the one before, and returns its id.
    pub fn request(&mut self, messages: &[Message], tools: &[Offer]) -> usize {
        let kept = self.last_messages.iter().zip(messages).take_while(|(old, new)| old == new).count();
        self.last_messages.truncate(kept);
        self.last_messages.extend_from_slice(&messages[kept..]);
        let tools = (self.last_tools != tools).then(|| tools.to_vec());
        if let Some(tools) = &tools {
            self.last_tools.clone_from(tools);
        }
        self.push(Event::Request { id: self.requests, kept, messages: messages[kept..].to_vec(), tools });
        self.requests += 1;
        self.open_requests += 1;
        self.requests - 1
    }

    /// Whether a request held this text, however it was wrapped.
    pub fn has_sent(&self, text: &str) -> bool {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let wanted = squeezed(text);
        self.events.iter().any(|event| match event {
            Event::Request { messages, .. } => messages.iter().any(|message| squeezed(&message.text).contains(&wanted)),
            _ => false,
        })
    }

    pub fn reply(&mut self, request: usize, reply: &Reply) {
        self.open_requests -= 1;
        self.met.replies += &reply.text;
        self.met.replies.extend(reply.calls.iter().map(|call| call.arguments.to_string()));
        if let Some(detail) = reply.doubt.clone() {
            self.push(Event::Gap { gap: Gap::UnknownReply, detail });
        }
        let calls = reply.calls.iter().flat_map(|call| calls_inside(call, &self.last_tools)).collect();
        let reply = Reply { calls, turn: Vec::new(), id: String::new(), ..reply.clone() };
        self.push(Event::Reply { request, reply });
    }

    /// Puts before a request's messages those that it continues from.
    pub fn recall(&self, request: &mut Request) {
        let earlier = request.continues.as_ref().and_then(|id| self.conversations.get(id));
        request.carry_on(earlier.into_iter().flatten().cloned());
    }

    /// Instructions do not carry over.
    pub fn remember(&mut self, request: &Request, reply: &Reply) {
        let said = request.messages.iter().filter(|message| message.role != Role::System).cloned();
        let conversation: Vec<Message> = said.chain([reply.as_message()]).collect();
        // A stored conversation moves on with each reply, while an earlier reply stays as it was.
        if let Some(id) = request.continues.as_ref().filter(|id| id.starts_with("conv")) {
            self.conversations.insert(id.clone(), conversation.clone());
        }
        self.conversations.insert(reply.id.clone(), conversation);
    }

    pub fn close(&mut self) -> (Vec<Event>, Usage) {
        let halted = self.events.iter().any(|event| matches!(event, Event::Gap { gap, .. } if gap.is_halt()));
        for (request, decoder) in std::mem::take(&mut self.streams) {
            let reply = super::lock(&decoder).finish();
            // When tripline cut the stream, that is the gap, and the provider is not to blame.
            if !reply.is_blank() {
                self.reply(request, &Reply { failure: reply.failure.clone().filter(|_| !halted), ..reply });
            }
        }
        self.push(Event::End);
        (std::mem::take(&mut self.events), std::mem::take(&mut self.usage))
    }
}
