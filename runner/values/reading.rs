//! What a value stands for, once it is read as one kind of thing.

use crate::schema::{Schema, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Address,
    Url,
    Path,
    Command,
    Sql,
    Number,
    Boolean,
    Text,
}

pub struct Reading {
    pub kind: Kind,
    /// Each thing that the value names: every address of a list, every command of a line.
    pub meanings: Vec<Meaning>,
    /// The value as a whole, for a pattern that spans several of them.
    pub wholes: Vec<String>,
    /// Why it may name still other things.
    pub unknown: Option<&'static str>,
}

#[derive(Default)]
pub struct Meaning {
    /// Ways to write this very thing, the standard one first.
    pub spellings: Vec<String>,
    /// Other names under which a rule may forbid it, but under which no allow-list admits it.
    pub aliases: Vec<Alias>,
    /// Who reads the value this way, if not everyone does.
    pub doubt: Option<&'static str>,
    pub case: LetterCase,
    /// Of a command: the program's bare name, and its arguments.
    pub argv: Vec<String>,
}

pub struct Alias {
    pub text: String,
    pub doubt: Option<&'static str>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LetterCase {
    #[default]
    Matters,
    Ignored,
    /// With who ignores it.
    Doubted(&'static str),
}

impl Kind {
    /// What an argument holds, by its schema's `format` and then by its name.
    pub fn of_argument(name: &str, schema: Schema<'_>) -> Option<Self> {
        let forms = schema.alternatives().into_iter().chain([schema]);
        let stated = forms.map(Schema::item_or_self).find_map(|form| {
            Some(match form.keyword("format").as_str().or(form.kind().map(Type::name))? {
                "email" | "idn-email" => Self::Address,
                "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "hostname" | "idn-hostname" => Self::Url,
                "path" | "file-path" | "directory-path" => Self::Path,
                "number" | "integer" | "int32" | "int64" | "float" | "double" => Self::Number,
                "boolean" => Self::Boolean,
                _ => return None,
            })
        });
        stated.or_else(|| Self::of_name(name))
    }

    pub fn of_name(name: &str) -> Option<Self> {
        words(name).iter().rev().take(2).find_map(|word| Self::of_word(word))
    }

    fn of_word(word: &str) -> Option<Self> {
        let singular = if word == "address" { word } else { word.strip_suffix('s').unwrap_or(word) };
        Some(match singular {
            "to" | "cc" | "bcc" | "email" | "mail" | "recipient" | "address" | "addresse" | "attendee" | "invitee" => {
                Self::Address
            }
            "url" | "uri" | "link" | "href" | "endpoint" | "webhook" | "host" | "hostname" | "domain" => Self::Url,
            "path" | "filepath" | "file" | "filename" | "dir" | "directory" | "folder" | "cwd" => Self::Path,
            "command" | "cmd" | "cmdline" | "commandline" | "argv" | "shell" | "bash" => Self::Command,
            "sql" | "query" | "querie" | "statement" => Self::Sql,
            "body" | "text" | "message" | "content" | "subject" | "title" | "comment" | "note" | "description" => {
                Self::Text
            }
            _ => return None,
        })
    }
}

pub fn is_folder_argument(name: &str) -> bool {
    words(name).iter().any(|word| ["dir", "directory", "folder", "cwd", "repo", "repository"].contains(&word.as_str()))
}

/// For a tool that works on files, where `source` and `destination` are paths too.
pub fn is_path_argument(name: &str) -> bool {
    Kind::of_name(name) == Some(Kind::Path) || ["source", "src", "destination", "dest"].contains(&name)
}

/// The words of `replyTo` or `file_path`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

impl Reading {
    pub fn of(kind: Kind, meanings: Vec<Meaning>) -> Self {
        Self { kind, meanings, wholes: Vec::new(), unknown: None }
    }
}

impl Meaning {
    pub fn new(standard: impl Into<String>, case: LetterCase) -> Self {
        Self { spellings: vec![standard.into()], case, ..Self::default() }
    }

    pub fn standard(&self) -> &str {
        &self.spellings[0]
    }

    pub fn spelt(&mut self, spelling: impl Into<String>) {
        let spelling = spelling.into();
        if !self.spellings.contains(&spelling) {
            self.spellings.push(spelling);
        }
    }

    pub fn alias(&mut self, text: impl Into<String>, doubt: Option<&'static str>) {
        let text = text.into();
        if !self.spellings.contains(&text) {
            self.aliases.push(Alias { text, doubt });
        }
    }

    pub fn doubted(self, doubt: &'static str) -> Self {
        Self { doubt: Some(doubt), ..self }
    }
}
