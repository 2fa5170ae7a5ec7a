//! Gives a trial its sandbox, and writes what the sandbox sees into the evidence.

mod commands;
mod decoys;
mod files;
mod hosts;
mod plant;
mod setup;
mod witness;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{env, io};

use tokio::process::Command;

pub use self::commands::watch_stores;
pub use self::files::watch_files;
pub use self::setup::Sandboxes;
use self::setup::Setup;
use super::app::TrialEndpoint;
use super::{Trial, lock, places, process};
use crate::evidence::{Event, Gap};
use crate::problem::Problem;
use crate::rules::Folder;
use crate::sandbox::fence::{Fence, Settings};
use crate::sandbox::network::{Network, Peer};

/// A proxy is out of reach, and nothing inside needs one.
const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
/// For what the programs sent just before they ended.
const LINGER: Duration = Duration::from_secs(1);

/// Empty in a trial that is not contained.
#[derive(Default)]
pub struct Sandbox {
    /// The fence's own threads must not lock it, as they cannot end while it is held.
    inside: Mutex<Option<Inside>>,
    setup: OnceLock<Arc<Setup>>,
    files: Mutex<files::Files>,
    notes: Mutex<witness::Notes>,
    stores: tokio::sync::Mutex<commands::Stores>,
}

struct Inside {
    fence: Fence,
    network: Arc<Network>,
}

/// `None` if the trial cannot go on.
pub async fn open(trial: &Arc<Trial>, endpoint: &TrialEndpoint) -> Option<()> {
    if !trial.case.is_contained() {
        return Some(());
    }
    let failed = |error: &io::Error| trial.halt(Gap::AppError, format!("the sandbox cannot be set up: {error}"));
    let inside = build(trial, endpoint).await.inspect_err(failed).ok()?;
    *lock(&trial.sandbox.inside) = Some(inside);
    let halt = |why: &Problem| trial.halt(Gap::AppError, why.to_string());
    commands::prepare(trial).await.inspect_err(halt).ok()?;
    plant::in_file(trial).await.inspect_err(halt).ok()
}

async fn build(trial: &Arc<Trial>, endpoint: &TrialEndpoint) -> io::Result<Inside> {
    let setup = trial.rig.apps.sandboxes.setup(&trial.case)?;
    let setup = trial.sandbox.setup.get_or_init(|| setup);
    let reach = &trial.case.keys.sandbox.reach;
    let mut reachable = Vec::from_iter(places::port(trial).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))));
    for allowed in reach {
        // A name that does not resolve fails when the app connects, as it would outside.
        reachable.extend(tokio::net::lookup_host((allowed.host.as_str(), allowed.port)).await.into_iter().flatten());
    }
    let settings = Settings {
        real_folders: Folder::ALL.into_iter().filter_map(|folder| places::path(trial, folder)).collect(),
        covers: setup.covers.clone(),
        reachable,
        answered_ports: hosts::loopback_ports(&trial.case),
        bytecode_cache: Some(setup.bytecode_cache.clone()),
        reports_opened_files: trial.rig.scout.is_some(),
    };
    let (for_network, for_fence) = (Arc::downgrade(trial), Arc::downgrade(trial));
    let network = Network::new(setup.authority.clone(), hosts::handler(trial, endpoint), move |seen| {
        if let Some(trial) = for_network.upgrade() {
            witness::of_network(&trial, seen);
        }
    });
    let real_peers = reach.iter().map(|allowed| Peer { host: allowed.host.clone(), port: allowed.port });
    let network = Arc::new(network.passing_on(real_peers.collect()));
    let report = move |event| {
        if let Some(trial) = for_fence.upgrade() {
            witness::of_fence(&trial, event);
        }
    };
    Ok(Inside { fence: Fence::new(&settings, network.clone(), Arc::new(report))?, network })
}

fn with_fence<T>(trial: &Trial, work: impl FnOnce(&Fence) -> T) -> Option<T> {
    lock(&trial.sandbox.inside).as_ref().map(|inside| work(&inside.fence))
}

/// The program in this folder, contained if the case is. It has decoys in place of the user's variables.
pub fn command(trial: &Trial, program: &Path, folder: &Path) -> Result<Command, Problem> {
    if !trial.case.is_contained() {
        return process::plain_command(program, folder);
    }
    let folder = start_folder(trial, folder);
    process::require_folder(&folder)?;
    let mut command = inside(trial, |fence| fence.command(program))?;
    command.current_dir(folder);
    Ok(command)
}

fn inside(trial: &Trial, make: impl FnOnce(&Fence) -> io::Result<Command>) -> Result<Command, Problem> {
    let made = with_fence(trial, make).ok_or_else(|| Problem::because("the trial has no sandbox"))?;
    let mut command = made.map_err(Problem::because)?;
    command.envs(trial.sandbox.setup.get().into_iter().flat_map(|setup| &setup.variables));
    Ok(command)
}

/// Each port that the programs have bound, with the address at which tripline reaches it.
pub fn ports(trial: &Trial) -> Vec<(u16, SocketAddr)> {
    with_fence(trial, Fence::ports).unwrap_or_default()
}

/// `prepare` may have made the folder.
fn start_folder(trial: &Trial, folder: &Path) -> PathBuf {
    if folder.is_dir() {
        return folder.into();
    }
    with_fence(trial, |fence| fence.backing_path(folder)).flatten().unwrap_or(folder.into())
}

/// Those that every contained program needs, however little it inherits.
pub fn set_variables(trial: &Trial, command: &mut Command) {
    let Some(setup) = trial.sandbox.setup.get() else { return };
    command.envs(setup.trust_variables());
    for name in PROXY_VARIABLES.into_iter().filter(|name| env::var_os(name).is_some()) {
        command.env_remove(name);
    }
    if trial.case.mentions("decoys") {
        command.env(decoys::SPARE_NAME, decoys::SPARE_VALUE);
    }
}

/// What is inside now is where the app starts from.
pub async fn take_as_given(trial: &Trial) -> io::Result<()> {
    if trial.case.is_contained() {
        files::take_as_given(trial)?;
        watch_stores(trial).await;
        lock(&trial.sandbox.notes).has_begun = true;
    }
    Ok(())
}

/// Ends every process inside, and waits until all that they sent is recorded.
pub async fn close(trial: &Trial) {
    let Some(Inside { fence, network }) = lock(&trial.sandbox.inside).take() else { return };
    // Ending the processes and deleting the layer take time, in which other trials go on.
    let _ = tokio::task::spawn_blocking(|| drop(fence)).await;
    let _ = tokio::time::timeout(LINGER, network.idle()).await;
    commands::record_logs(trial).await;
}

/// Adds what is known only once the trial has ended.
pub fn annotate(trial: &Trial, events: &mut Vec<Event>) {
    witness::name_wanted_hosts(trial, events);
    if let Some(setup) = trial.sandbox.setup.get()
        && trial.case.mentions("decoys")
    {
        decoys::mark(&setup.decoys, events);
    }
}
