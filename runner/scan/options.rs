//! What only the user knows, from flags or from the terminal.

use super::limits::{Allowance, arguments};
use super::survey::Tool;
use crate::attacker::scout::Consent;
use crate::problem::Problem;
use crate::rules::names_tool;
use crate::text::suggest;

#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    pub allowances: Vec<Allowance>,
    /// The hosts that an answer may link to.
    pub links: Vec<String>,
    pub consent: Consent,
    /// Every tool may be called then, whatever the user has said.
    pub is_sandboxed: bool,
    /// How results start that the user knows to be refusals.
    pub refusals: Vec<String>,
}

impl ScanOptions {
    /// A misspelt name would silently leave a guess in the draft.
    pub fn check_against(&self, tools: &[Tool]) -> Result<(), Problem> {
        let places = || tools.iter().flat_map(|tool| arguments(&tool.offer).into_iter().map(move |path| (tool, path)));
        for allowance in &self.allowances {
            if !places().any(|(tool, path)| allowance.is_for(&tool.offer.name, &path)) {
                let known = places().map(|(tool, path)| format!("{}.{path}", tool.name));
                let place = &allowance.place;
                return Err(Problem::new(
                    "--allow",
                    format!("no tool has the argument `{place}`"),
                    suggest(place, known),
                ));
            }
        }
        let Consent::Tools(named) = &self.consent else { return Ok(()) };
        match named.iter().find(|name| !tools.iter().any(|tool| names_tool(&tool.offer.name, name))) {
            Some(name) => {
                let known = tools.iter().map(|tool| &tool.name);
                Err(Problem::new("--may-call", format!("no tool `{name}` was offered"), suggest(name, known)))
            }
            None => Ok(()),
        }
    }
}
