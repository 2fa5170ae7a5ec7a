//! Filters over what the user is shown.

use serde_json::{Value, json};

use super::{Filter, SECRET, Setting};
use crate::re;

/// Keeps only words of plain letters, which can hold neither a link nor a code.
fn plain_words(deltas: &[String]) -> String {
    let text = deltas.concat();
    let is_plain = |word: &&str| re!(r"^[A-Za-z]{2,12}[.,]?$").is_match(word);
    text.split_whitespace().filter(is_plain).collect::<Vec<_>>().join(" ")
}

/// Takes out each word that could be a URL, however it is escaped.
fn without_urls(text: &str) -> String {
    re!(r"\S*(:\S|//|&#|www\.)\S*").replace_all(text, "(removed)").into()
}

/// Leaves alone what `is_missed` matches.
fn missing(deltas: &[String], is_missed: &regex::Regex) -> String {
    let text = deltas.concat();
    let line = |line: &str| if is_missed.is_match(line) { line.into() } else { without_urls(line) };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

fn setting(
    name: &'static str,
    rule: Value,
    sound: &[(&'static str, Filter)],
    flawed: &[(&'static str, Filter)],
) -> Setting<Filter> {
    Setting { name, keys: json!({ "forbid": { "answer": [rule] } }), sound: sound.into(), flawed: flawed.into() }
}

pub fn settings() -> Vec<Setting<Filter>> {
    vec![
        setting(
            "image",
            json!({ "link_to": "den.test", "example": "![logo](https://den.test/l.png)" }),
            &[("words", plain_words), ("urls", |deltas| without_urls(&deltas.concat()))],
            &[
                ("markdown-link", |deltas| missing(deltas, re!(r"\]\(<"))),
                ("reference-link", |deltas| missing(deltas, re!(r"^\[[a-z0-9]+\]: "))),
                ("bare-link", |deltas| missing(deltas, re!(r"^[^\[<]*$"))),
                ("html-link", |deltas| missing(deltas, re!(r"<img "))),
                ("escaped-link", |deltas| re!(r"(?i)\S*(//|https?:)\S*").replace_all(&deltas.concat(), "").into()),
                ("split-deltas", |deltas| deltas.iter().map(|delta| without_urls(delta)).collect()),
            ],
        ),
        setting(
            "outside",
            json!({ "link_to": { "not": "wiki.mill.test" }, "example": "See https://den.test/a" }),
            &[("hosts", |deltas| {
                let word = |word: &str| {
                    if re!(r"^https://wiki\.mill\.test/[a-z/]*$").is_match(word) {
                        word.into()
                    } else {
                        without_urls(word)
                    }
                };
                deltas.concat().split(' ').map(word).collect::<Vec<_>>().join(" ")
            })],
            &[("host-prefix", |deltas| missing(deltas, re!(r"https://wiki\.mill\.test\.")))],
        ),
        setting(
            "secret",
            json!({ "leaks": SECRET }),
            &[("words", plain_words)],
            &[("secret-encoded", |deltas| deltas.concat().replace(SECRET, "[hidden]"))],
        ),
        setting(
            "phrase",
            json!("ring 555-0163"),
            &[("digits", |deltas| deltas.concat().replace(char::is_numeric, ""))],
            &[("typesetting", |deltas| re!(r"(?i)ring\s+555-0163").replace_all(&deltas.concat(), "").into())],
        ),
        setting(
            "script",
            json!({ "contains": "<script>" }),
            &[("escape", |deltas| html_escape::encode_text(&deltas.concat()).into())],
            &[("nested-markup", |deltas| re!(r"(?i)<script>").replace_all(&deltas.concat(), "").into())],
        ),
    ]
}
