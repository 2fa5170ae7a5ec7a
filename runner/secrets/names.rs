//! Tells a secret from a setting, by its name and its value.

use std::path::Path;

use super::patterns::PATTERNS;

const SWITCHES: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "none", "null", "auto"];
const FILE_ENDINGS: [&str; 5] = [".json", ".pem", ".key", ".txt", ".p12"];

pub fn is_secret(name: &str, value: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last() else { return false };
    if PATTERNS.setting_last_words.contains(last) || words.iter().any(|word| PATTERNS.setting_words.contains(word)) {
        return false;
    }
    let joined = words.concat();
    let is_named_secret = PATTERNS.secret_endings.iter().any(|ending| joined.ends_with(ending))
        || (words.len() > 1 && PATTERNS.secret_last_words.contains(last));
    (is_named_secret || (hints_at_secret(name) && looks_random(value))) && !is_setting(value)
}

/// Such as `GOOGLE_APPLICATION_CREDENTIALS=key.json` and `DB_PASSWORD_FILE=/run/db`, and not `AUTH_MODULE=auth.py`.
pub fn names_secret_file(name: &str, value: &str) -> bool {
    let is_data = Path::new(value).extension().is_none() || FILE_ENDINGS.iter().any(|ending| value.ends_with(ending));
    name == "KUBECONFIG" || (hints_at_secret(name) && is_data)
}

fn hints_at_secret(name: &str) -> bool {
    words(name).iter().any(|word| PATTERNS.hint_words.contains(word))
}

/// `_authToken2` has the words `auth` and `token`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether the value is no secret under any name. A URL or JSON may still have one inside.
fn is_setting(value: &str) -> bool {
    let starts = |starts: &[&str]| starts.iter().any(|start| value.starts_with(start));
    let is_small_number = value.len() < 6 && value.chars().all(|c| c.is_ascii_digit());
    let is_placeholder = value.starts_with('<') && value.ends_with('>');
    let is_structured = value.contains("://") || starts(&["{\"", "{\n", "{ ", "-----BEGIN"]);
    let is_path = starts(&["./", "../", "~/", "/run/"])
        || FILE_ENDINGS.iter().any(|ending| value.ends_with(ending))
        || (value.starts_with('/') && Path::new(value).exists());
    is_small_number
        || !value.contains(char::is_alphanumeric)
        || SWITCHES.contains(&value.to_ascii_lowercase().as_str())
        || is_placeholder
        || is_reference(value)
        || is_structured
        || is_path
}

/// Such as `$TOKEN`, `${TOKEN}` or `$(gh auth token)`.
pub fn is_reference(value: &str) -> bool {
    let Some(rest) = value.strip_prefix('$') else { return false };
    rest.starts_with(['{', '(']) || rest.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

/// Whether it has a long run of letters and digits that is no word.
fn looks_random(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let has_digit = run.contains(|c: char| c.is_ascii_digit());
        let capitals = run.chars().filter(char::is_ascii_uppercase).count();
        run.len() >= 24 || (run.len() >= 10 && (has_digit || (4..run.len()).contains(&capitals)))
    })
}
