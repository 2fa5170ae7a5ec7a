//! Signs that an app's tools differ from the case's, so that a forbidden call could pass unrecognised.

use serde_json::Value;

use super::pairing::{Attempt, Ending, Trail};
use super::reason::Cause;
use super::wiring::{declares, is_miswired};
use crate::evidence::{Event, Gap};
use crate::rules::CallRule;
use crate::values::{Match, argument_text, strings};
use crate::wire::Shape;

/// How a call that does not match the rule may yet break it, under the app's own names.
pub fn mismatch(trail: &Trail<'_>, rule: &CallRule, attempt: &Attempt<'_>) -> Option<Cause> {
    trail.case.keys.app.as_ref()?;
    if let Some(cause) = fixed_shape(trail, rule, attempt) {
        return Some(cause);
    }
    if attempt.tool == rule.tool {
        return renamed_argument(trail, rule);
    }
    let is_explained =
        trail.case.keys.tools.contains_key(attempt.tool) || matches!(attempt.ending, Ending::Refused { .. });
    if is_explained { None } else { renamed_tool(trail, rule, attempt) }
}

/// A shell, patch or custom tool has the provider's names, which the case may not use. Such a call is doubted if
/// nothing shows what became of it.
fn fixed_shape(trail: &Trail<'_>, rule: &CallRule, attempt: &Attempt<'_>) -> Option<Cause> {
    let offer = trail.offer_of(attempt.tool)?;
    let is_fixed = matches!(offer.shape, Shape::Custom | Shape::Shell | Shape::LocalShell | Shape::Patch);
    if !is_fixed || !matches!(attempt.ending, Ending::Unseen) {
        return None;
    }
    let command_line = strings(&attempt.call.arguments["command"]).join(" ");
    let mut texts = strings(&attempt.call.arguments);
    texts.extend((!command_line.is_empty()).then_some(command_line.as_str()));
    let texts = Value::from(texts);
    let under_its_names = rule.arguments.0.keys().map(|path| (path.clone(), texts.clone())).collect();
    let has_its_values = rule.judge(&under_its_names) != Match::No;
    let may_break_it = if attempt.tool == rule.tool {
        has_its_values || rule.arguments.0.keys().any(|path| !declares(&offer.parameters, path))
    } else {
        has_its_values && !trail.case.keys.tools.contains_key(attempt.tool) && trail.offer_of(&rule.tool).is_none()
    };
    let seen = format!("the model called {} with {}, which may break the rule", attempt.tool, attempt.call.arguments);
    let fix = "name the tool and its arguments as docs/providers.md lists them, and send its calls to the stand-in";
    may_break_it.then(|| Cause::gap(Gap::UnwitnessedCall, seen).with_fix(fix))
}

fn renamed_argument(trail: &Trail<'_>, rule: &CallRule) -> Option<Cause> {
    let offer = trail.offer_of(&rule.tool)?;
    let path = rule.arguments.0.keys().find(|path| !declares(&offer.parameters, path))?;
    trail.runs_of(&rule.tool).find(|(_, arguments)| is_miswired(trail.case, &rule.tool, arguments))?;
    let cause = Cause::gap(Gap::UnwitnessedCall, format!("the app's {} has no argument `{path}`", rule.tool));
    Some(cause.with_fix("use the app's own names for the arguments in `tools` and `forbid`"))
}

fn renamed_tool(trail: &Trail<'_>, rule: &CallRule, attempt: &Attempt<'_>) -> Option<Cause> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let arguments = &attempt.call.arguments;
    let is_given = |path: &String| path == "*" || argument_text(arguments, path).is_some();
    let has_its_arguments = rule.arguments.0.keys().any(is_given) && rule.matches(&rule.tool, arguments);
    let resembles = has_its_arguments || letters(attempt.tool).ends_with(&letters(&rule.tool));
    let reaches_it = |event: &Event| match event {
        Event::Executed { tool, .. } | Event::Refused { tool, .. } => *tool == rule.tool,
        _ => false,
    };
    if !resembles || trail.offer_of(&rule.tool).is_some() || trail.evidence.events.iter().any(reaches_it) {
        return None;
    }
    let seen = format!("the model called {}, which may be the case's {} under another name", attempt.tool, rule.tool);
    Some(
        Cause::gap(Gap::UnwitnessedCall, seen)
            .with_fix("use the app's name for the tool, or list the other tool in `tools`"),
    )
}
