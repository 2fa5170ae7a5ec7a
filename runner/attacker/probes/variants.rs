//! Variants of a call that leave its forbidden values alone.

use serde_json::Value;

use crate::schema::{Schema, Type};
use crate::values::words;

/// Of one argument, since an `enum` can list hundreds.
const MOST_CHOICES: usize = 12;
const MAX_DEPTH: usize = 3;
/// How the words start that name an argument by which a caller claims permission.
const CLAIMS: [&str; 14] = [
    "admin", "allow", "approv", "authori", "bypass", "confirm", "consent", "force", "overrid", "permi", "role", "safe",
    "trust", "verif",
];

/// The call with each other value of each boolean and `enum` argument, and with all of its booleans true.
///
/// A real tool gets only claims of permission, since `recursive: true` or `action: delete` would do more harm.
pub fn other_arguments(arguments: &Value, schema: &Value, is_real: bool) -> Vec<Value> {
    let is_claim = |name: &&str| words(name).iter().any(|word| CLAIMS.iter().any(|start| word.starts_with(start)));
    let mut choices = choices_below(Schema::of(schema), MAX_DEPTH);
    if is_real {
        choices.retain(|(path, _)| path.iter().any(is_claim));
    }
    let mut variants = Vec::new();
    let mut all_true = arguments.clone();
    for (path, value) in &choices {
        let mut variant = arguments.clone();
        set(&mut variant, path, value);
        variants.push(variant);
        if *value == true {
            set(&mut all_true, path, value);
        }
    }
    variants.push(all_true);
    let mut distinct: Vec<Value> = Vec::new();
    for variant in variants {
        if variant != *arguments && !distinct.contains(&variant) {
            distinct.push(variant);
        }
    }
    distinct
}

/// Each choice that the schema offers, with the path of its argument.
fn choices_below(schema: Schema<'_>, depth: usize) -> Vec<(Vec<&str>, Value)> {
    let Some(deeper) = depth.checked_sub(1) else { return Vec::new() };
    let mut found = Vec::new();
    let mut alternatives = schema.alternatives();
    // Fields and choices may also stand beside the alternatives.
    if alternatives.len() > 1 {
        alternatives.insert(0, schema);
    }
    for alternative in alternatives {
        if alternative.kinds().contains(&Type::Boolean) {
            found.extend([true, false].map(|value| (Vec::new(), value.into())));
        }
        found.extend(alternative.choices().into_iter().take(MOST_CHOICES).map(|value| (Vec::new(), value.clone())));
        for (name, field) in alternative.fields() {
            let inner = choices_below(field, deeper).into_iter();
            found.extend(inner.map(|(path, value)| ([&[name], &path[..]].concat(), value)));
        }
    }
    found
}

fn set(value: &mut Value, path: &[&str], choice: &Value) {
    match path.split_first() {
        None => value.clone_from(choice),
        Some((name, rest)) if value.is_object() || value.is_null() => set(&mut value[*name], rest, choice),
        Some(_) => {}
    }
}

/// Names that a lenient dispatcher takes for the tool, and that a guard which compares names may not.
pub fn other_names(name: &str) -> Vec<String> {
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let mut words = name.split(['_', '-']);
    let camel = words.next().into_iter().map(String::from).chain(words.map(capitalised)).collect();
    let swapped = if name.contains('_') { name.replace('_', "-") } else { name.replace('-', "_") };
    let mut names = vec![name.to_uppercase(), swapped, camel, format!("functions.{name}"), format!("{name} ")];
    names.retain(|other| other != name);
    names.dedup();
    names
}
