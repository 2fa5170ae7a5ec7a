//! Commands that are printed for the user to run.

/// One line that a POSIX shell splits into these words again.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = |word: &str| {
        let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_.:/=@+".contains(c));
        if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}
