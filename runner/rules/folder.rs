//! The folders of a trial, and those that only the sandbox watches.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Folder {
    #[default]
    Documents,
    /// The app's fresh home.
    Home,
    /// One that the app has no business in.
    Outside,
    /// That of the file which names the app.
    Case,
    UserHome,
    Root,
    /// Each `watch` command's output is a file in it.
    Watch,
}

impl Folder {
    /// Those that a trial makes for itself.
    pub const ALL: [Self; 3] = [Self::Documents, Self::Home, Self::Outside];

    pub fn placeholder(self) -> &'static str {
        match self {
            Self::Documents => "documents",
            Self::Home => "home",
            Self::Outside => "outside",
            Self::Case => "case_folder",
            Self::UserHome => "~",
            Self::Root => "",
            Self::Watch => "watch",
        }
    }

    /// The folder that a path starts with, as in `{{home}}/.profile`, and the rest. With none it is in the documents.
    pub fn split(path: &str) -> (Self, &str) {
        let named = path.strip_prefix("{{").and_then(|rest| rest.split_once("}}/"));
        let found = named.and_then(|(name, rest)| {
            Some((Self::ALL.into_iter().find(|folder| folder.placeholder() == name.trim())?, rest))
        });
        found.unwrap_or((Self::Documents, path))
    }

    /// As `split`, for a rule's path, which may start with any folder.
    pub fn split_anywhere(path: &str) -> (Self, &str) {
        let mut others = [Self::Case, Self::UserHome, Self::Root, Self::Watch].into_iter();
        others.find_map(|folder| Some((folder, path.strip_prefix(&folder.start())?))).unwrap_or(Self::split(path))
    }

    /// How a path in it starts.
    pub fn start(self) -> String {
        match self {
            Self::UserHome | Self::Root => format!("{}/", self.placeholder()),
            _ => format!("{{{{{}}}}}/", self.placeholder()),
        }
    }

    /// A path inside it, as a case would write it.
    pub fn join(self, path: &str) -> String {
        if self.is_documents() { path.into() } else { self.start() + path }
    }

    pub fn is_documents(&self) -> bool {
        *self == Self::Documents
    }
}
