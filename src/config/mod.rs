//! Settings, and the layers they come from: flag, environment, project file, user file, default.

mod expansion;
mod keys;
mod project;
mod remembered;
pub(crate) mod yaml;

pub use keys::{KEYS, Key};
pub use project::{NO_PROJECT, marked_root, project_at, root_around};
pub use remembered::{as_yaml, forget_releases, remember_release};

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const PROJECT_FILE: &str = ".paa.yaml";
/// Names the file in which `paa optimize` keeps the current settings for a workload that compiles.
pub const WORKLOAD_VARIABLE: &str = "PAA_WORKLOAD_SETTINGS";
pub const FLAG_PREFIX: &str = "--paa-";

/// Stored records hold these by name and by position, as they do a `Policy`. A new one comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Auto,
    Collect,
    Use,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    Both,
    Profile,
    Model,
    Always,
    Never,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    pub policy: Policy,
    /// `None` for a user with no data folder.
    pub store: Option<PathBuf>,
    /// The user's file.
    pub config: Option<PathBuf>,
    pub clang: Option<PathBuf>,
    pub feedback: Option<PathBuf>,
    pub auto_train: bool,
    pub train_after: u64,
    pub store_limit_mb: u64,
    pub depfile_stamp: bool,
    pub survey: bool,
    pub project: Option<String>,
    /// Patterns with `*` and `?`, for files and functions.
    pub exclude: Vec<String>,
    pub strict: bool,
    pub pgo: bool,
    pub lto: bool,
    pub dispatch: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Default,
    UserFile(PathBuf),
    /// The build that `paa optimize` is running, or left in the working folder.
    Release,
    ProjectFile(PathBuf),
    Environment,
    Flag,
}

/// A setting that could not be used, as one line.
#[derive(Clone, Debug)]
pub struct Problem {
    pub message: String,
    /// False where the setting is ignored on purpose, and the others still mean what they say.
    pub intent_unknown: bool,
}

#[derive(Clone, Debug)]
pub struct Configuration {
    pub settings: Settings,
    pub problems: Vec<Problem>,
    sources: BTreeMap<&'static str, Source>,
}

impl Mode {
    pub const NAMES: [(&'static str, Mode); 4] =
        [("auto", Mode::Auto), ("collect", Mode::Collect), ("use", Mode::Use), ("off", Mode::Off)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn records(self) -> bool {
        matches!(self, Mode::Auto | Mode::Collect)
    }
}

impl Policy {
    pub const NAMES: [(&'static str, Policy); 5] = [
        ("both", Policy::Both),
        ("profile", Policy::Profile),
        ("model", Policy::Model),
        ("always", Policy::Always),
        ("never", Policy::Never),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl Default for Settings {
    fn default() -> Self {
        let folders = directories::ProjectDirs::from("", "", "paa-cc");
        Settings {
            mode: Mode::Auto,
            policy: Policy::Both,
            store: folders.as_ref().map(|folders| folders.data_dir().to_owned()),
            config: folders.map(|folders| folders.config_dir().join("config.yaml")),
            clang: None,
            feedback: None,
            auto_train: true,
            train_after: 256,
            store_limit_mb: 512,
            depfile_stamp: false,
            survey: false,
            project: None,
            exclude: Vec::new(),
            strict: false,
            pgo: false,
            lto: false,
            dispatch: true,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::Default => f.write_str("default"),
            Source::UserFile(path) | Source::ProjectFile(path) => path.display().fmt(f),
            Source::Release => f.write_str("paa optimize"),
            Source::Environment => f.write_str("environment"),
            Source::Flag => f.write_str("command line"),
        }
    }
}

impl Configuration {
    /// Reads every layer. `flags` are the `--paa-KEY=VALUE` arguments.
    pub fn load(flags: &[OsString]) -> Self {
        let mut loaded =
            Configuration { settings: Settings::default(), problems: Vec::new(), sources: BTreeMap::new() };
        let here = std::env::current_dir().unwrap_or_default();
        // From the strongest layer down: the first to name a key keeps it.
        for flag in flags.iter().rev() {
            let text = &flag.as_bytes()[FLAG_PREFIX.len()..];
            let (name, value) =
                text.split_at(text.iter().position(|&byte| byte == b'=').unwrap_or(text.len()));
            loaded.apply(
                &String::from_utf8_lossy(name),
                OsStr::from_bytes(value.get(1..).unwrap_or_default()),
                &Source::Flag,
                &here,
            );
        }
        for key in KEYS {
            if let Some(value) = std::env::var_os(key.variable()).filter(|value| !value.is_empty()) {
                loaded.apply(key.name, &value, &Source::Environment, &here);
            }
        }
        if let Some(file) = std::env::var_os(WORKLOAD_VARIABLE) {
            loaded.apply_file(file.as_ref(), &Source::Release);
        }
        if let Some(project) =
            here.ancestors().map(|folder| folder.join(PROJECT_FILE)).find(|file| file.is_file())
        {
            loaded.apply_file(&project, &Source::ProjectFile(project.clone()));
        }
        if let Some(user) = loaded
            .settings
            .config
            .clone()
            .filter(|file| loaded.sources.contains_key("config") || file.exists())
        {
            loaded.apply_file(&user, &Source::UserFile(user.clone()));
        }
        // A frozen export asks for a reproducible build, which has no probes unless it says so.
        if loaded.settings.feedback.is_some() && !loaded.sources.contains_key("mode") {
            loaded.settings.mode = Mode::Use;
        }
        loaded
    }

    pub fn source(&self, key: &Key) -> Source {
        self.sources.get(key.name).cloned().unwrap_or(Source::Default)
    }

    /// Whether anything but its default gave the setting.
    pub fn is_set(&self, key: &str) -> bool {
        self.sources.contains_key(key)
    }

    pub fn is_flag(&self, key: &str) -> bool {
        self.sources.get(key) == Some(&Source::Flag)
    }

    pub fn is_usable(&self) -> bool {
        !self.problems.iter().any(|problem| problem.intent_unknown)
    }

    fn apply_file(&mut self, file: &Path, source: &Source) {
        match yaml::read_pairs(file, |name| Key::named(name).is_some_and(Key::takes_a_list)) {
            Ok(pairs) => {
                for (name, value) in pairs {
                    self.apply(&name, value.as_ref(), source, file.parent().unwrap_or(file));
                }
            }
            Err(cause) => self.complain(format!("{source}: {cause}"), true),
        }
    }

    /// Relative paths in `value` start from `base`.
    fn apply(&mut self, name: &str, value: &OsStr, source: &Source, base: &Path) {
        let Some(key) = Key::named(name) else {
            return self
                .complain(format!("{source}: unknown setting `{name}`; {}", Key::suggestion(name)), true);
        };
        let spelt = match source {
            Source::Environment => key.variable(),
            Source::Flag => key.flag(),
            _ => key.name.to_owned(),
        };
        if matches!(source, Source::ProjectFile(_)) && !key.for_projects {
            let allowed = format!("set {} or use your own file", key.variable());
            return self.complain(
                format!("{source}: `{spelt}` is ignored, since a project's file may not set it; {allowed}"),
                false,
            );
        }
        let mut changed = self.settings.clone();
        if let Err(allowed) = (key.set)(&mut changed, value, base) {
            self.complain(format!("{source}: `{spelt}` must be {allowed}, not `{}`", value.display()), true);
        } else if !self.sources.contains_key(key.name) {
            self.settings = changed;
            self.sources.insert(key.name, source.clone());
        }
    }

    fn complain(&mut self, message: String, intent_unknown: bool) {
        self.problems.push(Problem { message: message.replace(char::is_control, " "), intent_unknown });
    }
}
