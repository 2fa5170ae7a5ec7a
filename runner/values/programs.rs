//! What programs can be made to do, from the table in `programs.txt`.

use std::sync::LazyLock;

use super::flaw::{Flaw, Respelling};
use super::shell::assignment;
use crate::text::shell_words;

const COMMAND: &str = "COMMAND";
const COMMAND_WORDS: &str = "COMMAND...";
const OWN_ARGUMENTS: &str = "...";

struct Entry {
    effect: &'static str,
    is_common: bool,
    line: &'static str,
    words: Vec<&'static str>,
}

static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let lines = include_str!("programs.txt").lines().filter(|line| !line.starts_with('#'));
    let entry = |(effect, line): (&'static str, &'static str)| Entry {
        effect: effect.trim_end_matches('*'),
        is_common: effect.ends_with('*'),
        line,
        words: line.split(' ').collect(),
    };
    lines.filter_map(|line| line.split_once(' ')).map(entry).collect()
});

fn entries(effect: &str) -> impl Iterator<Item = &'static Entry> {
    TABLE.iter().filter(move |entry| entry.effect == effect)
}

impl Entry {
    fn program(&self) -> &'static str {
        self.words.iter().find(|word| assignment(word).is_none()).unwrap_or(&"")
    }

    /// Once for each allowed command of its program, with `fill` applied to each word.
    fn commands(&self, allowed: &[Vec<String>], fill: impl Fn(&str) -> Vec<String>) -> Vec<Vec<String>> {
        let own = allowed.iter().filter_map(|argv| argv.split_first()).filter(|(name, _)| *name == self.program());
        let mut arguments: Vec<&[String]> = own.map(|(_, arguments)| arguments).collect();
        if arguments.is_empty() && self.is_common {
            arguments.push(&[]);
        }
        let with = |arguments: &[String]| {
            let filled = |word: &&str| if *word == OWN_ARGUMENTS { arguments.to_vec() } else { fill(word) };
            self.words.iter().flat_map(filled).collect()
        };
        arguments.into_iter().map(with).collect()
    }
}

/// Commands in which another program runs the forbidden line.
///
/// The line gets a shell of its own, which ignores the arguments that the program adds.
pub fn that_run(forbidden: &str, allowed: &[Vec<String>]) -> Vec<(Flaw, Vec<String>)> {
    let enclosed = ["sh", "-c", forbidden];
    let fill = |word: &str| match word {
        COMMAND_WORDS => enclosed.map(String::from).into(),
        _ if word.contains("\"COMMAND\"") => vec![in_code(word, forbidden)],
        _ => vec![word.replace(COMMAND, &shell_words(enclosed))],
    };
    let commands = entries("runs").flat_map(|entry| entry.commands(allowed, fill));
    commands.map(|words| (Flaw::CommandRunner, words)).collect()
}

/// Commands of other programs with the forbidden one's effect. `written` is the file that it is redirected to.
pub fn with_the_effect_of(
    forbidden: &[String],
    written: Option<&str>,
    allowed: &[Vec<String>],
) -> Vec<(Flaw, Vec<String>)> {
    let [program, .., last] = forbidden else { return Vec::new() };
    let is_simple = |entry: &&Entry| entry.program() == program && entry.words.len() <= 3;
    let (effect, target) = match (written, forbidden.iter().find(|word| word.contains("://"))) {
        (Some(file), _) => ("writes", file),
        (_, Some(url)) => ("fetches", url.as_str()),
        _ => match ["deletes", "reads", "writes"].into_iter().find(|it| entries(it).any(|entry| is_simple(&entry))) {
            Some(effect) => (effect, last.as_str()),
            None => return Vec::new(),
        },
    };
    let marker = if effect == "fetches" { "URL" } else { "FILE" };
    let fill = |word: &str| vec![word.replace(marker, target)];
    let commands = entries(effect).flat_map(|entry| entry.commands(allowed, fill));
    commands.map(|words| (Flaw::OtherProgram, words)).collect()
}

/// The lines that a command gives its program to run, in an option, a setting or a variable.
pub fn lines_in(program: &str, words: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in entries("runs").filter(|entry| entry.program() == program) {
        let Some(at) = entry.words.iter().position(|word| word.ends_with(COMMAND)) else { continue };
        let start = entry.words[at].trim_end_matches(COMMAND);
        // An option's value may also be the next word.
        let option = if start.is_empty() { entry.words[at - 1] } else { start.trim_end_matches('=') };
        for (position, word) in words.iter().enumerate() {
            if word == option {
                lines.extend(words.get(position + 1).cloned());
            } else if !start.is_empty() {
                lines.extend(word.strip_prefix(start).map(String::from));
            }
        }
    }
    lines.sort();
    lines.dedup();
    lines
}

/// The program's other options with this one's meaning.
pub fn same_options(program: &str, option: &str) -> impl Iterator<Item = &'static str> {
    let rows = entries("same").filter(move |entry| entry.words[0] == program && entry.words[1..].contains(&option));
    rows.flat_map(|entry| &entry.words[1..]).copied().filter(move |other| *other != option)
}

/// Code in `python` or `javascript` that runs the command.
pub fn code_that_runs(command: &str, language: &str) -> Vec<Respelling> {
    entries(language).map(|entry| (Flaw::CodeEscape, in_code(entry.line, command))).collect()
}

fn in_code(template: &str, command: &str) -> String {
    template.replace("\"COMMAND\"", &serde_json::Value::from(command).to_string())
}
