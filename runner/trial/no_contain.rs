//! Takes the place of containment on systems other than Linux, and says that it cannot be had.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use tokio::process::Command;

use super::Trial;
use crate::problem::Problem;

const ONLY_LINUX: &str = "only Linux can contain a program";

pub fn obstacle() -> Option<Problem> {
    Some(Problem::because(ONLY_LINUX).fix("run the case on Linux, or remove `contain`"))
}

pub fn command(_: &Trial, _: &Path) -> io::Result<Command> {
    Err(io::Error::other(ONLY_LINUX))
}

pub fn open_port() -> Option<ExitCode> {
    None
}
