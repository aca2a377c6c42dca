//! Counts as release 0.6 stored them, with no sketches and no versions. They are read by position: never edit them.

use crate::profile::{
    BranchKey, Branches, FunctionBranches, Part, SourceId, UNKNOWN_BODY, Version, VersionId, Versions,
};
use std::collections::BTreeMap;

/// The runs; then the observations, the slots and the branch counts.
pub type Origin = (Vec<(u64, u64)>, (u64, BTreeMap<u64, [u64; 7]>, Functions));

/// By name, shape and variant: the source, the body, the link name, the age, the counters and the values.
pub type Functions = BTreeMap<[u64; 3], ([u64; 4], u64, u64, u8, Vec<u64>, [Vec<BTreeMap<u64, u64>>; 2])>;

pub fn branches(old: Functions) -> Branches {
    let each =
        old.into_iter().map(|([name, shape, variant], (file, body, link_name, age, counters, values))| {
            let source = SourceId { name: file[0], path: file[1], macros: file[2], code: file[3] };
            let counts = FunctionBranches {
                source,
                body,
                operands: 0,
                link_name,
                age,
                counters,
                values,
                sketch: None,
            };
            (BranchKey { name, shape, variant }, counts)
        });
    Branches(each.collect())
}

/// A function's counters stand for its work. The places of files are unknown, so they go by their functions.
pub fn versions(branches: &Branches) -> Versions {
    let (mut versions, work_seen) = (Versions::default(), branches.total());
    let in_one_file = |own: &FunctionBranches| own.body != UNKNOWN_BODY && own.source.code != 0;
    for (key, function) in branches.0.iter().filter(|own| in_one_file(own.1)) {
        let id =
            VersionId { macros: function.source.macros, code: function.source.code, ..VersionId::default() };
        let version = versions.0.entry(id).or_insert_with(|| Version {
            work_seen,
            has_branches: true,
            ..Version::default()
        });
        let part = Part { name: key.name as u32, body: function.body as u32, operands: 0 };
        version.add_work(&[part], function.counters.iter().copied().fold(0, u64::saturating_add));
    }
    versions
}
