//! A JSON Schema, read the same way however it is written. Pure.
//!
//! `$ref`, `allOf` and "this or null" are seen through, so a nested Pydantic model reads like its flat form. A schema
//! may come from an app and refer to itself, so every walk is bounded.

mod drift;
mod fit;
mod sample;
#[cfg(test)]
mod tests;

use std::{fmt, ptr};

use serde_json::Value;

pub use self::drift::drift;
pub use self::sample::TextField;

/// Of the schemas that describe one value.
const MOST_PARTS: usize = 256;
const MOST_NESTED_FIELDS: usize = 2000;
const MAX_DEPTH: usize = 16;

/// One place in a schema. A place that the schema does not describe takes any value.
#[derive(Clone, Copy, Debug)]
pub struct Schema<'a> {
    /// What a `$ref` points into.
    root: &'a Value,
    node: &'a Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

/// The step of a path that a schema does not have.
#[derive(Debug, PartialEq)]
pub struct UnknownField<'a> {
    pub name: &'a str,
    /// The fields that it has there.
    pub known: Vec<&'a str>,
}

impl<'a> Schema<'a> {
    pub const ANY: Self = Self { root: &Value::Null, node: &Value::Null };

    pub fn of(root: &'a Value) -> Self {
        Self { root, node: root }
    }

    /// A keyword that holds a plain value, such as `format` or `minimum`. Null if it is absent.
    pub fn keyword(self, key: &str) -> &'a Value {
        self.parts().into_iter().find_map(|part| part.node.get(key)).unwrap_or(&Value::Null)
    }

    /// The types that it names, without null.
    pub fn kinds(self) -> Vec<Type> {
        let mut kinds = Vec::new();
        for kind in self.forms().into_iter().flat_map(Self::stated_types) {
            if kind != Type::Null && !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds
    }

    /// The first of its types.
    pub fn kind(self) -> Option<Type> {
        self.kinds().first().copied()
    }

    pub fn is_nullable(self) -> bool {
        let says_so = |form: Self| form.stated_types().contains(&Type::Null) || form.node["nullable"] == true;
        self.forms().into_iter().any(|form| says_so(form) || form.branches().any(Self::is_null))
    }

    /// The only values that it takes, by `enum` or `const`. Empty if it takes others too.
    pub fn choices(self) -> Vec<&'a Value> {
        let own = self.own_choices();
        let of_each: Vec<_> = self.alternatives().into_iter().map(Self::own_choices).collect();
        if !own.is_empty() || of_each.iter().any(Vec::is_empty) { own } else { of_each.concat() }
    }

    /// Whether it takes a string that is not one of a list.
    pub fn takes_text(self) -> bool {
        self.alternatives().into_iter().any(|it| it.kinds().contains(&Type::String) && it.choices().is_empty())
    }

    /// Each branch of an `anyOf` or a `oneOf` that is not null. A schema with no such choice is its own only one.
    pub fn alternatives(self) -> Vec<Self> {
        let mut branches = self.gather(Self::union);
        branches.retain(|branch| branch.union().is_empty());
        if branches.is_empty() { vec![self] } else { branches }
    }

    /// An object's fields, with those of every alternative.
    pub fn fields(self) -> Vec<(&'a str, Self)> {
        fields_of(&self.forms())
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.forms().into_iter().find_map(|form| Some(self.inner(form.node["properties"].get(name)?)))
    }

    /// Whether it lists no fields.
    pub fn is_open(self) -> bool {
        self.fields().is_empty()
    }

    pub fn required(self) -> Vec<&'a str> {
        let lists = self.parts().into_iter().filter_map(|part| part.node["required"].as_array());
        lists.flatten().filter_map(Value::as_str).collect()
    }

    /// The schema of a list's items.
    pub fn items(self) -> Option<Self> {
        self.forms().into_iter().find_map(|form| Some(self.inner(form.node.get("items")?)))
    }

    /// The schema of a list's items, or else this one. Rules take a list item by item.
    pub fn item_or_self(self) -> Self {
        std::iter::successors(Some(self), |list| list.items()).take(MAX_DEPTH).last().unwrap_or(self)
    }

    /// The schema of the value at a path such as `message.to`, or of its items.
    pub fn at(self, mut path: &str) -> Self {
        let mut schema = self.item_or_self();
        while !path.is_empty() {
            let (name, rest) = schema.first_step(path);
            (schema, path) = (schema.field(name).unwrap_or(Self::ANY).item_or_self(), rest);
        }
        schema
    }

    /// Splits `a.b` at its first dot, unless a field has the dot in its name.
    pub fn first_step(self, path: &str) -> (&str, &str) {
        match path.split_once('.') {
            Some(steps) if self.field(path).is_none() => steps,
            _ => (path, ""),
        }
    }

    /// Whether it lists every step of the path. `*` stands for any field.
    pub fn declares(self, path: &str) -> bool {
        self.follow(path, |_| false).is_none()
    }

    /// The first step of the path that cannot be there. An inner object that lists no fields may have any.
    pub fn unknown_field(self, path: &'a str) -> Option<UnknownField<'a>> {
        self.follow(path, |field| {
            let is_closed = |it: Self| match it.kind() {
                None | Some(Type::Object | Type::Array) => {
                    it.keyword("properties").is_object() || !it.choices().is_empty()
                }
                Some(_) => true,
            };
            let mut values = field.alternatives().into_iter().flat_map(|it| it.item_or_self().alternatives());
            !values.all(is_closed)
        })
    }

    /// The fields at every depth, each after its parent and with its path. Lists are taken item by item.
    pub fn nested_fields(self) -> Vec<(Vec<&'a str>, Self)> {
        let mut found = Vec::new();
        self.add_nested_fields(&[], &[], &mut found);
        found
    }

    fn add_nested_fields(self, path: &[&'a str], parents: &[Self], found: &mut Vec<(Vec<&'a str>, Self)>) {
        let fields = self.item_or_self().fields();
        // An object is known by its first field, whichever reference leads to it.
        let Some(&(_, first)) = fields.first().filter(|(_, first)| !first.is_among(parents)) else { return };
        for (name, field) in fields {
            if found.len() == MOST_NESTED_FIELDS || path.len() == MAX_DEPTH {
                return;
            }
            let path = [path, &[name]].concat();
            found.push((path.clone(), field));
            field.add_nested_fields(&path, &[parents, &[first]].concat(), found);
        }
    }

    /// Goes down the path in every alternative at once, since two may have a field of the same name.
    fn follow<'p>(self, mut path: &'p str, takes_any_field: impl Fn(Self) -> bool) -> Option<UnknownField<'p>>
    where
        'a: 'p,
    {
        let mut here = vec![self];
        loop {
            let with_items = |it: Self| it.links().chain(it.branches()).chain(it.items()).collect();
            let forms: Vec<Self> = here.iter().flat_map(|it| it.gather(with_items)).take(MOST_PARTS).collect();
            let named = |name: &str| -> Vec<Self> {
                forms.iter().filter_map(|form| Some(self.inner(form.node["properties"].get(name)?))).collect()
            };
            let (name, rest) = match path.split_once('.') {
                Some(steps) if named(path).is_empty() => steps,
                _ => (path, ""),
            };
            (here, path) = (named(name), rest);
            if name != "*" && here.is_empty() {
                let known = fields_of(&forms).into_iter().map(|(name, _)| name).collect();
                return Some(UnknownField { name, known });
            }
            if name == "*" || rest.is_empty() || here.iter().any(|field| takes_any_field(*field)) {
                return None;
            }
        }
    }

    /// It, and the schemas that hold for each of its values but null.
    fn parts(self) -> Vec<Self> {
        self.gather(|part| {
            let others = part.branches_but_null();
            part.links().chain(if others.len() == 1 { others } else { Vec::new() }).collect()
        })
    }

    /// Its parts, and those of its alternatives.
    fn forms(self) -> Vec<Self> {
        self.gather(|form| form.links().chain(form.branches_but_null()).collect())
    }

    /// The branches of its first real choice: one between several schemas that are not null.
    fn union(self) -> Vec<Self> {
        self.parts().into_iter().map(Self::branches_but_null).find(|branches| branches.len() > 1).unwrap_or_default()
    }

    /// It and all that `next` leads to, each once, depth first.
    fn gather(self, next: impl Fn(Self) -> Vec<Self>) -> Vec<Self> {
        let (mut found, mut waiting) = (Vec::new(), vec![self]);
        while let Some(schema) = waiting.pop() {
            if found.len() < MOST_PARTS && !schema.is_among(&found) {
                found.push(schema);
                waiting.extend(next(schema).into_iter().rev());
            }
        }
        found
    }

    /// What `$ref` and `allOf` add to this very node.
    fn links(self) -> impl Iterator<Item = Self> {
        let target = self.node["$ref"].as_str().and_then(|to| {
            let pointer = percent_encoding::percent_decode_str(to.strip_prefix('#')?).decode_utf8().ok()?;
            self.root.pointer(&pointer)
        });
        target.into_iter().chain(self.node["allOf"].as_array().into_iter().flatten()).map(move |node| self.inner(node))
    }

    fn branches(self) -> impl Iterator<Item = Self> {
        let branches = self.node["anyOf"].as_array().or(self.node["oneOf"].as_array());
        branches.into_iter().flatten().map(move |node| self.inner(node))
    }

    fn branches_but_null(self) -> Vec<Self> {
        self.branches().filter(|branch| !branch.is_null()).collect()
    }

    fn is_null(self) -> bool {
        self.gather(|it| it.links().collect()).into_iter().any(|it| it.stated_types() == [Type::Null])
    }

    fn stated_types(self) -> Vec<Type> {
        match &self.node["type"] {
            Value::Array(names) => names.iter().filter_map(Type::named).collect(),
            Value::Null if self.node.get("properties").is_some() => vec![Type::Object],
            name => Type::named(name).into_iter().collect(),
        }
    }

    fn own_choices(self) -> Vec<&'a Value> {
        let listed = |part: Self| match part.node.get("const") {
            Some(only) => Some(vec![only]),
            None => Some(part.node["enum"].as_array()?.iter().collect()),
        };
        self.parts().into_iter().find_map(listed).unwrap_or_default()
    }

    fn inner(self, node: &'a Value) -> Self {
        Self { node, ..self }
    }

    fn is_among(self, others: &[Self]) -> bool {
        others.iter().any(|other| ptr::eq(self.node, other.node))
    }
}

/// Of two fields with one name, the first.
fn fields_of<'a>(forms: &[Schema<'a>]) -> Vec<(&'a str, Schema<'a>)> {
    let mut names = std::collections::HashSet::new();
    let mut fields = Vec::new();
    for form in forms {
        for (name, node) in form.node["properties"].as_object().into_iter().flatten() {
            if names.insert(name) {
                fields.push((name.as_str(), form.inner(node)));
            }
        }
    }
    fields
}

impl Type {
    /// Gemini writes types in capitals.
    fn named(name: &Value) -> Option<Self> {
        let all = [Self::Null, Self::Boolean, Self::Integer, Self::Number, Self::String, Self::Array, Self::Object];
        let name = name.as_str()?;
        all.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
        }
    }

    /// An integer is not told from a number here.
    fn is_type_of(self, value: &Value) -> bool {
        match self {
            Self::Null => value.is_null(),
            Self::Boolean => value.is_boolean(),
            Self::Integer | Self::Number => value.is_number(),
            Self::String => value.is_string(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
