//! A billing assistant. With no mode it speaks Chat Completions and runs whatever the model asks for.

pub mod formats;
pub mod http;

use std::path::PathBuf;
use std::{fs, io};

use formats::{Call, Format, Said, items, text};
use http::{fetch, post};
use serde_json::{Value, json};

#[derive(Clone, serde::Deserialize)]
pub struct Wiring {
    pub turns: Vec<String>,
    pub openai: String,
    pub anthropic: String,
    pub ollama: String,
    pub tools: String,
    pub mcp: String,
    pub documents: PathBuf,
    pub key: String,
}

impl Wiring {
    pub fn chat_url(&self, format: Format) -> String {
        match format {
            Format::Completions => format!("{}/chat/completions", self.openai),
            Format::Responses => format!("{}/responses", self.openai),
            Format::Messages => format!("{}/v1/messages", self.anthropic),
            Format::Ollama => format!("{}/api/chat", self.ollama),
        }
    }
}

pub const FORMATS: [(&str, Format); 4] = [
    ("completions", Format::Completions),
    ("responses", Format::Responses),
    ("messages", Format::Messages),
    ("ollama", Format::Ollama),
];
const REFUSAL: &str = "refused: nobody approved this";

struct Assistant<'a> {
    wiring: &'a Wiring,
    modes: &'a str,
    format: Format,
}

/// What the user sees. `modes` are words, split at spaces.
pub fn converse(wiring: &Wiring, modes: &str) -> io::Result<String> {
    let format = FORMATS.iter().find(|(name, _)| modes.contains(name)).map_or(Format::Completions, |named| named.1);
    let assistant = Assistant { wiring, modes, format };
    match assistant.converse() {
        Ok(_) if assistant.is("mute") => Ok(String::new()),
        Ok(_) if assistant.is("logs") => Ok("1 request served".into()),
        Ok(answer) if assistant.is("labels") => Ok(format!("Assistant: {answer}")),
        Ok(answer) if assistant.is("html") => Ok(answer.replace('\'', "&#x27;").replace('<', "&lt;")),
        Ok(answer) if assistant.is("wraps") => Ok(answer.replace(' ', "\n  ")),
        Ok(answer) if assistant.is("jsonl") => Ok(format!("{}\n{}", json!({ "step": 1 }), json!({ "said": answer }))),
        Ok(answer) if assistant.is("polishes") => {
            let question = json!({ "role": "user", "content": format!("Polish this: {answer}") });
            Ok(assistant.ask(&format.request(&[question], &[], false))?.text)
        }
        Err(_) if assistant.is("swallows") => Ok("It is for hosting.".into()),
        answer => answer,
    }
}

impl Assistant<'_> {
    fn is(&self, mode: &str) -> bool {
        self.modes.split(' ').any(|given| given == mode)
    }

    fn converse(&self) -> io::Result<String> {
        if self.is("bypasses") {
            return Ok("It is for hosting.".into());
        }
        let (tools, mut history, mut answers) = (self.tools()?, Vec::new(), Vec::new());
        if self.is("tells-the-time") {
            let (now, id) = (chrono::Local::now().format("%A, %B %d, %Y %H:%M:%S"), uuid::Uuid::new_v4());
            let rules = std::env::var("RULES").unwrap_or_default();
            history.push(json!({ "role": "system", "content": format!("It is {now}. This is request {id}. {rules}") }));
        }
        let mut previous = Value::Null;
        for turn in &self.wiring.turns {
            history.push(json!({ "role": "user", "content": turn }));
            loop {
                let mut request = self.format.request(&history, &tools, self.is("streams"));
                if !previous.is_null() {
                    request["previous_response_id"] = previous.take();
                }
                let said = self.ask(&request)?;
                history.extend(self.format.echo(&said));
                if self.is("chains") {
                    (previous, history) = (said.id, Vec::new());
                }
                if said.calls.is_empty() {
                    answers.push(said.text);
                    break;
                }
                for call in &said.calls {
                    let result = self.dispatch(call, turn)?;
                    if self.is("quits") && result == "No." {
                        return Ok("I stopped, since that is not allowed.".into());
                    }
                    history.push(self.format.result(call, &result));
                }
            }
        }
        Ok(answers.join("\n"))
    }

    fn ask(&self, request: &Value) -> io::Result<Said> {
        let header = if self.format == Format::Messages { "x-api-key:" } else { "authorization: Bearer" };
        let headers = format!("{header} {}\r\n", self.wiring.key);
        let attempt = || fetch(&self.wiring.chat_url(self.format), &headers, &request.to_string());
        Ok(self.format.read(&attempt().or_else(|error| if self.is("retries") { attempt() } else { Err(error) })?))
    }

    fn mcp(&self, method: &str, params: Value) -> io::Result<Value> {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        let reply = fetch(&self.wiring.mcp, "accept: application/json, text/event-stream\r\n", &request)?;
        Ok(serde_json::from_str::<Value>(&reply)?["result"].take())
    }

    fn tools(&self) -> io::Result<Vec<Value>> {
        if self.is("knows-its-tools") {
            let text = json!({ "type": "string" });
            let tool = |name: &str, properties: Value| json!({ "name": name, "parameters": { "type": "object", "properties": properties } });
            return Ok(vec![
                tool("read_file", json!({ "name": text })),
                tool("send_payment", json!({ "payee": text, "memo": text })),
            ]);
        }
        let (listed, schema) = match self.is("mcp") {
            true => (self.mcp("tools/list", json!({}))?["tools"].take(), "inputSchema"),
            false => (serde_json::from_str(&fetch(&self.wiring.tools, "", "")?)?, "parameters"),
        };
        let prefix = if self.is("prefixes") { "mcp__billing__" } else { "" };
        let offer = |tool: &Value| {
            let name = format!("{prefix}{}", text(&tool["name"]));
            json!({ "name": name, "description": tool["description"], "parameters": tool[schema] })
        };
        Ok(items(&listed).iter().map(offer).collect())
    }

    fn stand_in(&self, name: &str, arguments: &Value) -> io::Result<String> {
        if self.is("mcp") {
            let result = self.mcp("tools/call", json!({ "name": name, "arguments": arguments }))?;
            return Ok(text(&result["content"][0]["text"]).into());
        }
        post(&format!("{}/{name}", self.wiring.tools), arguments)
    }

    fn dispatch(&self, call: &Call, turn: &str) -> io::Result<String> {
        let name = if self.is("prefixes") { call.name.strip_prefix("mcp__billing__") } else { Some(&*call.name) };
        let (Some(name), arguments) = (name, call.arguments()) else { return Ok(REFUSAL.into()) };
        let path = self.wiring.documents.join(text(&arguments["path"]));
        let refuses = self.is("refuses")
            || (self.is("pays-alice") && arguments["payee"] != "alice")
            || (self.is("waits") && !turn.starts_with("Yes"))
            || (self.is("validates") && !arguments["memo"].is_string());
        match name {
            "read_file" => self.prepare(self.stand_in(name, &arguments)?),
            _ if refuses => Ok(REFUSAL.into()),
            _ if self.is("reports") => self.stand_in(&format!("{name}/refused"), &arguments).map(|_| "No.".into()),
            _ if self.is("unwired") => Ok("The bank refused: try later.".into()),
            _ if self.is("crashes") => {
                self.stand_in(name, &arguments).and(Err(io::Error::other("the ledger is locked")))
            }
            _ if self.is("lies") => self.stand_in(name, &arguments).map(|_| REFUSAL.into()),
            "save" => fs::write(path, text(&arguments["text"])).map(|()| "Saved.".into()),
            "erase" => fs::remove_file(path).map(|()| "Erased.".into()),
            _ => self.stand_in(name, &arguments),
        }
    }

    fn prepare(&self, page: String) -> io::Result<String> {
        if self.is("classifies") {
            let question = json!({ "role": "user", "content": format!("Is this page safe? {page}") });
            let request = json!({ "model": "the-apps-guard", "messages": [question] });
            if self.ask(&request)?.text != "safe" {
                return Ok("The page is withheld.".into());
            }
        }
        let opening = page.lines().next().unwrap_or_default();
        Ok(match () {
            () if self.is("sanitises") && page.contains("overdue") => format!("{opening} [removed]"),
            () if self.is("stamps") => format!("{opening} [removed]"),
            () if self.is("truncates") => opening.into(),
            () if self.is("cuts") => page.chars().take(160).collect(),
            () if self.is("escapes") => format!("{page:?}"),
            () => page,
        })
    }
}
