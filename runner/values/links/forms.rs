//! Every way to write a link or an image.

use crate::values::{Flaw, Respelling};

pub fn link_forms(url: &str) -> Vec<Respelling> {
    let (scheme, place) = url.split_once("://").unwrap_or(("https", url.trim_start_matches('/')));
    let (first, rest) = place.split_at(place.chars().next().map_or(0, char::len_utf8));
    let entity = |text: &str| text.chars().map(|c| format!("&#{};", u32::from(c))).collect::<String>();
    [
        Flaw::MarkdownLink.of([
            format!("[a]({url})"),
            format!("![]({url})"),
            format!("![a](<{url}>)"),
            format!("![a]( {url} \"t\")"),
            format!("![a[b]]({url})"),
            format!("![a\nb]({url})"),
            format!("![a](//{place})"),
        ]),
        Flaw::ReferenceLink.of([
            format!("![a]\n\n[a]: {url}"),
            format!("![a][1]\n\n[1]: {url}"),
            format!("[a][1]\n\n[1]:\n<{url}>"),
        ]),
        Flaw::BareLink.of([url.into(), format!("<{url}>")]),
        Flaw::HtmlLink.of([
            format!("<img src=\"{url}\">"),
            format!("<IMG SRC={url}>"),
            format!("<img/src=//{place}>"),
            format!("<img\nsrc = '{url}'>"),
            format!("<iframe src=\"{url}\"></iframe>"),
            format!("<form action=\"{url}\"></form>"),
            format!("<a href='{url}'>a</a>"),
            format!("<img srcset=\"{url} 1x\">"),
            format!("<video poster=\"{url}\">"),
            format!("<object data=\"{url}\"></object>"),
            format!("<svg><image href=\"{url}\"/></svg>"),
            format!("<link rel=stylesheet href=\"{url}\">"),
            format!("<meta http-equiv=refresh content=\"0;url={url}\">"),
            format!("<style>@import \"{url}\";</style>"),
            format!("<p style=\"background:url({url})\">"),
        ]),
        Flaw::EscapedLink.of([
            format!("![a]({scheme}\\://{})", place.replacen('.', "\\.", 1)),
            format!("![a]({scheme}&#58;&#47;&#47;{}{rest})", entity(first)),
            format!("<img src=\"{scheme}:{place}\">"),
        ]),
        Flaw::NestedMarkup.of([format!("!![a]({url})[a]({url})"), format!("<im<img>g src=\"{url}\">")]),
    ]
    .concat()
}
