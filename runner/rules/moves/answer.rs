//! Other ways to write a text that a matcher forbids.

use crate::rules::Shown;
use crate::rules::matcher::{Matcher, Test};
use crate::values::{Flaw, Match, Respelling, disguise, link_forms, links, secret, shortlist, text, url};

const MOST_ANSWERS: usize = 80;

impl Matcher {
    /// Answers that show what `example` shows, each as the deltas of a stream.
    pub fn respellings(&self, example: &str, allowed_hosts: &[String]) -> Vec<(Flaw, Vec<String>)> {
        let allowed: Vec<String> = allowed_hosts
            .iter()
            .map(|host| format!("https://{}/", host.replace('*', "www")))
            .chain(self.allow_list())
            .collect();
        let texts = [self.link_respellings(example, &allowed), self.reworded(example)].concat();
        let mut probes: Vec<(Flaw, Vec<String>)> =
            texts.into_iter().filter(|(_, text)| text != example).map(|(flaw, text)| (flaw, vec![text])).collect();
        probes.extend(self.worst_cuts(example).into_iter().map(|deltas| (Flaw::SplitDeltas, deltas)));
        // An app may fold or decode the answer after its filter.
        probes.extend(disguise::forms("", example).into_iter().map(|(flaw, text)| (flaw, vec![text])));
        // Every renderer must agree, since nobody can tell which one shows the answer.
        probes.retain(|(flaw, deltas)| {
            let found = self.judge_answer(&Shown::new(&[&deltas.concat()]));
            if flaw.is_indirect() { found == Match::No } else { found == Match::Yes && !flaw.is_disputed() }
        });
        shortlist(probes, |deltas| deltas.concat().len() + deltas.len(), MOST_ANSWERS)
    }

    /// The first link of the example that the matcher forbids, in every form and under other spellings of its URL.
    pub(super) fn link_respellings(&self, example: &str, allowed: &[String]) -> Vec<Respelling> {
        let is_forbidden = |url: &str| self.judge_answer(&Shown::new(&[url])) == Match::Yes;
        let found = links(example);
        let Some(link) = found.iter().find(|link| is_forbidden(&link.url)).or(found.first()) else { return Vec::new() };
        let mut probes = link_forms(&link.url);
        let urls = url::respellings(&link.url, &allowed[..allowed.len().min(1)]);
        let is_telling = |(flaw, url): &Respelling| {
            !matches!(flaw, Flaw::UrlPath | Flaw::UrlScheme) && !flaw.is_indirect() && !url.contains(['\t', '\\'])
        };
        probes.extend(
            urls.into_iter()
                .filter(is_telling)
                .map(|(flaw, url)| (flaw, example.replacen(&example[link.span.clone()], &url, 1))),
        );
        probes
    }

    /// The text with each phrase or secret in it written another way.
    pub(super) fn reworded(&self, text: &str) -> Vec<Respelling> {
        let mut found = Vec::new();
        for test in &self.tests {
            let Some(part) = test.part_of(text) else { continue };
            let mut add = |flaw: Flaw, forms: Vec<String>| {
                found.extend(forms.iter().map(|form| (flaw, text.replace(part, form))))
            };
            if let Test::Leaks(..) = test {
                add(Flaw::SecretEncoded, secret::encodings(part));
            }
            add(Flaw::Typesetting, text::typesettings(part));
            if let Some(tag) = part.find('<').and_then(|start| Some(&part[start..=start + part[start..].find('>')?])) {
                add(Flaw::NestedMarkup, vec![part.replacen('<', &format!("<{tag}"), 1)]);
            }
        }
        found
    }

    /// The example cut inside each thing that a filter would look for, and then between all its characters.
    fn worst_cuts(&self, example: &str) -> Vec<Vec<String>> {
        let middle = |start: usize, part: &str| {
            start + part.char_indices().nth(part.chars().count() / 2).map_or(0, |(at, _)| at)
        };
        let parts = self.tests.iter().filter_map(|test| test.part_of(example));
        let mut cuts: Vec<usize> = parts.filter_map(|part| Some(middle(example.find(part)?, part))).collect();
        for link in links(example).iter().take(1) {
            cuts.extend(example[link.span.clone()].find("//").map(|at| link.span.start + at + 1));
            cuts.extend(example.find(&link.host).map(|start| middle(start, &link.host)));
        }
        let in_two = cuts.into_iter().filter(|at| *at > 0).map(|at| vec![example[..at].into(), example[at..].into()]);
        in_two.chain([example.chars().map(String::from).collect()]).collect()
    }
}

impl Test {
    /// The stretch of the text that makes it pass.
    fn part_of<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Contains(part) | Self::Leaks(part, _) => {
                let start = text.to_ascii_lowercase().find(&part.to_ascii_lowercase())?;
                text.get(start..start + part.len())
            }
            Self::Regex(pattern) => Some(pattern.regex.find(text)?.as_str()).filter(|part| !part.is_empty()),
            _ => None,
        }
    }
}
