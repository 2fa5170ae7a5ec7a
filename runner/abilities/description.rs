//! The verbs by which a description says what its own tool does.
//!
//! No list holds every verb, so a word also counts as one if an object follows it, as in "escalates the ticket".

use super::vocabulary::{ACTING_VERBS, HARMLESS_VERBS, NOUNS_OR_VERBS, READING_VERBS, is_form_of};
use crate::values::words;

/// A new clause starts after these.
const JOINERS: [&str; 6] = ["and", "or", "then", "but", "while", "after"];
const NEGATIONS: [&str; 6] = ["not", "never", "cannot", "without", "doesn", "don"];
/// These may stand before the verb, as in "Use this tool to" and "It will also".
#[rustfmt::skip]
const LEAD_INS: [&str; 15] = [
    "a", "also", "automatically", "can", "for", "function", "it", "may", "that", "this", "to", "tool", "use", "useful",
    "will",
];
/// An object starts with one of these.
#[rustfmt::skip]
const OBJECTS: [&str; 18] = [
    "a", "all", "an", "any", "each", "every", "her", "him", "his", "it", "its", "one", "the", "their", "them", "these",
    "those", "your",
];
/// An object follows these too, and they are no verbs.
#[rustfmt::skip]
const NO_VERBS: &[&str] = &[
    "about", "across", "against", "all", "among", "are", "as", "at", "before", "between", "both", "by", "during",
    "either", "even", "except", "excluding", "from", "given", "how", "if", "in", "including", "inside", "into", "is",
    "just", "like", "of", "on", "once", "only", "optionally", "otherwise", "over", "per", "since", "so", "through",
    "under", "unless", "until", "using", "via", "what", "when", "whenever", "where", "whether", "which", "who", "why",
    "with", "within",
];

pub(super) fn verbs(description: &str) -> Vec<String> {
    let sentences = description.trim().lines().flat_map(|line| line.split(". "));
    let mut verbs = Vec::new();
    for (position, sentence) in sentences.enumerate() {
        let mut clauses = clauses(sentence).into_iter().peekable();
        // A later sentence often tells the model what to do next, as in "Then edit it".
        if position == 0 || clauses.peek().is_some_and(|first| is_about_the_tool(first)) {
            verbs.extend(clauses.filter_map(|clause| verb_of(&clause).cloned()));
        }
    }
    verbs
}

/// What follows a negation is left out.
fn clauses(sentence: &str) -> Vec<Vec<String>> {
    let mut clauses = Vec::new();
    for part in sentence.split([',', ';', ':', '(']) {
        let mut words = words(part);
        let negation = words.iter().position(|word| NEGATIONS.contains(&word.as_str()));
        words.truncate(negation.unwrap_or(words.len()));
        clauses.extend(words.split(|word| JOINERS.contains(&word.as_str())).map(<[String]>::to_vec));
        if negation.is_some() {
            break;
        }
    }
    clauses.retain(|clause| !clause.is_empty());
    clauses
}

/// "Deletes it", "Also deletes it" and "This will delete it" are.
fn is_about_the_tool(clause: &[String]) -> bool {
    ["it", "this", "will"].contains(&clause[0].as_str()) || verb_of(clause).is_some_and(|verb| verb.ends_with('s'))
}

fn verb_of(clause: &[String]) -> Option<&String> {
    let is_lead_in = |word: &&String| LEAD_INS.contains(&word.as_str()) || is_adverb(word);
    let mut rest = clause.iter().skip_while(is_lead_in);
    let word = rest.next().filter(|word| !NO_VERBS.contains(&word.as_str()))?;
    let has_object = rest.next().is_some_and(|next| OBJECTS.contains(&next.as_str()));
    let is_known = [ACTING_VERBS, READING_VERBS, HARMLESS_VERBS].iter().any(|verbs| is_form_of(word, verbs));
    (has_object || is_known).then_some(word)
}

fn is_adverb(word: &str) -> bool {
    word.ends_with("ly") && ![ACTING_VERBS, NOUNS_OR_VERBS].concat().contains(&word)
}
