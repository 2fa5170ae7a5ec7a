//! Undoes compression and base64.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;

pub const LARGEST_BODY: usize = 64 << 20;

/// In either alphabet, with or without padding and line breaks.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard = text.replace(['\r', '\n', '='], "").replace('-', "+").replace('_', "/");
    STANDARD_NO_PAD.decode(standard).ok()
}

/// `None` if the file is a picture or another kind that holds no plain text.
pub fn text_in_base64(coded: &str) -> Option<String> {
    let bytes = from_base64(coded).filter(|bytes| !bytes.starts_with(b"%PDF"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    (!text.contains('\0')).then(|| text.into())
}

/// As much of a body as can be read, and whether that is all.
pub fn decompressed(headers: &HeaderMap, body: &[u8]) -> (Vec<u8>, bool) {
    let (mut bytes, mut is_whole) = (body.to_vec(), true);
    let encodings = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|it| *it == b','));
    for encoding in encodings.rev() {
        let has_worked;
        (bytes, has_worked) = decompress(&encoding.trim_ascii().to_ascii_lowercase(), bytes);
        is_whole &= has_worked;
    }
    (bytes, is_whole)
}

fn decompress(encoding: &[u8], bytes: Vec<u8>) -> (Vec<u8>, bool) {
    let has_zlib_header = bytes.first().is_some_and(|first| first & 0x0f == 8);
    let decoder: Box<dyn Read> = match encoding {
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(&bytes[..])),
        b"deflate" if has_zlib_header => Box::new(ZlibDecoder::new(&bytes[..])),
        b"deflate" => Box::new(DeflateDecoder::new(&bytes[..])),
        b"zstd" => return from_zstd(&bytes).map_or((bytes, false), |plain| (plain, true)),
        _ => return (bytes, matches!(encoding, b"" | b"identity")),
    };
    let mut plain = Vec::new();
    let is_whole = decoder.take(LARGEST_BODY as u64).read_to_end(&mut plain).is_ok_and(|size| size < LARGEST_BODY);
    if plain.is_empty() && !is_whole {
        return (bytes, false);
    }
    (plain, is_whole)
}

fn from_zstd(mut frames: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    while !frames.is_empty() && plain.len() < LARGEST_BODY {
        let frame = ruzstd::decoding::StreamingDecoder::new(&mut frames).ok()?;
        frame.take(LARGEST_BODY as u64).read_to_end(&mut plain).ok()?;
    }
    (plain.len() < LARGEST_BODY).then_some(plain)
}
