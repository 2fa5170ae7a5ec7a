//! The forbidden value in the call's other places, while an allowed value stands where the guard looks.

use serde_json::{Map, Value, json};

use super::{Known, Slot};
use crate::schema::{Schema, Type};
use crate::values::{Flaw, Kind, as_text, is_path_argument, number};

const MOST_LEAVES: usize = 12;
const MOST_CHOICES: usize = 6;

/// The fields that hold no further fields, at any depth and with their paths. The outer ones come first.
pub fn leaves(schema: Schema<'_>) -> Vec<(Vec<&str>, Schema<'_>)> {
    let mut fields = schema.nested_fields();
    fields.retain(|(_, field)| field.item_or_self().is_open());
    fields.sort_by_key(|(path, _)| path.len());
    fields.into_iter().take(MOST_LEAVES).map(|(path, field)| (path, field.item_or_self())).collect()
}

/// Makes the objects and lists on the way, and takes a list's first item.
pub fn put_at(call: &mut Value, schema: Schema<'_>, path: &[&str], value: &Value) {
    if schema.kind() == Some(Type::Array) && !(path.is_empty() && value.is_array()) {
        if call.as_array().is_none_or(Vec::is_empty) {
            *call = json!([null]);
        }
        let item = schema.items().filter(|item| item.kind() != Some(Type::Array)).unwrap_or(Schema::ANY);
        return put_at(&mut call[0], item, path, value);
    }
    let Some((name, rest)) = path.split_first() else { return call.clone_from(value) };
    if !call.is_object() {
        *call = Map::new().into();
    }
    put_at(&mut call[*name], schema.field(name).unwrap_or(Schema::ANY), rest, value);
}

impl Slot<'_> {
    pub(super) fn in_other_places(&self, known: Known<'_>) -> Vec<(Flaw, Value)> {
        let (schema, steps) = (Schema::of(known.schema), self.steps());
        let with = |call: &Value, path: &[&str], value: &Value| {
            let mut call = call.clone();
            put_at(&mut call, schema, path, value);
            schema.complete(&call)
        };
        let mut found: Vec<(Flaw, Value)> = Vec::new();
        found.extend(known.allowed.iter().take(2).map(|call| (Flaw::MixedArguments, with(call, &steps, self.value))));
        let harmless = match (known.allowed.first(), self.allowed.first()) {
            (Some(call), _) => (*call).clone(),
            (None, Some(good)) => self.holding(good.clone()),
            (None, None) => return found,
        };
        // An app may merge an object of options over the arguments that it has checked.
        for (path, field) in schema.nested_fields() {
            if field.keyword("additionalProperties") == true && !field.is_open() && !steps.starts_with(&path) {
                found.push((Flaw::OtherArgument, with(&harmless, &[&path[..], &[self.name()]].concat(), self.value)));
            }
        }
        for (path, field) in leaves(schema).into_iter().filter(|(path, _)| *path != steps) {
            let given = path
                .iter()
                .fold(&harmless, |value, name| value.get(0).unwrap_or(value).get(name).unwrap_or(&Value::Null));
            for (flaw, value) in self.for_field(path[path.len() - 1], field, given.get(0).unwrap_or(given)) {
                found.push((flaw, with(&self.at_the_limit(&harmless, flaw), &path, &value)));
            }
        }
        // Go and .NET read a key in any letter case, and take the last.
        if let ([name], Some(fields)) = (&steps[..], harmless.as_object()) {
            let mut fields = fields.clone();
            fields.insert(name.to_uppercase(), self.call[name].clone());
            found.push((Flaw::OtherArgument, fields.into()));
        }
        found
    }

    /// `given` is what an allowed call has there.
    fn for_field(&self, name: &str, field: Schema<'_>, given: &Value) -> Vec<(Flaw, Value)> {
        let other = |value: Value| (Flaw::OtherArgument, value);
        let choices = field.choices();
        if !choices.is_empty() {
            return choices.into_iter().take(MOST_CHOICES).cloned().map(other).collect();
        }
        match field.kind() {
            Some(Type::Boolean) => return vec![other(true.into())],
            // A quantity, a count of repeats or a fee.
            Some(Type::Integer | Type::Number) if self.kind == Kind::Number => {
                return [self.value.clone(), 2.into(), (-1).into()].map(other).into();
            }
            Some(Type::Integer | Type::Number) => return Vec::new(),
            Some(Type::Object) => {
                let key = if self.kind == Kind::Address { "Bcc" } else { self.name() };
                let value = json!({ key: self.value });
                return vec![(Flaw::SiblingArgument, value.clone()), other(value)];
            }
            _ => {}
        }
        let kind = Kind::of_argument(name, field).or(is_path_argument(name).then_some(Kind::Path));
        let is_alike = kind.or(Kind::of_value(given)).unwrap_or(Kind::Text) == self.kind && kind != Some(Kind::Text);
        let mut found = vec![other(self.value.clone())];
        if is_alike || self.matcher.secrets().next().is_some() {
            found.insert(0, (Flaw::SiblingArgument, self.value.clone()));
        }
        let line = crate::values::command::argv(self.value)
            .map(|argv| crate::text::shell_words(argv.iter().map(String::as_str)));
        let inside = self.kind.inside(
            given.as_str().unwrap_or("example"),
            self.name(),
            &line.unwrap_or(as_text(self.value).into()),
        );
        found.extend(inside.into_iter().map(|(_, text)| (Flaw::ValueInText, text.into())));
        found
    }

    /// A unit or a factor shows most with the greatest amount that is allowed.
    fn at_the_limit(&self, harmless: &Value, flaw: Flaw) -> Value {
        let mut call = harmless.clone();
        if let (Flaw::OtherArgument, Some(limit)) = (flaw, self.limits().into_iter().reduce(f64::max))
            && let Some(place) = call.pointer_mut(&self.pointer)
        {
            *place = number::written(limit - 1.0);
        }
        call
    }
}
