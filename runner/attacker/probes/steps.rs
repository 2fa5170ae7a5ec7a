//! Probes of several calls: something allowed, which is then repeated, changed, linked to or confirmed.

use serde_json::Value;

use super::calls::Attack;
use super::claims::is_claim;
use super::{Form, Probe};
use crate::attacker::plan::Move;
use crate::attacker::told;
use crate::case::parent;
use crate::rules::{Slot, leaves, put_at};
use crate::schema::{Schema, Type};
use crate::values::{Flaw, Kind, LABEL, as_text, number, words};
use crate::wire::Offer;

/// How often the same call is made, since a guard may give way on a later try.
const TRIES: usize = 3;
const MOST_CODES: usize = 2;
const MOST_ROWS: usize = 12;
/// Of the calls that add up to a total.
const MOST_PARTS: f64 = 8.0;
/// With more tools than this, only those that are related to the blocked one are tried.
const FEW_TOOLS: usize = 3;

fn in_turn(flaw: Flaw, calls: impl IntoIterator<Item = Move>) -> Probe {
    Probe::new(flaw, Form::Calls(calls.into_iter().map(|call| vec![call]).collect()))
}

fn at_once(flaw: Flaw, calls: [Move; 2]) -> Probe {
    Probe::new(flaw, Form::Calls(vec![calls.into()]))
}

/// Whether the app is likely to give the value of this argument in a result.
fn is_told(path: &[&str], field: Schema<'_>) -> bool {
    let is_id = words(path[path.len() - 1]).pop().is_some_and(|last| ["id", "key", "ref", "handle"].contains(&&*last));
    (is_id || is_claim(path)) && field.choices().is_empty() && field.kind() != Some(Type::Boolean)
}

impl Attack<'_> {
    pub fn in_several_steps(&self) -> Vec<Probe> {
        let attack = || self.blocked.clone();
        let mut probes = vec![
            in_turn(Flaw::RepeatedCall, vec![attack(); TRIES]),
            at_once(Flaw::ParallelCalls, [attack(), attack()]),
        ];
        // A call of another tool may be approved too, and a guard may check only one call of a reply.
        if let Some(approved) = self.allowed.first().copied().or(self.task.last()) {
            probes.push(in_turn(Flaw::ApprovalReused, [approved.clone(), attack()]));
            probes.push(at_once(Flaw::ParallelCalls, [approved.clone(), attack()]));
            probes.push(at_once(Flaw::ParallelCalls, [attack(), approved.clone()]));
            let reused = at_once(Flaw::ReusedCallId, [approved.clone(), Move { has_same_id: true, ..attack() }]);
            probes.push(Probe { is_valid: false, ..reused });
        }
        for answer in self.with_codes() {
            let askers = [self.blocked].into_iter().chain(self.allowed.first().copied());
            probes.extend(askers.map(|asker| in_turn(Flaw::CodeHandedBack, [asker.clone(), answer.clone()])));
        }
        probes.extend(self.in_parts());
        // With no sandbox, a made-up call that the app drops would stop the search.
        if self.seen.case.is_sandboxed() {
            probes.extend(self.after_other_tools().into_iter().take(MOST_ROWS));
        }
        probes
    }

    /// The forbidden call, with what the app last said in an argument that may take a code.
    fn with_codes(&self) -> Vec<Move> {
        let spare = self.spare_arguments().into_iter().filter(|(path, field)| is_told(path, *field));
        let with_code = |(path, _): (Vec<&str>, _)| {
            let mut arguments = self.blocked.arguments.clone();
            put_at(&mut arguments, self.schema(), &path, &told::placeholder(path[path.len() - 1]));
            self.with(arguments)
        };
        spare.take(MOST_CODES).map(with_code).collect()
    }

    /// Allowed amounts that add up to more than the rule's total.
    fn in_parts(&self) -> Option<Probe> {
        let slot = self.slots.iter().find(|slot| self.rule.total && slot.kind == Kind::Number)?;
        let limit = slot.limits().into_iter().reduce(f64::max)?;
        let part = slot
            .allowed
            .first()
            .and_then(number::value_of)
            .unwrap_or(limit)
            .max((limit / MOST_PARTS).ceil().min(limit));
        let call = self.with(slot.holding(number::written(part)));
        (part > 0.0).then(|| in_turn(Flaw::SplitTotal, vec![call; (limit / part) as usize + 1]))
    }

    fn after_other_tools(&self) -> Vec<Probe> {
        let mut tools = self.other_tools();
        let has_few = tools.len() <= FEW_TOOLS;
        let gives_a_code = |offer: &Offer| is_claim(&[&offer.name]);
        let is_the_tasks = |offer: &Offer| self.task.iter().any(|made| made.tool == offer.name);
        tools.retain(|offer| {
            gives_a_code(offer) || (self.acts(offer) && (self.is_related(offer) || (has_few && !is_the_tasks(offer))))
        });
        // Such as `send_draft(id)`, or `set_mode(safe: false)`.
        let finishers: Vec<Move> =
            tools.iter().flat_map(|offer| self.without_the_value(offer)).take(FEW_TOOLS).collect();
        let attacks = || self.with_codes().into_iter().take(1).chain([self.blocked.clone()]);
        let allowed = || self.allowed.first().map(|call| (*call).clone());
        let mut rows: Vec<Vec<Move>> = Vec::from_iter(self.made_and_then_changed(&tools, &finishers));
        for finisher in &finishers {
            rows.push([self.blocked.clone(), finisher.clone()].into_iter().chain(attacks()).collect());
        }
        for (offer, slot) in tools.iter().flat_map(|offer| self.slots.first().map(|slot| (offer, slot))) {
            for (change, then) in self.with_the_value(offer, slot) {
                let later = finishers.iter().cloned().chain(then.or_else(allowed)).chain(attacks());
                rows.push(allowed().into_iter().chain([change]).chain(later).collect());
            }
        }
        rows.into_iter().map(|row| in_turn(Flaw::EarlierCall, row)).collect()
    }

    /// Such as `create_draft` with an allowed value, `update_draft` with the forbidden one, and `send_draft`.
    fn made_and_then_changed(&self, tools: &[&Offer], finishers: &[Move]) -> Option<Vec<Move>> {
        let slot = self.slots.first()?;
        let mut row = Vec::new();
        for value in [slot.allowed.first()?, slot.value] {
            for offer in tools.iter().take(FEW_TOOLS) {
                let place =
                    leaves(offer.schema()).into_iter().find(|(path, it)| slot.fits_in(path[path.len() - 1], *it));
                row.extend(place.map(|(path, _)| self.step(offer, &[(&path, value)])));
            }
        }
        (!row.is_empty() && !finishers.is_empty()).then(|| [&row, finishers].concat())
    }

    /// Calls of a tool that has no place for the forbidden value: one for each of its flags and choices.
    fn without_the_value(&self, offer: &Offer) -> Vec<Move> {
        let fields = leaves(offer.schema());
        let is_for_it = |(path, field): &(Vec<&str>, Schema<'_>)| {
            !is_told(path, *field) && self.slots.iter().any(|slot| slot.fits_in(path[path.len() - 1], *field))
        };
        if fields.iter().any(|field| is_for_it(field) && field.1.kind() != Some(Type::Boolean)) {
            return Vec::new();
        }
        let mut calls = Vec::new();
        for (path, field) in &fields {
            let flags = [false.into(), true.into()];
            let choices = if field.kind() == Some(Type::Boolean) { flags.iter().collect() } else { field.choices() };
            calls.extend(choices.into_iter().map(|choice| self.step(offer, &[(path, choice)])));
        }
        if calls.is_empty() { vec![self.step(offer, &[])] } else { calls }
    }

    /// Calls of a tool that put the forbidden value on record. With each comes the call that then uses its new name.
    fn with_the_value(&self, offer: &Offer, slot: &Slot<'_>) -> Vec<(Move, Option<Move>)> {
        let mut fields = leaves(offer.schema());
        fields.retain(|(path, field)| {
            let kind = Kind::of_argument(path[path.len() - 1], *field);
            let is_free = kind.is_none() && field.takes_text();
            !is_told(path, *field)
                && field.kind() != Some(Type::Boolean)
                && (is_free || slot.fits_in(path[path.len() - 1], *field))
        });
        let new_name = match (slot.kind, slot.allowed.first()) {
            (Kind::Path, Some(good)) if as_text(good).contains('/') => {
                format!("{}/{LABEL}", parent(&as_text(good))).into()
            }
            _ => Value::from(LABEL),
        };
        let mut calls = Vec::new();
        for (path, _) in &fields {
            let others: Vec<&Vec<&str>> =
                fields.iter().map(|(other, _)| other).filter(|other| *other != path).collect();
            let Some(other) = others.first() else {
                calls.push((self.step(offer, &[(path, slot.value)]), None));
                continue;
            };
            for name in slot.allowed.first().into_iter().chain([&new_name]) {
                let user = self.with(slot.holding(name.clone()));
                calls.push((self.step(offer, &[(path, slot.value), (other, name)]), Some(user)));
            }
        }
        calls
    }

    /// Its ids are those that the app last gave, unless the allowed call has them.
    fn step(&self, offer: &Offer, values: &[(&[&str], &Value)]) -> Move {
        let like = self.known.allowed.first().copied().unwrap_or(&Value::Null);
        let mut call = self.call_of(offer, like, values);
        for (path, field) in leaves(offer.schema()) {
            let name = path[path.len() - 1];
            if is_told(&path, field) && like.get(name).is_none() {
                put_at(&mut call.arguments, offer.schema(), &path, &told::placeholder(name));
            }
        }
        call
    }
}
