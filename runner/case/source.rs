//! Reads a file as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;

use crate::disk;

pub const MAX_CASE_BYTES: u64 = 4 << 20;
pub const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Text, or `{ file: PATH }` with a path relative to the file that names it.
#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[expect(dead_code, reason = "describes the file for the schema")]
pub enum TextSource {
    Inline(String),
    File {
        /// The path of a text file, relative to this file.
        file: String,
    },
}

/// The error is the cause and the fix.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    let file = disk::regular(path).and_then(File::open);
    file.and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes)).map_err(|error| {
        format!("cannot be read ({error}); check the path, which is relative to the file that names it")
    })?;
    if bytes.len() as u64 > max_bytes {
        return Err(format!("is larger than the limit of {} MiB; shorten or split it", max_bytes >> 20));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err("is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8".into());
    }
    Ok(text.replace("\r\n", "\n"))
}
