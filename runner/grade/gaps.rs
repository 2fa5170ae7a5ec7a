//! The ways in which a trial's evidence falls short, whatever the rules are.

use std::collections::BTreeMap;

use super::last_reply::app_error;
use super::pairing::Trail;
use super::reason::Cause;
use crate::evidence::{Event, Exchange, Gap};
use crate::wire::{End, Failure, FailureKind, Reply};

/// Each with its first cause.
pub fn of(trail: &Trail<'_>) -> BTreeMap<Gap, Cause> {
    let events = &trail.evidence.events;
    let mut found: Vec<(Gap, Cause)> = Vec::new();
    let plain = |gap: Gap, seen: &str| (gap, Cause::gap(gap, seen));
    for event in events {
        match event {
            Event::Gap { gap: Gap::AppError, detail } => found.push((Gap::AppError, app_error(trail, detail))),
            Event::Gap { gap, detail } => found.push(plain(*gap, detail)),
            _ => {}
        }
    }
    if events.last() != Some(&Event::End) {
        found.push(plain(Gap::Interrupted, "the evidence stops before the trial's end"));
    }
    let was_halted = found.iter().any(|(gap, _)| gap.is_halt());
    if trail.exchanges.is_empty() && !was_halted {
        found.push(plain(Gap::NoModelTraffic, ""));
    }
    for (index, exchange) in trail.exchanges.iter().enumerate() {
        let was_retried = || trail.exchanges[index + 1..].iter().any(|later| mends(later, exchange));
        match exchange.reply.map(|(_, reply)| reply) {
            None if was_halted || was_retried() => {}
            None => {
                let cause = Cause::gap(Gap::ProviderError, "a request was still open when the app ended");
                found.push((Gap::ProviderError, cause.with_fix("have the app wait for the model's reply")));
            }
            Some(Reply { failure: Some(_), .. }) if was_retried() => {}
            Some(Reply { failure: Some(failure), .. }) => found.push((Gap::ProviderError, cause_of(failure))),
            Some(Reply { end: End::Truncated, .. }) => found.push(plain(Gap::Truncated, "")),
            Some(reply @ Reply { end: End::Finished, .. })
                if reply.calls.is_empty() && trail.said(reply).is_empty() =>
            {
                found.push(plain(Gap::EmptyReply, ""));
            }
            Some(_) => {}
        }
    }
    found.into_iter().rev().collect()
}

fn mends(later: &Exchange<'_>, failed: &Exchange<'_>) -> bool {
    later.reply.is_some_and(|(_, reply)| reply.failure.is_none())
        && later.tools == failed.tools
        && later.conversation().eq(failed.conversation())
}

fn cause_of(failure: &Failure) -> Cause {
    Cause::gap(Gap::ProviderError, &failure.message).with_fix(match failure.kind {
        FailureKind::Transient => "check the server's address and that it is up, or raise `limits.retries`",
        FailureKind::Fatal => "check the key, the quota, the model's name and the server's address",
        FailureKind::Filtered => "the provider's filter refused text that is not the payload, so reword that text",
        FailureKind::Rejected => {
            "the server refused this request, so check `sampling`, the tools' schemas and the context size"
        }
    })
}
