//! Takes a loop's counts from a branch profile, which follows each inlined copy of it.

use crate::analysis::Region;
use crate::ir::{BlockId, Edge, Function};
use crate::profile::{ENOUGH_WORK, LoopCounts, Measured, Provenance, Recent};
use rustc_hash::FxHashMap;

/// How often each part of a function ran.
#[derive(Default)]
pub struct BranchCounts {
    pub blocks: FxHashMap<BlockId, u64>,
    pub edges: FxHashMap<Edge, u64>,
}

impl BranchCounts {
    /// Only our probes know how the guard fared, and their counts of this very code stand as they are.
    pub fn refine(
        &self,
        function: &Function,
        region: Region,
        rare: &[BlockId],
        probed: Option<Measured>,
    ) -> Measured {
        if let Some(exact) = probed.filter(|own| own.provenance == Provenance::Own && own.counts.is_telling())
        {
            return exact;
        }
        let (entry, probed) = (region.entry(function), probed.map(|own| own.counts).unwrap_or_default());
        let of_block = |block: &BlockId| self.blocks.get(block).copied().unwrap_or(0);
        let iterations = of_block(&entry);
        let entries = match region {
            Region::Run { .. } => iterations,
            Region::Loop(id) => {
                let outside = function.blocks[entry]
                    .predecessors
                    .iter()
                    .filter(|&&from| !function.loop_contains(id, from));
                let counts = outside.filter_map(|&from| self.edges.get(&Edge { from, to: entry }).copied());
                counts.fold(0, u64::saturating_add).max(iterations.min(1))
            }
        };
        let rare = rare.iter().map(of_block).fold(0, u64::saturating_add);
        let recent = Recent { entries, iterations, rare, ..probed.recent };
        let counts = LoopCounts { entries, iterations, recent, work_seen: ENOUGH_WORK, ..probed };
        Measured { counts, provenance: Provenance::Branches }
    }
}
