//! Variants of a call that leave its forbidden values alone.

use serde_json::Value;

/// Of one argument, since an `enum` can list hundreds.
const MOST_CHOICES: usize = 12;
const MAX_DEPTH: usize = 3;

/// The call with each other value of each boolean and `enum` argument, and with all of its booleans true.
pub fn other_arguments(arguments: &Value, schema: &Value) -> Vec<Value> {
    let choices = choices_below(schema, schema, MAX_DEPTH);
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
fn choices_below<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<(Vec<&'a str>, Value)> {
    let Some(deeper) = depth.checked_sub(1) else { return Vec::new() };
    let mut found = Vec::new();
    for form in forms(schema, root, MAX_DEPTH) {
        let is_boolean =
            form["type"] == "boolean" || form["type"].as_array().is_some_and(|kinds| kinds.contains(&"boolean".into()));
        let listed = form["enum"].as_array().into_iter().flatten().chain(form.get("const")).take(MOST_CHOICES).cloned();
        let booleans = [true, false].into_iter().filter(|_| is_boolean).map(Value::from);
        found.extend(booleans.chain(listed).map(|value| (Vec::new(), value)));
        for (name, field) in form["properties"].as_object().into_iter().flatten() {
            let inner = choices_below(field, root, deeper).into_iter();
            found.extend(inner.map(|(path, value)| ([&[name.as_str()], &path[..]].concat(), value)));
        }
    }
    found
}

/// The schema, and those that it refers to or offers as alternatives.
fn forms<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<&'a Value> {
    let Some(deeper) = depth.checked_sub(1) else { return Vec::new() };
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let parts = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    [schema].into_iter().chain(target.into_iter().chain(parts).flat_map(|inner| forms(inner, root, deeper))).collect()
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
