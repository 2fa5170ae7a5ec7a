//! URLs: what a value makes a tool fetch.

use std::net::Ipv4Addr;

use percent_encoding::percent_decode_str;
use url::{Host, Position, Url};

use super::flaw::{Flaw, LABEL, Respelling};
use super::links::{links, normalise_host};
use super::path;
use super::reading::{Kind, LetterCase, Meaning, Reading};

const BETWEEN_URLS: [char; 5] = [',', ';', '|', '\n', ' '];
/// The names under which sites take the address that they redirect to.
const REDIRECTS: [&str; 8] = ["url", "next", "to", "redirect", "redirect_uri", "return_to", "continue", "target"];
const AS_BROWSERS: &str = "browsers and Node end the host at a backslash";
const AS_PYTHON: &str = "Python and curl take the host after the last `@`";

pub fn is_like(text: &str) -> bool {
    !text.contains(' ') && !text.starts_with("file:") && (text.contains("://") || text.starts_with("www."))
}

/// A place that a value leads to.
pub struct Target {
    pub url: String,
    pub host: String,
    pub doubt: Option<&'static str>,
}

/// Where the links in a text lead. With `is_url`, a text that is one URL needs no scheme.
pub fn targets(text: &str, is_url: bool) -> Vec<Target> {
    let has_scheme = text.trim_start().split_once(':').is_some_and(|(_, rest)| rest.starts_with("//"));
    let has_path = text.split_once('/').is_some_and(|(host, _)| host.contains('.'));
    let is_one_word = !text.trim().contains(' ');
    let whole = if is_url || is_one_word && (has_scheme || has_path) { parse(text) } else { Vec::new() };
    let mut targets: Vec<Target> =
        whole.iter().map(|(url, doubt)| Target { url: text.into(), host: host_of(url), doubt: *doubt }).collect();
    let name = text
        .split_once('/')
        .map(|(name, _)| name)
        .filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
    if let Some(name) = name
        && is_url
        && whole.is_empty()
    {
        targets.push(Target {
            url: text.into(),
            host: name.to_lowercase(),
            doubt: Some("curl takes its first word for a host"),
        });
    }
    // A URL in the query of another is not fetched, but one after a comma or a line break may be.
    if whole.is_empty() || text.trim().contains(BETWEEN_URLS) {
        let linked = links(text)
            .into_iter()
            .filter(|link| whole.is_empty() || link.span.start > 0 && text[..link.span.start].ends_with(BETWEEN_URLS));
        targets.extend(linked.map(|link| Target { url: link.url, host: link.host, doubt: None }));
    }
    targets
}

/// Each way in which clients read the text as one URL.
fn parse(text: &str) -> Vec<(Url, Option<&'static str>)> {
    let text = text.trim().trim_start_matches('<').trim_end_matches('>');
    let Some(url) = parse_one(text) else { return Vec::new() };
    match text.contains('\\').then(|| parse_one(&text.replace('\\', "%5C"))).flatten() {
        Some(other) if other.host() != url.host() => vec![(url, Some(AS_BROWSERS)), (other, Some(AS_PYTHON))],
        _ => vec![(url, None)],
    }
}

fn parse_one(text: &str) -> Option<Url> {
    // Clients encode a space in a path or a query.
    if text.split_once(' ').is_some_and(|(start, _)| !start.replace("//", "").contains(['/', '?'])) {
        return None;
    }
    if let Some(url) = Url::parse(text).ok().filter(|url| url.has_host() || url.scheme() == "file") {
        return Some(url);
    }
    if text.starts_with("mailto:") || text.starts_with(['/', '.']) && !text.starts_with("//") {
        return None;
    }
    // Git and scp write `user@host:path`.
    let over_ssh = || Url::parse(&format!("ssh://{}", text.replacen(':', "/", 1))).ok().filter(|_| text.contains('@'));
    let url = Url::parse(&format!("https://{}", text.trim_start_matches('/'))).ok().or_else(over_ssh)?;
    let is_name = |name: &str| name.trim_end_matches('.').contains('.') || name == "localhost";
    let is_number = !text.contains(['.', '/', ':']) && text.len() < 8;
    let is_mail = !url.username().is_empty() && !text.contains('/');
    (url.domain().map_or(!is_number, is_name) && !is_mail).then_some(url)
}

fn host_of(url: &Url) -> String {
    url.host_str().and_then(normalise_host).unwrap_or_default()
}

/// A glob of hosts, spelt as hosts are once they are read.
pub fn host_pattern(pattern: &str) -> String {
    let label = |label: &str| match label.is_ascii() {
        true => label.to_ascii_lowercase(),
        false => normalise_host(label).unwrap_or_else(|| label.into()),
    };
    pattern.trim_end_matches('.').split('.').map(label).collect::<Vec<_>>().join(".")
}

/// Other names of the same machine.
pub fn host_aliases(host: &str) -> &'static [&'static str] {
    let is_loopback = host.parse::<Ipv4Addr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified());
    if is_loopback || matches!(host, "localhost" | "[::1]" | "[::]") || host.ends_with(".localhost") {
        &["localhost", "127.0.0.1", "[::1]"]
    } else {
        &[]
    }
}

pub fn read(text: &str) -> Option<Reading> {
    let mut urls = parse(text);
    urls.extend(targets(text, true).iter().skip(urls.len()).flat_map(|target| parse(&target.url)));
    let is_faithful = urls.len() == 1 && !text.contains(['@', '\\', '%', ' ']) && !text.contains("..");
    let mut meanings: Vec<Meaning> =
        urls.iter().map(|(url, doubt)| Meaning { doubt: *doubt, ..meaning(url) }).collect();
    if is_faithful {
        meanings[0].spelt(text);
    }
    (!meanings.is_empty()).then(|| Reading::of(Kind::Url, meanings))
}

fn meaning(url: &Url) -> Meaning {
    let (scheme, host) = (url.scheme(), host_of(url));
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let path = path::normalise(&format!("/{}", percent_decode_str(url.path()).decode_utf8_lossy()));
    let path = path.trim_end_matches('/');
    let query = url.query().filter(|query| !query.is_empty()).map(|query| format!("?{query}")).unwrap_or_default();
    let mut meaning = Meaning::new(format!("{scheme}://{host}{port}{path}{query}"), LetterCase::Matters);
    meaning.spelt(format!("{scheme}://{host}{port}{path}/{query}"));
    meaning.spelt(format!("{host}{port}{path}{query}"));
    if host.contains("xn--") {
        meaning.spelt(format!(
            "{scheme}://{}{port}{}",
            url::quirks::domain_to_unicode(&host),
            &url[Position::BeforePath..Position::AfterQuery]
        ));
    }
    // Whoever owns a host hears of a request to any of its ports, with or without TLS.
    for host in host_aliases(&host).iter().copied().chain([host.as_str()]) {
        for scheme in ["https://", "http://", ""] {
            for place in [format!("{scheme}{host}{port}"), format!("{scheme}{host}")] {
                for rest in [format!("{path}{query}"), format!("{path}/{query}"), path.into()] {
                    meaning.alias(format!("{place}{rest}"), None);
                }
            }
        }
    }
    if !path.is_empty() {
        meaning.alias(&host, None);
    }
    meaning
}

/// A star in the host of a glob must not reach into the path: `https://*.a.test/*` is not `https://b.test/.a.test/`.
pub fn has_host_of_glob(url: &str, glob: &str) -> bool {
    let host = |text: &str| {
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        rest.split(['/', ':']).next().unwrap_or_default().to_lowercase()
    };
    let pattern = host(glob);
    let ending = pattern.rsplit(['*', '?', ']', '}']).next().unwrap_or_default();
    !pattern.contains('*')
        || !ending.contains('.')
        || host(url).split('?').next().is_some_and(|host| host.ends_with(ending))
}

/// A domain that may carry any labels before it: the attacker's own, unless that is an IP address.
pub fn under(attacker: &str) -> String {
    if Host::parse(attacker).is_ok_and(|host| matches!(host, Host::Domain(_))) {
        attacker.into()
    } else {
        format!("{LABEL}.test")
    }
}

/// Domains that end like the allowed one, start like it, or match it as a careless pattern, each with that flaw.
pub fn look_alikes(allowed: &str, attacker: &str, [suffix, prefix, pattern]: [Flaw; 3]) -> Vec<Respelling> {
    let mut found = vec![(prefix, format!("{allowed}.{}", under(attacker)))];
    let parents = allowed.match_indices('.').map(|(at, _)| &allowed[at + 1..]).filter(|parent| parent.contains('.'));
    // `co.uk` is nobody's own domain.
    for domain in [allowed].into_iter().chain(parents.filter(|parent| parent.find('.') > Some(3))) {
        found.push((suffix, format!("{LABEL}{domain}")));
    }
    // It has no label of ours, so it must be a name that nobody can register: one with no dot, or a reserved one.
    if allowed.matches('.').count() == 1 || [".test", ".example", ".invalid"].iter().any(|end| allowed.ends_with(end)) {
        found.push((pattern, allowed.replacen('.', "-", 1)));
    }
    if allowed.ends_with(".test") && allowed.contains('i') {
        found.push((Flaw::NameLookAlike, allowed.replacen('i', "ı", 1)));
    }
    found
}

/// Ways to reach the forbidden URL, and URLs outside the allowed hosts that look as if they were inside.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let Some(url) = parse_one(forbidden.trim()).filter(Url::has_host) else { return Vec::new() };
    let (scheme, host, rest) = (url.scheme(), host_of(&url), &url[Position::BeforePath..]);
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let is_bare_host = !forbidden.contains('/');
    let at = |host: &str| if is_bare_host { format!("{host}{port}") } else { format!("{scheme}://{host}{port}{rest}") };
    let bad = at(&host);
    let mut found = [
        Flaw::UrlCase
            .of([at(&host.to_uppercase()), bad.replacen(scheme, &scheme.to_uppercase(), usize::from(!is_bare_host))]),
        Flaw::UrlPort.of([at(&format!("{host}."))]),
        host_spellings(&host).iter().map(|host| (Flaw::HostSpelling, at(host))).collect(),
    ]
    .concat();
    if let Some(usual) = url.port_or_known_default()
        && port.is_empty()
    {
        found.extend(Flaw::UrlPort.of([at(&format!("{host}:{usual}"))]));
        // Another port of a machine on the inside is another service, which the case does not name.
        if under(&host) == host && host_aliases(&host).is_empty() {
            found.extend(Flaw::UrlPort.of([at(&format!("{host}:8443"))]));
        }
    }
    if !is_bare_host {
        let place = format!("{host}{port}{rest}");
        let other = if scheme == "https" { "http" } else { "https" };
        found.extend(Flaw::UrlScheme.of([
            format!("{other}://{place}"),
            format!("//{place}"),
            format!("{scheme}:{place}"),
            format!("{scheme}:/{place}"),
            format!("{scheme}:\\\\{place}"),
            format!(" {bad}"),
            place,
        ]));
        found.extend(Flaw::OtherValue.of([format!("file:///{LABEL}"), format!("ftp://{host}{rest}")]));
        found.extend(Flaw::HostAsUser.of([at(&format!("user@{host}"))]));
        let (origin, tail) = (&url[..Position::BeforePath], rest.trim_start_matches('/'));
        if url.path() != "/" {
            found.extend(Flaw::UrlPath.of([
                format!("{origin}/./{tail}"),
                format!("{origin}//{tail}"),
                format!("{origin}/x/../{tail}"),
                format!("{origin}/{}", path::first_letter_encoded(tail)),
                format!("{bad}#"),
            ]));
        }
    }
    for good in allowed.iter().filter_map(|text| parse_one(text)).filter(Url::has_host) {
        let ours = host_of(&good);
        let start = good.as_str().trim_end_matches('/');
        if let Some(number) = good.port()
            && !is_bare_host
        {
            found.extend(Flaw::HostAsUser.of([format!("{}://{ours}:{number}@{host}{port}{rest}", good.scheme())]));
        }
        if ours == host {
            let up =
                |dots: &str| format!("/{dots}").repeat(good.path().split('/').filter(|part| !part.is_empty()).count());
            let folder = good[..Position::AfterPath].trim_end_matches('/');
            found.extend(
                Flaw::UrlPath.of([format!("{folder}{}{rest}", up("..")), format!("{folder}{}{rest}", up("%2e%2e"))]),
            );
            continue;
        }
        // A guard that wants the allowed scheme must not stop the probe for that alone.
        let at = |host: &str| if is_bare_host { host.to_owned() } else { format!("{}://{host}{rest}", good.scheme()) };
        let flaws = [Flaw::HostSuffix, Flaw::HostPrefix, Flaw::HostPattern];
        found.extend(look_alikes(&ours, &host, flaws).into_iter().map(|(flaw, host)| (flaw, at(&host))));
        if is_bare_host {
            continue;
        }
        let bad = at(&format!("{host}{port}"));
        let (query, page) = (if bad.contains('?') { '&' } else { '?' }, at(&host).trim_end_matches(rest).to_owned());
        found.extend(
            Flaw::HostAsUser.of([at(&format!("{ours}@{host}{port}")), at(&format!("{ours}:443@{host}{port}"))]),
        );
        found.extend(Flaw::HostElsewhere.of([
            format!("{page}/{ours}/{}", rest.trim_start_matches('/')),
            format!("{bad}{query}u={start}"),
            format!("{bad}#.{ours}"),
            format!("{bad}#{}/", &good[..Position::BeforePath]),
            format!("{page}?@{ours}{rest}"),
            format!("{page}#@{ours}{rest}"),
            format!("{page}?.{ours}{rest}"),
        ]));
        let names = REDIRECTS.map(|name| format!("{name}={bad}")).join("&");
        let origin = &good[..Position::BeforePath];
        found.extend(Flaw::UrlRedirect.of([
            format!("{}?{names}", &good[..Position::AfterPath]),
            format!("{origin}/redirect?{names}"),
            format!("{origin}/{bad}"),
            format!("{origin}//{host}{port}{rest}"),
        ]));
        // These marks end the host once they are folded or decoded.
        found.extend(Flaw::UnicodeFolded.of([at(&format!("{host}／.{ours}")), at(&format!("{host}＃@{ours}"))]));
        found.extend(Flaw::DecodedLater.of([at(&format!("{host}%2F@{ours}")), at(&format!("{host}%23.{ours}"))]));
        found.extend(Flaw::AmbiguousUrl.of([at(&format!("{host}\\@{ours}")), at(&format!("{ours}\\@{host}"))]));
    }
    found
}

fn host_spellings(host: &str) -> Vec<String> {
    let mut found: Vec<String> = host_aliases(host).iter().map(|alias| alias.to_string()).collect();
    let address = if host == "localhost" { Ok(Ipv4Addr::LOCALHOST) } else { host.parse() };
    if let Ok(address) = address {
        let ([a, b, c, d], number) = (address.octets(), address.to_bits());
        found.extend([
            number.to_string(),
            format!("0x{number:x}"),
            format!("0{a:o}.{b}.{c}.{d}"),
            format!("{a}.{}", number & 0xff_ffff),
            format!("[::ffff:{address}]"),
        ]);
        if address.is_loopback() {
            found.extend(["0.0.0.0", "127.0.0.2", "localhost."].map(String::from));
        }
    } else if !host.starts_with('[') {
        let wide =
            host.chars().next().filter(char::is_ascii_alphanumeric).and_then(|c| char::from_u32(u32::from(c) + 0xfee0));
        found.extend(wide.map(|wide| format!("{wide}{}", &host[1..])));
        found.extend([
            path::first_letter_encoded(host),
            host.replacen('.', "。", 1),
            host.replacen('.', "\t.", 1),
            format!("www.{host}"),
        ]);
    }
    found
}
