//! Which project a compile belongs to.

use super::{PROJECT_FILE, Settings};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

/// For a frozen build, whose bytes may not depend on its folder, and for records of releases up to 0.3.
pub const NO_PROJECT: u64 = 0;

/// The nearest folder with a settings file or a repository.
pub fn marked_root(folder: &Path) -> Option<&Path> {
    folder
        .ancestors()
        .find(|candidate| [PROJECT_FILE, ".git", ".hg"].iter().any(|mark| candidate.join(mark).exists()))
}

pub fn root_around(folder: &Path) -> PathBuf {
    marked_root(folder).unwrap_or(folder).to_owned()
}

pub fn project_at(root: &Path) -> u64 {
    xxh3_64(root.as_os_str().as_encoded_bytes())
}

impl Settings {
    pub fn named_project(&self) -> Option<u64> {
        self.project.as_ref().map(|name| xxh3_64(format!("named {name}").as_bytes()))
    }

    /// That of a compile that runs in the current folder.
    pub fn project_id(&self) -> u64 {
        self.named_project().unwrap_or_else(|| match self.feedback {
            Some(_) => NO_PROJECT,
            None => project_at(&root_around(&std::env::current_dir().unwrap_or_default())),
        })
    }
}
