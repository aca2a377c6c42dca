//! Remembers which compilers can load the plugin, since finding out takes a trial compile.

use super::Store;
use crate::format::{Damage, Document, Encoding, Kind};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const REMEMBERED: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compilers {
    /// The latest first.
    pub(super) trials: Vec<Trial>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Trial {
    /// A hash of a compiler's and a plugin's paths, sizes and times.
    pub pair: u64,
    pub works: bool,
}

impl Document for Compilers {
    const KIND: Kind = Kind::Compilers;
    const VERSION: u32 = 2;
    const ENCODING: Encoding = Encoding::Named;

    fn migrate(_version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version_1(payload)
    }
}

impl Store {
    pub fn compilers_path(&self) -> PathBuf {
        self.root.join("compilers.paa")
    }

    /// The remembered answer for this pair, or else that of `trial`, which is then remembered.
    pub fn compiler_works(&self, pair: u64, trial: impl FnOnce() -> bool) -> bool {
        let mut known = Compilers::read(&self.compilers_path()).unwrap_or_default();
        if let Some(earlier) = known.trials.iter().find(|earlier| earlier.pair == pair) {
            return earlier.works;
        }
        let works = trial();
        known.trials.insert(0, Trial { pair, works });
        known.trials.truncate(REMEMBERED);
        // Without a store, every compile makes the trial.
        let _ = self.create().and_then(|()| self.write(&self.compilers_path(), &known));
        works
    }
}
