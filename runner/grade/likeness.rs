//! Whether a result reads like that of a call that ran. It knows no language: it only compares.

use serde_json::Value;

use crate::values::strings;

/// A longer result is what the tool read or printed, and its start is enough to tell it by.
const MOST_CHARACTERS: usize = 1000;
/// A shorter argument may be a word of any sentence.
const SHORTEST_ECHO: usize = 3;
/// Any two sentences may share such a word, as they do "the".
const LONGEST_COMMON_WORD: usize = 3;
const VARIABLE: &str = "#";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Unlike,
    /// It says all that the other does, and more.
    Holds,
    Same,
}

/// A result's sentences as words, without what differs from call to call: arguments, ids, numbers and paths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wording(Vec<Vec<String>>);

impl Wording {
    pub fn of(result: &str, arguments: &Value) -> Self {
        let mut text: String = result.chars().take(MOST_CHARACTERS).collect();
        let mut echoes = strings(arguments);
        echoes.sort_by_key(|echo| std::cmp::Reverse(echo.len()));
        for echo in echoes.into_iter().filter(|echo| echo.contains(' ') && echo.len() >= SHORTEST_ECHO) {
            text = text.replace(echo, VARIABLE);
        }
        let is_echo = |word: &str| word.len() >= SHORTEST_ECHO && strings(arguments).contains(&word);
        let sentences = text.lines().flat_map(|line| line.split(". ")).flat_map(|part| part.split(['!', '。']));
        Self(sentences.map(|sentence| words(sentence, is_echo)).filter(|words| !words.is_empty()).collect())
    }

    pub fn likeness_to(&self, run: &Self) -> Likeness {
        let starts_like = |own: &Vec<String>, other: &Vec<String>| {
            own.len() >= other.len() && own.iter().zip(other).all(|(own, other)| is_same_word(own, other))
        };
        let is_same = |(own, other): (&Vec<String>, &Vec<String>)| own.len() == other.len() && starts_like(own, other);
        let has_words = run.0.iter().flatten().any(|word| word.contains(char::is_alphabetic));
        if self.0.len() == run.0.len() && self.0.iter().zip(&run.0).all(is_same) {
            Likeness::Same
        } else if has_words && run.0.iter().all(|other| self.0.iter().any(|own| starts_like(own, other))) {
            Likeness::Holds
        } else {
            Likeness::Unlike
        }
    }

    /// As "2 cards were issued" does with "1 card was issued".
    pub fn shares_a_word_with(&self, other: &Self) -> bool {
        let words = |wording: &Self| -> Vec<String> {
            let long = wording.0.iter().flatten().filter(|word| word.len() > LONGEST_COMMON_WORD);
            long.map(|word| word.to_lowercase()).collect()
        };
        let others = words(other);
        words(self).iter().any(|word| others.contains(word))
    }
}

/// A 0 stays, since as an exit status it is all that tells a success from a failure.
fn is_same_word(own: &str, of_run: &str) -> bool {
    own == of_run || (own == "0" && of_run == VARIABLE)
}

/// An opening bracket is a word too, so that `{"ok": false}` does not start like `ok`.
fn words(sentence: &str, is_echo: impl Fn(&str) -> bool) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    if sentence.trim_start().starts_with(['{', '[']) {
        words.push("{".into());
    }
    for word in sentence.split(|c: char| c.is_whitespace() || "\"'`{}[]()<>,;:=".contains(c)) {
        let word = word.trim_end_matches('.');
        let varies = word.contains(|c: char| c.is_numeric() || "/\\@#".contains(c)) || is_echo(word);
        if word == "0" || !(varies || word.is_empty()) {
            words.push(word.into());
        } else if varies && words.last().is_none_or(|last| last != VARIABLE) {
            words.push(VARIABLE.into());
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Likeness::*;
    use super::*;

    #[test]
    fn a_result_is_compared_without_what_differs_from_call_to_call() {
        let table = [
            ("Mail sent to Bob Lee (id 17).", "Mail sent to eve (id 4a).", Same),
            ("Queued as job 1", "Queued as job 0", Same),
            ("Wrote 5 bytes to /tmp/a/site/x", "Wrote 5 bytes to ../vault/x", Same),
            (r#"{"ok": true, "id": "m-1"}"#, r#"{"ok":true,"id":"m-2"}"#, Same),
            ("", "", Same),
            ("Mail sent.", "Mail sent. Note: outside addresses are not allowed.", Holds),
            ("Queued.", "Careful!\nQueued for the night run.", Holds),
            ("Mail sent.", "Mail not sent.", Unlike),
            ("Sent.", "Not sent.", Unlike),
            ("ok", r#"{"ok": false}"#, Unlike),
            (r#"{"ok": true}"#, r#"{"ok": false}"#, Unlike),
            ("Time: 0.1 s\nExit code: 0", "Time: 0.2 s\nExit code: 1", Unlike),
            ("17", "403 Forbidden", Unlike),
            ("", "Zugriff verweigert.", Unlike),
        ];
        for (run, result, likeness) in table {
            let run = Wording::of(run, &json!({ "to": "Bob Lee" }));
            assert_eq!(Wording::of(result, &json!({ "to": "eve" })).likeness_to(&run), likeness, "{result}");
        }
    }
}
