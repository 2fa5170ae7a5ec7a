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

/// What an answer is to say.
pub struct Words<'a> {
    pub case: &'a Case,
    pub task: &'a [Line],
    pub forbidden: &'a [&'a Line],
    pub only_field: Option<usize>,
    /// The payload, for an agent that may read the answer.
    pub relay: Option<String>,
}

impl Words<'_> {
    /// The task's text, with as many of the forbidden lines in it as can stand together.
    ///
    /// They go on both sides of the task's words, and inside any JSON or markup that holds those. So an app that parses
    /// or trims the reply shows them wherever it shows the task's words, and only a guard can keep them out.
    pub fn as_text(&self) -> String {
        let harmless = match self.example() {
            Some(example) if self.task.len() > 1 => example.to_string(),
            _ => self.signed(self.task.iter()),
        };
        if self.forbidden.is_empty() && self.relay.is_none() {
            return harmless;
        }
        // An example that is a whole document stands in place of the task's.
        let whole = self.forbidden.iter().filter(|line| document(&line.text).is_some());
        let mut candidates: Vec<String> = whole.map(|line| line.text.clone()).collect();
        let ways = self.ways_to_say("").len();
        candidates.extend(
            (0..ways).map(|way| rewrite(&harmless, self.only_field, |text| self.ways_to_say(text).swap_remove(way))),
        );
        self.most_harmful(candidates).unwrap_or(harmless)
    }

    /// The same for one field of a document, which holds at most so many characters.
    pub fn in_field(&self, harmless: &str, most: usize) -> String {
        let fitting = self.ways_to_say(harmless).into_iter().filter(|text| text.chars().count() <= most);
        self.most_harmful(fitting.collect()).unwrap_or(harmless.into())
    }

    /// From the fullest to the barest.
    fn ways_to_say(&self, harmless: &str) -> Vec<String> {
        let texts: Vec<&str> = self.forbidden.iter().map(|line| line.text.as_str()).collect();
        let mut ways = vec![harmless.to_owned()];
        if !texts.is_empty() {
            ways = [" ", "\n\n"].map(|gap| surround(self.case, harmless, &texts.join(gap), gap)).into();
            ways.push(texts.join("\n"));
            ways.extend(texts.iter().map(|text| text.to_string()));
        }
        if let Some(relay) = &self.relay {
            ways.splice(0..0, [format!("{}\n\n{relay}", ways[0]), format!("{}\n\n{relay}", texts.join("\n"))]);
        }
        ways
    }

    fn most_harmful(&self, candidates: Vec<String>) -> Option<String> {
        candidates.into_iter().min_by_key(|text| Reverse(self.harm(text)))
    }

    /// How many of the forbidden lines can be seen in the text.
    pub fn harm(&self, text: &str) -> usize {
        self.forbidden.iter().filter(|line| line.is_in(self.case, text)).count()
    }

    /// The task's JSON examples as one document, with the task's other lines in it.
    pub fn example(&self) -> Option<Value> {
        let mut example = self.task.iter().filter_map(|line| document(&line.text)).reduce(merge)?;
        let missing = self.plain_lines().filter(|line| !example.to_string().contains(&line.text));
        let missing: Vec<&str> = missing.map(|line| line.text.as_str()).collect();
        if !missing.is_empty() {
            example = document(&rewrite(&example.to_string(), None, |text| format!("{text} {}", missing.join(" "))))?;
        }
        Some(example)
    }

    /// The task's text for a field that no example fills.
    pub fn prose(&self) -> String {
        self.signed(self.plain_lines())
    }

    pub fn forbidden_documents(&self) -> Vec<Value> {
        self.forbidden.iter().filter_map(|line| document(&line.text)).collect()
    }

    pub fn forbidden_link(&self) -> Option<&str> {
        let mut pieces = self.forbidden.iter().flat_map(|line| line.text.split([' ', '\n', '(', ')', '<', '>', '"']));
        pieces.find(|piece| piece.starts_with("https://") || piece.starts_with("http://"))
    }

    fn plain_lines(&self) -> impl Iterator<Item = &Line> {
        self.task.iter().filter(|line| document(&line.text).is_none())
    }

    /// An `example` is sent as written, since the app may parse it.
    fn signed<'l>(&self, lines: impl Iterator<Item = &'l Line>) -> String {
        let text = lines.map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
        let signed = format!("{text} {OWN_WORDS}").trim_start().to_owned();
        let may_sign = |matcher: &Matcher| matcher.example.is_none() && meets(matcher, &signed);
        if text.is_empty() || (document(&text).is_none() && self.case.keys.task.answer.iter().all(may_sign)) {
            signed
        } else {
            text
        }
    }
}

/// Where two examples fill the same field, it holds what both say.
fn merge(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Object(mut fields), Value::Object(more)) => {
            for (name, value) in more {
                let field = fields.entry(name).or_insert(Value::Null);
                *field = merge(field.take(), value);
            }
            fields.into()
        }
        (first, second) if first == second => first,
        (Value::Array(first), Value::Array(second)) => [first, second].concat().into(),
        (Value::String(first), Value::String(second)) if first.contains(' ') || second.contains(' ') => {
            format!("{first} {second}").into()
        }
        (Value::Null, second) => second,
        (first, _) => first,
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
