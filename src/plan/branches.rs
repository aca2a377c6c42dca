//! Takes a loop's counts from a branch profile, which follows each inlined copy of it.

use crate::analysis::Region;
use crate::ir::{BlockId, Frequencies, Function};
use crate::profile::{ENOUGH_WORK, LoopCounts, Measured, Provenance, Recent};

/// Only our probes know how the guard fared, and their counts of this very code stand as they are.
/// `None` for a loop that the profile does not cover.
pub fn refine(
    branches: &Frequencies,
    function: &Function,
    region: Region,
    rare: &[BlockId],
    probed: Option<Measured>,
) -> Option<Measured> {
    if let Some(exact) = probed.filter(|own| own.provenance == Provenance::Own && own.counts.is_telling()) {
        return Some(exact);
    }
    let probed = probed.map(|own| own.counts).unwrap_or_default();
    let iterations = *branches.blocks.get(&region.entry(function))?;
    let entries = match region {
        Region::Run { .. } => iterations,
        Region::Loop(id) => branches.entries(function, id),
    };
    let recent = Recent { entries, iterations, rare: branches.of_blocks(rare), ..probed.recent };
    // The probes may have seen other copies of the loop, so only their share of the iterations carries over.
    let stretch = recent.mean_run() / probed.recent.mean_run().max(1.0);
    let [covered, waited] =
        [recent.covered, recent.waited].map(|count| (count as f32 * stretch).ceil() as u64);
    let recent = Recent { covered, waited, ..recent };
    let counts = LoopCounts { entries, iterations, recent, work_seen: ENOUGH_WORK, ..probed };
    Some(Measured { counts, provenance: Provenance::Branches })
}
