//! Counts, kept apart by the runs that they came from.
//!
//! Each run file has a random name, and an origin lists those that it holds. One whose runs are all
//! in another adds nothing, so merging gives the same in any order and any number of times. Copies of
//! one store share only the runs from before they were copied, and are both kept.

use crate::format::{Damage, Document, Encoding, Kind};
use crate::profile::{Counts, Sketch, Slot, SlotKey};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// An origin that holds none of the latest so many runs of another is taken to be unrelated to it.
const REMEMBERED_RUNS: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Each run file's name and observations, oldest first.
    pub runs: Vec<(u64, u64)>,
    pub counts: Counts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origins(pub Vec<Origin>);

impl Document for Origins {
    const KIND: Kind = Kind::Imports;
    const VERSION: u32 = 5;
    const ENCODING: Encoding = Encoding::Positional;

    fn migrate(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version(version, payload)
    }

    fn check(&self) -> Result<(), Damage> {
        self.0.iter().try_for_each(Origin::check)
    }
}

impl Origin {
    pub fn check(&self) -> Result<(), Damage> {
        let fits = |(key, slot): (&SlotKey, &Slot)| {
            key.0 != 0 && slot.iter().chain([&key.0]).all(|word| word >> 56 == 0)
        };
        let mut sketches = self.counts.branches.0.values().flat_map(|function| &function.sketch);
        if self.counts.slots.iter().all(fits) && sketches.all(Sketch::is_sound) {
            Ok(())
        } else {
            Err(Damage::Contents)
        }
    }

    pub fn holds(&self, run: u64) -> bool {
        self.runs.iter().any(|known| known.0 == run)
    }

    /// Adds a later origin's counts.
    pub fn follow_with(&mut self, later: &Origin) {
        self.counts.follow_with(&later.counts);
        self.runs.extend(&later.runs);
        self.runs.drain(..self.runs.len().saturating_sub(REMEMBERED_RUNS.max(later.runs.len())));
    }

    /// Whether it has all that `other` has.
    pub fn covers(&self, other: &Origin) -> bool {
        let size = |origin: &Origin| (origin.counts.observations, origin.counts.slots.len());
        let is_fuller = (size(self), &self.counts.slots) >= (size(other), &other.counts.slots);
        // The latest run is the one that a descendant is surest to remember.
        let has_latest = other.runs.last().is_none_or(|&(latest, observations)| {
            self.runs.iter().any(|&(run, own)| run == latest && own >= observations)
        });
        let has_rest = || {
            let own: FxHashMap<u64, u64> = self.runs.iter().copied().collect();
            self.runs.len() >= REMEMBERED_RUNS || other.runs.iter().all(|(run, _)| own.contains_key(run))
        };
        has_latest && is_fuller && has_rest()
    }
}

impl Origins {
    pub fn merge(&mut self, other: Origins) {
        for origin in other.0 {
            if !self.0.iter().any(|kept| kept.covers(&origin)) {
                self.0.retain(|kept| !origin.covers(kept));
                self.0.push(origin);
            }
        }
        self.0.sort_by(|a, b| a.runs.cmp(&b.runs));
    }

    /// A run that several origins share counts once here.
    pub fn observations(&self) -> u64 {
        let (mut seen, mut total) = (FxHashMap::default(), 0u64);
        for origin in &self.0 {
            total = total.saturating_add(origin.counts.observations);
            for &(run, observations) in &origin.runs {
                let most: &mut u64 = seen.entry(run).or_default();
                total = total.saturating_sub(observations.min(*most));
                *most = observations.max(*most);
            }
        }
        total
    }

    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.0.iter().for_each(|origin| total.merge(&origin.counts));
        Counts { observations: self.observations(), ..total }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(parts: &[&[(u64, u64)]]) -> Origins {
        let mut all = Origins::default();
        for runs in parts {
            let observations = runs.iter().map(|run| run.1).sum();
            let counts = Counts {
                observations,
                slots: [(SlotKey(4096), [observations; 7])].into(),
                ..Counts::default()
            };
            all.merge(Origins(vec![Origin { runs: runs.to_vec(), counts }]));
        }
        all
    }

    #[test]
    fn merging_ignores_order_and_repeats() {
        let forwards = merged(&[&[(1, 10)], &[(2, 5)], &[(1, 30)]]);
        assert_eq!(forwards, merged(&[&[(1, 30)], &[(2, 5)], &[(1, 10)], &[(2, 5)]]));
        assert_eq!(forwards.observations(), 35);
    }

    #[test]
    fn copies_that_went_their_own_ways_are_both_kept() {
        let all = merged(&[&[(1, 10)], &[(1, 10), (2, 5)], &[(1, 10), (3, 7)]]);
        assert_eq!((all.0.len(), all.observations()), (2, 22));
    }
}
