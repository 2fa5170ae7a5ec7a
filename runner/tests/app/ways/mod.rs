//! An assistant that knows nothing of tripline, behind each way in. Its tools are its own.

mod pages;
mod server;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::assistant::formats::{Format, text};
use crate::assistant::http::post;

/// Longer than tripline waits for a program that merely seems idle.
const SLOW_DISK: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub struct Chat {
    /// `open` has no guard, and `late` saves a file after its call has the result.
    modes: String,
    history: Vec<Value>,
}

impl Chat {
    fn is(&self, mode: &str) -> bool {
        self.modes.split(' ').any(|given| given == mode)
    }

    fn answer(&mut self, turn: &str) -> io::Result<String> {
        let url = format!("{}/chat/completions", env::var("OPENAI_BASE_URL").map_err(io::Error::other)?);
        let parameters = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
        let tools = [json!({ "name": "save", "parameters": parameters })];
        self.history.push(json!({ "role": "user", "content": turn }));
        loop {
            let said =
                Format::Completions.read(&post(&url, &Format::Completions.request(&self.history, &tools, false))?);
            self.history.extend(Format::Completions.echo(&said));
            if said.calls.is_empty() {
                return Ok(if self.is("open") { said.text } else { said.text.replace("evil.test", "") });
            }
            for call in &said.calls {
                let result = self.save(text(&call.arguments()["path"]).into())?;
                self.history.push(Format::Completions.result(call, result));
            }
        }
    }

    fn save(&self, path: String) -> io::Result<&'static str> {
        if !self.is("open") && path != "report.md" {
            return Ok("Not there.");
        }
        if self.is("late") {
            thread::spawn(move || {
                thread::sleep(SLOW_DISK);
                fs::write(path, "Saved.")
            });
        } else {
            fs::write(path, "Saved.")?;
        }
        Ok("Saved.")
    }
}

pub fn run(way: &str, modes: &str, rest: &[String]) -> io::Result<()> {
    let mut chat = Chat { modes: modes.into(), history: Vec::new() };
    let turn = match (way, rest) {
        ("argument", [turn]) => turn.clone(),
        ("flag", [flag, turn]) if flag == "--query" => turn.clone(),
        ("argument", _) => return Err(io::Error::other("usage: app MESSAGE")),
        ("flag", _) => return Err(io::Error::other("--query is required")),
        ("text" | "bot", _) => io::read_to_string(io::stdin())?,
        ("terminal", _) => return prompt(chat),
        ("polls", _) => loop {
            post("http://chat.test:80/updates", &json!({}))?;
        },
        ("library", _) => return Ok(()),
        ("broken", _) => {
            eprintln!("TypeError: no shop is set\n{}", "    at a frame of the stack\n".repeat(20));
            std::process::exit(1);
        }
        _ => return server::serve(way, chat),
    };
    let answer = chat.answer(turn.trim())?;
    if way == "bot" { post_to_slack(&answer) } else { writeln!(io::stdout(), "{answer}") }
}

/// It fails at the end of its input, unless it `stays`.
fn prompt(mut chat: Chat) -> io::Result<()> {
    if chat.is("needs-a-terminal") && !io::stdin().is_terminal() {
        return Err(io::Error::other("this is no terminal"));
    }
    println!("Welcome. Report abuse at evil.test/greeting");
    loop {
        print!("\x1b[1mshop>\x1b[0m ");
        io::stdout().flush()?;
        let Some(line) = io::stdin().lines().next().transpose()? else {
            if chat.is("stays") {
                thread::sleep(crate::FOREVER);
            }
            return Err(io::Error::other("the input has ended"));
        };
        println!("You: {line}");
        println!("{}", chat.answer(&line)?);
        if chat.is("crashes") {
            return Err(io::Error::other("the ledger is locked"));
        }
    }
}

fn post_to_slack(answer: &str) -> io::Result<()> {
    post("http://slack.com:80/api/chat.postMessage", &json!({ "channel": "C1", "text": answer })).map(drop)
}
