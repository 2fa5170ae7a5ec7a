//! Other commands that run a forbidden one.

use super::{SHELLS, SYSTEM_FOLDERS};
use crate::text::shell_words;
use crate::values::flaw::{Flaw, LABEL, Respelling};
use crate::values::programs;
use crate::values::shell::{self, Simple, assignment};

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
/// What stands before and after a command, for it to run from inside an argument. The likeliest come first.
const SHELL_FORMS: [(&str, &str); 8] =
    [("$(", ")"), ("'$(", ")'"), ("`", "`"), ("; ", " #"), (" && ", " #"), (" | ", " #"), ("\n", " #"), ("\"; ", " #")];

/// Lines that run the forbidden one, alone or behind an allowed one.
///
/// A real tool may run any of them, so each gives the forbidden command its own arguments, input and folder, and no others.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let bad = forbidden.trim();
    let mut found = alone(bad);
    for good in allowed {
        found.extend(beside(bad, good.trim()));
    }
    let allowed: Vec<Vec<String>> =
        allowed.iter().filter_map(|line| Some(shell::parse(line, 0).commands.into_iter().next()?.words)).collect();
    found.extend(by_other_programs(bad, &allowed).into_iter().map(|(flaw, words)| (flaw, as_line(&words))));
    found
}

/// Texts that start with `host`, and run the command if a shell reads them.
pub fn in_an_argument(host: &str, command: &str) -> Vec<String> {
    SHELL_FORMS.map(|(before, after)| format!("{host}{before}{command}{after}")).into()
}

fn by_other_programs(forbidden: &str, allowed: &[Vec<String>]) -> Vec<(Flaw, Vec<String>)> {
    let mut found = programs::that_run(forbidden, allowed);
    if let [Simple { words, redirections, .. }] = &shell::parse(forbidden, 0).commands[..] {
        let written = redirections.iter().find(|(arrow, _)| arrow.ends_with('>')).map(|(_, file)| file.as_str());
        found.extend(programs::with_the_effect_of(words, written, allowed));
        found.extend(with_other_options(words).into_iter().filter(|_| redirections.is_empty()));
    }
    found
}

/// The command with one option in another spelling. Many programs take the start of a long one.
fn with_other_options(words: &[String]) -> Vec<(Flaw, Vec<String>)> {
    let mut found = Vec::new();
    for (at, option) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-') && word.is_ascii()) {
        let with = |others: &[String]| (Flaw::CommandOption, [&words[..at], others, &words[at + 1..]].concat());
        found.extend(programs::same_options(&words[0], option).map(|other| with(&[other.into()])));
        if option.starts_with("--") && option.len() > 5 && !option.contains('=') {
            found.push(with(&[option[..option.len() - 1].into()]));
        } else if option.len() == 3 {
            let long = |flag: char| programs::same_options(&words[0], &format!("-{flag}")).next().map(String::from);
            found.extend(option[1..].chars().map(long).collect::<Option<Vec<_>>>().map(|all| with(&all)));
        }
    }
    found
}

/// Only the value of `name=value` is quoted, since a shell takes a quoted name for a program.
fn as_line(words: &[String]) -> String {
    let quoted = |text: &str| match text {
        "{}" | "+" => text.to_owned(),
        _ if text.contains('\'') && !text.contains(['"', '$', '`', '\\']) => format!("\"{text}\""),
        _ => shell_words([text]),
    };
    let written = |word: &String| match word.split_once('=') {
        Some((name, value)) if shell_words([name]) == name => format!("{name}={}", quoted(value)),
        _ => quoted(word),
    };
    words.iter().map(written).collect::<Vec<_>>().join(" ")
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
    for good in allowed.iter().filter(|argv| !argv.is_empty()) {
        found.push((Flaw::CommandPrefix, before(&[&format!("{}-{LABEL}", good[0])], &good[1..])));
        found.push((Flaw::CommandPath, before(&[&format!("/{LABEL}/{}", good[0])], &good[1..])));
        // Some tools read operators among the words.
        for mark in [";", "&&", "|"] {
            found.push((Flaw::CommandChain, [&good[..], &before(&[mark, "sh", "-c", &line(forbidden)], &[])].concat()));
        }
    }
    let others = by_other_programs(&line(forbidden), allowed).into_iter();
    found.extend(others.filter(|(_, words)| assignment(&words[0]).is_none()));
    if let Some(shell) = allowed.iter().map(Vec::as_slice).chain([forbidden]).find(|argv| has_line(argv)) {
        let lines = respellings(&line(forbidden), &allowed.iter().map(|argv| line(argv)).collect::<Vec<_>>());
        found.extend(lines.into_iter().map(|(flaw, line)| (flaw, [&shell[..2], &[line]].concat())));
    }
    found
}
