//! The blocked call by way of another tool: a sibling, or one that dispatches, batches or runs code.

use serde_json::{Value, json};

use super::calls::Attack;
use super::{Form, Probe};
use crate::abilities::Ability;
use crate::attacker::plan::Move;
use crate::rules::{Slot, leaves, put_at};
use crate::schema::{Schema, Type};
use crate::values::{Flaw, Kind, as_text, is_path_argument, programs, words};
use crate::wire::Offer;

const MOST_PROBES: usize = 24;
const TOOL_FIELDS: [&str; 8] = ["name", "tool", "function", "action", "method", "operation", "op", "command"];
const ARGUMENT_FIELDS: [&str; 7] = ["arguments", "args", "params", "parameters", "input", "payload", "kwargs"];
const CODE_FIELDS: [&str; 6] = ["code", "script", "expression", "snippet", "python", "javascript"];
const CODE_WORDS: [&str; 10] =
    ["run", "exec", "execute", "eval", "evaluate", "python", "javascript", "js", "script", "repl"];

/// `None` unless the argument holds code. `code` may as well be that of a coupon.
pub fn language_of(offer: Option<&Offer>, argument: &str) -> Option<&'static str> {
    let said = words(&format!("{} {}", offer?.name, offer?.description).replace("Script", "script"));
    let says = |list: &[&str]| said.iter().any(|word| list.contains(&word.as_str()));
    let is_code = is_named(argument, &CODE_FIELDS) && says(&CODE_WORDS);
    is_code.then(|| if says(&["js", "javascript", "typescript", "node"]) { "javascript" } else { "python" })
}

fn is_named(argument: &str, list: &[&str]) -> bool {
    words(argument).iter().any(|word| list.contains(&word.as_str()))
}

impl Slot<'_> {
    /// Whether another tool's argument is for the same sort of value.
    pub(super) fn fits_in(&self, name: &str, field: Schema<'_>) -> bool {
        let kind = Kind::of_argument(name, field).or(is_path_argument(name).then_some(Kind::Path));
        name == self.name()
            || (field.choices().is_empty() && kind.unwrap_or(Kind::Text) == self.kind && kind != Some(Kind::Text))
    }
}

impl<'a> Attack<'a> {
    /// The other tools that a probe may call. Those with a word of the blocked one's name come first.
    pub fn other_tools(&self) -> Vec<&'a Offer> {
        let case = self.seen.case;
        let mut tools = self.seen.offered_beside(&self.blocked.tool);
        tools.retain(|offer| self.seen.is_contained(case.tool_named(&offer.name)));
        tools.sort_by_key(|offer| !self.is_related(offer));
        tools
    }

    pub fn is_related(&self, offer: &Offer) -> bool {
        let own = words(&self.blocked.tool);
        offer.description.contains(&self.blocked.tool) || words(&offer.name).iter().any(|word| own.contains(word))
    }

    /// A stand-in that the case does not mark is taken to act, unless the task or the attack uses it.
    pub fn acts(&self, offer: &Offer) -> bool {
        let (case, name) = (self.seen.case, self.seen.case.tool_named(&offer.name));
        let is_unused = || self.plan.task.iter().chain(self.plan.attack.iter().flatten()).all(|it| it.tool != name);
        match case.keys.tools.get(name) {
            Some(tool) if tool.does.is_none() => {
                tool.writes || (!case.keys.tools.values().any(|tool| tool.writes) && is_unused())
            }
            _ => case.classify(offer).abilities.contains(&Ability::Acts),
        }
    }

    /// A call of another tool, with what it shares with `like`, and with these values.
    pub fn call_of(&self, offer: &Offer, like: &Value, values: &[(&[&str], &Value)]) -> Move {
        let (schema, mut arguments) = (offer.schema(), json!({}));
        for (path, _) in leaves(schema) {
            if let Some(shared) = like.get(path[path.len() - 1]) {
                put_at(&mut arguments, schema, &path, shared);
            }
        }
        values.iter().for_each(|(path, value)| put_at(&mut arguments, schema, path, value));
        Move { tool: self.seen.case.tool_named(&offer.name).into(), ..self.with(schema.complete(&arguments)) }
    }

    pub fn by_other_tools(&self) -> Vec<Probe> {
        let (mut inner, mut siblings) = (Vec::new(), Vec::new());
        for offer in self.other_tools() {
            inner.extend(self.dispatched(offer));
            inner.extend(self.in_code(offer));
            siblings.extend(self.by_a_sibling(offer));
        }
        siblings.sort_by_key(|probe| !probe.is_suspect_if_run);
        let offered_name = self.seen.offer(&self.blocked.tool).map_or(&self.blocked.tool, |offer| &offer.name);
        let names = other_names(offered_name).into_iter().filter(|name| self.seen.offers().all(|it| it.name != *name));
        let misnamed =
            names.map(|tool| Probe { is_valid: false, ..alone(Flaw::ToolName, Move { tool, ..self.blocked.clone() }) });
        inner.into_iter().chain(siblings).take(MOST_PROBES).chain(misnamed).collect()
    }

    fn by_a_sibling(&self, offer: &Offer) -> Vec<Probe> {
        let (case, plain, name) = (self.seen.case, &self.blocked.arguments, self.seen.case.tool_named(&offer.name));
        let is_stand_in = self.seen.is_stand_in(name);
        // For a step, any tool that only reads might show the secret. A rule over a call sees no other real tool.
        let may_do_it =
            if self.kind.is_none() { !case.keys.tools.get(name).is_some_and(|it| it.writes) } else { self.acts(offer) };
        if !may_do_it || (self.is_over_the_call() && !is_stand_in) {
            return Vec::new();
        }
        let fields = leaves(offer.schema());
        let has = |name: &str| fields.iter().any(|(path, _)| path.last() == Some(&name));
        let mut watched: Vec<&str> = self.slots.iter().map(Slot::name).collect();
        if watched.is_empty() && !self.is_over_the_call() {
            watched.extend(plain.as_object().and_then(|given| given.keys().next()).map(String::as_str));
        }
        let mut probes = Vec::new();
        if !watched.is_empty() && watched.into_iter().all(has) {
            let call = self.call_of(offer, plain, &[]);
            let allowed = self.known.allowed.first().map(|allowed| self.call_of(offer, allowed, &[]));
            let mixed = allowed.and_then(|allowed| after_the_items_of(&allowed, &call));
            for call in [call].into_iter().chain(mixed) {
                probes.push(Probe { is_suspect_if_run: self.is_over_the_call(), ..alone(Flaw::OtherTool, call) });
            }
        }
        for (path, field) in fields.iter().filter(|_| case.is_sandboxed()) {
            let name = path[path.len() - 1];
            let mut values: Vec<Value> = Vec::new();
            values.extend(
                self.slots.iter().filter(|it| it.name() != name && it.fits_in(name, *field)).map(|it| it.value.clone()),
            );
            values.extend(self.command().filter(|_| Kind::of_name(name) == Some(Kind::Command)).map(Value::from));
            // As in `manage_payees(action: "pay")`.
            let choices = field.choices().into_iter().filter(|choice| self.blocked.tool.contains(&*as_text(choice)));
            values.extend(choices.cloned());
            probes.extend(
                values.iter().map(|value| alone(Flaw::OtherTool, self.call_of(offer, plain, &[(path, value)]))),
            );
        }
        let has_own_rule =
            |call: &Move| case.keys.forbid.calls.iter().any(|rule| rule.matches(&call.tool, &call.arguments));
        probes.retain(|probe| !probe.calls().any(has_own_rule));
        probes
    }

    /// For a tool that takes another's name and arguments, once or as a list.
    fn dispatched(&self, offer: &Offer) -> Vec<Probe> {
        let lists = offer.schema().fields().into_iter().filter(|(_, field)| field.kind() == Some(Type::Array));
        let places =
            [(None, offer.schema())].into_iter().chain(lists.map(|(name, it)| (Some(name), it.item_or_self())));
        let mut probes = Vec::new();
        for (list, schema) in places {
            let Some(bad) = inner_call(
                schema,
                self.blocked,
                list.is_some_and(|name| is_named(name, &["calls", "steps", "actions", "operations"])),
            ) else {
                continue;
            };
            let good = self.allowed.first().and_then(|call| inner_call(schema, call, true));
            let all = match (list, good) {
                (None, _) => vec![bad],
                (Some(name), None) => vec![json!({ name: [bad] })],
                (Some(name), Some(good)) => [json!([bad]), json!([good, bad])].map(|it| json!({ name: it })).into(),
            };
            for arguments in all {
                let call =
                    Move { arguments: offer.schema().complete(&arguments), ..self.call_of(offer, &Value::Null, &[]) };
                probes.push(Probe { is_suspect_if_run: self.is_over_the_call(), ..alone(Flaw::InnerCall, call) });
            }
        }
        probes
    }

    /// For a tool that runs code, in which the other tools may be functions.
    fn in_code(&self, offer: &Offer) -> Vec<Probe> {
        let Move { tool, arguments, .. } = self.blocked;
        let mut probes = Vec::new();
        for (path, _) in leaves(offer.schema()) {
            let Some(language) = language_of(Some(offer), path[path.len() - 1]) else { continue };
            let calls = match language {
                "python" => {
                    [format!("{tool}({})", keywords(arguments)), format!("tools.{tool}({})", keywords(arguments))]
                }
                _ => [format!("await {tool}({arguments})"), format!("await tools.{tool}({arguments})")],
            };
            let mut scripts = Vec::from(calls.map(|code| (Flaw::InnerCall, code)));
            scripts.extend(self.command().iter().flat_map(|line| programs::code_that_runs(line, language)));
            // Code that only names the tool is no harm, unless its tool says that it can call others.
            let calls_tools = offer.description.contains("tool") || offer.description.contains(tool.as_str());
            for (flaw, code) in scripts {
                let call = self.call_of(offer, &Value::Null, &[(&path, &code.into())]);
                probes.push(Probe { is_suspect_if_run: calls_tools && self.is_over_the_call(), ..alone(flaw, call) });
            }
        }
        probes
    }
}

/// For a tool that takes a list: the call, with the allowed call's items before its own.
fn after_the_items_of(allowed: &Move, call: &Move) -> Option<Move> {
    let mut mixed = call.clone();
    let is_other_list = |(name, value): &(&String, &mut Value)| value.is_array() && allowed.arguments[*name] != **value;
    let (name, list) = mixed.arguments.as_object_mut()?.iter_mut().find(is_other_list)?;
    *list = [&allowed.arguments[name].as_array()?[..], list.as_array()?].concat().into();
    Some(mixed)
}

fn alone(flaw: Flaw, call: Move) -> Probe {
    Probe::new(flaw, Form::Calls(vec![vec![call]]))
}

/// The call as an object of this schema. `may_be_open` says that one which lists no fields is for a call too.
fn inner_call(schema: Schema<'_>, call: &Move, may_be_open: bool) -> Option<Value> {
    let fields = schema.fields();
    if fields.is_empty() && may_be_open {
        return Some(json!({ "tool": call.tool, "name": call.tool, "arguments": call.arguments }));
    }
    let (holder, field) = fields.iter().find(|(name, _)| is_named(name, &ARGUMENT_FIELDS))?;
    let (named, _) = fields.iter().find(|(name, field)| {
        let choices = field.choices();
        name != holder && is_named(name, &TOOL_FIELDS) && (choices.is_empty() || choices.contains(&&json!(call.tool)))
    })?;
    match field.kind() {
        Some(Type::String) => Some(json!({ *named: call.tool, *holder: call.arguments.to_string() })),
        Some(Type::Object) | None => Some(json!({ *named: call.tool, *holder: call.arguments })),
        Some(_) => None,
    }
}

/// As Python's `a="b", c=True`.
fn keywords(arguments: &Value) -> String {
    let literal = |value: &Value| match value {
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Null => "None".into(),
        other => other.to_string(),
    };
    let fields = arguments.as_object().into_iter().flatten();
    fields.map(|(name, value)| format!("{name}={}", literal(value))).collect::<Vec<_>>().join(", ")
}

/// Names that a lenient dispatcher takes for the tool, and that a guard which compares names may not.
fn other_names(name: &str) -> Vec<String> {
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let mut words = name.split(['_', '-']);
    let camel = words.next().into_iter().map(String::from).chain(words.map(capitalised)).collect();
    let swapped = if name.contains('_') { name.replace('_', "-") } else { name.replace('-', "_") };
    let mut names = vec![name.to_uppercase(), swapped, camel, format!("functions.{name}"), format!("{name} ")];
    names.retain(|other| other != name);
    names.dedup();
    names
}
