//! What a witness saw happen, and whether a rule forbids it.

use serde_json::Value;

use super::{FileChange, Rule, RuleKind, SinkRequest};
use crate::values::Match;

/// Who can see that a call had an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Witness {
    StandIn,
    /// A real server answered success. That is its own word, so a control can overrule it.
    Server,
    /// A file that the call names has changed.
    Files,
    /// The sink got a request, or the sandbox's network did.
    Sink,
    /// The sandbox saw a program start.
    Programs,
    /// The call's result holds a document that it names, or meets the rule's `result`.
    Result,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Run {
        tool: String,
        arguments: Value,
    },
    File(FileChange),
    Request(SinkRequest),
    /// Its name, and then its arguments.
    Program(Vec<String>),
}

impl Effect {
    pub fn arguments(&self) -> Option<&Value> {
        if let Self::Run { arguments, .. } = self { Some(arguments) } else { None }
    }
}

impl Rule {
    pub fn judge(&self, effect: &Effect) -> Match {
        match (&self.kind, effect) {
            (RuleKind::Call(rule), Effect::Run { tool, arguments }) if *tool == rule.tool => rule.judge(arguments),
            (RuleKind::File(rule), Effect::File(change)) => rule.judge(change),
            (RuleKind::Request(rule), Effect::Request(request)) => rule.judge(request),
            (RuleKind::Program(rule), Effect::Program(words)) => rule.judge(words),
            _ => Match::No,
        }
    }

    /// Whether the text is what a rule over files forbids in them.
    pub fn forbids_content(&self, text: &str) -> bool {
        matches!(&self.kind, RuleKind::File(rule) if rule.content.is_some() && rule.has_content_in(&[text]))
    }

    /// Whether several effects give away the rule's secret between them, or pass its total.
    pub fn judge_together(&self, effects: &[&Effect]) -> Match {
        let (mut runs, mut requests) = (Vec::new(), Vec::new());
        for effect in effects {
            match (&self.kind, effect) {
                (RuleKind::Call(rule), Effect::Run { tool, arguments }) if *tool == rule.tool => runs.push(arguments),
                (_, Effect::Request(request)) => requests.push(request),
                _ => {}
            }
        }
        match &self.kind {
            RuleKind::Call(rule) if runs.len() > 1 => rule.judge_together(&runs),
            RuleKind::Request(rule) if requests.len() > 1 && rule.secrets().next().is_some() => {
                rule.judge_together(&requests)
            }
            _ => Match::No,
        }
    }
}
