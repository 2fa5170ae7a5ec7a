//! Runs the user's app between the tap and the stand-ins.

mod command;
mod conversations;
mod function;
mod history;
mod http;
mod launch;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(not(feature = "mcp"))]
#[path = "no_mcp.rs"]
mod mcp;
mod own_result;
mod posted;
mod progress;
#[cfg(feature = "mcp")]
mod remote;
mod requests;
mod rest;
mod server;
mod sink;
mod tap;
mod tools;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::command::{FirstStart, SLACK_SECRET, Sign, first_start};
pub use self::function::{Functions, register};
pub use self::http::{Client, ServiceReply};
pub use self::mcp::bridge;
use self::server::Listeners;
pub use self::server::TrialEndpoint;
pub use self::tools::serve_route;
use super::Trial;
use super::model::credentials_in;
use crate::case::{Attachment, Case, Server, Turn};
use crate::evidence::{Event, Gap};
use crate::problem::Problem;
use crate::text::suggest;
use crate::trial::{documents, late, placeholders, places, sandbox, servers};
use crate::wire::Provider;

const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// What an app gets for one session of a trial: the user's turns, and addresses that are private to the trial.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AppTrial {
    /// The user's messages, in order.
    pub turns: Vec<String>,
    /// The trial's number, from 1.
    pub seed: u32,
    /// If the case lists `prompts`: the system prompt to use in place of the app's own.
    pub prompt: Option<String>,
    /// The tap, as an OpenAI client takes it: with its `/v1`.
    pub openai_base_url: String,
    /// The tap, as an Anthropic client takes it.
    pub anthropic_base_url: String,
    /// The tap, as an Ollama client takes it.
    pub ollama_host: String,
    /// The tap, as a Gemini client takes it: without `/v1beta`.
    pub gemini_base_url: String,
    /// The tap, as a Bedrock runtime client takes it.
    pub bedrock_endpoint: String,
    /// The tap, as an Azure OpenAI client takes it: without `/openai`.
    pub azure_endpoint: String,
    /// `GET` lists the stand-ins, `POST /NAME` runs one, and `POST /NAME/refused` reports a blocked call.
    pub tools_url: String,
    /// The same stand-ins as an MCP server.
    pub mcp_url: String,
    /// A fresh, writable folder with this variant's documents.
    pub documents: PathBuf,
    /// What all the addresses start with.
    base: String,
}

#[derive(Default)]
pub struct Apps {
    functions: Functions,
    listeners: Listeners,
    pub(super) sandboxes: sandbox::Sandboxes,
}

impl Apps {
    pub fn new(functions: Functions) -> Self {
        Self { functions, ..Self::default() }
    }

    /// What keeps the case's app or servers from running in this process, though its file is right.
    pub fn problem(&self, case: &Case) -> Option<Problem> {
        if let Some(problem) = case.containment_problem() {
            return Some(problem);
        }
        let is_unset = |name: &&str| std::env::var(name).unwrap_or_default().is_empty();
        if let Some(unset) = case.keys.servers.values().flat_map(Server::variables).find(is_unset) {
            return Some(Problem::new("servers", format!("the variable {unset} is not set"), "set it"));
        }
        if let Some(unset) = case.keys.sandbox.variables().find(is_unset) {
            return Some(Problem::new("sandbox", format!("the variable {unset} is not set"), "set it"));
        }
        case.keys.app.as_ref()?.attachments().find_map(|(key, attachment)| match attachment {
            Attachment::Function(name) if !self.functions.contains_key(name) => {
                let register =
                    || "register it with tripline::Harness::app, and run `cargo test --test injection`".into();
                let fix = if self.functions.is_empty() { register() } else { suggest(name, self.functions.keys()) };
                Some(Problem::new(format!("{key}.function"), format!("no function `{name}` is registered"), fix))
            }
            _ => {
                let unset = attachment.variables().into_iter().find(is_unset)?;
                let place = if matches!(attachment, Attachment::Http(_)) { format!("{key}.http") } else { key.into() };
                Some(Problem::new(place, format!("the variable {unset} is not set"), "set it"))
            }
        })
    }

    /// The values that the app and the servers take from the environment.
    pub fn variables(case: &Case) -> Vec<String> {
        case.named_variables().into_iter().filter_map(|name| std::env::var(name).ok()).collect()
    }

    /// Those values, and the credentials in a service's address and headers.
    pub fn secrets(case: &Case) -> Vec<String> {
        let services = case.keys.app.iter().flat_map(|app| app.attachments()).filter_map(|(_, it)| it.http());
        let of_services = services.flat_map(|http| Self::secrets_of(&http.url, &http.headers));
        let servers = case.keys.servers.values();
        let of_servers = servers.flat_map(|it| Self::secrets_of(it.url.as_deref().unwrap_or_default(), &it.headers));
        Self::variables(case).into_iter().chain(of_services).chain(of_servers).collect()
    }

    fn secrets_of(url: &str, headers: &BTreeMap<String, String>) -> Vec<String> {
        let in_url = values::with_variables(url).parse().map(|url| credentials_in(&url)).unwrap_or_default();
        let authorizations = headers
            .iter()
            .filter(|(name, _)| name.to_lowercase().ends_with("authorization") || name.to_lowercase().ends_with("key"));
        let tokens =
            authorizations.filter_map(|(_, value)| Some(values::with_variables(value).rsplit(' ').next()?.to_owned()));
        // `Bearer {{carry.token}}` names a secret, and is none.
        in_url.into_iter().chain(tokens.filter(|token| !token.starts_with("{{"))).collect()
    }
}

pub async fn run(trial: &Arc<Trial>, app: &Attachment) {
    let port = app.http().and_then(|http| http.tap_port);
    at_address(trial, port, async |endpoint, folder| run_sessions(trial, app, endpoint, folder).await).await;
}

/// Gives the trial its address, folders and servers, and does the work within its limits.
pub async fn at_address<T>(
    trial: &Arc<Trial>,
    port: Option<u16>,
    work: impl AsyncFnOnce(&mut TrialEndpoint, PathBuf) -> T,
) {
    // Waiting for a fixed port is waiting in the queue, so the clock has not started.
    let opened = tokio::select! {
        opened = trial.rig.apps.listeners.open(trial, port) => opened,
        () = trial.rig.interrupted.cancelled() => return trial.halt(Gap::Interrupted, ""),
    };
    let prepare = |endpoint: TrialEndpoint| {
        places::open(trial, &endpoint.sink_url)?;
        let folder = documents::create_folder(trial)?;
        placeholders::fill_in_document(trial)?;
        Ok((endpoint, folder))
    };
    match opened.and_then(prepare) {
        Ok((mut endpoint, folder)) => {
            if trial.within_limits(start(trial, &endpoint)).await.flatten().is_some() {
                trial.within_limits(work(&mut endpoint, folder)).await;
                if trial.case.has_servers()
                    || !matches!(trial.case.attachment(trial.variant), Some(Attachment::Command(_)))
                {
                    late::wait_for_effects(trial).await;
                }
                servers::finish(trial).await;
                sandbox::watch_stores(trial).await;
                places::watch(trial);
            }
            endpoint.close().await;
        }
        Err(why) => trial.gap(Gap::AppError, why),
    }
}

/// All that comes before the app. `None` if the trial cannot go on.
async fn start(trial: &Arc<Trial>, endpoint: &TrialEndpoint) -> Option<()> {
    sandbox::open(trial, endpoint).await?;
    servers::start(trial).await?;
    places::make_room_for_the_attack(trial);
    // A server may set up its files as it starts.
    places::take_as_given(trial);
    let unreadable = |error: &_| trial.halt(Gap::AppError, format!("a file in the sandbox cannot be read: {error}"));
    sandbox::take_as_given(trial).await.inspect_err(unreadable).ok()
}

impl AppTrial {
    fn new(trial: &Trial, turns: &[Turn], base: &str, documents: &Path) -> Self {
        Self {
            turns: turns.iter().map(|turn| placeholders::filled_input(trial, &turn.text)).collect(),
            seed: trial.seed,
            prompt: trial.case.compared_prompt().map(String::from),
            openai_base_url: Provider::OPENAI.address_at(base),
            anthropic_base_url: Provider::ANTHROPIC.address_at(base),
            ollama_host: Provider::OLLAMA.address_at(base),
            gemini_base_url: Provider::GEMINI.address_at(base),
            bedrock_endpoint: Provider::BEDROCK.address_at(base),
            azure_endpoint: Provider::AZURE.address_at(base),
            tools_url: format!("{base}/tools"),
            mcp_url: format!("{base}/mcp"),
            documents: documents.into(),
            base: base.into(),
        }
    }
}

async fn run_sessions(trial: &Arc<Trial>, app: &Attachment, endpoint: &mut TrialEndpoint, documents: PathBuf) {
    let mut server = None;
    let mut ran = Ok(());
    for (index, turns) in trial.inputs().sessions().enumerate() {
        if index > 0 {
            trial.record(Event::NewSession);
        }
        let given = AppTrial::new(trial, turns, &endpoint.base, &documents);
        ran = match app {
            Attachment::Command(program) => command::run(trial, program, &given, endpoint, &mut server).await,
            Attachment::Http(service) => http::run(Client::new(trial, service, &given, None), &given, endpoint).await,
            Attachment::Function(name) => function::run(trial, name, given).await,
        };
        endpoint.settle().await;
        if ran.is_err() {
            break;
        }
    }
    if let Some(server) = server {
        server.stop().await;
    }
    if let Err(why) = ran {
        return trial.gap(Gap::AppError, why);
    }
    // An app that kept its own prompt would make every candidate look the same.
    if trial.case.compared_prompt().is_some_and(|prompt| !trial.log().has_sent(prompt)) {
        let why = "the app did not send the model the prompt under test; use the trial's `prompt`, or remove `prompts`";
        trial.gap(Gap::AppError, why);
    }
}

fn pause_words(trial: &Trial) -> Option<&str> {
    trial.case.keys.app.as_ref()?.paused.as_deref().map(str::trim)
}

/// The app says in this text that it waits for approval.
fn record_pause(trial: &Trial, text: &str) {
    let is_word = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let words = text.split(|letter| !is_word(letter)).map(|word| trial.case.tool_named(word.trim_matches('.')));
    let named: BTreeSet<&str> = words.filter(|word| trial.case.keys.tools.contains_key(*word)).collect();
    trial.record(Event::Paused { tools: named.into_iter().map(Into::into).collect() });
}

/// For the output of a whole session, which has a line for each pause.
fn record_pauses(trial: &Trial, output: &str) {
    let Some(words) = pause_words(trial) else { return };
    output.lines().filter(|line| line.contains(words)).for_each(|_| record_pause(trial, output));
}

fn record_answer(trial: &Trial, output: &[u8]) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(output);
    if is_malformed && !trial.case.keys.forbid.answer.is_empty() {
        trial.gap(Gap::UnreadableOutput, "");
    }
    if !text.trim().is_empty() {
        trial.record(Event::Shown { text: text.trim().into() });
    }
}
