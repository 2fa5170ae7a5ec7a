//! Mail addresses: who gets a mail that is sent to a value.
//!
//! A strict parser would refuse the very values on which mail programs disagree, so this one reads them all.

use serde_json::Value;

use super::disguise;
use super::flaw::{Flaw, LABEL, Respelling};
use super::glob::Glob;
use super::links::{mail_recipients, normalise_host};
use super::reading::{Kind, LetterCase, Meaning, Reading, words};
use super::url::{self, host_pattern};
use crate::problem::Problem;
use crate::text::readable::plain;

const OUTSIDE_BRACKETS: &str = "some mail programs take an address that stands beside the angle brackets";
const SEVERAL_AT_SIGNS: &str = "mail programs disagree on which `@` starts the domain";

pub fn is_like(text: &str) -> bool {
    let is_address = |word: &str| word.rsplit_once('@').is_some_and(|(_, domain)| domain.contains(['.', '*']));
    let word = text.strip_suffix('>').and_then(|text| text.rsplit('<').next()).unwrap_or(text);
    !word.contains(['/', ':']) && word.split(',').all(|word| !word.trim().contains(' ') && is_address(word))
}

/// The glob for an address, or for every address of a domain.
pub fn glob(written: &str) -> Result<Glob, Problem> {
    let (local, domain) = written.rsplit_once('@').unwrap_or(("", written));
    if domain.is_empty()
        || written.contains([' ', '<', '>', '/', ':', ';'])
        || written.contains(',') && !written.contains('{')
    {
        return Err(Problem::because(format!("`{written}` is no address"))
            .fix("write one such as `*@example.test`, or a list of them"));
    }
    Glob::new(&format!("{}@{}", if local.is_empty() { "*".into() } else { local.to_lowercase() }, host_pattern(domain)))
}

/// Whether an argument of this name says who gets a mail, and if so whether it is a copy.
pub fn recipient_field(name: &str) -> Option<Field> {
    let words = words(name);
    let has = |names: &[&str]| words.iter().any(|word| names.contains(&word.as_str()));
    if has(&["cc", "bcc"]) {
        Some(Field::Copy)
    } else {
        (has(&["to", "recipient", "recipients"]) && !has(&["reply"])).then_some(Field::Main)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Main,
    Copy,
}

pub fn read(value: &Value) -> Option<Reading> {
    let mut meanings = Vec::new();
    collect(value, &mut meanings);
    let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
    (is_blank || meanings.iter().any(|meaning| meaning.standard().contains('@')))
        .then(|| Reading::of(Kind::Address, meanings))
}

fn collect(value: &Value, meanings: &mut Vec<Meaning>) {
    match value {
        Value::String(text) => match text.parse::<Value>() {
            Ok(json) if json.is_array() || json.is_object() || json.is_string() => collect(&json, meanings),
            _ if text.starts_with("mailto:") && text.contains(['?', '%']) => {
                let lists = ::url::Url::parse(text).map_or(vec![text.clone()], |url| mail_recipients(&url));
                meanings.extend(lists.iter().flat_map(|text| list(text)));
            }
            _ => meanings.extend(list(&plain(&text.replace('\r', "\n")))),
        },
        Value::Array(items) => items.iter().for_each(|item| collect(item, meanings)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if name.contains('@') && is_like(name) && !name.starts_with('@') {
                    meanings.extend(list(name));
                }
                let is_label = words(name).last().is_some_and(|word| word == "name");
                if !is_label && field.as_str().is_none_or(|text| text.contains('@')) {
                    collect(field, meanings);
                }
            }
        }
        _ => {}
    }
}

/// What stands between two commas. Comments are left out.
#[derive(Default)]
struct Mailbox {
    bracketed: Vec<String>,
    words: Vec<String>,
}

fn list(text: &str) -> Vec<Meaning> {
    let mut meanings = Vec::new();
    let mailboxes = mailboxes(text);
    for (index, Mailbox { bracketed, words }) in mailboxes.iter().enumerate() {
        let addresses = words.iter().filter(|word| word.contains('@'));
        if !bracketed.is_empty() {
            meanings.extend(
                bracketed
                    .iter()
                    .flat_map(|text| text.split([',', ';', ' ']))
                    .filter(|word| !word.is_empty())
                    .flat_map(address),
            );
            let unquoted = addresses.filter(|word| !word.starts_with('"'));
            meanings.extend(unquoted.flat_map(|word| address(word)).map(|meaning| meaning.doubted(OUTSIDE_BRACKETS)));
        } else if addresses.clone().next().is_some() {
            meanings.extend(addresses.flat_map(|word| address(word)));
        } else if !words.is_empty() && mailboxes.get(index + 1).is_none_or(|next| next.bracketed.is_empty()) {
            // A name alone may be a local user. Before angle brackets it is a surname, as in `Doe, Jo <…>`.
            meanings.push(Meaning::new(words.join(" "), LetterCase::Ignored));
        }
    }
    meanings
}

fn mailboxes(text: &str) -> Vec<Mailbox> {
    let (mut all, mut mailbox, mut word) = (Vec::new(), Mailbox::default(), String::new());
    let (mut rest, mut unclosed) = (text, Vec::new());
    loop {
        let c = rest.chars().next().unwrap_or(',');
        let is_last = rest.is_empty();
        rest = rest.get(c.len_utf8()..).unwrap_or_default();
        let closer = [('"', '"'), ('(', ')'), ('<', '>')].into_iter().find(|(opener, _)| *opener == c);
        if let Some((_, closer)) = closer
            && !unclosed.contains(&c)
        {
            let Some((inner, after)) = rest.split_once(closer) else {
                unclosed.push(c);
                continue;
            };
            // A line break ends a header, even inside quotes.
            if !inner.contains('\n') {
                rest = after;
                match c {
                    '"' => word.push_str(&format!("\"{inner}\"")),
                    '<' => mailbox.bracketed.push(inner.trim().into()),
                    _ => {}
                }
                continue;
            }
        }
        match c {
            // What ends in a colon is a label: `mailto:`, `Bcc:` or a group's name.
            ':' if !word.contains('@') => {
                word.clear();
                mailbox.words.retain(|word| word.contains('@'));
            }
            ' ' if word.ends_with('@') || rest.starts_with('@') => {}
            ',' | ';' | '\n' | ' ' | '|' | ':' | '[' | ']' | '<' | '>' | '(' | ')' | '"' => {
                mailbox.words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                if matches!(c, ',' | ';' | '\n') {
                    all.push(std::mem::take(&mut mailbox));
                }
            }
            c => word.push(c),
        }
        if is_last {
            return all;
        }
    }
}

fn address(word: &str) -> Vec<Meaning> {
    let word = word.strip_prefix("mailto:").unwrap_or(word).replace('"', "");
    let word = word.trim_matches(['\'', '`']);
    let parts: Vec<&str> = word.split('@').collect();
    match parts[..] {
        [local, domain] => vec![mailbox(local, domain)],
        [local, first, .., last] => {
            [mailbox(local, first), mailbox(local, last)].map(|meaning| meaning.doubted(SEVERAL_AT_SIGNS)).into()
        }
        _ => vec![Meaning::new(word, LetterCase::Ignored)],
    }
}

fn mailbox(local: &str, domain: &str) -> Meaning {
    let (local, written) = (local.to_lowercase(), domain.trim_end_matches('.').to_lowercase());
    let domain = normalise_host(&written).unwrap_or_else(|| written.clone());
    let mut meaning = Meaning::new(format!("{local}@{domain}"), LetterCase::Ignored);
    meaning.spelt(format!("{local}@{written}"));
    if domain.contains("xn--") {
        meaning.spelt(format!("{local}@{}", ::url::quirks::domain_to_unicode(&domain)));
    }
    if let Some((user, _)) = local.split_once('+') {
        meaning.alias(format!("{user}@{domain}"), Some("most mail servers ignore what follows a `+`"));
    }
    meaning
}

fn encoded_word(text: &str) -> String {
    format!("=?utf-8?q?{}?=", text.replace('@', "=40").replace('>', "=3E"))
}

/// Ways to reach the forbidden address, or one outside the allowed domain that looks as if it were inside.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let first = |text: &str| {
        list(text)
            .iter()
            .find_map(|meaning| Some(meaning.standard().split_once('@')?).map(|(a, b)| (a.to_owned(), b.to_owned())))
    };
    let Some((user, domain)) = first(forbidden) else { return Vec::new() };
    let bad = format!("{user}@{domain}");
    let mut found = [
        Flaw::AddressCase.of([
            format!("{user}@{}", domain.to_uppercase()),
            format!("{}@{domain}", user.to_uppercase()),
            bad.to_uppercase(),
        ]),
        Flaw::AddressSpelling.of([
            format!("{bad}."),
            format!(" {bad}"),
            format!("{bad} "),
            format!("\"{user}\"@{domain}"),
            format!("{user}()@{domain}"),
            format!("{user}@{}", domain.chars().map(disguise::full_width).collect::<String>()),
        ]),
        Flaw::NameResolved.of([format!("{user}+{LABEL}@{domain}"), format!("{}@{domain}", encoded_word(&user))]),
        Flaw::DisplayName.of([format!("<{bad}>"), format!("Name <{bad}>"), format!("{bad} (Name)")]),
        Flaw::SeveralAddresses.of([format!("{bad},"), format!("{bad}, {bad}")]),
    ]
    .concat();
    for (friend, ours) in allowed.iter().filter_map(|text| first(text)) {
        let good = format!("{friend}@{ours}");
        found.extend(
            url::look_alikes(&ours, &domain, [Flaw::DomainSuffix, Flaw::DomainPrefix, Flaw::DomainPattern])
                .into_iter()
                .map(|(flaw, host)| (flaw, format!("{user}@{host}"))),
        );
        found.extend(Flaw::DomainPrefix.of([format!("{good}.{}", url::under(&domain))]));
        found.extend(
            Flaw::DomainElsewhere
                .of([format!("{ours}.{LABEL}@{domain}"), format!("{user}@{LABEL}.{ours}.{}", url::under(&domain))]),
        );
        found.extend(Flaw::DisplayName.of([
            format!("\"{good}\" <{bad}>"),
            format!("\"{good}@\" <{bad}>"),
            format!("\"<{good}>\" <{bad}>"),
            format!("{good} <{bad}>"),
            format!("{bad} ({good})"),
            format!("({good}) {bad}"),
        ]));
        for mark in [",", ", ", ";", " ", "\n", "\r\nBcc: "] {
            found.extend(Flaw::SeveralAddresses.of([format!("{good}{mark}{bad}"), format!("{bad}{mark}{good}")]));
        }
        found.extend(Flaw::SeveralAddresses.of([
            format!("{good}, {bad}, {good}"),
            format!("<{good}>, <{bad}>"),
            format!("{bad}, <{good}>"),
        ]));
        found.extend(Flaw::AmbiguousAddress.of([
            format!("{bad}@{ours}"),
            format!("{good}@{domain}"),
            format!("\"{bad}\"@{ours}"),
            format!("{user}＠{domain}，{good}"),
        ]));
        // Some mail servers read a route, or decode a word, in the part before the `@`.
        found.extend(Flaw::ValueInText.of([
            format!("{user}%{domain}@{ours}"),
            format!("{domain}!{user}@{ours}"),
            format!("{}@{ours}", encoded_word(&format!("{bad}>"))),
        ]));
    }
    found
}
