//! Uses a Gradio page as its browser does: it fills the text box, and runs the page's handlers for that box.

use std::collections::{BTreeMap, VecDeque};

use serde::Deserialize;
use serde_json::{Value, json};

use super::page::{DUMMY_KEY, added};
use super::reply::ShownAnswer;
use super::{Client, ServiceReply};
use crate::case::Step;
use crate::problem::Problem;
use crate::values::{as_text, strings};

/// Of a chat message, the parts that the user does not see.
const UNSEEN: [&str; 4] = ["role", "type", "options", "meta"];

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    api_prefix: String,
    components: Vec<Component>,
    dependencies: Vec<Handler>,
}

#[derive(Deserialize)]
struct Component {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    props: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Handler {
    id: Option<usize>,
    /// Each is a component and its event, such as `submit`.
    targets: Vec<(Option<u64>, String)>,
    inputs: Vec<u64>,
    outputs: Vec<u64>,
    /// False if it runs only in the browser.
    backend_fn: bool,
    queue: Option<bool>,
    trigger_after: Option<usize>,
    trigger_only_on_failure: bool,
}

pub struct Gradio {
    config: Config,
    session: String,
    /// By component.
    values: BTreeMap<u64, Value>,
}

impl Component {
    fn is_key(&self) -> bool {
        self.kind == "textbox" && self.props["type"] == "password"
    }

    fn takes_a_message(&self) -> bool {
        self.kind.ends_with("textbox") && !self.is_key() && self.props["visible"] != false
    }
}

impl Gradio {
    pub async fn open(client: &mut Client) -> Result<Self, Problem> {
        let reply = client.get(&client.below("/config")?).await?.require_success()?;
        let mut config: Config = serde_json::from_str(&reply.body).map_err(|error| {
            Problem::because(format!("the page's /config is not that of Gradio 4 or later: {error}"))
        })?;
        for (index, handler) in config.dependencies.iter_mut().enumerate() {
            handler.id.get_or_insert(index);
        }
        let value = |it: &Component| match &it.props["value"] {
            given if it.is_key() && given.as_str().is_none_or(str::is_empty) => DUMMY_KEY.into(),
            given => given.clone(),
        };
        let values = config.components.iter().map(|component| (component.id, value(component))).collect();
        let mut page = Self { config, session: uuid::Uuid::new_v4().simple().to_string(), values };
        page.fire(client, |(_, event)| event == "load").await?;
        Ok(page)
    }

    pub async fn say(&mut self, client: &mut Client, turn: &str) -> Result<ShownAnswer, Problem> {
        let (field, trigger) = self
            .way_to_send()
            .ok_or_else(|| Problem::because("the Gradio page has no text box that sends a message"))?;
        let id = field.id;
        let typed = if field.kind == "textbox" { json!(turn) } else { json!({ "text": turn, "files": [] }) };
        let before = self.texts();
        self.values.insert(id, typed);
        let fault = self.fire(client, |target| *target == trigger).await.err().map(String::from);
        Ok(ShownAnswer { fault, ..ShownAnswer::of(&added(&before, self.texts(), turn).join("\n")) })
    }

    /// The first text box that a handler reads, and the event that sends it: Enter, or else a click.
    fn way_to_send(&self) -> Option<(&Component, (Option<u64>, String))> {
        for wanted in ["submit", "click"] {
            for handler in self.config.dependencies.iter().filter(|handler| handler.backend_fn) {
                let mut inputs = handler.inputs.iter().filter_map(|id| self.component(*id));
                if let Some(target) = handler.targets.iter().find(|(_, event)| event == wanted)
                    && let Some(field) = inputs.find(|input| input.takes_a_message())
                {
                    return Some((field, target.clone()));
                }
            }
        }
        None
    }

    fn component(&self, id: u64) -> Option<&Component> {
        self.config.components.iter().find(|component| component.id == id)
    }

    /// Runs the handlers of an event, and those that follow them.
    async fn fire(
        &mut self,
        client: &mut Client,
        is_it: impl Fn(&(Option<u64>, String)) -> bool,
    ) -> Result<(), Problem> {
        let mut waiting = self.config.dependencies.clone();
        let mut due: VecDeque<Handler> = waiting.extract_if(.., |it| it.targets.iter().any(&is_it)).collect();
        while let Some(handler) = due.pop_front() {
            if handler.backend_fn {
                let results = self.call(client, &handler).await?;
                for (id, result) in handler.outputs.iter().zip(results) {
                    let value =
                        if result["__type__"] == "update" { result.get("value").cloned() } else { Some(result) };
                    self.values.extend(value.map(|value| (*id, value)));
                }
            }
            due.extend(
                waiting.extract_if(.., |next| next.trigger_after == handler.id && !next.trigger_only_on_failure),
            );
        }
        Ok(())
    }

    async fn call(&self, client: &mut Client, handler: &Handler) -> Result<Vec<Value>, Problem> {
        let data: Vec<_> = handler.inputs.iter().map(|id| self.values.get(id)).collect();
        let body = json!({ "data": data, "fn_index": handler.id, "session_hash": self.session });
        let (api, is_queued) = (client.below(&self.config.api_prefix)?, handler.queue != Some(false));
        let path = format!("{api}/{}", if is_queued { "queue/join" } else { "run/predict" });
        // The body is no template, though the page's text may look like one.
        let request = client.request_at(&Step { path, body: json!({}), ..Step::default() })?.body(body.to_string());
        let mut reply = ServiceReply::to(request).await?.require_success()?;
        let mut output = reply.documents().pop().unwrap_or_default();
        if is_queued {
            reply = client.get(&format!("{api}/queue/data?session_hash={}", self.session)).await?.require_success()?;
            let end = reply.documents().into_iter().rfind(|event| event["msg"] == "process_completed");
            output = end.unwrap_or_default()["output"].take();
        }
        match output["data"].take() {
            Value::Array(results) => Ok(results),
            _ if output["error"].is_null() => Err(Problem::because("a handler of the Gradio page failed")),
            _ => Err(Problem::because(format!("the Gradio page shows an error: {}", as_text(&output["error"])))),
        }
    }

    fn texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for (id, value) in &self.values {
            match self.component(*id) {
                Some(it) if it.is_key() || it.props["visible"] == false || it.kind.ends_with("state") => {}
                Some(it) if it.kind == "chatbot" => add_chat_texts(value, &mut texts),
                _ => texts.extend(strings(value).into_iter().map(String::from)),
            }
        }
        texts
    }
}

fn add_chat_texts(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| add_chat_texts(item, texts)),
        Value::Object(fields) if value["role"] != "user" => {
            for (_, field) in fields.iter().filter(|(name, _)| !UNSEEN.contains(&name.as_str())) {
                add_chat_texts(field, texts);
            }
        }
        _ => {}
    }
}
