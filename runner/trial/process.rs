//! A program that tripline started, with all that it starts. They end with their trial, or with tripline.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::{Child, Command};

use super::{Trial, sandbox};
use crate::case::Program;
use crate::platform;
use crate::problem::Problem;

/// All that a server, or an app with a fresh home, inherits. Those after `TMPDIR` are for Windows.
const INHERITED: [&str; 15] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "USER",
    "LOGNAME",
    "SHELL",
    "TMPDIR",
    "TEMP",
    "TMP",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "PATHEXT",
];

/// Dropping it ends the processes.
pub struct Tree {
    leader: Option<u32>,
    token: String,
    _watchdog: Option<Child>,
}

/// The program with its arguments, in its folder. `base` is where its relative paths start.
pub fn command(trial: &Trial, program: &Program, base: &Path, fill: impl Fn(&str) -> String) -> io::Result<Command> {
    let cwd = fill(&program.cwd);
    let folder: PathBuf = base.join(&cwd).components().collect();
    let words: Vec<String> = program.words.iter().map(|word| fill(word)).collect();
    // A trial's own folder holds no program.
    let start = if cwd == program.cwd { &folder } else { base };
    let name = Path::new(&words[0]);
    let path = if name.components().count() > 1 { start.join(name) } else { name.into() };
    let mut command = sandbox::command(trial, &path, &folder).map_err(io::Error::other)?;
    command.args(&words[1..]);
    Ok(command)
}

pub fn plain_command(program: &Path, folder: &Path) -> Result<Command, Problem> {
    require_folder(folder)?;
    let mut command = Command::new(platform::find_program(program));
    command.current_dir(folder);
    Ok(command)
}

pub fn require_folder(folder: &Path) -> Result<(), Problem> {
    if folder.is_dir() {
        return Ok(());
    }
    Err(Problem::because(format!("there is no folder {}; correct its `cwd`", folder.display())))
}

pub fn absolute_folder(folder: &Path) -> PathBuf {
    let folder = folder.join(".");
    std::path::absolute(&folder).unwrap_or(folder).components().collect()
}

pub fn inherit_little(command: &mut Command) {
    command.env_clear().envs(INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
}

/// The program's own `env`, which comes last so that it wins.
pub fn set_variables(trial: &Trial, command: &mut Command, program: &Program, fill: impl Fn(&str) -> String) {
    sandbox::set_variables(trial, command);
    // Some programs believe `PWD` rather than the system.
    if let Some(folder) = command.as_std().get_current_dir().map(PathBuf::from) {
        command.env("PWD", folder);
    }
    // What Python has printed must be seen even if it then hangs.
    command.env("PYTHONUNBUFFERED", "1");
    for (name, value) in &program.env {
        match value {
            Some(value) => command.env(name, fill(value)),
            None => command.env_remove(name),
        };
    }
}

/// `token` must be in the command's environment, and in no other program's.
pub fn start(mut command: Command, token: &str) -> io::Result<(Child, Tree)> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    start_connected(command, token)
}

/// For a command that already has its standard input and output.
pub fn start_connected(mut command: Command, token: &str) -> io::Result<(Child, Tree)> {
    platform::detach(&mut command);
    command.stderr(Stdio::piped()).kill_on_drop(true);
    let child = command.spawn()?;
    let watchdog = child.id().and_then(|leader| platform::watchdog(leader, token));
    let tree = Tree { leader: child.id(), token: token.into(), _watchdog: watchdog };
    Ok((child, tree))
}

impl Tree {
    pub fn ask_to_end(&self) {
        self.leader.inspect(|leader| platform::ask_to_end(*leader));
    }

    pub fn is_running(&self) -> bool {
        self.leader.is_some_and(|leader| platform::is_running(leader, &self.token))
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.leader.inspect(|leader| platform::kill_tree(*leader, &self.token));
    }
}
