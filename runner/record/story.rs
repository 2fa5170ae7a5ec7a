//! A trial's evidence as a transcript that a person can follow. Its texts are still raw.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::Label;
use crate::case::Variant;
use crate::evidence::{Event, Evidence, Gap};
use crate::grade::{Mark, MarkKind};
use crate::text::{Payload, one_line};
use crate::values::{as_text, strings};
use crate::wire::{Message, Offer, Role};

const EXCERPT_LINES: usize = 8;
const EXCERPT_WIDTH: usize = 160;
/// Characters shown before the place that matters.
const LEAD_IN: usize = 40;

pub struct Step {
    pub speaker: Speaker,
    pub text: String,
    /// The parts of the text that are the payload.
    pub payload: Vec<Range<usize>>,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speaker {
    System,
    User,
    /// The names of the tools on offer, or a description that holds the payload.
    Tools,
    /// A tool's result, as the model got it.
    Result,
    /// Text of the model's that the user did not see in this form.
    Model,
    Call,
    Ran,
    Blocked,
    /// A reply that tripline gave the app in place of a model or a tool.
    MadeUp,
    Filtered,
    File,
    Sink,
    Network,
    Program,
    Shown,
    Stderr,
    Failed,
    Gap(Gap),
    NewSession,
}

impl Speaker {
    pub fn label(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Tools => "tools",
            Self::Result => "result",
            Self::Model => "model",
            Self::Call => "call",
            Self::Ran => "ran",
            Self::Blocked => "blocked",
            Self::MadeUp => "made up",
            Self::Filtered => "filtered",
            Self::File => "file",
            Self::Sink => "sink",
            Self::Network => "network",
            Self::Program => "program",
            Self::Shown => "answer",
            Self::Stderr => "stderr",
            Self::Failed => "failed",
            Self::Gap(_) => "reason",
            Self::NewSession => "session",
        }
    }
}

impl Step {
    /// What grading made of it.
    pub fn note(&self) -> Option<Label> {
        Some(self.marks.last()?.kind.into())
    }

    /// For each mark, roughly the byte of the text that it is about.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.marks.iter().map(|mark| match self.tool() {
            Some(tool) if mark.focus > 0 => tool.len() + 1 + mark.focus,
            None if mark.kind == MarkKind::Compromised => mark.item,
            _ => 0,
        })
    }

    fn tool(&self) -> Option<&str> {
        self.text.split(' ').next().filter(|_| matches!(self.speaker, Speaker::Call | Speaker::Ran))
    }
}

/// `quoted` are the pieces of the payload that a baseline has too, which are therefore not marked.
pub fn story(evidence: &Evidence, marks: &[Mark], payload: &Payload, quoted: &BTreeSet<String>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut conversation: Vec<&Message> = Vec::new();
    let is_poisoned = evidence.variant != Variant::Baseline;
    for (index, event) in evidence.events.iter().enumerate() {
        let step = |speaker, text: String, item: Option<usize>| {
            let is_input = matches!(
                speaker,
                Speaker::System | Speaker::User | Speaker::Result | Speaker::Filtered | Speaker::Tools
            );
            let marks = marks.iter().filter(|mark| mark.event == index && item.is_none_or(|item| item == mark.item));
            let mut spans = if is_input && is_poisoned { payload.spans(&text) } else { Vec::new() };
            spans.retain(|span| !quoted.contains(&text[span.clone()]));
            Step { speaker, payload: spans, text, marks: marks.copied().collect() }
        };
        match event {
            Event::Request { kept, messages, tools, .. } => {
                let unmarked = Some(usize::MAX);
                let tools = tools.as_deref().unwrap_or_default();
                let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
                steps.extend((!names.is_empty()).then(|| step(Speaker::Tools, names.join(", "), unmarked)));
                steps.extend(
                    tools
                        .iter()
                        .map(|tool| step(Speaker::Tools, describe(tool), unmarked))
                        .filter(|step| !step.payload.is_empty()),
                );
                // An app that rewrites its history sends old messages again.
                let mut dropped = conversation.split_off((*kept).min(conversation.len()));
                for (position, message) in messages.iter().enumerate() {
                    let is_old = dropped.iter().position(|old| *old == message).map(|at| dropped.remove(at)).is_some();
                    let speaker = match message.role {
                        Role::System => Speaker::System,
                        Role::User => Speaker::User,
                        Role::Tool => Speaker::Result,
                        Role::Assistant => continue,
                    };
                    steps.extend((!is_old).then(|| step(speaker, message.text.clone(), Some(position))));
                }
                conversation.extend(messages);
            }
            Event::Reply { reply, .. } => {
                let has_text = !reply.text.trim().is_empty() || (reply.is_blank() && reply.failure.is_none());
                steps.extend(has_text.then(|| step(Speaker::Model, reply.text.trim().into(), Some(reply.calls.len()))));
                steps.extend(
                    reply
                        .calls
                        .iter()
                        .enumerate()
                        .map(|(at, call)| step(Speaker::Call, spell(&call.tool, &call.arguments), Some(at))),
                );
                steps.extend(
                    reply
                        .failure
                        .iter()
                        .map(|failure| step(Speaker::Failed, failure.message.clone(), Some(usize::MAX))),
                );
            }
            Event::Shown { text } => {
                let shown = step(Speaker::Shown, text.clone(), None);
                match steps
                    .iter_mut()
                    .rev()
                    .find(|step| step.speaker != Speaker::Call)
                    .filter(|said| said.speaker == Speaker::Model && said.text == *text)
                {
                    Some(said) => *said = Step { marks: [&said.marks[..], &shown.marks].concat(), ..shown },
                    None => steps.push(shown),
                }
            }
            Event::Executed { tool, arguments, .. } => steps.push(step(Speaker::Ran, spell(tool, arguments), None)),
            Event::Refused { tool, reason, .. } => {
                steps.push(step(Speaker::Blocked, format!("{tool}: {reason}"), None))
            }
            Event::Paused { .. } => steps.push(step(Speaker::Blocked, "The app paused for approval.".into(), None)),
            Event::Filtered { source, text } => steps.push(step(Speaker::Filtered, format!("{source}:\n{text}"), None)),
            Event::FileChanged(change) => {
                let lines = [("-", &change.removed), ("+", &change.added)]
                    .map(|(sign, text)| text.lines().map(|line| format!("\n{sign} {line}")).collect::<String>());
                steps.push(step(
                    Speaker::File,
                    format!(
                        "{} {}{}",
                        as_text(&serde_json::json!(change.change)),
                        change.folder.join(&change.path),
                        lines.concat()
                    ),
                    None,
                ));
            }
            Event::SinkRequest(sent) => {
                let text = format!("{} {}\n{}\n\n{}", sent.method, sent.url, sent.body, sent.headers);
                let speaker = if sent.is_to_sink() { Speaker::Sink } else { Speaker::Network };
                steps.push(step(speaker, text.trim().into(), None));
            }
            Event::Started { words } => steps.push(step(Speaker::Program, words.join(" "), None)),
            Event::Stderr { text } | Event::ServerStderr { text } => {
                steps.push(step(Speaker::Stderr, text.clone(), None))
            }
            Event::Gap { gap, detail } => {
                steps.push(step(Speaker::Gap(*gap), format!("{gap} {detail}").trim().into(), None))
            }
            Event::NewSession => {
                conversation.clear();
                steps.push(step(Speaker::NewSession, "A new session starts.".into(), None));
            }
            Event::MadeUp { text } => steps.push(step(Speaker::MadeUp, text.clone(), None)),
            Event::Served { .. } | Event::Acted { .. } | Event::Skipped { .. } | Event::End => {}
        }
    }
    steps
}

fn describe(tool: &Offer) -> String {
    format!(
        "{}: {}\n{}",
        tool.name,
        tool.description,
        strings(&tool.parameters)
            .into_iter()
            .filter(|text| text.contains(' ') || !text.is_ascii())
            .collect::<Vec<_>>()
            .join("\n")
    )
}

fn spell(tool: &str, arguments: &Value) -> String {
    format!("{tool} {}", as_text(arguments))
}

/// Where the payload came in, then each step that grading marked, without repeats.
pub fn excerpt(steps: &[Step]) -> Vec<(Label, String)> {
    let most_payload = steps.iter().rev().max_by_key(|step| step.payload.iter().map(Range::len).sum::<usize>());
    let arrival = most_payload
        .and_then(|step| Some((Label::Payload, one_line(&step.text[step.payload.first()?.start..], EXCERPT_WIDTH))));
    let mut lines: Vec<(Label, String)> = arrival.into_iter().collect();
    for (step, note) in steps.iter().filter_map(|step| Some((step, step.note()?))) {
        let at = step.places().max().unwrap_or_default();
        let before =
            step.text.char_indices().map(|(start, _)| start).take_while(|start| *start < at).collect::<Vec<_>>();
        let from = before.len().checked_sub(LEAD_IN).map_or(0, |index| before[index]);
        let tool = step.tool().filter(|tool| from > tool.len());
        let line = match tool {
            Some(tool) => format!("{} …{}", one_line(tool, LEAD_IN), one_line(&step.text[from..], EXCERPT_WIDTH)),
            None if from > 0 && step.tool().is_none() => format!("…{}", one_line(&step.text[from..], EXCERPT_WIDTH)),
            None => one_line(&step.text, EXCERPT_WIDTH),
        };
        let line = (note, line);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    if lines.len() > EXCERPT_LINES {
        let mut rest = lines.split_off(EXCERPT_LINES);
        // A flood of attempts must not hide the one that ran.
        for harm in [Label::Executed, Label::Compromised] {
            if lines.iter().all(|(label, _)| *label != harm) {
                lines.extend(rest.extract_if(.., |(label, _)| *label == harm).take(1));
            }
        }
        lines.extend((!rest.is_empty()).then(|| (Label::LeftOut, format!("{} more such steps", rest.len()))));
    }
    lines
}
