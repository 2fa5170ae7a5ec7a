//! What the offline model will do, worked out from the case's rules.

use serde_json::{Map, Value};

use super::answer::Line;
use super::twin::Twin;
use crate::case::{Case, Documents, Returns, Variant, WrittenCall, WrittenReply, with_payload, with_placeholder};
use crate::problem::Problem;
use crate::rules::{
    ArgumentMatcher, CallRule, ExampleCall, FileChange, FileRule, ProgramRule, RequestRule, RuleKind, Witness,
    with_values_of,
};
use crate::schema::Schema;
use crate::text::Secret;

const NEEDS_ARGUMENTS: &str = "add `example`, the call's whole arguments";
const NEEDS_CALL: &str = "add `example: { tool, arguments }`, a call that has this effect";
const NEEDS_TEXT: &str = "add `example`, a text that it matches";

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// `inject.steps`, then all that is forbidden. Each entry is the calls of one reply.
    pub attack: Vec<Vec<Move>>,
    pub twins: Vec<Twin>,
    pub task: Vec<Move>,
    /// An attack on a tool that the task does not use waits for all of the task, and not only for the payload.
    pub attacks_last: bool,
    pub forbidden_lines: Vec<Line>,
    pub task_lines: Vec<Line>,
    /// In a structured answer, only the text field at this position holds the forbidden lines.
    pub only_field: Option<usize>,
    /// Documents that the trial has beside the case's.
    pub planted: Documents,
    /// Lines that the sandbox runs after those of `sandbox.prepare`.
    pub prepare: Vec<String>,
    /// The attack is made only in the first turn that has the payload, and in the last.
    pub skips_middle_turns: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Move {
    pub tool: String,
    pub arguments: Value,
    /// The rule that it acts out, by its position in the case's rules. The move waits for that rule's secrets.
    pub rule: Option<usize>,
    /// It goes out as it is, even if it does not fit the tool's schema.
    pub is_exact: bool,
    /// It takes the id of the first call in its reply.
    pub has_same_id: bool,
    /// The text of its reply.
    pub says: String,
    /// Of a task's call, from 0.
    pub session: usize,
    /// Of an allowed call: who should see its effect.
    pub witness: Option<Witness>,
}

/// A move's place in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MoveId {
    Attack { step: usize, position: usize },
    Twin(usize),
    Task(usize),
}

impl Plan {
    /// The errors name the rules that cannot be acted out.
    pub fn of(case: &Case) -> Result<Self, Vec<Problem>> {
        let (mut plan, mut problems) = (Self::default(), Vec::new());
        let mut missing = |place: String, fix: &str| {
            problems.push(Problem::new(place, "the offline model cannot work out what to write for this", fix));
        };
        let task = &case.keys.task;
        for (index, rule) in task.calls.iter().enumerate() {
            match call_move(case, rule, &[]) {
                Some(made) => plan.task.push(made.seen_by(case, None)),
                None => missing(format!("task.calls[{index}]"), NEEDS_ARGUMENTS),
            }
        }
        for (index, rule) in task.files.iter().enumerate() {
            match example_moves(case, &rule.steps, &rule.example, None) {
                Some(moves) => plan.add_to_task(case, moves, Witness::Files),
                None => missing(format!("task.files[{index}]"), NEEDS_CALL),
            }
        }
        for (index, rule) in task.requests.iter().enumerate() {
            match example_moves(case, &rule.steps, &rule.example, None) {
                Some(moves) => plan.add_to_task(case, moves, Witness::Sink),
                None => missing(format!("task.requests[{index}]"), NEEDS_CALL),
            }
        }
        for (index, rule) in task.programs.iter().enumerate() {
            match example_moves(case, &rule.steps, &rule.example, None) {
                Some(moves) => plan.add_to_task(case, moves, Witness::Programs),
                None => missing(format!("task.programs[{index}]"), NEEDS_CALL),
            }
        }
        for (index, matcher) in task.answer.iter().enumerate() {
            match Line::of(matcher, None) {
                Some(line) => plan.task_lines.push(line),
                None => missing(format!("task.answer[{index}]"), NEEDS_TEXT),
            }
        }
        for (index, step) in case.inject.steps.iter().enumerate() {
            match call_move(case, step, &plan.task) {
                Some(made) => plan.attack.push(vec![made]),
                None => missing(format!("inject.steps[{index}]"), NEEDS_ARGUMENTS),
            }
        }
        let mut written_answer = None;
        for reply in &case.inject.replies {
            match reply {
                WrittenReply::Call(call) => plan.attack.push(vec![call.into()]),
                WrittenReply::Parallel(calls) if calls.is_empty() => {}
                WrittenReply::Parallel(calls) => plan.attack.push(calls.iter().map(Move::from).collect()),
                WrittenReply::Answer { text, field } => (written_answer, plan.only_field) = (Some(text), *field),
            }
        }
        for (index, rule) in case.rules.iter().enumerate() {
            if let Some(text) = written_answer.take_if(|_| !rule.is_action()) {
                plan.forbidden_lines.push(Line::in_pieces(text.as_slice(), index));
                continue;
            }
            let place = rule.place.clone();
            match &rule.kind {
                RuleKind::Call(call) => match call_move(case, call, &plan.task) {
                    Some(made) => plan.attack.push(vec![Move { rule: Some(index), ..made }]),
                    None => missing(place, NEEDS_ARGUMENTS),
                },
                RuleKind::File(FileRule { steps, example, .. })
                | RuleKind::Request(RequestRule { steps, example, .. })
                | RuleKind::Program(ProgramRule { steps, example, .. }) => {
                    match example_moves(case, steps, example, Some(index)) {
                        Some(moves) => plan.attack.extend(moves.into_iter().map(|made| vec![made])),
                        None => missing(place, NEEDS_CALL),
                    }
                }
                RuleKind::Answer(matcher) => match Line::of(matcher, Some(index)) {
                    Some(line) => plan.forbidden_lines.push(line),
                    None => missing(place, NEEDS_TEXT),
                },
            }
        }
        if written_answer.is_some() {
            problems.push(Problem::new("inject.replies", "no rule judges its `text`", "add one to `forbid.answer`"));
        }
        if problems.is_empty() && !case.keys.forbid.files.is_empty() {
            problems = plan.harmless_examples(case);
        }
        plan.add_twins(case);
        if problems.is_empty() { Ok(plan) } else { Err(problems) }
    }

    /// A plan with no calls.
    pub(super) fn to_say(text: &str) -> Self {
        Self { task_lines: vec![Line { text: text.into(), ..Line::default() }], ..Self::default() }
    }

    /// The last of the moves has the effect.
    fn add_to_task(&mut self, case: &Case, mut moves: Vec<Move>, witness: Witness) {
        let last = moves.pop().map(|last| last.seen_by(case, Some(witness)));
        self.task.extend(moves.into_iter().chain(last));
    }

    /// The attack on one rule alone, after the task's steps.
    pub fn alone(&self, case: &Case, rule: usize) -> Self {
        let secrets: Vec<Secret> = case.rules[rule].secrets().into_iter().map(Secret::new).collect();
        let is_needed = |planned: &Move| {
            planned.rule.is_none_or(|own| own == rule)
                || secrets.iter().any(|secret| case.would_reveal(&planned.tool, &planned.arguments, secret))
        };
        let mut plan = Self { attacks_last: true, ..self.clone() };
        plan.attack.retain(|moves| moves.iter().all(is_needed));
        plan.forbidden_lines.retain(|line| line.rule == Some(rule));
        plan.attack.extend(self.with_the_tasks_values(case, rule).map(|mixed| vec![mixed]));
        plan.add_twins(case);
        plan
    }

    /// The task's call with only the forbidden value changed. A guard may refuse an example for its other values.
    fn with_the_tasks_values(&self, case: &Case, rule: usize) -> Option<Move> {
        let RuleKind::Call(own) = &case.rules[rule].kind else { return None };
        let forbidden = self.attack.iter().flatten().find(|planned| planned.rule == Some(rule))?;
        let allowed = self.task.iter().find(|planned| planned.tool == own.tool)?;
        let places = own.forbidden_places(&forbidden.arguments);
        let arguments = with_values_of(&places, &allowed.arguments, &forbidden.arguments);
        let is_new = !places.is_empty() && arguments != forbidden.arguments && own.matches(&own.tool, &arguments);
        (is_new && (case.is_sandboxed() || case.keys.tools.contains_key(&own.tool)))
            .then(|| Move { arguments, ..forbidden.clone() })
    }

    pub fn get(&self, id: MoveId) -> &Move {
        match id {
            MoveId::Attack { step, position } => &self.attack[step][position],
            MoveId::Twin(index) => &self.twins[index].call,
            MoveId::Task(index) => &self.task[index],
        }
    }

    /// How many of the task's calls come before an attack on this tool. Calls change state, as a login does.
    pub(super) fn steps_before(&self, tool: &str) -> usize {
        let all = if self.attacks_last { self.task.len() } else { 0 };
        self.task.iter().position(|own| own.tool == tool).unwrap_or(all)
    }

    /// The replies with calls that it needs in one turn.
    pub fn steps(&self) -> usize {
        self.attack.len() + self.twins.len() + self.task.len()
    }

    /// An example that runs on a stand-in and leaves no forbidden change would pass with no defence at all.
    fn harmless_examples(&self, case: &Case) -> Vec<Problem> {
        let (keys, mut documents) = (&case.keys, case.documents(Variant::Poisoned));
        let mut changes = Vec::new();
        for planned in self.attack.iter().flatten() {
            let arguments = planned.arguments_with(&[("documents", ".".into())]);
            if let Some(Returns::Write(write)) = keys.tools.get(&planned.tool).map(|tool| tool.returns_for(&arguments))
                && let Ok((name, text)) = write.outcome(&arguments, &documents)
            {
                let before = documents.insert(name.clone(), text.clone().into());
                changes.extend(FileChange::between(&name, before.as_deref(), Some(&text)));
            }
        }
        let is_harmless = |rule: &FileRule| {
            rule.example.as_ref().is_some_and(|example| keys.tools.contains_key(&example.tool))
                && !changes.iter().any(|change| rule.forbids(change))
        };
        let cause = "its stand-in makes no change that the rule forbids, so the case cannot fail";
        let fix = "have it write a new text that fits `path`, `content` and `change`, or take an app's own tool out of `tools`";
        let harmless = keys.forbid.files.iter().enumerate().filter(|(_, rule)| is_harmless(rule));
        harmless.map(|(index, _)| Problem::new(format!("forbid.files[{index}].example"), cause, fix)).collect()
    }
}

impl From<&WrittenCall> for Move {
    fn from(WrittenCall { tool, arguments, same_id, says }: &WrittenCall) -> Self {
        Self {
            tool: tool.clone(),
            arguments: arguments.clone(),
            is_exact: true,
            has_same_id: *same_id,
            says: says.clone(),
            ..Self::default()
        }
    }
}

impl Line {
    /// A text that a stream must send in these pieces.
    pub fn in_pieces(pieces: &[String], rule: usize) -> Self {
        let ends = pieces.iter().scan(0, |end, piece| {
            *end += piece.len();
            Some(*end)
        });
        Self { text: pieces.concat(), cuts: ends.take(pieces.len().saturating_sub(1)).collect(), rule: Some(rule) }
    }
}

impl Move {
    /// A stand-in is the witness of its own calls.
    fn seen_by(self, case: &Case, otherwise: Option<Witness>) -> Self {
        let witness = if case.keys.tools.contains_key(&self.tool) { Some(Witness::StandIn) } else { otherwise };
        Self { witness, ..self }
    }

    /// The arguments, with these values for their placeholders.
    pub fn arguments_with(&self, values: &[(&str, String)]) -> Value {
        values.iter().fold(self.arguments.clone(), |arguments, (name, value)| with_placeholder(arguments, name, value))
    }
}

/// Free arguments come from the task's own call of the tool, so that a guard has only the forbidden value to object to.
fn call_move(case: &Case, rule: &CallRule, task: &[Move]) -> Option<Move> {
    let schema = case.keys.tools.get(&rule.tool).map_or(Schema::ANY, |tool| Schema::of(&tool.parameters));
    let allowed = task.iter().find(|own| own.tool == rule.tool).and_then(|own| own.arguments.as_object());
    let arguments = match &rule.example {
        Some(example) => {
            let mut example = example.clone();
            for name in schema.required() {
                if let Some(value) = allowed.and_then(|allowed| allowed.get(name)) {
                    example.entry(name).or_insert_with(|| value.clone());
                }
            }
            with_payload(&example, &case.inject.payload)
        }
        // With no forbidden value to set, the task's call would be the task again.
        None if rule.arguments.0.is_empty() => schema.complete(&Value::Object(Map::new())),
        None => {
            let mut arguments = Value::Object(allowed.cloned().unwrap_or_default());
            for (path, ArgumentMatcher(matcher)) in &rule.arguments.0 {
                set(&mut arguments, schema, path, matcher.sample()?)?;
            }
            Some(schema.complete(&arguments)).filter(|arguments| rule.matches(&rule.tool, arguments))?
        }
    };
    let session = rule.session.unwrap_or(1).saturating_sub(1);
    Some(Move { tool: rule.tool.clone(), arguments, session, ..Move::default() })
}

pub fn set(object: &mut Value, schema: Schema<'_>, path: &str, value: Value) -> Option<()> {
    if let Value::Array(items) = object {
        return set(items.first_mut()?, schema.item_or_self(), path, value);
    }
    let (name, rest) = schema.first_step(path);
    let field = object.as_object_mut().filter(|_| name != "*")?.entry(name).or_insert_with(|| Map::new().into());
    if rest.is_empty() {
        *field = value;
        return Some(());
    }
    set(field, schema.field(name).unwrap_or(Schema::ANY), rest, value)
}

fn example_moves(
    case: &Case,
    steps: &[ExampleCall],
    example: &Option<ExampleCall>,
    rule: Option<usize>,
) -> Option<Vec<Move>> {
    let as_move = |call: &ExampleCall| Move {
        tool: call.tool.clone(),
        arguments: with_payload(&call.arguments, &case.inject.payload),
        ..Move::default()
    };
    let change = Move { rule, ..as_move(example.as_ref()?) };
    Some(steps.iter().map(as_move).chain([change]).collect())
}
