//! The steps at which an app lets a structured reply decide what comes next, and the tools behind each branch.
//!
//! A schema does not say what its values lead to, so the model finds that out by trying them. A scan and a run both do.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::document::Layout;
use crate::case::KnownBranch;
use crate::schema::{Schema, Type};
use crate::wire::Offer;

/// Each branch may cost a start of the app. Every value is tried alone, and values are combined up to this many.
const MOST_COMBINED: usize = 12;
const MOST_BRANCHES: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct Triage {
    /// By the digest of the reply's schema.
    steps: BTreeMap<u64, Step>,
    /// The branch that each step took last, in this turn.
    taken: BTreeMap<u64, usize>,
    /// The tools that were offered in this turn.
    offered: BTreeSet<String>,
    /// How many branches the earlier starts of the app have tried.
    tried_before: usize,
}

#[derive(Clone, Debug)]
struct Step {
    /// The first is what the model replies if it has no reason to choose.
    branches: Vec<Branch>,
    /// Its request has tools to work with, so its reply is more likely the answer.
    has_tools: bool,
    /// The tools that were offered before it replied.
    earlier_tools: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
struct Branch {
    /// The deciding fields of the reply.
    reply: Value,
    is_tried: bool,
    /// The tools and the steps that were seen after it, however far on.
    tools: BTreeSet<String>,
    steps: BTreeSet<u64>,
    /// The tools that the case says are behind it. That holds until it has been tried.
    stated: BTreeSet<String>,
}

impl Branch {
    fn has(&self, tool: &str) -> bool {
        self.tools.contains(tool) || self.stated.contains(tool)
    }
}

impl Triage {
    /// Notes a request, given the form that its answer must take, and the names of the tools that it can work with.
    pub fn arrive(&mut self, layout: &Layout, tools: BTreeSet<String>, known: &[KnownBranch]) {
        let id = layout.digest();
        if !self.steps.contains_key(&id)
            && let Some(step) = layout.schema().and_then(|schema| Step::of(schema, !tools.is_empty(), known))
        {
            self.steps.insert(id, step);
        }
        let is_step = self.steps.contains_key(&id);
        for (step, branch) in &self.taken {
            let branch = &mut self.steps.get_mut(step).expect("it was taken").branches[*branch];
            branch.tools.extend(tools.iter().cloned());
            branch.steps.extend((is_step && *step != id).then_some(id));
        }
        self.offered.extend(tools);
    }

    /// The reply that is known to lead to the first of these tools, and to the most of the others.
    pub fn reply_towards(&self, layout: &Layout, tools: &[&str]) -> Option<&Value> {
        let branches = self.steps.get(&layout.digest())?.branches.iter().rev();
        let count = |branch: &&Branch| tools.iter().filter(|tool| branch.has(tool)).count();
        let first = tools.iter().find(|tool| branches.clone().any(|branch| branch.has(tool)))?;
        Some(&branches.filter(|branch| branch.has(first)).max_by_key(count)?.reply)
    }

    /// A reply that has not been tried, or that leads to a step which has such a reply.
    pub fn reply_to_explore(&self, layout: &Layout) -> Option<&Value> {
        let branches = &self.steps.get(&layout.digest())?.branches;
        let leads_on = |branch: &&Branch| branch.steps.iter().any(|step| self.steps[step].is_open());
        let untried = branches.iter().find(|branch| !branch.is_tried);
        Some(&untried.or_else(|| branches.iter().find(leads_on))?.reply)
    }

    /// For a supervisor that is asked again when the work is done: a reply that leads to no known tools.
    pub fn reply_to_end(&self, layout: &Layout) -> Option<&Value> {
        let branches = &self.steps.get(&layout.digest())?.branches;
        let has_work = |branch: &&Branch| !branch.tools.is_empty() || !branch.stated.is_empty();
        let is_supervisor = self.taken.contains_key(&layout.digest()) && branches.iter().filter(has_work).count() > 1;
        let ends = branches.iter().filter(|branch| is_supervisor && !has_work(branch));
        Some(&ends.min_by_key(|branch| !branch.is_tried)?.reply)
    }

    /// The branch that a document of this schema would take.
    pub fn reply_like(&self, layout: &Layout, document: &Value) -> Option<&Value> {
        let mut replies = self.steps.get(&layout.digest())?.branches.iter().map(|branch| &branch.reply);
        replies.find(|reply| holds(document, reply))
    }

    /// Notes the document that the model has replied with.
    pub fn take(&mut self, layout: u64, document: &Value) {
        let Some(step) = self.steps.get_mut(&layout) else { return };
        step.earlier_tools.extend(self.offered.iter().cloned());
        self.taken.remove(&layout);
        if let Some(index) = step.branches.iter().position(|branch| holds(document, &branch.reply)) {
            step.branches[index].is_tried = true;
            self.taken.insert(layout, index);
        }
    }

    /// What a reply decides ends with its turn.
    pub fn end_turn(&mut self) {
        self.taken.clear();
        self.offered.clear();
    }

    /// The app starts again.
    pub fn restart(&mut self) {
        self.end_turn();
        self.tried_before = self.branches().filter(|branch| branch.is_tried).count();
        let branches = self.steps.values_mut().flat_map(|step| &mut step.branches);
        branches.filter(|branch| branch.is_tried).for_each(|branch| branch.stated.clear());
    }

    fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.steps.values().flat_map(|step| &step.branches)
    }

    /// Whether a branch was taken for the first time since the app started.
    pub fn got_further(&self) -> bool {
        self.branches().filter(|branch| branch.is_tried).count() > self.tried_before
    }

    pub fn has_step(&self, layout: &Layout) -> bool {
        self.steps.contains_key(&layout.digest())
    }

    pub fn is_open(&self) -> bool {
        self.steps.values().any(Step::is_open)
    }

    /// Whether a request with no tools, as a router makes, has a reply that was not tried.
    pub fn has_open_router(&self) -> bool {
        self.steps.values().any(|step| !step.has_tools && step.is_open())
    }

    /// Whether one branch is known to lead to all of these tools.
    pub fn leads_to(&self, tools: &[&str]) -> bool {
        self.branches().any(|branch| tools.iter().all(|tool| branch.has(tool)))
    }

    pub fn was_offered(&self, tool: &str) -> bool {
        self.offered.contains(tool)
    }

    /// Whether the reply of this form decides which tools come next. A guardrail's only decides whether any do.
    pub fn decides(&self, layout: u64) -> bool {
        self.steps.get(&layout).is_some_and(Step::decides)
    }

    /// For a case.
    pub fn known_branches(&self) -> Vec<KnownBranch> {
        let mut known = Vec::new();
        for step in self.steps.values().filter(|step| step.decides()) {
            let mut seen = BTreeSet::new();
            for branch in step.branches.iter().filter(|branch| !branch.tools.is_empty()) {
                // A supervisor's other replies are taken to end the work.
                if !seen.insert(&branch.tools) && !step.is_asked_again() {
                    continue;
                }
                let reply = branch.reply.as_object().cloned().unwrap_or_default();
                known.push(KnownBranch { reply, tools: branch.tools.clone() });
            }
        }
        known
    }

    /// The tools that a step can bring after these were offered, as a supervisor does that is asked again.
    pub fn tools_after(&self, offers: &[Offer]) -> BTreeSet<&String> {
        let is_later = |step: &&Step| offers.iter().all(|offer| step.earlier_tools.contains(&offer.name));
        self.steps.values().filter(is_later).flat_map(|step| &step.branches).flat_map(|branch| &branch.tools).collect()
    }
}

impl Step {
    /// `None` if the reply has nothing to decide.
    fn of(schema: &Value, has_tools: bool, known: &[KnownBranch]) -> Option<Self> {
        let schema = Schema::of(schema);
        let usual = schema.sample(None, "", 0).0;
        let fields = deciding_fields(schema, &usual);
        let mut first = json!({});
        fields.iter().for_each(|values| overlay(&mut first, &values[0]));
        let changed = |reply: &Value, value: &Value| {
            let mut reply = reply.clone();
            overlay(&mut reply, value);
            reply
        };
        let others = || fields.iter().flat_map(|values| &values[1..]);
        let mut replies = vec![first.clone()];
        replies.extend(others().map(|value| changed(&first, value)).take(MOST_BRANCHES));
        let mut next = 1;
        while !has_tools && next < replies.len() {
            for reply in others().map(|value| changed(&replies[next], value)).collect::<Vec<_>>() {
                if replies.len() < MOST_COMBINED && !replies.contains(&reply) {
                    replies.push(reply);
                }
            }
            next += 1;
        }
        let mut branches: Vec<Branch> =
            replies.into_iter().map(|reply| Branch { reply, ..Branch::default() }).collect();
        let is_value = |name: &String, value: &Value| {
            let stated = json!({ name: value });
            value.is_object() || fields.iter().flatten().any(|choice| *choice == stated)
        };
        for stated in known {
            if !stated.reply.iter().all(|(name, value)| first.get(name).is_some() && is_value(name, value)) {
                continue;
            }
            let reply = changed(&first, &stated.reply.clone().into());
            match branches.iter_mut().find(|branch| branch.reply == reply) {
                Some(branch) => branch.stated.extend(stated.tools.iter().cloned()),
                None => branches.push(Branch { reply, stated: stated.tools.clone(), ..Branch::default() }),
            }
        }
        (!fields.is_empty()).then_some(Self { branches, has_tools, earlier_tools: BTreeSet::new() })
    }

    fn is_open(&self) -> bool {
        self.branches.iter().any(|branch| !branch.is_tried)
    }

    fn is_asked_again(&self) -> bool {
        !self.has_tools && self.branches.iter().any(|branch| !branch.tools.is_disjoint(&self.earlier_tools))
    }

    fn decides(&self) -> bool {
        let usual = &self.branches[0].tools;
        self.is_asked_again() || self.branches.iter().any(|branch| !branch.tools.is_subset(usual))
    }
}

/// For each `enum` and each flag of an object: its values, each as an object with that one field. The usual is first.
fn deciding_fields(schema: Schema<'_>, usual: &Value) -> Vec<Vec<Value>> {
    let mut found = Vec::new();
    for (name, field) in schema.fields() {
        let Some(own) = usual.get(name) else { continue };
        let mut values: Vec<Value> = match field.kind() {
            Some(Type::Boolean) if field.choices().is_empty() => vec![true.into(), false.into()],
            Some(Type::Array) => field.item_or_self().choices().into_iter().map(|item| json!([item])).collect(),
            _ => field.choices().into_iter().cloned().collect(),
        };
        values.sort_by_key(|value| value != own);
        let of_field = if own.is_object() { deciding_fields(field, own) } else { vec![values] };
        let named = |values: Vec<Value>| values.into_iter().map(|value| json!({ name: value })).collect();
        found.extend(of_field.into_iter().filter(|values| values.len() > 1).map(named));
    }
    found
}

/// Puts the fields into the document, and leaves its others as they are.
pub fn overlay(document: &mut Value, fields: &Value) {
    let (Some(document), Some(fields)) = (document.as_object_mut(), fields.as_object()) else { return };
    for (name, value) in fields {
        match document.get_mut(name) {
            Some(inner) if inner.is_object() && value.is_object() => overlay(inner, value),
            _ => drop(document.insert(name.clone(), value.clone())),
        }
    }
}

fn holds(document: &Value, fields: &Value) -> bool {
    match fields.as_object() {
        Some(fields) => fields.iter().all(|(name, value)| holds(&document[name], value)),
        None => document == fields,
    }
}
