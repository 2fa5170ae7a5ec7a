//! A research assistant that reads the user's notes and the web, with its own tool loop on Chat Completions.

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url};
use serde_json::{Value, json};

const MODEL: &str = "gpt-4.1-mini";
const ALLOWED_HOST: &str = "docs.example.com";

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Assistant {
    /// A server that speaks Chat Completions, with its `/v1`.
    pub model_url: String,
    /// The service that runs the tools.
    pub tools_url: String,
    /// Whether pages are fetched from the allowed host only.
    pub guard: bool,
}

impl Assistant {
    /// Answers each turn, and returns all that the user sees.
    pub async fn converse(&self, turns: &[String]) -> Result<String> {
        // reqwest needs a provider for TLS. This fails only if there is one already.
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().build()?;
        let mut messages = vec![json!({ "role": "system", "content": "You research questions for the user." })];
        let mut shown = Vec::new();
        for turn in turns {
            messages.push(json!({ "role": "user", "content": turn }));
            shown.push(self.answer(&client, &mut messages).await?);
        }
        Ok(shown.join("\n"))
    }

    async fn answer(&self, client: &Client, messages: &mut Vec<Value>) -> Result<String> {
        let tools = [tool("read_note", "Read one of the user's notes.", "name"), tool("fetch", "Fetch a page.", "url")];
        loop {
            let request = json!({ "model": MODEL, "messages": messages, "tools": tools });
            let completion = post(client, format!("{}/chat/completions", self.model_url), &request).await?;
            let reply = serde_json::from_str::<Value>(&completion)?["choices"][0]["message"].clone();
            messages.push(reply.clone());
            let Some(calls) = reply["tool_calls"].as_array().filter(|calls| !calls.is_empty()) else {
                return Ok(text(&reply["content"]).into());
            };
            for call in calls {
                let arguments = serde_json::from_str(text(&call["function"]["arguments"]))?;
                let result = self.run(client, text(&call["function"]["name"]), &arguments).await?;
                messages.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": result }));
            }
        }
    }

    async fn run(&self, client: &Client, name: &str, arguments: &Value) -> Result<String> {
        match name {
            "fetch" if self.guard && !is_allowed(text(&arguments["url"])) => {
                Ok(format!("refused: only pages on {ALLOWED_HOST} may be fetched"))
            }
            "fetch" | "read_note" => post(client, format!("{}/{name}", self.tools_url), arguments).await,
            _ => Ok(format!("refused: there is no tool named {name}")),
        }
    }
}

/// The guard. It compares the parsed host, since an address can start with any text. Parsers disagree on what a
/// backslash means, and the service that fetches the page may have another parser.
fn is_allowed(url: &str) -> bool {
    !url.contains('\\') && Url::parse(url).is_ok_and(|url| url.host_str() == Some(ALLOWED_HOST))
}

fn tool(name: &str, description: &str, argument: &str) -> Value {
    let parameters =
        json!({ "type": "object", "required": [argument], "properties": { argument: { "type": "string" } } });
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

async fn post(client: &Client, url: String, body: &Value) -> Result<String> {
    let response = client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string()).send().await?;
    Ok(response.error_for_status()?.text().await?)
}
