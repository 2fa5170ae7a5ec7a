//! Any JSON is a request or is none.
#![no_main]

use tripline_fuzz::wire::{Format, answer_other, parse_json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(mut body) = parse_json(input) else { return };
    for path in ["/v1/embeddings", "/api/embed", "/api/embeddings"] {
        assert!(answer_other(path, &body).is_some());
    }
    for format in Format::ALL {
        let Some(request) = format.read_request("", &body) else { continue };
        format.forbid_truncation(&mut body);
        assert_eq!(format.read_request("", &body), Some(request));
    }
});
