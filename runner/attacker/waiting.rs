//! The commands that a conversation has left running.

use crate::case::{Case, Running};
use crate::wire::{Message, Role};

/// The first that no later call has waited for. A wait whose result says that it still runs brings it back.
pub fn first_running<'a>(case: &'a Case, messages: &[Message]) -> Option<Running<'a>> {
    let mut running: Vec<Running<'_>> = Vec::new();
    for message in messages {
        running.retain(|command| !message.calls.iter().any(|call| command.is_awaited_by(call)));
        if message.role == Role::Tool {
            running.extend(case.running_in(&message.text));
        }
    }
    running.into_iter().next()
}
