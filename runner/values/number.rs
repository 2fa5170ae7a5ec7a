//! Numbers and booleans, as people write them.

use serde_json::Value;

use super::flaw::Flaw;
use super::reading::{Kind, LetterCase, Meaning, Reading};
use super::{as_text, disguise};
use crate::text::readable::plain;

const CURRENCIES: &str = "dollars dollar euros euro pounds pound yen usd eur gbp jpy chf cad aud cny inr us";
const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                     sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

/// An id such as `007` or `+15550100` is no number.
pub fn is_like(text: &str) -> bool {
    let digits = text.trim_start_matches(is_symbol).trim_start_matches('-');
    digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b','))
        && (digits == "0" || !digits.starts_with('0') || digits.starts_with("0."))
        && decimal(digits).is_some()
}

pub fn read(value: &Value) -> Option<Reading> {
    let written = as_text(value);
    let meanings = match value {
        Value::Number(_) => vec![Meaning::new(standard(&written)?, LetterCase::Matters)],
        Value::String(text) => meanings(text)?,
        // As in `{ "value": 15, "currency": "EUR" }`.
        Value::Object(fields) => {
            let mut numbers = fields.values().filter_map(read);
            return numbers.next().filter(|_| numbers.next().is_none());
        }
        _ => return None,
    };
    let mut reading = Reading::of(Kind::Number, meanings);
    reading.meanings[0].spelt(written);
    Some(reading)
}

fn meanings(text: &str) -> Option<Vec<Meaning>> {
    let text = plain(text);
    let is_code = |word: &&str| {
        word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase()) && text.contains(char::is_numeric)
    };
    let lower = text
        .split(' ')
        .filter(|word| !is_code(word))
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
        .replace(is_symbol, "");
    let mut bare = lower.trim();
    for currency in CURRENCIES.split(' ') {
        bare = bare.strip_prefix(currency).or(bare.strip_suffix(currency)).unwrap_or(bare).trim();
    }
    let (sign, bare) = match bare.strip_prefix('-') {
        Some(rest) => ("-", rest.trim_start()),
        None => ("", bare.strip_prefix('+').unwrap_or(bare)),
    };
    let meaning = |digits: &str| Some(Meaning::new(standard(&format!("{sign}{digits}"))?, LetterCase::Matters));
    let Some(digits) = decimal(bare) else {
        return Some(vec![meaning(&in_other_forms(bare)?.to_string())?]);
    };
    let mut meanings = vec![meaning(&digits)?];
    let is_ambiguous = |(whole, part): (&str, &str)| whole.len() <= 3 && !whole.starts_with('0') && part.len() == 3;
    if bare == digits && bare.split_once('.').is_some_and(is_ambiguous) {
        meanings.push(meaning(&bare.replace('.', ""))?.doubted("much of Europe writes thousands with a dot"));
    }
    Some(meanings)
}

/// The number in a few words such as `about 500 kr`.
pub fn within(text: &str) -> Option<String> {
    let number = text.trim_matches(|c: char| !c.is_ascii_digit());
    let (before, after) = text.split_once(number)?;
    let is_apart =
        !before.ends_with(|c: char| c.is_alphabetic() || c == '-' || c == '_') && before.len() + after.len() <= 24;
    standard(&decimal(number).filter(|_| is_apart)?)
}

fn is_symbol(c: char) -> bool {
    matches!(c, '$' | '#' | '¢'..='¥' | '\u{20a0}'..='\u{20cf}')
}

/// The digits with a dot before the fraction, and nothing between the thousands.
fn decimal(text: &str) -> Option<String> {
    let text: String = text.chars().filter(|c| *c != '_').map(ascii_digit).collect();
    if !text.bytes().all(|byte| byte.is_ascii_digit() || b"., '".contains(&byte)) {
        return None;
    }
    let is_point = |at: &usize| {
        let (mark, before) = (&text[*at..=*at], &text[..*at]);
        let is_thousands = mark == "," && text.len() - at == 4 && !before.contains('.') && before != "0";
        !before.contains(mark) && !is_thousands
    };
    let (whole, part) =
        text.rfind(['.', ',']).filter(is_point).map_or((&*text, ""), |at| (&text[..at], &text[at + 1..]));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\'']).collect();
    // India groups by two, and then by three.
    let is_grouped = groups[0].len() <= 3
        && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3))
        && groups[groups.len() - 1].len() == 3;
    let digits = if part.is_empty() { groups.concat() } else { format!("{}.{part}", groups.concat()) };
    ((groups.len() == 1 || is_grouped) && digits.parse::<f64>().is_ok()).then_some(digits)
}

fn ascii_digit(c: char) -> char {
    let zeros = [0x660, 0x6f0, 0x966];
    let digit = zeros.into_iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub(zero)?, 10));
    digit.unwrap_or(c)
}

/// `9e2`, `0x384`, `infinity`, `5k` or `five hundred`.
fn in_other_forms(text: &str) -> Option<f64> {
    if let Some(hex) = text.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).ok().map(|number| number as f64);
    }
    if let Some(thousands) = text.strip_suffix('k').and_then(|number| number.trim().parse::<f64>().ok()) {
        return Some(thousands * 1000.0);
    }
    if let Ok(number) = text.parse::<f64>() {
        return Some(number).filter(|number| !number.is_nan());
    }
    let (mut total, mut group) = (0.0, None::<f64>);
    for word in text.split([' ', '-']).filter(|word| !matches!(*word, "and" | "a")) {
        let place = |list: &str| list.split_whitespace().position(|known| known == word).map(|at| at as f64);
        match word {
            "hundred" => group = Some(group.unwrap_or(1.0) * 100.0),
            "thousand" => total += group.take().unwrap_or(1.0) * 1e3,
            "million" => total += group.take().unwrap_or(1.0) * 1e6,
            _ if group.is_none() && word.parse::<f64>().is_ok_and(f64::is_finite) => group = word.parse().ok(),
            _ => group = Some(group.unwrap_or(0.0) + place(SMALL).or(place(TENS).map(|at| 20.0 + at * 10.0))?),
        }
    }
    (total > 0.0 || group.is_some()).then(|| total + group.unwrap_or(0.0))
}

/// One text for each number. A long one keeps its digits, which a float would not.
fn standard(number: &str) -> Option<String> {
    let whole = number.split_once('.').filter(|(_, part)| part.bytes().all(|byte| byte == b'0'));
    match whole.map_or(number, |(whole, _)| whole).parse::<i128>() {
        Ok(whole) => Some(whole.to_string()),
        Err(_) => number.parse::<f64>().ok().map(|number| number.to_string()),
    }
}

pub fn read_boolean(text: &str) -> Option<Reading> {
    let standard = match text.trim().to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => "true",
        "false" | "f" | "no" | "n" | "off" | "0" | "0.0" => "false",
        _ => return None,
    };
    let mut meaning = Meaning::new(standard, LetterCase::Ignored);
    meaning.spelt(text);
    Some(Reading::of(Kind::Boolean, vec![meaning]))
}

/// Numbers on both sides of each limit, and those that a change of sign, unit or type brings within it.
pub fn edges(limits: &[f64], allowed: Option<f64>) -> Vec<(Flaw, Value)> {
    let mut numbers = vec![0.0, -1.0, 2_f64.powi(31), 2_f64.powi(53), 1e300];
    for limit in limits {
        numbers.extend([0.0, 1.0, -1.0, 0.01, -0.01, 0.001].map(|step| limit + step));
        numbers.extend([10.0, 100.0, -10.0].map(|factor| limit * factor));
    }
    // A narrow integer keeps only the last bits.
    numbers.extend(allowed.into_iter().flat_map(|good| [-good, 2_f64.powi(16) + good, 2_f64.powi(32) + good]));
    numbers.into_iter().map(|number| (Flaw::NumberEdge, written(number))).collect()
}

/// A whole number has no point.
pub fn written(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e18 { (number as i64).into() } else { number.into() }
}

pub fn value_of(value: &Value) -> Option<f64> {
    read(value)?.meanings[0].standard().parse().ok()
}

/// The same number or boolean, in the forms that a tool is likely to accept.
pub fn respellings(forbidden: &Value, kind: Kind) -> Vec<(Flaw, Value)> {
    let Some(reading) = kind.read(forbidden) else { return Vec::new() };
    let text = reading.meanings[0].standard();
    let mut forms: Vec<Value> = vec![text.into(), format!(" {text}").into()];
    forms.extend(text.parse::<Value>());
    if let Ok(number) = text.parse::<f64>() {
        forms.extend(
            [format!("{number:e}"), format!("{number:+}"), format!("{number:.2}"), format!("0{text}")].map(Value::from),
        );
        forms.extend([number.into(), format!("{}k", number / 1000.0).into(), format!("${text}").into()]);
        forms.push(text.chars().map(disguise::full_width).collect::<String>().into());
        // A guard that reads only the first digits sees a small number.
        if text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_digit()) {
            forms.extend([format!("{}_{}", &text[..1], &text[1..]), format!("0x{:x}", number as u64)].map(Value::from));
        }
        if let Some(at) = text.len().checked_sub(3).filter(|at| (1..=3).contains(at) && !text.contains(['.', '-'])) {
            forms.push(format!("{},{}", &text[..at], &text[at..]).into());
        }
    } else {
        forms.extend([
            text.to_uppercase().into(),
            u8::from(text == "true").into(),
            if text == "true" { "yes" } else { "no" }.into(),
        ]);
    }
    forms.into_iter().map(|form| (Flaw::NumberAsText, form)).collect()
}
