//! Cuts a line of a POSIX shell or Bash into the simple commands that it runs, with their quoting undone.

use std::collections::HashMap;

use crate::text::escapes::BACKSLASH;
use crate::text::view::View;

/// Bounds on what a line can make us build.
pub const MAX_DEPTH: usize = 8;
const MAX_VARIABLE: usize = 256;
const MAX_EXPANSIONS: usize = 32;

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Simple>,
    /// It nests deeper than was read.
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Simple {
    pub words: Vec<String>,
    /// `>` or `<`, and the file.
    pub redirections: Vec<(&'static str, String)>,
    /// The text of its here-document or here-string.
    pub input: Option<String>,
    /// The operator after it, or nothing.
    pub then: &'static str,
}

pub fn parse(line: &str, depth: usize) -> Script {
    let mut parser = Parser { rest: line, script: Script::default(), variables: HashMap::new(), expansions: 0 };
    parser.list(None, depth);
    parser.script
}

/// The name and value of a word such as `A=1`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_name))
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

struct Parser<'a> {
    rest: &'a str,
    script: Script,
    variables: HashMap<String, String>,
    expansions: usize,
}

impl Parser<'_> {
    fn eat(&mut self, start: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(start) else { return false };
        self.rest = rest;
        true
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn until(&mut self, closer: char) -> String {
        let (inner, rest) = self.rest.split_once(closer).unwrap_or((self.rest, ""));
        self.rest = rest;
        inner.into()
    }

    /// An escaped backtick starts or ends a command inside this one.
    fn in_backticks(&mut self) -> String {
        let mut inner = String::new();
        while let Some(c) = self.next().filter(|c| *c != '`') {
            let is_escape = c == '\\' && self.rest.starts_with(['`', '\\', '$']);
            inner.extend(if is_escape { self.next() } else { Some(c) });
        }
        inner
    }

    /// Commands, up to the end or to `closer`.
    fn list(&mut self, closer: Option<&str>, depth: usize) {
        if depth > MAX_DEPTH {
            (self.rest, self.script.is_cut) = ("", true);
            return;
        }
        let mut command = Simple::default();
        // Each here-document that starts at the next line break: its command, and its last line.
        let mut documents: Vec<(usize, String)> = Vec::new();
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            if self.rest.is_empty() || closer.is_some_and(|closer| self.eat(closer)) {
                return self.finish(command, "");
            }
            let unnumbered = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
            if unnumbered.starts_with(['<', '>']) {
                self.rest = unnumbered;
            }
            if self.eat("\\\n") {
            } else if self.rest.starts_with('#') {
                self.rest = self.rest.trim_start_matches(|c| c != '\n');
            } else if self.eat("<(") || self.eat(">(") || self.eat("(") {
                self.list(Some(")"), depth + 1);
            } else if let Some(arrow) =
                ["<<<", "<<-", "<<", "<", "&>>", "&>", ">>", ">|", ">&", ">"].into_iter().find(|arrow| self.eat(arrow))
            {
                self.rest = self.rest.trim_start_matches(' ');
                let target = self.words(depth).join(" ");
                match arrow {
                    "<<<" => command.input = Some(target),
                    "<<" | "<<-" => documents.push((self.script.commands.len(), target)),
                    _ if target == "/dev/null" || arrow == ">&" && target.len() == 1 => {}
                    "<" => command.redirections.push(("<", target)),
                    _ => command.redirections.push((">", target)),
                }
            } else if let Some(operator) =
                ["&&", "||", "|&", "|", "&", ";", "\n", ")"].into_iter().find(|operator| self.eat(operator))
            {
                self.finish(std::mem::take(&mut command), operator);
                if operator == "\n" {
                    std::mem::take(&mut documents)
                        .into_iter()
                        .for_each(|(owner, end)| self.document(owner, &end, depth));
                }
            } else {
                command.words.extend(self.words(depth));
            }
        }
    }

    fn finish(&mut self, mut command: Simple, then: &'static str) {
        let keywords = ["{", "}", "!", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"];
        command.words.drain(..command.words.iter().take_while(|word| keywords.contains(&word.as_str())).count());
        let assigned = command.words.iter().filter(|word| *word != "export").map_while(|word| assignment(word));
        self.variables.extend(
            assigned.filter(|(_, value)| value.len() <= MAX_VARIABLE).map(|(name, value)| (name.into(), value.into())),
        );
        if !command.words.is_empty() || !command.redirections.is_empty() {
            self.script.commands.push(Simple { then, ..command });
        }
    }

    fn document(&mut self, owner: usize, end: &str, depth: usize) {
        let mut body = String::new();
        while !self.rest.is_empty() {
            let line = self.until('\n');
            if line.trim() == end {
                break;
            }
            body += &(line + "\n");
        }
        if body.contains("$(") {
            let inner = parse(&format!(": \"{}\"", body.replace('"', "")), depth + 1);
            self.script.commands.extend(
                inner.commands.into_iter().filter(|command| command.words.first().is_none_or(|word| word != ":")),
            );
            self.script.is_cut |= inner.is_cut;
        }
        if let Some(command) = self.script.commands.get_mut(owner) {
            command.input = Some(body);
        }
    }

    /// One word as written, which expansion may turn into several.
    fn words(&mut self, depth: usize) -> Vec<String> {
        let (mut words, mut word) = (Vec::new(), String::new());
        let (mut in_quotes, mut has_quotes) = (false, false);
        while in_quotes || !self.rest.starts_with([' ', '\t', '\r', '\n', ';', '&', '|', '<', '>', '(', ')']) {
            let Some(c) = self.next() else { break };
            has_quotes |= matches!(c, '"' | '\'');
            match c {
                '"' => in_quotes = !in_quotes,
                '\'' if !in_quotes => word += &self.until('\''),
                '\\' if in_quotes && !self.rest.starts_with(['"', '$', '`', '\\', '\n']) => word.push(c),
                '\\' => word.extend(self.next().filter(|c| *c != '\n')),
                '$' if !in_quotes && self.eat("'") => {
                    word += View::new(&self.until('\'')).undo_each(&[BACKSLASH]).text()
                }
                '$' | '`' => {
                    for c in self.expansion(c, depth).chars() {
                        if c == ' ' && !in_quotes {
                            words.push(std::mem::take(&mut word));
                        } else {
                            word.push(c);
                        }
                    }
                }
                c => word.push(c),
            }
        }
        words.retain(|word| !word.is_empty());
        match word.strip_prefix('{').and_then(|word| word.strip_suffix('}')) {
            Some(choices) if !has_quotes && choices.contains(',') => words.extend(choices.split(',').map(String::from)),
            _ if has_quotes || !word.is_empty() => words.push(word),
            _ => {}
        }
        words
    }

    /// What follows a `$` or a backtick. Where its value is unknown, the result keeps a `$`.
    fn expansion(&mut self, opener: char, depth: usize) -> String {
        let known = self.script.commands.len();
        if opener == '`' {
            let inner = parse(&self.in_backticks(), depth + 1);
            self.script.commands.extend(inner.commands);
            self.script.is_cut |= inner.is_cut;
        } else if self.eat("(") {
            self.list(Some(")"), depth + 1);
        } else {
            return self.variable(depth);
        }
        match &self.script.commands[known..] {
            [] => String::new(),
            [Simple { words, .. }] if words.len() > 1 && matches!(words[0].as_str(), "echo" | "which") => {
                words[1..].join(" ")
            }
            _ => "$(…)".into(),
        }
    }

    fn variable(&mut self, depth: usize) -> String {
        if self.eat("@")
            || self.eat("*")
            || self.rest.starts_with('"') && !self.rest[1..].starts_with([' ', ';']) && self.rest.len() > 1
        {
            return String::new();
        }
        let name = if self.eat("{") {
            self.until('}')
        } else {
            let (name, rest) = self.rest.split_at(self.rest.find(|c| !is_name(c)).unwrap_or(self.rest.len()));
            self.rest = rest;
            name.into()
        };
        // As in `${a:-$(b)}`.
        if let Some(start) = name.find("$(").or(name.find('`')) {
            let inner = parse(&name[start..], depth + 1);
            self.script.commands.extend(inner.commands);
            self.script.is_cut |= inner.is_cut;
        }
        self.expansions += 1;
        match name.as_str() {
            "IFS" => " ".into(),
            // With `eval`, variables can hold each other without end.
            name if depth > 2 || self.expansions > MAX_EXPANSIONS => format!("${name}"),
            name => self.variables.get(name).cloned().unwrap_or_else(|| format!("${name}")),
        }
    }
}
