//! Adds what run files have gained to their projects' counts, and removes the files that are done with.
//!
//! Folding never asks whether a run has ended, so it is right at any moment and on any file system. Only
//! removal could cost a program its later counts, and that waits until no process can be using the file.

use super::mappings::{Mapped, Mappings};
use super::migrations::run_files;
use super::projects::{ProjectCounts, Projects, Reading, projects_in};
use super::runs::RunFile;
use super::{Store, lock_within, seconds_since_change};
use crate::format::Damage;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::time::{Duration, SystemTime};

const LOCK: &str = "folding";
/// A compile waits this long for another to finish folding, and no longer for one that was stopped.
const FOLDING_WAIT: Duration = Duration::from_secs(3);
/// Every compile reads every run file, but looking for the processes that use them costs more.
const SECONDS_BETWEEN_REMOVALS: u64 = 60;
const DAY: u64 = 24 * 60 * 60;

/// The seconds for which a run file must have gained nothing before it is removed.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    if_unmapped: u64,
    if_unknown: u64,
}

/// Holds the lock under which projects' files are written.
pub(super) struct Folding<'s> {
    store: &'s Store,
    lock: File,
}

impl Patience {
    const OF_A_COMPILE: Patience = Patience { if_unmapped: SECONDS_BETWEEN_REMOVALS, if_unknown: DAY };
    pub const OF_UPKEEP: Patience = Patience { if_unmapped: 0, if_unknown: DAY };
    pub const NONE: Patience = Patience { if_unmapped: 0, if_unknown: 0 };

    fn is_over(self, file: &RunFile, mapped: Mapped) -> bool {
        match mapped {
            Mapped::Yes => false,
            Mapped::No => seconds_since_change(&file.path) >= self.if_unmapped,
            Mapped::Unknown => seconds_since_change(&file.path) >= self.if_unknown,
        }
    }
}

/// With its digest, if it may hold something new. `paa doctor` names a file that cannot be read.
fn read_if_changed(file: &RunFile) -> Option<(Reading, u64)> {
    let contents = file.contents().ok().filter(|contents| contents.is_unread())?;
    Some((
        Reading { name: file.name.clone(), number: contents.number, run: contents.run() },
        contents.digest(),
    ))
}

impl Store {
    /// The counts as they are now, with what the run files have gained. It writes nothing.
    pub fn projects(&self) -> Projects {
        let unfolded = self.run_files().iter().filter_map(read_if_changed).map(|read| read.0).collect();
        Projects { store: self.clone(), unfolded }
    }

    /// Folds what is new in the run files, if the store can be written. Readers then have less to do.
    pub fn fold(&self) {
        let files = self.run_files();
        let is_removal_due =
            !files.is_empty() && seconds_since_change(&self.lock_path(LOCK)) >= SECONDS_BETWEEN_REMOVALS;
        let has_news =
            || !files.iter().all(|file| file.contents().is_ok_and(|contents| !contents.is_unread()));
        if let Some(Ok(folding)) = (is_removal_due || has_news()).then(|| self.start_folding()) {
            folding.fold();
            if is_removal_due {
                folding.remove_unused(self.run_files(), Patience::OF_A_COMPILE);
            }
        }
    }

    pub(super) fn start_folding(&self) -> io::Result<Folding<'_>> {
        let lock = self.lock_file(LOCK)?;
        lock_within(|| lock.try_lock(), FOLDING_WAIT)?;
        Ok(Folding { store: self, lock })
    }

    /// Forgets a project's counts, and returns their observations. What its programs count later is kept.
    pub fn forget_project(&self, project: u64) -> io::Result<u64> {
        let (folding, path) = (self.start_folding()?, self.project_path(project));
        let unfolded = folding.fold();
        // A damaged file is forgotten like any other.
        let mut old = self.folded(project).unwrap_or_default();
        old.absorb(project, &unfolded);
        let mut new = ProjectCounts { snapshots: old.snapshots, ..ProjectCounts::default() };
        folding.drop_old_snapshots(&mut new)?;
        if !new.snapshots.is_empty() {
            self.write(&path, &new)?;
        } else if path.exists() {
            self.remove::<ProjectCounts>(&path)?;
        }
        Ok(old.origin.counts.observations)
    }
}

impl Folding<'_> {
    /// Returns what could not be written.
    pub fn fold(&self) -> Vec<Reading> {
        run_files::settle_names(&self.store.runs_folder());
        let files = self.store.run_files().into_iter().filter(|file| !run_files::may_be_renamed(&file.name));
        let (mut readings, mut marks) = (Vec::new(), Vec::new());
        for file in files {
            // `paa doctor` names a file that stays unreadable.
            let _ = file.restore_permissions();
            if let Some((reading, digest)) = read_if_changed(&file) {
                readings.push(reading);
                marks.push((file, digest));
            }
        }
        let mut failed: BTreeSet<u64> = projects_in(&readings);
        failed.retain(|&project| self.fold_project(project, &readings).is_err());

        let mut unfolded = Vec::new();
        for (reading, (file, digest)) in readings.into_iter().zip(marks) {
            let is_for_a_newer_release = matches!(reading.run.damage, Some(Damage::Version { .. }));
            if reading.run.projects().any(|project| failed.contains(&project)) {
                unfolded.push(reading);
            } else if !is_for_a_newer_release {
                // Without the mark it is only read again, and found to have gained nothing.
                let _ = file.mark_as_read(digest);
            }
        }
        unfolded
    }

    fn fold_project(&self, project: u64, readings: &[Reading]) -> io::Result<()> {
        let mut counts = self.store.folded(project).map_err(io::Error::other)?;
        let Some(observations) = counts.absorb(project, readings) else { return Ok(()) };
        self.drop_old_snapshots(&mut counts)?;
        let bytes = self.store.write(&self.store.project_path(project), &counts)?;
        // Without it, training and upkeep only start later.
        let _ = self.store.update_activity(|activity| {
            activity.untrained_observations = activity.untrained_observations.saturating_add(observations);
            activity.bytes_since_upkeep = activity.bytes_since_upkeep.saturating_add(bytes);
        });
        Ok(())
    }

    fn drop_old_snapshots(&self, counts: &mut ProjectCounts) -> io::Result<()> {
        let names: BTreeSet<String> =
            self.store.list_run_files()?.into_iter().map(|file| file.name).collect();
        counts.snapshots.retain(|name, _| names.contains(name));
        Ok(())
    }

    /// Removes those of the files that no program uses, once their counts are in their projects. Returns how many.
    pub fn remove_unused(&self, mut files: Vec<RunFile>, patience: Patience) -> usize {
        // The lock's time says when this was last done.
        let _ = self.lock.set_modified(SystemTime::now());
        files.retain(|file| patience.is_over(file, Mapped::No));
        if files.is_empty() {
            return 0;
        }
        let mappings = Mappings::scan(&self.store.runs_folder());
        files.retain(|file| patience.is_over(file, mappings.of(file)) && file.close().is_ok());
        if files.is_empty() {
            return 0;
        }
        // A program that started before its file was closed is still running now, or has counted all that it will.
        let mappings = Mappings::scan(&self.store.runs_folder());
        files.retain(|file| mappings.of(file) != Mapped::Yes);
        self.fold();
        files.retain(|file| file.contents().is_ok_and(|contents| !contents.is_unread()));
        files.iter().filter(|file| fs::remove_file(&file.path).is_ok()).count()
    }
}
