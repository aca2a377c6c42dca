//! The models that training has promoted, and what it remembers between runs.

use super::{Store, files_in};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use crate::graph::QueryKind;
use crate::ir::FunctionId;
use crate::model::{Model, scores::Positives};
use crate::profile::Tally;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

/// Brier scores before and after one training run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Scores {
    pub before: f32,
    pub after: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Generation {
    pub generation: u64,
    pub parent: u64,
    /// Seconds since 1970.
    pub time: u64,
    pub new_functions: u64,
    pub on_new: Scores,
    /// `None` while the store has too few functions to spare any.
    pub on_held_out: Option<Scores>,
    pub on_reference: Scores,
    /// Before and after, on the pairs in the new functions that mostly overlapped, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_overlaps: Option<[Positives; 2]>,
    /// `None` if its answers on branches are its parent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_branches: Option<Scores>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub generations: Vec<Generation>,
}

/// What training has already seen of each function.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger(pub BTreeMap<(FunctionId, QueryKind), Seen>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    /// The sum of the function's samples, to tell without its graph whether there are more.
    pub samples: u64,
    /// For each query, the counts so far.
    pub totals: Vec<Tally>,
    /// For each query, the counts that were new last time. Replay teaches these.
    pub labels: Vec<Tally>,
}

impl Document for History {
    const KIND: Kind = Kind::History;
    const VERSION: u32 = 2;
    const ENCODING: Encoding = Encoding::Named;

    fn migrate(_version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version_1(payload)
    }
}

impl Document for Ledger {
    const KIND: Kind = Kind::Ledger;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;
}

impl Store {
    pub fn current_model_path(&self) -> PathBuf {
        self.root.join("model.paa")
    }

    pub fn generation_path(&self, generation: u64) -> PathBuf {
        self.root.join(format!("models/{generation:08}.model"))
    }

    pub fn history_path(&self) -> PathBuf {
        self.root.join("history.paa")
    }

    pub fn ledger_path(&self) -> PathBuf {
        self.root.join("ledger.paa")
    }

    /// The generations that can be rolled back to, oldest first.
    pub fn kept_generations(&self) -> Vec<u64> {
        files_in(&self.root.join("models"), "model")
            .iter()
            .filter_map(|path| path.file_stem()?.to_str()?.parse().ok())
            .collect()
    }

    /// The store's model, or the shipped one if it has none.
    pub fn model(&self) -> Result<Model, DamagedFile> {
        let path = self.current_model_path();
        Model::read_if_present(&path)?.map_or_else(|| Model::shipped().map_err(|damage| damage.at(&path)), Ok)
    }

    pub fn history(&self) -> Result<History, DamagedFile> {
        History::read_if_present(&self.history_path()).map(Option::unwrap_or_default)
    }

    pub fn next_generation(&self) -> Result<u64, DamagedFile> {
        let past = self.history()?.generations.into_iter().map(|past| past.generation);
        Ok(past.chain(self.kept_generations()).fold(self.model()?.generation, u64::max).saturating_add(1))
    }

    /// Keeps `model` as a generation, then makes it current in one rename.
    pub fn promote(&self, model: &Model, record: Generation) -> io::Result<()> {
        const REMEMBERED: usize = 1000;
        self.write(&self.generation_path(model.generation), model)?;
        let mut history = self.history().unwrap_or_default();
        history.generations.drain(..history.generations.len().saturating_sub(REMEMBERED));
        history.generations.push(record);
        self.write(&self.history_path(), &history)?;
        self.make_current(model)?;
        self.drop_old_generations();
        Ok(())
    }

    pub fn make_current(&self, model: &Model) -> io::Result<()> {
        self.write(&self.current_model_path(), model)?;
        self.touch_stamp();
        Ok(())
    }

    fn drop_old_generations(&self) {
        const KEPT: usize = 10;
        for &old in self.kept_generations().iter().rev().skip(KEPT) {
            // The next promotion tries again.
            let _ = self.remove::<Model>(&self.generation_path(old));
        }
    }
}
