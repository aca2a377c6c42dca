//! Keeps the store under its size limit, frees slots in the table of old programs, and removes damaged files.

use super::generations::Ledger;
use super::origins::Origins;
use super::projects::ProjectCounts;
use super::records::GraphRecord;
use super::table::{DEFAULT_SLOT_BITS, Table};
use super::units::Unit;
use super::{Store, files_in};
use crate::format::{Damage, Document};
use crate::ir::FunctionId;
use crate::model::Model;
use crate::profile::Counts;
use anyhow::Context;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const TABLE_CLEARED_PERCENT: usize = 50;
/// Removing a little extra keeps the next compile from starting it all again.
const SIZE_CLEARED_PERCENT: u64 = 90;
/// A partial file this old has lost its writer.
const ABANDONED_SECONDS: i64 = 600;

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub removed_files: usize,
    pub freed_slots: usize,
    pub repaired: Vec<String>,
}

/// The space taken on disk by a file, or by everything in a folder.
pub fn disk_bytes(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| disk_bytes(&entry.path())).sum()
        }
        Ok(found) => found.blocks() * 512,
        Err(_) => 0,
    }
}

fn modified(path: &Path) -> i64 {
    fs::metadata(path).map_or(0, |found| found.mtime())
}

impl Store {
    /// With `repair`, also reads every file and removes the damaged ones.
    pub fn collect_garbage(&self, limit_bytes: u64, repair: bool) -> anyhow::Result<Collected> {
        if !self.exists() {
            return Ok(Collected::default());
        }
        let lock =
            self.lock_file("upkeep").with_context(|| format!("cannot write to {}", self.root.display()))?;
        lock.lock()?;
        let mut done = Collected { bytes_before: disk_bytes(&self.root), ..Collected::default() };
        self.projects();
        if repair {
            done.repaired = self.repair()?;
        }
        let abandoned = files_in(&self.scratch_folder(), "paa")
            .into_iter()
            .chain(self.run_leftovers())
            .filter(|path| modified(path) + ABANDONED_SECONDS < super::now() as i64);
        done.removed_files = abandoned.filter(|path| fs::remove_file(path).is_ok()).count();

        let last_built = self.last_built();
        done.removed_files += self.shrink(limit_bytes, &last_built);
        if let Ok(Some(table)) = self.table() {
            done.freed_slots = self.free_slots(&table, &last_built)?;
        }
        // A damaged record of activity is left for `repair`.
        let _ = self.update_activity(|activity| activity.bytes_since_upkeep = 0);
        done.bytes_after = disk_bytes(&self.root);
        Ok(done)
    }

    fn repair(&self) -> anyhow::Result<Vec<String>> {
        let mut repaired = Vec::new();
        for damaged in self.damaged_files() {
            // These may be whole, and merely not ours to read.
            if matches!(
                damaged.damage,
                Damage::Unreadable(_) | Damage::Version { .. } | Damage::Schema { .. }
            ) {
                continue;
            }
            match Table::open(&damaged.path) {
                Ok(Some(table)) if damaged.path == self.counts_path() => {
                    table.clear(table.scan()?.damaged)?
                }
                _ => fs::remove_file(&damaged.path)
                    .with_context(|| format!("cannot remove {}", damaged.path.display()))?,
            }
            if damaged.path == self.counts_path() && !damaged.path.exists() {
                self.write_table(&damaged.path, &Counts::default(), fastrand::u64(..), DEFAULT_SLOT_BITS)?;
            } else if damaged.path == self.current_model_path()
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
        let newer = Origins::check_replaceable(&self.imports_path())
            .and_then(|()| Table::check_replaceable(&self.imported_table_path()))
            .is_err();
        if !newer && (self.imports_path().exists() || self.imported_table_path().exists()) {
            self.index_imports()?;
        }
        Ok(repaired)
    }

    /// When each function or module was last part of a compile.
    fn last_built(&self) -> FxHashMap<FunctionId, i64> {
        let mut times = FxHashMap::default();
        for path in self.unit_paths() {
            let (Ok(unit), time) = (Unit::read(&path), modified(&path)) else { continue };
            let identities = unit.functions.iter().map(|function| function.identity).chain(unit.module);
            for id in identities.flat_map(|own| [own.id, own.ir_hash]) {
                times.entry(id).and_modify(|known: &mut i64| *known = time.max(*known)).or_insert(time);
            }
        }
        times
    }

    /// Removes records, starting with graphs that no source file has any more, then the oldest.
    fn shrink(&self, limit_bytes: u64, last_built: &FxHashMap<FunctionId, i64>) -> usize {
        let mut size = disk_bytes(&self.root);
        if size <= limit_bytes {
            return 0;
        }
        let built = |path: &Path| {
            last_built.get(&FunctionId(u64::from_str_radix(path.file_stem()?.to_str()?, 16).ok()?)).copied()
        };
        let graphs = self.graph_paths().into_iter().map(|path| (built(&path), modified(&path), path));
        let units = self.unit_paths().into_iter().map(|path| (Some(modified(&path)), i64::MAX, path));
        // Counts go last, since no build can make them again.
        let counts = self.project_paths().into_iter().map(|path| (Some(i64::MAX), modified(&path), path));
        let mut records: Vec<(Option<i64>, i64, PathBuf)> = graphs.chain(units).chain(counts).collect();
        records.sort_unstable();
        let mut removed = 0;
        for (_, _, path) in records {
            if size <= limit_bytes / 100 * SIZE_CLEARED_PERCENT {
                break;
            }
            let bytes = disk_bytes(&path);
            let removal = match path.extension().and_then(|kind| kind.to_str()) {
                Some("unit") => self.remove_unit(&path),
                Some("counts") => self.remove::<ProjectCounts>(&path),
                _ => self.remove::<GraphRecord>(&path),
            };
            if removal.is_ok() {
                (size, removed) = (size.saturating_sub(bytes), removed + 1);
            }
        }
        removed
    }

    fn free_slots(&self, table: &Table, last_built: &FxHashMap<FunctionId, i64>) -> anyhow::Result<usize> {
        let mut used = table.scan()?.positions;
        if !table.is_crowded(used.len()) {
            return Ok(0);
        }
        // A module goes before its functions, or they would look as if they had never run.
        used.sort_unstable_by_key(|&(_, key)| {
            (last_built.get(&key.function()).copied(), !key.is_module(), key)
        });
        let excess = used.len() - table.capacity() * TABLE_CLEARED_PERCENT / 100;
        let dropped: FxHashSet<FunctionId> = used[..excess].iter().map(|(_, key)| key.function()).collect();
        used.retain(|(_, key)| dropped.contains(&key.function()));
        table.clear(used.iter().map(|&(position, _)| position))?;
        if let Ok(Some(mut ledger)) = Ledger::read_if_present(&self.ledger_path()) {
            ledger.0.retain(|(function, _), _| !dropped.contains(function));
            self.write(&self.ledger_path(), &ledger)?;
        }
        Ok(used.len())
    }
}
