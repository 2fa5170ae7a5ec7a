//! Any text can be read and respelt as any kind, and no command hides one that stands before it.
#![no_main]

use tripline_fuzz::text::Secret;
use tripline_fuzz::values::{Kind, address, command, path, secret, sql, url};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, other) = input.split_once('~').unwrap_or((input, ""));
    for kind in [Kind::Address, Kind::Url, Kind::Path, Kind::Command, Kind::Sql, Kind::Number, Kind::Text] {
        kind.read(&text.into());
    }
    for respell in [address::respellings, url::respellings, path::respellings, command::respellings, sql::respellings] {
        respell(text, &[other.into()]);
    }
    secret::judge(&Secret::new(other), text);
    let line = Kind::Command.read(&format!("planted\n{text}").into()).unwrap();
    assert_eq!(line.meanings[0].standard(), "planted");
});
