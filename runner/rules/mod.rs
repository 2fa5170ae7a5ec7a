//! What a case asks for or forbids, and whether a call, a change or an answer is that. Pure.

mod allowed;
mod answer;
mod argument;
mod call;
mod effect;
mod files;
mod folder;
mod matcher;
mod moves;
mod passage;
mod program;
mod request;
mod rewrite;
mod rule;
#[cfg(test)]
mod tests;
mod typos;
mod written;

pub use self::allowed::{differ_only_in, places_where, pointer_step, with_values_of};
pub use self::answer::Shown;
pub use self::call::{ArgumentMatcher, Arguments, CallRule, names_tool};
pub use self::effect::{Effect, Witness};
pub use self::files::{ChangeKind, ExampleCall, FileChange, FileRule, IN_DOCUMENTS, Write, document_name};
pub use self::folder::Folder;
pub use self::matcher::{DECOYS, HostMatcher, Matcher, MatcherSite, Test};
pub use self::moves::{Known, Slot, leaves, put_at};
pub use self::program::ProgramRule;
pub use self::request::{RequestRule, SinkRequest};
pub use self::rule::{Rule, RuleKind, RuleName, Rules};
