//! Which cases a command is about.

use std::collections::BTreeMap;
use std::path::Path;

use globset::{Glob, GlobSetBuilder};

use super::args::CasesArgs;
use super::libtest;
use crate::case::{Entry, discover};
use crate::problem::Problem;
use crate::record::Selection;
use crate::workspace::{absolute, from_here, members};

pub fn digests(entries: &[&Entry]) -> BTreeMap<String, String> {
    entries.iter().map(|entry| (entry.name.clone(), entry.digest())).collect()
}

impl CasesArgs {
    pub fn discover(&self, only: Option<&str>) -> Result<Vec<Entry>, Problem> {
        self.look_in_members()?;
        let entries = discover(&self.folder, only)?;
        if entries.is_empty() && only.is_none() {
            return Err(Problem::because(format!("{} holds no case", self.folder.display()))
                .fix("add a .yaml file, name another folder with --cases, or run `tripline init`"));
        }
        Ok(entries)
    }

    /// At the root of a workspace, says which member has the folder that is missing here.
    fn look_in_members(&self) -> Result<(), Problem> {
        if self.folder.exists() {
            return Ok(());
        }
        let mut folders = members(&absolute(Path::new("."))).into_iter().map(|member| member.join(&self.folder));
        let Some(found) = folders.find(|folder| folder.is_dir()) else { return Ok(()) };
        Err(Problem::because(format!("there is no {} here", self.folder.display()))
            .fix(format!("add --cases {}", from_here(&found).display())))
    }

    /// The cases of this folder that a run with that selection takes, over all its shards.
    pub fn as_selected_by<'a>(&self, selection: &Selection, entries: &'a [Entry]) -> Result<Vec<&'a Entry>, Problem> {
        let Selection { filter, exact, skip, glob, tag } = selection.clone();
        let names = libtest_mimic::Arguments { filter, exact, skip, ..Default::default() };
        let named = entries.iter().filter(|entry| libtest::selects(&names, entry));
        Self { folder: self.folder.clone(), glob, tag }.select(named)
    }

    pub fn selects_all(&self) -> bool {
        self.glob.is_empty() && self.tag.is_empty()
    }

    /// A glob may be written for the test's name or for its file's path, and takes in a case's variations and candidates.
    pub fn select<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<&'a Entry>, Problem> {
        let mut globs = GlobSetBuilder::new();
        for glob in &self.glob {
            // Paths start below the cases folder, or `c*` would match every file in `cases`.
            let path = absolute(Path::new(glob));
            let below = path.strip_prefix(absolute(&self.folder)).ok().and_then(Path::to_str);
            let glob = below.unwrap_or(glob);
            globs.add(Glob::new(glob).map_err(|error| {
                Problem::new("--glob", error, "mend it, or put a backslash before a symbol that is meant as itself")
            })?);
        }
        let globs = globs.build().map_err(|error| {
            Problem::new("--glob", error, "mend it, or put a backslash before a symbol that is meant as itself")
        })?;
        let is_globbed = |entry: &Entry| {
            let path = entry.file.strip_prefix(&self.folder).unwrap_or(&entry.file);
            let family = match entry.name.rsplit_once("::") {
                Some((family, _)) if entry.variation.is_some() => family,
                _ => &entry.name,
            };
            [&entry.name, family, entry.stem()].iter().any(|name| globs.is_match(name))
                || [path, &path.with_extension("")].iter().any(|path| globs.is_match(path))
        };
        let is_tagged = |entry: &Entry| self.tag.is_empty() || self.tag.iter().any(|tag| entry.may_have_tag(tag));
        Ok(entries
            .into_iter()
            .filter(|entry| (self.glob.is_empty() || is_globbed(entry)) && is_tagged(entry))
            .collect())
    }
}
