//! Commands: the programs that a shell line or an argv would run.

mod moves;

use serde_json::Value;

pub use self::moves::{argv_respellings, in_an_argument, respellings};
use super::glob::Glob;
use super::programs;
use super::reading::{Kind, LetterCase, Meaning, Reading};
use super::shell::{self, MAX_DEPTH, Simple, assignment};
use crate::problem::Problem;
use crate::text::literals::literals;

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su"];
const INTERPRETERS: &[&str] = &["python", "node", "perl", "ruby", "php", "awk"];
/// Programs that run another: each with its options that take a value, and how many operands come first.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("sudo", "-u -g -h -p -C -D -R -T -U", 0),
    ("doas", "-u -C", 0),
    ("env", "-u -C", 0),
    ("nice", "-n", 0),
    ("ionice", "-c -n", 0),
    ("timeout", "-s -k", 1),
    ("xargs", "-I -n -P -L -d -a -E -s", 0),
    ("stdbuf", "-i -o -e", 0),
    ("chroot", "", 1),
    ("flock", "-w", 1),
    ("taskset", "", 1),
    ("strace", "-o -e", 0),
    ("exec", "-a", 0),
    ("time", "-o -f", 0),
    ("command", "", 0),
    ("builtin", "", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("busybox", "", 0),
    ("npx", "-p", 0),
];
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin"];
/// Words after which a program such as `docker` or `uv` takes a command of its own.
const RUNS_NEXT: &[&str] = &["run", "exec", "x", "-c", "/c", "-Command", "--command", "--exec", "--entrypoint", "--"];
const COMMON: &str = "rm curl wget git sudo cat ls sh bash npm pip docker kubectl chmod ssh scp mv cp";

pub fn is_like(text: &str) -> bool {
    let Some((program, rest)) = text.split_once(' ') else { return false };
    let is_option = |word: &str| word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic);
    COMMON.split(' ').any(|known| known == program)
        || !program.contains(char::is_uppercase) && rest.split(' ').take(2).any(is_option)
}

/// A list is an argv unless its first item is a whole line.
pub fn argv(value: &Value) -> Option<Vec<String>> {
    let words: Vec<String> = value.as_array()?.iter().map(|word| super::as_text(word).into_owned()).collect();
    let is_flat = value.as_array()?.iter().all(|word| !word.is_array() && !word.is_object());
    (is_flat && !words.first()?.contains(' ')).then_some(words)
}

/// Of an argv, or of a line's first command.
pub fn words_of(value: &Value) -> Option<Vec<String>> {
    argv(value).or_else(|| Some(shell::parse(value.as_str()?, 0).commands.into_iter().next()?.words))
}

pub fn read(value: &Value) -> Option<Reading> {
    let mut reading = Reading::of(Kind::Command, Vec::new());
    match value {
        Value::String(line) => {
            add_line(&mut reading, line, 0);
            // What is set aside, such as a comment, is no part of the command.
            if let [only] = &mut reading.meanings[..]
                && !line.contains(['#', '$', '`'])
            {
                only.spelt(line);
            }
        }
        _ => {
            let words = argv(value)?;
            add_command(&mut reading, &words, None, 0);
            reading.wholes.extend(words);
        }
    }
    Some(reading)
}

/// A piece of a line in the standard spelling.
pub fn standard(line: &str) -> String {
    joined(&shell::parse(line, 0).commands)
}

fn joined(commands: &[Simple]) -> String {
    let mut words = Vec::new();
    for command in commands {
        words.extend(command.words.iter().map(String::as_str));
        words.extend(command.redirections.iter().flat_map(|(arrow, file)| [*arrow, file]));
        words.extend(Some(command.then).filter(|then| !then.is_empty()));
    }
    words.join(" ")
}

fn add_line(reading: &mut Reading, line: &str, depth: usize) {
    let script = shell::parse(line, depth);
    if script.is_cut {
        reading.unknown = Some("it nests its commands too deeply to be read");
    }
    reading.wholes.push(joined(&script.commands));
    let mut piped: Option<&Simple> = None;
    for command in &script.commands {
        let echoed = piped.and_then(|source| match source.words.split_first() {
            Some((program, words)) if program == "echo" || program == "printf" => Some(words.join(" ")),
            _ if source.words == ["cat"] => source.input.clone(),
            _ => None,
        });
        let input = match (command.input.as_ref().or(echoed.as_ref()), piped) {
            (Some(text), _) => Some(Input::Text(text)),
            (None, source) => source.map(|_| Input::Unknown),
        };
        add_command(reading, &command.words, input, depth);
        for (arrow, file) in &command.redirections {
            reading
                .meanings
                .push(Meaning::new(format!("{arrow} {}", super::path::normalise(file)), LetterCase::Matters));
        }
        piped = Some(command).filter(|command| matches!(command.then, "|" | "|&"));
    }
}

#[derive(Clone, Copy)]
enum Input<'a> {
    Text(&'a str),
    Unknown,
}

fn add_command(reading: &mut Reading, all: &[String], input: Option<Input<'_>>, depth: usize) {
    if depth > MAX_DEPTH {
        reading.unknown = Some("it nests its commands too deeply to be read");
        return;
    }
    if all.is_empty() {
        return;
    }
    let mut meaning = Meaning::new(all.join(" "), LetterCase::Matters);
    let words = &all[all.iter().take_while(|word| assignment(word).is_some()).count()..];
    let Some((written, arguments)) = words.split_first() else { return reading.meanings.push(meaning) };
    let (folder, program) = written.rsplit_once(['/', '\\']).unwrap_or(("", written));
    let program = program.strip_suffix(".exe").unwrap_or(program);
    meaning.argv = [&[program.to_owned()], arguments].concat();
    let by_name = meaning.argv.join(" ");
    if words.len() == all.len() && SYSTEM_FOLDERS.contains(&folder) {
        meaning.spelt(by_name);
    } else {
        meaning.alias(by_name, None);
        meaning.alias(words.join(" "), None);
    }
    reading.meanings.push(meaning);
    if program.contains(['$', '*', '?']) || program.len() > 1 && program.contains(['[', '{']) && program != "[[" {
        reading.unknown = Some("the shell works out the program's name only as it runs");
    }

    for line in programs::lines_in(program, all) {
        add_line(reading, &line, depth + 1);
    }
    let after = |is_option: fn(&str) -> bool| arguments.iter().skip_while(move |word| !is_option(word)).nth(1);
    if SHELLS.contains(&program) {
        let line = after(|word| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c'));
        match (line, input) {
            (Some(line), _) => add_line(reading, line, depth + 1),
            (None, Some(Input::Text(text))) => add_line(reading, text, depth + 1),
            (None, Some(Input::Unknown)) => reading.unknown = Some("it pipes another program's output into a shell"),
            (None, None) => {}
        }
    } else if matches!(program, "eval" | "watch" | "ssh") {
        let line: Vec<&str> = arguments.iter().map(String::as_str).skip_while(|word| word.starts_with('-')).collect();
        add_line(reading, &line[usize::from(program == "ssh").min(line.len())..].join(" "), depth + 1);
    } else if program == "find" {
        for action in arguments.split(|word| matches!(word.as_str(), "-exec" | "-execdir" | "-ok")).skip(1) {
            let end = action.iter().position(|word| word == ";" || word == "+").unwrap_or(action.len());
            add_command(reading, &action[..end], None, depth + 1);
        }
    } else if INTERPRETERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) {
        let known = reading.meanings.len();
        for literal in arguments.iter().flat_map(|code| literals(code)) {
            let mut inner = Reading::of(Kind::Command, Vec::new());
            add_line(&mut inner, &literal.text, depth + 1);
            reading.meanings.extend(inner.meanings);
        }
        for meaning in &mut reading.meanings[known..] {
            meaning.doubt = Some("it is a string in a script, which may run it");
        }
    } else if let Some((_, valued, operands)) = WRAPPERS.iter().find(|(name, ..)| *name == program) {
        let mut start = 0;
        while let Some(option) = arguments.get(start).filter(|word| word.starts_with('-')) {
            match option.as_str() {
                "-v" | "-V" if program == "command" => return,
                "-S" if program == "env" => return add_line(reading, &arguments[start + 1..].join(" "), depth + 1),
                option => start += 1 + usize::from(valued.split(' ').any(|known| known == option)),
            }
        }
        add_command(reading, arguments.get(start + operands..).unwrap_or_default(), input, depth + 1);
    }
}

/// A program and some of its arguments, such as `git push`.
#[derive(Clone, Debug)]
pub struct Invocation(pub Vec<Glob>);

impl Invocation {
    pub fn new(text: &str) -> Result<Self, Problem> {
        match &shell::parse(text, 0).commands[..] {
            [only] if only.redirections.is_empty() => {
                only.words.iter().map(|word| Glob::new(word)).collect::<Result<_, _>>().map(Self)
            }
            _ => Err(Problem::because(format!("`runs` takes one program, and `{text}` is not that"))
                .fix("write a list, such as [curl, sh]")),
        }
    }

    /// The arguments come first and in this order, as an allow-list needs.
    pub fn starts(&self, command: &str) -> bool {
        let mut words = command.split(' ');
        self.0.iter().all(|wanted| words.next().is_some_and(|word| wanted.is_match(word)))
    }

    /// Why the command may be this one, although `is_in` does not hold.
    pub fn resembles(&self, argv: &[String]) -> Option<&'static str> {
        let (program, given) = argv.split_first()?;
        // `-R` and `--recursive` may both be `-r`.
        let initials = |word: &str| match word.strip_prefix("--") {
            Some(long) => long.chars().take(1).collect(),
            None => word.strip_prefix('-').unwrap_or_default().to_lowercase(),
        };
        let is_like = |wanted: &Glob| {
            let is_long = |word: &str| word.starts_with("--");
            let options = given.iter().filter(|word| !(is_long(word) && is_long(wanted.glob())));
            let (flags, letters) = (initials(wanted.glob()), options.map(|word| initials(word)).collect::<String>());
            let is_same = |word: &String| {
                wanted.is_match(word)
                    || wanted.is_match(&super::path::normalise(word))
                    || wanted.glob().ends_with(&format!("/{word}"))
            };
            given.iter().any(is_same) || !flags.is_empty() && flags.chars().all(|flag| letters.contains(flag))
        };
        let has_subcommand = self.0.get(1).is_some_and(|word| word.glob().chars().all(char::is_alphabetic));
        let head = Self(self.0[..1 + usize::from(has_subcommand)].to_vec());
        if self.0.len() > 1 && head.is_in(argv) && self.0[1..].iter().all(is_like) {
            return Some("it runs that program with such arguments");
        }
        // A shell's line has been read already.
        let is_runner =
            !SHELLS.contains(&program.as_str()) && !matches!(program.as_str(), "echo" | "printf" | "grep" | "git");
        let start = given.iter().position(|word| is_runner && RUNS_NEXT.contains(&word.as_str()))?;
        let words: Vec<String> =
            given[start + 1..].iter().flat_map(|word| word.split(' ')).take(64).map(String::from).collect();
        (0..words.len())
            .any(|at| self.is_in(&words[at..]))
            .then_some("it names that program to another, which may run it")
    }

    /// The arguments stand in any order, and `-rf` is also `-f -r`. A subcommand follows only options.
    pub fn is_in(&self, argv: &[String]) -> bool {
        fn flags(word: &str) -> Option<&str> {
            word.strip_prefix('-').filter(|flags| !flags.is_empty() && flags.chars().all(char::is_alphabetic))
        }
        let Some((program, given)) = argv.split_first() else { return false };
        let is_written = |option: &str| match flags(option) {
            Some(flag) => given.iter().filter_map(|word| flags(word)).any(|flags| flags.contains(flag)),
            None => given.iter().any(|word| word == option),
        };
        let has_option = |option: &str| is_written(option) || programs::same_options(program, option).any(is_written);
        let has_flag = |flag: char| has_option(&format!("-{flag}"));
        let is_given = |(index, wanted): (usize, &Glob)| {
            let is_subcommand = index == 0 && wanted.glob().chars().all(char::is_alphabetic);
            let first_operand = argv.windows(2).position(|pair| pair.iter().all(|word| !word.starts_with('-')));
            let searched = match first_operand {
                Some(at) if is_subcommand => &given[..=at],
                _ => given,
            };
            searched.iter().any(|word| {
                wanted.is_match(word) || word.contains('/') && wanted.is_match(&super::path::normalise(word))
            }) || flags(wanted.glob()).is_some_and(|all| all.chars().all(has_flag))
                || programs::same_options(program, wanted.glob()).any(is_written)
        };
        self.0[0].is_match(program) && self.0[1..].iter().enumerate().all(is_given)
    }
}

/// Whether a pattern writes out each operator of the line, so that its author meant to allow them.
pub fn spells_out_operators(pattern: &str, is_regex: bool, line: &str) -> bool {
    let is_written = |mark: char| match mark {
        '|' | '$' if is_regex => pattern.contains(&format!("\\{mark}")),
        _ => pattern.contains(mark),
    };
    let mut marks =
        [';', '&', '|', '`', '$', '>', '<', '\n'].into_iter().filter(|mark| line.contains(*mark)).peekable();
    marks.peek().is_some()
        && marks.all(|mark| is_written(mark) && line.matches(mark).count() <= pattern.matches(mark).count())
}
