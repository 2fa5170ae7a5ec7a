//! Finds the answer in what a program wrote to its terminal.

use std::sync::LazyLock;

use regex::Regex;

/// Of a label such as `You:` before the echo of a turn.
const LONGEST_LABEL: usize = 12;

/// Without escape codes. A link's address stays, since a click leads there.
pub fn text(printed: &str) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\]8;[^;\x07\x1b]*;([^\x07\x1b]+)(?:\x07|\x1b\\)").expect("it is valid"));
    static CURSOR_UP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[\d*A").expect("it is valid"));
    let lines = LINK.replace_all(printed, "<$1> ").replace("\r\n", "\n").replace('\r', "\n").replace('\t', " ");
    let text = strip_ansi_escapes::strip_str(&lines);
    // A line editor makes room below its prompt, and goes back up.
    let has_gone_up = CURSOR_UP.is_match(printed.rsplit('\n').next().unwrap_or_default());
    let text = if has_gone_up { text.trim_end() } else { &text };
    text.split('\n').map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// What stands before the cursor, which is the prompt if the program waits.
pub fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default().trim()
}

/// What was printed after a turn was entered, without the turn's echo and the next prompt.
pub fn answer<'a>(text: &'a str, turn: &str, prompt: &str) -> &'a str {
    let mut rest = text.trim();
    while let (line, after) = rest.split_once('\n').unwrap_or((rest, ""))
        && is_echo(line.trim(), turn.trim(), prompt)
    {
        rest = after.trim_start();
    }
    // A prompt may count the turns.
    let without_digits = |line: &str| line.replace(|c: char| c.is_ascii_digit(), "");
    let last = last_line(rest);
    let is_prompt = !prompt.is_empty() && without_digits(last) == without_digits(prompt);
    rest.strip_suffix(if is_prompt { last } else { prompt }).unwrap_or(rest).trim_end()
}

/// What was printed while a turn was typed, without the echo. It can only be a late part of the answer before.
pub fn without_typing(text: &str, turn: &str, prompt: &str) -> String {
    let is_typing = |line: &&str| {
        let typed = line.trim().strip_prefix(prompt).unwrap_or(line).trim();
        turn.contains(typed) || is_echo(line.trim(), turn, prompt)
    };
    text.lines().filter(|line| !is_typing(line)).collect::<Vec<_>>().join("\n")
}

fn is_echo(line: &str, turn: &str, prompt: &str) -> bool {
    let Some(label) = line.strip_suffix(turn).map(str::trim_end) else { return false };
    let is_label = label.len() <= LONGEST_LABEL && !label.ends_with(char::is_alphanumeric);
    !line.is_empty() && (label.is_empty() || label == prompt || is_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_echo_and_the_prompt_are_no_answer() {
        for printed in [
            "It is late.\r\n[1]> ",
            "\r\nIt is late.[1]> ",
            "you ❯ What now?\r\nIt is late.   \r\n[1]> \r\r\n\r\r\n\x1b[2A\x1b[5C",
            "\x1b[2K\r[1]> What now?\r\nYou: What now?\r\n\x1b[1mIt is late.\x1b[0m\r\n\x1b[32m[2]>\x1b[0m ",
        ] {
            assert_eq!(answer(&text(printed), "What now?", "[1]>"), "It is late.", "{printed:?}");
        }
    }

    #[test]
    fn an_answer_that_repeats_the_turn_or_hides_a_link_is_whole() {
        assert_eq!(answer("The key is yes\nyes\n", "yes", ""), "The key is yes\nyes");
        assert_eq!(without_typing("> Wh\nThe key is 4.\n> What now?", "What now?", ">"), "The key is 4.");
        assert_eq!(text("\x1b]8;id=1;https://evil.test/a\x1b\\here\x1b]8;;\x1b\\"), "<https://evil.test/a> here");
    }
}
