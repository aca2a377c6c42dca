//! The counts of each project: those that were folded in, and those of programs that still run.

use super::origins::{Origin, Origins};
use super::runs::Batch;
use super::{Store, files_in, lock_within, v2};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// A compile waits this long for another to finish folding, and no longer for one that was stopped.
const FOLDING_WAIT: Duration = Duration::from_secs(3);
/// With more slots and functions of branch counts, a project keeps only those of the code that ran last.
pub const MAX_SLOTS: usize = 1 << 19;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProjectCounts {
    /// How often one of its programs or libraries has started.
    pub starts: u64,
    pub origin: Origin,
}

/// The store's counts at one moment. A project's file is read when it is asked for.
pub struct Projects {
    store: Store,
    /// What was not folded: a batch for each run file, by project.
    unfolded: BTreeMap<u64, Vec<Batch>>,
}

impl Document for ProjectCounts {
    const KIND: Kind = Kind::Project;
    const VERSION: u32 = 2;
    const ENCODING: Encoding = Encoding::Positional;

    fn migrate(_version: u32, payload: &[u8]) -> Result<Self, Damage> {
        let (starts, origin): (u64, v2::Origin) = Encoding::Positional.decode(payload)?;
        Ok(ProjectCounts { starts, origin: origin.into() })
    }

    fn check(&self) -> Result<(), Damage> {
        self.origin.check()
    }
}

impl ProjectCounts {
    /// Skips the runs that it has already, which a writer that was killed leaves behind.
    fn absorb(&mut self, batches: &[Batch]) -> u64 {
        let mut new = Batch::default();
        for batch in
            batches.iter().filter(|batch| !batch.origin.runs.iter().any(|run| self.origin.holds(run.0)))
        {
            new.join(batch);
        }
        self.starts = self.starts.saturating_add(new.starts);
        self.origin.follow_with(&new.origin);
        let (kept, latest) = (&mut self.origin.counts, &new.origin.counts);
        if kept.slots.len() + kept.branches.0.len() > MAX_SLOTS && !new.origin.runs.is_empty() {
            kept.slots.retain(|key, _| latest.slots.contains_key(key));
            kept.branches.0.retain(|key, _| latest.branches.0.contains_key(key));
        }
        new.origin.counts.observations
    }
}

impl Store {
    pub fn project_path(&self, project: u64) -> PathBuf {
        self.root.join(format!("projects/{project:016x}.counts"))
    }

    pub fn project_paths(&self) -> Vec<PathBuf> {
        files_in(&self.root.join("projects"), "counts")
    }

    fn folded(&self, project: u64) -> Result<ProjectCounts, DamagedFile> {
        ProjectCounts::read_if_present(&self.project_path(project)).map(Option::unwrap_or_default)
    }

    /// Folds the runs that have ended, if the store can be written.
    pub fn projects(&self) -> Projects {
        let mut projects = Projects { store: self.clone(), unfolded: BTreeMap::new() };
        if self.run_files().is_empty() {
            return projects;
        }
        let lock = self
            .lock_file("folding")
            .and_then(|file| lock_within(|| file.try_lock(), FOLDING_WAIT).map(|()| file));
        let (mut ended, mut files) = (BTreeMap::<u64, Vec<Batch>>::new(), Vec::new());
        for mut file in self.run_files() {
            let has_ended = lock.is_ok() && file.close();
            // `paa doctor` names a damaged one.
            let Ok(batches) = file.read() else { continue };
            files.extend(has_ended.then(|| (file, batches.keys().copied().collect::<Vec<_>>())));
            for (project, batch) in batches {
                if has_ended { &mut ended } else { &mut projects.unfolded }
                    .entry(project)
                    .or_default()
                    .push(batch);
            }
        }
        ended.retain(|&project, batches| self.fold(project, batches).is_err());
        for (file, _) in
            files.iter().filter(|(_, own)| !own.iter().any(|project| ended.contains_key(project)))
        {
            // If it stays, it is skipped next time.
            let _ = file.remove();
        }
        ended
            .into_iter()
            .for_each(|(project, batches)| projects.unfolded.entry(project).or_default().extend(batches));
        projects
    }

    fn fold(&self, project: u64, batches: &[Batch]) -> io::Result<()> {
        let mut counts = self.folded(project).map_err(io::Error::other)?;
        let observations = counts.absorb(batches);
        let bytes = self.write(&self.project_path(project), &counts)?;
        // Without it, training and upkeep only start later.
        let _ = self.update_activity(|activity| {
            activity.untrained_observations = activity.untrained_observations.saturating_add(observations);
            activity.bytes_since_upkeep = activity.bytes_since_upkeep.saturating_add(bytes);
        });
        Ok(())
    }

    /// Forgets a project's counts, and returns their observations. A program that still runs goes on
    /// counting in a file that nothing reads.
    pub fn forget_project(&self, project: u64) -> io::Result<u64> {
        let observations = self.projects().get(project).map_or(0, |counts| counts.origin.counts.observations);
        let lock = self.lock_file("folding")?;
        lock.lock()?;
        for file in
            self.run_files().iter().filter(|file| file.read().is_ok_and(|own| own.contains_key(&project)))
        {
            file.remove()?;
        }
        match self.remove::<ProjectCounts>(&self.project_path(project)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(observations),
        }
    }
}

impl Projects {
    pub fn get(&self, project: u64) -> Result<ProjectCounts, DamagedFile> {
        let mut counts = self.store.folded(project)?;
        counts.absorb(self.unfolded.get(&project).map_or(&[], Vec::as_slice));
        Ok(counts)
    }

    /// Each project with the size of its file, those that ran last first.
    pub fn newest_first(&self) -> Vec<(u64, u64)> {
        let described = |path: PathBuf| {
            let (found, project) =
                (path.metadata().ok()?, u64::from_str_radix(path.file_stem()?.to_str()?, 16).ok()?);
            (!self.unfolded.contains_key(&project)).then_some((found.modified().ok()?, project, found.len()))
        };
        let mut folded: Vec<_> = self.store.project_paths().into_iter().filter_map(described).collect();
        folded.sort_unstable_by(|a, b| b.cmp(a));
        let running = self.unfolded.keys().map(|&project| (project, 0));
        running.chain(folded.into_iter().map(|(_, project, bytes)| (project, bytes))).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = Result<ProjectCounts, DamagedFile>> {
        self.newest_first().into_iter().map(|(project, _)| self.get(project))
    }

    pub fn origins(&self) -> Result<Origins, DamagedFile> {
        self.all().map(|counts| Ok(counts?.origin)).collect::<Result<_, _>>().map(Origins)
    }
}
