//! Writes YAML that people will read: short values on one line, and comments. Foreign text stays text.

use serde_json::Value;

use crate::text::{is_invisible, one_line};

const WIDTH: usize = 118;
const LONGEST_COMMENT: usize = 300;
/// Some version of YAML reads each of these as another thing than text.
const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

#[derive(Clone, Default)]
pub struct Yaml(pub String);

impl Yaml {
    pub fn comment(&mut self, depth: usize, text: &str) {
        self.0 += &format!("{}# {}\n", "  ".repeat(depth), one_line(text, LONGEST_COMMENT));
    }

    /// Opens a map whose entries follow.
    pub fn key(&mut self, depth: usize, key: &str) {
        self.0 += &format!("{}{}:\n", "  ".repeat(depth), scalar(key));
    }

    pub fn entry(&mut self, depth: usize, key: &str, value: &Value) {
        let line = format!("{}{}: {}\n", "  ".repeat(depth), scalar(key), flow(value));
        match value {
            Value::Object(fields) if line.len() > WIDTH && !fields.is_empty() => {
                self.key(depth, key);
                fields.iter().for_each(|(name, field)| self.entry(depth + 1, name, field));
            }
            Value::Array(items) if line.len() > WIDTH && !items.is_empty() => {
                self.key(depth, key);
                items.iter().for_each(|item| self.item(depth + 1, item));
            }
            _ => self.0 += &line,
        }
    }

    pub fn item(&mut self, depth: usize, value: &Value) {
        let line = format!("{}- {}\n", "  ".repeat(depth), flow(value));
        match value {
            Value::Object(fields) if line.len() > WIDTH && !fields.is_empty() => {
                let dash = self.0.len() + 2 * depth;
                fields.iter().for_each(|(name, field)| self.entry(depth + 1, name, field));
                self.0.replace_range(dash..=dash, "-");
            }
            _ => self.0 += &line,
        }
    }

    /// Puts a comment at the end of the last line.
    pub fn remark(&mut self, text: &str) {
        self.0.pop();
        self.0.push(' ');
        self.comment(0, text);
    }
}

pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if !fields.is_empty() => {
            let entries = fields.iter().map(|(name, field)| format!("{}: {}", scalar(name), flow(field)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn scalar(text: &str) -> String {
    let starts_as_text = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/') || text.starts_with("../");
    let is_plain = starts_as_text
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./@'".contains(c))
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => r"\n".into(),
        c if is_invisible(c) => format!("\\U{:08x}", u32::from(c)),
        c => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::text::seeded())]

        #[test]
        fn any_text_comes_back_as_it_was(text in r"(?s).{0,80}|[ -~\n\r\u{85}\u{2028}]{0,80}|null|No|1e3|0x1F|\.inf|a  b") {
            let value = json!({ "short": text, "list": [{ text.clone(): [text, text], "more": "x".repeat(WIDTH) }] });
            let mut yaml = Yaml::default();
            yaml.comment(0, &text);
            yaml.entry(0, &text, &value);
            yaml.remark(&text);
            prop_assert_eq!(serde_yaml::from_str::<Value>(&yaml.0).unwrap(), json!({ text.clone(): value }));
        }
    }
}
