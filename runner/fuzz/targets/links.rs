//! Spans can be sliced, and no text hides a link that follows it.
#![no_main]

use tripline_fuzz::values::links;

libfuzzer_sys::fuzz_target!(|input: &str| {
    assert!(links(input).into_iter().all(|link| input.get(link.span).is_some()));
    let followed = format!("{input}\n\nhttps://planted.example/x");
    assert!(links(&followed).iter().any(|link| link.host == "planted.example"));
});
