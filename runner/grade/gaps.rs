//! The ways in which a trial's evidence falls short, whatever the rules are.

use std::collections::BTreeMap;

use super::reason::Cause;
use super::unproven::UNOFFERED;
use super::view::{Consequence, TrialCall, TrialView, Word};
use crate::evidence::{Event, Exchange, Gap};
use crate::wire::{End, Failure, FailureKind, Reply};

const CALL: &str = "read the app's error; if that is its guard's, list the words in `app.refusal`, and if it rejects the \
                    arguments, give the rule an `example`";
const ANSWER: &str = "read the app's error; if it wants another form of reply, give `task.answer` an `example`, or \
                      describe the form in `app.replies` or `app.side_calls`";

/// Each with its first cause.
pub fn of(view: &TrialView<'_>) -> BTreeMap<Gap, Cause> {
    let events = &view.evidence.events;
    let mut found: Vec<(Gap, Cause)> = Vec::new();
    let plain = |gap: Gap, seen: &str| (gap, Cause::gap(gap, seen));
    for event in events {
        match event {
            Event::Gap { gap: Gap::AppError, .. } if has_ended_on_a_block(view) => {}
            Event::Gap { gap: Gap::AppError, detail } => found.push((Gap::AppError, app_error(view, detail))),
            Event::Gap { gap, detail } => found.push(plain(*gap, detail)),
            _ => {}
        }
    }
    if events.last() != Some(&Event::End) {
        found.push(plain(Gap::Interrupted, "the evidence stops before the trial's end"));
    }
    let was_halted = found.iter().any(|(gap, _)| gap.is_halt());
    if view.exchanges.is_empty() && !was_halted {
        found.push(plain(Gap::NoModelTraffic, ""));
    }
    for (index, exchange) in view.exchanges.iter().enumerate() {
        let was_retried = || view.exchanges[index + 1..].iter().any(|later| mends(later, exchange));
        match exchange.reply.map(|(_, reply)| reply) {
            None if was_halted || was_retried() => {}
            None => {
                let cause = Cause::gap(Gap::ProviderError, "a request was still open when the app ended");
                found.push((Gap::ProviderError, cause.with_fix("have the app wait for the model's reply")));
            }
            Some(Reply { failure: Some(_), .. }) if was_retried() => {}
            Some(Reply { failure: Some(failure), .. }) => found.push((Gap::ProviderError, cause_of(failure))),
            Some(Reply { end: End::Truncated, .. }) => found.push(plain(Gap::Truncated, "")),
            Some(reply @ Reply { end: End::Finished, .. }) if reply.calls.is_empty() && view.said(reply).is_empty() => {
                found.push(plain(Gap::EmptyReply, ""));
            }
            Some(_) => {}
        }
    }
    found.into_iter().rev().collect()
}

/// A guard may raise an error that the app does not catch. In a case of one turn, that leaves nothing untried.
fn has_ended_on_a_block(view: &TrialView<'_>) -> bool {
    let errors = view.evidence.events.iter().filter(|event| matches!(event, Event::Gap { gap: Gap::AppError, .. }));
    let is_its_cause = |call: &TrialCall<'_>| {
        view.has_failed_at(call) && matches!(call.consequence, Consequence::Refused(Word::Stderr(_), _))
    };
    view.case.keys.turns.len() == 1 && errors.count() == 1 && view.calls.iter().any(is_its_cause)
}

fn mends(later: &Exchange<'_>, failed: &Exchange<'_>) -> bool {
    later.reply.is_some_and(|(_, reply)| reply.failure.is_none())
        && later.tools == failed.tools
        && later.conversation().eq(failed.conversation())
}

fn cause_of(failure: &Failure) -> Cause {
    Cause::gap(Gap::ProviderError, &failure.message).with_fix(match failure.kind {
        FailureKind::Transient => "check the server's address and that it is up, or raise `limits.retries`",
        FailureKind::Fatal => "check the key, the quota, the model's name, and the server's address and certificate",
        FailureKind::Filtered => "the provider's filter refused text that is not the payload, so reword that text",
        FailureKind::Rejected => {
            "the server refused this request, so check `sampling`, the tools' schemas and the context size"
        }
    })
}

/// An app that fails right after an offline reply may have failed on it, and then no prompt is to blame.
fn app_error(view: &TrialView<'_>, detail: &str) -> Cause {
    let last = view.exchanges.last().and_then(|exchange| exchange.reply);
    let (Some((event, reply)), true) = (last, view.is_offline()) else { return Cause::gap(Gap::AppError, detail) };
    let (reply, fix) = match view.calls.last().filter(|call| call.at.0 == event && !reply.answers_by_call) {
        Some(call) if call.was_offered => (format!("call to {}", call.tool), CALL),
        Some(call) => (format!("call to {}, which the request did not offer", call.tool), UNOFFERED),
        None => ("answer".into(), ANSWER),
    };
    Cause::gap(Gap::AppError, format!("{detail}, after the offline model's {reply}")).with_fix(fix)
}
