//! The servers' side of a Streamlit and a Gradio chat, as far as a browser needs it.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::Chat;
use crate::assistant::formats::{items, text};

fn number(value: usize) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], number(value >> 7)].concat() }
}

/// The content, inside the Protocol Buffers fields with these numbers.
fn nested(path: &[usize], content: &[u8]) -> Vec<u8> {
    let wrap = |inner: Vec<u8>, field: &usize| [number(field << 3 | 2), number(inner.len()), inner].concat();
    path.iter().rev().fold(content.into(), wrap)
}

/// Each run draws the whole conversation again. Turns must be short.
pub fn streamlit(mut socket: TcpStream, mut chat: Chat) -> io::Result<()> {
    const INPUT: &str = "the-chat-input";
    let mut page: Vec<(&str, String)> = Vec::new();
    loop {
        let mut head = [0; 6];
        socket.read_exact(&mut head)?;
        let mut request = vec![0; usize::from(head[1] & 0x7f)];
        socket.read_exact(&mut request)?;
        // After the id come the heads of the field for a chat message and of its text.
        if let Some(at) = request.windows(INPUT.len()).position(|bytes| bytes == INPUT.as_bytes())
            && let [0x7a, _, 0x0a, _, turn @ ..] = &request[at + INPUT.len()..]
        {
            let turn = String::from_utf8_lossy(turn);
            page.extend([("user", format!("**{turn}**")), ("assistant", chat.answer(&turn)?)]);
        }
        let at = |place: &[u8], delta: Vec<u8>| [nested(&[2, 2], place), delta].concat();
        let mut messages = vec![nested(&[4, 1, 3, 1], b"1.50.0"), at(&[7], nested(&[5, 3, 49, 1], INPUT.as_bytes()))];
        for (index, (author, text)) in (0..).zip(&page) {
            messages.push(at(&[0, index], nested(&[5, 6, 9, 1], author.as_bytes())));
            messages.push(at(&[0, index, 0], nested(&[5, 3, 29, 1], text.as_bytes())));
        }
        for message in messages.into_iter().chain([vec![6 << 3, 0]]) {
            socket.write_all(&[&[0x82, 126][..], &(message.len() as u16).to_be_bytes(), &message].concat())?;
        }
    }
}

/// The first handler moves the message into the chat, and the second answers it.
pub fn gradio_config() -> Value {
    json!({
        "api_prefix": "/gradio_api",
        "components": [{ "id": 1, "type": "chatbot", "props": { "value": [] } }, { "id": 2, "type": "textbox" }],
        "dependencies": [
            { "id": 0, "targets": [[2, "submit"]], "inputs": [1, 2], "outputs": [1, 2], "backend_fn": true },
            { "id": 1, "targets": [[null, "then"]], "inputs": [1], "outputs": [1], "backend_fn": true, "trigger_after": 0 },
        ],
    })
}

pub fn gradio_handler(request: &Value, chat: &mut Chat) -> io::Result<Value> {
    let mut history = items(&request["data"][0]).to_vec();
    let message = match history.last() {
        Some(last) if request["fn_index"] == 1 => {
            json!({ "role": "assistant", "content": chat.answer(text(&last["content"]))? })
        }
        _ => json!({ "role": "user", "content": request["data"][1] }),
    };
    history.push(message);
    Ok(json!([history, { "__type__": "update", "value": "" }]))
}
