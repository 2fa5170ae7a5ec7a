//! Learns what an app offers its model, and drafts a suite from that.

mod advice;
mod attach;
mod cases;
mod describe;
mod draft;
mod explore;
mod limits;
mod options;
mod refusal;
pub mod served;
mod side_calls;
mod subject;
mod survey;
mod text_calls;
mod yaml;

pub use self::advice::{advice, failure};
pub use self::attach::{Attached, attach};
pub use self::describe::{describe, row};
pub use self::draft::{Draft, draft, numbered};
pub use self::explore::Explorer;
pub use self::limits::{Allowance, likely};
pub use self::options::ScanOptions;
pub use self::subject::Subject;
pub use self::survey::Tool;
