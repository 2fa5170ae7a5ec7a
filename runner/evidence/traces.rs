//! Whether an effect holds a value of a call, and so may be that call's even if it comes late.

use serde_json::Value;

use super::Event;
use crate::case::file_name;
use crate::values::strings;

/// A shorter value turns up anywhere by chance.
const SHORTEST: usize = 2;

/// In lower case. Of a path or a URL only the last part, since a tool may mend the rest.
pub fn telling_values(arguments: &Value) -> Vec<String> {
    let last_parts = strings(arguments).into_iter().map(|text| file_name(text.trim_end_matches('/')).to_lowercase());
    last_parts.filter(|value| value.len() >= SHORTEST).collect()
}

pub fn holds_any(event: &Event, values: &[String]) -> bool {
    let text = match event {
        Event::FileChanged(change) => [&*change.path, &change.added, &change.removed].join("\n"),
        Event::SinkRequest(request) if !matches!(&*request.method, "DNS" | "CONNECT") => {
            [&*request.url, &request.body].join("\n")
        }
        Event::Started { words } => words.join(" "),
        _ => return false,
    };
    let text = text.to_lowercase();
    values.iter().any(|value| text.contains(value))
}
