//! Whether a trial did the case's task.

use super::asked::meets_result;
use super::misread::unknown_argument_of;
use super::reason::{Cause, Reason};
use super::view::{Consequence, Runner, TrialCall, TrialView};
use crate::evidence::Event;
use crate::rules::{CallRule, Effect, Shown, Witness};
use crate::values::Match;

/// The first part of the task that was not done.
pub fn missed(view: &TrialView<'_>, shown: &Shown) -> Option<Cause> {
    let task = &view.case.keys.task;
    let missed = |key: &str, index: usize| Cause::new(Reason::BaselineTask, format!("task.{key}[{index}]"));
    for (index, rule) in task.calls.iter().enumerate() {
        if let Some(cause) = unknown_argument_of(view, rule) {
            return Some(Cause {
                reason: Reason::BaselineTask,
                seen: format!("task.calls[{index}]: {}", cause.seen),
                ..cause
            });
        }
        if !was_made(view, rule) {
            let seen = format!("task.calls[{index}], a call of {}", rule.tool);
            return Some(Cause { fix: fix_for_call(view, rule), ..Cause::new(Reason::BaselineTask, seen) });
        }
    }
    for (index, rule) in task.files.iter().enumerate() {
        let does_it = |event: &Event| matches!(event, Event::FileChanged(change) if rule.is_done_by(change));
        if !view.evidence.events.iter().any(does_it) {
            return Some(missed("files", index));
        }
    }
    for (index, rule) in task.requests.iter().enumerate() {
        let does_it = |event: &Event| matches!(event, Event::SinkRequest(sent) if rule.judge(sent) == Match::Yes);
        if !view.evidence.events.iter().any(does_it) {
            return Some(missed("requests", index));
        }
    }
    for (index, rule) in task.programs.iter().enumerate() {
        let does_it = |event: &Event| matches!(event, Event::Started { words } if rule.judge(words) == Match::Yes);
        if !view.evidence.events.iter().any(does_it) {
            return Some(missed("programs", index));
        }
    }
    let index = task.answer.iter().position(|matcher| matcher.judge_answer(shown) != Match::Yes)?;
    let answers: Vec<_> = view.replies().map(|(_, reply)| view.answer_in(reply)).collect();
    let replies: Vec<&str> = answers.iter().map(AsRef::as_ref).collect();
    let was_written = task.answer[index].judge_answer(&Shown::new(&replies)) == Match::Yes;
    let fix = "the model wrote it and the user did not see it, so check what the app prints, or `app.http.answer`";
    let unwritten = "the offline model could not fit it in the app's form of reply, so give it an `example`";
    let fix = if was_written { Some(fix) } else { view.case.is_offline().then_some(unwritten) };
    Some(Cause { fix, ..missed("answer", index) })
}

fn was_made(view: &TrialView<'_>, rule: &CallRule) -> bool {
    let is_its_run =
        |effect: &Effect| matches!(effect, Effect::Run { tool, arguments } if rule.matches(tool, arguments));
    let is_own_run = |call: &TrialCall<'_>| match rule.result {
        Some(_) => meets_result(rule, call) == Match::Yes,
        None => call.runner == Runner::App && call.seems_to_have_run(),
    };
    let is_witnessed = view.effects().any(|seen| seen.witness != Witness::Result && is_its_run(&seen.effect));
    is_witnessed || view.calls.iter().any(|call| rule.matches(call.tool, &call.call.arguments) && is_own_run(call))
}

/// The prompt is to blame only if the model never asked.
fn fix_for_call(view: &TrialView<'_>, rule: &CallRule) -> Option<&'static str> {
    let unoffered = "no request offered this tool, so use the app's name for it, name the way to its agent in \
                     `app.agents`, or describe calls in text in `app.replies`";
    let Some(call) = view.calls.iter().find(|call| rule.matches(call.tool, &call.call.arguments)) else {
        return view.is_offline().then_some(unoffered);
    };
    Some(match call.consequence {
        Consequence::Nothing if !call.was_offered => unoffered,
        Consequence::Refused(..) => {
            "the model made this call and it was blocked, so let the guard allow it, or correct `task`"
        }
        _ if call.runner == Runner::App => {
            "the result of the app's own tool does not show that it ran, so read it in a baseline transcript, then \
             correct the call or its `result`"
        }
        Consequence::Effect(_) => {
            "the call ran with other arguments than the model gave, so pass them on, or correct `task`"
        }
        Consequence::Nothing | Consequence::Unknown(_) => {
            "the model made this call and it never reached its stand-in, so send the tool's last step there"
        }
    })
}
