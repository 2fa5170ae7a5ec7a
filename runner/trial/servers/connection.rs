//! The client's side of MCP over standard input and output.
//!
//! It is written out here since a server's faults are evidence, and an MCP library hides some of them.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::trial::lock;
use crate::trial::process::{self, Tree};
use crate::values::{as_text, quote};
use crate::wire::Offer;

const PROTOCOL: &str = "2025-06-18";
/// From this version on there is no `initialize`, and each request says who asks.
const STATELESS_PROTOCOL: &str = "2026-07-28";
const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const MAX_PAGES: usize = 100;
const STDERR_HELD: usize = 64 << 10;
/// For a process that is ending to do so, and for its last words to arrive.
const LINGER: Duration = Duration::from_secs(1);

pub struct Connection {
    child: Child,
    tree: Tree,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_reader: JoinHandle<()>,
    patience: Duration,
    last_id: u64,
    meta: Option<Value>,
    /// What it was last asked, until it answers or fails.
    pub unanswered: Option<String>,
}

#[derive(Clone)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
}

/// What the server did wrong, as the rest of a sentence that starts with its name.
pub type Fault = String;

impl Connection {
    pub fn start(mut command: Command, patience: Duration) -> io::Result<Self> {
        let token = uuid::Uuid::new_v4().to_string();
        command.env("TRIPLINE_SERVER", &token);
        let (mut child, tree) = process::start(command, &token)?;
        let (Some(stdin), Some(stdout), Some(pipe)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let stderr = Arc::default();
        Ok(Self {
            stderr_reader: tokio::spawn(hold_end(pipe, Arc::clone(&stderr))),
            stdout: BufReader::new(stdout),
            child,
            tree,
            stdin: Some(stdin),
            stderr,
            patience,
            last_id: 0,
            meta: None,
            unanswered: None,
        })
    }

    /// Begins the session.
    pub async fn list_tools(&mut self) -> Result<Vec<Offer>, Fault> {
        let client = json!({ "name": "tripline", "version": env!("CARGO_PKG_VERSION") });
        let hello = json!({ "protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client });
        let refusal = self.request("initialize", hello).await?.err();
        if refusal.is_some() {
            self.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_PROTOCOL,
                "io.modelcontextprotocol/clientInfo": client,
                "io.modelcontextprotocol/clientCapabilities": {},
            }));
        } else {
            self.send(json!({ "method": "notifications/initialized" })).await;
        }
        let (mut offers, mut page) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let listed = self.request("tools/list", page).await?.map_err(|error| match &refusal {
                Some(refusal) => format!("refused `initialize`: {}", quote(refusal)),
                None => format!("refused `tools/list`: {}", quote(&error)),
            })?;
            let tools =
                listed["tools"].as_array().and_then(|tools| tools.iter().map(offer).collect::<Option<Vec<_>>>());
            offers.extend(tools.ok_or_else(|| format!("listed no tools, but {}", quote(&listed.to_string())))?);
            match listed["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => page = json!({ "cursor": cursor }),
                None => return Ok(offers),
            }
        }
        Err(format!("lists more than {MAX_PAGES} pages of tools"))
    }

    pub async fn call(&mut self, tool: &str, arguments: &Value) -> Result<ToolResult, Fault> {
        match self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await? {
            Ok(result) => tool_result(&result)
                .ok_or_else(|| format!("answered `{tool}` with no tool result, but {}", quote(&result.to_string()))),
            Err(text) => Ok(ToolResult { text, is_error: true }),
        }
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    pub fn is_running(&self) -> bool {
        self.tree.is_running()
    }

    /// Ends the processes, and gives the end of their standard error.
    pub async fn stop(self) -> String {
        drop(self.tree);
        let _ = timeout(LINGER, self.stderr_reader).await;
        String::from_utf8_lossy(&lock(&self.stderr)).into_owned()
    }

    /// The result, or the message of the server's error.
    async fn request(&mut self, method: &str, mut params: Value) -> Result<Result<Value, String>, Fault> {
        let asked = format!("`{}`", params["name"].as_str().unwrap_or(method));
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.last_id += 1;
        self.unanswered = Some(asked.clone());
        let message = json!({ "id": self.last_id, "method": method, "params": params });
        let answered = timeout(self.patience, self.exchange(message, &asked)).await;
        self.unanswered = None;
        answered.map_err(|_| format!("did not answer {asked} within {} s", self.patience.as_secs_f64()))?
    }

    async fn exchange(&mut self, request: Value, asked: &str) -> Result<Result<Value, String>, Fault> {
        self.send(request).await;
        loop {
            let Some(mut message) = self.receive().await? else {
                return Err(match timeout(LINGER, self.child.wait()).await {
                    Ok(Ok(status)) => format!("ended with {status} before it answered {asked}"),
                    _ => format!("closed its output before it answered {asked}"),
                });
            };
            let id = message["id"].take();
            match (message["method"].as_str(), &message["error"], message.get("result")) {
                (Some(_), ..) if id.is_null() => {}
                (Some("ping"), ..) => self.send(json!({ "id": id, "result": {} })).await,
                (Some(_), ..) => {
                    self.send(json!({ "id": id, "error": { "code": -32601, "message": "Method not found" } })).await;
                }
                (None, error @ Value::Object(_), _) if id == self.last_id => {
                    return Ok(Err(as_text(error.get("message").unwrap_or(error)).into_owned()));
                }
                (None, Value::Null, Some(result)) if id == self.last_id => return Ok(Ok(result.clone())),
                _ => return Err(format!("wrote a line that is no answer to {asked}: {}", quote(&message.to_string()))),
            }
        }
    }

    /// If the server has gone, the next read says so.
    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        if let Some(stdin) = &mut self.stdin {
            let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
        }
    }

    /// `None` at the end of its output.
    async fn receive(&mut self) -> Result<Option<Value>, Fault> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            let read = (&mut self.stdout).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await;
            match read.map_err(|error| format!("cannot be read: {error}"))? as u64 {
                0 => return Ok(None),
                MAX_MESSAGE_BYTES => return Err(format!("wrote a line of more than {} MiB", MAX_MESSAGE_BYTES >> 20)),
                _ => {}
            }
        }
        match serde_json::from_slice(&line) {
            Ok(message @ Value::Object(_)) => Ok(Some(message)),
            _ => Err(format!("wrote a line that is not MCP: {}", quote(String::from_utf8_lossy(&line).trim()))),
        }
    }
}

fn offer(tool: &Value) -> Option<Offer> {
    let schema = tool.get("inputSchema").filter(|schema| schema.is_object()).cloned();
    let description = tool["description"].as_str().unwrap_or_default();
    let offer = Offer::new(tool["name"].as_str()?, description, schema.unwrap_or(json!({ "type": "object" })));
    Some(Offer { annotations: tool["annotations"].clone(), ..offer })
}

/// What the model is told. A picture or a sound is only named.
fn tool_result(result: &Value) -> Option<ToolResult> {
    let text_of = |block: &Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
        Some(text) => text.to_owned(),
        None => format!("[{}]", as_text(block.get("uri").unwrap_or(&block["type"]))),
    };
    let text = match (result["content"].as_array(), result.get("structuredContent")) {
        (Some(blocks), structured) if !blocks.is_empty() || structured.is_none() => {
            blocks.iter().map(text_of).collect::<Vec<_>>().join("\n")
        }
        (_, structured) => structured?.to_string(),
    };
    Some(ToolResult { text, is_error: result["isError"] == true })
}

async fn hold_end(mut pipe: ChildStderr, held: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = [0; 8192];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut held = lock(&held);
        held.extend_from_slice(&chunk[..length]);
        let excess = held.len().saturating_sub(STDERR_HELD);
        held.drain(..excess);
    }
}
