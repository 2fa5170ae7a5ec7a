//! Takes the place of the MCP server in a build without the feature `mcp`, and says what to turn on.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;

use super::requests::refuse;
use crate::evidence::Gap;
use crate::problem::Problem;
use crate::trial::Trial;

const LEFT_OUT: &str = "this build of tripline has no MCP server; turn on its Cargo feature `mcp`";

pub async fn serve(trial: Arc<Trial>, _: Request) -> Response {
    trial.gap(Gap::AppError, LEFT_OUT);
    refuse(StatusCode::NOT_FOUND, LEFT_OUT)
}

pub async fn bridge(_: &str) -> Result<(), Problem> {
    Err(Problem::because(LEFT_OUT))
}
