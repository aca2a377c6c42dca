//! Finds the real clang and our own other programs, and checks that clang can load the plugin.

use super::Language;
use crate::store::{Store, activity::Reason};
use anyhow::{Result, anyhow};
use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const LLVM_MAJOR: &str = env!("PAA_LLVM_MAJOR");
const BUILD_CLANG: &str = env!("PAA_BUILD_CLANG");
/// A `clang` that is really one of these would call us again.
const WRAPPERS: [&str; 6] = ["paa-cc", "paa-c++", "paa-cxx", "ccache", "sccache", "distcc"];

pub struct Clang {
    pub path: PathBuf,
}

/// One of our programs, which are installed side by side.
pub fn sibling(name: &str) -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.with_file_name(name)).filter(|path| path.is_file())
}

/// The links that belong beside our programs, with their targets. Cargo cannot install `paa-c++`.
/// CMake takes `paa-` for a cross-compiler's prefix, and looks for LLVM's tools under it.
fn links() -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let tools = ["llvm-ar", "llvm-ranlib", "clang-scan-deps"]
        .map(|tool| (format!("paa-{tool}"), Path::new(BUILD_CLANG).with_file_name(tool)));
    let wanted =
        tools.into_iter().filter(|(_, target)| target.exists()).chain([("paa-c++".into(), "paa-cxx".into())]);
    let folder = sibling("paa-cxx");
    wanted.filter_map(move |(name, target)| Some((folder.as_ref()?.with_file_name(name), target)))
}

/// Makes or corrects those links, and returns the ones that it could not.
pub fn make_links() -> Vec<PathBuf> {
    let is_in_place = |(link, target): &(PathBuf, PathBuf)| match std::fs::read_link(link) {
        Ok(found) if found == *target => true,
        // It was made for another version of LLVM.
        Ok(_) => std::fs::remove_file(link).and_then(|()| symlink(target, link)).is_ok(),
        Err(_) => symlink(target, link).is_ok() || link.exists(),
    };
    links().filter(|link| !is_in_place(link)).map(|(link, _)| link).collect()
}

fn is_real_program(path: &Path) -> bool {
    let Ok(found) = path.metadata() else { return false };
    let is_us = || {
        std::env::current_exe()
            .and_then(std::fs::metadata)
            .is_ok_and(|us| (us.dev(), us.ino()) == (found.dev(), found.ino()))
    };
    let wraps = || path.canonicalize().is_ok_and(|real| WRAPPERS.iter().any(|name| real.ends_with(name)));
    found.is_file() && found.mode() & 0o111 != 0 && !is_us() && !wraps()
}

fn on_path(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name.as_ref()))
        .find(|path| is_real_program(path))
}

fn describe_file(path: &Path) -> String {
    format!(
        "{} {:?}",
        path.display(),
        path.metadata().map(|found| (found.len(), found.mtime(), found.mtime_nsec())).ok()
    )
}

impl Clang {
    /// The chosen compiler, or else the one that matches the plugin, or else any clang.
    pub fn find(chosen: Option<&Path>) -> Result<Clang> {
        let default = || {
            let built_with = || Some(PathBuf::from(BUILD_CLANG)).filter(|path| is_real_program(path));
            on_path(format!("clang-{LLVM_MAJOR}")).or_else(built_with).or_else(|| on_path("clang"))
        };
        let missing = || anyhow!("clang was not found; install clang-{LLVM_MAJOR} or set PAA_CLANG");
        let path = match chosen {
            None => default().ok_or_else(missing)?,
            Some(name) if name.components().count() == 1 => {
                let only_wrappers = || {
                    std::env::split_paths(&std::env::var_os("PATH")?)
                        .any(|folder| folder.join(name).exists())
                        .then(default)?
                };
                on_path(name).or_else(only_wrappers).ok_or_else(|| {
                    anyhow!("the `clang` setting names {}, which is not on PATH", name.display())
                })?
            }
            Some(path) if is_real_program(path) => path.to_owned(),
            Some(path) if path.exists() => path
                .canonicalize()
                .ok()
                .filter(|real| WRAPPERS.iter().any(|name| real.ends_with(name)))
                .and_then(|_| default())
                .ok_or_else(|| {
                    anyhow!("the `clang` setting names {}, which is not a program", path.display())
                })?,
            Some(path) => {
                return Err(anyhow!("the `clang` setting names {}, which does not exist", path.display()));
            }
        };
        Ok(Clang { path })
    }

    pub fn command(&self, language: Language) -> Command {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        if language == Language::C || name.contains("++") {
            return Command::new(&self.path);
        }
        // Clang's messages start with the name that it was called by.
        let twin = self.path.with_file_name(name.replacen("clang", "clang++", 1));
        if twin != self.path && is_real_program(&twin) {
            return Command::new(twin);
        }
        let mut command = Command::new(&self.path);
        command.arg("--driver-mode=g++");
        command
    }

    /// Changes whenever the compiler or the plugin is replaced.
    pub fn identity(&self) -> String {
        format!("{} {}", describe_file(&self.path), describe_file(&sibling("paa-pass").unwrap_or_default()))
    }

    /// The plugin, if this clang can load it. Clang fails the compile on one that it cannot.
    pub fn plugin(&self, store: Option<&Store>) -> Result<PathBuf, Reason> {
        let plugin = sibling("paa-pass").ok_or(Reason::PluginMissing)?;
        let trial = || self.loads(&plugin);
        let identity = || xxhash_rust::xxh3::xxh3_64(self.identity().as_bytes());
        let works = self.is_the_one_built_against()
            || store.map_or_else(trial, |store| store.compiler_works(identity(), trial));
        if works { Ok(plugin) } else { Err(Reason::OtherClang) }
    }

    /// For commands that cannot stand aside.
    pub fn required_plugin(&self) -> anyhow::Result<PathBuf> {
        self.plugin(None)
            .map_err(|reason| anyhow::anyhow!("the plugin cannot be used: {}", reason.describe()))
    }

    fn is_the_one_built_against(&self) -> bool {
        let (Ok(ours), Ok(built_with)) = (self.path.canonicalize(), Path::new(BUILD_CLANG).canonicalize())
        else {
            return false;
        };
        // The same path holds another version after an upgrade in place.
        ours == built_with
            && ours.with_file_name("../lib/clang").join(LLVM_MAJOR).join("include/stddef.h").exists()
    }

    fn loads(&self, plugin: &Path) -> bool {
        let mut command = Command::new(&self.path);
        super::load_plugin(&mut command, plugin);
        command
            .args(["--no-default-config", "-x", "c", "-S", "-o", "-", "/dev/null"])
            .env_remove(crate::request::VARIABLE)
            .env_remove(super::overrides::VARIABLE)
            .env(super::NESTED_VARIABLE, "1");
        let output = command.stdin(Stdio::null()).stderr(Stdio::null()).output();
        output.is_ok_and(|output| {
            output.status.success()
                && String::from_utf8_lossy(&output.stdout).contains(&format!("clang version {LLVM_MAJOR}."))
        })
    }
}
