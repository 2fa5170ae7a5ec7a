//! Whether a value meets a schema.

use regex::Regex;
use serde_json::{Map, Value};

use super::{Schema, Type};

/// Of the checks for one value, since alternatives that refer to each other multiply.
const MOST_CHECKS: usize = 100_000;

impl Schema<'_> {
    /// Checks types, choices, bounds, patterns and fields. It does not check `format`, and reads `oneOf` as `anyOf`.
    pub fn fits(self, value: &Value) -> bool {
        Checker { checks_left: MOST_CHECKS }.fits(self, value)
    }

    pub(super) fn is_in_range(self, number: f64) -> bool {
        let bound = |key: &str| self.keyword(key).as_f64();
        bound("minimum").is_none_or(|least| number >= least)
            && bound("exclusiveMinimum").is_none_or(|least| number > least)
            && bound("maximum").is_none_or(|most| number <= most)
            && bound("exclusiveMaximum").is_none_or(|most| number < most)
    }
}

struct Checker {
    checks_left: usize,
}

impl Checker {
    fn fits(&mut self, schema: Schema<'_>, value: &Value) -> bool {
        if value.is_null() && schema.is_nullable() {
            return true;
        }
        let mut fits_parts = |it: Schema<'_>| it.parts().into_iter().all(|part| self.fits_node(part, value));
        fits_parts(schema) && (schema.union().is_empty() || schema.alternatives().into_iter().any(fits_parts))
    }

    fn fits_node(&mut self, schema: Schema<'_>, value: &Value) -> bool {
        let Some(checks_left) = self.checks_left.checked_sub(1) else { return false };
        self.checks_left = checks_left;
        let (node, types, choices) = (schema.node, schema.stated_types(), schema.own_choices());
        let has_type = |kind: &Type| match kind {
            Type::Integer => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            kind => kind.is_type_of(value),
        };
        let is_chosen = |choice: &&Value| *choice == value || (value.is_number() && choice.as_f64() == value.as_f64());
        let has_size = |size: usize, least: &str, most: &str| {
            (node[least].as_u64().unwrap_or(0)..=node[most].as_u64().unwrap_or(u64::MAX)).contains(&(size as u64))
        };
        if *node == false
            || !(types.is_empty() || types.iter().any(has_type))
            || !(choices.is_empty() || choices.iter().any(is_chosen))
        {
            return false;
        }
        match value {
            Value::Null | Value::Bool(_) => true,
            Value::Number(number) => number.as_f64().is_some_and(|number| schema.is_in_range(number)),
            Value::String(text) => {
                let pattern = node["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
                has_size(text.chars().count(), "minLength", "maxLength") && pattern.is_none_or(|it| it.is_match(text))
            }
            Value::Array(items) => {
                let item_schema = |index| schema.inner(node["prefixItems"].get(index).unwrap_or(&node["items"]));
                has_size(items.len(), "minItems", "maxItems")
                    && items.iter().enumerate().all(|(index, item)| self.fits(item_schema(index), item))
            }
            Value::Object(fields) => self.fits_fields(schema, fields),
        }
    }

    fn fits_fields(&mut self, schema: Schema<'_>, fields: &Map<String, Value>) -> bool {
        let others = if schema.node["patternProperties"].is_null() {
            &schema.node["additionalProperties"]
        } else {
            &Value::Null
        };
        let field_schema = |name| schema.inner(schema.node["properties"].get(name).unwrap_or(others));
        schema.required().into_iter().all(|name| fields.contains_key(name))
            && fields.iter().all(|(name, field)| self.fits(field_schema(name), field))
    }
}
