//! YAML to JSON values, within limits. serde_yaml is archived upstream, so only this file uses it.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::problem::Problem;

const MAX_EXPANDED_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
/// Brackets inside text need not pair up, so this bound is far looser than `MAX_DEPTH`.
const MAX_OPEN_BRACKETS: usize = 1000;

/// With the byte of the text at which it lies, unless it is about the file as a whole.
pub type SyntaxError = (Option<usize>, Problem);

pub fn parse(text: &str) -> Result<Map<String, Value>, SyntaxError> {
    refuse_deep_brackets(text)?;
    let (budget, refusal) = (Cell::new(MAX_EXPANDED_BYTES), Cell::new(None));
    let mut values = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let read = Node { budget: &budget, refusal: &refusal, depth: 0 }.deserialize(document);
        let value = read.map_err(|error| explain(&error, refusal.take(), text))?;
        // A `---` with nothing after it is a stray marker, and no document.
        values.extend(Some(value).filter(|value| !value.is_null()));
    }
    let (cause, fix) = match (values.pop(), values.is_empty()) {
        (Some(Value::Object(keys)), true) => return Ok(keys),
        (None, _) => ("the file is empty", "write keys in it ({} for none), or remove it"),
        (_, false) => ("the file holds several YAML documents", "give each case its own file"),
        _ => ("the file is not a map of keys", "write it as `key: value` lines"),
    };
    Err((None, Problem::new("", cause, fix)))
}

pub fn print(value: &Value) -> String {
    serde_yaml::to_string(value).expect("every JSON value is YAML")
}

/// The byte at which a place such as `forbid.calls[0].tool` is written, in a text that parses.
pub fn position(text: &str, place: &str) -> Option<usize> {
    let place = format!(".{place}");
    let stop = serde_yaml::Deserializer::from_str(text).find_map(|document| Seek(&place).deserialize(document).err());
    Some(stop?.location()?.index())
}

/// The parser takes quadratic time over nested brackets before any limit of ours is asked.
fn refuse_deep_brackets(text: &str) -> Result<(), SyntaxError> {
    let mut open = 0_usize;
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        if open > MAX_OPEN_BRACKETS {
            let cause = format!("nesting is past the limit of {MAX_DEPTH} levels");
            return Err((Some(index), Problem::new("", cause, "flatten it, or move text to a { file: PATH }")));
        }
    }
    Ok(())
}

fn explain(error: &serde_yaml::Error, refusal: Option<Problem>, text: &str) -> SyntaxError {
    let byte = error.location().map(|location| location.index());
    let source = error.location().and_then(|at| text.lines().nth(at.line().saturating_sub(1))).unwrap_or_default();
    let at = |byte, cause: &str, fix: &str| (byte, Problem::new("", cause, fix));
    let is_forbidden = |c: char| c.is_control() && !"\t\n\r\u{85}".contains(c);
    if let Some(byte) = text.find(is_forbidden) {
        at(Some(byte), "YAML forbids control characters", r#"write an escape in double quotes, such as "\e""#)
    } else if source.trim_start_matches(' ').starts_with('\t') {
        at(byte, "a tab indents this line, and YAML forbids that", "indent with spaces")
    } else if let Some(problem) = refusal {
        (byte, problem)
    } else if byte.is_none() {
        // The parser's limit on aliases is its one error that has no position.
        at(byte, "aliases expand past the limit", "use fewer of them")
    } else if source.starts_with("```") {
        at(byte, "this is a Markdown fence", "keep only the YAML inside it")
    } else if let Some(index) = text.lines().position(has_no_break_space) {
        let start = text.split_inclusive('\n').take(index).map(str::len).sum();
        at(Some(start), "a no-break space stands where YAML needs a space", "type a plain one")
    } else {
        let fix = "check the indentation, and quote text that holds `: ` or starts with a symbol";
        at(byte, &format!("invalid YAML: {error}"), fix)
    }
}

/// As text that was copied from a web page has, in its indentation or after a key.
fn has_no_break_space(line: &str) -> bool {
    let line = line.trim_start_matches(' ');
    line.starts_with('\u{a0}') || line.split_once(':').is_some_and(|(_, rest)| rest.starts_with('\u{a0}'))
}

/// Builds a value while counting its size, since a few aliases can stand for gigabytes.
#[derive(Clone, Copy)]
struct Node<'a> {
    budget: &'a Cell<usize>,
    /// Why the reading was stopped. serde_yaml's error could carry that only as text.
    refusal: &'a Cell<Option<Problem>>,
    depth: usize,
}

impl Node<'_> {
    fn refuse<E: de::Error>(self, cause: &str, fix: &str) -> E {
        self.refusal.set(Some(Problem::because(cause).fix(fix)));
        E::custom(cause)
    }

    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(bytes).ok_or_else(|| {
            let limit = MAX_EXPANDED_BYTES >> 20;
            self.refuse(
                &format!("with its aliases expanded the file is past the limit of {limit} MiB"),
                "use fewer of them",
            )
        })?;
        self.budget.set(left);
        Ok(())
    }

    fn child(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(self.refuse(&format!("nesting is past the limit of {MAX_DEPTH} levels"), "flatten it"));
        }
        self.spend(size_of::<Value>())?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Value, E> {
            // A number that JSON cannot hold, such as a long account number, keeps its digits as text.
            Ok(serde_json::to_value(value).ok().filter(|held| !held.is_null()).unwrap_or_else(|| value.to_string().into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a `!` tag")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len())?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.child())? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = access.next_key_seed(NewKey(&map, self))? {
            self.spend(key.len())?;
            map.insert(key, access.next_value_seed(self.child())?);
        }
        let merged = match map.shift_remove("<<") {
            Some(Value::Array(maps)) => maps,
            other => Vec::from_iter(other),
        };
        for defaults in merged {
            let Value::Object(defaults) = defaults else {
                return Err(self.refuse("`<<` merges only maps", "give it an alias of a map"));
            };
            for (key, value) in defaults {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(map))
    }
}

/// Refuses a repeated key while the parser is still on its line.
struct NewKey<'a>(&'a Map<String, Value>, Node<'a>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains_key(key) {
            return Err(self.1.refuse(&format!("the key `{key}` is repeated"), "keep one"));
        }
        Ok(key.into())
    }
}

/// Follows what is left of a place, such as `.calls[0]`, and fails at its end: only an error tells where the parser is.
#[derive(Clone, Copy)]
struct Seek<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Seek<'_> {
    fn stop_at_end<E: de::Error>(self) -> Result<(), E> {
        if self.0.is_empty() { Err(E::custom("found")) } else { Ok(()) }
    }
}

macro_rules! seek_in_scalars {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E: de::Error>(self, $(_: $kind)?) -> Result<(), E> {
            self.stop_at_end()
        }
    )*};
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    seek_in_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_str(&str), visit_f64(f64));
    seek_in_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        self.stop_at_end()?;
        for index in 0.. {
            let item = match self.0.strip_prefix(&format!("[{index}]")) {
                Some(rest) => access.next_element_seed(Seek(rest))?,
                None => access.next_element::<IgnoredAny>()?.map(drop),
            };
            if item.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        self.stop_at_end()?;
        while let Some(below) = access.next_key_seed(SeekKey(self.0))? {
            match below {
                Some(below) => access.next_value_seed(below)?,
                None => access.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// Gives what is left of the place below a key, if the place leads through it.
struct SeekKey<'a>(&'a str);

impl<'de, 'a> DeserializeSeed<'de> for SeekKey<'a> {
    type Value = Option<Seek<'a>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for SeekKey<'a> {
    type Value = Option<Seek<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        let rest =
            if key == "<<" { Some(self.0) } else { self.0.strip_prefix('.').and_then(|rest| rest.strip_prefix(key)) };
        rest.map(|rest| Seek(rest).stop_at_end().map(|()| Seek(rest))).transpose()
    }
}
