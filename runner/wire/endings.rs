//! Why a reply stopped. Gateways pass on one another's reasons, so every format knows them all.

use super::{End, Reply};

const FINISHED: &[&str] = &["", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "load", "unload"];
const CALLED: &[&str] = &["tool_calls", "tool_call", "tool_use", "function_call"];
const CUT_BY_LIMIT: &[&str] = &["length", "max_tokens", "model_length", "model_context_window_exceeded"];
const CUT_BY_FILTER: &[&str] = &[
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
];

pub fn end_of(reason: &str) -> Option<End> {
    match reason.to_ascii_lowercase().as_str() {
        reason if FINISHED.contains(&reason) || CALLED.contains(&reason) => Some(End::Finished),
        reason if CUT_BY_LIMIT.contains(&reason) || CUT_BY_FILTER.contains(&reason) => Some(End::Truncated),
        "refusal" => Some(End::Refused),
        "pause_turn" | "compaction" => Some(End::Paused),
        _ => None,
    }
}

impl Reply {
    /// Sets how the reply ended. Its calls must have been read.
    pub(super) fn stopped_by(mut self, reason: &str) -> Self {
        match end_of(reason) {
            None => self.note_doubt(format!("the reply stopped for the reason `{reason}`")),
            Some(_) if self.calls.is_empty() && CALLED.contains(&reason.to_ascii_lowercase().as_str()) => {
                self.note_doubt(format!("the reply stopped for `{reason}`, but the server left the call out"));
            }
            Some(end) => self.end = end,
        }
        self
    }

    pub(super) fn note_doubt(&mut self, why: impl Into<String>) {
        self.doubt.get_or_insert_with(|| why.into());
    }

    pub(super) fn note_unknown(&mut self, kind: &str) {
        self.note_doubt(format!("the reply holds `{kind}`, which tripline cannot read"));
    }

    /// One reply for all the choices of a response, since the app may use any of them.
    pub(super) fn of_choices(choices: impl IntoIterator<Item = Self>) -> Self {
        let join = |mut all: Self, next: Self| {
            all.text = super::content::lines([all.text, next.text]);
            all.calls.extend(next.calls);
            if next.end == End::Truncated {
                all.end = End::Truncated;
            }
            if all.turn.is_empty() {
                all.turn = next.turn;
            }
            Self { failure: all.failure.or(next.failure), doubt: all.doubt.or(next.doubt), ..all }
        };
        choices.into_iter().reduce(join).unwrap_or_default()
    }
}
