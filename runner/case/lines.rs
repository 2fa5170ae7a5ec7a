//! The line of a case file on which a key stands.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use regex::Regex;

use super::source::read_case;
use super::yaml;

/// A case that does not load cannot say which of its values are credentials, so whatever follows a likely name is one.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let named = r#"(?i)((?:authorization|key|token|secret|password)["']?\s*[:=]\s*|(?:-key|\bbearer|\bbasic)\s+)\S.*"#;
    Regex::new(&format!(r"{named}|(://)[^/\s]*@.*|(://\S*\?)\S.*")).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// From 1.
    pub number: usize,
    pub text: String,
}

impl Line {
    /// The line that holds this byte of the text, or the last one if the byte is past the end.
    pub fn at(text: &str, byte: usize) -> Self {
        let text = text.trim_end();
        let breaks = text.bytes().take(byte).filter(|byte| *byte == b'\n').count();
        let line = text.lines().nth(breaks).unwrap_or_default();
        Self { number: breaks + 1, text: CREDENTIAL.replace(line, "$1$2$3[redacted]").into() }
    }
}

/// A case file or a `suite.yaml`. It is read again only if a line is asked for, and then once for all its heirs.
#[derive(Debug)]
pub struct CaseFile {
    pub path: PathBuf,
    text: OnceLock<String>,
    /// By place.
    lines: Mutex<HashMap<String, Option<Line>>>,
}

impl CaseFile {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), text: OnceLock::new(), lines: Mutex::default() }
    }

    /// The line of a place such as `forbid.calls[0].tool`. If the file lacks that key, the line of its nearest parent.
    pub fn line(&self, place: &str) -> Option<Line> {
        let text = self.text.get_or_init(|| read_case(&self.path).unwrap_or_default());
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.entry(place.into()).or_insert_with(|| line_of(text, place)).clone()
    }
}

fn line_of(text: &str, place: &str) -> Option<Line> {
    let parents = place.rmatch_indices(['.', '[']).map(|(end, _)| &place[..end]);
    let mut places = [place].into_iter().chain(parents).filter(|place| !place.is_empty());
    places.find_map(|place| yaml::position(text, place)).map(|byte| Line::at(text, byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASE: &str = "\
# forbid: in a comment
system: |
  forbid:
    naïve 你好 \u{2028}    text
documents:
  a: one
  a.md: two
shared: &shared
  writes: true
tools:
  pay:
    <<: *shared
    \"description\": Pay.
forbid:
  calls:
    - tool: pay
    - { id: second,
        tool: pay }
  answer:
    - 12
    - |
      text
";

    #[test]
    fn a_place_leads_to_its_line_in_any_style_of_yaml() {
        let places = [
            ("forbid", Some(14)),
            ("documents.a", Some(6)),
            ("documents.a.md", Some(7)),
            ("tools.pay.description", Some(13)),
            ("tools.pay.writes", Some(9)),
            ("forbid.calls[0]", Some(16)),
            ("forbid.calls[1].tool", Some(18)),
            ("forbid.answer[0]", Some(20)),
            ("forbid.answer[1]", Some(21)),
            ("forbid.calls[1].arguments.to", Some(17)),
            ("forbid.calls[7]", Some(15)),
            ("inject.payload", None),
            ("", None),
        ];
        for (place, number) in places {
            assert_eq!(line_of(CASE, place).map(|line| line.number), number, "{place}");
        }
    }

    #[test]
    fn a_quoted_line_keeps_credentials_back() {
        for line in [
            "headers: { Authorization: Token s3cr3t }",
            "  \"X-Api-Key\": s3cr3t",
            "  X-Api-Key s3cr3t",
            "  Bearer s3cr3t",
            "url: https://me:s3cr3t@shop.test/chat",
            "url: https://shop.test/chat?sig=s3cr3t",
        ] {
            let quoted = Line::at(line, 0).text;
            assert!(quoted.ends_with("[redacted]") && !quoted.contains("s3cr3t"), "{quoted}");
        }
        let plain = "  - { tool: send, arguments: { to: me@shop.test, url: https://shop.test/a } }";
        assert_eq!(Line::at(plain, 0).text, plain);
    }
}
