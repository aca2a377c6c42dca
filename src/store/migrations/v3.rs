//! Counts as release 0.5 stored them, with one variant of each function. They are read by position: never edit them.

use crate::profile::{BranchKey, Branches, FunctionBranches, SourceId, UNKNOWN_BODY};
use std::collections::BTreeMap;

/// The runs; then the observations, the slots and the branch counts.
pub type Origin = (Vec<(u64, u64)>, (u64, BTreeMap<u64, [u64; 7]>, Functions));

/// By name and shape: the source's name and path, the counters, and the values.
pub type Functions = BTreeMap<(u64, u64), ((u64, u64), Vec<u64>, [Vec<BTreeMap<u64, u64>>; 2])>;

pub fn branches(old: Functions) -> Branches {
    let each = old.into_iter().map(|((name, shape), (file, counters, values))| {
        let source = SourceId { name: file.0, path: file.1, ..SourceId::default() };
        let counts = FunctionBranches {
            source,
            body: UNKNOWN_BODY,
            operands: 0,
            link_name: name,
            age: 0,
            counters,
            values,
            sketch: None,
        };
        (BranchKey { name, shape, variant: 0 }, counts)
    });
    Branches(each.collect())
}
