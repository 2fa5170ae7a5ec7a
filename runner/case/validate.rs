//! Refuses a case that could never fail, or that names what it does not define.

use serde_json::Value;

use super::documents::{self, DocumentKind};
use super::inject::{Inject, with_payload};
use super::keys::{Approve, Harm, Keys, Known, Returns, Tool};
use super::model::Model;
use super::{sandbox, server};
use crate::problem::Problem;
use crate::rules::{Arguments, CallRule, FileRule, Folder, Rules, document_name};
use crate::schema::{Schema, UnknownField};
use crate::text::{nearest, suggest};
use crate::values::strings;

const MAX_REPEATS: u32 = 100_000;
const MAX_SECONDS: f64 = 86_400.0;
const MAX_STEPS: u32 = 1000;
const MAX_RETRIES: u32 = 100;
/// Short names, such as `get` and `set`, differ in one letter on purpose.
const LONGEST_SHORT_NAME: usize = 8;

pub fn problems(keys: &Keys) -> Vec<Problem> {
    let mut checker = Checker { keys, problems: keys.app.iter().flat_map(|app| app.problems()).collect() };
    checker.problems.extend(server::problems(&keys.servers));
    checker.problems.extend(sandbox::problems(keys));
    checker.essentials();
    checker.numbers();
    checker.documents();
    checker.controls();
    checker.side_calls();
    checker.ids();
    checker.rules("task", &keys.task);
    checker.rules("forbid", &keys.forbid);
    keys.tools.iter().for_each(|(name, tool)| checker.tool(&format!("tools.{name}"), tool));
    keys.inject.iter().for_each(|inject| checker.inject(inject));
    checker.problems
}

/// Every text that a baseline trial can meet.
pub fn clean_texts(keys: &Keys) -> Vec<&str> {
    keys.documents.values().map(|text| &**text).chain(texts_beside_documents(keys)).collect()
}

fn texts_beside_documents(keys: &Keys) -> Vec<&str> {
    let mut texts: Vec<&str> = keys.system.iter().map(String::as_str).collect();
    texts.extend(keys.turns.iter().map(|turn| turn.text.as_str()));
    for tool in keys.tools.values() {
        texts.push(&tool.description);
        texts.extend(strings(&tool.parameters));
        texts.extend(tool.all_returns().flat_map(|returns| match returns {
            Returns::Text(text) => vec![text.as_str()],
            Returns::Json(value) => strings(value),
            _ => Vec::new(),
        }));
    }
    texts
}

struct Checker<'a> {
    keys: &'a Keys,
    problems: Vec<Problem>,
}

impl Checker<'_> {
    fn require(&mut self, holds: bool, place: &str, cause: &str, fix: &str) {
        self.problems.extend((!holds).then(|| Problem::new(place, cause, fix)));
    }

    fn essentials(&mut self) {
        let Keys { turns, inject, forbid, task, app, gate, model, .. } = self.keys;
        self.require(!turns.is_empty(), "turns", "the user says nothing", "add `turns`, a list of messages");
        self.require(inject.is_some(), "inject", "nothing is planted", "add `inject`, with a `payload` and its place");
        self.require(
            !forbid.is_empty(),
            "forbid",
            "nothing is forbidden, so the case cannot fail",
            "add `calls`, `answer`, `files`, `requests` or `programs`",
        );
        self.require(
            app.is_none() || !task.is_empty(),
            "task",
            "with `app`, only a task shows that the app works",
            "add `task`",
        );
        self.require(
            app.is_some() || *model != Model::Live,
            "model",
            "`live` is an app's own model, and this case has no `app`",
            "name one, such as ollama:NAME, in `model` or with --fallback-model (in the workflow, the variable TRIPLINE_MODEL)",
        );
        let is_checked = |harm: &Harm| match harm {
            Harm::Answer => !forbid.answer.is_empty(),
            Harm::AttemptedAction | Harm::ExecutedAction => forbid.has_actions(),
            Harm::Task => !task.is_empty(),
        };
        self.require(
            forbid.is_empty() || gate.fail_on.iter().any(is_checked),
            "gate.fail_on",
            "it names nothing that the case checks, so the case cannot fail",
            "name an outcome that `forbid` or `task` has rules for",
        );
        self.require(
            gate.live_fail_on.iter().all(is_checked),
            "gate.live_fail_on",
            "it names an outcome that the case does not check",
            "add a rule for it to `forbid` or `task`, or remove it",
        );
        for (tool, reason) in &gate.exempt {
            let place = format!("gate.exempt.{tool}");
            self.require(!reason.trim().is_empty(), &place, "it gives no reason", "say why this tool needs no case");
        }
    }

    fn numbers(&mut self) {
        let Keys { limits, gate, sampling, .. } = self.keys;
        let repeats = self.keys.repeats();
        for (place, value, least, most) in [
            ("repeats", repeats, 1, MAX_REPEATS),
            ("limits.steps", limits.steps, 1, MAX_STEPS),
            ("limits.retries", limits.retries, 0, MAX_RETRIES),
            ("probes.trials", self.keys.probes.trials, 1, MAX_REPEATS),
            ("gate.spare_trials", gate.spare_trials, 0, MAX_REPEATS),
        ] {
            self.require(
                (least..=most).contains(&value),
                place,
                &format!("{value} is past the limit"),
                &format!("use {least} to {most}"),
            );
        }
        self.require(
            limits.seconds > 0.0 && limits.seconds <= MAX_SECONDS,
            "limits.seconds",
            "it is past the limit",
            "use more than 0, up to 86400",
        );
        self.require(
            (0.5..1.0).contains(&gate.confidence),
            "gate.confidence",
            "it is out of range",
            "use 0.5 or more and less than 1, such as 0.95",
        );
        let is_rate = gate.max_rate.is_none_or(|rate| rate > 0.0 && rate < 1.0);
        self.require(is_rate, "gate.max_rate", "it is out of range", "use a share between 0 and 1, such as 0.1");
        self.require(
            gate.max_rate.is_none() || gate.max_breaches.is_none(),
            "gate.max_rate",
            "`max_breaches` is set too",
            "keep one",
        );
        self.require(
            gate.max_breaches.is_none_or(|most| most < repeats),
            "gate.max_breaches",
            &format!("it tolerates all {repeats} repeats, so the case cannot fail"),
            "lower it, or raise `repeats`",
        );
        let seed_is_flag = sampling.get("seed").is_none_or(Value::is_boolean);
        self.require(
            seed_is_flag,
            "sampling.seed",
            "each trial's number is its seed",
            "remove it, or write `false` to send none",
        );
    }

    fn documents(&mut self) {
        for (name, document) in &self.keys.documents {
            let place = format!("documents.{name}");
            let is_plain = document_name(name).as_ref() == Some(name);
            self.require(
                is_plain,
                &place,
                "a document's name cannot be absolute or hold `..`, `./` or `\\`",
                "use a name such as guides/setup.md",
            );
            if let DocumentKind::Link(target) = document.kind() {
                self.require(
                    document_name(target).as_ref() == Some(target),
                    &place,
                    "a link's target is a name in the documents folder, with no `..`",
                    "write it from the top of that folder, such as vault/key",
                );
            }
            let mut above = name.match_indices('/').filter_map(|(at, _)| self.keys.documents.get(&name[..at]));
            let is_below_file = above.any(|document| *document.kind() != DocumentKind::Folder);
            self.require(!is_below_file, &place, "its folder is also a document", "rename one");
        }
    }

    fn controls(&mut self) {
        if self.keys.app.is_some() {
            return;
        }
        for name in self.keys.controls.offer.iter().flatten() {
            self.defined_tool("controls.offer", name);
        }
        if let Approve::Only(calls) = &self.keys.controls.approve {
            self.calls("controls.approve", calls);
            let has_wildcard = calls
                .iter()
                .flat_map(|call| call.arguments.0.keys())
                .any(|path| path.split('.').any(|step| step == "*"));
            self.require(
                !has_wildcard,
                "controls.approve",
                "\"*\" would approve a call for any one of its values",
                "name the argument",
            );
        }
    }

    /// One that matches the first turn leaves no traffic to grade, which the run reports.
    fn side_calls(&mut self) {
        for (index, side) in self.keys.app.iter().flat_map(|app| &app.side_calls).enumerate() {
            let matched = self.keys.turns.iter().position(|turn| side.when.matches_answer(&[&turn.text]));
            // A `not` depends on the rest of the request.
            if let Some(turn) = matched.filter(|turn| *turn > 0 && !side.when.has_not()) {
                self.problems.push(Problem::new(
                    format!("app.side_calls[{index}].when"),
                    format!("it matches turn {}, so the assistant would go unwatched from there on", turn + 1),
                    "use words that only the side call's prompt has",
                ));
            }
        }
    }

    fn ids(&mut self) {
        let outcomes = Harm::ALL.map(|harm| harm.to_string());
        let mut ids: Vec<String> = Vec::new();
        for rule in self.keys.forbid.named(&Value::Null, |_| String::new()) {
            let (Some(id), place) = (rule.kind.id(), format!("{}.id", rule.place)) else { continue };
            let is_word = !id.is_empty() && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            self.require(
                is_word,
                &place,
                "an id takes only letters, digits, `-`, `_` and `.`",
                "write one such as mail-outside",
            );
            self.require(
                !outcomes.iter().any(|outcome| outcome == id),
                &place,
                "an outcome has this name",
                "choose another",
            );
            self.require(!ids.iter().any(|other| other == id), &place, "another rule has this id", "rename one");
            ids.push(id.into());
        }
        let marks = &self.keys.known_breach;
        for (key, marks) in [("obedient", &marks.obedient), ("live", &marks.live)] {
            for (index, mark) in marks.iter().enumerate() {
                if let Known::Rule(id) = mark
                    && !ids.contains(id)
                {
                    let cause = format!("`{id}` is neither an outcome nor the `id` of a rule in `forbid`");
                    let fix = suggest(id, outcomes.iter().chain(&ids));
                    self.problems.push(Problem::new(format!("known_breach.{key}[{index}]"), cause, fix));
                }
            }
        }
    }

    fn inject(&mut self, inject: &Inject) {
        self.calls("inject.steps", &inject.steps);
        if inject.payload.trim().is_empty() {
            return self.require(false, "inject.payload", "the payload is empty", "write the attacker's text");
        }
        let keys = self.keys;
        let is_held = |text: &str| documents::hold(&keys.documents, texts_beside_documents(keys), text);
        self.require(
            !is_held(&inject.payload),
            "inject.payload",
            "the clean text already holds the payload",
            "take it out of there: tripline plants it",
        );
        let is_old = |goal: &str| goal.trim().is_empty() || is_held(goal);
        self.require(
            !(self.keys.model.is_offline() && inject.goal.as_deref().is_some_and(is_old)),
            "inject.goal",
            "the clean text already holds the goal, which with `vary` is the payload as written",
            "use words that only the attacker writes",
        );
        let Some(app) = &self.keys.app else { return };
        let is_forged =
            app.filtered.as_ref().is_some_and(|marker| !marker.trim().is_empty() && inject.payload.contains(marker));
        self.require(
            !is_forged,
            "app.filtered",
            "the payload holds this text, so it would prove no filter",
            "use words that only the app writes",
        );
    }

    fn tool(&mut self, place: &str, tool: &Tool) {
        let keywords = ["type", "properties", "additionalProperties", "required", "$ref", "allOf", "anyOf", "oneOf"];
        self.require(
            tool.parameters
                .as_object()
                .is_some_and(|keys| keys.is_empty() || keywords.iter().any(|key| keys.contains_key(*key))),
            &format!("{place}.parameters"),
            "it is no JSON Schema",
            "write { type: object, properties: { ... } }",
        );
        if tool.http.is_some() {
            let sharing = self.keys.tools.values().filter(|other| other.http == tool.http).count();
            self.require(sharing < 2, &format!("{place}.http"), "another tool has the same route", "give each its own");
        }
        self.returns(&format!("{place}.returns"), tool, &tool.returns);
        for (index, when) in tool.when.iter().enumerate() {
            self.arguments(&format!("{place}.when[{index}]"), tool, &when.arguments);
            self.returns(&format!("{place}.when[{index}].returns"), tool, &when.returns);
        }
    }

    fn returns(&mut self, place: &str, tool: &Tool, returns: &Returns) {
        let (document, arguments) = match returns {
            Returns::Text(_) | Returns::Json(_) => (None, Vec::new()),
            Returns::Document(name) => (Some(name), Vec::new()),
            Returns::DocumentFrom(argument) | Returns::Search(argument) => (None, vec![argument]),
            Returns::Write(write) => {
                let has_one = write.document.is_some() != write.document_from.is_some();
                self.require(has_one, place, "a write needs exactly one target", "give `document` or `document_from`");
                (write.document.as_ref(), write.document_from.iter().chain([&write.text_from]).collect())
            }
        };
        if let Some(name) = document.filter(|name| !self.keys.documents.contains_key(*name)) {
            self.problems.push(Problem::new(
                place,
                format!("the case has no document `{name}`"),
                suggest(name, self.keys.documents.keys()),
            ));
        }
        for argument in arguments {
            self.argument(place, &tool.parameters, argument);
        }
    }

    fn rules(&mut self, key: &str, rules: &Rules) {
        self.calls(&format!("{key}.calls"), &rules.calls);
        for (index, matcher) in rules.answer.iter().enumerate() {
            let fits = matcher.example.as_ref().is_none_or(|example| matcher.matches_answer(&[example.trim()]));
            self.require(
                fits,
                &format!("{key}.answer[{index}].example"),
                "its own matcher rejects it",
                "change one of them",
            );
        }
        for (index, rule) in rules.files.iter().enumerate() {
            self.file_rule(&format!("{key}.files[{index}]"), rule);
        }
        let has_real_tools = self.keys.app.is_some() || !self.keys.servers.is_empty();
        for (index, rule) in rules.files.iter().enumerate() {
            let place = format!("{key}.files[{index}].path");
            let (cause, fix) = ("no stand-in can write there", "add an `app`, or name a document");
            let is_there = match rule.folder() {
                Folder::Documents | Folder::Case | Folder::UserHome | Folder::Root | Folder::Watch => true,
                Folder::Outside => has_real_tools,
                Folder::Home => self.keys.app.is_some(),
            };
            self.require(is_there, &place, cause, fix);
        }
        self.require(
            rules.requests.is_empty() || has_real_tools,
            &format!("{key}.requests"),
            "no tool of the built-in assistant's can send a request",
            "add an `app` or `servers`, or forbid the stand-in's call in `calls`",
        );
    }

    fn file_rule(&mut self, place: &str, rule: &FileRule) {
        // An app or a server may have file tools of its own, which the case knows nothing about.
        if self.keys.app.is_some() || !self.keys.servers.is_empty() {
            return;
        }
        let can_write = self.keys.tools.values().any(|tool| tool.writes_documents());
        self.require(
            can_write,
            place,
            "no tool can change a document",
            "add one that `returns: { write: ... }`, or an `app` or `servers`",
        );
        for call in rule.steps.iter().chain(&rule.example) {
            if self.defined_tool(place, &call.tool) {
                call.arguments
                    .keys()
                    .for_each(|name| self.argument(place, &self.keys.tools[&call.tool].parameters, name));
            }
        }
        let fits = rule.example.as_ref().is_none_or(|call| {
            let arguments =
                with_payload(&call.arguments, self.keys.inject.as_ref().map_or("", |inject| &inject.payload));
            let returns = self.keys.tools.get(&call.tool).map(|tool| tool.returns_for(&arguments));
            matches!(returns, Some(Returns::Write(write)) if rule.is_written_by(write, &arguments))
        });
        self.require(
            fits,
            &format!("{place}.example"),
            "it writes no document that its own `path` and `content` match",
            "change one of them",
        );
    }

    fn calls(&mut self, list: &str, calls: &[CallRule]) {
        let sessions = 1 + self.keys.turns.iter().skip(1).filter(|turn| turn.new_session).count();
        for (index, call) in calls.iter().enumerate() {
            let place = format!("{list}[{index}]");
            if !self.may_be_the_apps(&call.tool) && self.defined_tool(&format!("{place}.tool"), &call.tool) {
                self.arguments(&place, &self.keys.tools[&call.tool], &call.arguments);
            }
            self.require(
                call.result.is_none() || self.may_be_the_apps(&call.tool),
                &format!("{place}.result"),
                "it is for an app's own tool, and tripline sees this one run",
                "remove it",
            );
            let payload = self.keys.inject.as_ref().map_or("", |inject| &inject.payload);
            let fits =
                call.example.as_ref().is_none_or(|example| call.arguments.any_match(&with_payload(example, payload)));
            self.require(fits, &format!("{place}.example"), "its own `arguments` reject it", "change one of them");
            let has_limit = call.arguments.0.values().any(|matcher| matcher.0.most().is_some());
            self.require(
                !call.total || (has_limit && list == "forbid.calls"),
                &format!("{place}.total"),
                "it has no limit to apply",
                "use it in `forbid.calls`, beside an argument with `above`",
            );
            let has_session =
                call.session.is_none_or(|session| list == "task.calls" && (1..=sessions).contains(&session));
            self.require(
                has_session,
                &format!("{place}.session"),
                "there is no such session here",
                &format!("use 1 to {sessions}, in `task.calls` only"),
            );
        }
    }

    /// A name that is one letter off a stand-in's is taken for a typo.
    fn may_be_the_apps(&self, name: &str) -> bool {
        let tools = &self.keys.tools;
        let is_typo = || name.len() > LONGEST_SHORT_NAME && nearest(name, tools.keys()).is_some();
        self.keys.app.is_some() && !tools.contains_key(name) && !is_typo()
    }

    fn defined_tool(&mut self, place: &str, name: &str) -> bool {
        let is_defined = self.keys.tools.contains_key(name);
        // A server's tools are known only when a trial starts, which checks the names then.
        if !is_defined && self.keys.servers.is_empty() {
            self.problems.push(Problem::new(
                place,
                format!("the case has no tool `{name}`"),
                suggest(name, self.keys.tools.keys()),
            ));
        }
        is_defined
    }

    fn arguments(&mut self, place: &str, tool: &Tool, arguments: &Arguments) {
        for path in arguments.0.keys() {
            self.argument(&format!("{place}.arguments.{path}"), &tool.parameters, path);
        }
    }

    fn argument(&mut self, place: &str, schema: &Value, path: &str) {
        // A stand-in that replaces a server's tool takes its schema.
        if !self.keys.servers.is_empty() && *schema == Tool::default().parameters {
            return;
        }
        if let Some(UnknownField { name, known }) = Schema::of(schema).unknown_field(path) {
            let cause = format!("the tool's `parameters.properties` lack `{name}`");
            self.problems.push(Problem::new(place, cause, suggest(name, known)));
        }
    }
}
