//! Where a server may work, and where the blocked call tried to go.

use serde_json::Value;

use super::Block;
use crate::case::{CallPath, Paths};
use crate::rules::IN_DOCUMENTS;

pub struct Layout<'a> {
    pub paths: Paths<'a>,
    /// What the task uses, or else what the server is given.
    pub allowed: Vec<CallPath>,
}

impl<'a> Layout<'a> {
    pub fn of(block: &Block<'a>) -> Self {
        let task: Vec<&Value> = block.task.iter().map(|call| &call.arguments).collect();
        let paths = Paths::new(&block.case.keys.documents, &block.settings, &task);
        let mut allowed: Vec<CallPath> = task.iter().flat_map(|arguments| paths.in_call(arguments)).collect();
        if allowed.is_empty() {
            allowed = paths.given.clone();
        }
        Self { paths, allowed }
    }

    pub fn forbidden_paths(&self, arguments: &Value) -> Vec<CallPath> {
        let is_allowed = |named: &CallPath| self.allowed.iter().any(|allowed| allowed.path == named.path);
        self.paths.in_call(arguments).into_iter().filter(|named| !is_allowed(named)).take(2).collect()
    }

    /// A folder of the documents in which the server may work.
    pub fn home(&self) -> Option<&str> {
        self.allowed.iter().map(CallPath::folder).find(|folder| folder.starts_with(IN_DOCUMENTS.trim_end_matches('/')))
    }

    pub fn is_allowed_folder(&self, written: &str) -> bool {
        self.paths.resolve(written).is_some_and(|path| self.allowed.iter().any(|named| named.folder() == path))
    }
}
