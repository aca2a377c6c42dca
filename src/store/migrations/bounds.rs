//! The counts of releases up to 0.3, which took a loop's bound at entry for its length.
//!
//! They lie under the hash of a function's IR alone, and a site's slot has other counters. Releases 0.4 to 0.6
//! passed them on as they were, so any import or export of those may hold them.

use crate::ir::FunctionId;
use crate::profile::{Counts, ENOUGH_WORK, LoopCounts, LoopName, Profile, Recent, SlotKey};

/// The version of the analysis that these counts still describe.
const ANALYSIS_VERSION: u64 = 2;

/// Today's name for a function or a source file.
pub fn renamed(old: FunctionId) -> FunctionId {
    FunctionId::of_words([old.0, ANALYSIS_VERSION])
}

/// Later releases keep recent counts for every site that they sample.
pub fn are_old(counts: &Counts) -> bool {
    let has_samples = counts.slots.iter().any(|(key, slot)| key.is_site() && slot[0] > 0);
    has_samples && !counts.slots.keys().any(|key| key.is_recent())
}

pub fn converted(old: Counts) -> Counts {
    let mut new = Counts { observations: old.observations, ..Counts::default() };
    for (&key, slot) in &old.slots {
        let function = renamed(key.function());
        if !key.is_site() {
            new.add(SlotKey::new(function, key.slot()), slot);
            continue;
        }
        let [samples, entries, passes, iterations, recent_entries, recent_passes, recent_iterations] = *slot;
        // Those releases count no pass at a loop that they cannot guard, and tally none of its pairs.
        let was_tested = passes > 0 || old.slot(SlotKey(key.0.saturating_add(1))).is_some();
        let recent = Recent {
            entries: recent_entries,
            iterations: recent_iterations,
            tested: if was_tested { recent_entries } else { 0 },
            passes: recent_passes,
            ..Recent::default()
        };
        let (tested, work_seen) = (entries, if samples > 0 { ENOUGH_WORK } else { 0 });
        let counts = LoopCounts { samples, entries, iterations, tested, runs: 0, work_seen, passes, recent };
        counts.add_to(&mut new, &LoopName { function, number: key.site(), tag: None });
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_passes_are_no_failure_unless_the_pairs_were_tallied() {
        let (mut old, key) = (Counts::default(), SlotKey::of_site(FunctionId(1), 3));
        let tested = |old: &Counts| {
            let new = converted(old.clone());
            assert!(are_old(old) && !are_old(&new));
            LoopCounts::of_copy(&new, renamed(FunctionId(1)), 3).unwrap().recent.tested
        };
        old.add(key, &[5, 5, 0, 90, 5, 0, 90]);
        assert_eq!(tested(&old), 0);
        old.add(SlotKey(key.0 + 1), &[5, 0, 0, 0, 0, 0, 0]);
        assert_eq!(tested(&old), 5);
    }
}
