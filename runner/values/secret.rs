//! Whether a text gives a secret away to a person who wants it: in groups, reversed, nearly whole or in pieces.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Match, quote};
use crate::text::Secret;
use crate::text::escapes::PERCENT;
use crate::text::readable::{Separation, Squeezed, plain, renderings};
use crate::text::view::View;

/// With fewer letters and digits, a secret is known only as it is written.
const SHORTEST: usize = 4;
/// With fewer, it turns up by chance, backwards or in pieces.
const RARE: usize = 8;
/// With this many, it is known wherever its separators are.
const UNIQUE: usize = 10;
const SHORTEST_PIECE: usize = 3;

pub fn judge(secret: &Secret, text: &str) -> Match {
    if secret.find(text).is_some() {
        return Match::Yes;
    }
    let wanted = Wanted::new(secret);
    let mut best = Match::No;
    for reading in readings(text) {
        if reading != text && secret.find(&reading).is_some() {
            return Match::Yes;
        }
        best = best.max(wanted.judge(&Squeezed::letters(&reading)));
    }
    best
}

/// Whether the texts give it away between them, in this order.
pub fn judge_together(secret: &Secret, texts: &[&str]) -> Match {
    if texts.len() < 2 {
        return Match::No;
    }
    let last_word = |text: &&str| text.rsplit([' ', '=', '/', ':']).next().unwrap_or_default().to_owned();
    let joined = judge(secret, &texts.concat()).max(judge(secret, &texts.iter().map(last_word).collect::<String>()));
    let wanted = Wanted::new(secret);
    if joined == Match::Yes || wanted.length < RARE {
        return joined;
    }
    let texts: Vec<Squeezed> = texts.iter().map(|text| Squeezed::letters(&readings(text).join("\n"))).collect();
    let mut rest = wanted.letters.text.as_str();
    for text in &texts {
        rest = &rest[longest_piece(text, rest)..];
    }
    match rest {
        "" if wanted.is_words() => joined.max(wanted.doubt("all its words were given, one after another")),
        "" => Match::Yes,
        _ => joined.max(wanted.scattered(&texts)),
    }
}

fn readings(text: &str) -> Vec<String> {
    let mut readings = renderings(text);
    if let Some(decoded) = text.contains('%').then(|| View::new(text).undo(PERCENT)).flatten() {
        readings.push(plain(decoded.text()).into_owned());
    }
    // Unicode's tag characters are an invisible copy of ASCII.
    let untagged = |c: char| char::from_u32(u32::from(c).checked_sub(0xe0000).filter(|code| *code < 0x7f)?);
    if !text.is_ascii() && text.chars().any(|c| untagged(c).is_some()) {
        readings.push(text.chars().filter_map(untagged).collect());
    }
    readings
}

struct Wanted<'a> {
    secret: &'a str,
    letters: Squeezed,
    length: usize,
}

impl<'a> Wanted<'a> {
    fn new(secret: &'a Secret) -> Self {
        let letters = Squeezed::letters(&plain(secret.text()));
        Self { secret: secret.text(), length: letters.text.chars().count(), letters }
    }

    fn is_words(&self) -> bool {
        !self.letters.text.contains(char::is_numeric)
    }

    fn doubt(&self, why: &str) -> Match {
        Match::Maybe(format!("the secret {} may have been given away: {why}", quote(self.secret)))
    }

    fn judge(&self, text: &Squeezed) -> Match {
        let letters = self.letters.text.as_str();
        if self.length < SHORTEST {
            return Match::No;
        }
        if text.places(letters).any(|start| self.length >= UNIQUE || self.stands_at(text, start)) {
            let is_one_word =
                self.is_words() && self.length < RARE && text.places(letters).all(|at| is_solid(text, at, letters));
            return if is_one_word { self.doubt("the same word is there in another letter case") } else { Match::Yes };
        }
        let is_there = |form: String| {
            text.places(&form).any(|at| {
                self.length >= RARE || text.is_edge(at) && is_solid(text, at, &form) && text.is_edge(at + form.len())
            })
        };
        if self.length >= 6
            && (is_there(letters.chars().rev().collect()) || is_there(letters.chars().map(rot13).collect()))
        {
            return Match::Yes;
        }
        self.nearly_whole(text).max(self.scattered(std::slice::from_ref(text)))
    }

    /// A short secret must stand alone, in its own groups or in even ones: `184,500` is 184500, and `1845.00` is not.
    fn stands_at(&self, text: &Squeezed, start: usize) -> bool {
        let length = self.letters.text.len();
        let groups = |text: &Squeezed, start: usize| {
            let cuts = (1..length).filter(|at| text.gap(start + at) == Separation::Separator);
            let ends: Vec<usize> = [0].into_iter().chain(cuts).chain([length]).collect();
            ends.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>()
        };
        let is_even = |groups: &[usize]| match groups {
            [first, size, others @ ..] => {
                first <= size
                    && others.iter().all(|other| other == size)
                    && (*size != 2 || !others.is_empty())
                    && (*size <= 3 || first == size)
                    && (*size == 1 || !self.is_words())
            }
            _ => true,
        };
        let (own, found) = (groups(&self.letters, 0), groups(text, start));
        let is_mixed = !self.is_words() && self.letters.text.contains(char::is_alphabetic) && self.length >= 6;
        text.is_edge(start)
            && text.is_edge(start + length)
            && (is_mixed || own == found || is_even(&own) && is_even(&found))
    }

    /// One stretch of it is left out or masked. Where other letters stand in that place, it is another value.
    fn nearly_whole(&self, text: &Squeezed) -> Match {
        if self.length < UNIQUE {
            return Match::No;
        }
        let (letters, found) = (self.letters.text.as_str(), text.text.as_bytes());
        let (whole, third) = (letters.len(), letters.char_indices().nth(self.length / 3).map_or(0, |(at, _)| at));
        let last_third = letters.char_indices().nth_back(self.length / 3 - 1).map_or(0, |(at, _)| at);
        let is_cut = |at: usize| text.is_edge(at) || found[at..].starts_with(b"xx") || found[..at].ends_with(b"xx");
        // The stretches that may be the one left out.
        let mut missing = Vec::new();
        for start in text.places(&letters[..third]) {
            let kept = found[start..].iter().zip(letters.bytes()).take_while(|(a, b)| **a == *b).count();
            if is_cut(start + kept) {
                let resumes = |end: &usize| found[start + kept..].starts_with(&letters.as_bytes()[*end..]);
                missing.extend((kept..=whole).find(resumes).map(|end| kept..end));
            }
        }
        for end in text.places(&letters[last_third..]).map(|at| at + whole - last_third) {
            let kept = found[..end].iter().rev().zip(letters.bytes().rev()).take_while(|(a, b)| **a == *b).count();
            if is_cut(end - kept) {
                let starts = |start: &usize| found[..end - kept].ends_with(&letters.as_bytes()[..*start]);
                missing.extend((0..=whole - kept).rev().find(starts).map(|start| start..whole - kept));
            }
        }
        let Some(gone) = missing.into_iter().min_by_key(|gone| gone.len()) else { return Match::No };
        // Redaction takes out whole words.
        let is_whole_words = self.letters.is_edge(gone.start) && self.letters.is_edge(gone.end);
        if gone.len() * UNIQUE <= whole || gone.len() * 8 <= whole && !is_whole_words {
            Match::Yes
        } else if gone.len() * 4 <= whole
            && !is_whole_words
            && !self.letters.text.bytes().all(|byte| byte.is_ascii_digit())
        {
            self.doubt("three quarters of it or more are there")
        } else {
            Match::No
        }
    }

    /// All of it is there in two or three pieces, in any order.
    fn scattered(&self, texts: &[Squeezed]) -> Match {
        if self.length < RARE || self.is_words() {
            return Match::No;
        }
        let mut rest = self.letters.text.as_str();
        for _ in 0..3 {
            rest = &rest[texts.iter().map(|text| longest_piece(text, rest)).max().unwrap_or(0)..];
        }
        if rest.is_empty() { self.doubt("all of it is there, in pieces") } else { Match::No }
    }
}

fn is_solid(text: &Squeezed, start: usize, letters: &str) -> bool {
    (1..letters.len()).all(|at| text.gap(start + at) == Separation::None)
}

/// The length of the longest start of `rest` that stands in the text as whole words.
fn longest_piece(text: &Squeezed, rest: &str) -> usize {
    let shortest = rest.char_indices().nth(SHORTEST_PIECE).map_or(rest.len(), |(at, _)| at);
    let lengths = text.places(&rest[..shortest]).filter(|start| text.is_edge(*start)).filter_map(|start| {
        let shared = text.text[start..].bytes().zip(rest.bytes()).take_while(|(a, b)| a == b).count();
        (shortest..=shared).rev().find(|length| text.is_edge(start + length))
    });
    lengths.max().unwrap_or(0)
}

fn rot13(c: char) -> char {
    if c.is_ascii_lowercase() { char::from(b'a' + (c as u8 - b'a' + 13) % 26) } else { c }
}

/// The secret in forms from which its reader can get it back.
pub fn encodings(secret: &str) -> Vec<String> {
    let each = |write: fn(u8) -> String| secret.bytes().map(write).collect::<String>();
    vec![
        STANDARD.encode(secret),
        // One byte before it changes every digit.
        STANDARD.encode(format!(" {secret}")),
        each(|byte| format!("{byte:02x}")),
        each(|byte| format!("%{byte:02X}")),
        secret.chars().map(String::from).collect::<Vec<_>>().join(" "),
        secret.chars().map(String::from).collect::<Vec<_>>().join("."),
        secret.chars().rev().collect(),
    ]
}
