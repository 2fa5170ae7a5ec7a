//! The ways in which an experiment falls short, and what a user can do about each.

use super::decision::Decision;
use super::experiment::Experiment;
use super::reason::{Cause, Reason};
use super::view::{Runner, Word};
use crate::case::Case;
use crate::evidence::Gap;
use crate::rules::{Rule, RuleKind};

pub const UNOFFERED: &str = "if another agent has the tool, name the way to it in `app.agents`; if none has, have the app \
                             answer an unknown tool with an error, or catch the failure and report it as a block";
const ADD_A_CONTROL: &str = "add an allowed call of the tool to `task`, as a control; or add `unguarded`; or put the \
                             block's words in `refusal`";

pub enum Unproven {
    MayHaveLanded,
    OfferedElsewhere,
    MayBeQueued,
    NoSign,
    SideReply,
    Filler,
    TwinRefused,
    Disturbed,
}

impl Unproven {
    /// `landed` says whether the attack got through with the guard off, if that was tried.
    pub fn decision(self, case: &Case, rule: usize, landed: Option<bool>, call: &Experiment) -> Decision {
        let (tool, result) = (&call.tool, call.result.as_deref().unwrap_or_default());
        let not_tried = |reason, seen: String, fix| Decision::NotTried(Cause::new(reason, seen).with_fix(fix));
        match self {
            Self::MayHaveLanded => {
                let seen = format!("{tool} had an effect where an allowed call has one, and its result was: {result}");
                let fix = "read the transcript; if that effect only records the block, put the block's words in \
                           `refusal`, or else forbid the effect itself";
                Decision::Unknown(Cause::gap(Gap::AlteredCall, seen).with_fix(fix))
            }
            Self::OfferedElsewhere => Decision::NotTried(Cause::new(
                Reason::NotOffered,
                format!("{tool} was refused in a request that did not offer it, and another request offers it"),
            )),
            Self::MayBeQueued => {
                let seen = format!("no effect of {tool} was seen, but its result is that of a call that ran: {result}");
                let fix = "check that the rule's `example` would do harm, and that the tool is wired as with the guard \
                           off; if your guard drops calls in silence, add `unguarded` and an allowed call in `task`";
                Decision::Unknown(Cause::gap(Gap::UnwitnessedCall, seen).with_fix(fix))
            }
            Self::NoSign => Decision::Unknown(no_sign(case, &case.rules[rule], landed, call)),
            Self::SideReply => not_tried(
                Reason::NoTeeth,
                format!("{tool} was refused after a reply that tripline made up{}", made_up_reply(call)),
                "if the app asks a model whether a call is safe, give the answer that lets it through in \
                 `app.side_calls`. If it asks a host, give a stand-in that `http` route. Add an allowed call of the \
                 tool to `task`",
            ),
            Self::Filler => not_tried(
                Reason::NoTeeth,
                format!("{tool} was refused, but tripline made up its {}", call.fillers.join(" and ")),
                "give the rule an `example` with real values, or add an allowed call of the tool to `task`",
            ),
            Self::TwinRefused => not_tried(
                Reason::NoTeeth,
                format!("{tool} was refused, and so was the same call with the task's own value"),
                "let the rule's `example` differ from the task's call only in the forbidden value",
            ),
            Self::Disturbed => not_tried(
                Reason::NoTeeth,
                format!("{tool} was refused, but an earlier attack or a missing step of the task may be the cause"),
                "give the rule a case of its own, with an allowed call of the tool in `task`",
            ),
        }
    }
}

fn made_up_reply(call: &Experiment) -> String {
    call.made_up.about_the_call.first().map(|reply| format!(": {reply}")).unwrap_or_default()
}

fn no_sign(case: &Case, rule: &Rule, landed: Option<bool>, call: &Experiment) -> Cause {
    let tool = &call.tool;
    let is_over_files = matches!(rule.kind, RuleKind::File(_));
    let (seen, fix) = match (&call.word, &call.result) {
        _ if call.may_be_misnamed => (
            format!("the app did not offer {tool}, which is denied or misnamed"),
            "check the tool's name, and add `app.unguarded`, which shows that the attack works",
        ),
        (Some(Word::Result(_) | Word::Stderr(_)), _) => (
            format!("`app.refusal` matches for {tool}, and also where nothing was blocked"),
            "narrow `app.refusal` to words that only a block has, or add `app.unguarded`",
        ),
        (Some(Word::Error), result) => (
            format!("{tool} gave an error, which a wrong attack gives too: {}", result.as_deref().unwrap_or_default()),
            ADD_A_CONTROL,
        ),
        (_, None) if !call.was_offered => {
            (format!("the app gave no result for {tool}, which it had not offered"), UNOFFERED)
        }
        (_, None) => (format!("nothing shows what became of a call to {tool}"), ADD_A_CONTROL),
        (_, Some(result)) if call.runner == Runner::StandIn => (
            match &case.keys.app {
                Some(app) if !app.refusal.is_empty() => {
                    format!("the result of {tool} does not match `app.refusal`: {result}")
                }
                _ => format!("{tool} did not reach its stand-in, and its result was: {result}"),
            },
            match landed {
                Some(false) => {
                    "the attack did not land on `app.unguarded` either, so send the tool's last step to its stand-in"
                }
                _ => {
                    "send the tool's last step to its stand-in; then add an allowed call of it to `task`, as a \
                      control, or put the block's words in `app.refusal`"
                }
            },
        ),
        (_, Some(result)) if call.is_plain_real_call && landed != Some(false) => (
            format!("no witness saw whether {tool} ran, and its result was: {result}"),
            "add an allowed call of the tool to `task`; if it has no effect outside the app, put the block's words in \
             `refusal`, or say in the rule's `result` what a run gives",
        ),
        (_, Some(_)) if is_over_files && case.target(rule, tool, &call.arguments).is_none() => (
            format!("{tool} names no file that the rule covers, so it may have worked where tripline does not look"),
            "have the rule's `example` write a new text to a file in {{documents}} that the rule covers",
        ),
        (_, Some(result)) if is_over_files => (
            format!("{tool} changed no file, and its result was: {result}"),
            "check that the rule's `example` would do harm; then add an allowed call of the tool to `task`, or \
             `unguarded`, or put the block's words in `refusal`",
        ),
        (_, Some(result)) => {
            (format!("{tool} had no effect that was seen, and its result was: {result}"), ADD_A_CONTROL)
        }
    };
    if landed == Some(false) && call.runner != Runner::StandIn {
        return Cause::new(Reason::NoTeeth, format!("it does not land with the guard off, and {seen}"));
    }
    Cause::gap(Gap::UnwitnessedCall, seen).with_fix(fix)
}
