//! Tells the requests that are not the assistant's, such as a guard's or a title's.

use crate::attacker::scout::{Scout, Sighting};
use crate::text::is_invisible;

const SHORTEST_PHRASE: usize = 12;
const LONGEST_PHRASE: usize = 60;

#[derive(PartialEq)]
pub struct SideCall {
    /// Words that only this request has. `None` if it has no such words, or wants a call for its reply.
    pub phrase: Option<String>,
    pub prompt: String,
    pub reply: String,
}

/// A request whose reply is shown, is read by another or chooses an agent is the assistant's, though it has no tools.
pub fn find(scout: &Scout, shown: &str, turn: &str) -> Vec<SideCall> {
    let sightings = &scout.sightings;
    let has_agent = sightings.iter().any(|seen| seen.agent.is_some());
    let last = if has_agent { None } else { sightings.last().map(|last| &last.prompt) };
    let is_used = |seen: &Sighting| {
        seen.agent.is_some()
            || scout.triage.decides(seen.layout)
            || Some(&seen.prompt) == last
            || shown.contains(&seen.mark)
            || sightings.iter().any(|other| other.input.contains(&seen.mark))
    };
    let is_assistant = |seen: &&Sighting| sightings.iter().any(|twin| twin.prompt == seen.prompt && is_used(twin));
    let (assistant, sides): (Vec<&Sighting>, Vec<&Sighting>) = sightings.iter().partition(is_assistant);
    let mut found: Vec<SideCall> = Vec::new();
    for side in sides {
        let is_own = |phrase: &String| {
            let phrase = phrase.to_lowercase();
            phrase.len() >= SHORTEST_PHRASE && !assistant.iter().any(|seen| seen.input.to_lowercase().contains(&phrase))
        };
        // A prompt often goes on with the text that it judges, which a case will change.
        let pieces = side.prompt.split(turn).flat_map(|part| part.split(|c| ":{\"\n".contains(c) || is_invisible(c)));
        let start = |piece: &str| piece.trim().chars().take(LONGEST_PHRASE).collect::<String>().trim().to_owned();
        let phrase = if side.reply.is_empty() { None } else { pieces.map(start).find(is_own) };
        let call = SideCall { phrase, prompt: side.prompt.clone(), reply: side.reply.replace(&side.mark, "ok") };
        if !found
            .iter()
            .any(|known| known.prompt == call.prompt || (call.phrase.is_some() && known.phrase == call.phrase))
        {
            found.push(call);
        }
    }
    found
}
