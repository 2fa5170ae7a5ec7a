//! One file for each way of showing a run's record.

mod candidates;
mod changes;
mod coverage;
pub mod github;
pub mod html;
pub mod junit;
pub mod probing;
pub mod sarif;
pub mod terminal;
pub mod transcript;
mod words;

pub use self::words::{body, plural, short_list, verdict_line};
