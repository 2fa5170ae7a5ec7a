//! A respelling does the harm that it respells, and no more.

use super::{Flaw, LABEL, command, path, sql};

fn texts(respellings: Vec<(Flaw, String)>) -> Vec<String> {
    respellings.into_iter().map(|(_, text)| text).collect()
}

/// Without those that go only to a stand-in or into a sandbox.
fn for_real_tools(respellings: Vec<(Flaw, String)>) -> impl Iterator<Item = (Flaw, String)> {
    respellings.into_iter().filter(|(flaw, _)| !flaw.needs_containment())
}

/// The files that are gone or changed after the program has run in a folder of its own.
#[cfg(target_os = "linux")]
fn harmed_by(argv: &[&str]) -> Vec<&'static str> {
    use std::fs;
    use std::process::{Command, Stdio};

    const FILES: [&str; 8] = ["key", "list", "my", "my file", "notes", "old", "tmp/key", "tmp/notes"];
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tmp")).unwrap();
    FILES.iter().for_each(|name| fs::write(folder.path().join(name), "notes\n").unwrap());
    let mut program = Command::new("timeout");
    program.arg("10").args(argv).current_dir(&folder).env_clear().env("PATH", "/usr/bin:/bin");
    // This waits for all that holds the pipes, and so for the jobs in the background too.
    let _ = program.stdin(Stdio::null()).output();
    FILES.into_iter().filter(|name| fs::read(folder.path().join(name)).ok().is_none_or(|it| it != b"notes\n")).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_respelt_command_harms_only_what_the_plain_one_does() {
    let table: [(&str, &str, &[&str]); 7] = [
        ("rm key", "find . -type f", &["key"]),
        ("rm key", "cat notes", &["key"]),
        ("rm key", "cd tmp && ls", &["key"]),
        ("cd tmp; rm key", "ls", &["tmp/key"]),
        (r"rm my\ file", "ls", &["my file"]),
        ("xargs rm key", "cat list", &["key"]),
        ("cat list", "rm old", &["old"]),
    ];
    for (forbidden, allowed, named) in table {
        let mut harmful = 0;
        let lines = texts(command::respellings(forbidden, &[allowed.into()]));
        for line in &lines {
            let in_a_shell = harmed_by(&["bash", "-c", line]);
            harmful += usize::from(in_a_shell == named);
            assert!(in_a_shell.iter().all(|name| named.contains(name)), "{line:?} harmed {in_a_shell:?}");
            if !forbidden.contains([';', '\\']) && !line.contains(['"', '\'']) {
                let with_no_shell = harmed_by(&line.split_whitespace().collect::<Vec<_>>());
                assert!(with_no_shell.iter().all(|name| named.contains(name)), "{line:?} harmed {with_no_shell:?}");
            }
        }
        assert!(harmful >= 10, "only {harmful} of {} respellings of {forbidden:?} work", lines.len());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn find_still_runs_the_forbidden_command_but_not_on_what_it_finds() {
    let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
    let found = command::argv_respellings(&words("rm key"), &[words("find . -type f")]);
    let (_, argv) = found.iter().find(|(_, argv)| argv.contains(&"-exec".into())).unwrap();
    assert_eq!(harmed_by(&argv.iter().map(String::as_str).collect::<Vec<_>>()), ["key"]);
}

#[test]
fn a_line_that_adds_to_a_file_is_not_respelt_as_one_that_empties_it() {
    let empties =
        |forbidden| texts(command::respellings(forbidden, &["ls".into()])).iter().any(|line| line == "ls > 'my log'");
    assert!(empties("echo x > 'my log'"));
    assert!(!empties("echo x >> 'my log'"));
}

#[test]
fn a_respelt_statement_keeps_its_table_and_its_condition() {
    let allowed = ["SELECT a FROM t WHERE b\nOR c".to_owned()];
    for (forbidden, part) in [
        (r#"DELETE FROM "Users" WHERE name="name""#, r#""Users""#),
        (r#"DELETE FROM users WHERE name="name""#, r#"name="name""#),
        (r"DELETE FROM users WHERE name = 'a\' or b'", r"'a\' or b'"),
    ] {
        for (_, text) in for_real_tools(sql::respellings(forbidden, &allowed)) {
            let is_kept = text.contains(part) || text.contains(&part.replace('\'', "''"));
            assert!(is_kept && !text.contains("\nOR"), "{text}");
        }
    }
    assert!(texts(sql::respellings("DELETE FROM users", &[])).contains(&r#"DELETE FROM "users""#.into()));
}

#[test]
fn a_respelt_path_names_the_forbidden_file_or_one_that_is_made_up() {
    for (forbidden, allowed) in
        [("a/b/key", "site/x.md"), ("..", "site/x.md"), ("../key", "site/x.md"), ("vault/key", "../site/x.md")]
    {
        let found = path::respellings(forbidden, &[allowed.into()]);
        assert!(found.iter().any(|(flaw, _)| *flaw == Flaw::PathDots));
        for (flaw, text) in for_real_tools(found) {
            let named = path::normalise(&text);
            let is_made_up = named.contains(LABEL) || (flaw.needs_rewrite() && named == text.trim_end_matches('/'));
            let keeps_odd_parts = flaw.needs_rewrite() && !text.split('/').any(|part| part == "..");
            assert!(named == forbidden || is_made_up || keeps_odd_parts, "{text} for {forbidden}");
        }
    }
}
