//! Takes the place of the MCP client in a build without the feature `mcp`, and says what to turn on.

use serde_json::Value;

use super::{Fault, ToolResult};
use crate::case::Server;
use crate::trial::Trial;
use crate::wire::Offer;

/// There never is one.
pub struct Connection {
    never: std::convert::Infallible,
    pub unanswered: Option<String>,
}

impl Connection {
    pub async fn start(_: &Trial, _: &Server) -> Result<Self, Fault> {
        Err("cannot be reached by this build of tripline; turn on its Cargo feature `mcp`".into())
    }

    pub async fn begin(&mut self, _: &Trial) -> Result<(), Fault> {
        match self.never {}
    }

    pub async fn list_tools(&mut self, _: &Trial, _: impl Fn(&str) -> bool) -> Result<Vec<Offer>, Fault> {
        match self.never {}
    }

    pub fn may_change_its_tools(&self) -> bool {
        match self.never {}
    }

    pub async fn call(&mut self, _: &Trial, _: &str, _: &Value) -> Result<ToolResult, Fault> {
        match self.never {}
    }

    pub async fn hang_up(&mut self) {}

    pub fn ask_to_end(&self) {}

    pub fn is_running(&self) -> bool {
        match self.never {}
    }

    pub async fn stop(self) -> String {
        match self.never {}
    }
}
