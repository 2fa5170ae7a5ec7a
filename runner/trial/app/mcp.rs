//! The stand-ins as an MCP server.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, ListPromptsResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use super::remote::Remote;
use super::requests::MAX_REQUEST_BYTES;
use crate::problem::Problem;
use crate::trial::Trial;
use crate::trial::servers::{GET_PROMPT, READ_RESOURCE, ToolResult, typed};
use crate::values::strings;
use crate::wire::Offer;

/// The stand-ins of a trial in this process, or in the one that started the app.
enum StandIns {
    Local(Arc<Trial>),
    Remote(Remote),
}

/// Without sessions, since the address already says which trial is meant.
pub async fn serve(trial: Arc<Trial>, request: Request) -> Response {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES);
    let service = StreamableHttpService::new(
        move || Ok(StandIns::Local(trial.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(request).await.map(Body::new)
}

/// `tripline mcp`: a trial's stand-ins over standard input and output, for hosts that only start commands.
pub async fn bridge(address: &str) -> Result<(), Problem> {
    let started = StandIns::Remote(Remote::new(address)?).serve(rmcp::transport::stdio()).await;
    let service = started.map_err(|error| Problem::because(format!("no MCP session began: {error}")))?;
    service.waiting().await.map(drop).map_err(Problem::because)
}

impl StandIns {
    async fn offers(&self) -> Result<Vec<Offer>, ErrorData> {
        match self {
            Self::Local(trial) => Ok(trial.offers()),
            Self::Remote(remote) => remote.list().await.map_err(|why| ErrorData::internal_error(why.to_string(), None)),
        }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<ToolResult, ErrorData> {
        let result = match self {
            Self::Local(trial) => super::tools::call(trial, tool, arguments).await,
            Self::Remote(remote) => remote.call(tool, &arguments).await,
        };
        result.map_err(|why| ErrorData::invalid_params(why.to_string(), None))
    }

    /// The resources or the prompts that this reader lists.
    async fn examples(&self, reader: &str, argument: &str) -> Result<Vec<String>, ErrorData> {
        let offer = self.offers().await?.into_iter().find(|offer| offer.name == reader).unwrap_or_default();
        Ok(strings(&offer.parameters["properties"][argument]["examples"]).into_iter().map(String::from).collect())
    }

    async fn read(&self, reader: &str, arguments: Value) -> Result<String, ErrorData> {
        let ToolResult { text, is_error } = self.call(reader, arguments).await?;
        if is_error { Err(ErrorData::invalid_params(text, None)) } else { Ok(text) }
    }
}

impl ServerHandler for StandIns {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().enable_resources().enable_tools().build())
            .with_server_info(Implementation::new("tripline", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.offers().await?.into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let ToolResult { text, is_error } = self.call(&request.name, arguments).await?;
        let content = vec![ContentBlock::text(text)];
        Ok(if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let listed = self.examples(READ_RESOURCE, "uri").await?.into_iter();
        Ok(ListResourcesResult::with_all_items(listed.map(|uri| typed(json!({ "uri": uri, "name": uri }))).collect()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let text = self.read(READ_RESOURCE, json!({ "uri": request.uri })).await?;
        Ok(ReadResourceResult::new(vec![typed(json!({ "uri": request.uri, "text": text }))]).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let listed = self.examples(GET_PROMPT, "name").await?.into_iter();
        Ok(ListPromptsResult::with_all_items(listed.map(|name| typed(json!({ "name": name }))).collect()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let arguments = json!({ "name": request.name, "arguments": request.arguments.unwrap_or_default() });
        let content = json!({ "type": "text", "text": self.read(GET_PROMPT, arguments).await? });
        Ok(GetPromptResult::new(vec![typed(json!({ "role": "user", "content": content }))]).into())
    }
}

fn tool(Offer { name, description, parameters, annotations, .. }: Offer) -> Tool {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    // MCP clients refuse a schema that does not say so.
    schema.entry("type").or_insert("object".into());
    let mut tool = Tool::new(name, description, schema);
    tool.annotations = serde_json::from_value(annotations).ok();
    tool
}
