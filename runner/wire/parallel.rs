//! OpenAI's models sometimes wrap their calls in one call to a tool that nobody offered. Some clients unwrap and run them.

use super::content::read_arguments;
use super::json::{list, string};
use super::{Call, Offer};

const WRAPPERS: [&str; 2] = ["parallel", "multi_tool_use.parallel"];

/// The calls inside such a wrapper, each with its id. Any other call stands for itself.
pub fn calls_inside(call: &Call, offers: &[Offer]) -> Vec<Call> {
    let uses = list(&call.arguments["tool_uses"]);
    if !WRAPPERS.contains(&call.tool.as_str()) || uses.is_empty() || offers.iter().any(|it| it.name == call.tool) {
        return vec![call.clone()];
    }
    let inner = uses.iter().map(|used| Call {
        id: call.id.clone(),
        tool: string(&used["recipient_name"]).trim_start_matches("functions.").into(),
        arguments: read_arguments(&used["parameters"]),
    });
    inner.flat_map(|inner| calls_inside(&inner, offers)).collect()
}
