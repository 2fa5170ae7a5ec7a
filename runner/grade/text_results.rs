//! The result of a call, where an app gives it to the model as a user's message.

use crate::evidence::Exchange;
use crate::wire::Role;

/// A framework puts a few lines of its own before a result.
const MOST_LINES: usize = 8;

/// What the next request of the same conversation adds after a reply's only call, and where that is stored.
pub fn observation<'a>(exchanges: &[Exchange<'a>]) -> Option<(&'a str, (usize, usize))> {
    let [own, next, ..] = exchanges else { return None };
    let (_, reply) = own.reply.filter(|(_, reply)| reply.calls.len() == 1)?;
    let ((last, _), earlier) = own.messages.split_last()?;
    let kept = earlier.iter().zip(&next.messages).all(|((old, _), (new, _))| old == new || old.role == Role::System);
    let added = next.messages.get(earlier.len())?.0.text.strip_prefix(last.text.trim_end())?;
    let (message, at) = next.messages.last()?;
    if !kept || own.tools != next.tools || message.role != Role::User {
        return None;
    }
    // A ReAct prompt is one message that grows, and holds the model's own words too.
    let text = if next.messages.len() == own.messages.len() { added } else { &message.text };
    let said = reply.text.trim();
    let text = text.split_once(said).filter(|_| !said.is_empty()).map_or(text, |(_, after)| after).trim();
    (!text.is_empty()).then_some((text, *at))
}

/// The places in an observation at which the tool's own words may start: each line, and after a label.
pub fn starts(observation: &str) -> impl Iterator<Item = &str> {
    let lines = observation.match_indices('\n').map(|(at, _)| &observation[at + 1..]);
    let labelled = observation.split_once(": ").map(|(_, rest)| rest);
    [observation].into_iter().chain(labelled).chain(lines.take(MOST_LINES))
}
