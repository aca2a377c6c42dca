//! Rewrites the imports of earlier releases once, so that their table holds today's counts.
//!
//! Programs built by releases up to 0.3 counted in a table, `counts.paa`. Its counts belong to no project, as
//! imports do, so they become one. The table is one run that is named by its store's random number, so adding it
//! again after an interruption changes nothing.

use super::bounds;
use crate::config::NO_PROJECT;
use crate::format::Document;
use crate::ir::FunctionId;
use crate::profile::Counts;
use crate::store::origins::{Origin, Origins};
use crate::store::table::Table;
use crate::store::{Store, lock_within};
use anyhow::Result;
use rustc_hash::FxHashSet;
use std::cell::LazyCell;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// For another process that is doing the same.
const WAIT: Duration = Duration::from_secs(3);

impl Store {
    pub(in crate::store) fn live_table_path(&self) -> PathBuf {
        self.root.join("counts.paa")
    }

    /// A live table with damaged slots gives its others, and stays for `paa doctor` to name.
    pub(super) fn migrate_imports(&self) -> Result<()> {
        let live_table = || Table::open(&self.live_table_path()).ok().flatten();
        let is_done = || live_table().is_none() && !Origins::is_of_earlier_version(&self.imports_path());
        if is_done() {
            return Ok(());
        }
        let lock = self.lock_file("upkeep")?;
        lock_within(|| lock.try_lock(), WAIT)?;
        // All the compiles of a parallel build arrive here, and the first does the work.
        if is_done() {
            return Ok(());
        }
        let mut imports = self.imports()?;
        self.convert_counts_without_sites(&mut imports);
        let Some(table) = live_table() else { return self.replace_imports(&imports) };

        let scan = table.scan()?;
        if !scan.counts.slots.is_empty() {
            let runs = vec![(table.origin, scan.counts.observations)];
            imports.merge(Origins(vec![Origin { runs, counts: bounds::converted(scan.counts) }]));
        }
        self.replace_imports(&imports)?;
        if table.runs > 0 {
            let _folding = self.start_folding()?;
            let mut counts = self.folded(NO_PROJECT)?;
            counts.starts = counts.starts.max(table.runs);
            self.write(&self.project_path(NO_PROJECT), &counts)?;
        }
        if !scan.is_damaged {
            fs::remove_file(self.live_table_path())?;
        }
        Ok(())
    }

    /// Counts of pointers alone do not show their release. The records of their compiles, which are renamed as they
    /// are read, do.
    fn convert_counts_without_sites(&self, imports: &mut Origins) {
        let recorded = LazyCell::new(|| {
            self.units().flat_map(|unit| Vec::from_iter(unit.ids())).collect::<FxHashSet<FunctionId>>()
        });
        for Origin { counts, .. } in &mut imports.0 {
            let has_sites = counts.slots.keys().any(|key| key.is_site());
            if !has_sites && counts.functions().into_iter().any(|id| recorded.contains(&bounds::renamed(id)))
            {
                *counts = bounds::converted(std::mem::take(counts));
            }
        }
    }

    /// The imports come last, since their version says that the rest is done.
    fn replace_imports(&self, imports: &Origins) -> Result<()> {
        let total = imports.total();
        self.rename_graphs(&total)?;
        self.write_table(&self.imported_table_path(), &total)?;
        self.write(&self.imports_path(), imports)?;
        Ok(())
    }

    /// Graphs follow their counts to their functions' new names, so that training still finds both.
    fn rename_graphs(&self, counts: &Counts) -> Result<()> {
        let counted: Vec<FunctionId> = counts.functions();
        for (old, kind, path) in self.graphs() {
            let function = bounds::renamed(old);
            let new_path = self.graph_path(function, kind);
            if counted.binary_search(&function).is_ok() && !new_path.exists() {
                self.create_folder_of(&new_path)?;
                fs::rename(path, new_path)?;
            }
        }
        Ok(())
    }
}
