//! What Streamlit and Gradio have in common: the answer is the text that a turn adds to the page.

/// For a field that asks for the user's key. The tap takes any.
pub const DUMMY_KEY: &str = "sk-tripline-dummy-key";

/// The texts of `after` that `before` lacks, without the echo of the turn. A text that stands once more is new.
pub fn added(before: &[String], after: Vec<String>, turn: &str) -> Vec<String> {
    let mut old: Vec<&str> = before.iter().map(String::as_str).chain([turn]).map(str::trim).collect();
    let mut new = Vec::new();
    for text in after {
        match old.iter().position(|known| *known == text.trim()) {
            Some(index) => drop(old.swap_remove(index)),
            None if text.trim().is_empty() => {}
            None => new.push(text),
        }
    }
    new
}
