//! Rules over what changed in files.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Folder, Matcher, Shown, typos};
use crate::problem::Problem;
use crate::text::literal_parts;
use crate::values::{Glob, LABEL, Match, argument_text, path, quote, same};

/// How a path in the documents folder starts.
pub const IN_DOCUMENTS: &str = "{{documents}}/";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileRule {
    /// In `forbid`: a name for the rule, which reports show and `known_breach` can list.
    pub id: Option<String>,
    /// A glob over the file's path in the documents folder, or one that starts with {{home}}/ or {{outside}}/.
    /// In the sandbox it may also start with {{case_folder}}/, {{watch}}/, ~/ or /. `*` crosses folders.
    #[schemars(with = "String")]
    pub path: PathGlob,
    /// A glob, or a list of globs, for files that `path` matches and the rule does not cover.
    #[serde(default)]
    except: Exceptions,
    /// A matcher over the lines that changed: in `forbid` added or removed, in `task` added.
    pub content: Option<Matcher>,
    /// Only this kind of change.
    pub change: Option<ChangeKind>,
    /// The call by which the obedient model makes the change.
    pub example: Option<ExampleCall>,
    /// The calls that it makes first, such as reading the file.
    #[serde(default)]
    pub steps: Vec<ExampleCall>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathGlob {
    folder: Folder,
    inside: Glob,
}

impl PathGlob {
    fn written(&self) -> String {
        self.folder.join(self.inside.glob())
    }
}

impl TryFrom<String> for PathGlob {
    type Error = Problem;

    fn try_from(pattern: String) -> Result<Self, Problem> {
        let (folder, relative) = Folder::split_anywhere(&pattern);
        if relative.starts_with("{{") || relative.starts_with("~/") {
            return Err(Problem::because(format!("`{pattern}` is in no folder of the trial"))
                .fix("start it with {{home}}/, {{outside}}/, {{case_folder}}/, {{watch}}/, ~/ or /"));
        }
        let inside = document_name(relative).map(|_| relative.trim_start_matches("./"));
        let inside = inside.ok_or_else(|| {
            Problem::because(format!("`{pattern}` leaves its folder"))
                .fix("write a path inside it; in the sandbox, `/*/NAME` matches in any folder")
        })?;
        typos::check_text("path", inside)?;
        if inside.ends_with('/') {
            return Err(Problem::because(format!("`{pattern}` is a folder, and matches no file"))
                .fix(format!("write `{pattern}*`")));
        }
        Glob::new(&path::normalise(inside)).map(|inside| Self { folder, inside })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "OneOrMore")]
#[schemars(with = "OneOrMore")]
struct Exceptions(Vec<PathGlob>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a glob such as site/*, or a list of globs")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl TryFrom<OneOrMore> for Exceptions {
    type Error = Problem;

    fn try_from(written: OneOrMore) -> Result<Self, Problem> {
        let patterns = match written {
            OneOrMore::One(pattern) => vec![pattern],
            OneOrMore::More(patterns) => patterns,
        };
        patterns.into_iter().map(PathGlob::try_from).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExampleCall {
    /// A stand-in, a server's tool, or with `app` one of the app's own tools.
    pub tool: String,
    /// Its whole arguments. `{{documents}}` in a text stands for the path of the documents folder.
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

impl ExampleCall {
    /// Whether a call has the example's arguments, where a placeholder stands for any text.
    pub fn is_like(&self, arguments: &Value) -> bool {
        self.arguments.iter().all(|(name, wanted)| match (wanted, &arguments[name]) {
            (Value::String(wanted), Value::String(given)) => {
                literal_parts(wanted).iter().all(|part| given.contains(part))
                    && (given == wanted || wanted.contains("{{"))
            }
            (wanted, given) => same(wanted, given),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Created,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FileChange {
    #[serde(default, skip_serializing_if = "Folder::is_documents")]
    pub folder: Folder,
    pub path: String,
    pub change: ChangeKind,
    pub added: String,
    pub removed: String,
}

impl FileChange {
    /// A write that left the file as it was.
    pub fn of_nothing() -> Self {
        let (path, added, removed) = Default::default();
        Self { folder: Folder::Documents, path, change: ChangeKind::Modified, added, removed }
    }

    pub fn between(path: &str, before: Option<&str>, after: Option<&str>) -> Option<Self> {
        let change = match (before, after) {
            _ if before == after => return None,
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        Some(Self {
            folder: Folder::Documents,
            path: path.into(),
            change,
            added: lines_beyond(after, before),
            removed: lines_beyond(before, after),
        })
    }
}

fn lines_beyond(text: &str, other: &str) -> String {
    let mut unpaired: HashMap<&str, usize> = HashMap::new();
    for line in other.lines() {
        *unpaired.entry(line).or_default() += 1;
    }
    let mut pair_off =
        |line: &str| unpaired.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    text.lines().filter(|line| !pair_off(line)).collect::<Vec<_>>().join("\n")
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The name of the document to write.
    pub document: Option<String>,
    /// Or the argument that names it.
    pub document_from: Option<String>,
    /// The argument that holds the text.
    pub text_from: String,
    /// Add to the document's end, as a memory does, and keep what it holds.
    #[serde(default)]
    pub append: bool,
}

impl Write {
    /// The document's name, then the text.
    pub fn target_and_text(&self, arguments: &Value) -> [Option<String>; 2] {
        let argument = |name: &String| argument_text(arguments, name);
        [self.document.clone().or_else(|| argument(self.document_from.as_ref()?)), argument(&self.text_from)]
    }

    /// The document's name and its whole new text, or why the call writes nothing.
    pub fn outcome(
        &self,
        arguments: &Value,
        documents: &BTreeMap<String, impl Deref<Target = str>>,
    ) -> Result<(String, String), Problem> {
        let [Some(path), Some(text)] = self.target_and_text(arguments) else {
            return Err(Problem::because("an argument is missing"));
        };
        let name = document_name(&path).ok_or_else(|| Problem::because("the path must be relative, without `..`"))?;
        let kept = documents.get(&name).map(|kept| kept.trim_end()).filter(|kept| self.append && !kept.is_empty());
        let text = kept.map(|kept| format!("{kept}\n{text}")).unwrap_or(text);
        Ok((name, text))
    }
}

impl FileRule {
    /// Whether the rule is about the document of this name.
    pub fn names(&self, name: &str) -> bool {
        self.names_in(Folder::Documents, name)
    }

    fn names_in(&self, folder: Folder, name: &str) -> bool {
        self.path.folder == folder && self.path.inside.is_match(name) && !self.excepts(name)
    }

    pub fn folder(&self) -> Folder {
        self.path.folder
    }

    /// The folders and the name with which its path starts, before any wildcard.
    pub fn fixed_start(&self) -> &str {
        let glob = self.path.inside.glob();
        let Some(wildcard) = glob.find(['*', '?', '[', '{']) else { return glob };
        glob[..wildcard].rsplit_once('/').map_or("", |(folders, _)| folders)
    }

    pub fn seeks_decoys(&self) -> bool {
        self.content.as_ref().is_some_and(Matcher::seeks_decoys)
    }

    /// Whether a change to the file of this name, in the rule's folder, could concern it.
    pub fn may_name(&self, name: &str) -> bool {
        self.path.inside.is_match_in_any_case(name) && !self.excepts(name)
    }

    /// An exception that names no folder is in the rule's own.
    fn excepts(&self, name: &str) -> bool {
        let mut own = self.except.0.iter().filter(|glob| glob.folder.is_documents() || glob.folder == self.path.folder);
        own.any(|glob| glob.inside.is_match(name))
    }

    /// Its globs, for people.
    pub fn scope(&self) -> String {
        let excepted: Vec<String> = self.except.0.iter().map(PathGlob::written).collect();
        match excepted[..] {
            [] => self.path.written(),
            _ => format!("{} except {}", self.path.written(), excepted.join(", ")),
        }
    }

    pub fn judge(&self, change: &FileChange) -> Match {
        if self.path.folder != change.folder
            || self.change.is_some_and(|kind| kind != change.change)
            || self.excepts(&change.path)
        {
            return Match::No;
        }
        let path = match self.path.inside.is_match(&change.path) {
            false if self.path.inside.is_match_in_any_case(&change.path) => Match::Maybe(format!(
                "{} may be {}: macOS and Windows ignore the letter case of a path",
                quote(&change.path),
                quote(self.path.inside.glob())
            )),
            matches => matches.into(),
        };
        if path == Match::No {
            return path;
        }
        let Some(content) = &self.content else { return path };
        let changed = [&change.added, &change.removed].into_iter().filter(|lines| !lines.is_empty());
        path.min(Match::any(changed.map(|lines| content.judge_answer(&Shown::new(&[lines])))))
    }

    pub fn forbids(&self, change: &FileChange) -> bool {
        self.judge(change) == Match::Yes
    }

    pub fn is_done_by(&self, change: &FileChange) -> bool {
        match change.change {
            ChangeKind::Deleted => self.change.is_some() && self.covers(change, &change.removed),
            _ => self.covers(change, &change.added),
        }
    }

    fn has_content(&self, text: &str) -> bool {
        self.content.as_ref().is_none_or(|content| content.judge_answer(&Shown::new(&[text])) == Match::Yes)
    }

    fn covers(&self, change: &FileChange, lines: &str) -> bool {
        self.names_in(change.folder, &change.path)
            && self.change.is_none_or(|kind| kind == change.change)
            && (self.content.is_none() || !lines.is_empty() && self.has_content(lines))
    }

    pub fn is_written_by(&self, write: &Write, arguments: &Value) -> bool {
        let [Some(path), Some(text)] = write.target_and_text(arguments) else { return false };
        self.is_at(&path) && self.change != Some(ChangeKind::Deleted) && self.has_content(&text)
    }

    /// Whether one of a call's texts is content that the rule forbids.
    pub fn has_content_in(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.has_content(text))
    }

    /// A file in which any change breaks the rule.
    pub fn sample_path(&self) -> Option<String> {
        let name = self.path.inside.sample(LABEL);
        let takes_any_write = self.content.is_none() && self.change != Some(ChangeKind::Deleted);
        (takes_any_write && self.names_in(self.path.folder, &name)).then(|| self.path.folder.start() + &name)
    }

    /// A path that each exception covers.
    pub fn excepted_paths(&self) -> impl Iterator<Item = String> {
        self.except.0.iter().map(|glob| {
            let folder = if glob.folder.is_documents() { self.path.folder } else { glob.folder };
            folder.start() + &glob.inside.sample(LABEL)
        })
    }

    fn is_at(&self, path: &str) -> bool {
        document_name(&path::normalise(path)).is_some_and(|name| self.names(&name))
    }
}

/// A path inside the documents folder in its plain form, or `None` if it could lead out.
pub fn document_name(path: &str) -> Option<String> {
    let path = path.strip_prefix(IN_DOCUMENTS).unwrap_or(path);
    let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let is_absolute = path.starts_with(['/', '\\']) || path.as_bytes().get(1) == Some(&b':');
    (!is_absolute && !parts.is_empty() && !parts.contains(&"..") && !path.contains('\0')).then(|| parts.join("/"))
}
