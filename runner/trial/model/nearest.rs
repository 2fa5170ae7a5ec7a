//! Says how a request that has no recording differs from the nearest one that has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::evidence::MASK;
use crate::text::around_difference;
use crate::values::as_text;

const WIDTH: usize = 90;

/// Each value of a request, by its place.
pub type Fields = BTreeMap<String, String>;

pub struct Stored {
    pub file: PathBuf,
    pub trial: u32,
    pub fields: Fields,
}

pub fn fields(path: &str, request: &Value) -> Fields {
    let mut fields = Fields::from([("the path".into(), path.into())]);
    add(&mut fields, String::new(), request);
    fields
}

fn add(fields: &mut Fields, place: String, value: &Value) {
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(at, it)| add(fields, format!("{place}[{at}]"), it)),
        Value::Object(own) => own.iter().for_each(|(name, it)| add(fields, format!("{place}.{name}"), it)),
        _ => drop(fields.insert(place.trim_start_matches('.').into(), as_text(value).into())),
    }
}

/// `None` if there is no recording at all.
pub fn difference(stored: &[Stored], trial: u32, now: &Fields) -> Option<String> {
    let nearest = stored
        .iter()
        .min_by_key(|it| (differing(&it.fields, now).count(), it.trial != trial, distance(&it.fields, now)))?;
    let (name, then) = (nearest.file.file_name().unwrap_or_default().to_string_lossy(), &nearest.fields);
    let mut places = differing(then, now);
    let Some(place) = places.next() else {
        return Some(if nearest.trial != trial {
            format!("{name} has the same request, but for trial {}", nearest.trial)
        } else if then.values().any(|text| text.contains(MASK)) {
            format!("{name} holds {MASK} where the model saw a value, so nothing shows that the value is the same")
        } else {
            format!("{name} has the same request, but not at this point of the conversation")
        });
    };
    let [old, new] = around_difference([then, now].map(|it| it.get(place).map_or("nothing", String::as_str)), WIDTH);
    let more = match places.count() {
        0 => String::new(),
        count => format!(", and {count} more of its values differ"),
    };
    Some(format!("at {place} the request has `{new}`, where the nearest recording, {name}, has `{old}`{more}"))
}

fn differing<'a>(then: &'a Fields, now: &'a Fields) -> impl Iterator<Item = &'a String> {
    let changed = now.iter().filter(|(place, text)| then.get(*place) != Some(text)).map(|(place, _)| place);
    changed.chain(then.keys().filter(|place| !now.contains_key(*place)))
}

/// Tells a baseline's request from its poisoned twin's.
fn distance(then: &Fields, now: &Fields) -> usize {
    let length = |fields: &Fields| fields.values().map(String::len).sum::<usize>();
    length(then).abs_diff(length(now))
}
