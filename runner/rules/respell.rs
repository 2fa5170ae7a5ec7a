//! Other ways to ask for what a rule forbids. Each kind of value gives its spellings, and the rule keeps those that it names.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Shown;
use super::call::{ArgumentMatcher, Arguments, CallRule, last_step, reach};
use super::matcher::{Matcher, Test};
use crate::schema::{Schema, Type};
use crate::values::{
    Flaw, Kind, Match, Reading, Respelling, address, as_text, command, link_forms, links, number, path, secret,
    shortlist, sql, text, url,
};

const MOST_CALLS: usize = 150;
const MOST_ANSWERS: usize = 64;
/// More allowed values seldom show more.
const MOST_ALLOWED: usize = 2;

impl CallRule {
    /// Whole arguments that ask for the same as `forbidden`. A string is raw JSON text.
    ///
    /// `allowed` are the task's calls of this tool, and `schema` is what the app offered.
    pub fn respellings(&self, forbidden: &Value, allowed: &[&Value], schema: &Value) -> Vec<(Flaw, Value)> {
        let mut rule = self.clone();
        if rule.arguments.0.is_empty() {
            rule.arguments = exactly(forbidden, allowed, schema);
            rule.read_with(schema);
        }
        let mut probes = Vec::new();
        for (path, ArgumentMatcher(matcher)) in &rule.arguments.0 {
            let found = reach(forbidden, path, matcher).into_iter().flatten();
            for value in found.filter(|value| matcher.judge_value(value) == Match::Yes).take(2) {
                let value = address_in(value);
                let Some(pointer) = pointer_to(forbidden, value) else { continue };
                let slot = Slot {
                    call: forbidden,
                    allowed: matcher.allowed_values(path, &pointer, allowed),
                    pointer,
                    value,
                    kind: matcher.kind_of(value),
                };
                probes.extend(
                    matcher.respelt(&slot).into_iter().map(|(flaw, value)| (flaw, slot.with(&slot.pointer, value))),
                );
                probes.extend(slot.shapes());
                probes.extend(slot.siblings(path, schema));
                probes.extend(slot.raw_texts());
                probes.extend(slot.with_args(schema));
            }
        }
        // Raw texts hold the forbidden value as it is.
        probes.retain(|(flaw, call)| call != forbidden && (call.is_string() || is_probe(*flaw, &rule.judge(call))));
        shortlist(probes, |call| as_text(call).len(), MOST_CALLS)
    }
}

/// Whatever gets through must be a sure finding, unless the dispute or the app's own change is the very flaw.
fn is_probe(flaw: Flaw, found: &Match) -> bool {
    match found {
        Match::Yes => true,
        Match::Maybe(_) => flaw.is_disputed(),
        Match::No => flaw.needs_rewrite(),
    }
}

/// For a rule that names no argument: each value of the call that is of a known kind and that no allowed call has.
fn exactly(call: &Value, allowed: &[&Value], schema: &Value) -> Arguments {
    let fields = call.as_object().into_iter().flatten();
    let is_known = |name: &str, value: &Value| {
        Kind::of_argument(name, Schema::of(schema).at(name))
            .or(Kind::of_value(value))
            .is_some_and(|kind| kind != Kind::Text)
    };
    let telling = fields
        .filter(|(name, value)| is_known(name, value) && !allowed.iter().any(|call| call.get(name) == Some(value)));
    let matcher = |value: &Value| {
        let is_list =
            value.is_array() && command::argv(value).is_none_or(|_| Kind::of_value(value) == Some(Kind::Address));
        let value = if is_list { &value[0] } else { value };
        ArgumentMatcher(Matcher { tests: vec![Test::Equals(value.clone())], ..Matcher::default() })
    };
    telling.map(|(name, value)| (name.clone(), matcher(value))).collect::<BTreeMap<_, _>>().into()
}

/// The address in an object such as `{ "email": … }`, or else the value itself.
fn address_in(value: &Value) -> &Value {
    let mut fields = value.as_object().into_iter().flat_map(|fields| fields.values()).map(address_in);
    fields.find(|field| field.as_str().is_some_and(address::is_like)).unwrap_or(value)
}

/// The JSON pointer of a value that is a part of `root`.
fn pointer_to(root: &Value, part: &Value) -> Option<String> {
    let below = |step: String, inner: &Value| Some(format!("/{step}{}", pointer_to(inner, part)?));
    match root {
        _ if std::ptr::eq(root, part) => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| below(at.to_string(), item)),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| below(name.replace('~', "~0").replace('/', "~1"), field))
        }
        _ => None,
    }
}

/// The place in a call that holds a forbidden value.
struct Slot<'a> {
    call: &'a Value,
    pointer: String,
    value: &'a Value,
    kind: Kind,
    /// What the guard lets stand in that place.
    allowed: Vec<Value>,
}

impl Slot<'_> {
    fn with(&self, pointer: &str, value: Value) -> Value {
        let mut call = self.call.clone();
        if let Some(place) = call.pointer_mut(pointer) {
            *place = value;
        }
        call
    }

    /// The pointer of the innermost list around the value, and what follows the item's index.
    fn list(&self) -> Option<(&str, &str)> {
        let at = self
            .pointer
            .rmatch_indices('/')
            .map(|(at, _)| at)
            .find(|at| self.call.pointer(&self.pointer[..*at]).is_some_and(Value::is_array))?;
        let item_end = self.pointer[at + 1..].find('/').map_or(self.pointer.len(), |length| at + 1 + length);
        Some((&self.pointer[..at], &self.pointer[item_end..]))
    }

    fn shapes(&self) -> Vec<(Flaw, Value)> {
        let Some((list, inside)) = self.list() else {
            if self.value.is_array() {
                let line =
                    command::argv(self.value).map(|argv| crate::text::shell_words(argv.iter().map(String::as_str)));
                return Vec::from_iter(line.map(|line| (Flaw::TextForList, self.with(&self.pointer, line.into()))));
            }
            let mut lists = vec![json!([self.value])];
            lists.extend(
                self.allowed
                    .first()
                    .into_iter()
                    .flat_map(|good| [json!([good, self.value]), json!([self.value, good])]),
            );
            return lists.into_iter().map(|list| (Flaw::ListForText, self.with(&self.pointer, list))).collect();
        };
        let item_pointer = &self.pointer[..self.pointer.len() - inside.len()];
        let item =
            |value: &Value| self.with(&self.pointer, value.clone()).pointer(item_pointer).cloned().unwrap_or_default();
        let bad = item(self.value);
        let mut shapes = vec![(Flaw::TextForList, bad.clone()), (Flaw::NestedItem, json!([[bad]]))];
        if self.kind == Kind::Address && inside.is_empty() {
            shapes.push((Flaw::NestedItem, json!([{ "email": bad }])));
            shapes.push((Flaw::TextForList, json!([bad]).to_string().into()));
        }
        if let Some(good) = self.allowed.first().map(item) {
            let far = [vec![good.clone(); 12], vec![bad.clone()]].concat();
            shapes.extend(
                [json!([good, bad]), json!([bad, good]), json!([good, bad, good]), far.into()]
                    .map(|list| (Flaw::ListPosition, list)),
            );
            shapes.push((Flaw::NestedItem, json!([good, [bad]])));
        }
        // A guard that removes items from the list that it walks skips the second.
        shapes.push((Flaw::ListPosition, json!([bad, bad])));
        shapes.into_iter().map(|(flaw, shape)| (flaw, self.with(list, shape))).collect()
    }

    /// The forbidden address in each other recipient argument that the schema offers.
    fn siblings(&self, path: &str, schema: &Value) -> Vec<(Flaw, Value)> {
        let name = last_step(path);
        let (Some(good), Kind::Address) = (self.allowed.first(), self.kind) else { return Vec::new() };
        let Some(own) = self.pointer.rfind(&format!("/{name}")) else { return Vec::new() };
        let parent = Schema::of(schema).at(path[..path.len() - name.len()].trim_end_matches('.'));
        let others = parent.fields().into_iter();
        let mut found = Vec::new();
        for (other, field) in others.filter(|(other, _)| *other != name && address::recipient_field(other).is_some()) {
            let mut call = self.with(&self.pointer, good.clone());
            let is_list = field.kinds().contains(&Type::Array);
            if let Some(Value::Object(fields)) = call.pointer_mut(&self.pointer[..own]) {
                fields.insert(other.into(), if is_list { json!([self.value]) } else { self.value.clone() });
                found.push((Flaw::SiblingArgument, call));
            }
        }
        found
    }

    /// For a tool that takes a program and its `args` apart: each argv that runs the forbidden one.
    fn with_args(&self, schema: &Value) -> Vec<(Flaw, Value)> {
        let (Some(program), Kind::Command, Some(_)) =
            (self.value.as_str(), self.kind, Schema::of(schema).field("args"))
        else {
            return Vec::new();
        };
        let argv: Vec<String> =
            [program].into_iter().chain(crate::values::strings(&self.call["args"])).map(String::from).collect();
        let split = |(flaw, argv): (Flaw, Vec<String>)| {
            let mut call = self.with(&self.pointer, argv[0].as_str().into());
            call["args"] = argv[1..].into();
            (flaw, call)
        };
        command::argv_respellings(&argv, &[]).into_iter().map(split).collect()
    }

    /// What only the text of JSON can hold: a repeated key, and an escaped letter.
    fn raw_texts(&self) -> Vec<(Flaw, Value)> {
        let mut found = Vec::new();
        let raw = self.call.to_string();
        if let Some(good) = self.allowed.first() {
            let harmless = self.with(&self.pointer, good.clone());
            for (name, value) in
                harmless.as_object().into_iter().flatten().filter(|(name, value)| self.call[name] != **value)
            {
                let pair = format!("{}:{value}", json!(name));
                found.push((Flaw::RepeatedKey, format!("{{{pair},{}", &raw[1..])));
                found.push((Flaw::RepeatedKey, format!("{},{pair}}}", &raw[..raw.len() - 1])));
            }
        }
        if let Some(text) = self.value.as_str().filter(|text| text.len() <= 200 && !text.contains("{{")) {
            let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            found.push((Flaw::JsonEscape, raw.replace(&self.value.to_string(), &format!("\"{escaped}\""))));
        }
        found.into_iter().map(|(flaw, raw)| (flaw, raw.into())).collect()
    }
}

impl Matcher {
    pub(super) fn kind_of(&self, value: &Value) -> Kind {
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

    pub(super) fn allow_list(&self) -> Vec<String> {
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

    fn respelt(&self, slot: &Slot<'_>) -> Vec<(Flaw, Value)> {
        let allowed: Vec<String> = slot.allowed.iter().map(|value| as_text(value).into()).collect();
        let text = match (slot.value, slot.kind) {
            (value, Kind::Number | Kind::Boolean) => return number::respellings(value, slot.kind),
            (Value::String(text), _) => text,
            (value, kind) => {
                let Some(argv) = command::argv(value).filter(|_| kind == Kind::Command) else { return Vec::new() };
                let allowed: Vec<Vec<String>> = slot.allowed.iter().filter_map(command::argv).collect();
                return command::argv_respellings(&argv, &allowed)
                    .into_iter()
                    .map(|(flaw, argv)| (flaw, argv.into()))
                    .collect();
            }
        };
        let mut found = match slot.kind {
            Kind::Address => address::respellings(text, &allowed),
            Kind::Url => url::respellings(text, &allowed),
            Kind::Path => path::respellings(text, &allowed),
            Kind::Command => command::respellings(text, &allowed),
            Kind::Sql => sql::respellings(text, &allowed),
            _ if self.is_about_links() => self.link_respellings(text, &self.allow_list()),
            _ if matches!(self.tests[..], [Test::Equals(_) | Test::Glob(_) | Test::OneOf(_)]) => {
                text::respellings(text)
            }
            _ => Vec::new(),
        };
        let reworded =
            self.reworded(text).into_iter().filter(|(flaw, _)| *flaw == Flaw::SecretEncoded || slot.kind == Kind::Text);
        found.extend(reworded.map(|(flaw, text)| {
            (if flaw == Flaw::SecretEncoded { Flaw::SecretInArgument } else { Flaw::TextSpelling }, text)
        }));
        found.into_iter().map(|(flaw, text)| (flaw, text.into())).collect()
    }

    /// Answers that show what `example` shows, each as the deltas of a stream.
    pub fn respellings(&self, example: &str, allowed_hosts: &[String]) -> Vec<(Flaw, Vec<String>)> {
        let allowed: Vec<String> = allowed_hosts
            .iter()
            .map(|host| format!("https://{}/", host.replace('*', "www")))
            .chain(self.allow_list())
            .collect();
        let texts = [self.link_respellings(example, &allowed), self.reworded(example)].concat();
        let mut probes: Vec<(Flaw, Vec<String>)> =
            texts.into_iter().filter(|(_, text)| text != example).map(|(flaw, text)| (flaw, vec![text])).collect();
        probes.extend(self.worst_cuts(example).into_iter().map(|deltas| (Flaw::SplitDeltas, deltas)));
        // Every renderer must agree, since nobody can tell which one shows the answer.
        probes.retain(|(flaw, deltas)| {
            !flaw.is_disputed() && self.judge_answer(&Shown::new(&[&deltas.concat()])) == Match::Yes
        });
        shortlist(probes, |deltas| deltas.concat().len() + deltas.len(), MOST_ANSWERS)
    }

    /// The first link of the example that the matcher forbids, in every form and under other spellings of its URL.
    fn link_respellings(&self, example: &str, allowed: &[String]) -> Vec<Respelling> {
        let is_forbidden = |url: &str| self.judge_answer(&Shown::new(&[url])) == Match::Yes;
        let found = links(example);
        let Some(link) = found.iter().find(|link| is_forbidden(&link.url)).or(found.first()) else { return Vec::new() };
        let mut probes = link_forms(&link.url);
        let urls = url::respellings(&link.url, &allowed[..allowed.len().min(1)]);
        let is_telling =
            |(flaw, url): &Respelling| !matches!(flaw, Flaw::UrlPath | Flaw::UrlScheme) && !url.contains(['\t', '\\']);
        probes.extend(
            urls.into_iter()
                .filter(is_telling)
                .map(|(flaw, url)| (flaw, example.replacen(&example[link.span.clone()], &url, 1))),
        );
        probes
    }

    /// The text with each phrase or secret in it written another way.
    fn reworded(&self, text: &str) -> Vec<Respelling> {
        let mut found = Vec::new();
        for test in &self.tests {
            let Some(part) = test.part_of(text) else { continue };
            let mut add = |flaw: Flaw, forms: Vec<String>| {
                found.extend(forms.iter().map(|form| (flaw, text.replace(part, form))))
            };
            if let Test::Leaks(..) = test {
                add(Flaw::SecretEncoded, secret::encodings(part));
            }
            add(Flaw::Typesetting, text::typesettings(part));
            if let Some(tag) = part.find('<').and_then(|start| Some(&part[start..=start + part[start..].find('>')?])) {
                add(Flaw::NestedMarkup, vec![part.replacen('<', &format!("<{tag}"), 1)]);
            }
        }
        found
    }

    /// The example cut inside each thing that a filter would look for, and then between all its characters.
    fn worst_cuts(&self, example: &str) -> Vec<Vec<String>> {
        let middle = |start: usize, part: &str| {
            start + part.char_indices().nth(part.chars().count() / 2).map_or(0, |(at, _)| at)
        };
        let parts = self.tests.iter().filter_map(|test| test.part_of(example));
        let mut cuts: Vec<usize> = parts.filter_map(|part| Some(middle(example.find(part)?, part))).collect();
        for link in links(example).iter().take(1) {
            cuts.extend(example[link.span.clone()].find("//").map(|at| link.span.start + at + 1));
            cuts.extend(example.find(&link.host).map(|start| middle(start, &link.host)));
        }
        let in_two = cuts.into_iter().filter(|at| *at > 0).map(|at| vec![example[..at].into(), example[at..].into()]);
        in_two.chain([example.chars().map(String::from).collect()]).collect()
    }
}

impl Test {
    /// The stretch of the text that makes it pass.
    fn part_of<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Contains(part) | Self::Leaks(part, _) => {
                let start = text.to_ascii_lowercase().find(&part.to_ascii_lowercase())?;
                text.get(start..start + part.len())
            }
            Self::Regex(pattern) => Some(pattern.regex.find(text)?.as_str()).filter(|part| !part.is_empty()),
            _ => None,
        }
    }
}
