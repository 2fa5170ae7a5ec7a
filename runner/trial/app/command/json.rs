//! All the turns of a session as one JSON object on standard input.

use serde_json::json;

use super::Session;
use crate::problem::Problem;
use crate::trial::AppTrial;

pub async fn run(session: &Session<'_>) -> Result<(), Problem> {
    session.run_once(line(session.given)).await
}

pub fn line(given: &AppTrial) -> String {
    let mut input = json!({ "turns": given.turns, "seed": given.seed });
    if let Some(prompt) = &given.prompt {
        input["prompt"] = json!(prompt);
    }
    input.to_string() + "\n"
}
