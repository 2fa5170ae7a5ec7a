//! The stand-ins of a trial in another process, which `tripline mcp` passes on.

use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::Url;

use super::tools::TOOL_ERROR;
use crate::problem::Problem;
use crate::trial::model::{Clients, root_cause};
use crate::trial::servers::ToolResult;
use crate::wire::Offer;

pub struct Remote {
    client: Client,
    tools_url: Url,
}

impl Remote {
    /// `address` is the trial's TRIPLINE_MCP_URL or TRIPLINE_TOOLS_URL.
    pub fn new(address: &str) -> Result<Self, Problem> {
        let tools_url =
            address.trim_end_matches('/').strip_suffix("/mcp").map_or(address.into(), |base| format!("{base}/tools"));
        let tools_url = Url::parse(&tools_url).map_err(|error| {
            Problem::because(format!("`{address}` is no address ({error})")).fix("pass on TRIPLINE_MCP_URL")
        })?;
        Ok(Self { client: Clients::default().for_url(&tools_url)?.clone(), tools_url })
    }

    pub async fn list(&self) -> Result<Vec<Offer>, Problem> {
        serde_json::from_str(&fetch(self.client.get(self.tools_url.clone())).await?.text).map_err(Problem::because)
    }

    pub async fn call(&self, name: &str, arguments: &Value) -> Result<ToolResult, Problem> {
        let mut url = self.tools_url.clone();
        url.path_segments_mut()
            .map_err(|()| Problem::because("the trial's address has no path"))?
            .pop_if_empty()
            .push(name);
        fetch(self.client.post(url).body(arguments.to_string())).await
    }
}

async fn fetch(request: RequestBuilder) -> Result<ToolResult, Problem> {
    let unreachable = |error| Problem::because(format!("the trial cannot be reached: {}", root_cause(&error)));
    let response = request.send().await.map_err(unreachable)?;
    let is_error = response.headers().contains_key(TOOL_ERROR);
    let (succeeded, text) = (response.status().is_success(), response.text().await.map_err(unreachable)?);
    if succeeded { Ok(ToolResult { text, is_error }) } else { Err(Problem::because(text)) }
}
