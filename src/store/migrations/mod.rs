//! Brings what earlier releases stored up to date.

pub(super) mod run_files;
