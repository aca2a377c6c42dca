//! How often each part of a function runs.

use super::{BlockId, Edge, Function, LoopId};
use rustc_hash::FxHashMap;

/// The counts of a branch profile.
#[derive(Default)]
pub struct Frequencies {
    pub blocks: FxHashMap<BlockId, u64>,
    pub edges: FxHashMap<Edge, u64>,
}

/// The constants that LLVM can prove of the iterations of each loop, by its header.
pub type IterationLimits = FxHashMap<BlockId, IterationLimit>;

#[derive(Clone, Copy, Default)]
pub struct IterationLimit {
    pub exactly: Option<u64>,
    pub at_most: Option<u64>,
}

impl Frequencies {
    pub fn of_block(&self, block: BlockId) -> u64 {
        self.blocks.get(&block).copied().unwrap_or(0)
    }

    pub fn of_blocks(&self, blocks: &[BlockId]) -> u64 {
        blocks.iter().map(|&block| self.of_block(block)).fold(0, u64::saturating_add)
    }

    pub fn entries(&self, function: &Function, id: LoopId) -> u64 {
        let header = function.loops[id].header;
        let outside =
            function.blocks[header].predecessors.iter().filter(|&&from| !function.loop_contains(id, from));
        let each = outside.filter_map(|&from| self.edges.get(&Edge { from, to: header }).copied());
        each.fold(0, u64::saturating_add).max(self.of_block(header).min(1))
    }
}
