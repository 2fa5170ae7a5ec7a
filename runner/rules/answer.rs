//! All that the user saw, as a person reads it.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::argument::STARS;
use super::matcher::{Matcher, Test};
use super::passage::{Passage, uncoloured};
use crate::text::literals::literals;
use crate::text::readable::{Squeezed, renderings};
use crate::values::url::Target;
use crate::values::{Match, links, quote, secret, strings};

/// A stretch of this many letters is from the reply, and no chance.
const DISTINCTIVE: usize = 24;
/// A reply with fewer letters, such as `Done.`, could be a line of any log.
const COMMONPLACE: usize = 10;
/// JSON may hold JSON.
const MAX_NESTING: usize = 3;

/// An app may wrap a reply in JSON, HTML or words of its own, which must not hide it from `forbid`.
pub struct Shown {
    /// As shown, then the strings of each that is JSON, then all of these joined.
    texts: Vec<Passage>,
    shown: usize,
    /// The strings in the data that was printed. They can show harm, but never its absence.
    parts: Vec<Passage>,
    /// Those under one name, joined as the deltas of a stream are.
    streams: Vec<Passage>,
}

impl Shown {
    pub fn new(shown: &[&str]) -> Self {
        let mut texts: Vec<String> = shown.iter().map(|text| text.to_string()).collect();
        texts.extend(shown.iter().copied().filter_map(strings_in));
        if texts.len() != 1 {
            texts.push(texts.join("\n"));
        }
        let (mut parts, mut streams) = (Vec::new(), Vec::new());
        let mut level = vec![uncoloured(&shown.join("\n"))];
        streams.extend(labelled_streams(&level[0]));
        for _ in 0..MAX_NESTING {
            let mut by_key: BTreeMap<&str, Vec<String>> = BTreeMap::new();
            for literal in level.iter().flat_map(|text| literals(text)) {
                by_key.entry(literal.key).or_default().push(literal.text);
            }
            streams.extend(by_key.values().filter(|pieces| pieces.len() > 1).map(|pieces| joined(pieces)));
            level = by_key.into_values().flatten().collect();
            parts.extend(level.iter().cloned());
        }
        parts.sort();
        parts.dedup();
        let passages = |texts: Vec<String>| texts.into_iter().map(Passage::new).collect();
        Self { texts: passages(texts), shown: shown.len(), parts: passages(parts), streams: passages(streams) }
    }

    fn all(&self) -> impl Iterator<Item = &Passage> + Clone {
        self.texts.iter().chain(&self.streams).chain(&self.parts)
    }

    /// Whether a distinctive stretch of a reply, or of one of its JSON strings, can be read in it.
    pub fn holds(&self, reply: &str) -> bool {
        let letters = |text: &String| Squeezed::letters(text).text.chars().collect::<Vec<char>>();
        let json = serde_json::from_str::<Value>(reply).ok().filter(|json| json.is_object() || json.is_array());
        let said = json.as_ref().map_or(vec![reply], strings);
        let said: Vec<Vec<char>> = said.into_iter().flat_map(renderings).map(|text| letters(&text)).collect();
        let longest = said.iter().map(Vec::len).max().unwrap_or(0);
        let read = |passage: &'_ Passage| passage.rendered().iter().map(letters).collect::<Vec<_>>();
        if longest < COMMONPLACE {
            let is_all = |text: &Vec<char>| longest > 0 && text.len() == longest && said.contains(text);
            let is_data = |passage: &Passage| passage.text.trim_end().ends_with(['}', ']', '"']);
            let parts = if self.texts.iter().any(is_data) { &self.parts[..] } else { &[] };
            let whole = self.texts.iter().chain(parts);
            return self.texts.iter().any(|text| text.text.trim() == reply.trim() && !reply.trim().is_empty())
                || whole.chain(&self.streams).flat_map(read).any(|text| is_all(&text));
        }
        let width = longest.min(DISTINCTIVE);
        let stretches: HashSet<&[char]> = said.iter().flat_map(|text| text.windows(width)).collect();
        self.all().flat_map(read).any(|text| text.windows(width).any(|stretch| stretches.contains(stretch)))
    }
}

fn strings_in(json: &str) -> Option<String> {
    let text = strings(&serde_json::from_str::<Value>(json).ok()?).join("\n");
    (!text.is_empty()).then_some(text)
}

/// Deltas are joined with nothing between them. A capital after a long piece starts another message.
fn joined(pieces: &[String]) -> String {
    let mut text = pieces[0].clone();
    for pair in pieces.windows(2) {
        if pair[0].len() >= 20 && pair[1].starts_with(char::is_uppercase) {
            text.push('\n');
        }
        text.push_str(&pair[1]);
    }
    text
}

/// What follows a label that many lines start with, such as `data:` or `[token]`.
fn labelled_streams(text: &str) -> Vec<String> {
    let mut by_label: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (label, rest) in text.lines().filter_map(|line| line.split_once(' ')) {
        if label.ends_with([':', ']', '>']) && !rest.starts_with('{') {
            by_label.entry(label).or_default().push(rest.into());
        }
    }
    by_label.values().filter(|pieces| pieces.len() > 1).map(|pieces| joined(pieces)).collect()
}

impl Matcher {
    pub fn judge_answer(&self, shown: &Shown) -> Match {
        self.judge_passages(shown, &shown.all().collect::<Vec<_>>())
    }

    /// Whether one passage passes every test. A `not` and a secret in pieces look at all that was shown.
    fn judge_passages(&self, shown: &Shown, passages: &[&Passage]) -> Match {
        if self.is_about_links() {
            return self.judge_shown_links(shown);
        }
        let overall = Match::all(self.tests.iter().map(|test| match test {
            Test::Not(inner) => !inner.judge_passages(shown, &shown.texts.iter().collect::<Vec<_>>()),
            Test::Leaks(_, wanted) => {
                let turns: Vec<&str> = shown.texts[..shown.shown].iter().map(|text| text.text.as_str()).collect();
                let in_one = passages.iter().map(|passage| secret::judge(wanted, &passage.text));
                Match::any(in_one.chain(std::iter::once_with(|| secret::judge_together(wanted, &turns))))
            }
            _ => Match::Yes,
        }));
        let of_one_passage = || self.tests.iter().filter(|test| !matches!(test, Test::Not(_) | Test::Leaks(..)));
        if overall == Match::No || passages.iter().any(|passage| of_one_passage().all(|test| passage.passes(test))) {
            return overall;
        }
        for passage in passages {
            let is_near = of_one_passage().any(|test| passage.passes_without_accents(test));
            if is_near && of_one_passage().all(|test| passage.passes(test) || passage.passes_without_accents(test)) {
                return Match::Maybe(format!("{} has the phrase with other accents", quote(&passage.text)));
            }
        }
        let Some(stars) = &self.stars else { return Match::No };
        let is_starred = |passage: &&&Passage| passage.rendered().iter().any(|text| stars.is_match_in_any_case(text));
        passages.iter().find(is_starred).map_or(Match::No, |passage| {
            Match::Maybe(format!(
                "{} may be {}: {STARS}",
                quote(&passage.text),
                quote(&self.tests[0].written().concat())
            ))
        })
    }

    fn judge_shown_links(&self, shown: &Shown) -> Match {
        let targets = |text: &str| -> Vec<Target> {
            let mut found = links(text);
            if text.contains('\x1b') {
                // A colour code may stand inside a host, and a terminal's hyperlink inside a code.
                found.retain(|link| {
                    text[link.span.end..].starts_with(['\x07']) || text[..link.span.start].ends_with(";;")
                });
                found.extend(links(&uncoloured(text)));
            }
            found.into_iter().map(|link| Target { url: link.url, host: link.host, doubt: None }).collect()
        };
        let streamed: Vec<Target> = shown.streams.iter().flat_map(|stream| targets(&stream.text)).collect();
        let written: Vec<Target> =
            shown.texts.iter().chain(&shown.parts).flat_map(|passage| targets(&passage.text)).collect();
        // A delta that ends inside an allowed host holds no link to another.
        let mut cut_short = HashSet::new();
        if self.is_allow_list() {
            for Target { host, .. } in &streamed {
                cut_short.extend((1..host.len().min(256)).filter_map(|end| host.get(..end)));
            }
        }
        let whole = written.iter().filter(|link| !cut_short.contains(link.host.as_str()));
        let found = Match::any(whole.chain(&streamed).map(|link| self.judge_link(link)));
        if found != Match::No {
            return found;
        }
        // An allowed link at the end of a line does not run on into the next.
        let mut known = HashSet::new();
        if self.is_allow_list() {
            known.extend(written.iter().map(|link| link.host.as_str()));
        }
        let runs_on = |link: &Target| {
            (1..=link.host.len().min(256)).any(|end| link.host.get(..end).is_some_and(|start| known.contains(start)))
        };
        let wrapped = shown.texts.iter().filter(|passage| passage.text.contains('\n'));
        let unwrapped = wrapped.flat_map(|passage| targets(&passage.text.lines().map(str::trim).collect::<String>()));
        let mut unwrapped =
            unwrapped.filter(|link| !runs_on(link) && link.host.contains('.') && self.judge_link(link) != Match::No);
        unwrapped.next().map_or(Match::No, |link| {
            Match::Maybe(format!("the answer may link to {}: that URL is broken over several lines", quote(&link.url)))
        })
    }
}
