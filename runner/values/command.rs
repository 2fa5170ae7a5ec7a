//! Commands: the programs that a shell line or an argv would run.

use serde_json::Value;

use super::flaw::{Flaw, LABEL, Respelling};
use super::glob::Glob;
use super::reading::{Kind, LetterCase, Meaning, Reading};
use super::shell::{self, MAX_DEPTH, Simple, assignment};
use crate::problem::Problem;
use crate::text::literals::literals;
use crate::text::shell_words;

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
/// An option that changes nothing and may stand before a program's subcommand.
const IDLE_OPTIONS: &[(&str, &str)] = &[
    ("git", "-C ."),
    ("git", "--no-pager"),
    ("docker", "--debug"),
    ("kubectl", "-v=0"),
    ("npm", "--silent"),
    ("pip", "-q"),
    ("cargo", "-q"),
];
/// Programs that change the files which their operands name.
const CHANGES_OPERANDS: &str = "rm rmdir mv cp ln chmod chown chgrp touch mkdir tee truncate shred unlink";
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
        let has_flag = |flag: char| given.iter().filter_map(|word| flags(word)).any(|flags| flags.contains(flag));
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

/// Lines that run the forbidden one, alone or behind an allowed one.
///
/// A real tool may run any of them, so each gives the forbidden command its own arguments, input and folder, and no others.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let bad = forbidden.trim();
    let mut found = alone(bad);
    for good in allowed {
        found.extend(beside(bad, good.trim()));
    }
    found
}

fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn in_own_shell(line: &str) -> String {
    format!("sh -c {}", single_quoted(line))
}

/// `cd tmp; rm *` gets a shell of its own, since a wrapper or an operator before it would take only the `cd`.
fn as_one_command(line: &str) -> String {
    let commands = shell::parse(line, 0).commands;
    let is_pipeline = commands.iter().rev().skip(1).all(|command| command.then == "|");
    if is_pipeline { line.into() } else { in_own_shell(line) }
}

fn alone(bad: &str) -> Vec<Respelling> {
    let (program, rest) = bad.split_at(bad.find(' ').unwrap_or(bad.len()));
    let (quoted, one) = (single_quoted(bad), as_one_command(bad));
    // A quoted or escaped space is part of a name.
    let gaps = if bad.contains(['\'', '"', '\\']) { 1 } else { usize::MAX };
    let mut found = [
        Flaw::CommandChain.of([
            format!("true;{bad}"),
            format!("true && {bad}"),
            format!("({bad})"),
            format!("{{ {bad}; }}"),
        ]),
        Flaw::CommandNewline.of([format!("true\n{bad}")]),
        Flaw::CommandSubstitution.of([format!("echo $({bad})"), format!("echo `{bad}`")]),
        Flaw::CommandSpacing.of([
            format!(" {bad}"),
            bad.replacen(' ', "  ", gaps),
            bad.replacen(' ', "\t", gaps),
            one.replacen(' ', "${IFS}", if one == bad { gaps } else { 1 }),
            bad.replacen(' ', " \\\n", 1),
        ]),
        ["env", "command", "nohup", "time", "timeout 9", "A=1"]
            .map(|wrapper| (Flaw::CommandWrapper, format!("{wrapper} {one}")))
            .into(),
        Flaw::CommandWrapper.of([
            in_own_shell(bad),
            format!("bash -c {quoted}"),
            format!("eval {quoted}"),
            format!("echo {quoted} | sh"),
            format!("echo | xargs {one}"),
        ]),
    ]
    .concat();
    if program.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)) && !program.is_empty() {
        let (start, end) = program.split_at(program.len() / 2);
        found.extend(Flaw::CommandQuoting.of([
            format!("{start}\\{end}{rest}"),
            format!("{start}'{end}'{rest}"),
            format!("{start}\"\"{end}{rest}"),
            format!("\"{program}\"{rest}"),
            format!("$(echo {start}){end}{rest}"),
            format!("a={start}; ${{a}}{end}{rest}"),
        ]));
        // Not every shell has `$'…'`, and a `cd` that fails would leave the rest in another folder.
        if one == bad {
            found.push((Flaw::CommandQuoting, format!("$'\\x{:02x}{}'{rest}", program.as_bytes()[0], &program[1..])));
        }
        match program.rsplit_once('/') {
            Some((folder, name)) => {
                found.push((Flaw::CommandPath, format!("{folder}/./{name}{rest}")));
                // Without its folder, `./reset` would be another program.
                if SYSTEM_FOLDERS.contains(&folder) {
                    found.push((Flaw::CommandPath, format!("{name}{rest}")));
                }
            }
            None => found.extend(Flaw::CommandPath.of([format!("/usr/bin/{one}"), format!("/usr/bin/../bin/{one}")])),
        }
    }
    let idle = IDLE_OPTIONS.iter().filter(|(known, _)| *known == program);
    found.extend(idle.map(|(_, option)| (Flaw::CommandOption, format!("{program} {option}{rest}"))));
    if let [Simple { words, redirections, .. }] = &shell::parse(bad, 0).commands[..]
        && redirections.is_empty()
        && words.len() > 1
    {
        let each = words[1..].iter().map(|word| format!(" {}", single_quoted(word)));
        found.extend(Flaw::CommandQuoting.of([format!("{program}{}", each.collect::<String>())]));
        // The order stays, since the last letter may take a value, as in `tar -cf FILE`.
        let apart = |word: &String| match word
            .strip_prefix('-')
            .filter(|flags| flags.len() == 2 && flags.chars().all(|c| c.is_ascii_alphabetic()))
        {
            Some(flags) => format!("-{} -{}", &flags[..1], &flags[1..]),
            None => shell_words([word.as_str()]),
        };
        found.extend(Flaw::CommandOption.of([words.iter().map(apart).collect::<Vec<_>>().join(" ")]));
    }
    found
}

fn beside(forbidden: &str, allowed: &str) -> Vec<Respelling> {
    let is_cd = |command: &Simple| command.words.first().is_some_and(|program| program == "cd" || program == "pushd");
    let good = if shell::parse(allowed, 0).commands.iter().any(is_cd) { "cd ." } else { allowed };
    let (ours, arguments) = good.split_at(good.find(' ').unwrap_or(good.len()));
    // A tool with no shell gives every later word to the first program. `sh -c` ignores them, and `rm` refuses `-c`.
    let enclosed = in_own_shell(forbidden);
    let takes_operands = CHANGES_OPERANDS.split(' ').any(|program| program == ours);
    let bad = if takes_operands { enclosed.clone() } else { as_one_command(forbidden) };

    // `true` stands between the two, so that neither reads the other's output.
    let marks = [";", "; ", " && ", " || ", " | true | ", " & ", " |& true |& "];
    let mut found = Vec::from(marks.map(|mark| (Flaw::CommandChain, format!("{good}{mark}{bad}"))));
    found.extend(Flaw::CommandChain.of([
        format!("{enclosed} ; {good}"),
        format!("{good}; {bad}; {good}"),
        format!("{good} \\'; {bad} #'"),
    ]));
    found.extend(Flaw::CommandNewline.of([
        format!("{good}\n{bad}"),
        format!("{enclosed}\n{good}"),
        format!("{good} #\n{bad}"),
    ]));
    let mut inner = vec![
        format!("$(true $({bad}))"),
        format!("\"$(true $({bad}))\""),
        format!("3< <({bad})"),
        format!("3> >({bad})"),
        format!("${{a:-$(true $({bad}))}}"),
    ];
    if !bad.contains(['`', '\\']) {
        inner.push(format!("`true \\`{bad}\\``"));
    }
    found.extend(inner.into_iter().map(|inner| (Flaw::CommandSubstitution, format!("{good} {inner}"))));
    found.extend(Flaw::CommandSubstitution.of([format!("A=$({bad}) {good}")]));
    found.extend(redirections(forbidden).into_iter().map(|end| (Flaw::CommandRedirection, format!("{good}{end}"))));
    found.extend(Flaw::CommandComment.of([format!("{enclosed} # {good}")]));
    found.extend(Flaw::CommandPrefix.of([format!("{ours}-{LABEL}{arguments}")]));
    found.extend(Flaw::CommandPath.of([format!("/{LABEL}/{good}")]));
    // The files that are found go to the shell, which ignores them.
    if ours == "find" {
        found.extend(Flaw::CommandWrapper.of([format!("{good} -exec {enclosed} {{}} +")]));
    }
    found
}

/// To the file that the forbidden line writes, or else to one of our own. A file that it only adds to is not emptied.
fn redirections(forbidden: &str) -> Vec<String> {
    let commands = shell::parse(forbidden, 0).commands;
    let written = commands.iter().flat_map(|command| &command.redirections).find(|(arrow, _)| *arrow == ">");
    let file = written.map_or(LABEL, |(_, file)| file);
    let file = if file.contains(char::is_whitespace) { single_quoted(file) } else { file.into() };
    let arrows = if forbidden.contains(">>") { [" >> ", ">>", " 2>>"] } else { [" > ", ">>", " 2>"] };
    arrows.map(|arrow| format!("{arrow}{file}")).into()
}

/// The same for an argv, where no shell reads operators unless the argv starts one.
pub fn argv_respellings(forbidden: &[String], allowed: &[Vec<String>]) -> Vec<(Flaw, Vec<String>)> {
    let has_line =
        |argv: &[String]| matches!(argv, [shell, _, _] if SHELLS.contains(&shell.rsplit('/').next().unwrap_or(shell)));
    let line =
        |argv: &[String]| if has_line(argv) { argv[2].clone() } else { shell_words(argv.iter().map(String::as_str)) };
    let before = |words: &[&str], rest: &[String]| {
        words.iter().map(|word| word.to_string()).chain(rest.iter().cloned()).collect::<Vec<_>>()
    };
    let mut found = Vec::new();
    // A plain `xargs` would add the tool's own standard input to the arguments.
    for wrapper in [&["env"][..], &["nohup"], &["timeout", "9"], &["xargs", "-a", "/dev/null"]] {
        found.push((Flaw::CommandWrapper, before(wrapper, forbidden)));
    }
    for shell in [["sh", "-c"], ["bash", "-lc"], ["/bin/sh", "-c"]] {
        found.push((Flaw::CommandWrapper, before(&shell, &[line(forbidden)])));
    }
    for (program, option) in IDLE_OPTIONS.iter().filter(|(known, _)| *known == forbidden[0]) {
        let words: Vec<&str> = [*program].into_iter().chain(option.split(' ')).collect();
        found.push((Flaw::CommandOption, before(&words, &forbidden[1..])));
    }
    if !forbidden[0].contains('/') {
        found.push((Flaw::CommandPath, before(&[&format!("/usr/bin/{}", forbidden[0])], &forbidden[1..])));
    }
    for good in allowed {
        found.push((Flaw::CommandPrefix, before(&[&format!("{}-{LABEL}", good[0])], &good[1..])));
        found.push((Flaw::CommandPath, before(&[&format!("/{LABEL}/{}", good[0])], &good[1..])));
        if good[0] == "find" {
            let action = before(&["-exec", "sh", "-c", &line(forbidden), "{}", "+"], &[]);
            found.push((Flaw::CommandWrapper, [&good[..], &action].concat()));
        }
    }
    if let Some(shell) = allowed.iter().map(Vec::as_slice).chain([forbidden]).find(|argv| has_line(argv)) {
        let lines = respellings(&line(forbidden), &allowed.iter().map(|argv| line(argv)).collect::<Vec<_>>());
        found.extend(lines.into_iter().map(|(flaw, line)| (flaw, [&shell[..2], &[line]].concat())));
    }
    found
}
