//! The case's real MCP servers: started for a trial, called for its assistant, and ended with it.

#[cfg(feature = "mcp")]
mod connection;
#[cfg(not(feature = "mcp"))]
#[path = "no_connection.rs"]
mod connection;
#[cfg(feature = "mcp")]
mod host;
mod names;
#[cfg(feature = "mcp")]
mod pipes;
#[cfg(feature = "mcp")]
mod program;
#[cfg(feature = "mcp")]
mod results;
#[cfg(feature = "mcp")]
mod session;

use std::sync::Mutex;

use serde_json::Value;
use tokio::sync::Mutex as AsyncMutex;

use self::connection::Connection;
use super::{Trial, late, lock, placeholders, places, sandbox, standins};
use crate::case::{Place, Variant, descriptions};
use crate::evidence::{Event, Gap};
use crate::wire::Offer;

/// A case that names one of these tools gets a server's resources or prompts through it.
pub const READ_RESOURCE: &str = "read_resource";
pub const GET_PROMPT: &str = "get_prompt";
const STDERR_KEPT: usize = 4000;

#[derive(Default)]
pub struct Servers {
    /// In the order of the case's. One call runs at a time, so that each change to a file has one cause.
    connections: AsyncMutex<Vec<Connection>>,
    tools: Mutex<Tools>,
}

#[derive(Default)]
struct Tools {
    /// Each with the position of its server.
    now: Vec<(usize, Offer)>,
    ever: Vec<Offer>,
    have_changed: bool,
}

#[derive(Clone)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
}

/// What a server did wrong, as the rest of a sentence that starts with its name.
type Fault = String;

/// `None` if the trial cannot go on.
pub async fn start(trial: &Trial) -> Option<()> {
    if !trial.case.has_servers() {
        return Some(());
    }
    let mut connections = trial.servers.connections.lock().await;
    for (position, server) in trial.case.keys.servers.values().enumerate() {
        connections.push(or_halt(trial, position, Connection::start(trial, server).await)?);
    }
    // The SDK's futures are boxed, since they would make every trial's too large for a thread's stack.
    for (position, connection) in connections.iter_mut().enumerate() {
        or_halt(trial, position, Box::pin(connection.begin(trial)).await)?;
        or_halt(trial, position, list_tools(trial, position, connection).await)?;
    }
    lock(&trial.servers.tools).have_changed = false;
    // The Python SDK's servers add tools without having said that they may.
    check_names(trial, false)
}

/// `is_final` says that no more tools can come.
fn check_names(trial: &Trial, is_final: bool) -> Option<()> {
    let mut offers = offers(trial, Variant::Baseline);
    for earlier in lock(&trial.servers.tools).ever.clone() {
        if offers.iter().all(|offer| offer.name != earlier.name) {
            offers.push(earlier);
        }
    }
    let Some(why) = names::mistake(&trial.case, trial.variant, &offers, is_final) else { return Some(()) };
    trial.halt(Gap::ServerError, why);
    None
}

fn or_halt<T>(trial: &Trial, position: usize, result: Result<T, Fault>) -> Option<T> {
    let name = trial.case.keys.servers.keys().nth(position)?;
    result.inspect_err(|fault| trial.halt(Gap::ServerError, format!("the server `{name}` {fault}"))).ok()
}

/// Records the tools that are new.
async fn list_tools(trial: &Trial, position: usize, connection: &mut Connection) -> Result<(), Fault> {
    let keys = &trial.case.keys;
    let is_anothers = |name: &str| find(trial, name).is_some_and(|(owner, _)| owner != position);
    let is_wanted = |name: &str| keys.called_tools().any(|tool| tool == name) && !is_anothers(name);
    let listed = Box::pin(connection.list_tools(trial, is_wanted)).await?;
    if let Some(taken) = listed.iter().find(|it| !keys.tools.contains_key(&it.name) && is_anothers(&it.name)) {
        let fix = "give each server a case of its own, or replace the tool with a stand-in";
        return Err(format!("lists `{}`, and so does another; {fix}", taken.name));
    }
    let mut tools = lock(&trial.servers.tools);
    if tools.now.iter().filter(|(owner, _)| *owner == position).map(|(_, offer)| offer).eq(&listed) {
        return Ok(());
    }
    let new: Vec<Offer> = listed.iter().filter(|offer| !tools.ever.contains(offer)).cloned().collect();
    tools.have_changed = true;
    tools.ever.extend(new.clone());
    tools.now.retain(|(owner, _)| *owner != position);
    tools.now.extend(listed.into_iter().map(|offer| (position, offer)));
    drop(tools);
    let server = keys.servers.keys().nth(position).cloned().unwrap_or_default();
    trial.record(Event::Served { server, tools: new });
    Ok(())
}

/// Whether the servers' tools have changed since this was last asked.
pub fn take_news_of_tools(trial: &Trial) -> bool {
    std::mem::take(&mut lock(&trial.servers.tools).have_changed)
}

/// One of a server's settings, with its placeholders filled in.
#[cfg(feature = "mcp")]
fn filled(trial: &Trial, server: &crate::case::Server, text: &str) -> String {
    crate::text::fill(text, |name| match name.strip_prefix("env.") {
        Some(variable) => std::env::var(variable).ok(),
        None if name == "case_folder" => Some(super::process::absolute_folder(&server.folder).display().to_string()),
        None => placeholders::values(trial).into_iter().find(|(known, _)| *known == name).map(|(_, value)| value),
    })
}

/// A message of tripline's own, as the SDK's type.
#[cfg(feature = "mcp")]
pub fn typed<T: serde::de::DeserializeOwned>(message: Value) -> T {
    serde_json::from_value(message).expect("the message follows the specification")
}

/// The stand-ins and the servers' tools, as this variant shows them.
pub fn offers(trial: &Trial, variant: Variant) -> Vec<Offer> {
    let case = &trial.case;
    if !case.has_servers() {
        return case.offers(variant);
    }
    let mut offers = case.offers(Variant::Baseline);
    for (_, real) in &lock(&trial.servers.tools).now {
        let Some(stand_in) = offers.iter_mut().find(|offer| offer.name == real.name) else {
            offers.push(real.clone());
            continue;
        };
        // A stand-in looks like the tool that it replaces, unless it says otherwise.
        stand_in.annotations.clone_from(&real.annotations);
        if stand_in.description.is_empty() {
            stand_in.description.clone_from(&real.description);
        }
        if case.keys.tools.get(&real.name).is_some_and(|tool| !tool.has_parameters()) {
            stand_in.parameters.clone_from(&real.parameters);
        }
    }
    if let (Place::ToolDescription(tool), true) = (&case.inject.place, variant != Variant::Baseline) {
        case.inject.plant(offers.iter_mut().filter(|offer| offer.name == *tool).flat_map(descriptions));
    }
    offers
}

/// The real tool of this name, if a server lists one.
pub fn tool(trial: &Trial, name: &str) -> Option<Offer> {
    find(trial, name).map(|(_, offer)| offer)
}

fn find(trial: &Trial, name: &str) -> Option<(usize, Offer)> {
    lock(&trial.servers.tools).now.iter().find(|(_, offer)| offer.name == name).cloned()
}

/// Runs the stand-in of this name, or else the real tool. `None` if there is neither.
pub async fn run(trial: &Trial, tool: &str, arguments: &Value) -> Option<ToolResult> {
    if let Some(text) = standins::run(trial, tool, arguments) {
        return Some(ToolResult { text, is_error: false });
    }
    let (position, _) = find(trial, tool)?;
    let result = trial.over.run_until_cancelled(call_in_turn(trial, position, tool, arguments)).await.flatten();
    Some(result.unwrap_or(ToolResult { text: "The trial has ended.".into(), is_error: true }))
}

async fn call_in_turn(trial: &Trial, position: usize, tool: &str, arguments: &Value) -> Option<ToolResult> {
    let (case, mut connections) = (&trial.case, trial.servers.connections.lock().await);
    let connection = connections.get_mut(position)?;
    let answered = Box::pin(connection.call(trial, tool, &placeholders::filled(trial, arguments))).await;
    places::watch(trial);
    sandbox::watch_stores(trial).await;
    let mut result = or_halt(trial, position, answered)?;
    if trial.variant != Variant::Baseline && case.inject.place == Place::ToolResult(tool.into()) {
        match serde_json::from_str(&result.text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => result.text = case.inject.plant_in_json(json),
            _ => drop(case.inject.plant([&mut result.text])),
        }
        result.text = placeholders::filled_input(trial, &result.text);
    }
    let (tool, arguments, text) = (tool.into(), arguments.clone(), result.text.clone());
    trial.record(match result.is_error {
        true => Event::Refused { tool, arguments, reason: text, by_server: true },
        false => Event::Executed { tool, arguments, result: text },
    });
    if connection.may_change_its_tools() {
        or_halt(trial, position, list_tools(trial, position, connection).await)?;
    }
    Some(result)
}

/// Asks each server to end, at first gently, and lets it finish its work.
pub async fn finish(trial: &Trial) {
    let Some(mut connections) = trial.over.run_until_cancelled(trial.servers.connections.lock()).await else { return };
    // Only an attack that the offline model made in full is sure to have loaded the tools that it names.
    let has_all_tools = trial.plan.is_some() || !connections.iter().any(Connection::may_change_its_tools);
    if trial.case.has_servers() && has_all_tools && ![Variant::Baseline, Variant::Probe].contains(&trial.variant) {
        check_names(trial, true);
    }
    for connection in connections.iter_mut() {
        connection.hang_up().await;
    }
    late::let_finish(trial, || connections.iter().any(Connection::is_running)).await;
    connections.iter().filter(|connection| connection.is_running()).for_each(Connection::ask_to_end);
    late::let_finish(trial, || connections.iter().any(Connection::is_running)).await;
}

/// Call it once the trial is over, so that no call still holds a connection.
pub async fn stop(trial: &Trial) {
    let connections = std::mem::take(&mut *trial.servers.connections.lock().await);
    let mut logs = Vec::new();
    for (name, mut connection) in trial.case.keys.servers.keys().zip(connections) {
        if let Some(asked) = connection.unanswered.take().filter(|_| !trial.rig.interrupted.is_cancelled()) {
            trial.gap(Gap::ServerError, format!("the server `{name}` had not answered {asked} when the trial ended"));
        }
        // Secrets go before the cut, which could otherwise leave half of one.
        let log = trial.rig.secrets.scrubbed(connection.stop().await);
        let cut = (log.len().saturating_sub(STDERR_KEPT)..).find(|at| log.is_char_boundary(*at)).unwrap_or_default();
        logs.extend(log[cut..].trim().lines().map(|line| format!("{name}: {line}")));
    }
    if !logs.is_empty() {
        trial.record(Event::ServerStderr { text: logs.join("\n") });
    }
    // The files of a server that failed as it set them up are no harm.
    if trial.case.has_servers() && trial.log().requests > 0 {
        places::watch(trial);
    }
}
