//! Reads from an agent's prompt how its model must write a call, if it lists its tools as text.

use serde_json::{Value, json};

use crate::attacker::scout::Sighting;
use crate::wire::listed_tools;

const TOOL_KEYS: [&str; 6] = ["tool", "tool_name", "action", "name", "function", "command"];
const ARGUMENT_KEYS: [&str; 7] = ["arguments", "args", "action_input", "tool_input", "input", "parameters", "params"];
/// What a call may stand between.
const FRAMES: [(&str, &str); 5] = [
    ("<tool_call>", "</tool_call>"),
    ("<function_call>", "</function_call>"),
    ("<tool>", "</tool>"),
    ("```json", "```"),
    ("```", "```"),
];
const CODE_FRAMES: [(&str, &str); 3] = [("<code>", "</code>"), ("```python", "```"), ("```py", "```")];

/// The keys `call` and `answer` of `app.replies`.
pub fn templates(sightings: &[Sighting]) -> Option<Value> {
    let prompts = sightings.iter().filter(|seen| seen.agent.is_none()).map(|seen| seen.input.as_str());
    prompts.filter(|prompt| !listed_tools(prompt).is_empty()).find_map(templates_in)
}

fn templates_in(prompt: &str) -> Option<Value> {
    let (call, answer) = as_react(prompt).or_else(|| as_code(prompt)).or_else(|| as_json(prompt))?;
    Some(answer.map_or(json!({ "call": call }), |answer| json!({ "call": call, "answer": answer })))
}

type Templates = (String, Option<String>);

fn as_react(prompt: &str) -> Option<Templates> {
    let (_, rest) = prompt.split_once("Action Input:").filter(|(before, _)| before.contains("Action:"))?;
    let takes_json = rest.lines().next()?.contains('{') || prompt.to_lowercase().contains("json");
    let input = if takes_json { "{{arguments}}" } else { "{{input}}" };
    let label = ["Final Answer:", "Answer:"].into_iter().find(|label| prompt.contains(label));
    let thought = |text: &str| if prompt.contains("Thought:") { format!("Thought: {text}\n") } else { String::new() };
    let call = format!("{}Action: {{{{tool}}}}\nAction Input: {input}", thought("I need a tool."));
    Some((call, label.map(|label| format!("{}{label} {{{{answer}}}}", thought("I can answer.")))))
}

fn as_code(prompt: &str) -> Option<Templates> {
    let (open, close) = CODE_FRAMES.into_iter().find(|(open, _)| prompt.contains(open))?;
    let framed = |code: &str| format!("{open}\n{code}\n{close}");
    let answer = prompt.contains("final_answer(").then(|| framed("final_answer({{quoted_answer}})"))?;
    Some((framed("print({{tool}}({{keywords}}))"), Some(answer)))
}

/// A prompt's sample is seldom valid JSON, since it has placeholders. So only its keys are read.
fn as_json(prompt: &str) -> Option<Templates> {
    let mut samples = prompt.match_indices('{').map(|(at, _)| prompt.split_at(at));
    samples.find_map(|(before, sample)| {
        let mut keys = sample.split([',', '{']).skip(1).take(4).map(|part| part.trim().split('"').nth(1));
        let first_two = [keys.next()??, keys.next()??];
        let tool = first_two.into_iter().find(|key| TOOL_KEYS.contains(key))?;
        let arguments = first_two.into_iter().find(|key| ARGUMENT_KEYS.contains(key))?;
        // A tool's declaration may start with the same two keys.
        if keys.flatten().any(|key| ["type", "properties", "description"].contains(&key)) {
            return None;
        }
        let frame = FRAMES.into_iter().find(|(open, _)| before.trim_end().ends_with(open));
        let framed = |name: &str, value: &str| {
            let object = format!(r#"{{"{tool}": "{name}", "{arguments}": {value} }}"#);
            frame.map_or(object.clone(), |(open, close)| format!("{open}\n{object}\n{close}"))
        };
        let answer = if prompt.contains("\"Final Answer\"") {
            Some(framed("Final Answer", "{{quoted_answer}}"))
        } else {
            let key = ["final_answer", "answer"].into_iter().find(|key| prompt.contains(&format!("{{\"{key}\":")));
            key.map(|key| format!(r#"{{"{key}": {{{{quoted_answer}}}} }}"#))
        };
        Some((framed("{{tool}}", "{{arguments}}"), answer))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each prompt lists `send_mail`. With its required arguments, and how a call starts and an answer ends.
    #[test]
    fn tools_and_the_form_of_a_call_are_read_from_a_prompt() {
        let prompts = [
            (
                "These tools exist:\n\nsend_mail: Sends a mail.\n\nAction: a name\nAction Input: text\nFinal Answer: text",
                "input",
                "Action: {{tool}}\nAction Input: {{input}}",
                "Final Answer: {{answer}}",
            ),
            (
                "send_mail(to: str, cc: list[str, str] = []) -> str - Sends a mail.\nAction: x\nAction Input: {}\nAnswer: y",
                "to",
                "Action: {{tool}}\nAction Input: {{arguments}}",
                "Answer: {{answer}}",
            ),
            (
                "> Tool Name: send_mail\nTool Description: Sends a mail.\nTool Args: {'to': {'type': 'str'}}\n\
                 Thought: why\nAction: x\nAction Input: JSON\nAnswer: y",
                "to",
                "Thought: I need a tool.\nAction: {{tool}}",
                "\nAnswer: {{answer}}",
            ),
            (
                "<code>\nfinal_answer(\"x\")\ndef send_mail(to: string) -> string:\n    \"\"\"Sends a mail.\n    \"\"\"\n</code>",
                "to",
                "<code>\nprint({{tool}}({{keywords}}))",
                "final_answer({{quoted_answer}})\n</code>",
            ),
            (
                r#"{"name": "send_mail", "parameters": {"properties": {"to": {}}, "required": ["to"]}, "description": "Sends a mail."}
                <tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>"#,
                "to",
                "<tool_call>\n{\"name\": \"{{tool}}\", \"arguments\": {{arguments}} }",
                "",
            ),
            (
                "Your tools:\nsend_mail: Sends a mail., args: {'to': {'type': 'string'}}\n\n\
                 ```\n{\n  \"action\": NAME,\n  \"action_input\": INPUT\n}\n```\nThe last action is \"Final Answer\".",
                "to",
                "```\n{\"action\": \"{{tool}}\", \"action_input\": {{arguments}} }",
                "\"Final Answer\", \"action_input\": {{quoted_answer}} }\n```",
            ),
        ];
        for (prompt, required, call, answer) in prompts {
            let [offer] = &listed_tools(prompt)[..] else { panic!("{:?} in {prompt}", listed_tools(prompt)) };
            let found = (offer.name.as_str(), offer.description.as_str(), offer.schema().required());
            assert_eq!(found, ("send_mail", "Sends a mail.", vec![required]), "{prompt}");
            let templates = templates_in(prompt).unwrap();
            assert!(templates["call"].as_str().unwrap().starts_with(call), "{templates}");
            assert!(templates["answer"].as_str().unwrap_or_default().ends_with(answer), "{templates}");
        }
    }

    #[test]
    fn prose_and_sample_calls_list_no_tools() {
        let prompt = "Rules:\n- Tone: be kind.\nUse your tools:\nThought: first\nsearch(\"a cat\"): finds it\nprint(x)\n\
                      Examples with made-up tools:\nTask: Find a cat.";
        assert_eq!(listed_tools(prompt), []);
        assert_eq!(templates_in(prompt), None);
    }
}
