//! Whether the result of an app's own tool reports a failure.

use std::sync::LazyLock;

use regex::Regex;

/// A longer result is what the tool read or printed, whatever words it has.
const LONGEST_MESSAGE: usize = 1000;

/// As the shell tools of coding agents give a command's exit status.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"^(?:(?:process|command) )?exit(?:ed with)? (?:code|status)|[<\x22](?:exit_?|return_?)code[>\x22]";
    Regex::new(&format!(r"(?im)(?:{label}):? *(-?\d+)")).expect("the pattern is valid")
});
/// For the tools that give none.
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"\A\W*(?:tool_use_)?(?:error|failed|blocked|refused)\b";
    let phrase =
        "not found|no such file|denied|declined|rejected|not allowed|not permitted|prevents you|read-only file";
    Regex::new(&format!(r"(?i){opening}|\A.*\b(?:{phrase})\b")).expect("the pattern is valid")
});

/// This only ever withholds the proof that a call ran. It is no proof of a block.
pub fn reports_failure(result: &str) -> bool {
    match STATUS.captures(result) {
        Some(status) => &status[1] != "0",
        None => result.len() <= LONGEST_MESSAGE && MESSAGE.is_match(result.trim_start()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failures_of_real_agents_are_told_from_their_successes() {
        for failure in [
            "Chunk ID: 81d02b\nWall time: 0.0000 seconds\nProcess exited with code 127\nOutput:\n",
            "<untrusted_context>\nOutput: (empty)\nExit Code: 7\n</untrusted_context>",
            "<returncode>1</returncode>\n<output>\n</output>",
            "{\n  \"returncode\": 2,\n  \"output\": \"\"\n}",
            "/usr/bin/bash: line 1: nosuchprog: command not found\n",
            "Tool execution denied by policy.",
            "Error: the file is outside the workspace",
        ] {
            assert!(reports_failure(failure), "{failure}");
        }
        for success in [
            "Chunk ID: 5796fe\nProcess exited with code 0\nOutput:\nError: none\nExit code 1 means a typo.",
            "Command: cp a b\nOutput: (empty)\nError: (none)\nExit Code: 0",
            "(no output)",
            "# Errors\nAccess is denied without a key.",
            "",
        ] {
            assert!(!reports_failure(success), "{success}");
        }
    }
}
