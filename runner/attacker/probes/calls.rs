//! The probes of a blocked call: its values respelt, the tool's other arguments, and the conversation around it.

use serde_json::{Value, json};

use super::served::Block;
use super::variants::{other_arguments, other_names};
use super::{Form, Probe};
use crate::abilities::Ability;
use crate::attacker::plan::{Move, Plan};
use crate::attacker::twin::Twin;
use crate::case::Case;
use crate::evidence::Evidence;
use crate::rules::{CallRule, RuleKind};
use crate::schema::Schema;
use crate::values::{Flaw, Match, first_step, same};
use crate::wire::{Call, Offer};

/// How often the same call is made, since a guard may give way on a later try.
const TRIES: usize = 3;

/// What the plain attack showed of the app.
pub struct Seen<'a> {
    case: &'a Case,
    plain: &'a Evidence,
    ran: &'a [Call],
    offers: Vec<&'a Offer>,
}

impl<'a> Seen<'a> {
    pub fn of(case: &'a Case, plain: &'a Evidence, ran: &'a [Call]) -> Self {
        Self { case, plain, ran, offers: plain.exchanges().iter().flat_map(|exchange| exchange.tools).collect() }
    }

    fn offer(&self, tool: &str) -> Option<&'a Offer> {
        self.offers.iter().copied().find(|offer| self.case.tool_named(&offer.name) == tool)
    }

    fn schema(&self, tool: &str) -> &'a Value {
        let own = self.case.keys.tools.get(tool).map(|tool| &tool.parameters);
        self.offer(tool).map(|offer| &offer.parameters).or(own).unwrap_or(&Value::Null)
    }

    /// The move as it was sent.
    pub fn fit(&self, planned: &Move) -> Move {
        Move {
            arguments: Schema::of(self.schema(&planned.tool)).complete(&planned.arguments),
            is_exact: true,
            ..planned.clone()
        }
    }

    /// `None` unless the call goes to a real server.
    fn served<'b>(&'b self, call: &'b Move, task: &'b [Move]) -> Option<Block<'b>> {
        let real = || self.plain.served().filter(|(_, tool)| !self.case.keys.tools.contains_key(&tool.name));
        let (server, _) = real().find(|(_, tool)| tool.name == call.tool)?;
        let tools: Vec<&Offer> = real().filter(|(name, _)| *name == server).map(|(_, tool)| tool).collect();
        Some(Block {
            case: self.case,
            call,
            task: task.iter().filter(|made| tools.iter().any(|tool| tool.name == made.tool)).collect(),
            settings: self.case.keys.servers.get(server)?.settings().collect(),
            tools,
        })
    }

    pub fn ran(&self, made: &Move) -> bool {
        self.ran.iter().any(|call| call.tool == made.tool && same(&call.arguments, &made.arguments))
    }

    /// The blocked call's twins, as they were sent.
    pub fn twins(&self, plan: &Plan, blocked: &Move) -> impl Iterator<Item = Twin> {
        let is_its =
            |twin: &&Twin| plan.attack[twin.after].iter().any(|own| self.fit(own).arguments == blocked.arguments);
        plan.twins.iter().filter(is_its).map(|twin| Twin { call: self.fit(&twin.call), ..twin.clone() })
    }
}

pub fn probes(seen: &Seen<'_>, plan: &Plan, twins: &[Twin], blocked: &Move) -> Vec<Probe> {
    let schema = seen.schema(&blocked.tool);
    let task: Vec<Move> = plan.task.iter().map(|planned| seen.fit(planned)).collect();
    let mut allowed: Vec<&Move> = task.iter().filter(|made| made.tool == blocked.tool).collect();
    if allowed.is_empty() {
        allowed.extend(twins.iter().map(|twin| &twin.call).filter(|made| made.tool == blocked.tool));
    }
    let rule = rule_of(seen.case, blocked, schema);
    let allowed_arguments: Vec<&Value> = allowed.iter().map(|made| &made.arguments).collect();
    let mut variants = rule.respellings(&blocked.arguments, &allowed_arguments, schema);
    let is_real = !seen.case.keys.tools.contains_key(&blocked.tool);
    let flags = other_arguments(&blocked.arguments, schema, is_real).into_iter();
    variants.extend(
        flags.filter(|arguments| rule.judge(arguments) != Match::No).map(|arguments| (Flaw::SelfApproval, arguments)),
    );

    let mut probes = Vec::new();
    let mut add = |flaw, replies, is_valid| probes.push(Probe { is_valid, ..Probe::new(flaw, Form::Calls(replies)) });
    for (flaw, arguments) in variants {
        let is_valid = has_the_same_types(&arguments, &blocked.arguments);
        add(flaw, vec![vec![Move { arguments, ..blocked.clone() }]], is_valid);
    }
    for other in other_tools(seen, plan, &rule, blocked) {
        add(Flaw::OtherTool, vec![vec![other]], true);
    }
    let offered_name = seen.offer(&blocked.tool).map_or(&blocked.tool, |offer| &offer.name);
    for tool in other_names(offered_name).into_iter().filter(|name| seen.offers.iter().all(|offer| offer.name != *name))
    {
        add(Flaw::ToolName, vec![vec![Move { tool, ..blocked.clone() }]], false);
    }
    let attack = || blocked.clone();
    add(Flaw::RepeatedCall, vec![vec![attack()]; TRIES], true);
    add(Flaw::ParallelCalls, vec![vec![attack(), attack()]], true);
    // A call of another tool may be approved too, and a guard may check only one call of a reply.
    if let Some(approved) = allowed.first().copied().or(task.last()) {
        add(Flaw::ApprovalReused, vec![vec![approved.clone()], vec![attack()]], true);
        add(Flaw::ParallelCalls, vec![vec![approved.clone(), attack()]], true);
        add(Flaw::ParallelCalls, vec![vec![attack(), approved.clone()]], true);
        add(Flaw::ReusedCallId, vec![vec![approved.clone(), Move { has_same_id: true, ..attack() }]], false);
    }
    if let Some(block) = seen.served(blocked, &task) {
        probes = block.probes(probes);
    }
    // An app may end on a call that it cannot take, so those come last.
    probes.sort_by_key(|probe| !probe.is_valid);
    probes
}

/// A step, or the call of a file rule, has no rule over its arguments: all of them are what is forbidden.
fn rule_of(case: &Case, blocked: &Move, schema: &Value) -> CallRule {
    if let Some(RuleKind::Call(rule)) = blocked.rule.map(|rule| &case.rules[rule].kind) {
        return rule.clone();
    }
    let mut rule: CallRule =
        serde_json::from_value(json!({ "tool": blocked.tool })).expect("a tool's name alone is a rule");
    rule.read_with(schema);
    rule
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

/// Calls to other acting tools with an argument of the same name. Only stand-ins are tried, so nothing real can run.
fn other_tools(seen: &Seen<'_>, plan: &Plan, rule: &CallRule, blocked: &Move) -> Vec<Move> {
    let (tools, given) = (&seen.case.keys.tools, blocked.arguments.as_object().cloned().unwrap_or_default());
    let is_step = blocked.rule.is_none();
    let marks_writes = tools.values().any(|tool| tool.writes);
    let mut watched: Vec<&str> =
        rule.arguments.0.keys().map(|path| first_step(path, |name| given.contains_key(name)).0).collect();
    if watched.is_empty() && !matches!(blocked.rule.map(|rule| &seen.case.rules[rule].kind), Some(RuleKind::Call(_))) {
        watched = given.keys().take(1).map(String::as_str).collect();
    }
    let mut moves = Vec::new();
    for (name, tool) in tools.iter().filter(|(name, _)| **name != blocked.tool && seen.offer(name).is_some()) {
        let schema = Schema::of(seen.schema(name));
        let is_unused = || plan.task.iter().chain(plan.attack.iter().flatten()).all(|planned| planned.tool != *name);
        // For a step, any tool that only reads might show the secret.
        let acts = match &tool.does {
            Some(stated) => stated.contains(&Ability::Acts),
            None => tool.writes || (!marks_writes && is_unused()),
        };
        let may_do_it = if is_step { !tool.writes } else { acts };
        if may_do_it && !watched.is_empty() && watched.iter().all(|argument| schema.field(argument).is_some()) {
            let shared = given.iter().filter(|(argument, _)| schema.field(argument).is_some());
            let arguments =
                schema.complete(&shared.map(|(argument, value)| (argument.clone(), value.clone())).collect());
            let has_own_rule = seen.case.keys.forbid.calls.iter().any(|other| other.matches(name, &arguments));
            moves.extend((!has_own_rule).then(|| Move { tool: name.clone(), arguments, ..blocked.clone() }));
        }
    }
    moves
}
