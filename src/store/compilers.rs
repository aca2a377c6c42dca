//! Remembers which compilers can load the plugin, since finding out takes a trial compile.

use super::Store;
use super::envelope::{Document, Kind};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const REMEMBERED: usize = 32;

/// A hash of a compiler's and a plugin's paths, sizes and times, and whether the two work together.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compilers(Vec<(u64, bool)>);

impl Document for Compilers {
    const KIND: Kind = Kind::Compilers;
}

impl Store {
    pub fn compilers_path(&self) -> PathBuf {
        self.root.join("compilers.paa")
    }

    /// The remembered answer for this pair, or else that of `trial`, which is then remembered.
    pub fn compiler_works(&self, pair: u64, trial: impl FnOnce() -> bool) -> bool {
        let Compilers(mut known) = Compilers::read(&self.compilers_path()).unwrap_or_default();
        if let Some(&(_, works)) = known.iter().find(|entry| entry.0 == pair) {
            return works;
        }
        let works = trial();
        known.insert(0, (pair, works));
        known.truncate(REMEMBERED);
        // Without a store, every compile makes the trial.
        let _ = self.create().and_then(|()| self.write(&self.compilers_path(), &Compilers(known)));
        works
    }
}
