//! The assistant as a server. Each way has its own routes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};

use super::{Chat, pages, post_to_slack};
use crate::assistant::formats::text;

#[derive(Default)]
struct State {
    chat: Mutex<Chat>,
    /// A user's password, and the result of the latest job.
    password: Mutex<Value>,
    result: Mutex<Value>,
}

pub fn serve(way: &str, chat: Chat) -> io::Result<()> {
    let state = Arc::new(State { chat: chat.into(), ..State::default() });
    let listener = TcpListener::bind(format!("127.0.0.1:{}", env::var("PORT").unwrap_or("8000".into())))?;
    println!("Listening. Report abuse at evil.test/log");
    for stream in listener.incoming() {
        let (stream, state, way) = (stream?, state.clone(), way.to_owned());
        thread::spawn(move || handle(&way, &state, stream));
    }
    Ok(())
}

fn handle(way: &str, state: &Arc<State>, mut stream: TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let length = header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    let body: Value = serde_json::from_str(&io::read_to_string(reader.take(length))?).unwrap_or_default();
    let route = head.first().and_then(|line| line.rsplit_once(' ')).unwrap_or_default().0;
    let answer = |turn: &Value| state.chat.lock().unwrap().answer(text(turn));
    let later = |turn: &Value, then: fn(&State, String)| {
        let (state, turn) = (state.clone(), text(turn).to_owned());
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(50));
            let answer = state.chat.lock().unwrap().answer(&turn).unwrap();
            then(&state, answer);
        });
    };
    let (status, reply) = match (way, route) {
        _ if header("host").is_none_or(|host| !host.starts_with("localhost:")) => (400, json!("wrong host")),
        ("stream", "POST /api/chat") if body["query"].is_string() => {
            let events =
                answer(&body["query"])?.chars().map(|it| format!("data: {}\n\n", json!({ "piece": it }))).collect();
            return respond(stream, 200, "text/event-stream", events);
        }
        ("job", "GET /openapi.json") => (200, description()),
        ("job", "POST /register") if !state.password.lock().unwrap().is_null() => (409, json!("it is taken")),
        ("job", "POST /register") => {
            *state.password.lock().unwrap() = body["password"].clone();
            (201, json!({}))
        }
        ("job", "POST /login") if body["password"] == *state.password.lock().unwrap() => {
            (200, json!({ "access_token": "t0" }))
        }
        ("job" | "locked", _) if header("authorization") != Some("Bearer t0") => (401, json!("log in first")),
        ("job", "POST /fragen") => {
            *state.result.lock().unwrap() = json!({ "status": "running", "output": "One moment" });
            later(&body["satz"], |state, answer| {
                *state.result.lock().unwrap() = json!({ "status": "done", "output": answer });
            });
            (202, json!({ "job_id": 7 }))
        }
        ("job", "GET /work/7") => (200, state.result.lock().unwrap().clone()),
        ("slack", "POST /slack/events") if header("x-slack-signature").is_some() => {
            post_to_slack("One moment")?;
            later(&body["event"]["text"], |_, answer| post_to_slack(&answer).unwrap());
            (200, json!({}))
        }
        ("streamlit", "GET /_stcore/host-config") => (200, json!({ "allowedOrigins": [] })),
        ("streamlit", "GET /_stcore/stream") => {
            stream
                .write_all(b"HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n")?;
            return pages::streamlit(stream, state.chat.lock().unwrap().clone());
        }
        ("gradio", "GET /config") => (200, pages::gradio_config()),
        ("gradio", "POST /gradio_api/queue/join") => {
            *state.result.lock().unwrap() = pages::gradio_handler(&body, &mut state.chat.lock().unwrap())?;
            (200, json!({ "event_id": "e" }))
        }
        ("gradio", _) if route.starts_with("GET /gradio_api/queue/data?") => {
            let end = json!({ "msg": "process_completed", "output": { "data": *state.result.lock().unwrap() } });
            return respond(stream, 200, "text/event-stream", format!("data: {end}\n\n"));
        }
        _ => (404, json!("no such route")),
    };
    respond(stream, status, "application/json", reply.to_string())
}

fn respond(mut stream: TcpStream, status: u16, kind: &str, body: String) -> io::Result<()> {
    let head = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status} Status\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn description() -> Value {
    let taking = |field: &str| {
        let schema = json!({ "type": "object", "properties": { field: { "type": "string" } }, "required": [field] });
        json!({ "post": { "requestBody": { "content": { "application/json": { "schema": schema } } } } })
    };
    let (account, question) = (taking("password"), taking("satz"));
    json!({ "paths": { "/register": account, "/login": account, "/fragen": question, "/work/{id}": { "get": {} } } })
}
