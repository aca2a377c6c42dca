//! The commands that rebuild a project, for its own build system and language.

use crate::store::units::Unit;
use std::path::{Path, PathBuf};

#[derive(Default)]
enum Tool {
    #[default]
    Make,
    Autoconf,
    /// With the build folder, once there is one.
    CMake(Option<PathBuf>),
    Meson(Option<PathBuf>),
    Pip,
    Cargo,
}

#[derive(Default)]
pub struct BuildSystem {
    tool: Tool,
    is_plain_c: bool,
}

impl BuildSystem {
    /// What lies where the compiler ran says more than what lies among the sources.
    pub fn of(root: &Path, units: &[Unit]) -> Self {
        let folders = || units.first().into_iter().flat_map(|unit| Path::new(&unit.folder).ancestors());
        let built_in = |sign: &str| {
            let folder = folders().find(|folder| folder.join(sign).exists())?;
            let here = std::env::current_dir().unwrap_or_default();
            Some(Path::new(".").join(folder.strip_prefix(here).unwrap_or(folder)).components().collect())
        };
        let has = |names: &[&str]| names.iter().any(|name| root.join(name).exists());
        let tool = match (built_in("CMakeCache.txt"), built_in("meson-private")) {
            (folder @ Some(_), _) => Tool::CMake(folder),
            (_, folder @ Some(_)) => Tool::Meson(folder),
            _ if has(&["configure"]) => Tool::Autoconf,
            _ if has(&["Makefile", "makefile", "GNUmakefile"]) => Tool::Make,
            _ if has(&["setup.py", "pyproject.toml"]) => Tool::Pip,
            _ if has(&["Cargo.toml"]) => Tool::Cargo,
            _ if has(&["CMakeLists.txt"]) => Tool::CMake(None),
            _ if has(&["meson.build"]) => Tool::Meson(None),
            _ => Tool::Make,
        };
        BuildSystem {
            tool,
            is_plain_c: !units.is_empty() && units.iter().all(|unit| unit.source.ends_with(".c")),
        }
    }

    /// Builds everything afresh, with these variables.
    pub fn command(&self, variables: &[&str]) -> String {
        let compilers = if self.is_plain_c { "CC=paa-cc" } else { "CC=paa-cc CXX=paa-c++" };
        let set: String = variables.iter().map(|variable| format!("{variable} ")).collect();
        let quoted =
            |folder: &Path| shlex::try_quote(&folder.to_string_lossy()).unwrap_or_default().into_owned();
        match &self.tool {
            Tool::Make => format!("make -B {compilers} {set}").trim_end().to_owned(),
            Tool::Autoconf => format!("./configure {compilers} && {set}make clean all"),
            Tool::CMake(Some(folder)) => format!("{set}cmake --build {} --clean-first", quoted(folder)),
            Tool::CMake(None) => {
                format!("{compilers} cmake -B out -DCMAKE_BUILD_TYPE=Release && {set}cmake --build out")
            }
            Tool::Meson(Some(folder)) => format!("ninja -C {0} clean && {set}ninja -C {0}", quoted(folder)),
            Tool::Meson(None) => {
                format!("{compilers} meson setup out --buildtype=release && {set}ninja -C out")
            }
            Tool::Pip => format!("rm -rf build && {set}{compilers} pip install --no-cache-dir ."),
            Tool::Cargo => format!("cargo clean && {set}{compilers} cargo build --release"),
        }
    }
}
