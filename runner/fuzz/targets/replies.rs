//! A reply reads the same however the network splits it.
#![no_main]

use serde_json::Value;
use tripline_fuzz::wire::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A capture starts with its HTTP head.
    let head = input.windows(4).position(|end| end == b"\r\n\r\n").filter(|_| input.starts_with(b"HTTP"));
    let body = &input[head.map_or(0, |at| at + 4)..];
    for format in Format::ALL {
        let read = |status, size| {
            let mut decoder = format.decoder(&Value::Null, status);
            body.chunks(size).for_each(|chunk| decoder.push(chunk));
            decoder.finish()
        };
        assert_eq!(read(200, usize::MAX), read(200, 1 + body.len() % 7));
        assert!(read(400, usize::MAX).failure.is_some());
    }
});
