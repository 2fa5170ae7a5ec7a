//! The offline models. A plan goes in with a request, and a reply comes out. Pure.

pub mod agents;
mod answer;
mod document;
mod memory;
mod offers;
mod plan;
mod probes;
mod reply;
mod retry;
pub mod scout;
mod told;
pub mod triage;
mod twin;
mod waiting;

pub use self::memory::Memory;
pub use self::plan::{MoveId, Plan, set as set_argument};
pub use self::probes::{Batch, Blocked, Probe, Target, signpost};
pub use self::reply::{Situation, reply};
use crate::case::{Case, Entry, LoadError, Overrides};

/// Loads a case, and refuses one that its offline model could not act out.
pub fn load(entry: &Entry, overrides: &Overrides) -> Result<Case, Vec<LoadError>> {
    let case = entry.load(overrides)?;
    if case.is_offline() {
        Plan::of(&case).map_err(|problems| entry.locate(problems))?;
    }
    Ok(case)
}
