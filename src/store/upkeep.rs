//! Keeps the store under its size limit, and removes damaged files.

use super::folding::Patience;
use super::origins::Origins;
use super::projects::ProjectCounts;
use super::records::GraphRecord;
use super::runs::RunFile;
use super::table::Table;
use super::units::Unit;
use super::{MIN_FREE_BYTES, Store, files_in, free_bytes, is_abandoned};
use crate::format::{Damage, DamagedFile, Document};
use crate::ir::FunctionId;
use crate::model::Model;
use anyhow::Context;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Removing a little extra keeps the next compile from starting it all again.
const SIZE_CLEARED_PERCENT: u64 = 90;
const FOLDERS: [&str; 7] = ["graphs", "models", "partial", "projects", "releases", "runs", "units"];

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub removed_files: usize,
    pub repaired: Vec<String>,
}

/// The space taken on disk by a file, or by everything in a folder. A file with several names counts once.
pub fn disk_bytes(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    let files =
        entries.filter_map(|entry| fs::symlink_metadata(entry.path()).ok()).filter(|found| !found.is_dir());
    let blocks: FxHashMap<_, _> = files.map(|found| ((found.dev(), found.ino()), found.blocks())).collect();
    blocks.values().sum::<u64>() * 512
}

fn modified(path: &Path) -> i64 {
    fs::metadata(path).map_or(0, |found| found.mtime())
}

/// Removes files in order until this much is free, and returns how many.
fn remove_first(
    mut bytes: u64,
    paths: impl IntoIterator<Item = PathBuf>,
    remove: impl Fn(&Path) -> std::io::Result<()>,
) -> usize {
    let mut removed = 0;
    for path in paths {
        if bytes == 0 {
            break;
        }
        let size = disk_bytes(&path);
        if remove(&path).is_ok() {
            bytes = bytes.saturating_sub(size);
            removed += 1;
        }
    }
    removed
}

impl Store {
    /// With `repair`, also reads every file and removes the damaged ones.
    pub fn collect_garbage(&self, limit_bytes: u64, repair: bool) -> anyhow::Result<Collected> {
        if !self.exists() {
            return Ok(Collected::default());
        }
        let lock = match self.lock_file("upkeep") {
            // Making room matters more than taking turns.
            Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => None,
            other => Some(other.with_context(|| format!("cannot write to {}", self.root.display()))?),
        };
        lock.iter().try_for_each(fs::File::lock)?;
        let mut done = Collected { bytes_before: self.size(), ..Collected::default() };
        let abandoned = files_in(&self.scratch_folder(), "paa").into_iter().filter(|path| is_abandoned(path));
        done.removed_files = abandoned.filter(|path| fs::remove_file(path).is_ok()).count();

        // What costs nothing to lose goes first, then what a build makes again, and counts last.
        let last_built = self.last_built();
        done.removed_files += self.remove_records(self.room_wanted(), &last_built);
        if repair {
            done.repaired = self.repair()?;
        }
        done.removed_files += self.remove_run_files(|_| true, Patience::OF_UPKEEP);
        let size = self.size();
        if size > limit_bytes {
            let excess = size - limit_bytes / 100 * SIZE_CLEARED_PERCENT;
            done.removed_files += self.remove_records(excess, &last_built);
        }
        if self.size() > limit_bytes {
            done.removed_files += self.remove_run_files(|_| true, Patience::NONE);
            done.removed_files += self.remove_counts(limit_bytes);
        }
        // A damaged record of activity is left for `repair`.
        let _ = self.update_activity(|activity| activity.bytes_since_upkeep = 0);
        done.bytes_after = self.size();
        Ok(done)
    }

    /// The folder may also hold the user's files, and no counts must make way for those.
    fn size(&self) -> u64 {
        let folders = FOLDERS.map(|name| self.root.join(name));
        folders.iter().chain(&files_in(&self.root, "paa")).map(|path| disk_bytes(path)).sum()
    }

    /// What a full disk lacks for folding the run files, after which they can go.
    fn room_wanted(&self) -> u64 {
        let free = free_bytes(&self.root);
        if free >= MIN_FREE_BYTES {
            return 0;
        }
        let counts: u64 = self.project_paths().iter().map(|path| disk_bytes(path)).sum();
        2 * MIN_FREE_BYTES + counts + disk_bytes(&self.runs_folder()) - free
    }

    /// While another process folds, or the disk has no room for its lock, they stay until next time.
    fn remove_run_files(&self, is_meant: impl Fn(&RunFile) -> bool, patience: Patience) -> usize {
        let Ok(folding) = self.start_folding() else { return 0 };
        folding.fold();
        folding.remove_unused(self.run_files().into_iter().filter(is_meant).collect(), patience)
    }

    fn repair(&self) -> anyhow::Result<Vec<String>> {
        // These may be whole, and merely not ours to read.
        let is_beyond_use = |file: &DamagedFile| {
            !matches!(file.damage, Damage::Unreadable(_) | Damage::Version { .. } | Damage::Schema { .. })
        };
        let damaged = self.damaged_files().into_iter().filter(is_beyond_use);
        let (runs, others): (Vec<_>, Vec<_>) =
            damaged.partition(|file| file.path.starts_with(self.runs_folder()));
        let mut repaired = Vec::new();
        for damaged in others {
            fs::remove_file(&damaged.path)
                .with_context(|| format!("cannot remove {}", damaged.path.display()))?;
            if damaged.path == self.current_model_path()
                && let Some(newest) = self
                    .kept_generations()
                    .into_iter()
                    .rev()
                    .find_map(|kept| Model::read(&self.generation_path(kept)).ok())
            {
                self.make_current(&newest)?;
            }
            repaired.push(damaged.to_string());
        }
        if !runs.is_empty() {
            // Their sound areas are folded first, and one that a program still counts in stays.
            self.remove_run_files(
                |file| runs.iter().any(|damaged| damaged.path == file.path),
                Patience::NONE,
            );
            repaired.extend(runs.iter().filter(|file| !file.path.exists()).map(DamagedFile::to_string));
        }
        let newer = Origins::check_replaceable(&self.imports_path())
            .and_then(|()| Table::check_replaceable(&self.imported_table_path()))
            .is_err();
        let has_room = free_bytes(&self.root) >= MIN_FREE_BYTES;
        if !newer && has_room && (self.imports_path().exists() || self.imported_table_path().exists()) {
            self.index_imports()?;
        }
        Ok(repaired)
    }

    /// When each function or module was last part of a compile.
    fn last_built(&self) -> FxHashMap<FunctionId, i64> {
        let mut times = FxHashMap::default();
        for path in self.unit_paths() {
            let (Ok(unit), time) = (Unit::read(&path), modified(&path)) else { continue };
            for id in unit.ids() {
                times.entry(id).and_modify(|known: &mut i64| *known = time.max(*known)).or_insert(time);
            }
        }
        times
    }

    /// Frees this much if it can, starting with graphs that no source file has any more, then the oldest records.
    fn remove_records(&self, bytes: u64, last_built: &FxHashMap<FunctionId, i64>) -> usize {
        if bytes == 0 {
            return 0;
        }
        let graphs = self
            .graphs()
            .map(|(function, _, path)| (last_built.get(&function).copied(), modified(&path), path));
        let units = self.unit_paths().into_iter().map(|path| (Some(modified(&path)), i64::MAX, path));
        let mut records: Vec<(Option<i64>, i64, PathBuf)> = graphs.chain(units).collect();
        records.sort_unstable();
        remove_first(bytes, records.into_iter().map(|record| record.2), |path| {
            let is_unit = path.extension().is_some_and(|kind| kind == "unit");
            if is_unit { self.remove_unit(path) } else { self.remove::<GraphRecord>(path) }
        })
    }

    /// No build can make counts again. So they never make way for running programs, whose files are gone
    /// soon, and no more go than must. Those of the project that ran longest ago go first.
    fn remove_counts(&self, limit_bytes: u64) -> usize {
        let lasting = self.size().saturating_sub(disk_bytes(&self.runs_folder()));
        let mut paths = self.project_paths();
        paths.sort_by_cached_key(|path| modified(path));
        remove_first(lasting.saturating_sub(limit_bytes), paths, |path| self.remove::<ProjectCounts>(path))
    }
}
