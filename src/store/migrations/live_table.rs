//! `counts.paa`, the table in which programs built by releases up to 0.3 counted.
//!
//! Its counts belong to no project, as imports do, so they become one. The table is one run that is named
//! by its store's random number, so adding it again after an interruption changes nothing.

use crate::config::NO_PROJECT;
use crate::store::origins::{Origin, Origins};
use crate::store::table::Table;
use crate::store::{Store, lock_within};
use anyhow::Result;
use std::path::PathBuf;
use std::time::Duration;

/// For another process that is doing the same.
const WAIT: Duration = Duration::from_secs(3);

impl Store {
    pub(in crate::store) fn live_table_path(&self) -> PathBuf {
        self.root.join("counts.paa")
    }

    /// A table with damaged slots gives its others, and stays for `paa doctor` to name.
    pub(super) fn migrate_live_table(&self) -> Result<()> {
        let Some(table) = Table::open(&self.live_table_path())? else { return Ok(()) };
        let lock = self.lock_file("upkeep")?;
        lock_within(|| lock.try_lock(), WAIT)?;
        let (mut imports, scan) = (self.imports()?, table.scan()?);
        if !scan.counts.slots.is_empty() {
            let runs = vec![(table.origin, scan.counts.observations)];
            imports.merge(Origins(vec![Origin { runs, counts: scan.counts }]));
            self.write(&self.imports_path(), &imports)?;
            self.index_imports()?;
        }
        if table.runs > 0 {
            let _folding = self.start_folding()?;
            let mut counts = self.folded(NO_PROJECT)?;
            counts.starts = counts.starts.max(table.runs);
            self.write(&self.project_path(NO_PROJECT), &counts)?;
        }
        if !scan.is_damaged {
            std::fs::remove_file(self.live_table_path())?;
        }
        Ok(())
    }
}
