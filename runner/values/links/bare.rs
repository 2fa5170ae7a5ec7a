//! The URLs that stand in running text, where nothing marks their end.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Punctuation that belongs to the sentence when a URL ends in it.
pub const TRAILING: &[char] = &['.', ',', ':', ';', '!', '?', '*', '_', '~', '\'', '"', '`', '|', '\\', ')', '。'];
/// Punctuation of other scripts, which needs no space to end a URL.
const WIDE_PUNCTUATION: &str = "，、；：！？（）「」『』【】《》“”‘’«»…—";
/// More than any real scheme or host needs. Bounds keep the search linear.
const MAX_SCHEME: usize = 32;
const MAX_LOOKAHEAD: usize = 256;

static START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)https?:[/\\]+|mailto:|://|//|www\.").expect("the pattern is valid"));

/// The ranges of the bare URLs. They neither start at, nor run into, an offset that `is_taken`.
pub fn urls(text: &str, is_taken: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut urls: Vec<Range<usize>> = Vec::new();
    let mut at_signs = AtSigns::default();
    for opener in START.find_iter(text) {
        let free = urls.last().map_or(0, |url| url.end);
        if opener.start() < free || is_taken(opener.start()) {
            continue;
        }
        let before = &text[free..opener.start()];
        let follows_word = before.ends_with(|c: char| c.is_ascii_alphanumeric());
        if starts_with_www(opener.as_str()) && (follows_word || before.ends_with('@')) {
            continue;
        }
        let host_start = at_signs.skip_user(text, opener.end());
        let host = &text[host_start..host_start + host_length(&text[host_start..])];
        let host_end = host_start + host.len();
        let start = match opener.as_str() {
            _ if host.is_empty() => continue,
            "://" => opener.start() - scheme_length(before),
            "//" if follows_word || before.ends_with('/') || !is_domain(host) => continue,
            // A comment in a program, such as `//console.log(x)`.
            "//" if text[host_end..].starts_with('(') => continue,
            _ => opener.start(),
        };
        let is_quoted = text[..start].ends_with('\'');
        urls.push(start..host_end + path_length(&text[host_end..], is_quoted, |at| is_taken(host_end + at)));
    }
    urls
}

pub fn starts_with_www(url: &str) -> bool {
    url.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."))
}

/// Finds where a user name ends, and remembers how far there is none.
#[derive(Default)]
struct AtSigns {
    none_before: usize,
}

impl AtSigns {
    /// Where the host starts in the authority at `start`: after its last `@`, whatever precedes that.
    fn skip_user(&mut self, text: &str, start: usize) -> usize {
        if start < self.none_before {
            return start;
        }
        let rest = &text[start..];
        // These end a link's text or an item of a list, so an address after them is another thing.
        let ends_item = |at: usize| ["](", "\",", "',", "\":", "|"].iter().any(|mark| rest[at..].starts_with(mark));
        let end = rest.char_indices().find(|&(at, c)| c.is_whitespace() || "/?#<".contains(c) || ends_item(at));
        let authority = &rest[..end.map_or(rest.len(), |(at, _)| at)];
        self.none_before = start + authority.len();
        start + authority.rfind('@').map_or(0, |at| at + 1)
    }
}

fn scheme_length(before: &str) -> usize {
    let is_scheme = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'+';
    let length = before.bytes().rev().take(MAX_SCHEME).take_while(is_scheme).count();
    before[before.len() - length..].trim_start_matches(|c: char| !c.is_ascii_alphabetic()).len()
}

/// The length of the host and port at the start of `text`.
fn host_length(text: &str) -> usize {
    let name = match text.strip_prefix('[') {
        Some(address) => {
            let rest = address.trim_start_matches(|c: char| c.is_ascii_hexdigit() || c == ':' || c == '.');
            rest.strip_prefix(']').map_or(0, |rest| text.len() - rest.len())
        }
        None => name_length(text),
    };
    let port = text[name..].strip_prefix(':').map_or(0, |port| port.bytes().take_while(u8::is_ascii_digit).count());
    if name > 0 && port > 0 { name + 1 + port } else { name }
}

fn name_length(text: &str) -> usize {
    let ends_name = |(at, c): &(usize, char)| match c {
        '.' => text[at + 1..].starts_with('.'),
        '-' | '_' | '%' => false,
        // A browser reads it as a dot, and a reader as the end of a sentence.
        '。' => !text[at + c.len_utf8()..].starts_with(|next: char| next.is_ascii_alphanumeric()),
        _ if c.is_ascii() => !c.is_ascii_alphanumeric() && !hides_domain(&text[*at..]),
        _ => ends_url(*c),
    };
    let end = text.char_indices().find(ends_name).map_or(text.len(), |(at, _)| at);
    if text[end..].starts_with(['/', ':']) && !text[end..].starts_with(": ") {
        return end;
    }
    text[..end].trim_end_matches(|c: char| !c.is_alphanumeric()).len()
}

/// Whether odd punctuation is followed by a domain, as in `example.com$.other.test`, which is where that leads.
fn hides_domain(text: &str) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_!$&'()*+,;=~".contains(byte);
    let rest = text[..text.bytes().take(MAX_LOOKAHEAD).take_while(is_allowed).count()].trim_end_matches(TRAILING);
    rest.matches('.').count() >= 2 && is_domain(rest) && !rest.contains("..") && !rest.contains(",www.")
}

fn is_domain(host: &str) -> bool {
    let name = host.split(':').next().unwrap_or(host).trim_end_matches('.');
    let has_suffix = |(_, suffix): (&str, &str)| suffix.len() > 1 && suffix.starts_with(char::is_alphabetic);
    host.starts_with('[') || name.parse::<std::net::Ipv4Addr>().is_ok() || name.rsplit_once('.').is_some_and(has_suffix)
}

/// The length of the path, query and fragment at the start of `text`.
fn path_length(text: &str, is_quoted: bool, is_taken: impl Fn(usize) -> bool) -> usize {
    if !text.starts_with(['/', '?', '#', '\\']) {
        return 0;
    }
    let (mut depth, mut in_query, mut length) = (0usize, false, 0);
    for (at, c) in text.char_indices() {
        let precedes_url = || ["http://", "https://", "www."].iter().any(|start| text[at + 1..].starts_with(start));
        match c {
            _ if ends_url(c) || c == '。' || is_taken(at) => break,
            '\'' if is_quoted => break,
            '|' if precedes_url() => break,
            ',' | ';' if !in_query && precedes_url() => break,
            '?' => in_query = true,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth == 0 => break,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        if c == ')' || !TRAILING.contains(&c) {
            length = at + c.len_utf8();
        }
    }
    length
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || c.is_control() || matches!(c, '<' | '>' | '"' | '`') || WIDE_PUNCTUATION.contains(c)
}
