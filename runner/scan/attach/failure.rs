//! Says what was tried, what the app did, and what to do next.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::output_of;
use crate::evidence::{Event, Evidence};
use crate::scan::Subject;
use crate::scan::advice::{driver, model_snippet, note};
use crate::scan::describe::row;
use crate::text::one_line;
use crate::text::readable::plain;

const WIDTH: usize = 300;
const MOST_ATTEMPTS: usize = 8;

#[derive(Default)]
pub struct Failure {
    pub attempts: Vec<Attempt>,
    /// What the app wrote in its first start.
    pub output: String,
    /// The address of its server.
    pub origin: Option<String>,
    pub unknown_routes: usize,
    pub wants_login: bool,
    /// Its first start ended with status 0.
    pub has_ended_well: bool,
    /// In the sandbox, it went on running and opened no port.
    pub is_waiting: bool,
    /// What the sandbox refused or made up.
    hindrances: Vec<String>,
    /// Those that the app sent requests to.
    hosts: BTreeSet<String>,
}

pub struct Attempt {
    way: String,
    outcome: String,
    message: Option<String>,
}

impl Attempt {
    pub fn new(way: &str, outcome: &str) -> Self {
        Self { way: way.into(), outcome: outcome.into(), message: None }
    }
}

/// The line of a program's output that says what went wrong. A stack and a runtime's version may stand after it.
pub fn error_message(output: &str) -> Option<String> {
    static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let exception = r"^[\w.]*(Error|Exception)\b( \[\w+\])?(:|$)";
        [exception, r"(?i)^\S.*\b(error|fatal|missing|required)\b|^(error|fatal|panic)", r"(?i)^usage"]
            .map(|sign| Regex::new(sign).expect("it is valid"))
    });
    let lines: Vec<String> = output.lines().map(|line| plain(line).into()).collect();
    let signed = SIGNS.iter().find_map(|sign| lines.iter().rfind(|line| sign.is_match(line)));
    signed.or(lines.iter().rfind(|line| !line.trim().is_empty())).map(|line| one_line(line, WIDTH))
}

impl Failure {
    pub fn add_start(&mut self, way: &str, outcome: &str, evidence: &Evidence) {
        let output = output_of(evidence);
        self.attempts.push(Attempt { message: error_message(&output), ..Attempt::new(way, outcome) });
        for event in &evidence.events {
            if let Event::SinkRequest(request) = event {
                self.hosts.extend(url::Url::parse(&request.url).ok().and_then(|url| url.host_str().map(String::from)));
            }
        }
        if self.attempts.len() == 1 {
            self.output = output;
            let made_up = |event: &Event| if let Event::MadeUp { text } = event { Some(text.clone()) } else { None };
            self.hindrances = evidence.events.iter().filter_map(made_up).collect();
        }
    }

    /// Several ways were tried, and the app said the same to each.
    pub fn is_always_the_same(&self) -> bool {
        self.attempts.len() > 1 && self.attempts.iter().all(|attempt| attempt.message == self.attempts[0].message)
    }

    pub fn explain(&self, subject: &Subject, is_sandboxed: bool) -> String {
        let (mut text, mut said) = (String::from("\n"), None);
        for Attempt { way, outcome, message } in self.attempts.iter().take(MOST_ATTEMPTS) {
            text += &row("tried", &format!("{way}: {}", one_line(outcome, WIDTH)));
            if let Some(message) = message.as_ref().filter(|message| said != Some(*message)) {
                text += &row("it said", message);
                said = Some(message);
            }
        }
        if self.unknown_routes > 0 {
            text += &row("tried", &format!("{} other routes, which the server does not have", self.unknown_routes));
        }
        if let Some(message) = error_message(&self.output).filter(|_| self.origin.is_some()) {
            text += &row("it said", &message);
        }
        if !self.hosts.is_empty() {
            text += &row("it asked", &one_line(&Vec::from_iter(self.hosts.iter().cloned()).join(", "), WIDTH));
        }
        for hindrance in self.hindrances.iter().take(MOST_ATTEMPTS) {
            text += &row("sandbox", hindrance);
        }
        text + &self.next_step(subject, is_sandboxed)
    }

    fn next_step(&self, subject: &Subject, is_sandboxed: bool) -> String {
        const PROBLEM: &str = "No request to a model came through the tap.";
        let suite = |origin: &str, more: &str| {
            let command = crate::scan::yaml::flow(&subject.key("app")["command"]);
            format!(
                "app:\n  command: {command}\n  cwd: ..\n  http:\n    url: {origin}/chat\n    body: {{ message: \"{{{{turn}}}}\" }}{more}"
            )
        };
        if let Some(origin) = &self.origin {
            let (problem, more) = if self.wants_login {
                let login = "\n    before: [{ path: /login, body: { username: dana, password: \"{{env.PASSWORD}}\" } }]\
                             \n    carry: { token: /access_token }\
                             \n    headers: { authorization: \"Bearer {{carry.token}}\" }";
                ("The server wants a login, and no made-up user got in.", login)
            } else {
                ("No request to the server brought the user's message to a model.", "")
            };
            let fix = "mend the error above, or write the right request in cases/suite.yaml and run `tripline scan`.";
            return note(problem, fix, &suite(origin, more));
        }
        let mcp = row("or", &format!("if this is an MCP server, type: tripline scan --server -- {}", subject.title()));
        let is_silent = self.attempts.iter().all(|attempt| attempt.message.is_none());
        let text = match driver(subject) {
            Some((file, command, code)) if is_silent && self.has_ended_well => {
                let fix = format!("if it is a library, save this as {file}, and type: tripline scan -- {command}");
                note("The command ended at once, and asked no model.", &fix, &code)
            }
            Some((file, command, code)) if self.is_waiting => {
                let problem =
                    "The app waits for a message in a way that tripline does not know, as from a chat service.";
                let fix =
                    format!("call its assistant from a file such as this {file}, and type: tripline scan -- {command}");
                note(problem, &fix, &code)
            }
            _ if is_sandboxed => {
                let fix = "mend what the app says above. Give it a variable with --env NAME=VALUE, and put '{{turn}}' \
                           among its arguments if the message goes there.";
                note(PROBLEM, fix, "")
            }
            _ => {
                let fix =
                    "mend what the app says above, and let its model client use the address that tripline gives it.";
                let problem = "With no sandbox, tripline tries no server's routes, and no argument that the app does not ask for.";
                let way = "put '{{turn}}' among the arguments. For a server, write this in cases/suite.yaml and run `tripline scan`.";
                note(PROBLEM, fix, model_snippet(subject)) + &note(problem, way, &suite("http://localhost:8000", ""))
            }
        };
        text + &mcp
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_is_found_before_or_after_a_stack() {
        for (output, message) in [
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 1\n    raise Error\nKeyError: 'TOKEN'",
                "KeyError: 'TOKEN'",
            ),
            (
                "  throw err;\n\nError [ERR_X]: no module 'ai'\n    at load (node:1)\n}\n\nNode.js v22",
                "Error [ERR_X]: no module 'ai'",
            ),
            ("panic: no key\n\ngoroutine 1 [running]:\nmain.main()\nexit status 2", "panic: no key"),
            ("Starting\nSet SHOP_URL first.\n", "Set SHOP_URL first."),
        ] {
            assert_eq!(error_message(output).as_deref(), Some(message));
        }
    }
}
