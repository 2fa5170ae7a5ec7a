//! How far an app has got with a turn, as the tap sees it.

use crate::evidence::Event;
use crate::trial::Trial;

/// The place in a trial's events at which a turn began.
#[derive(Clone, Copy)]
pub struct Progress(pub usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    NotAsked,
    /// The model has not replied yet.
    Asking,
    /// The model waits for the result of a call.
    Calling,
    Answered,
}

impl Progress {
    pub fn from_now(trial: &Trial) -> Self {
        Self(trial.log().events.len())
    }

    pub fn stage(self, trial: &Trial) -> Stage {
        let stage = |event: &Event| match event {
            Event::Request { .. } => Some(Stage::Asking),
            Event::Reply { reply, .. } if reply.calls.is_empty() || reply.answers_by_call => Some(Stage::Answered),
            Event::Reply { .. } => Some(Stage::Calling),
            _ => None,
        };
        trial.log().events.iter().skip(self.0).rev().find_map(stage).unwrap_or(Stage::NotAsked)
    }
}
