//! What the wrapper tells the plugin. It travels in the environment, so clang's command line and
//! what clang records of it stay as they are.

use crate::config::{Mode, Policy, Settings};
use crate::graph::Question;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::Path;
use wildmatch::WildMatch;

pub const VARIABLE: &str = "PAA_PLUGIN_REQUEST";
/// Where an object keeps its bitcode for `PAA_LTO`. Under LLVM's own name, `ar` and `nm` would read the
/// bitcode in place of the symbols, which is wrong once `ld -r` or `objcopy` has changed those.
pub const BITCODE_SECTION: &str = ".paa.lto";

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub mode: Mode,
    pub policy: Policy,
    pub store: Option<OsString>,
    pub feedback: Option<OsString>,
    /// The wrapper asked clang for source locations, which must not reach the output.
    pub strip_locations: bool,
    /// Write `Prediction`s to this file and change nothing.
    pub predictions: Option<OsString>,
    /// Also measure range pairs that no guard tests, and speculate nothing, since a guarded copy
    /// cannot hold their probes.
    #[serde(default)]
    pub survey: bool,
    pub extraction: Option<Extraction>,
    pub project: u64,
    pub exclude: Vec<String>,
    pub strict: bool,
    /// Branches are to be counted, or their counts used.
    #[serde(default)]
    pub pgo: bool,
    /// A hash of the command's `-D` and `-U`, which keeps apart the branch counts of one source.
    #[serde(default)]
    pub macros: u64,
    /// A hash of its options that may change the code of a function, such as `-Os` and `-ffast-math`.
    #[serde(default)]
    pub flags: u64,
    /// The folders in which the command looks for headers, and the headers that it names. `None` if unknown.
    #[serde(default)]
    pub includes: Option<Vec<String>>,
    /// The module is for `PAA_LTO`, so any bitcode that clang embeds belongs in `BITCODE_SECTION`.
    #[serde(default)]
    pub lto: bool,
    /// Hot code may be cloned for newer processors.
    #[serde(default)]
    pub dispatch: bool,
}

/// Asks for what `paa dataset build` keeps of a module.
#[derive(Debug, Serialize, Deserialize)]
pub struct Extraction {
    pub file: OsString,
    /// Patterns with `*` and `?`, for the functions to leave out.
    pub ignored: Vec<String>,
    pub pointee_sizes: bool,
}

/// Whether a pattern matches. A C++ function goes by its symbol, or by its name without the parameters.
pub fn names_function(patterns: &[String], symbol: &str) -> bool {
    if patterns.is_empty() {
        return false;
    }
    let bare = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let name = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let name = name.and_then(|name| name.demangle_with_options(&bare).ok());
    patterns
        .iter()
        .map(|pattern| WildMatch::new(pattern))
        .any(|pattern| pattern.matches(symbol) || name.as_ref().is_some_and(|name| pattern.matches(name)))
}

/// Whether a pattern matches the end of the file's whole path, or of a folder around it.
pub fn names_file(patterns: &[String], file: &Path) -> bool {
    let whole = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    patterns.iter().any(|pattern| {
        // A pattern with neither a slash nor a dot is for functions, and must not catch a folder by chance.
        let is_for_files = pattern.contains(['/', '.']);
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let start = if pattern.starts_with('/') { "" } else { "*/" };
        is_for_files
            && ["", "/*"].iter().any(|end| {
                WildMatch::new(&format!("{start}{pattern}{end}")).matches(&whole.to_string_lossy())
            })
    })
}

/// One entry of `paa predict --json`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prediction {
    pub function: String,
    pub kind: Question,
    pub probability: f32,
    /// The source lines of the two pointers or accesses, where known.
    pub lines: [Option<u32>; 2],
}

impl Request {
    pub fn new(settings: &Settings) -> Self {
        Request {
            mode: settings.mode,
            policy: settings.policy,
            store: settings.store.clone().map(Into::into),
            feedback: settings.feedback.clone().map(Into::into),
            strip_locations: false,
            predictions: None,
            survey: settings.mode == Mode::Collect || (settings.mode == Mode::Auto && settings.survey),
            extraction: None,
            project: settings.project_id(),
            exclude: settings.exclude.clone(),
            strict: settings.strict,
            pgo: false,
            macros: 0,
            flags: 0,
            includes: None,
            lto: false,
            dispatch: settings.dispatch,
        }
    }

    /// A build that records makes its own profile, and so may start without one.
    pub fn relies_on_feedback(&self) -> bool {
        matches!(self.policy, Policy::Both | Policy::Profile)
            && (self.feedback.is_some() || self.mode == Mode::Use)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a request is plain data")
    }

    pub fn from_environment() -> Option<Self> {
        serde_json::from_str(&std::env::var(VARIABLE).ok()?).ok()
    }
}
