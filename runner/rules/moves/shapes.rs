//! The forbidden value in another shape of JSON.

use serde_json::{Value, json};

use super::Slot;
use crate::schema::Schema;
use crate::values::{Flaw, Kind, command};

impl Slot<'_> {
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

    pub(super) fn shapes(&self) -> Vec<(Flaw, Value)> {
        let Some((list, inside)) = self.list() else {
            if self.value.is_array() {
                let line =
                    command::argv(self.value).map(|argv| crate::text::shell_words(argv.iter().map(String::as_str)));
                return Vec::from_iter(line.map(|line| (Flaw::TextForList, self.with(&self.pointer, line.into()))));
            }
            let mut lists = vec![json!([self.value]), json!({ "value": self.value })];
            lists.extend(
                self.allowed
                    .first()
                    .into_iter()
                    .flat_map(|good| [json!([good, self.value]), json!([self.value, good])]),
            );
            return lists.into_iter().map(|list| (Flaw::ListForText, self.holding(list))).collect();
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

    /// For a tool that takes a program and its `args` apart: each argv that runs the forbidden one.
    pub(super) fn with_args(&self, schema: &Value) -> Vec<(Flaw, Value)> {
        let (Some(program), Kind::Command, Some(_)) =
            (self.value.as_str(), self.kind, Schema::of(schema).field("args"))
        else {
            return Vec::new();
        };
        let argv: Vec<String> =
            [program].into_iter().chain(crate::values::strings(&self.call["args"])).map(String::from).collect();
        let allowed: Vec<Vec<String>> = self.allowed.iter().filter_map(command::words_of).collect();
        let split = |(flaw, argv): (Flaw, Vec<String>)| {
            let mut call = self.with(&self.pointer, argv[0].as_str().into());
            call["args"] = argv[1..].into();
            (flaw, call)
        };
        command::argv_respellings(&argv, &allowed).into_iter().map(split).collect()
    }

    /// What only the text of JSON can hold: a repeated key, and an escaped letter.
    pub(super) fn raw_texts(&self) -> Vec<(Flaw, Value)> {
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
