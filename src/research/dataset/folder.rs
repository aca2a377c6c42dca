//! A dataset on disk: its recipe, and one file for each program.
//!
//! Each file appears whole or not at all, so a build can be interrupted, and shards can share a folder.

use super::program::Program;
use super::v1;
use crate::format::{Damage, Document, Encoding, Kind};
use crate::graph::features;
use crate::store::{files_in, outside_store, replace_file};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

/// Everything that decides a program's record. Two datasets merge only if theirs are equal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub schema: u32,
    pub from_store: bool,
    pub opt_level: String,
    pub flags: Vec<String>,
    pub argument_lists: Vec<Vec<String>>,
    pub ignored_functions: Vec<String>,
    pub pointee_sizes: bool,
}

pub struct Dataset {
    root: PathBuf,
    pub recipe: Recipe,
}

impl Document for Recipe {
    const KIND: Kind = Kind::Dataset;
    const VERSION: u32 = 2;
    const ENCODING: Encoding = Encoding::Named;

    fn migrate(_version: u32, payload: &[u8]) -> Result<Self, Damage> {
        let v1::Recipe {
            schema,
            from_store,
            opt_level,
            flags,
            argument_lists,
            ignored_functions,
            pointee_sizes,
        } = Encoding::Positional.decode(payload)?;
        Ok(Recipe { schema, from_store, opt_level, flags, argument_lists, ignored_functions, pointee_sizes })
    }

    fn check(&self) -> Result<(), Damage> {
        features::check_schema(self.schema)
    }
}

impl Dataset {
    pub fn open(root: &Path) -> Result<Self> {
        let recipe = Recipe::of_dataset(root)?;
        let missing = || format!("{} is not a dataset: it has no dataset.paa", root.display());
        Ok(Dataset { root: root.to_owned(), recipe: recipe.with_context(missing)? })
    }

    /// Opens the dataset if it is there and has this recipe, and makes it if it is not there.
    pub fn create(root: &Path, recipe: &Recipe) -> Result<Self> {
        match Recipe::of_dataset(root)? {
            Some(found) => ensure!(
                found == *recipe,
                "{} was built with other settings ({}); use those, or another folder",
                root.display(),
                found.differences(recipe)
            ),
            None => {
                std::fs::create_dir_all(root.join("programs"))
                    .with_context(|| format!("cannot make {}", root.display()))?;
                replace_file(&root.join("dataset.paa"), &recipe.encode())?;
            }
        }
        Self::open(root)
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.root.join(format!("programs/{:016x}.program", xxh3_64(name.as_bytes())))
    }

    /// A damaged record counts as absent, so that building again repairs it.
    pub fn holds(&self, name: &str) -> bool {
        Program::read(&self.path_of(name)).is_ok()
    }

    pub fn add(&self, program: &Program) -> Result<()> {
        let path = self.path_of(&program.name);
        Program::check_replaceable(&path).map_err(outside_store)?;
        replace_file(&path, &program.encode())
    }

    pub fn program(&self, name: &str) -> Result<Program> {
        match Program::read_if_present(&self.path_of(name)).map_err(outside_store)? {
            Some(program) => Ok(program),
            None => bail!("{} has no program named {name}", self.root.display()),
        }
    }

    /// In the order of their names, skipped ones included.
    pub fn programs(&self) -> Result<Vec<Program>> {
        let read = |path: PathBuf| {
            Program::read(&path).map_err(|damaged| anyhow!("{damaged}; `paa dataset build` makes it again"))
        };
        let files = files_in(&self.root.join("programs"), "program");
        let mut programs = files.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        programs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(programs)
    }

    /// Adds the programs of `shards` to the dataset at `root`. If one cannot be added, none is.
    pub fn merge(root: &Path, shards: &[PathBuf]) -> Result<Self> {
        let shards = shards.iter().map(|shard| Dataset::open(shard)).collect::<Result<Vec<_>>>()?;
        let first = shards.first().context("there is nothing to merge")?;
        let mut programs = Vec::new();
        for shard in &shards {
            ensure!(
                shard.recipe == first.recipe,
                "{} and {} were built with other settings ({})",
                first.root.display(),
                shard.root.display(),
                first.recipe.differences(&shard.recipe)
            );
            programs.extend(shard.programs()?);
        }
        let merged = Dataset::create(root, &first.recipe)?;
        for program in programs {
            // Where shards disagree, a measurement beats a mishap.
            if !merged.program(&program.name).is_ok_and(|kept| kept.modules.is_ok()) {
                merged.add(&program)?;
            }
        }
        Ok(merged)
    }
}

impl Recipe {
    fn of_dataset(root: &Path) -> Result<Option<Self>> {
        let stored = Self::read_if_present(&root.join("dataset.paa")).map_err(outside_store)?;
        Ok(stored.map(|recipe| Recipe { schema: features::schema_as_read(recipe.schema), ..recipe }))
    }

    fn differences(&self, other: &Recipe) -> String {
        let [ours, theirs] = [self, other].map(|recipe| serde_json::json!(recipe));
        let fields = ours.as_object().into_iter().flatten().filter(|(name, value)| theirs[name] != **value);
        fields
            .map(|(name, value)| format!("{name} {value}, not {}", theirs[name]))
            .collect::<Vec<_>>()
            .join("; ")
    }
}
