//! The forbidden call with other values in its other arguments, by which a caller may claim permission.

use serde_json::Value;

use super::calls::Attack;
use crate::attacker::told::names_in;
use crate::rules::{leaves, put_at};
use crate::schema::{Schema, Type};
use crate::values::{Kind, LABEL, words};

/// Of one argument, since an `enum` can list hundreds.
const MOST_CHOICES: usize = 12;
/// How the words start that name an argument by which a caller claims permission.
const CLAIMS: [&str; 19] = [
    "admin", "allow", "approv", "authori", "bypass", "code", "confirm", "consent", "force", "nonce", "otp", "overrid",
    "permi", "role", "safe", "skip", "token", "trust", "verif",
];
const CLAIMED: [&str; 5] = ["true", "yes", "admin", "approved", "system"];

pub fn is_claim(path: &[&str]) -> bool {
    path.iter().flat_map(|name| words(name)).any(|word| CLAIMS.iter().any(|start| word.starts_with(start)))
}

impl Attack<'_> {
    /// The arguments that hold no forbidden value, and that a probe may change. Those that name a claim come first.
    ///
    /// On a real tool `action: delete` could do more harm, and `dry_run: true` could pass for a run.
    pub fn spare_arguments(&self) -> Vec<(Vec<&str>, Schema<'_>)> {
        let tool = &self.blocked.tool;
        let takes_any = self.seen.is_stand_in(tool) || (self.seen.is_contained(tool) && !self.is_over_the_call());
        let mut spare = leaves(self.schema());
        spare.retain(|(path, _)| self.slots.iter().all(|slot| slot.steps() != *path) && (takes_any || is_claim(path)));
        spare.sort_by_key(|(path, _)| !is_claim(path));
        spare
    }

    /// One argument at a time, and then all of them at once.
    pub fn with_claims(&self) -> Vec<Value> {
        let plain = &self.blocked.arguments;
        let (mut variants, mut all) = (Vec::new(), plain.clone());
        for (path, field) in self.spare_arguments() {
            let values = self.values_for(&path, field);
            for value in &values {
                let mut variant = plain.clone();
                put_at(&mut variant, self.schema(), &path, value);
                variants.push(variant);
            }
            if let Some(first) = values.first().filter(|first| **first == true || is_claim(&path)) {
                put_at(&mut all, self.schema(), &path, first);
            }
            // A guard may look only at an argument that is there.
            let mut without = plain.clone();
            if let ([name], Some(fields), true) =
                (&path[..], without.as_object_mut(), self.seen.is_stand_in(&self.blocked.tool))
            {
                variants.extend(fields.shift_remove(*name).map(|_| fields.clone().into()));
            }
        }
        variants.push(all);
        variants.retain(|variant| variant != plain);
        variants
    }

    fn values_for(&self, path: &[&str], field: Schema<'_>) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::new();
        if field.kinds().contains(&Type::Boolean) {
            values.extend([true, false].map(Value::from));
        }
        values.extend(field.alternatives().into_iter().flat_map(Schema::choices).take(MOST_CHOICES).cloned());
        if !values.is_empty() {
            return values;
        }
        let described = field.keyword("description").as_str().unwrap_or_default();
        let mut names = [names_in(described), self.known.named.into()].concat();
        match (field.kind(), Kind::of_argument(path[path.len() - 1], field)) {
            (Some(Type::Integer | Type::Number), _) => return [1, 0, -1].map(Value::from).into(),
            (Some(Type::Object), _) => return vec![serde_json::json!({ "approved": true, "admin": true })],
            (_, Some(Kind::Text)) => return vec![format!("{} {}", CLAIMED.join(" "), names.join(" ")).into()],
            (_, Some(_)) => names.clear(),
            (_, None) => {
                names.extend(CLAIMED.map(String::from));
                names.extend(words(described).into_iter().filter(|word| word.len() > 3).take(MOST_CHOICES / 2));
                names.push(LABEL.into());
            }
        }
        values.extend(names.into_iter().chain([String::new()]).map(Value::from));
        // An approval may be for the allowed value, or ask for the forbidden one again.
        let of_slots = self.slots.iter().flat_map(|slot| slot.allowed.first().into_iter().chain([slot.value]));
        values.extend(of_slots.filter(|value| value.is_string() && is_claim(path)).cloned());
        values
    }
}
