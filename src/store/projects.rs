//! The counts of each project, and how much of each run file they include.

use super::migrations::run_files;
use super::origins::{Origin, Origins};
use super::{Store, files_in};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use crate::profile::{Run, Snapshot};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// With more slots and functions of branch counts, a project keeps only those of the code that ran last.
pub const MAX_SLOTS: usize = 1 << 19;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProjectCounts {
    /// How often one of its programs or libraries has started.
    pub starts: u64,
    pub origin: Origin,
    /// By the run file's name. They are written with the counts, so nothing is ever added twice.
    pub(super) snapshots: BTreeMap<String, Snapshot>,
}

/// A run file at one moment.
pub(super) struct Reading {
    pub name: String,
    pub number: u64,
    pub run: Run,
}

/// The store's counts at one moment. A project's file is read when it is asked for.
pub struct Projects {
    pub(super) store: Store,
    /// What is not yet in the projects' files.
    pub(super) unfolded: Vec<Reading>,
}

impl Document for ProjectCounts {
    const KIND: Kind = Kind::Project;
    const VERSION: u32 = 4;
    const ENCODING: Encoding = Encoding::Positional;

    fn migrate(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version(version, payload)
    }

    fn check(&self) -> Result<(), Damage> {
        self.origin.check()
    }
}

impl ProjectCounts {
    /// Adds what the files have gained, and returns its observations unless there is nothing. Runs that are
    /// added together weigh alike, whichever came first.
    pub(super) fn absorb(&mut self, project: u64, readings: &[Reading]) -> Option<u64> {
        let mut new = Origin::default();
        for reading in readings.iter().filter(|reading| reading.run.projects().any(|own| own == project)) {
            if run_files::was_added(&reading.name, project, &self.origin) {
                continue;
            }
            let gain = reading.run.gain(project, self.snapshots.entry(reading.name.clone()).or_default());
            if !gain.counts.slots.is_empty() {
                self.starts = self.starts.saturating_add(gain.starts);
                new.runs.push((reading.number ^ project, gain.counts.observations));
                new.counts.merge(&gain.counts);
            }
        }
        if new.runs.is_empty() {
            return None;
        }
        self.origin.follow_with(&new);
        let (kept, latest) = (&mut self.origin.counts, &new.counts);
        if kept.slots.len() + kept.branches.0.len() > MAX_SLOTS {
            kept.slots.retain(|key, _| latest.slots.contains_key(key));
            kept.branches.0.retain(|key, _| latest.branches.0.contains_key(key));
            kept.versions.0.retain(|id, _| latest.versions.0.contains_key(id));
        }
        Some(latest.observations)
    }
}

pub(super) fn projects_in(readings: &[Reading]) -> BTreeSet<u64> {
    readings.iter().flat_map(|reading| reading.run.projects()).collect()
}

impl Store {
    pub fn project_path(&self, project: u64) -> PathBuf {
        self.root.join(format!("projects/{project:016x}.counts"))
    }

    pub fn project_paths(&self) -> Vec<PathBuf> {
        files_in(&self.root.join("projects"), "counts")
    }

    pub(super) fn folded(&self, project: u64) -> Result<ProjectCounts, DamagedFile> {
        ProjectCounts::read_if_present(&self.project_path(project)).map(Option::unwrap_or_default)
    }
}

impl Projects {
    pub fn get(&self, project: u64) -> Result<ProjectCounts, DamagedFile> {
        let mut counts = self.store.folded(project)?;
        counts.absorb(project, &self.unfolded);
        Ok(counts)
    }

    /// Each project with the size of its file, those that ran last first.
    pub fn newest_first(&self) -> Vec<(u64, u64)> {
        let unfolded = projects_in(&self.unfolded);
        let described = |path: PathBuf| {
            let (found, project) =
                (path.metadata().ok()?, u64::from_str_radix(path.file_stem()?.to_str()?, 16).ok()?);
            (!unfolded.contains(&project)).then_some((found.modified().ok()?, project, found.len()))
        };
        let mut folded: Vec<_> = self.store.project_paths().into_iter().filter_map(described).collect();
        folded.sort_unstable_by(|a, b| b.cmp(a));
        let latest = unfolded.iter().map(|&project| (project, 0));
        latest.chain(folded.into_iter().map(|(_, project, bytes)| (project, bytes))).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = Result<ProjectCounts, DamagedFile>> {
        self.newest_first().into_iter().map(|(project, _)| self.get(project))
    }

    pub fn origins(&self) -> Result<Origins, DamagedFile> {
        self.all().map(|counts| Ok(counts?.origin)).collect::<Result<_, _>>().map(Origins)
    }
}
