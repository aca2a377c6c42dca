//! Finds the LLVM to build against.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Newest first.
const SUPPORTED: [u32; 5] = [22, 21, 20, 19, 18];
const HOW_TO_INSTALL: &str = "\
  Debian:  apt install clang-22 llvm-22-dev
  Ubuntu:  apt install clang-18 llvm-18-dev
  Fedora:  dnf install clang llvm-devel
  Arch:    pacman -S clang llvm
If it is installed elsewhere, put its llvm-config on PATH, or set LLVM_SYS_221_PREFIX (181 for LLVM 18, and so on).";

pub struct Llvm {
    pub major: u32,
    pub clang: PathBuf,
    pub headers: String,
    pub flags: String,
}

impl Llvm {
    /// `None` unless it has both a clang and headers.
    fn of(llvm_config: &Path) -> Option<Llvm> {
        let ask = |option: &str| {
            let output = Command::new(llvm_config).arg(option).output().ok()?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        let found = Llvm {
            major: ask("--version")?.split('.').next()?.parse().ok()?,
            clang: Path::new(&ask("--bindir")?).join("clang"),
            headers: ask("--includedir")?,
            flags: ask("--cxxflags")?,
        };
        (found.clang.exists() && Path::new(&found.headers).join("llvm/IR/Module.h").exists()).then_some(found)
    }

    /// One that a variable points to, or else the newest on `PATH`, among those that the features allow.
    pub fn find() -> Result<Llvm, String> {
        let is_chosen = |major: &u32| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some();
        let mut wanted: Vec<u32> = SUPPORTED.into_iter().filter(is_chosen).collect();
        let name = match wanted[..] {
            [] => "LLVM 18, 19, 20, 21 or 22".into(),
            [major] => format!("LLVM {major}"),
            _ => return Err("choose only one of the features llvm18 to llvm22".into()),
        };
        if wanted.is_empty() {
            wanted = SUPPORTED.into();
        }
        let prefixes = wanted.iter().filter_map(|major| crate::setting(&format!("LLVM_SYS_{major}1_PREFIX")));
        let is_wanted = |found: &Llvm| wanted.contains(&found.major);
        let pointed_to: Vec<Llvm> =
            prefixes.filter_map(|prefix| Llvm::of(&prefix.join("bin/llvm-config"))).collect();
        let found = pointed_to.into_iter().find(is_wanted).or_else(|| {
            let on_path = configs_on_path(&wanted).into_iter().filter_map(|config| Llvm::of(&config));
            on_path.filter(is_wanted).min_by_key(|found| std::cmp::Reverse(found.major))
        });
        found.ok_or_else(|| {
            format!("{name} was not found, with its clang and headers. Install one:\n  {HOW_TO_INSTALL}")
        })
    }
}

/// Has Cargo watch their folders, so that installing again after an upgrade finds the new LLVM.
fn configs_on_path(wanted: &[u32]) -> Vec<PathBuf> {
    let path = crate::setting("PATH").unwrap_or_default();
    let names = wanted.iter().map(|major| format!("llvm-config-{major}")).chain(["llvm-config".into()]);
    let places = names.flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(&name)));
    let configs: Vec<PathBuf> = places.filter(|config| config.exists()).collect();
    for folder in configs.iter().filter_map(|config| config.parent()) {
        println!("cargo:rerun-if-changed={}", folder.display());
    }
    configs
}
