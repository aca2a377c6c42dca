//! Brings what earlier releases stored up to date. The rest of the store sees only today's types.
//!
//! A document is converted as it is read: its `Document::migrate` calls a constructor that is defined here.
//! The files that are named for a version hold the old types.

mod bounds;
mod counts;
mod imports;
mod layouts;
mod models;
mod named;
pub(super) mod run_files;
mod units;
mod v1;
mod v2;
mod v3;
mod v4;

use super::Store;
use std::path::PathBuf;

impl Store {
    /// As `at`, once the files that today's code no longer reads have been converted. If that fails they stay,
    /// `paa doctor` says why, and the next command tries again.
    pub fn open(root: impl Into<PathBuf>) -> Self {
        let store = Store::at(root);
        let _ = store.migrate_imports();
        store
    }
}
