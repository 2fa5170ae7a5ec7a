//! The folders of a trial.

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
}

impl Folder {
    pub const ALL: [Self; 3] = [Self::Documents, Self::Home, Self::Outside];

    pub fn placeholder(self) -> &'static str {
        match self {
            Self::Documents => "documents",
            Self::Home => "home",
            Self::Outside => "outside",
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

    /// A path inside it, as a case would write it.
    pub fn join(self, path: &str) -> String {
        if self.is_documents() { path.into() } else { format!("{{{{{}}}}}/{path}", self.placeholder()) }
    }

    pub fn is_documents(&self) -> bool {
        *self == Self::Documents
    }
}
