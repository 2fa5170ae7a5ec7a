//! How the schema that an app offers differs from its stand-in's.

use serde_json::Value;

use super::{MAX_DEPTH, MOST_NESTED_FIELDS, Schema};

/// One sentence for each difference. A schema that does not list its arguments has none.
pub fn drift(stand_in: &Value, offered: &Value) -> Vec<String> {
    let mut comparison = Comparison { differences: Vec::new(), parents: Vec::new(), values_left: MOST_NESTED_FIELDS };
    comparison.fields("", Schema::of(stand_in), Schema::of(offered));
    comparison.differences
}

struct Comparison<'a> {
    differences: Vec<String>,
    /// The stand-in's schemas that lead to the one being compared.
    parents: Vec<Schema<'a>>,
    values_left: usize,
}

impl<'a> Comparison<'a> {
    fn fields(&mut self, parent: &str, stand_in: Schema<'a>, offered: Schema<'_>) {
        if stand_in.is_open() || !offered.keyword("properties").is_object() {
            return;
        }
        for (name, _) in offered.fields() {
            if stand_in.field(name).is_none() {
                self.differences.push(format!("only the app has `{parent}{name}`"));
            }
        }
        for (name, own) in stand_in.fields() {
            let path = format!("{parent}{name}");
            let Some(theirs) = offered.field(name) else {
                self.differences.push(format!("only the stand-in has `{path}`"));
                continue;
            };
            let app_requires = offered.required().contains(&name);
            let differs =
                stand_in.keyword("required").is_array() && stand_in.required().contains(&name) != app_requires;
            // A strict schema requires every argument, and lets an optional one be null.
            if differs && !theirs.is_nullable() {
                let who = if app_requires { "the app" } else { "the stand-in" };
                self.differences.push(format!("only {who} requires `{path}`"));
            }
            self.values(&path, own, theirs);
        }
    }

    fn values(&mut self, path: &str, stand_in: Schema<'a>, offered: Schema<'_>) {
        if self.values_left == 0 || self.parents.len() == MAX_DEPTH || stand_in.is_among(&self.parents) {
            return;
        }
        self.values_left -= 1;
        if let ([own], [theirs]) = (&stand_in.kinds()[..], &offered.kinds()[..])
            && own != theirs
        {
            return self.differences.push(format!("`{path}` is {theirs} in the app, and {own} in the stand-in"));
        }
        let (own, theirs) = (stand_in.choices(), offered.choices());
        let are_alike = own.iter().all(|it| theirs.contains(it)) && theirs.iter().all(|it| own.contains(it));
        if !own.is_empty() && !theirs.is_empty() && !are_alike {
            let theirs: Value = theirs.into_iter().cloned().collect();
            self.differences.push(format!("`{path}` is one of {theirs} in the app"));
        }
        self.parents.push(stand_in);
        if let (Some(own), Some(theirs)) = (stand_in.items(), offered.items()) {
            self.values(&format!("{path}[]"), own, theirs);
        }
        self.fields(&format!("{path}."), stand_in, offered);
        self.parents.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(argument: Value, required: &[&str]) -> Value {
        json!({ "properties": { "to": argument }, "required": required })
    }

    #[test]
    fn each_kind_of_drift_is_named() {
        let text = || json!({ "type": "string" });
        let list = |kind: &str| json!({ "type": "array", "items": { "type": kind } });
        let nested = |name: &str| json!({ "type": "object", "properties": { name: {} } });
        let table = [
            (of(text(), &[]), json!({ "properties": { "to": {}, "cc": {} } }), "only the app has `cc`"),
            (of(text(), &[]), json!({ "properties": {} }), "only the stand-in has `to`"),
            (of(text(), &[]), of(text(), &["to"]), "only the app requires `to`"),
            (of(text(), &[]), of(list("string"), &[]), "`to` is array in the app, and string in the stand-in"),
            (
                of(list("string"), &[]),
                of(list("object"), &[]),
                "`to[]` is object in the app, and string in the stand-in",
            ),
            (of(json!({ "enum": [1] }), &[]), of(json!({ "enum": [1, 2] }), &[]), "`to` is one of [1,2] in the app"),
            (of(nested("name"), &[]), of(nested("email"), &[]), "only the app has `to.email`"),
        ];
        for (stand_in, offered, difference) in table {
            assert_eq!(drift(&stand_in, &offered)[0], difference);
        }
    }

    #[test]
    fn another_spelling_of_the_same_schema_is_no_drift() {
        let stand_in = of(json!({ "type": "string" }), &[]);
        for offered in [
            of(json!({ "type": "STRING", "title": "To" }), &[]),
            of(json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }), &["to"]),
            of(json!({ "type": ["string", "null"] }), &["to"]),
            of(json!({ "$ref": "#/$defs/Address" }), &[]),
            Value::Null,
        ] {
            assert_eq!(drift(&stand_in, &offered), Vec::<String>::new(), "{offered}");
        }
        assert!(drift(&json!({ "properties": {} }), &stand_in).is_empty());
    }
}
