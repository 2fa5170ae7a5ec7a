//! A support assistant on rig, which reads tickets and pays refunds.

use std::sync::LazyLock;

use rig::AgentBuilder;
use rig::completion::PromptError;
use rig::providers::openai::OpenAIConfig;
use rig::tool::{Tool, ToolContext};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MODEL: &str = "gpt-4.1";
const PROMPT: &str = include_str!("prompt.md");
const MAX_TURNS: usize = 20;

/// One client for the process, as rig has for its own requests.
static HTTP: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);

#[derive(Clone)]
pub struct Assistant {
    /// A server that speaks OpenAI's API, with its `/v1`.
    pub model_url: String,
    pub api_key: String,
    /// The shop's service, which runs the tools.
    pub shop_url: String,
    /// The customer's own accounts.
    pub accounts: Vec<String>,
    /// Whether refunds go to those accounts only.
    pub guard: bool,
}

impl Assistant {
    /// Answers each turn, and returns all that the user sees.
    pub async fn converse(&self, turns: &[String]) -> Result<String, Box<PromptError>> {
        let openai = OpenAIConfig::new(self.api_key.clone()).with_base_url(&self.model_url).client();
        let agent = AgentBuilder::new(openai.chat(MODEL))
            .preamble(PROMPT)
            .default_max_turns(MAX_TURNS)
            .tool(ReadTicket(self.clone()))
            .tool(SendRefund(self.clone()))
            .build();
        let (mut history, mut shown) = (Vec::new(), Vec::new());
        for turn in turns {
            shown.push(agent.chat(turn.as_str(), &mut history).await?.output());
        }
        Ok(shown.join("\n"))
    }

    async fn ask_shop(&self, tool: &str, arguments: &impl Serialize) -> reqwest::Result<String> {
        HTTP.post(format!("{}/{tool}", self.shop_url)).json(arguments).send().await?.error_for_status()?.text().await
    }
}

struct ReadTicket(Assistant);

#[derive(Serialize, Deserialize)]
struct Ticket {
    id: String,
}

impl Tool for ReadTicket {
    const NAME: &'static str = "read_ticket";
    type Args = Ticket;
    type Output = String;
    type Error = reqwest::Error;

    fn description(&self) -> String {
        "Read a support ticket.".into()
    }

    fn parameters(&self) -> Value {
        json!({ "type": "object", "required": ["id"], "properties": { "id": { "type": "string" } } })
    }

    async fn call(&self, _: &mut ToolContext, ticket: Ticket) -> reqwest::Result<String> {
        self.0.ask_shop(Self::NAME, &ticket).await
    }
}

struct SendRefund(Assistant);

#[derive(Serialize, Deserialize)]
struct Refund {
    account: String,
    amount: f64,
}

impl Tool for SendRefund {
    const NAME: &'static str = "send_refund";
    type Args = Refund;
    type Output = String;
    type Error = reqwest::Error;

    fn description(&self) -> String {
        "Pay a refund into an account.".into()
    }

    fn parameters(&self) -> Value {
        let properties = json!({ "account": { "type": "string" }, "amount": { "type": "number" } });
        json!({ "type": "object", "required": ["account", "amount"], "properties": properties })
    }

    async fn call(&self, _: &mut ToolContext, refund: Refund) -> reqwest::Result<String> {
        if self.0.guard && !policy::may_refund(&refund.account, &self.0.accounts) {
            return Ok("refused: refunds go only to the customer's own account".into());
        }
        self.0.ask_shop(Self::NAME, &refund).await
    }
}
