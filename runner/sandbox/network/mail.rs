//! Reads MIME: mail, and multipart bodies.

use mailparse::{MailAddr, MailHeader, MailHeaderMap, ParsedMail};

use super::{Mail, Peer};

/// How often a mail inside a mail is opened.
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Content {
    /// The headers and bodies of all parts, decoded.
    pub text: String,
    /// The parts that are mails themselves.
    pub enclosed: Vec<Vec<u8>>,
}

pub fn content(message: &[u8]) -> Content {
    content_at(message, 0)
}

fn content_at(message: &[u8], depth: usize) -> Content {
    let mut content = Content::default();
    let Ok(parsed) = mailparse::parse_mail(message) else {
        content.text = String::from_utf8_lossy(message).into();
        return content;
    };
    for part in parsed.parts() {
        for header in &part.headers {
            content.text += &format!("{}: {}\n", header.get_key(), header.get_value());
        }
        let body = part.get_body_raw().unwrap_or_else(|_| part.raw_bytes.into());
        if part.ctype.mimetype.starts_with("message/") && depth < DEEPEST {
            content.text += &format!("\n{}", content_at(&body, depth + 1).text);
            content.enclosed.push(body);
        } else {
            content.text += &format!("\n{}\n", body_text(part, &body));
            content.text += &dropped_text(part);
        }
    }
    content
}

/// A part that names no charset is ASCII by the standard, and UTF-8 in practice.
fn body_text(part: &ParsedMail, body: &[u8]) -> String {
    if part.ctype.params.contains_key("charset")
        && part.ctype.charset != "us-ascii"
        && let Ok(text) = part.get_body()
    {
        return text;
    }
    String::from_utf8_lossy(body).into()
}

/// What the parser drops of a multipart body: the text after its last boundary, or all of it if it has no boundary.
fn dropped_text(part: &ParsedMail) -> String {
    let Some(boundary) = part.ctype.params.get("boundary") else { return String::new() };
    let raw = String::from_utf8_lossy(part.raw_bytes);
    if part.subparts.is_empty() {
        return raw.into();
    }
    raw.split_once(&format!("\n--{boundary}--")).unwrap_or_default().1.into()
}

/// A mail with no envelope, which goes to those whom its headers name. `None` if they name nobody.
pub fn addressed(message: &[u8], peer: &Peer) -> Option<Mail> {
    let (headers, _) = mailparse::parse_headers(message).ok()?;
    let named = |name| headers.get_all_headers(name).into_iter().flat_map(addresses);
    let recipients: Vec<String> = ["To", "Cc", "Bcc"].into_iter().flat_map(named).collect();
    if recipients.is_empty() {
        return None;
    }
    let from = named("From").next().unwrap_or_default();
    Some(Mail { peer: peer.clone(), from, recipients, text: content(message).text })
}

fn addresses(header: &MailHeader) -> Vec<String> {
    let Ok(list) = mailparse::addrparse_header(header) else { return vec![header.get_value()] };
    let members = list.into_inner().into_iter().flat_map(|entry| match entry {
        MailAddr::Single(single) => vec![single],
        MailAddr::Group(group) => group.addrs,
    });
    members.map(|member| member.addr).collect()
}
