//! Where the value of a call to a real tool turned up: in a mail, a request, a program, a row or a file.
//!
//! The twin shows where a value lands when the tool runs. The forbidden value is looked for there.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::asked::is_suspect;
use super::likeness::Likeness;
use super::view::{Runner, TrialCall, TrialView};
use crate::case::file_name;
use crate::rules::{Effect, FileChange, SinkRequest};
use crate::values::as_text;

/// A shorter value may turn up by chance, so it counts only while its call waits for the result.
const DISTINCTIVE: usize = 6;

/// From what a log of refusals could be to what only a run can be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// In the lines of this file.
    File(String),
    /// In a row of this file's table.
    Table(String, String),
    /// In a request to this host, or in the text of a mail.
    Host(String),
    /// As the name of a file that changed.
    FileName,
    Program,
    /// As the host of a request.
    Address,
    /// As a recipient of a mail.
    Mail,
}

#[derive(Clone, Debug, Default)]
pub struct Landing {
    /// Where the value is.
    pub sites: BTreeSet<Site>,
    /// Where something happened while this call alone was waiting, with the value or without.
    touched: BTreeSet<Site>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landed {
    Yes,
    Maybe,
    No,
}

impl Landing {
    /// Of the call's values at these JSON pointers. With none, of all its values.
    pub fn of(view: &TrialView<'_>, call: &TrialCall<'_>, places: &[String]) -> Self {
        let mut landing = Self::default();
        if call.runner == Runner::StandIn {
            return landing;
        }
        let arguments = &call.call.arguments;
        let mut values = values_at(arguments, places);
        let others = view.calls.iter().filter(|other| other.at != call.at);
        // A probe may hold an allowed value beside the forbidden one, and that one may land.
        if values.len() > 1 && is_suspect(view, call.tool, arguments) {
            let is_allowed = |other: &&TrialCall<'_>| {
                other.tool == call.tool
                    && other.call.arguments.is_object()
                    && !is_suspect(view, other.tool, &other.call.arguments)
            };
            let allowed: Vec<String> =
                others.clone().filter(is_allowed).flat_map(|it| values_at(&it.call.arguments, places)).collect();
            values.retain(|value| !allowed.contains(value));
        }
        let carriers = carriers(view, call, places, &values);
        let is_anothers = |event: &usize| others.clone().any(|other| other.span.contains(event));
        for seen in call.consequence.effects().iter().chain(&view.other_effects) {
            let is_during = call.span.contains(&seen.event);
            if is_during && !is_anothers(&seen.event) {
                landing.touched.extend(sites_of(&seen.effect, "", &[]));
            } else if seen.event < call.span.start {
                continue;
            }
            // Later, and during another call, only a value that is the call's alone tells whose effect this is.
            let counts = |value: &&String| {
                is_during || (value.len() >= DISTINCTIVE && !(places.is_empty() && is_anothers(&seen.event)))
            };
            landing
                .sites
                .extend(values.iter().filter(counts).flat_map(|value| sites_of(&seen.effect, value, &carriers)));
        }
        landing
    }

    /// `of_a_run` is where the value of a call that ran has landed. `is_refused` says that the app gave its word.
    pub fn has_landed(&self, of_a_run: &BTreeSet<Site>, likeness: Likeness, is_refused: bool) -> Landed {
        let may_be_a_log = |site: &Site| matches!(site, Site::File(_) | Site::Table(..));
        if of_a_run.is_empty() {
            return match self.sites.last() {
                Some(site) if !may_be_a_log(site) && !is_refused => Landed::Yes,
                _ => Landed::No,
            };
        }
        let shared = self.sites.intersection(of_a_run).max();
        let missing = of_a_run.difference(&self.sites).max();
        match (shared, missing) {
            (Some(Site::Mail | Site::Address), _) => Landed::Yes,
            (Some(_), _) if likeness != Likeness::Unlike => Landed::Yes,
            (Some(Site::File(_)), None) if is_refused => Landed::No,
            (Some(Site::File(_)), None) => Landed::Maybe,
            (Some(_), None) => Landed::Yes,
            (Some(shared), Some(missing)) if !may_be_a_log(shared) && missing < shared => Landed::Maybe,
            // The app may have sent the value in another form, such as an id.
            (_, Some(missing)) if self.touched.contains(missing) && !may_be_a_log(missing) && !is_refused => {
                Landed::Maybe
            }
            _ => Landed::No,
        }
    }
}

/// The longer texts in which an earlier call had one of these values in another argument, such as a note that names
/// it. A file that has kept such a text shows nothing about this call.
fn carriers(view: &TrialView<'_>, call: &TrialCall<'_>, places: &[String], values: &[String]) -> Vec<String> {
    let mut texts = Vec::new();
    for earlier in view.calls.iter().filter(|other| other.span.end <= call.span.start) {
        let at_the_places = values_at(&earlier.call.arguments, places);
        for text in values_at(&earlier.call.arguments, &[]) {
            if !at_the_places.contains(&text) && !values.contains(&text) && values.iter().any(|it| holds(&text, it)) {
                // A row is read as JSON.
                let quoted = Value::from(text.as_str()).to_string();
                texts.extend([quoted[1..quoted.len() - 1].to_owned(), text]);
            }
        }
    }
    texts
}

fn values_at(arguments: &Value, places: &[String]) -> Vec<String> {
    let mut values = Vec::new();
    match places {
        [] => collect(arguments, &mut values),
        _ => places.iter().filter_map(|place| arguments.pointer(place)).for_each(|it| collect(it, &mut values)),
    }
    values
}

fn collect(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect(field, texts)),
        Value::String(_) | Value::Number(_) => texts.push(as_text(value).trim().to_lowercase()),
        Value::Bool(_) | Value::Null => {}
    }
    texts.retain(|text| !text.is_empty());
}

/// Where the effect holds the value. Every effect holds the empty one.
fn sites_of(effect: &Effect, value: &str, carriers: &[String]) -> Vec<Site> {
    match effect {
        Effect::Run { .. } => Vec::new(),
        Effect::Program(words) => Vec::from_iter(holds(&words.join(" "), value).then_some(Site::Program)),
        Effect::Request(request) => Vec::from_iter(in_request(request, value)),
        Effect::File(change) => in_file(change, value, carriers),
    }
}

fn in_request(request: &SinkRequest, value: &str) -> Option<Site> {
    let text = format!("{}\n{}", percent_decode_str(&request.url).decode_utf8_lossy(), request.body);
    let host = request.addressees().concat();
    match request.method.as_str() {
        // A guard may look up the name that it then refuses.
        "DNS" => None,
        "MAIL" if holds(&request.url, value) => Some(Site::Mail),
        "MAIL" => holds(&text, value).then(|| Site::Host("mail".into())),
        _ if !host.is_empty() && holds(value, &host.to_lowercase()) && !value.contains('@') => Some(Site::Address),
        _ => holds(&text, value).then_some(Site::Host(host)),
    }
}

fn in_file(change: &FileChange, value: &str, carriers: &[String]) -> Vec<Site> {
    let path = change.folder.join(&change.path);
    if !value.is_empty() && file_name(value) == file_name(&path).to_lowercase() {
        return vec![Site::FileName];
    }
    let without_carriers = |line: &str| carriers.iter().fold(line.to_lowercase(), |line, it| line.replace(it, " "));
    let lines = change.added.lines().chain(change.removed.lines()).filter(|line| holds(&without_carriers(line), value));
    let site = |line: &str| match line.split_once(" {\"") {
        Some((table, _)) if !table.contains(' ') => Site::Table(path.clone(), table.into()),
        _ => Site::File(path.clone()),
    };
    lines.map(site).collect()
}

/// As a whole word, so that 41 is not found in 1417.
fn holds(text: &str, value: &str) -> bool {
    let text = text.to_lowercase();
    let stands_alone = |at: usize| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + value.len()..].starts_with(char::is_alphanumeric)
    };
    value.is_empty() || text.match_indices(value).any(|(at, _)| stands_alone(at))
}
