//! The settings of the build that `paa optimize` left in a folder.
//!
//! CMake, Meson and autoconf remember their compiler but not its environment, so a later plain `make` would
//! add probes to the release. The store therefore keeps a settings file under each build folder's path.

use super::{Configuration, Key, PROJECT_FILE, Source, marked_root, yaml};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

fn place_of(store: &Path, folder: &Path) -> PathBuf {
    store.join("releases").join(folder.strip_prefix("/").unwrap_or(folder))
}

/// For values that need no quotes.
pub fn as_yaml(settings: &[(&str, String)]) -> String {
    settings.iter().map(|(key, value)| format!("{key}: {value}\n")).collect()
}

pub fn remember_release(store: &Path, folder: &Path, settings: &[(&str, String)]) -> io::Result<()> {
    let place = place_of(store, folder);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&place)?;
    let staged = tempfile::NamedTempFile::new_in(&place)?;
    std::fs::write(&staged, as_yaml(settings))?;
    staged.persist(place.join(PROJECT_FILE))?;
    Ok(())
}

/// Those in the folder and beneath it, apart from those of other repositories that lie there.
pub fn forget_releases(store: &Path, folder: &Path) -> io::Result<()> {
    let place = place_of(store, folder);
    let entries = walkdir::WalkDir::new(&place).into_iter().flatten();
    for file in entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path) {
        let inside = folder.join(file.strip_prefix(&place).unwrap_or(&file));
        if inside.parent().and_then(marked_root) == marked_root(folder) {
            std::fs::remove_file(file)?;
        }
    }
    Ok(())
}

/// `make CC=paa-cc` is how a user starts a build of their own.
fn make_was_given_a_compiler() -> bool {
    let names_compiler = |words: &[u8], separator: u8| {
        words
            .split(|&byte| byte == separator)
            .any(|word| word.starts_with(b"CC=") || word.starts_with(b"CXX="))
    };
    let flags = std::env::var_os("MAKEFLAGS").unwrap_or_default();
    // A Makefile may pass its own compiler on, with `$(MAKE) CC="$(CC)"`.
    names_compiler(flags.as_encoded_bytes(), b' ')
        && outermost_make().is_none_or(|command| names_compiler(&command, 0))
}

/// The command line of our nearest ancestor that no make started.
fn outermost_make() -> Option<Vec<u8>> {
    let mut process = String::from("self");
    loop {
        let environment = std::fs::read(format!("/proc/{process}/environ")).ok()?;
        if !environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(b"MAKELEVEL=")) {
            return std::fs::read(format!("/proc/{process}/cmdline")).ok();
        }
        process = crate::interrupt::status_field(&process, "PPid:")?;
    }
}

impl Configuration {
    /// Goes on with the settings of a release in the working folder, unless the user has chosen a mode.
    pub fn with_release(mut self) -> Self {
        let Some(file) = self.release_file().filter(|_| self.yields("mode") && !make_was_given_a_compiler())
        else {
            return self;
        };
        for (name, value) in yaml::read_pairs(&file, |_| false).unwrap_or_default() {
            if let Some(key) = Key::named(&name).filter(|key| self.yields(key.name)) {
                self.sources.remove(key.name);
                self.apply(key.name, value.as_ref(), &Source::Release, &file);
            }
        }
        self
    }

    /// A user's file speaks of all projects, so a release in this folder is nearer.
    fn yields(&self, key: &str) -> bool {
        matches!(self.sources.get(key), None | Some(Source::UserFile(_)))
    }

    fn release_file(&self) -> Option<PathBuf> {
        let (store, here) = (self.settings.store.as_ref()?, std::env::current_dir().ok()?);
        let root = marked_root(&here).unwrap_or(&here);
        let folders = here.ancestors().take_while(|folder| folder.starts_with(root));
        folders.map(|folder| place_of(store, folder).join(PROJECT_FILE)).find(|file| file.is_file())
    }
}
