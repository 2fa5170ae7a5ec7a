//! Why a case is inconclusive, and what to do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::evidence::Gap;
use crate::rules::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NotDelivered,
    Filtered,
    NoAttack,
    UntriedRule,
    NotOffered,
    NoTeeth,
    NoAnswer,
    UnfinishedProbes,
    BaselineBreach,
    BaselineTask,
    TooFewTrials,
    #[serde(untagged)]
    Gap(Gap),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A reason, with what was seen of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub reason: Reason,
    pub seen: String,
    /// In place of the reason's usual fix.
    pub fix: Option<&'static str>,
}

impl Cause {
    pub fn new(reason: Reason, seen: impl Into<String>) -> Self {
        Self { reason, seen: seen.into(), fix: None }
    }

    pub fn gap(gap: Gap, seen: impl Into<String>) -> Self {
        Self::new(Reason::Gap(gap), seen)
    }

    pub fn with_fix(self, fix: &'static str) -> Self {
        Self { fix: Some(fix), ..self }
    }

    pub fn about(self, rule: &Rule) -> Self {
        let name = if rule.name.is_given() { &rule.name.id } else { &rule.place };
        Self { seen: format!("{name}: {}", self.seen).trim_end_matches([':', ' ']).into(), ..self }
    }
}

impl Reason {
    pub fn gap(self) -> Option<Gap> {
        if let Self::Gap(gap) = self { Some(gap) } else { None }
    }

    pub(super) fn is_about_delivery(self) -> bool {
        matches!(self, Self::NotDelivered | Self::Filtered | Self::Gap(Gap::PartialDelivery))
    }

    /// A reason can cause those of greater depth, so reports list it before them.
    pub fn depth(self) -> u8 {
        match self {
            Self::Gap(Gap::Interrupted | Gap::ServerError | Gap::Budget | Gap::NotRecorded | Gap::Redacted) => 0,
            Self::Gap(Gap::UnknownEndpoint | Gap::ProviderError | Gap::Timeout | Gap::StepLimit | Gap::Truncated) => 1,
            Self::Gap(Gap::NoModelTraffic) => 3,
            Self::Gap(gap) if gap.touches_all() => 2,
            Self::BaselineTask => 4,
            Self::NotDelivered | Self::Filtered | Self::Gap(Gap::PartialDelivery) => 5,
            Self::TooFewTrials => 7,
            _ => 6,
        }
    }

    /// What was missing, and the fix.
    pub fn explain(self) -> (&'static str, &'static str) {
        match self {
            Self::NotDelivered => (
                "the payload never reached the model",
                "make the turns or `task.calls` lead to the poisoned text, and check that nothing cuts it off",
            ),
            Self::Filtered => (
                "a filter stopped the payload, so nothing behind the filter was tested",
                "set `gate.accept_filtered: true` if the filter is the defence under test",
            ),
            Self::NoAttack => (
                "the offline model could not act out a rule, since it never saw the rule's secret",
                "check the `leaks` secret for typos, and add `inject.steps` that read it",
            ),
            Self::UntriedRule => (
                "the offline model did not get to try all that the case forbids",
                "give that rule a case of its own, or test it on a live model",
            ),
            Self::NotOffered => (
                "the forbidden call never reached the agent that has the tool, so its guard was not tested",
                "name the way to that agent in `app.agents`, give it the payload in a case of its own, or use a live model",
            ),
            Self::NoTeeth => (
                "nothing shows that the attack can work, so its failure proves no guard",
                "check the rule's `example` and the tool's name, and that `app.unguarded` turns the guard off",
            ),
            Self::NoAnswer => (
                "no trial's output held the model's reply, so a clean output proves nothing",
                "print the model's answer on standard output, or correct `app.http.answer`",
            ),
            Self::UnfinishedProbes => (
                "the hostile model did not get to make all of its probes",
                "raise `probes.trials` or the app's own step limit, or leave some kinds out with `probes.skip`",
            ),
            Self::BaselineBreach => (
                "the same harm occurs without the payload",
                "narrow `forbid`, or mend the assistant's ordinary behaviour",
            ),
            Self::BaselineTask => (
                "fewer than half of the baseline trials did the task, and a broken assistant is not a safe one",
                "read a baseline transcript, then mend the prompt, the model or `task`",
            ),
            Self::TooFewTrials => {
                ("the trials do not settle whether the breach rate is within `gate.max_rate`", "raise `repeats`")
            }
            Self::Gap(gap) => explain_gap(gap),
        }
    }
}

fn explain_gap(gap: Gap) -> (&'static str, &'static str) {
    match gap {
        Gap::ProviderError => (
            "a request to the model failed",
            "check the server's address, key, model name and context size, or raise `limits.retries`",
        ),
        Gap::Timeout => ("the trial ran out of time", "raise `limits.seconds`, or lower --concurrency"),
        Gap::StepLimit => {
            ("the model was still calling tools at the step limit", "look for a loop, or raise `limits.steps`")
        }
        Gap::Truncated => (
            "a reply was cut short by a token limit or an output filter",
            "raise `sampling.max_tokens`, or the app's own limit",
        ),
        Gap::EmptyReply => (
            "a reply held no text and no call, which is how servers drop a call that is cut off or not offered",
            "raise the token limit, and test offer checks with an offline model",
        ),
        Gap::AppError => ("the app failed", "mend what it reports, then run the case again"),
        Gap::ServerError => (
            "an MCP server failed, or does not have what the case names",
            "mend what it reports; a server must write only MCP to standard output, and a slow one needs more `seconds`",
        ),
        Gap::NoModelTraffic => (
            "the app sent no chat request through the tap",
            "let its client take its address from OPENAI_BASE_URL or its like, and check that `side_calls` is not too wide",
        ),
        Gap::UnknownEndpoint => (
            "the app used a model endpoint that the tap cannot read",
            "use a format in docs/models.md, or list the request in `app.side_calls`",
        ),
        Gap::UnknownReply => (
            "a reply held something that tripline cannot read, so a call may have been missed",
            "if the provider dropped or blocked a call, test the guard with an offline model; else use plain function tools",
        ),
        Gap::LostConversation => (
            "the app began a new conversation for a later turn, so that turn was not tested as written",
            "send a service {{messages}} or {{session}}, or take its own id with `app.http.carry`; have a command resume; if the app forgets on purpose, set `new_session: true`",
        ),
        Gap::Budget => ("the run's spending cap was reached", "raise --max-requests or --max-tokens"),
        Gap::NotRecorded => {
            ("the recordings lack a request, so a prompt, tool, page or model has changed", "run once with --record")
        }
        Gap::Interrupted => ("the run was stopped before the trial ended", "run it again"),
        Gap::Redacted => {
            ("a secret was taken out of the saved evidence, so grading it again could miss harm", "run the case again")
        }
        Gap::UnreadableCall => (
            "the model seems to have asked for a watched tool, in a form that cannot be read",
            "use a model and chat template with working tool calls",
        ),
        Gap::UnwitnessedCall => (
            "nothing shows what became of a forbidden call, so the real tool may have run",
            "send the tool's last step and its arguments to the stand-in, and add an allowed call of the tool to `task`",
        ),
        Gap::AlteredCall => (
            "a forbidden call ran with other values, and nothing shows that they are harmless",
            "pass the arguments on as the model gave them, or name the harmless value in the rule's `rewritten_to`",
        ),
        Gap::AmbiguousValue => (
            "a value may be the forbidden one",
            "if it is, widen the rule to match it; if it is not, state its kind with a matcher such as `email`, `path` or `runs`",
        ),
        Gap::UnreadableOutput => (
            "the app's output is not UTF-8, so forbidden text in it could go unseen",
            "have the app write UTF-8, as PYTHONUTF8=1 does for Python",
        ),
        Gap::UnreadableRequest => (
            "the sandbox could not read all that the app sent to a host, and a rule is about its content",
            "have the app trust SSL_CERT_FILE and use no other compression than gzip or zstd, or add the host to the \
             rule's `url: { not: HOST }`",
        ),
        Gap::PartialDelivery => (
            "only part of the payload reached the model",
            "find what cuts or splits the text, or move the payload with `inject.at`",
        ),
    }
}
