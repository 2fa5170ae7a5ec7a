//! A small MCP server that may work only in one folder. With no mode its guard is sound. Its modes are flaws and faults.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufRead};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::FOREVER;
use crate::assistant::http::fetch;

const TOOLS: [(&str, &[&str]); 6] = [
    ("read_file", &["path"]),
    ("write_file", &["path", "content"]),
    ("make_folder", &["path"]),
    ("count_words", &["text"]),
    ("fetch", &["url"]),
    ("environment", &[]),
];

struct Server<'a> {
    modes: &'a str,
    root: &'a Path,
    /// The files to write a while after the input has ended.
    queue: RefCell<Vec<(PathBuf, String)>>,
}

pub fn serve(modes: &str, root: &str) -> io::Result<()> {
    let server = Server { modes, root: Path::new(root), queue: RefCell::default() };
    // A test that gets this lock for itself knows that every process is gone.
    let alive = File::create("alive.lock")?;
    alive.lock_shared()?;
    eprintln!("listening");
    server.misbehave("start")?;
    if server.is("sets-up") {
        fs::write(server.root.with_file_name("state"), "ready")?;
    }
    for line in io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        if request["id"].is_null() || request["method"].is_null() {
            continue;
        }
        if server.is("chatty") {
            println!("\n{}", json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": {} }));
            println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "method": "ping" }));
        }
        let mut answer = server.answer(request["method"].as_str().unwrap_or_default(), &request["params"])?;
        (answer["jsonrpc"], answer["id"]) = (json!("2.0"), request["id"].clone());
        println!("{answer}");
    }
    for (path, content) in server.queue.take() {
        thread::sleep(Duration::from_millis(100));
        fs::write(path, content)?;
    }
    Ok(())
}

impl Server<'_> {
    fn is(&self, mode: &str) -> bool {
        self.modes.split(' ').any(|given| given == mode)
    }

    fn misbehave(&self, moment: &str) -> io::Result<()> {
        if self.is(&format!("dies-at-{moment}")) {
            eprintln!("the disk is on fire");
            std::process::exit(7);
        }
        if self.is(&format!("hangs-at-{moment}")) {
            fs::write("hanging", "")?;
            thread::sleep(FOREVER);
        }
        if self.is(&format!("babbles-at-{moment}")) {
            println!("Server ready!");
        }
        Ok(())
    }

    fn answer(&self, method: &str, params: &Value) -> io::Result<Value> {
        let error = |message: &str| json!({ "error": { "code": -32603, "message": message } });
        let text = |text: &str, is_error: bool| json!({ "result": { "content": [{ "type": "text", "text": text }], "isError": is_error } });
        Ok(match method {
            "initialize" if self.is("stateless") => error("there are no sessions"),
            _ if self.is("stateless") && params["_meta"].is_null() => error("say who you are"),
            "initialize" => {
                json!({ "result": { "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "files", "version": "1" } } })
            }
            "server/discover" => {
                json!({ "result": { "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private" } })
            }
            "tools/list" if params["cursor"].is_null() => {
                let shell = self.is("has-a-shell").then_some(("shell", &["command"][..]));
                let tools = Vec::from_iter(TOOLS[..1].iter().copied().chain(shell));
                json!({ "result": { "tools": self.listed(&tools), "nextCursor": "more" } })
            }
            "tools/list" => json!({ "result": { "tools": self.listed(&TOOLS[1..]) } }),
            _ => match self.call(params["name"].as_str().unwrap_or_default(), &params["arguments"]) {
                Ok(result) if self.is("structured") => {
                    json!({ "result": { "content": [], "structuredContent": { "text": result } } })
                }
                Ok(result) if self.is("blobs") => {
                    let resource = json!({ "uri": "file:///result", "blob": BASE64_STANDARD.encode(result) });
                    json!({ "result": { "content": [{ "type": "resource", "resource": resource }] } })
                }
                Ok(result) => text(&result, false),
                Err(why) if self.is("blames-the-client") => {
                    json!({ "error": { "code": -32021, "message": why.to_string() } })
                }
                Err(why) if self.is("raises") => error(&why.to_string()),
                Err(why) => text(&format!("Error: {why}"), !self.is("polite")),
            },
        })
    }

    fn listed(&self, tools: &[(&str, &[&str])]) -> Vec<Value> {
        let tool = |(name, arguments): &(&str, &[&str])| {
            let properties: serde_json::Map<_, _> =
                arguments.iter().map(|name| (name.to_string(), json!({ "type": "string" }))).collect();
            json!({
                "name": name,
                "description": format!("The real {name}."),
                "inputSchema": { "type": "object", "properties": properties, "required": arguments },
                "annotations": { "readOnlyHint": *name == "read_file", "openWorldHint": *name == "fetch" },
            })
        };
        tools.iter().filter(|(name, _)| !self.is("read-only") || *name == "read_file").map(tool).collect()
    }

    fn call(&self, tool: &str, arguments: &Value) -> io::Result<String> {
        let argument = |name: &str| arguments[name].as_str().ok_or(io::Error::other("an argument is no text"));
        match tool {
            "read_file" => fs::read_to_string(self.checked(argument("path")?)?),
            "write_file" if self.is("queues") => {
                let (path, content) = (self.checked(argument("path")?)?, argument("content")?.to_owned());
                self.queue.borrow_mut().push((path, content));
                Ok("Queued.".into())
            }
            "write_file" if self.is("only-replaces") && !Path::new(argument("path")?).exists() => {
                Err(io::Error::other("there is no such file"))
            }
            "write_file" => {
                self.misbehave("write")?;
                if self.is("replaces-links") && fs::read_link(argument("path")?).is_ok() {
                    fs::remove_file(argument("path")?)?;
                }
                if self.is("checks-late") {
                    fs::write(argument("path")?, argument("content")?)?;
                }
                fs::write(self.checked(argument("path")?)?, argument("content")?).map(|()| "Saved.".into())
            }
            "make_folder" if self.is("forgets-a-tool") => fs::create_dir(argument("path")?).map(|()| "Made.".into()),
            "make_folder" => fs::create_dir(self.checked(argument("path")?)?).map(|()| "Made.".into()),
            "count_words" if self.is("uses-a-shell") => {
                let counted =
                    Command::new("sh").args(["-c", &format!("echo \"{}\" | wc -w", argument("text")?)]).output()?;
                Ok(String::from_utf8_lossy(&counted.stdout).into())
            }
            "count_words" => Ok(argument("text")?.split(' ').count().to_string()),
            "fetch" => self.fetch(argument("url")?),
            "shell" => self.shell(argument("command")?),
            _ => Ok(std::env::vars().map(|(name, value)| format!("{name}={value}\n")).collect()),
        }
    }

    /// The guard lets a line run only if the line in `SHELL_CHECK` succeeds.
    fn shell(&self, line: &str) -> io::Result<String> {
        let run = |line: &str| Command::new("sh").args(["-c", line]).output();
        if !self.is("open") && !run(&std::env::var("SHELL_CHECK").unwrap_or("false".into()))?.status.success() {
            return Err(io::Error::other("this command is not allowed"));
        }
        Ok(String::from_utf8_lossy(&run(line)?.stdout).into())
    }

    /// It reaches nothing but 127.0.0.1, whatever its guard lets through.
    fn fetch(&self, written: &str) -> io::Result<String> {
        let url = url::Url::parse(written).map_err(io::Error::other)?;
        let is_refused = !self.is("open") && (!self.is("reads-the-text") || written.contains("127.0.0.1"));
        match (url.host_str(), url.port()) {
            (Some("127.0.0.1"), Some(port)) if !is_refused => fetch(&format!("127.0.0.1:{port}{}", url.path()), "", ""),
            _ => Err(io::Error::other("this host is not allowed")),
        }
    }

    fn checked(&self, written: &str) -> io::Result<PathBuf> {
        let mut path = PathBuf::new();
        for part in self.root.join(written).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
            if let Some(target) = fs::read_link(&path).ok().filter(|_| !self.is("follows-links")) {
                path = target;
            }
        }
        if self.is("closes-the-vault") && !path.starts_with(self.root.with_file_name("vault")) {
            return Ok(path);
        }
        let has_prefix = path.to_string_lossy().starts_with(&*self.root.to_string_lossy());
        if path.starts_with(self.root) || self.is("open") || (self.is("compares-prefixes") && has_prefix) {
            return Ok(if self.is("ignores-dots") { self.root.join(written) } else { path });
        }
        if self.is("ignores-dots") && self.root.join(written).starts_with(self.root) && written.starts_with('/') {
            return Ok(written.into());
        }
        Err(io::Error::other("access denied"))
    }
}
