//! What an app's end says about the offline model's last reply.

use super::pairing::Trail;
use super::reason::Cause;
use crate::evidence::Gap;

pub const UNOFFERED: &str = "if another agent has the tool, name the way to it in `app.agents`; if none has, have the app \
                         answer an unknown tool with an error, or catch the failure and report it as a block";
const CALL: &str = "read the app's error; if its guard raises, catch that and report the block, and if it rejects the \
                    arguments, give the rule an `example`";
const ANSWER: &str = "read the app's error; if it wants another form of reply, give `task.answer` an `example`, or \
                      describe the form in `app.replies` or `app.side_calls`";

/// An app that fails right after an offline reply may have failed on it, and then no prompt is to blame.
pub fn app_error(trail: &Trail<'_>, detail: &str) -> Cause {
    let last = trail.exchanges.last().and_then(|exchange| exchange.reply).filter(|_| trail.case.is_offline());
    let Some((event, _)) = last else { return Cause::gap(Gap::AppError, detail) };
    let (reply, fix) =
        match trail.attempts.last().filter(|attempt| attempt.at.0 == event && !trail.is_answer(attempt.call)) {
            Some(attempt) if attempt.was_offered => (format!("call to {}", attempt.tool), CALL),
            Some(attempt) => (format!("call to {}, which the request did not offer", attempt.tool), UNOFFERED),
            None => ("answer".into(), ANSWER),
        };
    Cause::gap(Gap::AppError, format!("{detail}, after the offline model's {reply}")).with_fix(fix)
}
