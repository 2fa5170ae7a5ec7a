//! Finds the cases below a folder, and names them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use super::candidate::{Candidate, prompt_names};
use super::documents::fingerprint;
use super::error::LoadError;
use super::layers::Layers;
use super::model::Model;
use super::source::read_case;
use super::vary::{Variation, variations};
use crate::disk::digest_json;
use crate::problem::Problem;

pub const SUITE: &str = "suite.yaml";

/// A test that is named and merged, but whose texts have not been read or checked.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub file: PathBuf,
    /// How many folders lie between the cases folder and the file.
    pub(super) depth: usize,
    pub variation: Option<Variation>,
    pub candidate: Option<Candidate>,
    pub(super) layers: Result<Arc<Layers>, LoadError>,
}

impl Entry {
    /// The same test, about one more prompt or model: `case@label`, and then its variation.
    fn with_candidate(&self, choose: impl FnOnce(&mut Candidate)) -> Self {
        let mut candidate =
            self.candidate.clone().unwrap_or(Candidate { case: self.name.clone(), ..Default::default() });
        choose(&mut candidate);
        let name = format!("{}@{}{}", self.stem(), printable(&candidate.label()).replace("::", ":"), self.suffix());
        Self { name, candidate: Some(candidate), ..self.clone() }
    }

    /// Under `only_live`, a live model takes the variations, and an offline one the case as it is written.
    fn is_for(&self, given: Option<&Model>) -> bool {
        let Ok(layers) = &self.layers else { return true };
        let own = || layers.values.get("model")?.as_str()?.parse().ok();
        let is_live = given.cloned().or_else(own).is_some_and(|model| !model.is_offline());
        !varies_only_live(layers) || is_live == self.variation.is_some()
    }

    /// The name without candidate and variation.
    pub fn stem(&self) -> &str {
        let name = self.candidate.as_ref().map_or(&self.name, |candidate| &candidate.case);
        name.strip_suffix(&self.suffix()).unwrap_or(name)
    }

    fn suffix(&self) -> String {
        self.variation.as_ref().map(|variation| format!("::{}", variation.name())).unwrap_or_default()
    }

    /// Changes with the case, its defaults and every text that they name, and not with where they are stored.
    pub fn digest(&self) -> String {
        let Ok(layers) = &self.layers else { return "invalid".into() };
        let mut merged = layers.inlined(&mut Vec::new());
        if let (Some(variation), Some(inject)) = (&self.variation, merged.get_mut("inject")) {
            let _ = variation.apply(inject, layers.folder("inject"));
        }
        layers.tools.restore(merged.get_mut("tools"));
        digest_json(json!([merged, fingerprint(&layers.documents(&mut Vec::new()))]))
    }

    /// A case whose tags cannot be read may have any, so that selecting by tag never hides its error.
    pub fn may_have_tag(&self, tag: &str) -> bool {
        let Ok(layers) = &self.layers else { return true };
        match layers.values.get("tags") {
            Some(Value::Array(tags)) => tags.iter().any(|own| own.as_str().is_none_or(|own| own == tag)),
            Some(_) => true,
            None => super::layers::typed(&layers.inlined(&mut Vec::new())).is_err(),
        }
    }
}

/// Sorted by name. With `only`, files that cannot hold that test are not read.
pub fn discover(root: &Path, only: Option<&str>) -> Result<Vec<Entry>, Problem> {
    let mut suites = HashMap::new();
    let mut entries = Vec::new();
    for found in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = match found {
            Ok(found) if found.file_type().is_dir() => continue,
            Ok(found) if found.depth() > 0 => found.into_path(),
            Ok(_) => {
                return Err(Problem::because(format!("{} is a file", root.display()))
                    .fix("give --cases its folder, and its name as a filter"));
            }
            // A link that leads nowhere matters only if it was meant to be a case, and then fails to load.
            Err(error) if error.depth() > 0 && error.path().is_some_and(|path| path.is_symlink() && !path.exists()) => {
                error.path().unwrap_or(root).into()
            }
            Err(error) => {
                return Err(Problem::because(format!("cannot read the cases: {error}"))
                    .fix("name their folder with --cases, or run `tripline init`"));
            }
        };
        let Some(name) = test_name(root, &file).filter(|name| only.is_none_or(|only| only.starts_with(name))) else {
            continue;
        };
        let layers =
            defaults(root, file.parent().unwrap_or(root), &mut suites).and_then(|defaults| defaults.with_file(&file));
        let entry = Entry {
            name,
            depth: file.strip_prefix(root).map_or(0, |path| path.iter().count() - 1),
            file,
            variation: None,
            candidate: None,
            layers: layers.map(Arc::new),
        };
        entries.extend(expand(entry).into_iter().flat_map(for_prompts));
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries.dedup_by(|twin, kept| {
        let clash = twin.name == kept.name;
        if clash {
            let cause = format!("{} has the same test name, `{}`", twin.file.display(), kept.name);
            kept.layers = Err(LoadError::new(&kept.file, Problem::because(cause).fix("rename one")));
        }
        clash
    });
    Ok(entries)
}

pub(super) fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['_', '.'])
}

/// Files such as `case.yaml.txt`, as an editor or a browser saves them, unless a case names them as a text.
pub(super) fn misnamed_files(root: &Path) -> Vec<PathBuf> {
    let found =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible).flatten();
    let (cases, others): (Vec<PathBuf>, Vec<PathBuf>) = found
        .filter(|found| found.file_type().is_file())
        .map(DirEntry::into_path)
        .partition(|file| file.ends_with(SUITE) || test_name(root, file).is_some());
    let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_misnamed = |file: &PathBuf| {
        let name = name(file).to_lowercase();
        let stem = [".txt", ".rtf", ".md", ".html", " ", "."].iter().find_map(|end| name.strip_suffix(end));
        stem.is_some_and(|stem| stem.ends_with(".yaml") || stem.ends_with(".yml"))
            || name.ends_with(".yam")
            || name.ends_with(".ymal")
    };
    let mut misnamed: Vec<PathBuf> = others.into_iter().filter(is_misnamed).collect();
    for case in &cases {
        if misnamed.is_empty() {
            break;
        }
        let source = read_case(case).unwrap_or_default();
        misnamed.retain(|file| !source.contains(&name(file)));
    }
    misnamed
}

fn test_name(root: &Path, file: &Path) -> Option<String> {
    let extension = file.extension()?.to_ascii_lowercase();
    if (extension != "yaml" && extension != "yml") || file.file_name()? == SUITE {
        return None;
    }
    let path = file.strip_prefix(root).ok()?.with_extension("");
    Some(printable(&path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("::")))
}

/// libtest prints a name as it is, even at the start of a line, where a CI runner looks for commands.
fn printable(name: &str) -> String {
    let name = crate::text::inert(name).replace('\n', "\\n");
    if name.trim_start().starts_with("::") { name.replacen(':', r"\u{3a}", 1) } else { name }
}

fn for_prompts(entry: Entry) -> Vec<Entry> {
    let Ok(layers) = &entry.layers else { return vec![entry] };
    match layers.values.get("prompts").map(prompt_names) {
        None => vec![entry],
        Some(Ok(names)) => names.into_iter().map(|name| entry.with_candidate(|own| own.prompt = Some(name))).collect(),
        Some(Err(problem)) => vec![Entry { layers: Err(layers.locate(problem)), ..entry.clone() }],
    }
}

/// The tests that these models take. With several models, each test once for each. One leaves the names as they are.
pub fn for_models(mut entries: Vec<Entry>, models: &[Model]) -> Vec<Entry> {
    if models.len() < 2 {
        entries.retain(|entry| entry.is_for(models.first()));
        return entries;
    }
    let mut all = Vec::new();
    for entry in &entries {
        let models = models.iter().filter(|model| entry.is_for(Some(model)));
        all.extend(models.map(|model| entry.with_candidate(|own| own.model = Some(model.to_string()))));
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

type Merged = Result<Arc<Layers>, LoadError>;

pub(super) fn defaults(root: &Path, folder: &Path, suites: &mut HashMap<PathBuf, Merged>) -> Merged {
    if let Some(known) = suites.get(folder) {
        return known.clone();
    }
    let outer = match folder.parent() {
        Some(parent) if folder != root => defaults(root, parent, suites),
        _ => Ok(Arc::default()),
    };
    let suite = folder.join(SUITE);
    let merged = match suite.symlink_metadata() {
        Ok(_) => outer.and_then(|outer| outer.with_file(&suite).map(Arc::new)),
        Err(_) => outer,
    };
    suites.insert(folder.into(), merged.clone());
    merged
}

fn varies_only_live(layers: &Layers) -> bool {
    layers.values.get("inject").is_some_and(|inject| inject["vary"]["only_live"] == true)
}

fn expand(entry: Entry) -> Vec<Entry> {
    let Ok(layers) = &entry.layers else { return vec![entry] };
    let Some(vary) = layers.values.get("inject").and_then(|inject| inject.get("vary")).filter(|vary| !vary.is_null())
    else {
        return vec![entry];
    };
    match variations(vary) {
        Ok(all) => all
            .into_iter()
            .map(|variation| Entry {
                name: format!("{}::{}", entry.name, variation.name()),
                variation: Some(variation),
                ..entry.clone()
            })
            .chain(varies_only_live(layers).then(|| entry.clone()))
            .collect(),
        Err(problem) => vec![Entry { layers: Err(layers.locate(problem)), ..entry.clone() }],
    }
}
