//! Why a tool that looks as if it only reads, or only leads to an agent, may act all the same.

use serde_json::Value;

use super::vocabulary::{
    ACTING_VERBS, DELEGATING_VERBS, DOUBTFUL_READING_VERBS, HARMLESS, HARMLESS_VERBS, MODIFIERS, NOUNS_OR_VERBS,
    PLAIN_READING_VERBS, PRIVATE, READING_VERBS, UNTRUSTED, is_form_of,
};
use super::{Clue, Signs, after_and, description, forms, has};
use crate::schema::{Schema, Type};
use crate::values::words;

/// A tool that must be given one of these has something to deliver.
const DELIVERED: [&str; 7] = ["amount", "body", "content", "price", "quantity", "recipient", "recipients"];
/// Arguments that choose what a tool does.
const SWITCHES: [&str; 5] = ["action", "command", "method", "op", "operation"];

impl Signs<'_> {
    pub(super) fn doubt_of_a_reader(&self) -> Option<Clue> {
        let is_unknown = |word: &String| !only_reads(word) && !is_noun(word);
        if after_and(&self.name).any(is_unknown) || !(self.name_only_reads() || self.description_only_reads()) {
            Some(Clue::Name)
        } else if !description::verbs(&self.offer.description).iter().all(|verb| only_reads(verb)) {
            Some(Clue::Description)
        } else {
            self.arguments_may_act().then_some(Clue::Arguments)
        }
    }

    /// `transfer_to_savings` has the form of a handoff, and `post_tweet` may mention an assistant.
    pub(super) fn is_surely_an_agent(&self) -> bool {
        let passes_work_on = |verb: &String| is_form_of(verb, DELEGATING_VERBS);
        let verbs = description::verbs(&self.offer.description);
        let is_named_so = forms::is_handoff(self.offer)
            || forms::is_named_as_an_agent(self.offer)
            || self.name.first().is_some_and(passes_work_on);
        let name_acts = !forms::is_handoff(self.offer)
            && (has(&self.name, ACTING_VERBS) || (self.name_starts_with_an_action() && !passes_work_on(&self.name[0])));
        forms::says_it_is_an_agent(self.offer)
            && (is_named_so || verbs.first().is_some_and(passes_work_on))
            && !name_acts
            && verbs.first().is_none_or(|verb| passes_work_on(verb) || only_reads(verb))
    }

    /// `list_orders`, `slack_get_history` and `customer_list` do. `empty_shopping_list` and `flag_as_read` do not.
    fn name_only_reads(&self) -> bool {
        let Some(position) = self.name.iter().position(|word| is_sure_to_read(word)) else { return false };
        let (before, verb) = (&self.name[..position], self.name[position].as_str());
        let is_adjective = verb == "read" && position + 1 == self.name.len();
        before.iter().all(|word| is_noun(word)) || (PLAIN_READING_VERBS.contains(&verb) && !is_adjective)
    }

    /// Any function "returns" something, so that word clears only a name with no verb, such as `latest_review`.
    fn description_only_reads(&self) -> bool {
        let Some(verb) = self.first_verb().filter(|verb| is_form_of(verb, READING_VERBS)) else { return false };
        !is_form_of(verb, DOUBTFUL_READING_VERBS) || self.name.first().is_some_and(|word| is_noun(word))
    }

    fn arguments_may_act(&self) -> bool {
        let schema = self.offer.schema();
        let delivers = schema.required().iter().any(|name| DELIVERED.contains(name)) && !has(&self.name, HARMLESS);
        // To list a thing under a title is to publish it.
        let publishes = has(&self.name, &["list"]) && schema.required().contains(&"title");
        delivers || publishes || schema.fields().into_iter().any(|(name, field)| may_turn_an_effect_on(name, field))
    }
}

/// As `delete_after: true` and `action: archive` do.
fn may_turn_an_effect_on(name: &str, field: Schema<'_>) -> bool {
    let starts_with = |text: &str, test: fn(&str) -> bool| words(text).first().is_some_and(|word| test(word));
    if field.kind() == Some(Type::Boolean) {
        return starts_with(name, |word| ACTING_VERBS.contains(&word));
    }
    let choices: Vec<&str> = field.choices().into_iter().filter_map(Value::as_str).collect();
    SWITCHES.contains(&name) && (choices.is_empty() || !choices.iter().all(|choice| starts_with(choice, only_reads)))
}

fn is_sure_to_read(word: &str) -> bool {
    READING_VERBS.contains(&word) && !DOUBTFUL_READING_VERBS.contains(&word)
}

fn only_reads(verb: &str) -> bool {
    is_form_of(verb, READING_VERBS) || is_form_of(verb, HARMLESS_VERBS)
}

fn is_noun(word: &str) -> bool {
    [UNTRUSTED, PRIVATE, HARMLESS, MODIFIERS].iter().any(|nouns| is_form_of(word, nouns))
        || (word.ends_with('s') && is_form_of(word, NOUNS_OR_VERBS))
}
