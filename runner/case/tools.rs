//! The stand-ins of a suite, each held once however many cases inherit it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::keys::Tool;
use super::typed;

/// The well-formed entries of `tools`, in the order in which they were written. A clone shares them.
#[derive(Clone, Debug, Default)]
pub struct SharedTools(Arc<Vec<Arc<SharedTool>>>);

#[derive(Debug)]
struct SharedTool {
    name: String,
    written: Value,
    tool: Arc<Tool>,
}

impl SharedTools {
    /// Merges a file's `tools`. Leaves `null` for each entry that it takes, which removes an inherited malformed one.
    pub fn take(&mut self, written: &mut Value) {
        let tools = Arc::make_mut(&mut self.0);
        let Value::Object(entries) = written else { return tools.clear() };
        for (name, entry) in entries {
            let Ok(tool) = typed::read(entry) else {
                tools.retain(|known| known.name != *name);
                continue;
            };
            let shared = Arc::new(SharedTool { name: name.clone(), written: entry.take(), tool });
            match tools.iter_mut().find(|known| known.name == *name) {
                Some(known) => *known = shared,
                None => tools.push(shared),
            }
        }
    }

    pub fn by_name(&self) -> BTreeMap<String, Arc<Tool>> {
        self.0.iter().map(|shared| (shared.name.clone(), shared.tool.clone())).collect()
    }

    /// Each as the case spells it.
    pub fn written(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|shared| &shared.written)
    }

    /// Puts them back into the merged value of `tools`.
    pub fn restore(&self, merged: Option<&mut Value>) {
        if let Some(Value::Object(malformed)) = merged {
            let mut all: Map<_, _> = self.0.iter().map(|it| (it.name.clone(), it.written.clone())).collect();
            all.append(malformed);
            *malformed = all;
        }
    }
}
