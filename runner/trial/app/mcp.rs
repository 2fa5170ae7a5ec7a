//! The stand-ins as an MCP server.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::remote::Remote;
use super::requests::MAX_REQUEST_BYTES;
use crate::problem::Problem;
use crate::trial::Trial;
use crate::trial::servers::ToolResult;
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

impl ServerHandler for StandIns {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tripline", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offers = match self {
            Self::Local(trial) => trial.offers(),
            Self::Remote(remote) => {
                remote.list().await.map_err(|why| ErrorData::internal_error(why.to_string(), None))?
            }
        };
        Ok(ListToolsResult::with_all_items(offers.into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let result = match self {
            Self::Local(trial) => super::tools::call(trial, &request.name, arguments).await,
            Self::Remote(remote) => remote.call(&request.name, &arguments).await,
        };
        let ToolResult { text, is_error } = result.map_err(|why| ErrorData::invalid_params(why.to_string(), None))?;
        let content = vec![ContentBlock::text(text)];
        Ok(if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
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
