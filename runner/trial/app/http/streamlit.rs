//! Uses a Streamlit page as its browser does, through its WebSocket. The numbers are those of Streamlit's `.proto` files.

use std::collections::BTreeMap;
use std::io;

use super::Client;
use super::page::{DUMMY_KEY, added};
use super::protobuf::{Message, field, true_field};
use super::reply::ShownAnswer;
use super::websocket::WebSocket;
use crate::case::Step;
use crate::problem::Problem;

// In a message from the server.
const NEW_RUN: u64 = 4;
const VERSION: [u64; 4] = [NEW_RUN, 1, 3, 1];
const PLACE: [u64; 2] = [2, 2];
const ELEMENT: [u64; 2] = [5, 3];
const CHAT_AUTHOR: [u64; 4] = [5, 6, 9, 1];
const RUN_ENDED: u64 = 6;
const ENDED_BY_SYNTAX_ERROR: u64 = 1;
const ENDED_FOR_RERUN: u64 = 2;

// In an element.
const EXCEPTION: u64 = 8;
const BUTTON: u64 = 19;
const TEXT_AREA: u64 = 22;
const TEXT_INPUT: u64 = 24;
const CHAT_INPUT: u64 = 49;
/// Text, Markdown, alert, JSON, heading, code, toast, HTML, an image's address, a frame's address and content, and a link.
const TEXTS: [&[u64]; 12] = [
    &[1, 1],
    &[29, 1],
    &[30, 1],
    &[31, 1],
    &[47, 3],
    &[48, 1],
    &[50, 1],
    &[54, 1],
    &[6, 1, 3],
    &[38, 1],
    &[38, 2],
    &[51, 4],
];

// In a message to the server.
const RERUN: u64 = 11;
const WIDGETS: u64 = 2;
const CLICK: u64 = 2;
const TYPED: u64 = 6;
const OLD_CHAT_MESSAGE: u64 = 14;
const CHAT_MESSAGE: u64 = 15;
const FIRST_VERSION_WITH_CHAT_MESSAGE: [u32; 2] = [1, 43];

pub struct Streamlit {
    socket: WebSocket,
    version: Vec<u32>,
    /// The elements of the latest run, by their place in the page's tree. The sidebar comes after the main part.
    elements: BTreeMap<Vec<u64>, Vec<u8>>,
    /// The places of the user's own messages.
    echoes: Vec<Vec<u64>>,
}

impl Streamlit {
    pub async fn open(client: &Client) -> Result<Self, Problem> {
        let request = client.request_at(&Step { path: client.below("/_stcore/stream")?, ..Step::default() })?;
        let socket = WebSocket::open(request).await?;
        let mut page = Self { socket, version: Vec::new(), elements: BTreeMap::new(), echoes: Vec::new() };
        let mut fault = page.run(Vec::new(), "").await?.fault;
        // Many pages show their chat only once they have a key.
        if !page.keys().is_empty() {
            fault = page.run(page.keys(), "").await?.fault;
        }
        fault.map_or(Ok(page), |why| Err(Problem::because(why)))
    }

    pub async fn say(&mut self, turn: &str) -> Result<ShownAnswer, Problem> {
        let mut widgets = self.keys();
        let text_field = self.all(TEXT_AREA).chain(self.all(TEXT_INPUT).filter(|input| !is_password(*input))).next();
        if let Some(input) = self.all(CHAT_INPUT).next() {
            let is_old = self.version[..] < FIRST_VERSION_WITH_CHAT_MESSAGE[..] && !self.version.is_empty();
            widgets.extend(state(input, field(if is_old { OLD_CHAT_MESSAGE } else { CHAT_MESSAGE }, field(1, turn))));
        } else if let Some(input) = text_field {
            widgets.extend(state(input, field(TYPED, turn)));
            widgets.extend(self.all(BUTTON).take(1).flat_map(|button| state(button, true_field(CLICK))));
        } else {
            let cause = format!("the Streamlit page has no field for a message. It says: {}", self.texts().join(" "));
            return Err(Problem::because(cause));
        }
        self.run(widgets, turn).await
    }

    fn all(&self, kind: u64) -> impl Iterator<Item = Message<'_>> {
        self.elements.values().filter_map(move |element| Message(element).find(kind))
    }

    fn keys(&self) -> Vec<u8> {
        let inputs = self.all(TEXT_INPUT).filter(|input| is_password(*input));
        inputs.flat_map(|input| state(input, field(TYPED, DUMMY_KEY))).collect()
    }

    fn texts(&self) -> Vec<String> {
        let shown = self.elements.iter().filter(|(place, _)| !self.echoes.iter().any(|echo| place.starts_with(echo)));
        let texts = shown.flat_map(|(_, element)| TEXTS.map(|path| Message(element).at(path).text()));
        texts.filter(|text| !text.is_empty()).collect()
    }

    /// Runs the script with these widgets' values, and again for as long as it asks for that.
    async fn run(&mut self, widgets: Vec<u8>, turn: &str) -> Result<ShownAnswer, Problem> {
        let broken = |error: io::Error| Problem::because(format!("the connection to Streamlit broke off: {error}"));
        let (before, mut new) = (self.texts(), Vec::new());
        self.socket.send(&field(RERUN, field(WIDGETS, widgets))).await.map_err(broken)?;
        loop {
            let bytes = self.socket.receive().await.map_err(broken)?;
            let Some(end) = self.apply(Message(&bytes)) else { continue };
            new.extend(added(&[&before[..], &new].concat(), self.texts(), turn));
            if end != ENDED_FOR_RERUN {
                let syntax_error = (end == ENDED_BY_SYNTAX_ERROR).then(|| "Streamlit cannot compile the script".into());
                return Ok(ShownAnswer { fault: syntax_error.or(self.error()), ..ShownAnswer::of(&new.join("\n")) });
            }
        }
    }

    /// Gives the run's status if the message ends it.
    fn apply(&mut self, message: Message<'_>) -> Option<u64> {
        if message.find(NEW_RUN).is_some() {
            self.version = message.at(&VERSION).text().split('.').map_while(|part| part.parse().ok()).collect();
            self.elements.clear();
            self.echoes.clear();
        }
        let (place, element) = (message.at(&PLACE).numbers(), message.at(&ELEMENT));
        if ["user", "human"].contains(&message.at(&CHAT_AUTHOR).text().to_lowercase().as_str()) {
            self.echoes.push(place);
        } else if !element.0.is_empty() {
            self.elements.insert(place, element.0.into());
        }
        message.find(RUN_ENDED).map(Message::number)
    }

    fn error(&self) -> Option<String> {
        let is_warning = |exception: &Message<'_>| exception.at(&[5]).number() == 1;
        let exception = self.all(EXCEPTION).find(|exception| !is_warning(exception))?;
        Some(format!("the Streamlit page shows {}: {}", exception.at(&[1]).text(), exception.at(&[2]).text()))
    }
}

fn is_password(input: Message<'_>) -> bool {
    input.at(&[4]).number() == 1
}

/// A widget's id with a value.
fn state(widget: Message<'_>, value: Vec<u8>) -> Vec<u8> {
    field(1, [field(1, widget.at(&[1]).0), value].concat())
}
