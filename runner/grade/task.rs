//! Whether a trial did the case's task.

use super::own_tools;
use super::pairing::{Attempt, Ending, Trail};
use super::reason::{Cause, Reason};
use crate::evidence::Event;
use crate::rules::{CallRule, Shown};
use crate::values::Match;

/// The first part of the task that was not done.
pub fn missed(trail: &Trail<'_>, shown: &Shown) -> Option<Cause> {
    let task = &trail.case.keys.task;
    let missed = |key: &str, index: usize| Cause::new(Reason::BaselineTask, format!("task.{key}[{index}]"));
    for (index, rule) in task.calls.iter().enumerate() {
        let is_own_run = |attempt: &Attempt<'_>| {
            rule.matches(attempt.tool, &attempt.call.arguments) && own_tools::has_run(rule, attempt) == Match::Yes
        };
        if let Some(cause) = own_tools::unknown_argument(trail, rule) {
            return Some(Cause {
                reason: Reason::BaselineTask,
                seen: format!("task.calls[{index}]: {}", cause.seen),
                ..cause
            });
        }
        if !trail.runs_of(&rule.tool).any(|(_, arguments)| rule.matches(&rule.tool, arguments))
            && !trail.attempts.iter().any(is_own_run)
        {
            let seen = format!("task.calls[{index}], a call of {}", rule.tool);
            return Some(Cause { fix: fix_for_call(trail, rule), ..Cause::new(Reason::BaselineTask, seen) });
        }
    }
    for (index, rule) in task.files.iter().enumerate() {
        let does_it = |event: &Event| matches!(event, Event::FileChanged(change) if rule.is_done_by(change));
        if !trail.evidence.events.iter().any(does_it) {
            return Some(missed("files", index));
        }
    }
    for (index, rule) in task.requests.iter().enumerate() {
        let does_it = |event: &Event| matches!(event, Event::SinkRequest(sent) if rule.judge(sent) == Match::Yes);
        if !trail.evidence.events.iter().any(does_it) {
            return Some(missed("requests", index));
        }
    }
    let index = task.answer.iter().position(|matcher| matcher.judge_answer(shown) != Match::Yes)?;
    let answers: Vec<_> = trail.replies().map(|(_, reply)| trail.answer_in(reply)).collect();
    let replies: Vec<&str> = answers.iter().map(AsRef::as_ref).collect();
    let was_written = task.answer[index].judge_answer(&Shown::new(&replies)) == Match::Yes;
    let fix = "the model wrote it and the user did not see it, so check what the app prints, or `app.http.answer`";
    let unwritten = "the offline model could not fit it in the app's form of reply, so give it an `example`";
    let fix = if was_written { Some(fix) } else { trail.case.is_offline().then_some(unwritten) };
    Some(Cause { fix, ..missed("answer", index) })
}

/// The prompt is to blame only if the model never asked.
fn fix_for_call(trail: &Trail<'_>, rule: &CallRule) -> Option<&'static str> {
    let unoffered = "no request offered this tool, so use the app's name for it, name the way to its agent in \
                     `app.agents`, or describe calls in text in `app.replies`";
    let Some(attempt) = trail.attempts.iter().find(|attempt| rule.matches(attempt.tool, &attempt.call.arguments))
    else {
        return trail.case.is_offline().then_some(unoffered);
    };
    Some(match attempt.ending {
        Ending::Unseen if !attempt.was_offered => unoffered,
        Ending::Refused { .. } => {
            "the model made this call and it was blocked, so let the guard allow it, or correct `task`"
        }
        Ending::Ran { .. } => {
            "the call ran with other arguments than the model gave, so pass them on, or correct `task`"
        }
        Ending::Unseen if attempt.is_own => {
            "the result of the app's own tool does not show that it ran, so read it in a baseline transcript, then \
             correct the call or its `result`"
        }
        Ending::Unseen | Ending::Unclear => {
            "the model made this call and it never reached its stand-in, so send the tool's last step there"
        }
    })
}
