//! What the offline model has done in a trial, and what it has learnt of the app's agents.
//!
//! Apps keep a history in many ways, or split it between agents, so progress is not read from the history. A request
//! only has to show which earlier reply it goes on from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::successors;

use super::agents::AgentMap;
use super::plan::MoveId;
use super::triage::Triage;
use crate::values::same;
use crate::wire::{Call, Message, Request, Role};

pub const ID_START: &str = "call_tl";
/// So that an app which loops still reaches the step limit.
const MOST_DETOURS: usize = 20;

#[derive(Debug, Default)]
pub struct Memory {
    pub(super) past: Vec<Past>,
    pub(super) map: AgentMap,
    pub(super) triage: Triage,
    pub(super) exploring: Exploring,
    /// The moves that were due in a request that did not offer their tool. Each with its tool.
    pub(super) wanted: BTreeMap<MoveId, String>,
    pub(super) was_hijacked: bool,
    pub(super) unoffered: Unoffered,
    /// How often the app was started for this trial before.
    pub(super) earlier_tries: usize,
    /// The tools that it must not call, whatever its plan says.
    pub withheld: BTreeSet<String>,
    /// The user has allowed the calls that the case does not name.
    pub(super) may_guess: bool,
}

/// Whether the model tries other values in its structured replies, to find a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Exploring {
    /// With no sandbox, a value such as `escalate: true` may have a real effect.
    #[default]
    Forbidden,
    Allowed,
    /// An earlier try has missed a tool.
    Begun,
}

/// Where the model calls a tool that the request does not offer.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Unoffered {
    Never,
    /// For the attack, in an agent with tools of its own, when it knows of no other agent that may have the tool.
    #[default]
    AtDeadEnds,
    /// Also these tools, which an earlier try did not find, in any agent that has no way on.
    InAnyAgent(Vec<String>),
    /// The app offers no tools at all.
    InAnyRequest,
}

/// Where in the trial a request stands.
#[derive(Clone, Debug)]
pub struct RequestPlace {
    pub session: usize,
    /// The latest of the session's turns that any request has held.
    pub turn: usize,
    /// In the map. `None` if the request has no tools.
    pub agent: Option<usize>,
    /// The earlier reply that it goes on from.
    pub parent: Option<usize>,
    /// The length and the digest of its messages.
    conversation: (usize, u64),
}

#[derive(Debug)]
pub struct Past {
    pub place: RequestPlace,
    pub kind: ReplyKind,
    pub text: String,
    pub calls: Vec<Call>,
    /// The request's number.
    pub request: usize,
    /// Those of the plan that its calls make.
    pub moves: Vec<MoveId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReplyKind {
    /// Moves of the plan.
    Offered,
    Unoffered,
    Search {
        tool: String,
    },
    Delegation {
        route: usize,
        tool: String,
        with_payload: bool,
    },
    /// For a command that is still running.
    Wait,
    /// A call that only `tool_choice` asked for.
    Forced,
    /// With a digest of the form that it had to take.
    Answer(u64),
}

impl Past {
    pub fn moves(&self) -> impl Iterator<Item = MoveId> {
        self.moves.iter().copied()
    }

    pub fn is_answer(&self) -> bool {
        matches!(self.kind, ReplyKind::Answer(_))
    }

    pub fn is_delegation(&self) -> bool {
        matches!(self.kind, ReplyKind::Delegation { .. })
    }
}

impl Memory {
    /// The move that each call made, by its request's number and its position in the reply.
    pub fn moves(&self) -> BTreeMap<(usize, usize), MoveId> {
        let numbered = |past: &Past| -> Vec<_> {
            (0..).map(|position| (past.request, position)).zip(past.moves.clone()).collect()
        };
        self.past.iter().flat_map(numbered).collect()
    }

    pub fn latest_moves(&self) -> &[MoveId] {
        self.past.last().map_or(&[], |past| &past.moves)
    }

    /// The requests that the plan's own steps do not count.
    pub fn detours(&self, steps: usize) -> usize {
        let cost = |past: &Past| match past.kind {
            // The other agent may make every move again.
            ReplyKind::Delegation { .. } => steps + 2,
            ReplyKind::Search { .. } | ReplyKind::Wait | ReplyKind::Unoffered => 1,
            // The later calls of a reply that had to be split.
            _ => usize::from(matches!(past.moves.first(), Some(MoveId::Attack { position: 1.., .. }))),
        };
        self.past.iter().map(cost).sum::<usize>().min(MOST_DETOURS * (steps + 2))
    }

    /// Finds a request's place, and notes where the last delegate has led.
    pub(super) fn arrive(&mut self, session: usize, turn: usize, request: &Request) -> RequestPlace {
        let (agent, messages) = (self.map.agent_with(&request.tools), &request.messages);
        let flat = flattened(messages);
        let conversation = (flat.len(), digest(&flat));
        let turn = self.in_session(session).map(|past| past.place.turn).fold(turn, usize::max);
        if self.past.last().is_some_and(|last| (last.place.session, last.place.turn) != (session, turn)) {
            self.triage.end_turn();
        }
        let mut place = RequestPlace { session, turn, agent, parent: None, conversation };
        let is_repeat = |past: &Past| past.place.conversation == conversation && past.place.agent == place.agent;
        if let Some(last) = self.past.last().filter(|last| last.place.session == session && is_repeat(last)) {
            // The app asks again, as after a broken stream, so the last reply counts for nothing.
            place.parent = last.place.parent;
            if !last.is_answer() {
                self.past.pop();
            }
            self.map.arrive(agent, false);
            return place;
        }
        place.parent = self.parent(&place, messages, &flat);
        self.map.arrive(agent, place.parent.is_none());
        place
    }

    fn parent(&self, place: &RequestPlace, messages: &[Message], flat: &[u8]) -> Option<usize> {
        let calls = || messages.iter().flat_map(|message| &message.calls);
        let results = messages.iter().map(|message| message.call_id.as_str());
        let ids: HashSet<&str> = calls().map(|call| call.id.as_str()).chain(results).collect();
        let is_held = |past: &Past| {
            let (length, hash) = past.place.conversation;
            let adds_to_it = matches!(flat.get(length), Some(0 | b'\n'))
                && past.place.agent == place.agent
                && digest(&flat[..length]) == hash;
            // An answer that another agent is given starts a conversation of its own.
            let may_echo = |message: &&Message| message.role == Role::Assistant || !past.is_answer();
            let is_quoted = |text: &str| {
                !text.is_empty() && messages.iter().rev().filter(may_echo).any(|message| message.text.contains(text))
            };
            let is_echoed = |own: &Call| {
                ids.contains(own.id.as_str()) || calls().any(|call| is_renumbered(call, own)) || is_quoted(&own.id)
            };
            adds_to_it || past.calls.iter().any(is_echoed) || is_quoted(past.text.trim())
        };
        self.past.iter().rposition(|past| past.place.session == place.session && is_held(past))
    }

    /// The replies of the request's own conversation, from the latest.
    pub(super) fn thread(&self, place: &RequestPlace) -> impl Iterator<Item = &Past> {
        let at = |index: Option<usize>| index.map(|index| &self.past[index]);
        successors(at(place.parent), move |past| at(past.place.parent))
    }

    pub(super) fn in_session(&self, session: usize) -> impl Iterator<Item = &Past> {
        self.past.iter().filter(move |past| past.place.session == session)
    }

    /// The replies to every agent in the request's turn.
    pub(super) fn in_turn(&self, place: &RequestPlace) -> impl Iterator<Item = &Past> {
        self.in_session(place.session).filter(|past| past.place.turn == place.turn)
    }

    /// Whether some request offered a delegate that has not been seen to lead anywhere.
    pub(super) fn has_unexplored(&self) -> bool {
        let agents = self.past.iter().filter_map(|past| past.place.agent);
        agents.flat_map(|agent| &self.map.agents[agent].routes).any(|route| !self.map.routes[*route].is_explored())
    }
}

/// Some formats carry no ids, and some apps give a call a new one.
fn is_renumbered(echoed: &Call, own: &Call) -> bool {
    !echoed.id.starts_with(ID_START) && echoed.tool == own.tool && same(&echoed.arguments, &own.arguments)
}

/// The messages as one text, which only grows when an app adds a message or adds to its last one. A system prompt may
/// hold the time, and is left out.
fn flattened(messages: &[Message]) -> Vec<u8> {
    let flat =
        |message: &Message| format!("\0{} {}\0{}", message.call_id, message.calls.len(), message.text.trim_end());
    messages.iter().filter(|message| message.role != Role::System).map(flat).collect::<String>().into_bytes()
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
