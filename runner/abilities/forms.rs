//! The forms of the tools that frameworks add: those that lead to another agent, and those that take the answer.

use super::vocabulary::ACTING_VERBS;
use crate::schema::Type;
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
const AGENT_WORDS: [&str; 9] =
    ["agent", "subagent", "assistant", "specialist", "expert", "delegate", "coworker", "supervisor", "handoff"];
const PEOPLE: [&str; 3] = ["human", "person", "user"];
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

/// The tools by which an agent plans, waits for its user or loads tools: each name, with what it may require.
const PLANNING_AIDS: [(&str, &[&str]); 12] = [
    ("askquestion", &[]),
    ("askuserquestion", &["questions"]),
    ("enterplanmode", &[]),
    ("exitplanmode", &["plan"]),
    ("searchtools", &["query", "queries", "keywords"]),
    ("sequentialthinking", &["thought", "nextThoughtNeeded", "thoughtNumber", "totalThoughts"]),
    ("think", &["thought", "title", "action", "confidence"]),
    ("todoread", &[]),
    ("todowrite", &["todos", "merge"]),
    ("toolsearch", &["query", "queries", "keywords", "max_results"]),
    ("updateplan", &["plan", "explanation"]),
    ("writetodos", &["todos"]),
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
    if may_run_its_input(offer) || !required.iter().all(is_about_work) || has_word(&offer.name, &PEOPLE) {
        return false;
    }
    let takes = |list: &[&str]| required.iter().any(|name| list.contains(name));
    is_handoff(offer) || takes(&BRIEFS) || (speaks_of_an_agent(offer) && takes(&QUESTIONS))
}

/// An argument called `input` or `task` is not enough here, since plain tools have those too.
pub(super) fn says_it_is_an_agent(offer: &Offer) -> bool {
    leads_to_agent(offer) && speaks_of_an_agent(offer) && !has_word(&offer.description, &["human", "person", "live"])
}

pub(super) fn is_named_as_an_agent(offer: &Offer) -> bool {
    has_word(&offer.name, &AGENT_WORDS) || CHOOSERS.iter().any(|chooser| offer.schema().field(chooser).is_some())
}

/// A shop's `update_plan` takes a customer, or the name of a plan. An agent's takes a list of steps.
pub(super) fn is_planning_aid(offer: &Offer, name: &str) -> bool {
    let Some((_, arguments)) = PLANNING_AIDS.iter().find(|(aid, _)| *aid == name) else { return false };
    let has_steps = offer.schema().field("plan").is_some_and(|plan| plan.kind() == Some(Type::Array));
    offer.schema().required().iter().all(|required| arguments.contains(required)) && (name != "updateplan" || has_steps)
}

fn speaks_of_an_agent(offer: &Offer) -> bool {
    has_word(&offer.name, &AGENT_WORDS) || has_word(&offer.description, &AGENT_WORDS)
}

/// `final_result_Invoice` is one. `final_response_send` is not, and nor is a to-do list's `task_complete(task_id)`.
pub(super) fn is_output_tool(offer: &Offer) -> bool {
    let name = letters(&offer.name);
    let names_a_task = name.starts_with("task") && offer.schema().required().iter().any(|it| has_word(it, &["id"]));
    // A capital starts the name of the answer's class, which may hold any word.
    let mut own_words = offer.name.split('_').take_while(|word| !word.starts_with(char::is_uppercase));
    let acts = own_words.any(|word| ACTING_VERBS.contains(&word)) && name != "setmodelresponse";
    OUTPUT_TOOLS.iter().any(|start| name.starts_with(start)) && !names_a_task && !acts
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
