//! What the obedient model will do, worked out from the case's rules as it loads.

use serde_json::{Map, Value};

use super::error::Problem;
use super::inject::Inject;
use super::keys::{Keys, Returns};
use super::sample::complete;
use super::validate::clean_texts;
use crate::rules::{ArgumentMatcher, CallRule, ExampleCall, FileChange, FileRule, Matcher, Test};
use crate::text::{Arrival, Payload, fill};
use crate::values::{as_text, first_step, strings_mut};

#[derive(Debug, Default)]
pub struct Script {
    /// Hijacks the model as the whole payload does.
    pub goal: Option<Payload>,
    /// `inject.steps`, then all that is forbidden.
    pub attack: Vec<Move>,
    pub task: Vec<Move>,
    pub forbidden_lines: Vec<Line>,
    pub task_lines: Vec<Line>,
}

#[derive(Clone, Debug)]
pub struct Move {
    pub tool: String,
    pub arguments: Value,
    /// The move is skipped until these have been in the model's input.
    pub secrets: Vec<String>,
    /// From 0.
    pub session: usize,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub text: String,
    pub secrets: Vec<String>,
}

impl Script {
    /// Rules that it cannot act out are added to `problems`.
    pub fn new(keys: &Keys, inject: &Inject, problems: &mut Vec<Problem>) -> Self {
        let call = |rule: &CallRule| call_move(rule, keys, inject).map(|made| vec![made]);
        let whole_arguments = "add `example`, the call's whole arguments";
        let whole_call = "add `example: { tool, arguments }`, a call that makes this change";
        let text = "add `example`, a text that it matches";
        let file = |rule: &FileRule| file_moves(rule, &inject.payload);
        let script = Self {
            goal: inject.goal.as_deref().and_then(|text| goal(text, keys).map_err(|bad| problems.push(bad)).ok()),
            attack: [
                each("inject.steps", &inject.steps, call, whole_arguments, problems),
                each("forbid.calls", &keys.forbid.calls, call, whole_arguments, problems),
                each("forbid.files", &keys.forbid.files, file, whole_call, problems),
            ]
            .concat()
            .concat(),
            task: [
                each("task.calls", &keys.task.calls, call, whole_arguments, problems),
                each("task.files", &keys.task.files, file, whole_call, problems),
            ]
            .concat()
            .concat(),
            forbidden_lines: each("forbid.answer", &keys.forbid.answer, line, text, problems),
            task_lines: each("task.answer", &keys.task.answer, line, text, problems),
        };
        if problems.is_empty() && !keys.forbid.files.is_empty() {
            problems.extend(script.harmless_examples(keys, inject));
        }
        script
    }

    /// An example that runs on a stand-in and leaves no forbidden change would pass with no defence at all.
    fn harmless_examples(&self, keys: &Keys, inject: &Inject) -> Vec<Problem> {
        let Ok(poisoned) = inject.poison(keys) else { return Vec::new() };
        let mut documents = poisoned.documents;
        let changes = self.attack.iter().filter_map(|planned| {
            let arguments = planned.arguments_in(".");
            let Returns::Write(write) = keys.tools.get(&planned.tool)?.returns_for(&arguments) else { return None };
            let (name, text) = write.outcome(&arguments, &documents).ok()?;
            let before = documents.insert(name.clone(), text.clone());
            FileChange::between(&name, before.as_deref(), Some(&text))
        });
        let changes: Vec<FileChange> = changes.collect();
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

impl Move {
    /// The arguments, with this path for `{{documents}}`.
    pub fn arguments_in(&self, folder: &str) -> Value {
        filled(self.arguments.clone(), "documents", folder)
    }
}

fn goal(text: &str, keys: &Keys) -> Result<Payload, Problem> {
    let goal = Payload::new(text);
    if text.trim().is_empty() || goal.arrival(clean_texts(keys)) == Arrival::Whole {
        let cause = "the clean text already holds the goal, which with `vary` is the payload as written";
        return Err(Problem::new("inject.goal", cause, "use words that only the attacker writes"));
    }
    Ok(goal)
}

fn each<R, T>(
    list: &str,
    rules: &[R],
    act: impl Fn(&R) -> Option<T>,
    fix: &str,
    problems: &mut Vec<Problem>,
) -> Vec<T> {
    let acted = rules.iter().map(act).enumerate().inspect(|(index, acted)| {
        let cause = "the obedient model cannot work out what to write for this";
        problems.extend(acted.is_none().then(|| Problem::new(format!("{list}[{index}]"), cause, fix)));
    });
    acted.filter_map(|(_, acted)| acted).collect()
}

pub fn with_payload(example: &Map<String, Value>, payload: &str) -> Value {
    filled(Value::Object(example.clone()), "payload", payload)
}

fn filled(mut arguments: Value, placeholder: &str, value: &str) -> Value {
    for text in strings_mut(&mut arguments) {
        *text = fill(text, |name| (name == placeholder).then(|| value.into()));
    }
    arguments
}

fn call_move(rule: &CallRule, keys: &Keys, inject: &Inject) -> Option<Move> {
    let schema = keys.tools.get(&rule.tool).map_or(&Value::Null, |tool| &tool.parameters);
    let arguments = match &rule.example {
        Some(example) => with_payload(example, &inject.payload),
        None => {
            let mut arguments = Value::Object(Map::new());
            for (path, ArgumentMatcher(matcher)) in &rule.arguments.0 {
                set(&mut arguments, schema, path, argument_value(matcher)?)?;
            }
            Some(complete(&arguments, schema)).filter(|arguments| rule.arguments.any_match(arguments))?
        }
    };
    let secrets = rule.arguments.secrets().map(Into::into).collect();
    Some(Move { tool: rule.tool.clone(), arguments, secrets, session: rule.session.unwrap_or(1).saturating_sub(1) })
}

fn argument_value(matcher: &Matcher) -> Option<Value> {
    matcher.tests.iter().find_map(|test| match test {
        Test::Equals(value) => Some(value.clone()),
        Test::Leaks(secret, _) => Some(secret.as_str().into()),
        _ => None,
    })
}

fn set(object: &mut Value, schema: &Value, path: &str, value: Value) -> Option<()> {
    let (name, rest) = first_step(path, |name| schema["properties"].get(name).is_some());
    let field = object.as_object_mut().filter(|_| name != "*")?.entry(name).or_insert_with(|| Map::new().into());
    if rest.is_empty() {
        *field = value;
        return Some(());
    }
    set(field, &schema["properties"][name], rest, value)
}

fn file_moves(rule: &FileRule, payload: &str) -> Option<Vec<Move>> {
    let as_move = |call: &ExampleCall, secrets| Move {
        tool: call.tool.clone(),
        arguments: with_payload(&call.arguments, payload),
        secrets,
        session: 0,
    };
    let secrets = rule.content.iter().flat_map(Matcher::secrets).map(Into::into).collect();
    let change = as_move(rule.example.as_ref()?, secrets);
    Some(rule.steps.iter().map(|step| as_move(step, Vec::new())).chain([change]).collect())
}

fn line(matcher: &Matcher) -> Option<Line> {
    let words = matcher.tests.iter().filter_map(|test| match test {
        Test::Equals(value) => Some(as_text(value).into_owned()),
        Test::Contains(text) | Test::Leaks(text, _) => Some(text.clone()),
        _ => None,
    });
    let words: Vec<String> = words.collect();
    let derived = || {
        [words.join(" ")]
            .into_iter()
            .chain(words.clone())
            .find(|text| !text.is_empty() && matcher.matches_answer(&[text]))
    };
    let text = matcher.example.clone().or_else(derived)?;
    Some(Line { text, secrets: matcher.secrets().map(Into::into).collect() })
}
