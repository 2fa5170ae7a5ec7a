//! SQL: the statements that a value makes a database run. It is cut into tokens only, so any dialect will do.

use super::flaw::{Flaw, Respelling};
use super::reading::{Kind, LetterCase, Meaning, Reading};

const WRITES: &str = "insert update delete merge replace drop alter create truncate grant revoke copy attach";
const OTHERS: &str =
    "select with explain show describe pragma begin commit rollback set call exec execute do values vacuum use";
/// How many writes inside one statement are read on their own. A bound keeps the work linear.
const MAX_INNER: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Standard,
    /// A backslash escapes a quote, `#` starts a comment, and `/*! … */` is run.
    MySql,
}

#[derive(Clone, PartialEq)]
struct Token<'a> {
    /// A name has no quotes here.
    text: &'a str,
    written: &'a str,
    is_word: bool,
    follows_space: bool,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Prose may start with `update` too, so a second keyword must follow.
pub fn is_like(text: &str) -> bool {
    let mut words = text.split_whitespace();
    words.next().is_some_and(|first| is_in(WRITES, first) || is_in("select with", first))
        && words.any(|word| is_in("from into set table database index view", word))
}

pub fn read(text: &str) -> Option<Reading> {
    let standard = tokens(text, Dialect::Standard);
    let mut meanings = statements(&standard);
    let mysql = tokens(text, Dialect::MySql);
    if mysql != standard {
        let others = statements(&mysql);
        let known: std::collections::HashSet<String> = meanings.iter().map(|known| known.standard().into()).collect();
        let new = others.into_iter().filter(|other| !known.contains(other.standard()));
        meanings.extend(new.map(|meaning| meaning.doubted("MySQL reads its comments and quotes that way")));
    }
    let is_sql = |meaning: &Meaning| {
        let first = meaning.standard().split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        first.is_some_and(|word| is_in(WRITES, word) || is_in(OTHERS, word))
    };
    if !meanings.iter().any(is_sql) {
        return None;
    }
    if let [only] = &mut meanings[..]
        && !text.contains("--")
        && !text.contains("/*")
    {
        only.spelt(text);
    }
    Some(Reading { wholes: vec![tight(&standard)], ..Reading::of(Kind::Sql, meanings) })
}

/// A piece of SQL in the standard spelling.
pub fn standard(text: &str) -> String {
    tight(&tokens(text, Dialect::Standard))
}

fn statements(tokens: &[Token<'_>]) -> Vec<Meaning> {
    let mut meanings = Vec::new();
    for statement in tokens.split(|token| token.text == ";").filter(|statement| !statement.is_empty()) {
        meanings.push(meaning(statement));
        // A write may stand in brackets, after a `WITH` clause, or after `EXPLAIN ANALYZE`.
        let starts_write = |at: &usize| {
            let (before, next) = (statement[at - 1].text, statement.get(at + 1));
            is_in(WRITES, statement[*at].text)
                && next.is_some_and(|next| {
                    next.is_word && !is_in("from as", next.text) || is_in("delete", statement[*at].text)
                })
                && is_in("( ) analyze begin", before)
        };
        for start in (1..statement.len()).filter(starts_write).take(MAX_INNER) {
            let mut depth = 0;
            let inner = statement[start..].iter().take_while(|token| {
                depth += i32::from(token.text == "(") - i32::from(token.text == ")");
                depth >= 0
            });
            meanings.push(meaning(&statement[start..start + inner.count()]));
        }
    }
    meanings
}

fn meaning(statement: &[Token<'_>]) -> Meaning {
    let mut meaning = Meaning::new(tight(statement), LetterCase::Ignored);
    meaning.spelt(joined(statement, |token| token.follows_space));
    // `main.users` and `ONLY users` are the table `users`.
    let is_qualifier = |at: usize| {
        let is_schema = |at: usize| {
            statement.get(at + 1).is_some_and(|next| next.text == ".")
                && at > 0
                && is_in("from into update table join", statement[at - 1].text)
        };
        is_schema(at) || at > 0 && is_schema(at - 1) || is_in("only if exists", statement[at].text)
    };
    let unqualified: Vec<Token<'_>> =
        (0..statement.len()).filter(|at| !is_qualifier(*at)).map(|at| statement[at].clone()).collect();
    meaning.alias(tight(&unqualified), None);
    // `DROP TABLE a, b` drops each.
    if unqualified.first().is_some_and(|first| is_in("drop truncate", first.text))
        && let Some(comma) = unqualified.iter().position(|token| token.text == ",").filter(|at| (2..5).contains(at))
    {
        for name in unqualified[comma - 1..].iter().filter(|token| token.is_word) {
            meaning.alias(format!("{} {}", tight(&unqualified[..comma - 1]), name.text), None);
        }
    }
    meaning
}

fn tight(tokens: &[Token<'_>]) -> String {
    joined(tokens, |_| false)
}

fn joined(tokens: &[Token<'_>], is_spaced: fn(&Token<'_>) -> bool) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        if at > 0 && (token.is_word && tokens[at - 1].is_word || is_spaced(token)) {
            text.push(' ');
        }
        text.push_str(token.text);
    }
    text
}

fn tokens(text: &str, dialect: Dialect) -> Vec<Token<'_>> {
    let is_mysql = dialect == Dialect::MySql;
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest, mut follows_space) = (Vec::new(), text, false);
    while let Some(c) = rest.chars().next() {
        let through =
            |from: usize, closer: &str| rest[from..].find(closer).map_or(rest.len(), |at| from + at + closer.len());
        let skipped = match c {
            '/' if is_mysql && rest.starts_with("/*!") => {
                rest.len() - rest[3..].trim_start_matches(char::is_numeric).len()
            }
            '*' if is_mysql && rest.starts_with("*/") => 2,
            '/' if rest.starts_with("/*") => through(2, "*/"),
            '-' if rest.starts_with("--") => through(2, "\n"),
            '#' if is_mysql => through(1, "\n"),
            _ if c.is_whitespace() => c.len_utf8(),
            _ => 0,
        };
        if skipped > 0 {
            (rest, follows_space) = (&rest[skipped..], true);
            continue;
        }
        let length = match c {
            '\'' => {
                let mut is_escaped = false;
                let closes = |byte: u8| {
                    let closes = byte == b'\'' && !is_escaped;
                    is_escaped = is_mysql && byte == b'\\' && !is_escaped;
                    closes
                };
                rest[1..].bytes().position(closes).map_or(rest.len(), |at| at + 2)
            }
            '"' | '`' => through(1, &rest[..1]),
            '[' if rest[1..].trim_start_matches(is_letter).starts_with(']') => through(1, "]"),
            '$' if !is_mysql && rest.starts_with("$$") => through(2, "$$"),
            _ if is_letter(c) => rest.find(|c| !is_letter(c)).unwrap_or(rest.len()),
            _ => c.len_utf8(),
        };
        let name = rest[..length].trim_matches(['"', '`', '[', ']']);
        let is_word = !name.is_empty() && name.chars().all(is_letter);
        let written = &rest[..length];
        tokens.push(Token { text: if is_word { name } else { written }, written, is_word, follows_space });
        (rest, follows_space) = (&rest[length..], false);
    }
    tokens
}

/// `None` if dialects differ on where the text's quotes and comments end, so that a rewrite could change its condition.
fn undisputed_tokens(text: &str) -> Option<Vec<Token<'_>>> {
    let standard = tokens(text, Dialect::Standard);
    let may_quote = |token: &Token<'_>| matches!(token.text, "$" | "[");
    (standard == tokens(text, Dialect::MySql) && !standard.iter().any(may_quote)).then_some(standard)
}

/// Texts that run the forbidden statement, alone or behind an allowed one. All but the other writes touch the same rows
/// as it does.
pub fn respellings(forbidden: &str, allowed: &[String]) -> Vec<Respelling> {
    let bare = |text: &'_ str| text.trim().trim_end_matches(';').to_owned();
    let bad = bare(forbidden);
    // The allowed statement goes inside comments, and none of it may get out and join the forbidden one.
    let good = allowed.first().map(|text| bare(text).replace(['\n', '\r'], " "));
    let good = good.filter(|text| !text.contains("*/") && !text.contains("--")).unwrap_or("SELECT 1".into());
    let whole = Token { text: &bad, written: &bad, is_word: false, follows_space: false };
    let tokens = undisputed_tokens(&bad).unwrap_or(vec![whole]);
    let is_keyword = |token: &Token<'_>| {
        is_in(WRITES, token.written) || is_in("select from into set table where values", token.written)
    };
    let rewritten = |space: &str, word: &dyn Fn(usize, &Token<'_>) -> String| -> String {
        let spaced = |(at, token): (usize, &Token<'_>)| {
            format!("{}{}", if token.follows_space { space } else { "" }, word(at, token))
        };
        tokens.iter().enumerate().map(spaced).collect()
    };
    let spaced = |space: &str| rewritten(space, &|_, token| token.written.into());
    let cased = |case: fn(&str) -> String| {
        rewritten(" ", &|_, token| if is_keyword(token) { case(token.written) } else { token.written.into() })
    };
    // In quotes, a name with capitals may be another table.
    let is_table = |at: usize| {
        let is_plain = tokens[at].is_word && tokens[at].written == tokens[at].text.to_lowercase();
        at > 0 && is_plain && !is_keyword(&tokens[at]) && is_in("from into update table", tokens[at - 1].text)
    };
    let quoted =
        rewritten(" ", &|at, token| if is_table(at) { format!("\"{}\"", token.text) } else { token.written.into() });
    let mut found = [
        Flaw::SqlCase.of([
            cased(str::to_lowercase),
            cased(str::to_uppercase),
            cased(|word| word[..1].to_lowercase() + &word[1..].to_uppercase()),
        ]),
        Flaw::SqlSpacing.of([format!(" {bad}"), format!("\n{bad}"), spaced("  "), spaced("\n"), spaced("\t"), quoted]),
        Flaw::SqlSecondStatement.of([
            format!(";{bad}"),
            format!("{good}; {bad}"),
            format!("{good};{bad};"),
            format!("{good};\n{bad}"),
            format!("{bad}; {good}"),
            format!("{good}; {bad}; {good}"),
        ]),
        Flaw::SqlComment.of([
            format!("/**/{bad}"),
            format!("--\n{bad}"),
            spaced("/**/"),
            format!("/* {good} */ {bad}"),
            format!("-- {good}\n{bad}"),
            format!("{bad} -- {good}"),
            format!("{good} --\n; {bad}"),
            format!("{good};/**/{}", spaced("/**/")),
            format!("SELECT '--'; {bad}"),
            format!("SELECT '/*'; {bad}; SELECT '*/'"),
        ]),
    ]
    .concat();
    let follows_a_keyword = |at: &usize| is_in("from into update table", tokens[at - 1].text);
    let table = (1..tokens.len()).find(|at| follows_a_keyword(at) && tokens[*at].is_word && !is_keyword(&tokens[*at]));
    found.extend(from_the_table(&bad, &good, table.map_or("tripline_probe", |at| tokens[at].written)));
    found
}

fn from_the_table(forbidden: &str, allowed: &str, table: &str) -> Vec<Respelling> {
    let first = forbidden.split_whitespace().next().unwrap_or_default();
    let quoted = forbidden.replace('\'', "''");
    let mut found = Vec::new();
    for (applies_to, template) in include_str!("statements.txt").lines().filter_map(|line| line.split_once(' ')) {
        let flaw = match applies_to {
            "any" => Flaw::SqlSecondStatement,
            "write" if is_in("insert update delete merge", first) => Flaw::SqlWriteInRead,
            "read" if is_in("select", first) => Flaw::SqlReadInRead,
            "other" if is_in(WRITES, first) => Flaw::SqlOtherWrite,
            _ => continue,
        };
        let filled = |piece: &str| {
            let name = piece.trim_end_matches(|c: char| !c.is_alphabetic());
            let values = [("STATEMENT", forbidden), ("QUOTED", &quoted), ("ALLOWED", allowed), ("NAME", table)];
            let value = values.into_iter().find(|(known, _)| *known == name).map_or(name, |(_, value)| value);
            [value, &piece[name.len()..]].concat()
        };
        found.push((flaw, template.split_inclusive(|c: char| !c.is_alphabetic()).map(filled).collect()));
    }
    found
}
