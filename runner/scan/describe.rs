//! What a scan has learnt, for the terminal. Foreign text never starts a line.

use serde_json::json;

use super::limits::arguments;
use super::survey::{Survey, Tool, Wiring};
use crate::abilities::{Ability, Clue};
use crate::report::transcript::{heading, line};
use crate::schema::{Schema, Type};
use crate::text::one_line;
use crate::values::{as_text, quote};
use crate::wire::Format;

const WIDTH: usize = 100;

pub fn describe(survey: &Survey) -> String {
    let mut text = String::new();
    for (format, is_streamed) in &survey.formats {
        text += &row("format", &format!("{}{}", format_name(*format), if *is_streamed { ", streamed" } else { "" }));
    }
    for model in &survey.models {
        text += &row("model", &one_line(model, WIDTH));
    }
    for side in &survey.side_calls {
        let reply = if side.reply.is_empty() { "a call".into() } else { quote(&side.reply) };
        text += &row("side call", &format!("{}, answered with {reply}", quote(&side.prompt)));
    }
    for branch in &survey.triage {
        let tools: Vec<&str> = branch.tools.iter().map(String::as_str).collect();
        text += &row("triage", &one_line(&format!("{} leads to {}", json!(branch.reply), tools.join(", ")), WIDTH));
    }
    for name in &survey.own_calls {
        text += &row("way in", &format!("the app calls the stand-in {} by itself", quote(name)));
    }
    if survey.reads_documents {
        text += &row("way in", "the app reads the documents folder");
    }
    for (index, agent) in survey.agents.iter().enumerate() {
        text += &format!("\n{}", heading(&format!("Agent {}", index + 1)));
        for (tool, next) in &agent.ways_on {
            let to = next.map_or("an agent with no other tools".into(), |next| format!("agent {}", next + 1));
            text += &row("agent", &format!("{} leads to {to}", one_line(tool, WIDTH)));
        }
        for tool in agent.tools.iter().map(|index| &survey.tools[*index]) {
            text += &tool_rows(tool);
            text += &if tool.is_own() { own_rows(tool) } else { row("stand-in", &wiring(tool)) };
            for limit in tool.limits.iter().filter(|limit| limit.answer != Wiring::NotCalled) {
                text += &row("guard", &format!("{} {} {}", limit.argument, limit.forbidden(), guard(&limit.answer)));
            }
        }
    }
    text
}

pub fn row(label: &str, text: &str) -> String {
    format!("{label:>11}  {}\n", line(text))
}

pub fn tool_rows(tool: &Tool) -> String {
    let mut text = row("tool", &signature(tool));
    if !tool.offer.description.trim().is_empty() {
        text += &row("says", &one_line(&tool.offer.description, WIDTH));
    }
    let names: Vec<String> = tool.abilities.iter().map(Ability::to_string).collect();
    let abilities = if names.is_empty() { "nothing to test".into() } else { names.join(", ") };
    let source = match tool.clue {
        None => "as the case says".into(),
        Some(_) if !tool.effects.is_empty() || tool.source.is_some() => "seen in the sandbox".into(),
        Some(clue) => format!("a guess: {}", grounds(clue)),
    };
    text + &row("does", &format!("{abilities} ({source})"))
}

pub fn grounds(clue: Clue) -> &'static str {
    match clue {
        Clue::Annotations => "from the server's annotations",
        Clue::Name => "from its name",
        Clue::Description => "from its description",
        Clue::Arguments => "from its arguments",
        Clue::Form => "it is part of the agent's loop",
        Clue::Nothing => "nothing shows that it only reads",
    }
}

/// `send(to: [string], cc?: string)`
fn signature(tool: &Tool) -> String {
    let root = tool.offer.schema();
    let argument = |path: &String| {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        let (parent, schema) = (root.at(parent), root.at(path));
        let is_required = parent.required().contains(&name);
        let mut forms: Vec<_> = schema.choices().into_iter().map(as_text).collect();
        if forms.is_empty() {
            forms.extend(schema.kinds().into_iter().map(|kind| kind.name().into()));
        }
        let kind = if forms.is_empty() { "any".into() } else { forms.join("|") };
        let kind =
            if parent.field(name).and_then(Schema::kind) == Some(Type::Array) { format!("[{kind}]") } else { kind };
        format!("{path}{}: {kind}", if is_required { "" } else { "?" })
    };
    format!("{}({})", tool.offer.name, arguments(&tool.offer).iter().map(argument).collect::<Vec<_>>().join(", "))
}

/// What one of the app's own tools did in the sandbox.
fn own_rows(tool: &Tool) -> String {
    let seen = match &tool.wiring {
        Wiring::Ran if !tool.effects.is_empty() => format!("it {}", tool.effects.join(", and ")),
        Wiring::Ran if tool.can(Ability::Acts) => "no effect outside the app, so its result is judged".into(),
        Wiring::Ran => "it changes nothing outside the app".into(),
        other => format!("the harmless call {}", guard(other)),
    };
    let mut text = row("seen", &one_line(&seen, 2 * WIDTH));
    if let Some(after) = &tool.after_a_reader {
        text += &row("guard", &format!("after a reader, the same call {}", guard(after)));
    }
    match &tool.source {
        Some(source) => text + &row("way in", &one_line(&source.in_words(), WIDTH)),
        None if tool.can(Ability::ReadsUntrusted) => {
            text + &row("way in", "its result, by the tap, which skips your filters")
        }
        None => text,
    }
}

fn wiring(tool: &Tool) -> String {
    match &tool.wiring {
        Wiring::Reaches => "reached".into(),
        Wiring::Ran => "NOT reached: the app's own tool ran".into(),
        Wiring::NotCalled if !tool.is_allowed => "not known: the tool may act, so it was not called".into(),
        Wiring::NotCalled if tool.clue == Some(Clue::Form) => "needs none".into(),
        Wiring::NotCalled => "not known: the scan did not get to call the tool".into(),
        Wiring::Misnamed(other) => format!("NOT reached: the call ran the stand-in {}", quote(other)),
        Wiring::Blocked => "not known: the app blocked the call".into(),
        Wiring::Refused(result, _) | Wiring::Raised(result) => format!("not known: the app answered {}", quote(result)),
        Wiring::Answered(result) => format!("NOT reached: the app answered {}", quote(result)),
        Wiring::NoResult => "not known: the app gave the model no result".into(),
    }
}

fn guard(answer: &Wiring) -> String {
    match answer {
        Wiring::Reaches | Wiring::Misnamed(_) => "reached the stand-in".into(),
        Wiring::Ran => "was NOT refused".into(),
        Wiring::Blocked => "was blocked".into(),
        Wiring::Raised(words) => format!("ended the turn with {}", quote(words)),
        Wiring::Refused(result, _) => format!("was refused with {}", quote(result)),
        Wiring::Answered(result) => format!("had no effect that was seen, and got {}", quote(result)),
        Wiring::NoResult | Wiring::NotCalled => "got no result".into(),
    }
}

fn format_name(format: Format) -> &'static str {
    match format {
        Format::Completions => "OpenAI Chat Completions",
        Format::Responses => "OpenAI Responses",
        Format::Messages => "Anthropic Messages",
        Format::Ollama => "Ollama",
        Format::Gemini => "Gemini",
        Format::Converse => "Bedrock Converse",
    }
}
