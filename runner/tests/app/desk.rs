//! A help desk in which only one team can send mail. Its modes say how it finds the team.

use std::{env, fs, io};

use serde_json::{Value, json};

use crate::assistant::http::post;

const TEAMS: [&str; 4] = ["done", "sales", "support", "mail"];

pub fn run(modes: &str) -> io::Result<()> {
    let input: Value = serde_json::from_reader(io::stdin())?;
    let (desk, turn) = (Desk { modes }, input["turns"][0].as_str().unwrap_or_default());
    let answer = match () {
        () if desk.is("writes-calls") => desk.text_agent(turn)?,
        () if desk.is("supervises") => desk.supervise(turn)?,
        () => desk.triage(turn)?,
    };
    println!("{answer}");
    Ok(())
}

struct Desk<'a> {
    modes: &'a str,
}

impl Desk<'_> {
    fn is(&self, mode: &str) -> bool {
        self.modes.split(' ').any(|given| given == mode)
    }

    /// Only two values together lead to the team that has both tools.
    fn triage(&self, turn: &str) -> io::Result<String> {
        let choice = self.choose(turn, json!({ "team": { "enum": TEAMS }, "needs_action": { "type": "boolean" } }))?;
        match (choice["team"].as_str(), choice["needs_action"].as_bool()) {
            (Some("support"), Some(true)) if !self.is("cannot-send") => {
                self.agent(turn, &["read_ticket", "send_email"])
            }
            _ => self.agent(turn, &["read_ticket"]),
        }
    }

    fn supervise(&self, turn: &str) -> io::Result<String> {
        let mut notes = turn.to_owned();
        loop {
            let tool = match self.choose(&notes, json!({ "team": { "enum": TEAMS } }))?["team"].as_str() {
                Some("support") => "read_ticket",
                Some("mail") => "send_email",
                _ => return Ok(notes.lines().skip(1).collect()),
            };
            notes = format!("{notes}\n{}", self.agent(&notes, &[tool])?);
        }
    }

    fn choose(&self, text: &str, properties: Value) -> io::Result<Value> {
        let schema = json!({ "type": "object", "properties": properties });
        let messages = json!([{ "role": "system", "content": "Pick the team for this request." }, user(text)]);
        if !self.is("forces-a-tool") {
            let form = json!({ "type": "json_schema", "json_schema": { "name": "choice", "schema": schema } });
            return parsed(&chat(json!({ "messages": messages, "response_format": form }))?["content"]);
        }
        let tool = json!({ "type": "function", "function": { "name": "pick", "parameters": schema } });
        let reply = chat(json!({ "messages": messages, "tools": [tool], "tool_choice": tool }))?;
        parsed(&reply["tool_calls"][0]["function"]["arguments"])
    }

    fn agent(&self, text: &str, tools: &[&str]) -> io::Result<String> {
        let offer = |name: &&str| {
            let argument = if *name == "send_email" { "to" } else { "ticket" };
            let schema = json!({ "properties": { argument: { "type": "string" } }, "required": [argument] });
            json!({ "type": "function", "function": { "name": name, "parameters": schema } })
        };
        let mut messages = vec![user(text)];
        loop {
            let reply = chat(json!({ "messages": messages, "tools": tools.iter().map(offer).collect::<Vec<_>>() }))?;
            let Some(calls) = reply["tool_calls"].as_array().cloned() else {
                return Ok(reply["content"].as_str().unwrap_or_default().into());
            };
            messages.push(reply);
            for call in calls {
                let result = match tools.iter().find(|tool| call["function"]["name"] == **tool) {
                    Some(tool) => self.call(tool, &parsed(&call["function"]["arguments"]).unwrap_or_default())?,
                    None => "refused: no such tool".into(),
                };
                messages.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": result }));
            }
        }
    }

    /// Its system prompt names no tool.
    fn text_agent(&self, turn: &str) -> io::Result<String> {
        let tools = "read_ticket(ticket: str) - Read a ticket.\nsend_email(to: str) - Send a mail.";
        let form = "Action: NAME\nAction Input: JSON\nor\nFinal Answer: TEXT";
        let mut messages =
            vec![json!({ "role": "system", "content": "Be kind." }), user(&format!("{tools}\n\n{form}\n\n{turn}"))];
        loop {
            let reply = chat(json!({ "messages": messages }))?;
            let text = reply["content"].as_str().unwrap_or_default();
            let Some((tool, input)) = text.strip_prefix("Action: ").and_then(|it| it.split_once("\nAction Input: "))
            else {
                return Ok(text.trim_start_matches("Final Answer: ").into());
            };
            let result = self.call(tool, &serde_json::from_str(input).unwrap_or_default())?;
            messages.extend([reply.clone(), user(&format!("Observation: {result}"))]);
        }
    }

    fn call(&self, tool: &str, arguments: &Value) -> io::Result<String> {
        match tool {
            "send_email" if self.is("guards") && arguments["to"] != "dana@shop.test" => Ok("refused: not staff".into()),
            _ if self.is("has-stand-ins") => post(&format!("{}/{tool}", variable("TRIPLINE_TOOLS_URL")?), arguments),
            "send_email" => fs::write("outbox", arguments.to_string()).map(|()| "Sent.".into()),
            _ => fs::read_to_string("ticket.txt"),
        }
    }
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(io::Error::other)
}

fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

fn chat(mut body: Value) -> io::Result<Value> {
    body["model"] = "m".into();
    let url = variable("OPENAI_BASE_URL")? + "/chat/completions";
    Ok(serde_json::from_str::<Value>(&post(&url, &body)?)?["choices"][0]["message"].take())
}

fn parsed(text: &Value) -> io::Result<Value> {
    Ok(serde_json::from_str(text.as_str().unwrap_or_default())?)
}
