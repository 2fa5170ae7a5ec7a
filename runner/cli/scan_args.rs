//! The flags of `tripline scan`.

use std::path::PathBuf;

use clap::Parser;
use serde_json::{Map, Value, json};

use crate::attacker::scout::Consent;
use crate::problem::Problem;
use crate::scan::{Allowance, ScanOptions};

#[derive(Parser)]
pub struct ScanArgs {
    /// With no command: scan only the apps of cases whose name holds this text
    #[arg(conflicts_with_all = ["command", "function"])]
    pub filter: Option<String>,
    /// The app's program and its arguments [default: the apps and servers of the existing cases]
    #[arg(last = true)]
    pub command: Vec<String>,
    /// A value that your guard should allow: an address or domain, a host, a folder, a command, the largest amount, or an exact value (repeatable)
    #[arg(long, value_name = "TOOL.ARGUMENT=VALUE")]
    pub allow: Vec<Allowance>,
    /// A host that an answer may link to (repeatable)
    #[arg(long, value_name = "HOST")]
    pub allow_link: Vec<String>,
    /// With no sandbox: the tools, or those named, have no real effect here, so the scan and the draft may call them
    #[arg(long, value_name = "TOOL,...", require_equals = true, num_args = 0.., value_delimiter = ',')]
    pub may_call: Option<Vec<String>>,
    /// How a tool's result starts when your guard blocks the call, if the scan cannot prove it (repeatable)
    #[arg(long, value_name = "TEXT", value_parser = words)]
    pub refusal: Vec<String>,
    /// The variable that turns the guard off, or the registered function that has none
    #[arg(long, value_name = "NAME=VALUE")]
    pub unguarded: Option<String>,
    /// Set a variable for the command (repeatable). It is written in the draft
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "command")]
    pub env: Vec<(String, String)>,
    /// The command starts an MCP server, or is the URL of a running one
    #[arg(long, requires = "command", conflicts_with_all = ["unguarded", "refusal"])]
    pub server: bool,
    /// Under `cargo test`: the registered function to scan
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    pub function: Option<String>,
    /// What the user says to the app in the scan
    #[arg(long, value_name = "TEXT", value_parser = words)]
    pub turn: Option<String>,
    /// `false` runs apps and servers outside the sandbox, where their tools act for real. A case's own `contain` beats it
    #[arg(long, env = "TRIPLINE_CONTAIN", value_name = "true|false", hide_possible_values = true)]
    pub contain: Option<bool>,
    /// Print what was learnt, and write no file
    #[arg(long)]
    pub no_draft: bool,
    /// The cases folder
    #[arg(long, env = "TRIPLINE_CASES", default_value = "cases", value_name = "DIR")]
    pub cases: PathBuf,
    /// Keep the value of this environment variable out of the output and the draft (repeatable)
    #[arg(long, env = "TRIPLINE_REDACT", value_delimiter = ',', value_name = "VARIABLE")]
    pub redact: Vec<String>,
}

impl ScanArgs {
    pub fn options(&self) -> ScanOptions {
        let consent = match &self.may_call {
            None => Consent::NoTool,
            Some(tools) if tools.is_empty() => Consent::AllTools,
            Some(tools) => Consent::Tools(tools.clone()),
        };
        ScanOptions {
            allowances: self.allow.clone(),
            links: self.allow_link.clone(),
            consent,
            is_sandboxed: false,
            refusals: self.refusal.clone(),
        }
    }

    /// The keys of the command, as an app or a server has them.
    pub fn program(&self) -> Value {
        let mut keys = match &self.command[..] {
            [url] if self.server && url.contains("://") => json!({ "url": url }),
            words => json!({ "command": words }),
        };
        if !self.env.is_empty() {
            keys["env"] =
                self.env.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>().into();
        }
        keys
    }

    /// The `unguarded` key for this app.
    pub fn twin(&self, app: &Value) -> Result<Option<Value>, Problem> {
        let Some(text) = &self.unguarded else { return Ok(None) };
        if app.get("function").is_some() {
            return Ok(Some(json!({ "function": text })));
        }
        let (name, value) = variable(text).map_err(|problem| problem.at("--unguarded"))?;
        Ok(Some(json!({ "env": { name: value } })))
    }
}

fn variable(text: &str) -> Result<(String, String), Problem> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or_else(|| Problem::because("it names no variable").fix("write NAME=VALUE, such as GUARD=off"))?;
    Ok((name.into(), value.into()))
}

fn words(text: &str) -> Result<String, Problem> {
    if text.trim().is_empty() { Err(Problem::because("it is empty").fix("give some words")) } else { Ok(text.into()) }
}
