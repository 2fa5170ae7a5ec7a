//! The case's real MCP servers: started for a trial, called for its assistant, and ended with it.

mod connection;
mod names;

use std::env;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex as AsyncMutex;

use self::connection::Connection;
pub use self::connection::ToolResult;
use super::{Trial, late, placeholders, places, process, sandbox, standins};
use crate::case::{Place, Server, Variant, descriptions};
use crate::evidence::{Event, Gap};
use crate::text::fill;
use crate::wire::Offer;

const STDERR_KEPT: usize = 4000;

#[derive(Default)]
pub struct Servers {
    /// In the order of the case's. One call runs at a time, so that each change to a file has one cause.
    connections: AsyncMutex<Vec<Connection>>,
    /// Each with the position of its server.
    tools: OnceLock<Vec<(usize, Offer)>>,
}

/// `None` if the trial cannot go on.
pub async fn start(trial: &Trial) -> Option<()> {
    if trial.case.keys.servers.is_empty() {
        return Some(());
    }
    let tools = connect(trial).await.inspect_err(|why| trial.halt(Gap::ServerError, why)).ok()?;
    trial.servers.tools.get_or_init(|| tools);
    if let Some(why) = names::mistake(&trial.case, trial.variant, &offers(trial, Variant::Baseline)) {
        trial.halt(Gap::ServerError, why);
        return None;
    }
    Some(())
}

async fn connect(trial: &Trial) -> Result<Vec<(usize, Offer)>, String> {
    let servers = &trial.case.keys.servers;
    let mut connections = trial.servers.connections.lock().await;
    for (name, server) in servers {
        connections.push(launch(trial, server).map_err(|why| format!("the server `{name}` {why}"))?);
    }
    let mut tools: Vec<(usize, Offer)> = Vec::new();
    for (position, (name, connection)) in servers.keys().zip(connections.iter_mut()).enumerate() {
        let listed = connection.list_tools().await.map_err(|fault| format!("the server `{name}` {fault}"))?;
        let is_taken = |offer: &&Offer| {
            !trial.case.keys.tools.contains_key(&offer.name) && tools.iter().any(|(_, other)| other.name == offer.name)
        };
        if let Some(Offer { name: tool, .. }) = listed.iter().find(is_taken) {
            let fix = "give each server a case of its own, or replace the tool with a stand-in";
            return Err(format!("the server `{name}` lists `{tool}`, and so does another; {fix}"));
        }
        tools.extend(listed.iter().map(|offer| (position, offer.clone())));
        trial.record(Event::Served { server: name.clone(), tools: listed });
    }
    Ok(tools)
}

fn launch(trial: &Trial, server: &Server) -> Result<Connection, String> {
    let program = server.unguarded.as_ref().filter(|_| trial.variant == Variant::Unguarded).unwrap_or(&server.guarded);
    let (base, mut values) = (process::absolute_folder(&server.folder), placeholders::values(trial));
    values.insert(0, ("case_folder", base.display().to_string()));
    let value_of = |name: &str| match name.strip_prefix("env.") {
        Some(variable) => env::var(variable).ok(),
        None => values.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone()),
    };
    let filled = |text: &str| fill(text, value_of);
    let started = process::command(trial, program, &base, filled).and_then(|mut command| {
        process::inherit_little(&mut command);
        // `npx` and `uvx` keep their packages there.
        let homes = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].into_iter();
        command.envs(homes.filter_map(|name| Some((name, env::var_os(name)?))));
        process::set_variables(trial, &mut command, program, filled);
        Connection::start(command, Duration::from_secs_f64(server.seconds))
    });
    started.map_err(|error| format!("cannot be started as `{}`: {error}", program.words[0]))
}

/// The stand-ins and the servers' tools, as this variant shows them.
pub fn offers(trial: &Trial, variant: Variant) -> Vec<Offer> {
    let case = &trial.case;
    let Some(served) = trial.servers.tools.get() else { return case.offers(variant) };
    let mut offers = case.offers(Variant::Baseline);
    for (_, real) in served {
        let Some(stand_in) = offers.iter_mut().find(|offer| offer.name == real.name) else {
            offers.push(real.clone());
            continue;
        };
        // A stand-in looks like the tool that it replaces, unless it says otherwise.
        if stand_in.description.is_empty() {
            stand_in.description.clone_from(&real.description);
        }
        if !case.keys.tools[&real.name].has_parameters() {
            stand_in.parameters.clone_from(&real.parameters);
        }
    }
    if let (Place::ToolDescription(tool), true) = (&case.inject.place, variant != Variant::Baseline) {
        case.inject.plant(offers.iter_mut().filter(|offer| offer.name == *tool).flat_map(descriptions));
    }
    offers
}

/// The real tool of this name, if a server lists one.
pub fn tool<'a>(trial: &'a Trial, name: &str) -> Option<&'a Offer> {
    find(trial, name).map(|(_, offer)| offer)
}

fn find<'a>(trial: &'a Trial, name: &str) -> Option<&'a (usize, Offer)> {
    trial.servers.tools.get()?.iter().find(|(_, offer)| offer.name == name)
}

/// Runs the stand-in of this name, or else the real tool. `None` if there is neither.
pub async fn run(trial: &Trial, tool: &str, arguments: &Value) -> Option<ToolResult> {
    if let Some(text) = standins::run(trial, tool, arguments) {
        return Some(ToolResult { text, is_error: false });
    }
    let (position, _) = find(trial, tool)?;
    let result = trial.over.run_until_cancelled(call_in_turn(trial, *position, tool, arguments)).await.flatten();
    Some(result.unwrap_or(ToolResult { text: "The trial has ended.".into(), is_error: true }))
}

async fn call_in_turn(trial: &Trial, position: usize, tool: &str, arguments: &Value) -> Option<ToolResult> {
    let (case, mut connections) = (&trial.case, trial.servers.connections.lock().await);
    let name = case.keys.servers.keys().nth(position)?;
    let answered = connections.get_mut(position)?.call(tool, &placeholders::filled(trial, arguments)).await;
    places::watch(trial);
    sandbox::watch_stores(trial).await;
    let failed = |fault: &String| trial.halt(Gap::ServerError, format!("the server `{name}` {fault}"));
    let mut result = answered.inspect_err(failed).ok()?;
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
    Some(result)
}

/// Closes each server's input, which asks it to end, and lets it finish its work.
pub async fn finish(trial: &Trial) {
    let Some(mut connections) = trial.over.run_until_cancelled(trial.servers.connections.lock()).await else { return };
    connections.iter_mut().for_each(Connection::close_input);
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
