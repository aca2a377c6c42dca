//! The counts of LLVM's own PGO instrumentation, kept by hashes so that they hold no names.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// With fewer counts in all, the runs did no real work, and would make the hot code cold.
const ENOUGH_TO_USE: u64 = 100_000;
/// The hot counts are the greatest that make up this share of all, as in LLVM.
const HOT_SHARE: f64 = 0.99;
/// LLVM gives the greatest counts a meaning of their own.
const MAX_COUNT: u64 = 1 << 55;
/// What stands for the values that found no room: no function, and a size too large to matter.
pub const OTHER_VALUE: [u64; 2] = [0, 513];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BranchKey {
    /// A hash of the symbol, with the file's name if the function is local or is `main`.
    pub name: u64,
    /// LLVM's hash of the control flow. It changes when an edit moves the counters.
    pub shape: u64,
}

/// The source file that a function was counted in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceId {
    pub name: u64,
    pub path: u64,
}

/// How often each value occurred at one site.
pub type Histogram = BTreeMap<u64, u64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionBranches {
    pub source: SourceId,
    pub counters: Vec<u64>,
    /// The targets of each indirect call, by `BranchKey::name`, and the sizes of each `memcpy` or the like.
    pub values: [Vec<Histogram>; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branches(pub BTreeMap<BranchKey, FunctionBranches>);

impl SourceId {
    pub fn of(path: &Path) -> Self {
        let [name, path] = [path.file_name().unwrap_or_default(), path.as_os_str()]
            .map(|text| xxh3_64(text.as_encoded_bytes()));
        SourceId { name, path }
    }
}

fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more).min(MAX_COUNT);
}

impl FunctionBranches {
    fn lengths(&self) -> [usize; 3] {
        [self.counters.len(), self.values[0].len(), self.values[1].len()]
    }

    fn zeroed(&self) -> Self {
        let values = self.values.each_ref().map(|sites| vec![Histogram::new(); sites.len()]);
        FunctionBranches { source: self.source, counters: vec![0; self.counters.len()], values }
    }
}

impl Branches {
    pub fn add(&mut self, key: BranchKey, more: &FunctionBranches) {
        let total = self.0.entry(key).or_insert_with(|| more.zeroed());
        if total.lengths() != more.lengths() {
            return;
        }
        total.source = total.source.min(more.source);
        total.counters.iter_mut().zip(&more.counters).for_each(|(total, &more)| add(total, more));
        for (total, more) in total.values.iter_mut().flatten().zip(more.values.iter().flatten()) {
            more.iter().for_each(|(&value, &count)| add(total.entry(value).or_default(), count));
        }
    }

    pub fn merge(&mut self, other: &Branches) {
        other.0.iter().for_each(|(&key, function)| self.add(key, function));
    }

    /// Forgets the earlier shapes of the functions that `later` has counted since an edit.
    pub fn drop_superseded(&mut self, later: &Branches) {
        self.0.retain(|key, old| {
            later.0.contains_key(key) || later.shapes_of(key.name).all(|new| new.source != old.source)
        });
    }

    fn shapes_of(&self, name: u64) -> impl Iterator<Item = &FunctionBranches> {
        self.0.range(BranchKey { name, shape: 0 }..=BranchKey { name, shape: u64::MAX }).map(|own| own.1)
    }

    pub fn has_function(&self, name: u64) -> bool {
        self.shapes_of(name).next().is_some()
    }

    /// By its name, wherever it lay.
    pub fn has_source(&self, source: SourceId) -> bool {
        self.0.values().any(|function| function.source.name == source.name)
    }

    pub fn total(&self) -> u64 {
        self.0
            .values()
            .flat_map(|function| &function.counters)
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    pub fn is_enough(total: u64) -> bool {
        total >= ENOUGH_TO_USE
    }

    /// What the runs give enough evidence for. A function that never ran is unknown, and not cold.
    pub fn trusted(mut self) -> Option<Branches> {
        self.0.retain(|_, function| function.counters.iter().any(|&count| count > 0));
        Self::is_enough(self.total()).then_some(self)
    }

    pub fn least_hot(&self) -> u64 {
        let mut counts: Vec<u64> = self.0.values().flat_map(|own| &own.counters).copied().collect();
        counts.sort_unstable();
        let mut left = self.total() as f64 * HOT_SHARE;
        let completes_share = |&count: &u64| {
            left -= count as f64;
            left <= 0.0
        };
        counts.into_iter().rev().find(completes_share).unwrap_or(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(functions: &[(u64, u64, &str, u64)]) -> Branches {
        let mut all = Branches::default();
        for &(name, shape, path, count) in functions {
            let values = [vec![[(7, count)].into()], Vec::new()];
            let function =
                FunctionBranches { source: SourceId::of(path.as_ref()), counters: vec![count], values };
            all.add(BranchKey { name, shape }, &function);
        }
        all
    }

    #[test]
    fn counters_and_values_add_up() {
        assert_eq!(of(&[(1, 1, "a.c", 2), (1, 1, "a.c", 3)]), of(&[(1, 1, "a.c", 5)]));
    }

    #[test]
    fn an_edit_replaces_only_its_own_function() {
        let mut counts = of(&[(1, 1, "a/main.c", 2), (1, 2, "b/main.c", 3), (2, 1, "a/main.c", 4)]);
        counts.drop_superseded(&of(&[(1, 9, "a/main.c", 1)]));
        assert_eq!(counts, of(&[(1, 2, "b/main.c", 3), (2, 1, "a/main.c", 4)]));
    }

    #[test]
    fn little_work_and_functions_that_never_ran_are_no_evidence() {
        let known = |work| of(&[(1, 1, "a.c", work), (2, 1, "a.c", 0)]).trusted().map(|own| own.0.len());
        assert_eq!([1000, 1_000_000, 10_000_000].map(known), [None, Some(1), Some(1)]);
    }
}
