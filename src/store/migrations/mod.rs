//! Brings what earlier releases stored up to date.

mod live_table;
pub(super) mod run_files;

use super::Store;
use std::path::PathBuf;

impl Store {
    /// As `at`, once the files that today's code no longer reads have been converted. If that fails they stay,
    /// `paa doctor` says why, and the next command tries again.
    pub fn open(root: impl Into<PathBuf>) -> Self {
        let store = Store::at(root);
        let _ = store.migrate_live_table();
        store
    }
}
