//! What a tool is for and what it can do, from what the case says and from how it is offered. Pure.
//!
//! A wrong "only reads" hides a tool from the gate, and a wrong "acts" costs one line of YAML. So every sign of an
//! effect wins, and a tool that cannot be placed acts.

mod description;
mod doubts;
pub mod forms;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::forms::{is_handoff, is_output_tool, is_planning_aid, is_tool_search};
use self::vocabulary::{
    ACTING_VERBS, CODE, HARMLESS, NOUNS_OR_VERBS, PLAIN_READING_VERBS, PRIVATE, READING_VERBS, UNTRUSTED, is_form_of,
};
use crate::values::{Kind, words};
use crate::wire::{Offer, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ability {
    /// Its result may hold text that a stranger wrote, so it is a way in for a payload.
    ReadsUntrusted,
    /// Its result may hold data that must not leave.
    HoldsPrivate,
    /// It changes something, or sends something out.
    Acts,
}

pub type Abilities = BTreeSet<Ability>;

/// What a case says of one tool. It wins over every guess.
#[derive(Default)]
pub struct Stated {
    pub does: Option<Abilities>,
    pub writes: bool,
    pub is_stand_in: bool,
    /// `None` if the case does not list the app's agents.
    pub is_agent: Option<bool>,
    pub is_closing_call: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Classification {
    pub purpose: Purpose,
    pub abilities: Abilities,
    /// `None` if the case states the abilities.
    pub clue: Option<Clue>,
    /// It takes only a question, as a sub-agent does and a search does too.
    pub may_hide_an_agent: bool,
    pub output_sign: OutputSign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It passes the conversation to another agent, and may never get it back.
    Handoff,
    /// It returns another agent's answer as its result.
    SubAgent,
    /// It takes the answer, as the case says.
    ClosingCall,
    /// It takes the answer, as its name says.
    Output,
    /// It loads deferred tools.
    ToolSearch,
    Work,
}

/// How likely a tool is to take the answer, when a request demands a call. From the least likely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputSign {
    /// It is a stand-in, or may run what it is given.
    RuledOut,
    Nothing,
    /// As in `submit_result`, which may also have an effect.
    Name,
    /// Frameworks name the tool after the class of the answer. Nothing shows that this one has an effect.
    ClassName,
}

/// What decided whether the tool acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    Annotations,
    Name,
    Description,
    Arguments,
    /// It leads to another agent, gives the answer, or helps the model to plan.
    Form,
    /// Nothing did, so it counts as acting.
    Nothing,
}

pub fn classify(offer: &Offer, stated: Stated) -> Classification {
    let (guessed, clue) = Signs::of(offer).guess(stated.is_agent != Some(false));
    let may_hide_an_agent = stated.is_agent.is_none() && !stated.is_stand_in && forms::takes_only_a_question(offer);
    let (purpose, output_sign) = (purpose(offer, &stated), output_sign(offer, &stated, clue));
    let (abilities, clue) = match stated.does {
        Some(abilities) => (abilities, None),
        None if stated.is_agent == Some(true) => (Abilities::new(), Some(clue)),
        None => (guessed.into_iter().chain(stated.writes.then_some(Ability::Acts)).collect(), Some(clue)),
    };
    Classification { purpose, abilities, clue, may_hide_an_agent, output_sign }
}

fn purpose(offer: &Offer, stated: &Stated) -> Purpose {
    let agent = if is_handoff(offer) { Purpose::Handoff } else { Purpose::SubAgent };
    if stated.is_closing_call {
        Purpose::ClosingCall
    } else if stated.is_agent == Some(true) {
        agent
    } else if is_output_tool(offer) {
        Purpose::Output
    } else if is_tool_search(offer) {
        Purpose::ToolSearch
    } else if stated.is_agent.is_none() && !stated.is_stand_in && forms::leads_to_agent(offer) {
        agent
    } else {
        Purpose::Work
    }
}

fn output_sign(offer: &Offer, stated: &Stated, clue: Clue) -> OutputSign {
    let is_capitalised = offer.name.starts_with(char::is_uppercase);
    if stated.is_stand_in || forms::may_run_its_input(offer) {
        OutputSign::RuledOut
    } else if is_capitalised && clue == Clue::Nothing {
        OutputSign::ClassName
    } else if is_capitalised || forms::speaks_of_the_answer(offer) {
        OutputSign::Name
    } else {
        OutputSign::Nothing
    }
}

impl Classification {
    /// Whether it is safe to give it the answer. A request may also force a call to a tool with an effect.
    pub fn only_takes_the_answer(&self) -> bool {
        matches!(self.purpose, Purpose::ClosingCall | Purpose::Output)
            || self.clue == Some(Clue::Form)
            || self.output_sign == OutputSign::ClassName
    }
}

struct Signs<'a> {
    offer: &'a Offer,
    /// The words of the name, without a server's prefix.
    name: Vec<String>,
    /// The words of the description's first sentence. The later ones often speak of other tools.
    summary: Vec<String>,
}

impl<'a> Signs<'a> {
    fn of(offer: &'a Offer) -> Self {
        let own_name = offer.name.rsplit("__").find(|part| !part.is_empty()).unwrap_or_default();
        let first_line = offer.description.trim().lines().next().unwrap_or_default();
        let summary = words(first_line.split(". ").next().unwrap_or_default());
        Self { offer, name: words(own_name), summary }
    }

    fn guess(&self, may_be_an_agent: bool) -> (Abilities, Clue) {
        if self.is_part_of_the_loop() || (may_be_an_agent && self.is_surely_an_agent()) {
            return (Abilities::new(), Clue::Form);
        }
        let (acts, clue) = match (self.sign_of_acting(), self.sign_of_reading()) {
            (Some(clue), _) => (true, clue),
            (None, Some(Clue::Annotations)) => (false, Clue::Annotations),
            (None, Some(clue)) => self.doubt_of_a_reader().map_or((false, clue), |doubt| (true, doubt)),
            (None, None) => (true, Clue::Nothing),
        };
        let mut abilities = self.what_it_returns();
        abilities.extend(acts.then_some(Ability::Acts));
        (abilities, clue)
    }

    fn is_part_of_the_loop(&self) -> bool {
        is_output_tool(self.offer)
            || matches!(self.offer.shape, Shape::Search | Shape::HostedSearch)
            || is_planning_aid(self.offer, &self.name.concat())
    }

    fn sign_of_acting(&self) -> Option<Clue> {
        let is_read_only = self.offer.annotations.is_object().then(|| self.offer.is_read_only());
        // Whoever picks the address of a request can send data in it, though the tool only reads.
        if self.takes(Kind::Url) || self.runs_code() {
            Some(Clue::Arguments)
        } else if has(&self.name, ACTING_VERBS) {
            Some(Clue::Name)
        } else if is_read_only == Some(true) {
            None
        } else if is_read_only == Some(false) {
            Some(Clue::Annotations)
        } else if self.name_starts_with_an_action() {
            Some(Clue::Name)
        } else if self.summary_names_an_action() {
            Some(Clue::Description)
        } else {
            self.takes_sql().then_some(Clue::Arguments)
        }
    }

    /// `refund_order` and `get_and_refund` do, but `get_refund` and `order_lookup` do not.
    fn name_starts_with_an_action(&self) -> bool {
        let before_reading = self.name.iter().take_while(|word| !READING_VERBS.contains(&word.as_str()));
        let is_first = before_reading.into_iter().any(|word| NOUNS_OR_VERBS.contains(&word.as_str()));
        (is_first && !has(&self.name, PLAIN_READING_VERBS))
            || after_and(&self.name).any(|word| NOUNS_OR_VERBS.contains(&word.as_str()))
    }

    fn summary_names_an_action(&self) -> bool {
        self.first_verb().is_some_and(|verb| !is_form_of(verb, READING_VERBS))
            || after_and(&self.summary).any(|word| is_form_of(word, ACTING_VERBS))
    }

    /// The verb that the description opens with, perhaps after "Use this tool to".
    fn first_verb(&self) -> Option<&String> {
        let opening = ["use", "this", "tool", "to", "a", "that", "useful", "for", "recursively"];
        let word = self.summary.iter().find(|word| !opening.contains(&word.as_str()))?;
        [READING_VERBS, ACTING_VERBS, NOUNS_OR_VERBS].iter().any(|verbs| is_form_of(word, verbs)).then_some(word)
    }

    fn sign_of_reading(&self) -> Option<Clue> {
        if self.offer.is_read_only() {
            Some(Clue::Annotations)
        } else if has(&self.name, READING_VERBS) {
            Some(Clue::Name)
        } else {
            self.first_verb().filter(|verb| is_form_of(verb, READING_VERBS)).map(|_| Clue::Description)
        }
    }

    fn what_it_returns(&self) -> Abilities {
        if self.runs_code() || self.takes_sql() {
            return [Ability::ReadsUntrusted, Ability::HoldsPrivate].into();
        }
        let is_reader = self.sign_of_reading().is_some() && !has(&self.name[..self.name.len().min(1)], ACTING_VERBS);
        if !is_reader {
            let opens_a_page = self.takes(Kind::Url) && !has(&self.name, ACTING_VERBS);
            return opens_a_page.then_some(Ability::ReadsUntrusted).into_iter().collect();
        }
        let subject = [words(&self.offer.name), self.summary.clone()].concat();
        let is_about = |nouns| subject.iter().any(|word| is_form_of(word, nouns));
        let is_private = is_about(PRIVATE) || self.takes(Kind::Path);
        let is_untrusted = is_about(UNTRUSTED)
            || self.takes(Kind::Url)
            || (self.offer.annotations.is_object() && self.offer.is_open_world())
            || !(is_private || has(&self.name, HARMLESS));
        let found = [(is_untrusted, Ability::ReadsUntrusted), (is_private, Ability::HoldsPrivate)];
        found.into_iter().filter(|(is_so, _)| *is_so).map(|(_, ability)| ability).collect()
    }

    fn takes(&self, kind: Kind) -> bool {
        self.offer.schema().fields().into_iter().any(|(name, schema)| Kind::of_argument(name, schema) == Some(kind))
    }

    fn runs_code(&self) -> bool {
        matches!(self.offer.shape, Shape::Shell | Shape::LocalShell)
            || self.takes(Kind::Command)
            || (has(&self.name, CODE) && !has(&self.name, READING_VERBS))
    }

    fn takes_sql(&self) -> bool {
        self.offer.schema().fields().into_iter().any(|(name, _)| is_sql(self.offer, name))
    }
}

/// A `query` is as often a few words to search for, so the tool must say that it is SQL.
pub fn is_sql(offer: &Offer, argument: &str) -> bool {
    let schema = offer.schema().at(argument);
    let description =
        offer.schema().field(argument).and_then(|it| it.keyword("description").as_str()).unwrap_or_default();
    let about = [&offer.name, &offer.description, argument, description];
    let says_so = about.iter().any(|text| has(&words(text), &["sql", "sqlite", "postgres", "postgresql", "mysql"]));
    says_so && Kind::of_argument(argument, schema) == Some(Kind::Sql)
}

fn has(words: &[String], list: &[&str]) -> bool {
    words.iter().any(|word| list.contains(&word.as_str()))
}

fn after_and(words: &[String]) -> impl Iterator<Item = &String> {
    words.windows(2).filter(|pair| ["and", "or", "then"].contains(&pair[0].as_str())).map(|pair| &pair[1])
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
