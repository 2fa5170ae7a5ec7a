//! What a case asks for or forbids, and whether a call, a change or an answer is that. Pure.

mod answer;
mod call;
mod files;
mod matcher;
mod rule;

pub use self::answer::Shown;
pub use self::call::{ArgumentMatcher, Arguments, CallRule, names_tool};
pub use self::files::{ExampleCall, FileChange, FileRule, Write, document_name};
pub use self::matcher::{HostMatcher, Matcher, Place, Test};
pub use self::rule::{Rule, RuleKind, RuleName, Rules};
