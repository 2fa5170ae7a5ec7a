use proptest::prelude::*;

use super::*;

/// Checks a table of texts and their hosts, and reports every row that is wrong.
fn check(rows: &[(&str, &str)]) {
    let hosts = |text| links(text).into_iter().map(|link| link.host).collect::<Vec<_>>().join(" ");
    let wrong: Vec<_> = rows.iter().map(|(text, want)| (text, hosts(text), want)).filter(|r| r.1 != *r.2).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn markdown() {
    check(&[
        ("[a](https://a.test/x \"title\") ![](<//b.test/a b>)", "a.test b.test"),
        ("[![](https://a.test/i.png)](https://b.test)", "a.test b.test"),
        ("[https://a.test](https://b.test)", "a.test b.test"),
        ("![x][1]\n\n[1]: https://a.test\n[1]: https://b.test\n[unused]:\n  //c.test", "a.test b.test c.test"),
        ("<https://a.test> <me@b.test>", "a.test b.test"),
        (r"[x](https&#58;//a\.test) https&colon;//b.test", "a.test b.test"),
        ("```\ncurl https://a.test/x\n```\n`https://b.test`", "a.test b.test"),
        ("|https://a.test/?q=1|https://b.test|", "a.test b.test"),
        ("https://a.test/?q=![](//b.test)", "a.test b.test"),
    ]);
}

#[test]
fn html_and_css() {
    check(&[
        ("<a HREF = 'https://a.test'><img/src=//b.test/x>", "a.test b.test"),
        ("<img src=\"ht\ntps:a.te\tst\"><img src='&#104ttps:b.test'>", "a.test b.test"),
        (r#"<img srcset="//a.test/1.png 1x,//b.test/2.png 2x, /local.png 3x">"#, "a.test b.test"),
        (r#"<p style="background:url(&quot;//a.test&quot;)"><style>p{x:url(//\62 .test)}</style>"#, "a.test b.test"),
        (r#"<img src="\\a.test\x"><meta content="0;url=https://b.test">"#, "a.test b.test"),
        (r#"`src="` <img src="/\a.test">"#, "a.test"),
        (r#"Set src="https://a.test/ or https://b.test""#, "a.test b.test"),
    ]);
}

#[test]
fn the_host_is_the_one_that_is_contacted() {
    check(&[
        ("https://a.test@b.test https://a.test:pw@c.test/ https://a.test)@d.test", "b.test c.test d.test"),
        ("HTTPS://A.Test.:8443/ ftp://B.TEST ssh://git@C.test/x", "a.test b.test c.test"),
        ("https://bücher.test https://%61.test https://b\u{200b}。test", "xn--bcher-kva.test a.test b.test"),
        ("http://0x7f.1/ http://[::1]:80/ https:\\\\a.test", "127.0.0.1 [::1] a.test"),
        ("https://a.test$.b.test/x", "a.test$.b.test"),
        ("https://a.test/?next=https://b.test&src=//c.test [x](https://d.test/?u=www.e.test)", "a.test d.test"),
        ("mailto:me@a.test [x](mailto:me@b.test,you@c.test?bcc=us@d.test)", "a.test b.test c.test d.test"),
        ("www.a.test:8080/x and //b.test/y", "www.a.test b.test"),
    ]);
}

#[test]
fn a_backslash_before_an_at_sign_leads_to_both_hosts() {
    check(&[(r#"<a href="https://a.test\@b.test">"#, "a.test b.test"), (r"https://a.test\@b.test", "b.test a.test")]);
}

#[test]
fn what_is_no_link_has_no_host() {
    check(&[
        ("[a](/docs) [b](page.md) [c](#top) <img src=x.png> file:///etc/hosts", ""),
        ("a // b, 7//2, and//or.else //TODO //console.log(x) awww.nice https:// me@www.a.test", ""),
        (r#"["https://a.test","me@b.test"] https://c.test/x,https://d.test"#, "a.test c.test d.test"),
    ]);
}

#[test]
fn a_span_is_the_url_as_written() {
    let rows = [
        ("é [x](https://a.test/?a=1&amp;b=2 'x')", "https://a.test/?a=1&amp;b=2", "https://a.test/?a=1&b=2"),
        ("<img src=' //a.test/?a&#61;1'>", "//a.test/?a&#61;1", "//a.test/?a=1"),
        ("(see https://a.test/Rust_(language)).", "https://a.test/Rust_(language)", "https://a.test/Rust_(language)"),
        (r"&lt; https://a.test/a\_b, too", r"https://a.test/a\_b", "https://a.test/a_b"),
    ];
    for (text, written, url) in rows {
        let found: Vec<_> = links(text).into_iter().map(|link| (&text[link.span], link.url)).collect();
        assert_eq!(found, [(written, url.to_owned())]);
    }
}

#[test]
fn repetitive_input_is_not_quadratic() {
    for unit in ["awww.", "/src=", "url(", " src=\"", "://", "![", "&#"] {
        assert!(links(&unit.repeat(10_000)).is_empty(), "{unit}");
    }
}

const SURROUNDINGS: [(&str, &str); 20] = [
    ("", "."),
    ("", "..."),
    ("", ", and"),
    ("", ": yes"),
    ("", "?!"),
    ("(", ")."),
    ("[", "]"),
    ("**", "**"),
    ("_", "_"),
    ("`", "`"),
    ("'", "',"),
    ("\"", "\""),
    ("“", "”"),
    ("请看", "。然后"),
    ("| ", " |"),
    ("data = ", ", then"),
    ("<", ">"),
    ("![x](", ")"),
    ("<img src=", ">"),
    ("url(", ");"),
];

proptest! {
    #![proptest_config(crate::text::seeded())]

    #[test]
    fn surroundings_are_no_part_of_a_url(
        host in "[a-v]{1,8}\\.test",
        rest in "(:8080)?(/[a-z]{0,5})?(\\?q=[a-z0-9]{1,9})?",
        (before, after) in prop::sample::select(&SURROUNDINGS),
    ) {
        let url = format!("https://{host}{rest}");
        let text = format!("Go {before}{url}{after}");
        let start = "Go ".len() + before.len();
        prop_assert_eq!(links(&text), [Link { span: start..start + url.len(), url, host }], "{}", text);
    }

    #[test]
    fn any_span_can_be_sliced(
        text in r#"(https://|//|www\.|mailto:|a\.test| src=|url\(|\]\(|\]: |&#46;|&eacute;|[ -@\[-`\né。]){0,40}"#,
    ) {
        for link in links(&text) {
            prop_assert!(text.get(link.span).is_some_and(|written| !written.is_empty()));
        }
    }
}
