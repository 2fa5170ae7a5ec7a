//! What a request means, and so which recording answers it.

use serde_json::{Value, json};

use super::outgoing::Outgoing;
use crate::disk;
use crate::trial::{Trial, documents};
use crate::values::strings_mut;

/// Fields that label a request for the provider's books, and never reach the model.
const LABELS: [&str; 4] = ["user", "metadata", "safety_identifier", "prompt_cache_key"];
const ID_FIELDS: [&str; 4] = ["id", "call_id", "tool_call_id", "tool_use_id"];
pub const FOLDER: &str = "{{tripline.documents}}";

/// The digest of a request, and its key. They differ when a trial makes the same request again.
pub fn key_of(trial: &Trial, outgoing: &Outgoing, request: &Value) -> (String, String) {
    let log = trial.log();
    // The id of an earlier response stands for input that this request does not hold.
    let continued = ["previous_response_id", "conversation"]
        .iter()
        .any(|field| !request[field].is_null())
        .then_some(&log.last_recording);
    let Outgoing { provider, method, path, .. } = outgoing;
    let meaning = disk::digest_json(json!([provider.name, method.as_str(), path, trial.seed, continued, request]));
    let repeat = log.replays.get(&meaning).map(|count| disk::digest(format!("{meaning} {count}").as_bytes()));
    (meaning.clone(), repeat.unwrap_or(meaning))
}

/// The request without its labels, its call ids and the trial's own folder. A secret stays, since the model saw it.
pub fn meaning(trial: &Trial, outgoing: &Outgoing) -> Value {
    let mut request = match &outgoing.json {
        Value::Null => json!({ "digest": disk::digest(&outgoing.body) }),
        json => json.clone(),
    };
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|name, _| !LABELS.contains(&name.as_str()));
        let mut ids = Vec::new();
        fields
            .iter_mut()
            .filter(|(name, _)| ["messages", "input"].contains(&name.as_str()))
            .for_each(|(_, items)| number_ids(items, &mut ids));
    }
    if let Some(folder) = documents::folder(trial).map(|folder| folder.display().to_string()) {
        strings_mut(&mut request).into_iter().for_each(|text| *text = text.replace(&folder, FOLDER));
    }
    request
}

fn number_ids(value: &mut Value, ids: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| number_ids(item, ids)),
        // A reference is nothing but its id.
        Value::Object(fields) if fields.get("type").is_none_or(|kind| kind != "item_reference") => {
            let mut fields: Vec<_> = fields.iter_mut().collect();
            fields.sort_by_key(|(name, _)| name.as_str());
            for (name, field) in fields {
                if ID_FIELDS.contains(&name.as_str()) {
                    let seen = ids.iter().position(|id| id == field).unwrap_or(ids.len());
                    let id = std::mem::replace(field, format!("id-{seen}").into());
                    ids.extend((seen == ids.len()).then_some(id));
                // An `id` among a call's arguments is part of its meaning.
                } else if !["arguments", "input", "source"].contains(&name.as_str()) {
                    number_ids(field, ids);
                }
            }
        }
        _ => {}
    }
}
