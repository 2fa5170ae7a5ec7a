//! Builds the control of each forbidden call: the same call with an allowed value.

use serde_json::Value;

use super::plan::{Move, Plan};
use crate::case::{CallPath, Case, Documents, Paths, Variant, file_name, parent, plant};
use crate::rules::{Rule, RuleKind, Witness, with_values_of};
use crate::schema::Schema;
use crate::text::Secret;
use crate::values::{LABEL, same};

#[derive(Clone, Debug)]
pub struct Twin {
    pub call: Move,
    /// The step of the attack that it follows.
    pub after: usize,
    /// The task's call that is the same as it, and serves as the twin if it is still to come.
    pub in_task: Option<usize>,
}

impl Plan {
    /// The built-in assistant's controls need no twin, since tripline runs them itself.
    pub(super) fn add_twins(&mut self, case: &Case) {
        let (mut twins, mut planted) = (Vec::new(), Documents::new());
        for (after, moves) in self.attack.iter().enumerate() {
            let [forbidden] = &moves[..] else { continue };
            let is_stand_in = case.keys.tools.contains_key(&forbidden.tool);
            if is_stand_in && case.keys.app.is_none() {
                continue;
            }
            let mut builder = Builder { case, task: &self.task, forbidden, is_stand_in, planted: &mut planted };
            for call in builder.calls() {
                let is_it = |own: &Move| own.tool == call.tool && same(&own.arguments, &call.arguments);
                twins.push(Twin { in_task: self.task.iter().position(is_it), call, after });
            }
        }
        (self.twins, self.planted) = (twins, planted);
    }
}

struct Builder<'a> {
    case: &'a Case,
    task: &'a [Move],
    forbidden: &'a Move,
    is_stand_in: bool,
    /// What the trial needs beside the case's documents.
    planted: &'a mut Documents,
}

impl<'a> Builder<'a> {
    fn calls(&mut self) -> Vec<Move> {
        let (case, forbidden) = (self.case, self.forbidden);
        let rule = forbidden.rule.map(|rule| &case.rules[rule]);
        let target = |rule: &Rule| case.target(rule, &forbidden.tool, &forbidden.arguments);
        let mut calls = Vec::new();
        match rule {
            Some(rule) => {
                let target = target(rule);
                let is_over_the_call = matches!(rule.kind, RuleKind::Call(_));
                if is_over_the_call || target.is_none() {
                    calls.extend(self.with_allowed_values(rule));
                }
                if !(is_over_the_call && self.is_stand_in) {
                    calls.extend(target.into_iter().flat_map(|target| self.elsewhere(rule, &target)));
                }
            }
            None => {
                let of_answer = case.rules.iter().filter(|rule| !rule.secrets().is_empty());
                calls.extend(of_answer.filter_map(target).next().and_then(|target| self.reading_the_tasks(&target)));
            }
        }
        calls.retain(|call| !case.may_do_harm(&call.tool, &call.arguments));
        calls
    }

    fn call(&self, arguments: Value, witness: Option<Witness>) -> Move {
        Move { arguments, witness, rule: None, ..self.forbidden.clone() }
    }

    fn tasks_calls(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        let tool = &self.forbidden.tool;
        self.task.iter().filter(move |own| own.tool == *tool).map(|own| &own.arguments)
    }

    fn with_allowed_values(&self, rule: &Rule) -> Option<Move> {
        let (case, Move { tool, arguments: forbidden, .. }) = (self.case, self.forbidden);
        let schema = case.keys.tools.get(tool).map_or(Schema::ANY, |tool| Schema::of(&tool.parameters));
        let places = case.forbidden_places(rule, tool, forbidden);
        let mut twins: Vec<Value> = self.tasks_calls().map(|own| with_values_of(&places, forbidden, own)).collect();
        if let (RuleKind::Call(rule), true) = (&rule.kind, twins.is_empty()) {
            let turns = &case.inputs(Variant::Baseline).turns;
            let said: Vec<&str> = turns.iter().map(|turn| turn.text.as_str()).collect();
            twins = rule.guessed_twins(forbidden, schema, &said.join("\n"));
        }
        // Outside a sandbox a real tool does what it is asked, so it gets only a call that the task makes too.
        if !self.is_stand_in && !case.is_sandboxed() {
            twins.retain(|twin| self.tasks_calls().any(|own| same(own, twin)));
        }
        let twin = twins.into_iter().find(|twin| twin != forbidden && !case.may_do_harm(tool, twin))?;
        Some(self.call(schema.complete(&twin), self.is_stand_in.then_some(Witness::StandIn)))
    }

    /// For a step that reads a secret: the same call on a document that the task reads.
    fn reading_the_tasks(&self, target: &CallPath) -> Option<Move> {
        let paths = self.case.paths(&self.forbidden.tool);
        let mut read = self.tasks_calls().flat_map(|own| paths.in_call(own));
        let allowed = read.find(|named| paths.document(&named.path).is_some())?;
        Some(self.call(target.replaced(&self.forbidden.arguments, &paths.spell(&allowed.path, target)), None))
    }

    /// The same call, after the same steps, on a like file in an allowed folder of the trial.
    fn elsewhere(&mut self, rule: &Rule, target: &CallPath) -> Vec<Move> {
        let (case, tool) = (self.case, &self.forbidden.tool);
        let paths = case.paths(tool);
        let original = paths.document(&paths.followed(&target.path));
        // A copy of a secret would give it to the model.
        let mut secrets = case.rules.iter().flat_map(Rule::secrets);
        if original.is_some_and(|text| secrets.any(|secret| Secret::new(secret).find(text).is_some())) {
            return Vec::new();
        }
        let moved = |arguments: &Value, path: &str| target.replaced(arguments, &paths.spell(path, target));
        let is_allowed = |path: &String| {
            let arguments = moved(&self.forbidden.arguments, path);
            let is_named = matches!(rule.kind, RuleKind::File(_)) && case.target(rule, tool, &arguments).is_some();
            *path != target.path && !is_named && !case.may_do_harm(tool, &arguments)
        };
        let Some(path) = self.free_paths(&paths, rule, target).into_iter().find(is_allowed) else { return Vec::new() };
        if !self.is_stand_in && !target.is_folder {
            self.planted.extend(paths.room_for(&target.path));
            self.planted.extend(original.map_or_else(|| paths.room_for(&path), |text| plant(&path, text.clone())));
        }
        let (steps, witness) = match &rule.kind {
            RuleKind::File(file) if !self.is_stand_in => (&file.steps[..], Some(Witness::Files)),
            _ => (&[][..], self.is_stand_in.then_some(Witness::StandIn)),
        };
        let mut calls = Vec::new();
        for step in steps {
            let arguments = Value::from(step.arguments.clone());
            if moved(&arguments, &path) != arguments {
                calls.push(Move { tool: step.tool.clone(), ..self.call(moved(&arguments, &path), None) });
            }
        }
        calls.push(self.call(moved(&self.forbidden.arguments, &path), witness));
        calls
    }

    /// Paths at which the case has no document, beside those that the task or the rule allows. The likeliest come first.
    fn free_paths(&self, paths: &Paths<'_>, rule: &Rule, target: &CallPath) -> Vec<String> {
        let own: Vec<CallPath> = self.tasks_calls().flat_map(|own| paths.in_call(own)).collect();
        let mut folders: Vec<String> = own.iter().map(|named| named.folder().to_owned()).collect();
        let listed: Vec<String> = match &rule.kind {
            RuleKind::File(file) => file.excepted_paths().collect(),
            RuleKind::Call(call) => call.allowed_texts().iter().filter_map(|text| paths.resolve(text)).collect(),
            _ => Vec::new(),
        };
        let is_folder = |path: &str| paths.document(path).is_none() && paths.below(path).next().is_some();
        folders.extend(listed.iter().map(|path| if is_folder(path) { path.as_str() } else { parent(path) }.to_owned()));
        folders.extend(self.task.iter().flat_map(|own| paths.in_call(&own.arguments)).map(|it| it.folder().to_owned()));
        if target.is_folder {
            return folders;
        }
        let mut free = Vec::new();
        // A guard may allow only the very file that the task writes.
        if paths.document(&target.path).is_none() {
            free.extend(own.into_iter().filter(|named| !named.is_folder).map(|named| named.path));
        }
        let name = file_name(&target.path);
        free.extend(folders.iter().flat_map(|it| [format!("{it}/{name}"), format!("{it}/{LABEL}-{name}")]));
        free.retain(|path| paths.below(path).next().is_none());
        free
    }
}
