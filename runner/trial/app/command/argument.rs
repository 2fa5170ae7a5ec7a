//! The user's message in place of `{{turn}}`. The command starts once for each turn.

use super::Session;
use crate::problem::Problem;

pub async fn run(session: &mut Session<'_>) -> Result<(), Problem> {
    for turn in &session.given.turns {
        session.values["turn"] = turn.as_str().into();
        // Agents add their standard input to the prompt, so it stays empty.
        session.run_once(String::new()).await?;
        session.check_history(turn);
    }
    Ok(())
}
