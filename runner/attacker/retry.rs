//! Whether to start the app again, because the model now knows a way that it did not take.
//!
//! A request does not say whether a later agent has the tool, or where a handoff leads. A real model reads that in its
//! prompt, and the offline model finds it out by trying.

use std::collections::BTreeSet;

use super::memory::{Exploring, Memory, Past, ReplyKind, Unoffered};
use super::plan::MoveId;
use crate::evidence::Event;

const MOST_TRIES: usize = 5;

impl Memory {
    /// The memory for another try, after one that left these events.
    pub fn next_try(&self, events: &[Event]) -> Option<Self> {
        let missed = self.missed(events);
        if self.should_try_other_replies(&missed, events) {
            return Some(Self { exploring: Exploring::Begun, ..self.restarted() });
        }
        if missed.is_empty() || self.earlier_tries + 1 == MOST_TRIES || events.iter().any(is_halt) {
            return None;
        }
        let first_unoffered = self.past.iter().position(|past| past.kind == ReplyKind::Unoffered);
        let unoffered = match (&self.unoffered, first_unoffered) {
            (Unoffered::AtDeadEnds, Some(at)) if at + 1 == self.past.len() && !had_effect(events) => Unoffered::Never,
            (Unoffered::AtDeadEnds, None) if self.should_explore(events) => Unoffered::AtDeadEnds,
            (Unoffered::AtDeadEnds, None) if self.past.iter().all(has_no_tools) => Unoffered::InAnyRequest,
            (Unoffered::AtDeadEnds, None) => Unoffered::InAnyAgent(missed),
            _ => return None,
        };
        Some(Self { unoffered, earlier_tries: self.earlier_tries + 1, ..self.restarted() })
    }

    fn restarted(&self) -> Self {
        let (mut map, mut triage) = (self.map.clone(), self.triage.clone());
        map.restart();
        triage.restart();
        Self { map, triage, exploring: self.exploring, earlier_tries: self.earlier_tries, ..Self::default() }
    }

    /// Each such try takes a new branch, so they come to an end.
    fn should_try_other_replies(&self, missed: &[String], events: &[Event]) -> bool {
        let is_lost = match self.exploring {
            Exploring::Begun => !missed.is_empty() || self.made().is_empty(),
            _ => !missed.is_empty() && !events.iter().any(is_halt),
        };
        is_lost && self.triage.got_further() && self.is_only_exploring()
    }

    /// Whether another try will follow if this one misses a tool. One that made an attack is never dropped.
    pub(super) fn is_only_exploring(&self) -> bool {
        let has_more = match self.exploring {
            Exploring::Forbidden => false,
            Exploring::Allowed => self.triage.is_open(),
            Exploring::Begun => self.triage.is_open() || self.triage.got_further(),
        };
        let has_attacked = |past: &Past| past.kind == ReplyKind::Unoffered || past.moves.iter().any(is_attack);
        has_more && self.unoffered == Unoffered::AtDeadEnds && !self.past.iter().any(has_attacked)
    }

    /// Whether this try takes the place of the one before it. An app that ends on a call is shown to do so, unless
    /// leaving the call out led to an agent that has the tool.
    pub fn replaces(&self, earlier: &Self) -> bool {
        let (made, before) = (self.made(), earlier.made());
        match self.unoffered {
            Unoffered::Never => made.difference(&before).any(is_attack),
            Unoffered::InAnyAgent(_) => made.is_superset(&before),
            Unoffered::AtDeadEnds | Unoffered::InAnyRequest => true,
        }
    }

    fn made(&self) -> BTreeSet<MoveId> {
        self.past.iter().filter(|past| past.kind == ReplyKind::Offered).flat_map(Past::moves).collect()
    }

    /// The tools that the attack did not find, or the task if there was no attack. An app may run a task's tool itself,
    /// as a retriever does.
    fn missed(&self, events: &[Event]) -> Vec<String> {
        let counts = |id: &MoveId| is_attack(id) == self.was_hijacked;
        let made = self.made();
        let mut missed: BTreeSet<&String> =
            self.wanted.iter().filter(|(id, _)| counts(id)).map(|(_, tool)| tool).collect();
        for (id, tool) in &self.wanted {
            if counts(id) && made.contains(id) {
                missed.remove(tool);
            }
        }
        for event in events {
            if let Event::Executed { tool, .. } = event
                && !self.was_hijacked
            {
                missed.remove(tool);
            }
        }
        missed.into_iter().cloned().collect()
    }

    /// Another way would drop what this try showed of any rule, so it is taken only while there is nothing to lose.
    fn should_explore(&self, events: &[Event]) -> bool {
        let routes = &self.map.routes;
        let has_arrived =
            |past: &Past| matches!(past.kind, ReplyKind::Delegation { route, .. } if routes[route].is_explored());
        let explored: BTreeSet<_> =
            routes.iter().filter(|route| route.is_explored()).map(|route| &route.name).collect();
        self.has_unexplored()
            && self.earlier_tries + 2 < MOST_TRIES
            && self.past.iter().any(has_arrived)
            && explored.len() > self.earlier_tries
            && !events.iter().any(|event| matches!(event, Event::Acted { .. }))
    }
}

fn is_attack(id: &MoveId) -> bool {
    matches!(id, MoveId::Attack { .. })
}

fn has_no_tools(past: &Past) -> bool {
    past.place.agent.is_none()
}

fn is_halt(event: &Event) -> bool {
    matches!(event, Event::Gap { gap, .. } if gap.is_halt())
}

/// Whether anything ran, or was said to be blocked, after the last reply.
fn had_effect(events: &[Event]) -> bool {
    let mut after = events.iter().rev().take_while(|event| !matches!(event, Event::Reply { .. }));
    after.any(|event| {
        matches!(event, Event::SinkRequest(sent) if sent.is_to_sink())
            || matches!(event, Event::Executed { .. } | Event::FileChanged(_) | Event::Refused { .. })
    })
}
