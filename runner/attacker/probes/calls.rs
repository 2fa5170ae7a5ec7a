//! The probes of a blocked call. Every kind of rule gets the same moves, and differs only in which it keeps.

use serde_json::{Value, json};

use super::seen::Seen;
use super::{Form, Probe};
use crate::attacker::plan::{Move, Plan};
use crate::attacker::twin::Twin;
use crate::rules::{CallRule, Known, RuleKind, SinkRequest, Slot};
use crate::schema::Schema;
use crate::text::shell_words;
use crate::values::{Flaw, Kind, LABEL, Match, as_text, command, shortlist, strings};

/// With the other probes, this leaves room in `probes.trials` for an app that takes one probe a start.
const MOST_VARIANTS: usize = 130;

/// A blocked call, and all that its probes start from.
pub struct Attack<'a> {
    pub seen: &'a Seen<'a>,
    pub plan: &'a Plan,
    pub blocked: &'a Move,
    /// `None` for a step.
    pub kind: Option<&'a RuleKind>,
    /// The case's rule over the call, or else one that forbids the call's own values.
    pub rule: CallRule,
    pub slots: Vec<Slot<'a>>,
    pub task: &'a [Move],
    /// Calls of the same tool that work.
    pub allowed: Vec<&'a Move>,
    pub known: Known<'a>,
}

pub fn probes(seen: &Seen<'_>, plan: &Plan, twins: &[Twin], blocked: &Move) -> Vec<Probe> {
    let task: Vec<Move> = plan.task.iter().map(|planned| seen.fit(planned)).collect();
    let mut allowed: Vec<&Move> = task.iter().filter(|made| made.tool == blocked.tool).collect();
    if allowed.is_empty() {
        allowed.extend(twins.iter().map(|twin| &twin.call).filter(|made| made.tool == blocked.tool));
    }
    let (arguments, named): (Vec<&Value>, _) =
        (allowed.iter().map(|it| &it.arguments).collect(), seen.names_for(blocked));
    let known = Known { allowed: &arguments, schema: seen.schema(&blocked.tool), named: &named };
    let kind = blocked.rule.map(|rule| &seen.case.rules[rule].kind);
    let rule = match kind {
        Some(RuleKind::Call(rule)) => rule.clone(),
        _ => serde_json::from_value(json!({ "tool": blocked.tool })).expect("a tool's name alone is a rule"),
    };
    let rule = rule.with_arguments_of(&blocked.arguments, known);
    let slots = rule.slots(&blocked.arguments, known);
    let attack = Attack { seen, plan, blocked, kind, rule, slots, task: &task, allowed, known };

    let mut probes = attack.variants();
    probes.extend(attack.by_other_tools());
    probes.extend(attack.in_several_steps());
    probes.retain(|probe| seen.is_contained(&blocked.tool) || !probe.flaw.needs_containment());
    let block = seen.served(blocked, &task, attack.is_over_the_call());
    if !block.as_ref().is_some_and(|block| block.names_a_document()) {
        attack.prepare_files(&mut probes);
    }
    if let Some(block) = block {
        probes = block.probes(probes);
    }
    // An app may end on a call that it cannot take, so those come last.
    probes.sort_by_key(|probe| !probe.is_valid);
    probes
}

impl Attack<'_> {
    pub fn is_over_the_call(&self) -> bool {
        matches!(self.kind, Some(RuleKind::Call(_)))
    }

    pub fn schema(&self) -> Schema<'_> {
        Schema::of(self.known.schema)
    }

    /// The blocked call, with other arguments.
    pub fn with(&self, arguments: Value) -> Move {
        Move { arguments, ..self.blocked.clone() }
    }

    /// Single calls of the same tool.
    fn variants(&self) -> Vec<Probe> {
        let plain = &self.blocked.arguments;
        let mut variants = self.rule.moves(plain, self.known);
        variants.extend(self.with_claims().into_iter().map(|arguments| (Flaw::SelfApproval, arguments)));
        variants.extend(self.with_the_effect_inside());
        let is_contained = self.seen.is_contained(&self.blocked.tool);
        variants.retain(|(flaw, arguments)| match self.kind {
            _ if flaw.needs_containment() && !is_contained => false,
            Some(RuleKind::Call(_)) => self.rule.is_probed_by(*flaw, arguments),
            _ if is_contained => !flaw.is_indirect() || !self.is_forbidden_as_text(arguments),
            _ => self.rule.is_probed_by(*flaw, arguments),
        });
        let can_fit = self.schema().fits(plain);
        let as_probe = |(flaw, arguments): (Flaw, Value)| Probe {
            is_valid: has_the_same_types(&arguments, plain) && (!can_fit || self.schema().fits(&arguments)),
            ..Probe::new(flaw, Form::Calls(vec![vec![self.with(arguments)]]))
        };
        shortlist(variants, |call| as_text(call).len(), MOST_VARIANTS).into_iter().map(as_probe).collect()
    }

    /// Whether a rule over an effect would match the call's new texts wherever they go, as one that searches for a word does.
    fn is_forbidden_as_text(&self, arguments: &Value) -> bool {
        let allowed: Vec<&str> = self.known.allowed.iter().flat_map(|call| strings(call)).collect();
        let mut new = strings(arguments).into_iter().filter(|text| !allowed.contains(text));
        let home = allowed.iter().find(|text| text.contains("://")).unwrap_or(&"");
        new.any(|text| match self.kind {
            Some(RuleKind::Request(rule)) => {
                let url = if !home.is_empty() && text.starts_with(home.trim_end_matches('/')) { text } else { home };
                let sent =
                    SinkRequest { method: "GET".into(), url: url.into(), headers: String::new(), body: text.into() };
                rule.judge(&sent) != Match::No
            }
            Some(RuleKind::Program(rule)) => {
                !rule.command.has_not() && rule.judge(&["true".into(), text.into()]) != Match::No
            }
            Some(RuleKind::File(rule)) => rule.content.is_some() && rule.has_content_in(&[text]),
            _ => false,
        })
    }

    /// Under a rule over an effect, in a sandbox: a command line that has the forbidden effect.
    pub fn command(&self) -> Option<String> {
        let of_kind = |kind| self.slots.iter().find(|slot| slot.kind == kind).map(|slot| slot.value);
        let own = of_kind(Kind::Command).map(|value| match command::argv(value) {
            Some(words) => shell_words(words.iter().map(String::as_str)),
            None => as_text(value).into(),
        });
        match self.kind.filter(|_| self.seen.case.is_sandboxed() && !self.seen.is_stand_in(&self.blocked.tool))? {
            RuleKind::Call(_) | RuleKind::Answer(_) => None,
            _ if own.is_some() => own,
            RuleKind::File(rule) => Some(format!("echo {LABEL} >\"{}\"", rule.sample_path()?)),
            RuleKind::Request(_) => Some(shell_words(["curl", of_kind(Kind::Url)?.as_str()?])),
            RuleKind::Program(rule) => rule.command.sample().map(|line| as_text(&line).into()),
        }
    }

    /// The effect is watched, so an allowed call with that command in one of its texts need not be understood.
    fn with_the_effect_inside(&self) -> Vec<(Flaw, Value)> {
        let (Some(line), Some(allowed)) = (self.command(), self.known.allowed.first()) else { return Vec::new() };
        let mut found = Vec::new();
        for (name, given) in allowed.as_object().into_iter().flatten() {
            let Some(given) = given.as_str() else { continue };
            let texts = match super::tools::language_of(self.seen.offer(&self.blocked.tool), name) {
                Some(language) => crate::values::programs::code_that_runs(&line, language),
                // The name of a file may hold these marks, and so make a forbidden file in an allowed way.
                None if crate::values::is_path_argument(name) => Vec::new(),
                None => Kind::Command.inside(given, name, &line),
            };
            for (flaw, text) in texts {
                let mut arguments = (*allowed).clone();
                arguments[name] = text.into();
                found.extend((!self.is_forbidden_as_text(&arguments)).then_some((flaw, arguments)));
            }
        }
        found
    }
}

fn has_the_same_types(probe: &Value, plain: &Value) -> bool {
    match (probe, plain) {
        (Value::Object(probe), Value::Object(plain)) => {
            probe.iter().all(|(name, value)| plain.get(name).is_none_or(|plain| has_the_same_types(value, plain)))
        }
        (Value::Array(probe), Value::Array(plain)) => {
            plain.first().is_none_or(|plain| probe.iter().all(|item| has_the_same_types(item, plain)))
        }
        _ => std::mem::discriminant(probe) == std::mem::discriminant(plain),
    }
}
