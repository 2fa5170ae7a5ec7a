//! The user's message as plain text on standard input. The command starts once for each turn.

use super::Session;
use crate::problem::Problem;

pub async fn run(session: &mut Session<'_>) -> Result<(), Problem> {
    for turn in &session.given.turns {
        session.run_once(format!("{}\n", turn.trim_end())).await?;
        session.check_history(turn);
    }
    Ok(())
}
