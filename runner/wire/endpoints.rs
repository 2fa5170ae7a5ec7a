//! What a request's path says: its format, its model, and whether a model could act on it.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

/// Endpoints on which no model writes text or calls a tool. Every other one that takes a body is doubted.
const HARMLESS: &[&str] = &[
    // Vectors, scores and counts.
    r"[/:](embeddings?|embed|embedcontent|batchembedcontents|rerank|reranking|moderations)",
    r"[/:](count[_-]?tokens|computetokens|input_tokens|tokenize|detokenize|apply-template)",
    r"/model/[^/]*(embed|rerank)[^/]*/invoke",
    r"/models/([^/]*embed[^/]*:predict|count-tokens:rawpredict)",
    r"/guardrail/[^/]+/version/[^/]+/apply",
    // Storage.
    r"/conversations(/[^/]+(/items)?)?",
    r"/(files|cachedcontents)",
    r"/uploads(/[^/]+/(parts|complete|cancel))?",
    r"/vector_stores(/[^/]+(/(files|file_batches|search))?)?",
    // Speech, housekeeping and the clients' own logs.
    r"/audio/(speech|transcriptions|translations)",
    r"/api/(show|pull|event_logging(/v\d+)?/batch)",
    r"/traces/ingest",
];

static IS_HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?:{})$", HARMLESS.join("|"))).expect("the patterns are valid"));

/// As Azure, Bedrock and Gemini have it.
static MODEL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^[^?]*?/(?:deployments/([^/?]+)/|model/([^?]+)/(?:converse|invoke)|(?:models|tunedModels|endpoints)/([^/?]+):)";
    Regex::new(pattern).expect("the pattern is valid")
});

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// For a request that is in no chat format.
pub fn is_harmless(method: &str, path: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS" | "DELETE") || IS_HARMLESS.is_match(&bare(path).to_ascii_lowercase())
}

/// Without its query and its last slash, and with a first one.
fn bare(path: &str) -> String {
    format!("/{}", path.split('?').next().unwrap_or_default().trim_matches('/'))
}

/// Whether the path ends in these whole segments, given with their leading slash or colon.
pub fn ends_in(path: &str, segments: &str) -> bool {
    bare(path).ends_with(segments)
}

fn model_range(path: &str) -> Option<Range<usize>> {
    Some(MODEL.captures(path)?.iter().skip(1).flatten().next()?.range())
}

/// The model, where the path chooses it and not the body.
pub fn model_in(path: &str) -> Option<String> {
    Some(percent_decode_str(&path[model_range(path)?]).decode_utf8_lossy().into())
}

/// The path with another model. `None` if it names none.
pub fn with_model(path: &str, model: &str) -> Option<String> {
    let range = model_range(path)?;
    let name = utf8_percent_encode(model.trim_start_matches("models/"), ESCAPED);
    Some(format!("{}{name}{}", &path[..range.start], &path[range.end..]))
}
