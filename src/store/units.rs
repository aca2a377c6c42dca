//! The record of one compile: what the report says of it, with the names and places that it needs.
//!
//! These types are the disk format, so they hold plain values and none of the planner's types. A new field
//! needs `#[serde(default)]`, and a name that was released stays.

use super::staleness::Staleness;
use super::{Store, files_in};
use crate::config::{Mode, Policy};
use crate::format::{Damage, Document, Encoding, Kind};
use crate::ir::FunctionId;
use crate::profile::{CountsUsed, LoopName};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

/// The latest compile of one source file, in one project and at one kind of level.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unit {
    pub source: String,
    /// Where the compiler ran.
    pub folder: String,
    pub project: u64,
    pub mode: Mode,
    pub policy: Policy,
    /// 0 for `-O0`, 1 for `-O1` and `-Og`, and 2 for a release.
    pub level: u8,
    pub module: Option<FunctionId>,
    /// The functions with a site or a probe.
    pub functions: Vec<FunctionRecord>,
    /// Whether the `pgo` setting was on, even if there were no counts yet.
    #[serde(default)]
    pub pgo: bool,
    #[serde(default)]
    pub had_branch_counts: bool,
    /// For a release with the `pgo` setting, even if there were no counts.
    #[serde(default)]
    pub counts_used: Option<CountsUsed>,
    /// A hash of the text of each file, from when the places in it were recorded.
    #[serde(default)]
    pub texts: BTreeMap<String, u64>,
    /// By branch counts, the instructions that each function ran outside its loops, in all runs.
    #[serde(default)]
    pub work_outside_loops: BTreeMap<u64, f32>,
    /// `None` if a profile could do nothing for it.
    #[serde(default)]
    pub staleness: Option<Staleness>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionRecord {
    pub id: FunctionId,
    /// As the linker sees it.
    pub name: String,
    /// As the source has it, if that differs.
    #[serde(default)]
    pub demangled: Option<String>,
    pub sites: Vec<SiteRecord>,
    /// The instructions and calls of one activation, outside its loops.
    #[serde(default)]
    pub size: f32,
    #[serde(default)]
    pub calls: f32,
    /// `None` unless a clone for AVX2 was weighed.
    pub processor: Option<CloneRecord>,
}

/// Whether a function was cloned for AVX2.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloneRecord {
    pub is_cloned: bool,
    pub reason: String,
    /// The estimated share of the function's instructions that the clone saves, from 0 to 1.
    pub saving: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SiteRecord {
    pub is_loop: bool,
    pub is_outermost: bool,
    /// Its own first, and then the loops inside it that its guard serves. Empty past the limit of sites.
    pub loops: Vec<LoopRecord>,
    pub places: Places,
    pub outcome: Outcome,
    /// The outcome's cause, in the words of the report.
    pub reason: String,
    /// `None` if no guard is possible.
    pub guard: Option<GuardRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopRecord {
    pub number: u8,
    pub tag: Option<u64>,
    /// Instructions in one iteration, without those of inner loops that have their own record.
    pub size: f32,
    #[serde(default)]
    pub calls: f32,
    /// How many iterations LLVM is expected to run at once, if the loop is long.
    pub lanes: u8,
}

/// Source locations, where clang kept any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places {
    pub start: Option<Place>,
    /// Where each inner loop that the guard serves starts.
    pub inner: Vec<Option<Place>>,
    /// The two accesses of each pair that the guard tests.
    pub pairs: Vec<[Option<Place>; 2]>,
    pub culprit: Option<Place>,
    pub reloaded: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Tells the load of `rows[y]` from that of `rows[y][x]`, which clang gives the same column.
    pub loads_pointer: bool,
    /// Whether the access is in a function that was inlined into the loop.
    #[serde(default)]
    pub is_inlined: bool,
}

/// What became of a site, as far as the report's totals and advice depend on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Speculated,
    /// It waits for a run that reaches it.
    Unprofiled,
    /// The build only measures.
    Collecting,
    InnerLoopsGuarded,
    /// No guard can keep `Places::reloaded` in a register. `is_written` if the loop stores to it too.
    Reloads {
        cause: Cause,
        is_written: bool,
    },
    /// For any other reason.
    LeftAlone,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// With the callee's symbol, if it is called directly.
    Call(Option<String>),
    UnboundedAccess,
    UncertainLoad,
}

/// A guard that is possible, with the figures from which the report tells what new counts would decide.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardRecord {
    /// For each pair that it tests, the model's probability of overlap.
    pub predicted: Vec<f32>,
    /// For each pair, whether its accesses meet whenever their ranges do.
    pub exact_pairs: Vec<bool>,
    /// The model's answers to `equal`, `long`, `hot` and `rare`.
    pub forecast: Option<[f32; 4]>,
    pub price: Price,
    /// Whether the price is from a trial.
    pub tried: bool,
}

/// What a guard costs and its copy saves. `analysis::Benefit` explains each figure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Price {
    pub work_per_iteration: f32,
    pub saved_per_iteration: f32,
    pub saved_in_long_runs: f32,
    pub saved_conditionally: f32,
    pub guard_cost: f32,
    pub cost_to_function: f32,
    pub added_code: f32,
    pub fixed_iterations: Option<f32>,
    pub counted: bool,
    pub nested: bool,
    pub needs_profile: bool,
    pub length_cost: Option<f32>,
}

impl Document for Unit {
    const KIND: Kind = Kind::Unit;
    const VERSION: u32 = 3;
    const ENCODING: Encoding = Encoding::Named;

    fn migrate(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version(version, payload)
    }
}

impl Unit {
    /// Those of its functions, and its own.
    pub fn ids(&self) -> impl Iterator<Item = FunctionId> {
        self.functions.iter().map(|function| function.id).chain(self.module)
    }

    /// By its source, or by its build folder.
    pub fn belongs_to(&self, scope: &Path) -> bool {
        // Paths are recorded as text, which changes bytes that are not UTF-8.
        [&self.source, &self.folder].iter().any(|path| Path::new(path).starts_with(&*scope.to_string_lossy()))
    }
}

impl Places {
    pub fn all(&mut self) -> impl Iterator<Item = &mut Place> {
        let others = [&mut self.start, &mut self.culprit, &mut self.reloaded];
        others.into_iter().chain(&mut self.inner).chain(self.pairs.iter_mut().flatten()).flatten()
    }
}

/// `None` for what is not a plain file of a modest size.
pub fn source_text(file: &str) -> Option<Vec<u8>> {
    const MAX_BYTES: u64 = 64 << 20;
    std::fs::metadata(file).ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES)?;
    std::fs::read(file).ok()
}

impl FunctionRecord {
    pub fn name_of(&self, own: &LoopRecord) -> LoopName {
        LoopName { function: self.id, number: own.number, tag: own.tag }
    }
}

impl SiteRecord {
    pub fn is_speculated(&self) -> bool {
        self.outcome == Outcome::Speculated
    }
}

/// One unit for each source: its release if it has one, and otherwise its latest. `units` are newest first.
pub fn foremost(units: impl Iterator<Item = Unit>) -> Vec<Unit> {
    let mut chosen: FxHashMap<String, Unit> = FxHashMap::default();
    for unit in units {
        if chosen.get(&unit.source).is_none_or(|newer| newer.level < unit.level) {
            chosen.insert(unit.source.clone(), unit);
        }
    }
    let mut chosen: Vec<Unit> = chosen.into_values().collect();
    chosen.sort_unstable_by(|a, b| a.source.cmp(&b.source));
    chosen
}

fn newest_first(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|found| found.modified()).ok())
    });
    paths
}

impl Store {
    fn source_folder(&self, source: &str) -> PathBuf {
        self.root.join("units").join(format!("{:016x}", xxh3_64(source.as_bytes())))
    }

    pub fn unit_path(&self, unit: &Unit) -> PathBuf {
        self.source_folder(&unit.source).join(format!("{:016x}-{}.unit", unit.project, unit.level))
    }

    /// Newest first. Releases up to 0.3 keep one file where there is now a folder.
    pub fn units_of(&self, source: &str) -> impl Iterator<Item = Unit> + use<> {
        let folder = self.source_folder(source);
        let paths =
            newest_first(files_in(&folder, "unit")).into_iter().chain([folder.with_extension("unit")]);
        paths.filter_map(|path| Unit::read(&path).ok())
    }

    /// Newest first.
    pub fn unit_paths(&self) -> Vec<PathBuf> {
        let top = self.root.join("units");
        let folders = std::fs::read_dir(&top).into_iter().flatten().flatten().map(|entry| entry.path());
        newest_first(folders.chain([top]).flat_map(|folder| files_in(&folder, "unit")).collect())
    }

    /// Every unit that can be read, newest first.
    pub fn units(&self) -> impl Iterator<Item = Unit> {
        self.unit_paths().into_iter().filter_map(|path| Unit::read(&path).ok())
    }

    pub fn remove_unit(&self, path: &Path) -> io::Result<()> {
        self.remove::<Unit>(path)?;
        // It stays while it holds another.
        let _ = path.parent().map(std::fs::remove_dir);
        Ok(())
    }
}
