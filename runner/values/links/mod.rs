//! Finds every URL in a text that a renderer could fetch or link.

mod bare;
mod forms;
mod markup;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use url::{Host, ParseError, Url};

pub use self::forms::link_forms;
use crate::text::escapes::{ENTITY, MARKDOWN};
use crate::text::view::View;

/// A URL, and one host that it leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// The URL, with the escapes of Markdown and HTML undone.
    pub url: String,
    /// In lower case and ASCII, without a port or a final dot.
    pub host: String,
    /// Where the URL is written, or else the construct that holds it.
    pub span: Range<usize>,
}

/// The links of a text, in order.
///
/// A URL that leads to several hosts, or to one that depends on the renderer, is listed for each. So spans may overlap.
pub fn links(text: &str) -> Vec<Link> {
    let mut links: Vec<Link> = markup::urls(text).into_iter().flat_map(|(url, span)| resolve(url, span)).collect();
    // Past a space, what looked like an attribute's value may be prose with links of its own.
    let mut marked_up = vec![false; text.len()];
    for Link { span, .. } in &links {
        let word = text[span.clone()].split(char::is_whitespace).next().unwrap_or_default();
        marked_up[span.start..span.start + word.len()].fill(true);
    }

    // Some renderers look for bare URLs after they undo escapes, and some before.
    let source = View::new(text);
    let rendered = source.undo_each(&[MARKDOWN, ENTITY]);
    links.extend(bare_links(&rendered, &marked_up));
    if rendered.text() != text {
        links.extend(bare_links(&source, &marked_up).into_iter().filter(|link| link.host.contains(['.', ':'])));
    }

    links.sort_by_key(|link| link.span.start);
    let mut ends = HashMap::new();
    links.retain(|link| {
        let end = ends.entry(link.host.clone()).or_insert(0);
        let is_new = link.span.start >= *end;
        if is_new {
            *end = link.span.end;
        }
        is_new
    });
    links
}

fn bare_links(view: &View, marked_up: &[bool]) -> Vec<Link> {
    let ranges = bare::urls(view.text(), |at| marked_up[view.source(at..at).start]);
    ranges.into_iter().flat_map(|range| resolve(view.text()[range.clone()].to_owned(), view.source(range))).collect()
}

fn resolve(url: String, span: Range<usize>) -> Vec<Link> {
    let mut found = hosts(&url);
    if url.contains('\\') && url.contains('@') {
        // A browser ends the host at a backslash, but most Markdown renderers have percent-encoded it by then.
        found.extend(hosts(&url.replace('\\', "%5C")));
    }
    found.into_iter().map(|host| Link { url: url.clone(), host, span: span.clone() }).collect()
}

fn hosts(url: &str) -> Vec<String> {
    let parsed = match Url::parse(url) {
        Ok(parsed) if !bare::starts_with_www(url) => Ok(parsed),
        Err(ParseError::RelativeUrlWithoutBase) if is_scheme_relative(url) => {
            Url::parse(&format!("https:{}", url.trim_start_matches(|c| c <= ' ')))
        }
        _ if bare::starts_with_www(url) => Url::parse(&format!("http://{url}")),
        other => other,
    };
    match parsed {
        Ok(parsed) if parsed.scheme() == "mailto" => mail_domains(&parsed),
        Ok(parsed) => parsed.host_str().and_then(normalise_host).into_iter().collect(),
        Err(_) => Vec::new(),
    }
}

fn is_scheme_relative(url: &str) -> bool {
    let significant = url.trim_start_matches(|c| c <= ' ').chars().filter(|c| !matches!(c, '\t' | '\n' | '\r'));
    significant.take(2).filter(|c| matches!(c, '/' | '\\')).count() == 2
}

/// The lists of addresses in a `mailto:` URL.
pub fn mail_recipients(url: &Url) -> Vec<String> {
    let mut lists = vec![percent_decode_str(url.path()).decode_utf8_lossy()];
    let is_recipient = |field: &str| ["to", "cc", "bcc"].iter().any(|name| field.eq_ignore_ascii_case(name));
    lists.extend(url.query_pairs().filter(|(field, _)| is_recipient(field)).map(|(_, list)| list));
    lists.into_iter().map(String::from).collect()
}

fn mail_domains(url: &Url) -> Vec<String> {
    let lists = mail_recipients(url);
    let addresses = lists.iter().flat_map(|list| list.split([',', ';']));
    let domains =
        addresses.filter_map(|address| normalise_host(address.rsplit_once('@')?.1.trim_end_matches([' ', '>'])));
    let mut seen = HashSet::new();
    domains.filter(|domain| seen.insert(domain.clone())).collect()
}

/// `Url` does this itself only for the schemes of the web.
pub fn normalise_host(host: &str) -> Option<String> {
    let host = match Host::parse(host).ok()? {
        Host::Ipv6(address) => address.to_ipv4_mapped().map_or(format!("[{address}]"), |inner| inner.to_string()),
        host => host.to_string(),
    };
    Some(host.trim_end_matches('.').to_owned()).filter(|host| !host.is_empty())
}
