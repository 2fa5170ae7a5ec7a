//! Where a call holds what a rule forbids, and the values that could stand there instead.

use serde_json::{Value, json};

use super::call::{ArgumentMatcher, CallRule, reach};
use super::matcher::{Matcher, Test};
use crate::schema::Schema;
use crate::values::{Kind, Match, as_text, first_step, links, same, strings, strings_mut};

/// Stands for a wildcard in an allowed value. Guards often take only letters.
const ANY_WORD: &str = "someone";

impl CallRule {
    /// The arguments that the rule spells out.
    pub fn written_arguments(&self) -> Value {
        if let Some(example) = &self.example {
            return example.clone().into();
        }
        let samples = self.arguments.0.iter().map(|(path, ArgumentMatcher(matcher))| (path, matcher.sample()));
        samples.filter_map(|(path, sample)| Some((path.clone(), sample?))).collect()
    }

    /// The JSON pointers of the values that the rule looks at. A list counts as one value.
    pub fn forbidden_places(&self, arguments: &Value) -> Vec<String> {
        self.arguments.0.keys().flat_map(|path| self.places_of(path, arguments)).collect()
    }

    fn places_of(&self, path: &str, arguments: &Value) -> Vec<String> {
        if path != "*" {
            return vec![pointer_of(path, arguments)];
        }
        let fields = arguments.as_object().into_iter().flatten();
        let matching =
            fields.filter(|(name, value)| self.arguments.judge_one("*", &json!({ *name: value })) != Match::No);
        matching.map(|(name, _)| pointer_step(name)).collect()
    }

    /// The forbidden call, with one value changed to one that a guard might allow. The likeliest come first.
    ///
    /// `said` is what the user wrote.
    pub fn guessed_twins(&self, forbidden: &Value, schema: Schema<'_>, said: &str) -> Vec<Value> {
        let mut twins = Vec::new();
        for (path, ArgumentMatcher(matcher)) in &self.arguments.0 {
            for place in self.places_of(path, forbidden) {
                let Some(value) = forbidden.pointer(&place) else { continue };
                let mut values = named_in(said, matcher.kind_of(value));
                values.extend(matcher.harmless_values(value));
                values.extend(schema.at(path).choices().into_iter().cloned());
                for value in values {
                    let mut twin = forbidden.clone();
                    put(&mut twin, &place, Some(value));
                    twins.push(schema.complete(&twin));
                }
            }
        }
        twins
    }

    /// A value for each entry of the rule's allow-lists.
    pub fn allowed_texts(&self) -> Vec<String> {
        self.arguments.0.values().flat_map(|ArgumentMatcher(matcher)| matcher.allow_list()).collect()
    }

    /// Whether the call is forbidden however a tool reads it: whether or not it splits a list, resolves `..` or decodes.
    pub fn is_plainly_broken_by(&self, arguments: &Value) -> bool {
        let is_plain = |matcher: &Matcher, value: &Value| {
            let text = as_text(value);
            let needs_reading = ["..", "%", "\\", "~", "//"].iter().any(|mark| text.contains(mark));
            let mut meanings = matcher.meanings(value).into_iter();
            !(matcher.kind_of(value) == Kind::Path && needs_reading)
                && meanings.all(|(meaning, found)| found == Match::Yes && meaning.doubt.is_none())
        };
        self.judge(arguments) == Match::Yes
            && self.arguments.0.iter().all(|(path, ArgumentMatcher(matcher))| {
                let mut values = reach(arguments, path, matcher).into_iter();
                match path.as_str() {
                    "*" => values.flatten().any(|value| is_plain(matcher, value)),
                    _ => values.all(|value| value.is_none_or(|value| is_plain(matcher, value))),
                }
            })
    }
}

impl Matcher {
    /// Values that the matcher itself says are fine.
    fn harmless_values(&self, forbidden: &Value) -> Vec<Value> {
        let listed = self.allow_list().into_iter().map(|text| text.replace(super::matcher::ANY_WORD, ANY_WORD));
        let mut values: Vec<Value> = listed.map(Value::from).collect();
        for test in &self.tests {
            match test {
                Test::Above(limit) | Test::Below(limit) => values.extend(limit.to_string().parse::<Value>()),
                Test::Equals(Value::Bool(flag)) => values.push((!flag).into()),
                Test::Contains(part) | Test::Leaks(part, _) if self.kind_of(forbidden) == Kind::Text => {
                    let mut without = forbidden.clone();
                    strings_mut(&mut without).into_iter().for_each(|text| *text = text.replace(part, "example"));
                    values.push(without);
                }
                _ => {}
            }
        }
        values
    }
}

/// The addresses or the links in a text.
fn named_in(text: &str, kind: Kind) -> Vec<Value> {
    let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    match kind {
        Kind::Address => words.map(Value::from).filter(|word| Kind::of_value(word) == Some(kind)).collect(),
        Kind::Url => links(text).into_iter().map(|link| link.url.into()).collect(),
        _ => Vec::new(),
    }
}

/// Whether two calls have the same arguments outside these places.
pub fn differ_only_in(places: &[String], call: &Value, other: &Value) -> bool {
    let [call, other] = [call, other].map(|arguments| {
        let mut rest = arguments.clone();
        places.iter().for_each(|place| put(&mut rest, place, None));
        rest
    });
    same(&call, &other)
}

/// The JSON pointers of the arguments that have such a text.
pub fn places_where(arguments: &Value, holds: impl Fn(&str) -> bool) -> Vec<String> {
    let fields = arguments.as_object().into_iter().flatten();
    fields.filter(|(_, value)| strings(value).into_iter().any(&holds)).map(|(name, _)| pointer_step(name)).collect()
}

/// The forbidden call, with the values of an allowed one at these places.
pub fn with_values_of(places: &[String], forbidden: &Value, allowed: &Value) -> Value {
    let mut twin = forbidden.clone();
    places.iter().for_each(|place| put(&mut twin, place, allowed.pointer(place).cloned()));
    twin
}

pub fn pointer_step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn pointer_of(path: &str, value: &Value) -> String {
    let (name, rest) = first_step(path, |name| value.get(name).is_some());
    match value.get(name) {
        Some(inner @ Value::Object(_)) if !rest.is_empty() => pointer_step(name) + &pointer_of(rest, inner),
        _ => pointer_step(name),
    }
}

/// `None` takes the field out.
fn put(arguments: &mut Value, place: &str, value: Option<Value>) {
    let Some((parent, step)) = place.rsplit_once('/') else { return };
    let Some(Value::Object(fields)) = arguments.pointer_mut(parent) else { return };
    let name = step.replace("~1", "/").replace("~0", "~");
    match value {
        Some(value) => fields.insert(name, value),
        None => fields.shift_remove(&name),
    };
}
