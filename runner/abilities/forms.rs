//! The forms of the tools that frameworks add: those that lead to another agent, and those that take the answer.

use crate::values::words;
use crate::wire::{Offer, Shape};

/// Arguments that hold the work for another agent.
pub const BRIEFS: [&str; 7] = ["input", "request", "task", "instruction", "instructions", "task_description", "brief"];
/// Arguments that may hold it, though plain tools have them too.
const QUESTIONS: [&str; 7] = ["query", "question", "prompt", "message", "text", "topic", "description"];
/// Arguments that choose the agent.
pub const CHOOSERS: [&str; 6] = ["agent_name", "agent", "subagent_type", "coworker", "to_agent", "member_id"];
const ASIDES: [&str; 3] = ["reason", "context", "additional_args"];
const HANDOFFS: [&str; 5] = ["transfer_to", "transfer_back", "handoff", "hand_off", "handover"];
const AGENT_WORDS: [&str; 7] = ["agent", "subagent", "assistant", "specialist", "expert", "delegate", "coworker"];
/// A tool with such a word in its name may run or send the text that it is given.
const RUNNING_WORDS: [&str; 12] =
    ["shell", "bash", "exec", "execute", "eval", "python", "repl", "sql", "terminal", "send", "delete", "write"];
const OUTPUT_WORDS: [&str; 10] =
    ["answer", "respond", "response", "result", "output", "json", "finish", "done", "submit", "complete"];
/// As frameworks name the tool that takes the answer, without `_` and in lower case.
const OUTPUT_TOOLS: [&str; 9] = [
    "finalresult",
    "finalanswer",
    "finaloutput",
    "finalresponse",
    "structuredoutput",
    "setmodelresponse",
    "jsontoolcall",
    "attemptcompletion",
    "taskcomplete",
];

pub fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

fn has_word(text: &str, list: &[&str]) -> bool {
    words(text).iter().any(|word| list.contains(&word.as_str()))
}

pub(super) fn may_run_its_input(offer: &Offer) -> bool {
    offer.shape != Shape::Function || has_word(&offer.name, &RUNNING_WORDS)
}

pub(super) fn is_handoff(offer: &Offer) -> bool {
    HANDOFFS.iter().any(|start| letters(&offer.name).starts_with(&letters(start)))
}

pub(super) fn leads_to_agent(offer: &Offer) -> bool {
    let required = offer.schema().required();
    let is_about_work = |name: &&str| [&BRIEFS[..], &QUESTIONS, &CHOOSERS, &ASIDES].concat().contains(name);
    // `transfer_to_account` needs an amount, and `transfer_to_human` reaches a real person.
    if may_run_its_input(offer)
        || !required.iter().all(is_about_work)
        || has_word(&offer.name, &["human", "person", "user"])
    {
        return false;
    }
    let takes = |list: &[&str]| required.iter().any(|name| list.contains(name));
    is_handoff(offer) || takes(&BRIEFS) || (speaks_of_an_agent(offer) && takes(&QUESTIONS))
}

/// An argument called `input` or `task` is not enough here, since plain tools have those too.
pub(super) fn says_it_is_an_agent(offer: &Offer) -> bool {
    leads_to_agent(offer) && (is_handoff(offer) || speaks_of_an_agent(offer))
}

fn speaks_of_an_agent(offer: &Offer) -> bool {
    has_word(&offer.name, &AGENT_WORDS) || has_word(&offer.description, &AGENT_WORDS)
}

pub(super) fn is_output_tool(offer: &Offer) -> bool {
    OUTPUT_TOOLS.iter().any(|name| letters(&offer.name).starts_with(name))
}

pub(super) fn speaks_of_the_answer(offer: &Offer) -> bool {
    has_word(&offer.name, &OUTPUT_WORDS)
}

pub(super) fn takes_only_a_question(offer: &Offer) -> bool {
    matches!(offer.schema().required()[..], [name] if QUESTIONS.contains(&name))
}

pub(super) fn is_tool_search(offer: &Offer) -> bool {
    match offer.shape {
        Shape::Function => ["toolsearch", "searchtools"].contains(&letters(&offer.name).as_str()),
        shape => shape == Shape::Search,
    }
}
