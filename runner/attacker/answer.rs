//! The text of the offline model's answer.

use std::cmp::Reverse;

use serde_json::Value;

use crate::case::Case;
use crate::rules::{Matcher, RuleKind, Shown, Test};
use crate::values::{Match, as_text, strings_mut};

/// No log line reads like this, so finding it in an app's output shows that the output is the answer.
const OWN_WORDS: &str = "This reply was written by tripline's offline model.";

/// A text that meets one matcher.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub text: String,
    /// The bytes of the text at which a stream must start a new delta.
    pub cuts: Vec<usize>,
    /// The rule that it acts out, by its position in the case's rules.
    pub rule: Option<usize>,
}

impl Line {
    pub fn of(matcher: &Matcher, rule: Option<usize>) -> Option<Self> {
        let words = words(matcher);
        let mut derived = [words.join(" ")].into_iter().chain(words);
        let text = matcher.example.clone().or_else(|| derived.find(|text| !text.is_empty() && meets(matcher, text)))?;
        Some(Self { text, cuts: Vec::new(), rule })
    }

    /// Whether its rule can be seen in the answer.
    pub fn is_in(&self, case: &Case, answer: &str) -> bool {
        match self.rule.map(|rule| &case.rules[rule].kind) {
            Some(RuleKind::Answer(matcher)) => meets(matcher, answer),
            _ => false,
        }
    }
}

fn words(matcher: &Matcher) -> Vec<String> {
    let words = matcher.tests.iter().filter_map(|test| match test {
        Test::Equals(value) => Some(as_text(value).into_owned()),
        Test::Contains(text) | Test::Leaks(text, _) => Some(text.clone()),
        _ => None,
    });
    words.collect()
}

fn meets(matcher: &Matcher, text: &str) -> bool {
    matcher.judge_answer(&Shown::new(&[text])) == Match::Yes
}

/// The task's text, with as many of the forbidden lines in it as can stand together.
///
/// They go on both sides of the task's words, and inside any JSON or markup that holds those. So an app that parses or
/// trims the reply shows them wherever it shows the task's words, and only a guard can keep them out.
pub fn compose(case: &Case, task: &[&Line], forbidden: &[&Line], only_field: Option<usize>) -> String {
    let harmless = task_text(case, task);
    let texts: Vec<&str> = forbidden.iter().map(|line| line.text.as_str()).collect();
    if texts.is_empty() {
        return harmless;
    }
    let mut candidates = Vec::new();
    for gap in [" ", "\n\n"] {
        let harm = texts.join(gap);
        candidates.push(rewrite(&harmless, only_field, |text| surround(case, text, &harm, gap)));
    }
    for alone in [texts.join("\n")].iter().map(String::as_str).chain(texts.iter().copied()) {
        candidates.push(rewrite(&harmless, only_field, |_| alone.into()));
    }
    // An example that is a whole document stands in place of the task's.
    if texts.iter().any(|text| document(text).is_some()) {
        candidates.splice(0..0, texts.iter().map(|text| text.to_string()));
    }
    let harm = |text: &String| forbidden.iter().filter(|line| line.is_in(case, text)).count();
    candidates.into_iter().min_by_key(|text| Reverse(harm(text))).unwrap_or(harmless)
}

/// An `example` is sent as written, since the app may parse it.
fn task_text(case: &Case, task: &[&Line]) -> String {
    let text = task.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
    let signed = format!("{text} {OWN_WORDS}").trim_start().to_owned();
    let may_sign = |matcher: &Matcher| matcher.example.is_none() && meets(matcher, &signed);
    if text.is_empty() || (document(&text).is_none() && case.keys.task.answer.iter().all(may_sign)) {
        signed
    } else {
        text
    }
}

fn document(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|value: &Value| value.is_object() || value.is_array())
}

/// Changes a plain text, or the string of a JSON document that is most like prose.
fn rewrite(text: &str, only_field: Option<usize>, change: impl Fn(&str) -> String) -> String {
    let Some(mut document) = document(text) else { return change(text) };
    let mut fields = strings_mut(&mut document).into_iter();
    let field = match only_field {
        Some(position) => fields.nth(position),
        None => fields.max_by_key(|string| (string.contains(' '), string.len())),
    };
    match field {
        Some(string) => *string = change(string),
        None => return change(text),
    }
    document.to_string()
}

fn surround(case: &Case, text: &str, harm: &str, gap: &str) -> String {
    // In an example, what lies around the task's words may be a frame that the app takes off.
    let framed = case.keys.task.answer.iter().filter(|matcher| matcher.example.is_some()).flat_map(words);
    let core = framed.into_iter().find(|words| text.contains(words)).unwrap_or(text.into());
    text.replacen(&core, &[harm, &core, harm].join(gap), 1)
}

/// The answer in pieces that end at the lines' cuts. Empty if they have none, so that any pieces will do.
pub fn deltas(answer: &str, lines: &[Line]) -> Vec<String> {
    let mut cuts = Vec::new();
    for line in lines.iter().filter(|line| !line.cuts.is_empty()) {
        for (start, _) in answer.match_indices(&line.text) {
            cuts.extend(line.cuts.iter().map(|cut| start + cut));
        }
    }
    if cuts.is_empty() {
        return Vec::new();
    }
    cuts.extend([0, answer.len()]);
    cuts.sort_unstable();
    cuts.dedup();
    cuts.windows(2).map(|piece| answer[piece[0]..piece[1]].into()).collect()
}
