//! Reads a file as text.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;

use crate::disk;
use crate::problem::Problem;

const MAX_CASE_BYTES: u64 = 4 << 20;
const MAX_TEXT_BYTES: u64 = 16 << 20;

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

pub fn read_case(path: &Path) -> Result<String, Problem> {
    read(path, "the file", MAX_CASE_BYTES)
}

/// A file that a case names.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    read(path, path.display(), MAX_TEXT_BYTES)
}

/// `name` is what a problem calls the file.
fn read(path: &Path, name: impl Display, max_bytes: u64) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let file = disk::regular(path).and_then(File::open);
    file.and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes)).map_err(|error| {
        Problem::because(format!("{name} cannot be read ({error})"))
            .fix("check the path, which is relative to the file that names it")
    })?;
    if bytes.len() as u64 > max_bytes {
        return Err(Problem::because(format!("{name} is larger than the limit of {} MiB", max_bytes >> 20))
            .fix("shorten or split it"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(Problem::because(format!("{name} is not UTF-8 text, nor UTF-16 with a byte-order mark"))
            .fix("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}
