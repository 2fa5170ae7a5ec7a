//! cargo starts a test in its package's folder, which need not be where the user stands.

use std::env;
use std::path::{Path, PathBuf};

use crate::workspace::cargo_root;

/// The package whose test this process is.
pub struct Package {
    folder: PathBuf,
    /// Where cargo was called. It leaves the shell's `PWD` as it was.
    caller: Option<PathBuf>,
}

impl Package {
    /// `None` unless cargo or nextest started this process.
    pub fn running() -> Option<Self> {
        let folder_in = |variable| Path::new(&env::var_os(variable)?).canonicalize().ok();
        let here = Path::new(".").canonicalize().ok()?;
        let folder = folder_in("CARGO_MANIFEST_DIR").filter(|folder| *folder == here)?;
        Some(Self { folder, caller: folder_in("PWD") })
    }

    /// A relative path then means one thing to this process and another to the user.
    pub fn is_called_from_elsewhere(&self) -> bool {
        self.caller.as_ref() != Some(&self.folder)
    }

    /// The flags that make `cargo test` choose this package, where the user stands.
    pub fn cargo_flags(&self) -> Vec<String> {
        let (root, mut flags) = (cargo_root(&self.folder), Vec::new());
        if self.caller.as_deref().is_some_and(|caller| cargo_root(caller) != root) {
            flags.extend(["--manifest-path".into(), self.folder.join("Cargo.toml").display().to_string()]);
        }
        let is_in_other_member = self.caller.as_deref().is_some_and(|caller| {
            let nearest = caller.ancestors().find(|above| above.join("Cargo.toml").is_file());
            cargo_root(caller) == root && nearest != Some(&self.folder)
        });
        if root != Some(&self.folder) || is_in_other_member {
            flags.extend(env::var("CARGO_PKG_NAME").into_iter().flat_map(|name| ["-p".into(), name]));
        }
        flags
    }
}
