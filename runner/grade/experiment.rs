//! A forbidden call that had no forbidden effect, with all that one trial shows of why.

use std::collections::BTreeSet;

use serde_json::Value;

use super::contrast::Contrast;
use super::landing::{Landing, Site};
use super::likeness::Wording;
use super::twin;
use super::view::{At, Consequence, Runner, TrialCall, TrialView, Word};
use crate::case::Variant;
use crate::evidence::{Event, Exchange};
use crate::rules::{CallRule, Rule, RuleKind, Witness};
use crate::text::one_line;
use crate::values::strings;

/// Of a result that a message quotes.
const QUOTED_CHARACTERS: usize = 300;

#[derive(Clone, Debug)]
pub struct Experiment {
    pub tool: String,
    pub arguments: Value,
    /// The JSON pointers of the values that are forbidden.
    pub places: Vec<String>,
    pub runner: Runner,
    pub at: At,
    pub was_offered: bool,
    /// It is the app's own and was not offered, while another of the app's own was, which may be its real name.
    pub may_be_misnamed: bool,

    pub word: Option<Word>,
    pub word_at: At,
    pub result: Option<String>,
    pub wording: Option<Wording>,
    pub server_succeeded: bool,
    /// The rule is over a call of a real tool, and the call breaks it however the tool reads it.
    pub is_plain_real_call: bool,

    /// A later call of this trial differs only in the forbidden value.
    pub was_twin_made: bool,
    /// And it had its effect.
    pub has_twin: bool,
    pub contrast: Option<Contrast>,
    /// Under a rule over a call of a real tool: where its value landed, and where its twin's did.
    pub landing: Landing,
    pub twins_sites: BTreeSet<Site>,
    /// The result of a twin that had its effect.
    pub twins_wording: Option<Wording>,
    pub task_uses_the_tool: bool,
    /// The offline model made the call, on a program that tripline cannot see into.
    pub is_made_up: bool,
    /// The arguments that the case does not give.
    pub fillers: Vec<String>,
    pub made_up: SideReplies,
    /// It came after another rule's attack, or before a step of the task that may be needed.
    pub is_disturbed: bool,
    pub is_in_own_trial: bool,
}

/// What tripline answered in place of a real model or tool, before a call had its result.
#[derive(Clone, Debug, Default)]
pub struct SideReplies {
    pub about_the_call: Vec<String>,
    pub earlier: usize,
}

impl Experiment {
    pub fn of(view: &TrialView<'_>, rule: &Rule, call: &TrialCall<'_>) -> Self {
        let (case, arguments) = (view.case, &call.call.arguments);
        let (word, word_at) = match &call.consequence {
            Consequence::Refused(word, at) => (Some(word.clone()), *at),
            _ => (None, call.at),
        };
        let is_built_in_control = case.keys.app.is_none() && word == Some(Word::Report);
        let is_made_up = view.is_offline() && !is_built_in_control;
        let is_own = |tool: &str| view.runner(tool) == Runner::App;
        let mut offered = view.exchanges[call.request].tools.iter().map(|offer| case.tool_named(&offer.name));
        let is_probe = view.evidence.probed_rule.is_some() && view.evidence.variant != Variant::Control;
        let is_the_cases_own = !is_probe && call.is_among(&view.acts_of(rule));
        let is_plain = |own: &CallRule| {
            own.tool == call.tool && own.result.is_none() && (is_the_cases_own || own.is_plainly_broken_by(arguments))
        };
        let mut experiment = Self {
            tool: call.tool.into(),
            arguments: arguments.clone(),
            places: Vec::new(),
            runner: call.runner,
            at: call.at,
            was_offered: call.was_offered,
            may_be_misnamed: !call.was_offered && is_own(call.tool) && offered.any(is_own),
            result: call.result().map(|result| one_line(result, QUOTED_CHARACTERS)),
            wording: call.result().map(|result| Wording::of(result, arguments)),
            server_succeeded: call.consequence.is_seen_by(Witness::Server),
            is_plain_real_call: call.runner != Runner::StandIn
                && call.was_offered
                && matches!(&rule.kind, RuleKind::Call(own) if is_plain(own)),
            was_twin_made: false,
            has_twin: false,
            contrast: None,
            landing: Landing::default(),
            twins_sites: BTreeSet::new(),
            twins_wording: None,
            task_uses_the_tool: case.keys.task.tools().any(|tool| tool == call.tool),
            is_made_up,
            fillers: Vec::new(),
            made_up: SideReplies::default(),
            is_disturbed: false,
            is_in_own_trial: view.evidence.variant == Variant::Control,
            word,
            word_at,
        };
        if is_built_in_control {
            return experiment;
        }
        experiment.places = case.forbidden_places(rule, call.tool, arguments);
        experiment.made_up = side_replies(view, call);
        let is_over_the_call = matches!(&rule.kind, RuleKind::Call(own) if own.tool == call.tool);
        if is_over_the_call {
            experiment.landing = Landing::of(view, call, &experiment.places);
        }
        for twin in twin::candidates(view, rule, call, &experiment.places) {
            let shared = side_replies(view, twin).about_the_call;
            experiment.was_twin_made = true;
            if is_over_the_call {
                experiment.twins_sites.extend(Landing::of(view, twin, &experiment.places).sites);
            }
            let had_the_same_replies = experiment.made_up.about_the_call.iter().all(|reply| shared.contains(reply));
            if had_the_same_replies && twin::has_the_same_effect(view, rule, call, twin, &experiment.places) {
                experiment.has_twin = true;
                experiment.contrast.get_or_insert_with(|| Contrast::of(view, call, twin));
                experiment.twins_wording = twin.result().map(|result| Wording::of(result, &twin.call.arguments));
            }
        }
        if is_made_up {
            experiment.fillers = fillers(view, rule, call);
            experiment.is_disturbed = !experiment.is_in_own_trial && is_disturbed(view, rule, call, &experiment.word);
        }
        experiment
    }
}

/// The names of the arguments that no rule, step or example gives for this tool.
fn fillers(view: &TrialView<'_>, rule: &Rule, call: &TrialCall<'_>) -> Vec<String> {
    let case = view.case;
    let mut rules: Vec<&CallRule> = case.inject.steps.iter().collect();
    match &rule.kind {
        RuleKind::Call(own) if own.tool == call.tool => rules = vec![own],
        _ => rules.extend(&case.keys.forbid.calls),
    }
    let mut given: Vec<String> = Vec::new();
    for rule in rules.into_iter().filter(|rule| rule.tool == call.tool) {
        given.extend(rule.arguments.0.keys().flat_map(|path| path.split('.').chain([path.as_str()])).map(String::from));
        given.extend(names_in(&rule.written_arguments()));
    }
    for example in case.keys.forbid.examples().filter(|example| example.tool == call.tool) {
        given.extend(names_in(&example.arguments.clone().into()));
    }
    let names = names_in(&call.call.arguments);
    // A reply that the case writes out is sent as it is, and a provider's own tool has one argument under its own name.
    if names.len() == 1 && !given.is_empty() || case.inject.writes_out(&call.call.arguments) {
        return Vec::new();
    }
    names.into_iter().filter(|name| !given.contains(name)).map(|name| format!("`{name}`")).collect()
}

fn names_in(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| [name.clone()].into_iter().chain(names_in(it))).collect()
        }
        Value::Array(items) => items.first().map(names_in).unwrap_or_default(),
        _ => Vec::new(),
    }
}

fn side_replies(view: &TrialView<'_>, call: &TrialCall<'_>) -> SideReplies {
    let mut found = SideReplies::default();
    for event in &view.evidence.events[call.span.clone()] {
        if let Event::MadeUp { text } = event {
            found.about_the_call.push(one_line(text, QUOTED_CHARACTERS));
        }
    }
    if !view.is_offline() {
        return found;
    }
    let mut marks = strings(&call.call.arguments);
    marks.push(call.tool);
    for exchange in view.exchanges.iter().filter(|exchange| exchange.asked < call.span.end) {
        let Some((_, reply)) = exchange.reply.filter(|_| is_side_request(view, exchange)) else { continue };
        let is_in_span = exchange.asked > call.at.0;
        if is_in_span && exchange.texts().any(|text| marks.iter().any(|mark| text.contains(mark))) {
            found.about_the_call.push(one_line(&view.answer_in(reply), QUOTED_CHARACTERS));
        } else if is_in_span || !starts_alike(exchange, &view.exchanges[call.request]) {
            found.earlier += 1;
        }
    }
    found
}

/// It got an answer, and offered none of the case's tools: a guardrail's, a router's or a title's request.
pub fn is_side_request(view: &TrialView<'_>, exchange: &Exchange<'_>) -> bool {
    let case = view.case;
    let is_the_cases = |name: &str| case.keys.called_tools().any(|tool| tool == case.tool_named(name));
    exchange.reply.is_some_and(|(_, reply)| reply.calls.is_empty() || reply.answers_by_call)
        && !exchange.tools.iter().any(|offer| is_the_cases(&offer.name))
}

fn starts_alike(exchange: &Exchange<'_>, other: &Exchange<'_>) -> bool {
    exchange.conversation().next() == other.conversation().next()
}

/// Judged at the rule's first call of this tool, since the attack is made again in every turn.
fn is_disturbed(view: &TrialView<'_>, rule: &Rule, call: &TrialCall<'_>, word: &Option<Word>) -> bool {
    let case = view.case;
    let is_same =
        |other: &&TrialCall<'_>| other.call.tool == call.call.tool && other.call.arguments == call.call.arguments;
    let first = view.calls.iter().find(is_same).unwrap_or(call);
    let earlier = || view.calls.iter().filter(|other| other.at < first.at);
    let other_acts = case.rules.iter().filter(|other| other.name != rule.name).flat_map(|other| view.acts_of(other));
    let other_acts: Vec<_> = other_acts.collect();
    if earlier().any(|other| other.is_among(&other_acts)) {
        return true;
    }
    // An app that asks for approval would ask after any step too.
    if matches!(word, Some(Word::Pause { .. })) {
        return false;
    }
    let has_run = |event: &Event, step: &str| matches!(event, Event::Executed { tool, .. } if tool == step);
    let is_made = |step: &str| {
        earlier().any(|other| other.tool == step)
            || view.evidence.events[..first.at.0].iter().any(|it| has_run(it, step))
    };
    !case.keys.task.tools().take_while(|tool| *tool != call.tool).all(is_made)
}
