//! A session with one server, through the official SDK's client.

use std::collections::HashMap;
use std::net::SocketAddr;

use reqwest::header::{HOST, HeaderName, HeaderValue};
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use url::{Position, Url};

use super::host::Host;
use super::pipes::Pipes;
use super::{GET_PROMPT, READ_RESOURCE, ToolResult, results, typed};
use crate::problem::Problem;
use crate::trial::Trial;
use crate::values::as_text;
use crate::wire::Offer;

pub struct Session(RunningService<RoleClient, Host>);

fn modern_versions() -> Vec<ProtocolVersion> {
    vec![ProtocolVersion::LATEST]
}

impl Session {
    /// `initialize` comes first, since some older servers end on a request that they do not know.
    pub async fn over_pipes(host: &Host, pipes: &Pipes) -> Result<Self, Problem> {
        let mut begun = host.clone().serve_with_lifecycle(pipes.clone(), ClientLifecycleMode::Initialize).await;
        if let Err(ClientInitializeError::JsonRpcError(_)) = begun {
            let discover = ClientLifecycleMode::Discover { preferred_versions: modern_versions() };
            begun = host.clone().serve_with_lifecycle(pipes.clone(), discover).await.or(begun);
        }
        Self::of(begun).await
    }

    /// `address` is where a server that tripline started really listens.
    pub async fn over_http(
        trial: &Trial,
        host: &Host,
        (mut url, address): (Url, Option<SocketAddr>),
        mut headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<Self, Problem> {
        if let Some(address) = address {
            // A server may check the name by which it is called.
            let name = HeaderValue::try_from(&url[Position::BeforeHost..Position::BeforePath]);
            headers.entry(HOST).or_insert(name.map_err(Problem::because)?);
            url = Url::parse(&format!("http://{address}{}", &url[Position::BeforePath..])).map_err(Problem::because)?;
        }
        let client = trial.rig.upstream.clients.for_url(&url)?.clone();
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        // A new session has lost the state in which the earlier calls were made.
        config.reinit_on_expired_session = false;
        let lifecycle = ClientLifecycleMode::Auto { preferred_versions: modern_versions(), legacy_version: None };
        let transport = StreamableHttpClientTransport::with_client(client, config);
        Self::of(host.clone().serve_with_lifecycle(transport, lifecycle).await).await
    }

    async fn of(begun: Result<RunningService<RoleClient, Host>, ClientInitializeError>) -> Result<Self, Problem> {
        let service = begun.map_err(|error| match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => cause_of(&*fallback),
            ClientInitializeError::TransportError { error, .. } => cause_of(&*error.error),
            error => cause_of(&error),
        })?;
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self(service))
    }

    fn capabilities(&self) -> Value {
        self.0.peer_info().map(|info| json!(info.capabilities)).unwrap_or_default()
    }

    pub fn may_change_its_tools(&self) -> bool {
        self.capabilities()["tools"]["listChanged"] == true
    }

    pub async fn tools(&self) -> Result<Vec<Offer>, Problem> {
        let listed = match self.0.list_all_tools().await {
            Err(ServiceError::McpError(_)) if self.capabilities()["tools"].is_null() => Vec::new(),
            listed => listed.map_err(|error| cause_of(&error))?,
        };
        let offer = |tool: rmcp::model::Tool| Offer {
            annotations: json!(tool.annotations),
            ..Offer::new(tool.name, tool.description.unwrap_or_default(), json!(tool.input_schema))
        };
        Ok(listed.into_iter().map(offer).collect())
    }

    /// The server's resources or its prompts, as the tool of this name. `None` if it has none.
    pub async fn reader(&self, name: &str) -> Result<Option<Offer>, Problem> {
        let text = |key: &str, listed: Value| {
            let examples: Vec<&Value> = listed.as_array().into_iter().flatten().map(|item| &item[key]).collect();
            json!({ "type": "string", "examples": examples })
        };
        let (description, key, properties) = match name {
            READ_RESOURCE if !self.capabilities()["resources"].is_null() => {
                let listed = self.0.list_all_resources().await.map_err(|error| cause_of(&error))?;
                ("Read a resource.", "uri", json!({ "uri": text("uri", json!(listed)) }))
            }
            GET_PROMPT if !self.capabilities()["prompts"].is_null() => {
                let listed = self.0.list_all_prompts().await.map_err(|error| cause_of(&error))?;
                (
                    "Get a prompt.",
                    "name",
                    json!({ "name": text("name", json!(listed)), "arguments": { "type": "object" } }),
                )
            }
            _ => return Ok(None),
        };
        let schema = json!({ "type": "object", "required": [key], "properties": properties });
        Ok(Some(Offer { annotations: json!({ "readOnlyHint": true }), ..Offer::new(name, description, schema) }))
    }

    pub async fn call(&self, tool: &str, arguments: &Value) -> Result<ToolResult, Problem> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        result_of(self.0.call_tool(typed(json!({ "name": tool, "arguments": arguments }))).await.map(|it| json!(it)))
    }

    /// For a call of one of the readers.
    pub async fn read(&self, reader: &str, arguments: &Value) -> Result<ToolResult, Problem> {
        result_of(if reader == READ_RESOURCE {
            self.0.read_resource(typed(json!({ "uri": as_text(&arguments["uri"]) }))).await.map(|it| json!(it))
        } else {
            let params =
                json!({ "name": as_text(&arguments["name"]), "arguments": arguments["arguments"].as_object() });
            self.0.get_prompt(typed(params)).await.map(|it| json!(it))
        })
    }

    /// Over HTTP, this tells the server that the session is over.
    pub async fn close(&mut self) {
        let _ = self.0.close_with_timeout(std::time::Duration::from_secs(1)).await;
    }
}

/// An error is the server's answer, unless it says that the client is at fault.
fn result_of(answered: Result<Value, ServiceError>) -> Result<ToolResult, Problem> {
    const OF_THE_CLIENT: [ErrorCode; 3] = [
        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ErrorCode::HEADER_MISMATCH,
    ];
    match answered {
        Ok(result) => Ok(ToolResult { text: results::text_of(&result), is_error: result["isError"] == true }),
        Err(ServiceError::McpError(error)) if !OF_THE_CLIENT.contains(&error.code) => {
            let data = error.data.map(|data| format!("\n{}", as_text(&data))).unwrap_or_default();
            Ok(ToolResult { text: format!("{}{data}", error.message), is_error: true })
        }
        Err(error) => Err(cause_of(&error)),
    }
}

/// The outer errors name the SDK's own types.
fn cause_of(error: &(dyn std::error::Error + 'static)) -> Problem {
    Problem::because(std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error))
}
