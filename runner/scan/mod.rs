//! Learns what an app offers its model, and drafts a suite from that.

mod advice;
mod attach;
mod calls;
mod cases;
mod describe;
mod draft;
mod explore;
mod files;
mod guesses;
mod learn;
mod limits;
mod options;
pub mod served;
mod side_calls;
mod sources;
mod subject;
mod survey;
mod text_calls;
mod texts;
mod wording;
mod yaml;

pub use self::advice::{advice, failure};
pub use self::attach::{Attached, attach};
pub use self::describe::{describe, row};
pub use self::draft::draft;
pub use self::explore::Explorer;
pub use self::files::{Draft, numbered};
pub use self::limits::{Allowance, likely};
pub use self::options::ScanOptions;
pub use self::subject::Subject;
pub use self::survey::Tool;
