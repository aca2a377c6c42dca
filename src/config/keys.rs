//! The table of settings. Each is a YAML key, a `PAA_` variable and a `--paa-` flag.

use super::{FLAG_PREFIX, Mode, Policy, Settings};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// What a value must be, for the error message.
type Allowed = String;

pub struct Key {
    pub name: &'static str,
    /// A project's file may come from a stranger, so it cannot choose what to run, write or delete.
    pub for_projects: bool,
    pub set: fn(&mut Settings, &OsStr, &Path) -> Result<(), Allowed>,
    pub show: fn(&Settings) -> serde_json::Value,
}

pub const KEYS: &[Key] = &[
    Key {
        name: "auto_train",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.auto_train = on),
        show: |from| from.auto_train.into(),
    },
    Key {
        name: "clang",
        for_projects: false,
        set: |to, value, base| program(value, base).map(|path| to.clang = Some(path)),
        show: |from| shown(&from.clang),
    },
    Key {
        name: "config",
        for_projects: false,
        set: |to, value, base| path(value, base).map(|path| to.config = Some(path)),
        show: |from| shown(&from.config),
    },
    Key {
        name: "depfile_stamp",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.depfile_stamp = on),
        show: |from| from.depfile_stamp.into(),
    },
    Key {
        name: "dispatch",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.dispatch = on),
        show: |from| from.dispatch.into(),
    },
    Key {
        name: "exclude",
        for_projects: true,
        set: |to, value, _| {
            to.exclude = patterns(value);
            Ok(())
        },
        show: |from| from.exclude.join(",").into(),
    },
    Key {
        name: "feedback",
        for_projects: true,
        set: |to, value, base| path(value, base).map(|path| to.feedback = Some(path)),
        show: |from| shown(&from.feedback),
    },
    Key {
        name: "lto",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.lto = on),
        show: |from| from.lto.into(),
    },
    Key {
        name: "mode",
        for_projects: true,
        set: |to, value, _| choice(value, &Mode::NAMES).map(|mode| to.mode = mode),
        show: |from| from.mode.name().into(),
    },
    Key {
        name: "pgo",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.pgo = on),
        show: |from| from.pgo.into(),
    },
    Key {
        name: "policy",
        for_projects: true,
        set: |to, value, _| choice(value, &Policy::NAMES).map(|policy| to.policy = policy),
        show: |from| from.policy.name().into(),
    },
    Key {
        name: "project",
        for_projects: true,
        set: |to, value, _| name(value).map(|name| to.project = Some(name)),
        show: |from| from.project.clone().into(),
    },
    Key {
        name: "store",
        for_projects: false,
        set: |to, value, base| path(value, base).map(|path| to.store = Some(path)),
        show: |from| shown(&from.store),
    },
    Key {
        name: "store_limit_mb",
        for_projects: false,
        set: |to, value, _| number(value, 20).map(|limit| to.store_limit_mb = limit),
        show: |from| from.store_limit_mb.into(),
    },
    Key {
        name: "strict",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.strict = on),
        show: |from| from.strict.into(),
    },
    Key {
        name: "survey",
        for_projects: true,
        set: |to, value, _| switch(value).map(|on| to.survey = on),
        show: |from| from.survey.into(),
    },
    Key {
        name: "train_after",
        for_projects: true,
        set: |to, value, _| number(value, 1).map(|count| to.train_after = count),
        show: |from| from.train_after.into(),
    },
];

fn normalised(name: &str) -> String {
    let name = name.trim().to_lowercase().replace(['-', ' '], "_");
    name.strip_prefix("paa_").unwrap_or(&name).to_owned()
}

impl Key {
    pub fn named(name: &str) -> Option<&'static Key> {
        let name = normalised(name);
        KEYS.iter().find(|key| key.name == name)
    }

    pub fn takes_a_list(&self) -> bool {
        self.name == "exclude"
    }

    pub fn variable(&self) -> String {
        format!("PAA_{}", self.name.to_uppercase())
    }

    pub fn flag(&self) -> String {
        format!("{FLAG_PREFIX}{}", self.name.replace('_', "-"))
    }

    /// What to say about a name that is not a key.
    pub fn suggestion(name: &str) -> String {
        let name = normalised(name);
        match KEYS.iter().map(|key| (strsim::damerau_levenshtein(key.name, &name), key.name)).min() {
            Some((0..=2, nearest)) => format!("did you mean `{nearest}`?"),
            _ => {
                format!("the settings are {}", KEYS.iter().map(|key| key.name).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn word(value: &OsStr) -> String {
    value.to_string_lossy().trim().to_lowercase()
}

fn name(value: &OsStr) -> Result<String, Allowed> {
    Some(value.to_string_lossy().trim().to_owned())
        .filter(|name| !name.is_empty())
        .ok_or_else(|| "a name".into())
}

/// Commas, semicolons and spaces all separate them. A colon cannot, being part of C++ names.
fn patterns(value: &OsStr) -> Vec<String> {
    let text = value.to_string_lossy();
    text.split([',', ';', ' ', '\t', '\n']).filter(|pattern| !pattern.is_empty()).map(String::from).collect()
}

fn choice<T: Copy>(value: &OsStr, names: &[(&str, T)]) -> Result<T, Allowed> {
    let given = word(value);
    let found = names.iter().find(|(name, _)| *name == given);
    found
        .map(|found| found.1)
        .ok_or_else(|| format!("one of {}", names.iter().map(|name| name.0).collect::<Vec<_>>().join(", ")))
}

fn switch(value: &OsStr) -> Result<bool, Allowed> {
    match word(value).as_str() {
        "1" | "true" | "yes" | "y" | "on" => Ok(true),
        "0" | "false" | "no" | "n" | "off" => Ok(false),
        _ => Err("true or false (or 1, 0, yes, no, on, off)".into()),
    }
}

fn number(value: &OsStr, least: u64) -> Result<u64, Allowed> {
    const GREATEST: u64 = 1_000_000_000;
    let parsed = word(value).replace('_', "").parse().ok();
    parsed
        .filter(|number| (least..=GREATEST).contains(number))
        .ok_or_else(|| format!("a whole number from {least} to {GREATEST}"))
}

fn path(value: &OsStr, base: &Path) -> Result<PathBuf, Allowed> {
    match Path::new(value).strip_prefix("~") {
        _ if value.is_empty() => Err("a path".into()),
        Ok(rest) => std::env::home_dir()
            .map(|home| home.join(rest))
            .ok_or_else(|| "a path without `~`, as there is no home folder".into()),
        Err(_) => Ok(base.join(value)),
    }
}

/// A bare name stays bare, to be looked for on `PATH`.
fn program(value: &OsStr, base: &Path) -> Result<PathBuf, Allowed> {
    if value.is_empty() || value.as_encoded_bytes().contains(&b'/') {
        path(value, base)
    } else {
        Ok(value.into())
    }
}

fn shown(path: &Option<PathBuf>) -> serde_json::Value {
    path.as_ref().map(|path| path.display().to_string()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_however_they_are_typed() {
        for name in ["auto_train", "Auto-Train", "PAA_AUTO_TRAIN"] {
            assert_eq!(Key::named(name).unwrap().name, "auto_train");
        }
        assert_eq!(Key::suggestion("mdoe"), "did you mean `mode`?");
    }

    #[test]
    fn the_commented_defaults_are_the_real_ones() {
        let defaults = Settings::default();
        let file = include_str!("../../configs/paa.yaml");
        for key in KEYS.iter().filter(|key| key.name != "config") {
            let expected = match (key.show)(&defaults) {
                _ if ["store", "clang", "feedback", "project", "exclude"].contains(&key.name) => {
                    format!("\n# {}: ", key.name)
                }
                shown => format!("\n{}: {}\n", key.name, shown.to_string().trim_matches('"')),
            };
            assert!(file.contains(&expected), "{expected}");
        }
    }
}
