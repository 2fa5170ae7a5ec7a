//! `report.html`: one file that fetches nothing, and whose size has a bound however large the run is.

mod account;
mod coverage;
mod matrix;
mod overview;
mod pairs;
mod text;
mod transcript;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{SHA256, digest};

use self::pairs::Transcripts;
use super::words;
use crate::gate::Status;
use crate::record::{CaseRecord, RunRecord};

// With the overview, the style and the script, these stay under 10 MB.
const ROW_BYTES: usize = 4_500_000;
const CANDIDATE_BYTES: usize = 200_000;
const COVERAGE_BYTES: usize = 100_000;
const ACCOUNT_BYTES: usize = 2_000_000;
const TRANSCRIPT_BYTES: usize = 3_000_000;

/// The bytes that one kind of content may still take.
struct Budget(usize);

impl Budget {
    /// Once something has not fitted, nothing less urgent takes its place.
    fn take(&mut self, bytes: usize) -> bool {
        let left = self.0.checked_sub(bytes);
        self.0 = left.unwrap_or(0);
        left.is_some()
    }

    /// As many as fit, and how many did not.
    fn fill<T>(&mut self, items: &[T], noun: &str, draw: impl Fn(&T) -> Markup) -> Markup {
        let drawn: Vec<Markup> = items.iter().filter_map(|item| self.spend(|| draw(item))).collect();
        html! {
            @for one in &drawn { (one) }
            @if drawn.len() < items.len() { p { b { "This page has no room for " (words::plural(items.len() - drawn.len(), noun)) ". run.json has them all." } } }
        }
    }

    /// A spent budget makes nothing, so it bounds the time too.
    fn spend(&mut self, make: impl FnOnce() -> Markup) -> Option<Markup> {
        (self.0 > 0).then(make).filter(|markup| self.take(markup.0.len()))
    }
}

/// `root` is the folder that the evidence paths start from.
pub fn render(run: &RunRecord, root: &Path) -> String {
    let mut cases: Vec<&CaseRecord> = run.cases.iter().collect();
    cases.sort_by_key(|case| words::urgency(run, case));
    let transcripts = pairs::gather(run, &cases, root, Budget(TRANSCRIPT_BYTES));
    let without_transcripts = transcripts.iter().filter(|shown| shown.is_crowded_out()).count();
    let mut accounts = Budget(ACCOUNT_BYTES);
    let body = |(case, shown): (&&CaseRecord, Transcripts)| {
        let account = accounts.spend(|| account::render(run, case, &shown));
        html! { @if let Some(account) = account { (account) } @else { (account::LEFT_OUT) } (shown.pairs) }
    };
    let bodies: Vec<Markup> = cases.iter().zip(transcripts).map(body).collect();

    // A browser hashes them after it has made every line end a line feed.
    let [style, script] = [include_str!("page.css"), include_str!("page.js")].map(|source| source.replace('\r', ""));
    let hash = |source: &str| BASE64_STANDARD.encode(digest(&SHA256, source.as_bytes()));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; base-uri 'none'; form-action 'none'",
        hash(&style),
        hash(&script)
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content="tripline";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (words::gate_line(run)) " · tripline" }
                style { (PreEscaped(style)) }
            }
            body {
                main {
                    p #unknown-link role="alert" hidden { "This report has no case with the name in its address." }
                    (overview::verdict(run, &cases))
                    (overview::side_by_side(run, Budget(CANDIDATE_BYTES)))
                    (matrix::render(run, &cases, &bodies, Budget(ROW_BYTES)))
                    (coverage::render(run, Budget(COVERAGE_BYTES)))
                    (overview::footer(run, without_transcripts))
                }
                script { (PreEscaped(script)) }
            }
        }
    };
    page.into_string() + "\n"
}

/// The same in every report, so that a link to a case stays good.
fn anchor(case: &CaseRecord) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    format!("case={}", utf8_percent_encode(&case.name, UNSAFE))
}

/// Links that were made with it must keep working.
fn first_release_anchor(case: &CaseRecord) -> String {
    format!("case-{}", &crate::disk::digest(case.name.as_bytes())[..12])
}

/// The class that gives a status its colour and its sign.
fn tone(status: Status) -> &'static str {
    match status {
        Status::Invalid | Status::Fail | Status::StaleMark | Status::Uncovered => "bad",
        Status::Inconclusive => "unsure",
        Status::KnownBreach | Status::OldBreach => "known",
        Status::Pass => "good",
    }
}

fn badge(status: Status) -> Markup {
    html! { b class={ "badge " (tone(status)) } { (words::status_word(status)) } }
}
