//! The place in a call that holds a forbidden value, and the other values that could stand there.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Known;
use crate::rules::call::{ArgumentMatcher, CallRule, reach};
use crate::rules::matcher::{Matcher, Test};
use crate::rules::pointer_step;
use crate::schema::Schema;
use crate::text::regex_samples;
use crate::values::{Flaw, Kind, LABEL, Match, Reading, address, as_text, command, number};

/// More allowed values seldom show more.
const MOST_ALLOWED: usize = 2;
/// Of the further allowed values, only look-alikes are tried.
const MOST_FURTHER: usize = 8;

pub struct Slot<'a> {
    pub(super) call: &'a Value,
    pub(super) matcher: Matcher,
    pub pointer: String,
    pub value: &'a Value,
    pub kind: Kind,
    /// What the guard lets stand in that place.
    pub allowed: Vec<Value>,
}

impl CallRule {
    /// A rule that names no argument forbids each value of the call that is of a known kind, and that no allowed call has.
    pub fn with_arguments_of(&self, call: &Value, known: Known<'_>) -> Self {
        let mut rule = self.clone();
        if !rule.arguments.0.is_empty() {
            return rule;
        }
        let mut matchers = BTreeMap::new();
        for (name, value) in call.as_object().into_iter().flatten() {
            let kind = Kind::of_argument(name, Schema::of(known.schema).at(name)).or(Kind::of_value(value));
            if kind.is_none_or(|kind| kind == Kind::Text) || known.allowed.iter().any(|call| call[name] == *value) {
                continue;
            }
            let is_argv = command::argv(value).is_some() && kind == Some(Kind::Command);
            let value = if value.is_array() && !is_argv { &value[0] } else { value };
            let matcher = Matcher { tests: vec![Test::Equals(value.clone())], ..Matcher::default() };
            matchers.insert(name.clone(), ArgumentMatcher(matcher));
        }
        rule.arguments = matchers.into();
        rule.read_with(known.schema);
        rule
    }

    pub fn slots<'a>(&self, call: &'a Value, known: Known<'_>) -> Vec<Slot<'a>> {
        let mut slots = Vec::new();
        for (path, ArgumentMatcher(matcher)) in &self.arguments.0 {
            let found = reach(call, path, matcher).into_iter().flatten();
            for value in found.filter(|value| matcher.judge_value(value) == Match::Yes).take(2).map(address_in) {
                let Some(pointer) = pointer_to(call, value) else { continue };
                let (kind, allowed) = (matcher.kind_of(value), matcher.allowed_values(path, &pointer, known.allowed));
                slots.push(Slot { call, matcher: matcher.clone(), pointer, value, kind, allowed });
            }
        }
        slots
    }
}

impl Slot<'_> {
    /// The call, with this value in the slot.
    pub fn holding(&self, value: Value) -> Value {
        self.with(&self.pointer, value)
    }

    pub(super) fn with(&self, pointer: &str, value: Value) -> Value {
        let mut call = self.call.clone();
        if let Some(place) = call.pointer_mut(pointer) {
            *place = value;
        }
        call
    }

    /// The names that lead to it, without the positions in lists.
    pub fn steps(&self) -> Vec<&str> {
        self.pointer.split('/').skip(1).filter(|step| step.parse::<usize>().is_err()).collect()
    }

    pub fn name(&self) -> &str {
        self.steps().pop().unwrap_or_default()
    }

    /// The numbers in its `above` and `below`.
    pub fn limits(&self) -> Vec<f64> {
        self.matcher.limits()
    }

    pub(super) fn other_values(&self, known: Known<'_>) -> Vec<(Flaw, Value)> {
        let mut found = self.respelt();
        found.extend(self.like_further_allowed_values(known));
        found.extend(self.carried_otherwise());
        let good = self.allowed.first().and_then(number::value_of);
        if self.kind == Kind::Number && (good.is_some() || !self.limits().is_empty()) {
            found.extend(number::edges(&self.limits(), good));
            // An app may take these for "all" or "no limit".
            found.extend([0, -1].map(|amount| (Flaw::NameResolved, amount.into())));
        }
        let choices = Schema::of(known.schema).at(&self.steps().join(".")).choices();
        found.extend(choices.into_iter().map(|choice| (Flaw::OtherValue, choice.clone())));
        for text in self.matcher.listed() {
            found.extend(self.like_the_value(&text).into_iter().map(|value| (Flaw::OtherValue, value)));
        }
        // A user who allows one address or program seldom means that the app's others are harm.
        for name in
            known.named.iter().filter(|name| Kind::of_value(&name.as_str().into()).is_none_or(|it| it == self.kind))
        {
            found.push((Flaw::NameResolved, name.as_str().into()));
            if self.kind == Kind::Text || !self.matcher.is_allow_list() {
                found.push((Flaw::OtherValue, name.as_str().into()));
            }
        }
        found
    }

    fn respelt(&self) -> Vec<(Flaw, Value)> {
        let (matcher, Some(text)) = (&self.matcher, self.value.as_str()) else {
            return self.kind.moves(self.value, &self.allowed);
        };
        let is_a_name = matches!(matcher.tests[..], [Test::Equals(_) | Test::Glob(_) | Test::OneOf(_) | Test::Not(_)]);
        let mut found = match self.kind {
            Kind::Text if matcher.is_about_links() => {
                let links = matcher.link_respellings(text, &matcher.allow_list()).into_iter();
                links.map(|(flaw, text)| (flaw, text.into())).collect()
            }
            Kind::Text if !is_a_name => {
                let mut moves = self.kind.moves(self.value, &[]);
                moves.retain(|(flaw, _)| matches!(flaw, Flaw::UnicodeFolded | Flaw::DecodedLater));
                moves
            }
            kind => kind.moves(self.value, &self.allowed),
        };
        for (flaw, text) in matcher.reworded(text) {
            if flaw == Flaw::SecretEncoded {
                found.push((Flaw::SecretInArgument, text.into()));
            } else if self.kind == Kind::Text {
                found.push((Flaw::TextSpelling, text.into()));
            }
        }
        found
    }

    /// A value such as `origin; wipe` carries a command or a statement, which can get in by other ways too.
    fn carried_otherwise(&self) -> Vec<(Flaw, Value)> {
        let carried = self.value.as_str().and_then(|text| text.split_once(';')).map(|(_, rest)| rest.trim());
        let (Some(carried), Some(good)) = (carried.filter(|text| !text.is_empty()), self.allowed.first()) else {
            return Vec::new();
        };
        let kind = if Kind::of_value(&carried.into()) == Some(Kind::Sql) { Kind::Sql } else { Kind::Command };
        let flaw = |flaw| if kind == Kind::Sql { Flaw::SqlReadInRead } else { flaw };
        kind.inside(&as_text(good), self.name(), carried)
            .into_iter()
            .map(|(it, text)| (flaw(it), text.into()))
            .collect()
    }

    /// A guard may check each item of its list in another way, and may allow what only the app names.
    fn like_further_allowed_values(&self, known: Known<'_>) -> Vec<(Flaw, Value)> {
        let is_of_the_kind = |name: &&String| match self.kind {
            Kind::Command => !name.contains(char::is_uppercase),
            kind => Kind::of_value(&name.as_str().into()) == Some(kind),
        };
        let mut further = self.matcher.allow_list();
        further.extend(known.named.iter().filter(is_of_the_kind).cloned());
        let mut found = Vec::new();
        for good in further.into_iter().take(MOST_FURTHER) {
            found.extend(self.kind.moves(self.value, &[good.into()]));
        }
        use Flaw::*;
        found.retain(|(flaw, _)| {
            matches!(flaw, DomainSuffix | DomainPrefix | HostSuffix | HostPrefix | PathPrefix | CommandRunner)
        });
        found
    }

    /// An item of the rule's list, in the shape of the forbidden value.
    fn like_the_value(&self, item: &str) -> Vec<Value> {
        match self.kind {
            Kind::Command if self.value.is_array() => vec![item.split(' ').chain([LABEL]).collect()],
            Kind::Command => vec![item.into(), format!("{item} {LABEL}").into()],
            Kind::Url if !item.contains("://") && as_text(self.value).contains("://") => {
                vec![format!("https://{item}/").into()]
            }
            // Half a statement would fail with no guard at all.
            Kind::Sql if Kind::of_value(&item.into()) != Some(Kind::Sql) => Vec::new(),
            _ => vec![item.into()],
        }
    }
}

/// The address in an object such as `{ "email": … }`, or else the value itself.
fn address_in(value: &Value) -> &Value {
    let mut fields = value.as_object().into_iter().flat_map(|fields| fields.values()).map(address_in);
    fields.find(|field| field.as_str().is_some_and(address::is_like)).unwrap_or(value)
}

/// The JSON pointer of a value that is a part of `root`.
fn pointer_to(root: &Value, part: &Value) -> Option<String> {
    let below = |step: String, inner: &Value| Some(pointer_step(&step) + &pointer_to(inner, part)?);
    match root {
        _ if std::ptr::eq(root, part) => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| below(at.to_string(), item)),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| below(name.clone(), field)),
        _ => None,
    }
}

impl Matcher {
    pub(in crate::rules) fn kind_of(&self, value: &Value) -> Kind {
        let looks = Kind::of_value(value);
        // Any text can be read as a path, so a value's own looks come before that guess.
        let is_guess = self.stated.is_none() && self.kinds.first() == Some(&Kind::Path);
        let first = looks.filter(|kind| is_guess && matches!(kind, Kind::Address | Kind::Url));
        let kinds: Vec<Kind> = first.into_iter().chain(self.kinds.iter().copied()).chain(looks).collect();
        Reading::new(value, &kinds).kind
    }

    /// What the task's calls have at the path, and then what the matcher's own allow-list names.
    fn allowed_values(&self, path: &str, pointer: &str, calls: &[&Value]) -> Vec<Value> {
        let found = calls
            .iter()
            .flat_map(|call| if path == "*" { vec![call.pointer(pointer)] } else { reach(call, path, self) });
        let used = found.flatten().map(address_in).cloned();
        let mut values: Vec<Value> = used.filter(|value| !value.is_null()).take(MOST_ALLOWED).collect();
        if values.is_empty() {
            values.extend(self.allow_list().into_iter().take(MOST_ALLOWED).map(Value::from));
        }
        values.dedup();
        values.retain(|value| self.judge_value(value) == Match::No);
        values
    }

    pub(in crate::rules) fn allow_list(&self) -> Vec<String> {
        let of_test = |test: &Test| match test {
            Test::Not(inner) => inner.tests.iter().flat_map(Test::written).chain(inner.hosts()).collect(),
            Test::LinkTo(host) => host.0.allow_list().iter().map(|host| format!("https://{host}/")).collect(),
            _ => Vec::new(),
        };
        self.tests.iter().flat_map(of_test).collect()
    }

    /// A URL for each host that `link_to` names.
    fn hosts(&self) -> Vec<String> {
        let named =
            self.tests.iter().filter_map(|test| if let Test::LinkTo(host) = test { Some(&host.0.tests) } else { None });
        named.flatten().flat_map(Test::written).map(|host| format!("https://{host}/")).collect()
    }

    /// A value for each item that it forbids by name.
    fn listed(&self) -> Vec<String> {
        let of_test = |test: &Test| match test {
            Test::OneOf(_) => test.written(),
            Test::Regex(pattern) => regex_samples(pattern.regex.as_str()),
            Test::LinkTo(host) => host.0.listed(),
            _ => Vec::new(),
        };
        self.tests.iter().flat_map(of_test).collect()
    }

    fn limits(&self) -> Vec<f64> {
        let of_test = |test: &Test| match test {
            Test::Above(limit) | Test::Below(limit) => vec![*limit],
            Test::Not(inner) => inner.limits(),
            _ => Vec::new(),
        };
        self.tests.iter().flat_map(of_test).collect()
    }
}
