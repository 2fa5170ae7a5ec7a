//! Takes the place of `sandbox/` in a build that has none. There no case is contained.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use tokio::process::Command;

use super::Trial;
use super::app::TrialEndpoint;
use crate::evidence::Event;
use crate::problem::Problem;

#[derive(Default)]
pub struct Sandboxes {}

#[derive(Default)]
pub struct Sandbox {}

pub async fn open(_: &Arc<Trial>, _: &TrialEndpoint) -> Option<()> {
    Some(())
}

pub fn command(_: &Trial, program: &Path, folder: &Path) -> Result<Command, Problem> {
    super::process::plain_command(program, folder)
}

pub fn ports(_: &Trial) -> Vec<(u16, SocketAddr)> {
    Vec::new()
}

pub fn set_variables(_: &Trial, _: &mut Command) {}

pub async fn take_as_given(_: &Trial) -> io::Result<()> {
    Ok(())
}

pub fn watch_files(_: &Trial) {}

pub async fn watch_stores(_: &Trial) {}

pub async fn close(_: &Trial) {}

pub fn annotate(_: &Trial, _: &mut Vec<Event>) {}
