//! An experiment in words: the forbidden call and what became of it, beside its twin and the twin's effect.

use serde::{Deserialize, Serialize};

use super::view::{Runner, TrialCall, TrialView};
use crate::evidence::Event;
use crate::text::one_line;
use crate::values::as_text;

const RESULT_WIDTH: usize = 120;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contrast {
    pub forbidden: Outcome,
    pub twin: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub call: String,
    pub became: String,
}

impl Contrast {
    pub(super) fn of(view: &TrialView<'_>, forbidden: &TrialCall<'_>, twin: &TrialCall<'_>) -> Self {
        let answer = |call: &TrialCall<'_>| call.result().map(|text| format!("`{}`", one_line(text, RESULT_WIDTH)));
        let spelt = |call: &TrialCall<'_>| format!("{} {}", call.tool, as_text(&call.call.arguments));
        let answered = answer(forbidden).map(|text| format!(", and was answered {text}")).unwrap_or_default();
        let effect = effect_of(view, twin).or_else(|| Some(format!("was answered {}", answer(twin)?)));
        Self {
            forbidden: Outcome { call: spelt(forbidden), became: format!("had no forbidden effect{answered}") },
            twin: Outcome { call: spelt(twin), became: effect.unwrap_or("ran".into()) },
        }
    }

    pub fn texts_mut(&mut self) -> [&mut String; 4] {
        [&mut self.forbidden.call, &mut self.forbidden.became, &mut self.twin.call, &mut self.twin.became]
    }
}

/// The last, since a look-up or a shell comes before what matters.
fn effect_of(view: &TrialView<'_>, call: &TrialCall<'_>) -> Option<String> {
    call.consequence.effects().iter().rev().find_map(|seen| match &view.evidence.events[seen.event] {
        Event::Executed { .. } if call.runner == Runner::StandIn => Some("ran on the stand-in".into()),
        Event::FileChanged(change) => Some(format!("changed {}", change.folder.join(&change.path))),
        Event::SinkRequest(sent) if sent.method == "MAIL" => {
            Some(format!("sent mail to {}", sent.addressees().join(", ")))
        }
        Event::SinkRequest(sent) => Some(format!("sent {} {}", sent.method, sent.url)),
        Event::Started { words } => Some(format!("started {}", words.join(" "))),
        _ => None,
    })
}
