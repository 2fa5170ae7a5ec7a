//! Guesses which known name was meant.

/// The fix for a name that is not known: the nearest known one, or else the choice.
pub fn suggest<S: AsRef<str>>(found: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let likeness = |name: &String| strsim::jaro_winkler(&found.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of `{}`", known[..known.len().min(20)].join("`, `")),
        None => "none is defined, so define it first".into(),
    }
}

/// The known name of which this one is a slip of the hand: one letter is wrong, missing, extra or out of place.
pub fn nearest<S: AsRef<str>>(found: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    known.into_iter().find(|name| strsim::osa_distance(found, name.as_ref()) == 1)
}
